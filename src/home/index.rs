//! Finds devices by folded name, place or word, so that a read does not grow with the house.

use std::collections::HashMap;

use super::names::words;
use crate::model::{Device, Kind, Named, text};

/// A device's place in the mirror.
pub(super) type Slot = u32;

#[derive(Default)]
pub(super) struct Index {
    /// Names and aliases.
    pub names: Postings,
    /// The words of a device's names, and of its area's and floor's.
    pub words: Words,
    pub areas: Postings,
    pub floors: Postings,
    /// By a switch's id: the locks, covers and the like that are made from it, and its groups.
    pub wrappers: Postings,
}

impl Index {
    pub fn replace(&mut self, slot: Slot, old: Option<&Device>, new: Option<&Device>) {
        if let (Some(old), Some(new)) = (old, new)
            && (&old.name, &old.aliases, &old.area) == (&new.name, &new.aliases, &new.area)
            && old.members() == new.members()
        {
            return;
        }
        if let Some(old) = old {
            self.for_each_key(old, |postings, key| postings.remove(key, slot));
            words_of(old).for_each(|word| self.words.remove(&word, slot));
        }
        if let Some(new) = new {
            self.for_each_key(new, |postings, key| postings.add(key, slot));
            words_of(new).for_each(|word| self.words.add(&word, slot));
        }
    }

    fn for_each_key(&mut self, device: &Device, mut visit: impl FnMut(&mut Postings, &str)) {
        device.names().for_each(|name| visit(&mut self.names, &text::fold(name)));
        if !matches!(device.kind(), Kind::Scene | Kind::Script | Kind::ReadOnly) {
            let switches =
                device.members().iter().filter(|member| Kind::of(&member.id) == Kind::Switch);
            switches.for_each(|switch| visit(&mut self.wrappers, &switch.id));
        }
        let area = device.area.as_ref().map(|area| &area.named);
        area.into_iter().flat_map(Named::keys).for_each(|key| visit(&mut self.areas, key));
        device
            .floor()
            .into_iter()
            .flat_map(Named::keys)
            .for_each(|key| visit(&mut self.floors, key));
    }
}

/// A word in another script is also listed by its sound.
fn words_of(device: &Device) -> impl Iterator<Item = String> {
    let places = device.area.iter().map(|area| &area.named).chain(device.floor());
    let places = places.flat_map(|place| {
        let others = place.keys().iter().filter(|key| *key != place.key());
        others.map(String::as_str).chain([&*place.name]).flat_map(words::split)
    });
    let all = device.names().flat_map(|name| words::split_name(name, device)).chain(places);
    all.flat_map(|word| (!word.is_ascii()).then(|| words::sound(&word)).into_iter().chain([word]))
}

/// Postings by first letter, which no ending or forgiven slip changes.
#[derive(Default)]
pub(super) struct Words(HashMap<char, Postings>);

impl Words {
    pub fn get(&self, word: &str) -> &[Slot] {
        self.0.get(&words::initial(word)).map_or(&[], |postings| postings.get(word))
    }

    /// The words that could be forms of this one.
    pub fn akin(&self, word: &str) -> impl Iterator<Item = (&str, &[Slot])> {
        self.0.get(&words::initial(word)).into_iter().flat_map(Postings::iter)
    }

    fn add(&mut self, word: &str, slot: Slot) {
        self.0.entry(words::initial(word)).or_default().add(word, slot);
    }

    fn remove(&mut self, word: &str, slot: Slot) {
        self.0.entry(words::initial(word)).or_default().remove(word, slot);
    }
}

/// For each key, its slots in order and without repeats.
#[derive(Default)]
pub(super) struct Postings(HashMap<Box<str>, Vec<Slot>>);

impl Postings {
    pub fn get(&self, key: &str) -> &[Slot] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[Slot])> {
        self.0.iter().map(|(key, slots)| (&**key, slots.as_slice()))
    }

    fn add(&mut self, key: &str, slot: Slot) {
        match self.0.get_mut(key) {
            Some(slots) => {
                if let Err(at) = slots.binary_search(&slot) {
                    slots.insert(at, slot);
                }
            }
            None if key.is_empty() => {}
            None => drop(self.0.insert(key.into(), vec![slot])),
        }
    }

    fn remove(&mut self, key: &str, slot: Slot) {
        let Some(slots) = self.0.get_mut(key) else { return };
        if let Ok(at) = slots.binary_search(&slot) {
            slots.remove(at);
        }
        if slots.is_empty() {
            self.0.remove(key);
        }
    }
}
