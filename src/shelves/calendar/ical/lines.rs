//! Content lines and components (RFC 5545 §3.1). A line that is not changed is written back as it
//! was read.

use std::borrow::Cow;

const MAX_DEPTH: usize = 8;
/// Short lines take many times their size in memory. This is about 200 MB, by [`Line::weight`].
const MAX_WEIGHT: usize = 2_000_000;
const FOLD_AT: usize = 75;
const COMPONENTS: [&str; 7] =
    ["VCALENDAR", "VEVENT", "VTODO", "VALARM", "VTIMEZONE", "STANDARD", "DAYLIGHT"];

#[derive(Clone)]
pub struct Line {
    unfolded: String,
    /// As it was read, if that was on several lines, or as it is to be written.
    folded: Option<String>,
}

#[derive(Clone)]
pub enum Item {
    Line(Line),
    Child(Component),
}

#[derive(Clone)]
pub struct Component {
    /// In capitals.
    pub name: String,
    pub items: Vec<Item>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Whole,
    CutOff,
    /// Only its beginning was read.
    TooLarge,
    NotACalendar,
}

/// The text, and whether any of it was not UTF-8. Some programs fold a line inside a character.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    if !damaged {
        return (text, false);
    }
    let mut joined = Vec::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        if let [b' ' | b'\t', rest @ ..] = line {
            while joined.pop_if(|last| matches!(last, b'\r' | b'\n')).is_some() {}
            joined.extend(rest);
        } else {
            joined.extend(line);
        }
    }
    let (text, _, damaged) = encoding_rs::UTF_8.decode(&joined);
    (text.into_owned().into(), damaged)
}

/// Hands over what each VCALENDAR holds, one item at a time, so that a large feed is never in
/// memory as a tree.
pub fn walk(text: &str, mut each: impl FnMut(Item)) -> Shape {
    let mut open: Vec<Component> = Vec::new();
    let mut shape = Shape::NotACalendar;
    let mut add = |open: &mut Vec<Component>, item| match open.last_mut() {
        Some(parent) => parent.items.push(item),
        None => each(item),
    };
    let mut weight = 0;
    for line in unfold(text) {
        weight += line.weight();
        if weight > MAX_WEIGHT {
            return Shape::TooLarge;
        }
        let (begins, ends) = (line.is("BEGIN"), line.is("END"));
        let Some(name) = (begins || ends).then(|| component(line.value())).flatten() else {
            add(&mut open, Item::Line(line));
            continue;
        };
        // What a writer forgot to end is ended with its parent, or by the next event.
        let keep = match name.as_str() {
            "VCALENDAR" | "VEVENT" => 0,
            _ if ends => open.iter().rposition(|it| it.name == name).unwrap_or(open.len()),
            _ => open.len().min(MAX_DEPTH),
        };
        while open.len() > keep
            && let Some(done) = open.pop()
        {
            add(&mut open, Item::Child(done));
        }
        match name.as_str() {
            "VCALENDAR" => shape = if begins { Shape::CutOff } else { Shape::Whole },
            _ if begins => open.push(Component { name, items: Vec::new() }),
            _ => {}
        }
    }
    shape
}

/// `None` for "Begin: 19:30", a line of a description whose breaks were not escaped.
fn component(value: &str) -> Option<String> {
    let name = value.trim().to_ascii_uppercase();
    let is_name = value.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    (is_name || COMPONENTS.contains(&name.as_str())).then_some(name)
}

fn unfold(text: &str) -> impl Iterator<Item = Line> {
    let text = text.trim_start_matches('\u{feff}');
    let mut physical = text.split(['\r', '\n']).filter(|line| !line.is_empty()).peekable();
    std::iter::from_fn(move || {
        let first = physical.next()?.trim_start();
        let mut line = Line { unfolded: first.to_owned(), folded: None };
        while let Some(more) = physical.next_if(|next| next.starts_with([' ', '\t'])) {
            line.folded.get_or_insert_with(|| first.to_owned()).extend(["\r\n", more]);
            line.unfolded.push_str(more.get(1..).unwrap_or_default());
        }
        Some(line)
    })
}

impl Line {
    /// `head` is a name with its parameters. Control characters are dropped, so no value can start
    /// a line of its own.
    pub fn new(head: &str, value: &str) -> Self {
        let allowed =
            |c: &char| *c == '\t' || !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}');
        let unfolded: String = format!("{head}:{value}").chars().filter(allowed).collect();
        let (mut folded, mut width) = (String::new(), 0);
        for c in unfolded.chars() {
            if width + c.len_utf8() > FOLD_AT {
                folded.push_str("\r\n ");
                width = 1;
            }
            folded.push(c);
            width += c.len_utf8();
        }
        Self { unfolded, folded: Some(folded) }
    }

    pub fn with_text(head: &str, text: &str) -> Self {
        let escaped = text.replace('\\', r"\\").replace(';', r"\;").replace(',', r"\,");
        Self::new(head, &escaped.replace('\n', r"\n"))
    }

    /// About how many hundred bytes it takes, with what is made of it.
    fn weight(&self) -> usize {
        let start: [u8; 4] = self.unfolded.as_bytes().first_chunk().copied().unwrap_or_default();
        match &start.map(|byte| byte.to_ascii_uppercase()) {
            b"BEGI" => 6,
            b"RRUL" | b"EXRU" => 4 + self.unfolded.len() / 50,
            b"ATTE" => 3,
            b"RDAT" | b"EXDA" => 1 + self.unfolded.matches(',').count(),
            _ => 1,
        }
    }

    pub fn name(&self) -> &str {
        self.unfolded.split([';', ':']).next().unwrap_or_default().trim_end()
    }

    pub fn is(&self, name: &str) -> bool {
        let first = |text: &str| text.bytes().next().map(|byte| byte.to_ascii_uppercase());
        first(&self.unfolded) == first(name) && self.name().eq_ignore_ascii_case(name)
    }

    /// The name with its parameters, and the value.
    pub fn halves(&self) -> (&str, &str) {
        self.unfolded.split_once(unquoted(':')).unwrap_or((&self.unfolded, ""))
    }

    pub fn value(&self) -> &str {
        self.halves().1
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let pairs = self.halves().0.split(unquoted(';')).filter_map(|pair| pair.split_once('='));
        let (_, value) = { pairs }.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
        Some(value.trim().trim_matches('"'))
    }

    pub fn parameter_is(&self, name: &str, value: &str) -> bool {
        self.parameter(name).is_some_and(|given| given.eq_ignore_ascii_case(value))
    }

    /// The value, without its escapes and the padding that some exports leave.
    pub fn text(&self) -> String {
        let mut text = String::with_capacity(self.value().len());
        let mut chars =
            self.value().trim().chars().filter(|c| *c == '\t' || !c.is_control()).peekable();
        while let Some(c) = chars.next() {
            text.push(match chars.next_if(|next| c == '\\' && "nN,;:\"\\".contains(*next)) {
                Some('n' | 'N') => '\n',
                escaped => escaped.unwrap_or(c),
            });
        }
        text
    }
}

fn unquoted(wanted: char) -> impl FnMut(char) -> bool {
    let mut quoted = false;
    move |c| {
        quoted ^= c == '"';
        c == wanted && !quoted
    }
}

impl Component {
    pub fn new(name: &str, lines: impl IntoIterator<Item = Line>) -> Self {
        Self { name: name.into(), items: lines.into_iter().map(Item::Line).collect() }
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Line> {
        self.items.iter().filter_map(move |item| match item {
            Item::Line(line) if line.is(name) => Some(line),
            _ => None,
        })
    }

    pub fn first<'a>(&'a self, name: &'a str) -> Option<&'a Line> {
        self.all(name).next()
    }

    pub fn text(&self, name: &str) -> String {
        self.first(name).map(Line::text).unwrap_or_default()
    }

    pub fn says(&self, name: &str, value: &str) -> bool {
        self.first(name).is_some_and(|line| line.value().trim().eq_ignore_ascii_case(value))
    }

    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.items.iter().filter_map(|item| match item {
            Item::Child(child) => Some(child),
            Item::Line(_) => None,
        })
    }

    /// Properties must come before components.
    pub fn add(&mut self, line: Line) {
        let at = self.items.iter().position(|item| matches!(item, Item::Child(_)));
        self.items.insert(at.unwrap_or(self.items.len()), Item::Line(line));
    }

    /// Takes the place of all lines of its name.
    pub fn set(&mut self, line: Line) {
        let name = line.name().to_owned();
        let mut line = Some(line);
        self.rewrite(&name, |_| line.take());
        line.into_iter().for_each(|line| self.add(line));
    }

    pub fn remove(&mut self, name: &str) {
        self.rewrite(name, |_| None);
    }

    /// Replaces each line of this name with those that `change` gives for it.
    pub fn rewrite<I: IntoIterator<Item = Line>>(
        &mut self,
        name: &str,
        mut change: impl FnMut(Line) -> I,
    ) {
        for item in std::mem::take(&mut self.items) {
            match item {
                Item::Line(line) if line.is(name) => {
                    self.items.extend(change(line).into_iter().map(Item::Line));
                }
                item => self.items.push(item),
            }
        }
    }

    pub fn written(&self) -> String {
        let mut text = String::new();
        self.write(&mut text);
        text
    }

    fn write(&self, out: &mut String) {
        out.extend(["BEGIN:", &self.name, "\r\n"]);
        for item in &self.items {
            match item {
                Item::Line(line) => {
                    out.extend([line.folded.as_ref().unwrap_or(&line.unfolded), "\r\n"])
                }
                Item::Child(child) => child.write(out),
            }
        }
        out.extend(["END:", &self.name, "\r\n"]);
    }
}
