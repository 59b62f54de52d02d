//! The `audit` and `audit_head` tables. The `audit` module computes what goes in them.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::{StoreError, Tx};

pub(super) const COLUMNS: &str = "seq, at, event, agent, approver, channel, write_id, realm, detail, mac, count, last_at, tally_mac";

/// What happened, to whom.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct AuditFields {
    pub event: String,
    pub agent: Option<String>,
    pub approver: Option<String>,
    pub channel: Option<String>,
    #[serde(rename = "confirmation_id")]
    pub write_id: Option<String>,
    pub realm: Option<String>,
    pub detail: String,
}

pub struct AuditRow {
    pub seq: i64,
    pub at: i64,
    pub fields: AuditFields,
    pub mac: Vec<u8>,
    pub tally: Option<Tally>,
}

pub struct Tally {
    pub count: i64,
    pub last_at: i64,
    pub mac: Vec<u8>,
}

#[derive(Default)]
pub struct AuditHead {
    pub first_seq: i64,
    pub first_link: Vec<u8>,
    pub next_seq: i64,
    pub next_link: Vec<u8>,
    pub bytes: i64,
    pub seal: Vec<u8>,
}

/// Which rows to read, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AuditFilter {
    pub agent: Option<String>,
    pub event: Option<String>,
    /// Only rows numbered below this.
    pub before: Option<i64>,
    pub limit: u32,
}

impl Tx<'_> {
    pub fn audit_head(&self) -> Result<Option<AuditHead>, StoreError> {
        let sql = "SELECT first_seq, first_link, next_seq, next_link, bytes, seal FROM audit_head";
        let mut heads = self.rows(sql, [], |row| {
            Ok(AuditHead {
                first_seq: row.get(0)?,
                first_link: row.get(1)?,
                next_seq: row.get(2)?,
                next_link: row.get(3)?,
                bytes: row.get(4)?,
                seal: row.get(5)?,
            })
        })?;
        Ok(heads.pop())
    }

    pub fn save_audit_head(&self, head: &AuditHead) -> Result<(), StoreError> {
        self.execute(
            "REPLACE INTO audit_head VALUES (1, ?, ?, ?, ?, ?, ?)",
            (
                head.first_seq,
                &head.first_link,
                head.next_seq,
                &head.next_link,
                head.bytes,
                &head.seal,
            ),
        )
    }

    pub fn insert_audit_row(&self, row: &AuditRow) -> Result<(), StoreError> {
        let AuditFields { event, agent, approver, channel, write_id, realm, detail } = &row.fields;
        self.execute(
            "INSERT INTO audit (seq, at, event, agent, approver, channel, write_id, realm, detail, mac)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![row.seq, row.at, event, agent, approver, channel, write_id, realm, detail, row.mac],
        )
    }

    pub fn save_tally(&self, seq: i64, tally: &Tally) -> Result<(), StoreError> {
        self.execute(
            "UPDATE audit SET count = ?, last_at = ?, tally_mac = ? WHERE seq = ?",
            (tally.count, tally.last_at, &tally.mac, seq),
        )
    }

    /// The counted row for the same refusal, if one was begun in this span of time.
    pub fn counted_row(
        &self,
        fields: &AuditFields,
        (from, to): (i64, i64),
    ) -> Result<Option<AuditRow>, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS} FROM audit WHERE count IS NOT NULL AND at BETWEEN ? AND ?
             AND agent IS ? AND approver IS ? AND channel IS ? AND detail = ? LIMIT 1"
        );
        let params = (from, to, &fields.agent, &fields.approver, &fields.channel, &fields.detail);
        Ok(self.rows(&sql, params, audit_row)?.pop())
    }

    pub fn audit_rows_from(&self, seq: i64, limit: u32) -> Result<Vec<AuditRow>, StoreError> {
        let sql = format!("SELECT {COLUMNS} FROM audit WHERE seq >= ? ORDER BY seq LIMIT ?");
        self.rows(&sql, (seq, limit), audit_row)
    }

    pub fn newest_audit_rows(&self, filter: &AuditFilter) -> Result<Vec<AuditRow>, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS} FROM audit WHERE seq < ?1
             AND (?2 IS NULL OR agent = ?2 COLLATE NOCASE) AND (?3 IS NULL OR event = ?3)
             ORDER BY seq DESC LIMIT ?4"
        );
        let before = filter.before.unwrap_or(i64::MAX);
        self.rows(&sql, (before, &filter.agent, &filter.event, filter.limit), audit_row)
    }

    pub fn delete_audit_rows_before(&self, seq: i64) -> Result<(), StoreError> {
        self.execute("DELETE FROM audit WHERE seq < ?", [seq])
    }
}

pub(super) fn audit_row(row: &Row) -> rusqlite::Result<AuditRow> {
    let tally = match (row.get(10)?, row.get(11)?, row.get(12)?) {
        (Some(count), Some(last_at), Some(mac)) => Some(Tally { count, last_at, mac }),
        _ => None,
    };
    Ok(AuditRow {
        seq: row.get(0)?,
        at: row.get(1)?,
        fields: AuditFields {
            event: row.get(2)?,
            agent: row.get(3)?,
            approver: row.get(4)?,
            channel: row.get(5)?,
            write_id: row.get(6)?,
            realm: row.get(7)?,
            detail: row.get(8)?,
        },
        mac: row.get(9)?,
        tally,
    })
}
