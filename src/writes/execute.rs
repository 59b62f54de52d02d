//! Checks an approved action afresh, runs its parts once and in order, and sums up what was observed.

use std::sync::Arc;

use super::{Ledger, Writes};
use crate::access::{Allowed, Scope};
use crate::confirm::{self, Confirmed, ConfirmedPart, Outcome, Proposal, Token};
use crate::home::Home;
use crate::model::{Action, Code, Part, Refusal, Status, Step, StepResult, text};
use crate::shelves::Keeper;

/// Whoever reviewed a part, and so is the one to carry it out.
enum Doer {
    Home,
    Keeper(Arc<dyn Keeper>),
    Ledger(Arc<dyn Ledger>),
    Nobody,
}

impl Writes {
    /// Spends the token and sets the write going. A token that was spent before starts nothing.
    pub(super) async fn start(self, proposal: Arc<Proposal>, token: Token) -> Result<(), Refusal> {
        if proposal.stage().has_run() {
            return Ok(());
        }
        let scope = proposal.caller.scope()?;
        let (present, first) = match self.review_all(&scope, &proposal.action).await {
            Ok(ready) => ready,
            // The same token, presented twice at once, has just made the change.
            Err(_) if proposal.stage().has_run() => return Ok(()),
            Err(refusal) => return Err(refusal),
        };
        if let Some(write) = self.book.redeem(proposal.clone(), token, present).await? {
            self.running
                .clone()
                .spawn(async move { self.run(proposal, scope, write, first).await });
        }
        Ok(())
    }

    /// The action as the agent's scope allows it now, and who will carry out its first part.
    async fn review_all(
        &self,
        scope: &Scope,
        action: &Action,
    ) -> Result<(Allowed<Action>, Doer), Refusal> {
        let reviews = action.parts.iter().map(|part| self.review(scope, part));
        let (mut parts, mut first) = (Vec::new(), None);
        for (review, number) in futures::future::join_all(reviews).await.into_iter().zip(1..) {
            let (part, doer) =
                review.map_err(|it| if action.is_listed() { it.in_step(number) } else { it })?;
            parts.push(part);
            if !matches!(doer, Doer::Nobody) {
                first.get_or_insert(doer);
            }
        }
        let whole = scope.allow_together(parts, action.origin.clone()).ok_or_else(out_of_scope)?;
        Ok((whole, first.unwrap_or(Doer::Nobody)))
    }

    async fn review(&self, scope: &Scope, part: &Part) -> Result<(Allowed<Action>, Doer), Refusal> {
        let (present, doer) = match part {
            Part::Home(change) => (Some(self.home.review(scope, change).await?), Doer::Home),
            Part::Errand(errand) => {
                let ready = self.shelves.review(scope, errand).await?;
                (Some(ready.action), Doer::Keeper(ready.keeper))
            }
            Part::Edit(edit) => {
                let ledger =
                    self.ledgers.read().iter().find(|it| it.name() == edit.ledger).cloned();
                let ledger = ledger.ok_or_else(out_of_scope)?;
                ledger.review(scope, edit)?;
                (scope.allow_edit((**edit).clone()), Doer::Ledger(ledger))
            }
            Part::Ran(ran) => (scope.allow_ran((**ran).clone()), Doer::Nobody),
        };
        let present = present.ok_or_else(out_of_scope)?;
        match present.parts.first() == Some(part) {
            true => Ok((present, doer)),
            false => Err(confirm::changed_since_preview()),
        }
    }

    async fn run(
        &self,
        proposal: Arc<Proposal>,
        scope: Scope,
        write: Confirmed<Action>,
        first: Doer,
    ) {
        let (mut outcomes, mut first, mut halt) = (Vec::<Outcome>::new(), Some(first), None);
        for (part, write) in proposal.action.parts.iter().zip(write.into_parts()) {
            if let Part::Ran(ran) = part {
                outcomes.push(Outcome::of_ran(&ran.receipt));
                continue;
            }
            // Minutes can pass before a later part, so it is checked once more.
            let ready = match first.take() {
                Some(doer) => Ok((scope.clone(), doer)),
                None => match self.go_on(&proposal, &outcomes).await {
                    Ok(scope) => self.review(&scope, part).await.map(|(_, doer)| (scope, doer)),
                    Err(why) => {
                        halt = Some(why);
                        break;
                    }
                },
            };
            let outcome = match ready {
                Ok((scope, doer)) => self.carry_out(&proposal, &scope, part, (write, doer)).await,
                Err(refusal) => unsent(part, refusal),
            };
            // A silent lamp must not leave a door unlocked. But what follows an errand may rely on it.
            let holds_up = outcome.status == Status::Failed
                || outcome.status == Status::Unknown && !matches!(part, Part::Home(_));
            outcomes.push(outcome);
            if holds_up && proposal.action.undoing().is_none() {
                break;
            }
        }
        self.replaced.keep(&proposal);
        let summed_up = sum_up(&proposal.action, &outcomes, halt);
        self.book.finish(proposal, summed_up, outcomes).await;
    }

    /// The agent's present scope, or why the batch must end here.
    async fn go_on(
        &self,
        proposal: &Arc<Proposal>,
        so_far: &[Outcome],
    ) -> Result<Scope, &'static str> {
        if self.running.is_closed() {
            return Err("Hearthgate is stopping.");
        }
        self.book.not_paused().map_err(|_| "The owner paused all writes.")?;
        let scope = proposal.caller.scope().map_err(|_| "The agent's token was revoked.")?;
        let saved = self.book.advance(proposal.clone(), so_far.to_vec()).await;
        saved.map(|()| scope).map_err(|_| "The audit log could not be written.")
    }

    async fn carry_out(
        &self,
        proposal: &Proposal,
        scope: &Scope,
        part: &Part,
        pair: (ConfirmedPart, Doer),
    ) -> Outcome {
        let mut earlier = None;
        let results = match pair {
            (ConfirmedPart::Home(steps), Doer::Home) => {
                let snapshot = self.home.snapshot(scope, part.steps());
                let results = move_devices(&self.home, scope, steps).await;
                earlier = Some(self.home.earlier(snapshot, &results));
                results
            }
            (ConfirmedPart::Errand(errand), Doer::Keeper(keeper)) => {
                vec![keeper.carry_out(errand).await]
            }
            (ConfirmedPart::Edit(edit), Doer::Ledger(ledger)) => {
                let stage = proposal.stage();
                let approver = stage.approver().map_or("", |by| by.name());
                vec![ledger.carry_out(edit, proposal.caller.name(), approver).await]
            }
            _ => return unsent(part, out_of_scope()),
        };
        Outcome { status: worst(results.iter().map(|it| it.status)), results, earlier }
    }
}

fn unsent(part: &Part, refusal: Refusal) -> Outcome {
    let result = |id| StepResult::unsent(id, refusal.message.clone());
    let results = part.targets().into_iter().map(result).collect();
    Outcome { status: Status::Failed, results, earlier: None }
}

pub(super) fn out_of_scope() -> Refusal {
    Refusal::new(Code::Forbidden, "This agent may no longer do this.")
}

/// Devices go at once; the steps of one device go in order.
async fn move_devices(home: &Home, scope: &Scope, steps: Vec<Confirmed<Step>>) -> Vec<StepResult> {
    let mut by_device: Vec<Vec<Confirmed<Step>>> = Vec::new();
    for step in steps {
        let same_device = |steps: &&mut Vec<Confirmed<Step>>| {
            steps.iter().all(|other| other.action().device == step.action().device)
        };
        match by_device.last_mut().filter(same_device) {
            Some(steps) => steps.push(step),
            None => by_device.push(vec![step]),
        }
    }
    let runs = by_device.into_iter().map(|steps| in_order(home, scope, steps));
    futures::future::join_all(runs).await.into_iter().flatten().collect()
}

/// The result of the last step that ran. A step runs only if the one before it is done.
async fn in_order(home: &Home, scope: &Scope, steps: Vec<Confirmed<Step>>) -> Option<StepResult> {
    let mut last: Option<StepResult> = None;
    for step in steps {
        if let Some(stuck) = last.as_mut().filter(|result| result.status != Status::Done) {
            stuck.note.get_or_insert_default().push_str(" Its further steps were not sent.");
            break;
        }
        let result = home.carry_out(scope, step).await;
        last = Some(StepResult { sent: result.sent || last.is_some(), ..result });
    }
    last
}

fn worst(statuses: impl Iterator<Item = Status>) -> Status {
    let rank =
        |status: &Status| [Status::Unknown, Status::Failed].iter().position(|it| it == status);
    statuses.max_by_key(rank).unwrap_or(Status::Unknown)
}

/// `halt` is why a batch ended early, if no step of its own is the cause.
fn sum_up(action: &Action, outcomes: &[Outcome], halt: Option<&str>) -> (Status, String) {
    let status = worst(outcomes.iter().map(|it| it.status).chain(halt.map(|_| Status::Failed)));
    let left_out = text::listed(action.parts.iter().flat_map(Part::left_out));
    let except =
        format!("Done, except for {left_out}: left out, as unavailable or unable to do this.");
    let opening: &str = match (status, action.is_listed()) {
        (Status::Done, _) if !left_out.is_empty() => &except,
        (Status::Done, _) => "Done.",
        (Status::Failed, false) => "It failed.",
        (Status::Failed, true) => "Not all of it was done.",
        (_, false) => {
            "It is not known whether it worked. Do not say that it did, and do not repeat it unasked."
        }
        (_, true) => {
            "It is not known whether all of it worked. Do not say that it did, and do not repeat it unasked."
        }
    };
    let results: Vec<_> = outcomes.iter().flat_map(|outcome| &outcome.results).collect();
    let done = results.iter().filter(|result| result.status == Status::Done).count();
    let share = (status != Status::Done && done > 0 && !action.is_listed())
        .then(|| format!("{done} of {} devices did follow.", results.len()));
    // Beside a failure, what is said of a success would be taken for part of it.
    let noted = results.iter().filter(|it| status == Status::Done || it.status != Status::Done);
    let mut sentences = vec![opening];
    sentences.extend(halt);
    sentences.extend(noted.filter_map(|result| result.note.as_deref()).take(3));
    sentences.extend(share.as_deref());
    sentences.dedup();
    (status, sentences.join(" "))
}
