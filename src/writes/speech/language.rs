//! The phrases of one language, from its data file.

use std::collections::BTreeMap;

use serde::Deserialize;

const ENGLISH: &str = include_str!("en.toml");

pub(super) const FILES: [(&str, &str); 6] = [
    ("en", ENGLISH),
    ("de", include_str!("de.toml")),
    ("nl", include_str!("nl.toml")),
    ("fr", include_str!("fr.toml")),
    ("es", include_str!("es.toml")),
    ("it", include_str!("it.toml")),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Language {
    /// Sentence templates. Only a whole answer that matches one counts.
    pub yes: Vec<String>,
    pub no: Vec<String>,
    pub(super) phrases: BTreeMap<String, String>,
}

impl Language {
    /// `tag` is such as `de` or `en-GB`. A language without a file gets English, in which only the
    /// word "yes" then approves: the other English answers could be something else in that language.
    pub fn of(tag: &str) -> Self {
        let code = tag.split(['-', '_']).next().unwrap_or_default();
        let parse = |file| toml::from_str::<Self>(file).expect("a test parses every file");
        match FILES.iter().find(|(known, _)| known.eq_ignore_ascii_case(code)) {
            Some((_, file)) => parse(file),
            None => Self { yes: vec!["yes [please]".into()], ..parse(ENGLISH) },
        }
    }

    /// Fills a phrase's `{slots}` in one pass, so that braces in a device's name stay text.
    pub(super) fn say(&self, key: &str, slots: &[(&str, &str)]) -> Option<String> {
        let mut parts = self.phrases.get(key)?.split('{');
        let mut said = parts.next()?.to_owned();
        for part in parts {
            let (slot, rest) = part.split_once('}')?;
            said += slots.iter().find(|(name, _)| *name == slot)?.1;
            said += rest;
        }
        Some(said)
    }

    /// "a, b and c", with the phrase `last_joint` before the last.
    pub(super) fn list(&self, last_joint: &str, items: &[impl AsRef<str>]) -> Option<String> {
        let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
        match items.split_last()? {
            (only, []) => Some((*only).to_owned()),
            (last, rest) => self.say(last_joint, &[("it", &rest.join(", ")), ("last", last)]),
        }
    }

    pub(super) fn number(&self, number: f64) -> Option<String> {
        Some(number.to_string().replace('.', self.phrases.get("decimal_mark")?))
    }
}
