//! The one path of every write: propose, ask, redeem, execute, observe.

mod alerts;
mod answers;
mod batch;
mod channel;
mod execute;
mod household;
mod ledger;
mod prompt;
mod speech;
mod standing;
mod templates;
mod undo;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tokio_util::task::TaskTracker;

use crate::access::{Allowed, Scope};
use crate::confirm::{
    Approver, Book, Call, Placed, Presented, Proposal, Stage, StandingYeses, Token,
};
use crate::crypto::Digest;
use crate::home::Home;
use crate::model::{
    Action, Code, Reader, Realms, Receipt, Refusal, Status, local_time, text, wire_name,
};
use crate::shelves::Shelves;
pub use alerts::alert_owners;
pub use answers::{Answer, Inbox, Proposed, Waiting};
pub use channel::{Channel, Channels, TokenHolders, Turn};
pub use household::{Household, Phone, User};
pub use ledger::Ledger;
pub use prompt::Question;
pub use speech::Language;
pub use templates::{Swap, Templates};

const VEILED: &str = "A work request. Only an approver with the work realm is shown it.";

#[derive(Clone)]
pub struct Writes {
    pub book: Arc<Book>,
    pub standing: Arc<StandingYeses>,
    home: Arc<Home>,
    shelves: Arc<Shelves>,
    channels: Arc<Channels>,
    ledgers: Arc<RwLock<Vec<Arc<dyn Ledger>>>>,
    replaced: Arc<undo::Replaced>,
    running: TaskTracker,
}

impl Writes {
    pub fn new(
        book: Arc<Book>,
        standing: Arc<StandingYeses>,
        home: Arc<Home>,
        shelves: Arc<Shelves>,
        channels: Arc<Channels>,
    ) -> Self {
        Self {
            book,
            standing,
            home,
            shelves,
            channels,
            ledgers: Arc::default(),
            replaced: Arc::default(),
            running: TaskTracker::new(),
        }
    }

    pub fn add_ledger(&self, ledger: Arc<dyn Ledger>) {
        self.ledgers.write().push(ledger);
    }

    /// If a standing yes covers it, it runs at once, and this waits up to `wait` for its receipt.
    pub async fn propose(
        &self,
        scope: &Scope,
        action: Allowed<Action>,
        call: Call,
        client_has_prompt: bool,
        wait: Duration,
    ) -> Result<Answer, Refusal> {
        if let Some(receipt) = self.book.whole_receipt(scope, &action).await? {
            return Ok(Answer::repeated(receipt));
        }
        if let Some(approver) = self.standing_approver(scope, &action).await {
            return self.run_covered(scope, (action, call), approver, wait).await;
        }
        let (_, places): (Vec<_>, Vec<_>) =
            self.channels.reachable(scope.caller().name(), &action).into_iter().unzip();
        let turn = self.channels.turn(scope, &action).await;
        let aloud = turn.as_ref().is_some_and(|turn| turn.can_approve);
        if places.is_empty() && !aloud && !(client_has_prompt && prompt::may_ask(scope, &action)) {
            let message = format!(
                "Nobody can be asked to approve this, so nothing was done. The owner must keep \
                 `hearthgate serve` running, with an approver for this agent whose realms include {}.",
                text::listed(action.realms().iter().map(|realm| wire_name(&realm)))
            );
            return Err(Refusal::new(Code::NoChannel, message));
        }
        let message = match &turn {
            Some(_) if aloud => "Not done yet. The speaker will ask. Say only: One moment.".into(),
            Some(_) => "Not done yet. The speaker will say why. Say only: One moment.".into(),
            None => format!(
                "Not done yet. A person must approve it through {}. You cannot approve it. get_confirmation gives the outcome.",
                places.join(" or ")
            ),
        };
        let (writes, scope) = (self.clone(), scope.clone());
        self.outliving(async move {
            let proposal = match writes.place(scope, action, call).await? {
                Placed::Ran(receipt) => return Ok(Answer::repeated(receipt)),
                Placed::New(proposal) | Placed::Waiting(proposal) => proposal,
            };
            if !aloud {
                writes.ask_around(&proposal);
            }
            if let Some(turn) = turn {
                (turn.take_over)(proposal.clone());
            }
            Ok(Answer::Proposed(Proposed {
                status: "confirmation_required",
                confirmation_id: proposal.id.clone(),
                preview: proposal.action.preview(Reader::Agent),
                targets: proposal.action.targets(),
                expires_at: local_time(proposal.expires_at, &writes.home.mirror.zone()),
                message,
            }))
        })
        .await
    }

    /// Puts it in the book, until it is decided or expires.
    async fn place(
        &self,
        scope: Scope,
        action: Allowed<Action>,
        call: Call,
    ) -> Result<Placed, Refusal> {
        let placed = self.book.propose(scope, action, call).await?;
        if let Placed::New(proposal) = &placed {
            tokio::spawn(self.clone().expire(proposal.clone()));
        }
        Ok(placed)
    }

    /// Asks on every channel that can.
    pub fn ask_around(&self, proposal: &Arc<Proposal>) {
        for (channel, _) in self.channels.reachable(proposal.caller.name(), &proposal.action) {
            channel.ask(proposal);
        }
    }

    /// For a channel's work that a stop should wait for. It must end soon after its write has.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.running.spawn(work);
    }

    /// Runs the write behind an agent's token, and waits up to `wait` for its receipt.
    pub async fn redeem(
        &self,
        scope: &Scope,
        token: Token,
        request: Digest,
        wait: Duration,
    ) -> Result<Receipt, Refusal> {
        match self.book.present(scope, &token, request).await? {
            Presented::Spent(receipt) => Ok(receipt),
            Presented::Open(proposal) => {
                self.outliving(self.clone().start(proposal.clone(), token)).await?;
                Ok(outcome(&proposal, wait).await)
            }
        }
    }

    pub async fn status(
        &self,
        scope: &Scope,
        id: &str,
        wait: Duration,
    ) -> Result<Receipt, Refusal> {
        match self.book.own(scope, id) {
            Some(proposal) => Ok(outcome(&proposal, wait).await),
            None => self.book.saved_receipt(scope, id).await,
        }
    }

    /// With no approver, all of it, but nothing of what a work request says.
    pub fn inbox(&self, approver: Option<&Approver>) -> Inbox {
        let zone = self.home.mirror.zone();
        let theirs = |proposal: &Arc<Proposal>| {
            matches!(proposal.stage(), Stage::Pending)
                && approver.is_none_or(|by| by.may_see(proposal))
        };
        let confirmations = self.book.unspent().into_iter().filter(theirs).map(|proposal| {
            let is_shown = approver.is_some() || proposal.action.realms() == Realms::FAMILY;
            Waiting {
                confirmation_id: proposal.id.clone(),
                agent: proposal.caller.name().to_owned(),
                preview: if is_shown {
                    proposal.action.preview(Reader::Approver)
                } else {
                    VEILED.into()
                },
                targets: if is_shown { proposal.action.targets() } else { Vec::new() },
                opening: proposal.action.is_opening(),
                expires_at: local_time(proposal.expires_at, &zone),
            }
        });
        Inbox {
            confirmations: confirmations.collect(),
            notices: self
                .channels
                .notices_for(approver)
                .into_iter()
                .map(|(text, _)| text)
                .collect(),
        }
    }

    /// A yes that hands the token to a front end, for the agent's next call.
    pub async fn approve(&self, approver: Approver, id: String) -> Result<Token, Refusal> {
        self.book.approve(approver, id).await.map(|(_, token)| token)
    }

    /// A yes that runs the write at once, and waits up to `wait` for its receipt.
    pub async fn approve_and_run(
        &self,
        approver: Approver,
        id: String,
        wait: Duration,
    ) -> Result<Receipt, Refusal> {
        let writes = self.clone();
        let proposal = self
            .outliving(async move {
                let (proposal, token) = writes.book.approve(approver, id).await?;
                // Nobody holds this token, so nobody could try it again.
                if let Err(refusal) = writes.clone().start(proposal.clone(), token).await {
                    let status = if refusal.code == Code::Expired {
                        Status::Expired
                    } else {
                        Status::Failed
                    };
                    writes.book.abandon(proposal.clone(), status, refusal.message).await;
                }
                Ok(proposal)
            })
            .await?;
        Ok(outcome(&proposal, wait).await)
    }

    pub async fn deny(&self, approver: Option<Approver>, id: String) -> Result<Receipt, Refusal> {
        let is_family = |it: &Arc<Proposal>| it.id == id && it.action.realms() == Realms::FAMILY;
        let is_shown = approver.is_some() || self.book.unspent().iter().any(is_family);
        let receipt = self.book.deny(approver, id).await?;
        Ok(if is_shown {
            receipt
        } else {
            Receipt { preview: VEILED.into(), targets: Vec::new(), ..receipt }
        })
    }

    /// Ends the writes that are waiting, and completes when none is running.
    pub async fn stop(&self) {
        self.channels.close();
        for proposal in self.book.unspent() {
            self.book
                .abandon(proposal, Status::Expired, "Hearthgate stopped before this ran.".into())
                .await;
        }
        self.running.close();
        self.running.wait().await;
    }

    async fn expire(self, proposal: Arc<Proposal>) {
        let why = tokio::select! {
            () = proposal.until(|stage| !stage.is_unspent()) => return,
            () = tokio::time::sleep_until(proposal.deadline) => "It was not approved and run in time.",
            () = proposal.caller.ended() => "The agent's token was revoked.",
            () = proposal.approver_replaced() => "Its approver was changed or removed after their yes.",
        };
        self.book.abandon(proposal, Status::Expired, why.to_owned()).await;
    }

    /// Runs `work` in a task of its own, so that a dropped request cannot stop it halfway.
    pub async fn outliving<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.running.spawn(work).await.unwrap_or_else(|_| {
            Err(Refusal::new(
                Code::Conflict,
                "Hearthgate was interrupted. Call get_confirmation to learn what happened.",
            ))
        })
    }
}

async fn outcome(proposal: &Proposal, wait: Duration) -> Receipt {
    let _ =
        tokio::time::timeout(wait, proposal.until(|stage| matches!(stage, Stage::Ended(..)))).await;
    proposal.receipt()
}
