//! Zigbee2MQTT's lists, as far as they are read.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Node {
    pub ieee_address: String,
    pub friendly_name: String,
    #[serde(rename = "type", default)]
    pub role: String,
    #[serde(default)]
    pub disabled: bool,
    pub definition: Option<Definition>,
    #[serde(default)]
    pub endpoints: BTreeMap<String, Endpoint>,
}

#[derive(Deserialize)]
pub struct Definition {
    #[serde(default)]
    pub exposes: Vec<Expose>,
}

#[derive(Deserialize)]
pub struct Endpoint {
    pub name: Option<String>,
    #[serde(default)]
    pub scenes: Vec<Scene>,
}

#[derive(Deserialize, Hash)]
pub struct Scene {
    pub id: u32,
    pub name: String,
}

#[derive(Deserialize, Hash)]
pub struct Group {
    pub id: u32,
    pub friendly_name: String,
    #[serde(default)]
    pub scenes: Vec<Scene>,
    #[serde(default)]
    pub members: Vec<GroupMember>,
}

#[derive(Deserialize, Hash)]
pub struct GroupMember {
    pub ieee_address: String,
    pub endpoint: u32,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Expose {
    #[serde(rename = "type")]
    pub kind: String,
    /// What it means.
    pub name: String,
    /// Its key in messages.
    pub property: String,
    pub label: Option<String>,
    pub endpoint: Option<String>,
    pub category: Option<String>,
    pub unit: Option<String>,
    pub access: u8,
    pub value_on: Value,
    pub value_off: Value,
    pub value_min: Option<f64>,
    pub value_max: Option<f64>,
    pub value_step: Option<f64>,
    pub values: Vec<Value>,
    pub features: Vec<Expose>,
}

impl Expose {
    pub fn is_reported(&self) -> bool {
        self.access & 1 != 0
    }

    pub fn is_settable(&self) -> bool {
        self.access & 2 != 0
    }

    pub fn can_be_asked(&self) -> bool {
        self.access & 4 != 0
    }

    pub fn choices(&self) -> impl Iterator<Item = &str> {
        self.values.iter().filter_map(Value::as_str)
    }

    /// Whether a binary value is its `value_on`.
    pub fn is_on(&self, value: &Value) -> Option<bool> {
        (*value == self.value_on || *value == self.value_off).then_some(*value == self.value_on)
    }

    /// About how many bytes it takes.
    pub fn weight(&self) -> usize {
        let texts = [&self.label, &self.endpoint, &self.category, &self.unit].into_iter().flatten();
        let texts = texts.chain([&self.kind, &self.name, &self.property]).map(String::len);
        let values = self.values.iter().chain([&self.value_on, &self.value_off]);
        let values = values.map(|value| 32 + value.to_string().len());
        size_of::<Self>()
            + texts.chain(values).chain(self.features.iter().map(Self::weight)).sum::<usize>()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Info {
    pub config: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub advanced: Advanced,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Advanced {
    pub output: String,
}
