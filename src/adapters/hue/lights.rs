//! Lights as devices, and commands for them. A room or zone is read from its lights, since the
//! bridge's own summary counts those that it cannot reach.

use serde_json::{Value, json};

use super::color;
use super::wire::{Light, Xy};
use crate::model::{Abilities, Command, Device, Limits, Property};

/// What the API takes from a light that states no range.
const USUAL_MIREKS: (f64, f64) = (153.0, 500.0);

/// Fills in what one light, or several together, can do and are doing. `reached` are those of
/// `all` that the bridge is in touch with.
pub fn describe(device: &mut Device, all: &[&Light], reached: &[&Light]) {
    let any = |has: fn(&Light) -> bool| all.iter().any(|light| has(light));
    device.abilities = Abilities::ON | Abilities::OFF;
    device.abilities.set(Abilities::BRIGHTNESS, any(|light| light.dimming.is_some()));
    device.abilities.set(Abilities::COLOR, any(|light| light.color.is_some()));
    if let Some((coolest, warmest)) = shared_mireks(all) {
        device.abilities |= Abilities::KELVIN;
        let [min, max] = [warmest, coolest].map(|mirek| Some((1e6 / mirek).floor()));
        device.limits = Some(Box::new(Limits { min, max, unit: "K", ..Limits::default() }));
    }

    let lit: Vec<&Light> = reached.iter().copied().filter(|light| light.on.on).collect();
    device.state = match (reached.len(), lit.len()) {
        (0, _) => "unavailable",
        (_, 0) => "off",
        _ => "on",
    }
    .into();
    let dimmed = lit.iter().filter_map(|light| light.dimming.as_ref());
    let brightness = agreed(dimmed.map(|dimming| Some(dimming.brightness)), 1.5);
    let brightness = brightness.map(|percent| percent.round().clamp(1.0, 100.0) as u8);
    device.values.set(Property::Brightness, brightness);

    let tunable = lit.iter().filter(|light| light.color_temperature.is_some());
    let white = agreed(tunable.map(|light| mirek(light)), 2.0);
    device.values.set(Property::Kelvin, white.map(|mirek| (1e6 / mirek).round() as u32));

    // Lamps of different makes pull one colour into different gamuts.
    let colored = || lit.iter().filter(|light| light.color.is_some()).map(|light| xy(light));
    let x = agreed(colored().map(|xy| Some(xy?.x)), 0.03);
    let y = agreed(colored().map(|xy| Some(xy?.y)), 0.03);
    device.values.set(Property::Color, x.zip(y).map(|(x, y)| color::hex(color::from_xy(x, y))));
}

/// The body of the PUT that carries out a command on these lights.
pub fn change(command: &Command, lights: &[&Light]) -> Option<Value> {
    let levels = match command {
        Command::On(levels) => levels,
        Command::Off => return Some(json!({ "on": { "on": false } })),
        _ => return None,
    };
    let (coolest, warmest) = shared_mireks(lights).unwrap_or(USUAL_MIREKS);
    let mirek = |kelvin: u16| (1e6 / f64::from(kelvin)).round().max(coolest).min(warmest) as u16;
    let xy = |rgb| {
        let (x, y) = color::to_xy(rgb);
        json!({ "xy": { "x": x, "y": y } })
    };
    let parts = [
        ("on", Some(json!({ "on": true }))),
        ("dimming", levels.brightness.map(|percent| json!({ "brightness": percent }))),
        ("color_temperature", levels.kelvin.map(|kelvin| json!({ "mirek": mirek(kelvin) }))),
        ("color", levels.color.map(xy)),
    ];
    // A lamp refuses a level that it lacks, where its room would only pass it by.
    let has = |light: &Light, name| match name {
        "dimming" => light.dimming.is_some(),
        "color_temperature" => light.color_temperature.is_some(),
        "color" => light.color.is_some(),
        _ => true,
    };
    let taken = parts.into_iter().filter(|(name, _)| lights.iter().any(|light| has(light, name)));
    Some(taken.filter_map(|(name, part)| Some((name, part?))).collect())
}

/// The value that all have, give or take. A mean would hide that some did not follow a command.
fn agreed(mut values: impl Iterator<Item = Option<f64>>, slack: f64) -> Option<f64> {
    let first = values.next()??;
    values.all(|value| value.is_some_and(|value| (value - first).abs() <= slack)).then_some(first)
}

/// Absent while the light shows a colour.
fn mirek(light: &Light) -> Option<f64> {
    let white =
        light.color_temperature.as_ref().filter(|white| white.mirek_valid != Some(false))?;
    white.mirek.filter(|&mirek| mirek >= 1.0)
}

/// Absent while the light shows a shade of white.
fn xy(light: &Light) -> Option<Xy> {
    light.color.as_ref().filter(|_| mirek(light).is_none())?.xy
}

/// The shades of white that every tunable one of these can show.
fn shared_mireks(lights: &[&Light]) -> Option<(f64, f64)> {
    let whites = lights.iter().filter_map(|light| light.color_temperature.as_ref());
    let ranges = whites.map(|white| {
        let stated = white.mirek_schema.as_ref();
        let stated = stated.map(|range| (range.mirek_minimum, range.mirek_maximum));
        // Lamps of other makes state 0 to 65535.
        stated.filter(|&(min, max)| min >= 50.0 && max <= 1000.0).unwrap_or(USUAL_MIREKS)
    });
    ranges.reduce(|a, b| (a.0.max(b.0), a.1.min(b.1))).filter(|(min, max)| min <= max)
}
