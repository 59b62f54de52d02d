//! From what an agent asks for to the exact change that a person is asked about.

mod destination;
mod undo;

use std::sync::Arc;

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::agenda::{self, Agenda, Open, all_in};
use super::finding::{self, Found, no_such_event};
use super::ical::{self, Author, Changes, DAY, Occurrence, Rule, Series, Window, Zones};
use super::{Calendars, Editing, Original, Timing, ids, preferred};
use crate::access::Allowed;
use crate::crypto;
use crate::model::{
    Change, Clash, Code, Details, Errand, Event, EventChange, Extent, Level, Realms, Refusal,
    Upload, When, text,
};
use crate::shelves::Desk;
use destination::destination;
pub use undo::undo;

/// How far a series is followed to look for clashes.
const CLASH_DAYS: i64 = 90;
/// How far the first occurrence of a new rule may lie from the event that was named.
const NEAR: i64 = 9 * 366 * DAY;
/// An event may begin this long ago and still be meant for now.
const JUST_NOW: i64 = 300;

pub struct Request {
    /// Its `when` and `zone` are worked out from the timing.
    pub changes: Changes,
    pub timing: Timing,
}

/// A change as it is being put together.
struct Plan<'a> {
    desk: &'a Desk,
    open: Open,
    change: EventChange,
    new_uid: String,
    /// Everything that the changed occurrences will belong to.
    result: Vec<Arc<Series>>,
}

pub async fn create(
    desk: &Desk,
    (account, calendar): (Option<&str>, Option<&str>),
    request: Request,
) -> Result<Allowed<Errand>, Refusal> {
    let Request { mut changes, timing } = request;
    let when = timing.when(None, &desk.zone)?;
    let mut plan = Plan::new(desk, destination(desk, account, calendar).await?, None, Extent::One)?;
    preferred::address_guests(desk, &plan.open, &mut changes)?;
    match timing.zone.filter(|_| changes.rule.is_some() && !when.is_all_day()) {
        zone if plan.open.calendar.editing == Editing::Text => changes.zone = zone,
        Some(zone) if zone != desk.zone => plan.change.cautions.push(format!(
            "This calendar repeats it by its own clock, not by that of {}.",
            zone.iana_name().unwrap_or_default()
        )),
        _ => {}
    }
    let text = ical::create(&changes, when, &plan.author())?;
    let resource = format!("{}.ics", plan.new_uid);
    plan.result = parsed(&text, &resource);
    plan.change.after = plan.resulting(Window::of(when, &desk.zone), |_| true);
    match plan.open.calendar.editing {
        Editing::Text => {
            plan.change.uploads = vec![Upload { resource, version: None, text: Some(text) }]
        }
        Editing::Fields { create: true, .. } => plain_fields_only(&changes)?,
        _ => return Err(plan.cannot("add")),
    }
    plan.finish(true).await
}

pub async fn update(
    desk: &Desk,
    id: &str,
    extent: Extent,
    request: Request,
) -> Result<Allowed<Errand>, Refusal> {
    let Request { mut changes, timing } = request;
    let (mut plan, before, original) = Plan::for_event(desk, id, extent).await?;
    preferred::address_guests(desk, &plan.open, &mut changes)?;
    let extent = plan.change.extent;
    let when = timing.when(Some(before.when), &desk.zone)?;
    changes.zone = timing.zone.filter(|_| extent != Extent::One || changes.rule.is_some());
    let is_new_clock = |zone: &TimeZone| match before.series.as_ref().map(|it| &it.zone) {
        Some(Some(_)) => before.other_zone(zone).is_some(),
        Some(None) => *zone != desk.zone && !when.is_all_day(),
        None => true,
    };
    let moves = when != before.when || changes.zone.as_ref().is_some_and(is_new_clock);
    changes.when = moves.then_some(when);
    changes
        .rule
        .take_if(|rule| rule.eq_ignore_ascii_case(before.rule.as_deref().unwrap_or_default()));
    if changes.rule.is_some() && before.slot.is_some() && extent == Extent::One {
        return Err(Refusal::invalid(
            "recurrence belongs to a series. Set applies_to to following or all.",
        ));
    }
    let is_guest = |address: &&String| {
        before.details.attendees.iter().any(|it| it.address.eq_ignore_ascii_case(address))
    };
    if let Some(stranger) = changes.uninvite.iter().find(|address| !is_guest(address)) {
        return Err(Refusal::invalid(format!(
            "{} is not one of this event's attendees.",
            text::quoted(stranger)
        )));
    }
    match (plan.open.calendar.editing, original) {
        (Editing::Text, Some(Original { text, version })) => {
            let patched = ical::update(&text, &before, extent, &changes, &plan.author())?;
            let uploads = &mut plan.change.uploads;
            // The new half goes first, so that a failure in between loses nothing.
            uploads.extend(patched.split_off.map(|text| Upload {
                resource: format!("{}.ics", plan.new_uid),
                version: None,
                text: Some(text),
            }));
            uploads.push(Upload { resource: before.resource.clone(), version, text: patched.text });
            if let Some(Upload { resource, text: Some(text), .. }) = uploads.first() {
                plan.result = parsed(text, resource);
            }
            let span = Window::of(when, &desk.zone);
            let is_it = |it: &Occurrence| {
                it.when == when
                    && (extent != Extent::One || before.slot.is_none() || it.slot == before.slot)
            };
            plan.change.after = plan.resulting(span, is_it).or_else(|| {
                changes.rule.as_ref()?;
                let next = plan.resulting(Window { end: span.end + NEAR, ..span }, |_| true);
                next.or_else(|| plan.resulting(span.widened(NEAR), |_| true))
            });
            if patched.dropped > 0 {
                let lost = format!(
                    "Occurrences that were added or changed one by one are lost: {}.",
                    patched.dropped
                );
                plan.change.cautions.push(lost);
            }
        }
        (Editing::Fields { update: true, .. }, _) => {
            plain_fields_only(&changes)?;
            // Home Assistant would restart the series at this occurrence, or miscount the rest.
            if extent != Extent::One || changes.rule.is_some() {
                let message = "In this calendar only one occurrence can be changed at a time, and not its recurrence. \
                               Delete the following ones and create a new series.";
                return Err(Refusal::new(Code::Unsupported, message));
            }
            let after =
                Event { when, details: changes.applied_to(&before.details), ..before.clone() };
            if after == before {
                return Err(ical::no_change());
            }
            plan.change.after = Some(after);
        }
        _ => return Err(plan.cannot("change")),
    }
    if plan.change.after.is_none() {
        let message = "The series cannot be given this time. Change this one occurrence, or give recurrence as well.";
        return Err(Refusal::new(Code::Unsupported, message));
    }
    plan.finish(changes.when.is_some() || changes.rule.is_some() || changes.free == Some(false))
        .await
}

pub async fn delete(desk: &Desk, id: &str, extent: Extent) -> Result<Allowed<Errand>, Refusal> {
    let (mut plan, before, original) = Plan::for_event(desk, id, extent).await?;
    match (plan.open.calendar.editing, original) {
        (Editing::Text, Some(Original { text, version })) => {
            let text = ical::delete(&text, &before, plan.change.extent, &plan.author())?.text;
            plan.change.uploads = vec![Upload { resource: before.resource, version, text }];
        }
        (Editing::Fields { delete: true, .. }, _) => {}
        _ => return Err(plan.cannot("delete")),
    }
    plan.finish(false).await
}

/// Today, if the change gives an event a start that has passed.
fn is_past_on(change: &EventChange, now: Timestamp) -> Option<Date> {
    let (zone, new) = (&change.zone, change.after.as_ref()?);
    let start = |it: &Event| Window::of(it.when, zone).start;
    let today = zone.to_datetime(now).date();
    let is_past = match new.when {
        When::Days { start, .. } => start < today,
        When::Times { .. } => start(new) < now.as_second() - JUST_NOW,
    };
    (is_past && change.before.as_ref().map(start) != Some(start(new))).then_some(today)
}

fn plain_fields_only(changes: &Changes) -> Result<(), Refusal> {
    if changes.invite.is_empty() && changes.reminder.is_none() && changes.free != Some(true) {
        return Ok(());
    }
    Err(Refusal::new(
        Code::Unsupported,
        "This calendar cannot hold attendees, reminders or free time. Leave those out.",
    ))
}

pub(super) fn parsed(text: &str, resource: &str) -> Vec<Arc<Series>> {
    ical::parse(text, resource, &mut Zones::default()).into_iter().flatten().map(Arc::new).collect()
}

impl<'a> Plan<'a> {
    fn new(
        desk: &'a Desk,
        open: Open,
        before: Option<Event>,
        extent: Extent,
    ) -> Result<Self, Refusal> {
        if open.level < Level::Write {
            return Err(match open.grant.account.settings.is_writable() {
                true => Refusal::new(
                    Code::Forbidden,
                    format!("This agent may not write to {}.", open.label()),
                ),
                false => Refusal::new(Code::Unsupported, format!("{} is read-only.", open.label())),
            });
        }
        let change = EventChange {
            id: String::new(),
            calendar: open.calendar.key.clone(),
            label: open.label(),
            zone: desk.zone.clone(),
            extent: if before.as_ref().is_some_and(|it| it.slot.is_some()) {
                extent
            } else {
                Extent::One
            },
            before,
            after: None,
            repeats: (None, None),
            series_title: None,
            is_past_on: None,
            clashes: Vec::new(),
            mailed: Vec::new(),
            cautions: Vec::new(),
            uploads: Vec::new(),
            originals: Vec::new(),
        };
        Ok(Self { desk, open, change, new_uid: crypto::random_id(26), result: Vec::new() })
    }

    /// With the event as it is at this moment: what was listed may be half a minute old.
    async fn for_event(
        desk: &'a Desk,
        id: &str,
        extent: Extent,
    ) -> Result<(Self, Event, Option<Original>), Refusal> {
        let Found { open, mut event, id, .. } = finding::find(desk, id).await?;
        let mut plan = Self::new(desk, open, Some(event.clone()), extent)?;
        let mut original = None;
        if plan.open.calendar.editing == Editing::Text {
            let stored = plan.open.grant.original(&plan.change.calendar, &event.resource).await?;
            let stored = stored.ok_or_else(|| match event.slot {
                Some(_) => Refusal::new(
                    Code::NotFound,
                    "Its series is gone, or this calendar holds only single occurrences of it.",
                ),
                None => no_such_event(),
            })?;
            if stored.version.is_none() {
                let message = "This server gives its events no ETag, so a change could overwrite someone else's.";
                return Err(Refusal::new(Code::Unsupported, message));
            }
            plan.result = parsed(&stored.text, &event.resource);
            let span = Window::of(event.when, &desk.zone);
            let is_it = |it: &Occurrence| (&*it.series.uid, it.slot) == (&event.uid, event.slot);
            let now =
                plan.resulting(span, is_it).or_else(|| plan.resulting(span.widened(NEAR), is_it));
            // An all-day exception to a series with times can be listed under another slot.
            let is_there =
                |it: &Occurrence| it.when == event.when && it.details.title == event.details.title;
            let now = now.or_else(|| plan.resulting(span, is_there));
            event = now.ok_or_else(no_such_event)?;
            plan.note_people();
            plan.result.clear();
            plan.change.originals.push((event.resource.clone(), stored.text.clone()));
            original = Some(stored);
        }
        (plan.change.id, plan.change.before) = (id, Some(event.clone()));
        Ok((plan, event, original))
    }

    fn author(&self) -> Author<'_> {
        let address = self.open.calendar.owner.as_deref();
        Author { address, zone: &self.desk.zone, now: Timestamp::now(), new_uid: &self.new_uid }
    }

    fn cannot(&self, deed: &str) -> Refusal {
        Refusal::new(
            Code::Unsupported,
            format!("{} does not let anyone {deed} events here.", self.change.label),
        )
    }

    fn resulting(&self, window: Window, wanted: impl Fn(&Occurrence) -> bool) -> Option<Event> {
        let all = all_in(&self.result, window.widened(1), &self.desk.zone);
        all.filter(wanted)
            .min_by_key(|it| (it.span.start - window.start).abs())
            .map(Occurrence::to_event)
    }

    /// A server that schedules may write to anyone in any part of a series that is uploaded.
    fn note_people(&mut self) {
        let all = self.result.iter().flat_map(|series| series.all_details());
        for guest in all.filter(|details| !details.attendees.is_empty()).flat_map(Details::people) {
            let mut known = self.change.mailed.iter().chain(&self.open.calendar.owner);
            if !known.any(|known| known.eq_ignore_ascii_case(&guest.address)) {
                self.change.mailed.push(guest.address.clone());
            }
        }
    }

    async fn finish(mut self, may_clash: bool) -> Result<Allowed<Errand>, Refusal> {
        self.note_people();
        let (zone, change) = (&self.desk.zone, &mut self.change);
        let words = |event: &Option<Event>| Rule::in_words(event.as_ref()?, zone);
        // An occurrence that is moved without its series at hand is no guide to the rule's days.
        let ruling = match (&change.before, &change.after) {
            (Some(_), Some(_)) if change.uploads.is_empty() => &change.before,
            _ => &change.after,
        };
        change.repeats = (words(&change.before), words(ruling));
        let named = change.before.as_ref().or(change.after.as_ref());
        let series =
            named.and_then(|it| it.series.as_ref()).filter(|_| change.extent != Extent::One);
        change.series_title = series.map(|it| it.title.clone());
        change.is_past_on = is_past_on(change, Timestamp::now());
        let grant = &self.open.grant;
        if let (None, Some(new), [_, ..]) = (&change.before, &change.after, &change.uploads[..]) {
            change.id = id_of(grant, &change.calendar, new, zone);
        }
        grant.source.vet(change).await.map_err(|fault| grant.account.link.report(fault))?;
        if change.id.is_empty() {
            // Such a source makes up its own names.
            grant.name().clone_into(&mut change.id);
        }
        let realms = if may_clash { self.note_clashes().await } else { Realms::default() };
        let names = agenda::names(&self.open.calendar);
        self.open.grant.errand(&names, realms, Change::Event(Box::new(self.change)))
    }

    /// Gives the realms whose titles the clashes show.
    async fn note_clashes(&mut self) -> Realms {
        let zone = &self.desk.zone;
        let Some(after) = self.change.after.clone().filter(|it| it.details.is_busy(None)) else {
            return Realms::default();
        };
        let mut window = Window::of(after.when, zone);
        let mut spans = vec![window];
        let is_one_of_many = self.change.extent == Extent::One
            && self.change.before.as_ref().is_some_and(|it| it.slot.is_some());
        if after.slot.is_some() && !is_one_of_many {
            window.end += CLASH_DAYS * DAY;
            spans.extend(all_in(&self.result, window, zone).map(|it| it.span));
        }
        let unchecked = "Not every calendar could be checked for clashes.".to_owned();
        let (before, calendar) = (self.change.before.clone(), self.change.calendar.clone());
        let account = self.open.grant.name().to_owned();
        let is_own = move |open: &Open, it: &Occurrence| {
            before.as_ref().is_some_and(|before| {
                (open.grant.name(), &open.calendar.key) == (&account, &calendar)
                    && *it.series.uid == before.uid
                    && (!is_one_of_many
                        || (it.slot, &*it.series.resource) == (before.slot, &before.resource))
            })
        };
        let found = async {
            let agenda = Agenda::read(self.desk, None, None, window.widened(1)).await?;
            agenda.counting(&self.open).expand(move |agenda| clashes(agenda, &spans, &is_own)).await
        };
        let (clashes, realms, is_whole) = found.await.unwrap_or_default();
        self.change.clashes = clashes;
        self.change.cautions.extend((!is_whole).then_some(unchecked));
        realms
    }
}

/// In order, with the realms whose titles they show, and whether every calendar could be checked.
fn clashes(
    agenda: &Agenda,
    spans: &[Window],
    is_own: &dyn Fn(&Open, &Occurrence) -> bool,
) -> (Vec<Clash>, Realms, bool) {
    let (mut clashes, mut realms) = (Vec::new(), Realms::default());
    let gaps = agenda.visit(
        |_, _| true,
        |open, it| {
            let overlaps =
                spans.iter().any(|span| it.span.start < span.end && span.start < it.span.end);
            if overlaps && open.is_busy(&it) && !is_own(open, &it) {
                let realm = open.realm.filter(|_| open.shows_details());
                realms = realm.map_or(realms, |realm| realms.with(realm));
                let title = realm.map(|_| it.details.title.chars().take(81).collect());
                clashes.push((it.span.start, Clash { title, when: it.when }));
            }
        },
    );
    clashes.sort_by_key(|(start, _)| *start);
    (clashes.into_iter().map(|(_, clash)| clash).collect(), realms, !gaps.incomplete)
}

pub(super) fn id_of(
    calendars: &Calendars,
    calendar: &str,
    event: &Event,
    zone: &TimeZone,
) -> String {
    let mark = ids::mark(&calendars.account, calendar, (&event.resource, &event.uid, event.slot));
    ids::event_id(&calendars.account, mark, Window::of(event.when, zone).start)
}
