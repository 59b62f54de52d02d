//! Finds devices by folded name, place or word, so that a read does not grow with the house.

use std::collections::HashMap;

use crate::model::{Device, Kind, Named, text};

/// A device's place in the mirror.
pub(super) type Slot = u32;

#[derive(Default)]
pub(super) struct Index {
    /// Names and aliases.
    pub names: Postings,
    /// The words of names and aliases, for suggestions.
    pub words: Postings,
    pub areas: Postings,
    pub floors: Postings,
    /// By a switch's id: the locks, covers and the like that are made from it.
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
        }
        if let Some(new) = new {
            self.for_each_key(new, |postings, key| postings.add(key, slot));
        }
    }

    fn for_each_key(&mut self, device: &Device, mut visit: impl FnMut(&mut Postings, &str)) {
        for name in device.aliases.iter().chain([&device.name]).map(|name| text::fold(name)) {
            visit(&mut self.names, &name);
            name.split(' ').for_each(|word| visit(&mut self.words, word));
        }
        if !matches!(device.kind(), Kind::Switch | Kind::Scene | Kind::Script | Kind::ReadOnly) {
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
