//! Thermostats and humidifiers.

use serde_json::Value;

use super::component::{Component, RESET, on_off, read_on_off};
use super::config::{Config, number};
use super::switches::{describe_switch, reset};
use crate::adapters::mqtt::entity::{Outgoing, Report, UNKNOWN, cannot, mode_for_on};
use crate::model::{Abilities, Command, Device, Limits, Property, SetPoint, Unit};

const MODES: [&str; 6] = ["auto", "off", "cool", "heat", "dry", "fan_only"];
const ACTIONS: [&str; 8] =
    ["cooling", "defrosting", "drying", "fan", "heating", "idle", "off", "preheating"];

pub const CLIMATE: Component = Component {
    name: "HVAC",
    required: &[],
    describe: describe_thermostat,
    readers: &[
        ("mode_state_topic", "mode_state_template|value_template", |config, said, report| {
            let is_known = modes(config).contains(&said);
            report.state(if said == RESET { Some(UNKNOWN) } else { is_known.then_some(said) });
        }),
        ("action_topic", "action_template|value_template", read_action),
        (
            "preset_mode_state_topic",
            "preset_mode_value_template|value_template",
            |config, said, report| {
                let is_known = config.list("preset_modes").is_some_and(|all| all.contains(&said));
                let is_none = matches!(said, RESET | "none");
                report.value(
                    Property::Preset,
                    if is_none { Some("none") } else { is_known.then_some(said) },
                );
            },
        ),
        (
            "current_temperature_topic",
            "current_temperature_template|value_template",
            |_, said, report| measure(Property::CurrentTemperature, said, report),
        ),
        ("current_humidity_topic", "current_humidity_template|value_template", read_humidity),
        (
            "temperature_state_topic",
            "temperature_state_template|value_template",
            |_, said, report| measure(Property::TargetTemperature, said, report),
        ),
        (
            "temperature_low_state_topic",
            "temperature_low_state_template|value_template",
            |_, said, report| measure(Property::TargetLow, said, report),
        ),
        (
            "temperature_high_state_topic",
            "temperature_high_state_template|value_template",
            |_, said, report| measure(Property::TargetHigh, said, report),
        ),
    ],
    command: command_thermostat,
};

pub const HUMIDIFIER: Component = Component {
    name: "Humidifier",
    required: &["command_topic", "target_humidity_command_topic"],
    describe: |config, _, device| {
        describe_switch(config, device);
        device.abilities |= Abilities::HUMIDITY;
        let min = config.number("min_humidity").or(Some(0.0));
        let max = config.number("max_humidity").or(Some(100.0));
        device.limits = Some(Limits { min, max, unit: "%", ..Limits::default() }.into());
    },
    readers: &[
        ("state_topic", "state_value_template", read_on_off),
        ("current_humidity_topic", "current_humidity_template", read_humidity),
        (
            "target_humidity_state_topic",
            "target_humidity_state_template",
            |config, said, report| {
                report.value(
                    Property::TargetHumidity,
                    number(said).map(|it| it.round_ties_even() as u8),
                );
                reset(config, "payload_reset_humidity", said, Property::TargetHumidity, report);
            },
        ),
    ],
    command: |config, command, _| match command {
        Command::Humidity(percent) => Ok(vec![config.command("target_humidity_", *percent)?]),
        _ => Ok(vec![config.command("", on_off(config, command)?)?]),
    },
};

fn modes(config: &Config) -> Vec<&str> {
    config.list("modes").unwrap_or(MODES.into())
}

fn describe_thermostat(config: &Config, usual: Unit, device: &mut Device) {
    let unit = config.text("temperature_unit").and_then(Unit::parse).unwrap_or(usual);
    let limit =
        |key, celsius| config.number(key).or(Some(Unit::Celsius.convert(celsius, unit).round()));
    let limits = Limits {
        min: limit("min_temp", 7.0),
        max: limit("max_temp", 35.0),
        step: config.number("temp_step").or(Some(1.0)),
        unit: unit.symbol(),
        modes: modes(config).into_iter().map(Into::into).collect(),
    };
    device.limits = Some(limits.into());
    device.values.set(Property::Unit, unit.symbol());
    let switches = config.has("power_command_topic") || config.has("mode_command_topic");
    device.abilities.set(Abilities::ON | Abilities::OFF, switches);
    device.abilities.set(Abilities::TEMPERATURE, config.has("temperature_command_topic"));
    device.abilities.set(Abilities::TEMPERATURE_RANGE, config.has("temperature_low_command_topic"));
    device.assumed_state = config.is("optimistic");
}

fn command_thermostat(
    config: &Config,
    command: &Command,
    device: &Device,
) -> Result<Vec<Outgoing>, String> {
    let set_mode = |mode: &str| match modes(config).contains(&mode) {
        true => config.command("mode_", mode),
        false => Err(cannot()),
    };
    let message = match command {
        Command::On(_) | Command::Off if config.has("power_command_topic") => {
            config.command("power_", on_off(config, command)?)
        }
        Command::On(_) => set_mode(mode_for_on(device).ok_or_else(cannot)?),
        Command::Off => set_mode("off"),
        Command::Mode(mode) => set_mode(mode),
        Command::Temperature { set_point, unit, mode } => {
            check_unit(config, device)?;
            let set = |stem, degrees| {
                let degrees = unit.convert(degrees, device.temperature_unit());
                config.command(stem, (degrees * 100.0).round() / 100.0)
            };
            let points = match *set_point {
                SetPoint::One(degrees) => vec![set("temperature_", degrees)],
                SetPoint::Range { low, high } => {
                    vec![set("temperature_low_", low), set("temperature_high_", high)]
                }
            };
            return mode.as_deref().map(set_mode).into_iter().chain(points).collect();
        }
        _ => Err(cannot()),
    };
    Ok(vec![message?])
}

/// A thermostat that names no unit uses Home Assistant's, which the broker does not tell. No room
/// is set to 45 °C or more, so such a reading is in Fahrenheit.
fn check_unit(config: &Config, device: &Device) -> Result<(), String> {
    let readings =
        [Property::TargetTemperature, Property::TargetHigh, Property::CurrentTemperature];
    let is_hot = readings.iter().any(|it| device.values.number(*it).is_some_and(|it| it >= 45.0));
    if is_hot && !config.has("temperature_unit") && device.temperature_unit() == Unit::Celsius {
        return Err("names no unit, and may count in °F. Its owner can set temperature_unit".into());
    }
    Ok(())
}

fn measure(property: Property, said: &str, report: &mut Report) {
    report.value(
        property,
        if said == RESET { Some(Value::Null) } else { number(said).map(Value::from) },
    );
}

fn read_humidity(_: &Config, said: &str, report: &mut Report) {
    measure(Property::CurrentHumidity, said, report);
}

fn read_action(config: &Config, said: &str, report: &mut Report) {
    report.value(Property::Activity, ACTIONS.contains(&said).then_some(said));
    reset(config, "", said, Property::Activity, report);
}
