//! What was asked for, and the exact commands that this means for one device.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ClimateWish;
use crate::model::{
    Abilities, ArmMode, Code, Command, Device, Kind, Levels, Property, Refusal, text, wire_name,
};

pub enum Wish {
    Switch(SwitchWish),
    Scene,
    Climate(ClimateWish),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    #[serde(alias = "turn_on", alias = "start")]
    On,
    #[serde(alias = "turn_off")]
    Off,
    Toggle,
    #[serde(alias = "locked")]
    Lock,
    #[serde(alias = "unlocked")]
    Unlock,
    Open,
    #[serde(alias = "closed")]
    Close,
    Stop,
    Play,
    Pause,
    Next,
    Previous,
    ArmHome,
    ArmAway,
    ArmNight,
    Disarm,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SwitchWish {
    /// on also starts a vacuum, thermostat or script, opens a cover or valve, and locks a lock
    #[schemars(required)]
    pub state: Option<Verb>,
    /// Percent
    #[schemars(range(min = 0, max = 100))]
    pub brightness: Option<u8>,
    /// Name or #rrggbb
    pub color: Option<String>,
    /// Shade of white
    #[schemars(range(min = 1000, max = 12000))]
    pub kelvin: Option<u16>,
    /// Percent open
    #[schemars(range(min = 0, max = 100))]
    pub position: Option<u8>,
    /// Percent, for fans
    #[schemars(range(min = 0, max = 100))]
    pub speed: Option<u8>,
    /// Percent
    #[schemars(range(min = 0, max = 100))]
    pub volume: Option<u8>,
    /// Percent
    #[schemars(range(min = 0, max = 100))]
    pub humidity: Option<u8>,
}

impl Wish {
    /// Whether this makes sense for a kind of device at all. It picks among namesakes.
    pub(super) fn suits(&self, kind: Kind) -> bool {
        match self {
            Self::Switch(wish) => {
                plain_command(wish.state.unwrap_or(Verb::On), kind, false).is_some()
                    && wish.levels().all(|(_, ability)| levels_of(kind).contains(ability))
            }
            Self::Scene => kind == Kind::Scene,
            Self::Climate(_) => kind == Kind::Climate,
        }
    }

    /// Whether its tool is for this kind of device, whatever the command.
    pub(super) fn concerns(&self, kind: Kind) -> bool {
        match self {
            Self::Switch(_) => kind != Kind::ReadOnly,
            Self::Scene | Self::Climate(_) => self.suits(kind),
        }
    }

    pub(super) fn commands(&self, device: &Device) -> Result<Vec<Command>, Refusal> {
        match (self, device.kind()) {
            (Self::Switch(wish), _) => wish.commands(device),
            (Self::Scene, Kind::Scene) => Ok(vec![Command::On(Levels::default())]),
            (Self::Climate(wish), Kind::Climate) => {
                wish.command(device).map(|command| vec![command])
            }
            (Self::Scene, _) => Err(unsupported(device, "is not a scene. Use toggle_device.")),
            (Self::Climate(_), _) => Err(unsupported(device, "is not a thermostat.")),
        }
    }
}

impl SwitchWish {
    /// Faults that no device could make right.
    pub fn check(&self) -> Result<(), Refusal> {
        if self.state.is_none() && self.levels().next().is_none() {
            return Err(Refusal::invalid(
                "state is missing. Give one such as on, off, open or lock.",
            ));
        }
        if self.color.is_some() && self.kelvin.is_some() {
            return Err(Refusal::invalid("Give color or kelvin, not both."));
        }
        Ok(())
    }

    /// The levels that were given.
    fn levels(&self) -> impl Iterator<Item = (&'static str, Abilities)> {
        let all = [
            (self.brightness.is_some(), "brightness", Abilities::BRIGHTNESS),
            (self.color.is_some(), "color", Abilities::COLOR),
            (self.kelvin.is_some(), "kelvin", Abilities::KELVIN),
            (self.position.is_some(), "position", Abilities::POSITION),
            (self.speed.is_some(), "speed", Abilities::SPEED),
            (self.volume.is_some(), "volume", Abilities::VOLUME),
            (self.humidity.is_some(), "humidity", Abilities::HUMIDITY),
        ];
        all.into_iter().filter_map(|(given, name, ability)| given.then_some((name, ability)))
    }

    fn commands(&self, device: &Device) -> Result<Vec<Command>, Refusal> {
        let verb = self.state.unwrap_or(Verb::On);
        let Some((level, _)) = self.levels().next() else {
            return able_command(verb, device)
                .map(|command| vec![command])
                .ok_or_else(|| cannot(verb, device));
        };
        // A colour may turn out to be a shade of white, so it is checked once it is read.
        if let Some((level, _)) =
            self.levels().find(|&(name, ability)| name != "color" && !device.can(ability))
        {
            return Err(unsupported(device, &format!("takes no {level}. Call again without it.")));
        }
        let levels = self.levels_for(device)?;
        let is_zero = [self.brightness, self.speed].contains(&Some(0));
        // Unless `on` is needed to wake the device, it is only there because `state` is required.
        let wake =
            || able_command(verb, device).filter(|_| self.state.is_some() && !device.is_on());
        let commands = match (verb, self.position, self.volume, self.humidity) {
            (Verb::On | Verb::Off, ..) if is_zero => vec![Some(Command::Off)],
            (Verb::Close, Some(percent), ..) if f64::from(percent) > how_open(device) => {
                return Err(Refusal::invalid(
                    "position is how far open it is, so this would open it. To close it, leave position out.",
                ));
            }
            (Verb::Open, Some(0), ..) => {
                return Err(Refusal::invalid(
                    "position 0 is closed. To open it, leave position out.",
                ));
            }
            (Verb::On | Verb::Open | Verb::Close, Some(percent), ..) => {
                vec![Some(Command::Position(percent))]
            }
            (Verb::Off, Some(0), ..) => vec![Some(Command::Position(0))],
            (Verb::On, _, Some(percent), _) => vec![wake(), Some(Command::Volume(percent))],
            (Verb::Play, _, Some(percent), _) => {
                let play = able_command(verb, device).ok_or_else(|| cannot(verb, device))?;
                vec![Some(Command::Volume(percent)), Some(play)]
            }
            (Verb::On, _, _, Some(percent)) => {
                within_limits(device, "humidity", percent.into())?;
                vec![wake(), Some(Command::Humidity(percent))]
            }
            (Verb::On, ..) => vec![Some(Command::On(levels))],
            _ => {
                let verb = wire_name(&verb);
                return Err(Refusal::invalid(format!(
                    "{level} does not go with state \"{verb}\". Use \"on\", or leave {level} out."
                )));
            }
        };
        Ok(commands.into_iter().flatten().collect())
    }

    fn levels_for(&self, device: &Device) -> Result<Levels, Refusal> {
        let limits = device.limits.as_deref().cloned().unwrap_or_default();
        let mut levels =
            Levels { brightness: self.brightness, kelvin: self.kelvin, ..Levels::default() };
        if let Some(kelvin) = self.kelvin {
            within_limits(device, "kelvin", kelvin.into())?;
        }
        if let Some(color) = &self.color {
            match white(color).filter(|_| device.can(Abilities::KELVIN)) {
                Some(kelvin) => {
                    let kelvin =
                        kelvin.max(limits.min.unwrap_or(kelvin)).min(limits.max.unwrap_or(kelvin));
                    levels.kelvin = Some(kelvin as u16);
                }
                None if device.can(Abilities::COLOR) => {
                    let no_whites = "has no shades of white. Give white, another name or #rrggbb.";
                    levels.color = Some(rgb(color).map_err(|refusal| {
                        white(color).map_or(refusal, |_| unsupported(device, no_whites))
                    })?);
                }
                None => return Err(unsupported(device, "takes no color. Call again without it.")),
            }
        }
        // A fan with three speeds runs at 33, 66 or 100%, and the preview should say which.
        let step = limits.step.filter(|&step| step >= 1.0).unwrap_or(1.0);
        let nearest = |percent: u8| {
            ((f64::from(percent) / step).round().max(1.0) * step + 1e-6).min(100.0) as u8
        };
        levels.speed = self.speed.map(nearest);
        Ok(levels)
    }
}

/// What a bare verb means for a kind. "Off" and "toggle" never unlock, disarm or open.
fn plain_command(verb: Verb, kind: Kind, is_on: bool) -> Option<Command> {
    use Kind::*;
    Some(match (verb, kind) {
        (_, ReadOnly) => return None,
        (Verb::On | Verb::Lock | Verb::Close, Lock) => Command::Lock,
        (Verb::Unlock, Lock) => Command::Unlock,
        (Verb::Open, Lock) | (Verb::On | Verb::Open, Cover | Valve) => Command::Open,
        (Verb::Off | Verb::Close, Cover | Valve) => Command::Close,
        (Verb::Stop, Cover | Valve | MediaPlayer | Vacuum) => Command::Stop,
        (Verb::On | Verb::Lock | Verb::ArmAway, Alarm) => Command::Arm(ArmMode::Away),
        (Verb::ArmHome, Alarm) => Command::Arm(ArmMode::Home),
        (Verb::ArmNight, Alarm) => Command::Arm(ArmMode::Night),
        (Verb::Unlock | Verb::Disarm, Alarm) => Command::Disarm,
        (_, Lock | Cover | Valve | Alarm)
        | (Verb::Off | Verb::Toggle, Scene)
        | (Verb::Toggle, Script) => return None,
        (Verb::Play, MediaPlayer) => Command::Play,
        (Verb::Pause, MediaPlayer | Vacuum) => Command::Pause,
        (Verb::Next, MediaPlayer) => Command::Next,
        (Verb::Previous, MediaPlayer) => Command::Previous,
        (Verb::Toggle, _) if is_on => Command::Off,
        (Verb::On | Verb::Toggle, _) => Command::On(Levels::default()),
        (Verb::Off, _) | (Verb::Stop, Script) => Command::Off,
        _ => return None,
    })
}

/// What a bare verb means for this device, if the device can do it.
fn able_command(verb: Verb, device: &Device) -> Option<Command> {
    let command = plain_command(verb, device.kind(), device.is_on())?;
    let needs = match command {
        Command::Open if device.kind() == Kind::Lock && !device.can(Abilities::OPEN) => {
            return Some(Command::Unlock);
        }
        Command::On(_) => Abilities::ON,
        Command::Off => Abilities::OFF,
        Command::Lock | Command::Unlock => Abilities::LOCK,
        Command::Open => Abilities::OPEN,
        Command::Close => Abilities::CLOSE,
        Command::Stop => Abilities::STOP,
        Command::Arm(ArmMode::Home) => Abilities::ARM_HOME,
        Command::Arm(ArmMode::Away) => Abilities::ARM_AWAY,
        Command::Arm(ArmMode::Night) => Abilities::ARM_NIGHT,
        Command::Disarm => Abilities::DISARM,
        Command::Play => Abilities::PLAY,
        Command::Pause => Abilities::PAUSE,
        Command::Next => Abilities::NEXT,
        Command::Previous => Abilities::PREVIOUS,
        _ => return None,
    };
    device.can(needs).then_some(command)
}

fn how_open(device: &Device) -> f64 {
    let tilts = device.can(Abilities::TILT_ONLY);
    device.values.number(if tilts { Property::Tilt } else { Property::Position }).unwrap_or(0.0)
}

fn levels_of(kind: Kind) -> Abilities {
    match kind {
        Kind::Light => Abilities::BRIGHTNESS | Abilities::COLOR | Abilities::KELVIN,
        Kind::Cover | Kind::Valve => Abilities::POSITION,
        Kind::Fan => Abilities::SPEED,
        Kind::MediaPlayer => Abilities::VOLUME,
        Kind::Humidifier => Abilities::HUMIDITY,
        _ => Abilities::empty(),
    }
}

fn cannot(verb: Verb, device: &Device) -> Refusal {
    use Verb::*;
    let usual: &[Verb] = match device.kind() {
        Kind::Lock => &[Lock, Unlock, Open],
        Kind::Cover | Kind::Valve => &[Open, Close, Stop],
        Kind::Alarm => &[ArmHome, ArmAway, ArmNight, Disarm],
        _ => &[On, Off, Play, Pause, Stop, Next, Previous],
    };
    let takes = usual.iter().filter(|&&other| able_command(other, device).is_some()).map(wire_name);
    let advice = match text::listed(takes) {
        _ if device.kind() == Kind::Climate => "Use adjust_thermostat with a mode.".to_owned(),
        takes if takes.is_empty() => "It can only be read.".to_owned(),
        takes => format!("It takes {takes}."),
    };
    unsupported(device, &format!("does not take \"{}\". {advice}", wire_name(&verb)))
}

pub(super) fn unsupported(device: &Device, why: &str) -> Refusal {
    Refusal::new(Code::Unsupported, format!("{} {why}", text::one_line(&device.name)))
}

pub(super) fn within_limits(device: &Device, what: &str, value: f64) -> Result<(), Refusal> {
    let Some(limits) = &device.limits else { return Ok(()) };
    let (min, max) = (limits.min.unwrap_or(f64::NEG_INFINITY), limits.max.unwrap_or(f64::INFINITY));
    if (min..=max).contains(&value) {
        return Ok(());
    }
    let (name, unit) = (text::one_line(&device.name), limits.unit);
    let message = format!(
        "{what} {value} {unit} is outside the range of {name}, which is {min} to {max} {unit}."
    );
    Err(Refusal::new(Code::OutOfRange, message))
}

fn white(color: &str) -> Option<f64> {
    match text::fold(color).as_str() {
        "warm" | "warm white" | "soft white" => Some(2700.0),
        "white" | "neutral white" => Some(4000.0),
        "cool" | "cool white" | "cold white" | "daylight" => Some(6000.0),
        other => {
            let kelvin = other.trim_end_matches("kelvin").trim_end_matches(['k', ' ']).parse().ok();
            kelvin.filter(|it| (1000.0..=12000.0).contains(it) && !other.starts_with('0'))
        }
    }
}

fn rgb(color: &str) -> Result<[u8; 3], Refusal> {
    let compact = color.replace([' ', '_', '-'], "");
    // The parser would take "2700" and "bed" for hexadecimal.
    let is_no_code = compact.len() != 6 && compact.bytes().all(|it| it.is_ascii_hexdigit());
    let parse = |css: &str| csscolorparser::parse(css).ok();
    let parsed = parse(&format!("rgb({})", color.trim_matches(['(', ')'])))
        .or_else(|| parse(color).or_else(|| parse(&compact)).filter(|_| !is_no_code));
    match parsed.map(|parsed| parsed.to_rgba8()) {
        Some([red, green, blue, _]) if [red, green, blue] != [0; 3] => Ok([red, green, blue]),
        _ => Err(Refusal::invalid(format!(
            "color {} is not one that a light can show. Give an English name or #rrggbb.",
            text::quoted(color)
        ))),
    }
}
