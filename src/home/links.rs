//! What the hub (Home Assistant) says of devices that a direct source may see too. It is stored,
//! so that what is hidden there stays hidden after a restart while the hub is down.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Mirror;
use crate::model::{Area, Device, DeviceId, Named};
use crate::store::{Store, StoreError};

const STORED_AS: &str = "links";
/// Lets a burst of changes gather into one disk write.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Links {
    /// By entity key.
    pub faces: BTreeMap<String, Face>,
    /// Keys of hardware, and of disabled entities, that the hub knows.
    pub claimed: BTreeSet<String>,
    /// For each id marked as an opening that was renamed since, its id now.
    pub renamed: BTreeMap<String, String>,
    /// For each id marked as an opening, the entity keys that it was seen with.
    pub marked: BTreeMap<String, BTreeSet<String>>,
    /// Switches from which the hub makes a lock or a door.
    pub relays: BTreeSet<String>,
    /// Keys of entities that were not exposed when the hub dropped them.
    pub unexposed: BTreeSet<String>,
    /// Whether the hub has ever been loaded, and whether a direct source has ever had a device.
    pub synced: bool,
    pub bridged: bool,
    /// The household's time zone. "At three" must mean the same while the hub is down.
    pub zone: Option<String>,
}

/// All that decides who may see a device and what it is called.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Face {
    pub id: DeviceId,
    name: Box<str>,
    aliases: Box<[Box<str>]>,
    area: Option<Arc<Area>>,
    labels: Box<[Arc<Named>]>,
    class: Option<Box<str>>,
    pub exposed: bool,
}

impl Face {
    pub fn of(device: &Device) -> Self {
        let Device { id, name, aliases, area, labels, class, exposed, .. } = device.clone();
        Self { id, name, aliases, area, labels, class, exposed }
    }

    pub fn on(&self, device: Device) -> Device {
        let Self { id, name, aliases, area, labels, class, exposed } = self.clone();
        Device { id, name, aliases, area, labels, class, exposed, ..device }
    }
}

impl Mirror {
    /// Call it before any source runs, and only if there is a hub.
    pub async fn recall_links(&self, store: &Store) -> Result<(), StoreError> {
        let links: Links = store.read(|tx| tx.choice(STORED_AS)).await?;
        self.bridging.send_modify(|bridging| *bridging |= links.bridged);
        self.change(|house| {
            if let Some(zone) = links.zone.as_deref().and_then(|name| TimeZone::get(name).ok())
                && !house.zone_is_set
            {
                house.zone = zone;
            }
            house.merge.links = links;
            house.remember_marks();
            house.place_all();
        });
        Ok(())
    }

    /// Saves the links when they change.
    pub async fn keep_links(&self, store: &Store) {
        loop {
            self.relinked.notified().await;
            let links = self.house.read().merge.links.clone();
            let save = store.write(move |tx| match tx.choice::<Links>(STORED_AS) {
                Ok(stored) if stored == links => Ok(()),
                _ => tx.save_choice(STORED_AS, &links),
            });
            if let Err(error) = save.await {
                tracing::error!("the links between devices could not be saved: {error}");
                self.relinked.notify_one();
                tokio::time::sleep(Duration::from_secs(60)).await;
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
