//! The open proposals, and every change of their stage.
//!
//! Each change is one store job, and store jobs run one at a time. So a check, its commit and its
//! effect in memory cannot be split by another decision.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    Approver, Confirmed, Notice, Proposal, Stage, Token, records, repeats, strikes::Strikes,
    token::Signer,
};
use crate::access::{Allowed, Scope};
use crate::audit::{Audit, Entry, Event};
use crate::config::Confirmations;
use crate::crypto::Digest;
use crate::model::{Action, Code, Errand, Realms, Receipt, Refusal, Status, StepResult, wire_name};
use crate::store::{Db, Remit, Store, StoreError, Survives, WriteRow};

const PAUSED: &str = "writes_paused";
const MAX_OPEN: usize = 1024;
/// For agents with a rate limit.
const MAX_OPEN_PER_AGENT: usize = 32;

/// The tool call that proposes a write.
#[derive(Clone, Copy)]
pub struct Call {
    /// Of the tool's name and arguments. A token must later come with the same.
    pub digest: Digest,
    /// The agent means to repeat an errand that ran a moment ago.
    pub again: bool,
}

pub enum Placed {
    New(Arc<Proposal>),
    /// The same was proposed before, and still waits.
    Waiting(Arc<Proposal>),
    /// The same errand ran a moment ago.
    Ran(Receipt),
}

/// What a token that an agent presents stands for.
pub enum Presented {
    Open(Arc<Proposal>),
    /// It was spent before. This is the first receipt.
    Spent(Receipt),
}

pub struct Book {
    store: Store,
    audit: Arc<Audit>,
    lifetimes: Confirmations,
    signer: Signer,
    open: Mutex<HashMap<String, Arc<Proposal>>>,
    strikes: Mutex<Strikes>,
    /// Whether the owner has paused all writes. It also marks each change to the book.
    paused: watch::Sender<bool>,
    tell: Box<dyn Fn(Notice) + Send + Sync>,
}

impl Book {
    pub fn new(
        store: Store,
        audit: Arc<Audit>,
        lifetimes: Confirmations,
        tell: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (open, strikes, paused) = Default::default();
        Arc::new(Self {
            store,
            audit,
            lifetimes,
            signer: Signer::new(),
            open,
            strikes,
            paused,
            tell: Box::new(tell),
        })
    }

    /// Ends what the last run left open. Only the state folder's owner may call it.
    pub async fn recover(&self) -> Result<(), StoreError> {
        self.paused.send_replace(self.store.read(|tx| tx.choice(PAUSED)).await?);
        let audit = self.audit.clone();
        for row in self.store.write(move |tx| records::close_unfinished(tx, &audit)).await? {
            let Receipt { status, preview, message, .. } = row.receipt;
            if status == Status::Unknown {
                (self.tell)(Notice {
                    approver: row.approver,
                    agent: Some(row.agent),
                    text: format!("{preview} {message}"),
                    veil: Some((row.realms, format!("A work request was under way. {message}"))),
                });
            }
        }
        Ok(())
    }

    /// The owner's switch. While it is on, nothing is proposed, approved or redeemed.
    pub async fn set_paused(self: &Arc<Self>, paused: bool, by: String) -> Result<(), Refusal> {
        self.change(move |book, db| {
            // A pause holds even if the disk fails. Only its end must be recorded first.
            book.paused.send_modify(|now| *now |= paused);
            let event = if paused { Event::WritesPaused } else { Event::WritesResumed };
            db.write(Survives::PowerCut, |tx| {
                tx.save_choice(PAUSED, &paused)?;
                book.audit.append(tx, Entry { approver: Some(by), ..event.entry("All writes.") })
            })?;
            book.paused.send_replace(paused);
            Ok(())
        })
        .await
    }

    /// Holds whether all writes are paused, and is marked at every change of any write.
    pub fn changes(&self) -> watch::Receiver<bool> {
        self.paused.subscribe()
    }

    /// The receipt of the errand that this very call set going a moment ago. It is looked for
    /// before the errand is planned, since a sent draft or a deleted event is no longer there.
    pub async fn already_ran(
        &self,
        scope: &Scope,
        request: Digest,
    ) -> Result<Option<Receipt>, StoreError> {
        let scope = scope.clone();
        self.store
            .read(move |tx| repeats::earlier(tx, &scope, |row| row.requests.contains(&request)))
            .await
    }

    /// Stores a proposal, unless the same one waits or has just run.
    pub async fn propose(
        self: &Arc<Self>,
        scope: Scope,
        action: Allowed<Action>,
        Call { digest: request, again }: Call,
    ) -> Result<Placed, Refusal> {
        self.change(move |book, db| {
            book.not_paused()?;
            let waiting = book.unspent();
            let own = || waiting.iter().filter(|open| open.caller.is(scope.caller()));
            let (mut action, sameness) = (action.clone(), repeats::sameness(&action));
            let is_same = |open: &&Arc<Proposal>| match sameness {
                Some(_) => repeats::sameness(&open.action) == sameness,
                None => open.action == action,
            };
            let is_readable = |open: &&Arc<Proposal>| book.own(&scope, &open.id).is_some();
            if let Some(same) = own().filter(is_same).find(is_readable) {
                same.also_asked_by(request);
                return Ok(Placed::Waiting(same.clone()));
            }
            let mut seconds = book.lifetimes.device_seconds;
            if let Some(errand) = &mut action.errand {
                match db.read(|tx| repeats::earlier(tx, &scope, |row| row.sameness == sameness))? {
                    Some(receipt) if !again => return Ok(Placed::Ran(receipt)),
                    earlier => errand.repeats = earlier.is_some(),
                }
                seconds = book.lifetimes.account_seconds;
            }
            if let Some(left) = book.strikes.lock().pause_left(scope.caller().name()) {
                let minutes = left.as_secs().div_ceil(60);
                let message = format!(
                    "Ten of this agent's requests were denied or went unanswered, so its writes are \
                     paused for {minutes} more minutes. Tell the user."
                );
                return Err(Refusal::new(Code::WritesPaused, message));
            }
            let too_many = |limit| {
                let message = format!("{limit} writes are waiting for an answer. Wait until some are decided.");
                Err(Refusal::new(Code::TooManyPending, message))
            };
            if waiting.len() >= MAX_OPEN {
                return too_many(MAX_OPEN);
            }
            if scope.is_rate_limited() && own().count() >= MAX_OPEN_PER_AGENT {
                return too_many(MAX_OPEN_PER_AGENT);
            }
            let lifetime = Duration::from_secs(seconds.into());
            let proposal = Arc::new(Proposal::new(scope.caller().clone(), action, request, lifetime));
            book.save(db, &proposal, &Stage::Pending)?;
            book.open.lock().insert(proposal.id.clone(), proposal.clone());
            Ok(Placed::New(proposal))
        })
        .await
    }

    /// Proposals that can still be decided or redeemed, oldest first.
    pub fn unspent(&self) -> Vec<Arc<Proposal>> {
        let mut open: Vec<_> = self.open.lock().values().cloned().collect();
        open.retain(|proposal| proposal.stage().is_unspent() && !proposal.is_due());
        open.sort_by_key(|proposal| proposal.deadline);
        open
    }

    /// A person's yes. Asked again by the same person, it gives the same token.
    pub async fn approve(
        self: &Arc<Self>,
        approver: Approver,
        id: String,
    ) -> Result<(Arc<Proposal>, Token), Refusal> {
        let refused = self.on_refusal(Some(&approver), "approve");
        self.change(move |book, db| {
            let proposal = book.undecided(db, Some(&approver), &id)?;
            book.not_paused()?;
            if !approver.may_approve(proposal.caller.name(), &proposal.action) {
                return Err(Refusal::new(Code::Forbidden, "Only a known person can approve this."));
            }
            match proposal.stage() {
                Stage::Approved(by) if by.name() != approver.name() => {
                    return Err(Refusal::new(
                        Code::Conflict,
                        format!("{} has already approved this.", by.name()),
                    ));
                }
                Stage::Approved(_) => {}
                _ => {
                    let stage = Stage::Approved(approver.clone());
                    book.save(db, &proposal, &stage)?;
                    proposal.enter(stage);
                }
            }
            let token = book.signer.sign(&proposal, &approver);
            Ok((proposal, token))
        })
        .await
        .inspect_err(refused)
    }

    /// A person's no, which also takes back a yes whose token is unspent. With no approver it comes
    /// from someone who can open the state folder: saying no needs no more than that.
    pub async fn deny(
        self: &Arc<Self>,
        approver: Option<Approver>,
        id: String,
    ) -> Result<Receipt, Refusal> {
        let refused = self.on_refusal(approver.as_ref(), "deny");
        self.change(move |book, db| {
            let proposal = book.undecided(db, approver.as_ref(), &id)?;
            let message =
                "A person said no. Nothing was done. Do not ask again unless the user does.";
            book.end(
                db,
                &proposal,
                approver,
                proposal.receipt_with(Status::Denied, message, Vec::new()),
            );
            book.strike(db, &proposal);
            Ok(proposal.receipt())
        })
        .await
        .inspect_err(refused)
    }

    /// Ends a write that has not begun, as `Expired` or `Failed`. One that has begun is left alone.
    pub async fn abandon(self: &Arc<Self>, proposal: Arc<Proposal>, status: Status, why: String) {
        self.change(move |book, db| {
            let stage = proposal.stage();
            if stage.is_unspent() {
                let receipt =
                    proposal.receipt_with(status, &format!("{why} Nothing was done."), Vec::new());
                book.end(db, &proposal, stage.approver().cloned(), receipt);
            }
            if matches!(stage, Stage::Pending) && proposal.is_due() {
                book.strike(db, &proposal);
            }
        })
        .await;
    }

    /// Ends the writes that wait for an account that is gone, before another can take its name.
    pub async fn withdraw(self: &Arc<Self>, account: &str) {
        for proposal in self.unspent() {
            if proposal.action.errand.iter().any(|errand| errand.account == account) {
                self.abandon(proposal, Status::Expired, "Its account was removed.".into()).await;
            }
        }
    }

    pub fn tell(&self, notice: Notice) {
        (self.tell)(notice);
    }

    /// Finds the write behind a token, if the token is this agent's and came with the same call.
    pub async fn present(
        &self,
        scope: &Scope,
        token: &Token,
        request: Digest,
    ) -> Result<Presented, Refusal> {
        let same_call = |requests: Vec<Digest>| {
            let message =
                "This token is for another call. Send exactly the arguments that were approved.";
            requests
                .contains(&request)
                .then_some(())
                .ok_or_else(|| Refusal::new(Code::InvalidToken, message))
        };
        if let Some(proposal) = self.own(scope, token.write_id()) {
            let signed = |by: &Approver| self.signer.accepts(token, &proposal, by);
            if !proposal.stage().approver().is_some_and(signed) {
                return Err(invalid_token());
            }
            return same_call(proposal.requests()).map(|()| Presented::Open(proposal));
        }
        match self.stored(scope, token.write_id()).await? {
            Some(row) if row.token_hash == Some(token.hash()) => {
                same_call(row.requests).map(|()| Presented::Spent(row.receipt))
            }
            Some(row) if row.token_hash.is_none() => Err(already(&row.receipt)),
            _ => Err(invalid_token()),
        }
    }

    /// Spends the token on disk, with its audit row. `present` is the action as the agent's scope
    /// allows it now. Gives `None` if the token was spent before.
    pub async fn redeem(
        self: &Arc<Self>,
        proposal: Arc<Proposal>,
        token: Token,
        present: Allowed<Action>,
    ) -> Result<Option<Confirmed<Action>>, Refusal> {
        self.change(move |book, db| {
            let approver = match proposal.stage() {
                Stage::Approved(by) if book.signer.accepts(&token, &proposal, &by) => by,
                Stage::Pending | Stage::Approved(_) => return Err(invalid_token()),
                stage if stage.has_run() => return Ok(None),
                _ => return Err(already(&proposal.receipt())),
            };
            still_valid(&proposal)?;
            book.not_paused()?;
            if *present != proposal.action {
                let message =
                    "The device, scene or script has changed since the preview. Propose it again.";
                return Err(Refusal::new(Code::Conflict, message));
            }
            let stage = Stage::Running(approver);
            book.save(db, &proposal, &stage)?;
            proposal.enter(stage);
            Ok(Some(Confirmed { action: proposal.action.clone() }))
        })
        .await
    }

    /// Records what a running write was seen to do.
    pub async fn finish(
        self: &Arc<Self>,
        proposal: Arc<Proposal>,
        status: Status,
        message: String,
        results: Vec<StepResult>,
    ) {
        self.change(move |book, db| {
            if let Stage::Running(by) = proposal.stage() {
                book.end(db, &proposal, Some(by), proposal.receipt_with(status, &message, results));
            }
        })
        .await;
    }

    /// An open write of this agent. Another agent's looks like none, as does one now out of scope.
    pub fn own(&self, scope: &Scope, id: &str) -> Option<Arc<Proposal>> {
        self.open.lock().get(id).cloned().filter(|open| {
            let shelf = open.action.errand.as_ref().map(Errand::shelf);
            open.caller.name() == scope.caller().name()
                && scope.may_follow(shelf, open.action.realms())
        })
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
                (row.agent, row.realms, row.receipt)
            }
        };
        approver.decides(&agent, realms).then_some((realms, receipt))
    }

    async fn stored(&self, scope: &Scope, id: &str) -> Result<Option<WriteRow>, StoreError> {
        let id = id.to_owned();
        let row = self.store.read(move |tx| tx.write_by_id(&id)).await?;
        Ok(row.filter(|row| {
            row.agent == scope.caller().name() && scope.may_follow(row.shelf, row.realms)
        }))
    }

    async fn change<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Self, &mut Db) -> T + Send + 'static,
    ) -> T {
        let book = self.clone();
        let change = move |db: &mut Db| {
            let result = job(&book, db);
            book.paused.send_modify(|_| ());
            result
        };
        self.store.run(change).await
    }

    fn on_refusal(
        &self,
        by: Option<&Approver>,
        what: &'static str,
    ) -> impl FnOnce(&Refusal) + use<'_> {
        let (approver, channel) =
            by.map(|by| (by.name().to_owned(), by.channel().to_owned())).unzip();
        move |refusal| {
            self.audit.count_refusal(
                Entry { approver, channel, ..Entry::default() },
                what,
                refusal.code,
            )
        }
    }

    pub fn not_paused(&self) -> Result<(), Refusal> {
        match *self.paused.borrow() {
            true => Err(Refusal::new(
                Code::WritesPaused,
                "The owner has paused all writes. Tell the user.",
            )),
            false => Ok(()),
        }
    }

    /// A write that this approver may still decide. One that is not theirs looks like none.
    fn undecided(
        &self,
        db: &mut Db,
        approver: Option<&Approver>,
        id: &str,
    ) -> Result<Arc<Proposal>, Refusal> {
        let theirs = |agent: &str, realm| approver.is_none_or(|by| by.decides(agent, realm));
        let open = self.open.lock().get(id).cloned();
        let Some(proposal) = open else {
            let row =
                db.read(|tx| tx.write_by_id(id))?.filter(|row| theirs(&row.agent, row.realms));
            return Err(row.map_or_else(no_such_write, |row| already(&row.receipt)));
        };
        if !theirs(proposal.caller.name(), proposal.action.realms()) {
            return Err(no_such_write());
        }
        if !proposal.stage().is_unspent() {
            return Err(already(&proposal.receipt()));
        }
        still_valid(&proposal).map(|()| proposal)
    }

    fn save(&self, db: &mut Db, proposal: &Proposal, stage: &Stage) -> Result<(), StoreError> {
        let survives =
            if matches!(stage, Stage::Running(_)) { Survives::PowerCut } else { Survives::Crash };
        let spent = stage
            .approver()
            .filter(|_| stage.has_run())
            .map(|by| self.signer.sign(proposal, by).hash());
        db.write(survives, |tx| records::save(tx, &self.audit, proposal, stage, spent))
    }

    /// A write ends even when the disk fails: a no must hold. It then stays in memory.
    fn end(&self, db: &mut Db, proposal: &Proposal, by: Option<Approver>, receipt: Receipt) {
        let stage = Stage::Ended(by, receipt);
        let saved = self.save(db, proposal, &stage);
        proposal.enter(stage);
        match saved {
            Ok(()) => drop(self.open.lock().remove(&proposal.id)),
            Err(error) => {
                tracing::error!("the end of write {} is not in the audit log: {error}", proposal.id)
            }
        }
    }

    fn strike(&self, db: &mut Db, proposal: &Proposal) {
        let agent = proposal.caller.name();
        if !proposal.caller.scope().is_ok_and(|scope| scope.is_rate_limited())
            || !self.strikes.lock().add(agent)
        {
            return;
        }
        let text = format!(
            "Ten requests by {agent} were denied or went unanswered. Its writes are paused for ten minutes."
        );
        let entry = Entry { agent: Some(agent.to_owned()), ..Event::WritesPaused.entry(&text) };
        if let Err(error) = db.write(Survives::Crash, |tx| self.audit.append(tx, entry)) {
            tracing::error!("the pause of {agent} is not in the audit log: {error}");
        }
        (self.tell)(Notice { approver: None, agent: Some(agent.to_owned()), text, veil: None });
    }
}

fn still_valid(proposal: &Proposal) -> Result<(), Refusal> {
    if proposal.is_due() || proposal.caller.scope().is_err() {
        return Err(Refusal::new(Code::Expired, "This request has expired. Nothing was done."));
    }
    Ok(())
}

fn already(receipt: &Receipt) -> Refusal {
    let code = if receipt.status == Status::Expired { Code::Expired } else { Code::Conflict };
    Refusal::new(
        code,
        format!("This request is already {}. {}", wire_name(&receipt.status), receipt.message),
    )
}

fn invalid_token() -> Refusal {
    let message = "This confirmation_token is not valid. Only a person's approval makes one: call \
                   again without it, and wait for their answer.";
    Refusal::new(Code::InvalidToken, message)
}

fn no_such_write() -> Refusal {
    Refusal::new(Code::NotFound, "No request has this confirmation_id.")
}
