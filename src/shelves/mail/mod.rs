//! Mail: finding, reading, drafting and sending, for any provider. Nothing here touches the disk.

mod compose;
mod decode;
mod flowed;
#[cfg(test)]
mod fuzz;
pub(super) mod html;
mod ids;
mod listing;
pub mod mime;
mod outcome;
mod query;
mod source;
mod summary;
mod writing;

use std::num::NonZeroU32;
use std::sync::Arc;

use futures::future::BoxFuture;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::{Account, Desk, Fault, Grant, Keeper, Shelved};
use crate::confirm::Confirmed;
use crate::model::mail::{Message, Place};
use crate::model::{Code, Errand, Level, Refusal, Shelf, StepResult};
pub use compose::one_address;
use ids::Purpose;
pub use listing::{page, recent};
pub use outcome::Outcome;
pub use query::{Position, Query, Within};
pub use source::{MailSource, Role, folder_named};
pub use summary::{Glance, Listing, Summary};
pub use writing::{Draft, Fields, draft, propose};

/// For each agent and account, revisions included.
const DRAFTS_PER_HOUR: NonZeroU32 = NonZeroU32::new(30).expect("it is not zero");

pub struct Mailbox {
    account: Arc<Account>,
    source: Box<dyn MailSource>,
    listings: listing::Kept,
    drafts: DefaultKeyedRateLimiter<String>,
}

impl Mailbox {
    pub fn new(account: Arc<Account>, source: impl MailSource + 'static) -> Self {
        Self {
            account,
            source: Box::new(source),
            listings: listing::Kept::default(),
            drafts: RateLimiter::keyed(Quota::per_hour(DRAFTS_PER_HOUR)),
        }
    }

    /// The next list asks the provider, even if it has told of no change.
    pub fn doubt(&self) {
        self.listings.clear();
    }

    async fn message(&self, place: &Place) -> Result<Option<Message>, Refusal> {
        self.account.link.read(|| self.source.read(place)).await
    }
}

impl Shelved for Mailbox {
    const SHELF: Shelf = Shelf::Mail;
}

impl Keeper for Mailbox {
    fn probe(&self) -> BoxFuture<'_, Result<String, Fault>> {
        self.source.probe()
    }

    fn review<'a>(&'a self, _: &'a Errand) -> BoxFuture<'a, Result<(), Refusal>> {
        Box::pin(self.account.link.read(|| self.source.check_sending()))
    }

    fn carry_out(&self, write: Confirmed<Errand>) -> BoxFuture<'_, StepResult> {
        Box::pin(async move {
            let result = self.source.send(write).await;
            // Mail to oneself is looked for at once, before the server has told of it.
            self.doubt();
            result
        })
    }
}

/// The message with this id, which may also be one of the agent's own drafts.
pub async fn read(desk: &Desk, id: &str) -> Result<(Grant<Mailbox>, Message), Refusal> {
    let (mailbox, place) = ids::locate(desk, Purpose::Mail, id)
        .or_else(|| ids::locate(desk, Purpose::Draft(desk.scope.caller().name()), id))
        .ok_or_else(no_such_mail)?;
    let message = mailbox.message(&place).await?.ok_or_else(no_such_mail)?;
    Ok((mailbox, message))
}

/// The message with this id of the provider's own.
pub async fn summary(mailbox: &Grant<Mailbox>, external_id: &str) -> Result<Summary, Refusal> {
    let place = Place(external_id.to_owned());
    let found = mailbox.account.link.read(|| mailbox.source.summary(&place)).await?;
    found.ok_or_else(|| {
        Refusal::new(Code::NotFound, "No mail has this id. It may have been moved or deleted.")
    })
}

/// The id by which `read_email` and a reply know this message.
pub fn id_of(mailbox: &Grant<Mailbox>, mail: &Summary) -> String {
    ids::of(mailbox, Purpose::Mail, &mail.place)
}

/// The same for a mail that is gone, an id that is made up, and one that is out of scope.
fn no_such_mail() -> Refusal {
    Refusal::new(
        Code::NotFound,
        "No mail has this id. It may have been moved or deleted: call list_recent_emails for \
         current ids.",
    )
}

fn readable(desk: &Desk) -> Vec<Grant<Mailbox>> {
    desk.accounts(None, Level::Read).unwrap_or_default()
}
