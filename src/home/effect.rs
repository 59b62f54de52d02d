//! What each command looks like once it has worked.

use std::collections::hash_map::{Entry, HashMap};
use std::time::Duration;

use super::house::House;
use crate::model::{
    Abilities, ArmMode, Command, Device, DeviceId, Kind, Levels, Property, SetPoint, Step, Unit,
};

/// In order of precedence: a group is as far along as its least member.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    Failed(String),
    Moving,
    Waiting,
    /// Waiting longer would not tell.
    Unsure(String),
    Reached,
}

/// How long to wait for a device that says nothing. Many covers report only when they arrive.
pub fn patience(kind: Kind) -> Duration {
    Duration::from_secs(match kind {
        Kind::Cover | Kind::Valve => 60,
        Kind::Lock | Kind::Vacuum | Kind::Alarm => 20,
        _ => 10,
    })
}

/// For a source that must know when to stop asking a device.
pub fn shows(command: &Command, before: &Device, now: &Device) -> bool {
    Change { before, now }.shows(command)
}

/// The hub does not pass this on from a switch to what is made from it.
pub(super) fn is_assumed(house: &House, device: &Device) -> bool {
    let mut members = device.members().iter().filter_map(|it| house.device(&it.id));
    device.assumed_state || device.is_wrapper() && members.any(|it| it.assumed_state)
}

pub(super) fn is_jammed(device: &Device) -> bool {
    device.kind() == Kind::Lock && &*device.state == "jammed"
}

/// What a `done` alone would leave unsaid.
pub(super) fn remark(step: &Step, device: &Device) -> Option<String> {
    if let Some(remark) = super::remarks::of_set_point(&step.command, device) {
        return Some(remark.about(step));
    }
    let is_routine = matches!(device.kind(), Kind::Scene | Kind::Script);
    let contents = device.contents.as_ref().filter(|_| is_routine)?;
    let all_seen = !contents.opaque
        && !contents.does_more
        && contents.unlisted.is_empty()
        && contents.members.iter().all(|member| contents.expected_of(&member.id).is_some());
    (!all_seen).then(|| "It ran, and none of its devices shows a fault. Whether each one followed cannot be checked.".to_owned())
}

pub(super) fn of_step(step: &Step, before: &Device, now: &Device) -> Progress {
    match trouble(&step.name, before, now) {
        Some(progress) => progress,
        None if now.is_available() && (Change { before, now }).shows(&step.command) => {
            Progress::Reached
        }
        None => Progress::Waiting,
    }
}

/// What each device that `root` holds should show after this command, where that is known. Of two
/// ways to a device, the later step counts.
pub(super) fn wanted_within(
    house: &House,
    root: &Device,
    command: &Command,
) -> HashMap<DeviceId, Option<Command>> {
    let (mut all, mut stack) = (HashMap::new(), vec![(root, Some(command.clone()))]);
    while let Some((holder, command)) = stack.pop() {
        let Entry::Vacant(place) = all.entry(holder.id.clone()) else { continue };
        for member in holder.members().iter().filter_map(|it| house.device(&it.id)) {
            stack.push((member, command.as_ref().and_then(|it| wanted_of(member, holder, it))));
        }
        place.insert(command);
    }
    all
}

fn wanted_of(member: &Device, holder: &Device, command: &Command) -> Option<Command> {
    let able = |ability| member.can(ability);
    match (holder.kind(), command) {
        (Kind::Scene | Kind::Script, Command::On(_)) => {
            holder.contents.as_ref()?.expected_of(&member.id).cloned()
        }
        (kind, _) if kind != member.kind() || kind == Kind::Script => None,
        // A group passes on only what each member can do, and each rounds colour and speed its own way.
        (_, Command::On(levels)) => {
            let brightness = levels.brightness.filter(|_| able(Abilities::BRIGHTNESS));
            Some(Command::On(Levels { brightness, ..Levels::default() }))
        }
        (_, Command::Position(_)) if !able(Abilities::POSITION) => None,
        (_, Command::Volume(_)) if !able(Abilities::VOLUME) => None,
        (Kind::Lock, Command::Open) => Some(Command::Unlock),
        (_, Command::Next | Command::Previous) => None,
        _ => Some(command.clone()),
    }
}

/// Where nothing is known to be wanted of a member, it is enough that it is in no trouble.
pub(super) fn of_member(
    house: &House,
    name: &str,
    wanted: Option<Command>,
    before: Option<&Device>,
    now: Option<&Device>,
) -> Progress {
    let Some(now) = now.filter(|now| now.is_available()) else {
        return Progress::Unsure(format!("{name} is unavailable, so it may not have followed."));
    };
    let before = before.unwrap_or(now);
    match (trouble(name, before, now), wanted) {
        (Some(progress), _) => progress,
        (_, Some(_)) if is_assumed(house, now) => {
            Progress::Unsure(format!("{name} does not report its state."))
        }
        (_, Some(wanted)) if !(Change { before, now }).shows(&wanted) => Progress::Waiting,
        _ if is_jammed(now) => Progress::Unsure(format!("{name} is jammed.")),
        _ => Progress::Reached,
    }
}

/// A fault that is new, or movement that has not ended.
fn trouble(name: &str, before: &Device, now: &Device) -> Option<Progress> {
    let is_new = now.changed_at != before.changed_at;
    match (now.kind(), &*now.state) {
        (Kind::Lock, "jammed") if is_new => Some(Progress::Failed(format!("{name} is jammed."))),
        (Kind::Vacuum, "error") if is_new => {
            Some(Progress::Failed(format!("{name} reports an error.")))
        }
        (Kind::Script, "on") if is_new || now.values != before.values => Some(Progress::Moving),
        (Kind::ReadOnly, _) => None,
        (_, "opening" | "closing" | "locking" | "unlocking" | "arming" | "disarming") => {
            Some(Progress::Moving)
        }
        _ => None,
    }
}

struct Change<'a> {
    before: &'a Device,
    now: &'a Device,
}

impl Change<'_> {
    fn shows(&self, command: &Command) -> bool {
        let now = self.now;
        let is = |states: &[&str]| states.contains(&&*now.state);
        let state_changed = self.before.state != now.state;
        let tilts = now.can(Abilities::TILT_ONLY);
        let position = if tilts { Property::Tilt } else { Property::Position };
        let unplaced = now.values.get(position).is_none();
        match (command, now.kind()) {
            // A scene's state is the time at which it last ran.
            (Command::On(_), Kind::Scene) => state_changed && !is(&["unknown"]),
            (Command::On(_), Kind::Script) => self.changed(Property::LastRun),
            (Command::On(levels), _) => now.is_on() && self.has_levels(levels),
            (Command::Off, Kind::Vacuum) => is(&["returning", "docked"]),
            (Command::Off, _) => is(&["off", "standby"]),
            (Command::Lock, _) => is(&["locked"]),
            (Command::Unlock, _) => is(&["unlocked", "open"]),
            (Command::Open, Kind::Lock) => is(&["open"]) || state_changed && is(&["unlocked"]),
            (Command::Open, _) if unplaced => is(&["open"]),
            (Command::Open, _) => self.near(position, 100.0, 1.0, 5.0),
            (Command::Close, _) if tilts && !unplaced => self.near(position, 0.0, 1.0, 5.0),
            (Command::Close, _) => is(&["closed"]),
            (Command::Position(percent), _) => self.near(position, (*percent).into(), 1.0, 5.0),
            (Command::Stop, Kind::Cover | Kind::Valve) => is(&["open", "closed"]),
            (Command::Stop, _) => is(&["idle", "off", "standby", "paused", "docked"]),
            (Command::Arm(ArmMode::Home), _) => is(&["armed_home"]),
            (Command::Arm(ArmMode::Away), _) => is(&["armed_away"]),
            (Command::Arm(ArmMode::Night), _) => is(&["armed_night"]),
            (Command::Disarm, _) => is(&["disarmed"]),
            (Command::Play, _) => is(&["playing"]),
            (Command::Pause, _) => is(&["paused", "idle"]),
            (Command::Next | Command::Previous, _) => self.changed(Property::MediaTitle),
            (Command::Volume(percent), _) => {
                self.near(Property::Volume, (*percent).into(), 0.5, 3.0)
            }
            (Command::Humidity(percent), _) => {
                self.near(Property::TargetHumidity, (*percent).into(), 0.5, 2.5)
            }
            (Command::Mode(mode), _) => is(&[mode]),
            (Command::Temperature { set_point, unit, mode }, _) => {
                let near = |property, degrees| self.has_set_point(property, degrees, *unit);
                mode.as_deref().is_none_or(|mode| is(&[mode]))
                    && match *set_point {
                        SetPoint::One(degrees) => near(Property::TargetTemperature, degrees),
                        SetPoint::Range { low, high } => {
                            near(Property::TargetLow, low) && near(Property::TargetHigh, high)
                        }
                    }
            }
        }
    }

    /// A thermostat may round to whole degrees, or to those of the other unit.
    fn has_set_point(&self, property: Property, degrees: f64, unit: Unit) -> bool {
        let own = self.now.temperature_unit();
        let rounding = match own {
            Unit::Fahrenheit => 1.0,
            _ if self.now.values.number(property).is_some_and(|it| it.fract() == 0.0) => 0.5,
            _ => 0.35,
        };
        self.near(property, unit.convert(degrees, own), 0.051, rounding)
    }

    fn has_levels(&self, levels: &Levels) -> bool {
        levels
            .brightness
            .is_none_or(|percent| self.near(Property::Brightness, percent.into(), 0.5, 2.0))
            && levels
                .speed
                .is_none_or(|percent| self.near(Property::Speed, percent.into(), 1.0, 2.0))
            && levels
                .kelvin
                .is_none_or(|kelvin| self.near(Property::Kelvin, kelvin.into(), 45.0, 150.0))
            && levels.color.is_none_or(|wanted| self.has_color(wanted))
    }

    /// Lamps keep brightness apart from colour, and pull a colour into their own gamut.
    fn has_color(&self, [red, green, blue]: [u8; 3]) -> bool {
        let Some(Ok(seen)) = self.now.values.text(Property::Color).map(csscolorparser::parse)
        else {
            return false;
        };
        let at_full = |rgb: [u8; 3]| {
            rgb.map(|part| {
                f64::from(part) * 255.0 / f64::from(rgb.into_iter().max().unwrap_or(1).max(1))
            })
        };
        let [seen_red, seen_green, seen_blue, _] = seen.to_rgba8();
        let slack = if self.changed(Property::Color) { 72.0 } else { 8.0 };
        let (wanted, seen) =
            (at_full([red, green, blue]), at_full([seen_red, seen_green, seen_blue]));
        wanted.into_iter().zip(seen).all(|(a, b)| (a - b).abs() <= slack)
    }

    /// A device that moved may have rounded, by up to `rounding`. One that did not move must
    /// already be within `exact`, or a small change to a silent device would pass as done.
    fn near(&self, property: Property, wanted: f64, exact: f64, rounding: f64) -> bool {
        let slack = if self.changed(property) { rounding } else { exact };
        self.now.values.number(property).is_some_and(|seen| (seen - wanted).abs() <= slack)
    }

    fn changed(&self, property: Property) -> bool {
        let now = self.now.values.get(property);
        now.is_some() && now != self.before.values.get(property)
    }
}
