//! What is kept of a write so that it can be undone, and what an undo must own up to.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Device, DeviceId, Kind, Property, Reach, Shelf, text, wire_name};

/// What makes an action the inverse of an earlier write.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Undoing {
    pub write_id: String,
    /// One sentence on that write.
    pub headline: String,
    /// All that the headline draws on.
    pub reaches: Vec<Reach>,
    /// For each part of the undo, the place of the errand that it reverses. Devices have none.
    pub reverses: Vec<Option<usize>>,
    pub caveats: Vec<Caveat>,
    /// It takes back an undo, and so is itself the next write to undo.
    pub is_redo: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Caveat {
    pub kind: CaveatKind,
    pub about: About,
    /// Whole sentences.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum CaveatKind {
    /// It has changed since the write, and the undo overrules that change too.
    Changed,
    /// It cannot be undone, or not all of it.
    Stays,
}

/// What a voice names in place of a caveat's text.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum About {
    Named(String),
    Shelf(Shelf),
    /// Nothing that can be said.
    Other,
}

/// What a write did to the house. It is stored, so its field names are a file format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Earlier {
    pub devices: Vec<Moved>,
    /// Names of the scripts, scenes and the like that did more than `devices` shows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lasting: Vec<(DeviceId, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moved {
    pub id: DeviceId,
    pub before: Setting,
    /// As it was when the write ended.
    pub after: Setting,
}

/// All of a device that a command can set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub state: String,
    #[serde(flatten)]
    pub values: serde_json::Map<String, Value>,
}

impl Setting {
    pub fn of(device: &Device) -> Self {
        use Property::*;
        let settable: &[Property] = match device.kind() {
            Kind::Climate => &[Unit, TargetTemperature, TargetLow, TargetHigh, Preset],
            Kind::Cover | Kind::Valve => &[Position, Tilt],
            // Some sources keep the levels of what is off, and some do not.
            _ if !device.is_on() => &[],
            Kind::Light => &[Brightness, Color, Kelvin],
            Kind::Fan => &[Speed, Preset],
            Kind::MediaPlayer => &[Volume, Muted, Source],
            Kind::Humidifier => &[TargetHumidity, Preset],
            _ => &[],
        };
        let value = |it: &Property| Some((wire_name(it), device.values.get(*it)?.clone()));
        Self {
            state: device.state.to_string(),
            values: settable.iter().filter_map(value).collect(),
        }
    }

    pub fn get(&self, property: Property) -> Option<&Value> {
        self.values.get(&wire_name(&property))
    }

    /// Such as "on (brightness 40)".
    pub fn in_words(&self) -> String {
        let numbers = self.values.iter().filter(|(_, value)| value.is_number());
        let numbers: Vec<_> =
            numbers.map(|(key, value)| format!("{} {value}", text::fold(key))).collect();
        match numbers.is_empty() {
            true => text::fold(&self.state),
            false => format!("{} ({})", text::fold(&self.state), numbers.join(", ")),
        }
    }
}

impl Caveat {
    pub fn stays(about: About, text: impl Into<String>) -> Self {
        Self { kind: CaveatKind::Stays, about, text: text.into() }
    }

    pub fn changed(about: About, text: impl Into<String>) -> Self {
        Self { kind: CaveatKind::Changed, about, text: text.into() }
    }
}
