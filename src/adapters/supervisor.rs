//! Home Assistant's Supervisor: only the calls that every add-on may make.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use hyper::{Method, Request, StatusCode, header};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::http_client::Connection;
use crate::model::text;

/// The Supervisor puts this name in each add-on's hosts file.
const HOST: &str = "supervisor";
const ANSWER: Duration = Duration::from_secs(15);
const MAX_ANSWER: usize = 4 << 20;

pub struct Supervisor {
    token: SecretString,
}

/// This add-on, as it is installed.
#[derive(Deserialize)]
pub struct Installed {
    pub slug: String,
    /// Its name on the Supervisor's own network.
    pub hostname: String,
    network: Option<HashMap<String, Option<u16>>>,
}

impl Installed {
    /// The machine's port that leads to this one of ours, unless the owner has closed it.
    pub fn published(&self, port: u16) -> Option<u16> {
        *self.network.as_ref()?.get(&format!("{port}/tcp"))?
    }
}

/// The broker that another add-on offers.
#[derive(Deserialize)]
pub struct MqttService {
    pub host: String,
    pub port: u16,
    #[serde(default)]
    pub ssl: bool,
    pub username: Option<String>,
    pub password: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the Supervisor cannot be reached: {0}")]
    Unreachable(String),
    #[error("the Supervisor answered {0}{1}")]
    Refused(StatusCode, String),
    #[error("the Supervisor's answer is not as expected, at {0}")]
    Unexpected(String),
}

impl Error {
    /// It answers 400 while it is starting or busy.
    pub fn may_pass(&self) -> bool {
        !matches!(
            self,
            Self::Refused(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _)
                | Self::Unexpected(_)
        )
    }
}

impl Supervisor {
    pub fn new(token: SecretString) -> Self {
        Self { token }
    }

    pub async fn installed(&self) -> Result<Installed, Error> {
        self.ask(Method::GET, "/addons/self/info", None).await
    }

    /// The name of the machine, if the Supervisor knows it.
    pub async fn machine_name(&self) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        struct System {
            hostname: Option<String>,
        }
        Ok(self.ask::<System>(Method::GET, "/info", None).await?.hostname)
    }

    /// `None` while no add-on offers a broker.
    pub async fn mqtt(&self) -> Result<Option<MqttService>, Error> {
        match self.ask(Method::GET, "/services/mqtt", None).await {
            Err(Error::Refused(_, said)) if said.contains("not enabled") => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn turn_on_sidebar_and_watchdog(&self) -> Result<(), Error> {
        let switches = json!({ "ingress_panel": true, "watchdog": true });
        self.ask(Method::POST, "/addons/self/options", Some(switches)).await.map(|IgnoredAny| ())
    }

    /// Offers Home Assistant an MCP server, and gives the offer's id. An add-on has one offer: a
    /// new `url` keeps the id, and Home Assistant moves its entry there.
    pub async fn announce(&self, url: &SecretString) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Offer {
            uuid: String,
        }
        let offer = json!({ "service": "mcp", "config": { "url": url.expose_secret() } });
        match self.ask::<Offer>(Method::POST, "/discovery", Some(offer)).await {
            // Its complaints quote the request.
            Err(Error::Refused(status, _)) => Err(Error::Refused(status, String::new())),
            answer => Ok(answer?.uuid),
        }
    }

    /// Home Assistant then removes its entry.
    pub async fn withdraw(&self, offer: &str) -> Result<(), Error> {
        match self.ask(Method::DELETE, &format!("/discovery/{offer}"), None).await {
            Ok(IgnoredAny) | Err(Error::Refused(StatusCode::NOT_FOUND, _)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        content: Option<Value>,
    ) -> Result<T, Error> {
        let (status, answer) = tokio::time::timeout(ANSWER, self.exchange(method, path, content))
            .await
            .unwrap_or_else(|_| Err("no answer in time".into()))
            .map_err(|error| Error::Unreachable(error.to_string()))?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        if !status.is_success() {
            let said = answer.get("message").and_then(Value::as_str).map(text::one_line);
            let said = said.map(|said| format!(": {said}"));
            return Err(Error::Refused(status, said.unwrap_or_default()));
        }
        // Only the place is told: an answer can hold the options, and with them the codes.
        serde_path_to_error::deserialize(answer.get("data").unwrap_or(&Value::Null))
            .map_err(|error| Error::Unexpected(format!("{path} {}", error.path())))
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        content: Option<Value>,
    ) -> Result<(StatusCode, Bytes), tower::BoxError> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, HOST)
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token.expose_secret()))
            .header(header::CONTENT_TYPE, "application/json")
            .body(content.map(|content| content.to_string()).unwrap_or_default())?;
        let stream = TcpStream::connect((HOST, 80)).await?;
        Ok(Connection::over(stream).await?.exchange(request, MAX_ANSWER).await?)
    }
}
