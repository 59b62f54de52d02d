//! From one entity's state and attributes to a `Device`.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::wire::{Attributes, State};
use crate::model::{Abilities, Contents, Device, DeviceId, Kind, Limits, Member, Property, Unit};

/// Integrations whose sensors hold mail or calendar data.
pub fn is_account_platform(platform: &str) -> bool {
    matches!(platform, "imap" | "imap_email_content" | "google_mail" | "o365" | "ical")
        || platform.starts_with("ms365")
}

/// `unit` is Home Assistant's own, in which it reads and writes every thermostat.
pub fn device(id: &DeviceId, state: &State, unit: Unit) -> Device {
    let attributes = Reader(state.attributes());
    let kind = Kind::of(id);
    // A state keeps its old unit after the owner changes that, until it is next written.
    let stated = attributes.get::<String>("temperature_unit");
    let unit = stated.as_deref().and_then(Unit::parse).unwrap_or(unit);
    let name = attributes.get::<String>("friendly_name").filter(|name| !name.trim().is_empty());
    let time =
        |seconds: f64| Timestamp::from_microsecond((seconds * 1e6) as i64).unwrap_or_default();
    let mut device = Device {
        id: id.clone(),
        name: name
            .unwrap_or_else(|| id.split_once('.').map_or(&**id, |(_, name)| name).replace('_', " "))
            .into(),
        class: attributes.get("device_class"),
        state: state.state.clone(),
        assumed_state: attributes.get("assumed_state").unwrap_or_default(),
        changed_at: time(state.changed_at),
        adjusted_at: time(state.adjusted_at),
        abilities: abilities(kind, &attributes),
        limits: limits(id, &attributes, unit).map(Box::new),
        contents: contents(id, &attributes).map(Box::new),
        ..Device::default()
    };
    if attributes.get::<String>("mode").is_some_and(|mode| mode == "password")
        && device.is_available()
    {
        device.state = "hidden".into();
    }
    for &(property, key) in copied(kind) {
        device.values.set(
            property,
            attributes.get::<Value>(key).filter(|value| !value.is_array() && !value.is_object()),
        );
    }
    let percent =
        |key, full: f64| attributes.get::<f64>(key).map(|part| (part / full * 100.0).round() as u8);
    match kind {
        Kind::Light => {
            device.values.set(
                Property::Brightness,
                percent("brightness", 255.0).map(|percent| percent.max(1)),
            );
            let color =
                attributes.get::<[f64; 3]>("rgb_color").map(|rgb| rgb.map(|part| part as u8));
            device.values.set(
                Property::Color,
                color.map(|[red, green, blue]| format!("#{red:02x}{green:02x}{blue:02x}")),
            );
        }
        Kind::MediaPlayer => device.values.set(Property::Volume, percent("volume_level", 1.0)),
        Kind::Climate => device.values.set(Property::Unit, unit.symbol()),
        _ if device.domain() == "water_heater" => {
            device.values.set(Property::Unit, unit.symbol());
            device.values.set(Property::TargetTemperature, attributes.get::<f64>("temperature"));
        }
        _ if device.domain() == "weather" => {
            device.values.set(Property::CurrentTemperature, attributes.get::<f64>("temperature"));
            device.values.set(Property::Unit, stated);
        }
        _ => {}
    }
    device
}

struct Reader<'a>(Attributes<'a>);

impl Reader<'_> {
    /// An attribute of another type counts as absent.
    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }
}

/// Attributes that are passed on as they are.
fn copied(kind: Kind) -> &'static [(Property, &'static str)] {
    use Property::*;
    match kind {
        Kind::Light => &[(Kelvin, "color_temp_kelvin")],
        Kind::Fan => &[(Speed, "percentage"), (Preset, "preset_mode")],
        Kind::Cover | Kind::Valve => {
            &[(Position, "current_position"), (Tilt, "current_tilt_position")]
        }
        Kind::MediaPlayer => &[
            (Muted, "is_volume_muted"),
            (MediaTitle, "media_title"),
            (MediaArtist, "media_artist"),
            (Source, "source"),
        ],
        Kind::Vacuum => &[(Battery, "battery_level"), (Preset, "fan_speed")],
        Kind::Humidifier => &[
            (TargetHumidity, "humidity"),
            (CurrentHumidity, "current_humidity"),
            (Activity, "action"),
            (Preset, "mode"),
        ],
        Kind::Climate => &[
            (CurrentTemperature, "current_temperature"),
            (TargetTemperature, "temperature"),
            (TargetLow, "target_temp_low"),
            (TargetHigh, "target_temp_high"),
            (CurrentHumidity, "current_humidity"),
            (Activity, "hvac_action"),
            (Preset, "preset_mode"),
        ],
        Kind::Script => &[(LastRun, "last_triggered")],
        Kind::ReadOnly => &[
            (Unit, "unit_of_measurement"),
            (CurrentTemperature, "current_temperature"),
            (Battery, "battery_level"),
        ],
        Kind::Switch | Kind::Lock | Kind::Alarm | Kind::Scene => &[],
    }
}

fn abilities(kind: Kind, attributes: &Reader) -> Abilities {
    use Abilities as A;
    let features: u64 = attributes.get("supported_features").unwrap_or_default();
    let by_bit = |bits: &[(u64, A)]| -> A {
        bits.iter().filter(|(bit, _)| features & bit != 0).map(|(_, ability)| *ability).collect()
    };
    let moves = [(1, A::OPEN), (2, A::CLOSE), (4, A::POSITION), (8, A::STOP)];
    match kind {
        Kind::Light => {
            let modes: Vec<String> = attributes.get("supported_color_modes").unwrap_or_default();
            let of_mode = |mode: &String| match mode.as_str() {
                "brightness" | "white" => A::BRIGHTNESS,
                "color_temp" => A::BRIGHTNESS | A::KELVIN,
                "hs" | "xy" | "rgb" | "rgbw" | "rgbww" => A::BRIGHTNESS | A::COLOR,
                _ => A::empty(),
            };
            A::ON | A::OFF | modes.iter().map(of_mode).collect()
        }
        Kind::Switch | Kind::Script => A::ON | A::OFF,
        Kind::Humidifier => A::ON | A::OFF | A::HUMIDITY,
        Kind::Scene => A::ON,
        Kind::Fan => by_bit(&[(1, A::SPEED), (16, A::OFF), (32, A::ON)]),
        Kind::Cover if by_bit(&moves).is_empty() => {
            A::TILT_ONLY
                | by_bit(&[(16, A::OPEN), (32, A::CLOSE), (64, A::STOP), (128, A::POSITION)])
        }
        Kind::Cover | Kind::Valve => by_bit(&moves),
        Kind::Lock => A::LOCK | by_bit(&[(1, A::OPEN)]),
        Kind::Alarm => A::DISARM | by_bit(&[(1, A::ARM_HOME), (2, A::ARM_AWAY), (4, A::ARM_NIGHT)]),
        Kind::MediaPlayer => by_bit(&[
            (1, A::PAUSE),
            (4, A::VOLUME),
            (16, A::PREVIOUS),
            (32, A::NEXT),
            (128, A::ON),
            (256, A::OFF),
            (4096, A::STOP),
            (16384, A::PLAY),
        ]),
        Kind::Vacuum => by_bit(&[(4, A::PAUSE), (8, A::STOP), (16, A::OFF), (8192, A::ON)]),
        Kind::Climate => {
            by_bit(&[(1, A::TEMPERATURE), (2, A::TEMPERATURE_RANGE), (128, A::OFF), (256, A::ON)])
        }
        Kind::ReadOnly => A::empty(),
    }
}

fn limits(id: &str, attributes: &Reader, unit: Unit) -> Option<Limits> {
    let kind = if id.starts_with("water_heater.") { Kind::Climate } else { Kind::of(id) };
    let (min, max, step, unit) = match kind {
        Kind::Light => ("min_color_temp_kelvin", "max_color_temp_kelvin", "", "K"),
        Kind::Fan => ("", "", "percentage_step", "%"),
        Kind::Humidifier => ("min_humidity", "max_humidity", "target_humidity_step", "%"),
        Kind::Climate => ("min_temp", "max_temp", "target_temp_step", unit.symbol()),
        _ => return None,
    };
    let [min, max, step] = [min, max, step].map(|key| attributes.get::<f64>(key));
    let modes: Vec<String> = attributes.get("hvac_modes").unwrap_or_default();
    (min.or(max).or(step).is_some() || !modes.is_empty()).then_some(Limits {
        min,
        max,
        step,
        unit,
        modes,
    })
}

/// A scene lists its members without their states. One from another system lists nothing.
fn contents(id: &str, attributes: &Reader) -> Option<Contents> {
    let ids: Option<Vec<DeviceId>> =
        attributes.get("entity_id").or_else(|| attributes.get("group_entities"));
    match (Kind::of(id), ids) {
        (Kind::ReadOnly, _) if !id.starts_with("group.") => None,
        (Kind::Scene, None) => Some(Contents::opaque()),
        (_, ids) => ids.map(|ids| Contents {
            members: ids.into_iter().map(|id| Member { id, secures: None }).collect(),
            ..Contents::default()
        }),
    }
}
