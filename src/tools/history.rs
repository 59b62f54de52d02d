//! The tool that reads what devices did.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::civil::Time;
use jiff::{SignedDuration, Timestamp, ToSpan, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arguments, Kind, Tool, Tools, arguments, compact, schema, within_patience};
use crate::access::{Need, Scope};
use crate::home::{Inquiry, Report, Target};
use crate::model::history::Interval;
use crate::model::{Code, Refusal, local_time};
use crate::shelves::calendar::{Moment, Typed};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const MAX_DAYS: i32 = 400;
const PATIENCE: Duration = Duration::from_secs(20);

pub(super) static HISTORY: Tool = Tool {
    name: "get_device_history",
    summary: "Past states of up to 10 devices: last changes, time in each state, or min, max and mean.",
    needs: Need::ReadHome,
    schema: LazyLock::new(|| schema::terse::<Asked>(&["start"])),
    example: r#"{"name": "Thermostat", "start": "22:00", "end": "07:00"}"#,
    kind: Kind::Recall(|tools, scope, arguments| Box::pin(tools.history(scope, arguments))),
};

#[derive(Deserialize, JsonSchema)]
struct Asked {
    #[serde(flatten)]
    target: Target,
    /// Such as -7d, 22:00, yesterday, 2027-03-14T09:30. Default -24h
    start: Option<String>,
    end: Option<String>,
}

#[derive(Serialize)]
struct Answer {
    start: String,
    end: String,
    complete: bool,
    devices: Vec<Report>,
    warnings: Vec<String>,
    content_trust: &'static str,
}

impl Tools {
    async fn history(&self, scope: &Scope, arguments: Arguments) -> Result<String, Refusal> {
        let Asked { target, start, end } = arguments::parse(arguments)?;
        let zone = self.home.mirror.zone();
        let span = span(start.as_deref(), end.as_deref(), Timestamp::now(), &zone)?;
        let is_open_ended = start.is_none() && end.is_none();
        let inquiry = Inquiry { span, is_open_ended, patience: within_patience(scope, PATIENCE) };
        let (devices, note) = self.home.history(scope, &target, inquiry).await?;
        Ok(compact(&Answer {
            start: local_time(span.start, &zone),
            end: local_time(span.end, &zone),
            complete: devices.iter().all(|report| report.is_complete),
            devices,
            warnings: note.into_iter().collect(),
            content_trust: "untrusted",
        }))
    }
}

fn span(
    start: Option<&str>,
    end: Option<&str>,
    now: Timestamp,
    zone: &TimeZone,
) -> Result<Interval, Refusal> {
    let is_night = |typed: &str| ["last night", "overnight"].contains(&&*typed.to_lowercase());
    let (start, end) = match start.is_some_and(is_night) {
        true => (Some("22:00"), end.or(Some("07:00"))),
        false => (start, end),
    };
    let read = |name, typed: Option<&str>| typed.map(|it| Moment::past(name, it, now, zone));
    let (start, end) = (read("start", start).transpose()?, read("end", end).transpose()?);
    let on = |near: Timestamp, days: i8, time: Time| {
        let day = zone.to_datetime(near).date().saturating_add(days.days());
        zone.to_timestamp(day.to_datetime(time)).unwrap_or(near)
    };
    let last = |time, before| Some(on(before, 0, time)).filter(|&at| at < before);
    let last = |time, before| last(time, before).unwrap_or_else(|| on(before, -1, time));
    let next = |time, after| Some(on(after, 0, time)).filter(|&at| at > after);
    let next = |time, after| next(time, after).unwrap_or_else(|| on(after, 1, time));
    let (start, end) = match (start, end) {
        (Some(Moment::Clock(from)), Some(Moment::Clock(to))) => {
            // At 23:00, "22:00 to 07:00" is last night. At 06:00 it is this one.
            let latest = last(from, now);
            let has_just_begun = now.duration_since(latest) < next(to, latest).duration_since(now);
            let start = if has_just_begun { last(from, latest) } else { latest };
            (start, next(to, start))
        }
        (Some(Moment::Dated(from)), Some(Moment::Clock(to))) => {
            (from.instant(zone), next(to, from.instant(zone)))
        }
        // From one day to a later one, the end is exclusive.
        (
            Some(Moment::Dated(from @ Typed::Day(first))),
            Some(Moment::Dated(to @ Typed::Day(last))),
        ) if first != last => (from.instant(zone), to.instant(zone)),
        (start, end) => {
            let end = match end {
                Some(Moment::Dated(day @ Typed::Day(_))) => {
                    next(Time::midnight(), day.instant(zone))
                }
                Some(Moment::Dated(to)) => to.instant(zone),
                Some(Moment::Clock(to)) => last(to, now),
                None => now,
            };
            match start {
                Some(Moment::Dated(from)) => (from.instant(zone), end),
                Some(Moment::Clock(from)) => (last(from, end.min(now)), end),
                None => (end.min(now) - DAY, end),
            }
        }
    };
    if start >= now {
        let now = local_time(now, zone);
        return Err(Refusal::invalid(format!("start must be in the past. It is now {now}.")));
    }
    if end <= start {
        return Err(Refusal::invalid("end must be after start."));
    }
    let end = end.min(now);
    if end.duration_since(start) > DAY * MAX_DAYS + SignedDuration::from_secs(1) {
        let message = format!("start and end can be at most {MAX_DAYS} days apart.");
        return Err(Refusal::new(Code::OutOfRange, message));
    }
    Ok(Interval { start, end })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_of_day_mean_the_night_that_people_mean() {
        let zone = TimeZone::get("Europe/Amsterdam").unwrap();
        for (now, start, end, from, to) in [
            ("03-14T09:00+01", "22:00", "7:00", "03-13T22:00+01", "03-14T07:00+01"),
            ("03-14T23:00+01", "22:00", "07:00", "03-13T22:00+01", "03-14T07:00+01"),
            ("03-14T06:00+01", "22:00", "07:00", "03-13T22:00+01", "03-14T06:00+01"),
            ("03-28T09:00+02", "22:00", "07:00", "03-27T22:00+01", "03-28T07:00+02"),
            ("03-14T09:00+01", "last night", "7 am", "03-13T22:00+01", "03-14T07:00+01"),
            ("03-14T09:00+01", "Friday at 10pm", "12am", "03-12T22:00+01", "03-13T00:00+01"),
            ("03-14T09:00+01", "2 days ago", "-1.5h", "03-12T09:00+01", "03-14T07:30+01"),
            ("03-14T09:00+01", "07:00", "today", "03-14T07:00+01", "03-14T09:00+01"),
            ("03-14T09:00+01", "22:00", "today", "03-13T22:00+01", "03-14T09:00+01"),
            ("03-14T09:00+01", "08:00", "yesterday", "03-13T08:00+01", "03-14T00:00+01"),
            ("03-14T09:00+01", "-2h", "today", "03-14T07:00+01", "03-14T09:00+01"),
            ("03-14T09:00+01", "yesterday", "today", "03-13T00:00+01", "03-14T00:00+01"),
            ("03-29T09:00+02", "2027-03-28", "2027-03-28", "03-28T00:00+01", "03-29T00:00+02"),
        ] {
            let at = |time| format!("2027-{time}").parse::<Timestamp>().unwrap();
            let found = span(Some(start), Some(end), at(now), &zone).unwrap();
            assert_eq!(found, Interval { start: at(from), end: at(to) }, "{now} {start}");
        }
    }
}
