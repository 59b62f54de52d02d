//! Dates and times as iCalendar writes them.
//!
//! A *wall* time counts the seconds since 1970 that a wall clock shows, as if it never changed. Rules
//! are worked out in wall time, and each result is then placed in its zone as an *instant*.

use std::sync::Arc;

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, SpanRelativeTo, Timestamp};

use super::lines::Line;
use super::zones::{Zone, Zones};

pub const DAY: i64 = 86_400;

#[derive(Clone)]
pub enum Clock {
    Date,
    Utc,
    Local(Arc<Zone>),
}

#[derive(Clone)]
pub struct Stamp {
    pub wall: i64,
    pub clock: Clock,
}

pub fn timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(if second < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

pub fn civil(wall: i64) -> DateTime {
    Offset::UTC.to_datetime(timestamp(wall))
}

pub fn wall(time: impl Into<DateTime>) -> i64 {
    time.into().duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_secs()
}

pub fn midnight(wall: i64) -> i64 {
    wall - wall.rem_euclid(DAY)
}

/// The day whose midnight this is, somewhere between Hawaii and New Zealand.
pub fn day_begun_at(instant: i64) -> i64 {
    midnight(instant + 14 * 3600 - 1)
}

/// A DURATION in seconds.
pub fn duration(value: &str) -> Option<i64> {
    let span: Span = value.trim().trim_end_matches('T').parse().ok()?;
    Some(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs())
}

impl Clock {
    pub fn is_date(&self) -> bool {
        matches!(self, Self::Date)
    }

    /// `None` for dates and floating times, which are wherever the viewer is.
    pub fn zone(&self) -> Option<&TimeZone> {
        static UTC: TimeZone = TimeZone::UTC;
        match self {
            Self::Date => None,
            Self::Utc => Some(&UTC),
            Self::Local(zone) => zone.rules.as_ref(),
        }
    }

    /// A time that the clock skips moves forward, and one that it repeats is the first (§3.3.5).
    pub fn instant(&self, wall: i64, viewer: &TimeZone) -> i64 {
        self.zone().unwrap_or(viewer).to_timestamp(civil(wall)).map_or(wall, |at| at.as_second())
    }

    pub fn wall(&self, instant: i64, viewer: &TimeZone) -> i64 {
        instant + i64::from(self.zone().unwrap_or(viewer).to_offset(timestamp(instant)).seconds())
    }

    /// What tells the occurrences of one series apart, for every viewer alike.
    pub fn slot(&self, wall: i64) -> i64 {
        self.instant(wall, &TimeZone::UTC)
    }

    pub fn slot_wall(&self, slot: i64) -> i64 {
        self.wall(slot, &TimeZone::UTC)
    }

    pub fn value(&self, wall: i64) -> String {
        let format = match self {
            Self::Date => "%Y%m%d",
            Self::Utc => "%Y%m%dT%H%M%SZ",
            Self::Local(_) => "%Y%m%dT%H%M%S",
        };
        civil(wall).strftime(format).to_string()
    }

    pub fn line(&self, name: &str, wall: i64) -> Line {
        let parameter = match self {
            Self::Date => ";VALUE=DATE".to_owned(),
            Self::Utc => String::new(),
            Self::Local(zone) => match &zone.id {
                Some(id) if id.contains([':', ';', ',']) => format!(";TZID=\"{id}\""),
                Some(id) => format!(";TZID={id}"),
                None => String::new(),
            },
        };
        Line::new(&format!("{name}{parameter}"), &self.value(wall))
    }
}

impl Stamp {
    /// `local` gives the clock of a time that is not in UTC.
    pub fn parse(value: &str, local: impl FnOnce() -> Clock) -> Option<Self> {
        let value = value.trim().to_ascii_uppercase().replace(['-', ':'], "");
        let digits = value.trim_end_matches('Z');
        let (date, time) = digits.split_once('T').unwrap_or((digits, ""));
        if date.len() != 8 || !date.bytes().chain(time.bytes()).all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let two = |text: &str, at: usize| text.get(at..at + 2)?.parse::<i8>().ok();
        let date = Date::new(date.get(..4)?.parse().ok()?, two(date, 4)?, two(date, 6)?).ok()?;
        let (hour, minute, second) = match time.len() {
            0 => return Some(Self { wall: wall(date), clock: Clock::Date }),
            4 | 6 => (two(time, 0)?, two(time, 2)?, two(time, 4).unwrap_or(0)),
            _ => return None,
        };
        let seconds = i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
        (minute < 60 && second <= 60 && seconds <= DAY).then(|| Self {
            wall: wall(date) + seconds,
            clock: if value.ends_with('Z') { Clock::Utc } else { local() },
        })
    }

    pub fn of(line: &Line, zones: &mut Zones) -> Option<Self> {
        Self::list(line, zones)?.into_iter().next().map(|(stamp, _)| stamp)
    }

    /// Each value of a line, with its length if it is a period.
    pub fn list(line: &Line, zones: &mut Zones) -> Option<Vec<(Self, Option<i64>)>> {
        let mut id = line.parameter("TZID").map(str::to_owned);
        let mut values = line.value();
        // A name such as "(UTC+01:00) Amsterdam", without the quotes that its colon needs.
        if let (Some(id), Some((rest, last))) = (&mut id, values.rsplit_once(':'))
            && last.len() >= 8
        {
            id.extend([":", rest]);
            values = last;
        }
        let dates = line.parameter_is("VALUE", "DATE");
        let mut one = |value: &str| {
            let stamp = Self::parse(value, || zones.clock(id.as_deref()))?;
            let is_day = dates && stamp.wall == midnight(stamp.wall);
            Some(if is_day { Self { clock: Clock::Date, ..stamp } } else { stamp })
        };
        let values = values.split(',').filter(|value| !value.trim().is_empty());
        values
            .map(|value| match value.split_once('/') {
                None => Some((one(value)?, None)),
                Some((start, end)) => {
                    let start = one(start)?;
                    let length = duration(end).or_else(|| Some(one(end)?.wall - start.wall))?;
                    Some((start, Some(length)))
                }
            })
            .collect()
    }

    /// The last wall time up to `wall` that has this one's time of day.
    pub fn latest(&self, wall: i64) -> i64 {
        wall - (wall - self.wall).rem_euclid(DAY)
    }

    /// The wall time that a series from `self` gives for a slot, even if the clocks skip it.
    pub fn wall_of(&self, slot: i64) -> i64 {
        let shown = self.clock.slot_wall(slot);
        Some(self.latest(shown)).filter(|usual| self.clock.slot(*usual) == slot).unwrap_or(shown)
    }

    /// The occurrence that `other` names, in a series that starts at `self`. Programs mix the forms:
    /// Exchange names a day of an all-day series by its midnight, which may then be put in UTC.
    pub fn slot_of(&self, other: &Self) -> i64 {
        match (&self.clock, &other.clock) {
            (Clock::Date, Clock::Utc) => day_begun_at(other.wall),
            (Clock::Date, _) => midnight(other.wall),
            (own, Clock::Date) => own.slot(other.wall + self.wall.rem_euclid(DAY)),
            (own, theirs) if own.zone().is_some() && theirs.zone().is_some() => {
                theirs.slot(other.wall)
            }
            (own, _) => own.slot(other.wall),
        }
    }
}
