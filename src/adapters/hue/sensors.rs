//! Sensors, under the names, classes and units that Home Assistant gives them.

use jiff::Timestamp;
use serde_json::Value;

use super::wire::{Resource, Sensor};

pub struct Reading<'a> {
    pub sensor: &'a Sensor,
    pub domain: &'static str,
    /// What follows the device's name.
    pub name: &'static str,
    pub class: &'static str,
    pub unit: Option<&'static str>,
    /// Absent while the sensor is switched off, or has no valid reading.
    pub state: Option<String>,
    /// It tells of the device, not of the house.
    pub is_diagnostic: bool,
}

pub fn reading(resource: &Resource) -> Option<Reading<'_>> {
    let number = |sensor, name, class, unit, value: Option<f64>| Reading {
        sensor,
        domain: "sensor",
        name,
        class,
        unit: Some(unit),
        state: value.map(|value| value.to_string()),
        is_diagnostic: false,
    };
    let binary = |sensor, name, class, is_on: Option<bool>| Reading {
        sensor,
        domain: "binary_sensor",
        name,
        class,
        unit: None,
        state: is_on.map(|is_on| if is_on { "on" } else { "off" }.to_owned()),
        is_diagnostic: false,
    };
    Some(match resource {
        Resource::Motion(sensor) | Resource::CameraMotion(sensor) => {
            let moves = measured(sensor, "motion", "motion").and_then(Value::as_bool);
            binary(sensor, "Motion", "motion", moves)
        }
        Resource::Contact(sensor) => {
            let state = part(sensor, "contact_report").and_then(|report| report.get("state"));
            binary(sensor, "Opening", "opening", state.map(|state| state != "contact"))
        }
        Resource::Tamper(sensor) => {
            let reports = part(sensor, "tamper_reports").and_then(Value::as_array);
            let tampered = |report: &Value| report.get("state").is_some_and(|is| is == "tampered");
            let is_on = reports.map(|reports| reports.iter().any(tampered));
            Reading { is_diagnostic: true, ..binary(sensor, "Tamper", "tamper", is_on) }
        }
        Resource::Temperature(sensor) => {
            let degrees = measured(sensor, "temperature", "temperature").and_then(Value::as_f64);
            let degrees = degrees.map(|degrees| (degrees * 10.0).round() / 10.0);
            number(sensor, "Temperature", "temperature", "°C", degrees)
        }
        Resource::LightLevel(sensor) => {
            // The bridge gives 10000 × log10(lux) + 1.
            let level = measured(sensor, "light", "light_level").and_then(Value::as_f64);
            let lux = level.map(|level| 10_f64.powf((level - 1.0) / 10_000.0).floor());
            number(sensor, "Illuminance", "illuminance", "lx", lux)
        }
        Resource::DevicePower(sensor) => {
            let level = part(sensor, "power_state")?.get("battery_level")?.as_f64();
            Reading { is_diagnostic: true, ..number(sensor, "Battery", "battery", "%", level) }
        }
        _ => return None,
    })
}

/// When the bridge says that the reading last changed. Older firmware and batteries do not say.
pub fn changed_at(sensor: &Sensor) -> Option<Timestamp> {
    // A report is a part itself, or lies within one, or in a list.
    let within = |part| {
        let part: &Value = part;
        let fields = part.as_object().into_iter().flat_map(|fields| fields.values());
        fields.chain(part.as_array().into_iter().flatten()).chain([part])
    };
    let reports = sensor.readings.values().flat_map(within);
    reports.filter_map(|report| report.get("changed")?.as_str()?.parse().ok()).max()
}

/// A sensor that is switched off goes on showing its last reading, however old.
fn part<'a>(sensor: &'a Sensor, name: &str) -> Option<&'a Value> {
    let is_enabled = sensor.readings.get("enabled") != Some(&Value::Bool(false));
    sensor.readings.get(name).filter(|_| is_enabled)
}

/// Newer firmware puts the value in a report, beside the older field.
fn measured<'a>(sensor: &'a Sensor, feature: &str, name: &str) -> Option<&'a Value> {
    let feature = part(sensor, feature)?;
    let is_valid = feature.get(format!("{name}_valid")) != Some(&Value::Bool(false));
    let reported = feature.pointer(&format!("/{name}_report/{name}"));
    reported.or(feature.get(name)).filter(|_| is_valid)
}
