//! The `accounts` table. Their secrets are in the vault.

use super::{StoreError, Tx, json_column};
use crate::config::AccountSettings;

impl Tx<'_> {
    pub fn accounts(&self) -> Result<Vec<AccountSettings>, StoreError> {
        self.rows("SELECT settings FROM accounts ORDER BY name", [], |row| json_column(row, 0))
    }

    pub fn save_account(&self, settings: &AccountSettings) -> Result<(), StoreError> {
        let row = (&settings.name, serde_json::to_string(settings)?);
        self.execute("REPLACE INTO accounts (name, settings) VALUES (?, ?)", row)
    }

    pub fn delete_account(&self, name: &str) -> Result<(), StoreError> {
        self.execute("DELETE FROM accounts WHERE name = ?", [name])
    }
}
