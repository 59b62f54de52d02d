//! Every device's last known state, in memory. Outside `home`, the only way to read it is a
//! [`View`], which needs a scope.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};
use parking_lot::{RwLock, RwLockReadGuard};
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::Instant;

use super::index::{Index, Slot};
use super::watch::Watchers;
use crate::access::Scope;
use crate::config;
use crate::model::{Command, Device, DeviceId, Opening, local_time};

/// How long after start a read waits for a first load, in place of answering "could not look".
const FIRST_LOAD: Duration = Duration::from_secs(4);

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// The first attempt has not ended.
    Connecting,
    Live,
    /// Why not, as the end of a sentence that begins with the source's name.
    Down(String),
}

pub struct Mirror {
    pub(super) house: RwLock<House>,
    pub(super) watchers: Watchers,
    /// Whether every source has ended its first attempt.
    settled: watch::Sender<bool>,
    started: Instant,
}

pub(super) struct House {
    slots: Vec<Option<Entry>>,
    free: Vec<Slot>,
    by_id: BTreeMap<DeviceId, Slot>,
    pub index: Index,
    pub marks: config::Home,
    sources: Vec<SourceState>,
    zone: TimeZone,
    zone_is_set: bool,
}

pub(super) struct Entry {
    pub device: Arc<Device>,
    pub source: usize,
}

struct SourceState {
    name: &'static str,
    health: Health,
    loaded: bool,
    /// The causes logged since it was last live.
    logged: Vec<String>,
    stale_since: Timestamp,
}

/// How far a read can be trusted.
#[derive(Serialize)]
pub struct Freshness {
    pub stale: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale_since: Option<String>,
    pub warnings: Vec<String>,
    /// Some source has never answered, so a device that is not found may yet exist.
    #[serde(skip)]
    pub partial: bool,
}

impl Mirror {
    /// With no `zone`, times are in a source's zone, or else the system's.
    pub fn new(zone: Option<TimeZone>, marks: config::Home) -> Arc<Self> {
        let house = House {
            slots: Vec::new(),
            free: Vec::new(),
            by_id: BTreeMap::new(),
            index: Index::default(),
            marks,
            sources: Vec::new(),
            zone_is_set: zone.is_some(),
            zone: zone.unwrap_or_else(TimeZone::system),
        };
        Arc::new(Self {
            house: RwLock::new(house),
            watchers: Watchers::default(),
            settled: watch::Sender::new(true),
            started: Instant::now(),
        })
    }

    pub(super) fn feed(self: &Arc<Self>, name: &'static str) -> Feed {
        let sources = &mut self.house.write().sources;
        sources.push(SourceState {
            name,
            health: Health::Connecting,
            loaded: false,
            logged: Vec::new(),
            stale_since: Timestamp::now(),
        });
        self.settled.send_replace(false);
        Feed { mirror: self.clone(), source: sources.len() - 1 }
    }

    /// Holds a read lock: drop it before any `await`.
    pub fn view<'a>(&'a self, scope: &'a Scope) -> View<'a> {
        View { house: self.house.read(), scope }
    }

    /// Completes when every source has ended its first attempt.
    pub async fn settled(&self) {
        let _ = self.settled.subscribe().wait_for(|&settled| settled).await;
    }

    /// Gives a first load a moment to finish. After that it returns at once.
    pub async fn ready(&self) {
        if !*self.settled.borrow() {
            let _ = tokio::time::timeout_at(self.started + FIRST_LOAD, self.settled()).await;
        }
    }

    pub fn zone(&self) -> TimeZone {
        self.house.read().zone.clone()
    }

    pub fn health(&self) -> Vec<(&'static str, Health)> {
        self.house
            .read()
            .sources
            .iter()
            .map(|source| (source.name, source.health.clone()))
            .collect()
    }

    /// Ids in the owner's marks that no source knows. Each is a mark that protects nothing.
    pub fn stray_marks(&self) -> Vec<String> {
        let house = self.house.read();
        let marks = house.marks.openings.iter().chain(&house.marks.harmless);
        marks.filter(|id| house.entry(id).is_none()).cloned().collect()
    }
}

impl House {
    pub fn entry(&self, id: &str) -> Option<&Entry> {
        self.at(*self.by_id.get(id)?)
    }

    pub fn device(&self, id: &str) -> Option<&Arc<Device>> {
        self.entry(id).map(|entry| &entry.device)
    }

    /// Why this entry's source cannot be used now, as a sentence.
    pub fn outage(&self, entry: &Entry) -> Option<String> {
        self.sources.get(entry.source)?.outage()
    }

    fn at(&self, slot: Slot) -> Option<&Entry> {
        self.slots.get(slot as usize)?.as_ref()
    }

    /// Returns whether anything changed.
    fn put(&mut self, device: Device, source: usize) -> bool {
        let slot = match self.by_id.get(&device.id) {
            Some(&slot) => slot,
            None => {
                let slot = self.free.pop().unwrap_or_else(|| {
                    self.slots.push(None);
                    (self.slots.len() - 1) as Slot
                });
                self.by_id.insert(device.id.clone(), slot);
                slot
            }
        };
        let Some(place) = self.slots.get_mut(slot as usize) else { return false };
        let old = place.as_ref().map(|entry| &*entry.device);
        if old == Some(&device) {
            return false;
        }
        self.index.replace(slot, old, Some(&device));
        *place = Some(Entry { device: Arc::new(device), source });
        true
    }

    fn take(&mut self, id: &str) -> Option<Entry> {
        let slot = self.by_id.remove(id)?;
        let entry = self.slots.get_mut(slot as usize)?.take()?;
        self.index.replace(slot, Some(&entry.device), None);
        self.free.push(slot);
        Some(entry)
    }
}

impl SourceState {
    fn news(&mut self) -> Option<String> {
        let Some(outage) = self.outage() else {
            self.logged.clear();
            return Some(format!("{} is connected.", self.name));
        };
        let is_new = !self.logged.contains(&outage) && self.logged.len() < 16;
        self.logged.extend(is_new.then(|| outage.clone()));
        is_new.then_some(outage)
    }

    fn outage(&self) -> Option<String> {
        match &self.health {
            Health::Live => None,
            Health::Connecting => Some(format!("{} has not answered yet.", self.name)),
            Health::Down(why) => Some(format!("{} {why}.", self.name)),
        }
    }
}

/// The house as one agent may see it. What is out of scope is not there.
pub struct View<'a> {
    pub(super) house: RwLockReadGuard<'a, House>,
    pub(super) scope: &'a Scope,
}

impl View<'_> {
    pub fn device(&self, id: &str) -> Option<&Device> {
        self.house.entry(id).and_then(|entry| self.visible(entry))
    }

    /// In the order of their ids.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.house.by_id.values().filter_map(|&slot| self.at(slot))
    }

    pub fn zone(&self) -> &TimeZone {
        &self.house.zone
    }

    pub fn freshness(&self) -> Freshness {
        let down = || self.house.sources.iter().filter(|source| source.health != Health::Live);
        let since = down().map(|source| source.stale_since).min();
        let warning = |source: &SourceState| {
            let effect = if source.loaded {
                "These are its last known states."
            } else {
                "Its devices are missing here."
            };
            Some(format!("{} {effect}", source.outage()?))
        };
        Freshness {
            stale: since.is_some(),
            stale_since: since.map(|time| local_time(time, self.zone())),
            warnings: down().filter_map(warning).collect(),
            partial: down().any(|source| !source.loaded),
        }
    }

    pub(super) fn at(&self, slot: Slot) -> Option<&Device> {
        self.house.at(slot).and_then(|entry| self.visible(entry))
    }

    fn visible<'e>(&self, entry: &'e Entry) -> Option<&'e Device> {
        Some(&*entry.device).filter(|device| self.scope.sees(device))
    }
}

/// One source's way into the mirror.
#[derive(Clone)]
pub struct Feed {
    mirror: Arc<Mirror>,
    source: usize,
}

impl Feed {
    pub fn put(&self, device: Device) {
        let id = device.id.clone();
        let changed = self.mirror.house.write().put(device, self.source);
        if changed {
            self.mirror.watchers.wake(&id);
        }
    }

    pub fn remove(&self, id: &DeviceId) {
        let removed = self.mirror.house.write().take(id);
        if removed.is_some() {
            self.mirror.watchers.wake(id);
        }
    }

    /// Removes those of this source's devices that are not to be kept.
    pub fn retain(&self, keep: impl Fn(&DeviceId) -> bool) {
        let house = self.mirror.house.read();
        let own = house.slots.iter().flatten().filter(|entry| entry.source == self.source);
        let gone: Vec<_> =
            own.map(|entry| &entry.device.id).filter(|id| !keep(id)).cloned().collect();
        drop(house);
        gone.iter().for_each(|id| self.remove(id));
    }

    /// What a command to this device could open at worst, going by the owner's marks.
    pub fn openings(&self, id: &str) -> Vec<Opening> {
        let house = self.mirror.house.read();
        let of = |device: &Arc<Device>| house.openings(device, &Command::Open, &|_| true);
        house.device(id).map(of).unwrap_or_default()
    }

    pub fn set_zone(&self, zone: TimeZone) {
        let mut house = self.mirror.house.write();
        if !house.zone_is_set {
            house.zone = zone;
        }
    }

    /// Logs each cause of an outage once, and once that the source is back.
    pub fn set_health(&self, health: Health) {
        let mut house = self.mirror.house.write();
        let Some(source) = house.sources.get_mut(self.source) else { return };
        let was = std::mem::replace(&mut source.health, health.clone());
        let news = (was != health).then(|| source.news()).flatten();
        source.loaded |= health == Health::Live;
        if was == Health::Live {
            source.stale_since = Timestamp::now();
        }
        let settled = house.sources.iter().all(|source| source.health != Health::Connecting);
        drop(house);
        self.mirror.settled.send_replace(settled);
        match (news, &health) {
            (Some(news), Health::Live) => tracing::info!("{news}"),
            (Some(news), _) => tracing::warn!("{news}"),
            (None, _) => {}
        }
        if (was == Health::Live) != (health == Health::Live) {
            self.mirror.watchers.wake_all();
        }
    }
}
