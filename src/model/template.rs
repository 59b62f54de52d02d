//! A named batch with parameters. Templates are stored as JSON, so their field names are a file format.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Realm, text};

const MAX_PARAMETER_NAME: usize = 32;
/// The arguments that say which thing a step is about.
const NAMING: [&str; 9] =
    ["name", "area", "floor", "account", "calendar", "list", "id", "title", "value"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Template {
    pub name: String,
    #[serde(default = "family")]
    pub realm: Realm,
    #[serde(default)]
    pub description: String,
    /// Each has `tool`, and beside it that tool's arguments.
    pub actions: Vec<Map<String, Value>>,
}

fn family() -> Realm {
    Realm::Family
}

/// A stretch of a template's text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// `{name}` or `{name=default}`.
    Parameter {
        name: &'a str,
        default: Option<&'a str>,
    },
}

impl Template {
    /// Each once, in the order of first use, with its default.
    pub fn parameters(&self) -> Vec<(&str, Option<&str>)> {
        let mut found: Vec<(&str, Option<&str>)> = Vec::new();
        for piece in self.actions.iter().flat_map(Map::values).flat_map(texts).flat_map(pieces) {
            let Piece::Parameter { name, default } = piece else { continue };
            match found.iter_mut().find(|(known, _)| text::fold(known) == text::fold(name)) {
                Some((_, known)) => *known = known.or(default),
                None => found.push((name, default)),
            }
        }
        found
    }

    /// Whether both have the same place among the templates.
    pub fn is(&self, realm: Realm, name: &str) -> bool {
        self.realm == realm && text::fold(&self.name) == text::fold(name)
    }

    /// Its name less the parameters in it, folded.
    pub fn plain_name(&self) -> String {
        text::fold(&self.name_with(" "))
    }

    /// Its name with `gap` in place of each parameter.
    pub fn name_with(&self, gap: &str) -> String {
        let words = pieces(&self.name).into_iter().map(|piece| match piece {
            Piece::Text(words) => words,
            Piece::Parameter { .. } => gap,
        });
        words.collect()
    }

    /// The values that make this name into `typed`, as "Anna" makes "running late to {person}"
    /// into "Running late to Anna".
    pub fn values_in(&self, typed: &str) -> Option<Vec<(&str, String)>> {
        let lower = |text: &str| -> Vec<char> {
            text.chars().map(|c| c.to_lowercase().next().unwrap_or(c)).collect()
        };
        let (letters, folded) = (typed.chars().collect::<Vec<_>>(), lower(typed));
        let (mut values, mut open, mut at) = (Vec::new(), None, 0);
        for piece in pieces(&self.name) {
            match piece {
                Piece::Parameter { name, .. } if open.is_none() => open = Some(name),
                Piece::Parameter { .. } => return None,
                Piece::Text(words) => {
                    let (words, rest) = (lower(words), folded.get(at..)?);
                    let skipped = rest.windows(words.len()).position(|it| it == words)?;
                    match open.take() {
                        Some(name) => values.push((name, at..at + skipped)),
                        None if skipped > 0 => return None,
                        None => {}
                    }
                    at += skipped + words.len();
                }
            }
        }
        match open {
            Some(name) => values.push((name, at..letters.len())),
            None if at < letters.len() => return None,
            None => {}
        }
        let value = |(name, range): (_, std::ops::Range<usize>)| {
            let value: String = letters.get(range)?.iter().collect();
            Some((name, value.trim().to_owned())).filter(|(_, value)| !value.is_empty())
        };
        values.into_iter().map(value).collect()
    }

    /// Whether this step, counted from 1, names a thing in words that are no parameter.
    pub fn names_something_in(&self, number: usize) -> bool {
        let step = self.actions.get(number.saturating_sub(1));
        let naming = NAMING.iter().filter_map(|key| step?.get(*key));
        naming.flat_map(texts).flat_map(pieces).any(|piece| matches!(piece, Piece::Text(_)))
    }

    /// One line for each step, with every argument as it is written.
    pub fn steps_in_words(&self) -> Vec<String> {
        let step = |(action, number): (&Map<String, Value>, usize)| {
            let arguments = action.iter().filter(|(key, _)| *key != "tool");
            let arguments: Vec<_> = arguments
                .map(|(key, value)| {
                    format!(
                        "{key} {}",
                        value.as_f64().map_or(value.to_string(), |it| it.to_string())
                    )
                })
                .collect();
            let tool = action.get("tool").and_then(Value::as_str).unwrap_or_default();
            format!("{number}. {tool}: {}", arguments.join(", "))
        };
        self.actions.iter().zip(1..).map(step).collect()
    }
}

/// Models also write `{{name}}`. Braces around anything but a plain name are text.
pub fn pieces(mut rest: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut from) = (Vec::new(), 0);
    while let Some(found) = rest.get(from..).and_then(|it| it.find('{')) {
        let (before, opening) = rest.split_at(from + found);
        // Looking no further than the next opening keeps the work in proportion.
        let inside = |open, close: &str| {
            let from = opening.strip_prefix(open)?;
            let (inside, after) = from.split_at(from.find(['{', '}'])?);
            Some((inside, after.strip_prefix(close)?))
        };
        let read = inside("{{", "}}").or_else(|| inside("{", "}"));
        match read.and_then(|(inside, after)| Some((parameter(inside)?, after))) {
            Some((parameter, after)) => {
                pieces.extend([Piece::Text(before), parameter]);
                (rest, from) = (after, 0);
            }
            None => from += found + 1,
        }
    }
    pieces.push(Piece::Text(rest));
    pieces.retain(|piece| *piece != Piece::Text(""));
    pieces
}

pub fn has_parameters(value: &Value) -> bool {
    texts(value).flat_map(pieces).any(|piece| matches!(piece, Piece::Parameter { .. }))
}

fn parameter(inside: &str) -> Option<Piece<'_>> {
    let (name, default) =
        inside.split_once('=').map_or((inside, None), |(a, b)| (a, Some(b.trim())));
    let name = name.trim();
    let is_plain = name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && name.chars().count() <= MAX_PARAMETER_NAME;
    is_plain.then_some(Piece::Parameter { name, default })
}

/// An argument is a plain value, or a list of them.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_braces_around_a_plain_name_are_a_parameter() {
        let named = |name, default| Piece::Parameter { name, default };
        assert_eq!(
            pieces("{a}{{ b }} {größe=10}{"),
            [
                named("a", None),
                named("b", None),
                Piece::Text(" "),
                named("größe", Some("10")),
                Piece::Text("{")
            ]
        );
        for text in ["{}", "{1}", "{a b}", r#"{"a": 1}"#, "{{", "}{"] {
            assert_eq!(pieces(text), [Piece::Text(text)]);
        }
    }

    #[test]
    fn a_filled_in_name_gives_its_values() {
        let name = "{minutes} late to {person}".into();
        let template =
            Template { name, realm: family(), description: String::new(), actions: vec![] };
        assert_eq!(
            template.values_in("10 Late to İpek Ünal"),
            Some(vec![("minutes", "10".to_owned()), ("person", "İpek Ünal".to_owned())])
        );
        for typed in ["10 late to ", " late to Ann", "10 early to Ann"] {
            assert_eq!(template.values_in(typed), None, "{typed}");
        }
    }
}
