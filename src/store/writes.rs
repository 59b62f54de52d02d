//! The `writes` table: the status of recent writes, so that receipts outlive a restart.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Row, types::Type};
use serde::{Deserialize, Serialize};

use super::{Sight, StoreError, Tx, json_column};
use crate::{
    crypto::Digest,
    model::{Earlier, Reach, Realms, Receipt, Shelf},
};

/// Ended writes older than this many are forgotten. The audit log keeps their story.
const KEPT: i64 = 2000;

pub(super) const COLUMNS: &str =
    "agent, realm, receipt, approver, token_hash, requests, shelf, sameness, parts";

#[derive(Clone)]
pub struct WriteRow {
    pub agent: String,
    pub realms: Realms,
    pub traces: Traces,
    pub receipt: Receipt,
    pub approver: Option<String>,
    pub token_hash: Option<Digest>,
    pub requests: Vec<Digest>,
}

/// What the disk keeps of an action. It holds no text of a mail or an event.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Traces {
    pub reaches: Vec<Reach>,
    pub parts: Vec<Trace>,
    /// When its token was spent, in Unix milliseconds.
    pub began: Option<i64>,
    /// Its agent's, when it was proposed.
    #[serde(skip_serializing_if = "Sight::is_usual")]
    pub sight: Sight,
    pub is_undo: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_redo: bool,
    pub is_undone: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// Equal for two errands that do the same. Only an errand that must not be repeated has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sameness: Option<Digest>,
    /// Of the call that would propose this errand by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Digest>,
    /// Absent for a part that does nothing.
    pub reach: Option<Reach>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Earlier>,
    pub is_undone: bool,
}

impl Tx<'_> {
    pub fn save_write(&self, write: &WriteRow) -> Result<(), StoreError> {
        let now = Timestamp::now().as_millisecond();
        self.execute(
            "INSERT INTO writes (id, ended, agent, realm, receipt, approver, token_hash, requests, changed_at, parts, sameness, skew)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
             ON CONFLICT (id) DO UPDATE
             SET ended = ?2, receipt = ?5, approver = ?6, token_hash = ?7, requests = ?8, changed_at = ?9, parts = ?10, skew = ?12",
            (
                &write.receipt.confirmation_id,
                write.receipt.status.has_ended(),
                &write.agent,
                write.realms.to_string(),
                serde_json::to_string(&write.receipt)?,
                &write.approver,
                write.token_hash,
                write.requests.as_flattened(),
                now,
                serde_json::to_string(&write.traces)?,
                // Marks the rows that hold an errand.
                write.traces.parts.iter().find_map(|part| part.sameness),
                self.1.now() - now,
            ),
        )
    }

    /// Leaves the write's time as it is.
    pub fn save_traces(&self, id: &str, traces: &Traces) -> Result<(), StoreError> {
        self.execute(
            "UPDATE writes SET parts = ? WHERE id = ?",
            (serde_json::to_string(traces)?, id),
        )
    }

    /// The latest writes of this agent whose token was spent, each with that time in Unix
    /// milliseconds. A slow blind is not the last write because it ended last.
    pub fn writes_that_ran(
        &self,
        agent: &str,
        within: Duration,
        limit: u32,
    ) -> Result<Vec<(WriteRow, i64)>, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS}, coalesce(parts ->> 'began', changed_at) AS began FROM writes
             WHERE seq IN (SELECT seq FROM writes
                 WHERE token_hash IS NOT NULL AND agent = ? AND changed_at + skew >= ?
                 ORDER BY changed_at + skew DESC, seq DESC LIMIT ?)
             ORDER BY began + skew DESC, seq DESC"
        );
        let params = (agent, self.1.ago(within), limit);
        self.rows(&sql, params, |row| Ok((write_row(row)?, row.get("began")?)))
    }

    /// Errands younger than `spared` stay however many follow: they are what stops a repeat.
    pub fn forget_old_writes(&self, spared: Duration) -> Result<(), StoreError> {
        self.execute(
            "DELETE FROM writes WHERE ended AND seq <= (SELECT max(seq) FROM writes) - ?
             AND (sameness IS NULL OR changed_at + skew < ?)",
            [KEPT, self.1.ago(spared)],
        )
    }

    /// Oldest first.
    pub fn recent_errands(
        &self,
        agent: &str,
        within: Duration,
        keeps: impl Fn(&WriteRow) -> bool,
    ) -> Result<Vec<WriteRow>, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS} FROM writes WHERE seq IN (SELECT seq FROM writes
                 WHERE sameness IS NOT NULL AND agent = ? AND changed_at + skew >= ?)
             ORDER BY seq"
        );
        let mut kept = Vec::new();
        self.rows(&sql, (agent, self.1.ago(within)), |row| {
            write_row(row).map(|row| kept.extend(Some(row).filter(&keeps)))
        })?;
        Ok(kept)
    }

    pub fn write_by_id(&self, id: &str) -> Result<Option<WriteRow>, StoreError> {
        Ok(self.rows(&format!("SELECT {COLUMNS} FROM writes WHERE id = ?"), [id], write_row)?.pop())
    }

    pub fn unfinished_writes(&self) -> Result<Vec<WriteRow>, StoreError> {
        self.rows(&format!("SELECT {COLUMNS} FROM writes WHERE NOT ended"), [], write_row)
    }
}

pub(super) fn write_row(row: &Row) -> rusqlite::Result<WriteRow> {
    let requests: Option<Vec<u8>> = row.get(5)?;
    let realms = row.get::<_, String>(1)?.parse().map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(1, Type::Text, Box::new(error))
    })?;
    let traces = match json_column(row, 8)? {
        Some(traces) => traces,
        None => {
            let shelf: Option<Shelf> = json_column(row, 6)?;
            let reach = shelf.map_or(Reach::Home, |shelf| Reach::Shelf(shelf, realms));
            let only = Trace { sameness: row.get(7)?, reach: Some(reach), ..Trace::default() };
            Traces { reaches: vec![reach], parts: vec![only], ..Traces::default() }
        }
    };
    Ok(WriteRow {
        agent: row.get(0)?,
        realms,
        traces,
        receipt: json_column(row, 2)?,
        approver: row.get(3)?,
        token_hash: row.get(4)?,
        requests: requests.unwrap_or_default().as_chunks().0.to_vec(),
    })
}
