//! A device as every source describes it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{Command, Identity, Unit, text};

/// `domain.name`, such as `light.kitchen`.
pub type DeviceId = Arc<str>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    pub id: DeviceId,
    pub name: Box<str>,
    pub aliases: Box<[Box<str>]>,
    pub area: Option<Arc<Area>>,
    /// Its own labels, and those of its area and of the hardware it belongs to.
    pub labels: Box<[Arc<Named>]>,
    pub class: Option<Box<str>>,
    /// Whether agents see it without a grant.
    pub exposed: bool,
    pub state: Box<str>,
    /// The source repeats the last command, because the device reports nothing.
    pub assumed_state: bool,
    pub changed_at: Timestamp,
    /// When its values last changed before Hearthgate connected, if the source says so.
    pub adjusted_at: Timestamp,
    pub values: Values,
    pub abilities: Abilities,
    pub limits: Option<Box<Limits>>,
    /// What a group, scene or script acts on.
    pub contents: Option<Box<Contents>>,
    /// Present if another source may see it too.
    pub identity: Option<Box<Identity>>,
}

impl Device {
    pub fn domain(&self) -> &str {
        domain_of(&self.id)
    }

    pub fn kind(&self) -> Kind {
        Kind::of(&self.id)
    }

    /// Its name and its aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.aliases).map(|name| &**name)
    }

    pub fn area_name(&self) -> Option<&str> {
        self.area.as_ref().map(|area| &*area.named.name)
    }

    pub fn floor(&self) -> Option<&Named> {
        self.area.as_ref()?.floor.as_deref()
    }

    /// Calendars and lists are never devices: they would carry an account's data past its realm.
    pub fn is_device_id(id: &str) -> bool {
        !matches!(domain_of(id), "calendar" | "todo")
    }

    pub fn is_available(&self) -> bool {
        &*self.state != "unavailable"
    }

    pub fn is_on(&self) -> bool {
        match self.kind() {
            Kind::Vacuum => &*self.state == "cleaning",
            _ => !matches!(&*self.state, "off" | "standby" | "unknown" | "unavailable"),
        }
    }

    pub fn can(&self, ability: Abilities) -> bool {
        self.abilities.contains(ability)
    }

    pub fn members(&self) -> &[Member] {
        self.contents.as_ref().map_or(&[], |contents| &contents.members)
    }

    /// Whether it is a lock, light or the like that is made from a switch, its only member.
    pub fn is_wrapper(&self) -> bool {
        !matches!(self.kind(), Kind::Switch | Kind::Scene | Kind::Script | Kind::ReadOnly)
            && matches!(self.members(), [only] if Kind::of(&only.id) == Kind::Switch)
    }

    /// Whether Home Assistant would expose such a device to Assist unasked.
    pub fn is_exposed_by_default(&self) -> bool {
        let class = self.class.as_deref().unwrap_or_default();
        match (self.kind(), self.domain()) {
            (Kind::Lock | Kind::Valve | Kind::Alarm | Kind::Script, _) => false,
            (_, "binary_sensor") => matches!(
                class,
                "door" | "garage_door" | "lock" | "motion" | "opening" | "presence" | "window"
            ),
            (_, "sensor") => [
                "aqi",
                "carbon_monoxide",
                "carbon_dioxide",
                "humidity",
                "pm10",
                "pm25",
                "temperature",
                "volatile_organic_compounds",
            ]
            .contains(&class),
            (kind, domain) => kind != Kind::ReadOnly || domain == "water_heater",
        }
    }

    /// The unit of a thermostat's temperatures.
    pub fn temperature_unit(&self) -> Unit {
        self.values.text(Property::Unit).and_then(Unit::parse).unwrap_or_default()
    }
}

fn domain_of(id: &str) -> &str {
    id.split_once('.').map_or(id, |(domain, _)| domain)
}

/// What a device is, as far as commands go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Light,
    Switch,
    Fan,
    Cover,
    Valve,
    Lock,
    Alarm,
    MediaPlayer,
    Vacuum,
    Humidifier,
    Climate,
    Scene,
    Script,
    ReadOnly,
}

impl Kind {
    /// The kind of a device id or of a bare domain.
    pub fn of(id: &str) -> Self {
        match domain_of(id) {
            "light" => Self::Light,
            "switch" | "input_boolean" => Self::Switch,
            "fan" => Self::Fan,
            "cover" => Self::Cover,
            "valve" => Self::Valve,
            "lock" => Self::Lock,
            "alarm_control_panel" => Self::Alarm,
            "media_player" => Self::MediaPlayer,
            "vacuum" => Self::Vacuum,
            "humidifier" => Self::Humidifier,
            "climate" => Self::Climate,
            "scene" => Self::Scene,
            "script" => Self::Script,
            _ => Self::ReadOnly,
        }
    }
}

/// An area, floor or label.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub name: Box<str>,
    /// The folded name, then the folded id and aliases.
    keys: Box<[String]>,
}

impl Named {
    pub fn new(id: &str, name: &str, aliases: &[String]) -> Self {
        let spellings = [name, id].into_iter().chain(aliases.iter().map(String::as_str));
        Self { name: name.into(), keys: spellings.map(text::fold).collect() }
    }

    /// Every folded spelling that a request may use.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// The folded name, which alone is unique: aliases can be shared, and an id keeps an old name.
    pub fn key(&self) -> &str {
        self.keys.first().map_or("", String::as_str)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Area {
    pub named: Named,
    pub floor: Option<Arc<Named>>,
}

/// A value beside the state. Only these reach an agent: a source's other attributes can hold
/// access tokens, or the ids of devices outside the agent's scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Property {
    Unit,
    Brightness,
    Color,
    Kelvin,
    Position,
    Tilt,
    Speed,
    Volume,
    Muted,
    MediaTitle,
    MediaArtist,
    Source,
    CurrentTemperature,
    TargetTemperature,
    TargetLow,
    TargetHigh,
    CurrentHumidity,
    TargetHumidity,
    Activity,
    Preset,
    Battery,
    LastRun,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values(Vec<(Property, Value)>);

impl Values {
    pub fn get(&self, property: Property) -> Option<&Value> {
        self.0.iter().find(|(key, _)| *key == property).map(|(_, value)| value)
    }

    pub fn number(&self, property: Property) -> Option<f64> {
        self.get(property)?.as_f64()
    }

    pub fn text(&self, property: Property) -> Option<&str> {
        self.get(property)?.as_str()
    }

    /// In whatever order they were set.
    pub fn are_as(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.0.iter().all(|(key, it)| other.get(*key) == Some(it))
    }

    /// Sets a value. `None` and null remove it.
    pub fn set(&mut self, property: Property, value: impl Into<Value>) {
        self.0.retain(|(key, _)| *key != property);
        let value = value.into();
        if !value.is_null() {
            self.0.reserve_exact(1);
            self.0.push((property, value));
        }
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

bitflags::bitflags! {
    /// The commands and levels that a device takes.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Abilities: u32 {
        const ON = 1;
        const OFF = 1 << 1;
        const BRIGHTNESS = 1 << 2;
        const COLOR = 1 << 3;
        const KELVIN = 1 << 4;
        const SPEED = 1 << 5;
        const OPEN = 1 << 6;
        const CLOSE = 1 << 7;
        const POSITION = 1 << 8;
        const STOP = 1 << 9;
        const LOCK = 1 << 10;
        const ARM_HOME = 1 << 11;
        const ARM_AWAY = 1 << 12;
        const ARM_NIGHT = 1 << 13;
        const DISARM = 1 << 14;
        const PLAY = 1 << 15;
        const PAUSE = 1 << 16;
        const NEXT = 1 << 17;
        const PREVIOUS = 1 << 18;
        const VOLUME = 1 << 19;
        const HUMIDITY = 1 << 20;
        const TEMPERATURE = 1 << 21;
        const TEMPERATURE_RANGE = 1 << 22;
        /// Opening, closing and position move the slats: this cover has nothing else that moves.
        const TILT_ONLY = 1 << 23;
    }
}

/// The range of a device's main setting: temperature, humidity, kelvin or speed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Limits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<f64>,
    pub unit: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub members: Vec<Member>,
    /// Kinds that it acts on without naming the devices, as a script does with a whole area.
    /// Locks, alarms, covers and valves are here only if it secures them.
    pub unlisted: Vec<Kind>,
    /// It does something more, which could not be read.
    pub opaque: bool,
    /// What it is sure to leave its members with, as far as that is known.
    pub expects: Vec<(DeviceId, Command)>,
    /// `expects` leaves out a part of its effect: a brightness, say, or the start of a pulse.
    pub does_more: bool,
    /// A digest of its definition, if there is more to that than its members.
    pub definition: Option<[u8; 32]>,
}

impl Contents {
    pub fn expected_of(&self, id: &str) -> Option<&Command> {
        self.expects.iter().find(|(member, _)| **member == *id).map(|(_, command)| command)
    }

    pub fn opaque() -> Self {
        Self { opaque: true, ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub id: DeviceId,
    /// How it is locked, closed or armed, if it is known that nothing else is done to it.
    pub secures: Option<Command>,
}
