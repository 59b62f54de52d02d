//! One device's past, in a size that does not depend on how much happened.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::Serialize;
use serde_json::{Value, json};

use super::numbers::{self, Stretch};
use super::{meter, shortened, states};
use crate::model::history::{Interval, Past, Sample};
use crate::model::{Abilities, Device, Kind, Property, local_time};

/// Shorter ones come from restarts, and from the two clocks.
const SHORTEST_GAP: f64 = 1.0;
const LEVELS_NOT_READ: Abilities =
    Abilities::BRIGHTNESS.union(Abilities::SPEED).union(Abilities::VOLUME);

/// How much each report may say.
pub(super) struct Style {
    zone: TimeZone,
    /// Of changes, and of points.
    pub rows: usize,
}

#[derive(Serialize)]
pub struct Report {
    id: String,
    name: String,
    #[serde(flatten)]
    facts: serde_json::Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip)]
    pub is_complete: bool,
    #[serde(skip)]
    is_number: bool,
}

impl Style {
    pub fn new(zone: TimeZone, devices: usize) -> Self {
        Self { zone, rows: (24 / devices.max(1)).clamp(2, 16) }
    }

    pub fn time(&self, at: Timestamp) -> String {
        local_time(at, &self.zone)
    }

    /// The state of a scene or a button is the time of its last use.
    pub fn state(&self, state: &str) -> String {
        state.parse().map_or_else(|_| shortened(state), |at| self.time(at))
    }

    /// Such as "2h 5m".
    pub fn length(seconds: f64) -> String {
        let step = if seconds < 3600.0 { 1.0 } else { 60.0 };
        format!("{:#}", SignedDuration::from_secs(((seconds / step).round() * step) as i64))
    }
}

impl Report {
    pub(super) fn new(device: &Device, past: &Past, mut span: Interval, style: &Style) -> Self {
        let mut report = Self::about(device, style);
        report.notes.clone_from(&past.doubts);
        report.is_complete = past.cut_at.is_none() && past.doubts.is_empty();
        if let Some(cut) = past.cut_at {
            span.start = cut;
            report.notes.push(format!(
                "It changes too often to read it all. This covers only the time from {}.",
                style.time(cut)
            ));
        }
        report.is_number = is_number(device, past);
        if past.is_empty() {
            report.set("nothing_recorded", true);
            // Only here: a hub's restart moves this time, so it could pass for a change.
            report.set("state_now_since_at_least", style.time(device.changed_at));
            report.notes.push("Nothing was recorded then, or it is no longer kept.".into());
            return report;
        }
        if report.is_number {
            report.add_numbers(past, span, style);
        } else {
            report.facts.extend(states::summary(past, span, style));
            report.add_measured(device, past, span, style);
            report.add_beside_states(device, past, span, style);
        }
        if let Some(last) = past.hours.last() {
            let until = style.time(last.during.end.min(span.end));
            report.notes.push(format!("Until {until}, this is from hourly statistics."));
        }
        report.add_gaps(past, span, style);
        report
    }

    pub(super) fn blind(device: &Device, why: &str, style: &Style) -> Self {
        let mut report = Self::about(device, style);
        report.set("could_not_look", why);
        report
    }

    /// Whether it is about states, and cannot say when one of them began.
    pub(super) fn lacks_a_beginning(&self) -> bool {
        let measures = ["temperature", "humidity"].iter().any(|key| self.facts.contains_key(*key));
        let mut states = self.facts.get("states").and_then(Value::as_array).into_iter().flatten();
        let lacks = self.facts.get("change_count").is_none_or(|count| count == 0)
            || states.any(|state| state.get("last_began").is_some_and(Value::is_null));
        !self.is_number && !measures && lacks
    }

    pub(super) fn add_earlier(&mut self, past: &Past, span: Interval, style: &Style) {
        let mut found = levels(past, span, style);
        // The oldest level is no change.
        found.retain(|(_, rows)| rows.len() > 1);
        found.push(("changes", states::changes(past, span, style)));
        found.retain(|(_, rows)| !rows.is_empty());
        if let Some(first) = past.samples.first().filter(|_| found.is_empty()) {
            let (since, until) = (style.time(first.at.max(span.start)), style.time(span.end));
            self.notes.push(format!(
                "No change of state is recorded before {until}, as far back as was seen: {since}."
            ));
        }
        for (key, rows) in found {
            self.set(&format!("earlier_{key}"), rows);
        }
    }

    fn about(device: &Device, style: &Style) -> Self {
        let mut report = Self {
            id: device.id.to_string(),
            name: shortened(&device.name),
            facts: serde_json::Map::new(),
            notes: Vec::new(),
            is_complete: false,
            is_number: false,
        };
        report.set("area", device.area_name().map(shortened));
        report.set("state_now", style.state(&device.state));
        report.set("on_means", crate::home::meaning_of_on(device));
        report.set("unit", device.values.text(Property::Unit).map(shortened));
        report
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = Some(value.into()).filter(|value| !value.is_null());
        self.facts.extend(value.map(|value| (key.to_owned(), value)));
    }

    fn add_numbers(&mut self, past: &Past, span: Interval, style: &Style) {
        let mut readings = readings(past, span, Sample::number);
        // A meter's hour holds the reading at its start, which leaves the very last one out.
        if let Some(hour) = past.hours.last().filter(|it| it.share() == 1.0)
            && let Some(count) = hour.count.filter(|_| readings.len() == past.hours.len())
        {
            let end = Interval { start: hour.during.end, ..hour.during };
            readings.push(Stretch::steady(end, count.last_reading));
        }
        self.facts.extend(numbers::summary(&readings, span, style));
        if let Some(used) = meter::used(past) {
            self.set("used", numbers::rounded(used));
            let note = "This is a meter: used is what it counted, across any resets. The other figures are its readings.";
            self.notes.push(note.into());
        }
    }

    /// What the states leave out, or a note that they do.
    fn add_beside_states(&mut self, device: &Device, past: &Past, span: Interval, style: &Style) {
        for (key, rows) in levels(past, span, style) {
            self.set(key, Some(rows).filter(|rows| !rows.is_empty()));
        }
        self.set("activity", states::activity(past, span, style));
        let has = |key| self.facts.contains_key(key);
        let note = if has("activity") {
            "states are its modes. activity has the time that it ran."
        } else if matches!(device.domain(), "climate" | "humidifier" | "water_heater") {
            "states are its modes, not the time that it ran, which it does not report."
        } else if has("positions") || has("tilts") {
            "A move that leaves it open is not in changes, only in positions or tilts."
        } else if device.abilities.intersects(LEVELS_NOT_READ) {
            "Changes of brightness, color, speed or volume are not read."
        } else {
            return;
        };
        self.notes.push(note.into());
    }

    /// The state of a thermostat is its mode. What people ask about is beside that.
    fn add_measured(&mut self, device: &Device, past: &Past, span: Interval, style: &Style) {
        let measured = numbers::summary(&readings(past, span, |it| it.measured), span, style);
        if !measured.is_empty() {
            let is_humidity = device.kind() == Kind::Humidifier;
            self.set(if is_humidity { "humidity" } else { "temperature" }, measured);
            self.set("unit", is_humidity.then_some("%"));
        }
    }

    /// The times that no figure covers, newest first.
    fn add_gaps(&mut self, past: &Past, span: Interval, style: &Style) {
        let why = |sample: &Sample| match &*sample.state {
            "unavailable" => Some("unavailable"),
            _ if !sample.is_known() || self.is_number && sample.number().is_none() => {
                Some("unknown")
            }
            _ => None,
        };
        let hours = past.hours.iter().filter_map(|hour| Some((hour.during.within(span)?, None)));
        let samples = past.held(span).map(|(during, sample)| (during, why(sample)));
        let end = (Interval { start: span.end, end: span.end }, None);
        let (mut gaps, mut reached) = (Vec::<(Interval, &str)>::new(), span.start);
        for (during, why) in hours.chain(samples).chain([end]) {
            gaps.push((Interval { start: reached, end: during.start }, "not recorded"));
            gaps.extend(why.map(|why| (during, why)));
            reached = during.end;
        }
        gaps.retain(|(during, _)| during.seconds() > 0.0);
        gaps.dedup_by(|(later, why), (earlier, same)| {
            let goes_on = why == same && later.start == earlier.end;
            earlier.end = if goes_on { later.end } else { earlier.end };
            goes_on
        });
        gaps.retain(|(during, _)| during.seconds() >= SHORTEST_GAP);
        if gaps.is_empty() {
            return;
        }
        let row = |(during, why): &(Interval, &str)| json!({ "from": style.time(during.start), "to": style.time(during.end), "why": why });
        self.set("gaps", gaps.iter().rev().take(style.rows / 2).map(row).collect::<Vec<_>>());
        self.set("gap_count", gaps.len());
        self.set("gap_total", Style::length(gaps.iter().map(|(it, _)| it.seconds()).sum()));
    }
}

fn is_number(device: &Device, past: &Past) -> bool {
    let mut known = past.samples.iter().filter(|sample| sample.is_known()).peekable();
    let has_unit = device.values.text(Property::Unit).is_some();
    match known.peek() {
        _ if device.kind() != Kind::ReadOnly => false,
        _ if !past.hours.is_empty() => true,
        None => has_unit,
        Some(_) if has_unit => known.any(|sample| sample.number().is_some()),
        Some(_) => known.all(|sample| sample.number().is_some()),
    }
}

/// The last few values of each level that is set beside a state, newest first.
fn levels(past: &Past, span: Interval, style: &Style) -> Vec<(&'static str, Vec<Value>)> {
    fn at_rest(sample: &Sample, percent: Option<u8>) -> Option<f64> {
        percent.filter(|_| !matches!(&*sample.state, "opening" | "closing")).map(f64::from)
    }
    let rows = |level: fn(&Sample) -> Option<f64>| {
        let mut held = readings(past, span, level);
        held.dedup_by(|later, earlier| later.mean == earlier.mean);
        let newest = held.iter().rev().take((style.rows / 2).max(2));
        newest.map(|it| json!({ "from": style.time(it.during.start), "value": it.mean })).collect()
    };
    vec![
        ("set_points", rows(|it| it.set_point)),
        ("positions", rows(|it| at_rest(it, it.position))),
        ("tilts", rows(|it| at_rest(it, it.tilt))),
    ]
}

fn readings(past: &Past, span: Interval, value: fn(&Sample) -> Option<f64>) -> Vec<Stretch> {
    let hours = past
        .hours
        .iter()
        .filter_map(|hour| Some(Stretch { during: hour.during.within(span)?, ..*hour }));
    let samples = past.held(span).filter_map(|(during, sample)| {
        let value = value(sample).filter(|_| &*sample.state != "unavailable")?;
        Some(Stretch::steady(during, value))
    });
    hours.chain(samples).collect()
}
