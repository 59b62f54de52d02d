//! Tasmota's own discovery.

mod output;

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::availability::{Availability, Rule, Sign, Wording};
use super::entity::{self, Entity, Message, Outgoing};
use super::intake::{self, Dialect};
use super::problems::Problems;
use super::registry::Registry;
use super::topics;
use crate::model::Identity;
use output::{Lamp, Output, Part};

pub const DISCOVERY: &str = "tasmota/discovery";

const MAX_DEVICES: usize = 500;
const MAX_MESSAGE: usize = 8 << 10;
const RELAY: u8 = 1;
const LIGHT: u8 = 2;
const SHUTTER: u8 = 3;

pub struct Tasmota {
    /// Each device's two messages by its MAC address, since either may come first.
    messages: HashMap<String, [String; 2]>,
    problems: Problems,
}

#[derive(Deserialize)]
struct Board {
    mac: String,
    #[serde(rename = "dn")]
    name: String,
    #[serde(rename = "fn")]
    output_names: Vec<Option<String>>,
    #[serde(rename = "hn", default)]
    host: String,
    #[serde(rename = "t")]
    topic: String,
    #[serde(rename = "ft")]
    full_topic: String,
    /// For commands, answers and telemetry.
    #[serde(rename = "tp")]
    prefixes: [String; 3],
    #[serde(rename = "rl")]
    outputs: Vec<u8>,
    /// For off, on, toggle and hold.
    state: Vec<String>,
    #[serde(rename = "onln")]
    online: String,
    #[serde(rename = "ofln")]
    offline: String,
    #[serde(rename = "lt_st", default)]
    channels: u8,
    #[serde(rename = "lk", default)]
    channels_linked: u8,
    #[serde(rename = "ty", default)]
    is_tuya: u8,
    #[serde(rename = "if", default)]
    is_fan: u8,
    #[serde(rename = "so", default)]
    options: HashMap<String, i64>,
    #[serde(rename = "sho", default)]
    shutter_options: Vec<u8>,
    #[serde(rename = "swc", default)]
    switch_modes: Vec<i8>,
}

#[derive(Default, Deserialize)]
struct Sensors {
    sn: Map<String, Value>,
}

impl Dialect for Tasmota {
    fn filters(&self) -> Vec<Vec<String>> {
        vec![vec![format!("{DISCOVERY}/+/config"), format!("{DISCOVERY}/+/sensors")]]
    }

    fn defines(&self, topic: &str) -> bool {
        place(topic).is_some()
    }

    fn max_size(&self) -> usize {
        MAX_MESSAGE
    }

    fn define(&mut self, message: &Message, registry: &mut Registry) -> Result<(), String> {
        let (mac, is_config) = place(message.topic).unwrap_or_default();
        let [config, sensors] = self.messages.get(mac).cloned().unwrap_or_default();
        let new = message.text.to_owned();
        let [config, sensors] = if is_config { [new, sensors] } else { [config, new] };
        let board: Option<Board> =
            (!config.is_empty()).then(|| intake::parse(&config)).transpose()?;
        let readings: Option<Sensors> =
            (!sensors.is_empty()).then(|| intake::parse(&sensors)).transpose()?;
        if mac.len() != 12 || board.as_ref().is_some_and(|board| board.mac != mac) {
            return Err("its topic does not hold its MAC address".into());
        }
        if self.messages.len() >= MAX_DEVICES && !self.messages.contains_key(mac) {
            return Err(format!("the limit is {MAX_DEVICES} Tasmota devices"));
        }
        if board.as_ref().is_some_and(|board| board.option("4")) {
            return Err("it answers on a topic for each command. Turn SetOption4 off".into());
        }
        registry.fence.consoles.remove(mac);
        let origin = format!("{DISCOVERY}/{mac}/config");
        let mut entities = Vec::new();
        if let Some(board) = &board {
            let console = board.topic(0, "").ok_or("its topic is too long or not valid")?;
            registry.fence.consoles.insert(mac.to_owned(), console);
            if board.switch_modes.iter().any(|mode| *mode >= 0) {
                self.problems.note(&origin, "skipped its switch inputs");
            }
            let parts =
                board.parts().into_iter().chain(sensor_parts(&readings.unwrap_or_default().sn));
            let fingerprint = entity::fingerprint(&config);
            entities.extend(parts.filter_map(|part| board.entity(part, fingerprint)));
        }
        registry.define(&origin, entities);
        if config.is_empty() && sensors.is_empty() {
            self.messages.remove(mac);
        } else {
            self.messages.insert(mac.to_owned(), [config, sensors]);
        }
        Ok(())
    }
}

impl Tasmota {
    pub fn new(problems: Problems) -> Self {
        Self { messages: HashMap::new(), problems }
    }
}

/// The MAC address, and whether this is the device's own message or that of its sensors.
fn place(topic: &str) -> Option<(&str, bool)> {
    let (mac, leaf) = topics::under(DISCOVERY, topic)?.split_once('/')?;
    matches!(leaf, "config" | "sensors").then_some((mac, leaf == "config"))
}

impl Board {
    fn option(&self, number: &str) -> bool {
        self.options.get(number) == Some(&1)
    }

    fn topic(&self, prefix: usize, leaf: &str) -> Option<String> {
        let short_id = self.mac.get(6..)?;
        let words = [
            ("%prefix%", &**self.prefixes.get(prefix)?),
            ("%topic%", &self.topic),
            ("%hostname%", &self.host),
            ("%id%", short_id),
        ];
        let mut topic = self.full_topic.clone();
        for (mark, word) in words {
            topic = Some(topic.replace(mark, word)).filter(|it| it.len() <= topics::MAX_TOPIC)?;
        }
        let topic = format!("{}/{leaf}", topic.trim_end_matches('/'));
        (topics::is_filter(&topic) && !topics::is_wild(&topic)).then_some(topic)
    }

    fn parts(&self) -> Vec<Part> {
        let mut parts = Vec::from_iter((self.is_fan == 1).then_some(Part::Fan));
        let first_light = self.outputs.iter().position(|output| *output == LIGHT);
        for (index, output) in self.outputs.iter().enumerate().take(32) {
            let is_fan_light = self.is_fan == 1 && index == 0;
            match *output {
                RELAY | LIGHT if is_fan_light => parts.push(Part::Relay { index, is_light: true }),
                RELAY => parts.push(Part::Relay { index, is_light: self.option("30") }),
                LIGHT => parts.push(Part::Light(self.lamp(index, first_light == Some(index)))),
                _ => {}
            }
        }
        // A shutter takes two relays.
        let shutters =
            self.outputs.iter().take(32).filter(|output| **output == SHUTTER).count() / 2;
        let is_inverted =
            |index| self.shutter_options.get(index).is_some_and(|bits: &u8| bits & 1 == 1);
        parts.extend(
            (0..shutters).map(|index| Part::Shutter { index, is_inverted: is_inverted(index) }),
        );
        parts
    }

    fn lamp(&self, index: usize, is_first: bool) -> Lamp {
        let is_split = self.channels_linked == 0 && self.channels >= 4;
        let (dimmer, channels) = match self.channels {
            _ if self.option("68") => (format!("Channel{}", index + 1), 1),
            _ if is_split && is_first => ("Dimmer1".to_owned(), 3),
            all if is_split => ("Dimmer2".to_owned(), all - 3),
            all => ("Dimmer".to_owned(), all),
        };
        Lamp {
            index,
            dim_command: if self.is_tuya == 1 && dimmer == "Dimmer" {
                "Dimmer3".into()
            } else {
                dimmer.clone()
            },
            dimmer,
            channels,
            is_split,
            mireds: if self.option("82") { [200.0, 380.0] } else { [153.0, 500.0] },
        }
    }

    fn entity(&self, part: Part, fingerprint: u64) -> Option<Entity> {
        let numbered = |index: &usize| (index.to_string(), (index + 1).to_string());
        let output_name = |index: &usize, domain| match self.output_names.get(*index) {
            Some(Some(name)) if *name == self.name => String::new(),
            Some(Some(name)) => name.clone(),
            _ => format!("{domain} {}", index + 1),
        };
        let (domain, kind, (number, key), label) = match &part {
            Part::Relay { index, is_light } => {
                let domain = if *is_light { "light" } else { "switch" };
                (domain, "relay", numbered(index), output_name(index, domain))
            }
            Part::Light(Lamp { index, .. }) => {
                ("light", "light", numbered(index), output_name(index, "light"))
            }
            Part::Shutter { index, .. } => {
                ("cover", "shutter", numbered(index), format!("cover {}", index + 1))
            }
            Part::Fan => ("fan", "fan", ("ifan".into(), "1".into()), String::new()),
            Part::Sensor { path, .. } => {
                let key = entity::slug(&path.join("_").to_lowercase());
                ("sensor", "sensor", (path.join("_"), key), path.join(" "))
            }
        };
        let unique_id = format!("{}_{domain}_{kind}_{number}", self.mac);
        let mut device = entity::unheard(
            format!("{domain}.tasmota_{}_{key}", entity::slug(&self.mac.to_lowercase())),
            &format!("{} {label}", self.name),
            Identity::default().entity("tasmota", domain, &unique_id).hardware(&self.mac),
        );
        part.describe(&mut device);
        let is_sensed = matches!(part, Part::Shutter { .. } | Part::Sensor { .. });
        let (leaves, poll): (&[_], _) = match is_sensed {
            true => (&[(1, "RESULT"), (2, "SENSOR"), (1, "STATUS10")], ("STATUS", "10")),
            false => (&[(1, "RESULT"), (2, "STATE")], ("STATE", "")),
        };
        let wording =
            Wording { up: self.online.clone(), down: self.offline.clone(), template: None };
        let words = [self.state.first()?.clone(), self.state.get(1)?.clone()];
        Some(Entity {
            topics: leaves
                .iter()
                .map(|(prefix, leaf)| self.topic(*prefix, leaf))
                .collect::<Option<_>>()?,
            availability: Availability::new(
                Rule::Latest,
                vec![Sign::new(self.topic(2, "LWT")?, Some(wording))],
            ),
            poll: Some(Outgoing::new(self.topic(0, poll.0)?, poll.1)),
            fingerprint: entity::fingerprint((
                fingerprint,
                device.values.text(crate::model::Property::Unit),
            )),
            ..Entity::new(device, false, Output { part, console: self.topic(0, "")?, words })
        })
    }
}

/// One for each number or text in the sample that a device sends of its readings.
fn sensor_parts(sample: &Map<String, Value>) -> Vec<Part> {
    let mut parts = Vec::new();
    let is_sensor = |name: &&String| !name.starts_with("Shutter");
    for (sensor, readings) in sample.iter().filter(|(name, _)| is_sensor(name)) {
        for (quantity, value) in readings.as_object().into_iter().flatten() {
            let below: Vec<_> = match value {
                Value::Array(all) => (0..all.len()).map(|place| Some(place.to_string())).collect(),
                Value::Object(all) => all.keys().cloned().map(Some).collect(),
                _ => vec![None],
            };
            for last in below {
                let path = [sensor.clone(), quantity.clone()].into_iter().chain(last).collect();
                parts.push(Part::Sensor { path, measure: measure(quantity, sample) });
            }
        }
    }
    parts.truncate(100);
    parts
}

/// A quantity's class and unit.
fn measure(quantity: &str, sample: &Map<String, Value>) -> Option<(&'static str, &'static str)> {
    let unit = |key| sample.get(key).and_then(Value::as_str);
    Some(match quantity {
        "Temperature" | "DewPoint" if unit("TempUnit") == Some("F") => ("temperature", "°F"),
        "Temperature" | "DewPoint" => ("temperature", "°C"),
        "Pressure" | "SeaPressure" if unit("PressureUnit") == Some("mmHg") => ("pressure", "mmHg"),
        "Pressure" | "SeaPressure" if unit("PressureUnit") == Some("inHg") => ("pressure", "inHg"),
        "Pressure" | "SeaPressure" => ("pressure", "hPa"),
        "Humidity" => ("humidity", "%"),
        "Illuminance" => ("illuminance", "lx"),
        "CarbonDioxide" => ("carbon_dioxide", "ppm"),
        "PM2.5" => ("pm25", "µg/m³"),
        "PM10" => ("pm10", "µg/m³"),
        "Power" => ("power", "W"),
        "Total" | "Today" | "Yesterday" => ("energy", "kWh"),
        "Voltage" => ("voltage", "V"),
        "Current" => ("current", "A"),
        _ => return None,
    })
}
