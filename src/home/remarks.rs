//! What must be said of a write that does less than its words suggest.

use std::collections::HashSet;

use super::{Target, View};
use crate::access::Allowed;
use crate::model::{Code, Command, Device, DeviceId, Kind, Refusal, Remark, Step};

impl View<'_> {
    /// `reached` is every device that the steps reach, through groups too.
    pub(super) fn remarks(
        &self,
        steps: &[Allowed<Step>],
        reached: &HashSet<&DeviceId>,
    ) -> Vec<(DeviceId, Remark)> {
        let is_missed = |it: &&Device| it.kind() == Kind::Light && !reached.contains(&it.id);
        let remark = |own: &[Allowed<Step>]| {
            // Of two steps for one device, one wakes it.
            let [step] = own else { return None };
            let device = self.device(&step.device)?;
            let switches = matches!(step.command, Command::On(_) | Command::Off)
                && !matches!(device.kind(), Kind::Scene | Kind::Script);
            let remark = match switches && self.in_place(&device.name).iter().any(is_missed) {
                true => Remark::NotTheRoom,
                false => of_set_point(&step.command, device)?,
            };
            Some((device.id.clone(), remark))
        };
        steps.chunk_by(|a, b| a.device == b.device).filter_map(remark).collect()
    }

    /// A speaker is often named after its room, and then takes what was meant for the lights.
    pub(super) fn or_the_room(&self, target: &Target, mut refusal: Refusal) -> Refusal {
        let is_room_too = |name| !self.in_place(name).is_empty() && !self.called(name).is_empty();
        if refusal.code == Code::Unsupported && target.name.as_deref().is_some_and(is_room_too) {
            refusal.message +=
                " That is one device. If the room is meant, give it as area, with a domain.";
        }
        refusal
    }
}

/// A set point has no effect on a device that is off, and warms nothing in some modes.
pub(super) fn of_set_point(command: &Command, device: &Device) -> Option<Remark> {
    match (command, &*device.state) {
        (Command::Temperature { mode: None, .. } | Command::Humidity(_), "off") => {
            Some(Remark::Off)
        }
        (Command::Temperature { mode: None, .. }, mode @ ("cool" | "dry" | "fan_only")) => {
            Some(Remark::InMode(mode.to_owned()))
        }
        _ => None,
    }
}
