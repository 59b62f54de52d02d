//! Finding writes, open or stored, for those whose they are.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{Book, no_such_write};
use crate::access::Scope;
use crate::confirm::{Approver, Proposal};
use crate::model::{Reach, Realms, Receipt, Refusal};
use crate::store::{Remit, Sight, StoreError, WriteRow};

impl Book {
    /// Proposals that can still be decided or redeemed, oldest first.
    pub fn unspent(&self) -> Vec<Arc<Proposal>> {
        let mut open: Vec<_> = self.open.lock().values().cloned().collect();
        open.retain(|proposal| proposal.stage().is_unspent() && !proposal.is_due());
        open.sort_by_key(|proposal| proposal.deadline);
        open
    }

    /// An open write of this agent. Another agent's looks like none, as does one now out of scope.
    pub fn own(&self, scope: &Scope, id: &str) -> Option<Arc<Proposal>> {
        self.open
            .lock()
            .get(id)
            .cloned()
            .filter(|open| is_own(scope, open.caller.name(), &open.action.reaches(), &open.sight))
    }

    /// The last saved status of a write of this agent.
    pub async fn saved_receipt(&self, scope: &Scope, id: &str) -> Result<Receipt, Refusal> {
        self.stored(scope, id).await?.map(|row| row.receipt).ok_or_else(no_such_write)
    }

    /// The latest writes that run or have ended, each with its time in Unix milliseconds.
    pub async fn recent(
        &self,
        remit: Remit,
        limit: u32,
    ) -> Result<Vec<(WriteRow, i64)>, StoreError> {
        self.store.read(move |tx| tx.recent_writes(&remit, limit)).await
    }

    /// The status of a write that is this approver's to decide. Any other looks like none.
    pub async fn receipt_for(&self, approver: &Approver, id: &str) -> Option<(Realms, Receipt)> {
        let (open, id) = (self.open.lock().get(id).cloned(), id.to_owned());
        let (agent, realms, receipt) = match open {
            Some(open) => (open.caller.name().to_owned(), open.action.realms(), open.receipt()),
            None => {
                let row = self.store.read(move |tx| tx.write_by_id(&id)).await.ok()??;
                let row = self.arrears.present(row);
                (row.agent, row.realms, row.receipt)
            }
        };
        approver.decides(&agent, realms).then_some((realms, receipt))
    }

    /// This agent's latest writes that ran, the last one first, each with its time.
    pub async fn that_ran(
        &self,
        scope: &Scope,
        within: Duration,
        limit: u32,
    ) -> Result<Vec<(WriteRow, Timestamp)>, StoreError> {
        let agent = scope.caller().name().to_owned();
        let rows = self.store.read(move |tx| tx.writes_that_ran(&agent, within, limit)).await?;
        let own = rows.into_iter().filter(|(row, _)| is_own_row(scope, row));
        Ok(own
            .map(|(row, at)| (row, Timestamp::from_millisecond(at).unwrap_or_default()))
            .collect())
    }

    pub(super) async fn stored(
        &self,
        scope: &Scope,
        id: &str,
    ) -> Result<Option<WriteRow>, StoreError> {
        let id = id.to_owned();
        let row = self.store.read(move |tx| tx.write_by_id(&id)).await?;
        Ok(row.filter(|row| is_own_row(scope, row)).map(|row| self.arrears.present(row)))
    }
}

/// An agent that has lost devices since, or a narrower one of the same name, must not read of them.
fn is_own(scope: &Scope, agent: &str, reaches: &[Reach], sight: &Sight) -> bool {
    agent == scope.caller().name()
        && reaches.iter().all(|&reach| scope.may_follow(reach))
        && (!reaches.contains(&Reach::Home) || scope.sight().covers(sight))
}

pub(in crate::confirm) fn is_own_row(scope: &Scope, row: &WriteRow) -> bool {
    is_own(scope, &row.agent, &row.traces.reaches, &row.traces.sight)
}
