//! From a bridge's resources to devices.

use std::collections::HashMap;
use std::sync::Arc;

use uuid::Uuid;

use super::replica::Replica;
use super::wire::{Holder, Light, Resource, Scene, Type};
use super::{MAX_MEMBERS, lights, sensors};
use crate::model::{
    Abilities, Area, Contents, Device, DeviceId, Identity, Member, Named, Property,
};

const MAX_NAME: usize = 100;

/// Where the bridge gives no `changed_at`, it is left at zero for the caller, who knows the state
/// before.
pub fn devices(replica: &Replica) -> Vec<Device> {
    let house = House::of(replica);
    replica.resources().filter_map(|(id, resource)| house.device(id, resource)).collect()
}

/// The resource that one of our device ids stands for.
pub fn resource_id(device: &str) -> Option<Uuid> {
    device.split_once(".hue_")?.1.parse().ok()
}

pub fn lights_among<'a>(replica: &'a Replica, ids: &[Uuid]) -> Vec<&'a Light> {
    let light = |id: &Uuid| match replica.resource(*id)? {
        Resource::Light(light) => Some(light),
        _ => None,
    };
    ids.iter().filter_map(light).collect()
}

fn device_id(domain: &str, id: Uuid) -> DeviceId {
    format!("{domain}.hue_{}", id.simple()).into()
}

struct House<'a> {
    replica: &'a Replica,
    /// By the id of the room, and of each device in it.
    areas: HashMap<Uuid, Arc<Area>>,
}

impl<'a> House<'a> {
    fn of(replica: &'a Replica) -> Self {
        let mut areas = HashMap::new();
        for (id, resource) in replica.resources() {
            let Resource::Room(room) = resource else { continue };
            let name = short(&room.metadata.name);
            let area = Arc::new(Area { named: Named::new(&name, &name, &[]), floor: None });
            let inside = room.children.iter().map(|child| child.rid).chain([id]);
            areas.extend(inside.map(|id| (id, area.clone())));
        }
        Self { replica, areas }
    }

    fn device(&self, id: Uuid, resource: &Resource) -> Option<Device> {
        let mut device = match resource {
            Resource::Light(light) => self.light(id, light)?,
            Resource::GroupedLight { owner } => self.group(id, owner.rid)?,
            Resource::Scene(scene) | Resource::SmartScene(scene) => self.scene(id, scene)?,
            _ => return self.sensor(id, sensors::reading(resource)?),
        };
        device.exposed = device.is_exposed_by_default();
        Some(device)
    }

    fn light(&self, id: Uuid, light: &Light) -> Option<Device> {
        let (mut device, owner) = self.part_of(light.owner.rid, "light", id)?;
        // The Hue app renames the device. Only where it has several lights do theirs tell them apart.
        let has_several =
            owner.services.iter().filter(|link| link.rtype == Type::Light).count() > 1;
        if let Some(own) = light.metadata.as_ref().filter(|_| has_several) {
            device.name = short(&own.name).into();
        }
        self.describe(&mut device, &[light]);
        Some(device)
    }

    /// The bridge's group of all lights belongs to no room or zone, and is left out.
    fn group(&self, id: Uuid, owner: Uuid) -> Option<Device> {
        let (mut device, _) = self.part_of(owner, "light", id)?;
        let members = self.replica.lights_in(owner);
        let lights = lights_among(self.replica, members.as_deref().unwrap_or_default());
        self.describe(&mut device, &lights);
        device.contents = Some(contents(members));
        Some(device)
    }

    fn scene(&self, id: Uuid, scene: &Scene) -> Option<Device> {
        let (device, _) = self.part_of(scene.group.rid, "scene", id)?;
        let members = match &scene.actions {
            Some(actions) => Some(actions.iter().map(|action| action.target.rid).collect()),
            None => self.replica.lights_in(scene.group.rid),
        };
        let recalled = self.replica.recalled(id, scene);
        let name = short(&scene.metadata.name);
        Some(Device {
            name: format!("{} {name}", device.name).into(),
            aliases: [name.into()].into(),
            state: recalled.map_or("unknown".into(), |at| format!("{at:.3}").into()),
            abilities: Abilities::ON,
            contents: Some(contents(members)),
            ..device
        })
    }

    fn sensor(&self, id: Uuid, reading: sensors::Reading) -> Option<Device> {
        let owner = reading.sensor.owner.rid;
        let (mut device, _) = self.part_of(owner, reading.domain, id)?;
        device.name = format!("{} {}", device.name, reading.name).into();
        device.class = Some(reading.class.into());
        device.values.set(Property::Unit, reading.unit);
        device.state = match self.replica.reaches(owner) {
            true => reading.state.as_deref().unwrap_or("unknown").into(),
            false => "unavailable".into(),
        };
        if reading.state.is_some() && device.is_available() {
            device.changed_at = sensors::changed_at(reading.sensor).unwrap_or_default();
        }
        device.exposed = !reading.is_diagnostic && device.is_exposed_by_default();
        Some(device)
    }

    fn describe(&self, device: &mut Device, all: &[&Light]) {
        let is_reached = |light: &&Light| self.replica.reaches(light.owner.rid);
        let reached: Vec<_> = all.iter().copied().filter(is_reached).collect();
        lights::describe(device, all, &reached);
    }

    /// What a resource takes from the device, room or zone that it belongs to.
    fn part_of(&self, owner: Uuid, domain: &str, id: Uuid) -> Option<(Device, &'a Holder)> {
        let (Resource::Device(holder) | Resource::Room(holder) | Resource::Zone(holder)) =
            self.replica.resource(owner)?
        else {
            return None;
        };
        let mut identity =
            Identity::default().entity("hue", domain, &id.to_string()).hardware(&owner.to_string());
        let address =
            holder.services.iter().find_map(|link| match self.replica.resource(link.rid)? {
                Resource::ZigbeeConnectivity { mac_address, .. } => mac_address.as_deref(),
                _ => None,
            });
        if let Some(address) = address {
            identity = identity.hardware(&short(address));
        }
        let device = Device {
            id: device_id(domain, id),
            name: short(&holder.metadata.name).into(),
            area: self.areas.get(&owner).cloned(),
            identity: identity.into(),
            ..Device::default()
        };
        Some((device, holder))
    }
}

fn contents(lights: Option<Vec<Uuid>>) -> Box<Contents> {
    let member = |id| Member { id: device_id("light", id), secures: None };
    Box::new(match lights.filter(|lights| lights.len() <= MAX_MEMBERS) {
        Some(lights) => {
            Contents { members: lights.into_iter().map(member).collect(), ..Contents::default() }
        }
        None => Contents::opaque(),
    })
}

fn short(name: &str) -> String {
    match name.trim() {
        "" => "Unnamed".to_owned(),
        name => name.chars().take(MAX_NAME).collect(),
    }
}
