//! A bridge's resources in memory, within fixed bounds. What cannot be read is skipped and noted.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::time::Instant;
use uuid::Uuid;

use super::client::Error;
use super::wire::{Answer, Change, Event, Link, Resource, Scene, Type};
use crate::model::text;

const MAX_RESOURCES: usize = 5000;
/// The JSON of one resource as it comes, and of what is kept of them all.
const MAX_RESOURCE: usize = 128 << 10;
const MAX_KEPT: usize = 4 << 20;
const MAX_PROBLEMS: usize = 20;

#[derive(Default)]
pub struct Replica {
    entries: BTreeMap<Uuid, Entry>,
    kept_bytes: usize,
    /// When the last full load was asked for.
    loaded_as_of: Option<Instant>,
    /// Resources that the last full load skipped. They are gone from here once they are mended.
    skipped: Notes,
    /// The latest messages that could not be read.
    unread: Notes,
}

struct Entry {
    resource: Resource,
    bytes: usize,
    /// When an event last named it.
    heard: Option<Instant>,
    recalled: Option<Recall>,
}

/// A scene that was seen to be active after our command.
#[derive(Clone, Copy)]
struct Recall {
    at: Timestamp,
    /// What the bridge then gave as its last recall. Its clock is not ours.
    told: Option<Timestamp>,
}

#[derive(Default)]
struct Notes(VecDeque<String>);

impl Replica {
    pub fn resource(&self, id: Uuid) -> Option<&Resource> {
        self.entries.get(&id).map(|entry| &entry.resource)
    }

    pub fn resources(&self) -> impl Iterator<Item = (Uuid, &Resource)> {
        self.entries.iter().map(|(id, entry)| (*id, &entry.resource))
    }

    /// The lights of a room or zone. Absent if a part of it is not known.
    pub fn lights_in(&self, group: Uuid) -> Option<Vec<Uuid>> {
        let (Resource::Room(group) | Resource::Zone(group)) = self.resource(group)? else {
            return None;
        };
        let mut lights = Vec::new();
        for child in &group.children {
            let services: &[Link] = match (child.rtype, self.resource(child.rid)) {
                (_, Some(Resource::Device(device))) => &device.services,
                (Type::Device, _) => return None,
                _ => std::slice::from_ref(child),
            };
            lights.extend(
                services.iter().filter(|link| link.rtype == Type::Light).map(|link| link.rid),
            );
            if lights.len() > super::MAX_MEMBERS {
                return None;
            }
        }
        Some(lights)
    }

    /// Whether the bridge is in touch with this device. One without Zigbee, a camera, always is.
    pub fn reaches(&self, device: Uuid) -> bool {
        let Some(Resource::Device(device)) = self.resource(device) else { return false };
        let mut radios =
            device.services.iter().filter(|link| link.rtype == Type::ZigbeeConnectivity);
        radios.all(|radio| {
            matches!(self.resource(radio.rid), Some(Resource::ZigbeeConnectivity { status, .. }) if status == "connected")
        })
    }

    /// Whether the bridge has spoken of any of these since then.
    pub fn has_news(&self, ids: &[Uuid], since: Instant) -> bool {
        let heard = ids.iter().map(|id| self.entries.get(id).and_then(|entry| entry.heard));
        heard.chain([self.loaded_as_of]).any(|at| at >= Some(since))
    }

    pub fn recalled(&self, id: Uuid, scene: &Scene) -> Option<Timestamp> {
        let ours = self.entries.get(&id)?.recalled.filter(|ours| ours.told == scene.last_recall());
        ours.map(|ours| ours.at).or(scene.last_recall())
    }

    /// A scene's state is the time at which it last ran, which not every bridge tells.
    pub fn note_recall(&mut self, id: Uuid) {
        if let Some(entry) = self.entries.get_mut(&id)
            && let Resource::Scene(scene) | Resource::SmartScene(scene) = &entry.resource
            && scene.is_active()
        {
            entry.recalled = Some(Recall { at: Timestamp::now(), told: scene.last_recall() });
        }
    }

    pub fn problems(&self) -> Vec<String> {
        self.skipped.0.iter().chain(&self.unread.0).cloned().collect()
    }

    pub fn note_unread(&mut self, why: &str) {
        self.unread.add(format!("An event was skipped: {why}."));
    }

    /// Replaces everything with the answer to a request made at `as_of`.
    pub fn load(&mut self, answer: &[u8], as_of: Instant) -> Result<(), Error> {
        let answer: Answer = serde_json::from_slice(answer).map_err(|_| Error::Unexpected)?;
        // A bridge lists at least itself. An empty list must not pass for an empty house.
        if answer.data.is_empty() {
            return Err(Error::Unexpected);
        }
        let mut old = std::mem::take(&mut self.entries);
        let mut skipped = Notes::default();
        self.kept_bytes = 0;
        for complaint in &answer.errors {
            let said = text::quoted(&complaint.description);
            skipped.add(format!("The list of resources came with the error {said}."));
        }
        for item in answer.data {
            if let Err(why) = self.apply(Change::Add, item, None) {
                skipped.add(format!("A resource was skipped: {why}."));
            }
        }
        for (id, entry) in &mut self.entries {
            entry.recalled = old.remove(id).and_then(|old| old.recalled);
        }
        self.skipped = skipped;
        self.loaded_as_of = Some(as_of);
        Ok(())
    }

    /// Takes one message of the event stream. Returns whether all of it was understood.
    pub fn follow(&mut self, message: &str) -> bool {
        let mut faults = Vec::new();
        let events = serde_json::from_str::<Vec<&RawValue>>(message).unwrap_or_else(|_| {
            faults.push("it is not a JSON list".to_owned());
            Vec::new()
        });
        for event in events {
            let Ok(Event { kind, data }) = serde_json::from_str(event.get()) else {
                faults.push("it is no addition, update or deletion".to_owned());
                continue;
            };
            let heard = Some(Instant::now());
            faults.extend(data.into_iter().filter_map(|item| self.apply(kind, item, heard).err()));
        }
        faults.iter().take(MAX_PROBLEMS).for_each(|why| self.note_unread(why));
        faults.is_empty()
    }

    fn apply(
        &mut self,
        change: Change,
        item: &RawValue,
        heard: Option<Instant>,
    ) -> Result<(), String> {
        if item.get().len() > MAX_RESOURCE {
            return Err(format!("it is larger than {} KiB", MAX_RESOURCE >> 10));
        }
        let mut json: Value = serde_json::from_str(item.get()).unwrap_or_default();
        let field = |name| json.get(name).unwrap_or(&Value::Null);
        if Type::deserialize(field("type")).map_err(|_| "it has no type")? == Type::Other {
            return Ok(());
        }
        let id = Uuid::deserialize(field("id")).map_err(|_| "its id is not a UUID")?;
        let old = self.entries.get(&id);
        let (other_bytes, recalled) =
            (self.kept_bytes - old.map_or(0, |old| old.bytes), old.and_then(|old| old.recalled));
        match (change, old) {
            (Change::Delete, _) => {
                self.entries.remove(&id);
                self.kept_bytes = other_bytes;
                return Ok(());
            }
            // The full load has noted why it is missing.
            (Change::Update, None) => return Ok(()),
            (Change::Update, Some(old)) => {
                let mut whole = serde_json::to_value(&old.resource).unwrap_or_default();
                lay_over(&mut whole, json);
                json = whole;
            }
            (Change::Add, _) => {}
        }
        let resource = Resource::deserialize(json)
            .map_err(|error| format!("{id} is malformed, {}", text::quoted(&error.to_string())))?;
        let bytes = serde_json::to_value(&resource).unwrap_or_default().to_string().len();
        if other_bytes + bytes > MAX_KEPT || old.is_none() && self.entries.len() >= MAX_RESOURCES {
            return Err(format!(
                "the bridge holds more than {MAX_RESOURCES} resources or {} MiB",
                MAX_KEPT >> 20
            ));
        }
        self.kept_bytes = other_bytes + bytes;
        self.entries.insert(id, Entry { resource, bytes, heard, recalled });
        Ok(())
    }
}

impl Notes {
    fn add(&mut self, note: String) {
        if !self.0.contains(&note) {
            if self.0.len() == MAX_PROBLEMS {
                self.0.pop_front();
            }
            self.0.push_back(note);
        }
    }
}

fn lay_over(whole: &mut Value, part: Value) {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            for (key, value) in part {
                lay_over(whole.entry(key).or_insert(Value::Null), value);
            }
        }
        (whole, part) => *whole = part,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn event(kind: &str, number: u128, name: &str) -> String {
        let room =
            json!({ "id": Uuid::from_u128(number), "type": "room", "metadata": { "name": name } });
        json!([{ "type": kind, "data": [room] }]).to_string()
    }

    #[test]
    fn memory_is_bounded_by_count_and_by_size() {
        for (name, sent, kept) in
            [("Den".into(), 5100, MAX_RESOURCES), ("x".repeat(100_000), 60, 41)]
        {
            let mut replica = Replica::default();
            let taken = (0..sent).filter(|&number| replica.follow(&event("add", number, &name)));
            assert_eq!(taken.count(), kept);
            assert_eq!(replica.resources().count(), kept);
            assert_eq!(replica.problems().len(), 1);

            // What is kept still changes, and what goes makes room.
            assert!(replica.follow(&event("update", 1, &name)));
            assert!(replica.follow(&event("delete", 0, "")));
            assert!(replica.follow(&event("add", sent, &name)));
        }
    }

    #[test]
    fn an_answer_with_no_resources_leaves_the_house_as_it_was() {
        let mut replica = Replica::default();
        replica.follow(&event("add", 0, "Den"));
        for answer in [r#"{"errors": [{"description": "busy"}], "data": []}"#, "<html>", "{}"] {
            assert!(replica.load(answer.as_bytes(), Instant::now()).is_err());
        }
        assert_eq!(replica.resources().count(), 1);
    }
}
