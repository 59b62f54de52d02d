//! From Zigbee2MQTT's state message to an actuator's state and values.

use serde_json::Value;

use super::actuator::Actuator;
use crate::adapters::mqtt::color;
use crate::adapters::mqtt::entity::{Message, Report, UNKNOWN, lookup};
use crate::model::{Kind, Property};

/// A rename leaves an empty message on the old topic.
pub fn state<'a>(message: &'a Message) -> Result<&'a Value, String> {
    if message.text.is_empty() { Ok(&Value::Null) } else { message.object() }
}

pub struct Reading<'a> {
    pub actuator: &'a Actuator,
    pub json: &'a Value,
}

impl Reading<'_> {
    pub fn tell(&self, report: &mut Report) {
        match self.actuator.kind() {
            Kind::Light => self.light(report),
            Kind::Fan => self.fan(report),
            Kind::Cover => self.cover(report),
            Kind::Climate => self.climate(report),
            Kind::Lock => {
                let is_stuck = self.text("lock_state") == Some("not_fully_locked");
                report.state(self.binary("locked", if is_stuck { "jammed" } else { "unlocked" }));
            }
            _ => report.state(self.binary("on", "off")),
        }
    }

    fn value(&self, feature: &str) -> Option<&Value> {
        self.json.get(&self.actuator.feature(feature)?.property)
    }

    fn number(&self, feature: &str) -> Option<f64> {
        self.value(feature)?.as_f64()
    }

    fn text(&self, feature: &str) -> Option<&str> {
        self.value(feature)?.as_str()
    }

    fn binary(&self, on: &'static str, off: &'static str) -> Option<&'static str> {
        match self.value("state")? {
            Value::Null => Some(UNKNOWN),
            value => Some(if self.actuator.feature("state")?.is_on(value)? { on } else { off }),
        }
    }

    fn light(&self, report: &mut Report) {
        report.state(self.binary("on", "off"));
        report.brightness(self.number("brightness"), self.actuator.top("brightness", 254.0));
        let color = self.value("color_xy").or(self.value("color_hs"));
        let pair =
            |first, second| Some([color?.get(first)?.as_f64()?, color?.get(second)?.as_f64()?]);
        let hs = pair("hue", "saturation").or(pair("h", "s")).map(color::from_hs);
        let xy = pair("x", "y").map(color::from_xy);
        let suffix = self.actuator.endpoint.as_ref().map(|it| format!("_{it}")).unwrap_or_default();
        let mode = self.json.get(format!("color_mode{suffix}")).and_then(Value::as_str);
        match (mode, hs.or(xy)) {
            (Some("color_temp"), _) | (_, None) => {
                report.kelvin(self.number("color_temp").map(color::reciprocal))
            }
            (Some("hs"), rgb) => report.color(rgb),
            (_, rgb) => report.color(xy.or(rgb)),
        }
    }

    fn fan(&self, report: &mut Report) {
        report.state(self.binary("on", "off"));
        let (mode, speeds) = (self.text("mode"), self.actuator.fan_speeds());
        let step = speeds.iter().position(|speed| Some(*speed) == mode);
        let share = step.map(|step| (step + 1) as f64 / speeds.len() as f64);
        let share = share.or(self.number("speed").map(|it| it / self.actuator.top("speed", 100.0)));
        let speed = share.map(|share| (share * 100.0).clamp(0.0, 100.0) as u8);
        report.value(Property::Speed, speed.map(Value::from).or(mode.and(Some(Value::Null))));
        let is_preset = |mode: &&str| step.is_none() && !matches!(*mode, "on" | "off");
        report.value(Property::Preset, mode.map(|_| mode.filter(is_preset)));
    }

    /// Where there is a position, `state` may be no more than the last command.
    fn cover(&self, report: &mut Report) {
        let percent = |feature| self.number(feature).map(|it| it.round().clamp(0.0, 100.0) as u8);
        report.value(Property::Position, percent("position"));
        report.value(Property::Tilt, percent("tilt"));
        report.state(match self.actuator.feature("position") {
            Some(_) => {
                percent("position").map(|percent| if percent == 0 { "closed" } else { "open" })
            }
            None => self
                .text("state")
                .and_then(|it| lookup([("OPEN", "open"), ("CLOSE", "closed")], it)),
        });
    }

    fn climate(&self, report: &mut Report) {
        report.value(Property::CurrentTemperature, self.number("local_temperature"));
        for (property, feature) in self.actuator.set_points() {
            report.value(property, self.number(&feature.name));
        }
        let activities =
            [("heat", "heating"), ("cool", "cooling"), ("fan_only", "fan"), ("idle", "idle")];
        report.value(
            Property::Activity,
            self.text("running_state").and_then(|it| lookup(activities, it)),
        );
        report.value(Property::Preset, self.text("preset"));
        match self.actuator.feature("system_mode") {
            Some(_) => report.state(self.text("system_mode")),
            None if report.told.is_empty() => {}
            None => {
                report.state(if self.actuator.heating_point().is_some() { "heat" } else { "cool" })
            }
        }
    }
}
