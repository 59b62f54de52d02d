//! The demo house's history: a made-up daily routine before it started, and what was done since.

use std::collections::{HashMap, VecDeque};
use std::f64::consts::TAU;
use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use parking_lot::Mutex;

use crate::home::Archive;
use crate::model::history::{Interval, Past, Sample};
use crate::model::{Device, DeviceId, Kind, Property, Refusal};

/// As Home Assistant's recorder, unless it is set otherwise.
const KEPT: SignedDuration = SignedDuration::from_hours(10 * 24);
const STEP: i64 = 10 * 60;
const CHANGES_KEPT: usize = 500;
/// The minutes of the day in which a device is in its other state.
const ROUTINE: [std::ops::Range<i32>; 2] = [460..470, 1070..1100];

/// Each device's states since the start, oldest first.
#[derive(Clone, Default)]
pub(super) struct Diary(Arc<Mutex<HashMap<DeviceId, VecDeque<Sample>>>>);

impl Diary {
    pub fn note(&self, device: &Device, at: Timestamp) {
        let mut diary = self.0.lock();
        let samples = diary.entry(device.id.clone()).or_default();
        if samples.len() >= CHANGES_KEPT {
            samples.pop_front();
        }
        let percent = |property| device.values.number(property).map(|it| it as u8);
        samples.push_back(Sample {
            position: percent(Property::Position),
            tilt: percent(Property::Tilt),
            measured: device.values.number(Property::CurrentTemperature),
            set_point: device.values.number(Property::TargetTemperature),
            ..Sample::of_state(at, &device.state)
        });
    }

    fn past(&self, id: &str, span: Interval, zone: &TimeZone) -> Past {
        let lived = self.0.lock().get(id).cloned().unwrap_or_default();
        let mut samples = Vec::new();
        if let Some(first) = lived.front().filter(|_| lived.len() < CHANGES_KEPT) {
            let from = span.start.max(first.at - KEPT).as_second() / STEP * STEP;
            let times = (from..first.at.as_second()).step_by(STEP as usize);
            let times = times.filter_map(|second| Timestamp::from_second(second).ok());
            samples.extend(times.map(|at| made_up(Kind::of(id), first, at, zone)));
        }
        samples.extend(lived);
        samples.retain(|sample| sample.at < span.end);
        Past { samples, ..Past::default() }
    }
}

pub(super) struct Chronicle(pub Diary, pub TimeZone);

impl Archive for Chronicle {
    fn read<'a>(
        &'a self,
        device: &'a Device,
        span: Interval,
    ) -> BoxFuture<'a, Result<Past, Refusal>> {
        Box::pin(async move { Ok(self.0.past(&device.id, span, &self.1)) })
    }
}

/// Numbers are lowest at four in the morning, and arrive at their `first` real value.
fn made_up(kind: Kind, first: &Sample, at: Timestamp, zone: &TimeZone) -> Sample {
    let minute = |at| {
        let time = zone.to_datetime(at).time();
        i32::from(time.hour()) * 60 + i32::from(time.minute())
    };
    let wave = |at| -(f64::from(minute(at) - 240) / 1440.0 * TAU).cos();
    let drifted =
        |value: f64| (value * (1.0 + 0.06 * (wave(at) - wave(first.at))) * 10.0).round() / 10.0;
    let state = match (first.number(), &*first.state) {
        (Some(number), _) => drifted(number).to_string(),
        (_, state) if !ROUTINE.iter().any(|minutes| minutes.contains(&minute(at))) => state.into(),
        (_, "off") if !matches!(kind, Kind::Scene | Kind::Script) => "on".into(),
        (_, "on") => "off".into(),
        (_, "locked") => "unlocked".into(),
        (_, "closed") => "open".into(),
        (_, state) => state.into(),
    };
    // The routine opens a closed cover fully.
    let position = first.position.map(|it| if *state == *first.state { it } else { 100 });
    let measured = first.measured.map(drifted);
    Sample { at, state: state.into(), measured, position, ..first.clone() }
}
