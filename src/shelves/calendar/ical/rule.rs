//! A recurrence rule (RFC 5545 §3.3.10), and the wall times that it gives.
//!
//! The work starts at the period that is asked for, so an old series costs no more than a new one.
//! Only an irregular rule with a COUNT is followed from its start.

use std::ops::RangeInclusive;

use jiff::civil::{Date, Weekday};

use super::rule_days::Days;
use super::stamp::{self, Clock, DAY, Stamp};
use crate::model::text;

pub const WEEKDAYS: [(&str, Weekday); 7] = [
    ("MO", Weekday::Monday),
    ("TU", Weekday::Tuesday),
    ("WE", Weekday::Wednesday),
    ("TH", Weekday::Thursday),
    ("FR", Weekday::Friday),
    ("SA", Weekday::Saturday),
    ("SU", Weekday::Sunday),
];

/// For one rule: its occurrences in one span, and the days and times looked at to find them.
pub(super) const MAX_OCCURRENCES: usize = 10_000;
pub(super) const MAX_STEPS: usize = 500_000;

/// A rule gives too much, or takes too long to give anything.
#[derive(Debug)]
pub struct Endless;

/// The steps that all the rules of one request may take together.
pub struct Budget(usize);

impl Budget {
    pub(super) fn spend_on(&mut self, steps: usize) -> Result<(), Endless> {
        self.0 = self.0.checked_sub(steps).ok_or(Endless)?;
        Ok(())
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self(40 * MAX_STEPS)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Period {
    Seconds(i64),
    Months(i64),
}

#[derive(Clone)]
pub struct Rule {
    pub(super) period: Period,
    pub(super) interval: i64,
    pub(super) count: Option<usize>,
    pub(super) until: Option<Stamp>,
    pub(super) days: Days,
    /// BYHOUR, BYMINUTE and BYSECOND.
    times: [Box<[i16]>; 3],
    positions: Box<[i16]>,
}

pub(super) const WEEK: Period = Period::Seconds(7 * DAY);
const TIME_UNITS: [(i64, i64); 3] = [(3600, 24), (60, 60), (1, 60)];

/// The `NAME=value` parts of a rule, in capitals.
pub(super) fn parts(rule: &str) -> impl Iterator<Item = (String, String)> {
    rule.split(';').filter(|part| !part.trim().is_empty()).map(|part| {
        let (name, value) = part.split_once('=').unwrap_or((part, ""));
        (name.trim().to_ascii_uppercase(), value.trim().to_ascii_uppercase())
    })
}

pub(super) fn weekday(code: &str) -> Option<Weekday> {
    WEEKDAYS.iter().find(|(known, _)| *known == code).map(|(_, day)| *day)
}

impl Rule {
    /// The error names the part that is wrong.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut rule = Self {
            period: Period::Seconds(0),
            interval: 1,
            count: None,
            until: None,
            days: Days::default(),
            times: Default::default(),
            positions: Box::default(),
        };
        for (name, value) in parts(text).filter(|(name, _)| !name.starts_with("X-")) {
            rule.take(&name, &value).ok_or_else(|| {
                format!("{} is not valid", text::quoted(&format!("{name}={value}")))
            })?;
        }
        if rule.period == Period::Seconds(0) { Err("FREQ is missing".into()) } else { Ok(rule) }
    }

    fn take(&mut self, name: &str, value: &str) -> Option<()> {
        let items = || value.split(',').map(str::trim).filter(|item| !item.is_empty());
        let numbers = |min: i16, max: i16| {
            let valid = |number: &i16| (min..=max).contains(number) && (*number != 0 || min == 0);
            let list = items().map(|item| item.parse().ok().filter(valid));
            let mut list: Vec<i16> = list.collect::<Option<_>>()?;
            list.sort_unstable();
            list.dedup();
            Some(list.into_boxed_slice())
        };
        match name {
            "FREQ" => {
                self.period = match value {
                    "SECONDLY" => Period::Seconds(1),
                    "MINUTELY" => Period::Seconds(60),
                    "HOURLY" => Period::Seconds(3600),
                    "DAILY" => Period::Seconds(DAY),
                    "WEEKLY" => WEEK,
                    "MONTHLY" => Period::Months(1),
                    "YEARLY" => Period::Months(12),
                    _ => return None,
                }
            }
            "INTERVAL" => self.interval = value.parse::<u32>().ok().filter(|it| *it > 0)?.into(),
            // Some programs write -1 for "no end".
            "COUNT" => self.count = usize::try_from(value.parse::<i64>().ok()?).ok(),
            "UNTIL" => {
                self.until = Some(Stamp::parse(value, || super::Zones::default().clock(None))?)
            }
            "BYHOUR" => self.times[0] = numbers(0, 23)?,
            "BYMINUTE" => self.times[1] = numbers(0, 59)?,
            "BYSECOND" => self.times[2] = numbers(0, 59)?,
            "BYSETPOS" => self.positions = numbers(-366, 366)?,
            "BYMONTH" => self.days.months = numbers(1, 12)?,
            "BYWEEKNO" => self.days.weeks = numbers(-53, 53)?,
            "BYYEARDAY" => self.days.of_year = numbers(-366, 366)?,
            "BYMONTHDAY" => self.days.of_month = numbers(-31, 31)?,
            "BYDAY" => {
                let day = |item: &str| {
                    let (nth, code) = item.split_at_checked(item.len().checked_sub(2)?)?;
                    let nth: i16 = if nth.is_empty() { 0 } else { nth.parse().ok()? };
                    (-53..=53).contains(&nth).then_some((nth, weekday(code)?))
                };
                self.days.of_week = items().take(750).map(day).collect::<Option<_>>()?;
            }
            "WKST" => self.days.week_start = Some(weekday(value)?),
            "RSCALE" if value == "GREGORIAN" => {}
            "SKIP" if value == "OMIT" => {}
            _ => return None,
        }
        Some(())
    }

    pub fn is_within_a_day(&self) -> bool {
        matches!(self.period, Period::Seconds(seconds) if seconds < DAY)
            || self.times.iter().any(|list| list.len() > 1)
    }

    /// The last wall time that UNTIL allows. A date allows all of that day.
    pub(super) fn last(&self, wall_at: impl FnOnce(i64) -> i64) -> i64 {
        match &self.until {
            None => i64::MAX,
            Some(Stamp { wall, clock: Clock::Date }) => wall + DAY - 1,
            Some(Stamp { wall, clock: Clock::Utc }) => wall_at(*wall),
            Some(Stamp { wall, .. }) => *wall,
        }
    }

    /// The same for a series that starts at `start`.
    pub(super) fn last_from(&self, start: &Stamp) -> i64 {
        self.last(|instant| {
            if start.clock.is_date() {
                // Programs put the first or the last minute of a local day in UTC.
                let is_end = instant.rem_euclid(900) >= 840;
                return stamp::day_begun_at(instant + 60 * i64::from(is_end))
                    + if is_end { -1 } else { DAY - 1 };
            }
            let wall = start.clock.slot_wall(instant);
            // A start that the clocks skip has moved forward, perhaps past UNTIL.
            let usual = start.latest(wall);
            if start.clock.slot(usual) > instant { usual - 1 } else { wall }
        })
    }

    /// The wall times within `span`, in order, of a series that starts at `start`. UNTIL is the
    /// caller's to apply, who knows the zone.
    pub(super) fn walls(
        &self,
        start: i64,
        span: RangeInclusive<i64>,
        budget: &mut Budget,
    ) -> Result<Vec<i64>, Endless> {
        let (from, to) = (start.max(*span.start()), stamp::wall(Date::MAX).min(*span.end()));
        let mut found = Vec::new();
        if from > to {
            return Ok(found);
        }
        let floor = budget.0.saturating_sub(MAX_STEPS);
        let mut spend = |steps: usize| {
            budget.0 = budget.0.checked_sub(steps).filter(|left| *left >= floor).ok_or(Endless)?;
            Ok(())
        };
        let days = self.days.completed(self.period, stamp::civil(start).date());
        let times = self.times_within_period(start);
        spend(times.len())?;
        let can_skip = self.count.is_none() || self.is_once_a_period(&days, start);
        let mut index = if can_skip { self.index_at(start, from) } else { 0 };
        let mut counted = index as usize;
        if self.count.is_some_and(|count| counted >= count) {
            return Ok(found);
        }
        let mut bases = Vec::new();
        while let Some((first, length)) = self.nth_period(start, index).filter(|it| it.0 <= to) {
            index += 1;
            spend((length / DAY).max(1) as usize)?;
            bases.clear();
            let matches = |wall: &i64| days.has(self.period, stamp::civil(*wall).date());
            bases.extend((first..first + length).step_by(DAY as usize).filter(matches));
            if length < DAY && bases.is_empty() {
                index = index.max(self.index_at(start, stamp::midnight(first) + DAY));
            }
            bases.retain(|wall| self.allows_time(*wall));
            let total = bases.len() * times.len();
            spend(if self.positions.is_empty() { total } else { self.positions.len() })?;
            for at in self.chosen(total) {
                let parts = bases.get(at / times.len()).zip(times.get(at % times.len()));
                let Some(wall) = parts.map(|(base, time)| base + time).filter(|it| *it >= start)
                else {
                    continue;
                };
                if (from..=to).contains(&wall) {
                    found.push(wall);
                }
                counted += 1;
                if found.len() > MAX_OCCURRENCES {
                    return Err(Endless);
                }
                if Some(counted) == self.count {
                    return Ok(found);
                }
            }
        }
        Ok(found)
    }

    fn is_once_a_period(&self, days: &Days, start: i64) -> bool {
        let lists = [&days.months, &days.weeks, &days.of_year, &days.of_month, &self.positions];
        lists.into_iter().chain(&self.times).all(|list| list.is_empty())
            && match self.period {
                WEEK => *days.of_week == [(0, stamp::civil(start).weekday())],
                Period::Seconds(_) => days.of_week.is_empty(),
                Period::Months(_) => false,
            }
    }

    /// Where the period that holds `start` begins, in the period's own unit.
    fn origin(&self, start: i64) -> i64 {
        match self.period {
            WEEK => {
                let into_week = stamp::civil(start).weekday().since(self.days.week_start());
                stamp::midnight(start) - i64::from(into_week) * DAY
            }
            Period::Seconds(seconds) => start - start.rem_euclid(seconds),
            Period::Months(months) => month_number(start) - month_number(start).rem_euclid(months),
        }
    }

    /// The last period that begins at or before `wall`.
    fn index_at(&self, start: i64, wall: i64) -> i64 {
        let (at, unit) = match self.period {
            Period::Seconds(seconds) => (wall, seconds),
            Period::Months(months) => (month_number(wall), months),
        };
        (at - self.origin(start)) / (unit * self.interval)
    }

    /// Its first wall time, and its length.
    fn nth_period(&self, start: i64, index: i64) -> Option<(i64, i64)> {
        match self.period {
            Period::Seconds(unit) => {
                Some((self.origin(start) + index * unit * self.interval, unit))
            }
            Period::Months(unit) => {
                let month = self.origin(start) + index * unit * self.interval;
                let first =
                    Date::new((month / 12).try_into().ok()?, (month % 12 + 1) as i8, 1).ok()?;
                let days =
                    if unit == 1 { first.days_in_month().into() } else { first.days_in_year() };
                Some((stamp::wall(first), i64::from(days) * DAY))
            }
        }
    }

    fn is_longer_than(&self, unit: i64) -> bool {
        !matches!(self.period, Period::Seconds(seconds) if seconds <= unit)
    }

    /// A part that is shorter than the period adds times, as offsets from the day or the period.
    fn times_within_period(&self, start: i64) -> Vec<i64> {
        let mut times = vec![0];
        for (list, (unit, wrap)) in self.times.iter().zip(TIME_UNITS) {
            if self.is_longer_than(unit) {
                let own = list.is_empty().then(|| start.div_euclid(unit).rem_euclid(wrap));
                let values = || list.iter().map(|value| i64::from(*value)).chain(own);
                times = times
                    .iter()
                    .flat_map(|time| values().map(move |it| time + it * unit))
                    .collect();
            }
        }
        times
    }

    /// Any other part rules periods out.
    fn allows_time(&self, wall: i64) -> bool {
        self.times.iter().zip(TIME_UNITS).all(|(list, (unit, wrap))| {
            list.is_empty()
                || self.is_longer_than(unit)
                || list.contains(&(wall.div_euclid(unit).rem_euclid(wrap) as i16))
        })
    }

    /// Which of a period's `total` times BYSETPOS keeps.
    fn chosen(&self, total: usize) -> impl Iterator<Item = usize> {
        let index = |position: &i16| match usize::try_from(*position) {
            Ok(nth) => nth.checked_sub(1).filter(|index| *index < total),
            Err(_) => total.checked_sub(position.unsigned_abs().into()),
        };
        let mut picked: Vec<_> = self.positions.iter().filter_map(index).collect();
        picked.sort_unstable();
        picked.dedup();
        picked.into_iter().chain(0..if self.positions.is_empty() { total } else { 0 })
    }
}

fn month_number(wall: i64) -> i64 {
    let time = stamp::civil(wall);
    i64::from(time.year()) * 12 + i64::from(time.month()) - 1
}
