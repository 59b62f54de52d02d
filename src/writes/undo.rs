//! The inverse of an agent's earlier write, as an action like any other.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Writes;
use super::execute::out_of_scope;
use crate::access::{Allowed, Scope};
use crate::confirm::Proposal;
use crate::model::{
    About, Action, Caveat, Change, Code, Errand, Origin, Reach, Receipt, Refusal, Shelf, Status,
    StepResult, Undoing, text,
};
use crate::shelves::{Desk, calendar, tasks};
use crate::store::{Trace, WriteRow};

const UNDOABLE: Duration = Duration::from_secs(24 * 60 * 60);
const WRITES_SEARCHED: u32 = 50;
const EVENTS_KEPT: usize = 64;
const HEADLINE: usize = 120;

/// The latest calendar changes, which hold each event as it was. They never reach the disk.
#[derive(Default)]
pub(super) struct Replaced(Mutex<VecDeque<Kept>>);

struct Kept {
    write_id: String,
    place: usize,
    errand: Errand,
    at: Instant,
}

impl Replaced {
    pub fn keep(&self, proposal: &Proposal) {
        let mut kept = self.0.lock();
        kept.retain(|it| it.at.elapsed() < UNDOABLE);
        for (place, part) in proposal.action.parts.iter().enumerate() {
            if let Some(errand) = part.errand().filter(|it| it.shelf() == Shelf::Calendar).cloned()
            {
                kept.push_front(Kept {
                    write_id: proposal.id.clone(),
                    place,
                    errand,
                    at: Instant::now(),
                });
            }
        }
        kept.truncate(EVENTS_KEPT);
    }

    fn find(&self, write_id: &str, place: usize) -> Option<Errand> {
        let kept = self.0.lock();
        kept.iter()
            .find(|it| it.write_id == write_id && it.place == place)
            .map(|it| it.errand.clone())
    }
}

impl Writes {
    /// With no `id`, of the last write that did something and has not been undone. So undoing again
    /// goes further back.
    pub async fn inverse(&self, desk: &Desk, id: Option<&str>) -> Result<Allowed<Action>, Refusal> {
        let scope = &desk.scope;
        let ((row, at), before_it) = self.to_undo(scope, id).await?;
        let WriteRow { receipt, traces, .. } = &row;
        let (mut parts, mut reverses, mut caveats) = (Vec::new(), Vec::new(), Vec::new());
        let earlier: Vec<_> =
            traces.parts.iter().filter_map(|part| part.earlier.as_ref()).collect();
        if let Some(steps) = self.home.restore(scope, &earlier, &mut caveats).await? {
            parts.push(steps);
            reverses.push(None);
        }
        for (place, part) in traces.parts.iter().enumerate().rev() {
            let own = receipt.of_part(place);
            if part.is_undone || part.earlier.is_some() || !may_have_acted(&own) {
                continue;
            }
            if let Some(errand) =
                self.reverse(desk, (part, place), &own, traces.is_undo, &mut caveats).await?
            {
                parts.push(Allowed::errand(errand));
                reverses.push(Some(place));
            }
        }
        if parts.is_empty() {
            return Err(nothing_to_undo(receipt, &caveats, before_it));
        }
        let whole = receipt.preview.lines().next().unwrap_or_default().trim_end_matches(['.', ':']);
        let what = text::shortened(whole, HEADLINE);
        let when = desk.zone.to_datetime(at).strftime("%a at %H:%M");
        let undoing = Undoing {
            write_id: receipt.confirmation_id.clone(),
            headline: format!("Undo what was done on {when} ({what}):"),
            reaches: traces.reaches.clone(),
            reverses,
            caveats,
            is_redo: traces.is_undo && !traces.is_redo,
        };
        scope.allow_together(parts, Origin::Undo(undoing.into())).ok_or_else(out_of_scope)
    }

    /// The write with its time, and the receipt of the one before it.
    async fn to_undo(
        &self,
        scope: &Scope,
        id: Option<&str>,
    ) -> Result<((WriteRow, Timestamp), Option<Receipt>), Refusal> {
        let is_open = |row: &WriteRow| {
            (!row.traces.is_undo || row.traces.is_redo)
                && !row.traces.is_undone
                && may_have_acted(&row.receipt)
        };
        let is_it = |row: &WriteRow| {
            id.map_or_else(|| is_open(row), |id| row.receipt.confirmation_id == id)
        };
        let mut rows = self.book.that_ran(scope, UNDOABLE, WRITES_SEARCHED).await?.into_iter();
        let Some(found) = rows.find(|(row, _)| is_it(row)) else {
            let which = if id.is_some() { "with this confirmation_id" } else { "to undo" };
            let message = format!(
                "This agent has no write {which} among the last {WRITES_SEARCHED} that ran in the past \
                 24 hours. One that still waits for an answer needs no undo: a person can deny it."
            );
            return Err(Refusal::new(Code::NotFound, message));
        };
        if !found.0.receipt.status.has_ended() {
            let message = "That write is still under way. Wait for its end with get_confirmation.";
            return Err(Refusal { retryable: true, ..Refusal::new(Code::Conflict, message) });
        }
        Ok((found, rows.find(|(row, _)| is_open(row)).map(|(row, _)| row.receipt)))
    }

    /// The errand that reverses a part with no devices to restore, or else a caveat on why not.
    async fn reverse(
        &self,
        desk: &Desk,
        (part, place): (&Trace, usize),
        own: &Receipt,
        was_undo: bool,
        caveats: &mut Vec<Caveat>,
    ) -> Result<Option<Allowed<Errand>>, Refusal> {
        let mut stays = |about, why: &str| {
            let what = if was_undo {
                String::new()
            } else {
                format!(" ({})", own.headline().trim_end_matches('.'))
            };
            caveats.push(Caveat::stays(about, format!("Cannot be undone{what}: {why}")));
            Ok(None)
        };
        let shelf = match part.reach {
            None => return Ok(None),
            Some(Reach::Shelf(shelf, _)) => shelf,
            Some(Reach::Home) => return stays(About::Other, "How its devices were is not known."),
            Some(Reach::Own(_)) => {
                return stays(
                    About::Other,
                    "Its own tool can replace it, and the panel can delete it.",
                );
            }
        };
        let done = self.replaced.find(&own.confirmation_id, place);
        let inverse = match (shelf, own.results.first()) {
            (Shelf::Mail, _) => {
                return stays(About::Shelf(shelf), "A sent mail cannot be taken back.");
            }
            // An undo may have added one occurrence, which its receipt does not tell from a series.
            (Shelf::Calendar, Some(result)) if done.is_some() || !was_undo => {
                calendar::undo(desk, done.as_ref(), result).await
            }
            (Shelf::Tasks, Some(StepResult { observed: Some(seen), .. })) => {
                tasks::undo(desk, seen).await
            }
            _ => return stays(About::Shelf(shelf), "What became of it is not known."),
        };
        let inverse = match inverse {
            Ok(inverse) => inverse,
            Err(refusal) if refusal.retryable => return Err(refusal),
            Err(refusal) => return stays(About::Shelf(shelf), &refusal.message),
        };
        if let Change::Event(change) = &done.as_ref().unwrap_or(&inverse).change
            && !change.mailed.is_empty()
        {
            let text = format!(
                "Invitations and notices that went to {} cannot be taken back.",
                text::listed(&change.mailed)
            );
            caveats.push(Caveat::stays(About::Shelf(Shelf::Mail), text));
        }
        Ok(Some(inverse))
    }
}

fn may_have_acted(receipt: &Receipt) -> bool {
    matches!(receipt.status, Status::Running | Status::Unknown)
        || receipt.all_results().any(|result| {
            result.sent && (result.status != Status::Failed || result.observed.is_some())
        })
}

fn nothing_to_undo(receipt: &Receipt, caveats: &[Caveat], before_it: Option<Receipt>) -> Refusal {
    let mut sentences: Vec<_> = caveats.iter().map(|caveat| caveat.text.clone()).collect();
    if sentences.is_empty() {
        let what = text::quoted(&receipt.headline());
        sentences.push(format!("Everything is already as it was before {what}."));
    }
    sentences.push("Nothing was proposed. Tell the user.".into());
    sentences.extend(before_it.map(|it| {
        format!(
            "The write before it was {}, with confirmation_id {}.",
            text::quoted(&it.headline()),
            it.confirmation_id
        )
    }));
    Refusal::new(Code::Unsupported, sentences.join(" "))
}
