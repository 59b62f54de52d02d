//! A change of preferences in words, to be read or heard.

use crate::model::memory::{Amount, Meaning, Memory};
use crate::model::{Phrase, Preview, Realm, Unit, text, wire_name};

/// As the end of a sentence that begins "Remember that".
pub(super) fn fact(memory: &Memory) -> String {
    let (name, meaning) = (text::quoted(&memory.name), &memory.meaning);
    match meaning {
        Meaning::Device { .. } | Meaning::Amount(_) => format!("{name} means {meaning}"),
        Meaning::Address(_) => format!("mail and invitations for {name} go to {meaning}"),
        Meaning::Calendar { .. } => format!("new events go to the calendar {meaning}"),
    }
}

pub(super) fn preview(
    removed: &[Memory],
    added: Option<&Memory>,
    realm: Realm,
    opens: bool,
) -> Preview {
    let mut preview = Preview {
        fields: vec![("For", format!("every agent of the {} realm", wire_name(&realm)))],
        ..Preview::default()
    };
    let Some(new) = added else {
        let facts = text::listed(removed.iter().map(|old| format!("that {}", fact(old))));
        return Preview { headline: format!("Forget {facts}."), ..preview };
    };
    preview.headline = format!("Remember that {}.", fact(new));
    if opens {
        preview.warnings.push(format!(
            "{} can unlock or open your home. Doing so will still need a known person's yes.",
            new.meaning
        ));
    }
    preview.warnings.extend(replaced(removed, new).map(|old| format!("This replaces {old}.")));
    preview
}

fn replaced<'a>(removed: &'a [Memory], new: &'a Memory) -> impl Iterator<Item = &'a Meaning> {
    removed.iter().map(|old| &old.meaning).filter(|old| **old != new.meaning)
}

pub(super) fn spoken(
    removed: &[Memory],
    memory: &Memory,
    is_added: bool,
    is_like_room: bool,
) -> Phrase {
    let ([key, _], mut slots) = phrases(&memory.meaning);
    let key = match memory.meaning {
        Meaning::Calendar { .. } if is_added => "remember_calendar",
        Meaning::Calendar { .. } => "forget_calendar",
        _ if !is_added => "forget",
        _ if is_like_room => "remember_device",
        _ => key,
    };
    slots.retain(|_| is_added);
    slots.push(("name", memory.name.clone()));
    let warning = replaced(removed, memory).next().filter(|_| is_added).map(|old| {
        let ([_, key], slots) = phrases(old);
        Box::new(Phrase { key, slots, warning: None })
    });
    Phrase { key, slots, warning }
}

/// The keys that say a new meaning and a replaced one, and the slots of both.
fn phrases(meaning: &Meaning) -> ([&'static str; 2], Vec<(&'static str, String)>) {
    let value = |number: f64| ("value", number.to_string());
    match *meaning {
        Meaning::Amount(Amount::Degrees(degrees, unit)) => {
            let unit = if unit == Unit::Celsius { "Celsius" } else { "Fahrenheit" };
            (["remember_degrees", "replaces_degrees"], vec![value(degrees), ("unit", unit.into())])
        }
        Meaning::Amount(Amount::Percent(it)) => {
            (["remember_percent", "replaces_percent"], vec![value(it.into())])
        }
        Meaning::Amount(Amount::Kelvin(it)) => {
            (["remember_kelvin", "replaces_kelvin"], vec![value(it.into())])
        }
        _ => (["remember", "replaces"], vec![("it", meaning.to_string())]),
    }
}
