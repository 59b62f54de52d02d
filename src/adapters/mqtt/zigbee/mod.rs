//! Zigbee2MQTT, from its own lists of devices and groups. Topics are looked up in those lists and
//! never split, since a name may hold slashes. Commands go to an address, which no rename changes.

mod actuator;
mod groups;
mod reading;
mod sensor;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{json, value::RawValue};

use super::availability::{Availability, Rule, Sign};
use super::entity::{self, Driver, Entity, MAX_TEXT, Message, Outgoing, Plan, Proof, Report};
use super::intake::{self, Dialect};
use super::problems::Problems;
use super::registry::{MAX_ENTITIES, Registry};
use super::{sieve, topics};
use crate::model::{Abilities, Command, Contents, Device, Identity, Member};
use actuator::Actuator;
use sensor::Sensor;
use wire::{Expose, Group, Node, Scene};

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
}

struct Hardware {
    actuators: Vec<Arc<Actuator>>,
    /// By endpoint number.
    endpoint_names: HashMap<String, String>,
}

/// A device or a group, and what its entities share.
struct Owner<'a> {
    base: &'a str,
    /// An IEEE address or a group's number.
    address: String,
    name: &'a str,
    /// The start of its entities' ids.
    key: String,
    identity: Identity,
    fingerprint: u64,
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
                let groups = all.iter().take(MAX_ENTITIES).map(|raw| intake::parse(raw.get()));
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
        Ok(())
    }
}

impl Network {
    pub fn new(base: &str, problems: Problems) -> Self {
        let (hardware, groups) = Default::default();
        Self { base: base.to_owned(), problems, hardware, groups, list_fingerprint: 0 }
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
        let mut hardware = HashMap::new();
        let entities = list.iter().take(MAX_ENTITIES).flat_map(|raw| {
            let node = self.or_note(topic, intake::parse::<Node>(raw.get()));
            let node = node.filter(|node| node.role != "Coordinator" && !node.disabled);
            let read =
                |node| self.entities_of_node(node, entity::fingerprint(raw.get()), &mut hardware);
            node.and_then(read).unwrap_or_default()
        });
        registry.define(topic, entities);
        self.hardware = hardware;
        self.list_fingerprint =
            entity::fingerprint(Vec::from_iter(list.iter().map(|raw| raw.get())));
    }

    fn entities_of_node(
        &self,
        node: Node,
        fingerprint: u64,
        hardware: &mut HashMap<String, Hardware>,
    ) -> Option<Vec<Entity>> {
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
        hardware.insert(owner.address, Hardware { actuators, endpoint_names: named.collect() });
        Some(entities)
    }
}

impl Owner<'_> {
    /// `object` is Zigbee2MQTT's name for it in Home Assistant, and `part` ends its id.
    fn device(
        &self,
        domain: &str,
        object: &str,
        part: Option<&str>,
        label: Option<&str>,
    ) -> Device {
        let part = part.map(|part| format!("_{}", entity::slug(part))).unwrap_or_default();
        let unique_id = usual_unique_id(self.base, &self.address, object);
        entity::unheard(
            format!("{domain}.z2m_{}{part}", self.key),
            &format!("{} {}", self.name, label.unwrap_or_default()),
            self.identity.clone().entity("mqtt", domain, &unique_id),
        )
    }

    fn entity(&self, device: Device, secondary: bool, driver: impl Driver + 'static) -> Entity {
        let topic = format!("{}/{}", self.base, self.name);
        let signs = [format!("{}/bridge/state", self.base), format!("{topic}/availability")];
        let signs = signs.map(|topic| Sign::new(topic, None)).into();
        Entity {
            topics: vec![topic],
            availability: Availability::new(Rule::NoneDown, signs),
            fingerprint: self.fingerprint,
            ..Entity::new(device, secondary, driver)
        }
    }

    fn command_root(&self) -> String {
        format!("{}/{}", self.base, self.address)
    }

    /// With `group`, it stands for those members.
    fn actuator(&self, expose: Expose, group: Option<groups::Members>) -> (Arc<Actuator>, Entity) {
        let (domain, endpoint) = (expose.kind.clone(), expose.endpoint.clone());
        let object = endpoint.as_ref().map_or(domain.clone(), |it| format!("{domain}_{it}"));
        let device = self.device(&domain, &object, endpoint.as_deref(), endpoint.as_deref());
        self.driven(device, expose, group)
    }

    /// A binary setting, such as a child lock. It is a switch that only a grant reaches.
    fn setting(&self, object: &str, expose: Expose) -> Entity {
        let device =
            self.device("switch", object, Some(&expose.property), Some(&sensor::label(&expose)));
        let features = vec![Expose { name: "state".into(), ..expose }];
        let switch = Expose { category: Some("config".into()), features, ..Expose::default() };
        Entity { poll: None, ..self.driven(device, switch, None).1 }
    }

    fn driven(
        &self,
        mut device: Device,
        expose: Expose,
        group: Option<groups::Members>,
    ) -> (Arc<Actuator>, Entity) {
        let secondary = expose.category.is_some();
        let actuator =
            Arc::new(Actuator::new(device.id.clone(), self.command_root(), expose, group));
        actuator.describe(&mut device);
        let entity =
            Entity { poll: actuator.poll(), ..self.entity(device, secondary, actuator.clone()) };
        (actuator, entity)
    }

    fn sensor(&self, expose: Expose) -> Entity {
        let domain = if expose.kind == "binary" { "binary_sensor" } else { "sensor" };
        let (object, label) = (sensor::object(&expose), sensor::label(&expose));
        let mut device = self.device(domain, &object, Some(&expose.property), Some(&label));
        let secondary = expose.category.is_some();
        let sensor = Sensor::new(expose, &mut device);
        self.entity(device, secondary, sensor)
    }

    fn scene(&self, scene: &Scene, contents: Contents) -> Entity {
        let number = scene.id.to_string();
        let mut device =
            self.device("scene", &format!("scene_{number}"), Some(&number), Some(&scene.name));
        (device.abilities, device.assumed_state) = (Abilities::ON, true);
        device.contents = Some(contents.into());
        let recall = Outgoing::new(
            format!("{}/set", self.command_root()),
            json!({ "scene_recall": scene.id }),
        );
        Entity { topics: Vec::new(), ..self.entity(device, false, Recall(recall)) }
    }
}

/// A scene that is stored in the lamps.
struct Recall(Outgoing);

impl Driver for Recall {
    fn hear(&self, _: usize, _: &Message, _: &mut Report) -> Result<(), String> {
        Ok(())
    }

    fn plan(&self, command: &Command, _: &Device) -> Result<Plan, String> {
        let proof = Proof::None("is a Zigbee scene, whose contents cannot be compared");
        let plan = Plan { messages: vec![self.0.clone()], proof };
        matches!(command, Command::On(_)).then_some(plan).ok_or_else(entity::cannot)
    }

    fn weight(&self) -> usize {
        self.0.topic.len()
    }
}

fn contents(members: Vec<Member>, opaque: bool) -> Contents {
    Contents { members, opaque, ..Contents::default() }
}

fn is_name(name: &str) -> bool {
    name.len() <= MAX_TEXT && topics::is_filter(name) && !topics::is_wild(name)
}

fn usual_unique_id(base: &str, address: &str, object: &str) -> String {
    format!("{address}_{object}_{base}")
}

/// For one of Zigbee2MQTT's discovery messages: the entity key that its lists lead to, and the one
/// that Home Assistant has. `ids` are the two in its topic.
pub fn entity_keys(
    base: &str,
    domain: &str,
    ids: &str,
    unique_id: &str,
) -> Option<(String, String)> {
    let (node, object) = ids.split_once('/').filter(|_| unique_id.len() <= MAX_TEXT)?;
    let usual = usual_unique_id(base, node.rsplit('_').next()?, object);
    let keys = Identity::default().entity("mqtt", domain, &usual).entity("mqtt", domain, unique_id);
    let [usual, actual] = keys.entities.try_into().ok()?;
    Some((usual, actual))
}
