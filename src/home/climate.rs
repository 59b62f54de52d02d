//! Thermostat requests: units, steps and limits, settled before anyone is asked.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::wish::{unsupported, within_limits};
use crate::model::{Abilities, Command, Device, Property, Refusal, SetPoint, Unit, text};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClimateWish {
    #[schemars(with = "Option<f64>", range(min = -100, max = 300))]
    pub temperature: Option<Degrees>,
    /// Degrees up, or down if negative
    #[schemars(with = "Option<f64>", range(min = -50, max = 50))]
    pub change: Option<Degrees>,
    /// With high, for a heat_cool range
    #[schemars(with = "Option<f64>", range(min = -100, max = 300))]
    pub low: Option<Degrees>,
    #[schemars(with = "Option<f64>", range(min = -100, max = 300))]
    pub high: Option<Degrees>,
    /// Default: the thermostat's own
    pub unit: Option<Unit>,
    /// Such as heat, cool, heat_cool, auto, off
    pub mode: Option<String>,
}

/// A number, or text such as "72°F".
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Degrees {
    value: f64,
    unit: Option<Unit>,
}

impl<'de> Deserialize<'de> for Degrees {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let typed = serde_json::Value::deserialize(input)?;
        if let Some(value) = typed.as_f64() {
            return Ok(Self { value, unit: None });
        }
        let read = |typed: &str| {
            let (number, suffix) =
                typed.split_at(typed.find(|c: char| c.is_alphabetic() || "°℃℉".contains(c))?);
            let unitless = matches!(suffix.trim(), "°" | "degree" | "degrees");
            let unit = if unitless { None } else { Some(Unit::parse(suffix)?) };
            Some(Self { value: text::number(number)?, unit })
        };
        typed
            .as_str()
            .and_then(read)
            .ok_or_else(|| Error::custom("A temperature must be a number, such as 21.5"))
    }
}

impl ClimateWish {
    /// Faults that no device could make right.
    pub fn check(&self) -> Result<(), Refusal> {
        let ways =
            [self.temperature.is_some(), self.change.is_some(), self.low.or(self.high).is_some()];
        match ways.into_iter().filter(|&given| given).count() {
            0 if self.mode.is_none() => {
                return Err(Refusal::invalid(
                    "temperature is missing. Give temperature, or change, or low and high, or mode.",
                ));
            }
            0 | 1 => {}
            _ => {
                return Err(Refusal::invalid(
                    "Give only one of temperature, change, or low and high.",
                ));
            }
        }
        let mut written = [self.temperature, self.change, self.low, self.high]
            .into_iter()
            .flatten()
            .filter_map(|given| given.unit);
        if written.any(|unit| self.unit.is_some_and(|stated| stated != unit)) {
            return Err(Refusal::invalid(
                "The temperature is written in one unit, and unit names the other.",
            ));
        }
        Ok(())
    }

    pub(super) fn command(&self, device: &Device) -> Result<Command, Refusal> {
        let mode = self.mode.as_deref().map(|mode| known_mode(device, mode)).transpose()?;
        let unit = device.temperature_unit();
        let now = |property| device.values.number(property);
        let (low_now, high_now) = (now(Property::TargetLow), now(Property::TargetHigh));
        let given = |degrees: Option<Degrees>| {
            degrees.map(|degrees| self.set_point(device, degrees)).transpose()
        };
        let set_point = match (
            given(self.temperature)?,
            given(self.low)?,
            given(self.high)?,
            self.change,
        ) {
            (Some(one), ..) => SetPoint::One(one),
            (.., Some(change)) => {
                let by = change
                    .unit
                    .or(self.unit)
                    .unwrap_or(unit)
                    .convert_difference(change.value, unit);
                // Less than a step would round to no change at all.
                let by = if by == 0.0 { by } else { by.abs().max(step_of(device)).copysign(by) };
                let moved = |from: f64| checked(device, from + by);
                match SetPoint::in_force(mode.as_deref().unwrap_or(&device.state), now) {
                    Some(SetPoint::One(one)) => SetPoint::One(moved(one)?),
                    Some(SetPoint::Range { low, high }) => {
                        SetPoint::Range { low: moved(low)?, high: moved(high)? }
                    }
                    _ => {
                        return Err(unsupported(
                            device,
                            "has no set point to change. Give temperature, and a mode if it is off.",
                        ));
                    }
                }
            }
            (_, None, None, _) => {
                return mode
                    .map(Command::Mode)
                    .ok_or_else(|| Refusal::invalid("temperature is missing."));
            }
            (_, low, high, _) => match (low.or(low_now), high.or(high_now)) {
                (Some(low), Some(high)) if low <= high => SetPoint::Range { low, high },
                (Some(low), Some(high)) => {
                    return Err(Refusal::invalid(format!("low ({low}) is above high ({high}).")));
                }
                _ => return Err(Refusal::invalid("Give both low and high.")),
            },
        };
        match set_point {
            SetPoint::One(_)
                if !device.can(Abilities::TEMPERATURE)
                    && device.can(Abilities::TEMPERATURE_RANGE) =>
            {
                Err(unsupported(device, "keeps a range. Give low and high, or change."))
            }
            SetPoint::One(_) if !device.can(Abilities::TEMPERATURE) => {
                Err(unsupported(device, "has no set point."))
            }
            SetPoint::Range { .. } if !device.can(Abilities::TEMPERATURE_RANGE) => {
                Err(unsupported(device, "keeps no range. Give temperature."))
            }
            _ => Ok(Command::Temperature { set_point, unit, mode }),
        }
    }

    fn set_point(&self, device: &Device, degrees: Degrees) -> Result<f64, Refusal> {
        let (own, stated) = (device.temperature_unit(), degrees.unit.or(self.unit));
        let in_unit = |unit: Unit| checked(device, unit.convert(degrees.value, own));
        in_unit(stated.unwrap_or(own)).map_err(|mut refusal| {
            let other = own.other();
            let symbol = other.symbol();
            let bound = |degrees: Option<f64>| {
                degrees.map(|degrees| (own.convert(degrees, other) * 10.0).round() / 10.0)
            };
            let range =
                device.limits.as_ref().and_then(|limits| bound(limits.min).zip(bound(limits.max)));
            match (stated, range) {
                (Some(unit), Some((min, max))) if unit == other => {
                    refusal.message += &format!(" That is {min} to {max} {symbol}.")
                }
                (None, _) if in_unit(other).is_ok() => {
                    refusal.message += &format!(" If {symbol} was meant, say so in unit.")
                }
                _ => {}
            }
            refusal
        })
    }
}

/// The nearest value that the device can hold, if that is within its limits.
fn checked(device: &Device, degrees: f64) -> Result<f64, Refusal> {
    let step = step_of(device);
    let tidy = |degrees: f64| (degrees * 100.0).round() / 100.0;
    within_limits(device, "The temperature", tidy(degrees))?;
    let stepped = tidy((degrees / step).round() * step);
    // A limit need not lie on a step.
    Ok(if within_limits(device, "", stepped).is_ok() { stepped } else { tidy(degrees) })
}

fn known_mode(device: &Device, typed: &str) -> Result<String, Refusal> {
    let modes = device.limits.as_ref().map_or(&[][..], |limits| &limits.modes);
    let wanted = text::fold(typed);
    let fits = |mode: &&String| {
        [wanted.as_str(), wanted.trim_end_matches("ing")].contains(&text::fold(mode).as_str())
    };
    modes.iter().find(fits).cloned().ok_or_else(|| {
        unsupported(
            device,
            &format!("has no mode {}. Its modes are {}.", text::quoted(typed), text::listed(modes)),
        )
    })
}

fn step_of(device: &Device) -> f64 {
    let usual = if device.temperature_unit() == Unit::Fahrenheit { 1.0 } else { 0.1 };
    device
        .limits
        .as_ref()
        .and_then(|limits| limits.step)
        .filter(|&step| step > 0.0)
        .unwrap_or(usual)
}
