//! Puts the accounts on their shelves.

use std::sync::Arc;

use super::providers;
use crate::adapters::home_assistant::HomeAssistant;
use crate::config::{Config, SettingsError};
use crate::shelves::{Account, Entry, Link, Shelves};
use crate::vault::Vault;

pub(super) fn load(
    config: &Config,
    vault: &Vault,
    hub: Option<&Arc<HomeAssistant>>,
    shelves: &Shelves,
) -> Result<(), SettingsError> {
    for settings in &config.accounts {
        let password =
            settings.password_env.as_deref().map(|name| config.secret(name, "password_env"));
        let account = Arc::new(Account {
            link: Link::new(&settings.name, password.is_some(), || ()),
            password: password.transpose()?,
            key: vault.key_for(&format!("account {}", settings.name.to_lowercase())),
            settings: settings.clone(),
        });
        shelves.put(Entry { keeper: providers::keeper(&account, hub)?, account });
    }
    Ok(())
}
