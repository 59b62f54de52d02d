//! Agents repeat calls. A light that is turned on twice is on, but a mail is then sent twice.

use std::cell::Cell;
use std::time::Duration;

use super::PartCall;
use super::book::is_own_row;
use crate::access::Scope;
use crate::crypto::{self, Digest};
use crate::model::{Action, Errand, Part, Ran, Reach, Receipt, Shelf, Status, StepResult};
use crate::store::{StoreError, Trace, Tx, WriteRow};

pub const REMEMBERED: Duration = Duration::from_secs(15 * 60);

/// Equal for two errands that do the same.
pub(super) fn sameness(errand: &Errand) -> Digest {
    crypto::sha256(format!("{} {}", errand.account, errand.change.described().sameness()))
}

/// Whether both do the same, whatever ids and times were made up for each.
pub(super) fn is_same(one: &Action, other: &Action) -> bool {
    let is_same_part = |pair: (&Part, &Part)| match pair {
        (Part::Errand(one), Part::Errand(other)) => sameness(one) == sameness(other),
        (one, other) => one == other,
    };
    (&one.origin, one.parts.len()) == (&other.origin, other.parts.len())
        && one.parts.iter().zip(&other.parts).all(is_same_part)
}

/// Whether they have an errand in common.
pub(super) fn overlap(one: &Action, other: &Action) -> bool {
    other.errands().map(sameness).any(|digest| one.errands().any(|it| sameness(it) == digest))
}

/// One agent's writes that held an errand, and ran a moment ago. Oldest first.
pub(super) struct Recent<'a> {
    rows: Vec<WriteRow>,
    scope: &'a Scope,
}

impl<'a> Recent<'a> {
    /// Those that bear on this action.
    pub fn about(
        tx: &Tx,
        scope: &'a Scope,
        action: &Action,
        calls: &[PartCall],
    ) -> Result<Self, StoreError> {
        let digests: Vec<_> = action.errands().map(|errand| Some(sameness(errand))).collect();
        Self::read(tx, scope, &|row| {
            let stands_for_it = |part: &Part| matches!(part, Part::Ran(ran) if ran.receipt.confirmation_id == row.receipt.confirmation_id);
            action.parts.iter().any(stands_for_it)
                || row.traces.parts.iter().any(|part| {
                    digests.contains(&part.sameness)
                        || calls.iter().any(|it| part.request == Some(it.digest))
                })
        })
    }

    pub fn asked_by(tx: &Tx, scope: &'a Scope, call: Digest) -> Result<Option<Ran>, StoreError> {
        let is_it = |row: &WriteRow, part: &Trace| {
            part.request == Some(call) || row.requests.contains(&call)
        };
        let has_it = |row: &WriteRow| row.traces.parts.iter().any(|part| is_it(row, part));
        Ok(Self::read(tx, scope, &has_it)?.latest(is_it))
    }

    /// Holds no others than it must, so that memory does not grow with a busy quarter of an hour.
    fn read(
        tx: &Tx,
        scope: &'a Scope,
        is_wanted: &dyn Fn(&WriteRow) -> bool,
    ) -> Result<Self, StoreError> {
        let has_any = Cell::new(false);
        let keeps = |row: &WriteRow| {
            let is_wanted = is_wanted(row);
            has_any.set(has_any.get() || is_wanted);
            is_wanted || has_any.get() && row.traces.reaches.iter().any(can_change_again)
        };
        Ok(Self { rows: tx.recent_errands(scope.caller().name(), REMEMBERED, keeps)?, scope })
    }

    /// Takes out each errand that has run, or marks it as a repeat if its agent means it to be one.
    pub fn mark(&self, action: &mut Action, calls: &[PartCall]) {
        for (part, call) in action.parts.iter_mut().zip(calls) {
            let Part::Errand(errand) = part else { continue };
            let digest = Some(sameness(errand));
            match self.latest(|_, earlier| earlier.sameness == digest) {
                Some(ran) if !call.again => *part = Part::Ran(ran.into()),
                Some(_) => errand.repeats = true,
                // The same words, which have come to mean something else.
                None => {
                    errand.repeats = self.latest(|_, it| it.request == Some(call.digest)).is_some()
                }
            }
        }
    }

    /// If nothing of it is left to do: the receipt of the batch that did just this, or else that
    /// of its last part.
    pub fn whole_of(&self, action: &Action) -> Option<Receipt> {
        let ran = action.parts.iter().map(|part| match part {
            Part::Ran(ran) => Some(&ran.receipt),
            _ => None,
        });
        let receipts: Vec<_> = ran.collect::<Option<_>>()?;
        let did_just_this = |row: &&WriteRow| {
            row.receipt.steps.len() == receipts.len()
                && is_own_row(self.scope, row)
                && receipts.iter().all(|it| it.confirmation_id == row.receipt.confirmation_id)
        };
        match self.rows.iter().find(did_just_this) {
            Some(row) if action.is_listed() => Some(row.receipt.clone()),
            _ => receipts.into_iter().max_by_key(|it| it.status != Status::Done).cloned(),
        }
    }

    /// The latest errand that `is_same`, and that has or may have happened.
    fn latest(&self, is_same: impl Fn(&WriteRow, &Trace) -> bool) -> Option<Ran> {
        self.rows.iter().rev().find_map(|row| {
            row.traces.parts.iter().enumerate().find_map(|(place, part)| {
                let is_it = part.sameness.is_some() && is_same(row, part);
                let reach = part.reach.filter(|&reach| is_it && self.scope.may_follow(reach))?;
                let receipt = row.receipt.of_part(place);
                let ran = Ran { receipt, reach };
                matches!(ran.receipt.status, Status::Running | Status::Done | Status::Unknown)
                    .then_some(ran)
                    .filter(|ran| !self.is_overtaken(ran))
            })
        })
    }

    /// Whether a later write changed the same task or event. Once the milk is reopened, to tick it
    /// off is no repeat. Nor is it one to add an event that has been deleted.
    fn is_overtaken(&self, ran: &Ran) -> bool {
        let Ran { receipt, reach } = ran;
        let is_later = |row: &&WriteRow| row.receipt.confirmation_id != receipt.confirmation_id;
        let changes_it = |row: &WriteRow| {
            let parts = row.traces.parts.iter().enumerate();
            // A part with no reach only repeats an earlier receipt.
            let parts = parts.filter(|(_, part)| part.reach.is_some() && !part.is_undone);
            parts.flat_map(|(place, _)| row.receipt.of_part(place).results).any(|later| {
                later.status == Status::Done
                    && receipt.results.iter().any(|own| is_same_thing(own, &later))
            })
        };
        can_change_again(reach) && self.rows.iter().rev().take_while(is_later).any(changes_it)
    }
}

fn can_change_again(reach: &Reach) -> bool {
    matches!(reach, Reach::Shelf(Shelf::Tasks | Shelf::Calendar, _))
}

fn is_same_thing(earlier: &StepResult, later: &StepResult) -> bool {
    /// The rest of an event's id changes with its day.
    const MARK: usize = 12;
    fn seen<'a>(result: &'a StepResult, key: &str) -> Option<&'a str> {
        result.observed.as_ref()?.values.get(key)?.as_str()
    }
    let has_state =
        |it: &StepResult, state| it.observed.as_ref().is_some_and(|it| it.state == state);
    let mut ids = [Some(&*earlier.id), seen(earlier, "id")].into_iter().flatten();
    // A series can be deleted by the id of any of its occurrences.
    let is_gone = has_state(earlier, "created")
        && has_state(later, "deleted")
        && seen(earlier, "uid") == seen(later, "uid");
    is_gone || ids.any(|id| id.get(..MARK).is_some_and(|mark| later.id.starts_with(mark)))
}
