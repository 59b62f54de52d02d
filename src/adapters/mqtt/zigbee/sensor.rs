//! A property that is only read.

use serde_json::Value;

use super::wire::Expose;
use crate::adapters::mqtt::entity::{self, Driver, Message, Report, UNKNOWN};
use crate::model::{Device, Property};

pub struct Sensor {
    property: String,
    /// A binary one's values for on and off.
    ends: Option<Box<[Value; 2]>>,
}

impl Sensor {
    /// An action is an event, which Zigbee2MQTT never takes back.
    pub fn fits(expose: &Expose) -> bool {
        let is_event = expose.name.starts_with("action") || expose.name == "button";
        expose.is_reported() && !expose.is_settable() && !is_event
    }

    pub fn new(expose: Expose, device: &mut Device) -> Self {
        let is_binary = expose.kind == "binary";
        device.class =
            if is_binary { binary_class(&expose.name) } else { class(&expose) }.map(Into::into);
        Report::on(device).value(Property::Unit, expose.unit);
        let mut ends = [expose.value_on, expose.value_off];
        // A contact is true when the door is shut. Some definitions say so, and some do not.
        if expose.name == "contact" && ends[0] == true {
            ends.reverse();
        }
        Self { property: expose.property, ends: is_binary.then(|| ends.into()) }
    }
}

impl Driver for Sensor {
    fn hear(&self, _: usize, message: &Message, report: &mut Report) -> Result<(), String> {
        let Some(value) = super::reading::state(message)?.get(&self.property) else {
            return Ok(());
        };
        match (value, self.ends.as_deref()) {
            (Value::Null, _) => report.state(UNKNOWN),
            (_, Some([on, off])) => report.state(entity::lookup([(on, "on"), (off, "off")], value)),
            (Value::String(text), _) => report.state(text.as_str()),
            (Value::Array(_) | Value::Object(_), _) => {}
            _ => report.state(value.to_string().as_str()),
        }
        Ok(())
    }

    fn weight(&self) -> usize {
        let ends = self.ends.iter().flat_map(|ends| ends.iter());
        self.property.len() + ends.map(|end| end.to_string().len()).sum::<usize>()
    }
}

/// Zigbee2MQTT's name for it in Home Assistant.
pub fn object(expose: &Expose) -> String {
    match &expose.endpoint {
        _ if matches!(expose.kind.as_str(), "enum" | "text") => expose.property.clone(),
        Some(endpoint) => format!("{}_{endpoint}", expose.name),
        None => expose.name.clone(),
    }
}

pub fn label(expose: &Expose) -> String {
    let label = expose.label.clone().unwrap_or_else(|| entity::title(&expose.name));
    expose.endpoint.as_ref().map_or(label.clone(), |endpoint| format!("{label} {endpoint}"))
}

fn binary_class(name: &str) -> Option<&'static str> {
    Some(match name {
        "contact" => "door",
        "garage_door_contact" => "garage_door",
        "window" | "window_open" => "window",
        "occupancy" | "presence" => "occupancy",
        "motion" => "motion",
        "water_leak" | "rain" => "moisture",
        "smoke" => "smoke",
        "gas" => "gas",
        "carbon_monoxide" => "carbon_monoxide",
        "vibration" => "vibration",
        "tamper" => "tamper",
        "battery_low" => "battery",
        _ => return None,
    })
}

fn class(expose: &Expose) -> Option<&'static str> {
    Some(match expose.name.as_str() {
        _ if expose.kind != "numeric" => return None,
        "temperature" | "local_temperature" => "temperature",
        "humidity" => "humidity",
        "soil_moisture" => "moisture",
        "pressure" => "atmospheric_pressure",
        "illuminance" => "illuminance",
        "co2" => "carbon_dioxide",
        "co" => "carbon_monoxide",
        "pm25" => "pm25",
        "pm10" => "pm10",
        "voc" => "volatile_organic_compounds",
        "aqi" => "aqi",
        "battery" => "battery",
        "power" => "power",
        "energy" | "produced_energy" => "energy",
        "voltage" => "voltage",
        "current" => "current",
        _ => return None,
    })
}
