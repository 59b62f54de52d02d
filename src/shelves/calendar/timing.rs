//! An event's new time, from the start and end that an agent gave.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan};

use super::ical::{DAY, Window};
use super::times::{Moment, Typed, out_of_order};
use super::wording::is_bare_weekday;
use crate::model::{Refusal, Span, When};

const WHOLE_DAY: SignedDuration = SignedDuration::from_secs(DAY);

#[derive(Default)]
pub struct Timing {
    start: Option<Moment>,
    end: Option<Moment>,
    /// It is then counted from the start.
    ends_on_weekday: bool,
    all_day: Option<bool>,
    /// The zone that `start` names, in which a series is to repeat.
    pub(super) zone: Option<TimeZone>,
}

impl Timing {
    pub fn parse(
        (start, end): (Option<&str>, Option<&str>),
        all_day: Option<bool>,
        zone: &TimeZone,
    ) -> Result<Self, Refusal> {
        let ahead = |typed| match Moment::parse("start", typed, zone)? {
            // On a Saturday evening, "saturday 10:00" is next week's.
            Moment::Dated(it) if is_bare_weekday(typed) => {
                Ok::<_, Refusal>(Moment::Dated(it.first_after(Timestamp::now(), zone)))
            }
            other => Ok(other),
        };
        let named = start.and_then(|typed| Pieces::parse(typed).ok()?.to_time_zone().ok()?);
        // Beside a day, people differ on which midnight that is.
        let is_midnight = |typed: &str| ["24:00", "midnight"].contains(&&*typed.to_lowercase());
        let end = end.map(|typed| if is_midnight(typed) { "00:00" } else { typed });
        Ok(Self {
            start: start.map(ahead).transpose()?,
            end: end.map(|typed| Moment::parse("end", typed, zone)).transpose()?,
            ends_on_weekday: end.is_some_and(is_bare_weekday),
            all_day,
            zone: named.filter(|it| it.iana_name().is_some()),
        })
    }

    pub(super) fn exactly(when: When) -> Self {
        let [start, end] = edges(when).map(|it| Some(Moment::Dated(it)));
        Self { start, end, all_day: Some(when.is_all_day()), ..Self::default() }
    }

    /// What is not given stays as in `old`: its length, or its time of day.
    pub(super) fn when(&self, old: Option<When>, zone: &TimeZone) -> Result<When, Refusal> {
        let start = match (self.start, old.map(edges)) {
            (Some(start), Some([old, _])) => start.on(old.date(zone)),
            (Some(Moment::Dated(start)), None) | (None, Some([start, _])) => start,
            (_, None) => return Err(Refusal::invalid("start needs a day, as in tomorrow 09:30.")),
        };
        let ends_with_a_day = self.end.map_or(old.is_none_or(When::is_all_day), |it| {
            matches!(it, Moment::Dated(Typed::Day(_)))
        });
        let when = match self.all_day.unwrap_or(matches!(start, Typed::Day(_)) && ends_with_a_day) {
            true => self.days(start.date(zone), old, zone),
            false => self.times(start, old, zone)?,
        };
        let span = Window::of(when, zone);
        if span.end < span.start {
            return Err(out_of_order("end must not be before start.", span, zone));
        }
        Ok(when)
    }

    fn end_after(&self, start: Timestamp, zone: &TimeZone) -> Option<Moment> {
        let from = zone.to_datetime(start);
        self.end.map(|end| match end {
            // "Friday 22:00 to Friday 01:00" is a slip, to be refused, and not six days.
            Moment::Dated(Typed::Local(it))
                if self.ends_on_weekday
                    && it.weekday() == from.weekday()
                    && it.time() < from.time() =>
            {
                Moment::Dated(Typed::Local(from.date().to_datetime(it.time())))
            }
            Moment::Dated(it) if self.ends_on_weekday => Moment::Dated(it.first_after(start, zone)),
            other => other,
        })
    }

    fn days(&self, first: Date, old: Option<When>, zone: &TimeZone) -> When {
        let last = match self.end_after(Typed::Day(first).instant(zone), zone) {
            Some(end) => match end.on(first).on_the_calendar(zone) {
                end if end.date() == first => first,
                // Midnight is not part of the event, but 23:59 on a day includes that day.
                end => end.saturating_sub(1.second()).date(),
            },
            None => several_days(old, zone)
                .map_or(first, |(from, to)| first.saturating_add(to.duration_since(from))),
        };
        When::Days { start: first, end: last.saturating_add(1.day()) }
    }

    fn times(&self, typed: Typed, old: Option<When>, zone: &TimeZone) -> Result<When, Refusal> {
        let timed = |name: &str, it, old| match (it, old) {
            (Typed::Day(day), Some(Typed::Instant(old))) => {
                Typed::Local(day.to_datetime(zone.to_datetime(old).time())).exact(zone)
            }
            (Typed::Day(_), _) => Err(Refusal::invalid(format!(
                "{name} needs a time of day, unless the event is all-day."
            ))),
            _ => it.exact(zone),
        };
        let start = timed("start", typed, old.map(|it| edges(it)[0]))?;
        let keeps_its_days = !matches!(self.start, Some(Moment::Dated(_)));
        let last = several_days(old, zone).filter(|_| keeps_its_days).map(|(_, last)| last);
        let clock = self.zone.clone().or_else(|| foreign_offset(typed, zone));
        let clock = clock.as_ref().unwrap_or(zone);
        let end = match (self.end_after(start, zone), last) {
            (None, _) => as_long_as(old, start, zone),
            (Some(Moment::Dated(end @ Typed::Local(_))), _)
                if end.instant(clock) != end.instant(zone) =>
            {
                return Err(Refusal::invalid(
                    "start is in another zone, and end names none. Give end its zone or offset too.",
                ));
            }
            (Some(Moment::Dated(end)), _) => timed("end", end, old.map(|it| edges(it)[1]))?,
            (Some(Moment::Clock(time)), Some(last)) => {
                let days = i32::from(time == Time::midnight()).days();
                Typed::Local(last.saturating_add(days).to_datetime(time)).exact(zone)?
            }
            (Some(Moment::Clock(time)), None) => {
                let was_overnight = old.is_some_and(|it| is_overnight(it, zone));
                let end = ending_at(time, clock.to_datetime(start), was_overnight);
                Typed::Local(end).exact(clock)?
            }
        };
        Ok(When::Times { start, end })
    }
}

/// The clock of a time that was written with an offset other than the household's.
fn foreign_offset(typed: Typed, zone: &TimeZone) -> Option<TimeZone> {
    let Typed::Placed(written, at) = typed else { return None };
    let ahead = written.duration_since(TimeZone::UTC.to_datetime(at)).as_secs();
    let offset = Offset::from_seconds(ahead.try_into().ok()?).ok()?;
    (offset != zone.to_offset(at)).then(|| TimeZone::fixed(offset))
}

/// It passes midnight only for a night out or a night's stay. "11:00 to 1:00" is neither, so that
/// end stays before its start, and is refused.
fn ending_at(time: Time, start: DateTime, was_overnight: bool) -> DateTime {
    let end = start.date().to_datetime(time);
    let next = end.saturating_add(WHOLE_DAY);
    let is_a_night = next.duration_since(start) <= WHOLE_DAY / 2
        || (was_overnight || start.hour() >= 17) && time <= Time::constant(12, 0, 0, 0);
    if time == Time::midnight() || end < start && is_a_night { next } else { end }
}

/// An event that ends at midnight is not.
fn is_overnight(when: When, zone: &TimeZone) -> bool {
    let Span::Times { start, end } = when.span(zone) else { return false };
    end.saturating_sub(1.second()).date() > start.date()
}

fn edges(when: When) -> [Typed; 2] {
    match when {
        When::Days { start, end } => [start, end].map(Typed::Day),
        When::Times { start, end } => [start, end].map(Typed::Instant),
    }
}

/// The first and last day of an event that is longer than one. A night out is not.
fn several_days(when: Option<When>, zone: &TimeZone) -> Option<(Date, Date)> {
    match when?.span(zone) {
        Span::Days { first, last } => (last > first).then_some((first, last)),
        Span::Times { start, end } => (end.duration_since(start) >= WHOLE_DAY)
            .then(|| (start.date(), end.saturating_sub(1.second()).date())),
    }
}

/// The end for a new start. Overnight it goes by the clock, which may change in between.
fn as_long_as(old: Option<When>, start: Timestamp, zone: &TimeZone) -> Timestamp {
    let exact = match old {
        Some(When::Times { start: was, end }) if was == start => return end,
        Some(When::Times { start, end }) => end.duration_since(start),
        _ => SignedDuration::from_hours(1),
    };
    let from = zone.to_datetime(start);
    let on_the_clock = old.and_then(|it| match it.span(zone) {
        Span::Days { first, last } => (last > first).then(|| {
            DateTime::from(from.date()).saturating_add(last.duration_since(first) + WHOLE_DAY)
        }),
        Span::Times { start, end } => {
            (end.date() > start.date()).then(|| from.saturating_add(end.duration_since(start)))
        }
    });
    let end = on_the_clock.map(|it| Typed::Local(it).instant(zone)).filter(|end| *end > start);
    end.unwrap_or_else(|| start.checked_add(exact).unwrap_or(start))
}
