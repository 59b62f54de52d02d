//! Home Assistant's recorder: single states for some days, and hourly statistics for good.
//!
//! It is read over a connection of its own. An answer can be many megabytes, and on the mirror's
//! socket every change in the house would wait behind it.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::socket::{Error, Socket};
use super::wire::Request;
use super::{HomeAssistant, NAME, sentence};
use crate::home::{Archive, Opened};
use crate::model::history::{Count, Hour, Interval, Meter, Past, Sample};
use crate::model::{Code, Device, Kind, Property, Refusal, Unit};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
/// Over a longer span, statistics are used wherever there are some.
const SHORT_SPAN: SignedDuration = SignedDuration::from_hours(48);
/// The recorder has no limit on rows, so states are read in slices, newest first. Each is sized by
/// what the one before held.
const FIRST_SLICE: SignedDuration = SignedDuration::from_hours(6);
/// A device that is silent now may have been busy before. So slices stay short for as long as the
/// recorder keeps states by default.
const LONGEST_RECENT_SLICE: SignedDuration = SignedDuration::from_hours(24);
const USUALLY_KEPT: SignedDuration = SignedDuration::from_hours(11 * 24);
const ROWS_PER_SLICE: usize = 10_000;
const MAX_SAMPLES: usize = 100_000;

struct Recorder {
    socket: Arc<Socket>,
    is_recording: bool,
    _pump: AbortOnDropHandle<Error>,
}

#[derive(Deserialize)]
struct Row {
    /// Null while the entity did not exist.
    #[serde(rename = "s")]
    state: Option<Box<str>>,
    /// Unix seconds.
    #[serde(rename = "lu")]
    at: f64,
    #[serde(rename = "a")]
    attributes: Option<Box<Attributes>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attributes {
    unit_of_measurement: Value,
    current_temperature: Value,
    temperature: Value,
    current_humidity: Value,
    humidity: Value,
    hvac_action: Value,
    action: Value,
    current_position: Value,
    current_tilt_position: Value,
    state_class: Value,
    last_reset: Value,
}

#[derive(Deserialize)]
struct Statistic {
    /// Unix milliseconds.
    start: i64,
    min: Option<f64>,
    mean: Option<f64>,
    max: Option<f64>,
    /// A meter has only these: its reading at the end of the hour, and what it counted.
    state: Option<f64>,
    change: Option<f64>,
}

impl HomeAssistant {
    pub(super) async fn open_recorder(&self) -> Opened {
        // A token that the socket has not proved could count as a failed login.
        self.session().map_err(|why| Refusal::new(Code::SourceUnavailable, why))?;
        let (socket, pump) = Socket::connect(&self.endpoint).await.map_err(failed)?;
        let _pump = AbortOnDropHandle::new(tokio::spawn(pump.run()));
        let info: Value = socket.ask(Request::Recorder).await.map_err(failed)?;
        let is_recording = info.get("recording") != Some(&Value::Bool(false));
        Ok(Box::new(Recorder { socket, is_recording, _pump }))
    }
}

impl Archive for Recorder {
    fn read<'a>(
        &'a self,
        device: &'a Device,
        span: Interval,
    ) -> BoxFuture<'a, Result<Past, Refusal>> {
        Box::pin(async move {
            // The recorder does not say which texts were passwords.
            if &*device.state == "hidden"
                || matches!(device.domain(), "text" | "input_text") && !device.is_available()
            {
                let message = "This may hold a password, so its history is not shown.";
                return Err(Refusal::new(Code::Unsupported, message));
            }
            // Only an administrator may ask, and older releases cannot say.
            let options = self.socket.ask::<Value>(Request::Recorded { entity_id: &device.id });
            let is_excluded = options
                .await
                .ok()
                .and_then(|options| options.get("recording_disabled_by").map(|by| !by.is_null()));
            if is_excluded == Some(true) {
                return Err(excluded());
            }
            let mut past = self.past(device, span).await.map_err(failed)?;
            if !self.is_recording {
                past.doubts
                    .push(format!("{NAME}'s recorder has stopped, so changes may be missing."));
            } else if is_excluded.is_none() && past.is_empty() {
                past.doubts.push(format!("{NAME} may be set not to record this device."));
            }
            Ok(past)
        })
    }
}

impl Recorder {
    async fn past(&self, device: &Device, span: Interval) -> Result<Past, Error> {
        let is_long = span.end.duration_since(span.start) > SHORT_SPAN;
        let hours = if is_long { self.hours(device, span).await? } else { Vec::new() };
        let start = hours.last().map_or(span.start, |last| last.during.end);
        let mut past = Past { hours, ..self.states(device, Interval { start, ..span }).await? };
        let first = past.samples.first().map_or(span.end, |first| first.at);
        if past.cut_at.is_some() {
            past.hours.clear();
        } else if !is_long && (past.samples.is_empty() || first > span.start + HOUR) {
            // Single states are purged after some days.
            past.hours = self.hours(device, Interval { end: first, ..span }).await?;
        }
        Ok(past)
    }

    /// They are in the sensor's present unit. The last is cut off at the end of `span`.
    async fn hours(&self, device: &Device, span: Interval) -> Result<Vec<Hour>, Error> {
        if device.domain() != "sensor" {
            return Ok(Vec::new());
        }
        let request = Request::Statistics {
            statistic_ids: [&device.id],
            // The hour before has a meter's first reading.
            start_time: span.start - HOUR * 2 + SignedDuration::from_secs(1),
            end_time: span.end,
            period: "hour",
            types: ["min", "mean", "max", "state", "change"],
        };
        let found: HashMap<String, Vec<Statistic>> = self.socket.ask(request).await?;
        let mut reading = None;
        let hour = |row: Statistic| {
            let before = std::mem::replace(&mut reading, row.state);
            let start = Timestamp::from_millisecond(row.start).ok()?;
            let during = Interval { start, end: start.checked_add(HOUR).ok()? }.within(span)?;
            if let Some((last_reading, used)) = row.state.zip(row.change) {
                let hour = Hour::steady(during, before.unwrap_or(last_reading - used));
                return Some(Hour { count: Some(Count { used, last_reading }), ..hour });
            }
            let mean = row.mean.or(row.state)?;
            let (min, max) = (row.min.unwrap_or(mean), row.max.unwrap_or(mean));
            Some(Hour { during, min, mean, max, count: None })
        };
        Ok(found.into_values().flatten().filter_map(hour).collect())
    }

    async fn states(&self, device: &Device, span: Interval) -> Result<Past, Error> {
        let (mut past, mut end, mut length) = (Past::default(), span.end, FIRST_SLICE);
        while end > span.start {
            if Timestamp::now().duration_since(end) < USUALLY_KEPT {
                length = length.min(LONGEST_RECENT_SLICE);
            }
            let slice = Interval { start: span.start.max(end - length), end };
            let (mut samples, meter) = self.slice(device, slice).await?;
            past.meter = past.meter.or(meter);
            length *= (ROWS_PER_SLICE / samples.len().max(1)).clamp(1, 4) as i32;
            samples.append(&mut past.samples);
            (past.samples, end) = (samples, slice.start);
            if let Some(spare @ 1..) = past.samples.len().checked_sub(MAX_SAMPLES) {
                past.samples.drain(..spare);
                past.cut_at = past.samples.first().map(|first| first.at);
                break;
            }
        }
        // Each slice begins with the state that held at its start.
        past.samples.dedup_by(|later, it| Sample { at: it.at, ..later.clone() } == *it);
        Ok(past)
    }

    async fn slice(
        &self,
        device: &Device,
        span: Interval,
    ) -> Result<(Vec<Sample>, Option<Meter>), Error> {
        let measures =
            matches!(device.domain(), "climate" | "water_heater" | "weather" | "humidifier");
        let unit = device.values.text(Property::Unit).filter(|_| !measures);
        let rows = async |in_full: bool| {
            let request = Request::History {
                entity_ids: [&device.id],
                // A change at exactly this time would be neither the first state nor a later one.
                start_time: span.start - SignedDuration::from_micros(1),
                end_time: span.end,
                minimal_response: !in_full,
                significant_changes_only: !in_full,
                no_attributes: !in_full && unit.is_none() && device.domain() != "sensor",
            };
            let found: HashMap<String, Vec<Row>> = self.socket.ask(request).await?;
            Ok(found.into_values().next().unwrap_or_default())
        };
        let mut found: Vec<Row> = rows(measures || moves(device)).await?;
        let meter = found.first().and_then(Row::meter);
        // Only the first row has attributes, so all are needed once the unit has been changed, and
        // where they alone tell of a reset.
        let has_other_unit = found.first().is_some_and(|first| first.other_unit(unit).is_some());
        if has_other_unit || meter == Some(Meter::Net) {
            found = rows(true).await?;
        }
        let samples = found.into_iter().filter_map(|row| row.into_sample(device, measures, unit));
        Ok((samples.collect(), meter))
    }
}

impl Row {
    fn meter(&self) -> Option<Meter> {
        match self.attributes.as_ref()?.state_class.as_str()? {
            "total_increasing" => Some(Meter::Rising),
            "total" => Some(Meter::Net),
            _ => None,
        }
    }

    fn other_unit(&self, present: Option<&str>) -> Option<&str> {
        let own = self.attributes.as_ref()?.unit_of_measurement.as_str()?;
        (own != present?).then_some(own)
    }

    fn into_sample(self, device: &Device, measures: bool, unit: Option<&str>) -> Option<Sample> {
        let at = Timestamp::from_microsecond((self.at * 1e6).round() as i64).ok()?;
        let state = self.state.as_deref().filter(|state| !state.is_empty());
        let mut sample = Sample::of_state(at, state.unwrap_or("unavailable"));
        if let (Some(own), Some(number)) = (self.other_unit(unit), sample.number()) {
            let units = Unit::parse(own).zip(unit.and_then(Unit::parse));
            let converted = units.map(|(from, to)| from.convert(number, to).to_string());
            sample.state = converted.as_deref().unwrap_or("unknown").into();
        }
        let Some(it) = self.attributes else { return Some(sample) };
        sample.last_reset = it.last_reset.as_str().map(Into::into);
        if moves(device) {
            let percent = |value: &Value| value.as_f64().map(|it| it.round() as u8);
            sample.position = percent(&it.current_position);
            sample.tilt = percent(&it.current_tilt_position);
        }
        if measures {
            sample.activity = it.hvac_action.as_str().or(it.action.as_str()).map(Into::into);
            (sample.measured, sample.set_point) = match device.domain() {
                "weather" => (it.temperature.as_f64(), None),
                "humidifier" => (it.current_humidity.as_f64(), it.humidity.as_f64()),
                _ => (it.current_temperature.as_f64(), it.temperature.as_f64()),
            };
        }
        Some(sample)
    }
}

fn moves(device: &Device) -> bool {
    matches!(device.kind(), Kind::Cover | Kind::Valve)
}

fn excluded() -> Refusal {
    Refusal::new(Code::Unsupported, format!("{NAME} is set not to record this device."))
}

fn failed(error: Error) -> Refusal {
    match error {
        Error::Rejected(rejection) if rejection.code == "unknown_command" => Refusal::new(
            Code::Unsupported,
            format!("{NAME} keeps no history: its Recorder or History integration is off."),
        ),
        error => Refusal::new(Code::SourceUnavailable, sentence(&error)),
    }
}
