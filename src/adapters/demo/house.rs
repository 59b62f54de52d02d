//! The file that describes a simulated house.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::{Fault, Simulated};
use crate::config::{self, SettingsError};
use crate::model::{
    Abilities, Area, Command, Contents, Device, DeviceId, Kind, Levels, Limits, Member, Named,
    Property, Unit,
};

#[derive(Deserialize)]
struct House {
    #[serde(default)]
    areas: Vec<AreaEntry>,
    entities: Vec<Entity>,
}

#[derive(Deserialize)]
struct AreaEntry {
    name: String,
    floor: Option<String>,
    aliases: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Entity {
    entity_id: DeviceId,
    name: Option<String>,
    device: Option<String>,
    area: Option<String>,
    floor: Option<String>,
    aliases: Option<Vec<Option<Box<str>>>>,
    labels: Option<Vec<String>>,
    device_class: Option<Box<str>>,
    #[serde(default)]
    state: Value,
    #[serde(default)]
    attributes: Value,
    fault: Option<Fault>,
    /// For a scene or script: the state that it gives each device.
    sets: Option<BTreeMap<DeviceId, String>>,
}

pub(super) fn load(file: Option<&Path>) -> Result<HashMap<DeviceId, Simulated>, SettingsError> {
    let text = file.map_or(Ok(include_str!("house.json").to_owned()), config::read_text)?;
    let fault =
        |cause: String| SettingsError::in_file(file.unwrap_or(Path::new("house.json")), cause);
    let house: House = serde_json::from_str(&text).map_err(|error| fault(error.to_string()))?;
    let mut areas: HashMap<_, _> =
        house.areas.iter().map(|area| (area.name.clone(), area.build())).collect();
    let mut devices = HashMap::new();
    for entity in house.entities {
        let id = entity.entity_id.clone();
        if !id.contains('.') || devices.contains_key(&id) {
            return Err(fault(format!(
                "entity_id \"{id}\" is listed twice, or is not of the form light.kitchen"
            )));
        }
        let area = entity.area.clone().map(|name| {
            let unlisted =
                AreaEntry { name: name.clone(), floor: entity.floor.clone(), aliases: None };
            areas.entry(name).or_insert_with(|| unlisted.build()).clone()
        });
        devices.insert(id, entity.build(area).map_err(fault)?);
    }
    Ok(devices)
}

impl AreaEntry {
    fn build(&self) -> Arc<Area> {
        let floor = self.floor.as_deref().map(named);
        Arc::new(Area {
            named: Named::new(&self.name, &self.name, self.aliases.as_deref().unwrap_or_default()),
            floor,
        })
    }
}

impl Entity {
    fn build(self, area: Option<Arc<Area>>) -> Result<Simulated, String> {
        let kind = Kind::of(&self.entity_id);
        let steps =
            self.sets.iter().flatten().map(|(id, state)| Ok((id.clone(), command_for(state)?)));
        let steps: Vec<_> = steps.collect::<Result<_, String>>()?;
        let members = steps.iter().map(|(id, command)| Member {
            id: id.clone(),
            secures: matches!(command, Command::Lock | Command::Close).then(|| command.clone()),
        });
        let contents = Contents {
            members: members.collect(),
            opaque: self.sets.is_none(),
            expects: steps.clone(),
            ..Contents::default()
        };
        let state = match self
            .attribute("native_value")
            .filter(|_| self.state.is_null())
            .unwrap_or(&self.state)
        {
            Value::Null | Value::Bool(false) => "off".to_owned(),
            Value::Bool(true) => "on".to_owned(),
            Value::String(state) => state.clone(),
            number => number.to_string(),
        };
        let name =
            [&self.name, &self.device].into_iter().flatten().find(|name| !name.trim().is_empty());
        let mut device = Device {
            id: self.entity_id.clone(),
            name: name.map_or(&*self.entity_id, String::as_str).into(),
            aliases: self.aliases.iter().flatten().flatten().cloned().collect(),
            area,
            labels: self.labels.iter().flatten().map(|label| named(label)).collect(),
            class: self.device_class.clone(),
            exposed: true,
            state: state.into(),
            changed_at: jiff::Timestamp::now(),
            abilities: self.abilities(kind),
            contents: matches!(kind, Kind::Scene | Kind::Script).then(|| contents.into()),
            ..Device::default()
        };
        self.add_values(&mut device);
        Ok(Simulated { device, fault: self.fault, steps })
    }

    fn attribute(&self, key: &str) -> Option<&Value> {
        self.attributes.get(key).filter(|value| !value.is_null())
    }

    fn words(&self, key: &str) -> Option<Vec<String>> {
        serde_json::from_value(self.attribute(key)?.clone()).ok()
    }

    /// A device can do all that its kind can, unless its colour modes or features say otherwise.
    fn abilities(&self, kind: Kind) -> Abilities {
        use Abilities as A;
        let has = |key, wanted: &[&str]| {
            self.words(key)
                .is_none_or(|words| words.iter().any(|word| wanted.contains(&word.as_str())))
        };
        let when = |holds: bool, ability| if holds { ability } else { A::empty() };
        let modes = "supported_color_modes";
        match kind {
            Kind::Light => {
                A::ON
                    | A::OFF
                    | when(self.words(modes).is_none_or(|modes| modes != ["onoff"]), A::BRIGHTNESS)
                    | when(has(modes, &["hs", "xy", "rgb", "rgbw", "rgbww"]), A::COLOR)
                    | when(has(modes, &["color_temp"]), A::KELVIN)
            }
            Kind::Switch | Kind::Script => A::ON | A::OFF,
            Kind::Fan => A::ON | A::OFF | A::SPEED,
            Kind::Cover | Kind::Valve => {
                A::OPEN
                    | A::CLOSE
                    | A::STOP
                    | when(has("supported_features", &["set_position"]), A::POSITION)
            }
            Kind::Lock => A::LOCK,
            Kind::Alarm => A::ARM_HOME | A::ARM_AWAY | A::ARM_NIGHT | A::DISARM,
            Kind::MediaPlayer => {
                A::ON | A::OFF | A::PLAY | A::PAUSE | A::STOP | A::NEXT | A::PREVIOUS | A::VOLUME
            }
            Kind::Vacuum => A::ON | A::OFF | A::PAUSE | A::STOP,
            Kind::Humidifier => A::ON | A::OFF | A::HUMIDITY,
            Kind::Climate => A::ON | A::OFF | A::TEMPERATURE | A::TEMPERATURE_RANGE,
            Kind::Scene => A::ON,
            Kind::ReadOnly => A::empty(),
        }
    }

    fn add_values(&self, device: &mut Device) {
        for (key, property) in [
            ("native_unit_of_measurement", Property::Unit),
            ("unit_of_measurement", Property::Unit),
            ("current_position", Property::Position),
            ("percentage", Property::Speed),
            ("media_title", Property::MediaTitle),
            ("current_temperature", Property::CurrentTemperature),
            ("target_temperature", Property::TargetTemperature),
            ("temperature", Property::TargetTemperature),
            ("current_humidity", Property::CurrentHumidity),
            ("humidity", Property::TargetHumidity),
            ("battery_level", Property::Battery),
        ] {
            self.attribute(key)
                .into_iter()
                .for_each(|value| device.values.set(property, value.clone()));
        }
        let number = |key| self.attribute(key).and_then(Value::as_f64);
        let percent = |key, full: f64| number(key).map(|part| (part / full * 100.0).round() as u8);
        device.values.set(Property::Brightness, percent("brightness", 255.0));
        device.values.set(Property::Volume, percent("volume_level", 1.0));
        if device.kind() == Kind::Climate {
            let unit = device.temperature_unit();
            let limit =
                |key, celsius| number(key).or(Some(Unit::Celsius.convert(celsius, unit).round()));
            let modes = self
                .words("hvac_modes")
                .unwrap_or_else(|| ["off", "heat", "cool", "auto"].map(String::from).to_vec());
            let (min, max, step) =
                (limit("min_temp", 7.0), limit("max_temp", 35.0), number("target_temp_step"));
            device.values.set(Property::Unit, unit.symbol());
            device.limits = Some(Limits { min, max, step, unit: unit.symbol(), modes }.into());
        }
    }
}

fn named(name: &str) -> Arc<Named> {
    Arc::new(Named::new(name, name, &[]))
}

fn command_for(state: &str) -> Result<Command, String> {
    Ok(match state {
        "on" => Command::On(Levels::default()),
        "off" => Command::Off,
        "locked" => Command::Lock,
        "unlocked" => Command::Unlock,
        "open" => Command::Open,
        "closed" => Command::Close,
        _ => {
            return Err(format!(
                "sets: \"{state}\" is not on, off, locked, unlocked, open or closed"
            ));
        }
    })
}
