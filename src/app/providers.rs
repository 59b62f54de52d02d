//! Which adapter keeps an account of each provider.

use std::sync::Arc;

use crate::adapters::home_assistant::HomeAssistant;
use crate::config::{Provider, SettingsError};
use crate::shelves::{Account, Keeper};

pub(super) fn keeper(
    account: &Arc<Account>,
    _hub: Option<&Arc<HomeAssistant>>,
) -> Result<Arc<dyn Keeper>, SettingsError> {
    match account.settings.provider {
        Provider::Caldav | Provider::Ical | Provider::HomeAssistant => {
            Err(SettingsError::new("calendars are not built in"))
        }

        // Mail
        Provider::Imap => Err(SettingsError::new("mail is not built in")),
    }
}
