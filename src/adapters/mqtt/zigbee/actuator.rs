//! A light, switch, cover, lock, fan or thermostat, or a group of them. A command holds only
//! properties that the definition marks as settable.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::groups::Members;
use super::reading::{self, Reading};
use super::wire::Expose;
use crate::adapters::mqtt::color;
use crate::adapters::mqtt::entity::{Driver, Inquiry, Message, Outgoing, Plan, Proof, Report};
use crate::adapters::mqtt::entity::{cannot, mode_for_on};
use crate::model::{
    Abilities, Command, Device, DeviceId, Kind, Levels, Limits, Member, Property, SetPoint, Unit,
};

const FEATURES: &str = "state brightness color_temp color_xy color_hs position tilt lock_state \
    mode speed local_temperature occupied_heating_setpoint current_heating_setpoint \
    occupied_cooling_setpoint system_mode running_state preset";
const MODES: [&str; 6] = ["off", "heat", "cool", "auto", "dry", "fan_only"];
/// Asking more members of a group would crowd the network for longer than a write waits.
const MAX_ASKED: usize = 16;

pub struct Actuator {
    pub id: DeviceId,
    pub endpoint: Option<String>,
    pub features: Vec<Expose>,
    /// The topic to which `/set` and `/get` are added.
    root: String,
    group: Option<Members>,
}

type Settings<'a> = Vec<(&'a Expose, Value)>;

impl Actuator {
    pub fn new(id: DeviceId, root: String, mut expose: Expose, group: Option<Members>) -> Self {
        expose.features.retain(|it| FEATURES.split_whitespace().any(|name| name == it.name));
        expose.features.iter_mut().for_each(|feature| feature.features = Vec::new());
        expose.features.shrink_to_fit();
        Self { id, endpoint: expose.endpoint, features: expose.features, root, group }
    }

    pub fn kind(&self) -> Kind {
        Kind::of(&self.id)
    }

    pub fn as_member(&self) -> Member {
        Member { id: self.id.clone(), secures: None }
    }

    pub fn feature(&self, name: &str) -> Option<&Expose> {
        self.features.iter().find(|feature| feature.name == name)
    }

    fn settable(&self, name: &str) -> Option<&Expose> {
        self.feature(name).filter(|feature| feature.is_settable())
    }

    pub fn top(&self, feature: &str, usual: f64) -> f64 {
        self.feature(feature).and_then(|it| it.value_max).filter(|top| *top >= 1.0).unwrap_or(usual)
    }

    /// Those of a fan's modes that are speeds, slowest first.
    pub fn fan_speeds(&self) -> Vec<&str> {
        let order = ["low", "medium", "high", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
        let has = |speed: &&str| {
            self.feature("mode").is_some_and(|it| it.choices().any(|it| it == *speed))
        };
        order.into_iter().filter(has).collect()
    }

    pub fn heating_point(&self) -> Option<&Expose> {
        self.feature("occupied_heating_setpoint").or(self.feature("current_heating_setpoint"))
    }

    pub fn set_points(&self) -> Vec<(Property, &Expose)> {
        match (self.heating_point(), self.feature("occupied_cooling_setpoint")) {
            (Some(low), Some(high)) => {
                vec![(Property::TargetLow, low), (Property::TargetHigh, high)]
            }
            (low, high) => Vec::from_iter(low.or(high).map(|it| (Property::TargetTemperature, it))),
        }
    }

    /// It can do whatever can be put into a command.
    pub fn describe(&self, device: &mut Device) {
        device.limits = self.limits().map(Box::new);
        if self.kind() == Kind::Climate {
            device.values.set(Property::Unit, device.limits.as_ref().map_or("°C", |it| it.unit));
        }
        let on = |levels| Command::On(levels);
        let degrees =
            |set_point| Command::Temperature { set_point, unit: Unit::Celsius, mode: None };
        let none = Levels::default();
        for (ability, command) in [
            (Abilities::ON, on(none)),
            (Abilities::OFF, Command::Off),
            (Abilities::BRIGHTNESS, on(Levels { brightness: Some(50), ..none })),
            (Abilities::COLOR, on(Levels { color: Some([255; 3]), ..none })),
            (Abilities::KELVIN, on(Levels { kelvin: Some(3000), ..none })),
            (Abilities::SPEED, on(Levels { speed: Some(50), ..none })),
            (Abilities::LOCK, Command::Lock),
            (Abilities::OPEN, Command::Open),
            (Abilities::CLOSE, Command::Close),
            (Abilities::STOP, Command::Stop),
            (Abilities::POSITION, Command::Position(50)),
            (Abilities::TEMPERATURE, degrees(SetPoint::One(20.0))),
            (Abilities::TEMPERATURE_RANGE, degrees(SetPoint::Range { low: 18.0, high: 24.0 })),
        ] {
            let can = self.settings(&command, device).is_some();
            device.abilities.set(ability, can);
        }
    }

    /// Zigbee2MQTT answers a question about one property with all that it knows.
    pub fn poll(&self) -> Option<Outgoing> {
        let asked =
            ["position", "state", "local_temperature"].iter().filter_map(|it| self.feature(it));
        asked.filter(|_| self.group.is_none()).find_map(|feature| self.question(feature))
    }

    fn limits(&self) -> Option<Limits> {
        let mut limits = Limits::default();
        match self.kind() {
            Kind::Light => {
                let white = self.feature("color_temp")?;
                let kelvin =
                    |mireds: Option<f64>| mireds.filter(|it| *it > 0.0).map(color::reciprocal);
                (limits.min, limits.max, limits.unit) =
                    (kelvin(white.value_max), kelvin(white.value_min), "K");
            }
            Kind::Fan => {
                let named = Some(self.fan_speeds().len() as f64).filter(|count| *count > 0.0);
                let count = self.feature("speed").map(|_| self.top("speed", 100.0)).or(named)?;
                (limits.step, limits.unit) = (Some(100.0 / count.min(100.0)), "%");
            }
            Kind::Climate => {
                let point = self.set_points().first().map(|it| it.1.clone()).unwrap_or_default();
                (limits.min, limits.max, limits.step) =
                    (point.value_min, point.value_max, point.value_step);
                limits.unit =
                    point.unit.as_deref().and_then(Unit::parse).unwrap_or_default().symbol();
                let modes = self.settable("system_mode").into_iter().flat_map(Expose::choices);
                limits.modes = modes.filter(|mode| MODES.contains(mode)).map(Into::into).collect();
            }
            _ => return None,
        }
        Some(limits)
    }

    fn settings(&self, command: &Command, device: &Device) -> Option<Settings<'_>> {
        let choose = |name, choice: &str| {
            let feature = self.settable(name).filter(|it| it.choices().any(|it| it == choice))?;
            Some((feature, json!(choice)))
        };
        let switch = |on| {
            let feature = self.settable("state")?;
            Some((feature, if on { &feature.value_on } else { &feature.value_off }.clone()))
        };
        let setting = match (self.kind(), command) {
            (Kind::Climate, Command::On(_)) => choose("system_mode", mode_for_on(device)?),
            (Kind::Climate, Command::Off) => choose("system_mode", "off"),
            (Kind::Climate, Command::Mode(mode)) => choose("system_mode", mode),
            (Kind::Climate, Command::Temperature { set_point, unit, mode }) => {
                let wanted = match *set_point {
                    SetPoint::One(degrees) => vec![degrees],
                    SetPoint::Range { low, high } => vec![low, high],
                };
                let points = Some(self.set_points()).filter(|it| it.len() == wanted.len())?;
                let points = points.into_iter().zip(wanted).map(|((_, feature), degrees)| {
                    let degrees = unit.convert(degrees, device.temperature_unit());
                    feature
                        .is_settable()
                        .then(|| (feature, json!((degrees * 100.0).round() / 100.0)))
                });
                return mode.iter().map(|mode| choose("system_mode", mode)).chain(points).collect();
            }
            (Kind::Cover, Command::Open) => choose("state", "OPEN"),
            (Kind::Cover, Command::Close) => choose("state", "CLOSE"),
            (Kind::Cover, Command::Stop) => choose("state", "STOP"),
            (Kind::Cover, Command::Position(percent)) => {
                Some((self.settable("position")?, json!(percent)))
            }
            (Kind::Lock, Command::Lock | Command::Unlock) => switch(*command == Command::Lock),
            (Kind::Light | Kind::Switch | Kind::Fan, Command::Off) => switch(false),
            (Kind::Light | Kind::Switch | Kind::Fan, Command::On(levels)) => {
                let levels = self.levels(levels)?;
                // A fan's state and mode are one Zigbee attribute, so "on" would undo the speed.
                let is_implied = levels.iter().any(|(feature, _)| feature.name == "mode");
                return Some(
                    [Vec::from_iter(Some(switch(true)?).filter(|_| !is_implied)), levels].concat(),
                );
            }
            _ => None,
        };
        Some(vec![setting?])
    }

    fn levels(&self, levels: &Levels) -> Option<Settings<'_>> {
        let share = |percent: u8, top: f64| f64::from(percent) * top / 100.0;
        let brightness = levels.brightness.map(|percent| {
            let level = share(percent, self.top("brightness", 254.0)).round().max(1.0);
            Some((self.settable("brightness")?, json!(level as u32)))
        });
        let white = levels.kelvin.map(|kelvin| {
            Some((self.settable("color_temp")?, json!(color::reciprocal(kelvin.into()) as u32)))
        });
        let color = levels.color.map(|rgb| {
            let ([x, y], [hue, saturation]) = (color::to_xy(rgb), color::to_hs(rgb));
            let xy = self.settable("color_xy").map(|it| (it, json!({ "x": x, "y": y })));
            xy.or_else(|| {
                Some((self.settable("color_hs")?, json!({ "hue": hue, "saturation": saturation })))
            })
        });
        let speed = levels.speed.map(|percent| {
            if let Some(feature) = self.settable("speed") {
                return Some((
                    feature,
                    json!(share(percent, self.top("speed", 100.0)).round().max(1.0) as u32),
                ));
            }
            let speeds = self.fan_speeds();
            let step = share(percent, speeds.len() as f64).round().max(1.0) as usize;
            Some((self.settable("mode")?, json!(speeds.get(step - 1)?)))
        });
        [brightness, white, color, speed].into_iter().flatten().collect()
    }

    fn question(&self, feature: &Expose) -> Option<Outgoing> {
        let question =
            Outgoing::new(format!("{}/get", self.root), json!({ &feature.property: "" }));
        feature.can_be_asked().then_some(question)
    }

    /// `None` unless the device can be asked for all that the command sets.
    fn inquiry(&self, command: Command, device: &Device) -> Option<Inquiry> {
        let set = self.settings(&command, device)?;
        let asked = match self.feature("position") {
            _ if command == Command::Stop => return None,
            Some(position) => vec![position],
            None => set.into_iter().map(|(feature, _)| feature).collect(),
        };
        let questions = asked.into_iter().map(|it| self.question(it)).collect::<Option<_>>()?;
        Some(Inquiry { device: self.id.clone(), command, questions })
    }

    /// A member takes those of its group's levels that it has.
    fn share_of(&self, command: &Command) -> Command {
        let Command::On(levels) = command else { return command.clone() };
        let has = |name| self.feature(name).is_some();
        Command::On(Levels {
            brightness: levels.brightness.filter(|_| has("brightness")),
            kelvin: levels.kelvin.filter(|_| has("color_temp")),
            color: levels.color.filter(|_| has("color_xy") || has("color_hs")),
            speed: None,
        })
    }
}

impl Driver for Arc<Actuator> {
    fn hear(&self, _: usize, message: &Message, report: &mut Report) -> Result<(), String> {
        Reading { actuator: self, json: reading::state(message)? }.tell(report);
        Ok(())
    }

    fn plan(&self, command: &Command, device: &Device) -> Result<Plan, String> {
        let settings = self.settings(command, device).ok_or_else(cannot)?;
        let payload: Map<_, _> =
            settings.into_iter().map(|(it, value)| (it.property.clone(), value)).collect();
        let inquiries = match &self.group {
            None => self.inquiry(command.clone(), device).map(|inquiry| vec![inquiry]),
            Some(members) if members.is_partial || members.known.len() > MAX_ASKED => None,
            Some(members) => {
                members.known.iter().map(|it| it.inquiry(it.share_of(command), device)).collect()
            }
        };
        Ok(Plan {
            messages: vec![Outgoing::new(format!("{}/set", self.root), Value::from(payload))],
            proof: inquiries.map_or(Proof::None("cannot be asked what it did"), Proof::Ask),
        })
    }

    fn weight(&self) -> usize {
        self.root.len() + self.features.iter().map(Expose::weight).sum::<usize>()
    }
}
