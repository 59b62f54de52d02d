//! What a mail provider does for a [`Mailbox`](super::Mailbox).

use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::Timestamp;

use super::mime;
use crate::confirm::Confirmed;
use crate::model::mail::{Correspondent, Headers, Message, Place};
use crate::model::{Code, Errand, Refusal, StepResult, text};
use crate::shelves::Fault;

const PREVIEW_LENGTH: usize = 160;

/// No method but `send` can make mail leave, and none marks a message as read.
pub trait MailSource: Send + Sync {
    fn probe(&self) -> BoxFuture<'_, Result<String, Fault>>;

    /// A number that changes whenever the inbox does. None while changes would go unnoticed.
    fn inbox_version(&self) -> Option<u64>;

    /// Fails with [`Code::Unsupported`] if the server cannot search for the query's words.
    fn recent<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Listing, Fault>>;

    fn read(&self, place: Place) -> BoxFuture<'_, Result<Option<Message>, Fault>>;

    /// Those of the addresses to which no mail in the Sent folder went.
    fn strangers<'a>(
        &'a self,
        addresses: &'a [String],
    ) -> BoxFuture<'a, Result<Vec<String>, Fault>>;

    /// Safe to repeat: a message with this id is saved only once.
    fn save_draft<'a>(
        &'a self,
        message: &'a str,
        message_id: &'a str,
    ) -> BoxFuture<'a, Result<Place, Fault>>;

    /// Does nothing to a message outside the Drafts folder.
    fn discard_draft(&self, place: Place) -> BoxFuture<'_, Result<(), Fault>>;

    /// Whether a mail could be handed over now.
    fn check_sending(&self) -> BoxFuture<'_, Result<(), Fault>>;

    /// Hands the mail over once. If it was accepted, files it under Sent and discards its draft.
    fn send(&self, write: Confirmed<Errand>) -> BoxFuture<'_, StepResult>;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// As the agent typed it. None is the inbox.
    pub folder: Option<String>,
    pub since: Option<Timestamp>,
    pub only_unread: bool,
    /// Words that must all occur in the sender's name or address.
    pub from: Vec<String>,
    /// Words that must all occur in the subject, the sender, a recipient or the body.
    pub words: Vec<String>,
    /// Only what comes after this in the list.
    pub after: Option<Position>,
    pub limit: usize,
}

impl Query {
    pub fn is_for_inbox(&self) -> bool {
        self.folder.as_deref().is_none_or(|name| Role::named(name) == Some(Role::Inbox))
    }

    /// The search by `from` and `words`, for when a server cannot make it.
    pub fn has_words_of(&self, message: &Message) -> bool {
        let Headers { subject, from, to, .. } = &message.headers;
        let people = |people: &[Correspondent]| -> String {
            people.iter().map(|person| format!("{person}\n")).collect()
        };
        let holds = |whole: &str, words: &[String]| {
            let (lower, folded) = (whole.to_lowercase(), text::fold(whole));
            words.iter().all(|word| match text::fold(word) {
                plain if !plain.is_empty() && folded.contains(&plain) => true,
                _ => lower.contains(&word.to_lowercase()),
            })
        };
        let sender = people(from);
        holds(&sender, &self.from)
            && holds(&format!("{subject}\n{sender}{}{}", people(to), message.body), &self.words)
    }

    /// Fails if the folder was numbered afresh since the page before.
    pub fn check_validity(&self, validity: u32) -> Result<(), Refusal> {
        match self.after {
            Some(after) if after.validity != validity => Err(Refusal::new(
                Code::Expired,
                "The folder was rebuilt since this cursor was made. List it again without one.",
            )),
            _ => Ok(()),
        }
    }
}

/// Where a message stands in a list. The greatest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// In seconds since 1970.
    pub arrived: i64,
    pub uid: u32,
    pub validity: u32,
}

#[derive(Debug, Default)]
pub struct Listing {
    pub mails: Vec<Summary>,
    /// Where to go on, if there may be more.
    pub rest: Option<Position>,
    pub warning: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub place: Place,
    pub arrived: Timestamp,
    pub unread: bool,
    pub glance: Arc<Glance>,
}

impl Summary {
    pub fn position(&self) -> Position {
        let Place { validity, uid, .. } = self.place;
        Position { arrived: self.arrived.as_second(), uid, validity }
    }
}

/// What a list shows of a message and that never changes. It is small, whatever the message.
#[derive(Debug)]
pub struct Glance {
    pub subject: String,
    pub from: Vec<Correspondent>,
    pub to: Vec<Correspondent>,
    pub date: Option<Timestamp>,
    pub preview: String,
    pub attachments: usize,
}

impl From<Message> for Glance {
    fn from(Message { headers, body, attachments, .. }: Message) -> Self {
        let few = |people: Vec<Correspondent>| people.iter().take(3).cloned().collect();
        Self {
            subject: headers.subject,
            from: few(headers.from),
            to: few(headers.to),
            date: headers.date,
            preview: mime::line(&body, PREVIEW_LENGTH),
            attachments: attachments.iter().filter(|file| !file.name.is_empty()).count(),
        }
    }
}

/// What a folder is for, whatever it is called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Inbox,
    Sent,
    Drafts,
    Archive,
    Junk,
    Trash,
}

impl Role {
    /// By the names that agents use, and that servers use when they mark no folder.
    pub fn named(name: &str) -> Option<Self> {
        Some(match text::fold(name).as_str() {
            "inbox" => Self::Inbox,
            "sent" | "sent items" | "sent messages" | "sent mail" | "gesendet"
            | "gesendete elemente" | "gesendete objekte" | "verzonden" | "verzonden items"
            | "envoyes" | "elements envoyes" | "enviados" | "elementos enviados"
            | "posta inviata" => Self::Sent,
            "drafts" | "draft" | "entwurfe" | "concepten" | "brouillons" | "borradores"
            | "bozze" => Self::Drafts,
            "archive" | "archives" | "all mail" => Self::Archive,
            "junk" | "spam" | "junk email" | "junk e mail" | "bulk" => Self::Junk,
            "trash" | "bin" | "deleted" | "deleted items" | "deleted messages" => Self::Trash,
            _ => return None,
        })
    }
}
