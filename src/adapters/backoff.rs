//! The pauses between attempts to reach a source.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Backoff(ExponentialBackoff);

impl Default for Backoff {
    fn default() -> Self {
        // The jitter can double a pause.
        let pauses =
            ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE / 2);
        Self(pauses.with_jitter().without_max_times().build())
    }
}

impl Backoff {
    /// `lasted` is absent for an attempt that never loaded. Only a connection that loaded and
    /// lasted shows that the trouble is over.
    pub fn pause(&mut self, lasted: Option<Duration>) -> Duration {
        if lasted > Some(LONGEST_PAUSE) {
            *self = Self::default();
        }
        self.0.next().unwrap_or(LONGEST_PAUSE)
    }
}
