//! Hearthgate as a device in Home Assistant. Only counts go on the broker, and nothing there is
//! a way to approve: a message does not say who sent it.

use std::convert::Infallible;
use std::sync::{Arc, atomic::Ordering};
use std::time::Duration;

use serde_json::json;
use tokio::sync::Notify;

use super::connection::{Error, Link};
use super::entity::Outgoing;
use super::{Mqtt, broker};
use crate::confirm::{Book, Stage};
use crate::home::{Health, Mirror};
use crate::store::{Store, StoreError};

/// The first level of Hearthgate's own topics.
pub const ROOT: &str = "hearthgate";
const ID_PREFIX: &str = "hearthgate_";
/// Where the id is kept that tells this Hearthgate from another on the same broker.
const INSTALL: &str = "mqtt.install";
const INSTALL_LENGTH: usize = 12;
const DISK_RETRY: Duration = Duration::from_secs(30);
/// Neither a source's health nor a proposal's expiry is announced.
const RECOUNT: Duration = Duration::from_secs(1);

/// Whether an MQTT entity is one of any Hearthgate's own. They count what no scope covers.
pub fn is_own_entity(unique_id: &str) -> bool {
    let parts = unique_id.strip_prefix(ID_PREFIX).and_then(|rest| rest.split_once('_'));
    parts.is_some_and(|(install, key)| {
        install.len() == INSTALL_LENGTH
            && install.chars().all(|c| c.is_ascii_digit() || c.is_ascii_lowercase())
            && matches!(key, "pending_approvals" | "failing_connections")
    })
}

struct Presence {
    install: String,
    prefix: String,
    book: Arc<Book>,
    mirror: Arc<Mirror>,
}

impl Mqtt {
    /// A task for the state folder's owner. When it is dropped, the broker publishes the will.
    pub async fn publish_as_owner(
        self: Arc<Self>,
        store: &Store,
        book: Arc<Book>,
        mirror: Arc<Mirror>,
    ) -> Result<impl Future<Output = ()> + use<>, StoreError> {
        let mut install: String = store.read(|tx| tx.choice(INSTALL)).await?;
        self.is_owner.store(true, Ordering::Relaxed);
        let store = store.clone();
        Ok(async move {
            // An id that a restart forgets would leave a second device in Home Assistant.
            while install.is_empty() {
                let id = crate::crypto::random_id(INSTALL_LENGTH);
                match store.write(move |tx| tx.save_choice(INSTALL, &id).map(|()| id)).await {
                    Ok(saved) => install = saved,
                    Err(_) => tokio::time::sleep(DISK_RETRY).await,
                }
            }
            let presence =
                Presence { install, prefix: self.settings.discovery_prefix.clone(), book, mirror };
            if self.settings.announce {
                // The mirror's own connection reports an outage.
                broker::keep_connected(|| self.announce(&presence), drop).await;
            }
        })
    }

    async fn announce(&self, presence: &Presence) -> Result<Infallible, Error> {
        let id = format!("{ROOT}{}", presence.install);
        let will = Outgoing::new(presence.topic("status"), "offline");
        let endpoint = self.broker.endpoint().await?;
        let (link, pump) = Link::open(endpoint, &id, Some(will), self.problems.clone()).await?;
        let hub_started = Notify::new();
        let take = |_: &str, payload: &[u8], retained: bool| {
            if payload == b"online" && !retained {
                hub_started.notify_one();
            }
        };
        let publish = async {
            link.subscribe(&[format!("{}/status", presence.prefix)]).await?;
            loop {
                link.retain(&presence.definition()).await?;
                presence.keep_counts(&link, &hub_started).await?;
            }
        };
        tokio::select! {
            error = pump.run(take, || ()) => Err(error),
            ended = publish => ended,
        }
    }
}

impl Presence {
    async fn keep_counts(&self, link: &Link, until: &Notify) -> Result<(), Error> {
        let mut changes = self.book.changes();
        let mut published = self.counts();
        link.retain(&published).await?;
        link.retain(&Outgoing::new(self.topic("status"), "online")).await?;
        loop {
            tokio::select! {
                () = until.notified() => return Ok(()),
                _ = tokio::time::timeout(RECOUNT, changes.changed()) => {}
            }
            let counts = self.counts();
            if counts != published {
                link.retain(&counts).await?;
                published = counts;
            }
        }
    }

    fn counts(&self) -> Outgoing {
        let (open, sources) = (self.book.unspent(), self.mirror.health());
        let pending = open.iter().filter(|it| matches!(it.stage(), Stage::Pending)).count();
        let failing = sources.iter().filter(|(_, it)| matches!(it, Health::Down(_))).count();
        let counts = json!({ "pending_approvals": pending, "failing_connections": failing });
        Outgoing::new(self.topic("counts"), counts)
    }

    fn definition(&self) -> Outgoing {
        let (id, version) = (format!("{ID_PREFIX}{}", self.install), env!("CARGO_PKG_VERSION"));
        let sensor = |key: &str, name: &str, icon: &str| {
            json!({
                "platform": "sensor",
                "unique_id": format!("{id}_{key}"),
                "name": name,
                "icon": icon,
                "state_class": "measurement",
                "value_template": format!("{{{{ value_json.{key} }}}}"),
            })
        };
        let definition = json!({
            "device": { "identifiers": [id], "name": "Hearthgate", "sw_version": version },
            "origin": { "name": "Hearthgate", "sw_version": version },
            "availability_topic": self.topic("status"),
            "state_topic": self.topic("counts"),
            "components": {
                "pending": sensor("pending_approvals", "Pending approvals", "mdi:account-clock"),
                "failing": sensor("failing_connections", "Failing connections", "mdi:lan-disconnect"),
            },
        });
        Outgoing::new(format!("{}/device/{id}/config", self.prefix), definition)
    }

    fn topic(&self, leaf: &str) -> String {
        format!("{ROOT}/{}/{leaf}", self.install)
    }
}
