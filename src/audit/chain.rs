//! The hash chain. Each row's MAC covers the row and the MAC before it, and a sealed head records
//! both ends. What goes into a MAC is a file format.

use jiff::Timestamp;
use ring::hmac;
use serde::Serialize;

use super::{Entry, Event};
use crate::crypto;
use crate::model::wire_name;
use crate::store::{AuditHead, AuditRow, StoreError, Tally, Tx};

/// Like refusals within this many milliseconds share a row.
const COUNTED_SPAN: i64 = 24 * 60 * 60 * 1000;

/// Rows verified in one store job, for which a person's yes may have to wait.
const STRETCH: u32 = 500;

/// How far a verification has come: the next row's number, and the MAC before it.
#[derive(Default)]
pub(super) struct Walk(Option<(i64, Vec<u8>)>);

#[derive(Serialize)]
pub struct Verdict {
    pub ok: bool,
    pub rows: i64,
    /// The newest row's MAC. A copy kept elsewhere shows a later rollback of the whole file.
    pub head: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

#[derive(Clone)]
pub(super) struct Chain {
    key: hmac::Key,
    max_bytes: i64,
}

impl Chain {
    pub fn new(key: hmac::Key, max_bytes: i64) -> Self {
        Self { key, max_bytes }
    }

    pub fn append(&self, tx: &Tx, entry: Entry) -> Result<AuditRow, StoreError> {
        let mut head = match tx.audit_head()? {
            Some(head) if head.seal == self.seal(&head) => head,
            found => self.begin(tx, found)?,
        };
        let row = self.link(tx, &mut head, entry)?;
        if head.bytes > self.max_bytes {
            self.prune(tx, &mut head)?;
        }
        head.seal = self.seal(&head);
        tx.save_audit_head(&head)?;
        Ok(row)
    }

    pub fn count(&self, tx: &Tx, entry: Entry, more: i64) -> Result<(), StoreError> {
        let now = Timestamp::now().as_millisecond();
        let earlier = tx.counted_row(&entry, (now - COUNTED_SPAN, now))?;
        // A forged count is left as it is, for `verify` to find.
        let row = match earlier.filter(|row| self.tally_holds(row)) {
            Some(row) => row,
            None => self.append(tx, entry)?,
        };
        let count = row.tally.as_ref().map_or(0, |tally| tally.count) + more;
        tx.save_tally(
            row.seq,
            &Tally { count, last_at: now, mac: self.tally_mac(&row, count, now) },
        )
    }

    /// Checks some more rows. It gives the verdict at the first fault, or at the log's end.
    pub fn verify(&self, tx: &Tx, walk: &mut Walk) -> Result<Option<Verdict>, StoreError> {
        let stored = tx.audit_head()?;
        let sealed = stored.as_ref().is_none_or(|head| head.seal == self.seal(head));
        let head = stored.unwrap_or_default();
        // Old rows may have been dropped since the last stretch. None may stand before the first.
        let (from, (mut seq, mut link)) = match walk.0.take().filter(|it| it.0 > head.first_seq) {
            Some(reached) => (reached.0, reached),
            None => (i64::MIN, (head.first_seq, head.first_link.clone())),
        };
        let fault = 'stretch: {
            if !sealed {
                let fault = "the chain's head was altered, or the vault's key has changed";
                break 'stretch Some(fault.to_owned());
            }
            let rows = tx.audit_rows_from(from, STRETCH)?;
            let is_last = rows.len() < STRETCH as usize;
            for row in rows {
                if let Some(fault) = self.fault_in(&row, seq, &link) {
                    break 'stretch Some(fault);
                }
                (seq, link) = (seq + 1, row.mac);
            }
            if !is_last {
                walk.0 = Some((seq, link));
                return Ok(None);
            }
            let whole = seq == head.next_seq && link == head.next_link;
            (!whole).then(|| format!("rows from {seq} on are missing"))
        };
        let rows = seq - head.first_seq;
        Ok(Some(Verdict { ok: fault.is_none(), rows, head: crypto::encode(head.next_link), fault }))
    }

    fn fault_in(&self, row: &AuditRow, seq: i64, link: &[u8]) -> Option<String> {
        let is_refusal = row.fields.event == wire_name(&Event::Refused);
        if row.seq != seq {
            Some(format!("row {seq} is missing, or row {} is out of place", row.seq))
        } else if row.mac != self.row_mac(link, row.seq, row.at, &row.fields) {
            Some(format!("row {seq} was altered"))
        } else if (is_refusal || row.tally.is_some()) && !self.tally_holds(row) {
            Some(format!("the count in row {seq} was altered"))
        } else if row.fields.event == wire_name(&Event::ChainBroken) {
            Some(format!(
                "the log was altered before row {seq}: {}",
                row.fields.detail.trim_end_matches('.')
            ))
        } else {
            None
        }
    }

    /// The head of an empty log. If the log is not empty the head was tampered with: the log goes
    /// on, so that the house keeps working, with a row that `verify` always reports.
    fn begin(&self, tx: &Tx, found: Option<AuditHead>) -> Result<AuditHead, StoreError> {
        let newest =
            tx.newest_audit_rows(&super::AuditFilter { limit: 1, ..Default::default() })?.pop();
        let damaged = found.is_some() || newest.is_some();
        let mut head = found.unwrap_or(AuditHead { first_seq: 1, ..AuditHead::default() });
        (head.next_seq, head.next_link) =
            newest.map_or((head.first_seq, head.first_link.clone()), |row| (row.seq + 1, row.mac));
        if damaged {
            tracing::error!("the audit log was altered, or the vault's key has changed");
            self.link(
                tx,
                &mut head,
                Event::ChainBroken.entry("The chain's head did not match its seal."),
            )?;
        }
        Ok(head)
    }

    fn link(&self, tx: &Tx, head: &mut AuditHead, fields: Entry) -> Result<AuditRow, StoreError> {
        let (seq, at) = (head.next_seq, Timestamp::now().as_millisecond());
        let mac = self.row_mac(&head.next_link, seq, at, &fields);
        let row = AuditRow { seq, at, fields, mac, tally: None };
        tx.insert_audit_row(&row)?;
        head.next_seq += 1;
        head.next_link.clone_from(&row.mac);
        head.bytes += size(&row.fields);
        Ok(row)
    }

    /// Drops the oldest rows, some way past the bound so that it is not needed at every append.
    fn prune(&self, tx: &Tx, head: &mut AuditHead) -> Result<(), StoreError> {
        let wanted = self.max_bytes - self.max_bytes / 64;
        while head.bytes > wanted {
            let oldest = tx.audit_rows_from(head.first_seq, 64)?;
            if oldest.is_empty() {
                head.bytes = 0;
            }
            for row in oldest {
                if head.bytes > wanted {
                    head.bytes -= size(&row.fields);
                    (head.first_seq, head.first_link) = (row.seq + 1, row.mac);
                }
            }
        }
        tx.delete_audit_rows_before(head.first_seq)
    }

    fn tally_holds(&self, row: &AuditRow) -> bool {
        let holds = |tally: &Tally| tally.mac == self.tally_mac(row, tally.count, tally.last_at);
        row.tally.as_ref().is_some_and(holds)
    }

    fn row_mac(&self, link: &[u8], seq: i64, at: i64, entry: &Entry) -> Vec<u8> {
        let Entry { event, agent, approver, channel, write_id, realm, detail } = entry;
        let link = crypto::encode(link);
        self.mac(("row", link, seq, at, event, agent, approver, channel, write_id, realm, detail))
    }

    fn tally_mac(&self, row: &AuditRow, count: i64, last_at: i64) -> Vec<u8> {
        self.mac(("tally", crypto::encode(&row.mac), count, last_at))
    }

    fn seal(&self, head: &AuditHead) -> Vec<u8> {
        let (first, next) = (crypto::encode(&head.first_link), crypto::encode(&head.next_link));
        self.mac(("head", head.first_seq, first, head.next_seq, next, head.bytes))
    }

    fn mac(&self, fields: impl Serialize) -> Vec<u8> {
        let text = serde_json::to_vec(&fields).expect("strings and integers always serialise");
        hmac::sign(&self.key, &text).as_ref().to_vec()
    }
}

/// What a row takes on disk, a little overstated.
fn size(entry: &Entry) -> i64 {
    let names = [&entry.agent, &entry.approver].into_iter().flatten().map(String::len);
    let text = entry.detail.len() + names.sum::<usize>();
    i64::try_from(160 + text + text / 4).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[tokio::test]
    async fn a_verification_goes_on_while_rows_are_added_and_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let chain = Chain::new(hmac::Key::new(hmac::HMAC_SHA256, b"key"), 160 * 2000);
        let job = move |tx: &Tx| {
            let add = |rows| (0..rows).for_each(|_| _ = chain.append(tx, Event::Done.entry("")));
            let mut walk = Walk::default();
            for rows in [2000, 100, 1500] {
                add(rows);
                assert!(chain.verify(tx, &mut walk)?.is_none());
            }
            let verdict = (0..4).find_map(|_| chain.verify(tx, &mut walk).unwrap()).unwrap();
            assert!(verdict.ok && (1900..=2000).contains(&verdict.rows));
            Ok(())
        };
        Store::open(folder.path()).unwrap().write(job).await.unwrap();
    }
}
