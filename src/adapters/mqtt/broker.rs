//! Where the broker is, and coming back to it.

use std::convert::Infallible;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::Instant;

use super::connection::{Endpoint, Error};
use crate::adapters::supervisor::Supervisor;
use crate::config::{self, Addon, Config, SettingsError};

const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub enum Broker {
    Fixed(Endpoint),
    /// Asked at each connection, since a broker that is installed anew has a new password.
    OfSupervisor(Supervisor),
}

impl Broker {
    pub fn new(config: &Config, settings: &config::Mqtt) -> Result<Self, SettingsError> {
        let Some(address) = &settings.url else {
            let token = config.secret(Addon::TOKEN_ENV, "the add-on")?;
            return Ok(Self::OfSupervisor(Supervisor::new(token)));
        };
        let password = settings.password_env.as_ref();
        Ok(Self::Fixed(Endpoint {
            host: address.host.clone(),
            port: address.port,
            tls: address
                .tls
                .then(|| crate::tls::client(settings.ca_file.as_deref()))
                .transpose()?,
            username: settings.username.clone(),
            password: password.map(|name| config.secret(name, "mqtt.password_env")).transpose()?,
        }))
    }

    pub async fn endpoint(&self) -> Result<Endpoint, Error> {
        let supervisor = match self {
            Self::Fixed(endpoint) => return Ok(endpoint.clone()),
            Self::OfSupervisor(supervisor) => supervisor,
        };
        let service = supervisor.mqtt().await.map_err(|it| Error::Unreachable(it.to_string()))?;
        let service =
            service.ok_or_else(|| Error::Unreachable("no add-on offers it now".into()))?;
        let tls = service.ssl.then(|| crate::tls::client(None)).transpose();
        Ok(Endpoint {
            host: service.host,
            port: service.port,
            tls: tls.map_err(|error| Error::Unreachable(error.to_string()))?,
            username: service.username,
            password: service.password.map(Into::into),
        })
    }
}

/// Runs one connection after another, with pauses that grow while none lasts.
pub async fn keep_connected<F: Future<Output = Result<Infallible, Error>>>(
    connect: impl Fn() -> F,
    ended: impl Fn(Error),
) {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(LONGEST_PAUSE / 2)
        .with_jitter()
        .without_max_times();
    let mut backoff = pauses.build();
    loop {
        let started = Instant::now();
        let Err(error) = connect().await;
        ended(error);
        if started.elapsed() > LONGEST_PAUSE {
            backoff = pauses.build();
        }
        tokio::time::sleep(backoff.next().unwrap_or(LONGEST_PAUSE)).await;
    }
}
