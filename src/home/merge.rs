//! One physical device is one entry, whichever sources see it, and is merged before any scope is
//! checked. The hub names it and takes its writes. Only while the hub is known to be down does a
//! direct source give its state and take its writes, still under the hub's name and exposure.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::Health;
use super::house::{Entry, House};
use super::links::{Face, Links};
use crate::model::{Device, DeviceId, Kind};

#[derive(Default)]
pub(super) struct Merge {
    pub links: Links,
    /// Whether `links` has changed since this was last cleared.
    pub relinked: bool,
    pub locked_out: bool,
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

    /// The entity keys of a device, by the hub's id or its own, whether or not it is shown.
    pub fn keys_of(&self, id: &str) -> impl Iterator<Item = &String> {
        let own = self.own_ids.get(id).map_or(id, |own| own);
        [self.hub.get(id), self.direct.get(own)]
            .into_iter()
            .flatten()
            .flat_map(|entry| entity_keys(&entry.device))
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
            // The id may have passed from one device to another.
            self.unlink_where(|other, known| known.id == id && *other != key);
            self.merge.links.unexposed.remove(&key);
            self.merge.links.faces.insert(key.clone(), face);
            self.remember_marks();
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
    pub fn retain_faces(&mut self) {
        let present: HashSet<_> =
            self.merge.hub.values().flat_map(|entry| entity_keys(&entry.device)).cloned().collect();
        self.unlink_where(|key, _| !present.contains(key));
    }

    fn unlink_where(&mut self, is_gone: impl Fn(&String, &Face) -> bool) {
        let faces = self.merge.links.faces.iter();
        let gone: Vec<_> =
            faces.filter(|(key, face)| is_gone(key, face)).map(|(key, _)| key.clone()).collect();
        gone.into_iter().for_each(|key| self.unlink(key));
    }

    /// The hub calls this whenever it has caught up.
    pub fn set_claimed(&mut self, claimed: BTreeSet<String>) {
        let relays = self
            .index
            .wrappers
            .iter()
            .map(|(id, _)| id)
            .filter(|id| self.is_relay(id))
            .map(str::to_owned)
            .collect();
        let links = &mut self.merge.links;
        if !links.synced || links.claimed != claimed || links.relays != relays {
            (links.synced, links.claimed, links.relays) = (true, claimed, relays);
            self.merge.relinked = true;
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
            self.remember_marks();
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
        if self.merge.links.faces.remove(&key).is_some_and(|face| !face.exposed) {
            self.merge.links.unexposed.insert(key.clone());
        }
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
            if self.merge.own_ids.get(&former) == Some(own) {
                self.merge.own_ids.remove(&former);
            }
            self.place_linked(&former);
        }
        // Should the hub have a device with this very id, it keeps it.
        let is_free = self.entry(own).is_none_or(|shown| self.is_direct(shown.source));
        match entry.filter(|entry| hub_id.is_none() && !self.is_claimed(&entry.device)) {
            _ if !is_free => {}
            Some(mut entry) => {
                if entity_keys(&entry.device)
                    .iter()
                    .any(|key| self.merge.links.unexposed.contains(key))
                {
                    Arc::make_mut(&mut entry.device).exposed = false;
                }
                self.show(self.with_shown_members(entry));
            }
            None => self.hide(own),
        }
        if let Some(hub_id) = hub_id {
            self.merge.hub_ids.insert(own.clone(), hub_id.clone());
            self.merge.own_ids.insert(hub_id.clone(), own.clone());
            self.place_linked(&hub_id);
        }
    }

    fn place_linked(&mut self, id: &DeviceId) {
        let mut of_hub = self.merge.hub.get(id).cloned();
        let twin = self.merge.own_ids.get(id).and_then(|own| self.merge.direct.get(own));
        // The hub often does not know what a group or scene holds.
        if let (Some(entry), Some(twin)) =
            (&mut of_hub, twin.filter(|twin| !twin.device.members().is_empty()))
            && entry.device.members().is_empty()
        {
            Arc::make_mut(&mut entry.device).contents =
                self.with_shown_members(twin.clone()).device.contents.clone();
        }
        let stands_in = |twin: &&Entry| {
            // A sensor that has not spoken yet is worth less than the hub's last reading.
            let is_mute = twin.device.kind() == Kind::ReadOnly && &*twin.device.state == "unknown";
            matches!(self.hub_health(), Some(Health::Down(_)))
                && !self.merge.locked_out
                && (of_hub.is_none() || self.outage(twin).is_none() && !is_mute)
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

#[cfg(test)]
mod tests {
    use crate::home::{Feed, Health, Mirror};
    use crate::model::{Contents, Device, Identity, Member};

    fn device(id: &str, unique: &str, members: &[&str]) -> Device {
        let members: Vec<_> =
            members.iter().map(|&id| Member { id: id.into(), secures: None }).collect();
        Device {
            id: id.into(),
            exposed: true,
            identity: Identity::default().entity("mqtt", "switch", unique).into(),
            contents: (!members.is_empty())
                .then(|| Contents { members, ..Contents::default() }.into()),
            ..Device::default()
        }
    }

    /// A live hub and a direct source, which has two relays and a group that holds the first.
    fn house(marked: &str) -> (std::sync::Arc<Mirror>, Feed, Feed) {
        let marks = crate::config::Home { openings: vec![marked.into()], harmless: Vec::new() };
        let mirror = Mirror::new(None, marks);
        let (hub, direct) =
            (Feed::new(mirror.clone(), "hub", false), Feed::new(mirror.clone(), "direct", true));
        direct.put(device("switch.own_a", "a", &[]));
        direct.put(device("switch.own_b", "b", &[]));
        direct.put(device("switch.own_group", "group", &["switch.own_a"]));
        [&hub, &direct].into_iter().for_each(|feed| feed.set_health(Health::Live));
        (mirror, hub, direct)
    }

    #[test]
    fn an_id_that_passes_to_another_device_leads_to_that_one() {
        let (_, hub, direct) = house("switch.none");
        hub.put(device("switch.pump", "a", &[]));
        hub.put(device("switch.pump", "b", &[]));
        hub.set_health(Health::Down("is off".into()));
        direct.put(device("switch.own_a", "a", &[]));
        assert_eq!(direct.own_id("switch.pump").as_deref(), Some("switch.own_b"));
    }

    #[test]
    fn a_mark_and_hiding_outlast_the_hubs_entity() {
        let (mirror, hub, _) = house("switch.gate");
        hub.put(Device { exposed: false, ..device("switch.gate", "a", &[]) });
        hub.put(device("switch.group", "group", &[]));
        hub.claim([].into());
        assert_eq!(hub.openings("switch.group").len(), 1);

        hub.remove(&"switch.gate".into());
        hub.claim([].into());
        assert_eq!(
            mirror.house.read().device("switch.own_a").map(|shown| shown.exposed),
            Some(false)
        );
        let opens =
            ["switch.own_a", "switch.group", "switch.own_b"].map(|id| hub.openings(id).len());
        assert_eq!(opens, [1, 1, 0]);
    }

    #[test]
    fn a_mark_on_a_direct_id_holds_without_its_source() {
        let (_, hub, direct) = house("switch.own_a");
        hub.put(device("switch.gate", "a", &[]));
        direct.remove(&"switch.own_a".into());
        assert_eq!(hub.openings("switch.gate").len(), 1);
    }

    #[test]
    fn a_relay_stays_an_opening_while_its_lock_is_not_loaded() {
        let (_, hub, _) = house("cover.none");
        hub.put(device("switch.relay", "a", &[]));
        hub.put(Device { identity: None, ..device("lock.door", "", &["switch.relay"]) });
        hub.claim([].into());
        hub.set_health(Health::Down("is off".into()));
        hub.remove(&"lock.door".into());
        assert_eq!(hub.openings("switch.relay").len(), 1);
    }

    #[test]
    fn nothing_stands_in_for_a_hub_that_refuses_its_token() {
        let (mirror, hub, _) = house("switch.none");
        hub.put(device("switch.pump", "a", &[]));
        hub.set_health(Health::Down("refused the token".into()));
        let source = || mirror.house.read().entry("switch.pump").map(|entry| entry.source);
        assert_eq!(source(), Some(1));
        hub.set_locked_out(true);
        assert_eq!(source(), Some(0));
    }
}
