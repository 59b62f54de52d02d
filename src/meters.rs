//! What this process has done since it began, as counts. Every label comes from a fixed set, so none
//! holds personal text.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing_subscriber::layer::{Context, Layer};

use crate::model::{Code, wire_name};

/// In seconds: from a read of the mirror to a slow provider.
pub const BUCKETS: [f64; 6] = [0.001, 0.01, 0.1, 1.0, 10.0, f64::INFINITY];

pub static BEGAN: LazyLock<Instant> = LazyLock::new(Instant::now);
static COUNTS: Mutex<Counts> =
    Mutex::new(Counts { calls: BTreeMap::new(), events: BTreeMap::new(), logged: BTreeMap::new() });

#[derive(Clone)]
pub struct Counts {
    pub calls: BTreeMap<&'static str, Calls>,
    /// Rows offered to the audit log, by their event.
    pub events: BTreeMap<String, u64>,
    /// Warnings and errors, by where in the source they were logged.
    pub logged: BTreeMap<&'static str, u64>,
}

#[derive(Clone, Default)]
pub struct Calls {
    /// `None` is an answer, and a code is a refusal.
    outcomes: Vec<(Option<Code>, u64)>,
    pub seconds: f64,
    /// Each call is in the first of [`BUCKETS`] that holds it.
    pub by_time: [u64; BUCKETS.len()],
}

impl Calls {
    /// As metrics and diagnostics name them.
    pub fn by_outcome(&self) -> impl Iterator<Item = (String, u64)> {
        let name = |code: &Option<Code>| code.as_ref().map_or("ok".into(), wire_name);
        self.outcomes.iter().map(move |(code, count)| (name(code), *count))
    }
}

pub fn counts() -> Counts {
    COUNTS.lock().clone()
}

pub fn count_call(tool: &'static str, outcome: Option<Code>, took: Duration) {
    let (mut counts, seconds) = (COUNTS.lock(), took.as_secs_f64());
    let calls = counts.calls.entry(tool).or_default();
    match calls.outcomes.iter_mut().find(|(known, _)| *known == outcome) {
        Some((_, count)) => *count += 1,
        None => calls.outcomes.push((outcome, 1)),
    }
    calls.seconds += seconds;
    if let Some((count, _)) =
        calls.by_time.iter_mut().zip(BUCKETS).find(|(_, most)| seconds <= *most)
    {
        *count += 1;
    }
}

pub fn count_event(event: &str) {
    *COUNTS.lock().events.entry(event.to_owned()).or_default() += 1;
}

/// Counts log lines, and keeps none of their words.
pub struct LogCounter;

impl<S: tracing::Subscriber> Layer<S> for LogCounter {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() <= tracing::Level::WARN {
            let place = event.metadata().name().trim_start_matches("event ");
            *COUNTS.lock().logged.entry(place).or_default() += 1;
        }
    }
}

/// Resident bytes and open files, where the system tells them.
pub fn footprint() -> (Option<u64>, Option<u64>) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let resident = status.lines().find_map(|line| {
        line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok()
    });
    (
        resident.map(|kib| kib << 10),
        std::fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as u64),
    )
}
