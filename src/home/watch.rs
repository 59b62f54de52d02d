//! Waiting for devices to change. Changes that come faster than they are read merge into one, so a
//! slow reader costs no memory and holds nobody up.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Mirror;
use crate::access::{Caller, Scope};
use crate::model::DeviceId;

#[derive(Default)]
pub(super) struct Watchers(Mutex<HashMap<DeviceId, Vec<Arc<Signal>>>>);

#[derive(Default)]
struct Signal {
    changed: Mutex<HashSet<DeviceId>>,
    notify: Notify,
}

impl Watchers {
    pub fn wake(&self, id: &DeviceId) {
        self.0.lock().get(id).into_iter().flatten().for_each(|signal| signal.raise(id));
    }

    pub fn wake_all(&self) {
        for (id, signals) in self.0.lock().iter() {
            signals.iter().for_each(|signal| signal.raise(id));
        }
    }
}

impl Signal {
    fn raise(&self, id: &DeviceId) {
        self.changed.lock().insert(id.clone());
        self.notify.notify_one();
    }
}

/// Watches devices with no regard to scope.
pub(super) struct Watch {
    mirror: Arc<Mirror>,
    signal: Arc<Signal>,
    ids: Mutex<HashSet<DeviceId>>,
}

impl Watch {
    pub fn new(mirror: Arc<Mirror>) -> Self {
        Self { mirror, signal: Arc::default(), ids: Mutex::default() }
    }

    pub fn add(&self, id: DeviceId) {
        if self.ids.lock().insert(id.clone()) {
            self.mirror.watchers.0.lock().entry(id).or_default().push(self.signal.clone());
        }
    }

    pub async fn changed(&self) -> HashSet<DeviceId> {
        self.signal.notify.notified().await;
        std::mem::take(&mut self.signal.changed.lock())
    }

    fn remove(&self, id: &str) {
        self.ids.lock().remove(id);
        let mut watchers = self.mirror.watchers.0.lock();
        let Some(signals) = watchers.get_mut(id) else { return };
        signals.retain(|signal| !Arc::ptr_eq(signal, &self.signal));
        if signals.is_empty() {
            watchers.remove(id);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        std::mem::take(self.ids.get_mut()).iter().for_each(|id| self.remove(id));
    }
}

/// An agent's watch. It hears of a device while it may see it, and once when that ends.
pub struct Subscription {
    watch: Watch,
    caller: Caller,
    /// For each watched id, whether the agent could see the device when last it was told.
    seen: Mutex<HashMap<DeviceId, bool>>,
}

impl Subscription {
    pub fn new(mirror: Arc<Mirror>, caller: Caller) -> Self {
        Self { watch: Watch::new(mirror), caller, seen: Mutex::default() }
    }

    pub fn add(&self, scope: &Scope, id: &str) {
        self.watch.add(id.into());
        let visible = self.watch.mirror.view(scope).device(id).is_some();
        self.seen.lock().insert(id.into(), visible);
    }

    pub fn remove(&self, id: &str) {
        self.watch.remove(id);
        self.seen.lock().remove(id);
    }

    pub fn count(&self) -> usize {
        self.seen.lock().len()
    }

    /// The next devices to have changed, or `None` once the agent is revoked.
    pub async fn changed(&self) -> Option<Vec<DeviceId>> {
        let changed = tokio::select! {
            changed = self.watch.changed() => changed,
            () = self.caller.ended() => return None,
        };
        let scope = self.caller.scope().ok()?;
        let view = self.watch.mirror.view(&scope);
        let mut seen = self.seen.lock();
        let is_news = |id: &DeviceId| {
            let visible = view.device(id).is_some();
            seen.get_mut(id).is_some_and(|was| std::mem::replace(was, visible) || visible)
        };
        Some(changed.into_iter().filter(is_news).collect())
    }
}
