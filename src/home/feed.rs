//! One source's way into the mirror.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use jiff::{Timestamp, tz::TimeZone};

use super::house::{Entry, House, SourceState};
use super::{Health, Mirror};
use crate::model::{Command, Device, DeviceId, Opening};

#[derive(Clone)]
pub struct Feed {
    mirror: Arc<Mirror>,
    source: usize,
    is_direct: bool,
}

impl Feed {
    pub(super) fn new(mirror: Arc<Mirror>, name: &'static str, is_direct: bool) -> Self {
        let mut house = mirror.house.write();
        let (health, stale_since) = (Health::Connecting, Timestamp::now());
        house.sources.push(SourceState {
            name,
            is_direct,
            is_idle: false,
            health,
            loaded: false,
            logged: Vec::new(),
            stale_since,
        });
        let source = house.sources.len() - 1;
        drop(house);
        mirror.settled.send_replace(false);
        Self { mirror, source, is_direct }
    }

    /// Another feed of a source that has one.
    pub(super) fn of(mirror: Arc<Mirror>, source: usize) -> Self {
        let is_direct = mirror.house.read().sources.get(source).is_some_and(|it| it.is_direct);
        Self { mirror, source, is_direct }
    }

    pub fn put(&self, device: Device) {
        if !Device::is_device_id(&device.id) {
            return;
        }
        let entry = Entry { device: Arc::new(device), source: self.source };
        if self.is_direct {
            if self.mirror.bridging.send_if_modified(|bridging| !std::mem::replace(bridging, true))
            {
                self.mirror.change(|house| {
                    (house.merge.links.bridged, house.merge.relinked) = (true, true)
                });
            }
            self.mirror.change(|house| house.put_direct(entry));
        } else {
            self.mirror.change(|house| house.put_from_hub(entry));
        }
    }

    pub fn remove(&self, id: &DeviceId) {
        self.mirror.change(|house| {
            if self.is_direct { house.remove_direct(id) } else { house.remove_from_hub(id) }
        });
    }

    /// For the hub: it is running, but will not let us in. Its word on what is hidden may have
    /// changed, so no direct source stands in for it.
    pub fn set_locked_out(&self, locked_out: bool) {
        self.mirror.change(|house| {
            if std::mem::replace(&mut house.merge.locked_out, locked_out) != locked_out {
                house.place_all();
            }
        });
    }

    /// For the hub: a device has a new id.
    pub fn rename(&self, old: &str, new: &str) {
        self.mirror.change(|house| house.rename(old, new));
    }

    /// Removes those of this source's devices that are not to be kept.
    pub fn retain(&self, keep: impl Fn(&DeviceId) -> bool) {
        let house = self.mirror.house.read();
        let all = house.entries().filter(|_| !self.is_direct).chain(house.merge.unshown());
        let own = all.filter(|entry| entry.source == self.source).map(|entry| &entry.device.id);
        let gone: Vec<_> = own.filter(|id| !keep(id)).cloned().collect();
        drop(house);
        gone.iter().for_each(|id| self.remove(id));
        if !self.is_direct {
            self.mirror.change(|house| house.retain_faces());
        }
    }

    /// For a direct source: its own id for a device that may be shown under the hub's.
    pub fn own_id(&self, shown: &str) -> Option<DeviceId> {
        let merge = &self.mirror.house.read().merge;
        let entry = merge.direct.get(merge.own_ids.get(shown).map_or(shown, |own| own))?;
        (entry.source == self.source).then(|| entry.device.id.clone())
    }

    /// For the hub: the identity keys of the hardware and the disabled entities that it knows.
    /// A direct device with such a key is hidden, unless it is the twin of one of the hub's.
    pub fn claim(&self, keys: BTreeSet<String>) {
        self.mirror.change(|house| house.set_claimed(keys));
    }

    /// Holds whether any direct source has had a device.
    pub fn bridging(&self) -> tokio::sync::watch::Receiver<bool> {
        self.mirror.bridging.subscribe()
    }

    /// What a command to this device could open at worst, going by the owner's marks.
    pub fn openings(&self, id: &str) -> Vec<Opening> {
        let house = self.mirror.house.read();
        let of = |device: &Arc<Device>| house.openings(device, &Command::Open, &|_| true);
        house.device(id).map(of).unwrap_or_default()
    }

    pub fn zone(&self) -> TimeZone {
        self.mirror.zone()
    }

    pub fn set_zone(&self, zone: TimeZone) {
        self.mirror.change(|house| {
            let name = zone.iana_name().map(str::to_owned);
            house.merge.relinked |= house.merge.links.zone != name;
            house.merge.links.zone = name;
            if !house.zone_is_set {
                house.zone = zone;
            }
        });
    }

    /// Runs a source. One that panics must not go on passing for live.
    pub async fn guard(self, run: impl Future<Output = ()>) {
        if AssertUnwindSafe(run).catch_unwind().await.is_err() {
            let why = "is cut off by a fault in Hearthgate. Restart it, and report its log";
            self.set_down(why.into(), true);
        }
    }

    /// Logs once that the source is down, and once that it is back.
    pub fn set_health(&self, health: Health) {
        self.report(health, false, false);
    }

    /// A cause that only the owner can mend is logged even in the middle of an outage.
    pub fn set_down(&self, why: String, needs_owner: bool) {
        self.report(Health::Down(why), false, needs_owner);
    }

    /// For a source that has nothing to connect to, until it next sets its health.
    pub fn set_idle(&self) {
        self.report(Health::Live, true, false);
    }

    fn report(&self, health: Health, is_idle: bool, needs_owner: bool) {
        let mut house = self.mirror.house.write();
        let Some(source) = house.sources.get_mut(self.source) else { return };
        let was = std::mem::replace(&mut source.health, health.clone());
        let is_news = was != health && !is_idle && health != Health::Connecting;
        let news = is_news.then(|| source.news(needs_owner)).flatten();
        source.is_idle = is_idle;
        source.loaded = !is_idle && (source.loaded || health == Health::Live);
        if was == Health::Live {
            source.stale_since = Timestamp::now();
        }
        let settled = house.sources.iter().all(|source| source.health != Health::Connecting);
        drop(house);
        if std::mem::discriminant(&was) != std::mem::discriminant(&health) {
            self.mirror.change(House::place_all);
        }
        self.mirror.settled.send_replace(settled);
        match (news, &health) {
            (Some(news), Health::Live) => tracing::info!("{news}"),
            (Some(news), _) => tracing::warn!("{news}"),
            (None, _) => {}
        }
        if was != health && self.mirror.health().iter().all(|(_, health)| *health == Health::Live) {
            for id in self.mirror.stray_marks() {
                tracing::warn!("No device has the id {id}, so its mark protects nothing.");
            }
        }
        if (was == Health::Live) != (health == Health::Live) {
            self.mirror.watchers.wake_all();
        }
    }
}
