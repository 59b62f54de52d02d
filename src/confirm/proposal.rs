//! One write, from its proposal to its receipt.

use std::sync::OnceLock;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};

use super::{Approver, Call, PartCall, repeats};
use crate::access::{Caller, Scope};
use crate::crypto::{self, Digest};
use crate::model::{Action, Earlier, Part, PartReceipt, Receipt, Status, StepResult};
use crate::store::{Sight, Trace, Traces};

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

    /// Whether its token was spent.
    pub fn has_run(&self) -> bool {
        match self {
            Self::Pending | Self::Approved(_) => false,
            Self::Running(_) => true,
            Self::Ended(_, receipt) => receipt.has_run(),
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

/// What became of one part.
#[derive(Clone)]
pub struct Outcome {
    pub status: Status,
    pub results: Vec<StepResult>,
    /// What its devices were like before.
    pub earlier: Option<Earlier>,
}

impl Outcome {
    /// For a part that stands for the errand with this receipt.
    pub fn of_ran(receipt: &Receipt) -> Self {
        let status = if receipt.status == Status::Done { Status::Done } else { Status::Unknown };
        Self { status, results: Vec::new(), earlier: None }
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
    part_calls: Vec<PartCall>,
    pub(super) sight: Sight,
    /// Of the parts that have ended, which are the first ones.
    outcomes: Mutex<Vec<Outcome>>,
    began: OnceLock<Timestamp>,
    stage: watch::Sender<Stage>,
}

impl Proposal {
    pub(super) fn new(scope: &Scope, action: Action, call: Call, lifetime: Duration) -> Self {
        let now = Timestamp::now();
        Self {
            id: crypto::random_id(12),
            caller: scope.caller().clone(),
            sight: scope.sight().clone(),
            action,
            expires_at: now.checked_add(lifetime).unwrap_or(now),
            deadline: Instant::now() + lifetime,
            requests: Mutex::new(vec![call.digest]),
            part_calls: call.parts,
            outcomes: Mutex::default(),
            began: OnceLock::new(),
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

    /// Completes if it has a yes whose giver the owner then changes or removes.
    pub async fn approver_replaced(&self) {
        self.until(|stage| stage.approver().is_some()).await;
        if let Some(approver) = self.stage().approver() {
            approver.replaced().await;
        }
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
                let message = "Under way. Call get_confirmation for the outcome.";
                return self.receipt_after_running(Status::Running, message);
            }
            Stage::Ended(_, receipt) => return receipt.clone(),
        };
        self.receipt_with(status, message)
    }

    /// For a write that has not run.
    pub(super) fn receipt_with(&self, status: Status, message: &str) -> Receipt {
        Receipt {
            status,
            confirmation_id: self.id.clone(),
            preview: self.action.summary(),
            targets: self.action.targets(),
            message: message.to_owned(),
            results: Vec::new(),
            steps: Vec::new(),
        }
    }

    pub(super) fn receipt_after_running(&self, status: Status, message: &str) -> Receipt {
        let (mut receipt, outcomes) = (self.receipt_with(status, message), self.outcomes.lock());
        if !self.action.is_listed() {
            receipt.results = outcomes.iter().flat_map(|it| it.results.clone()).collect();
            return receipt;
        }
        let mut next = Status::Running;
        for (place, part) in self.action.parts.iter().enumerate() {
            let (status, results) = match (part, outcomes.get(place)) {
                (Part::Ran(ran), _) => (Outcome::of_ran(&ran.receipt).status, Vec::new()),
                (_, Some(outcome)) => (outcome.status, outcome.results.clone()),
                (_, None) if status.has_ended() => (Status::NotRun, Vec::new()),
                (_, None) => (std::mem::replace(&mut next, Status::Pending), Vec::new()),
            };
            let preview = part.headline();
            receipt.steps.push(PartReceipt { step: place + 1, status, preview, results });
        }
        if status.has_ended() && status != Status::Done {
            receipt.message = format!("{message} {}", receipt.tally());
        }
        receipt
    }

    pub(super) fn observe(&self, outcomes: Vec<Outcome>) {
        *self.outcomes.lock() = outcomes;
    }

    /// How many of its parts have ended.
    pub(super) fn progress(&self) -> usize {
        self.outcomes.lock().len()
    }

    pub(super) fn traces(&self, stage: &Stage) -> Traces {
        let outcomes = self.outcomes.lock();
        let parts = self.action.parts.iter().enumerate().map(|(place, part)| {
            let errand = part.errand().zip(self.part_calls.get(place));
            Trace {
                sameness: errand.map(|(errand, _)| repeats::sameness(errand)),
                request: errand.map(|(_, call)| call.digest),
                reach: (!matches!(part, Part::Ran(_))).then(|| part.reach()),
                earlier: outcomes.get(place).and_then(|outcome| outcome.earlier.clone()),
                is_undone: false,
            }
        });
        Traces {
            reaches: self.action.reaches(),
            parts: parts.collect(),
            began: stage.has_run().then(|| self.began.get_or_init(Timestamp::now).as_millisecond()),
            sight: self.sight.clone(),
            is_undo: self.action.undoing().is_some(),
            is_redo: self.action.undoing().is_some_and(|it| it.is_redo),
            is_undone: false,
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
