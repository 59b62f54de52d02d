//! The kinds of entity that discovery can describe, and the driver that they share.

use super::config::Config;
use super::{climate, covers, lights, sensors, switches};
use crate::adapters::mqtt::entity::{Driver, Message, Outgoing, Plan, Proof, Report, cannot};
use crate::adapters::mqtt::template::Template;
use crate::model::{Command, Device, Kind, SetPoint, Unit};

/// The payload by which a device takes back what it said.
pub const RESET: &str = "None";

pub struct Component {
    /// For an entity that has no name.
    pub name: &'static str,
    pub required: &'static [&'static str],
    /// Fills in what the entity can do. The unit is for a thermostat that names none.
    pub describe: fn(&Config, Unit, &mut Device),
    pub readers: &'static [Reader],
    pub command: fn(&Config, &Command, &Device) -> Result<Vec<Outgoing>, String>,
}

/// The key of a state topic, the key of its template, and what the template's output means.
pub type Reader = (&'static str, &'static str, Read);
type Read = fn(&Config, &str, &mut Report);

/// `None` for a kind that is not read here.
pub fn of(domain: &str, config: &Config) -> Result<Option<&'static Component>, String> {
    let component = match (domain, config.text("schema").map(str::to_lowercase).as_deref()) {
        ("light", None | Some("basic")) => &lights::BASIC,
        ("light", Some("json")) => &lights::JSON,
        ("light", Some("template")) => &lights::TEMPLATE,
        ("light", _) => return Err("its schema is not basic, json or template".into()),
        ("switch", _) => &switches::SWITCH,
        ("fan", _) => &switches::FAN,
        ("lock", _) => &switches::LOCK,
        ("scene", _) => &switches::SCENE,
        ("alarm_control_panel", _) => &switches::ALARM,
        ("cover", _) => &covers::COVER,
        ("valve", _) => &covers::VALVE,
        ("climate", _) => &climate::CLIMATE,
        ("humidifier", _) => &climate::HUMIDIFIER,
        ("sensor", _) => &sensors::SENSOR,
        ("binary_sensor", _) => &sensors::BINARY_SENSOR,
        ("number" | "select" | "text", _) => &sensors::SETTING,
        _ => return Ok(None),
    };
    if config
        .text("encoding")
        .is_some_and(|name| !name.replace('-', "").eq_ignore_ascii_case("utf8"))
    {
        return Err("its encoding is not UTF-8".into());
    }
    match component.required.iter().find(|key| !config.has(key)) {
        Some(key) => Err(format!("it has no {key}")),
        None => Ok(Some(component)),
    }
}

pub struct Discovered {
    component: &'static Component,
    config: Config,
    /// One for each of the entity's topics.
    readers: Vec<(Option<Template>, Read)>,
    /// Its states come from Zigbee2MQTT, which publishes what it expects.
    is_bridged: bool,
}

impl Discovered {
    /// Gives its state topics too.
    pub fn new(
        component: &'static Component,
        mut config: Config,
        is_bridged: bool,
    ) -> Result<(Self, Vec<String>), String> {
        let (mut readers, mut topics) = (Vec::new(), Vec::new());
        for &(topic_key, template_keys, read) in component.readers {
            if let Some(topic) = config.text(topic_key)
                && let Some(template) = template(&config, template_keys)?
            {
                readers.push((template, read));
                topics.push(topic.to_owned());
            }
        }
        for (key, _) in config.ending("template").filter(|(key, _)| key.contains("command")) {
            config.template(key)?;
        }
        config.retain(|key| {
            !key.contains("availab") && !matches!(key, "~" | "unique_id" | "name" | "icon")
        });
        Ok((Self { component, config, readers, is_bridged }, topics))
    }
}

/// Where a command's effect is reported, for the kinds that have an optional topic for each setting.
fn state_topics(command: &Command, device: &Device) -> Vec<&'static str> {
    match (device.kind(), command) {
        (_, Command::Temperature { set_point, mode, .. }) => {
            let points: &[_] = match set_point {
                SetPoint::One(_) => &["temperature_state_topic"],
                SetPoint::Range { .. } => {
                    &["temperature_low_state_topic", "temperature_high_state_topic"]
                }
            };
            points.iter().copied().chain(mode.as_ref().map(|_| "mode_state_topic")).collect()
        }
        (Kind::Climate, _) => vec!["mode_state_topic"],
        (_, Command::Humidity(_)) => vec!["target_humidity_state_topic"],
        (Kind::Fan, Command::On(levels)) if levels.speed.is_some() => {
            vec!["percentage_state_topic"]
        }
        _ => Vec::new(),
    }
}

/// `a|b` is the first that is set, or the bare payload. `a,b,` needs each, and joins their output
/// with commas; without them there is nothing to read.
fn template(config: &Config, keys: &str) -> Result<Option<Option<Template>>, String> {
    let Some(keys) = keys.strip_suffix(',') else {
        let key = keys.split('|').find(|key| config.has(key));
        return config.template(key.unwrap_or_default()).map(Some);
    };
    let sources: Option<Vec<_>> = keys.split(',').map(|key| config.text(key)).collect();
    let joined = sources.map(|sources| Template::new(&sources.join(",")).map(Some));
    joined.transpose().map_err(|why| format!("its {keys} {why}"))
}

impl Driver for Discovered {
    fn hear(&self, place: usize, message: &Message, report: &mut Report) -> Result<(), String> {
        let Some((template, read)) = self.readers.get(place) else { return Ok(()) };
        let moves = matches!(report.device().kind(), Kind::Cover | Kind::Valve);
        let variables = if moves { covers::ends(&self.config) } else { Vec::new() };
        if let Some(said) = Template::read(template.as_ref(), message, &variables)? {
            read(&self.config, &said, report);
        }
        Ok(())
    }

    fn plan(&self, command: &Command, device: &Device) -> Result<Plan, String> {
        if device.abilities.is_empty() {
            return Err(cannot());
        }
        let proof = match self.is_bridged {
            _ if device.assumed_state => Proof::None("does not report its state"),
            _ if !state_topics(command, device).iter().all(|key| self.config.has(key)) => {
                Proof::None("does not report that setting")
            }
            true => Proof::None("is behind a Zigbee2MQTT that repeats commands as states"),
            false => Proof::Report,
        };
        Ok(Plan { messages: (self.component.command)(&self.config, command, device)?, proof })
    }

    fn command_topics(&self) -> Vec<&str> {
        let topics =
            self.config.ending("command_topic").chain(self.config.ending("set_position_topic"));
        topics.map(|(_, topic)| topic).collect()
    }

    fn weight(&self) -> usize {
        let templates = self.readers.iter().flat_map(|(template, _)| template);
        self.config.weight() + templates.map(Template::weight).sum::<usize>()
    }
}

/// Whether commands are taken for the state.
pub fn is_optimistic(config: &Config) -> bool {
    config.is("optimistic") || !config.has("state_topic")
}

pub fn read_on_off(config: &Config, said: &str, report: &mut Report) {
    let rows = [("payload_on", "ON", "on"), ("payload_off", "OFF", "off"), ("", RESET, "unknown")];
    report.state(config.state_of(said, &rows));
}

/// The payload for turning on or off.
pub fn on_off<'a>(config: &'a Config, command: &Command) -> Result<&'a str, String> {
    match command {
        Command::On(_) => config.payload("payload_on", "ON"),
        Command::Off => config.payload("payload_off", "OFF"),
        _ => Err(cannot()),
    }
}
