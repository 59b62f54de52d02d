//! Entities that are only read.

use jiff::Timestamp;

use super::component::{Component, RESET, read_on_off};
use super::config::{Config, number};
use crate::adapters::mqtt::entity::{Report, UNKNOWN, cannot};
use crate::model::Property;

pub const SENSOR: Component = Component {
    name: "Sensor",
    required: &["state_topic"],
    describe: |config, _, device| {
        let unit = config.text("unit_of_measurement").filter(|unit| !unit.trim().is_empty());
        Report::on(device).value(Property::Unit, unit);
    },
    readers: &[("state_topic", "value_template", read_sensor)],
    command: |_, _, _| Err(cannot()),
};

pub const BINARY_SENSOR: Component = Component {
    name: "Binary sensor",
    readers: &[("state_topic", "value_template", read_on_off)],
    ..SENSOR
};

/// A number, choice or text that Home Assistant can set. No tool sets one.
pub const SETTING: Component = Component { name: "Setting", required: &[], ..SENSOR };

fn read_sensor(config: &Config, said: &str, report: &mut Report) {
    let class = config.text("device_class");
    let is_measured = report.device().values.get(Property::Unit).is_some()
        || config.has("state_class")
        || config.has("suggested_display_precision");
    match class {
        _ if said == RESET => report.state(UNKNOWN),
        Some("timestamp" | "uptime") => {
            let time = said.parse::<Timestamp>().map(|it| it.strftime("%FT%T+00:00").to_string());
            report.state(time.as_deref().unwrap_or(UNKNOWN));
        }
        Some("date") => {
            let date = said.parse::<jiff::civil::Date>().map(|date| date.to_string());
            report.state(date.as_deref().unwrap_or(UNKNOWN));
        }
        None | Some("enum") if !is_measured => {
            let is_allowed = config.list("options").is_none_or(|options| options.contains(&said));
            report.state(is_allowed.then_some(said));
        }
        _ => report.state(number(said).map(|_| said)),
    }
}
