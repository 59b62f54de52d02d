//! Headers and MIME parts, turned into text.

use mail_parser::{Address, HeaderValue, MessageParser, MessagePart, MimeHeaders, PartType};

use super::{decode, flowed, html};
use crate::model::mail::{Attachment, Correspondent, Headers, Message};
use crate::model::text;

pub const MAX_SUBJECT: usize = 1000;
pub const MAX_NAME: usize = 320;
const MAX_DEPTH: usize = 32;

pub fn headers(raw: &[u8]) -> Headers {
    let raw = [raw.strip_prefix(b"\xef\xbb\xbf").unwrap_or(raw), b"\r\n\r\n"].concat();
    let Some(parsed) = MessageParser::new().parse_headers(&raw) else { return Headers::default() };
    let values = |name: &'static str| {
        let named = parsed.headers().iter().filter(|one| one.name().eq_ignore_ascii_case(name));
        let bytes =
            named.filter_map(|one| raw.get(one.offset_start as usize..one.offset_end as usize));
        bytes.map(|bytes| decode::characters(bytes, "")).collect::<Vec<_>>()
    };
    let listed = |name| values(name).iter().flat_map(|value| people(value)).collect();
    let subject = values("Subject").into_iter().next().unwrap_or_default();
    Headers {
        subject: line(&decode::words(&subject, |text| text), MAX_SUBJECT),
        from: listed("From"),
        reply_to: listed("Reply-To"),
        to: listed("To"),
        cc: listed("Cc"),
        bcc: listed("Bcc"),
        date: values("Date").first().and_then(|value| decode::date(value)),
        message_id: parsed.message_id().filter(|id| is_message_id(id)).map(str::to_owned),
        in_reply_to: message_ids(parsed.in_reply_to()).into_iter().next(),
        references: message_ids(parsed.references()),
        is_private: values("Sensitivity").iter().any(|value| {
            matches!(&*value.trim().to_lowercase(), "private" | "company-confidential")
        }),
    }
}

/// For a provider that gives headers as names and values. No value can begin another header.
pub fn header_lines<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let line = |(name, value)| format!("{name}: {value}").replace(['\r', '\n'], " ") + "\r\n";
    headers.into_iter().map(line).collect()
}

/// The people in an address header's value.
pub(super) fn people(value: &str) -> Vec<Correspondent> {
    let mut value = decode::words(value.trim(), decode::as_word);
    // Beside a bare address, a comment is the old way to give a name.
    if value.contains(['<', ':']) {
        value = decode::uncommented(&value);
    }
    let header = format!("To: {value}\r\n\r\n");
    let parsed = MessageParser::new().parse_headers(&header);
    let list = parsed.as_ref().and_then(|parsed| parsed.to());
    let person = |one: &mail_parser::Addr| Correspondent {
        name: line(one.name().unwrap_or_default(), MAX_NAME),
        address: modern(line(one.address().unwrap_or_default(), MAX_NAME)),
    };
    let all = list.into_iter().flat_map(Address::iter).map(person);
    all.filter(|person| *person != Correspondent::default()).collect()
}

/// Without the route and the spaces that RFC 822 allowed.
fn modern(address: String) -> String {
    let routed = address.split_once(':').filter(|_| address.starts_with('@'));
    let address = routed.map_or(&*address, |(_, address)| address.trim());
    let pairs = [(" .", "."), (". ", "."), (" @", "@"), ("@ ", "@")];
    pairs.iter().fold(address.to_owned(), |address, (old, new)| address.replace(old, new))
}

fn message_ids(value: &HeaderValue) -> Vec<String> {
    let ids = value.as_text_list().unwrap_or_default().iter();
    ids.filter(|id| is_message_id(id)).map(ToString::to_string).collect()
}

/// Ids are copied into the headers of a reply.
fn is_message_id(id: &str) -> bool {
    (1..=900).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>".contains(&byte))
}

/// Visible text on one line, with single spaces, cut to a number of characters.
pub fn line(whole: &str, length: usize) -> String {
    let mut line = String::new();
    for word in whole.split_whitespace().map(text::visible) {
        if word.chars().all(|c| matches!(c, '\u{200c}' | '\u{200d}')) {
            continue;
        }
        if !line.is_empty() {
            line.push(' ');
        }
        line += &word;
        if let Some((end, _)) = line.char_indices().nth(length) {
            // A copy has no spare room, and a thousand previews are kept.
            return [line.split_at(end).0, "…"].concat();
        }
    }
    line
}

/// A message's structure, without its contents.
pub enum Part {
    Group { is_alternatives: bool, parts: Vec<Part> },
    Leaf(Leaf),
}

impl Part {
    /// A message of one part describes itself best. Servers ignore some of its Content- headers when
    /// MIME-Version is missing.
    pub fn under(self, headers: &[u8]) -> Self {
        let Self::Leaf(Leaf { path, size, .. }) = self else { return self };
        Self::Leaf(Leaf::new(path, size, &(decode::characters(headers, "") + "\r\n\r\n")))
    }

    /// A group with nothing in it is how servers describe a message whose boundary never comes.
    pub fn is_hollow(&self) -> bool {
        let is_empty = |part: &Self| matches!(part, Self::Leaf(leaf) if leaf.size == 0);
        matches!(self, Self::Group { parts, .. } if parts.iter().all(is_empty))
    }
}

#[derive(Clone, Default)]
pub struct Leaf {
    /// Tells the source where the contents are.
    pub path: Vec<u32>,
    /// As encoded.
    size: u32,
    media_type: String,
    charset: String,
    encoding: String,
    name: String,
    is_attached: bool,
    is_flowed: bool,
    deletes_space: bool,
}

impl Leaf {
    /// From the part's Content- headers.
    pub fn new(path: Vec<u32>, size: u32, headers: &str) -> Self {
        let headers = decode::words(headers, decode::as_word);
        let parsed = MessageParser::new().parse_headers(&headers);
        let described = parsed.as_ref().and_then(|parsed| parsed.parts.first()).map(Self::of);
        let plain = || Self { media_type: "text/plain".to_owned(), ..Self::default() };
        Self { path, size, ..described.unwrap_or_else(plain) }
    }

    fn of(part: &MessagePart) -> Self {
        let kind = part.content_type();
        let media_type =
            kind.and_then(|kind| Some(format!("{}/{}", kind.ctype(), kind.subtype()?)));
        let parameter = |name| {
            kind.and_then(|kind| kind.attribute(name)).unwrap_or_default().trim().to_lowercase()
        };
        Self {
            path: Vec::new(),
            size: part.offset_end.saturating_sub(part.offset_body),
            media_type: line(&media_type.map_or("text/plain".into(), |t| t.to_lowercase()), 100),
            charset: parameter("charset"),
            encoding: part.content_transfer_encoding().unwrap_or_default().trim().to_lowercase(),
            name: line(part.attachment_name().unwrap_or_default(), MAX_NAME),
            is_attached: part.content_disposition().is_some_and(|how| how.is_attachment()),
            is_flowed: parameter("format") == "flowed",
            deletes_space: parameter("delsp") == "yes",
        }
    }

    /// For a provider that has worked out the file's name itself.
    pub fn or_named(self, name: &str) -> Self {
        if self.is_named() { self } else { Self { name: line(name, MAX_NAME), ..self } }
    }

    /// For a provider that gives text in UTF-8 under the header of its first charset. ISO 2022 is
    /// valid UTF-8 too, but for its escapes.
    pub fn transcoded(self, bytes: &[u8]) -> Self {
        let was = decode::is_utf8(bytes) && !bytes.contains(&0x1b);
        if was { Self { charset: "utf-8".to_owned(), ..self } } else { self }
    }

    pub fn is_named(&self) -> bool {
        !self.name.is_empty()
    }

    pub fn size(&self) -> usize {
        self.size as usize
    }

    pub fn is_html(&self) -> bool {
        self.media_type == "text/html"
    }

    fn is_text(&self) -> bool {
        let plain = ["text/plain", "message/delivery-status"].contains(&self.media_type.as_str());
        // Such a leaf's boundary never comes. What text it has is better than none.
        let is_broken = self.media_type.starts_with("multipart/");
        let is_markdown = self.media_type == "text/markdown" && !self.is_named();
        (plain || is_markdown || is_broken || self.is_html()) && !self.is_attached
    }

    /// The text of these contents, and whether it is all of it. Slow for large HTML.
    pub fn text(&self, encoded: &[u8]) -> (String, bool) {
        let bytes = match self.encoding.as_str() {
            "base64" => &decode::base64(encoded),
            "quoted-printable" => &decode::printable(encoded),
            _ => encoded,
        };
        let is_unlabelled = self.is_html() && matches!(self.charset.as_str(), "" | "us-ascii");
        let own = is_unlabelled.then(|| meta_charset(bytes)).flatten();
        let text = decode::characters(bytes, own.as_ref().unwrap_or(&self.charset));
        let (text, is_whole) = match self.is_html() {
            true => html::text(&text),
            false if self.is_flowed => (flowed::joined(&text, self.deletes_space), true),
            false => (text, true),
        };
        (text::visible(&text).trim_end().to_owned(), is_whole)
    }

    /// About what it comes to once decoded. Base64 has 76 digits to a line, and four for three bytes.
    fn decoded_size(&self) -> u32 {
        match self.encoding.as_str() {
            "base64" => self.size / 78 * 57 + self.size % 78 / 4 * 3,
            _ => self.size,
        }
    }
}

/// What HTML says of itself.
fn meta_charset(html: &[u8]) -> Option<String> {
    let start = String::from_utf8_lossy(html.get(..1024).unwrap_or(html)).to_lowercase();
    let label =
        start.split_once("<meta")?.1.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    // If it could be read as ASCII, it is not UTF-16, whatever it says.
    let label = label.split(['"', '\'', ' ', '>', '/', ';']).next()?;
    (!label.starts_with("utf-16")).then(|| label.to_owned())
}

/// Which parts make up the body, and which are attachments.
#[derive(Default)]
pub struct Layout {
    pub texts: Vec<Leaf>,
    /// The HTML alternative, for when the plain one turns out to be blank.
    pub spare: Vec<Leaf>,
    pub attachments: Vec<Attachment>,
}

impl From<Part> for Layout {
    fn from(part: Part) -> Self {
        let mut layout = Self::default();
        layout.add(part);
        layout
    }
}

impl Layout {
    fn add(&mut self, part: Part) {
        match part {
            Part::Leaf(leaf) => {
                let is_file = leaf.is_html() && !leaf.name.is_empty() && !self.texts.is_empty();
                let is_body = leaf.is_text() && !is_file;
                if !is_body || !leaf.name.is_empty() {
                    self.attachments.push(Attachment {
                        name: leaf.name.clone(),
                        media_type: leaf.media_type.clone(),
                        bytes: leaf.decoded_size(),
                    });
                }
                self.texts.extend(is_body.then_some(leaf));
            }
            Part::Group { is_alternatives: false, parts } => {
                parts.into_iter().for_each(|part| self.add(part));
            }
            Part::Group { is_alternatives: true, parts } => {
                let mut versions = Vec::new();
                for version in parts.into_iter().map(Self::from) {
                    self.attachments.extend(version.attachments);
                    versions.extend([version.texts, version.spare]);
                }
                versions.retain(|texts| !texts.is_empty());
                versions.sort_by_key(|texts| texts.iter().any(Leaf::is_html));
                let mut versions = versions.into_iter();
                self.texts.extend(versions.next().unwrap_or_default());
                self.spare.extend(versions.next_back().unwrap_or_default());
            }
        }
    }
}

impl Message {
    /// For reading. Relays and editors add blanks to lines; only a signature's mark needs its own.
    pub fn tidy_body(&self) -> String {
        let lines = self.body.lines().map(|it| if it == "-- " { it } else { it.trim_end() });
        lines.collect::<Vec<_>>().join("\n")
    }

    /// What it holds that neither its body nor the name of an attachment shows.
    pub fn unopened(&self) -> Vec<&'static str> {
        let unnamed = self.attachments.iter().filter(|file| file.name.is_empty());
        let kinds = unnamed.filter_map(|file| match file.media_type.as_str() {
            "text/calendar" => Some("an invitation or other calendar entry"),
            // `message` spoils the last letter of these types.
            kind if ["message/rfc82", "message/globa"].iter().any(|it| kind.starts_with(it)) => {
                Some("an attached mail")
            }
            _ => self.body.is_empty().then_some("a part that is neither plain text nor HTML"),
        });
        kinds.fold(Vec::new(), |mut all, kind| {
            all.extend((!all.contains(&kind)).then_some(kind));
            all
        })
    }

    /// Adds a text part to the body.
    pub fn append(&mut self, leaf: &Leaf, encoded: &[u8]) {
        let (text, is_whole) = leaf.text(encoded);
        self.is_cut |= !is_whole;
        if !self.body.is_empty() && !text.is_empty() {
            self.body += "\n\n";
        }
        self.body += &text;
    }
}

/// A message from its bytes, for when a server cannot describe it.
pub fn message(raw: &[u8]) -> Message {
    let mut message = Message { headers: headers(raw), ..Message::default() };
    // The parser opens attached messages to any depth, which overflows the stack. They stay closed
    // anyway, so it gets a copy of the same length in which their types are spoilt.
    let mut closed = raw.to_vec();
    for (at, word) in raw.windows(6).enumerate() {
        if [b"rfc822", b"global", b"digest"].iter().any(|kind| word.eq_ignore_ascii_case(*kind))
            && let Some(last) = closed.get_mut(at + 5)
        {
            *last = b'_';
        }
    }
    let Some(parsed) = MessageParser::new().parse(&closed) else { return message };
    let layout = structure(&parsed.parts, 0, 0).map(Layout::from).unwrap_or_default();
    for version in [&layout.texts, &layout.spare] {
        for leaf in version {
            if let [start, end] = leaf.path[..] {
                message.append(leaf, raw.get(start as usize..end as usize).unwrap_or_default());
            }
        }
        if !message.body.is_empty() {
            break;
        }
    }
    Message { attachments: layout.attachments, ..message }
}

fn structure(all: &[MessagePart], index: u32, depth: usize) -> Option<Part> {
    let part = all.get(index as usize).filter(|_| depth < MAX_DEPTH)?;
    let leaf = Leaf { path: vec![part.offset_body, part.offset_end], ..Leaf::of(part) };
    if let PartType::Multipart(children) = &part.body {
        return Some(Part::Group {
            is_alternatives: leaf.media_type == "multipart/alternative",
            parts: children.iter().filter_map(|child| structure(all, *child, depth + 1)).collect(),
        });
    }
    Some(Part::Leaf(leaf))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(headers: &str, contents: &[u8]) -> String {
        message(&[headers.as_bytes(), b"\r\n\r\n", contents].concat()).body
    }

    #[test]
    fn a_body_is_read_in_its_charset() {
        for (charset, contents, meant) in [
            ("koi8-r", &b"\xf0\xd2\xc9\xd7\xc5\xd4"[..], "Привет"),
            ("gb2312", b"\xc4\xe3\xba\xc3", "你好"),
            ("iso-2022-jp", b"\x1b$B$\"\x1b(B", "あ"),
            ("utf-7", b"Hi +AOk-", "Hi é"),
            ("unicode-1-1-utf-7", b"Gr+APwA3w-e", "Grüße"),
            ("us-ascii", "café".as_bytes(), "café"),
            ("x-unknown", b"caf\xe9 au lait", "café au lait"),
        ] {
            let header = format!("Content-Type: text/plain; charset={charset}");
            assert_eq!(body(&header, contents), meant);
        }
    }

    #[test]
    fn a_flaw_in_the_encoding_does_not_lose_the_text() {
        let printable = "Content-Transfer-Encoding: quoted-printable";
        assert_eq!(body(printable, "caf=C3=a9 =? a= \r\nb ü=".as_bytes()), "café =? ab ü");
        assert_eq!(body("Content-Transfer-Encoding: BASE64", b"aGVs\r\n!bG8="), "hello");
    }

    #[test]
    fn flowed_lines_are_joined() {
        for (parameters, contents, meant) in [
            (
                "format=flowed; DelSp=Yes",
                "x.test/a \r\nb on  \r\nFri \r\nday",
                "x.test/ab on Friday",
            ),
            ("format=Flowed", "One \ntwo\n From \n-- \nAnn", "One two\nFrom \n-- \nAnn"),
            ("format=flowed", "> a \n> b \n>> c \nd \n\ne", "> a b \n>> c \nd \ne"),
            ("delsp=yes", "a \nb", "a \nb"),
        ] {
            let header = format!("Content-Type: text/plain; {parameters}");
            assert_eq!(body(&header, contents.as_bytes()), meant);
        }
    }

    #[test]
    fn a_mail_without_text_says_what_it_holds() {
        for (kind, meant) in [
            ("text/calendar", "an invitation or other calendar entry"),
            ("message/rfc822", "an attached mail"),
            ("text/enriched", "a part that is neither plain text nor HTML"),
        ] {
            let read = message(format!("Content-Type: {kind}\n\nTo: x\n\nHi").as_bytes());
            assert_eq!(read.unopened(), [meant]);
        }
        assert_eq!(body("Content-Type: text/markdown", b"# Hi"), "# Hi");
    }

    #[test]
    fn messages_nested_without_end_stay_closed() {
        let raw = "Content-Type:message/rfc822\n\n".repeat(70_000) + "inner";
        assert_eq!(message(raw.as_bytes()).body, "");
    }

    #[test]
    fn old_forms_of_address_are_read() {
        let value =
            "Club (all): Pat(a \\) b) <@via.test:pat(c)@x . test>, =?cp932?b?gqA=?= <a@x.test>;";
        let read: Vec<_> = people(value).iter().map(ToString::to_string).collect();
        assert_eq!(read, ["Pat <pat@x.test>", "あ <a@x.test>"]);
    }

    #[test]
    fn a_blank_plain_version_gives_way_to_the_html() {
        let parts = b"--b\r\n\r\n \r\n--b\r\nContent-Type: text/html\r\n\r\n<p>Hi</p>\r\n--b--\r\n";
        assert_eq!(body("Content-Type: multipart/alternative; boundary=b", parts), "Hi");
    }

    #[test]
    fn blanks_at_the_ends_of_lines_change_nothing() {
        let clean = "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nHi\n\n  Bye\n--b\n\
                     Content-Type: image/png\nContent-Transfer-Encoding: base64\n\nQUJD\n--b--\n";
        for end in ["\n", "\r\n", " \n", " \r\n"] {
            let raw = clean.replace('\n', end).replace(&end.repeat(2), &format!("{end}\r\n"));
            let read = message(raw.as_bytes());
            assert_eq!(
                (&*read.tidy_body(), read.attachments[0].bytes),
                ("Hi\n\n  Bye", 3),
                "{end:?}"
            );
        }
        assert_eq!(message(b"To: x\n\nBye \r\n-- \r\nAnn").tidy_body(), "Bye\n-- \nAnn");
    }

    #[test]
    fn characters_that_nobody_sees_are_dropped() {
        assert_eq!(body("Subject: x", "a\u{e0041}\u{202e}\u{1b}b\r\n\tc".as_bytes()), "ab\n\tc");
    }
}
