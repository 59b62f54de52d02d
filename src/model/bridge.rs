//! A paired Hue bridge, as its owner is shown it.

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct PairedBridge {
    pub number: usize,
    /// The id that the bridge gives itself.
    pub id: String,
    pub address: String,
    /// The SHA-256 of the pinned certificate.
    pub fingerprint: String,
    /// Absent, like `devices`, where nothing is following the bridge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connected: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<usize>,
    /// Why it is not connected, with the remedy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<String>,
    /// What it sent that was skipped.
    pub problems: Vec<String>,
}
