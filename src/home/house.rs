//! The mirror's contents, behind its lock: the entries that are shown, and each source's health.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::{Timestamp, tz::TimeZone};

use super::index::{Index, Slot};
use super::merge::Merge;
use crate::config;
use crate::model::{Device, DeviceId};

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// The first attempt has not ended.
    Connecting,
    Live,
    /// Why not, as the end of a sentence that begins with the source's name.
    Down(String),
}

pub(super) struct House {
    slots: Vec<Option<Entry>>,
    free: Vec<Slot>,
    pub by_id: BTreeMap<DeviceId, Slot>,
    pub index: Index,
    pub merge: Merge,
    /// Entries that have changed since their watchers were last woken.
    pub touched: Vec<DeviceId>,
    /// When each device's values were last seen to change.
    pub adjusted: HashMap<DeviceId, Timestamp>,
    pub marks: config::Home,
    pub sources: Vec<SourceState>,
    pub zone: TimeZone,
    pub zone_is_set: bool,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub device: Arc<Device>,
    pub source: usize,
}

pub(super) struct SourceState {
    pub name: &'static str,
    /// It reaches devices itself, beside the hub.
    pub is_direct: bool,
    /// It has nothing to connect to yet. It counts as live, and is not listed.
    pub is_idle: bool,
    pub health: Health,
    pub loaded: bool,
    /// The causes logged since it was last live.
    pub logged: Vec<String>,
    pub stale_since: Timestamp,
}

impl House {
    pub fn new(zone: Option<TimeZone>, marks: config::Home) -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            by_id: BTreeMap::new(),
            index: Index::default(),
            merge: Merge::default(),
            touched: Vec::new(),
            adjusted: HashMap::new(),
            marks,
            sources: Vec::new(),
            zone_is_set: zone.is_some(),
            zone: zone.unwrap_or_else(TimeZone::system),
        }
    }

    pub fn entry(&self, id: &str) -> Option<&Entry> {
        self.at(*self.by_id.get(id)?)
    }

    pub fn device(&self, id: &str) -> Option<&Arc<Device>> {
        self.entry(id).map(|entry| &entry.device)
    }

    pub fn at(&self, slot: Slot) -> Option<&Entry> {
        self.slots.get(slot as usize)?.as_ref()
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    /// All that a group, scene or script holds, at any depth, each once. Some may be absent.
    pub fn held_by<'a>(&'a self, root: &'a Device) -> Vec<(&'a DeviceId, Option<&'a Arc<Device>>)> {
        let (mut held, mut seen, mut queue) = (Vec::new(), HashSet::new(), vec![root]);
        while let Some(holder) = queue.pop() {
            for member in holder
                .members()
                .iter()
                .filter(|member| member.id != root.id && seen.insert(&member.id))
            {
                let device = self.device(&member.id);
                queue.extend(device.map(|device| &**device));
                held.push((&member.id, device));
            }
        }
        held
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.slots.iter().flatten()
    }

    /// Why this entry's source cannot be used now, as a sentence.
    pub fn outage(&self, entry: &Entry) -> Option<String> {
        self.sources.get(entry.source)?.outage()
    }

    pub fn is_direct(&self, source: usize) -> bool {
        self.sources.get(source).is_some_and(|source| source.is_direct)
    }

    pub fn hub_health(&self) -> Option<&Health> {
        self.sources.iter().find(|source| !source.is_direct).map(|hub| &hub.health)
    }

    pub fn show(&mut self, entry: Entry) {
        let id = &entry.device.id;
        let slot = match self.by_id.get(id) {
            Some(&slot) => slot,
            None => {
                let slot = self.free.pop().unwrap_or_else(|| {
                    self.slots.push(None);
                    (self.slots.len() - 1) as Slot
                });
                self.by_id.insert(id.clone(), slot);
                slot
            }
        };
        let Some(place) = self.slots.get_mut(slot as usize) else { return };
        let old = place.as_ref().map(|old| &*old.device);
        if old != Some(&entry.device) {
            if old.is_some_and(|old| !old.values.are_as(&entry.device.values)) {
                self.adjusted.insert(id.clone(), Timestamp::now());
            }
            self.index.replace(slot, old, Some(&entry.device));
            self.touched.push(id.clone());
        }
        *place = Some(entry);
    }

    pub fn hide(&mut self, id: &DeviceId) {
        let Some(slot) = self.by_id.remove(id) else { return };
        let old = self.slots.get_mut(slot as usize).and_then(Option::take);
        self.index.replace(slot, old.as_ref().map(|old| &*old.device), None);
        self.free.push(slot);
        self.adjusted.remove(id);
        self.touched.push(id.clone());
    }
}

impl SourceState {
    /// What to log of its present health, unless that was logged before.
    pub fn news(&mut self, needs_owner: bool) -> Option<String> {
        let Some(outage) = self.outage() else {
            self.logged.clear();
            return Some(format!("{} is connected.", self.name));
        };
        let is_new = self.logged.is_empty() || needs_owner && !self.logged.contains(&outage);
        self.logged.extend(is_new.then(|| outage.clone()));
        is_new.then_some(outage)
    }

    pub fn outage(&self) -> Option<String> {
        match &self.health {
            Health::Live => None,
            Health::Connecting => Some(format!("{} has not answered yet.", self.name)),
            Health::Down(why) => Some(format!("{} {why}.", self.name)),
        }
    }
}
