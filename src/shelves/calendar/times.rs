//! Dates and times as agents type them.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan, ZonedDateTime};

use super::ical::{DAY, Window};
use super::wording::{self, Facing};
use crate::model::{Code, Refusal, local_time, text};

const MAX_YEARS: i16 = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Typed {
    Day(Date),
    /// Without an offset, so in the household's zone.
    Local(DateTime),
    Instant(Timestamp),
    /// With an offset or a zone: as it was written, and the moment that this is.
    Placed(DateTime, Timestamp),
}

/// As [`Typed`], or a time of day whose day follows from what stands beside it.
#[derive(Clone, Copy)]
pub enum Moment {
    Clock(Time),
    Dated(Typed),
}

impl Moment {
    pub fn parse(name: &str, typed: &str, zone: &TimeZone) -> Result<Self, Refusal> {
        let clock = |refusal| wording::clock(typed).map(Self::Clock).ok_or(refusal);
        Typed::parse(name, typed, zone).map(Self::Dated).or_else(clock)
    }

    /// Looking back from `now`, so it may also say how long ago.
    pub fn past(name: &str, typed: &str, now: Timestamp, zone: &TimeZone) -> Result<Self, Refusal> {
        let earlier = || Some(Typed::Instant(now.checked_sub(wording::ago(typed)?).ok()?));
        let dated = Typed::read(typed, now, zone, Facing::Back).or_else(earlier);
        dated.map(Self::Dated).or_else(|| wording::clock(typed).map(Self::Clock)).ok_or_else(|| {
            let forms = "such as -8h, -7d, 22:00, yesterday, 2027-03-14 or 2027-03-14T09:30";
            unreadable(name, forms, typed, zone)
        })
    }

    pub fn on(self, day: Date) -> Typed {
        match self {
            Self::Clock(time) => Typed::Local(day.to_datetime(time)),
            Self::Dated(dated) => dated,
        }
    }
}

/// For a refusal: from this a model can work out what it meant.
pub fn today_is(zone: &TimeZone) -> String {
    zone.to_datetime(Timestamp::now()).strftime("Today is %A %Y-%m-%d.").to_string()
}

fn unreadable(name: &str, forms: &str, typed: &str, zone: &TimeZone) -> Refusal {
    let (typed, today) = (text::quoted(typed), today_is(zone));
    Refusal::invalid(format!("{name} must be {forms}, not {typed}. {today}"))
}

pub(super) fn out_of_order(rule: &str, span: Window, zone: &TimeZone) -> Refusal {
    let (start, end) = span.timestamps();
    let (start, end) = (local_time(start, zone), local_time(end, zone));
    Refusal::invalid(format!("{rule} start was read as {start}, and end as {end}."))
}

impl Typed {
    pub fn parse(name: &str, typed: &str, zone: &TimeZone) -> Result<Self, Refusal> {
        Self::read(typed, Timestamp::now(), zone, Facing::Ahead).ok_or_else(|| {
            let forms = "a date such as 2027-03-14 or a time such as 2027-03-14T09:30 (in another \
                         zone, 2027-03-14T09:30[Asia/Tokyo])";
            unreadable(name, forms, typed, zone)
        })
    }

    fn read(typed: &str, now: Timestamp, zone: &TimeZone, facing: Facing) -> Option<Self> {
        let read = match typed.eq_ignore_ascii_case("now") {
            true => Timestamp::from_second(now.as_second()).ok().map(Self::Instant),
            false => Self::written(typed)
                .or_else(|| wording::dated(typed, zone.to_datetime(now).date(), facing)),
        };
        read.filter(|it| (1600..9000).contains(&it.date(zone).year()))
    }

    fn written(typed: &str) -> Option<Self> {
        let pieces = Pieces::parse(typed).ok()?;
        let Some(time) = pieces.time() else { return Some(Self::Day(pieces.date())) };
        let local = pieces.date().at(time.hour(), time.minute(), time.second(), 0);
        Some(match (pieces.to_numeric_offset(), pieces.time_zone_annotation()) {
            (Some(offset), _) => Self::Placed(local, offset.to_timestamp(local).ok()?),
            (None, Some(_)) => {
                Self::Placed(local, typed.parse::<ZonedDateTime>().ok()?.timestamp())
            }
            (None, None) => Self::Local(local),
        })
    }

    pub fn date(self, zone: &TimeZone) -> Date {
        self.on_the_calendar(zone).date()
    }

    /// Where only the day matters. Models write a day's edges with any offset, so it counts as it
    /// was written, unless it is the household's own midnight put in another zone.
    pub(super) fn on_the_calendar(self, zone: &TimeZone) -> DateTime {
        let is_edge = |at: DateTime| matches!((at.hour(), at.minute()), (0, 0) | (23, 59));
        match self {
            Self::Day(day) => day.into(),
            Self::Local(time) => time,
            Self::Placed(time, at) if is_edge(time) || !is_edge(zone.to_datetime(at)) => time,
            Self::Instant(at) | Self::Placed(_, at) => zone.to_datetime(at),
        }
    }

    /// For a bare weekday: the first such time after `from`, or such day from its day on.
    pub fn first_after(self, from: Timestamp, zone: &TimeZone) -> Self {
        const WEEK: i64 = 7 * DAY;
        let from = zone.to_datetime(from);
        let past = |behind: i64| SignedDuration::from_secs((behind + WEEK).max(0) / WEEK * WEEK);
        match self {
            Self::Day(day) => {
                Self::Day(day.saturating_add(past(from.date().duration_since(day).as_secs() - 1)))
            }
            Self::Local(time) => {
                Self::Local(time.saturating_add(past(from.duration_since(time).as_secs())))
            }
            _ => self,
        }
    }

    pub fn instant(self, zone: &TimeZone) -> Timestamp {
        let local = match self {
            Self::Day(day) => day.into(),
            Self::Local(time) => time,
            Self::Instant(instant) | Self::Placed(_, instant) => return instant,
        };
        zone.to_timestamp(local).unwrap_or(Timestamp::MAX)
    }

    /// For a write, which must not guess which moment is meant.
    pub(super) fn exact(self, zone: &TimeZone) -> Result<Timestamp, Refusal> {
        let Self::Local(time) = self else { return Ok(self.instant(zone)) };
        match zone.to_ambiguous_timestamp(time).offset() {
            AmbiguousOffset::Unambiguous { .. } => Ok(self.instant(zone)),
            AmbiguousOffset::Gap { .. } => {
                Err(Refusal::invalid(format!("The clocks skip {time}. Give a time that exists.")))
            }
            AmbiguousOffset::Fold { before, after } => Err(Refusal::invalid(format!(
                "The clocks pass {time} twice. Add the offset {before} or {after}."
            ))),
        }
    }
}

/// Days run from local midnight to local midnight. With no `end`, it is `days` long.
pub fn window(
    start: Typed,
    end: Option<Typed>,
    days: i16,
    zone: &TimeZone,
) -> Result<Window, Refusal> {
    let from = start.instant(zone);
    let later = |span| Typed::Local(zone.to_datetime(from).saturating_add(span)).instant(zone);
    let to = match end {
        Some(Typed::Day(day)) if day == start.date(zone) => {
            Typed::Day(day.saturating_add(1.day())).instant(zone)
        }
        Some(end) => end.instant(zone),
        None => later(days.days()),
    };
    let window = Window { start: from.as_second(), end: to.as_second() };
    if to <= from {
        return Err(out_of_order("end must be after start.", window, zone));
    }
    if to > later(MAX_YEARS.years().days(1)) {
        let message = format!("start and end can be at most {MAX_YEARS} years apart.");
        return Err(Refusal::new(Code::OutOfRange, message));
    }
    Ok(window)
}
