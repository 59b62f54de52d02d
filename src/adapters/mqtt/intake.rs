//! Sorts what arrives into definitions of devices, and news of them.

use super::discovery::Discovery;
use super::entity::Message;
use super::fence::Fence;
use super::problems::Problems;
use super::registry::Registry;
use super::tasmota::Tasmota;
use super::zigbee::Network;
use crate::config;
use crate::home::Feed;

const MAX_DEFINITION: usize = 256 << 10;
const MAX_STATE: usize = 64 << 10;

pub struct Intake {
    pub registry: Registry,
    networks: Vec<Network>,
    discovery: Discovery,
    tasmota: Tasmota,
    problems: Problems,
}

/// One way in which devices describe themselves on a broker.
pub trait Dialect {
    /// Where its definitions are. Each group is one request, which keeps the burst of retained
    /// messages below the size at which a broker starts to drop them.
    fn filters(&self) -> Vec<Vec<String>>;

    fn defines(&self, topic: &str) -> bool;

    fn max_size(&self) -> usize {
        MAX_DEFINITION
    }

    /// An empty definition removes its devices. After an error they stay as they were.
    fn define(&mut self, message: &Message, registry: &mut Registry) -> Result<(), String>;
}

impl Intake {
    pub fn new(settings: &config::Mqtt, has_hub: bool, feed: Feed, problems: Problems) -> Self {
        let fence = Fence {
            discovery_prefix: settings.discovery_prefix.clone(),
            zigbee_bases: settings.zigbee2mqtt.clone(),
            consoles: Default::default(),
        };
        let network = |base: &String| Network::new(base, problems.clone());
        Self {
            registry: Registry::new(feed, problems.clone(), fence, has_hub),
            networks: settings.zigbee2mqtt.iter().map(network).collect(),
            discovery: Discovery::new(settings, problems.clone()),
            tasmota: Tasmota::new(problems.clone()),
            problems,
        }
    }

    pub fn filters(&self) -> Vec<Vec<String>> {
        let networks = self.networks.iter().flat_map(Dialect::filters);
        networks.chain(self.tasmota.filters()).chain(self.discovery.filters()).collect()
    }

    pub fn take(&mut self, topic: &str, payload: &[u8], retained: bool) {
        let networks = self.networks.iter_mut().map(|network| network as &mut dyn Dialect);
        let others: [&mut dyn Dialect; 2] = [&mut self.tasmota, &mut self.discovery];
        let dialect = networks.chain(others).find(|dialect| dialect.defines(topic));
        let limit = dialect.as_ref().map_or(MAX_STATE, |it| it.max_size());
        if payload.len() > limit {
            return self.problems.too_large(topic, payload.len(), limit);
        }
        let Ok(text) = str::from_utf8(payload) else {
            return self.problems.note(topic, "skipped a message that is not UTF-8 text");
        };
        let message = Message::new(topic, text, retained);
        let Some(dialect) = dialect else { return self.registry.hear(&message) };
        self.problems.forget(topic);
        if let Err(why) = dialect.define(&message, &mut self.registry) {
            self.problems.note(topic, format_args!("skipped: {why}"));
        }
    }
}

/// Serde's own words can quote the payload.
pub fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    let input = &mut serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(input).map_err(|error| match error.inner().to_string() {
        _ if !error.inner().is_data() => "it is not valid JSON".to_owned(),
        words if words.starts_with("missing field") => words,
        _ => format!("its JSON is not as expected, at \"{}\"", error.path()),
    })
}
