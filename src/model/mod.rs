//! Plain types that every layer shares. No I/O, and no clock.

mod action;
mod bridge;
mod device;
mod edit;
mod errand;
mod event;
mod event_change;
pub mod history;
mod identity;
pub mod json;
pub mod mail;
pub mod memory;
mod preview;
mod realm;
mod receipt;
mod refusal;
pub mod standing;
mod task;
mod temperature;
pub mod template;
pub mod text;
mod undo;

pub use action::{
    Action, ArmMode, Command, HomeChange, Levels, Opening, Origin, Part, Ran, Reach, Remark,
    SetPoint, Step,
};
pub use bridge::PairedBridge;
pub use device::{
    Abilities, Area, Contents, Device, DeviceId, Kind, Limits, Member, Named, Property, Values,
};
pub use edit::{Edit, Phrase};
pub use errand::{Change, Deed, Described, Errand, Extent, Gist, Preview, Span};
pub use event::{Details, Event, Guest, Pattern, Provenance, When};
pub use event_change::{Clash, EventChange, Upload};
pub use identity::Identity;
pub use preview::{Reader, not_the_room};
pub use realm::{Level, Realm, Realms, Shelf};
pub use receipt::{Observed, PartReceipt, Receipt, Status, StepResult};
pub use refusal::{Candidate, Code, Refusal};
pub use task::{Due, Task, TaskChange, TaskDeed};
pub use temperature::Unit;
pub use undo::{About, Caveat, CaveatKind, Earlier, Moved, Setting, Undoing};

/// The name that a plain enum has in JSON.
pub fn wire_name(value: &impl serde::Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}

/// The reverse of [`wire_name`], for what a person typed.
pub fn by_wire_name<T: serde::de::DeserializeOwned>(typed: &str) -> Result<T, String> {
    serde_json::from_value(typed.trim().to_lowercase().into()).map_err(|error| {
        text::one_line(&error.to_string()).replace("unknown variant", "no such value as")
    })
}

/// A time as results show it: whole seconds, with the zone's offset.
pub fn local_time(time: jiff::Timestamp, zone: &jiff::tz::TimeZone) -> String {
    format!("{:.0}", time.display_with_offset(zone.to_offset(time)))
}
