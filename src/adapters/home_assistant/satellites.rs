//! What each voice satellite is doing, and what it can do.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::wire::State;
use crate::model::DeviceId;

const ANNOUNCE: u32 = 1;
/// Home Assistant does not check this before `ask_question`.
const START_CONVERSATION: u32 = 2;
/// After a reply that ends in a question, a satellite is idle for a moment before it listens again.
const SETTLED: Duration = Duration::from_millis(700);

#[derive(Clone, Default)]
pub struct Satellites(watch::Sender<BTreeMap<DeviceId, Satellite>>);

#[derive(Clone)]
pub struct Satellite {
    pub id: DeviceId,
    state: Box<str>,
    features: u32,
}

impl Satellite {
    pub fn can_ask(&self) -> bool {
        self.features & START_CONVERSATION != 0
    }

    pub fn can_announce(&self) -> bool {
        self.features & ANNOUNCE != 0
    }
}

impl Satellites {
    /// Takes any entity, and keeps the satellites.
    pub fn note(&self, id: &DeviceId, state: &State) {
        if id.starts_with("assist_satellite.") {
            let features =
                state.attributes().get("supported_features").map(|raw| raw.get().parse());
            let features = features.and_then(Result::ok).unwrap_or_default();
            let satellite = Satellite { id: id.clone(), state: state.state.clone(), features };
            self.0.send_modify(|all| drop(all.insert(id.clone(), satellite)));
        }
    }

    pub fn remove(&self, id: &str) {
        self.0.send_if_modified(|all| all.remove(id).is_some());
    }

    pub fn ids(&self) -> Vec<DeviceId> {
        self.0.borrow().keys().cloned().collect()
    }

    /// The one whose request an assistant is working on. A tool call names none, so with two at
    /// work it cannot be told which room spoke.
    pub fn in_turn(&self) -> Option<Satellite> {
        let all = self.0.borrow();
        let mut at_work = all.values().filter(|satellite| &*satellite.state == "processing");
        at_work.next().filter(|_| at_work.next().is_none()).cloned()
    }

    /// Whether it fell silent in time. Speaking any earlier would cancel the turn under way.
    pub async fn idle_within(&self, id: &str, patience: Duration) -> bool {
        let state_is = |all: &BTreeMap<DeviceId, Satellite>, states: &[&str]| {
            all.get(id).is_some_and(|satellite| states.contains(&&*satellite.state))
        };
        let mut changes = self.0.subscribe();
        let over =
            changes.wait_for(|all| !state_is(all, &["listening", "processing", "responding"]));
        matches!(timeout(patience, over).await, Ok(Ok(all)) if state_is(&all, &["idle"]))
    }

    /// As `idle_within`, and it has not reopened its microphone for a follow-up. An answer that is
    /// meant for the assistant must not be taken for an approval.
    pub async fn settled_within(&self, id: &str, patience: Duration) -> bool {
        let (deadline, mut changes) = (Instant::now() + patience, self.0.subscribe());
        while self.idle_within(id, deadline.saturating_duration_since(Instant::now())).await {
            let stirs = changes.wait_for(|all| all.get(id).is_none_or(|it| &*it.state != "idle"));
            if timeout(SETTLED, stirs).await.is_err() {
                return true;
            }
        }
        false
    }
}
