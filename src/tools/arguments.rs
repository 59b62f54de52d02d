//! Arguments as models really send them, brought into the shape that the schema promises.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Arguments;
use crate::home::Target;
use crate::model::{Code, Refusal, text};

const MAX_TEXT: usize = 1024;
const MAX_ITEMS: usize = 32;
const ZONED: &str = " A time in another zone is written as 2027-03-14T09:30[Asia/Tokyo].";

/// Other names by which arguments are commonly sent.
const SYNONYMS: &[(&str, &str)] = &[
    ("steps", "actions"),
    ("calls", "actions"),
    ("name", "template"),
    ("template_name", "template"),
    ("params", "parameters"),
    ("values", "parameters"),
    ("arguments", "parameters"),
    ("id", "confirmation_id"),
    ("task_id", "id"),
    ("item", "title"),
    ("due_date", "due"),
    ("query", "text"),
    ("event_id", "id"),
    ("summary", "title"),
    ("place", "location"),
    ("description", "notes"),
    ("rrule", "recurrence"),
    ("colour", "color"),
    ("rgb_color", "color"),
    ("entity_id", "name"),
    ("id", "name"),
    ("brightness_pct", "brightness"),
    ("color_temp_kelvin", "kelvin"),
    ("hvac_mode", "mode"),
];

/// Drops blanks, unwraps lists of one, and reads numbers from text. An argument that the tool does
/// not have is refused: to ignore it would be to do something else than was asked.
pub(super) fn tidy(schema: &Arguments, arguments: Arguments) -> Result<Arguments, Refusal> {
    let mut tidied = Arguments::new();
    for (typed, value) in arguments {
        let (mut items, known) = (Vec::new(), property(schema, &typed));
        let is_prose = known.as_ref().is_ok_and(|(_, it)| it.get("maxLength").is_some());
        if let Ok((key, property)) = &known
            && holds_objects(property)
        {
            let is_empty = value.as_str().is_some_and(is_blank)
                || ["null", "[]", "{}", "\"{}\"", "\"[]\""].contains(&&*value.to_string());
            if !is_empty && tidied.insert((*key).clone(), value).is_some() {
                return Err(Refusal::invalid(format!("{key} was given twice.")));
            }
            continue;
        }
        match value {
            Value::String(prose)
                if is_prose && !matches!(prose.trim(), "" | "null" | "undefined") =>
            {
                items.push(prose.into());
            }
            value => collect_items(value, true, &mut items),
        }
        if known.as_ref().is_ok_and(|(_, it)| it.get("maxItems").is_some()) {
            items = items.into_iter().filter_map(addressee).collect();
        }
        if items.is_empty() {
            continue;
        }
        let (key, property) = known?;
        let is_target = || self::property(schema, "device_class").is_ok();
        let value = match key.as_str() {
            "name" | "area" | "floor" if items.len() > 1 && is_target() => several(key, items)?,
            "color" if items.len() == 3 && items.iter().all(Value::is_number) => {
                Vec::from_iter(items.iter().map(Value::to_string)).join(",").into()
            }
            _ => shaped(key, property, items)?,
        };
        if tidied.get(key).is_some_and(|other| *other != value) {
            return Err(Refusal::invalid(format!("{key} was given twice, with different values.")));
        }
        tidied.insert(key.clone(), value);
    }
    Ok(tidied)
}

/// The argument that is meant, and its schema.
pub(super) fn property<'a>(
    schema: &'a Arguments,
    typed: &str,
) -> Result<(&'a String, &'a Value), Refusal> {
    let properties = schema.get("properties").and_then(Value::as_object);
    let synonyms = SYNONYMS.iter().filter(|(other, _)| *other == typed).map(|(_, key)| *key);
    [typed].into_iter().chain(synonyms).find_map(|key| properties?.get_key_value(key)).ok_or_else(
        || {
            let known = match text::listed(properties.into_iter().flat_map(Arguments::keys)) {
                known if known.is_empty() => "none".to_owned(),
                known => known,
            };
            let has = |key: &str| properties.is_some_and(|it| it.contains_key(key));
            let forwards = ["forward", "attach", "file"].iter().any(|word| typed.contains(word));
            let hint = if has("start") && typed.to_lowercase().ends_with("zone") {
                ZONED
            } else if has("body") && forwards {
                " Nothing can be forwarded or attached: quote the text in body."
            } else {
                ""
            };
            Refusal::invalid(format!(
                "This tool has no argument {}. It takes {known}.{hint}",
                text::quoted(typed)
            ))
        },
    )
}

/// What models write for "nothing".
pub(super) fn is_blank(typed: &str) -> bool {
    matches!(typed.trim(), "" | "null" | "None" | "undefined")
}

/// `{name, address}`, as reads give a person, becomes `"Name" <address>`. `None` if both are blank.
fn addressee(item: Value) -> Option<Value> {
    let is_plain = |(key, value): (&String, &Value)| {
        matches!(key.as_str(), "name" | "address" | "email")
            && (value.is_string() || value.is_null())
    };
    let Some(person) = item.as_object().filter(|it| it.iter().all(is_plain)) else {
        return Some(item);
    };
    let part = |key: &str| person.get(key)?.as_str().map(str::trim).filter(|it| !is_blank(it));
    match (part("name"), part("address").or(part("email"))) {
        // A sender chose that name, so an odd one is dropped and does not stop the reply.
        (Some(name), Some(address)) if !name.contains(['"', '\\', '@', '<', '>']) => {
            Some(format!("\"{name}\" <{address}>").into())
        }
        (name, address) => address.or(name).map(Value::from),
    }
}

/// The tool reads these itself.
fn holds_objects(property: &Value) -> bool {
    property.get("items").unwrap_or(property).get("type").is_some_and(|kind| kind == "object")
}

pub(super) fn parse<T: DeserializeOwned>(arguments: Arguments) -> Result<T, Refusal> {
    T::deserialize(&arguments).map_err(|error| {
        let said = text::one_line(&error.to_string());
        let is_refused = |value: &str| said.starts_with(&format!("unknown variant `{value}`"));
        let key = arguments.iter().find(|(_, value)| value.as_str().is_some_and(is_refused));
        let words = key.map_or("No such value as".into(), |(key, _)| format!("{key} cannot be"));
        Refusal::invalid(format!("{}.", said.replace("unknown variant", &words)))
    })
}

/// The values that are not blank, out of any lists and lists written as text. Text within such
/// text stays as it is: each parse would start the nesting limit afresh.
fn collect_items(value: Value, may_parse: bool, items: &mut Vec<Value>) {
    match value {
        Value::Null => {}
        Value::Array(list) => {
            list.into_iter().for_each(|item| collect_items(item, may_parse, items))
        }
        Value::String(typed) => match typed.trim() {
            typed if is_blank(typed) => {}
            typed => {
                match (may_parse && typed.starts_with('[')).then(|| serde_json::from_str(typed)) {
                    Some(Ok(list)) => collect_items(list, false, items),
                    _ => items.push(typed.into()),
                }
            }
        },
        value => items.push(value),
    }
}

fn shaped(key: &str, property: &Value, mut items: Vec<Value>) -> Result<Value, Refusal> {
    let kind = property.get("type").and_then(Value::as_str).unwrap_or_default();
    if kind == "array" {
        let texts =
            items.into_iter().map(|item| as_text(key, item)).collect::<Result<Vec<_>, _>>()?;
        // A list with a limit of its own holds addresses, in which a comma can be part of a name.
        let own_limit = limit(property, "maxItems");
        let most = own_limit.unwrap_or(MAX_ITEMS);
        let words: Vec<_> = texts
            .iter()
            .flat_map(|text| text.split(|c| c == ',' && own_limit.is_none()))
            .map(str::trim)
            .filter(|word| !word.is_empty())
            .collect();
        return match (1..=most).contains(&words.len()) {
            true => Ok(words.into()),
            false => Err(Refusal::invalid(format!("{key} takes 1 to {most} values."))),
        };
    }
    items.dedup();
    let (Some(item), None) = (items.pop(), items.pop()) else {
        return Err(Refusal::invalid(format!(
            "{key} takes one value, not a list. Make one call for each."
        )));
    };
    match (kind, property.get("enum")) {
        ("string", None) => match (item, limit(property, "maxLength")) {
            (Value::String(prose), Some(most)) if prose.chars().count() <= most => Ok(prose.into()),
            (Value::String(_), Some(most)) => {
                Err(Refusal::invalid(format!("{key} is longer than {most} characters.")))
            }
            (item, _) => as_text(key, item).map(Value::from),
        },
        ("boolean", _) => match item.to_string().trim_matches('"').to_lowercase().as_str() {
            "true" | "yes" | "1" => Ok(true.into()),
            "false" | "no" | "0" => Ok(false.into()),
            _ => Err(Refusal::invalid(format!("{key} must be true or false."))),
        },
        ("string", Some(_)) => Ok(match item {
            Value::Bool(on) => if on { "on" } else { "off" }.into(),
            item => text::fold(&as_text(key, item)?).replace(' ', "_").into(),
        }),
        _ => as_number(key, property, item, kind == "integer"),
    }
}

/// Models give a list of names or places, though the schema asks for one.
fn several(key: &str, items: Vec<Value>) -> Result<Value, Refusal> {
    let mut texts =
        items.into_iter().map(|item| as_text(key, item)).collect::<Result<Vec<_>, _>>()?;
    if texts.iter().all(|text| Some(text) == texts.first()) {
        texts.truncate(1);
    }
    as_text(key, texts.join(Target::NEXT).into()).map(Value::from)
}

fn limit(property: &Value, name: &str) -> Option<usize> {
    property.get(name)?.as_u64()?.try_into().ok()
}

fn as_text(key: &str, item: Value) -> Result<String, Refusal> {
    match item {
        Value::String(text) if text.len() <= MAX_TEXT => Ok(text),
        Value::String(_) => {
            Err(Refusal::invalid(format!("{key} is longer than {MAX_TEXT} bytes.")))
        }
        Value::Number(number) => Ok(number.to_string()),
        _ if matches!(key, "start" | "end") => {
            Err(Refusal::invalid(format!("{key} must be text.{ZONED}")))
        }
        _ => Err(Refusal::invalid(format!("{key} must be text."))),
    }
}

fn as_number(key: &str, property: &Value, item: Value, whole: bool) -> Result<Value, Refusal> {
    let typed =
        as_text(key, item).map_err(|_| Refusal::invalid(format!("{key} must be a number.")))?;
    let digits = if whole { typed.trim_end_matches(['%', 'K']) } else { &typed };
    let Some(number) = text::number(digits) else {
        // A fraction may be a temperature with its unit, which its own type reads.
        return if whole {
            Err(Refusal::invalid(format!("{key} must be a number, not {}.", text::quoted(&typed))))
        } else {
            Ok(typed.into())
        };
    };
    let bound = |name| property.get(name).and_then(Value::as_f64).unwrap_or_default();
    let (min, max) = (bound("minimum"), bound("maximum"));
    if !(min..=max).contains(&number) {
        return Err(Refusal::new(
            Code::OutOfRange,
            format!("{key} must be from {min} to {max}, not {}.", text::quoted(&typed)),
        ));
    }
    if whole && max == 100.0 && typed.starts_with('+') {
        return Err(Refusal::invalid(format!(
            "{key} is a level, not a change. Read the present one, and give the new one."
        )));
    }
    if whole && max == 100.0 && number > 0.0 && number < 1.0 {
        return Err(Refusal::invalid(format!(
            "{key} is in percent, so {number} is unclear. For half, give 50."
        )));
    }
    Ok(if whole { (number.round() as i64).into() } else { number.into() })
}
