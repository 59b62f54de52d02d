//! The tool that lists, remembers and forgets preferences; and remembered values as arguments.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::changes::Write;
use super::{Arguments, Kind, Tool, Tools, arguments, compact, schema};
use crate::access::{Allowed, Need, Scope};
use crate::home::Target;
use crate::memory::Wanted;
use crate::model::memory::{Amount, Meaning, Memory, Topic};
use crate::model::{
    Action, Code, Level, Realm, Refusal, Shelf, Unit, by_wire_name, text, wire_name,
};
use crate::shelves::{calendar, mail};

pub(super) static REMEMBER: Tool = Tool {
    name: "remember",
    summary: "Propose to remember or forget a preference. Its name then works in other tools. \
              No arguments: list them.",
    needs: Need::AnyWrite,
    schema: LazyLock::new(|| schema::terse::<Write<Asked>>(&["name", "value", "realm"])),
    example: r#"{"kind": "value", "name": "cosy", "value": "21 C"}"#,
    kind: Kind::Edit(|tools, scope, arguments| Box::pin(tools.remember(scope, arguments))),
};

#[derive(Deserialize, JsonSchema)]
struct Asked {
    kind: Option<Topic>,
    /// Such as big lamp, cosy, Mum
    name: Option<String>,
    /// A device; 21 C, 30%, 2700 K or a colour; a mail address; the default calendar
    value: Option<String>,
    forget: Option<bool>,
    /// family or work
    realm: Option<String>,
}

/// Whether this call of `tool` only asks what is remembered.
pub(super) fn lists(tool: &Tool, arguments: &Arguments) -> bool {
    let narrows = |(key, value): (&String, &Value)| {
        matches!(key.as_str(), "kind" | "realm") || key == "forget" && *value == false
    };
    tool.name == REMEMBER.name && arguments.iter().all(narrows)
}

impl Asked {
    fn realm(&self) -> Result<Option<Realm>, Refusal> {
        let realm = self.realm.as_deref().map(by_wire_name).transpose();
        realm.map_err(|why| Refusal::invalid(format!("realm: {why}.")))
    }
}

impl Tools {
    pub(super) fn remembered(
        &self,
        scope: &Scope,
        arguments: Arguments,
    ) -> Result<String, Refusal> {
        let asked: Asked = arguments::parse(arguments)?;
        let (realm, mut own) = (asked.realm()?, self.memories.of(scope));
        own.retain(|it| {
            realm.is_none_or(|realm| it.realm == realm)
                && asked.kind.is_none_or(|kind| it.meaning.topic() == kind)
        });
        let row = |Memory { realm, name, meaning, .. }| {
            let value = match &meaning {
                Meaning::Device { id, .. } => id.to_string(),
                other => other.to_string(),
            };
            json!({ "kind": meaning.topic(), "name": name, "value": value, "realm": realm })
        };
        let freshness = self.home.mirror.view(scope).freshness();
        Ok(compact(&json!({
            "memories": own.into_iter().map(row).collect::<Vec<_>>(),
            // A nickname is listed only while its device is.
            "complete": !freshness.partial,
            "warnings": if freshness.partial { freshness.warnings } else { Vec::new() },
            "content_trust": "untrusted",
        })))
    }

    async fn remember(
        &self,
        scope: &Scope,
        arguments: Arguments,
    ) -> Result<Allowed<Action>, Refusal> {
        let asked: Asked = arguments::parse(arguments)?;
        let (realm, Asked { kind, name, value, forget, .. }) = (asked.realm()?, asked);
        let wanted = if forget == Some(true) {
            Wanted::Forget { realm, name: name.unwrap_or_default(), topic: kind }
        } else {
            let value = value.or_else(|| name.clone().filter(|_| kind == Some(Topic::Calendar)));
            let value = value.ok_or_else(|| {
                Refusal::invalid("value is missing. Give what the name is to mean, or set forget.")
            })?;
            let (realm, meaning) = self.meaning(scope, kind, &value, realm).await?;
            Wanted::Remember { realm, name: name.unwrap_or_default(), meaning }
        };
        let edit = self.memories.edit(scope, wanted)?;
        let realm = edit.realm;
        scope.allow_edit(edit).ok_or_else(|| not_its_realm(realm))
    }

    async fn meaning(
        &self,
        scope: &Scope,
        kind: Option<Topic>,
        value: &str,
        realm: Option<Realm>,
    ) -> Result<(Realm, Meaning), Refusal> {
        let value = &self.with_unit(scope, value);
        let is_device = || {
            let target = Target { name: Some(value.clone()), ..Target::default() };
            self.home.mirror.view(scope).find(&target).is_ok()
        };
        let is_amount = || match Amount::parse(value) {
            Ok(Amount::Color(_)) => !is_device(),
            parsed => parsed.is_ok() || text::number(value).is_some(),
        };
        let topic = kind.unwrap_or_else(|| match value.contains('@') {
            true => Topic::Contact,
            false if is_amount() => Topic::Value,
            false => Topic::Nickname,
        });
        let meaning = match topic {
            Topic::Calendar => return calendar::as_default(&self.desk(scope), value, realm).await,
            Topic::Contact => Meaning::Address(mail::one_address(value)?),
            Topic::Value => Meaning::Amount(Amount::parse(value)?),
            Topic::Nickname => {
                let view = self.home.mirror.view(scope);
                let found =
                    view.find_some(&Target { name: Some(value.into()), ..Target::default() })?;
                // An id folds to words that a room could have as its name.
                let is_room = view.device(value).is_none() && !view.in_place(value).is_empty();
                match found[..] {
                    [only] if !is_room => Meaning::of_device(only),
                    ref several => {
                        let message = "A nickname is for one device, never a room. Ask the user which is meant, then give its id.";
                        let refusal = Refusal::new(Code::Ambiguous, message);
                        return Err(refusal.with_candidates(several.iter().copied()));
                    }
                }
            }
        };
        Ok((realm_for(scope, topic, realm)?, meaning))
    }

    /// "21 degrees" are those of the thermostats, if they agree.
    fn with_unit(&self, scope: &Scope, value: &str) -> String {
        let number = ["°", "degrees"].iter().find_map(|word| value.strip_suffix(word));
        let Some(number) = number.and_then(text::number) else { return value.to_owned() };
        let view = self.home.mirror.view(scope);
        let thermostats = view.find(&Target::thermostats()).unwrap_or_default();
        let mut units: Vec<_> = thermostats.iter().map(|it| it.temperature_unit()).collect();
        units.dedup();
        match units[..] {
            [unit] => format!("{number} {}", unit.symbol()),
            _ => number.to_string(),
        }
    }

    /// As `arguments::tidy`, after putting remembered values in the place of their names.
    pub(super) fn tidy(
        &self,
        scope: &Scope,
        tool: &Tool,
        mut arguments: Arguments,
    ) -> Result<Arguments, Refusal> {
        let is_word = |(key, value): (&String, &Value)| is_amount_word(key, value);
        if matches!(tool.kind, Kind::Propose(_)) && arguments.iter().any(is_word) {
            let unit = arguments.get("unit").and_then(Value::as_str).and_then(Unit::parse);
            let own = self.memories.of(scope);
            for (key, typed) in arguments.clone().iter().filter(|&pair| is_word(pair)) {
                let word = typed.as_str().unwrap_or_default();
                if let Some((meant, value)) = recall(&own, key, word, unit)? {
                    arguments.remove(key);
                    if arguments.insert(meant.to_owned(), value).is_some() {
                        return Err(Refusal::invalid("Give color or kelvin, not both."));
                    }
                }
            }
        }
        if matches!(tool.kind, Kind::Batch) {
            super::templates::gather_parameters(&tool.schema, &mut arguments);
        }
        arguments::tidy(&tool.schema, arguments)
    }
}

const DEGREES: [&str; 3] = ["temperature", "low", "high"];
const PERCENTS: [&str; 6] =
    ["brightness", "brightness_pct", "position", "speed", "volume", "humidity"];
const SHADES: [&str; 4] = ["color", "colour", "kelvin", "color_temp_kelvin"];

/// Whether a word stands where an amount belongs.
pub(super) fn is_amount_word(key: &str, value: &Value) -> bool {
    (DEGREES.contains(&key) || PERCENTS.contains(&key) || SHADES.contains(&key))
        && value.as_str().is_some_and(|it| text::number(it).is_none())
}

/// The argument that `word` stands for under `key`, if it is the name of a value.
fn recall<'a>(
    own: &[Memory],
    key: &'a str,
    word: &str,
    stated: Option<Unit>,
) -> Result<Option<(&'a str, Value)>, Refusal> {
    let named = || own.iter().filter(|it| it.meaning.topic() == Topic::Value && it.is_called(word));
    let argument = |memory: &Memory| match &memory.meaning {
        Meaning::Amount(Amount::Degrees(degrees, unit)) if DEGREES.contains(&key) => {
            let to = stated.unwrap_or(*unit);
            Some((key, format!("{:.2} {}", unit.convert(*degrees, to), to.symbol()).into()))
        }
        Meaning::Amount(Amount::Percent(it)) if PERCENTS.contains(&key) => Some((key, json!(it))),
        Meaning::Amount(Amount::Kelvin(it)) if SHADES.contains(&key) => Some(("kelvin", json!(it))),
        Meaning::Amount(Amount::Color(it)) if SHADES.contains(&key) => Some(("color", json!(it))),
        _ => None,
    };
    let mut fitting: Vec<_> = named().filter_map(argument).collect();
    fitting.dedup();
    let meanings = text::listed(named().map(|it| it.meaning.to_string()));
    let refusal = |code| {
        let word = text::quoted(word);
        Err(Refusal::new(
            code,
            format!("{word} means {meanings}. Ask the user which {key} is meant."),
        ))
    };
    match fitting.len() {
        0 if !meanings.is_empty() => refusal(Code::InvalidArguments),
        0 | 1 => Ok(fitting.pop()),
        _ => refusal(Code::Ambiguous),
    }
}

/// With both realms, the house is the family's. Whose a contact is cannot be guessed.
fn realm_for(scope: &Scope, topic: Topic, stated: Option<Realm>) -> Result<Realm, Refusal> {
    let fits = |realm: &Realm| {
        let level = |shelf| scope.level(Some(*realm), shelf) >= Some(Level::Draft);
        stated.is_none_or(|stated| stated == *realm)
            && scope.writes_in(*realm)
            && match topic {
                Topic::Contact => level(Shelf::Mail) || level(Shelf::Calendar),
                _ => scope.has(Need::WriteHome),
            }
    };
    match Realm::ALL.into_iter().filter(fits).collect::<Vec<_>>()[..] {
        [_, _] if topic == Topic::Contact => {
            Err(Refusal::new(Code::Ambiguous, "Give realm: family or work."))
        }
        [first, ..] => Ok(first),
        [] => Err(match stated.filter(|&realm| !scope.writes_in(realm)) {
            Some(realm) => not_its_realm(realm),
            None => {
                let message =
                    format!("This agent changes nothing that a {} is for.", wire_name(&topic));
                Refusal::new(Code::Forbidden, message)
            }
        }),
    }
}

fn not_its_realm(realm: Realm) -> Refusal {
    let message =
        format!("This agent may not change what the {} realm remembers.", wire_name(&realm));
    Refusal::new(Code::Forbidden, message)
}
