//! An agent's settings as a form, and back.

use std::collections::BTreeSet;

use super::fields::Fields;
use super::page::{Choice, choices};
use super::visit::Managing;
use crate::config::{AgentSettings, Permit, Satellites};
use crate::model::{Realm, Refusal, Shelf, text, wire_name};

pub struct Preset {
    pub scope: &'static str,
    pub title: &'static str,
    pub hint: &'static str,
    realm: Option<Realm>,
}

static PRESETS: [Preset; 4] = [
    Preset {
        scope: "home",
        title: "The home",
        hint: "Reads devices, and asks before each change.",
        realm: None,
    },
    Preset {
        scope: "home:read",
        title: "Look only",
        hint: "Reads devices, and cannot ask for a change.",
        realm: None,
    },
    Preset {
        scope: "family",
        title: "Family",
        hint: "The home, and the family's calendars and mail.",
        realm: Some(Realm::Family),
    },
    Preset {
        scope: "work",
        title: "Work",
        hint: "The home, and the work calendars and mail.",
        realm: Some(Realm::Work),
    },
];

pub struct AgentForm {
    pub settings: AgentSettings,
    pub presets: Vec<&'static Preset>,
    /// Empty if the scopes are no preset.
    pub preset: &'static str,
    pub other_scopes: String,
    pub areas: Vec<Choice>,
    pub labels: Vec<Choice>,
    pub satellites: Vec<Choice>,
}

impl AgentForm {
    pub fn of(visit: &Managing, settings: &AgentSettings) -> Self {
        let may_give = |preset: &&Preset| {
            preset.realm.is_none_or(|realm| visit.realms_to_hand_on().contains(&realm))
        };
        let presets: Vec<_> = PRESETS.iter().filter(may_give).collect();
        let scopes = settings.scopes.iter().map(Permit::as_str).collect::<Vec<_>>().join(", ");
        let preset = presets.iter().map(|preset| preset.scope).find(|&scope| scope == scopes);
        let any = (Satellites::ALL.to_owned(), "Any speaker".to_owned());
        let satellites =
            choices([any].into_iter().chain(visit.panel.satellites()), &settings.satellites.0);

        let view = visit.panel.mirror().view(&visit.scope);
        let (mut areas, mut labels) = (BTreeSet::new(), BTreeSet::new());
        for device in view.devices() {
            areas.extend(device.area_name());
            labels.extend(device.labels.iter().map(|label| &*label.name));
        }
        // A name that folds to nothing cannot be matched, so it is not offered.
        let offer = |names: BTreeSet<&str>, chosen| {
            let usable = names.into_iter().filter(|name| !text::fold(name).is_empty());
            choices(usable.map(|name| (name.trim().to_owned(), name.to_owned())), chosen)
        };
        Self {
            settings: settings.clone(),
            presets,
            preset: preset.unwrap_or_default(),
            other_scopes: if preset.is_some() { String::new() } else { scopes },
            areas: offer(areas, &settings.areas),
            labels: offer(labels, &settings.labels),
            satellites,
        }
    }

    pub fn voice_approves(&self, shelf: &str) -> bool {
        self.settings.voice_approves.iter().any(|allowed| wire_name(allowed) == shelf)
    }

    pub fn is_narrowed(&self) -> bool {
        let AgentSettings { areas, labels, devices, grants, .. } = &self.settings;
        [areas, labels, devices, grants].iter().any(|list| !list.is_empty())
    }
}

/// What the form starts from.
pub fn new_agent(for_assist: bool) -> AgentSettings {
    AgentSettings {
        name: if for_assist { "assist".into() } else { String::new() },
        scopes: "home".parse().into_iter().collect(),
        token_in_url: for_assist,
        satellites: Satellites(for_assist.then(|| Satellites::ALL.into()).into_iter().collect()),
        ..AgentSettings::default()
    }
}

/// Gives all that could be read, to fill the form again, and the first fault.
pub fn read(fields: &Fields, old: Option<&AgentSettings>) -> (AgentSettings, Result<(), Refusal>) {
    let mut faults = Vec::new();
    let typed = if fields.has("preset") { fields.all("preset") } else { fields.words("scopes") };
    let scopes = typed
        .iter()
        .filter_map(|scope| scope.parse().map_err(|fault| faults.push(fault)).ok())
        .collect();
    let address = |typed: &String| {
        let fault = |_| faults.push(format!("{} is not an IP address.", text::quoted(typed)));
        typed.parse().map_err(fault).ok()
    };
    let only_from = fields.words("only_from").iter().filter_map(address).collect();
    let base = old.cloned().unwrap_or_else(|| AgentSettings {
        name: fields.text("name").into(),
        ..Default::default()
    });
    let calls_per_minute = match fields.optional("calls_per_minute").map(|typed| typed.parse()) {
        Some(Ok(calls)) => calls,
        unread => {
            faults.extend(
                unread.map(|_| "Calls a minute is a whole number, or 0 for no limit.".to_owned()),
            );
            base.calls_per_minute
        }
    };
    let settings = AgentSettings {
        scopes,
        calls_per_minute,
        only_from,
        token_in_url: fields.has("token_in_url"),
        voice_approves: Shelf::ALL
            .into_iter()
            .filter(|it| fields.has(&format!("voice_{}", wire_name(it))))
            .collect(),
        client_prompt: fields.has("client_prompt"),
        satellites: Satellites(fields.all("satellites")),
        areas: fields.all("areas"),
        labels: fields.all("labels"),
        devices: fields.words("devices"),
        grants: fields.words("grants"),
        ..base
    };
    (settings, faults.into_iter().next().map_or(Ok(()), |fault| Err(Refusal::invalid(fault))))
}
