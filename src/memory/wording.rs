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
    let changed = removed.iter().filter(|old| old.meaning != new.meaning);
    preview.warnings.extend(changed.map(|old| format!("This replaces {}.", old.meaning)));
    preview
}

pub(super) fn spoken(memory: &Memory, is_added: bool, is_like_room: bool) -> Phrase {
    let it = ("it", memory.meaning.to_string());
    let value = |number: f64| ("value", number.to_string());
    let (key, mut slots) = match memory.meaning {
        Meaning::Calendar { .. } if is_added => ("remember_calendar", vec![it]),
        Meaning::Calendar { .. } => ("forget_calendar", Vec::new()),
        _ if !is_added => ("forget", Vec::new()),
        Meaning::Amount(Amount::Degrees(degrees, unit)) => {
            let unit = if unit == Unit::Celsius { "Celsius" } else { "Fahrenheit" };
            ("remember_degrees", vec![value(degrees), ("unit", unit.into())])
        }
        Meaning::Amount(Amount::Percent(it)) => ("remember_percent", vec![value(it.into())]),
        Meaning::Amount(Amount::Kelvin(it)) => ("remember_kelvin", vec![value(it.into())]),
        _ if is_like_room => ("remember_device", vec![it]),
        _ => ("remember", vec![it]),
    };
    slots.push(("name", memory.name.clone()));
    Phrase { key, slots }
}
