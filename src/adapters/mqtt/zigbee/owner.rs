//! The entities of one Zigbee device or group: their ids, names and topics.

use std::sync::Arc;

use serde_json::json;

use super::actuator::Actuator;
use super::groups;
use super::sensor::{self, Sensor};
use super::wire::{Expose, Scene};
use crate::adapters::mqtt::availability::{Availability, Rule, Sign};
use crate::adapters::mqtt::entity::{self, Driver, Entity, MAX_TEXT, Message, Outgoing};
use crate::adapters::mqtt::entity::{Plan, Proof, Report};
use crate::model::{Abilities, Command, Contents, Device, Identity};

/// A device or a group, and what its entities share.
pub struct Owner<'a> {
    pub base: &'a str,
    /// An IEEE address or a group's number.
    pub address: String,
    pub name: &'a str,
    /// The start of its entities' ids.
    pub key: String,
    pub identity: Identity,
    pub fingerprint: u64,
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
    pub fn actuator(
        &self,
        expose: Expose,
        group: Option<groups::Members>,
    ) -> (Arc<Actuator>, Entity) {
        let (domain, endpoint) = (expose.kind.clone(), expose.endpoint.clone());
        let object = endpoint.as_ref().map_or(domain.clone(), |it| format!("{domain}_{it}"));
        let device = self.device(&domain, &object, endpoint.as_deref(), endpoint.as_deref());
        self.driven(device, expose, group)
    }

    /// A binary setting, such as a child lock. It is a switch that only a grant reaches.
    pub fn setting(&self, object: &str, expose: Expose) -> Entity {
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

    pub fn sensor(&self, expose: Expose) -> Entity {
        let domain = if expose.kind == "binary" { "binary_sensor" } else { "sensor" };
        let (object, label) = (sensor::object(&expose), sensor::label(&expose));
        let mut device = self.device(domain, &object, Some(&expose.property), Some(&label));
        let secondary = expose.category.is_some();
        let sensor = Sensor::new(expose, &mut device);
        self.entity(device, secondary, sensor)
    }

    pub fn scene(&self, scene: &Scene, contents: Contents) -> Entity {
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
