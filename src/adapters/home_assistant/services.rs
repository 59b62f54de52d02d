//! From a confirmed step to the one action that carries it out.

use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde_json::{Value, json};

use super::mcp_entry::McpEntry;
use crate::confirm::Confirmed;
use crate::model::{
    Abilities, ArmMode, Command, Device, Errand, Kind, SetPoint, Step, TaskChange, TaskDeed, Unit,
    text,
};
use crate::shelves::{calendar::Miss, tasks::change_of};
use crate::writes::Language;

/// How the name of each companion app's notifier begins.
pub const COMPANION_APP: &str = "mobile_app_";

/// Its fields are private: nothing outside this file can word a call to Home Assistant.
#[derive(Serialize)]
pub struct ServiceCall {
    domain: String,
    service: String,
    service_data: Value,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    return_response: bool,
}

impl ServiceCall {
    /// `script_action` is what runs the device, if it is a script. `code` is its lock or alarm code.
    /// Home Assistant reads every temperature in its own `unit`.
    pub fn confirmed(
        write: Confirmed<Step>,
        device: &Device,
        script_action: Option<&str>,
        code: Option<&SecretString>,
        unit: Unit,
    ) -> Self {
        let command = &write.action().command;
        let domain = device.domain();
        // Unlike `script.turn_on`, this reports a step that fails.
        if let (Command::On(_), Some(action)) = (command, script_action) {
            return Self::new(domain, action, json!({}));
        }
        let (service, mut service_data) = service(command, device, unit);
        if let Some(data) = service_data.as_object_mut() {
            data.insert("entity_id".into(), json!(write.action().device));
            data.insert("code".into(), json!(code.map(ExposeSecret::expose_secret)));
            data.retain(|_, value| !value.is_null());
        }
        Self::new(domain, &service, service_data)
    }

    /// Reaches a companion app and nothing else: other notifiers can run commands or send mail.
    pub fn notify(phone: &str, message: &str, data: Value) -> Result<Self, String> {
        let service = phone.strip_prefix("notify.").filter(|name| name.starts_with(COMPANION_APP));
        let service = service.ok_or_else(|| {
            format!(
                "{} is not a phone. Its name must begin notify.{COMPANION_APP}.",
                text::quoted(phone)
            )
        })?;
        let data = json!({ "title": "Hearthgate", "message": no_markup(message), "data": data });
        Ok(Self::new("notify", service, data))
    }

    /// The question is only spoken. The templates that answers must match come from `language`.
    pub fn ask(satellite: &str, question: &str, language: &Language) -> Self {
        let data = json!({
            "entity_id": satellite,
            "question": no_markup(question),
            "preannounce": false,
            "answers": [
                { "id": "no", "sentences": language.no },
                { "id": "yes", "sentences": language.yes },
            ],
        });
        Self { return_response: true, ..Self::new("assist_satellite", "ask_question", data) }
    }

    /// Names only what changes: Home Assistant keeps the rest of an item.
    pub fn on_list(write: Confirmed<Errand>, entity: &str) -> Result<Self, Miss> {
        let TaskChange { deed, task, .. } = change_of(&write)?;
        let notes = Some(task.notes.as_str()).filter(|notes| !notes.is_empty());
        let (service, mut data) = match deed {
            TaskDeed::Add => (
                "add_item",
                json!({ "item": task.title, "due_date": task.due.map(|due| due.day), "description": notes }),
            ),
            TaskDeed::TickOff => {
                ("update_item", json!({ "item": task.key, "status": "completed" }))
            }
            TaskDeed::Reopen => {
                ("update_item", json!({ "item": task.key, "status": "needs_action" }))
            }
            TaskDeed::Remove => ("remove_item", json!({ "item": task.key })),
        };
        if let Some(fields) = data.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
            fields.insert("entity_id".into(), entity.into());
        }
        Ok(Self::new("todo", service, data))
    }

    pub fn announce(satellite: &str, message: &str) -> Self {
        let data =
            json!({ "entity_id": satellite, "message": no_markup(message), "preannounce": false });
        Self::new("assist_satellite", "announce", data)
    }

    pub fn reload(entry: &McpEntry) -> Self {
        Self::new("homeassistant", "reload_config_entry", json!({ "entry_id": entry.id() }))
    }

    fn new(domain: &str, service: &str, service_data: Value) -> Self {
        Self {
            domain: domain.into(),
            service: service.into(),
            service_data,
            return_response: false,
        }
    }
}

/// Android shows a notification as HTML, and some voices read SSML. A name could hide text in either.
fn no_markup(words: &str) -> String {
    // Android also decodes an entity that lacks its semicolon.
    let following = words.chars().skip(1).chain([' ']);
    let plain = words.chars().zip(following).map(|(letter, next)| match letter {
        '<' => '‹',
        '>' => '›',
        '&' if next == '#' || next.is_ascii_alphabetic() => '＆',
        other => other,
    });
    plain.collect()
}

fn service(command: &Command, device: &Device, own_unit: Unit) -> (String, Value) {
    let bare = |service: &str| (service.to_owned(), json!({}));
    let tilt = if device.can(Abilities::TILT_ONLY) { "_tilt" } else { "" };
    let moving = |verb: &str| bare(&format!("{verb}_{}{tilt}", device.domain()));
    match (command, device.kind()) {
        (Command::On(_), Kind::Vacuum) => bare("start"),
        (Command::On(levels), _) => (
            "turn_on".into(),
            json!({
                "brightness_pct": levels.brightness,
                "rgb_color": levels.color,
                "color_temp_kelvin": levels.kelvin,
                "percentage": levels.speed,
            }),
        ),
        (Command::Off, Kind::Vacuum) => bare("return_to_base"),
        (Command::Off, _) => bare("turn_off"),
        (Command::Lock, _) => bare("lock"),
        (Command::Unlock, _) => bare("unlock"),
        (Command::Open, Kind::Lock) => bare("open"),
        (Command::Open, _) => moving("open"),
        (Command::Close, _) => moving("close"),
        (Command::Position(percent), _) => {
            let key = if tilt.is_empty() { "position" } else { "tilt_position" };
            (format!("set_{}_{key}", device.domain()), json!({ key: percent }))
        }
        (Command::Stop, Kind::Vacuum) => bare("stop"),
        (Command::Stop, Kind::MediaPlayer) => bare("media_stop"),
        (Command::Stop, _) => moving("stop"),
        (Command::Arm(ArmMode::Home), _) => bare("alarm_arm_home"),
        (Command::Arm(ArmMode::Away), _) => bare("alarm_arm_away"),
        (Command::Arm(ArmMode::Night), _) => bare("alarm_arm_night"),
        (Command::Disarm, _) => bare("alarm_disarm"),
        (Command::Play, _) => bare("media_play"),
        (Command::Pause, Kind::Vacuum) => bare("pause"),
        (Command::Pause, _) => bare("media_pause"),
        (Command::Next, _) => bare("media_next_track"),
        (Command::Previous, _) => bare("media_previous_track"),
        (Command::Volume(percent), _) => {
            ("volume_set".into(), json!({ "volume_level": f64::from(*percent) / 100.0 }))
        }
        (Command::Humidity(percent), _) => ("set_humidity".into(), json!({ "humidity": percent })),
        (Command::Mode(mode), _) => ("set_hvac_mode".into(), json!({ "hvac_mode": mode })),
        (Command::Temperature { set_point, unit, mode }, _) => {
            let own = |degrees| unit.convert(degrees, own_unit);
            let data = match *set_point {
                SetPoint::One(degrees) => json!({ "temperature": own(degrees), "hvac_mode": mode }),
                SetPoint::Range { low, high } => {
                    json!({ "target_temp_low": own(low), "target_temp_high": own(high), "hvac_mode": mode })
                }
            };
            ("set_temperature".into(), data)
        }
    }
}
