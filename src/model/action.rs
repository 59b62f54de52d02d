//! What a write does. An [`Action`] is exact: names are resolved and nothing is relative.

use serde::{Deserialize, Serialize};

use super::{
    Caveat, DeviceId, Edit, Errand, Kind, Property, Realm, Realms, Receipt, Shelf, Undoing, Unit,
};

/// All that one yes covers. Its parts run in their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Action {
    pub parts: Vec<Part>,
    pub origin: Origin,
}

/// What one call of a write tool comes to. Agents and people know it as a batch's step.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Part {
    Home(HomeChange),
    Errand(Errand),
    Edit(Box<Edit>),
    /// Stands for an errand that ran a moment ago, and does nothing.
    Ran(Box<Ran>),
}

/// Commands to devices. Different devices get theirs at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HomeChange {
    pub steps: Vec<Step>,
    /// Names of devices that fitted the request but are unavailable or cannot do what was asked.
    pub left_out: Vec<String>,
    /// As of when it was planned. They change nothing about who may approve it.
    pub remarks: Vec<(DeviceId, Remark)>,
}

/// Why a step may do less than its words suggest.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Remark {
    /// A set point does not turn it on.
    Off,
    /// A thermostat is in this mode, in which it does not heat.
    InMode(String),
    /// It is named after a room, whose lights the write does not reach.
    NotTheRoom,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ran {
    pub receipt: Receipt,
    pub reach: Reach,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub enum Origin {
    #[default]
    Call,
    Batch,
    Template {
        name: String,
        realm: Realm,
    },
    Undo(Box<Undoing>),
}

/// Something that a write tells of, and that its agent must still reach to read of it. It is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    Home,
    Shelf(Shelf, Realms),
    /// What Hearthgate itself keeps for a realm.
    Own(Realm),
}

impl Action {
    /// The device steps of every part.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.parts.iter().flat_map(Part::steps)
    }

    pub fn errands(&self) -> impl Iterator<Item = &Errand> {
        self.parts.iter().filter_map(Part::errand)
    }

    pub fn is_home_only(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, Part::Home(_)))
    }

    /// Whether its preview and receipt number its parts.
    pub fn is_listed(&self) -> bool {
        self.parts.len() > 1 || matches!(self.origin, Origin::Batch | Origin::Template { .. })
    }

    pub fn undoing(&self) -> Option<&Undoing> {
        match &self.origin {
            Origin::Undo(undoing) => Some(undoing),
            _ => None,
        }
    }

    pub fn caveats(&self) -> &[Caveat] {
        self.undoing().map_or(&[], |undoing| &undoing.caveats)
    }

    pub fn targets(&self) -> Vec<DeviceId> {
        let mut seen = std::collections::HashSet::new();
        self.parts.iter().flat_map(Part::targets).filter(|id| seen.insert(id.clone())).collect()
    }

    pub fn is_opening(&self) -> bool {
        self.steps().any(|step| !step.opens.is_empty())
    }

    pub fn reaches(&self) -> Vec<Reach> {
        let mut reaches: Vec<_> = self.parts.iter().map(Part::reach).collect();
        match &self.origin {
            Origin::Call | Origin::Batch => {}
            Origin::Template { realm, .. } => reaches.push(Reach::Own(*realm)),
            Origin::Undo(undoing) => reaches.extend(&undoing.reaches),
        }
        reaches.dedup();
        reaches
    }

    /// An approver needs all of these.
    pub fn realms(&self) -> Realms {
        self.reaches().into_iter().flat_map(|reach| reach.realms().iter()).collect()
    }
}

impl Part {
    pub fn steps(&self) -> &[Step] {
        match self {
            Self::Home(change) => &change.steps,
            _ => &[],
        }
    }

    pub fn left_out(&self) -> &[String] {
        match self {
            Self::Home(change) => &change.left_out,
            _ => &[],
        }
    }

    pub fn errand(&self) -> Option<&Errand> {
        match self {
            Self::Errand(errand) => Some(errand),
            _ => None,
        }
    }

    pub fn targets(&self) -> Vec<DeviceId> {
        match self {
            Self::Home(change) => change.targets(),
            Self::Errand(errand) => {
                errand.change.described().targets().into_iter().map(Into::into).collect()
            }
            Self::Edit(edit) => vec![edit.target.as_str().into()],
            Self::Ran(_) => Vec::new(),
        }
    }

    pub fn reach(&self) -> Reach {
        match self {
            Self::Home(_) => Reach::Home,
            Self::Errand(errand) => Reach::Shelf(errand.shelf(), errand.realms),
            Self::Edit(edit) => Reach::Own(edit.realm),
            Self::Ran(ran) => ran.reach,
        }
    }
}

impl HomeChange {
    /// Each remark with its step, unless a batch has since left that out.
    pub fn remarked(&self) -> impl Iterator<Item = (&Step, &Remark)> {
        self.remarks.iter().filter_map(|(id, remark)| {
            Some((self.steps.iter().find(|step| step.device == *id)?, remark))
        })
    }

    pub fn targets(&self) -> Vec<DeviceId> {
        let mut targets: Vec<_> = self.steps.iter().map(|step| step.device.clone()).collect();
        targets.dedup();
        targets
    }
}

impl Reach {
    /// The house belongs to the family.
    pub fn realms(self) -> Realms {
        match self {
            Self::Home => Realms::FAMILY,
            Self::Shelf(_, realms) => realms,
            Self::Own(realm) => realm.into(),
        }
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

impl Command {
    pub fn secures(&self) -> bool {
        matches!(self, Self::Lock | Self::Close | Self::Position(0) | Self::Arm(_))
    }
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

impl SetPoint {
    /// Some thermostats keep both, and follow the range only in `heat_cool`.
    pub fn in_force(mode: &str, value: impl Fn(Property) -> Option<f64>) -> Option<Self> {
        let one = value(Property::TargetTemperature).map(Self::One);
        let range = value(Property::TargetLow).zip(value(Property::TargetHigh));
        let range = range.map(|(low, high)| Self::Range { low, high });
        if mode == "heat_cool" { range.or(one) } else { one.or(range) }
    }
}
