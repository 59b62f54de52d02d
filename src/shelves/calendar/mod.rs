//! The calendar shelf: events from any source, and the changes that are proposed for them.

mod agenda;
mod finding;
mod free_time;
#[cfg(test)]
mod fuzz;
pub mod ical;
mod ids;
mod outcome;
mod plan;
mod preferred;
mod records;
mod source;
mod times;
mod timing;
mod wording;

use std::sync::Arc;

use futures::future::BoxFuture;

use super::{Account, Fault, Keeper, Shelved};
use crate::confirm::Confirmed;
use crate::model::{Errand, Refusal, Shelf, StepResult, text};
pub use agenda::{Agenda, Gaps, Listed, Open};
pub use finding::{Found, find};
pub use free_time::{Hours, free_time};
pub use ids::{Cursor, event_id};
pub use plan::{Request, create, delete, undo, update};
pub use preferred::as_default;
pub use records::{Record, record};
pub use source::{
    Calendar, CalendarSource, Doubt, Editing, FRESH, Miss, Original, Reading, change_of,
};
pub use times::{Moment, Typed, today_is, window};
pub use timing::Timing;
pub use wording::{clock, is_bare_weekday};

/// The calendars of one account.
pub struct Calendars {
    account: Arc<Account>,
    source: Box<dyn CalendarSource>,
}

impl Calendars {
    pub fn new(account: Arc<Account>, source: Box<dyn CalendarSource>) -> Self {
        Self { account, source }
    }

    /// The next read asks the server what has changed.
    pub fn doubt(&self) {
        self.source.doubt();
    }

    async fn original(&self, calendar: &str, resource: &str) -> Result<Option<Original>, Refusal> {
        self.account.link.read(|| self.source.original(calendar, resource)).await
    }

    async fn read(&self, calendar: &str, window: ical::Window) -> Result<Reading, Refusal> {
        self.account.link.read(|| self.source.read(calendar, window)).await
    }
}

impl Shelved for Calendars {
    const SHELF: Shelf = Shelf::Calendar;
}

impl Keeper for Calendars {
    fn probe(&self) -> BoxFuture<'_, Result<String, Fault>> {
        Box::pin(async {
            let calendars = self.source.probe().await?;
            let names = text::listed(
                calendars.iter().filter_map(|it| it.names.first()).map(|it| text::quoted(it)),
            );
            let settings = &self.account.settings;
            let listed = settings.calendars.keys().filter(|name| !self.source.keeps_apart(name));
            let mut named = listed.chain(&settings.default_calendar);
            if let Some(missing) = named.find(|name| !calendars.iter().any(|it| it.goes_by(name))) {
                let message =
                    format!("No calendar is called {}. There is {names}.", text::quoted(missing));
                return Err(Refusal::invalid(message).into());
            }
            Ok(match calendars.len() {
                1 if names.is_empty() => "1 calendar.".into(),
                1 => format!("1 calendar: {names}."),
                count => format!("{count} calendars: {names}."),
            })
        })
    }

    fn review<'a>(&'a self, errand: &'a Errand) -> BoxFuture<'a, Result<(), Refusal>> {
        Box::pin(async { self.check_unchanged(source::change_of(errand)?).await.map(drop) })
    }

    fn carry_out(&self, write: Confirmed<Errand>) -> BoxFuture<'_, StepResult> {
        Box::pin(self.write_and_observe(write))
    }
}
