//! Covers and valves.

use minijinja::Value;

use super::component::{Component, RESET, is_optimistic};
use super::config::{self, Config, number};
use super::switches::plain;
use crate::adapters::mqtt::entity::{Outgoing, Report, UNKNOWN, cannot};
use crate::model::{Abilities, Command, Device, Property};

const STATES: [(&str, &str, &str); 5] = [
    ("state_opening", "opening", "opening"),
    ("state_closing", "closing", "closing"),
    ("state_open", "open", "open"),
    ("state_closed", "closed", "closed"),
    ("", RESET, UNKNOWN),
];

/// A device's own numbers for 0% and 100%. They may run either way.
struct Scale(f64, f64);

impl Scale {
    fn of(config: &Config, keys: [&str; 2]) -> Self {
        Self(config.number(keys[0]).unwrap_or(0.0), config.number(keys[1]).unwrap_or(100.0))
    }

    fn position(config: &Config) -> Self {
        Self::of(config, ["position_closed", "position_open"])
    }

    fn tilt(config: &Config) -> Self {
        Self::of(config, ["tilt_min", "tilt_max"])
    }

    fn percent(&self, own: f64) -> f64 {
        ((own - self.0) * 100.0 / (self.1 - self.0)).floor()
    }

    fn own(&self, percent: u8) -> i64 {
        (f64::from(percent) * (self.1 - self.0) / 100.0 + self.0).round_ties_even() as i64
    }
}

/// What a cover's templates know of its settings.
pub fn ends(config: &Config) -> Vec<(&'static str, Value)> {
    let (Scale(closed, open), Scale(min, max)) = (Scale::position(config), Scale::tilt(config));
    let ends = [
        ("position_closed", closed),
        ("position_open", open),
        ("tilt_min", min),
        ("tilt_max", max),
    ];
    ends.map(|(name, end)| (name, Value::from(end as i64))).into()
}

pub const COVER: Component = Component {
    name: "Cover",
    required: &[],
    describe: |config, _, device| {
        describe_moves(config, "STOP", device);
        device.abilities.set(Abilities::POSITION, config.has("set_position_topic"));
        if device.abilities.is_empty() && config.has("tilt_command_topic") {
            let moves = Abilities::OPEN | Abilities::CLOSE | Abilities::STOP | Abilities::POSITION;
            device.abilities = Abilities::TILT_ONLY | moves;
        }
        device.assumed_state = config.is("optimistic");
    },
    readers: &[
        ("position_topic", "position_template", read_position),
        ("state_topic", "value_template", read_state),
        ("tilt_status_topic", "tilt_status_template", read_tilt),
    ],
    command: |config, command, device| match command {
        _ if device.can(Abilities::TILT_ONLY) => Ok(vec![tilt(config, command)?]),
        Command::Position(percent) => {
            let variables = [ends(config), vec![("position", Value::from(*percent))]].concat();
            let own = Scale::position(config).own(*percent).into();
            Ok(vec![config.message(
                "set_position_topic",
                "set_position_template",
                own,
                &variables,
            )?])
        }
        _ => plain(config, movement(config, command, "STOP")?),
    },
};

pub const VALVE: Component = Component {
    name: "Valve",
    required: &[],
    describe: |config, _, device| {
        describe_moves(config, "", device);
        device.abilities.set(Abilities::POSITION, config.is("reports_position"));
        device.assumed_state = is_optimistic(config);
    },
    readers: &[("state_topic", "value_template", |config, said, report| {
        let (state, position) = (part(said, "state"), part(said, "position"));
        let state = state.and_then(|state| config.state_of(&state, &STATES));
        if !config.is("reports_position") {
            return report.state(state);
        }
        let is_placed = position.is_some_and(|position| place(config, &position, report));
        let moving = state.filter(|state| !matches!(*state, "open" | "closed"));
        report.state(moving.or(is_placed.then(|| at_rest(report))));
    })],
    command: |config, command, _| {
        let percent = match (command, config.is("reports_position")) {
            (Command::Open, true) => 100,
            (Command::Close, true) => 0,
            (Command::Position(percent), true) => *percent,
            _ => return Ok(vec![config.command("", movement(config, command, "")?)?]),
        };
        let variables = [ends(config), vec![("position", Value::from(percent))]].concat();
        Ok(vec![config.command_with("", Scale::position(config).own(percent), &variables)?])
    },
};

fn describe_moves(config: &Config, stop: &str, device: &mut Device) {
    let moves = [
        (Command::Open, Abilities::OPEN),
        (Command::Close, Abilities::CLOSE),
        (Command::Stop, Abilities::STOP),
    ];
    for (command, ability) in moves {
        let can = config.has("command_topic") && movement(config, &command, stop).is_ok();
        device.abilities.set(ability, can);
    }
}

fn movement<'a>(config: &'a Config, command: &Command, stop: &'a str) -> Result<&'a str, String> {
    match command {
        Command::Open => config.payload("payload_open", "OPEN"),
        Command::Close => config.payload("payload_close", "CLOSE"),
        Command::Stop => config.payload("payload_stop", stop),
        _ => Err(cannot()),
    }
}

fn tilt(config: &Config, command: &Command) -> Result<Outgoing, String> {
    let end = |key, default| config.number(key).unwrap_or(default) as i64;
    let (own, named) = match command {
        Command::Open => (end("tilt_opened_value", 100.0), None),
        Command::Close => (end("tilt_closed_value", 0.0), None),
        Command::Position(percent) => {
            (Scale::tilt(config).own(*percent), Some(i64::from(*percent)))
        }
        Command::Stop => {
            let stop = config.payload("payload_stop_tilt", "STOP")?;
            return config.message("tilt_command_topic", "", stop.into(), &[]);
        }
        _ => return Err(cannot()),
    };
    let variables = [ends(config), vec![("tilt_position", named.unwrap_or(own).into())]].concat();
    config.command_with("tilt_", own, &variables)
}

fn read_state(config: &Config, said: &str, report: &mut Report) {
    let state = match config.text_or("state_stopped", "stopped") == Some(said) {
        false => config.state_of(said, &STATES),
        true if config.has("position_topic") => Some(at_rest(report)),
        true if matches!(&*report.device().state, "closed" | "closing") => Some("closed"),
        true => Some("open"),
    };
    report.state(state);
}

fn read_position(config: &Config, said: &str, report: &mut Report) {
    let Some(position) = part(said, "position") else { return };
    if let Some(tilt) = part(said, "tilt_position").filter(|tilt| tilt != said) {
        read_tilt(config, &tilt, report);
    }
    if place(config, &position, report) && !config.has("state_topic") {
        report.state(at_rest(report));
    }
}

fn read_tilt(config: &Config, said: &str, report: &mut Report) {
    let percent = number(said).map(|own| Scale::tilt(config).percent(own.round_ties_even()));
    let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
    report.value(Property::Tilt, percent.map(|percent| percent as u8));
}

/// Whether it was a position.
fn place(config: &Config, said: &str, report: &mut Report) -> bool {
    let percent = number(said).map(|own| Scale::position(config).percent(own).clamp(0.0, 100.0));
    report.value(Property::Position, percent.map(|percent| percent as u8));
    percent.is_some()
}

fn at_rest(report: &Report) -> &'static str {
    if report.device().values.number(Property::Position) == Some(0.0) { "closed" } else { "open" }
}

/// One field of a JSON object, or the whole of any other payload.
fn part(said: &str, key: &str) -> Option<String> {
    match serde_json::from_str::<config::Object>(said) {
        Ok(object) => config::text(object.get(key)?),
        Err(_) => Some(said.to_owned()),
    }
}
