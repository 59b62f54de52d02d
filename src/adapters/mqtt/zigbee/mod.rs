//! Zigbee2MQTT, from its own lists of devices and groups. Topics are looked up in those lists and
//! never split, since a name may hold slashes. Commands go to an address, which no rename changes.

mod actuator;
mod groups;
mod owner;
mod reading;
mod sensor;
mod wire;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::entity::{self, Driver, Entity, MAX_TEXT, Message};
use super::intake::{self, Dialect};
use super::problems::Problems;
use super::registry::{MAX_ENTITIES, MAX_WEIGHT, Registry};
use super::{sieve, topics};
use crate::model::{Contents, Identity, Member};
use actuator::Actuator;
use owner::Owner;
pub use owner::entity_keys;
use sensor::Sensor;
use wire::{Expose, Group, Node};

/// Of one device or group in a list, which takes many times that once it is parsed.
const MAX_ITEM: usize = 256 << 10;
const MAX_EXPOSES: usize = 500;
/// Settings that some definitions expose as if they were relays.
const SETTINGS: [&str; 8] = [
    "auto_lock",
    "away_mode",
    "comfort_smiley",
    "enable_display",
    "indicator",
    "tilt_mode",
    "valve_detection",
    "window_detection",
];

/// One Zigbee2MQTT.
pub struct Network {
    base: String,
    problems: Problems,
    /// By device address: what groups are made of.
    hardware: HashMap<String, Hardware>,
    groups: Vec<Group>,
    list_fingerprint: u64,
    /// Of all that its list of devices holds, read or not.
    addresses: HashSet<String>,
}

struct Hardware {
    actuators: Vec<Arc<Actuator>>,
    /// By endpoint number.
    endpoint_names: HashMap<String, String>,
}

impl Hardware {
    fn weight(&self) -> usize {
        let names = self.endpoint_names.iter().map(|(number, name)| 64 + number.len() + name.len());
        names.chain(self.actuators.iter().map(|actuator| 256 + actuator.weight())).sum()
    }
}

impl Dialect for Network {
    fn filters(&self) -> Vec<Vec<String>> {
        vec![["info", "devices", "groups"].map(|list| self.list_topic(list)).into()]
    }

    fn defines(&self, topic: &str) -> bool {
        let rest = topics::under(&self.base, topic);
        matches!(rest, Some("bridge/info" | "bridge/devices" | "bridge/groups"))
    }

    fn max_size(&self) -> usize {
        sieve::MAX_PACKET
    }

    fn define(&mut self, message: &Message, registry: &mut Registry) -> Result<(), String> {
        let list = if message.text.is_empty() { "[]" } else { message.text };
        match message.topic.rsplit('/').next() {
            Some("devices") => self.define_devices(message.topic, intake::parse(list)?, registry),
            Some("groups") => {
                let all: Vec<&RawValue> = intake::parse(list)?;
                let groups = all.iter().take(MAX_ENTITIES).map(|raw| item(raw));
                self.groups =
                    groups.filter_map(|group| self.or_note(message.topic, group)).collect();
            }
            _ if intake::parse::<wire::Info>(list)?.config.advanced.output == "attribute" => {
                return Err("its states are not JSON. Set advanced.output to json there".into());
            }
            _ => return Ok(()),
        }
        let entities = self.groups.iter().flat_map(|group| self.entities_of_group(group));
        registry.define(&self.list_topic("groups"), entities);
        registry.fence.zigbee_lists.remove(&self.base);
        if !self.addresses.is_empty() {
            let groups = self.groups.iter().map(|group| group.id.to_string());
            let listed = self.addresses.iter().cloned().chain(groups).collect();
            registry.fence.zigbee_lists.insert(self.base.clone(), listed);
        }
        Ok(())
    }
}

impl Network {
    pub fn new(base: &str, problems: Problems) -> Self {
        let (hardware, groups, addresses) = Default::default();
        Self { base: base.to_owned(), problems, hardware, groups, list_fingerprint: 0, addresses }
    }

    fn list_topic(&self, list: &str) -> String {
        format!("{}/bridge/{list}", self.base)
    }

    /// One bad item never discards its list.
    fn or_note<T>(&self, subject: &str, item: Result<T, String>) -> Option<T> {
        item.inspect_err(|why| self.problems.note(subject, format_args!("skipped an item: {why}")))
            .ok()
    }

    fn define_devices(&mut self, topic: &str, list: Vec<&RawValue>, registry: &mut Registry) {
        let (mut hardware, mut weight) = (HashMap::new(), 0);
        let mut addresses = HashSet::new();
        let entities = list.iter().take(MAX_ENTITIES).filter_map(|raw| {
            let node: Node = self.or_note(topic, item(raw))?;
            if node.ieee_address.len() <= MAX_TEXT {
                addresses.insert(node.ieee_address.clone());
            }
            if node.role == "Coordinator" || node.disabled {
                return None;
            }
            let address = node.ieee_address.clone();
            let (entities, parts) = self.entities_of_node(node, entity::fingerprint(raw.get()))?;
            weight += parts.weight();
            hardware.extend((weight <= MAX_WEIGHT).then_some((address, parts)));
            Some(entities)
        });
        registry.define(topic, entities.flatten());
        (self.hardware, self.addresses) = (hardware, addresses);
        self.list_fingerprint =
            entity::fingerprint(Vec::from_iter(list.iter().map(|raw| raw.get())));
    }

    fn entities_of_node(&self, node: Node, fingerprint: u64) -> Option<(Vec<Entity>, Hardware)> {
        let Node { ieee_address: address, friendly_name: name, definition, endpoints, .. } = node;
        let subject = format!("{}/{name}", self.base);
        self.problems.forget(&subject);
        let digits = address
            .strip_prefix("0x")
            .filter(|it| it.len() == 16 && u64::from_str_radix(it, 16).is_ok());
        let exposes = match (definition, digits) {
            _ if !is_name(&name) => Err("its name is too long or not valid"),
            (_, None) => Err("it has no IEEE address"),
            (None, _) => Err("Zigbee2MQTT has no definition for it"),
            (Some(definition), _) if definition.exposes.len() > MAX_EXPOSES => {
                Err("it exposes too much")
            }
            (Some(definition), _) => Ok(definition.exposes),
        };
        let owner = Owner {
            base: &self.base,
            name: &name,
            key: entity::slug(&address),
            identity: Identity::default()
                .hardware(&address)
                .hardware(&format!("zigbee2mqtt_{address}")),
            address,
            fingerprint,
        };
        let (mut entities, mut actuators) = (Vec::<Entity>::new(), Vec::new());
        for expose in self.or_note(&subject, exposes.map_err(String::from))? {
            let entity = match expose.kind.as_str() {
                "switch" if expose.features.iter().any(|it| SETTINGS.contains(&&*it.property)) => {
                    let state = expose.features.into_iter().next().unwrap_or_default();
                    owner.setting(&state.property.clone(), Expose { label: expose.label, ..state })
                }
                "light" | "switch" | "cover" | "lock" | "fan" | "climate" => {
                    let (actuator, entity) = owner.actuator(expose, None);
                    actuators.push(actuator);
                    entity
                }
                "binary" if expose.is_settable() => {
                    owner.setting(&format!("switch_{}", sensor::object(&expose)), expose)
                }
                // Other settings, and events, are not for agents.
                "binary" | "numeric" | "enum" | "text" if Sensor::fits(&expose) => {
                    owner.sensor(expose)
                }
                "binary" | "numeric" | "enum" | "text" | "composite" | "list" => continue,
                _ => {
                    self.problems
                        .note(&subject, "skipped something of an unknown type that it exposes");
                    continue;
                }
            };
            // Some definitions list a property twice.
            if entities.iter().all(|other| other.device.id != entity.device.id) {
                entities.push(entity);
            }
        }
        let members: Vec<_> = actuators.iter().map(|it| it.as_member()).collect();
        let scenes = endpoints.values().flat_map(|endpoint| &endpoint.scenes).take(MAX_EXPOSES);
        entities.extend(scenes.map(|scene| owner.scene(scene, contents(members.clone(), false))));
        let named = endpoints.into_iter().filter_map(|(number, it)| Some((number, it.name?)));
        Some((entities, Hardware { actuators, endpoint_names: named.collect() }))
    }
}

/// Whether a message is a list of Zigbee devices. Another program could use such a topic too.
pub fn is_list(payload: &[u8]) -> bool {
    let list: Vec<&RawValue> = serde_json::from_slice(payload).unwrap_or_default();
    list.iter()
        .take(10)
        .any(|raw| item::<Node>(raw).is_ok_and(|it| it.ieee_address.starts_with("0x")))
}

/// Whether what follows a base topic could be a device's name, or its availability.
pub fn may_be_state(rest: &str) -> bool {
    !rest.starts_with("bridge/") && !rest.split('/').skip(1).any(|it| matches!(it, "set" | "get"))
}

fn item<'a, T: serde::Deserialize<'a>>(raw: &'a RawValue) -> Result<T, String> {
    if raw.get().len() > MAX_ITEM {
        return Err(format!("it is larger than {} KiB", MAX_ITEM >> 10));
    }
    intake::parse(raw.get())
}

fn contents(members: Vec<Member>, opaque: bool) -> Contents {
    Contents { members, opaque, ..Contents::default() }
}

fn is_name(name: &str) -> bool {
    name.len() <= MAX_TEXT && topics::is_filter(name) && !topics::is_wild(name)
}
