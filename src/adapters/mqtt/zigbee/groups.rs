//! Zigbee groups. One command reaches every member, whatever its kind.

use std::sync::Arc;

use super::actuator::Actuator;
use super::wire::{Expose, Group, GroupMember};
use super::{MAX_EXPOSES, Network, Owner, contents, is_name};
use crate::adapters::mqtt::entity::{self, Entity};
use crate::model::{Identity, Kind};

const MAX_MEMBERS: usize = 200;

#[derive(Clone)]
pub struct Members {
    pub known: Vec<Arc<Actuator>>,
    /// It has others too.
    pub is_partial: bool,
}

impl Network {
    pub(super) fn entities_of_group(&self, group: &Group) -> Vec<Entity> {
        if !is_name(&group.friendly_name) {
            self.problems.note(&group.friendly_name, "skipped a group: its name is not valid");
            return Vec::new();
        }
        let code: String = self.base.chars().map(|c| u32::from(c).to_string()).collect();
        let owner = Owner {
            base: &self.base,
            address: group.id.to_string(),
            name: &group.friendly_name,
            key: format!("group_{}_{}", entity::slug(&self.base), group.id),
            identity: Identity::default().hardware(&format!("zigbee2mqtt_{code}_{}", group.id)),
            fingerprint: entity::fingerprint((group, self.list_fingerprint)),
        };
        let members = self.members(group);
        let listed = members.known.iter().map(|member| member.as_member());
        let held = contents(listed.collect(), members.is_partial);
        let of_domain = |domain| {
            let (_, mut entity) =
                owner.actuator(shared_expose(domain, &members)?, Some(members.clone()));
            entity.device.contents = Some(held.clone().into());
            Some(entity)
        };
        let scenes = group.scenes.iter().take(MAX_EXPOSES).map(|it| owner.scene(it, held.clone()));
        ["light", "switch", "cover", "lock"]
            .into_iter()
            .filter_map(of_domain)
            .chain(scenes)
            .collect()
    }

    fn members(&self, group: &Group) -> Members {
        let mut members = Members { known: Vec::new(), is_partial: false };
        for member in &group.members {
            let reached = self.reached(member);
            members.is_partial |= reached.is_none();
            for actuator in reached.into_iter().flatten() {
                if members.known.len() == MAX_MEMBERS {
                    return Members { is_partial: true, ..members };
                }
                if members.known.iter().all(|known| known.id != actuator.id) {
                    members.known.push(actuator.clone());
                }
            }
        }
        members
    }

    /// What is on a member's endpoint. Where the list does not say, all of the device may be.
    fn reached(&self, member: &GroupMember) -> Option<Vec<&Arc<Actuator>>> {
        let hardware = self.hardware.get(&member.ieee_address)?;
        let number = member.endpoint.to_string();
        let name = hardware.endpoint_names.get(&number).unwrap_or(&number);
        let all = hardware.actuators.iter();
        let named: Vec<_> = all.clone().filter(|it| it.endpoint.as_ref() == Some(name)).collect();
        Some(if named.is_empty() { all.collect() } else { named })
    }
}

/// What any member of this domain can do, under the keys that a group takes.
fn shared_expose(domain: &str, members: &Members) -> Option<Expose> {
    let alike = members.known.iter().filter(|member| member.kind() == Kind::of(domain));
    let mut features: Vec<Expose> = Vec::new();
    for feature in alike.flat_map(|member| &member.features) {
        if features.iter().all(|known| known.name != feature.name) {
            let is_color = matches!(feature.name.as_str(), "color_xy" | "color_hs");
            let property = if is_color { "color" } else { &feature.name }.to_owned();
            features.push(Expose { property, ..feature.clone() });
        }
    }
    (!features.is_empty()).then(|| Expose { kind: domain.into(), features, ..Expose::default() })
}
