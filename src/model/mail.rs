//! Mail as it is read, and as it is written.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::{Described, Gist, Preview, Shelf, text};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Correspondent {
    pub name: String,
    pub address: String,
}

impl Correspondent {
    pub fn has_address(&self, address: &str) -> bool {
        self.address.to_lowercase() == address.to_lowercase()
    }
}

impl fmt::Display for Correspondent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.name.as_str() {
            "" => out.write_str(&self.address),
            name => write!(out, "{name} <{}>", self.address),
        }
    }
}

/// The provider's own id of a message. It never comes to mean another message.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Place(pub String);

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Headers {
    pub subject: String,
    pub from: Vec<Correspondent>,
    pub reply_to: Vec<Correspondent>,
    pub to: Vec<Correspondent>,
    pub cc: Vec<Correspondent>,
    pub bcc: Vec<Correspondent>,
    pub date: Option<Timestamp>,
    /// Without its angle brackets, like those below.
    pub message_id: Option<String>,
    pub in_reply_to: Option<String>,
    pub references: Vec<String>,
    /// Its sender marked it as private or confidential.
    pub is_private: bool,
}

impl Headers {
    pub fn recipients(&self) -> impl Iterator<Item = &Correspondent> {
        self.to.iter().chain(&self.cc).chain(&self.bcc)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Attachment {
    pub name: String,
    #[serde(rename = "type")]
    pub media_type: String,
    /// Estimated from the encoded size.
    pub bytes: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub headers: Headers,
    pub body: String,
    /// Those without a name have an empty one.
    pub attachments: Vec<Attachment>,
    /// The body is longer than what is read of it.
    pub is_cut: bool,
    /// Opens it in the provider's own web mail.
    pub link: Option<String>,
}

/// A mail to send, down to its bytes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sending {
    pub headers: Headers,
    pub body: String,
    /// What the SMTP server gets. It has no Bcc header.
    pub wire: String,
    /// The same with its Bcc header, for the Sent folder.
    pub copy: String,
    /// Recipients of no mail in the Sent folder. None if that could not be searched.
    pub first_time: Option<Vec<String>>,
    /// The draft that it came from, which goes once it is sent.
    pub draft: Option<Place>,
    /// It looks like a forward, though only its own text goes.
    pub seems_forwarded: bool,
}

pub const NOT_FORWARDED: &str = "Only its own text goes: no earlier mail, and no attachment.";

impl Described for Sending {
    fn shelf(&self) -> Shelf {
        Shelf::Mail
    }

    fn preview(&self) -> Preview {
        let Headers { from, to, cc, bcc, subject, in_reply_to, .. } = &self.headers;
        let people = [("From", from), ("To", to), ("Cc", cc), ("Bcc", bcc)];
        let mut fields: Vec<_> = people
            .into_iter()
            .filter(|(_, people)| !people.is_empty())
            .map(|(label, people)| (label, people.iter().map(ToString::to_string).collect()))
            .map(|(label, people): (_, Vec<_>)| (label, people.join(", ")))
            .collect();
        fields.push(("Subject", if subject.is_empty() { "(none)" } else { subject }.to_owned()));
        let warning = match self.first_time.as_deref() {
            Some([]) => None,
            Some(new) => Some(format!("First time writing to {}.", text::listed(new))),
            None => Some("Whether these recipients are new could not be checked.".to_owned()),
        };
        let bare = self.seems_forwarded.then(|| NOT_FORWARDED.to_owned());
        let kind = if in_reply_to.is_some() { "reply" } else { "mail" };
        Preview {
            headline: format!("Send a {kind} to {}.", text::listed(self.targets())),
            fields,
            warnings: warning.into_iter().chain(bare).collect(),
            body: Some(self.body.clone()),
        }
    }

    fn targets(&self) -> Vec<String> {
        self.headers.recipients().map(|person| person.address.clone()).collect()
    }

    fn sameness(&self) -> String {
        let Headers { to, cc, bcc, subject, in_reply_to, .. } = &self.headers;
        let addresses = [to, cc, bcc].map(|people| {
            let mut all: Vec<_> = people.iter().map(|one| one.address.to_lowercase()).collect();
            all.sort();
            all
        });
        serde_json::json!([addresses, subject, in_reply_to, self.body]).to_string()
    }

    fn is_minor(&self) -> bool {
        false
    }

    fn gist(&self) -> Option<Gist> {
        // A name is the agent's own text, and is sent too.
        let said = |one: &Correspondent| match one.name.as_str() {
            "" => one.address.clone(),
            name => format!("{name}, {}", one.address),
        };
        let Headers { to, cc, bcc, .. } = &self.headers;
        Some(Gist::Mail {
            recipients: to.iter().chain(cc).map(said).collect(),
            blind: bcc.iter().map(said).collect(),
            first_time: self.first_time.clone()?,
            subject: self.headers.subject.clone(),
            body: self.body.clone(),
        })
    }
}
