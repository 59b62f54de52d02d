//! Home Assistant's MQTT discovery, read as Home Assistant reads it.

mod abbreviations;
mod climate;
mod component;
mod config;
mod covers;
mod lights;
mod sensors;
mod switches;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::availability::{Availability, Rule, Sign, Wording};
use super::entity::{self, Entity, MAX_TEXT, Message};
use super::fence::Fence;
use super::intake::{self, Dialect};
use super::problems::Problems;
use super::registry::Registry;
use super::{presence, topics, zigbee};
use crate::model::{Area, Contents, Identity, Named, Unit};
use component::Discovered;
use config::{Config, MAX_KEYS, Object, field, items};

/// Every kind that Home Assistant discovers, so that those not read here can be reported.
const COMPONENTS: &str = "device alarm_control_panel binary_sensor button camera climate cover \
    date datetime device_tracker event fan humidifier image infrared lawn_mower light lock notify \
    number scene select sensor siren switch text time update vacuum valve water_heater";
/// What the components of a device inherit from it.
const SHARED: [&str; 8] = [
    "availability_mode",
    "availability_template",
    "availability_topic",
    "payload_available",
    "payload_not_available",
    "state_topic",
    "command_topic",
    "encoding",
];
const MAX_SIGNS: usize = 16;
const MAX_IDENTIFIERS: usize = 16;
const MAX_UNLISTED_BYTES: usize = 8 << 20;

pub struct Discovery {
    prefix: String,
    /// By topic: Zigbee2MQTT's messages for devices that no list holds yet.
    unlisted: HashMap<String, String>,
    unlisted_bytes: usize,
    unit: Unit,
    problems: Problems,
}

/// One entity's part of a discovery message.
struct Part<'a> {
    domain: &'a str,
    /// Unique on the broker, with the domain.
    key: String,
    own: &'a Object,
    /// The whole message, which is `own` again in the component form.
    root: &'a Object,
    child_device: Option<&'a Object>,
}

impl Dialect for Discovery {
    fn filters(&self) -> Vec<Vec<String>> {
        let of = |kind| ["+", "+/+"].map(|ids| format!("{}/{kind}/{ids}/config", self.prefix));
        COMPONENTS.split_whitespace().map(|kind| of(kind).into()).collect()
    }

    fn defines(&self, topic: &str) -> bool {
        self.place(topic).is_some()
    }

    fn define(&mut self, message: &Message, registry: &mut Registry) -> Result<(), String> {
        let (domain, ids) = self.place(message.topic).unwrap_or_default();
        let is_id = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '/');
        if !ids.chars().all(is_id) || message.topic.len() > topics::MAX_TOPIC {
            return Err("its ids must be short, and of letters, digits, _ and -".into());
        }
        let root: Object =
            if message.text.is_empty() { Object::new() } else { intake::parse(message.text)? };
        if root.len() > MAX_KEYS {
            return Err(format!("it has over {MAX_KEYS} settings"));
        }
        let key = ids.replace('/', "_");
        let parts = match domain {
            _ if root.is_empty() || field(&root, "migrate_discovery").is_some() => Vec::new(),
            "device" => parts_of_device(&root, &key)?,
            _ => vec![Part { domain, key, own: &root, root: &root, child_device: None }],
        };
        let (mut twins, mut is_unlisted, fence) = (Vec::new(), false, &registry.fence);
        let entities = parts.iter().filter_map(|part| {
            let entity = part.config().and_then(|config| {
                let (base, address) = (base_under(&config, fence), part.zigbee_address());
                let list = base.and_then(|base| fence.zigbee_lists.get(base));
                if let (Some(base), Some(list), Some(address)) = (base, list, &address)
                    && list.contains(address)
                {
                    let keys = |id| zigbee::entity_keys(base, part.domain, ids, id);
                    twins.extend(config.text("unique_id").and_then(keys));
                    return Ok(None);
                }
                is_unlisted |= address.is_some();
                self.entity(part, config, address.is_some() || base.is_some())
            });
            entity.unwrap_or_else(|why| {
                self.problems.note(message.topic, format_args!("skipped: {why}"));
                None
            })
        });
        let entities: Vec<_> = entities.collect();
        self.remember(message, is_unlisted)?;
        registry.define(message.topic, entities);
        twins.into_iter().for_each(|(usual, actual)| registry.rekey(usual, actual));
        Ok(())
    }
}

impl Discovery {
    pub fn new(settings: &crate::config::Mqtt, problems: Problems) -> Self {
        Self {
            prefix: settings.discovery_prefix.clone(),
            unlisted: HashMap::new(),
            unlisted_bytes: 0,
            unit: settings.temperature_unit,
            problems,
        }
    }

    /// A definition's component, and its one or two ids.
    fn place<'a>(&self, topic: &'a str) -> Option<(&'a str, &'a str)> {
        let place = topics::under(&self.prefix, topic.strip_suffix("/config")?)?.split_once('/')?;
        (place.1.split('/').count() <= 2).then_some(place)
    }

    /// Reads again what a new list of Zigbee2MQTT may hold, so that each stays one device.
    pub fn yield_to_lists(&mut self, registry: &mut Registry) {
        self.unlisted_bytes = 0;
        for (topic, text) in std::mem::take(&mut self.unlisted) {
            self.problems.forget(&topic);
            if let Err(why) = self.define(&Message::new(&topic, &text, true), registry) {
                self.problems.note(&topic, format_args!("skipped: {why}"));
            }
        }
    }

    fn remember(&mut self, message: &Message, is_unlisted: bool) -> Result<(), String> {
        let size = |text: &str| 64 + message.topic.len() + text.len();
        let others =
            self.unlisted_bytes - self.unlisted.get(message.topic).map_or(0, |it| size(it));
        if !is_unlisted {
            self.unlisted.remove(message.topic);
            self.unlisted_bytes = others;
        } else if others + size(message.text) <= MAX_UNLISTED_BYTES {
            self.unlisted.insert(message.topic.into(), message.text.into());
            self.unlisted_bytes = others + size(message.text);
        } else {
            let megabytes = MAX_UNLISTED_BYTES >> 20;
            return Err(format!(
                "the limit is {megabytes} MiB for Zigbee devices that no list holds"
            ));
        }
        Ok(())
    }

    fn entity(
        &self,
        part: &Part,
        config: Config,
        is_bridged: bool,
    ) -> Result<Option<Entity>, String> {
        let unique_id = config.text("unique_id");
        if unique_id.is_some_and(presence::is_own_entity) {
            return Ok(None);
        }
        let Some(component) = component::of(part.domain, &config)? else {
            let kind = format!("{}/{}", self.prefix, part.domain);
            self.problems.note(
                &kind,
                "skipped: entities of this kind are reached through Home Assistant only",
            );
            return Ok(None);
        };
        let hardware = part.hardware();
        let mut identity = hardware.iter().fold(Identity::default(), |it, id| it.hardware(id));
        if let Some(unique_id) = unique_id {
            identity = identity.entity("mqtt", part.domain, unique_id);
        }
        let id = format!("{}.mqtt_{}", part.domain, entity::slug(&part.key));
        let mut device = entity::unheard(id, &part.name(&config, component.name), identity);
        let area = part.about_device(["sa", "suggested_area"]).and_then(Value::as_str);
        let area = area.filter(|name| (1..=MAX_TEXT).contains(&name.len()));
        device.area =
            area.map(|name| Arc::new(Area { named: Named::new(name, name, &[]), floor: None }));
        device.class = config.text("device_class").map(Into::into);
        device.contents = config.list("group").map(|_| Contents::opaque().into());
        (component.describe)(&config, self.unit, &mut device);
        if config.has("code_format") || config.has("code") {
            device.abilities = Default::default();
            self.problems
                .note(&device.id, "it wants a code, so only Home Assistant can command it");
        }

        let availability = part.availability(&config)?;
        let fingerprint =
            entity::fingerprint((&config, &device.name, area, hardware, part.signs()));
        let secondary = config.has("entity_category")
            || ["enabled_by_default", "visible_by_default"]
                .iter()
                .any(|it| config.flag(it) == Some(false));
        let seconds = |key| {
            config.number(key).filter(|it| *it >= 1.0).map(|it| Duration::from_secs(it as u64))
        };
        let timed = |key, domains: &[&str]| seconds(key).filter(|_| domains.contains(&part.domain));
        let expires_after = timed("expire_after", &["sensor", "binary_sensor"]);
        let off_after = timed("off_delay", &["binary_sensor"]);
        let (driver, topics) = Discovered::new(component, config, is_bridged)?;
        device.assumed_state |= topics.is_empty();
        let entity = Entity::new(device, secondary, driver);
        Ok(Some(Entity { topics, availability, expires_after, off_after, fingerprint, ..entity }))
    }
}

/// The base topic of the Zigbee2MQTT whose topics it names.
fn base_under<'a>(config: &Config, fence: &'a Fence) -> Option<&'a str> {
    let bases = config.ending("topic").filter_map(|(_, topic)| fence.zigbee_base(topic));
    bases.max_by_key(|base| base.len())
}

fn parts_of_device<'a>(root: &'a Object, key: &str) -> Result<Vec<Part<'a>>, String> {
    if ["device", "origin"].iter().any(|needed| field(root, needed).is_none()) {
        return Err("it needs a device and an origin".into());
    }
    let children = items(field(root, "child_devices")).iter().filter_map(Value::as_object);
    let mut parts = Vec::new();
    for (holder, child_device) in children.map(|child| (child, Some(child))).chain([(root, None)]) {
        for (id, own) in
            field(holder, "components").and_then(Value::as_object).into_iter().flatten()
        {
            let domain =
                own.as_object().and_then(|own| Some((field(own, "platform")?.as_str()?, own)));
            let (domain, own) = domain.ok_or("one of its components names no platform")?;
            // A component with nothing but its platform is being removed.
            if own.len() > 1 {
                parts.push(Part { domain, key: format!("{key}_{id}"), own, root, child_device });
            }
        }
    }
    Ok(parts)
}

impl Part<'_> {
    fn base(&self) -> Option<&str> {
        self.own.get("~").and_then(Value::as_str)
    }

    fn config(&self) -> Result<Config, String> {
        let shared = self.root.iter().filter(|(key, _)| SHARED.contains(&abbreviations::long(key)));
        Config::new(self.own.iter().chain(shared), self.base())
    }

    fn about_device(&self, spellings: [&str; 2]) -> Option<&Value> {
        let device = field(self.root, "device")?;
        spellings.iter().find_map(|key| device.get(key))
    }

    fn hardware(&self) -> Vec<String> {
        let connections = items(self.about_device(["cns", "connections"]));
        let addresses = connections.iter().filter_map(|pair| pair.get(1));
        let all = items(self.about_device(["ids", "identifiers"])).iter().chain(addresses);
        all.take(MAX_IDENTIFIERS)
            .filter_map(config::text)
            .filter(|id| id.len() <= MAX_TEXT)
            .collect()
    }

    /// If Zigbee2MQTT sent it: the address of its device or coordinator, or its group's number.
    fn zigbee_address(&self) -> Option<String> {
        let id = self.hardware().into_iter().find(|id| id.starts_with("zigbee2mqtt_"))?;
        id.rsplit('_').next().map(Into::into)
    }

    /// The device's name and then the entity's, as Home Assistant shows them.
    fn name(&self, config: &Config, default: &str) -> String {
        let child =
            self.child_device.or_else(|| self.about_device(["cdev", "child_device"])?.as_object());
        let device = child.and_then(|it| it.get("name")).or_else(|| self.about_device(["name"; 2]));
        let class = config.text("device_class").filter(|_| self.domain.ends_with("sensor"));
        let default = class.map_or_else(|| format!("MQTT {default}"), entity::title);
        let words = [device.and_then(Value::as_str), config.text_or("name", &default)];
        let name = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
        if name.trim().is_empty() { self.key.replace('_', " ") } else { name }
    }

    fn signs(&self) -> &[Value] {
        items(field(self.own, "availability").or_else(|| field(self.root, "availability")))
    }

    fn availability(&self, config: &Config) -> Result<Availability, String> {
        let sign = |config: &Config, topic_key, template_key| {
            let payload = |key, default: &str| config.text(key).unwrap_or(default).to_owned();
            let wording = Wording {
                up: payload("payload_available", "online"),
                down: payload("payload_not_available", "offline"),
                template: config.template(template_key)?,
            };
            let topic = config.text(topic_key).ok_or("its availability names no topic")?;
            Ok::<_, String>(Sign::new(topic.to_owned(), Some(wording)))
        };
        let listed = |item: &Value| {
            let config = Config::new(item.as_object().into_iter().flatten(), self.base())?;
            sign(&config, "topic", "value_template")
        };
        let signs = match (config.has("availability_topic"), self.signs()) {
            (true, []) => vec![sign(config, "availability_topic", "availability_template")?],
            (true, _) => return Err("it has both availability and availability_topic".into()),
            (_, all) if all.len() > MAX_SIGNS => {
                return Err(format!("it has over {MAX_SIGNS} availability topics"));
            }
            (_, all) => all.iter().map(listed).collect::<Result<_, _>>()?,
        };
        let rule = match config.text("availability_mode") {
            Some("all") => Rule::All,
            Some("any") => Rule::Any,
            _ => Rule::Latest,
        };
        Ok(Availability::new(rule, signs))
    }
}
