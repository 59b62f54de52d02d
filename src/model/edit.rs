//! A change to what Hearthgate itself keeps, such as a template. It needs a yes like any write.

use serde::Serialize;

use super::{Preview, Realm};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Edit {
    /// The name of the ledger that carries it out.
    pub ledger: &'static str,
    pub realm: Realm,
    /// What it changes, as a receipt's target. No two steps of a batch may have the same.
    pub target: String,
    /// For the ledger alone to read.
    pub value: serde_json::Value,
    pub preview: Preview,
    /// Further fields of the preview, which only its approver is shown.
    pub private: Box<[(&'static str, String)]>,
    /// The key of the spoken phrase that names it in an announcement.
    pub called: &'static str,
    /// All of it as a spoken clause. With one, anyone in a room may approve it.
    pub spoken: Option<Box<Phrase>>,
    /// As for an opening, whoever sits at a client may not approve it either.
    pub needs_person: bool,
}

/// A phrase's key in the language files, and what fills its slots.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Phrase {
    pub key: &'static str,
    pub slots: Vec<(&'static str, String)>,
    /// A whole sentence, said first.
    pub warning: Option<Box<Phrase>>,
}
