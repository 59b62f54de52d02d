//! New events, and edits to the text of existing ones. An edit leaves every line alone that it has
//! no reason to change.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::expand::{self, Window};
use super::fields::{self, Author, Changes};
use super::lines::{self, Component, Item, Line};
use super::reschedule;
use super::rule::Budget;
use super::series::{self, Series};
use super::stamp::{self, Clock, DAY, Stamp};
use super::vtimezone;
use super::zones::{Zone, Zones};
use crate::model::{Code, Event, Extent, Refusal, When};

#[derive(Default)]
pub struct Patched {
    /// What the resource becomes. `None` if nothing is left of it.
    pub text: Option<String>,
    /// A new resource with the changed half of a series that is split.
    pub split_off: Option<String>,
    /// Added or separately changed occurrences that a new rule has no place for.
    pub dropped: usize,
}

pub fn create(changes: &Changes, when: When, author: &Author) -> Result<String, Refusal> {
    let head = [Line::new("VERSION", "2.0"), Line::new("PRODID", "-//Hearthgate//EN")];
    let mut draft = Draft::new(Component::new("VCALENDAR", head), author);
    draft.zone = changes.zone.clone();
    let mut event = Component::new("VEVENT", [Line::new("UID", author.new_uid)]);
    let start = draft.set_times(&mut event, when, changes.rule.is_some());
    if let Some(rule) = &changes.rule {
        let (line, first) = reschedule::new_rule(rule, &start, author.zone)?;
        if first != start.wall {
            return Err(Refusal::invalid(format!(
                "start is not a day on which this recurrence falls. The first one is {}: start there.",
                stamp::civil(first).date()
            )));
        }
        event.add(line);
    }
    changes.write(&mut event, author);
    draft.master = Some(event);
    Ok(draft.text(None))
}

pub fn update(
    text: &str,
    event: &Event,
    extent: Extent,
    changes: &Changes,
    author: &Author,
) -> Result<Patched, Refusal> {
    let mut draft = Draft::open(text, event, author)?;
    let original = draft.clone();
    draft.zone = changes.zone.clone();
    let mut patched = Patched::default();
    match (event.slot, draft.reach(event, extent)?) {
        (Some(slot), Extent::One) => draft.change_one(slot, changes)?,
        (Some(slot), Extent::Following) => {
            let mut rest = draft.clone();
            draft.end_before(slot)?;
            rest.begin_at(slot)?;
            let begun = rest.clone();
            patched.dropped = rest.change_all(event, changes)?;
            if rest.text(None) == begun.text(None) {
                return Err(no_change());
            }
            patched.split_off = Some(rest.text(None));
        }
        _ => patched.dropped = draft.change_all(event, changes)?,
    }
    let text = draft.text(Some(&original));
    if text == original.text(Some(&original)) {
        return Err(no_change());
    }
    Ok(Patched { text: Some(text), ..patched })
}

pub fn delete(
    text: &str,
    event: &Event,
    extent: Extent,
    author: &Author,
) -> Result<Patched, Refusal> {
    let mut draft = Draft::open(text, event, author)?;
    let original = draft.clone();
    match (event.slot, draft.reach(event, extent)?) {
        (Some(slot), Extent::One) => {
            draft.refuse_if_it_rules_others(slot)?;
            draft.overrides.retain(|(other, _)| *other != slot);
            if let (Some(master), Some(entry)) = (&mut draft.master, &draft.series.master) {
                master.add(entry.start.clock.line("EXDATE", entry.start.wall_of(slot)));
            }
        }
        (Some(slot), Extent::Following) => draft.end_before(slot)?,
        _ => (draft.master, draft.overrides) = (None, Vec::new()),
    }
    let text = draft.text(Some(&original));
    // Servers refuse a series without occurrences.
    let always = Window { start: -2000 * 366 * DAY, end: 8000 * 366 * DAY };
    let is_over = |series: &Series| {
        series
            .occurrences(always, author.zone, &mut Budget::default())
            .is_ok_and(|it| it.is_empty())
    };
    let left = series::parse(&text, "", &mut Zones::default()).unwrap_or_default();
    Ok(Patched { text: (!left.iter().all(is_over)).then_some(text), ..Patched::default() })
}

pub fn no_change() -> Refusal {
    Refusal::invalid(
        "There is nothing to change: the event already has what was given. Blank text is ignored; \
         to empty a field, name it in clear.",
    )
}

pub fn unsupported(why: &str) -> Refusal {
    Refusal::new(Code::Unsupported, format!("{why} Make this change in a calendar app."))
}

/// One resource, taken apart.
#[derive(Clone)]
pub(super) struct Draft<'a> {
    /// All but the events.
    frame: Component,
    pub master: Option<Component>,
    pub overrides: Vec<(i64, Component)>,
    /// As it was read.
    pub series: Arc<Series>,
    pub author: &'a Author<'a>,
    /// The one to repeat in, in place of its own or the household's.
    zone: Option<TimeZone>,
}

impl<'a> Draft<'a> {
    fn new(frame: Component, author: &'a Author) -> Self {
        Self {
            frame,
            master: None,
            overrides: Vec::new(),
            series: Arc::default(),
            author,
            zone: None,
        }
    }

    pub fn open(text: &str, event: &Event, author: &'a Author) -> Result<Self, Refusal> {
        let mut zones = Zones::default();
        let all = series::parse(text, "", &mut zones).unwrap_or_default();
        let series = match <[Series; 1]>::try_from(all) {
            Ok([series])
                if *series.uid == *event.uid && series.flaw.as_ref().is_none_or(|it| !it.hides) =>
            {
                series
            }
            _ => {
                return Err(unsupported(
                    "This event is stored in a form that cannot be edited safely.",
                ));
            }
        };
        let mut draft = Self::new(Component::new("VCALENDAR", []), author);
        let mut masters = 0;
        lines::walk(text, |item| match item {
            Item::Child(part) if part.name == "VEVENT" => {
                match part.first("RECURRENCE-ID").and_then(|line| Stamp::of(line, &mut zones)) {
                    Some(id) => {
                        let slot = series.master.as_ref().map_or(&id, |it| &it.start).slot_of(&id);
                        draft.overrides.push((slot, part));
                    }
                    None => (draft.master, masters) = (Some(part), masters + 1),
                }
            }
            item => draft.frame.items.push(item),
        });
        if masters > 1 {
            return Err(unsupported("This event is stored in several versions."));
        }
        // Without a UID an event is known by its title and start, so an edit would make it another.
        if draft.events().any(|it| it.text("UID").trim().is_empty()) {
            return Err(unsupported("This event is stored without a UID."));
        }
        Ok(Self { series: series.into(), ..draft })
    }

    /// The events that differ from those of `original` are marked as new versions.
    pub fn text(&self, original: Option<&Self>) -> String {
        let unchanged: BTreeSet<_> =
            original.into_iter().flat_map(Self::events).map(Component::written).collect();
        let mut whole = self.frame.clone();
        for mut event in self.events().cloned() {
            if !unchanged.contains(&event.written()) {
                fields::revise(&mut event, self.author);
            }
            whole.items.push(Item::Child(event));
        }
        whole.written()
    }

    fn events(&self) -> impl Iterator<Item = &Component> {
        self.master.iter().chain(self.overrides.iter().map(|(_, part)| part))
    }

    pub fn zones(&self) -> Zones {
        let mut zones = Zones::default();
        series::read_zones(&self.frame.written(), &mut zones);
        zones
    }

    /// "This and following" from the first occurrence is the whole series.
    fn reach(&self, event: &Event, extent: Extent) -> Result<Extent, Refusal> {
        let (Some(slot), Extent::Following) = (event.slot, extent) else { return Ok(extent) };
        let Some(master) = &self.series.master else {
            return Err(unsupported("Only single occurrences of this series are in the calendar."));
        };
        let walls = i64::MIN..=master.start.wall_of(slot) - 1;
        let earlier = self.series.slots(walls, &mut Budget::default());
        let is_first = earlier.is_ok_and(|slots| slots.keys().all(|it| self.series.excludes(*it)))
            && self.overrides.iter().all(|(it, _)| *it >= slot || self.series.excludes(*it));
        Ok(if is_first { Extent::Series } else { extent })
    }

    fn refuse_if_it_rules_others(&self, slot: i64) -> Result<(), Refusal> {
        if self.series.overrides.iter().any(|it| it.onward && it.slot == slot) {
            return Err(unsupported("This occurrence also sets how the later ones look."));
        }
        Ok(())
    }

    fn change_one(&mut self, slot: i64, changes: &Changes) -> Result<(), Refusal> {
        self.refuse_if_it_rules_others(slot)?;
        let known = self.overrides.iter().rposition(|(other, _)| *other == slot);
        let mut part = match known {
            Some(at) => self.overrides.remove(at).1,
            None => self.exception(slot)?,
        };
        let was = part.written();
        if let Some(when) = changes.when {
            self.set_times(&mut part, when, false);
        }
        changes.write(&mut part, self.author);
        if part.written() == was {
            return Err(no_change());
        }
        self.overrides.insert(known.unwrap_or(self.overrides.len()), (slot, part));
        Ok(())
    }

    /// A VEVENT that says of one occurrence just what the series says of it now.
    fn exception(&mut self, slot: i64) -> Result<Component, Refusal> {
        let series = self.series.clone();
        let gone = || unsupported("This occurrence cannot be found in its series.");
        let (master, mut part) =
            series.master.as_ref().zip(self.master.clone()).ok_or_else(gone)?;
        let clock = &master.start.clock;
        let wall = master.start.wall_of(slot);
        let (mut entry, mut shift) = (master, 0);
        if let Some(ruling) = series.overrides.iter().rfind(|it| it.onward && it.slot < slot) {
            part = self.overrides.iter().find(|it| it.0 == ruling.slot).ok_or_else(gone)?.1.clone();
            (entry, shift) =
                (&ruling.entry, ruling.entry.start.wall - clock.slot_wall(ruling.slot));
        }
        let periods = series.repeats.iter().flat_map(|it| &it.added);
        let own = { periods }.find_map(|(other, own)| own.filter(|_| *other == slot));
        let length = own.map_or(entry.length, series::Length::Wall);
        reschedule::REPEATS.iter().for_each(|name| part.remove(name));
        part.set(clock.line("RECURRENCE-ID", wall));
        let when = expand::place(&entry.start.clock, wall + shift, length, self.author.zone);
        self.set_times(&mut part, when, false);
        Ok(part)
    }

    /// Keeps the event's own zone if it has one, and gives the new DTSTART.
    pub fn set_times(&mut self, event: &mut Component, when: When, repeats: bool) -> Stamp {
        let own = event.first("DTSTART").and_then(|line| Stamp::of(line, &mut self.zones()));
        let (start, end) = self.stamps(when, own.map(|it| it.clock), repeats);
        fields::set_times(event, &start.clock, start.wall, end.wall);
        start
    }

    pub fn stamps(&mut self, when: When, own: Option<Clock>, repeats: bool) -> (Stamp, Stamp) {
        let viewer = self.author.zone;
        let (start, end) = match when {
            When::Days { start, end } => {
                let day = |day| Stamp { wall: stamp::wall(day), clock: Clock::Date };
                return (day(start), day(end));
            }
            When::Times { start, end } => (start.as_second(), end.as_second()),
        };
        let clock = match (self.zone.clone().filter(|_| repeats), own.filter(|it| !it.is_date())) {
            (Some(named), own) => own
                .filter(|it| it.zone() == Some(&named))
                .unwrap_or_else(|| self.clock(&named, start)),
            (None, own) => own.unwrap_or_else(|| self.clock(viewer, start)),
        };
        // Local time cannot name the second pass through an hour that the clocks repeat.
        let is_plain = |instant| clock.instant(clock.wall(instant, viewer), viewer) == instant;
        let clock = if repeats || is_plain(start) && is_plain(end) { clock } else { Clock::Utc };
        let stamp = |instant| Stamp { wall: clock.wall(instant, viewer), clock: clock.clone() };
        (stamp(start), stamp(end))
    }

    fn clock(&mut self, zone: &TimeZone, from: i64) -> Clock {
        let Some(id) = zone.iana_name().filter(|id| *id != "UTC") else { return Clock::Utc };
        if !self.frame.children().any(|it| it.name == "VTIMEZONE" && it.text("TZID") == id) {
            self.frame.items.push(Item::Child(vtimezone::write(id, zone, from)));
        }
        Clock::Local(Arc::new(Zone { id: Some(id.into()), rules: Some(zone.clone()) }))
    }
}
