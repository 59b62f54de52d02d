//! What Home Assistant knows of the devices that a direct source may reach too.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::wire::{Entry, Hardware};
use crate::model::{DeviceId, Identity};

/// Integrations whose devices Hearthgate can also reach itself.
pub fn is_bridged(platform: &str) -> bool {
    matches!(platform, "mqtt" | "tasmota" | "hue")
}

pub fn identity(id: &str, entry: &Entry) -> Option<Identity> {
    let (domain, _) = id.split_once('.').filter(|_| is_bridged(&entry.platform))?;
    Some(Identity::default().entity(&entry.platform, domain, entry.unique_id.as_str()?))
}

#[derive(Default)]
pub struct Claims {
    hardware: Identity,
    /// Registered entities that have no state: disabled ones, above all.
    pub dormant: HashMap<DeviceId, Identity>,
}

impl Claims {
    pub fn set_hardware(&mut self, all: &mut [Hardware]) {
        self.hardware = Identity::default();
        for hardware in all {
            let pairs = [&mut hardware.identifiers, &mut hardware.connections].map(std::mem::take);
            for pair in pairs.iter().flatten() {
                if let [Value::String(kind), Value::String(value)] = pair.as_slice()
                    && (is_bridged(kind) || matches!(kind.as_str(), "mac" | "zigbee"))
                {
                    self.hardware = std::mem::take(&mut self.hardware).hardware(value);
                }
            }
        }
    }

    pub fn keys(&self) -> BTreeSet<String> {
        self.dormant.values().chain([&self.hardware]).flat_map(Identity::keys).cloned().collect()
    }
}
