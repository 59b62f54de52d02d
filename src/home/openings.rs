//! Which steps may unlock, disarm or open the house. What cannot be told counts as one that may.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Health, View, house::House};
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
        let secures = command.secures() && !self.may_backfire(device, command);
        let mut found = Vec::new();
        if self.is_opening(device, secures) {
            found.push(Opening::Itself);
        }
        if !(device.kind() == Kind::Script && *command == Command::Off) {
            self.look_inside(device, secures.then_some(command), sees, &mut found);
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
                !secured && (marked || is_way_in(device) && !self.is_marked_harmless(&device.id))
            }
            // Its lock or door is being secured.
            Kind::Switch if secured => marked,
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

    /// Whether the hub makes a lock, a door or the like from this switch, or from a group of it.
    pub(super) fn is_relay(&self, id: &str) -> bool {
        self.made_from(id).into_iter().any(|it| match it.kind() {
            Kind::Switch => self.is_marked_opening(&it.id),
            _ => self.is_opening(it, false),
        })
    }

    /// The groups of a switch, at any depth, and what is made from it or from them.
    fn made_from(&self, id: &str) -> Vec<&Device> {
        let (mut made, mut seen, mut queue) = (Vec::new(), HashSet::new(), vec![id]);
        while let Some(id) = queue.pop() {
            let slots = self.index.wrappers.get(id).iter().filter(|&&slot| seen.insert(slot));
            for holder in slots.filter_map(|&slot| self.at(slot)) {
                made.push(&*holder.device);
                queue.push(&holder.device.id);
            }
        }
        made
    }

    /// Whether a script that acts on unnamed devices of this kind could reach an opening.
    fn may_open_some(&self, kind: Kind) -> bool {
        let secured = matches!(kind, Kind::Lock | Kind::Cover | Kind::Valve | Kind::Alarm);
        let is_behind_it = |switch: &Arc<Device>| {
            self.is_opening(switch, secured)
                && (kind == Kind::Switch
                    || self.made_from(&switch.id).iter().any(|it| it.kind() == kind))
        };
        let (mut all, least) = (self.entries().map(|it| &it.device), Command::Arm(ArmMode::Home));
        let may_open = match secured {
            true => all.any(|it| it.kind() == kind && self.may_backfire(it, &least)),
            false => self.marks.openings.iter().any(|id| Kind::of(id) == kind),
        };
        may_open
            || self.index.wrappers.iter().filter_map(|(id, _)| self.device(id)).any(is_behind_it)
    }

    /// Whether a command that secures could leave the house less safe than it is now.
    fn may_backfire(&self, device: &Device, command: &Command) -> bool {
        let arms = |mode| *command == Command::Arm(mode);
        match (device.kind(), &*device.state) {
            // Arming ends an alarm that is going off, and a lesser mode switches sensors off.
            (Kind::Alarm, "triggered" | "pending") => true,
            // A member that is absent has no state.
            (Kind::Alarm, "disarmed" | "armed_home" | "") | (Kind::Cover, "open") => false,
            (Kind::Alarm, "armed_night") => !arms(ArmMode::Away) && !arms(ArmMode::Night),
            (Kind::Alarm, _) => !arms(ArmMode::Away),
            // A door needs no mark to be an opening. With one, it may have one button for both ways.
            (Kind::Cover, _) => is_way_in(device) && self.is_marked_opening(&device.id),
            _ => false,
        }
    }

    fn look_inside(
        &self,
        root: &Device,
        securing: Option<&Command>,
        sees: Sees,
        found: &mut Vec<Opening>,
    ) {
        let mut note = |opening| {
            if !found.contains(&opening) {
                found.push(opening);
            }
        };
        let mut visited = HashSet::new();
        let mut queue = vec![(root, securing)];
        while let Some((holder, securing)) = queue.pop() {
            let Some(contents) = holder.contents.as_deref() else { continue };
            // The mark on a relay is the stricter one.
            let is_harmless = self.is_marked_harmless(&holder.id) && !holder.is_wrapper();
            if is_harmless || !visited.insert((&holder.id, securing.map(std::ptr::from_ref))) {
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
                let securing = securing.or(member.secures.as_ref());
                let securing = securing.filter(|command| !self.may_backfire(device, command));
                if self.is_opening(device, securing.is_some()) {
                    let (name, in_scope) = (text::one_line(&device.name), sees(device));
                    note(Opening::Member { name, kind: device.kind(), in_scope });
                }
                // A scene can also set a select, an automation and the like, which may do anything.
                let is_sensor = matches!(device.domain(), "sensor" | "binary_sensor");
                let is_other = matches!(device.kind(), Kind::Scene | Kind::Script | Kind::ReadOnly);
                if is_other && !is_sensor && device.contents.is_none() {
                    note(Opening::Unreadable);
                }
                queue.extend(present.map(|device| (&**device, securing)));
            }
        }
    }
}

/// Of a cover. A group of covers is whatever its members are.
fn is_way_in(cover: &Device) -> bool {
    let members = cover.members();
    let is_group = !members.is_empty() && members.iter().all(|it| Kind::of(&it.id) == Kind::Cover);
    cover.class.as_deref().map_or(!is_group, |class| !HARMLESS_COVERS.contains(&class))
}
