//! Reads a script's steps for the devices that they act on. Whatever is not understood makes the
//! script opaque, and so an opening.

use serde_json::{Map, Value};

use crate::crypto;
use crate::model::{ArmMode, Command, Contents, DeviceId, Kind, Levels, Member};

/// Steps that act on nothing.
const INERT: [&str; 10] = [
    "delay",
    "wait_template",
    "wait_for_trigger",
    "condition",
    "and",
    "or",
    "not",
    "variables",
    "stop",
    "set_conversation_response",
];

/// Action domains that only say or note something. A notifier can be any command.
const TELLING: [&str; 4] = ["tts", "persistent_notification", "logbook", "system_log"];

/// `script_with_action` gives the script that `script.NAME` runs.
pub fn contents(config: &Value, script_with_action: &dyn Fn(&str) -> Option<DeviceId>) -> Contents {
    let mut walk = Walk { found: Contents::default(), certain: true, script_with_action };
    walk.found.definition = Some(crypto::sha256(config.to_string()));
    match config.get("sequence") {
        Some(sequence) => walk.steps(sequence),
        None => walk.found.opaque = true,
    }
    walk.found
}

struct Walk<'a> {
    found: Contents,
    /// Whether the step at hand is sure to be reached.
    certain: bool,
    script_with_action: &'a dyn Fn(&str) -> Option<DeviceId>,
}

impl Walk<'_> {
    fn steps(&mut self, steps: &Value) {
        match steps {
            Value::Array(steps) => steps.iter().for_each(|step| self.steps(step)),
            Value::Object(step) => self.step(step),
            _ => self.found.opaque = true,
        }
    }

    fn step(&mut self, step: &Map<String, Value>) {
        let nested = ["sequence", "parallel", "then", "else", "choose", "default", "repeat"];
        let mut nested = nested.into_iter().filter_map(|key| step.get(key)).peekable();
        let first_new = self.found.members.len();
        if let Some(action) = step.get("action").or_else(|| step.get("service")) {
            let action = action.as_str().unwrap_or_default();
            let first_unlisted = self.found.unlisted.len();
            self.action(action, step);
            // It may also reach devices that earlier steps named.
            if let Some(&kind) = self.found.unlisted.get(first_unlisted) {
                let command = command_of(action);
                self.found
                    .expects
                    .retain(|(id, it)| Kind::of(id) != kind || command.as_ref() == Some(it));
            }
            let runs = self.certain && !step.contains_key("enabled");
            self.expect(first_new, command_of(action).filter(|_| runs));
        } else if let Some(scene) = step.get("scene") {
            self.found.opaque |= !self.listed(scene, None);
            self.expect(first_new, None);
        } else if nested.peek().is_some() {
            let certain = std::mem::replace(&mut self.certain, false);
            nested.for_each(|steps| self.steps(steps));
            self.certain = certain && !Value::from(step.clone()).to_string().contains("\"stop\":");
        } else if INERT.iter().any(|key| step.contains_key(*key)) {
            self.certain &= ["delay", "variables", "set_conversation_response"]
                .iter()
                .any(|key| step.contains_key(*key));
        } else {
            self.found.opaque = true;
        }
    }

    /// Notes what a step wants of the members that it added. It overrides what earlier steps wanted.
    fn expect(&mut self, first_new: usize, command: Option<Command>) {
        let Contents { members, expects, does_more, .. } = &mut self.found;
        for Member { id, .. } in members.iter().skip(first_new) {
            let holds_others = matches!(Kind::of(id), Kind::Scene | Kind::Script);
            *does_more |=
                expects.iter().any(|(other, it)| other == id && command.as_ref() != Some(it));
            expects.retain(|(other, _)| other != id && !holds_others);
            expects.extend(
                command.clone().filter(|_| !holds_others).map(|command| (id.clone(), command)),
            );
        }
    }

    fn action(&mut self, action: &str, step: &Map<String, Value>) {
        let (domain, service) =
            action.split_once('.').filter(|_| !action.contains('{')).unwrap_or_default();
        let kind = Kind::of(domain);
        let switches = matches!(service, "turn_on" | "turn_off" | "toggle");
        match kind {
            Kind::ReadOnly if TELLING.contains(&domain) => return,
            _ if action.starts_with("notify.mobile_app_")
                || action == "notify.persistent_notification" =>
            {
                return;
            }
            Kind::Script if !switches => {
                match (self.script_with_action)(service) {
                    Some(id) => self.found.members.push(Member { id, secures: None }),
                    None => self.found.opaque = true,
                }
                return;
            }
            // `scene.apply` and `scene.create` carry their own states.
            Kind::ReadOnly | Kind::Scene
                if !(switches && matches!(domain, "scene" | "homeassistant")) =>
            {
                self.found.opaque = true;
                return;
            }
            _ => {}
        }
        let secures = match service {
            "alarm_arm_vacation" => Some(Command::Arm(ArmMode::Away)),
            _ => command_of(action).filter(Command::secures),
        };
        let (mut unlisted, first_new) = (false, self.found.members.len());
        let parts = ["target", "data", "data_template"].into_iter().filter_map(|key| step.get(key));
        for part in parts.map(Value::as_object).chain([Some(step)]) {
            let Some(part) = part else {
                unlisted = true;
                continue;
            };
            unlisted |= ["area_id", "device_id", "floor_id", "label_id"]
                .iter()
                .any(|key| part.contains_key(*key));
            if let Some(ids) = part.get("entity_id") {
                unlisted |= !self.listed(ids, secures.as_ref());
            }
        }
        // Any other action reaches only those of an old-style group's members that are of its kind.
        if domain != "homeassistant" {
            let groups =
                self.found.members.extract_if(first_new.., |it| it.id.starts_with("group."));
            unlisted |= groups.count() > 0;
        }
        let is_level = |key: &String| !matches!(key.as_str(), "entity_id" | "transition");
        let mut data = ["data", "data_template"].into_iter().filter_map(|key| step.get(key));
        self.found.does_more |= service == "turn_on"
            && data.any(|it| it.as_object().is_none_or(|it| it.keys().any(is_level)));
        match kind {
            _ if !unlisted => {}
            _ if secures.is_some() => self.found.unlisted.push(kind),
            Kind::Lock
            | Kind::Alarm
            | Kind::Cover
            | Kind::Valve
            | Kind::Scene
            | Kind::Script
            | Kind::ReadOnly => self.found.opaque = true,
            _ => self.found.unlisted.push(kind),
        }
    }

    /// Notes the ids, and returns whether they were all plain ids of devices that take commands.
    fn listed(&mut self, ids: &Value, secures: Option<&Command>) -> bool {
        match ids {
            Value::Array(ids) => ids.iter().fold(true, |all, id| self.listed(id, secures) & all),
            Value::String(ids) if !ids.contains('{') => ids.split(',').fold(true, |all, id| {
                let id = id.trim().to_lowercase();
                let plain =
                    id.starts_with("group.") || id.contains('.') && Kind::of(&id) != Kind::ReadOnly;
                self.found
                    .members
                    .extend(plain.then(|| Member { id: id.into(), secures: secures.cloned() }));
                all & plain
            }),
            _ => false,
        }
    }
}

/// For the actions whose effect shows in a device's state alone.
fn command_of(action: &str) -> Option<Command> {
    Some(match action.split_once('.')? {
        ("light" | "switch" | "input_boolean" | "fan" | "humidifier", "turn_on") => {
            Command::On(Levels::default())
        }
        ("light" | "switch" | "input_boolean" | "fan" | "humidifier", "turn_off") => Command::Off,
        ("lock", "lock") => Command::Lock,
        ("lock", "unlock") => Command::Unlock,
        (_, "open_cover" | "open_valve") => Command::Open,
        (_, "close_cover" | "close_valve") => Command::Close,
        (_, "alarm_arm_away") => Command::Arm(ArmMode::Away),
        (_, "alarm_arm_home") => Command::Arm(ArmMode::Home),
        (_, "alarm_arm_night") => Command::Arm(ArmMode::Night),
        (_, "alarm_disarm") => Command::Disarm,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(steps: Value) -> Contents {
        contents(&json!({ "sequence": steps }), &|action| {
            (action == "other").then(|| "script.renamed".into())
        })
    }

    #[test]
    fn members_are_found_at_any_depth() {
        let unlock = json!({"service": "lock.unlock", "data": {"entity_id": "lock.a, lock.B"}});
        let found = read(json!([
            {"delay": 1},
            {"action": "lock.lock", "target": {"entity_id": ["lock.c"]}},
            {"choose": [{"conditions": [], "sequence": [{"repeat": {"count": 2, "sequence": [
                {"if": [], "then": [], "else": {"parallel": [unlock]}}
            ]}}]}], "default": [{"scene": "scene.d"}, {"action": "script.other"}]},
        ]));
        let members: Vec<_> =
            found.members.iter().map(|member| (&*member.id, member.secures.is_some())).collect();
        let expected = [
            ("lock.c", true),
            ("lock.a", false),
            ("lock.b", false),
            ("scene.d", false),
            ("script.renamed", false),
        ];
        assert_eq!((members.as_slice(), found.opaque), (&expected[..], false));
    }

    #[test]
    fn what_cannot_be_followed_is_opaque() {
        for step in [
            json!({"action": "{{ what }}"}),
            json!({"action": "lock.{{ how }}", "entity_id": "lock.a"}),
            json!({"action": "lock.unlock", "target": "{{ it }}"}),
            json!({"action": "lock.unlock", "target": {"entity_id": "all"}}),
            json!({"action": "cover.open_cover", "target": {"area_id": "garage"}}),
            json!({"action": "homeassistant.toggle", "target": {"entity_id": "automation.doors"}}),
            json!({"action": "scene.apply", "data": {"entities": {"lock.a": "unlocked"}}}),
            json!({"action": "button.press", "entity_id": "button.gate"}),
            json!({"action": "mqtt.publish"}),
            json!({"action": "notify.shell"}),
            json!({"action": "script.missing"}),
            json!({"event": "open_sesame"}),
            json!({"device_id": "abc", "domain": "lock", "type": "unlock"}),
        ] {
            assert!(read(json!([step])).opaque, "{step}");
        }
        assert!(contents(&json!({"use_blueprint": {}}), &|_| None).opaque);
    }

    #[test]
    fn only_the_last_sure_word_on_a_device_is_expected() {
        let call = |action, id| json!({"action": action, "entity_id": id});
        let found = read(json!([
            call("light.turn_on", "light.a, light.b"),
            {"if": [], "then": [call("light.turn_off", "light.b"), call("lock.lock", "lock.c")]},
            {"delay": 1},
            call("light.turn_off", "light.a"),
            {"condition": "state"},
            call("lock.lock", "lock.d"),
        ]));
        assert_eq!(found.expects, [("light.a".into(), Command::Off)]);
    }

    #[test]
    fn an_area_overrides_only_what_it_contradicts() {
        let hall = |action| json!({"action": action, "target": {"area_id": "hall"}});
        let named = json!({"action": "lock.lock", "entity_id": "lock.a"});
        let lamp = json!({"action": "light.turn_on", "entity_id": "light.a"});
        let found = read(json!([
            hall("lock.lock"),
            named,
            lamp,
            hall("lock.lock"),
            hall("light.turn_off")
        ]));
        assert_eq!(found.expects, [("lock.a".into(), Command::Lock)]);
    }

    #[test]
    fn an_area_of_lights_is_noted_by_kind() {
        let found = read(json!({"action": "light.turn_off", "target": {"area_id": "hall"}}));
        assert_eq!((found.unlisted, found.opaque), (vec![Kind::Light], false));
        let found = read(json!({"action": "light.turn_off", "entity_id": "group.hall"}));
        assert_eq!((found.unlisted, found.members), (vec![Kind::Light], vec![]));
    }
}
