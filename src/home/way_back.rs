//! The commands that bring one device back to an earlier setting.

use crate::model::{
    Abilities, ArmMode, Command, Device, Kind, Levels, Property, SetPoint, Setting,
};

/// `None` if no command leads back there.
pub(super) fn commands(device: &Device, was: &Setting, now: &Setting) -> Option<Vec<Command>> {
    let able = |ability, command| device.can(ability).then_some(command);
    let differs = |property, ability| {
        was.get(property).filter(|&it| device.can(ability) && now.get(property) != Some(it))
    };
    let percent =
        |property, ability| differs(property, ability)?.as_f64().map(|it| it.round() as u8);
    let position =
        if device.can(Abilities::TILT_ONLY) { Property::Tilt } else { Property::Position };
    // What restores the state, and what restores a level, in that order.
    let (state, level) = match (device.kind(), &*was.state) {
        (_, "unknown" | "unavailable") => return None,
        (Kind::Climate, _) => return thermostat(device, was, now),
        (Kind::Vacuum, "docked" | "returning") => (able(Abilities::OFF, Command::Off), None),
        (Kind::Vacuum, "cleaning") => (able(Abilities::ON, Command::On(Levels::default())), None),
        (Kind::Vacuum | Kind::MediaPlayer, "paused" | "idle" | "playing")
        | (Kind::MediaPlayer, "on") => {
            let command = match &*was.state {
                "playing" => able(Abilities::PLAY, Command::Play),
                _ if !device.is_on() => able(Abilities::ON, Command::On(Levels::default()))
                    .filter(|_| device.kind() != Kind::Vacuum),
                "paused" => able(Abilities::PAUSE, Command::Pause),
                _ => able(Abilities::STOP, Command::Stop),
            };
            let wake = (was.state == "playing" && !device.is_on())
                .then(|| able(Abilities::ON, Command::On(Levels::default())));
            let state = if was.state == now.state { None } else { Some(command?) };
            let volume = percent(Property::Volume, Abilities::VOLUME).map(Command::Volume);
            return Some([wake.flatten(), state, volume].into_iter().flatten().collect());
        }
        (_, "off" | "standby") => (able(Abilities::OFF, Command::Off), None),
        (Kind::Light | Kind::Fan | Kind::Switch, "on") => {
            let color = || {
                csscolorparser::parse(differs(Property::Color, Abilities::COLOR)?.as_str()?).ok()
            };
            let is_white = was.get(Property::Kelvin).is_some() && device.can(Abilities::KELVIN);
            let levels = Levels {
                brightness: percent(Property::Brightness, Abilities::BRIGHTNESS),
                speed: percent(Property::Speed, Abilities::SPEED),
                kelvin: differs(Property::Kelvin, Abilities::KELVIN)
                    .and_then(|it| it.as_f64())
                    .map(|it| it as u16),
                color: color()
                    .filter(|_| !is_white)
                    .map(|it| it.to_rgba8())
                    .map(|[red, green, blue, _]| [red, green, blue]),
            };
            let is_needed = was.state != now.state || levels != Levels::default();
            return Some(is_needed.then_some(Command::On(levels)).into_iter().collect());
        }
        (Kind::Humidifier, "on") => (
            able(Abilities::ON, Command::On(Levels::default())),
            percent(Property::TargetHumidity, Abilities::HUMIDITY).map(Command::Humidity),
        ),
        (Kind::Cover | Kind::Valve, _)
            if device.can(Abilities::POSITION) && was.get(position).is_some() =>
        {
            let command = percent(position, Abilities::POSITION).map(|percent| match percent {
                0 if device.can(Abilities::CLOSE) => Command::Close,
                100 if device.can(Abilities::OPEN) => Command::Open,
                percent => Command::Position(percent),
            });
            return Some(command.into_iter().collect());
        }
        (Kind::Cover | Kind::Valve, "open") => (able(Abilities::OPEN, Command::Open), None),
        (Kind::Cover | Kind::Valve, "closed") => (able(Abilities::CLOSE, Command::Close), None),
        (Kind::Lock, "locked") => (able(Abilities::LOCK, Command::Lock), None),
        (Kind::Lock, "unlocked" | "open") => (able(Abilities::LOCK, Command::Unlock), None),
        (Kind::Alarm, "disarmed") => (able(Abilities::DISARM, Command::Disarm), None),
        (Kind::Alarm, "armed_home") => {
            (able(Abilities::ARM_HOME, Command::Arm(ArmMode::Home)), None)
        }
        (Kind::Alarm, "armed_away") => {
            (able(Abilities::ARM_AWAY, Command::Arm(ArmMode::Away)), None)
        }
        (Kind::Alarm, "armed_night") => {
            (able(Abilities::ARM_NIGHT, Command::Arm(ArmMode::Night)), None)
        }
        _ => (None, None),
    };
    let state = if was.state == now.state { None } else { Some(state?) };
    Some(state.into_iter().chain(level).collect())
}

fn thermostat(device: &Device, was: &Setting, now: &Setting) -> Option<Vec<Command>> {
    let set_point = |setting: &Setting| {
        SetPoint::in_force(&setting.state, |property| setting.get(property)?.as_f64())
    };
    let mode = Some(was.state.clone()).filter(|mode| *mode != now.state);
    let modes = device.limits.as_ref().map_or(&[][..], |limits| &limits.modes);
    if was.get(Property::Unit) != now.get(Property::Unit)
        || mode.as_ref().is_some_and(|it| !modes.contains(it))
    {
        return None;
    }
    let set_point = set_point(was).filter(|&wanted| Some(wanted) != set_point(now));
    let temperature = set_point.map(|set_point| Command::Temperature {
        set_point,
        unit: device.temperature_unit(),
        mode: None,
    });
    // Many thermostats take a set point only in the mode that it is for, and none while off.
    let mut commands = [mode.map(Command::Mode), temperature];
    if was.state == "off" {
        commands.reverse();
    }
    Some(commands.into_iter().flatten().collect())
}
