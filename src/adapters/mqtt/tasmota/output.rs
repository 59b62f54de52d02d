//! One relay, light, shutter, fan or reading of a Tasmota device. The device itself answers each
//! command with its new state.

use serde_json::Value;

use crate::adapters::mqtt::color;
use crate::adapters::mqtt::entity::{Driver, Message, Outgoing, Plan, Proof, Report, UNKNOWN};
use crate::adapters::mqtt::entity::{cannot, lookup};
use crate::model::{Abilities, Command, Device, Levels, Limits, Property};

const FAN_SPEEDS: f64 = 3.0;

pub struct Output {
    pub part: Part,
    /// The prefix of its commands' topics.
    pub console: String,
    /// What it calls off and on.
    pub words: [String; 2],
}

pub enum Part {
    Relay { index: usize, is_light: bool },
    Light(Lamp),
    Shutter { index: usize, is_inverted: bool },
    Fan,
    Sensor { path: Vec<String>, measure: Option<(&'static str, &'static str)> },
}

pub struct Lamp {
    pub index: usize,
    /// The key of its brightness in messages.
    pub dimmer: String,
    pub dim_command: String,
    /// 1 dims, 2 are cold and warm, 3 are colour, and 4 or 5 add one or both whites to that.
    pub channels: u8,
    /// Its colour and its white are lights of their own.
    pub is_split: bool,
    pub mireds: [f64; 2],
}

impl Lamp {
    fn has_color(&self) -> bool {
        self.channels >= 3
    }

    fn has_whites(&self) -> bool {
        matches!(self.channels, 2 | 5)
    }

    fn tell(&self, json: &Value, report: &mut Report) {
        let number = |key: &str| json.get(key)?.as_f64();
        report.brightness(number(&self.dimmer).filter(|_| self.channels > 0), 100.0);
        let hsb = json.get("HSBColor").and_then(Value::as_str).filter(|_| self.has_color());
        let hsb: Vec<f64> =
            hsb.iter().flat_map(|it| it.splitn(3, ',')).flat_map(str::parse).collect();
        match *hsb {
            [hue, saturation, level] if level > 0.0 => {
                report.color(Some(color::from_hs([hue, saturation])))
            }
            _ => report.kelvin(number("CT").filter(|_| self.has_whites()).map(color::reciprocal)),
        }
    }

    fn commands(&self, levels: &Levels) -> Vec<(String, String)> {
        // `Color2` keeps the brightness, and `=` keeps the white.
        let keep = if self.is_split { "=" } else { "" };
        let color = levels
            .color
            .map(|[red, green, blue]| ("Color2".into(), format!("{red},{green},{blue}{keep}")));
        let white = levels.kelvin.map(|it| ("CT".into(), color::reciprocal(it.into()).to_string()));
        let brightness = levels.brightness.map(|it| (self.dim_command.clone(), it.to_string()));
        [color, white, brightness].into_iter().flatten().collect()
    }
}

impl Part {
    pub fn describe(&self, device: &mut Device) {
        let switches = Abilities::ON | Abilities::OFF;
        match self {
            Self::Relay { .. } => device.abilities = switches,
            Self::Light(lamp) => {
                device.abilities = switches;
                device.abilities.set(Abilities::BRIGHTNESS, lamp.channels > 0);
                device.abilities.set(Abilities::COLOR, lamp.has_color());
                device.abilities.set(Abilities::KELVIN, lamp.has_whites());
                let [max, min] = lamp.mireds.map(color::reciprocal).map(Some);
                let limits = Limits { min, max, unit: "K", ..Limits::default() };
                device.limits = lamp.has_whites().then(|| limits.into());
            }
            Self::Shutter { .. } => {
                device.abilities =
                    Abilities::OPEN | Abilities::CLOSE | Abilities::STOP | Abilities::POSITION;
            }
            Self::Fan => {
                device.abilities = switches | Abilities::SPEED;
                let step = Some(100.0 / FAN_SPEEDS);
                device.limits = Some(Limits { step, unit: "%", ..Limits::default() }.into());
            }
            Self::Sensor { measure, .. } => {
                device.class = measure.map(|(class, _)| class.into());
                device.values.set(Property::Unit, measure.map(|(_, unit)| unit));
            }
        }
    }
}

impl Output {
    fn power(&self, index: usize, json: &Value) -> Option<&'static str> {
        let only = || json.get("POWER").filter(|_| index == 0);
        let word = json.get(format!("POWER{}", index + 1)).or_else(only)?.as_str()?;
        lookup(self.words.iter().zip(["off", "on"]), word)
    }

    fn commands(&self, command: &Command) -> Option<Vec<(String, String)>> {
        let numbered = |name: &str, index: &usize, argument: &str| {
            (format!("{name}{}", index + 1), argument.to_owned())
        };
        Some(match (&self.part, command) {
            (Part::Relay { index, .. }, Command::On(_)) => vec![numbered("Power", index, "ON")],
            (Part::Relay { index, .. } | Part::Light(Lamp { index, .. }), Command::Off) => {
                vec![numbered("Power", index, "OFF")]
            }
            (Part::Light(lamp), Command::On(levels)) => {
                [lamp.commands(levels), vec![numbered("Power", &lamp.index, "ON")]].concat()
            }
            (Part::Shutter { index, is_inverted }, _) => vec![match command {
                Command::Open => numbered("ShutterOpen", index, ""),
                Command::Close => numbered("ShutterClose", index, ""),
                Command::Stop => numbered("ShutterStop", index, ""),
                Command::Position(percent) => {
                    numbered("ShutterPosition", index, &turned(*percent, *is_inverted).to_string())
                }
                _ => return None,
            }],
            (Part::Fan, Command::Off) => vec![("FanSpeed".into(), "0".into())],
            (Part::Fan, Command::On(levels)) => {
                let speed = (f64::from(levels.speed.unwrap_or(66)) * FAN_SPEEDS / 100.0).round();
                vec![("FanSpeed".into(), speed.max(1.0).to_string())]
            }
            _ => return None,
        })
    }
}

fn turned(percent: u8, is_inverted: bool) -> u8 {
    if is_inverted { 100 - percent.min(100) } else { percent.min(100) }
}

fn below<'a>(json: &'a Value, key: &str) -> Option<&'a Value> {
    json.get(key).or_else(|| json.get(key.parse::<usize>().ok()?))
}

impl Driver for Output {
    fn hear(&self, _: usize, message: &Message, report: &mut Report) -> Result<(), String> {
        let json = message.object()?;
        let json = json.get("StatusSNS").unwrap_or(json);
        match &self.part {
            Part::Relay { index, .. } => report.state(self.power(*index, json)),
            Part::Light(lamp) => {
                report.state(self.power(lamp.index, json));
                lamp.tell(json, report);
            }
            Part::Shutter { index, is_inverted } => {
                let number = |key| json.get(format!("Shutter{}", index + 1))?.get(key)?.as_i64();
                let Some(position) = number("Position") else { return Ok(()) };
                let position = turned(position.clamp(0, 100) as u8, *is_inverted);
                report.value(Property::Position, Some(position));
                report.state(match number("Direction").filter(|direction| *direction != 0) {
                    Some(direction) if (direction > 0) != *is_inverted => "opening",
                    Some(_) => "closing",
                    None if position == 0 => "closed",
                    None => "open",
                });
            }
            Part::Fan => {
                let speed = json.get("FanSpeed").and_then(Value::as_f64);
                report.state(speed.map(|speed| if speed > 0.0 { "on" } else { "off" }));
                report.value(
                    Property::Speed,
                    speed.map(|it| (it.min(FAN_SPEEDS) * 100.0 / FAN_SPEEDS) as u8),
                );
            }
            Part::Sensor { path, .. } => {
                match path.iter().try_fold(json, |json, key| below(json, key)) {
                    Some(Value::Null) => report.state(UNKNOWN),
                    Some(Value::String(text)) => report.state(text.as_str()),
                    Some(Value::Number(number)) => report.state(number.to_string().as_str()),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn plan(&self, command: &Command, _: &Device) -> Result<Plan, String> {
        let message = |(name, argument)| Outgoing::new(format!("{}{name}", self.console), argument);
        let commands = self.commands(command).ok_or_else(cannot)?;
        Ok(Plan { messages: commands.into_iter().map(message).collect(), proof: Proof::Report })
    }

    fn weight(&self) -> usize {
        // A sensor's path is in its unique id too, which is counted twice.
        self.console.len() + self.words.concat().len()
    }
}
