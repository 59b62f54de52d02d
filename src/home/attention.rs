//! What in the house a person would want to be told of without asking.

use crate::model::{Device, Kind, Property};

const LOW_BATTERY_PERCENT: f64 = 20.0;

/// The most pressing comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Smoke,
    Heat,
    Gas,
    CarbonMonoxide,
    Leak,
    Alarm,
    AlarmPending,
    Jammed,
    Unlocked,
    Open,
    Unknown,
    Problem,
    LowBattery,
    Offline,
}

impl Concern {
    /// A device's most pressing one.
    pub fn of(device: &Device) -> Option<Self> {
        let (class, state) = (device.class.as_deref().unwrap_or_default(), &*device.state);
        let is_way_in = matches!(class, "door" | "garage" | "gate" | "window");
        let of_state = match (device.kind(), state) {
            (Kind::Scene | Kind::Script, _) => return None,
            (_, "unavailable") => return Some(Self::Offline),
            (Kind::Alarm, "triggered") => Some(Self::Alarm),
            (Kind::Alarm, "pending") => Some(Self::AlarmPending),
            (Kind::Lock | Kind::Alarm, "unknown") => Some(Self::Unknown),
            (Kind::Lock, "jammed") => Some(Self::Jammed),
            (Kind::Lock, "unlocked" | "unlocking" | "open" | "opening") => Some(Self::Unlocked),
            (Kind::Cover, "open" | "opening") => is_way_in.then_some(Self::Open),
            (Kind::Cover, "unknown") => is_way_in.then_some(Self::Unknown),
            (Kind::Vacuum, "error") => Some(Self::Problem),
            (_, "on") if device.domain() == "binary_sensor" => Self::sensed(class),
            (_, "unknown") if device.domain() == "binary_sensor" => {
                matches!(Self::sensed(class), Some(Self::Open | Self::Unlocked))
                    .then_some(Self::Unknown)
            }
            _ => None,
        };
        of_state.or_else(|| has_low_battery(device).then_some(Self::LowBattery))
    }

    /// What a binary sensor of this class means by "on".
    pub(super) fn sensed(class: &str) -> Option<Self> {
        Some(match class {
            "smoke" => Self::Smoke,
            "heat" => Self::Heat,
            "gas" => Self::Gas,
            "carbon_monoxide" => Self::CarbonMonoxide,
            "moisture" => Self::Leak,
            "safety" | "tamper" | "problem" => Self::Problem,
            "lock" => Self::Unlocked,
            "door" | "garage_door" | "window" | "opening" => Self::Open,
            "battery" => Self::LowBattery,
            _ => return None,
        })
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Smoke => "smoke detected",
            Self::Heat => "heat detected",
            Self::Gas => "gas detected",
            Self::CarbonMonoxide => "carbon monoxide detected",
            Self::Leak => "leak detected",
            Self::Alarm => "alarm triggered",
            Self::AlarmPending => "alarm about to go off",
            Self::Jammed => "lock jammed",
            Self::Unlocked => "unlocked",
            Self::Open => "open",
            Self::Unknown => "state unknown",
            Self::Problem => "problem reported",
            Self::LowBattery => "low battery",
            Self::Offline => "offline",
        }
    }
}

/// By its percentage, where it has one.
pub(super) fn has_low_battery(device: &Device) -> bool {
    let charge = match (device.kind(), device.domain()) {
        (_, "sensor") if device.class.as_deref() == Some("battery") => device.state.parse().ok(),
        // It goes and charges by itself.
        (Kind::Vacuum, _) => None,
        _ => device.values.number(Property::Battery),
    };
    charge.is_some_and(|it| it <= LOW_BATTERY_PERCENT)
}
