//! Plain types that every layer shares. No I/O, and no clock.

mod action;
mod bridge;
mod device;
mod identity;
mod preview;
mod receipt;
mod refusal;
mod temperature;
pub mod text;

pub use action::{Action, ArmMode, Command, Levels, Opening, SetPoint, Step};
pub use bridge::PairedBridge;
pub use device::{
    Abilities, Area, Contents, Device, DeviceId, Kind, Limits, Member, Named, Property, Values,
};
pub use identity::Identity;
pub use preview::Reader;
pub use receipt::{Observed, Receipt, Status, StepResult};
pub use refusal::{Candidate, Code, Refusal};
pub use temperature::Unit;

/// A part of life whose accounts and previews are kept from the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Realm {
    Family,
    Work,
}

impl Realm {
    pub const ALL: [Self; 2] = [Self::Family, Self::Work];
}

/// The name that a plain enum has in JSON.
pub fn wire_name(value: &impl serde::Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}

/// A time as results show it: whole seconds, with the zone's offset.
pub fn local_time(time: jiff::Timestamp, zone: &jiff::tz::TimeZone) -> String {
    format!("{:.0}", time.display_with_offset(zone.to_offset(time)))
}
