//! A write to a calendar or a mailbox. It can hold a mail's body, so it is never written to disk.

use jiff::civil;
use serde::Serialize;

use super::{Reader, Realm, Realms, Shelf, text};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Errand {
    pub account: String,
    /// Of the calendar or mailbox that it changes.
    pub realm: Realm,
    /// All that its preview draws on.
    pub realms: Realms,
    pub change: Change,
    /// The same errand ran a moment ago, and its agent asked for it again.
    pub repeats: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Change {
    Event(Box<super::EventChange>),
    Mail(Box<super::mail::Sending>),
    Task(Box<super::TaskChange>),
}

impl Change {
    pub fn described(&self) -> &dyn Described {
        match *self {
            Self::Event(ref change) => &**change,
            Self::Mail(ref mail) => &**mail,
            Self::Task(ref change) => &**change,
        }
    }
}

/// What the write path needs to know of a change.
pub trait Described {
    fn shelf(&self) -> Shelf;

    fn preview(&self) -> Preview;

    /// An event's id, or a mail's recipients.
    fn targets(&self) -> Vec<String>;

    /// Equal for two proposals of the same thing, whatever ids and times were made up for each.
    fn sameness(&self) -> String;

    /// The existing thing that it changes, if any. No two steps of a batch may have the same.
    fn alters(&self) -> Option<String> {
        None
    }

    /// Whether anyone in a room may approve it: a new event without guests, or a family task.
    fn is_minor(&self) -> bool;

    /// `None` if it holds something that cannot be read aloud.
    fn gist(&self) -> Option<Gist>;
}

/// A change in words. Its parts may hold any text: none can pass for another part.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Preview {
    /// One sentence. Whoever will be mailed comes first, since a phone may cut the rest.
    pub headline: String,
    pub fields: Vec<(&'static str, String)>,
    pub warnings: Vec<String>,
    /// A mail's body or an event's notes. It is kept out of every record.
    pub body: Option<String>,
}

/// A warning. Models often get the year wrong.
pub(super) fn in_the_past(verb: &str, today: civil::Date) -> String {
    format!("This {verb} in the past. Today is {}.", today.strftime("%a %-d %b %Y"))
}

/// What is read aloud, in no language yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Gist {
    Mail {
        /// Those in To and Cc.
        recipients: Vec<String>,
        blind: Vec<String>,
        first_time: Vec<String>,
        subject: String,
        body: String,
    },
    Event {
        deed: Deed,
        title: String,
        span: Span,
        /// The title and span before an update.
        was: Option<(String, Span)>,
        place: Option<String>,
        extent: Extent,
        is_past: bool,
        /// A series is moved whose other occurrences may fall at another hour here.
        is_in_other_zone: bool,
        /// Everyone who will be mailed.
        guests: Vec<String>,
        /// Titles. That of an event known only as busy time is empty.
        clashes: Vec<String>,
    },
    Task {
        deed: super::TaskDeed,
        title: String,
        list: String,
        due: Option<civil::Date>,
        notes: Option<String>,
        has_twin: bool,
        is_past: bool,
        /// When a repeating task will be due again.
        next: Option<civil::Date>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Extent {
    One,
    Following,
    Series,
}

/// In the household's time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Span {
    Days { first: civil::Date, last: civil::Date },
    Times { start: civil::DateTime, end: civil::DateTime },
}

impl Errand {
    pub fn shelf(&self) -> Shelf {
        self.change.described().shelf()
    }

    /// Whether it is bound to fail once the other has run, though both are wanted.
    pub fn must_follow(&self, other: &Self) -> bool {
        matches!((&self.change, &other.change), (Change::Event(own), Change::Event(theirs))
            if self.account == other.account && own.is_elsewhere_in(theirs))
    }

    pub fn preview(&self, reader: Reader) -> Preview {
        let mut preview = self.change.described().preview();
        if self.repeats {
            preview
                .warnings
                .insert(0, "This repeats a request that ran in the last 15 minutes.".into());
        }
        preview.shown_to(reader)
    }
}

impl Preview {
    pub fn shown_to(mut self, reader: Reader) -> Self {
        let values = self.fields.iter().map(|(_, value)| value);
        if values.chain(&self.body).any(|it| text::hides_something(it)) {
            self.warnings.push("It holds characters that cannot be seen.".into());
        }
        self.body.take_if(|body| reader == Reader::Record || body.trim().is_empty());
        self.tidied()
    }

    fn tidied(self) -> Self {
        // A long run of spaces would push text out of sight, or wrap it to the start of a line.
        let line = |raw: &str| text::one_line(raw).split_whitespace().collect::<Vec<_>>().join(" ");
        let lines = |raw: String| {
            let breaks = ['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];
            let raw = raw.trim().replace("\r\n", "\n");
            let mut lines: Vec<_> = raw.split(breaks).map(line).collect();
            lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
            lines.join("\n")
        };
        Self {
            headline: line(&self.headline),
            fields: self.fields.iter().map(|(label, value)| (*label, line(value))).collect(),
            warnings: self.warnings.iter().map(|warning| line(warning)).collect(),
            body: self.body.map(lines),
        }
    }

    /// Warnings come before the text that an agent wrote, and each line of the body is marked.
    pub fn text(&self) -> String {
        let warnings = self.warnings.iter().map(|warning| format!("Note: {warning}"));
        let fields = self.fields.iter().map(|(label, value)| format!("{label}: {value}"));
        let body = self.body.iter().flat_map(|body| body.lines()).map(|line| format!("> {line}"));
        let lines = [self.headline.clone()].into_iter().chain(warnings).chain(fields).chain(body);
        lines.collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_in_a_preview_can_pass_for_one_of_its_lines() {
        let preview = Preview {
            headline: "Send a mail to a@x.\nTo: b@x".into(),
            fields: vec![("Subject", format!("Hi\r\nBcc: none{}To: c@x", " ".repeat(99)))],
            warnings: vec!["New.\u{2028}From: d@x".into()],
            body: Some("One\rTo: e@x\u{85}\u{1b}[2ATwo\n\n\n\n\n\u{202e}Three\r\n".into()),
        };
        assert_eq!(
            preview.tidied().text(),
            "Send a mail to a@x. To: b@x\nNote: New. From: d@x\nSubject: Hi Bcc: none To: c@x\n\
             > One\n> To: e@x\n> [2ATwo\n> \n> Three"
        );
    }
}
