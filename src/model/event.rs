//! One occurrence of a calendar event.

use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::Serialize;

use super::{Span, local_time};

/// The end is not part of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum When {
    /// The same days in every zone.
    Days {
        start: Date,
        end: Date,
    },
    Times {
        start: Timestamp,
        end: Timestamp,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    /// What its source finds it by, beside the UID.
    pub resource: String,
    pub uid: String,
    /// Its place in its series. `None` if it does not repeat.
    pub slot: Option<i64>,
    pub when: When,
    pub details: Details,
    /// The series' RRULE.
    pub rule: Option<String>,
    #[serde(skip)]
    pub series: Option<Box<Pattern>>,
}

/// What a series says of itself, whatever was changed of one occurrence.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    pub title: String,
    /// On its own clock.
    pub start: DateTime,
    /// With its name. `None` for dates and floating times.
    pub zone: Option<(String, TimeZone)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Details {
    pub title: String,
    pub location: String,
    pub notes: String,
    pub organizer: Option<Box<Guest>>,
    pub attendees: Box<[Guest]>,
    /// Minutes before the start.
    pub reminders: Box<[i64]>,
    pub cancelled: bool,
    /// It takes up no time.
    pub free: bool,
    /// Marked as private or confidential.
    pub private: bool,
}

/// What a source says of its own record of an occurrence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provenance {
    /// The source's own id, where it has one for each occurrence.
    pub id: Option<Box<str>>,
    pub link: Option<Box<str>>,
    pub modified: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Guest {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub address: String,
    /// Such as "accepted".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
}

impl Event {
    /// The zone that its series repeats in, unless that keeps the `viewer`'s time for the next year.
    pub fn other_zone(&self, viewer: &TimeZone) -> Option<&str> {
        let start = match self.when {
            When::Days { start, .. } => viewer.to_timestamp(start.into()).ok()?,
            When::Times { start, .. } => start,
        };
        let (name, zone) = self.series.as_ref()?.zone.as_ref()?;
        let week = |nth: i64| start.checked_add(SignedDuration::from_hours(nth * 7 * 24)).ok();
        let differs = |at| zone.to_offset(at) != viewer.to_offset(at);
        (0..53).filter_map(week).any(differs).then_some(name)
    }
}

impl When {
    pub fn is_all_day(self) -> bool {
        matches!(self, Self::Days { .. })
    }

    /// Start and end as results show them.
    pub fn shown(self, zone: &TimeZone) -> (String, String) {
        match self {
            Self::Days { start, end } => (start.to_string(), end.to_string()),
            Self::Times { start, end } => (local_time(start, zone), local_time(end, zone)),
        }
    }

    pub fn span(self, zone: &TimeZone) -> Span {
        match self {
            Self::Days { start, end } => {
                Span::Days { first: start, last: end.yesterday().unwrap_or(end) }
            }
            Self::Times { start, end } => {
                Span::Times { start: zone.to_datetime(start), end: zone.to_datetime(end) }
            }
        }
    }

    /// "Tue 5 Jan 2027, 10:00 to 11:00".
    pub fn in_words(self, zone: &TimeZone) -> String {
        let day = |day: Date| day.strftime("%a %-d %b %Y");
        match self.span(zone) {
            Span::Days { first, last } if first == last => format!("{}, all day", day(first)),
            Span::Days { first, last } => format!("{} to {}, all day", day(first), day(last)),
            Span::Times { start, end } => {
                let other_day =
                    (end.date() != start.date()).then(|| format!("{}, ", day(end.date())));
                let (from, to) = (start.strftime("%H:%M"), end.strftime("%H:%M"));
                format!("{}, {from} to {}{to}", day(start.date()), other_day.unwrap_or_default())
            }
        }
    }
}

impl Details {
    /// Whether it keeps the calendar's `owner` from doing something else.
    pub fn is_busy(&self, owner: Option<&str>) -> bool {
        !self.cancelled && !self.free && !self.is_declined_by(owner)
    }

    pub fn is_declined_by(&self, owner: Option<&str>) -> bool {
        self.attendees.iter().any(|guest| {
            guest.reply.as_deref() == Some("declined")
                && owner.is_some_and(|owner| guest.address.eq_ignore_ascii_case(owner))
        })
    }

    /// Roughly the bytes that it takes in memory.
    pub fn size(&self) -> usize {
        self.title.len() + self.location.len() + self.notes.len() + 160 * self.people().count()
    }

    pub fn people(&self) -> impl Iterator<Item = &Guest> {
        self.organizer.as_deref().into_iter().chain(&self.attendees)
    }
}
