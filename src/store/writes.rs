//! The `writes` table: the status of recent writes, so that receipts outlive a restart.

use jiff::Timestamp;
use rusqlite::{Row, types::Type};

use super::{StoreError, Tx, json_column};
use crate::{
    crypto::Digest,
    model::{Realms, Receipt, Shelf},
};

/// Ended writes older than this many are forgotten. The audit log keeps their story.
const KEPT: i64 = 2000;

pub(super) const COLUMNS: &str =
    "agent, realm, receipt, approver, token_hash, requests, shelf, sameness";

#[derive(Clone)]
pub struct WriteRow {
    pub agent: String,
    pub realms: Realms,
    /// Absent for a device write, as `sameness` is.
    pub shelf: Option<Shelf>,
    pub sameness: Option<Digest>,
    pub receipt: Receipt,
    pub approver: Option<String>,
    pub token_hash: Option<Digest>,
    pub requests: Vec<Digest>,
}

impl Tx<'_> {
    pub fn save_write(&self, write: &WriteRow) -> Result<(), StoreError> {
        self.execute(
            "INSERT INTO writes (id, ended, agent, realm, receipt, approver, token_hash, requests, changed_at, shelf, sameness)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             ON CONFLICT (id) DO UPDATE
             SET ended = ?2, receipt = ?5, approver = ?6, token_hash = ?7, requests = ?8, changed_at = ?9",
            (
                &write.receipt.confirmation_id,
                write.receipt.status.has_ended(),
                &write.agent,
                write.realms.to_string(),
                serde_json::to_string(&write.receipt)?,
                &write.approver,
                write.token_hash,
                write.requests.as_flattened(),
                Timestamp::now().as_millisecond(),
                write.shelf.as_ref().map(serde_json::to_string).transpose()?,
                write.sameness,
            ),
        )
    }

    /// Errands since `spared` stay however many follow: they are what stops a repeat.
    pub fn forget_old_writes(&self, spared: Timestamp) -> Result<(), StoreError> {
        self.execute(
            "DELETE FROM writes WHERE ended AND seq <= (SELECT max(seq) FROM writes) - ?
             AND (sameness IS NULL OR changed_at < ?)",
            [KEPT, spared.as_millisecond()],
        )
    }

    /// Oldest first.
    pub fn errands_since(
        &self,
        agent: &str,
        since: Timestamp,
    ) -> Result<Vec<WriteRow>, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS} FROM writes
             WHERE sameness IS NOT NULL AND agent = ? AND changed_at >= ? ORDER BY seq"
        );
        self.rows(&sql, (agent, since.as_millisecond()), write_row)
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
    Ok(WriteRow {
        agent: row.get(0)?,
        realms: row.get::<_, String>(1)?.parse().map_err(|error| {
            rusqlite::Error::FromSqlConversionFailure(1, Type::Text, Box::new(error))
        })?,
        shelf: json_column(row, 6)?,
        sameness: row.get(7)?,
        receipt: json_column(row, 2)?,
        approver: row.get(3)?,
        token_hash: row.get(4)?,
        requests: requests.unwrap_or_default().as_chunks().0.to_vec(),
    })
}
