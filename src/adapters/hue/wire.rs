//! The parts of CLIP v2's resources that are kept. They serialize too, because an event holds only
//! what changed, and is laid over the resource as JSON.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

/// Every answer. `errors` can be filled under a status that says success.
#[derive(Deserialize)]
pub struct Answer<'a> {
    #[serde(default)]
    pub errors: Vec<Complaint>,
    #[serde(default, borrow)]
    pub data: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct Complaint {
    pub description: String,
}

#[derive(Deserialize)]
pub struct Event<'a> {
    #[serde(rename = "type")]
    pub kind: Change,
    #[serde(borrow)]
    pub data: Vec<&'a RawValue>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Add,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Device,
    Room,
    Zone,
    Light,
    GroupedLight,
    Scene,
    SmartScene,
    Motion,
    CameraMotion,
    Temperature,
    LightLevel,
    Contact,
    Tamper,
    DevicePower,
    ZigbeeConnectivity,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Link {
    pub rid: Uuid,
    pub rtype: Type,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Resource {
    Device(Holder),
    Room(Holder),
    Zone(Holder),
    Light(Light),
    GroupedLight { owner: Link },
    Scene(Scene),
    SmartScene(Scene),
    Motion(Sensor),
    CameraMotion(Sensor),
    Temperature(Sensor),
    LightLevel(Sensor),
    Contact(Sensor),
    Tamper(Sensor),
    DevicePower(Sensor),
    ZigbeeConnectivity { status: String, mac_address: Option<String> },
}

#[derive(Serialize, Deserialize)]
pub struct Metadata {
    pub name: String,
}

/// A device has services. A room's children are devices, and a zone's are lights.
#[derive(Serialize, Deserialize)]
pub struct Holder {
    pub metadata: Metadata,
    #[serde(default)]
    pub services: Vec<Link>,
    #[serde(default)]
    pub children: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
pub struct Light {
    pub owner: Link,
    pub metadata: Option<Metadata>,
    pub on: On,
    pub dimming: Option<Dimming>,
    pub color_temperature: Option<White>,
    pub color: Option<Color>,
    pub mode: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct On {
    pub on: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Dimming {
    pub brightness: f64,
}

#[derive(Serialize, Deserialize)]
pub struct White {
    pub mirek: Option<f64>,
    pub mirek_valid: Option<bool>,
    pub mirek_schema: Option<MirekRange>,
}

#[derive(Serialize, Deserialize)]
pub struct MirekRange {
    pub mirek_minimum: f64,
    pub mirek_maximum: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Color {
    pub xy: Option<Xy>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Xy {
    pub x: f64,
    pub y: f64,
}

/// A scene has `actions` and `status`; a smart scene has `state`.
#[derive(Serialize, Deserialize)]
pub struct Scene {
    pub metadata: Metadata,
    pub group: Link,
    pub actions: Option<Vec<SceneAction>>,
    pub status: Option<SceneStatus>,
    pub state: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SceneAction {
    pub target: Link,
}

#[derive(Serialize, Deserialize)]
pub struct SceneStatus {
    pub active: Option<String>,
    pub last_recall: Option<Timestamp>,
}

impl Scene {
    pub fn last_recall(&self) -> Option<Timestamp> {
        self.status.as_ref()?.last_recall
    }

    pub fn is_active(&self) -> bool {
        let status = self.status.as_ref().and_then(|status| status.active.as_deref());
        matches!(status.or(self.state.as_deref()), Some("active" | "static" | "dynamic_palette"))
    }
}

/// Readings come in an old and a new form, which `sensors` picks from by path.
#[derive(Serialize, Deserialize)]
pub struct Sensor {
    pub owner: Link,
    #[serde(flatten)]
    pub readings: serde_json::Map<String, serde_json::Value>,
}
