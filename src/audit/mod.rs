//! The audit log: every proposal, decision, execution and refusal, in a keyed hash chain.

mod chain;

use std::collections::HashMap;
use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};
use parking_lot::Mutex;
use ring::hmac;
use serde::Serialize;
use tokio::sync::{Notify, broadcast};

use crate::meters;
use crate::model::{Code, local_time, wire_name};
use crate::store::{AuditFields, AuditRow, Store, StoreError, Survives, Tx};
pub use crate::store::{AuditFilter, AuditSearch, Remit};
pub use chain::Verdict;
use chain::{Chain, Walk};

/// The shortest time between two disk writes for refusals.
const REFUSAL_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Proposed,
    Approved,
    Denied,
    Expired,
    Executing,
    Done,
    Failed,
    Unknown,
    Drafted,
    Refused,
    WritesPaused,
    WritesResumed,
    ApproverChanged,
    ApproverRotated,
    ApproverRemoved,
    AgentAdded,
    AgentChanged,
    AgentRotated,
    AgentRevoked,
    AccountAdded,
    AccountChanged,
    AccountRemoved,
    SignedIn,
    SignedOut,
    BridgePaired,
    BridgeRemoved,
    MarkChanged,
    Forgotten,
    StandingYesGiven,
    StandingYesEnded,
    TemplateSaved,
    TemplateRemoved,
    /// The chain's head was found altered when the next row came, or its last rows lost.
    ChainBroken,
}

/// A row to be added. Fill in the parties with struct update syntax.
pub type Entry = AuditFields;

const _: () = assert!(Event::ALL.len() == Event::ChainBroken as usize + 1, "ALL lacks an event");

impl Event {
    pub const ALL: &[Self] = &[
        Self::Proposed,
        Self::Approved,
        Self::Denied,
        Self::Expired,
        Self::Executing,
        Self::Done,
        Self::Failed,
        Self::Unknown,
        Self::Drafted,
        Self::Refused,
        Self::WritesPaused,
        Self::WritesResumed,
        Self::ApproverChanged,
        Self::ApproverRotated,
        Self::ApproverRemoved,
        Self::AgentAdded,
        Self::AgentChanged,
        Self::AgentRotated,
        Self::AgentRevoked,
        Self::AccountAdded,
        Self::AccountChanged,
        Self::AccountRemoved,
        Self::SignedIn,
        Self::SignedOut,
        Self::BridgePaired,
        Self::BridgeRemoved,
        Self::MarkChanged,
        Self::Forgotten,
        Self::StandingYesGiven,
        Self::StandingYesEnded,
        Self::TemplateSaved,
        Self::TemplateRemoved,
        Self::ChainBroken,
    ];

    pub fn entry(self, detail: impl Into<String>) -> Entry {
        Entry { event: wire_name(&self), detail: detail.into(), ..Entry::default() }
    }
}

/// A row as people read it.
#[derive(Serialize)]
pub struct Record {
    pub seq: i64,
    pub at: String,
    #[serde(flatten)]
    pub entry: Entry,
    pub count: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_at: Option<String>,
}

pub struct Audit {
    store: Store,
    chain: Chain,
    refusals: Mutex<HashMap<Entry, i64>>,
    refused: Notify,
    trespasses: broadcast::Sender<Trespass>,
}

/// A refusal for want of a credential or a permission.
#[derive(Clone)]
pub struct Trespass {
    pub agent: Option<String>,
    pub what: String,
}

impl Audit {
    pub fn new(store: Store, key: hmac::Key, max_megabytes: u32) -> Self {
        let chain = Chain::new(key, i64::from(max_megabytes) << 20);
        let trespasses = broadcast::Sender::new(64);
        Self { store, chain, refusals: Mutex::default(), refused: Notify::new(), trespasses }
    }

    pub fn trespasses(&self) -> broadcast::Receiver<Trespass> {
        self.trespasses.subscribe()
    }

    /// Adds a row inside the caller's transaction, so that a change and its record stand or fall
    /// together.
    pub fn append(&self, tx: &Tx, entry: Entry) -> Result<(), StoreError> {
        meters::count_event(&entry.event);
        self.chain.append(tx, entry).map(drop)
    }

    /// For an event that changes nothing else in the store.
    pub async fn record(&self, entry: Entry) -> Result<(), StoreError> {
        meters::count_event(&entry.event);
        let chain = self.chain.clone();
        self.store
            .run(move |db| db.write(Survives::Crash, |tx| chain.append(tx, entry).map(drop)))
            .await
    }

    /// For rows that are known to be lost. `verify` reports it from then on.
    pub async fn record_gap(&self, detail: &str) -> Result<(), StoreError> {
        let (chain, entry) = (self.chain.clone(), Event::ChainBroken.entry(detail));
        self.store.write(move |tx| chain.append(tx, entry).map(drop)).await
    }

    /// Counts a refusal. `what` must come from a fixed set, never from the caller's own words, so
    /// that repeats share a row.
    pub fn refuse(&self, agent: Option<&str>, what: &str, code: Code) {
        self.count_refusal(
            Entry { agent: agent.map(str::to_owned), ..Entry::default() },
            what,
            code,
        );
    }

    /// As `refuse`, with any parties.
    pub fn count_refusal(&self, parties: Entry, what: &str, code: Code) {
        if matches!(code, Code::Unauthorized | Code::Forbidden) {
            let _ =
                self.trespasses.send(Trespass { agent: parties.agent.clone(), what: what.into() });
        }
        self.count_slip(parties, what, code);
    }

    /// As `count_refusal`, for one of which the owners need not be told.
    pub fn count_slip(&self, parties: Entry, what: &str, code: Code) {
        let Entry { event, detail, .. } =
            Event::Refused.entry(format!("{what}: {}", wire_name(&code)));
        let entry = Entry { event, detail, ..parties };
        meters::count_event(&entry.event);
        *self.refusals.lock().entry(entry).or_default() += 1;
        self.refused.notify_one();
    }

    /// Saves counted refusals as they come. It writes nothing while there are none.
    pub async fn keep_refusals(&self) {
        loop {
            self.refused.notified().await;
            self.flush().await;
            tokio::time::sleep(REFUSAL_PAUSE).await;
        }
    }

    pub async fn flush(&self) {
        let refusals = std::mem::take(&mut *self.refusals.lock());
        if refusals.is_empty() {
            return;
        }
        let (chain, counted) = (self.chain.clone(), refusals.clone());
        let save = move |tx: &Tx| {
            counted.into_iter().try_for_each(|(entry, count)| chain.count(tx, entry, count))
        };
        if let Err(error) = self.store.run(|db| db.write(Survives::Crash, save)).await {
            tracing::debug!("refusals are not yet in the audit log: {error}");
            let mut kept = self.refusals.lock();
            refusals
                .into_iter()
                .for_each(|(entry, count)| *kept.entry(entry).or_default() += count);
            self.refused.notify_one();
        }
    }

    /// Newest first.
    pub async fn read(
        &self,
        filter: AuditFilter,
        zone: &TimeZone,
    ) -> Result<Vec<Record>, StoreError> {
        self.records(move |tx| tx.newest_audit_rows(&filter), zone).await
    }

    /// Newest first, and only what one person may read.
    pub async fn search(
        &self,
        search: AuditSearch,
        zone: &TimeZone,
    ) -> Result<Vec<Record>, StoreError> {
        self.records(move |tx| tx.search_audit(&search), zone).await
    }

    async fn records(
        &self,
        query: impl FnOnce(&Tx) -> Result<Vec<AuditRow>, StoreError> + Send + 'static,
        zone: &TimeZone,
    ) -> Result<Vec<Record>, StoreError> {
        self.flush().await;
        let rows = self.store.read(query).await?;
        let time = |at| local_time(Timestamp::from_millisecond(at).unwrap_or_default(), zone);
        let records = rows.into_iter().map(|row| Record {
            seq: row.seq,
            at: time(row.at),
            entry: row.fields,
            count: row.tally.as_ref().map_or(1, |tally| tally.count),
            last_at: row.tally.map(|tally| time(tally.last_at)),
        });
        Ok(records.collect())
    }

    pub async fn verify(&self) -> Result<Verdict, StoreError> {
        let mut walk = Walk::default();
        loop {
            let chain = self.chain.clone();
            match self.store.read(move |tx| Ok((chain.verify(tx, &mut walk)?, walk))).await? {
                (Some(verdict), _) => return Ok(verdict),
                (None, further) => walk = further,
            }
        }
    }
}
