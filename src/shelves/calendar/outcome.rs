//! Carrying out an approved change. The receipt says what was read back, not what the server answered.

use std::sync::Arc;

use serde_json::json;

use super::agenda::all_in;
use super::ical::{DAY, Occurrence, Series, Window};
use super::plan::{id_of, parsed};
use super::{Calendars, Miss, change_of};
use crate::confirm::Confirmed;
use crate::model::{
    Code, Deed, Details, Errand, Event, EventChange, Extent, Observed, Refusal, Status, StepResult,
    When,
};
use crate::shelves::read_back::read_back;

/// How far around the named occurrence a stored series is compared with the approved one.
const COMPARED: i64 = 2 * 366 * DAY;

enum Seen {
    /// With the event, unless it was deleted.
    AsApproved(Option<Box<Event>>),
    Otherwise,
}

impl Calendars {
    /// Fails if the event is no longer as it was previewed. Gives the UIDs near it, for a source
    /// that does not say which one a new event gets.
    pub(super) async fn check_unchanged(
        &self,
        change: &EventChange,
    ) -> Result<Vec<String>, Refusal> {
        let conflict = || {
            let message = "The event or its series was changed after this was proposed, elsewhere or by \
                           another write, so nothing was written. Read it again, and propose afresh.";
            Refusal::new(Code::Conflict, message)
        };
        for upload in &change.uploads {
            let stored = self.original(&change.calendar, &upload.resource).await?;
            if stored.and_then(|it| it.version) != upload.version {
                return Err(conflict());
            }
        }
        if !change.uploads.is_empty() {
            return Ok(Vec::new());
        }
        let near = self.near(change, change.before.as_ref().or(change.after.as_ref()), DAY).await?;
        if change.before.as_ref().is_some_and(|before| !near.contains(before)) {
            return Err(conflict());
        }
        Ok(near.into_iter().map(|event| event.uid).collect())
    }

    pub(super) async fn write_and_observe(&self, write: Confirmed<Errand>) -> StepResult {
        let id = write.action().change.described().targets().concat();
        let result = |status, sent, observed, note| StepResult {
            id: id.as_str().into(),
            status,
            sent,
            observed,
            note,
        };
        let failed =
            |sent, refusal: Refusal| result(Status::Failed, sent, None, Some(refusal.message));
        let change = match change_of(write.action()) {
            Ok(change) => change.clone(),
            Err(refusal) => return failed(false, refusal),
        };
        let known = match self.check_unchanged(&change).await {
            Ok(known) => known,
            Err(refusal) => return failed(false, refusal),
        };
        let doubt = match self.source.apply(write).await {
            Ok(()) => None,
            Err(Miss::NotSent(fault)) => return failed(false, self.account.link.report(fault)),
            Err(Miss::Refused(fault)) => return failed(true, self.account.link.report(fault)),
            Err(Miss::Uncertain(why)) => Some(why),
        };
        let look = || async {
            let seen = match change.uploads.is_empty() {
                true => self.look_in_list(&change, &known).await?,
                false => self.look_at_text(&change).await?,
            };
            let Seen::AsApproved(event) = seen else { return Ok(None) };
            Ok(Some(self.observed(&change, event.as_deref())))
        };
        match read_back("calendar", doubt.as_deref(), look).await {
            Ok(observed) => result(Status::Done, true, Some(observed), None),
            Err(note) => result(Status::Unknown, true, None, Some(note)),
        }
    }

    async fn look_at_text(&self, change: &EventChange) -> Result<Seen, Refusal> {
        let Some(named) = change.after.as_ref().or(change.before.as_ref()) else {
            return Ok(Seen::Otherwise);
        };
        let window = Window::of(named.when, &change.zone).widened(COMPARED);
        let outline = |series: &[Arc<Series>]| {
            let mut all: Vec<_> = all_in(series, window, &change.zone).collect();
            all.sort_by_key(|it| (it.span.start, it.slot));
            all.iter().map(|it| essence(it.when, it.details)).collect::<Vec<_>>()
        };
        let mut event = None;
        for upload in &change.uploads {
            match (self.original(&change.calendar, &upload.resource).await?, &upload.text) {
                (None, None) => {}
                (Some(stored), Some(sent)) => {
                    let name = self.source.lasting_name(&upload.resource);
                    let series = parsed(&stored.text, name.as_ref().unwrap_or(&upload.resource));
                    if stored.version == upload.version
                        || outline(&series) != outline(&parsed(sent, &upload.resource))
                    {
                        return Ok(Seen::Otherwise);
                    }
                    let is_it = |it: &Occurrence| {
                        let is_in_slot = change.extent != Extent::One || it.slot == named.slot;
                        change.after.is_some() && it.when == named.when && is_in_slot
                    };
                    event = event.or(all_in(&series, window, &change.zone)
                        .find(is_it)
                        .map(Occurrence::to_event));
                }
                // A source may go on serving an event from its bin.
                (Some(_), None) if change.after.is_none() && change.uploads.len() == 1 => {
                    return self.look_in_list(change, &[]).await;
                }
                _ => return Ok(Seen::Otherwise),
            }
        }
        let has_reminders = |it: &Event| {
            named.details.reminders.iter().all(|minutes| it.details.reminders.contains(minutes))
        };
        if change.after.is_some() && !event.as_ref().is_some_and(has_reminders) {
            return Ok(Seen::Otherwise);
        }
        Ok(Seen::AsApproved(event.map(Box::new)))
    }

    async fn look_in_list(&self, change: &EventChange, known: &[String]) -> Result<Seen, Refusal> {
        let is_target = |it: &Event| match (&change.before, change.extent) {
            (None, _) => !known.contains(&it.uid),
            (Some(before), _) if it.uid != before.uid => false,
            (Some(before), Extent::One) => it.resource == before.resource,
            (Some(before), Extent::Following) => {
                Window::of(it.when, &change.zone).start
                    >= Window::of(before.when, &change.zone).start
            }
            (Some(_), Extent::Series) => true,
        };
        let Some(after) = &change.after else {
            let near = self.near(change, change.before.as_ref(), 366 * DAY).await?;
            return Ok(if near.iter().any(is_target) {
                Seen::Otherwise
            } else {
                Seen::AsApproved(None)
            });
        };
        let wanted = essence(after.when, &after.details);
        let repeats =
            |it: &Event| change.before.is_some() || it.rule.is_some() == after.rule.is_some();
        let mut near = self.near(change, Some(after), DAY).await?.into_iter();
        let found =
            near.find(|it| is_target(it) && repeats(it) && essence(it.when, &it.details) == wanted);
        Ok(found.map_or(Seen::Otherwise, |event| Seen::AsApproved(Some(event.into()))))
    }

    async fn near(
        &self,
        change: &EventChange,
        event: Option<&Event>,
        reach: i64,
    ) -> Result<Vec<Event>, Refusal> {
        let Some(event) = event else { return Ok(Vec::new()) };
        let window = Window::of(event.when, &change.zone).widened(reach);
        let reading = self.read(&change.calendar, window).await?;
        Ok(all_in(&reading.series, window, &change.zone).map(Occurrence::to_event).collect())
    }

    fn observed(&self, change: &EventChange, event: Option<&Event>) -> Observed {
        let state = match change.deed() {
            Deed::Create => "created",
            Deed::Update => "updated",
            Deed::Delete => "deleted",
        };
        let gone = change.before.as_ref().map_or(json!({}), |was| json!({ "uid": was.uid }));
        let values = event.map_or(gone, |event| {
            let (start, end) = event.when.shown(&change.zone);
            json!({
                "id": id_of(self, &change.calendar, event, &change.zone),
                "uid": event.uid,
                "title": event.details.title,
                "start": start,
                "end": end,
                "all_day": event.when.is_all_day(),
            })
        });
        Observed { state: state.into(), values }
    }
}

/// What a server must keep. It may change white space, and list the organizer as an attendee.
pub(super) fn essence(when: When, details: &Details) -> (When, bool, Vec<String>) {
    let organizer = details.organizer.as_ref().map(|it| it.address.to_lowercase());
    let guests = details.attendees.iter().map(|it| it.address.to_lowercase());
    let mut texts: Vec<_> = guests.filter(|it| Some(it) != organizer.as_ref()).collect();
    texts.sort();
    let fields = [&details.title, &details.location, &details.notes];
    texts.extend(fields.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")));
    (when, details.free, texts)
}
