//! Pauses an agent that keeps asking for what nobody wants.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

const LIMIT: usize = 10;
const SPAN: Duration = Duration::from_secs(600);

/// Denied and unanswered proposals, by agent.
#[derive(Default)]
pub(super) struct Strikes(HashMap<String, Tally>);

#[derive(Default)]
struct Tally {
    times: VecDeque<Instant>,
    paused_until: Option<Instant>,
}

impl Strikes {
    /// Returns whether this one begins a pause.
    pub fn add(&mut self, agent: &str) -> bool {
        if self.pause_left(agent).is_some() {
            return false;
        }
        let now = Instant::now();
        let tally = self.0.entry(agent.to_owned()).or_default();
        tally.times.retain(|&time| now - time < SPAN);
        tally.times.push_back(now);
        let pauses = tally.times.len() >= LIMIT;
        if pauses {
            *tally = Tally { times: VecDeque::new(), paused_until: Some(now + SPAN) };
        }
        pauses
    }

    pub fn pause_left(&self, agent: &str) -> Option<Duration> {
        let left = self.0.get(agent)?.paused_until?.saturating_duration_since(Instant::now());
        (!left.is_zero()).then_some(left)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn ten_in_ten_minutes_pause_one_agent_once() {
        let mut strikes = Strikes::default();
        for _ in 0..20 {
            assert!(!strikes.add("slow"));
            tokio::time::advance(Duration::from_secs(70)).await;
        }
        let notices = (0..25).filter(|_| strikes.add("eager")).count();
        assert_eq!(notices, 1);
        assert_eq!(strikes.pause_left("eager"), Some(SPAN));
        assert_eq!(strikes.pause_left("slow"), None);
        tokio::time::advance(SPAN).await;
        assert_eq!(strikes.pause_left("eager"), None);
    }
}
