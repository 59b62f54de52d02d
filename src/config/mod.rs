//! The settings. Parsing reads no secret: those are named here and looked up by whoever needs them.

mod accounts;
mod addon;
mod check;
mod feeds;
mod file;
mod mqtt;
mod new_account;
mod people;
mod presets;
mod providers;

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use jiff::tz::{TimeZone, TimeZoneDatabase};
use secrecy::SecretString;
use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

pub use accounts::{AccountSettings, parse_server_address};
pub use addon::Addon;
pub use feeds::FeedSettings;
pub use file::{chosen_path, default_path, is_addon_options, read_text};
pub use mqtt::{MAX_BASE_TOPICS, Mqtt, is_base_topic};
pub use new_account::NewAccount;
pub use people::{AgentSettings, ApproverSettings, Permit, Satellites};
pub use presets::{PRESETS, Preset};
pub use providers::{NationalCloud, Provider};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "zone_by_name")]
    pub timezone: Option<TimeZone>,
    pub state_dir: PathBuf,
    pub max_scan_pages: Option<u32>,
    pub feeds: FeedSettings,
    pub http: Option<Http>,
    pub home_assistant: Option<HomeAssistant>,
    pub mqtt: Option<Mqtt>,
    pub demo: Option<Demo>,
    pub home: Home,
    pub confirmations: Confirmations,
    pub audit: Audit,
    pub vault: Vault,
    pub agents: Vec<AgentSettings>,
    pub approvers: Vec<ApproverSettings>,
    pub accounts: Vec<AccountSettings>,
    pub templates: Vec<crate::model::template::Template>,
    /// Set when these settings come from an add-on's options.
    #[serde(skip)]
    pub addon: Option<Addon>,
    /// Where Home Assistant shows the panel, for links on a phone. Only an add-on has one.
    #[serde(skip)]
    pub panel_path: Option<String>,
    /// Secrets handed over in memory. They stand in for environment variables of the same name.
    #[serde(skip)]
    pub supplied: HashMap<String, SecretString>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    #[serde(deserialize_with = "listen_address")]
    pub listen: SocketAddr,
    pub allowed_hosts: Vec<String>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub panel: Panel,
    /// Where other machines reach this port, for links and client settings.
    #[serde(deserialize_with = "some_web_address")]
    pub public_url: Option<Url>,
    /// With none, there is no `/metrics`.
    pub metrics_token_env: Option<String>,
    /// Set by `demo` alone.
    #[serde(skip)]
    pub demo_link: Option<DemoLink>,
}

/// A link with this code signs in to the panel as the approver with this token.
#[derive(Clone, Copy, Debug)]
pub struct DemoLink {
    pub code_hash: crate::crypto::Digest,
    pub token_hash: crate::crypto::Digest,
}

impl Default for Http {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 8765)),
            allowed_hosts: Vec::new(),
            cert_file: None,
            key_file: None,
            panel: Panel::default(),
            public_url: None,
            metrics_token_env: None,
            demo_link: None,
        }
    }
}

impl Http {
    /// `public_url`, or else the likeliest address of this port. It has no slash at its end.
    pub fn base_url(&self) -> String {
        let scheme = if self.cert_file.is_some() { "https" } else { "http" };
        match &self.public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None if self.listen.ip().is_unspecified() => {
                let host = gethostname::gethostname().to_string_lossy().into_owned();
                let host = host.split('.').next().unwrap_or_default();
                format!("{scheme}://{host}.local:{}", self.listen.port())
            }
            None => format!("{scheme}://{}", self.listen),
        }
    }

    /// What to add where `base_url` is shown, if that is a guess. Many machines have no mDNS.
    pub fn doubt_of_url(&self) -> &'static str {
        if self.public_url.is_some() || !self.listen.ip().is_unspecified() {
            return "";
        }
        "\n\nIf that .local name is not found, put localhost in its place on this machine, or its IP \
         address elsewhere. http.public_url sets it for good."
    }
}

/// How much of the panel the `[http]` port serves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Panel {
    #[default]
    Full,
    Approvals,
    Off,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HomeAssistant {
    #[serde(deserialize_with = "web_address")]
    pub url: Url,
    /// Absent when `init` put the token in the vault.
    pub token_env: Option<String>,
    #[serde(default)]
    pub devices: Exposure,
    pub ca_file: Option<PathBuf>,
    /// For each alarm panel or lock that wants a code, the variable that holds it.
    #[serde(default)]
    pub codes_env: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exposure {
    #[default]
    Exposed,
    All,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Demo {
    /// Absent for the built-in house.
    pub home: Option<PathBuf>,
}

/// The owner's word on which devices are openings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Home {
    pub openings: Vec<String>,
    pub harmless: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Confirmations {
    pub device_seconds: u32,
    /// For mail and calendar writes.
    pub account_seconds: u32,
}

impl Default for Confirmations {
    fn default() -> Self {
        Self { device_seconds: 120, account_seconds: 3600 }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub max_megabytes: u32,
}

impl Default for Audit {
    fn default() -> Self {
        Self { max_megabytes: 32 }
    }
}

/// Where the vault's key is. With none of these it is `vault.key` in the state folder.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Vault {
    pub keyring: bool,
    pub key_file: Option<PathBuf>,
    pub systemd_credential: Option<String>,
}

impl Config {
    /// The secret in `variable`. `setting` says who wants it, for the error.
    pub fn secret(&self, variable: &str, setting: &str) -> Result<SecretString, SettingsError> {
        match self.supplied.get(variable) {
            Some(secret) => Ok(secret.clone()),
            None => secret_from_env(variable, setting),
        }
    }
}

pub fn secret_from_env(variable: &str, setting: &str) -> Result<SecretString, SettingsError> {
    let value = std::env::var(variable).unwrap_or_default();
    if !value.trim().is_empty() {
        return Ok(value.trim().into());
    }
    // People paste the secret itself where its variable's name belongs.
    let is_a_name = variable.len() <= 64
        && variable.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_')
        && variable.bytes().any(|b| b > b'F');
    Err(SettingsError::new(if is_a_name {
        format!("{setting}: the environment variable {variable} is not set, or is empty")
    } else {
        format!("{setting}: no such environment variable. Give its name here, not the secret")
    }))
}

/// The user's settings are at fault. The text names the cause and never holds a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

impl SettingsError {
    pub fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }

    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}

/// The bundled rules, because a container has none and a Pi's may be old.
pub fn time_zone(name: &str) -> Option<TimeZone> {
    TimeZoneDatabase::bundled().get(name.trim()).ok()
}

/// An `http` or `https` address as people type it: the scheme may be missing.
pub fn parse_web_address(typed: &str) -> Result<Url, &'static str> {
    let typed = typed.trim();
    let scheme = if typed.contains("://") { "" } else { "http://" };
    match Url::parse(&format!("{scheme}{typed}")) {
        Ok(url) if url.password().is_some() || !url.username().is_empty() => {
            Err("the address must not hold a user name or password")
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err("expected an address such as http://homeassistant.local:8123"),
    }
}

fn web_address<'de, D: Deserializer<'de>>(input: D) -> Result<Url, D::Error> {
    parse_web_address(&String::deserialize(input)?).map_err(Error::custom)
}

fn some_web_address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Url>, D::Error> {
    web_address(input).map(Some)
}

fn listen_address<'de, D: Deserializer<'de>>(input: D) -> Result<SocketAddr, D::Error> {
    let typed = String::deserialize(input)?.trim().replace("localhost", "127.0.0.1");
    typed.parse().map_err(|_| Error::custom("expected an address and port, such as 0.0.0.0:8765"))
}

fn zone_by_name<'de, D: Deserializer<'de>>(input: D) -> Result<Option<TimeZone>, D::Error> {
    let zone = time_zone(&String::deserialize(input)?);
    zone.map(Some).ok_or_else(|| Error::custom("expected a zone name such as Europe/Amsterdam"))
}
