//! Calendars, mail, tasks, contacts and documents: the accounts, and what is read from and written
//! to them. It knows no vendor.
//!
//! An account is reached only through a [`Desk`], which shows what one scope may see.

mod accounts;
mod addressees;
pub mod calendar;
pub mod contacts;
mod cursor;
mod desk;
pub mod documents;
mod feed;
mod found;
mod link;
pub mod mail;
mod read_back;
pub mod tasks;

use std::any::Any;
use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::RwLock;
use ring::hmac;
use secrecy::SecretString;
use tokio::sync::watch;

use crate::access::{Allowed, Scope};
use crate::config::AccountSettings;
use crate::confirm::Confirmed;
use crate::model::{Action, Code, Errand, Level, Realm, Refusal, Shelf, StepResult};
pub use accounts::{
    AccountSummary, Accounts, Consent, ConsentSlot, HOW_TO_SIGN_IN, Invitation, Means, Person,
    SignIn, State, Way, sign_in_needed, to_its_end,
};
pub use cursor::Cursors;
pub use desk::{Access, Desk, Grant, gather};
pub use feed::{Feed, Feeds, Purge, Revision};
pub use found::{Findings, Found, Haul, Words};
pub use link::{Fault, Link, Standing};

const READ_ONLY: &str = "This shelf is read-only.";

/// One account's connection and cache. Building it does no I/O, and dropping it ends all its work.
/// It refuses every write, unless it has its own `review` and `carry_out`.
pub trait Keeper: Any + Send + Sync {
    /// Signs in afresh, once, and says in a sentence what it found.
    fn probe(&self) -> BoxFuture<'_, Result<String, Fault>>;

    /// Checks at approval that the errand can still run as it was previewed.
    fn review<'a>(&'a self, _errand: &'a Errand) -> BoxFuture<'a, Result<(), Refusal>> {
        Box::pin(async { Err(Refusal::new(Code::Unsupported, READ_ONLY)) })
    }

    /// Runs it once, and reports what was observed. The report is stored, so it holds no body.
    fn carry_out(&self, _write: Confirmed<Errand>) -> BoxFuture<'_, StepResult> {
        Box::pin(async { StepResult::unsent("".into(), READ_ONLY.into()) })
    }
}

/// The keeper of every account on one shelf.
pub trait Shelved: Keeper {
    const SHELF: Shelf;
}

pub struct Account {
    pub settings: AccountSettings,
    /// Or the client secret of its app.
    pub password: Option<SecretString>,
    /// Who had signed in when it was opened. A new sign-in opens it afresh.
    pub person: Option<Person>,
    pub consent: ConsentSlot,
    pub link: Link,
    /// The same at each start, and different for each account.
    pub key: hmac::Key,
}

impl Account {
    /// The address whose mail and calendar these are.
    pub fn address(&self) -> Option<String> {
        let AccountSettings { mailbox, address, .. } = &self.settings;
        let signed_in = self.person.as_ref().map(|person| &person.address);
        mailbox.as_ref().or(address.as_ref()).or(signed_in).cloned()
    }

    /// The same for the same person on the same server, whatever else in its settings changes.
    pub fn identity(&self) -> String {
        let it = &self.settings;
        let who = self.person.as_ref().map(|person| person.id.as_str()).or(it.login());
        serde_json::json!([it.provider, who, it.mailbox, it.imap_url, it.url, it.path, it.entity])
            .to_string()
    }
}

/// One for each shelf that is on.
pub type Keepers = Vec<(Shelf, Arc<dyn Keeper>)>;

#[derive(Clone)]
struct Entry {
    account: Arc<Account>,
    keepers: Keepers,
}

#[derive(Default)]
pub struct Shelves {
    entries: RwLock<Vec<Entry>>,
    changed: watch::Sender<()>,
}

impl Shelves {
    /// Takes the place of an account of the same name.
    fn put(&self, entry: Entry) {
        let mut entries = self.entries.write();
        match entries.iter_mut().find(|old| old.is_named(&entry.account.settings.name)) {
            Some(old) => *old = entry,
            None => entries.push(entry),
        }
        self.changed.send_replace(());
    }

    fn remove(&self, name: &str) {
        self.entries.write().retain(|entry| !entry.is_named(name));
        self.changed.send_replace(());
    }

    /// Is marked whenever an account comes or goes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Whether this scope has any account at this level.
    pub fn offers(&self, scope: &Scope, shelf: Shelf, level: Level) -> bool {
        self.entries.read().iter().any(|entry| entry.level(scope, shelf) >= Some(level))
    }

    /// Whether this scope writes to that realm through the named account, or else through any.
    pub fn has_realm(&self, scope: &Scope, name: Option<&str>, shelf: Shelf, realm: Realm) -> bool {
        let entries = self.entries.read();
        let mut theirs: Vec<_> =
            entries.iter().filter(|it| it.level(scope, shelf) == Some(Level::Write)).collect();
        if let Some(&named) = theirs.iter().find(|it| name.is_some_and(|name| it.is_named(name))) {
            theirs = vec![named];
        }
        theirs.iter().any(|it| it.account.settings.parts(shelf).contains(&Some(realm)))
    }

    /// The stored errand, if its account and its agent's scope still allow it.
    pub async fn review(&self, scope: &Scope, errand: &Errand) -> Result<Ready, Refusal> {
        let gone = || Refusal::new(Code::NotFound, "This agent no longer has that account.");
        let allowed = scope.allow_errand(errand.clone()).ok_or_else(gone)?;
        let entry = self.named(&errand.account).filter(|entry| {
            let settings = &entry.account.settings;
            settings.is_writable() && settings.parts(errand.shelf()).contains(&Some(errand.realm))
        });
        let entry = entry.ok_or_else(gone)?;
        let keeper = entry.keeper(errand.shelf()).ok_or_else(gone)?;
        entry.account.link.usable()?;
        keeper.review(errand).await?;
        Ok(Ready { action: Allowed::errand(allowed), keeper })
    }

    fn named(&self, name: &str) -> Option<Entry> {
        self.entries.read().iter().find(|entry| entry.is_named(name)).cloned()
    }
}

/// An errand that passed its review, and the keeper that reviewed it.
pub struct Ready {
    pub action: Allowed<Action>,
    pub keeper: Arc<dyn Keeper>,
}

impl Entry {
    fn is_named(&self, name: &str) -> bool {
        self.account.settings.name.eq_ignore_ascii_case(name.trim())
    }

    fn keeper(&self, shelf: Shelf) -> Option<Arc<dyn Keeper>> {
        self.keepers.iter().find(|(own, _)| *own == shelf).map(|(_, keeper)| keeper.clone())
    }

    /// The most that this scope may do with any part of the shelf.
    fn level(&self, scope: &Scope, shelf: Shelf) -> Option<Level> {
        let settings = &self.account.settings;
        let parts = self.keeper(shelf).map(|_| settings.parts(shelf))?;
        parts.into_iter().filter_map(|realm| desk::level(scope, settings, shelf, realm)).max()
    }
}
