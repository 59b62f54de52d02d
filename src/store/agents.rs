//! The `agents` table.

use super::{StoreError, Tx, json_column};
use crate::{config::AgentSettings, crypto::Digest};

#[derive(Clone)]
pub struct AgentRow {
    pub name: String,
    /// Absent where the row only overrides the token of an agent from the settings file.
    pub settings: Option<AgentSettings>,
    /// Absent once revoked.
    pub token_hash: Option<Digest>,
    /// The token from `token_env` that the row overrides, once that is known.
    pub replaces: Option<Digest>,
}

impl Tx<'_> {
    pub fn agents(&self) -> Result<Vec<AgentRow>, StoreError> {
        self.rows("SELECT name, settings, token_hash, replaces FROM agents", [], |row| {
            Ok(AgentRow {
                name: row.get(0)?,
                settings: json_column(row, 1)?,
                token_hash: row.get(2)?,
                replaces: row.get(3)?,
            })
        })
    }

    pub fn save_agent(&self, agent: &AgentRow) -> Result<(), StoreError> {
        let settings = agent.settings.as_ref().map(serde_json::to_string).transpose()?;
        self.execute(
            "REPLACE INTO agents (name, settings, token_hash, replaces) VALUES (?, ?, ?, ?)",
            (&agent.name, settings, agent.token_hash, agent.replaces),
        )
    }
}
