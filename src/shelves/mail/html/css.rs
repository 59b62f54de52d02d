//! Which CSS declarations apply to an element, on a desktop screen.

use cssparser::{ParseError, Parser, Token};
use scraper::{ElementRef, Html, Selector};

/// Far beyond real mail. They bound the time and memory that one element can cost.
const MAX_APPLYING: usize = 2000;
const MAX_SELECTOR: usize = 300;
const MAX_PARENTHESES: usize = 2;
const MAX_RULES: usize = 5000;
const MAX_VALUE: usize = 500;

#[derive(Clone)]
struct Declaration {
    property: String,
    /// In lower case, with comments and escapes resolved.
    value: String,
    is_important: bool,
}

/// An element's declarations, the strongest last.
pub(super) struct Style(Vec<Declaration>);

impl Style {
    /// The strongest value of any of these properties that `parse` understands. A browser also
    /// passes over what it does not understand.
    pub(super) fn get<T>(&self, names: &[&str], parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let named = self.0.iter().rev().filter(|one| names.contains(&one.property.as_str()));
        named.map(|one| one.value.as_str()).find_map(parse)
    }
}

struct Rule {
    selector: Selector,
    specificity: (usize, usize),
    declarations: std::rc::Rc<[Declaration]>,
}

#[derive(Default)]
pub(super) struct Sheet(Vec<Rule>);

impl Sheet {
    pub(super) fn of(document: &Html) -> Self {
        let mut sheet = Self::default();
        for element in document.root_element().descendent_elements() {
            if element.value().name() == "style" && element.attr("media").is_none_or(is_screen) {
                sheet.read(&mut Parser::new(&element.text().collect::<String>()));
            }
        }
        sheet.0.sort_by_key(|rule| rule.specificity);
        sheet
    }

    /// `None` if more applies to the element than any real page has.
    pub(super) fn style_of(&self, element: ElementRef) -> Option<Style> {
        let rules = self.0.iter().filter(|rule| rule.selector.matches(&element));
        let all: Vec<_> =
            rules.flat_map(|rule| rule.declarations.iter()).take(MAX_APPLYING + 1).collect();
        let bytes: usize = all.iter().map(|one| one.property.len() + one.value.len()).sum();
        if all.len() > MAX_APPLYING || bytes > 1 << 20 {
            return None;
        }
        let mut all: Vec<_> = all.into_iter().cloned().collect();
        if let Some(inline) = element.attr("style") {
            all.extend(declarations(&mut Parser::new(inline)));
        }
        all.sort_by_key(|declaration| declaration.is_important);
        Some(Style(all))
    }

    fn read(&mut self, css: &mut Parser) {
        let (mut start, mut end) = (css.position(), css.position());
        while let Ok(token) = css.next_including_whitespace().cloned() {
            match token {
                Token::CurlyBracketBlock => {
                    let prelude = css.slice(start..end).trim();
                    nested(css, |block| self.rule(prelude, block));
                    start = css.position();
                }
                Token::Semicolon | Token::CDO | Token::CDC => start = css.position(),
                Token::Function(_) | Token::ParenthesisBlock | Token::SquareBracketBlock => {
                    nested(css, |_| ());
                }
                _ => {}
            }
            end = css.position();
        }
    }

    fn rule(&mut self, prelude: &str, block: &mut Parser) {
        if let Ok(Token::AtKeyword(name)) = Parser::new(prelude).next() {
            let name = name.to_lowercase();
            if name == "supports" || name == "layer" || (name == "media" && is_screen(prelude)) {
                self.read(block);
            }
            return;
        }
        let declarations: std::rc::Rc<[_]> = declarations(block).into();
        let is_simple = |text: &&str| {
            text.len() <= MAX_SELECTOR && text.matches('(').count() <= MAX_PARENTHESES
        };
        let mut depth = 0;
        let selectors = prelude.split(|c| {
            depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
            c == ',' && depth == 0
        });
        for text in selectors.filter(is_simple).take(MAX_RULES - self.0.len()) {
            if let Ok(selector) = Selector::parse(text) {
                let specificity =
                    (text.matches('#').count(), text.matches(['.', '[', ':']).count());
                self.0.push(Rule { selector, specificity, declarations: declarations.clone() });
            }
        }
    }
}

/// The first of a shorthand's parts that `parse` understands. A function is one part.
pub(super) fn part<T>(value: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let mut css = Parser::new(value);
    loop {
        let start = css.position();
        if matches!(css.next().ok()?, Token::Function(_)) {
            nested(&mut css, |_| ());
        }
        if let Some(found) = parse(css.slice_from(start).trim()) {
            return Some(found);
        }
    }
}

/// Rules for print, phones and dark mode show the same words in another way.
fn is_screen(media: &str) -> bool {
    media.to_lowercase().split(',').any(|query| {
        let others = ["print", "speech", "max-width", "max-device-width", "dark"];
        others.iter().any(|other| query.contains(other)) == query.contains("not ")
    })
}

fn declarations(css: &mut Parser) -> Vec<Declaration> {
    let mut all = Vec::new();
    while !css.is_exhausted() {
        let text = flattened(css);
        if let Some((property, value)) = text.split_once(':') {
            let (value, flag) = value.split_once('!').unwrap_or((value, ""));
            all.push(Declaration {
                property: property.trim().chars().take(MAX_VALUE).collect(),
                value: value.trim().chars().take(MAX_VALUE).collect(),
                is_important: flag.trim() == "important",
            });
        }
    }
    all
}

/// The tokens up to a semicolon, in one spelling.
fn flattened(css: &mut Parser) -> String {
    let mut text = String::new();
    while let Ok(token) = css.next_including_whitespace().cloned() {
        match token {
            Token::Semicolon => break,
            Token::Function(name) => text += &format!("{name}({})", nested(css, flattened)),
            Token::WhiteSpace(_) => text.push(' '),
            token => text += &cssparser::ToCss::to_css_string(&token),
        }
    }
    text.to_lowercase()
}

fn nested<T: Default>(css: &mut Parser, read: impl FnOnce(&mut Parser) -> T) -> T {
    css.parse_nested_block(|block| Ok::<_, ParseError<()>>(read(block))).unwrap_or_default()
}
