//! Sorts what arrives into definitions of devices, and news of them.

use std::collections::HashSet;

use super::discovery::Discovery;
use super::early::Early;
use super::entity::Message;
use super::fence::Fence;
use super::problems::Problems;
use super::registry::Registry;
use super::tasmota::Tasmota;
use super::zigbee::{self, Network};
use super::{presence, topics};
use crate::config;
use crate::home::Feed;

const MAX_DEFINITION: usize = 256 << 10;
const MAX_STATE: usize = 64 << 10;
const USUAL_BASE: &str = "zigbee2mqtt";
const ANY_LIST: &str = "+/bridge/devices";

pub struct Intake {
    pub registry: Registry,
    networks: Vec<Network>,
    /// Whether the settings leave the base topics to be found.
    finds_networks: bool,
    /// The lists that came on this connection. A further subscription brings them again.
    lists_heard: HashSet<String>,
    early: Early,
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
        let finds_networks = settings.zigbee2mqtt.is_empty();
        let bases =
            if finds_networks { vec![USUAL_BASE.into()] } else { settings.zigbee2mqtt.clone() };
        let fence = Fence {
            discovery_prefix: settings.discovery_prefix.clone(),
            zigbee_bases: bases.clone(),
            zigbee_lists: Default::default(),
            consoles: Default::default(),
        };
        let network = |base: &String| Network::new(base, problems.clone());
        Self {
            registry: Registry::new(feed, problems.clone(), fence, has_hub),
            networks: bases.iter().map(network).collect(),
            finds_networks,
            lists_heard: HashSet::new(),
            early: Early::default(),
            discovery: Discovery::new(settings, problems.clone()),
            tasmota: Tasmota::new(problems.clone()),
            problems,
        }
    }

    pub fn begin_session(&mut self) {
        self.lists_heard.clear();
        self.early = Early::default();
        self.registry.begin_session();
    }

    /// Where Zigbee2MQTT's lists are. They are read before the discovery messages that repeat them.
    pub fn list_filters(&self) -> Vec<Vec<String>> {
        let any = self.finds_networks.then(|| vec![ANY_LIST.to_owned()]);
        self.networks.iter().flat_map(Dialect::filters).chain(any).collect()
    }

    pub fn other_filters(&self) -> Vec<Vec<String>> {
        [self.tasmota.filters(), self.discovery.filters()].concat()
    }

    /// Each Zigbee2MQTT's base topic, with the topics of its lists.
    pub fn networks(&self) -> Vec<(String, Vec<String>)> {
        let lists = self.networks.iter().map(|network| network.filters().concat());
        self.registry.fence.zigbee_bases.iter().cloned().zip(lists).collect()
    }

    pub fn take(&mut self, topic: &str, payload: &[u8], retained: bool) {
        self.find_network(topic, payload);
        let is_list = self.networks.iter().any(|network| network.defines(topic));
        if is_list && !self.lists_heard.insert(topic.to_owned()) && retained {
            return;
        }
        let networks = self.networks.iter_mut().map(|network| network as &mut dyn Dialect);
        let others: [&mut dyn Dialect; 2] = [&mut self.tasmota, &mut self.discovery];
        let dialect = networks.chain(others).find(|dialect| dialect.defines(topic));
        if dialect.is_none() && !self.registry.topics.is_wanted(topic) {
            return self.keep_if_early(topic, payload, retained);
        }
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
            return self.problems.note(topic, format_args!("skipped: {why}"));
        }
        self.registry.confirm(topic);
        if is_list {
            self.discovery.yield_to_lists(&mut self.registry);
            self.registry.fence_again();
            self.early.deliver(&mut self.registry);
        }
    }

    /// A retained one is fetched again once a device wants it.
    fn keep_if_early(&mut self, topic: &str, payload: &[u8], retained: bool) {
        let rest = self.registry.fence.zigbee_base(topic).and_then(|it| topics::under(it, topic));
        if !retained
            && rest.is_some_and(zigbee::may_be_state)
            && payload.len() <= MAX_STATE
            && let Ok(text) = str::from_utf8(payload)
        {
            self.early.keep(topic, text);
        }
    }

    fn find_network(&mut self, topic: &str, payload: &[u8]) {
        let Some(base) = topic.strip_suffix("/bridge/devices") else { return };
        let fence = &mut self.registry.fence;
        let is_taken = [presence::ROOT, "tasmota", &fence.discovery_prefix].contains(&base)
            || fence.zigbee_bases.iter().any(|known| known == base);
        let is_base = config::is_base_topic(base) && !base.contains('/') && topics::is_filter(base);
        if !self.finds_networks || is_taken || !is_base || !zigbee::is_list(payload) {
            return;
        }
        let limit = config::MAX_BASE_TOPICS;
        if self.networks.len() >= limit {
            return self
                .problems
                .note(topic, format_args!("skipped: the limit is {limit} base topics"));
        }
        fence.zigbee_bases.push(base.to_owned());
        self.networks.push(Network::new(base, self.problems.clone()));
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
