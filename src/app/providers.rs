//! Which adapter keeps an account of each provider.

use std::sync::Arc;

use crate::adapters::demo::DemoMailbox;
use crate::adapters::home_assistant::{EntityCalendar, HomeAssistant};
use crate::adapters::imap::Imap;
use crate::adapters::{caldav::Caldav, ical::Ical};
use crate::config::{Provider, SettingsError};
use crate::shelves::calendar::{CalendarSource, Calendars};
use crate::shelves::mail::Mailbox;
use crate::shelves::{Account, Keeper};

pub(super) fn keeper(
    account: &Arc<Account>,
    hub: Option<&Arc<HomeAssistant>>,
) -> Result<Arc<dyn Keeper>, SettingsError> {
    match account.settings.provider {
        Provider::Caldav => Ok(calendars(account, Caldav::new(account)?)),
        Provider::Ical => Ok(calendars(account, Ical::new(account)?)),
        Provider::HomeAssistant => match (hub, account.settings.entity.clone()) {
            (Some(hub), Some(entity)) => {
                Ok(calendars(account, EntityCalendar::new(hub.clone(), entity)))
            }
            _ => Err(SettingsError::new("it needs entity, and a connection to Home Assistant")),
        },
        Provider::Demo => {
            let source = DemoMailbox::new(account.settings.address.as_deref().unwrap_or_default());
            Ok(Arc::new(Mailbox::new(account.clone(), source)))
        }
        Provider::Imap => Ok(Arc::new(Mailbox::new(account.clone(), Imap::new(account.clone())?))),
    }
}

fn calendars(account: &Arc<Account>, source: impl CalendarSource + 'static) -> Arc<dyn Keeper> {
    Arc::new(Calendars::new(account.clone(), Box::new(source)))
}
