//! Home Assistant's WebSocket messages, as far as they are used.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::model::DeviceId;

/// Every command that is sent. Only `CallService` and the event commands change anything.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request<'a> {
    SupportedFeatures {
        features: serde_json::Value,
    },
    Ping,
    GetConfig,
    SubscribeEntities,
    SubscribeEvents {
        event_type: &'a str,
    },
    #[serde(rename = "config/entity_registry/get_entries")]
    Entries {
        entity_ids: &'a [DeviceId],
    },
    #[serde(rename = "config/entity_registry/list")]
    Registered,
    #[serde(rename = "config/device_registry/list")]
    Hardware,
    #[serde(rename = "config/area_registry/list")]
    Areas,
    #[serde(rename = "config/floor_registry/list")]
    Floors,
    #[serde(rename = "config/label_registry/list")]
    Labels,
    #[serde(rename = "homeassistant/expose_entity/list")]
    Exposure,
    #[serde(rename = "script/config")]
    Script {
        entity_id: &'a str,
    },
    #[serde(rename = "recorder/info")]
    Recorder,
    #[serde(rename = "recorder/entity_options/get")]
    Recorded {
        entity_id: &'a str,
    },
    #[serde(rename = "history/history_during_period")]
    History {
        entity_ids: [&'a str; 1],
        start_time: jiff::Timestamp,
        end_time: jiff::Timestamp,
        minimal_response: bool,
        significant_changes_only: bool,
        no_attributes: bool,
    },
    #[serde(rename = "recorder/statistics_during_period")]
    Statistics {
        statistic_ids: [&'a str; 1],
        start_time: jiff::Timestamp,
        end_time: jiff::Timestamp,
        period: &'a str,
        types: [&'a str; 5],
    },
    GetServices,
    #[serde(rename = "trace/list")]
    Runs {
        domain: &'a str,
        item_id: &'a str,
    },
    #[serde(rename = "config/auth/list")]
    Users,
    #[serde(rename = "person/list")]
    People,
    #[serde(rename = "config_entries/get")]
    Integrations {
        domain: &'a str,
    },
    #[serde(rename = "assist_pipeline/pipeline/list")]
    Assistants,
    #[serde(rename = "assist_pipeline/pipeline_debug/list")]
    Turns {
        pipeline_id: &'a str,
    },
    #[serde(rename = "assist_pipeline/pipeline_debug/get")]
    Turn {
        pipeline_id: &'a str,
        pipeline_run_id: &'a str,
    },
    #[serde(rename = "todo/item/list")]
    ToDoItems {
        entity_id: &'a str,
    },
    #[serde(rename = "calendar/event/create")]
    CreateEvent(super::calendar::EventCommand),
    #[serde(rename = "calendar/event/update")]
    UpdateEvent(super::calendar::EventCommand),
    #[serde(rename = "calendar/event/delete")]
    DeleteEvent(super::calendar::EventCommand),
    CallService(super::services::ServiceCall),
}

#[derive(Deserialize)]
pub struct Message<'a> {
    pub id: Option<u64>,
    #[serde(borrow)]
    pub event: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    pub error: Option<Rejection>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Rejection {
    pub code: String,
    pub message: String,
    pub translation_key: Option<String>,
}

#[derive(Deserialize)]
pub struct CoreConfig {
    pub state: String,
    pub time_zone: String,
    #[serde(default)]
    pub language: String,
    pub unit_system: UnitSystem,
}

#[derive(Deserialize)]
pub struct UnitSystem {
    pub temperature: String,
}

/// One set-up of an integration.
#[derive(Deserialize)]
pub struct Integration {
    pub entry_id: String,
    pub title: String,
    pub state: String,
}

/// Attributes stay unparsed until asked for, so that an odd one spoils nothing else.
pub type Attributes<'a> = BTreeMap<String, &'a RawValue>;

/// One `subscribe_entities` event. Items are parsed one by one, so that a bad one costs only itself.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StateEvent<'a> {
    #[serde(rename = "a", borrow)]
    pub added: HashMap<DeviceId, &'a RawValue>,
    #[serde(rename = "c", borrow)]
    pub changed: HashMap<DeviceId, &'a RawValue>,
    #[serde(rename = "r")]
    pub removed: Vec<DeviceId>,
}

#[derive(Deserialize)]
pub struct State {
    #[serde(rename = "s")]
    pub state: Box<str>,
    #[serde(rename = "a")]
    pub attributes: Box<RawValue>,
    /// Unix seconds.
    #[serde(rename = "lc")]
    pub changed_at: f64,
    /// Of its attributes, as of the first load. It is left out if it is the same time.
    #[serde(rename = "lu", default)]
    pub adjusted_at: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StateDiff<'a> {
    #[serde(rename = "+", borrow)]
    pub set: SetPart<'a>,
    #[serde(rename = "-")]
    pub unset: UnsetPart,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SetPart<'a> {
    #[serde(rename = "s")]
    pub state: Option<Box<str>>,
    #[serde(rename = "a", borrow)]
    pub attributes: Attributes<'a>,
    #[serde(rename = "lc")]
    pub changed_at: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct UnsetPart {
    #[serde(rename = "a")]
    pub attributes: Vec<String>,
}

impl State {
    pub fn attributes(&self) -> Attributes<'_> {
        serde_json::from_str(self.attributes.get()).unwrap_or_default()
    }

    pub fn apply(&mut self, diff: StateDiff) {
        if !diff.set.attributes.is_empty() || !diff.unset.attributes.is_empty() {
            let mut attributes = self.attributes();
            attributes.retain(|key, _| !diff.unset.attributes.contains(key));
            attributes.extend(diff.set.attributes);
            if let Ok(merged) = serde_json::value::to_raw_value(&attributes) {
                self.attributes = merged;
            }
        }
        self.changed_at = diff.set.changed_at.unwrap_or(self.changed_at);
        if let Some(state) = diff.set.state {
            self.state = state;
        }
    }
}

/// An entity's registry entry.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub platform: Box<str>,
    /// A script's action is named after this, even once its entity is renamed.
    pub unique_id: serde_json::Value,
    pub area_id: Option<Box<str>>,
    pub device_id: Option<Box<str>>,
    pub labels: Box<[Box<str>]>,
    /// Null stands for the entity's own name.
    pub aliases: Box<[Option<Box<str>>]>,
    pub options: EntryOptions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EntryOptions {
    pub conversation: AssistOptions,
    pub switch_as_x: Option<Wrapped>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AssistOptions {
    pub should_expose: bool,
}

/// The switch behind a light, cover or lock that was made from one.
#[derive(Deserialize)]
pub struct Wrapped {
    pub entity_id: DeviceId,
}

/// One past run of a script.
#[derive(Deserialize)]
pub struct Run {
    pub script_execution: Option<String>,
}

/// A line of the whole entity registry, which also lists disabled entities.
#[derive(Deserialize)]
pub struct Registered {
    pub entity_id: DeviceId,
    pub platform: Box<str>,
}

/// What Home Assistant calls a device: the hardware that entities belong to.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Hardware {
    pub id: Box<str>,
    pub area_id: Option<Box<str>>,
    pub parent_device_id: Option<Box<str>>,
    /// Pairs of a kind and a value. Some integrations put more in, or numbers.
    pub identifiers: Vec<Vec<serde_json::Value>>,
    pub connections: Vec<Vec<serde_json::Value>>,
    pub labels: Box<[Box<str>]>,
}

/// An area, floor or label.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Place {
    pub area_id: Box<str>,
    pub floor_id: Option<Box<str>>,
    pub label_id: Box<str>,
    pub name: String,
    pub aliases: Vec<String>,
    pub labels: Box<[Box<str>]>,
}

#[derive(Default, Deserialize)]
pub struct Exposure {
    pub exposed_entities: HashMap<DeviceId, Assistants>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Assistants {
    pub conversation: bool,
}

#[derive(Deserialize)]
pub struct RegistryEvent {
    pub data: RegistryChange,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RegistryChange {
    pub entity_id: Option<DeviceId>,
    pub old_entity_id: Option<DeviceId>,
    /// The old values of what changed, on an update.
    pub changes: Option<HashMap<String, serde::de::IgnoredAny>>,
}
