//! HTML mail as the text that a person would see. What is hidden from them is hidden from the agent.

mod css;
mod links;
mod look;
mod marks;

use std::time::{Duration, Instant};

use html5ever::tendril::TendrilSink;
use scraper::{ElementRef, Html, HtmlTreeSink, Node};

use links::Links;
use look::Look;
use marks::Numbering;

/// Hostile markup can make parsing and matching quadratic. Past these bounds the text is cut.
const MAX_TIME: Duration = Duration::from_secs(3);
const MAX_NODES: usize = 60_000;
const MAX_ATTRIBUTES: usize = 100_000;
const MAX_DEPTH: usize = 256;
/// Deeper quotes get no further mark, since each one lengthens every line.
const MAX_QUOTES: usize = 3;

/// The visible text with its links listed below, and whether that is all of it.
pub fn text(html: &str) -> (String, bool) {
    let (document, is_whole) = parse(html);
    let mut page = Page {
        sheet: css::Sheet::of(&document),
        text: String::new(),
        links: Links::default(),
        pictures: 0,
        quotes: 0,
        is_in_grid: false,
        lists: Vec::new(),
        deadline: Instant::now() + MAX_TIME,
        is_whole,
    };
    page.element(document.root_element(), &Look::default(), 0);
    (page.links.below(page.text.trim()), page.is_whole)
}

fn parse(mut html: &str) -> (Html, bool) {
    let mut options = html5ever::ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), options);
    let began = Instant::now();
    let (mut nodes, mut attributes) = (0, 0);
    while !html.is_empty()
        && began.elapsed() < MAX_TIME
        && nodes < MAX_NODES
        && attributes < MAX_ATTRIBUTES
    {
        let (chunk, rest) = html.split_at(html.floor_char_boundary(256));
        parser.process(chunk.into());
        html = rest;
        // An unclosed element is made anew in each paragraph, with all of its attributes.
        let document = parser.tokenizer.sink.sink.0.borrow();
        let all = document.tree.values();
        let new = all.len() - std::mem::replace(&mut nodes, all.len());
        attributes += all
            .rev()
            .take(new)
            .filter_map(Node::as_element)
            .map(|element| element.attrs.len())
            .sum::<usize>();
    }
    (parser.finish(), html.is_empty())
}

struct Page {
    sheet: css::Sheet,
    text: String,
    links: Links,
    /// How many have been seen so far.
    pictures: usize,
    /// How many are open.
    quotes: usize,
    is_in_grid: bool,
    /// Those that are open, the innermost last.
    lists: Vec<Numbering>,
    deadline: Instant,
    is_whole: bool,
}

impl Page {
    fn element(&mut self, element: ElementRef, outer: &Look, depth: usize) {
        if depth > MAX_DEPTH || Instant::now() > self.deadline {
            self.is_whole = false;
            return;
        }
        let Some(style) = self.sheet.style_of(element) else {
            self.is_whole = false;
            return;
        };
        let Some(look) = outer.inside(element, &style) else { return };
        let name = element.value().name();
        let is_cell = self.is_in_grid && matches!(name, "td" | "th");
        let display = look::display(&style);
        if is_cell {
            self.trim();
        } else {
            self.set_apart(name, display);
        }
        self.pictures += usize::from(look.shows_picture(element, &style));
        match name {
            "blockquote" => self.quotes += 1,
            "table" => self.is_in_grid = marks::is_grid(element),
            "br" if !self.text.ends_with("\n\n") => self.text.push('\n'),
            "ol" | "ul" => self.lists.push(Numbering::of(element)),
            "li" => {
                let number = self.lists.last_mut().and_then(|list| list.take(element));
                if look.is_legible() {
                    self.text += number.as_deref().unwrap_or("- ");
                }
            }
            _ => {}
        }
        let (start, pictures) = (self.text.len(), self.pictures);
        let is_folded = name == "details" && element.attr("open").is_none();
        for child in element.children() {
            match (child.value(), ElementRef::wrap(child)) {
                (Node::Text(words), _) if look.is_legible() && !is_folded => {
                    self.words(words, look.keeps_spaces);
                }
                (_, Some(child)) if !is_folded || child.value().name() == "summary" => {
                    self.element(child, &look, depth + 1);
                }
                _ => {}
            }
        }
        if let ("a", Some(target)) = (name, element.attr("href")) {
            let words = super::mime::line(self.text.get(start..).unwrap_or_default(), 80);
            if !words.is_empty() || self.pictures > pictures {
                self.links.add(&words, target);
            }
        }
        marks::part_digits(&mut self.text, start, name, &style);
        if look.is_struck && !outer.is_struck {
            marks::strike(&mut self.text, start);
        }
        match name {
            "ol" | "ul" => _ = self.lists.pop(),
            "blockquote" => {
                self.quotes -= 1;
                if self.quotes < MAX_QUOTES {
                    marks::quote(&mut self.text, start);
                }
            }
            "table" => self.is_in_grid = false,
            "tr" if self.is_in_grid => marks::end_row(&mut self.text, start),
            _ if is_cell => return marks::end_cell(&mut self.text, start, element),
            _ => {}
        }
        self.set_apart(name, display);
    }

    fn words(&mut self, words: &str, keeps_spaces: bool) {
        for c in words.chars() {
            if keeps_spaces || !c.is_whitespace() {
                self.text.push(c);
            } else {
                self.space();
            }
        }
    }

    fn space(&mut self) {
        if !self.text.ends_with(char::is_whitespace) {
            self.text.push(' ');
        }
    }

    fn trim(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
    }

    fn set_apart(&mut self, name: &str, display: Option<&str>) {
        let gap = match name {
            "p" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "blockquote" | "pre" | "hr" => "\n\n",
            "div" | "table" | "tr" | "ul" | "ol" | "li" | "dl" | "dt" | "dd" | "center"
            | "section" | "article" | "header" | "footer" | "main" | "nav" | "aside" | "form"
            | "address" | "caption" | "figure" | "figcaption" | "fieldset" | "summary" => "\n",
            "td" | "th" | "option" | "button" => return self.space(),
            _ => match display {
                None | Some("inline" | "contents") => return,
                Some("table-cell") => return self.space(),
                Some(_) => "\n",
            },
        };
        self.trim();
        while !self.text.ends_with(gap) {
            self.text.push('\n');
        }
    }
}

#[cfg(test)]
mod tests;
