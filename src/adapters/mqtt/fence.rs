//! Where no command may go. Whoever can publish a definition can name any topic in it.

use std::collections::{BTreeMap, HashSet};

use super::topics::{is_filter, is_wild, under};
use super::{presence, tasmota};

/// Tasmota takes its whole console on one prefix, with firmware upgrades and resets.
const TASMOTA_COMMANDS: [&str; 15] = [
    "power",
    "dimmer",
    "channel",
    "color",
    "hsbcolor",
    "ct",
    "white",
    "fanspeed",
    "shutteropen",
    "shutterclose",
    "shutterstop",
    "shutterposition",
    "shuttertilt",
    "state",
    "status",
];

pub struct Fence {
    pub discovery_prefix: String,
    pub zigbee_bases: Vec<String>,
    /// By base topic, once its list is loaded: the addresses of its devices and groups.
    pub zigbee_lists: BTreeMap<String, HashSet<String>>,
    /// Each Tasmota device's prefix for commands, by its MAC address.
    pub consoles: BTreeMap<String, String>,
}

impl Fence {
    /// An error says what the topic is.
    pub fn check(&self, topic: &str) -> Result<(), &'static str> {
        let is_under = |base: &str| under(base, topic).is_some();
        let is_bridge =
            |base: &String| under(base, topic).is_some_and(|it| it.starts_with("bridge/"));
        if !is_filter(topic) || is_wild(topic) || topic.starts_with('$') {
            Err("is not a topic for commands")
        } else if topic.contains("/bridge/request/") || self.zigbee_bases.iter().any(is_bridge) {
            Err("administers Zigbee2MQTT")
        } else if is_under(&self.discovery_prefix) || is_under(tasmota::DISCOVERY) {
            Err("is under a discovery prefix")
        } else if is_under(presence::ROOT) {
            Err("is Hearthgate's own")
        } else if self.is_console(topic) && !is_tasmota_command(topic) {
            Err("is not one of the Tasmota commands that Hearthgate sends")
        } else {
            Ok(())
        }
    }

    /// For a topic that a definition named. Under a Zigbee2MQTT it would be a second way to a
    /// listed device, such as a lock, as a harmless kind and with any payload.
    pub fn check_named(&self, topic: &str) -> Result<(), &'static str> {
        self.check(topic)?;
        match self.zigbee_lists.keys().any(|base| under(base, topic).is_some()) {
            true => Err("commands a device of Zigbee2MQTT, which is read from its own list"),
            false => Ok(()),
        }
    }

    /// The Zigbee2MQTT that a topic is under. One base topic may lie under another.
    pub fn zigbee_base(&self, topic: &str) -> Option<&str> {
        let bases = self.zigbee_bases.iter().filter(|base| under(base, topic).is_some());
        bases.max_by_key(|base| base.len()).map(String::as_str)
    }

    fn is_console(&self, topic: &str) -> bool {
        topic.split('/').any(|level| level == "cmnd")
            || self.consoles.values().any(|prefix| topic.starts_with(prefix))
    }
}

fn is_tasmota_command(topic: &str) -> bool {
    let last = topic.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    TASMOTA_COMMANDS.contains(&last.trim_end_matches(|c: char| c.is_ascii_digit()))
}
