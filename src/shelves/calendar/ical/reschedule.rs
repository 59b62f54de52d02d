//! Edits that reach more than one occurrence: changing a whole series, and cutting one in two.
//!
//! Excluded, added and separately changed occurrences are named by their original start, so they
//! must move whenever the series does.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;

use super::fields::{self, Changes};
use super::lines::{Component, Line};
use super::patch::{Draft, unsupported};
use super::rule::{self, Budget, Rule, WEEKDAYS};
use super::series::{self, Length, Series};
use super::stamp::{self, Clock, DAY, Stamp};
use super::zones::Zones;
use crate::model::{Event, Refusal, When};

/// Long enough to meet 29 February twice.
pub(super) const HORIZON: i64 = 9 * 366 * DAY;
pub(super) const REPEATS: [&str; 4] = ["RRULE", "RDATE", "EXRULE", "EXDATE"];

/// The RRULE line for a rule that an agent gave, and its first wall time from `start` on.
pub(super) fn new_rule(
    text: &str,
    start: &Stamp,
    viewer: &TimeZone,
) -> Result<(Line, i64), Refusal> {
    let rule = Rule::checked(text)?;
    let last = match start.clock {
        Clock::Date => rule.last_from(start),
        _ => rule.last(|instant| start.clock.wall(instant, viewer)),
    };
    let span = start.wall..=last.min(start.wall + HORIZON);
    let walls = rule.walls(start.wall, span, &mut Budget::default()).unwrap_or_default();
    let first = *walls.first().ok_or_else(|| {
        Refusal::invalid(
            "This recurrence falls on no day from start on. Check its days and its UNTIL.",
        )
    })?;
    let until = rule.until.as_ref().map(|_| until(&start.clock, last));
    Ok((with_parts(text, &[("UNTIL", until)]), first))
}

impl Rule {
    /// A rule that is fit to be written.
    pub fn checked(text: &str) -> Result<Self, Refusal> {
        let wrong = |why: &str| {
            Refusal::invalid(format!(
                "recurrence: {why}. Give a rule such as FREQ=WEEKLY;BYDAY=MO;COUNT=10."
            ))
        };
        let rule = Self::parse(text).map_err(|why| wrong(&why))?;
        let names: Vec<_> = rule::parts(text).map(|(name, _)| name).collect();
        let has = |name: &str| names.iter().any(|it| it == name);
        if rule.is_within_a_day() {
            Err(wrong("an event can repeat at most once a day"))
        } else if has("COUNT")
            && (has("UNTIL") || rule.count.is_none_or(|it| it == 0 || it > 10_000))
        {
            Err(wrong("COUNT must be from 1 to 10000, and cannot go with UNTIL"))
        } else if names.iter().collect::<BTreeSet<_>>().len() < names.len()
            || names.iter().any(|it| it.starts_with("X-"))
        {
            Err(wrong("a part is given twice, or is not a standard one"))
        } else {
            Ok(rule)
        }
    }
}

/// UNTIL is a date for dates, floating for floating times, and otherwise in UTC.
fn until(clock: &Clock, wall: i64) -> String {
    match clock.zone() {
        Some(_) => Clock::Utc.value(clock.slot(wall)),
        None => clock.value(wall),
    }
}

/// A rule with some parts set or taken out.
pub(super) fn with_parts(rule: &str, changes: &[(&str, Option<String>)]) -> Line {
    let kept = rule::parts(rule).filter(|(name, _)| changes.iter().all(|(it, _)| it != name));
    let set = changes.iter().filter_map(|(name, value)| Some(((*name).to_owned(), value.clone()?)));
    let mut parts: Vec<_> =
        kept.chain(set).map(|(name, value)| format!("{name}={value}")).collect();
    parts.sort_by_key(|part| !part.starts_with("FREQ="));
    Line::new("RRULE", &parts.join(";").replace(' ', ""))
}

/// The same rule for a series that moves by `shift` seconds, and perhaps to another clock.
fn moved_rule(line: Line, old: &Stamp, new: &Clock, shift: i64) -> Line {
    let Ok(rule) = Rule::parse(line.value()) else { return line };
    let days = (stamp::midnight(old.wall + shift) - stamp::midnight(old.wall)) / DAY;
    let mut changes = Vec::new();
    if rule.until.is_some() {
        let last = rule.last_from(old);
        // Back to the last moment at which an occurrence could start.
        let last = if rule.is_within_a_day() { last } else { old.latest(last) };
        changes.push(("UNTIL", Some(until(new, last + shift))));
    }
    if rule.period == rule::WEEK && days % 7 != 0 && !rule.days.of_week.is_empty() {
        let code = |day: jiff::civil::Weekday| {
            WEEKDAYS.iter().find(|it| it.1 == day.wrapping_add(days)).map_or("", |it| it.0)
        };
        let codes: Vec<_> = rule.days.of_week.iter().map(|(_, day)| code(*day)).collect();
        changes.push(("BYDAY", Some(codes.join(","))));
        if rule.interval > 1 {
            changes.push(("WKST", Some(code(rule.days.week_start()).into())));
        }
    }
    if changes.is_empty() { line } else { with_parts(line.value(), &changes) }
}

/// Gives each RDATE and EXDATE the wall time that `change` makes of its slot, or drops it.
fn rewrite_dates(
    master: &mut Component,
    (start, new): (&Stamp, &Clock),
    zones: &mut Zones,
    change: impl Fn(i64) -> Option<i64>,
) {
    for name in ["RDATE", "EXDATE"] {
        master.rewrite(name, |line| {
            let stamps = Stamp::list(&line, zones).unwrap_or_default();
            let slots: Vec<_> =
                stamps.iter().map(|(it, length)| (start.slot_of(it), *length)).collect();
            let stays = |slot| change(slot) == Some(start.wall_of(slot));
            let is_same_clock =
                (new.is_date(), new.zone()) == (start.clock.is_date(), start.clock.zone());
            if is_same_clock && slots.iter().all(|(slot, _)| stays(*slot)) {
                return vec![line];
            }
            let rewritten = |(slot, length): (i64, Option<i64>)| {
                let line = new.line(name, change(slot)?);
                let (head, value) = line.halves();
                Some(match length.filter(|_| !new.is_date()) {
                    Some(seconds) => {
                        Line::new(&format!("{head};VALUE=PERIOD"), &format!("{value}/PT{seconds}S"))
                    }
                    None => line,
                })
            };
            slots.into_iter().filter_map(rewritten).collect()
        });
    }
}

impl Draft<'_> {
    /// Gives the number of added or separately changed occurrences that are lost.
    pub fn change_all(&mut self, event: &Event, changes: &Changes) -> Result<usize, Refusal> {
        let series = self.series.clone();
        let usual = series.master.as_ref().map_or(&event.details, |master| &*master.details);
        // The preview compares this occurrence alone, so it would show no change to the others.
        let own = &event.details;
        let texts = [
            (&changes.title, &own.title, &usual.title),
            (&changes.location, &own.location, &usual.location),
            (&changes.notes, &own.notes, &usual.notes),
        ];
        if texts.iter().any(|(new, own, usual)| new.as_ref() == Some(*own) && own != usual) {
            return Err(Refusal::invalid(
                "This occurrence differs from its series in that field. To change the series, name one that does not.",
            ));
        }
        for (slot, part) in &mut self.overrides {
            let is_named = Some(*slot) == event.slot;
            let inherited = changes.inherited(usual, &fields::details(part));
            if is_named { changes } else { &inherited }.write(part, self.author);
        }
        self.master.iter_mut().for_each(|master| changes.write(master, self.author));
        if let Some(when) = changes.when {
            self.move_all(event.slot, when, changes.rule.is_some())?;
        }
        match &changes.rule {
            Some(rule) => self.set_rule(rule, changes.when.unwrap_or(event.when)),
            None => Ok(0),
        }
    }

    /// The series as it stands now, with its master taken out of the draft, and that one's start.
    fn take_master(&mut self) -> Result<(Series, Component, Stamp), Refusal> {
        let series = self.current();
        let start = series.master.as_ref().map(|master| master.start.clone());
        match (self.master.take(), start) {
            (Some(master), Some(start)) if series.overrides.iter().all(|it| !it.onward) => {
                Ok((series, master, start))
            }
            (Some(_), Some(_)) => {
                Err(unsupported("This series changes its times part of the way through."))
            }
            _ => Err(unsupported("Only single occurrences of this series are in the calendar.")),
        }
    }

    fn current(&self) -> Series {
        let all = series::parse(&self.text(Some(self)), "", &mut Zones::default());
        all.and_then(|mut all| all.pop()).unwrap_or_default()
    }

    /// Moves the occurrence in `slot` to `when`, and all the others as far.
    fn move_all(&mut self, slot: Option<i64>, when: When, new_rule: bool) -> Result<(), Refusal> {
        let (old, mut master, start) = self.take_master()?;
        let Some(slot) = slot else {
            self.set_times(&mut master, when, new_rule);
            self.master = Some(master);
            return Ok(());
        };
        // It would be unclear how far the others are to move, and the preview would not show it.
        if old.overrides.iter().any(|it| it.slot == slot && start.slot_of(&it.entry.start) != slot)
        {
            return Err(Refusal::invalid(
                "This occurrence was moved on its own. To move the series, name one at its usual time.",
            ));
        }
        let (to, end) = self.stamps(when, Some(start.clock.clone()), true);
        let (clock, length) = (&to.clock, end.wall - to.wall);
        let shift = to.wall - start.clock.slot_wall(slot);
        let moved = |slot| start.wall_of(slot) + shift;
        let set_times =
            |part: &mut Component, wall| fields::set_times(part, clock, wall, wall + length);
        set_times(&mut master, start.wall + shift);
        master.rewrite("RRULE", |line| Some(moved_rule(line, &start, clock, shift)));
        rewrite_dates(&mut master, (&start, clock), &mut self.zones(), |slot| Some(moved(slot)));
        let usual = old.master.as_ref().map(|master| master.length.seconds());
        for (other, part) in &mut self.overrides {
            let on_time = old.overrides.iter().any(|it| {
                it.slot == *other
                    && start.slot_of(&it.entry.start) == it.slot
                    && Some(it.entry.length.seconds()) == usual
            });
            if on_time || *other == slot {
                set_times(part, moved(*other));
            }
            part.set(clock.line("RECURRENCE-ID", moved(*other)));
            *other = clock.slot(moved(*other));
        }
        self.master = Some(master);

        let starts = |series: &Series, shift: i64| {
            let span = start.wall + shift..=start.wall.max(to.wall) + HORIZON + shift;
            let slots = series.slots(span, &mut Budget::default()).ok()?;
            Some(slots.into_values().map(|(wall, _)| wall - shift).collect::<Vec<_>>())
        };
        if !new_rule && starts(&old, 0) != starts(&self.current(), shift) {
            return Err(Refusal::invalid(
                "The series' rule does not fit the new start. Give recurrence as well, with a rule that does.",
            ));
        }
        Ok(())
    }

    /// An empty rule leaves one event, at `when`.
    fn set_rule(&mut self, rule: &str, when: When) -> Result<usize, Refusal> {
        let (old, mut master, mut start) = self.take_master()?;
        let exceptions = self.overrides.len();
        if rule.is_empty() {
            REPEATS.iter().for_each(|name| master.remove(name));
            self.set_times(&mut master, when, false);
            (self.master, self.overrides) = (Some(master), Vec::new());
            return Ok(exceptions);
        }
        // A series in UTC would move by an hour whenever the household's clocks change.
        if old.repeats.is_none() && matches!(start.clock, Clock::Utc) {
            master.remove("DTSTART");
            start = self.set_times(&mut master, when, true);
        }
        let (line, first) = new_rule(rule, &start, self.author.zone)?;
        master.set(line);
        ["RDATE", "EXRULE"].iter().for_each(|name| master.remove(name));
        self.start_at(&mut master, first - start.wall);
        self.master = Some(master);
        let series = self.current();
        let mut lost: Vec<_> = old.added().chain(self.overrides.iter().map(|it| it.0)).collect();
        lost.sort_unstable();
        lost.dedup();
        lost.retain(|slot| !series.has(*slot));
        self.overrides.retain(|(slot, _)| lost.binary_search(slot).is_err());
        Ok(lost.len())
    }

    fn start_at(&self, master: &mut Component, later: i64) {
        let mut zones = self.zones();
        let start = master.first("DTSTART").and_then(|line| Stamp::of(line, &mut zones));
        for name in ["DTSTART", "DTEND"].into_iter().filter(|_| later != 0) {
            master.rewrite(name, |line| {
                let old = Stamp::of(&line, &mut zones)?;
                let start = start.as_ref().unwrap_or(&old);
                // A timed event that ends on a bare date would lose the hours of the move.
                let clock = if old.clock.is_date() { &start.clock } else { &old.clock };
                let wall = match Length::between(start, &old) {
                    Length::Wall(_) => old.wall + later,
                    Length::Exact(seconds) => {
                        clock.slot_wall(start.clock.slot(start.wall + later) + seconds)
                    }
                };
                Some(clock.line(name, wall))
            });
        }
    }

    pub fn end_before(&mut self, slot: i64) -> Result<(), Refusal> {
        let (series, mut master, start) = self.take_master()?;
        let wall = start.wall_of(slot);
        // DTSTART is always an occurrence, so one that is cut off gives way to an added date.
        let earliest = series.added().min().filter(|it| wall <= start.wall && *it < slot);
        let first = earliest.map_or(start.wall, |it| start.wall_of(it));
        self.start_at(&mut master, first - start.wall);
        master.rewrite("RRULE", |line| {
            let Ok(rule) = Rule::parse(line.value()) else { return Some(line) };
            let gives_nothing = |span| {
                rule.walls(start.wall, span, &mut Budget::default()).is_ok_and(|it| it.is_empty())
            };
            let ending = [("COUNT", None), ("UNTIL", Some(until(&start.clock, wall - 1)))];
            // Servers do not find a start whose rule gives nothing.
            if first < wall && gives_nothing(start.wall..=wall - 1) {
                None
            } else if gives_nothing(wall..=rule.last_from(&start)) {
                Some(line)
            } else {
                Some(with_parts(line.value(), &ending))
            }
        });
        self.keep(master, &start, |other| other < slot);
        if self.current().has(slot) {
            return Err(unsupported("This series cannot be ended at this occurrence."));
        }
        Ok(())
    }

    /// Makes this a series of its own, from `slot` on.
    pub fn begin_at(&mut self, slot: i64) -> Result<(), Refusal> {
        let (series, mut master, start) = self.take_master()?;
        let wall = start.clock.slot_wall(slot);
        let uneven = || unsupported("This series cannot be split at this occurrence.");
        match series.repeats.as_ref().map_or(&[][..], |it| &it.rules) {
            [] if wall < start.wall => master.add(start.clock.line("RDATE", start.wall)),
            [] => {}
            [rule] => {
                let from = if rule.count.is_some() { start.wall } else { wall };
                let so_far = rule.walls(start.wall, from..=wall, &mut Budget::default());
                let so_far =
                    so_far.ok().filter(|it| it.last() == Some(&wall)).ok_or_else(uneven)?;
                if let Some(count) = rule.count {
                    let left = [("COUNT", Some((count + 1 - so_far.len()).to_string()))];
                    master.rewrite("RRULE", |line| Some(with_parts(line.value(), &left)));
                }
            }
            _ => return Err(uneven()),
        }
        self.start_at(&mut master, wall - start.wall);
        self.keep(master, &start, |other| other >= slot);
        for part in self.master.iter_mut().chain(self.overrides.iter_mut().map(|(_, part)| part)) {
            part.set(Line::new("UID", self.author.new_uid));
        }
        Ok(())
    }

    fn keep(&mut self, mut master: Component, start: &Stamp, wanted: impl Fn(i64) -> bool) {
        let stay = |slot| wanted(slot).then(|| start.wall_of(slot));
        rewrite_dates(&mut master, (start, &start.clock), &mut self.zones(), stay);
        self.overrides.retain(|(slot, _)| wanted(*slot));
        self.master = Some(master);
    }
}
