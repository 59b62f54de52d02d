//! The parts of a recurrence rule that choose days, and a rule in words.

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;

use super::expand::Window;
use super::reschedule::HORIZON;
use super::rule::{self, Budget, Period, Rule, WEEK};
use super::stamp::{self, Clock, DAY, Stamp};
use super::zones::Zone;
use crate::model::{Event, text};

/// A negative number counts from the end. An empty list allows every day.
#[derive(Clone, Default)]
pub struct Days {
    pub months: Box<[i16]>,
    pub weeks: Box<[i16]>,
    pub of_year: Box<[i16]>,
    pub of_month: Box<[i16]>,
    /// With 0 for every such weekday.
    pub of_week: Box<[(i16, Weekday)]>,
    pub week_start: Option<Weekday>,
}

impl Days {
    pub fn week_start(&self) -> Weekday {
        self.week_start.unwrap_or(Weekday::Monday)
    }

    /// What a rule leaves open is taken from the day on which its series starts.
    pub fn completed(&self, period: Period, start: Date) -> Self {
        let mut days = self.clone();
        let numbered = [&self.weeks, &self.of_year, &self.of_month];
        if self.of_week.is_empty() && numbered.iter().all(|list| list.is_empty()) {
            match period {
                WEEK => days.of_week = [(0, start.weekday())].into(),
                Period::Months(_) => days.of_month = [start.day().into()].into(),
                Period::Seconds(_) => {}
            }
            if period == Period::Months(12) && self.months.is_empty() {
                days.months = [start.month().into()].into();
            }
        }
        days
    }

    pub fn has(&self, period: Period, day: Date) -> bool {
        let in_month = || (i16::from(day.day()), i16::from(day.days_in_month()));
        let in_year = || (day.day_of_year(), day.days_in_year());
        let is_nth = |nth: i16| {
            let (number, total) = match period {
                Period::Seconds(_) => return true,
                Period::Months(12) if self.months.is_empty() => in_year(),
                Period::Months(_) => in_month(),
            };
            nth == 0 || nth == (number + 6) / 7 || nth == -((total - number) / 7 + 1)
        };
        allows(&self.months, || (day.month().into(), 12))
            && allows(&self.of_month, in_month)
            && allows(&self.of_year, in_year)
            && (self.of_week.is_empty()
                || self.of_week.iter().any(|(nth, it)| *it == day.weekday() && is_nth(*nth)))
            && allows(&self.weeks, || self.week_of(day))
    }

    /// Its number, and how many weeks its year has. A week is in the year of its fourth day.
    fn week_of(&self, day: Date) -> (i16, i16) {
        let fourth = day.saturating_add((3 - day.weekday().since(self.week_start())).days());
        let number = (fourth.day_of_year() + 6) / 7;
        (number, number + (fourth.days_in_year() - fourth.day_of_year()) / 7)
    }
}

fn allows(list: &[i16], place: impl FnOnce() -> (i16, i16)) -> bool {
    list.is_empty() || {
        let (number, total) = place();
        list.contains(&number) || list.contains(&(number - total - 1))
    }
}

impl Rule {
    /// "every 2 weeks on Monday, 5 times". A rule with parts that this cannot say is given as it is.
    pub fn in_words(event: &Event, viewer: &TimeZone) -> Option<String> {
        let text = event.rule.as_deref()?;
        let rule = Self::parse(text).ok();
        let mut words =
            rule.as_ref().and_then(|it| it.plainly(text)).unwrap_or_else(|| text.into());
        if let Some(rule) = rule.filter(|it| it.until.is_some()) {
            words += &rule.last_day(event, viewer).strftime(", until %-d %b %Y").to_string();
        }
        if let Some(zone) = event.other_zone(viewer) {
            words += &format!(", by the clock of {}", text::clip(zone, 80));
        }
        Some(words)
    }

    /// Of its last occurrence: UNTIL may name a day that the series does not reach.
    fn last_day(&self, event: &Event, viewer: &TimeZone) -> Date {
        let own = || Clock::Date.wall(Window::of(event.when, viewer).start, viewer);
        let start = event.series.as_ref().map_or_else(own, |it| stamp::wall(it.start));
        let zone = event.series.as_ref().and_then(|it| it.zone.as_ref()).map(|it| &it.1);
        let clock = match zone.or((!event.when.is_all_day()).then_some(viewer)) {
            Some(zone) => Clock::Local(Zone { id: None, rules: Some(zone.clone()) }.into()),
            None => Clock::Date,
        };
        let limit = self.last_from(&Stamp { wall: start, clock });
        let walls = self.walls(start, limit - HORIZON..=limit, &mut Budget::default());
        stamp::civil(walls.ok().and_then(|mut it| it.pop()).unwrap_or(limit)).date()
    }

    fn plainly(&self, text: &str) -> Option<String> {
        let plain = ["FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY", "WKST"];
        let unit = match self.period {
            _ if rule::parts(text).any(|(name, _)| !plain.contains(&name.as_str())) => return None,
            Period::Seconds(DAY) => "day",
            WEEK => "week",
            Period::Months(1) => "month",
            Period::Months(_) => "year",
            Period::Seconds(_) => return None,
        };
        let mut words = match self.interval {
            1 => format!("every {unit}"),
            interval => format!("every {interval} {unit}s"),
        };
        if !self.days.of_week.is_empty() {
            let days = self.days.of_week.iter().map(|(nth, day)| match nth {
                0 => format!("{day:?}"),
                -1 => format!("the last {day:?}"),
                1.. => format!("{day:?} number {nth}"),
                _ => format!("{day:?} number {} from the end", -nth),
            });
            words += &format!(" on {}", text::listed(days));
        }
        match (self.count, &self.until) {
            (Some(count), _) => words += &format!(", {count} times"),
            (None, None) => words += ", with no end",
            _ => {}
        }
        Some(words)
    }
}
