//! One connection's work: load the whole house, then follow its changes.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::replica::{Outdated, Replica};
use super::socket::{Error, Socket};
use super::wire::{CoreConfig, Registered, RegistryChange, RegistryEvent, Request, Run};
use super::{claims, scripts};
use crate::config::{self, Exposure};
use crate::home::{Feed, Health};
use crate::model::{Contents, DeviceId, Kind, Unit};

/// Registry entries asked for at a time. All at once would be a message of many megabytes.
const BATCH: usize = 250;
const EXPOSURE_POLL: Duration = Duration::from_secs(5);

type Marker = fn(&mut Outdated, RegistryChange);

/// The events to follow, and what each makes outdated.
const EVENTS: [(&str, Marker); 6] = [
    ("entity_registry_updated", |outdated, change| outdated.entries.extend(change.entity_id)),
    ("device_registry_updated", |outdated, change| {
        // The list is large, and most updates are to firmware versions and the like.
        let matters =
            |key: &String| matches!(key.as_str(), "area_id" | "labels" | "parent_device_id");
        outdated.hardware |= change.changes.is_none_or(|changes| changes.keys().any(matters));
    }),
    ("area_registry_updated", |outdated, _| outdated.places = true),
    ("floor_registry_updated", |outdated, _| outdated.places = true),
    ("label_registry_updated", |outdated, _| outdated.places = true),
    ("core_config_updated", |outdated, _| outdated.config = true),
];

pub struct Session {
    pub socket: Arc<Socket>,
    pub replica: Arc<Mutex<Replica>>,
    feed: Feed,
    exposure: Exposure,
    work: Arc<Notify>,
    found_dormant: AtomicBool,
}

impl Session {
    pub fn new(socket: Arc<Socket>, feed: Feed, exposure: Exposure) -> Self {
        let replica = Arc::new(Mutex::new(Replica::new(feed.clone(), exposure)));
        Self { socket, replica, feed, exposure, work: Arc::default(), found_dormant: false.into() }
    }

    /// Puts the whole house in the mirror.
    pub async fn load(&self) -> Result<(), Error> {
        let features = json!({ "coalesce_messages": 1 });
        self.socket.ask::<IgnoredAny>(Request::SupportedFeatures { features }).await?;
        // It accepts connections while half of the house is still missing.
        while self.socket.ask::<CoreConfig>(Request::GetConfig).await?.state != "RUNNING" {
            self.feed.set_health(Health::Down("is still starting".into()));
            sleep(Duration::from_millis(250)).await;
        }
        self.subscribe().await?;
        while !self.replica.lock().has_snapshot {
            timeout(Duration::from_secs(60), self.work.notified())
                .await
                .map_err(|_| Error::Silent)?;
        }
        if *self.feed.bridging().borrow() {
            self.find_dormant().await?;
        }
        self.catch_up().await?;
        if !self.fetch_exposure().await? {
            tracing::warn!(
                "the Home Assistant token is not an administrator's: entities without a unique id stay hidden, and every script counts as an opening"
            );
        }
        self.replica.lock().publishing = true;
        self.publish_all().await;
        let replica = self.replica.lock();
        self.feed.retain(|id| replica.knows(id));
        self.feed.claim(replica.claims.keys());
        Ok(())
    }

    pub async fn follow(&self) -> Result<Infallible, Error> {
        let registries = async {
            loop {
                self.work.notified().await;
                let started = Instant::now();
                self.catch_up().await?;
                self.feed.claim(self.replica.lock().claims.keys());
                // Lets a burst of changes gather, and leaves Home Assistant half of its time.
                sleep(started.elapsed()).await;
            }
        };
        tokio::select! {
            ended = registries => ended,
            ended = self.poll_exposure() => ended,
            ended = self.await_bridging() => ended,
        }
    }

    /// Scripts are read when they are needed. So is exposure that no event would announce.
    pub async fn refresh(&self, ids: &[DeviceId]) -> Result<(), Error> {
        if ids.iter().any(|id| self.replica.lock().is_unregistered(id)) {
            self.fetch_exposure().await?;
        }
        for id in
            ids.iter().filter(|id| Kind::of(id) == Kind::Script && self.replica.lock().knows(id))
        {
            let script =
                unless_rejected(self.socket.ask::<Value>(Request::Script { entity_id: id }).await)?;
            let mut replica = self.replica.lock();
            let config = script.as_ref().and_then(|script| script.get("config"));
            let contents = config.map(|config| {
                scripts::contents(config, &|action| replica.script_with_action(action))
            });
            replica.set_script(id, contents.unwrap_or_else(Contents::opaque));
        }
        Ok(())
    }

    /// A script that stops itself with an error, or at a condition, is answered as a success.
    pub async fn stopped_early(&self, script: &str) -> bool {
        let Some(item_id) = self.replica.lock().script_action(script).map(str::to_owned) else {
            return false;
        };
        let runs: Vec<Run> = self
            .socket
            .ask(Request::Runs { domain: "script", item_id: &item_id })
            .await
            .unwrap_or_default();
        runs.last().is_some_and(|run| {
            matches!(run.script_execution.as_deref(), Some("aborted" | "error" | "cancelled"))
        })
    }

    /// Registries first, so that nothing changes unseen between the snapshot and their events.
    async fn subscribe(&self) -> Result<(), Error> {
        for (event_type, mark) in EVENTS {
            let listener = self.listener(move |replica, event| {
                serde_json::from_str(event.get()).map(|RegistryEvent { data }| {
                    replica.note_rename(&data);
                    mark(&mut replica.outdated, data)
                })
            });
            self.socket.subscribe(Request::SubscribeEvents { event_type }, listener).await?;
        }
        let listener = self.listener(|replica, event| {
            serde_json::from_str(event.get()).map(|event| replica.apply(event))
        });
        self.socket.subscribe(Request::SubscribeEntities, listener).await
    }

    fn listener<F>(&self, apply: F) -> impl FnMut(&RawValue) + Send + use<F>
    where
        F: Fn(&mut Replica, &RawValue) -> serde_json::Result<()> + Send,
    {
        let (replica, work) = (self.replica.clone(), self.work.clone());
        move |event| {
            let mut replica = replica.lock();
            if apply(&mut replica, event).is_err() {
                tracing::warn!("skipped an unreadable event from Home Assistant");
            }
            if replica.outdated != Outdated::default() {
                work.notify_one();
            }
        }
    }

    async fn catch_up(&self) -> Result<(), Error> {
        let outdated = std::mem::take(&mut self.replica.lock().outdated);
        if outdated.config {
            let core: CoreConfig = self.socket.ask(Request::GetConfig).await?;
            self.replica.lock().unit =
                Unit::parse(&core.unit_system.temperature).unwrap_or_default();
            self.replica.lock().language = core.language;
            config::time_zone(&core.time_zone)
                .into_iter()
                .for_each(|zone| self.feed.set_zone(zone));
        }
        if outdated.places {
            let ask = |request| self.socket.ask(request);
            let (areas, floors, labels) =
                tokio::try_join!(ask(Request::Areas), ask(Request::Floors), ask(Request::Labels))?;
            self.replica.lock().set_places(areas, floors, labels);
        }
        if outdated.hardware {
            let hardware = self.socket.ask(Request::Hardware).await?;
            self.replica.lock().set_hardware(hardware);
        }
        let ids: Vec<_> = outdated.entries.into_iter().collect();
        for entity_ids in ids.chunks(BATCH) {
            let entries = self.socket.ask(Request::Entries { entity_ids }).await?;
            self.replica.lock().set_entries(entries);
        }
        if (outdated.config || outdated.places || outdated.hardware)
            && self.replica.lock().publishing
        {
            self.publish_all().await;
        }
        Ok(())
    }

    /// An entity that is disabled here must not come back through a direct source. Finding those
    /// takes the whole registry, so it waits until there is a direct device.
    async fn find_dormant(&self) -> Result<(), Error> {
        let all: Vec<Registered> = self.socket.ask(Request::Registered).await?;
        let mut replica = self.replica.lock();
        for Registered { entity_id, platform } in all {
            if claims::is_bridged(&platform) && !replica.knows(&entity_id) {
                replica.outdated.entries.insert(entity_id);
            }
        }
        self.found_dormant.store(true, Ordering::Relaxed);
        self.work.notify_one();
        Ok(())
    }

    async fn await_bridging(&self) -> Result<Infallible, Error> {
        let _ = self.feed.bridging().wait_for(|&bridging| bridging).await;
        if !self.found_dormant.load(Ordering::Relaxed) {
            self.find_dormant().await?;
        }
        std::future::pending().await
    }

    /// A few at a time, so that changes and reads go on meanwhile.
    async fn publish_all(&self) {
        let mut ids = self.replica.lock().ids();
        ids.sort_unstable();
        for ids in ids.chunks(BATCH) {
            ids.iter().for_each(|id| self.replica.lock().publish(id));
            tokio::task::yield_now().await;
        }
    }

    /// No event tells of exposure for an entity without a registry entry. The pause keeps the cost
    /// to Home Assistant under a hundredth of its time.
    async fn poll_exposure(&self) -> Result<Infallible, Error> {
        let mut pause = EXPOSURE_POLL;
        loop {
            sleep(pause).await;
            let started = Instant::now();
            if !self.fetch_exposure().await? || self.exposure == Exposure::All {
                return std::future::pending().await;
            }
            pause = (started.elapsed() * 100).clamp(EXPOSURE_POLL, Duration::from_secs(60));
        }
    }

    /// Returns false if the token may not ask.
    async fn fetch_exposure(&self) -> Result<bool, Error> {
        let exposure = unless_rejected(self.socket.ask(Request::Exposure).await)?;
        let allowed = exposure.is_some();
        self.replica.lock().set_exposure(exposure.unwrap_or_default());
        Ok(allowed)
    }
}

fn unless_rejected<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(Error::Rejected(_)) => Ok(None),
        answer => answer.map(Some),
    }
}
