//! Home Assistant's states and registries as it sent them, and the devices that follow from them.
//! An entity is not published until its registry entry is known: that entry may hide it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::claims::{self, Claims};
use super::satellites::Satellites;
use super::translate;
use super::wire::{Entry, Exposure, Hardware, Place, RegistryChange, State, StateDiff, StateEvent};
use crate::config;
use crate::home::Feed;
use crate::model::{Area, Contents, Device, DeviceId, Kind, Member, Named, Unit};

type LabelIds = Box<[Box<str>]>;

pub struct Replica {
    feed: Feed,
    exposure: config::Exposure,
    /// False until the first full load, so that a half-loaded house never replaces a whole one.
    pub publishing: bool,
    pub has_snapshot: bool,
    pub outdated: Outdated,
    pub unit: Unit,
    pub claims: Claims,
    pub language: String,
    pub satellites: Satellites,
    entities: HashMap<DeviceId, Entity>,
    hardware: HashMap<Box<str>, Hardware>,
    areas: HashMap<Box<str>, (Arc<Area>, LabelIds)>,
    labels: HashMap<Box<str>, Arc<Named>>,
    /// Of entities with no registry entry. The others carry their own exposure.
    exposed: HashSet<DeviceId>,
    scripts: HashMap<DeviceId, Contents>,
}

struct Entity {
    state: State,
    registry: Registry,
}

enum Registry {
    NotAsked,
    Absent,
    Entry(Box<Entry>),
}

/// What must be fetched again.
#[derive(Default, PartialEq)]
pub struct Outdated {
    pub entries: HashSet<DeviceId>,
    pub hardware: bool,
    pub places: bool,
    pub config: bool,
}

impl Replica {
    pub fn new(feed: Feed, exposure: config::Exposure) -> Self {
        Self {
            feed,
            exposure,
            publishing: false,
            has_snapshot: false,
            outdated: Outdated {
                entries: HashSet::new(),
                hardware: true,
                places: true,
                config: true,
            },
            unit: Unit::default(),
            claims: Claims::default(),
            language: String::new(),
            satellites: Satellites::default(),
            entities: HashMap::new(),
            hardware: HashMap::new(),
            areas: HashMap::new(),
            labels: HashMap::new(),
            exposed: HashSet::new(),
            scripts: HashMap::new(),
        }
    }

    pub fn apply(&mut self, event: StateEvent) {
        self.has_snapshot = true;
        for id in event.removed {
            self.entities.remove(&id);
            self.scripts.remove(&id);
            self.satellites.remove(&id);
            self.publish(&id);
            self.outdated.entries.insert(id);
        }
        for (id, state) in event.added.into_iter().filter(|(id, _)| Device::is_device_id(id)) {
            let Some(state) = parsed(&id, state) else { continue };
            self.satellites.note(&id, &state);
            self.entities.insert(id.clone(), Entity { state, registry: Registry::NotAsked });
            self.outdated.entries.insert(id);
        }
        for (id, diff) in event.changed {
            if let (Some(entity), Some(diff)) =
                (self.entities.get_mut(&id), parsed::<StateDiff>(&id, diff))
            {
                entity.state.apply(diff);
                self.satellites.note(&id, &entity.state);
                self.publish(&id);
            }
        }
    }

    pub fn note_rename(&self, change: &RegistryChange) {
        if let (Some(old), Some(new)) = (&change.old_entity_id, &change.entity_id) {
            self.feed.rename(old, new);
        }
    }

    pub fn set_entries(&mut self, entries: HashMap<DeviceId, Box<RawValue>>) {
        for (id, entry) in entries {
            let entry = parsed::<Option<Entry>>(&id, &entry);
            self.claims.dormant.remove(&id);
            let Some(entity) = self.entities.get_mut(&id) else {
                let identity = entry.flatten().and_then(|entry| claims::identity(&id, &entry));
                self.claims.dormant.extend(identity.map(|identity| (id, identity)));
                continue;
            };
            entity.registry = match entry {
                Some(Some(entry))
                    if Kind::of(&id) == Kind::Script || claims::is_bridged(&entry.platform) =>
                {
                    Registry::Entry(entry.into())
                }
                Some(Some(entry)) => {
                    Registry::Entry(Entry { unique_id: Default::default(), ..entry }.into())
                }
                Some(None) => Registry::Absent,
                None => Registry::NotAsked,
            };
            self.publish(&id);
        }
    }

    pub fn set_hardware(&mut self, mut all: Vec<Hardware>) {
        self.claims.set_hardware(&mut all);
        let keyed = |mut hardware: Hardware| (std::mem::take(&mut hardware.id), hardware);
        self.hardware = all.into_iter().map(keyed).collect();
    }

    pub fn set_places(&mut self, areas: Vec<Place>, floors: Vec<Place>, labels: Vec<Place>) {
        let named = |id: &str, place: &Place| Named::new(id, &place.name, &place.aliases);
        let floors: HashMap<_, _> = floors
            .iter()
            .filter_map(|floor| floor.floor_id.as_ref().map(|id| (id, Arc::new(named(id, floor)))))
            .collect();
        let area = |place: Place| {
            let floor = place.floor_id.as_ref().and_then(|id| floors.get(id)).cloned();
            let area = Arc::new(Area { named: named(&place.area_id, &place), floor });
            (place.area_id, (area, place.labels))
        };
        self.areas = areas.into_iter().map(area).collect();
        self.labels = labels
            .iter()
            .map(|label| (label.label_id.clone(), Arc::new(named(&label.label_id, label))))
            .collect();
    }

    pub fn set_exposure(&mut self, exposure: Exposure) {
        let exposed = exposure
            .exposed_entities
            .into_iter()
            .filter(|(id, to)| to.conversation && self.is_unregistered(id));
        let exposed: HashSet<_> = exposed.map(|(id, _)| id).collect();
        let before = std::mem::replace(&mut self.exposed, exposed);
        before.symmetric_difference(&self.exposed).for_each(|id| self.publish(id));
    }

    pub fn set_script(&mut self, id: &DeviceId, contents: Contents) {
        self.scripts.insert(id.clone(), contents);
        self.publish(id);
    }

    pub fn ids(&self) -> Vec<DeviceId> {
        self.entities.keys().cloned().collect()
    }

    pub fn knows(&self, id: &str) -> bool {
        self.entities.contains_key(id)
    }

    /// Whether a change to this entity's exposure would go unannounced.
    pub fn is_unregistered(&self, id: &str) -> bool {
        self.exposure == config::Exposure::Exposed
            && self
                .entities
                .get(id)
                .is_some_and(|entity| matches!(entity.registry, Registry::Absent))
    }

    /// The name of the action that runs this script and waits for its end.
    pub fn script_action(&self, id: &str) -> Option<&str> {
        match &self.entities.get(id)?.registry {
            Registry::Entry(entry) if Kind::of(id) == Kind::Script => entry.unique_id.as_str(),
            _ => None,
        }
    }

    pub fn script_with_action(&self, action: &str) -> Option<DeviceId> {
        self.entities.keys().find(|id| self.script_action(id) == Some(action)).cloned()
    }

    pub fn publish(&self, id: &DeviceId) {
        if self.publishing {
            match self.device(id) {
                Some(device) => self.feed.put(device),
                None => self.feed.remove(id),
            }
        }
    }

    pub fn device(&self, id: &DeviceId) -> Option<Device> {
        let (id, entity) = self.entities.get_key_value(id)?;
        let mut device = translate::device(id, &entity.state, self.unit);
        device.exposed = self.exposure == config::Exposure::All;
        if device.kind() == Kind::Script {
            device.contents =
                Some(self.scripts.get(id).cloned().unwrap_or_else(Contents::opaque).into());
        }
        match &entity.registry {
            Registry::NotAsked => return None,
            Registry::Entry(entry) if translate::is_account_platform(&entry.platform) => {
                return None;
            }
            Registry::Entry(entry)
                if &*entry.platform == "mqtt"
                    && entry
                        .unique_id
                        .as_str()
                        .is_some_and(crate::adapters::mqtt::is_own_entity) =>
            {
                return None;
            }
            Registry::Absent => device.exposed |= self.exposed.contains(id),
            Registry::Entry(entry) => self.add_registry(&mut device, entry),
        }
        Some(device)
    }

    fn add_registry(&self, device: &mut Device, entry: &Entry) {
        let hardware = entry.device_id.as_ref().and_then(|id| self.hardware.get(id));
        let parent =
            hardware.and_then(|hardware| self.hardware.get(hardware.parent_device_id.as_ref()?));
        let area_id = entry.area_id.as_ref().or_else(|| {
            [hardware, parent].into_iter().flatten().find_map(|it| it.area_id.as_ref())
        });
        let area = area_id.and_then(|id| self.areas.get(id));
        let labels = [
            Some(&entry.labels),
            hardware.map(|hardware| &hardware.labels),
            area.map(|(_, labels)| labels),
        ];
        device.labels = labels
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|id| self.labels.get(id))
            .cloned()
            .collect();
        device.area = area.map(|(area, _)| area.clone());
        device.aliases = entry.aliases.iter().flatten().cloned().collect();
        device.identity = claims::identity(&device.id, entry).map(Box::new);
        device.exposed |= entry.options.conversation.should_expose;
        if let Some(wrapped) = &entry.options.switch_as_x {
            let member = Member { id: wrapped.entity_id.clone(), secures: None };
            device.contents.get_or_insert_default().members.push(member);
        }
    }
}

fn parsed<'a, T: serde::Deserialize<'a>>(id: &str, raw: &'a RawValue) -> Option<T> {
    serde_json::from_str(raw.get())
        .inspect_err(|_| tracing::warn!("skipped an unreadable record of {id}"))
        .ok()
}
