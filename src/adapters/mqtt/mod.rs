//! Devices on an MQTT broker, as Zigbee2MQTT, Home Assistant's discovery and Tasmota describe
//! them; and Hearthgate's own device on that broker.

mod availability;
mod broker;
mod budget;
mod color;
mod connection;
mod discovery;
mod early;
mod entity;
mod fence;
#[cfg(test)]
mod fuzz;
mod intake;
mod presence;
mod problems;
mod registry;
mod sieve;
mod subscriptions;
mod tasmota;
mod template;
mod topics;
mod write;
mod zigbee;

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::config::{self, Config, SettingsError};
use crate::confirm::Confirmed;
use crate::crypto;
use crate::home::{Feed, Health, SendError, Source};
use crate::model::{DeviceId, Step};
use broker::Broker;
use connection::{BACKLOG, Error, Link};
use intake::Intake;
pub use presence::is_own_entity;
use problems::Problems;
use subscriptions::Subscriptions;

pub const NAME: &str = "The MQTT broker";

/// Between questions to devices. A Zigbee network carries few messages a second.
const POLL_PAUSE: Duration = Duration::from_millis(200);

pub struct Mqtt {
    settings: config::Mqtt,
    broker: Broker,
    feed: Feed,
    problems: Problems,
    intake: Mutex<Intake>,
    /// Present while the mirror is live.
    link: RwLock<Option<Link>>,
    /// Any process may listen, but only the state folder's owner publishes.
    is_owner: AtomicBool,
}

/// False for an add-on with no broker beside it, where a missing one is no outage.
pub async fn is_there(config: &Config, settings: &config::Mqtt) -> bool {
    match Broker::new(config, settings) {
        Ok(Broker::OfSupervisor(supervisor)) => !matches!(supervisor.mqtt().await, Ok(None)),
        _ => true,
    }
}

/// Reads the password and the certificates, and connects to nothing.
pub fn check(config: &Config, settings: &config::Mqtt) -> Result<(), SettingsError> {
    Broker::new(config, settings).map(drop)
}

impl Mqtt {
    pub fn new(
        config: &Config,
        settings: &config::Mqtt,
        feed: Feed,
    ) -> Result<Self, SettingsError> {
        let (problems, has_hub) = (Problems::default(), config.home_assistant.is_some());
        Ok(Self {
            settings: settings.clone(),
            broker: Broker::new(config, settings)?,
            intake: Mutex::new(Intake::new(settings, has_hub, feed.clone(), problems.clone())),
            feed,
            problems,
            link: RwLock::default(),
            is_owner: AtomicBool::new(false),
        })
    }

    async fn mirror(&self) -> Result<Infallible, Error> {
        // An id of its own, so that no other process is put off the broker.
        let id = format!("hearthgate{}", crypto::random_id(12));
        let endpoint = self.broker.endpoint().await?;
        let (link, pump) = Link::open(endpoint, &id, None, self.problems.clone()).await?;
        self.intake.lock().begin_session();
        let redefined = Notify::new();
        let take = |topic: &str, payload: &[u8], retained| {
            self.intake.lock().take(topic, payload, retained)
        };
        let rest = || {
            let registry = &mut self.intake.lock().registry;
            // A half-loaded house never replaces a whole one.
            if self.link.read().is_some() {
                registry.flush();
            }
            if registry.topics.has_changes() {
                redefined.notify_one();
            }
        };
        tokio::select! {
            error = pump.run(take, rest) => Err(error),
            ended = self.follow(&link, &redefined) => ended,
        }
    }

    async fn follow(&self, link: &Link, redefined: &Notify) -> Result<Infallible, Error> {
        let mut subscriptions = Subscriptions::load(self, link).await?;
        self.intake.lock().registry.report_doubted();
        self.intake.lock().registry.flush();
        *self.link.write() = Some(link.clone());
        self.feed.set_health(Health::Live);
        let subscriptions = async {
            loop {
                subscriptions.update().await?;
                redefined.notified().await;
            }
        };
        tokio::select! {
            ended = subscriptions => ended,
            ended = self.keep_time(link) => ended,
        }
    }

    /// Lets readings expire, and asks silent devices for their state.
    async fn keep_time(&self, link: &Link) -> Result<Infallible, Error> {
        loop {
            let poll = {
                let registry = &mut self.intake.lock().registry;
                registry.tick();
                registry.flush();
                self.is_owner.load(Ordering::Relaxed).then(|| registry.next_poll()).flatten()
            };
            if let Some(poll) = &poll {
                link.send(poll, BACKLOG).await?;
            }
            tokio::time::sleep(poll.map_or(Duration::from_secs(1), |_| POLL_PAUSE)).await;
        }
    }
}

impl Source for Mqtt {
    fn run(&self) -> BoxFuture<'_, ()> {
        Box::pin(broker::keep_connected(
            || self.mirror(),
            |error| {
                *self.link.write() = None;
                self.feed.set_down(error.to_string(), matches!(error, Error::LoginRefused));
            },
        ))
    }

    /// The broker tells of every change.
    fn refresh<'a>(&'a self, _: &'a [DeviceId]) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    fn apply(&self, write: Confirmed<Step>) -> BoxFuture<'_, Result<(), SendError>> {
        Box::pin(self.send(write))
    }

    fn vouch<'a>(&'a self, step: &'a Step) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async {
            self.check_on(step).await.map_err(|why| format!("Sent, but {} {why}.", step.name))
        })
    }

    fn problems(&self) -> Vec<String> {
        self.problems.list()
    }
}
