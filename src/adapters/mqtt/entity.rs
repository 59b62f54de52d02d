//! What every dialect makes of a device: the topics it is heard on, and a driver that reads them
//! and words its commands. Drivers do no I/O.

use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::availability::Availability;
use crate::model::{Abilities, Command, Device, DeviceId, Identity, Kind, Property, SetPoint};

pub const UNKNOWN: &str = "unknown";
/// Of a name, state or value, in characters. Home Assistant has the same limit for states.
pub const MAX_TEXT: usize = 255;

pub struct Entity {
    /// As last reported, whether or not it is available now.
    pub device: Device,
    pub driver: Box<dyn Driver>,
    /// The driver is told a message's place in this list.
    pub topics: Vec<String>,
    pub availability: Availability,
    /// Asks for its state, where that is not retained.
    pub poll: Option<Outgoing>,
    /// It is unavailable this long after its last message.
    pub expires_after: Option<Duration>,
    /// It is off this long after its last message.
    pub off_after: Option<Duration>,
    /// Of its definition, so that one that is sent again changes nothing.
    pub fingerprint: u64,
}

pub trait Driver: Send {
    /// An error says why this message cannot be understood.
    fn hear(&self, place: usize, message: &Message, report: &mut Report) -> Result<(), String>;

    /// An error ends a sentence that begins with the device's name.
    fn plan(&self, _command: &Command, _device: &Device) -> Result<Plan, String> {
        Err(cannot())
    }

    /// The topics for commands that its definition named.
    fn command_topics(&self) -> Vec<&str> {
        Vec::new()
    }

    /// About how many bytes of its definition it keeps.
    fn weight(&self) -> usize;
}

pub fn cannot() -> String {
    "takes no such command over MQTT".to_owned()
}

pub struct Message<'a> {
    pub topic: &'a str,
    pub text: &'a str,
    pub retained: bool,
    json: OnceCell<Option<Value>>,
}

impl<'a> Message<'a> {
    pub fn new(topic: &'a str, text: &'a str, retained: bool) -> Self {
        Self { topic, text, retained, json: OnceCell::new() }
    }

    /// Parsed once, however many entities share the topic.
    pub fn json(&self) -> Option<&Value> {
        self.json.get_or_init(|| serde_json::from_str(self.text).ok()).as_ref()
    }

    pub fn object(&self) -> Result<&Value, String> {
        self.json().filter(|json| json.is_object()).ok_or_else(|| "it is not a JSON object".into())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outgoing {
    pub topic: String,
    pub payload: String,
}

impl Outgoing {
    pub fn new(topic: impl Into<String>, payload: impl ToString) -> Self {
        Self { topic: topic.into(), payload: payload.to_string() }
    }
}

pub struct Plan {
    pub messages: Vec<Outgoing>,
    pub proof: Proof,
}

/// What would show a command's effect.
pub enum Proof {
    /// Whatever is published from now on, since the device itself publishes it.
    Report,
    /// A bridge publishes what it expects, so each of these devices must be asked.
    Ask(Vec<Inquiry>),
    /// Nothing. The words follow the device's name.
    None(&'static str),
}

pub struct Inquiry {
    pub device: DeviceId,
    /// As it applies to this device, which may be one of a group.
    pub command: Command,
    pub questions: Vec<Outgoing>,
}

/// A set of a device's state and values.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Aspects(u64);

impl Aspects {
    const STATE: Self = Self(1 << 63);

    /// What a device must report afresh, to show this command's effect.
    pub fn showing(command: &Command, device: &Device) -> Self {
        use Property::*;
        let properties = match command {
            Command::On(levels) => vec![
                levels.brightness.and(Some(Brightness)),
                levels.color.and(Some(Color)),
                levels.kelvin.and(Some(Kelvin)),
                levels.speed.and(Some(Speed)),
            ],
            Command::Stop => vec![],
            _ if device.can(Abilities::TILT_ONLY) => vec![Some(Tilt)],
            Command::Position(_) => vec![Some(Position)],
            Command::Humidity(_) => vec![Some(TargetHumidity)],
            Command::Temperature { set_point: SetPoint::One(_), .. } => {
                vec![Some(TargetTemperature)]
            }
            Command::Temperature { .. } => vec![Some(TargetLow), Some(TargetHigh)],
            _ => vec![],
        };
        properties.into_iter().flatten().map(Self::of).reduce(Self::with).unwrap_or(Self::STATE)
    }

    fn of(property: Property) -> Self {
        Self(1 << property as u8)
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// What one message says of one device.
pub struct Report<'a> {
    device: &'a mut Device,
    pub told: Aspects,
    pub changed: bool,
}

impl<'a> Report<'a> {
    pub fn on(device: &'a mut Device) -> Self {
        Self { device, told: Aspects::default(), changed: false }
    }

    pub fn device(&self) -> &Device {
        self.device
    }

    /// `None` leaves the state as it is.
    pub fn state<'s>(&mut self, state: impl Into<Option<&'s str>>) {
        let Some(state) = state.into() else { return };
        let state = if is_too_long(state) { UNKNOWN } else { state };
        self.told = self.told.with(Aspects::STATE);
        if *self.device.state != *state {
            (self.device.state, self.device.changed_at) = (state.into(), Timestamp::now());
            self.changed = true;
        }
    }

    /// `None` leaves the value as it is, and null removes it.
    pub fn value(&mut self, property: Property, value: Option<impl Into<Value>>) {
        let value = value.map(Into::into).filter(|value| !value.as_str().is_some_and(is_too_long));
        let Some(value) = value else { return };
        self.told = self.told.with(Aspects::of(property));
        if *self.device.values.get(property).unwrap_or(&Value::Null) != value {
            self.device.values.set(property, value);
            self.changed = true;
        }
    }

    /// A lamp that is lit is never at 0%.
    pub fn brightness(&mut self, level: Option<f64>, full: f64) {
        let percent = |level: f64| (level / full * 100.0).round().clamp(1.0, 100.0) as u8;
        self.value(Property::Brightness, level.filter(|level| *level > 0.0).map(percent));
    }

    /// A lamp shows a colour or a white, never both.
    pub fn color(&mut self, rgb: Option<[u8; 3]>) {
        let Some([red, green, blue]) = rgb else { return };
        self.value(Property::Color, Some(format!("#{red:02x}{green:02x}{blue:02x}")));
        self.value(Property::Kelvin, Some(Value::Null));
    }

    pub fn kelvin(&mut self, kelvin: Option<f64>) {
        let Some(kelvin) = kelvin.filter(|kelvin| kelvin.is_normal()) else { return };
        self.value(Property::Kelvin, Some(kelvin as u32));
        self.value(Property::Color, Some(Value::Null));
    }

    /// For a device that reports nothing: takes the command for its state.
    pub fn assume(&mut self, command: &Command) {
        let now = Timestamp::now().to_string();
        self.state(match (command, self.device.kind()) {
            (Command::Mode(mode), _) => Some(mode.as_str()),
            (_, Kind::Scene) => Some(now.as_str()),
            (Command::Off, _) => Some("off"),
            (_, Kind::Climate) => None,
            (Command::On(_), _) => Some("on"),
            (Command::Lock, _) => Some("locked"),
            (Command::Unlock, _) => Some("unlocked"),
            (Command::Close | Command::Position(0), _) => Some("closed"),
            (Command::Open | Command::Position(_), _) => Some("open"),
            _ => None,
        });
    }
}

fn is_too_long(text: &str) -> bool {
    text.len() > MAX_TEXT && text.chars().count() > MAX_TEXT
}

impl Entity {
    /// `device` is exposed if Home Assistant would expose it, unless it is `secondary`: a setting
    /// or a diagnostic.
    pub fn new(mut device: Device, secondary: bool, driver: impl Driver + 'static) -> Self {
        device.exposed = !secondary && device.is_exposed_by_default();
        Self {
            device,
            driver: Box::new(driver),
            topics: Vec::new(),
            availability: Availability::default(),
            poll: None,
            expires_after: None,
            off_after: None,
            fingerprint: 0,
        }
    }

    /// About how many bytes it takes here and in the mirror.
    pub fn weight(&self) -> usize {
        let device = &self.device;
        let keys = device.identity.iter().flat_map(|identity| identity.keys());
        let texts: usize = self.topics.iter().chain(keys).map(|text| 32 + text.len()).sum();
        let own = texts + device.id.len() + device.name.len() + 32 * device.members().len();
        1024 + 2 * (own + self.availability.weight()) + self.driver.weight()
    }
}

/// A device of which nothing has been heard yet.
pub fn unheard(id: String, name: &str, identity: Identity) -> Device {
    Device {
        id: id.into(),
        name: name.trim().chars().take(MAX_TEXT).collect(),
        state: UNKNOWN.into(),
        changed_at: Timestamp::now(),
        identity: identity.into(),
        ..Device::default()
    }
}

/// A part of an id. One that lost something on the way ends in a digest, to keep `A-1` from `a_1`.
pub fn slug(text: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    let slug: String = text.chars().take(100).map(plain).collect();
    let [first, second, ..] = crate::crypto::sha256(text);
    if slug == text { slug } else { format!("{slug}_{first:02x}{second:02x}") }
}

pub fn fingerprint(definition: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    definition.hash(&mut hasher);
    hasher.finish()
}

/// The mode that "on" means for a thermostat with no power switch.
pub fn mode_for_on(device: &Device) -> Option<&str> {
    let modes = &device.limits.as_ref()?.modes;
    let running: Vec<_> = modes.iter().map(String::as_str).filter(|mode| *mode != "off").collect();
    match running.as_slice() {
        [only] => Some(only),
        _ => ["heat_cool", "heat", "cool"].into_iter().find(|mode| running.contains(mode)),
    }
}

/// The entry for a key in a small table.
pub fn lookup<K: PartialEq<Q>, Q, V>(table: impl IntoIterator<Item = (K, V)>, key: Q) -> Option<V> {
    table.into_iter().find(|(known, _)| *known == key).map(|(_, value)| value)
}

/// "Water leak" for `water_leak`.
pub fn title(key: &str) -> String {
    let mut letters = key.chars().map(|c| if c == '_' { ' ' } else { c });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
