//! An event or series as plain values, for a source that stores fields but is edited as text.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::expand::{self, Window};
use super::fields;
use super::lines::{self, Component, Item, Line};
use super::reschedule::REPEATS;
use super::rule::{self, Budget, Rule};
use super::series::{self, Entry, Series};
use super::stamp::{self, Clock, DAY, Stamp};
use super::zones::Zones;
use crate::model::{Details, When};

const INVITED: &str = "X-HEARTHGATE-INVITED";

/// A single event, the first of a series, or one occurrence.
#[derive(Clone, PartialEq)]
pub struct Part {
    pub when: When,
    /// An IANA or Windows name. `None` for dates and for UTC.
    pub zone: Option<String>,
    pub details: Details,
}

#[derive(Clone)]
pub struct Outline {
    pub uid: String,
    pub master: Part,
    /// Someone else organises it.
    pub is_invitation: bool,
    /// Whole lines, such as "RRULE:FREQ=DAILY". Once it has been read, none is an EXDATE.
    pub rules: Vec<String>,
    /// By slot.
    pub excluded: BTreeSet<i64>,
    pub exceptions: BTreeMap<i64, Part>,
}

/// The rules of an IANA or Windows zone.
pub fn zone_named(name: &str) -> Option<TimeZone> {
    Zones::default().clock(Some(name)).zone().cloned()
}

/// The slot of an occurrence that is where its rule puts it.
pub fn slot_at(when: When) -> i64 {
    Window::of(when, &TimeZone::UTC).start
}

impl Part {
    pub fn rules(&self) -> TimeZone {
        self.zone.as_deref().and_then(zone_named).unwrap_or(TimeZone::UTC)
    }

    /// The day on which it starts, where it takes place.
    pub fn day(&self) -> Date {
        stamp::civil(self.wall(slot_at(self.when))).date()
    }

    fn clock(&self) -> Clock {
        let local = self.zone.as_deref().map(|name| Zones::default().clock(Some(name)));
        match self.when {
            When::Days { .. } => Clock::Date,
            When::Times { .. } => local.filter(|it| it.zone().is_some()).unwrap_or(Clock::Utc),
        }
    }

    fn wall(&self, slot: i64) -> i64 {
        self.clock().slot_wall(slot)
    }

    fn of(entry: &Entry) -> Self {
        let clock = &entry.start.clock;
        Self {
            when: expand::place(clock, entry.start.wall, entry.length, &TimeZone::UTC),
            zone: if let Clock::Local(zone) = clock { zone.id.clone() } else { None },
            details: Details::clone(&entry.details),
        }
    }

    fn vevent(&self, uid: &str, repeats: bool) -> Component {
        let (clock, span) = (self.clock(), Window::of(self.when, &TimeZone::UTC));
        // Local time cannot name the second pass through an hour that the clocks repeat.
        let is_plain = |instant| clock.slot(clock.slot_wall(instant)) == instant;
        let is_local = repeats || is_plain(span.start) && is_plain(span.end);
        let clock = if is_local { clock } else { Clock::Utc };
        let times = [("DTSTART", span.start), ("DTEND", span.end)];
        let times = times.map(|(name, instant)| clock.line(name, clock.slot_wall(instant)));
        let mut event =
            Component::new("VEVENT", [Line::with_text("UID", uid)].into_iter().chain(times));
        fields::describe(&mut event, &self.details);
        event
    }
}

impl Outline {
    pub fn text(&self) -> String {
        let mut master = self.master.vevent(&self.uid, self.repeats());
        for line in self.rules.iter().cloned().chain(self.exclusions()) {
            let (head, value) = line.split_once(':').unwrap_or_default();
            let line = Line::new(head, value);
            if REPEATS.iter().any(|name| line.is(name)) {
                master.add(line);
            }
        }
        if self.is_invitation {
            master.add(Line::new(INVITED, "TRUE"));
        }
        let (clock, mut whole) = (self.master.clock(), Component::new("VCALENDAR", []));
        whole.items.push(Item::Child(master));
        for (slot, part) in &self.exceptions {
            let mut event = part.vevent(&self.uid, false);
            event.add(clock.line("RECURRENCE-ID", clock.slot_wall(*slot)));
            whole.items.push(Item::Child(event));
        }
        whole.written()
    }

    /// `None` unless the text is one event or series, with nothing in it that cannot be read.
    pub fn read(text: &str) -> Option<Self> {
        let series = only(text).filter(|it| it.flaw.is_none())?;
        let (mut rules, mut is_invitation) = (Vec::new(), false);
        lines::walk(text, |item| {
            let Item::Child(event) = item else { return };
            if event.name == "VEVENT" && event.first("RECURRENCE-ID").is_none() {
                is_invitation = event.says(INVITED, "TRUE");
                let lines = ["RRULE", "RDATE", "EXRULE"].into_iter().flat_map(|it| event.all(it));
                rules.extend(lines.map(|line| format!("{}:{}", line.halves().0, line.value())));
            }
        });
        let kept = series.overrides.iter().filter(|it| !series.excludes(it.slot));
        Some(Self {
            uid: series.uid.to_string(),
            master: Part::of(series.master.as_ref()?),
            is_invitation,
            rules,
            excluded: series.repeats.iter().flat_map(|it| &it.excluded).copied().collect(),
            exceptions: kept.map(|it| (it.slot, Part::of(&it.entry))).collect(),
        })
    }

    pub fn repeats(&self) -> bool {
        !self.rules.is_empty()
    }

    /// As EXDATE lines.
    pub fn exclusions(&self) -> impl Iterator<Item = String> {
        let clock = self.master.clock();
        self.excluded.iter().map(move |slot| {
            let line = clock.line("EXDATE", clock.slot_wall(*slot));
            format!("{}:{}", line.halves().0, line.value())
        })
    }

    /// The parts of its RRULE, if it repeats by one and by nothing else.
    pub fn rule_parts(&self) -> Option<BTreeMap<String, String>> {
        self.only_rule().map(|rule| rule::parts(rule).collect())
    }

    /// The last day on which UNTIL lets an occurrence start.
    pub fn last_day(&self) -> Option<Date> {
        let rule = Rule::parse(self.only_rule()?).ok().filter(|it| it.until.is_some())?;
        let start =
            Stamp { wall: self.master.wall(slot_at(self.master.when)), clock: self.master.clock() };
        Some(stamp::civil(start.latest(rule.last_from(&start))).date())
    }

    fn only_rule(&self) -> Option<&str> {
        let [only] = &self.rules[..] else { return None };
        only.strip_prefix("RRULE:")
    }

    /// What takes place in this slot.
    pub fn at(&self, slot: i64) -> Option<Part> {
        let own = self.exceptions.get(&slot).cloned();
        own.or_else(|| self.usual(slot)).filter(|_| !self.excluded.contains(&slot))
    }

    /// What its rules alone put there.
    pub fn usual(&self, slot: i64) -> Option<Part> {
        let bare = Self {
            uid: self.uid.clone(),
            master: self.master.clone(),
            is_invitation: self.is_invitation,
            rules: self.rules.clone(),
            excluded: BTreeSet::new(),
            exceptions: BTreeMap::new(),
        };
        let near = bare.occurrences(Window { start: slot, end: slot }.widened(DAY));
        let (_, when) = near.into_iter().find(|(other, _)| *other == slot)?;
        Some(Part { when, ..bare.master })
    }

    /// Each one's slot and time.
    pub fn occurrences(&self, window: Window) -> Vec<(i64, When)> {
        let series = only(&self.text()).unwrap_or_default();
        let found = series.occurrences(window, &TimeZone::UTC, &mut Budget::default());
        found.into_iter().flatten().filter_map(|it| Some((it.slot?, it.when))).collect()
    }
}

fn only(text: &str) -> Option<Series> {
    let [series] = series::parse(text, "", &mut Zones::default())?.try_into().ok()?;
    Some(series)
}
