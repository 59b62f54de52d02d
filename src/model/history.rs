//! What a source remembers of one device.

use jiff::Timestamp;

/// From `start` up to `end`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub start: Timestamp,
    pub end: Timestamp,
}

#[derive(Debug, Default)]
pub struct Past {
    /// Oldest first. Each holds until the next.
    pub samples: Vec<Sample>,
    /// For the time before the first sample, oldest first.
    pub hours: Vec<Hour>,
    /// There was too much to read, so nothing before this was looked at.
    pub cut_at: Option<Timestamp>,
    /// What the source says against its own record, a sentence each.
    pub doubts: Vec<String>,
    /// Present if the samples are a meter's readings.
    pub meter: Option<Meter>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meter {
    /// It only counts up, so a fall is a reset.
    Rising,
    /// It may count down too, and tells of a reset in `last_reset`.
    Net,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    pub at: Timestamp,
    pub state: Box<str>,
    /// What a thermostat or the like measured.
    pub measured: Option<f64>,
    pub set_point: Option<f64>,
    /// What it was doing in its mode, such as `heating` or `idle`.
    pub activity: Option<Box<str>>,
    pub position: Option<u8>,
    pub tilt: Option<u8>,
    pub last_reset: Option<Box<str>>,
}

/// A sensor's long-term statistics, which outlast its single states.
#[derive(Clone, Copy, Debug)]
pub struct Hour {
    pub during: Interval,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
    /// For a meter. The other figures are then its reading at the hour's start.
    pub count: Option<Count>,
}

/// Of a whole hour, even where `during` is only a part of it.
#[derive(Clone, Copy, Debug)]
pub struct Count {
    pub used: f64,
    pub last_reading: f64,
}

impl Hour {
    pub fn steady(during: Interval, value: f64) -> Self {
        Self { during, min: value, mean: value, max: value, count: None }
    }

    /// How much of an hour it covers, up to 1.
    pub fn share(&self) -> f64 {
        self.during.seconds() / 3600.0
    }
}

impl Interval {
    pub fn seconds(self) -> f64 {
        self.end.duration_since(self.start).as_secs_f64()
    }

    /// `None` if they share no time.
    pub fn within(self, other: Self) -> Option<Self> {
        let shared = Self { start: self.start.max(other.start), end: self.end.min(other.end) };
        (shared.start < shared.end).then_some(shared)
    }
}

impl Sample {
    pub fn of_state(at: Timestamp, state: &str) -> Self {
        Self { at, state: state.into(), ..Self::default() }
    }

    pub fn is_known(&self) -> bool {
        !matches!(&*self.state, "unavailable" | "unknown")
    }

    pub fn number(&self) -> Option<f64> {
        self.state.parse().ok().filter(|number: &f64| number.is_finite())
    }
}

impl Past {
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty() && self.hours.is_empty()
    }

    /// Each sample, with the part of `span` for which it held.
    pub fn held(&self, span: Interval) -> impl Iterator<Item = (Interval, &Sample)> {
        let ends = self.samples.iter().skip(1).map(|next| next.at).chain([span.end]);
        self.samples.iter().zip(ends).filter_map(move |(sample, end)| {
            Some((Interval { start: sample.at, end }.within(span)?, sample))
        })
    }
}
