//! An event with all its repeats and exceptions, in the small form that is kept in memory.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::fields;
use super::lines::{self, Component, Item, Shape};
use super::rule::Rule;
use super::stamp::{self, Clock, DAY, Stamp};
use super::zones::Zones;
use crate::crypto;
use crate::model::{Details, Provenance, When, text};

/// Everything that has one UID.
#[derive(Default)]
pub struct Series {
    /// What its source finds it by, where the UID is not enough.
    pub resource: Box<str>,
    pub uid: Box<str>,
    /// As it is written, to be shown.
    pub rule: Option<Box<str>>,
    pub flaw: Option<Box<Flaw>>,
    pub(super) master: Option<Entry>,
    pub(super) repeats: Option<Box<Repeats>>,
    /// In the order of their slots.
    pub(super) overrides: Vec<Override>,
}

pub struct Flaw {
    /// Follows the event's title in a sentence.
    pub what: String,
    /// Whether occurrences may be missing.
    pub hides: bool,
}

/// One VEVENT.
pub(super) struct Entry {
    pub start: Stamp,
    pub length: Length,
    /// Shared by the occurrences that a source lists one by one.
    pub details: Arc<Details>,
    pub provenance: Provenance,
    sequence: i64,
}

#[derive(Clone, Copy)]
pub(super) enum Length {
    /// On the start's clock: a night shift ends at six, also when the clocks change.
    Wall(i64),
    Exact(i64),
}

#[derive(Default)]
pub(super) struct Repeats {
    pub rules: Vec<Rule>,
    pub excluding: Vec<Rule>,
    /// RDATE slots, each with its length if it has its own.
    pub added: Vec<(i64, Option<i64>)>,
    /// EXDATE slots, in order.
    pub excluded: Vec<i64>,
}

pub(super) struct Override {
    pub slot: i64,
    /// RANGE=THISANDFUTURE.
    pub onward: bool,
    pub entry: Entry,
    id: Option<Stamp>,
}

/// `None` if the text is not iCalendar. An event that cannot be read comes with its flaw, and
/// never costs the others.
pub fn parse(text: &str, resource: &str, zones: &mut Zones) -> Option<Vec<Series>> {
    let shape = read_zones(text, zones);
    let mut all: Vec<Series> = Vec::new();
    let mut by_uid = HashMap::new();
    lines::walk(text, |item| match item {
        Item::Child(event) if event.name == "VEVENT" => {
            let part = Series::of(&event, resource, zones);
            let at = *by_uid.entry(part.uid.clone()).or_insert(all.len());
            match all.get_mut(at) {
                Some(known) if !known.is_other_than(&part) => known.merge(part),
                Some(_) => {
                    let resource = format!("{resource}#{}", digest(&event)).into();
                    all.push(Series { resource, ..part });
                }
                None => all.push(part),
            }
        }
        _ => {}
    });
    all.iter_mut().for_each(Series::place_overrides);
    match shape {
        Shape::NotACalendar if all.is_empty() => return None,
        Shape::CutOff => all.push(Series::flawed("is cut off, with whatever came after it", true)),
        Shape::TooLarge => all
            .push(Series::flawed("is past the limit of 2 million lines, with all after it", true)),
        _ => {}
    }
    Some(all)
}

/// A definition may come after the events that use it.
pub(super) fn read_zones(text: &str, zones: &mut Zones) -> Shape {
    zones.next_calendar();
    lines::walk(text, |item| match item {
        Item::Child(zone) if zone.name == "VTIMEZONE" => zones.define(zone),
        Item::Line(line) if line.is("X-WR-TIMEZONE") => zones.set_home(line.text()),
        _ => {}
    })
}

/// An event without a UID is known by its title and start.
pub(super) fn uid(event: &Component) -> String {
    Some(event.text("UID").trim().to_owned())
        .filter(|uid| !uid.is_empty())
        .unwrap_or_else(|| digest(event))
}

fn digest(event: &Component) -> String {
    let marks = ["SUMMARY", "DTSTART", "DTEND", "LOCATION"].map(|name| event.text(name));
    crypto::encode(crypto::sha256(marks.join("\n"))).chars().take(16).collect()
}

impl Series {
    /// An event, or an occurrence of one, from a source that does its own expanding.
    pub fn placed(uid: &str, occurrence: Option<&str>, when: When, details: Details) -> Self {
        let names = (occurrence.unwrap_or_default(), uid, occurrence.map(|_| 0));
        Self::instance(names, when, details.into(), Provenance::default())
    }

    /// The same, with the resource, UID and slot that it has in its series.
    pub fn instance(
        (resource, uid, slot): (&str, &str, Option<i64>),
        when: When,
        details: Arc<Details>,
        provenance: Provenance,
    ) -> Self {
        let (clock, start, end) = match when {
            When::Days { start, end } => (Clock::Date, stamp::wall(start), stamp::wall(end)),
            When::Times { start, end } => (Clock::Utc, start.as_second(), end.as_second()),
        };
        let length = Length::Wall((end - start).max(0));
        let start = Stamp { wall: start, clock };
        let entry = Entry { start, length, details, provenance, sequence: 0 };
        let series = Self { uid: uid.into(), resource: resource.into(), ..Self::default() };
        match slot {
            Some(slot) => Self {
                overrides: vec![Override { slot, onward: false, entry, id: None }],
                ..series
            },
            None => Self { master: Some(entry), ..series },
        }
    }

    /// Gives an event that does not repeat its source's own id.
    pub fn known_as(mut self, id: &str) -> Self {
        if let Some(only) = self.master.as_mut().filter(|_| self.repeats.is_none()) {
            only.provenance.id = Some(id.into());
        }
        self
    }

    /// Stands for something in a calendar that could not be read.
    pub fn flawed(what: &str, hides: bool) -> Self {
        Self { flaw: Some(Box::new(Flaw { what: what.into(), hides })), ..Self::default() }
    }

    pub fn title(&self) -> Option<&str> {
        self.all_details().next().map(|details| details.title.as_str())
    }

    pub fn all_details(&self) -> impl Iterator<Item = &Details> {
        let entries = self.master.iter().chain(self.overrides.iter().map(|it| &it.entry));
        entries.map(|entry| &*entry.details)
    }

    fn of(event: &Component, resource: &str, zones: &mut Zones) -> Self {
        let mut series =
            Self { resource: resource.into(), uid: uid(event).into(), ..Self::default() };
        if let Err(what) = series.read(event, zones) {
            series.flaw = Some(Box::new(Flaw { what, hides: true }));
        }
        series
    }

    fn read(&mut self, event: &Component, zones: &mut Zones) -> Result<(), String> {
        let unreadable = |line: &lines::Line| {
            format!("has a {} that cannot be read ({})", line.name(), text::quoted(line.value()))
        };
        let mut stamp = |name| {
            let line = event.first(name).filter(|line| !line.value().trim().is_empty());
            line.map(|line| Stamp::of(line, zones).ok_or_else(|| unreadable(line))).transpose()
        };
        let id = stamp("RECURRENCE-ID")?;
        let Some(start) = stamp("DTSTART")?.or(id.clone()) else {
            self.flaw = Self::flawed("has no start", false).flaw;
            return Ok(());
        };
        if let Clock::Local(zone) = &start.clock
            && let (Some(id), None) = (&zone.id, &zone.rules)
        {
            let what = format!(
                "is in the unknown time zone {}, and was read as local time",
                text::quoted(id)
            );
            self.flaw = Some(Box::new(Flaw { what, hides: false }));
        }
        let usual = Length::Wall(if start.clock.is_date() { DAY } else { 0 });
        let length = match (stamp("DTEND"), event.first("DURATION")) {
            (Ok(Some(end)), _) => Ok(Length::between(&start, &end)),
            (Ok(None), Some(line)) => {
                stamp::duration(line.value()).map(Length::Wall).ok_or_else(|| unreadable(line))
            }
            (end, _) => end.map(|_| usual),
        };
        let length = length.unwrap_or_else(|what| {
            self.flaw = Self::flawed(&what, false).flaw;
            usual
        });
        let sequence = event.text("SEQUENCE").trim().parse().unwrap_or(0);
        let (details, provenance) = (fields::details(event).into(), fields::provenance(event));
        let entry = Entry { start: start.clone(), length, details, provenance, sequence };
        if let Some(line) = event.first("RECURRENCE-ID").filter(|_| id.is_some()) {
            let onward = line.parameter_is("RANGE", "THISANDFUTURE");
            self.overrides = vec![Override { slot: 0, onward, entry, id }];
            return Ok(());
        }
        self.master = Some(entry);

        let mut slots = |name| {
            let lists = event
                .all(name)
                .map(|line| Stamp::list(line, zones).ok_or_else(|| unreadable(line)));
            let stamps = lists.collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
            Ok::<Vec<_>, String>(stamps.map(|(it, length)| (start.slot_of(&it), length)).collect())
        };
        let rules = |name| {
            let texts = event.all(name).map(|line| line.value().trim()).filter(|it| !it.is_empty());
            let rules = texts.map(Rule::parse).collect::<Result<Vec<_>, _>>();
            rules.map_err(|why| format!("repeats by a rule that cannot be followed ({why})"))
        };
        let mut repeats = Repeats {
            rules: rules("RRULE")?,
            excluding: rules("EXRULE")?,
            added: slots("RDATE")?,
            excluded: slots("EXDATE")?.into_iter().map(|(slot, _)| slot).collect(),
        };
        repeats.excluded.sort_unstable();
        repeats.rules.shrink_to_fit();
        if !(repeats.rules.is_empty() && repeats.added.is_empty() && repeats.excluded.is_empty()) {
            self.rule = event.first("RRULE").map(|line| line.value().trim().into());
            self.repeats = Some(Box::new(repeats));
        }
        Ok(())
    }

    /// Careless feeds give one UID to several events. Versions of one event differ in SEQUENCE.
    fn is_other_than(&self, part: &Self) -> bool {
        self.master.as_ref().zip(part.master.as_ref()).is_some_and(|(a, b)| {
            a.sequence == b.sequence
                && (a.start.wall, &a.details.title) != (b.start.wall, &b.details.title)
        })
    }

    fn merge(&mut self, part: Self) {
        let sequence = |series: &Self| series.master.as_ref().map(|master| master.sequence);
        if sequence(&part) > sequence(self) {
            (self.master, self.repeats, self.rule) = (part.master, part.repeats, part.rule);
        }
        self.overrides.extend(part.overrides);
        self.flaw = self.flaw.take().or(part.flaw);
    }

    fn place_overrides(&mut self) {
        for it in &mut self.overrides {
            if let Some(id) = it.id.take() {
                it.slot = self.master.as_ref().map_or(&id, |master| &master.start).slot_of(&id);
            }
        }
        self.overrides.sort_by_key(|it| (it.slot, std::cmp::Reverse(it.entry.sequence)));
        self.overrides.dedup_by_key(|it| it.slot);
    }
}

impl Length {
    pub fn between(start: &Stamp, end: &Stamp) -> Self {
        match (start.clock.zone(), end.clock.zone()) {
            (Some(own), Some(other)) if own != other => {
                let instant = |it: &Stamp| it.clock.instant(it.wall, &TimeZone::UTC);
                Self::Exact(instant(end) - instant(start))
            }
            _ => Self::Wall(end.wall - start.wall),
        }
    }

    pub fn seconds(self) -> i64 {
        let (Self::Wall(seconds) | Self::Exact(seconds)) = self;
        seconds.max(0)
    }
}
