//! Entities with one command topic and a few fixed payloads.

use minijinja::Value;

use super::component::{Component, RESET, is_optimistic, on_off, read_on_off};
use super::config::{Config, number};
use crate::adapters::mqtt::entity::{Outgoing, Report, UNKNOWN, cannot};
use crate::model::{Abilities, ArmMode, Command, Contents, Device, Levels, Limits, Property};

pub const SWITCH: Component = Component {
    name: "Switch",
    required: &["command_topic"],
    describe: |config, _, device| describe_switch(config, device),
    readers: &[("state_topic", "value_template", |config, said, report| {
        let on = config.text("payload_on").unwrap_or("ON");
        let off = config.text("payload_off").unwrap_or("OFF");
        let rows = [("state_on", on, "on"), ("state_off", off, "off"), ("", RESET, UNKNOWN)];
        report.state(config.state_of(said, &rows));
    })],
    command: |config, command, _| Ok(vec![config.command("", on_off(config, command)?)?]),
};

pub fn describe_switch(config: &Config, device: &mut Device) {
    (device.abilities, device.assumed_state) =
        (Abilities::ON | Abilities::OFF, is_optimistic(config));
}

pub const FAN: Component = Component {
    name: "Fan",
    required: &["command_topic"],
    describe: |config, _, device| {
        describe_switch(config, device);
        if config.has("percentage_command_topic") {
            let step = Some(100.0 / speeds(config).1.min(100.0));
            device.abilities |= Abilities::SPEED;
            device.limits = Some(Limits { step, unit: "%", ..Limits::default() }.into());
        }
    },
    readers: &[
        ("state_topic", "state_value_template", read_on_off),
        ("percentage_state_topic", "percentage_value_template", |config, said, report| {
            let (stopped, count) = speeds(config);
            let percent = number(said).map(|speed| ((speed - stopped) * 100.0 / count).floor());
            let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
            report.value(Property::Speed, percent.map(|percent| percent as u8));
            reset(config, "payload_reset_percentage", said, Property::Speed, report);
        }),
        ("preset_mode_state_topic", "preset_mode_value_template", |config, said, report| {
            let is_known = config.list("preset_modes").is_some_and(|all| all.contains(&said));
            report.value(Property::Preset, is_known.then_some(said));
            reset(config, "payload_reset_preset_mode", said, Property::Preset, report);
        }),
    ],
    command: |config, command, _| {
        let mut messages = vec![config.command("", on_off(config, command)?)?];
        if let Command::On(Levels { speed: Some(percent), .. }) = command {
            let (stopped, count) = speeds(config);
            let speed = (f64::from(*percent) * count / 100.0 + stopped).ceil();
            messages.push(config.command("percentage_", speed as i64)?);
        }
        Ok(messages)
    },
};

/// The number below the slowest speed, and how many speeds there are.
fn speeds(config: &Config) -> (f64, f64) {
    let stopped = config.number("speed_range_min").unwrap_or(1.0) - 1.0;
    (stopped, (config.number("speed_range_max").unwrap_or(100.0) - stopped).max(1.0))
}

pub fn reset(config: &Config, key: &str, said: &str, property: Property, report: &mut Report) {
    let is_reset = config.text_or(key, RESET) == Some(said);
    report.value(property, is_reset.then_some(serde_json::Value::Null));
}

pub const LOCK: Component = Component {
    name: "Lock",
    required: &["command_topic"],
    describe: |config, _, device| {
        (device.abilities, device.assumed_state) = (Abilities::LOCK, is_optimistic(config));
        device.abilities.set(Abilities::OPEN, config.has("payload_open"));
    },
    readers: &[("state_topic", "value_template", |config, said, report| {
        let rows = [
            ("payload_reset", RESET, UNKNOWN),
            ("state_jammed", "JAMMED", "jammed"),
            ("state_opening", "OPENING", "opening"),
            ("state_locking", "LOCKING", "locking"),
            ("state_open", "OPEN", "open"),
            ("state_unlocking", "UNLOCKING", "unlocking"),
            ("state_locked", "LOCKED", "locked"),
            ("state_unlocked", "UNLOCKED", "unlocked"),
        ];
        report.state(config.state_of(said, &rows));
    })],
    command: |config, command, _| {
        let payload = match command {
            Command::Lock => config.payload("payload_lock", "LOCK"),
            Command::Unlock => config.payload("payload_unlock", "UNLOCK"),
            Command::Open => config.payload("payload_open", ""),
            _ => Err(cannot()),
        };
        Ok(vec![config.command_with("", payload?, &[("code", Value::from(()))])?])
    },
};

pub const SCENE: Component = Component {
    name: "Scene",
    required: &["command_topic", "payload_on"],
    describe: |_, _, device| {
        (device.abilities, device.contents) = (Abilities::ON, Some(Contents::opaque().into()));
    },
    readers: &[],
    command: |config, command, _| plain(config, on_off(config, command)?),
};

/// A payload for the command topic that no template touches.
pub fn plain(config: &Config, payload: &str) -> Result<Vec<Outgoing>, String> {
    Ok(vec![config.message("command_topic", "", payload.into(), &[])?])
}

pub const ALARM: Component = Component {
    name: "Alarm",
    required: &["command_topic", "state_topic"],
    describe: |config, _, device| {
        let features = config.list("supported_features");
        let has = |name| features.as_ref().is_none_or(|features| features.contains(&name));
        // Home Assistant asks for a code to arm, unless told not to.
        let arms = config.flag("code_arm_required") == Some(false);
        device.abilities = Abilities::DISARM;
        device.abilities.set(Abilities::ARM_HOME, arms && has("arm_home"));
        device.abilities.set(Abilities::ARM_AWAY, arms && has("arm_away"));
        device.abilities.set(Abilities::ARM_NIGHT, arms && has("arm_night"));
    },
    readers: &[("state_topic", "value_template", |_, said, report| {
        let armed = said.strip_prefix("armed_");
        let is_known =
            matches!(armed, Some("home" | "away" | "night" | "vacation" | "custom_bypass"))
                || matches!(said, "disarmed" | "pending" | "arming" | "disarming" | "triggered");
        report.state(if said == RESET { Some(UNKNOWN) } else { is_known.then_some(said) });
    })],
    command: |config, command, _| {
        let action = match command {
            Command::Disarm => config.payload("payload_disarm", "DISARM"),
            Command::Arm(ArmMode::Home) => config.payload("payload_arm_home", "ARM_HOME"),
            Command::Arm(ArmMode::Away) => config.payload("payload_arm_away", "ARM_AWAY"),
            Command::Arm(ArmMode::Night) => config.payload("payload_arm_night", "ARM_NIGHT"),
            _ => Err(cannot()),
        }?;
        let variables = [("action", action.into()), ("code", Value::from(()))];
        Ok(vec![config.command_with("", action, &variables)?])
    },
};
