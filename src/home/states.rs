//! States as people ask for them. A window sensor that is "on" is open, and a TV that plays is on.

use std::collections::BTreeSet;

use super::attention::{Concern, has_low_battery};
use crate::model::{Device, Kind, text};

const MAX_NAMED: usize = 10;
const DETECTED: (&str, &str) = ("detected", "clear");

pub struct StateFilter<'a> {
    typed: &'a str,
    word: String,
}

impl<'a> StateFilter<'a> {
    pub fn new(typed: &'a str) -> Self {
        Self { typed, word: text::fold(typed).replace(' ', "_") }
    }

    /// Keeps those that fit. Gives a warning where that alone would pass for a plain no.
    pub fn apply(&self, devices: &mut Vec<&Device>) -> Option<String> {
        let (fitting, others): (Vec<&Device>, Vec<&Device>) =
            devices.iter().copied().partition(|it| self.fits(it));
        *devices = fitting;
        let named = |words: BTreeSet<&str>| {
            let more = words.len().checked_sub(MAX_NAMED).filter(|&more| more > 0);
            let shown = words.into_iter().take(MAX_NAMED).map(text::quoted);
            text::listed(shown.chain(more.map(|more| format!("{more} more"))))
        };
        let typed = text::quoted(self.typed);
        let unsure =
            named(others.iter().filter(|it| self.may_fit(it)).map(|it| &*it.name).collect());
        if !unsure.is_empty() {
            return Some(format!("No state is known of {unsure}, which may be {typed} too."));
        }
        // A reading or a time is no state that anyone filters by.
        let states =
            others.iter().map(|it| &*it.state).filter(|it| it.starts_with(char::is_alphabetic));
        let states = if devices.is_empty() { named(states.collect()) } else { String::new() };
        (!states.is_empty()).then(|| format!("None is {typed}. The states here are {states}."))
    }

    fn fits(&self, device: &Device) -> bool {
        let (word, state) = (self.word.as_str(), &*device.state);
        if state == word || state.eq_ignore_ascii_case(self.typed) {
            return true;
        }
        let has_modes = matches!(device.kind(), Kind::MediaPlayer | Kind::Climate | Kind::Vacuum)
            || device.domain() == "water_heater";
        match (word, device.kind()) {
            ("offline", _) => !device.is_available(),
            _ if is_unknown(device) => false,
            ("low", _) if has_low_battery(device) => true,
            ("unlocked", Kind::Lock) => state != "locked",
            ("open", Kind::Cover | Kind::Valve) => {
                matches!(state, "opening" | "closing" | "stopped")
            }
            ("detected", _) if meaning_of_on(device) == Some("wet") => state == "on",
            ("armed", Kind::Alarm) => state.starts_with("armed"),
            ("on" | "off", _) if has_modes => device.is_on() == (word == "on"),
            _ => meanings(device)
                .is_some_and(|(on, off)| word == if state == "on" { on } else { off }),
        }
    }

    /// Whether it could leave the house open without saying so.
    fn may_fit(&self, device: &Device) -> bool {
        is_unknown(device)
            && match (self.word.as_str(), device.kind()) {
                ("unlocked", Kind::Lock) | ("open", Kind::Cover | Kind::Valve) => true,
                (word, _) => meaning_of_on(device) == Some(word),
            }
    }
}

pub fn meaning_of_on(device: &Device) -> Option<&'static str> {
    meanings(device).map(|(on, _)| on)
}

/// What a binary sensor means by "on" and by "off".
fn meanings(device: &Device) -> Option<(&'static str, &'static str)> {
    match device.class.as_deref().filter(|_| device.domain() == "binary_sensor")? {
        "motion" | "occupancy" | "presence" | "sound" | "vibration" => Some(DETECTED),
        class => match Concern::sensed(class)? {
            Concern::Open => Some(("open", "closed")),
            Concern::Unlocked => Some(("unlocked", "locked")),
            Concern::Leak => Some(("wet", "dry")),
            Concern::LowBattery => Some(("low", "normal")),
            _ => Some(DETECTED),
        },
    }
}

fn is_unknown(device: &Device) -> bool {
    matches!(&*device.state, "unknown" | "unavailable")
}
