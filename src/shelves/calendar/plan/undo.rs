//! The change that puts an event back as it was.

use super::{NEAR, Plan, Request, create, delete, parsed, update};
use crate::access::Allowed;
use crate::model::{
    Change, Code, Errand, Event, EventChange, Extent, Guest, Level, Refusal, StepResult, Upload,
    text,
};
use crate::shelves::Desk;
use crate::shelves::calendar::agenda::{Open, all_in};
use crate::shelves::calendar::ical::{self, Changes, DAY, Occurrence, Window};
use crate::shelves::calendar::outcome::essence;
use crate::shelves::calendar::{Calendars, Timing, change_of};

/// How far around the named occurrence a series is compared with what the write left.
const COMPARED: i64 = 2 * 366 * DAY;

/// `done` is the write itself, while it is still in memory. A refusal says why it cannot be undone.
pub async fn undo(
    desk: &Desk,
    done: Option<&Errand>,
    result: &StepResult,
) -> Result<Allowed<Errand>, Refusal> {
    let seen = result.observed.as_ref();
    let id = seen.and_then(|it| it.values.get("id")?.as_str()).unwrap_or(&result.id);
    let Some(done) = done else {
        return match seen {
            // What was added can be removed by its id alone.
            Some(seen) if seen.state == "created" => {
                delete(desk, id, Extent::Series).await.and_then(|inverse| {
                    let caution = "Whether it has changed since it was added is no longer known.";
                    cautioned(desk, inverse, Some(caution.into()))
                })
            }
            _ => Err(cannot("How the event was is not kept on disk, and is no longer in memory.")),
        };
    };
    let change = change_of(done)?;
    let inverse = match (&change.before, &change.after) {
        _ if !change.originals.is_empty() => {
            return upload_originals(desk, &done.account, change).await;
        }
        (None, _) => delete(desk, id, Extent::Series).await,
        (Some(before), Some(_)) => update(desk, id, Extent::One, as_it_was(before)).await,
        (Some(before), None) if before.slot.is_none() => {
            create(desk, (Some(&done.account), None), as_it_was(before)).await
        }
        (Some(_), None) => {
            Err(cannot("This calendar cannot put back what was deleted of a series."))
        }
    };
    let inverse = inverse.map_err(|refusal| match refusal.code {
        Code::NotFound => cannot("The event cannot be found in its calendar."),
        _ => refusal,
    })?;
    let caution = since(change.after.as_ref(), change_of(&inverse)?.before.as_ref());
    cautioned(desk, inverse, caution)
}

/// For a calendar that is edited as text, and so gets back all that it had.
async fn upload_originals(
    desk: &Desk,
    account: &str,
    done: &EventChange,
) -> Result<Allowed<Errand>, Refusal> {
    let grant = desk.account::<Calendars>(Some(account), Level::Write)?;
    let open = Open::all(&grant).await?.into_iter().find(|it| it.calendar.key == done.calendar);
    let open = open.ok_or_else(|| cannot("Its calendar is no longer there."))?;
    let mut plan = Plan::new(desk, open, None, Extent::One)?;
    let named = done.before.as_ref().or(done.after.as_ref()).ok_or_else(ical::no_change)?;
    let window = Window::of(named.when, &desk.zone).widened(COMPARED);
    let outline = |text: Option<&String>| {
        let series = text.map(|text| parsed(text, "")).unwrap_or_default();
        let mut all: Vec<_> = all_in(&series, window, &desk.zone).collect();
        all.sort_by_key(|it| (it.span.start, it.slot));
        all.iter()
            .map(|it| (essence(it.when, it.details), it.details.reminders.clone()))
            .collect::<Vec<_>>()
    };
    let (mut is_changed, mut is_back, mut restored) = (false, true, Vec::new());
    // In reverse, a series that was split is made whole before its new half goes.
    for Upload { resource, text: left, .. } in done.uploads.iter().rev() {
        let stored = grant.original(&done.calendar, resource).await?;
        let (now, version) = stored.map_or((None, None), |it| (Some(it.text), it.version));
        let earlier = done.originals.iter().find(|(it, _)| it == resource).map(|(_, text)| text);
        // A provider may add a reminder of its own, or keep only one.
        let essences = |text| outline(text).into_iter().map(|(essence, _)| essence);
        is_changed |= !essences(now.as_ref()).eq(essences(left.as_ref()));
        is_back &= outline(now.as_ref()) == outline(earlier);
        plan.result.extend(now.iter().flat_map(|text| parsed(text, resource)));
        restored.extend(earlier.iter().flat_map(|text| parsed(text, resource)));
        let latest = now.as_ref().or(left.as_ref()).map_or("", String::as_str);
        let text = earlier.map(|earlier| ical::restore(earlier, latest, &plan.author()));
        if now.is_some() || text.is_some() {
            plan.change.uploads.push(Upload { resource: resource.clone(), version, text });
        }
        plan.change.originals.extend(now.map(|text| (resource.clone(), text)));
    }
    if is_back {
        return Err(cannot("The event is already as it was."));
    }
    let now = done.after.as_ref().and_then(|after| {
        let is_it = |it: &Occurrence| {
            it.slot == after.slot && (*it.series.uid == after.uid || it.when == after.when)
        };
        plan.resulting(Window::of(after.when, &desk.zone).widened(NEAR), is_it)
    });
    plan.note_people();
    plan.result = restored;
    let change = &mut plan.change;
    if is_changed {
        let others = "Its series has changed since. Those changes are lost too.";
        change.cautions.push(since(done.after.as_ref(), now.as_ref()).unwrap_or(others.into()));
    }
    let rejoins = now.is_none()
        && named.slot.is_some()
        && change.uploads.iter().all(|it| it.version.is_some());
    if rejoins {
        change.cautions.push(match done.extent {
            Extent::One => "This puts one occurrence back into its series.".into(),
            _ => "This puts this occurrence and the later ones back into their series.".into(),
        });
    }
    (change.id, change.extent) = (done.id.clone(), done.extent);
    (change.before, change.after) = (now, done.before.clone());
    // The rest of its own series would pass for clashes.
    plan.finish(!rejoins).await
}

/// What someone else has done to the event that a write left.
fn since(left: Option<&Event>, now: Option<&Event>) -> Option<String> {
    let Some(now) = now else {
        return left.map(|_| "It has been deleted since. This brings it back.".into());
    };
    let (left, same) = (left?, |a: &str, b: &str| a.split_whitespace().eq(b.split_whitespace()));
    let (old, new) = (&left.details, &now.details);
    let is_known =
        |it: &Guest| old.people().any(|known| known.address.eq_ignore_ascii_case(&it.address));
    let kept = [
        ("time", left.when == now.when),
        ("title", same(&old.title, &new.title)),
        ("place", same(&old.location, &new.location)),
        ("notes", same(&old.notes, &new.notes)),
        (
            "guests",
            new.attendees.len() >= old.attendees.len() && new.attendees.iter().all(is_known),
        ),
    ];
    let changed =
        text::listed(kept.into_iter().filter(|(_, is_kept)| !is_kept).map(|(name, _)| name));
    (!changed.is_empty())
        .then(|| format!("It has changed since, in its {changed}. That change is lost too."))
}

fn cautioned(
    desk: &Desk,
    inverse: Allowed<Errand>,
    caution: Option<String>,
) -> Result<Allowed<Errand>, Refusal> {
    let mut errand = inverse.clone();
    if let Change::Event(change) = &mut errand.change {
        change.cautions.extend(caution);
    }
    desk.scope.allow_errand(errand).ok_or_else(|| cannot("This agent may no longer change it."))
}

fn as_it_was(event: &Event) -> Request {
    let changes = Changes {
        title: Some(event.details.title.clone()),
        location: Some(event.details.location.clone()),
        notes: Some(event.details.notes.clone()),
        ..Changes::default()
    };
    Request { changes, timing: Timing::exactly(event.when) }
}

fn cannot(why: &str) -> Refusal {
    Refusal::new(Code::Unsupported, why)
}
