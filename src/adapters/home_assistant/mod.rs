//! Home Assistant, over one WebSocket.

mod bypasses;
mod calendar;
mod claims;
mod household;
mod mcp_entry;
mod notification;
mod phones;
mod recorder;
mod replica;
mod ringing;
mod satellites;
mod scripts;
mod services;
mod session;
mod socket;
mod todo;
mod translate;
mod voice;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::BoxFuture;
use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::{sync::watch, time::Instant};

use super::backoff::Backoff;
use crate::access::Scope;
use crate::config::{self, Config, SettingsError};
use crate::confirm::Confirmed;
use crate::home::{Feed, Health, Opened, SendError, Source};
use crate::model::{Area, Command, DeviceId, Step, text};
pub use calendar::EntityCalendar;
pub use phones::Phones;
use services::ServiceCall;
use session::Session;
use socket::{Endpoint, Error, Socket};
pub use todo::EntityList;
pub use voice::Voice;

pub const NAME: &str = "Home Assistant";

/// Each refused token counts as a failed login, and can get this address banned.
const AFTER_REFUSAL: Duration = Duration::from_secs(60 * 60);
/// A proposal waits no longer than this for what it must read afresh.
const REFRESH: Duration = Duration::from_secs(3);
/// A script is answered only at its end. Whoever observes the write gives up before this.
const LONGEST_CALL: Duration = Duration::from_secs(300);

pub struct HomeAssistant {
    endpoint: Endpoint,
    exposure: config::Exposure,
    codes: HashMap<String, SecretString>,
    feed: Feed,
    /// Present while the mirror is live.
    session: watch::Sender<Option<Arc<Session>>>,
}

impl HomeAssistant {
    pub fn new(
        config: &Config,
        settings: &config::HomeAssistant,
        token: SecretString,
        feed: Feed,
    ) -> Result<Self, SettingsError> {
        let code = |(id, variable): (&String, &String)| {
            Ok((id.clone(), config.secret(variable, "home_assistant.codes_env")?))
        };
        Ok(Self {
            endpoint: Endpoint {
                url: settings.url.clone(),
                token,
                tls: crate::tls::client(settings.ca_file.as_deref())?,
            },
            exposure: settings.devices,
            codes: settings.codes_env.iter().map(code).collect::<Result<_, SettingsError>>()?,
            feed,
            session: watch::Sender::default(),
        })
    }

    async fn reconnect_forever(&self) {
        let mut backoff = Backoff::default();
        loop {
            let started = Instant::now();
            let error = self.connect_once().await;
            // A proxy signs us in before it has reached Home Assistant, so that alone is no load.
            let lasted = self.session.send_replace(None).map(|_| started.elapsed());
            let is_refused = matches!(error, Error::TokenRefused);
            self.feed.set_locked_out(is_refused);
            let (why, pause) = match error {
                Error::TokenRefused => (
                    format!(
                        "{error}. If all of it was copied, make a new long-lived token in its profile page. A running Hearthgate needs a restart to use it"
                    ),
                    AFTER_REFUSAL,
                ),
                _ => (error.to_string(), backoff.pause(lasted)),
            };
            self.feed.set_down(why, is_refused);
            tokio::time::sleep(pause).await;
        }
    }

    async fn connect_once(&self) -> Error {
        let (socket, pump) = match Socket::connect(&self.endpoint).await {
            Ok(connected) => connected,
            Err(error) => return error,
        };
        let session = Arc::new(Session::new(socket, self.feed.clone(), self.exposure));
        let mirror = async {
            session.load().await?;
            self.session.send_replace(Some(session.clone()));
            self.feed.set_health(Health::Live);
            session.follow().await
        };
        tokio::select! {
            biased;
            error = pump.run() => error,
            Err(error) = mirror => error,
        }
    }

    fn session(&self) -> Result<Arc<Session>, String> {
        self.session.borrow().clone().ok_or_else(|| sentence(&Error::NotConnected))
    }

    /// Waits for a live session other than `ended`.
    async fn next_session(&self, ended: Weak<Session>) -> Arc<Session> {
        let mut sessions = self.session.subscribe();
        loop {
            let now = sessions.borrow_and_update().clone();
            if let Some(session) = now.filter(|now| Arc::as_ptr(now) != ended.as_ptr()) {
                return session;
            }
            // The sender is in `self`, so the channel cannot close.
            let _ = sessions.changed().await;
        }
    }

    /// Its error is a whole sentence.
    async fn ask<T: DeserializeOwned>(&self, request: wire::Request<'_>) -> Result<T, String> {
        self.session()?.socket.ask(request).await.map_err(|error| sentence(&error))
    }

    async fn send(&self, write: Confirmed<Step>) -> Result<(), SendError> {
        let session = self.session().map_err(SendError::NotSent)?;
        // One that hangs would open the door when it wakes, however much later that is.
        if !write.action().opens.is_empty() {
            let alive = session.socket.ask_within::<IgnoredAny>(REFRESH, wire::Request::Ping).await;
            alive.map_err(|error| SendError::NotSent(sentence(&error)))?;
        }
        let id = write.action().device.clone();
        let code = self.codes.get(&*id);
        let starts = matches!(write.action().command, Command::On(_));
        let call = {
            let replica = session.replica.lock();
            let device = replica
                .device(&id)
                .ok_or_else(|| SendError::NotSent(format!("{NAME} no longer has {id}.")))?;
            ServiceCall::confirmed(write, &device, replica.script_action(&id), code, replica.unit)
        };
        let call = wire::Request::CallService(call);
        match session.socket.ask_within::<IgnoredAny>(LONGEST_CALL, call).await {
            Ok(_) if starts && session.stopped_early(&id).await => {
                Err(SendError::Refused("The script stopped before its end.".into()))
            }
            Ok(_) => Ok(()),
            Err(error @ Error::NotConnected) => Err(SendError::NotSent(sentence(&error))),
            // What went wrong inside a script, scene or group can name devices outside the scope.
            Err(Error::Rejected(_))
                if session
                    .replica
                    .lock()
                    .device(&id)
                    .is_some_and(|device| device.contents.is_some()) =>
            {
                Err(SendError::Refused(format!(
                    "{NAME} reported an error, so it may have run only in part. Its log has the cause."
                )))
            }
            Err(error @ Error::Rejected(_)) => {
                let said = sentence(&error);
                Err(SendError::Refused(
                    code.map_or(said.clone(), |code| said.replace(code.expose_secret(), "…")),
                ))
            }
            Err(error) => Err(SendError::Lost(sentence(&error))),
        }
    }
}

impl Source for HomeAssistant {
    fn run(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.reconnect_forever())
    }

    fn refresh<'a>(&'a self, devices: &'a [DeviceId]) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            // While it is down the mirror says so, in better words.
            let Ok(session) = self.session() else { return Ok(()) };
            let refreshed = tokio::time::timeout(REFRESH, session.refresh(devices)).await;
            refreshed.unwrap_or(Err(Error::Silent)).map_err(|error| sentence(&error))
        })
    }

    fn apply(&self, write: Confirmed<Step>) -> BoxFuture<'_, Result<(), SendError>> {
        Box::pin(self.send(write))
    }

    fn heard_in<'a>(&'a self, scope: &'a Scope) -> BoxFuture<'a, Option<Arc<Area>>> {
        Box::pin(async move {
            let session = self.session().ok()?;
            voice::catch_up(&session.socket).await;
            let replica = session.replica.lock();
            let is_own = |it: &satellites::Satellite| scope.settings().satellites.include(&it.id);
            replica.device(&replica.satellites.in_turn().filter(is_own)?.id)?.area
        })
    }

    fn archive(&self) -> BoxFuture<'_, Opened> {
        Box::pin(self.open_recorder())
    }
}

fn sentence(error: &Error) -> String {
    let said: String = text::one_line(&error.to_string()).chars().take(300).collect();
    format!("{NAME} {}.", said.trim_end_matches('.'))
}
