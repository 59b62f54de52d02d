//! Keeps the mirror in step with one paired bridge, through every outage.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use uuid::Uuid;

use super::client::{Client, Error, RESOURCES, SMALL_ANSWER, within};
use super::commands::Outbox;
use super::events::{Events, Received};
use super::{replica::Replica, translate};
use crate::adapters::backoff::Backoff;
use crate::home::{Feed, Health};
use crate::model::DeviceId;

const MAX_LOAD: usize = 16 << 20;
const LOAD: Duration = Duration::from_secs(15);
const ANSWER: Duration = Duration::from_secs(5);
/// After this long without an event, the bridge is asked whether it is still there.
const QUIET: Duration = Duration::from_secs(10);
/// A stream can fall silent on a bridge that answers, so none is trusted for longer.
const STREAM_LIFE: Duration = Duration::from_secs(300);
/// A full load is the heaviest request that a bridge knows.
const BETWEEN_LOADS: Duration = Duration::from_secs(1);
const AFTER_SKIP: Duration = Duration::from_secs(3);
/// A bridge sends its events once a second.
const EVENT_DELAY: Duration = Duration::from_millis(1500);

pub struct Session {
    pub name: &'static str,
    pub client: Client,
    feed: Feed,
    replica: Mutex<Replica>,
    /// Each device's state, and since when.
    published: Mutex<HashMap<DeviceId, Published>>,
    /// Present while the mirror is live. Each outage ends one, with all that waits in it.
    outbox: Mutex<Option<Arc<Outbox>>>,
    changed: watch::Sender<()>,
    reload: Notify,
    health: watch::Sender<Health>,
}

struct Published {
    state: Box<str>,
    since: Timestamp,
    /// The bridge's own time of the last change, or zero.
    told: Timestamp,
}

impl Session {
    pub fn new(name: &'static str, client: Client, feed: Feed) -> Self {
        feed.set_health(Health::Connecting);
        Self {
            name,
            client,
            feed,
            replica: Mutex::default(),
            published: Mutex::default(),
            outbox: Mutex::default(),
            changed: watch::Sender::new(()),
            reload: Notify::new(),
            health: watch::Sender::new(Health::Connecting),
        }
    }

    pub async fn run(&self) {
        let mut backoff = Backoff::default();
        loop {
            let started = Instant::now();
            let Err(error) = self.mirror().await;
            let lasted = self.close_outbox().then(|| started.elapsed());
            let needs_owner = matches!(error, Error::CertificateChanged | Error::KeyRefused);
            self.feed.set_down(error.to_string(), needs_owner);
            self.health.send_replace(Health::Down(error.to_string()));
            sleep(backoff.pause(lasted)).await;
        }
    }

    pub fn replica(&self) -> MutexGuard<'_, Replica> {
        self.replica.lock()
    }

    pub fn outbox(&self) -> Option<Arc<Outbox>> {
        self.outbox.lock().clone()
    }

    /// Returns whether it was open.
    pub fn close_outbox(&self) -> bool {
        self.outbox.lock().take().inspect(|outbox| outbox.close()).is_some()
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    pub fn device_count(&self) -> usize {
        self.published.lock().len()
    }

    /// Completes once the feed holds what the bridge has said of one of these since then. A command
    /// that changes nothing causes no event, so after a while everything is read again.
    pub async fn news_of(&self, ids: &[Uuid], since: Instant) {
        let mut changed = self.changed.subscribe();
        let mut news =
            async || drop(changed.wait_for(|()| self.replica().has_news(ids, since)).await);
        if timeout(EVENT_DELAY, news()).await.is_err() {
            self.reload.notify_one();
            news().await;
        }
    }

    /// Changes the replica, and has the feed follow before anyone else can look at either.
    pub fn update<T>(&self, change: impl FnOnce(&mut Replica) -> T) -> T {
        let mut replica = self.replica();
        let result = change(&mut replica);
        let mut published = self.published.lock();
        let mut before = std::mem::take(&mut *published);
        let mut devices = translate::devices(&replica);
        // Whoever watches a group or scene looks at its members as soon as it changes.
        devices.sort_by_key(|device| device.contents.is_some());
        for mut device in devices {
            let (old, told) = (before.remove(&device.id), device.changed_at);
            let is_news =
                told > Timestamp::UNIX_EPOCH && old.as_ref().is_none_or(|it| it.told != told);
            device.changed_at = match old {
                // The bridge's clock may be ahead.
                _ if is_news => told.min(Timestamp::now()),
                Some(old) if old.state == device.state => old.since,
                _ => Timestamp::now(),
            };
            let (state, since) = (device.state.clone(), device.changed_at);
            published.insert(device.id.clone(), Published { state, since, told });
            self.feed.put(device);
        }
        before.keys().for_each(|gone| self.feed.remove(gone));
        drop((published, replica));
        self.changed.send_replace(());
        result
    }

    /// Ends only with the connection.
    async fn mirror(&self) -> Result<Infallible, Error> {
        loop {
            // The stream comes first, so that no change falls between the two.
            let mut events = within(LOAD, Events::open(&self.client)).await?;
            let asked = Instant::now();
            let everything = within(LOAD, self.client.read(RESOURCES, MAX_LOAD)).await?;
            self.update(|replica| replica.load(&everything, asked))?;
            drop(everything);
            self.outbox.lock().get_or_insert_default();
            self.set_health(Health::Live);
            self.follow(&mut events).await?;
        }
    }

    /// Returns when it is time for a new stream and a full load.
    async fn follow(&self, events: &mut Events) -> Result<(), Error> {
        let earliest = Instant::now() + BETWEEN_LOADS;
        let mut due = Instant::now() + STREAM_LIFE;
        loop {
            let received = tokio::select! {
                received = events.next() => received,
                error = self.watch_pulse() => return Err(error),
                () = sleep_until(due) => return Ok(()),
                () = self.reload.notified() => {
                    due = due.min(earliest);
                    continue;
                }
            };
            match received {
                Received::Message(message) => {
                    if !self.update(|replica| replica.follow(&message)) {
                        due = due.min(Instant::now() + AFTER_SKIP);
                    }
                }
                Received::Unreadable(why) => {
                    self.replica().note_unread(&why);
                    sleep_until(earliest).await;
                    return Ok(());
                }
                Received::Closed => return Err(Error::Closed),
            }
        }
    }

    /// The bridge sends no keep-alive of its own.
    async fn watch_pulse(&self) -> Error {
        let path = format!("{RESOURCES}/bridge");
        loop {
            sleep(QUIET).await;
            match within(ANSWER, self.client.read(&path, SMALL_ANSWER)).await {
                // A bridge that says it is busy is there.
                Ok(_) | Err(Error::Status(_)) => {}
                Err(error) => return error,
            }
        }
    }

    fn set_health(&self, health: Health) {
        self.feed.set_health(health.clone());
        self.health.send_replace(health);
    }
}
