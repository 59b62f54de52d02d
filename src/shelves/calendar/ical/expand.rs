//! From a series to its occurrences. Every source's events come through here.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::rule::{Budget, Endless, MAX_OCCURRENCES, MAX_STEPS, Rule};
use super::series::{Entry, Length, Series};
use super::stamp::{self, Clock, DAY};
use crate::model::{Details, Event, Pattern, Provenance, When};

/// No two clocks are further apart than this.
const SLACK: i64 = 2 * DAY;

/// From one instant up to another, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub start: i64,
    pub end: i64,
}

impl Window {
    pub fn of(when: When, viewer: &TimeZone) -> Self {
        let midnight = |day| Clock::Date.instant(stamp::wall(day), viewer);
        match when {
            When::Days { start, end } => Self { start: midnight(start), end: midnight(end) },
            When::Times { start, end } => Self { start: start.as_second(), end: end.as_second() },
        }
    }

    pub fn widened(self, seconds: i64) -> Self {
        Self { start: self.start - seconds, end: self.end + seconds }
    }

    /// An event without length counts where it starts.
    pub fn shows(self, event: Self) -> bool {
        event.start < self.end && (event.end > self.start || event.start >= self.start)
    }

    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn timestamps(self) -> (Timestamp, Timestamp) {
        (stamp::timestamp(self.start), stamp::timestamp(self.end))
    }
}

#[derive(Clone, Copy)]
pub struct Occurrence<'a> {
    pub series: &'a Series,
    /// Its place in the series, which stays when it is moved. `None` if it does not repeat.
    pub slot: Option<i64>,
    pub when: When,
    pub span: Window,
    pub details: &'a Details,
    pub provenance: &'a Provenance,
}

impl Occurrence<'_> {
    pub fn to_event(self) -> Event {
        Event {
            resource: self.series.resource.to_string(),
            uid: self.series.uid.to_string(),
            slot: self.slot,
            when: self.when,
            details: self.details.clone(),
            rule: self.series.rule.as_deref().map(str::to_owned),
            series: self.slot.and_then(|_| self.series.pattern()),
        }
    }
}

impl Series {
    /// `None` from a source that lists the occurrences one by one.
    pub fn pattern(&self) -> Option<Box<Pattern>> {
        let Entry { start, details, .. } = self.master.as_ref()?;
        let written = if let Clock::Local(zone) = &start.clock { zone.id.as_deref() } else { None };
        let named =
            |zone: &TimeZone| Some((written.or(zone.iana_name())?.to_owned(), zone.clone()));
        let (title, zone) = (details.title.clone(), start.clock.zone().and_then(named));
        Some(Box::new(Pattern { title, start: stamp::civil(start.wall), zone }))
    }

    /// In no order. Dates and floating times are placed in the `viewer`'s zone.
    pub fn occurrences<'a>(
        &'a self,
        window: Window,
        viewer: &TimeZone,
        budget: &mut Budget,
    ) -> Result<Vec<Occurrence<'a>>, Endless> {
        let mut found = Vec::new();
        let near = |length: Length| window.start - length.seconds() - SLACK..=window.end + SLACK;
        let mut offer = |entry: &'a Entry, slot, wall, length| {
            if near(length).contains(&wall) {
                let when = place(&entry.start.clock, wall, length, viewer);
                let span = Window::of(when, viewer);
                if window.shows(span) {
                    found.push(Occurrence {
                        series: self,
                        slot,
                        when,
                        span,
                        details: &entry.details,
                        provenance: &entry.provenance,
                    });
                }
            }
        };
        for it in self.overrides.iter().filter(|it| !self.excludes(it.slot)) {
            offer(&it.entry, Some(it.slot), it.entry.start.wall, it.entry.length);
        }
        let Some(master) = &self.master else { return Ok(found) };
        if self.repeats.is_none() && self.overrides.is_empty() {
            offer(master, None, master.start.wall, master.length);
            return Ok(found);
        }
        // Each "this and future" override rules the slots up to the next one.
        let onward = self.overrides.iter().filter(|it| it.onward).map(|it| {
            (it.slot, &it.entry, it.entry.start.wall - master.start.clock.slot_wall(it.slot))
        });
        let mut stretches = std::iter::once((i64::MIN, master, 0)).chain(onward).peekable();
        let periods = self.repeats.iter().flat_map(|it| &it.added).filter_map(|(_, own)| *own);
        let longest = periods.max().unwrap_or(0);
        while let Some((first, entry, shift)) = stretches.next() {
            let stretch = first..stretches.peek().map_or(i64::MAX, |next| next.0);
            // In wall time the window needs only the slack of a clock change.
            let wall = |instant| entry.start.clock.wall(instant, viewer) - shift;
            let lead = entry.length.seconds().max(longest)
                + if entry.start.clock.is_date() { DAY } else { 0 };
            let walls = wall(window.start) - lead - 7200..=wall(window.end) + 7200;
            for (slot, (wall, own)) in self.slots(walls, budget)? {
                if stretch.contains(&slot) && !self.excludes(slot) && !self.is_overridden(slot) {
                    offer(entry, Some(slot), wall + shift, own.map_or(entry.length, Length::Wall));
                }
            }
        }
        Ok(found)
    }

    /// Roughly the most steps that [`Self::occurrences`] takes.
    pub fn effort(&self, window: Window) -> usize {
        let days = usize::try_from((window.end - window.start) / DAY).unwrap_or(0);
        let rules = self.repeats.iter().flat_map(|it| it.rules.iter().chain(&it.excluding));
        let age = self.master.as_ref().map_or(0, |it| (window.start - it.start.wall) / DAY);
        let steps = |rule: &Rule| match rule.count {
            _ if rule.is_within_a_day() => MAX_STEPS,
            Some(_) => days + usize::try_from(age).unwrap_or(0),
            None => days,
        };
        1 + self.overrides.len() + rules.map(steps).sum::<usize>()
    }

    /// The slots at these wall times, excluded dates among them, each with its wall time and the
    /// length that it may have of its own.
    pub(super) fn slots(
        &self,
        walls: RangeInclusive<i64>,
        budget: &mut Budget,
    ) -> Result<BTreeMap<i64, (i64, Option<i64>)>, Endless> {
        let mut slots = BTreeMap::new();
        let Some(Entry { start, .. }) = &self.master else { return Ok(slots) };
        let clock = &start.clock;
        let last = |rule: &Rule| rule.last_from(start);
        let rules = self.repeats.as_ref().map_or(&[][..], |it| &it.rules);
        if walls.contains(&start.wall)
            && (rules.is_empty() || rules.iter().any(|it| last(it) >= start.wall))
        {
            slots.insert(clock.slot(start.wall), (start.wall, None));
        }
        let Some(repeats) = &self.repeats else { return Ok(slots) };
        budget.spend_on(repeats.added.len() + repeats.rules.len() + repeats.excluding.len())?;
        let mut follow = |rule: &Rule| {
            let made =
                rule.walls(start.wall, *walls.start()..=last(rule).min(*walls.end()), budget)?;
            let made =
                made.into_iter().map(|it| if clock.is_date() { stamp::midnight(it) } else { it });
            Ok(made.map(|wall| (clock.slot(wall), (wall, None))))
        };
        for rule in rules {
            slots.extend(follow(rule)?);
            if slots.len() > MAX_OCCURRENCES + 1 {
                return Err(Endless);
            }
        }
        let added = repeats.added.iter().map(|(slot, own)| (*slot, (clock.slot_wall(*slot), *own)));
        slots.extend(added.filter(|(_, (wall, _))| walls.contains(wall)));
        for rule in &repeats.excluding {
            for (slot, _) in follow(rule)? {
                slots.remove(&slot);
            }
        }
        Ok(slots)
    }

    /// Whether its start, rules or added dates give this slot.
    pub(super) fn has(&self, slot: i64) -> bool {
        let near = self.slots(slot - SLACK..=slot + SLACK, &mut Budget::default());
        near.is_ok_and(|slots| slots.contains_key(&slot))
    }

    /// The RDATE slots that are not excluded.
    pub(super) fn added(&self) -> impl Iterator<Item = i64> {
        let slots = self.repeats.iter().flat_map(|it| &it.added).map(|(slot, _)| *slot);
        slots.filter(|slot| !self.excludes(*slot))
    }

    pub(super) fn excludes(&self, slot: i64) -> bool {
        self.repeats.as_ref().is_some_and(|it| it.excluded.binary_search(&slot).is_ok())
    }

    pub(super) fn is_overridden(&self, slot: i64) -> bool {
        self.overrides.binary_search_by_key(&slot, |it| it.slot).is_ok()
    }
}

pub(super) fn place(clock: &Clock, wall: i64, length: Length, viewer: &TimeZone) -> When {
    let seconds = length.seconds();
    if clock.is_date() {
        let date = |wall| stamp::civil(wall).date();
        return When::Days { start: date(wall), end: date(wall + seconds.max(1) + DAY - 1) };
    }
    let start = clock.instant(wall, viewer);
    let end = match length {
        // A start that the clock skipped has moved forward, perhaps past the end.
        Length::Wall(_) => Some(clock.instant(wall + seconds, viewer)).filter(|end| *end > start),
        Length::Exact(_) => None,
    };
    When::Times {
        start: stamp::timestamp(start),
        end: stamp::timestamp(end.unwrap_or(start + seconds)),
    }
}
