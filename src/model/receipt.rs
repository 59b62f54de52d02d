//! What became of a write. Receipts are stored as JSON, so their field names are a file format.

use serde::{Deserialize, Serialize};

use super::{Device, DeviceId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    Running,
    Done,
    Failed,
    Unknown,
    Denied,
    Expired,
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub status: Status,
    pub confirmation_id: String,
    pub preview: String,
    pub targets: Vec<DeviceId>,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<StepResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepResult {
    pub id: DeviceId,
    pub status: Status,
    /// Whether the command left Hearthgate.
    pub sent: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// A device's state and values at the end of a write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub state: String,
    #[serde(flatten)]
    pub values: serde_json::Value,
}

impl From<&Device> for Observed {
    fn from(device: &Device) -> Self {
        Self { state: device.state.to_string(), values: serde_json::json!(device.values) }
    }
}
