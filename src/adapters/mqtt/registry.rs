//! Every entity on the broker, within fixed bounds, and its way into the mirror.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::entity::{Aspects, Entity, Message, Outgoing, Report};
use super::fence::Fence;
use super::problems::Problems;
use super::topics::{Role, Topics};
use crate::home::Feed;
use crate::model::{Abilities, Device, DeviceId, Kind, Property, Values, text};

pub const MAX_ENTITIES: usize = 10_000;
/// Of all entities together, by [`Entity::weight`].
pub const MAX_WEIGHT: usize = 32 << 20;

pub struct Registry {
    feed: Feed,
    problems: Problems,
    /// Whether Home Assistant may have its own entry for a device, and have hidden it.
    has_hub: bool,
    pub fence: Fence,
    pub topics: Topics,
    entries: HashMap<DeviceId, Entry>,
    /// The entities that each definition gave.
    origins: HashMap<String, Vec<DeviceId>>,
    /// Who claims each of Home Assistant's entity keys.
    claimants: HashMap<String, Vec<DeviceId>>,
    /// Entity keys that an owner has changed from Zigbee2MQTT's usual ones.
    rekeyed: HashMap<String, String>,
    weight: usize,
    /// Those that the mirror has yet to be told of.
    dirty: HashSet<DeviceId>,
    timed: HashSet<DeviceId>,
    unpolled: BTreeSet<DeviceId>,
    /// Those whose definition has not come again on this connection.
    doubted: HashSet<DeviceId>,
}

pub struct Entry {
    pub entity: Entity,
    /// The writes that wait for news of it.
    pub watchers: Vec<mpsc::Sender<News>>,
    /// What is heard stays out of the mirror, since it may be an echo.
    pub is_held: bool,
    heard_at: Option<Instant>,
    is_available: bool,
}

#[derive(Clone)]
pub enum News {
    /// A message that was not retained: what it told, and the device after it.
    Report(Aspects, Box<Device>),
    /// It, or its bridge, came or went.
    Sign,
}

impl Registry {
    pub fn new(feed: Feed, problems: Problems, fence: Fence, has_hub: bool) -> Self {
        Self {
            feed,
            problems,
            has_hub,
            fence,
            topics: Topics::default(),
            entries: HashMap::new(),
            origins: HashMap::new(),
            claimants: HashMap::new(),
            rekeyed: HashMap::new(),
            weight: 0,
            dirty: HashSet::new(),
            timed: HashSet::new(),
            unpolled: BTreeSet::new(),
            doubted: HashSet::new(),
        }
    }

    /// Makes these the entities of the definition at `origin`. One that stays keeps its state.
    pub fn define(&mut self, origin: &str, entities: impl IntoIterator<Item = Entity>) {
        let mut former = HashSet::<_>::from_iter(self.origins.remove(origin).unwrap_or_default());
        let mut present = Vec::new();
        for entity in entities {
            let id = entity.device.id.clone();
            let is_same = |entry: &Entry| entry.entity.fingerprint == entity.fingerprint;
            let added = match former.remove(&id) {
                true if self.entries.get(&id).is_some_and(is_same) => Ok(()),
                true => {
                    let earlier = self.remove(&id);
                    self.add(entity, earlier)
                }
                false => self.add(entity, None),
            };
            match added {
                Ok(()) => present.push(id),
                Err(why) => self.problems.note(origin, format_args!("skipped {id}: {why}")),
            }
        }
        former.iter().for_each(|id| drop(self.remove(id)));
        if !present.is_empty() {
            self.origins.insert(origin.to_owned(), present);
        }
    }

    pub fn rekey(&mut self, usual: String, actual: String) {
        self.dirty.extend(self.claimants.get(&usual).into_iter().flatten().cloned());
        if usual == actual {
            self.rekeyed.remove(&usual);
        } else if self.rekeyed.len() < MAX_ENTITIES {
            self.rekeyed.insert(usual, actual);
        }
    }

    pub fn hear(&mut self, message: &Message) {
        for listener in self.topics.listeners(message.topic) {
            let Some(entry) = self.entries.get_mut(&listener.device) else { continue };
            if std::mem::replace(&mut listener.has_heard, true) && message.retained {
                continue;
            }
            let (told, changed) = entry.hear(listener.role, message).unwrap_or_else(|why| {
                self.problems.note(message.topic, format_args!("skipped a message: {why}"));
                Default::default()
            });
            if changed {
                self.dirty.insert(listener.device.clone());
            }
            if !message.retained && !told.is_empty() && entry.entity.poll.is_some() {
                self.unpolled.remove(&listener.device);
            }
        }
    }

    /// The mirror is told of it again, so the caller may change it.
    pub fn entry(&mut self, id: &DeviceId) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(id)?;
        self.dirty.insert(id.clone());
        Some(entry)
    }

    pub fn begin_session(&mut self) {
        self.topics.begin_session();
        // Zigbee2MQTT replaces its lists, and never clears them.
        let clearable = self.origins.iter().filter(|it| self.fence.zigbee_base(it.0).is_none());
        self.doubted = clearable.flat_map(|(_, ids)| ids).cloned().collect();
        for (id, entry) in &mut self.entries {
            entry.entity.availability.begin_session();
            self.dirty.extend(entry.settle().then(|| id.clone()));
            self.unpolled.extend(entry.entity.poll.is_some().then(|| id.clone()));
        }
    }

    /// The definition at `origin` is on the broker.
    pub fn confirm(&mut self, origin: &str) {
        for id in self.origins.get(origin).into_iter().flatten() {
            self.doubted.remove(id);
        }
    }

    /// After the retained definitions have come. One that is missing was either cleared meanwhile
    /// or lost in the broker's restart, and nothing tells which, so its entities are not dropped.
    pub fn report_doubted(&mut self) {
        for (origin, ids) in &self.origins {
            if ids.iter().any(|id| self.doubted.contains(id)) {
                self.problems.note(origin, "it is no longer on the broker, and may be out of date");
            }
        }
    }

    /// Applies a fence that has grown to the entities that were there before.
    pub fn fence_again(&mut self) {
        for (id, entry) in &mut self.entries {
            if fence_in(&mut entry.entity, &self.fence, &self.problems) {
                self.dirty.insert(id.clone());
            }
        }
    }

    /// Applies the time that has passed.
    pub fn tick(&mut self) {
        for id in &self.timed {
            if self.entries.get_mut(id).is_some_and(Entry::settle) {
                self.dirty.insert(id.clone());
            }
        }
    }

    /// The question for one device that has said nothing on this connection.
    pub fn next_poll(&mut self) -> Option<Outgoing> {
        std::iter::from_fn(|| self.unpolled.pop_first()).find_map(|id| {
            let entry = self.entries.get(&id).filter(|entry| entry.is_available)?;
            entry.entity.poll.clone().filter(|poll| self.fence.check(&poll.topic).is_ok())
        })
    }

    /// Tells the mirror what has changed.
    pub fn flush(&mut self) {
        let mut dirty = Vec::from_iter(std::mem::take(&mut self.dirty));
        // Removals go first, since a new entity may take over the identity of one that is gone.
        dirty.sort_by_cached_key(|id| self.entries.contains_key(id));
        for id in dirty {
            match self.entries.get(&id) {
                Some(entry) if entry.is_held => {}
                Some(entry) => self.feed.put(self.identified(entry.shown())),
                None => self.feed.remove(&id),
            }
        }
    }

    /// One that cannot be told from Home Assistant's entry for it is left to that entry.
    fn identified(&self, mut device: Device) -> Device {
        let Some(keys) = device.identity.as_mut().map(|it| &mut it.entities) else { return device };
        keys.retain(|key| self.claimants.get(key).is_some_and(|all| all.len() == 1));
        for key in keys.iter_mut() {
            self.rekeyed.get(key).into_iter().for_each(|actual| key.clone_from(actual));
        }
        device.exposed &= !(self.has_hub && keys.is_empty());
        device
    }

    fn add(&mut self, mut entity: Entity, earlier: Option<Entry>) -> Result<(), String> {
        let id = entity.device.id.clone();
        if self.entries.contains_key(&id) {
            return Err("another device has this id".into());
        }
        if self.entries.len() >= MAX_ENTITIES || self.weight + entity.weight() > MAX_WEIGHT {
            let megabytes = MAX_WEIGHT >> 20;
            return Err(format!("the limit is {MAX_ENTITIES} entities, in {megabytes} MiB"));
        }
        self.topics.check_room(roles(&entity).map(|(topic, _)| topic))?;
        fence_in(&mut entity, &self.fence, &self.problems);
        self.weight += entity.weight();
        roles(&entity).for_each(|(topic, role)| self.topics.add(topic, id.clone(), role));
        for key in keys(&entity) {
            let claimants = self.claimants.entry(key.clone()).or_default();
            if let Some(first) = claimants.first() {
                self.problems.note(&id, format_args!("it has the same unique_id as {first}"));
                self.dirty.insert(first.clone());
            }
            claimants.push(id.clone());
        }
        self.timed.extend(entity.expires_after.or(entity.off_after).map(|_| id.clone()));
        self.unpolled.extend(entity.poll.is_some().then(|| id.clone()));
        self.dirty.insert(id.clone());
        self.entries.insert(id, Entry::new(entity, earlier));
        Ok(())
    }

    fn remove(&mut self, id: &DeviceId) -> Option<Entry> {
        let entry = self.entries.remove(id)?;
        self.weight -= entry.entity.weight();
        roles(&entry.entity).for_each(|(topic, _)| self.topics.remove(topic, id));
        for key in keys(&entry.entity) {
            let mut others = self.claimants.remove(key).unwrap_or_default();
            others.retain(|other| other != id);
            if let Some(first) = others.first() {
                if others.len() == 1 {
                    self.problems.forget(first);
                }
                self.dirty.insert(first.clone());
                self.claimants.insert(key.clone(), others);
            }
        }
        self.timed.remove(id);
        self.doubted.remove(id);
        self.unpolled.remove(id);
        self.problems.forget(id);
        self.dirty.insert(id.clone());
        Some(entry)
    }
}

impl Entry {
    fn new(entity: Entity, earlier: Option<Self>) -> Self {
        let mut entry = Self {
            entity,
            watchers: Vec::new(),
            is_held: false,
            heard_at: None,
            is_available: true,
        };
        if let Some(Self { entity: old, watchers, is_held, heard_at, is_available }) = earlier {
            entry = Self { watchers, is_held, heard_at, is_available, ..entry };
            entry.entity.availability.inherit(&old.availability);
            let device = &mut entry.entity.device;
            let unit = device.values.get(Property::Unit).cloned();
            (device.state, device.values) = (old.device.state, old.device.values);
            device.changed_at = old.device.changed_at;
            device.values.set(Property::Unit, unit);
        }
        entry.settle();
        entry
    }

    /// What it told, and whether that changed anything.
    fn hear(&mut self, role: Role, message: &Message) -> Result<(Aspects, bool), String> {
        let entity = &mut self.entity;
        let mut report = Report::on(&mut entity.device);
        match role {
            Role::State(place) => entity.driver.hear(place, message, &mut report)?,
            Role::Sign(place) => entity.availability.hear(place, message)?,
        }
        let Report { told, changed, .. } = report;
        if !told.is_empty() && entity.expires_after.or(entity.off_after).is_some() {
            self.heard_at = Some(Instant::now());
        }
        let changed = self.settle() | changed;
        if !message.retained && !self.watchers.is_empty() {
            let news = match role {
                Role::State(_) => News::Report(told, self.shown().into()),
                Role::Sign(_) => News::Sign,
            };
            self.watchers.iter().for_each(|watcher| drop(watcher.try_send(news.clone())));
        }
        Ok((told, changed))
    }

    /// Applies its signs and timers, and says whether that changed anything.
    fn settle(&mut self) -> bool {
        let entity = &mut self.entity;
        let has_passed = |limit| self.heard_at.is_none_or(|heard| heard.elapsed() >= limit);
        let goes_off = entity.off_after.is_some_and(has_passed) && entity.device.is_on();
        Report::on(&mut entity.device).state(goes_off.then_some("off"));
        let now = entity.availability.is_up() && !entity.expires_after.is_some_and(has_passed);
        let flipped = std::mem::replace(&mut self.is_available, now) != now;
        if flipped {
            entity.device.changed_at = Timestamp::now();
        }
        flipped || goes_off
    }

    /// As Home Assistant would show it.
    pub fn shown(&self) -> Device {
        let mut device = self.entity.device.clone();
        if !self.is_available {
            device.state = "unavailable".into();
        }
        if !self.is_available || device.kind() == Kind::Light && !device.is_on() {
            let unit = device.values.get(Property::Unit).cloned();
            device.values = Values::default();
            device.values.set(Property::Unit, unit);
        }
        device
    }
}

/// Makes it read-only if it names a topic where no command may go, and says whether it does.
fn fence_in(entity: &mut Entity, fence: &Fence, problems: &Problems) -> bool {
    let mut named = entity.driver.command_topics().into_iter();
    let barred =
        named.find_map(|topic| Some((fence.check_named(topic).err()?, text::quoted(topic))));
    let Some((why, topic)) = barred else { return false };
    entity.device.abilities = Abilities::empty();
    problems.note(&entity.device.id, format_args!("it is read-only, because {topic} {why}"));
    true
}

fn roles(entity: &Entity) -> impl Iterator<Item = (&str, Role)> {
    let states = entity.topics.iter().zip((0..).map(Role::State));
    let signs = entity.availability.signs.iter().map(|sign| &sign.topic).zip((0..).map(Role::Sign));
    states.chain(signs).map(|(topic, role)| (topic.as_str(), role))
}

fn keys(entity: &Entity) -> impl Iterator<Item = &String> {
    entity.device.identity.iter().flat_map(|identity| &identity.entities)
}
