//! One write, from its proposal to its receipt.

use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};

use super::Approver;
use crate::access::Caller;
use crate::crypto::{self, Digest};
use crate::model::{Action, Receipt, Status, StepResult};

/// How many spellings of one request a proposal remembers.
const MAX_REQUESTS: usize = 16;

#[derive(Clone)]
pub enum Stage {
    Pending,
    /// Its token is made but not yet spent.
    Approved(Approver),
    Running(Approver),
    Ended(Option<Approver>, Receipt),
}

impl Stage {
    pub fn is_unspent(&self) -> bool {
        matches!(self, Self::Pending | Self::Approved(_))
    }

    /// Whether its token was spent. Only a write that ran has results.
    pub fn has_run(&self) -> bool {
        match self {
            Self::Pending | Self::Approved(_) => false,
            Self::Running(_) => true,
            Self::Ended(_, receipt) => !receipt.results.is_empty(),
        }
    }

    pub fn approver(&self) -> Option<&Approver> {
        match self {
            Self::Pending => None,
            Self::Approved(by) | Self::Running(by) => Some(by),
            Self::Ended(by, _) => by.as_ref(),
        }
    }
}

/// Others only ever hold it shared, so its fields are theirs to read and not to change.
pub struct Proposal {
    pub id: String,
    pub caller: Caller,
    pub action: Action,
    /// For show. `deadline` decides, because a Pi's wall clock jumps.
    pub expires_at: Timestamp,
    pub deadline: Instant,
    /// Digests of the tool calls that asked for this. The token works only with one of them.
    requests: Mutex<Vec<Digest>>,
    stage: watch::Sender<Stage>,
}

impl Proposal {
    pub(super) fn new(caller: Caller, action: Action, request: Digest, lifetime: Duration) -> Self {
        let now = Timestamp::now();
        Self {
            id: crypto::random_id(12),
            caller,
            action,
            expires_at: now.checked_add(lifetime).unwrap_or(now),
            deadline: Instant::now() + lifetime,
            requests: Mutex::new(vec![request]),
            stage: watch::Sender::new(Stage::Pending),
        }
    }

    pub fn stage(&self) -> Stage {
        self.stage.borrow().clone()
    }

    /// Completes once the stage is as wanted.
    pub async fn until(&self, wanted: impl FnMut(&Stage) -> bool) {
        // The sender is in `self`, so the channel cannot close.
        let _ = self.stage.subscribe().wait_for(wanted).await;
    }

    /// The status as its agent sees it.
    pub fn receipt(&self) -> Receipt {
        self.receipt_at(&self.stage())
    }

    pub(super) fn receipt_at(&self, stage: &Stage) -> Receipt {
        let (status, message) = match stage {
            Stage::Pending => (Status::Pending, "Not done: nobody has answered yet."),
            Stage::Approved(_) => (
                Status::Pending,
                "Approved, but not done yet. Repeat the call with the approver's confirmation_token.",
            ),
            Stage::Running(_) => {
                (Status::Running, "Under way. Call get_confirmation for the outcome.")
            }
            Stage::Ended(_, receipt) => return receipt.clone(),
        };
        self.receipt_with(status, message, Vec::new())
    }

    pub(super) fn receipt_with(
        &self,
        status: Status,
        message: &str,
        results: Vec<StepResult>,
    ) -> Receipt {
        Receipt {
            status,
            confirmation_id: self.id.clone(),
            preview: self.action.summary(),
            targets: self.action.targets(),
            message: message.to_owned(),
            results,
        }
    }

    pub(super) fn is_due(&self) -> bool {
        Instant::now() >= self.deadline
    }

    pub(super) fn enter(&self, stage: Stage) {
        self.stage.send_replace(stage);
    }

    pub(super) fn requests(&self) -> Vec<Digest> {
        self.requests.lock().clone()
    }

    pub(super) fn also_asked_by(&self, request: Digest) {
        let mut requests = self.requests.lock();
        if !requests.contains(&request) {
            requests.truncate(MAX_REQUESTS - 1);
            requests.push(request);
        }
    }
}
