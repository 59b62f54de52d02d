//! Taking a proposal in, unless the same one waits, has just run, or is one too many.

use std::sync::Arc;
use std::time::Duration;

use super::Book;
use crate::access::{Allowed, Scope};
use crate::confirm::{Proposal, Stage, repeats};
use crate::crypto::Digest;
use crate::model::{Action, Code, Part, Ran, Receipt, Refusal};
use crate::store::StoreError;

const MAX_OPEN: usize = 1024;
/// For agents with a rate limit.
const MAX_OPEN_PER_AGENT: usize = 32;

/// The tool call that proposes a write.
#[derive(Clone)]
pub struct Call {
    /// Of the tool's name and arguments. A token must later come with the same.
    pub digest: Digest,
    /// One for each part of the action. An undo has none.
    pub parts: Vec<PartCall>,
}

/// A call that would propose one part by itself.
#[derive(Clone, Copy)]
pub struct PartCall {
    pub digest: Digest,
    /// The agent means to repeat an errand that ran a moment ago.
    pub again: bool,
}

pub enum Placed {
    New(Arc<Proposal>),
    /// The same was proposed before, and still waits.
    Waiting(Arc<Proposal>),
    /// All of it ran a moment ago.
    Ran(Receipt),
}

impl Book {
    /// The errand that this very call set going a moment ago, alone or in a batch. It is looked for
    /// before the errand is planned, since a sent draft or a deleted event is no longer there.
    pub async fn already_ran(
        &self,
        scope: &Scope,
        request: Digest,
    ) -> Result<Option<Ran>, StoreError> {
        let scope = scope.clone();
        self.store.read(move |tx| repeats::Recent::asked_by(tx, &scope, request)).await
    }

    /// For an action that stands only for what has run. Nobody needs to be reachable for that.
    pub async fn whole_receipt(
        &self,
        scope: &Scope,
        action: &Action,
    ) -> Result<Option<Receipt>, StoreError> {
        if !action.parts.iter().all(|part| matches!(part, Part::Ran(_))) {
            return Ok(None);
        }
        let (scope, action) = (scope.clone(), action.clone());
        self.store
            .read(move |tx| Ok(repeats::Recent::about(tx, &scope, &action, &[])?.whole_of(&action)))
            .await
    }

    pub async fn propose(
        self: &Arc<Self>,
        scope: Scope,
        action: Allowed<Action>,
        call: Call,
    ) -> Result<Placed, Refusal> {
        self.change(move |book, db| {
            book.not_paused()?;
            let mut action = action.clone();
            if !action.is_home_only() {
                let recent =
                    db.read(|tx| repeats::Recent::about(tx, &scope, &action, &call.parts))?;
                recent.mark(&mut action, &call.parts);
                if let Some(receipt) = recent.whole_of(&action) {
                    return Ok(Placed::Ran(receipt));
                }
            }
            let mut own = book.unspent();
            let in_all = own.len();
            own.retain(|open| open.caller.is(scope.caller()));
            let is_same = |open: &&Arc<Proposal>| {
                repeats::is_same(&open.action, &action) && book.own(&scope, &open.id).is_some()
            };
            if let Some(same) = own.iter().find(is_same) {
                same.also_asked_by(call.digest);
                return Ok(Placed::Waiting(same.clone()));
            }
            let mut waiting = own.iter().flat_map(|open| open.action.errands());
            if waiting.any(|earlier| action.errands().any(|it| it.must_follow(earlier))) {
                let message = "Another change to this series is waiting, and a series takes one \
                               change at a time. Propose this once that one is decided.";
                return Err(Refusal::new(Code::Conflict, message));
            }
            book.has_room(&scope, in_all, own.len())?;
            let lifetime = book.lifetime(&action);
            let proposal = Arc::new(Proposal::new(&scope, action, call, lifetime));
            book.save(db, &proposal, &Stage::Pending)?;
            book.open.lock().insert(proposal.id.clone(), proposal.clone());
            Ok(Placed::New(proposal))
        })
        .await
    }

    fn has_room(&self, scope: &Scope, waiting: usize, own: usize) -> Result<(), Refusal> {
        if let Some(left) = self.strikes.lock().pause_left(scope.caller().name()) {
            let minutes = left.as_secs().div_ceil(60);
            let message = format!(
                "Ten of this agent's requests were denied or went unanswered, so its writes are \
                 paused for {minutes} more minutes. Tell the user."
            );
            return Err(Refusal::new(Code::WritesPaused, message));
        }
        let limit = match (waiting, own) {
            (MAX_OPEN.., _) => MAX_OPEN,
            (_, MAX_OPEN_PER_AGENT..) if scope.is_rate_limited() => MAX_OPEN_PER_AGENT,
            _ => return Ok(()),
        };
        let message =
            format!("{limit} writes are waiting for an answer. Wait until some are decided.");
        Err(Refusal::new(Code::TooManyPending, message))
    }

    /// That of its shortest-lived part.
    fn lifetime(&self, action: &Action) -> Duration {
        let seconds = action.parts.iter().map(|part| match part {
            Part::Home(_) => self.lifetimes.device_seconds,
            _ => self.lifetimes.account_seconds,
        });
        Duration::from_secs(seconds.min().unwrap_or_default().into())
    }
}
