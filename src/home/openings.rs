//! Which steps may unlock, disarm or open the house. What cannot be told counts as one that may.

use std::collections::HashSet;

use super::{Health, View, house::House, index::Slot};
use crate::model::{ArmMode, Command, Device, Kind, Opening, text};

/// Covers that let nobody in.
const HARMLESS_COVERS: [&str; 7] =
    ["awning", "blind", "curtain", "damper", "shade", "shutter", "window"];

impl View<'_> {
    pub(super) fn openings(&self, device: &Device, command: &Command) -> Vec<Opening> {
        self.house.openings(device, command, &|member| self.scope.sees(member))
    }
}

/// Whether whoever asks may be told of a device.
type Sees<'a> = &'a dyn Fn(&Device) -> bool;

impl House {
    pub(super) fn openings(&self, device: &Device, command: &Command, sees: Sees) -> Vec<Opening> {
        let secures = matches!(
            command,
            Command::Lock | Command::Close | Command::Position(0) | Command::Arm(_)
        ) && !weakens_alarm(device, Some(command));
        let mut found = Vec::new();
        if self.is_opening(device, secures) {
            found.push(Opening::Itself);
        }
        if !(device.kind() == Kind::Script && *command == Command::Off) {
            self.look_inside(device, secures, sees, &mut found);
        }
        found
    }

    fn is_marked_harmless(&self, id: &str) -> bool {
        self.marks.harmless.iter().any(|marked| marked == id)
    }

    fn is_opening(&self, device: &Device, secured: bool) -> bool {
        let marked = self.is_marked_opening(&device.id);
        match device.kind() {
            Kind::Lock | Kind::Alarm | Kind::Valve => !secured,
            Kind::Cover => {
                // A group of covers is whatever its members are.
                let members = device.members();
                let is_group = !members.is_empty()
                    && members.iter().all(|member| Kind::of(&member.id) == Kind::Cover);
                let harmless = device
                    .class
                    .as_deref()
                    .map_or(is_group, |class| HARMLESS_COVERS.contains(&class));
                !secured && (marked || !harmless && !self.is_marked_harmless(&device.id))
            }
            // A relay can open a door whichever way it is switched.
            Kind::Switch if self.hub_health() == Some(&Health::Live) => {
                marked || self.is_relay(&device.id)
            }
            Kind::Switch => {
                marked || self.is_relay(&device.id) || self.merge.links.relays.contains(&*device.id)
            }
            _ => marked,
        }
    }

    /// Whether the hub makes a lock, a door or the like from this switch.
    pub(super) fn is_relay(&self, id: &str) -> bool {
        let mut wrappers = self.index.wrappers.get(id).iter().filter_map(|&slot| self.at(slot));
        wrappers.any(|wrapper| self.is_opening(&wrapper.device, false))
    }

    /// Whether a script that acts on unnamed devices of this kind could reach an opening.
    fn may_open_some(&self, kind: Kind) -> bool {
        let is_made_into_it = |(id, wrappers): (&str, &[Slot])| {
            let mut wrappers = wrappers.iter().filter_map(|&slot| self.at(slot));
            self.device(id).is_some_and(|switch| self.is_opening(switch, false))
                && (kind == Kind::Switch || wrappers.any(|it| it.device.kind() == kind))
        };
        match kind {
            Kind::Lock | Kind::Cover | Kind::Valve => false,
            Kind::Alarm => self.entries().any(|it| weakens_alarm(&it.device, None)),
            _ => {
                self.marks.openings.iter().any(|id| Kind::of(id) == kind)
                    || self.index.wrappers.iter().any(is_made_into_it)
            }
        }
    }

    fn look_inside(&self, root: &Device, secures: bool, sees: Sees, found: &mut Vec<Opening>) {
        let mut note = |opening| {
            if !found.contains(&opening) {
                found.push(opening);
            }
        };
        let mut visited = HashSet::new();
        let mut queue = vec![(root, secures)];
        while let Some((holder, secured)) = queue.pop() {
            let Some(contents) = holder.contents.as_deref() else { continue };
            if self.is_marked_harmless(&holder.id) || !visited.insert((&holder.id, secured)) {
                continue;
            }
            if contents.opaque || contents.unlisted.iter().any(|&kind| self.may_open_some(kind)) {
                note(Opening::Unreadable);
            }
            for member in &contents.members {
                // One that is absent now may be back when this runs.
                let absent = Device {
                    id: member.id.clone(),
                    name: (*member.id).into(),
                    ..Device::default()
                };
                let present = self.device(&member.id);
                let device = present.map_or(&absent, |device| device);
                // Only its last mode is known, and an earlier one may be lesser.
                let is_armed_twice = device.kind() == Kind::Alarm
                    && contents.members.iter().filter(|it| it.id == member.id).count() > 1;
                let command = contents.expected_of(&member.id).filter(|_| !is_armed_twice);
                let secured = secured || member.secured && !weakens_alarm(device, command);
                if self.is_opening(device, secured) {
                    let (name, in_scope) = (text::one_line(&device.name), sees(device));
                    note(Opening::Member { name, kind: device.kind(), in_scope });
                }
                // A scene can also set a select, an automation and the like, which may do anything.
                let is_sensor = matches!(device.domain(), "sensor" | "binary_sensor");
                let is_other = matches!(device.kind(), Kind::Scene | Kind::Script | Kind::ReadOnly);
                if is_other && !is_sensor && device.contents.is_none() {
                    note(Opening::Unreadable);
                }
                queue.extend(present.map(|device| (&**device, secured)));
            }
        }
    }
}

/// Arming ends an alarm that is going off, and a lesser mode switches sensors off.
fn weakens_alarm(device: &Device, command: Option<&Command>) -> bool {
    let arms = |mode| command == Some(&Command::Arm(mode));
    device.kind() == Kind::Alarm
        && match &*device.state {
            "triggered" | "pending" => true,
            // A member that is absent has no state.
            "disarmed" | "armed_home" | "" => false,
            "armed_night" => !arms(ArmMode::Away) && !arms(ArmMode::Night),
            _ => !arms(ArmMode::Away),
        }
}
