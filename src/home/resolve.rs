//! From the words of a request to devices, and the question to ask when they fit several.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::View;
use super::index::Slot;
use super::names::{self, Certainty, Found, Purpose};
use crate::model::{Code, Device, Refusal, text};

const MAX_LISTED: usize = 32;

/// Every part that is given must hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Target {
    /// Name, alias or id
    pub name: Option<String>,
    pub area: Option<String>,
    pub floor: Option<String>,
    /// Such as light, switch, cover, lock, climate, sensor
    pub domain: Vec<String>,
    /// Such as blind, garage, temperature
    pub device_class: Vec<String>,
}

impl Target {
    /// Stands between the items of a list that was given as a name, an area or a floor.
    pub const NEXT: &str = "\u{1f}";

    pub fn thermostats() -> Self {
        Self { domain: vec!["climate".into()], ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.name.is_none() && self.area.is_none() && self.floor.is_none() && !self.names_a_type()
    }

    pub(super) fn names_a_type(&self) -> bool {
        !self.domain.is_empty() || !self.device_class.is_empty()
    }

    pub(super) fn lists_names(&self) -> bool {
        self.name.as_deref().is_some_and(|name| name.contains(Self::NEXT))
    }

    /// One target for each item of its lists. A single name or place goes with every item.
    fn each(&self) -> Result<Vec<Self>, Refusal> {
        let lists = [&self.name, &self.area, &self.floor]
            .map(|part| part.iter().flat_map(|list| list.split(Self::NEXT)).collect::<Vec<_>>());
        let count = lists.iter().map(Vec::len).max().unwrap_or_default();
        if count > MAX_LISTED {
            let message = format!("name, area and floor take at most {MAX_LISTED} values.");
            return Err(Refusal::invalid(message));
        }
        if lists.iter().any(|list| list.len() > 1 && list.len() < count) {
            return Err(Refusal::invalid(
                "The lists of names and places differ in length. Make one call for each device.",
            ));
        }
        let target = |at: usize| {
            let [name, area, floor] =
                lists.each_ref().map(|list| list.get(at).or(list.first()).map(|&it| it.to_owned()));
            Self { name, area, floor, ..self.clone() }
        };
        Ok((0..count).map(target).collect())
    }
}

impl Found<'_> {
    /// For a read, which has no preview: what a target that was not exact was taken to mean.
    pub fn note(&self) -> Option<String> {
        const SHOWN: usize = 3;
        if self.certainty == Certainty::Exact || self.devices.is_empty() {
            return None;
        }
        let shown = self.devices.iter().take(SHOWN).map(|device| text::quoted(&device.name));
        let more = self.devices.len().checked_sub(SHOWN).filter(|&more| more > 0);
        let names = text::listed(shown.chain(more.map(|more| format!("{more} more"))));
        Some(format!("Not an exact match. It was understood as {names}."))
    }
}

impl View<'_> {
    /// All that fits. A name or place that is not known is an error; a type that nothing has is an
    /// empty list.
    pub fn find_all(&self, target: &Target) -> Result<Found<'_>, Refusal> {
        self.resolve(target, Purpose::List)
    }

    /// What a read is about. A lock and its door sensor may share a name, and both are wanted. For
    /// two lamps, it asks.
    pub fn find_meant(&self, target: &Target) -> Result<Found<'_>, Refusal> {
        self.resolve_some(target, Purpose::Read)
    }

    pub fn find(&self, target: &Target) -> Result<Vec<&Device>, Refusal> {
        Ok(self.find_all(target)?.devices)
    }

    pub fn find_some(&self, target: &Target) -> Result<Vec<&Device>, Refusal> {
        Ok(self.find_meant(target)?.devices)
    }

    /// For requests that must be about something.
    pub(super) fn resolve_some<'a>(
        &'a self,
        target: &Target,
        purpose: Purpose<'a>,
    ) -> Result<Found<'a>, Refusal> {
        if target.is_empty() {
            return Err(Refusal::invalid(
                "Say which device: give name, area, floor, domain or device_class.",
            ));
        }
        let found = self.resolve(target, purpose)?;
        if found.devices.is_empty() {
            return Err(self.miss("No device fits this. list_devices shows what there is.".into()));
        }
        Ok(found)
    }

    fn resolve<'a>(&'a self, target: &Target, purpose: Purpose<'a>) -> Result<Found<'a>, Refusal> {
        let mut parts = [&target.name, &target.area, &target.floor].into_iter().flatten();
        if !parts.any(|part| part.contains(Target::NEXT)) {
            return one_reading(names::resolve(self, target, purpose)?, purpose);
        }
        let mut all =
            Found { devices: Vec::new(), are_all_meant: true, certainty: Certainty::Exact };
        for target in target.each()? {
            let found = self.resolve(&target, purpose)?;
            all.devices.extend(found.devices);
            all.certainty = all.certainty.min(found.certainty);
        }
        all.devices.sort_unstable_by_key(|device| &device.id);
        all.devices.dedup_by_key(|device| &device.id);
        Ok(all)
    }

    /// Home Assistant shows a model "Name, alias", and models send that back.
    pub(super) fn called_by_all(&self, name: &str) -> Result<Vec<&Device>, Refusal> {
        let whole = self.called(name);
        if !whole.is_empty() || !name.contains(',') {
            return Ok(whole);
        }
        let parts = name.split(',').filter(|part| !part.trim().is_empty());
        let parts: Vec<_> = parts.map(|part| self.called(part)).collect();
        let in_all = |device: &&Device| {
            parts.iter().all(|part| part.iter().any(|other| other.id == device.id))
        };
        let shared: Vec<_> = parts.first().into_iter().flatten().copied().filter(in_all).collect();
        if shared.is_empty() && parts.len() > 1 && parts.iter().all(|part| !part.is_empty()) {
            let message = "These are the names of different devices. Make one call for each.";
            return Err(Refusal::new(Code::Ambiguous, message).with_candidates(parts.concat()));
        }
        Ok(shared)
    }

    /// By id, name, alias or nickname, exactly.
    pub(super) fn called(&self, name: &str) -> Vec<&Device> {
        let typed = name.trim().to_lowercase();
        if let Some(device) = self.device(&typed) {
            return vec![device];
        }
        let mut found = self.in_slots(self.house.index.names.get(&text::fold(name)));
        // "Bär" and "Bar" fold alike. Typed exactly, each means itself.
        let exact = |device: &&Device| device.names().any(|own| own.to_lowercase() == typed);
        if found.len() > 1 && found.iter().any(exact) {
            found.retain(exact);
        }
        // A nickname picks among namesakes, but never takes a name from its device.
        if found.len() != 1 {
            let key = text::fold(name);
            let mut nicknamed = self.nicknames();
            nicknamed.retain(|(nickname, device)| {
                text::fold(nickname) == key
                    && (found.is_empty() || found.iter().any(|other| other.id == device.id))
            });
            if !nicknamed.is_empty() {
                found = nicknamed.into_iter().map(|(_, device)| device).collect();
            }
        }
        found
    }

    fn in_slots(&self, slots: &[Slot]) -> Vec<&Device> {
        let mut found: Vec<_> = slots.iter().filter_map(|&slot| self.at(slot)).collect();
        found.sort_unstable_by_key(|device| &device.id);
        found
    }

    /// "Nothing found", unless the truth is "could not look".
    pub fn miss(&self, message: String) -> Refusal {
        let freshness = self.freshness();
        let outages = freshness.warnings.join(" ");
        match (freshness.partial, freshness.stale) {
            (true, _) => Refusal::new(
                Code::SourceUnavailable,
                format!("Could not look. {outages} Try again later."),
            ),
            (false, true) => Refusal::new(Code::NotFound, format!("{message} {outages}")),
            (false, false) => Refusal::new(Code::NotFound, message),
        }
    }
}

fn one_reading<'a>(found: Found<'a>, purpose: Purpose) -> Result<Found<'a>, Refusal> {
    let mut domains = HashSet::new();
    let is_settled = found.are_all_meant
        || found.devices.len() <= 1
        || match purpose {
            Purpose::List => true,
            Purpose::Read => found.devices.iter().all(|device| domains.insert(device.domain())),
            // Why none of them can do it is the better answer.
            Purpose::Write(wish) => !found.devices.iter().any(|device| wish.suits(device.kind())),
        };
    let question = match found.certainty {
        _ if is_settled => return Ok(found),
        Certainty::Exact => "Several devices have this name.",
        Certainty::Clear | Certainty::Loose => "Several devices fit this.",
    };
    let message = format!("{question} Ask the user which is meant, then give its id.");
    Err(Refusal::new(Code::Ambiguous, message).with_candidates(found.devices))
}
