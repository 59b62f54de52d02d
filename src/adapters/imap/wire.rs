//! IMAP's syntax: commands that no text can break out of, and what a FETCH says.

use imap_proto::{AttributeValue, BodyParams, BodyStructure, ContentEncoding};
use jiff::Timestamp;

use crate::shelves::mail::mime::{Leaf, Part};

/// Servers limit a command line, some to 8,000 bytes.
const RANGES_PER_COMMAND: usize = 300;

/// Lines, of which each but the first is sent when the server asks for more.
#[derive(Clone)]
pub(super) struct Command {
    sent: Vec<String>,
    last: String,
}

impl Command {
    /// Takes only our own words. Anyone else's go through `string`.
    pub(super) fn new(words: &str) -> Self {
        Self { sent: Vec::new(), last: words.to_owned() }
    }

    pub(super) fn words(mut self, words: &str) -> Self {
        self.last = format!("{} {words}", self.last);
        self
    }

    pub(super) fn string(self, text: &str) -> Self {
        match text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            true => self.words(&format!("\"{}\"", escaped(text))),
            false => self.literal(text),
        }
    }

    pub(super) fn literal(self, text: &str) -> Self {
        self.words(&format!("{{{}}}", text.len())).then(text.to_owned())
    }

    pub(super) fn then(mut self, line: String) -> Self {
        self.sent.push(std::mem::replace(&mut self.last, line));
        self
    }

    pub(super) fn and(self, other: Self) -> Self {
        let mut pieces = other.pieces().into_iter();
        let joined = self.words(&pieces.next().unwrap_or_default());
        pieces.fold(joined, Self::then)
    }

    pub(super) fn is_ascii(&self) -> bool {
        self.last.is_ascii() && self.sent.iter().all(|piece| piece.is_ascii())
    }

    pub(super) fn pieces(mut self) -> Vec<String> {
        self.sent.push(self.last);
        self.sent
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

/// The parser leaves a quoted string's escapes in it.
pub(super) fn unescaped(text: &str) -> String {
    text.split("\\\\").map(|piece| piece.replace("\\\"", "\"")).collect::<Vec<_>>().join("\\")
}

/// UIDs as sets such as `1:5,9`, one for each command.
pub(super) fn sets(uids: &[u32]) -> Vec<String> {
    let mut uids = uids.to_vec();
    uids.sort_unstable();
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}:{last}"),
        _ => run.iter().map(u32::to_string).collect(),
    };
    let ranges: Vec<_> = uids.chunk_by(|a, b| b - a == 1).map(range).collect();
    ranges.chunks(RANGES_PER_COMMAND).map(|some| some.join(",")).collect()
}

/// For a line that ends in `{12}`, which announces so many bytes.
pub(super) fn literal_length(line: &[u8]) -> Option<u64> {
    let digits = line.strip_suffix(b"}\r\n")?.rsplit(|byte| *byte == b'{').next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

#[derive(Default)]
pub(super) struct Nesting {
    depth: usize,
    pub deepest: usize,
}

impl Nesting {
    pub(super) fn read(&mut self, line: &[u8]) {
        let (mut bytes, mut is_quoted) = (line.iter(), false);
        while let Some(byte) = bytes.next() {
            match (byte, is_quoted) {
                (b'\\', true) => _ = bytes.next(),
                (b'"', _) => is_quoted = !is_quoted,
                (b'(', false) => self.depth += 1,
                (b')', false) => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            self.deepest = self.deepest.max(self.depth);
        }
    }
}

/// One FETCH response. A server may send some unasked, and may split one message over several.
#[derive(Default)]
pub(super) struct Fetched {
    pub uid: u32,
    pub arrived: Option<Timestamp>,
    pub unread: Option<bool>,
    pub structure: Option<Part>,
    /// No command asks for more than one.
    pub section: Option<Vec<u8>>,
}

impl From<Vec<AttributeValue<'_>>> for Fetched {
    fn from(attributes: Vec<AttributeValue>) -> Self {
        let mut fetched = Self::default();
        for attribute in attributes {
            match attribute {
                AttributeValue::Uid(uid) => fetched.uid = uid,
                AttributeValue::InternalDate(date) => {
                    let time = Timestamp::strptime("%d-%b-%Y %H:%M:%S %z", date.trim());
                    fetched.arrived = Some(time.unwrap_or_default());
                }
                AttributeValue::Flags(flags) => {
                    let is_seen = flags.iter().any(|flag| flag.eq_ignore_ascii_case("\\Seen"));
                    fetched.unread = Some(!is_seen);
                }
                AttributeValue::BodyStructure(body) => fetched.structure = Some(part(&body, &[])),
                AttributeValue::BodySection { data, .. } => {
                    fetched.section = Some(data.unwrap_or_default().into_owned());
                }
                _ => {}
            }
        }
        fetched
    }
}

/// An attached message stays closed.
fn part(body: &BodyStructure, path: &[u32]) -> Part {
    let (common, single) = match body {
        BodyStructure::Multipart { common, bodies, .. } => {
            let child = |(body, number)| part(body, &[path, &[number]].concat());
            return Part::Group {
                is_alternatives: common.ty.subtype.eq_ignore_ascii_case("alternative"),
                parts: bodies.iter().zip(1..).map(child).collect(),
            };
        }
        BodyStructure::Basic { common, other, .. }
        | BodyStructure::Text { common, other, .. }
        | BodyStructure::Message { common, other, .. } => (common, other),
    };
    // Written as headers again, so that one parser decodes every form of name.
    let kind = &common.ty;
    let mut headers =
        format!("Content-Type: {}/{}{}\r\n", kind.ty, kind.subtype, parameters(&kind.params));
    if let Some(how) = &common.disposition {
        headers += &format!("Content-Disposition: {}{}\r\n", how.ty, parameters(&how.params));
    }
    headers += match single.transfer_encoding {
        ContentEncoding::Base64 => "Content-Transfer-Encoding: base64\r\n\r\n",
        ContentEncoding::QuotedPrintable => "Content-Transfer-Encoding: quoted-printable\r\n\r\n",
        _ => "\r\n",
    };
    let path = if path.is_empty() { vec![1] } else { path.to_vec() };
    Part::Leaf(Leaf::new(path, single.octets, &headers))
}

fn parameters(all: &BodyParams) -> String {
    // `filename*` is the real name, and a `filename` beside it the one for old programs.
    let all = all.as_deref().unwrap_or_default();
    let has_exact = all.iter().any(|(name, _)| name.to_lowercase().contains("name*"));
    let kept = all.iter().filter(|(name, _)| !(has_exact && name.to_lowercase().ends_with("name")));
    let written = kept.map(|(name, value)| {
        format!("; {name}=\"{}\"", escaped(&unescaped(value))).replace(['\r', '\n'], "")
    });
    written.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_end_a_string() {
        let command = Command::new("X").string("a\" \\").string("b\r\nh2 DELETE é").words("Y");
        assert_eq!(command.pieces(), ["X \"a\\\" \\\\\" {15}", "b\r\nh2 DELETE é Y"]);
    }

    #[test]
    fn runs_of_uids_become_ranges() {
        assert_eq!(sets(&[9, 1, 2, 3, 11, 12]), ["1:3,9,11:12"]);
        assert!(sets(&[]).is_empty());
    }
}
