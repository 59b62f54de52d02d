//! The `approvers` table.

use super::{StoreError, Tx, json_column};
use crate::{config::ApproverSettings, crypto::Digest};

pub struct ApproverRow {
    pub name: String,
    /// Absent where the row only holds the token of a person from the settings file.
    pub settings: Option<ApproverSettings>,
    pub token_hash: Option<Digest>,
}

impl Tx<'_> {
    pub fn approvers(&self) -> Result<Vec<ApproverRow>, StoreError> {
        self.rows("SELECT name, settings, token_hash FROM approvers ORDER BY name", [], |row| {
            Ok(ApproverRow {
                name: row.get(0)?,
                settings: json_column(row, 1)?,
                token_hash: row.get(2)?,
            })
        })
    }

    pub fn save_approver(
        &self,
        name: &str,
        settings: Option<&ApproverSettings>,
        token_hash: Option<Digest>,
    ) -> Result<(), StoreError> {
        let settings = settings.map(serde_json::to_string).transpose()?;
        self.execute(
            "REPLACE INTO approvers (name, settings, token_hash) VALUES (?, ?, ?)",
            (key(name), settings, token_hash),
        )
    }

    pub fn delete_approver(&self, name: &str) -> Result<(), StoreError> {
        self.execute("DELETE FROM approvers WHERE name = ?", [key(name)])
    }
}

fn key(name: &str) -> String {
    name.trim().to_lowercase()
}
