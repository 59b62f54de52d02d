//! Lights, in discovery's three schemas: a topic for each level, one JSON object, or templates.

use minijinja::Value;
use serde_json::json;

use super::component::{Component, RESET, on_off, read_on_off};
use super::config::{Config, number};
use super::switches::{describe_switch, plain};
use crate::adapters::mqtt::color::{self, Rgb};
use crate::adapters::mqtt::entity::{Outgoing, Report, UNKNOWN, cannot, lookup};
use crate::model::{Abilities, Command, Device, Levels, Limits, Property};

/// The ways to give a colour, in the order in which Home Assistant prefers them.
const COLOR_MODES: [&str; 5] = ["rgb", "rgbw", "rgbww", "hs", "xy"];
const FULL: f64 = 255.0;

pub const BASIC: Component = Component {
    name: "LightEntity",
    required: &["command_topic"],
    describe: |config, _, device| {
        let takes = |mode: &str| config.has(&format!("{mode}_command_topic"));
        describe(config, takes("brightness"), takes, device);
    },
    readers: &[
        ("state_topic", "state_value_template", read_on_off),
        ("brightness_state_topic", "brightness_value_template", |config, said, report| {
            read_brightness(config, number(said), report)
        }),
        ("rgb_state_topic", "rgb_value_template", read_channels),
        ("rgbw_state_topic", "rgbw_value_template", read_channels),
        ("rgbww_state_topic", "rgbww_value_template", read_channels),
        ("color_temp_state_topic", "color_temp_value_template", read_temperature),
        ("hs_state_topic", "hs_value_template", |_, said, report| {
            report.color(numbers(said).map(color::from_hs))
        }),
        ("xy_state_topic", "xy_value_template", |_, said, report| {
            report.color(numbers(said).map(color::from_xy))
        }),
    ],
    command: |config, command, device| match command {
        Command::On(levels) => turn_on_basic(config, levels, device),
        _ => plain(config, on_off(config, command)?),
    },
};

pub const JSON: Component = Component {
    name: "JSON Light",
    required: &["command_topic"],
    describe: |config, _, device| {
        let modes = config.list("supported_color_modes");
        let dims = modes.as_ref().map_or(config.is("brightness"), |modes| *modes != ["onoff"]);
        describe(config, dims, |mode| supports(config, mode), device);
    },
    readers: &[("state_topic", "", read_json)],
    command: |config, command, _| match command {
        Command::On(levels) => plain(config, &turn_on_json(config, levels)?.to_string()),
        Command::Off => plain(config, r#"{"state":"OFF"}"#),
        _ => Err(cannot()),
    },
};

pub const TEMPLATE: Component = Component {
    name: "Template Light",
    required: &["command_topic", "command_on_template", "command_off_template"],
    describe: |config, _, device| {
        let takes = |mode: &str| match mode {
            "hs" => {
                ["red_template", "green_template", "blue_template"].iter().all(|it| config.has(it))
            }
            _ => mode == "color_temp" && config.has("color_temp_template"),
        };
        describe(config, config.has("brightness_template"), takes, device);
        device.assumed_state |= !config.has("state_template");
    },
    readers: &[
        ("state_topic", "state_template", |_, said, report| {
            report.state(lookup([("on", "on"), ("off", "off"), (RESET, UNKNOWN)], said))
        }),
        ("state_topic", "brightness_template,", |_, said, report| {
            report.brightness(number(said), FULL)
        }),
        ("state_topic", "color_temp_template,", read_temperature),
        ("state_topic", "red_template,green_template,blue_template,", |_, said, report| {
            let rgb = numbers(said).map(|parts: [f64; 3]| parts.map(|part| part as u8));
            report.color(rgb.map(color::to_hs).map(color::from_hs))
        }),
    ],
    command: |config, command, device| {
        let (key, variables) = match command {
            Command::On(levels) => {
                ("command_on_template", variables_for_on(config, levels, device))
            }
            Command::Off => ("command_off_template", vec![("state", false.into())]),
            _ => return Err(cannot()),
        };
        Ok(vec![config.message("command_topic", key, ().into(), &variables)?])
    },
};

fn describe(config: &Config, dims: bool, takes: impl Fn(&str) -> bool, device: &mut Device) {
    describe_switch(config, device);
    let (has_color, has_white) = (COLOR_MODES.iter().any(|mode| takes(mode)), takes("color_temp"));
    device.abilities.set(Abilities::BRIGHTNESS, dims || has_color || has_white);
    device.abilities.set(Abilities::COLOR, has_color);
    device.abilities.set(Abilities::KELVIN, has_white);
    let [min, max] = kelvin_range(config).map(Some);
    device.limits = has_white.then(|| Limits { min, max, unit: "K", ..Limits::default() }.into());
}

fn kelvin_range(config: &Config) -> [f64; 2] {
    [("max_mireds", "min_kelvin", 2000.0), ("min_mireds", "max_kelvin", 6535.0)].map(
        |(mireds, kelvin, usual)| {
            let mireds = config.number(mireds).filter(|mireds| *mireds > 0.0);
            mireds.map(color::reciprocal).or(config.number(kelvin)).unwrap_or(usual)
        },
    )
}

fn mired_range(config: &Config) -> [f64; 2] {
    let [warmest, coldest] = kelvin_range(config).map(color::reciprocal);
    [coldest, warmest]
}

/// From the lamp's measure of white to kelvin, and back.
fn temperature(config: &Config, measure: f64) -> f64 {
    if config.is("color_temp_kelvin") { measure } else { color::reciprocal(measure) }
}

fn scale(config: &Config) -> f64 {
    config.number("brightness_scale").unwrap_or(FULL).max(1.0)
}

/// Home Assistant counts brightness to 255, so a percentage is rounded twice on its way.
fn level(percent: impl Into<f64>) -> f64 {
    (FULL * percent.into() / 100.0).round_ties_even()
}

fn present_level(device: &Device) -> f64 {
    device.values.number(Property::Brightness).map_or(FULL, level)
}

fn own_level(config: &Config, level: f64) -> i64 {
    (level * scale(config) / FULL).round_ties_even().max(1.0) as i64
}

fn read_brightness(config: &Config, own: Option<f64>, report: &mut Report) {
    let level = |own: f64| (own * FULL / scale(config)).round_ties_even().max(1.0);
    report.brightness(own.filter(|own| *own > 0.0).map(level), FULL);
}

fn read_temperature(config: &Config, said: &str, report: &mut Report) {
    report.kelvin(number(said).map(|measure| temperature(config, measure)));
}

fn numbers<T: TryFrom<Vec<f64>>>(said: &str) -> Option<T> {
    said.splitn(6, ',').map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// A lamp with no topic for brightness dims its channels.
fn read_channels(config: &Config, said: &str, report: &mut Report) {
    let Some(mut channels) = numbers::<Vec<f64>>(said) else { return };
    if !config.has("brightness_state_topic") {
        let Some(rgb) = color::mixed(&channels, mired_range(config)) else { return };
        let Some(top) = rgb.into_iter().max().filter(|top| *top > 0) else { return };
        report.brightness(Some(top.into()), FULL);
        channels = color::rescaled(&channels, FULL);
    }
    report.color(color::mixed(&channels, mired_range(config)));
}

/// A colour's parts in one of [`COLOR_MODES`].
fn parts(config: &Config, mode: &str, rgb: Rgb) -> Vec<f64> {
    match mode {
        "hs" => color::to_hs(rgb).into(),
        "xy" => color::to_xy(rgb).into(),
        _ => color::with_whites(rgb, mode.matches('w').count(), mired_range(config)),
    }
}

fn turn_on_basic(
    config: &Config,
    levels: &Levels,
    device: &Device,
) -> Result<Vec<Outgoing>, String> {
    let order = config.text("on_command_type").unwrap_or("last");
    let dims_apart = config.has("brightness_command_topic");
    let brightness = levels.brightness.map(level);
    let brightness = brightness.or((order == "brightness").then(|| present_level(device)));
    let mode = COLOR_MODES.into_iter().find(|mode| config.has(&format!("{mode}_command_topic")));
    let dims_by_color =
        brightness.is_some() && !dims_apart && mode.is_some_and(|it| it.starts_with("rgb"));
    let present_color = || {
        let shown =
            device.values.text(Property::Color).and_then(|it| csscolorparser::parse(it).ok());
        let [red, green, blue, _] = shown.map_or([255; 4], |color| color.to_rgba8());
        [red, green, blue]
    };

    let mut messages = Vec::new();
    if let Some(rgb) = levels.color.or(dims_by_color.then(present_color)) {
        let mode = mode.ok_or_else(cannot)?;
        let share = if dims_apart { FULL } else { brightness.unwrap_or(present_level(device)) };
        let (names, is_channels): (&[_], _) = match mode {
            "hs" => (&["hue", "sat"], false),
            "xy" => (&["x", "y"], false),
            "rgbww" => (&["red", "green", "blue", "cold_white", "warm_white"], true),
            _ => (&["red", "green", "blue", "white"], true),
        };
        let typed = |part: f64| {
            if is_channels { Value::from((part * share / FULL) as i64) } else { part.into() }
        };
        let parts: Vec<_> = parts(config, mode, rgb).into_iter().map(typed).collect();
        let joined = parts.iter().map(Value::to_string).collect::<Vec<_>>().join(",");
        let variables: Vec<_> = names.iter().copied().zip(parts).collect();
        messages.push(config.command_with(&format!("{mode}_"), joined, &variables)?);
    }
    if let Some(brightness) = brightness.filter(|_| dims_apart) {
        messages.push(config.command("brightness_", own_level(config, brightness))?);
    }
    if let Some(kelvin) = levels.kelvin {
        messages.push(config.command("color_temp_", temperature(config, kelvin.into()) as i64)?);
    }
    let on = plain(config, config.payload("payload_on", "ON")?)?;
    Ok(match order {
        "first" => [on, messages].concat(),
        "brightness" if !messages.is_empty() => messages,
        _ => [messages, on].concat(),
    })
}

fn supports(config: &Config, mode: &str) -> bool {
    config.list("supported_color_modes").is_some_and(|modes| modes.contains(&mode))
}

/// The keys of a colour's parts in a JSON light's messages.
fn letters(mode: &str) -> impl Iterator<Item = String> {
    let letters = if mode == "rgbww" { "rgbcw" } else { mode };
    letters.chars().map(String::from)
}

fn turn_on_json(config: &Config, levels: &Levels) -> Result<serde_json::Value, String> {
    let mut message = serde_json::Map::from_iter([("state".to_owned(), json!("ON"))]);
    let mut brightness = levels.brightness.map(level);
    if let Some(rgb) = levels.color {
        let mode =
            COLOR_MODES.into_iter().find(|mode| supports(config, mode)).ok_or_else(cannot)?;
        let is_channels = mode.starts_with("rgb");
        let share = brightness.take_if(|_| is_channels && !config.is("brightness")).unwrap_or(FULL);
        let typed = |part: f64| match is_channels {
            true => json!((part / FULL * share).round_ties_even() as i64),
            false => json!(part),
        };
        let color = letters(mode).zip(parts(config, mode, rgb).into_iter().map(typed));
        message.insert("color".into(), color.collect());
    }
    message.extend(brightness.map(|level| ("brightness".into(), json!(own_level(config, level)))));
    let white = levels.kelvin.map(|kelvin| temperature(config, kelvin.into()) as i64);
    message.extend(white.map(|white| ("color_temp".into(), json!(white))));
    Ok(message.into())
}

fn read_json(config: &Config, said: &str, report: &mut Report) {
    let json: serde_json::Value = serde_json::from_str(said).unwrap_or_default();
    let Some(state) = json.get("state") else { return };
    let number = |key: &str| json.get(key)?.as_f64();
    report.state(lookup(
        [(json!("ON"), "on"), (json!("OFF"), "off"), (json!(null), UNKNOWN)],
        state.clone(),
    ));
    if report.device().can(Abilities::BRIGHTNESS) {
        read_brightness(config, number("brightness"), report);
    }
    let mode = json.get("color_mode").and_then(|mode| mode.as_str());
    let Some(mode) = mode.filter(|mode| supports(config, mode)) else { return };
    let parts: Option<Vec<_>> =
        letters(mode).map(|key| json.get("color")?.get(key)?.as_f64()).collect();
    match (mode, parts.as_deref()) {
        ("color_temp", _) => report.kelvin(number("color_temp").map(|it| temperature(config, it))),
        ("hs", Some(&[hue, saturation])) => report.color(Some(color::from_hs([hue, saturation]))),
        ("xy", Some(&[x, y])) => report.color(Some(color::from_xy([x, y]))),
        (_, Some(channels)) => report.color(color::mixed(channels, mired_range(config))),
        _ => {}
    }
}

fn variables_for_on(
    config: &Config,
    levels: &Levels,
    device: &Device,
) -> Vec<(&'static str, Value)> {
    let brightness = levels.brightness.map(level);
    let mut variables = vec![("state", Value::from(true))];
    variables.extend(brightness.map(|level| ("brightness", Value::from(level as i64))));
    let white = levels.kelvin.map(|kelvin| temperature(config, kelvin.into()) as i64);
    variables.extend(white.map(|white| ("color_temp", white.into())));
    if let Some(hs) = levels.color.map(color::to_hs) {
        let dims_apart = config.has("brightness_template");
        let top = if dims_apart { FULL } else { brightness.unwrap_or(present_level(device)) };
        let rgb = color::rescaled(&color::from_hs(hs).map(f64::from), top);
        variables.extend(
            ["red", "green", "blue"].into_iter().zip(rgb.iter().map(|it| Value::from(*it as i64))),
        );
        variables.extend(["hue", "sat"].into_iter().zip(hs.map(Value::from)));
    }
    variables
}
