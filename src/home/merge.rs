//! One physical device is one entry, whichever sources see it, and is merged before any scope is
//! checked. The hub names it and takes its writes. Only while the hub is known to be down does a
//! direct source give its state and take its writes, still under the hub's name and exposure.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::Health;
use super::house::{Entry, House};
use super::links::{Face, Links};
use crate::model::{Device, DeviceId};

#[derive(Default)]
pub(super) struct Merge {
    pub links: Links,
    /// Whether `links` has changed since this was last cleared.
    pub relinked: bool,
    /// The hub's own version of each device that could have a twin.
    hub: HashMap<DeviceId, Entry>,
    /// Every device of a direct source, as that source gave it.
    pub direct: HashMap<DeviceId, Entry>,
    /// Direct devices by entity key.
    by_key: HashMap<String, DeviceId>,
    /// Direct groups and scenes, whose members' ids change with the links.
    holders: HashSet<DeviceId>,
    /// For each direct device that has a face, the hub's id; and the other way round.
    hub_ids: HashMap<DeviceId, DeviceId>,
    pub own_ids: HashMap<DeviceId, DeviceId>,
}

impl Merge {
    /// The versions that sources gave, of which some are not shown as they are.
    pub fn unshown(&self) -> impl Iterator<Item = &Entry> {
        self.hub.values().chain(self.direct.values())
    }
}

impl House {
    pub fn put_from_hub(&mut self, entry: Entry) {
        let id = entry.device.id.clone();
        let Some(key) = entity_keys(&entry.device).first().cloned() else {
            return self.show(entry);
        };
        let face = Face::of(&entry.device);
        self.merge.hub.insert(id.clone(), entry);
        if self.merge.links.faces.get(&key) != Some(&face) {
            self.merge.links.faces.insert(key.clone(), face);
            self.relink(&key);
        }
        self.place_linked(&id);
    }

    pub fn remove_from_hub(&mut self, id: &DeviceId) {
        let key =
            self.merge.hub.remove(id).and_then(|entry| entity_keys(&entry.device).first().cloned());
        // After a rename the key already has its new face.
        if let Some(key) =
            key.filter(|key| self.merge.links.faces.get(key).is_some_and(|face| face.id == *id))
        {
            self.unlink(key);
        }
        self.hide(id);
    }

    /// Forgets the stored faces of devices that the hub no longer has.
    pub fn retain_faces(&mut self, keep: impl Fn(&DeviceId) -> bool) {
        let faces = self.merge.links.faces.iter();
        let gone: Vec<_> =
            faces.filter(|(_, face)| !keep(&face.id)).map(|(key, _)| key.clone()).collect();
        gone.into_iter().for_each(|key| self.unlink(key));
    }

    pub fn set_claimed(&mut self, claimed: BTreeSet<String>) {
        if self.merge.links.claimed != claimed {
            (self.merge.links.claimed, self.merge.relinked) = (claimed, true);
            self.place_all();
        }
    }

    pub fn put_direct(&mut self, entry: Entry) {
        let (id, device) = (entry.device.id.clone(), entry.device.clone());
        let old = self.merge.direct.insert(id.clone(), entry).map(|old| old.device);
        let is_new = old.as_ref().is_none_or(|old| old.identity != device.identity);
        if is_new {
            old.iter().for_each(|old| self.forget_keys(old));
            self.merge
                .by_key
                .extend(entity_keys(&device).iter().map(|key| (key.clone(), id.clone())));
        }
        if device.contents.is_some() {
            self.merge.holders.insert(id.clone());
        }
        self.place(&id);
        if is_new && self.merge.hub_ids.contains_key(&id) {
            self.place_holders();
        }
    }

    pub fn remove_direct(&mut self, id: &DeviceId) {
        let Some(old) = self.merge.direct.remove(id) else { return };
        self.forget_keys(&old.device);
        self.merge.holders.remove(id);
        self.place(id);
    }

    /// Decides every direct device's entry afresh.
    pub fn place_all(&mut self) {
        let ids: Vec<_> = self.merge.direct.keys().cloned().collect();
        ids.iter().for_each(|id| self.place(id));
        self.place_holders();
    }

    fn place_holders(&mut self) {
        self.merge.holders.clone().iter().for_each(|id| self.place(id));
    }

    /// The key stays claimed until the hub says what became of it: it may only have been disabled.
    fn unlink(&mut self, key: String) {
        self.merge.links.faces.remove(&key);
        self.merge.links.claimed.insert(key.clone());
        self.relink(&key);
    }

    fn relink(&mut self, key: &str) {
        self.merge.relinked = true;
        if let Some(twin) = self.merge.by_key.get(key).cloned() {
            self.place(&twin);
            self.place_holders();
        }
    }

    fn forget_keys(&mut self, device: &Device) {
        for key in entity_keys(device) {
            if self.merge.by_key.get(key) == Some(&device.id) {
                self.merge.by_key.remove(key);
            }
        }
    }

    /// Shows a direct device under the hub's id, under its own, or not at all.
    fn place(&mut self, own: &DeviceId) {
        let entry = self.merge.direct.get(own).cloned();
        let hub_id =
            entry.as_ref().and_then(|entry| self.face(&entry.device)).map(|face| face.id.clone());
        if let Some(former) =
            self.merge.hub_ids.get(own).cloned().filter(|former| Some(former) != hub_id.as_ref())
        {
            self.merge.hub_ids.remove(own);
            self.merge.own_ids.remove(&former);
            self.place_linked(&former);
        }
        // Should the hub have a device with this very id, it keeps it.
        let is_free = self.entry(own).is_none_or(|shown| self.is_direct(shown.source));
        match entry.filter(|entry| hub_id.is_none() && !self.is_claimed(&entry.device)) {
            _ if !is_free => {}
            Some(entry) => self.show(self.with_shown_members(entry)),
            None => self.hide(own),
        }
        if let Some(hub_id) = hub_id {
            self.merge.hub_ids.insert(own.clone(), hub_id.clone());
            self.merge.own_ids.insert(hub_id.clone(), own.clone());
            self.place_linked(&hub_id);
        }
    }

    fn place_linked(&mut self, id: &DeviceId) {
        let of_hub = self.merge.hub.get(id).cloned();
        let twin = self.merge.own_ids.get(id).and_then(|own| self.merge.direct.get(own));
        let stands_in = |twin: &&Entry| {
            matches!(self.hub_health(), Some(Health::Down(_)))
                && (of_hub.is_none() || self.outage(twin).is_none())
        };
        let of_twin = twin.filter(stands_in).and_then(|twin| {
            let Entry { device, source } = self.with_shown_members(twin.clone());
            Some(Entry {
                device: Arc::new(self.face(&twin.device)?.on(Arc::unwrap_or_clone(device))),
                source,
            })
        });
        match of_twin.or(of_hub) {
            Some(entry) => self.show(entry),
            None => self.hide(id),
        }
    }

    fn face(&self, device: &Device) -> Option<&Face> {
        entity_keys(device).iter().find_map(|key| self.merge.links.faces.get(key))
    }

    /// Whether the hub knows it, or may be about to say so, without giving it a face.
    fn is_claimed(&self, device: &Device) -> bool {
        self.hub_health() == Some(&Health::Connecting)
            || device
                .identity
                .iter()
                .flat_map(|identity| identity.keys())
                .any(|key| self.merge.links.claimed.contains(key))
    }

    fn with_shown_members(&self, mut entry: Entry) -> Entry {
        if entry.device.contents.is_some() {
            for member in Arc::make_mut(&mut entry.device)
                .contents
                .iter_mut()
                .flat_map(|contents| &mut contents.members)
            {
                member.id = self.merge.hub_ids.get(&member.id).unwrap_or(&member.id).clone();
            }
        }
        entry
    }
}

fn entity_keys(device: &Device) -> &[String] {
    device.identity.as_ref().map_or(&[], |identity| &identity.entities)
}
