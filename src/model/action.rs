//! What a write does. An [`Action`] is exact: names are resolved and nothing is relative.

use serde::Serialize;

use super::{DeviceId, Errand, Kind, Realms, Unit};

/// Device steps, or one errand.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Action {
    pub steps: Vec<Step>,
    /// Names of devices that fitted the request but are unavailable or cannot do what was asked.
    pub left_out: Vec<String>,
    pub errand: Option<Errand>,
}

impl Action {
    pub fn targets(&self) -> Vec<DeviceId> {
        if let Some(errand) = &self.errand {
            return errand.change.described().targets().into_iter().map(Into::into).collect();
        }
        let mut targets: Vec<_> = self.steps.iter().map(|step| step.device.clone()).collect();
        targets.dedup();
        targets
    }

    pub fn is_opening(&self) -> bool {
        self.steps.iter().any(|step| !step.opens.is_empty())
    }

    /// An approver needs all of these. The house belongs to the family.
    pub fn realms(&self) -> Realms {
        self.errand.as_ref().map_or(Realms::FAMILY, |errand| errand.realms)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub device: DeviceId,
    pub name: String,
    pub area: Option<String>,
    pub command: Command,
    pub opens: Vec<Opening>,
    /// For a group, scene or script: a digest of all that it held when this was planned.
    pub holds: Option<[u8; 32]>,
}

impl Step {
    /// Whether one sentence can describe both.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.command, &self.area, Kind::of(&self.device))
            == (&other.command, &other.area, Kind::of(&other.device))
    }
}

/// A way in which a step may let someone or something in.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Opening {
    Itself,
    /// A device in a group, scene or script. Only an approver is told a name that is not `in_scope`.
    Member {
        name: String,
        kind: Kind,
        in_scope: bool,
    },
    /// A scene or script that cannot be read to its end.
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Turns on, starts a vacuum or script, or sets a scene.
    On(Levels),
    /// Turns off, or sends a vacuum to its dock.
    Off,
    Lock,
    Unlock,
    /// Opens a cover or valve, or unlatches a lock.
    Open,
    Close,
    Position(u8),
    Stop,
    Arm(ArmMode),
    Disarm,
    Play,
    Pause,
    Next,
    Previous,
    Volume(u8),
    Humidity(u8),
    Mode(String),
    Temperature {
        set_point: SetPoint,
        unit: Unit,
        mode: Option<String>,
    },
}

/// Levels that go with turning on. Brightness and speed are in percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Levels {
    pub brightness: Option<u8>,
    pub color: Option<[u8; 3]>,
    pub kelvin: Option<u16>,
    pub speed: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ArmMode {
    Home,
    Away,
    Night,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SetPoint {
    One(f64),
    Range { low: f64, high: f64 },
}
