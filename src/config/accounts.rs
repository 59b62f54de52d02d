//! Settings for calendar and mail accounts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use secrecy::SecretString;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use url::Url;

use super::check::{plain_name, require};
use super::{Config, SettingsError};
use crate::model::{Level, Realm, Realms, Shelf, text, wire_name};

/// Also the stored form of an account added by command or in the panel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AccountSettings {
    pub name: String,
    pub provider: Provider,
    /// With none, no named agent reaches it.
    pub realm: Option<Realm>,
    #[serde(default)]
    pub read_only: bool,
    pub username: Option<String>,
    pub password_env: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub address: Option<String>,
    /// Shown beside `address` on mail that it sends.
    pub display_name: Option<String>,
    #[serde(default, deserialize_with = "server_address")]
    pub imap_url: Option<Url>,
    /// With none, it cannot send.
    #[serde(default, deserialize_with = "server_address")]
    pub smtp_url: Option<Url>,
    #[serde(default, deserialize_with = "server_address")]
    pub url: Option<Url>,
    pub path: Option<PathBuf>,
    /// A calendar of Home Assistant.
    pub entity: Option<String>,
    /// If any is named, only those are read. A renamed one must not fall into another realm.
    #[serde(default)]
    pub calendars: BTreeMap<String, Realm>,
    /// Where new events go.
    pub default_calendar: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    Imap,
    Caldav,
    Ical,
    HomeAssistant,
    /// A made-up mailbox.
    Demo,
}

impl Provider {
    pub fn shelf(self) -> Shelf {
        match self {
            Self::Imap | Self::Demo => Shelf::Mail,
            Self::Caldav | Self::Ical | Self::HomeAssistant => Shelf::Calendar,
        }
    }

    /// The keys that it must have, and those that it may have too.
    fn keys(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::Imap => (
                &["address", "imap_url"],
                &["smtp_url", "display_name", "username", "password_env", "ca_file"],
            ),
            Self::Caldav => (
                &["url"],
                &[
                    "username",
                    "address",
                    "password_env",
                    "ca_file",
                    "calendars",
                    "default_calendar",
                ],
            ),
            Self::Ical => (&[], &["url", "path", "username", "password_env", "ca_file"]),
            Self::HomeAssistant => (&["entity"], &[]),
            Self::Demo => (&["address"], &["display_name"]),
        }
    }
}

impl AccountSettings {
    pub fn login(&self) -> Option<&str> {
        let address = self.address.as_deref().filter(|_| self.provider != Provider::Demo);
        self.username.as_deref().or(address)
    }

    pub fn is_writable(&self) -> bool {
        !self.read_only && self.provider != Provider::Ical
    }

    /// The most that any agent can do with it.
    pub fn most(&self) -> Level {
        match self.provider {
            _ if !self.is_writable() => Level::Read,
            Provider::Imap if self.smtp_url.is_none() => Level::Draft,
            _ => Level::Write,
        }
    }

    /// The realm of each part of it. `None` stands for a part that has none.
    pub fn parts(&self) -> Vec<Option<Realm>> {
        match self.calendars.is_empty() {
            true => vec![self.realm],
            false => self.calendars.values().copied().map(Some).collect(),
        }
    }

    pub fn realms(&self) -> Realms {
        self.parts().into_iter().flatten().collect()
    }

    pub fn check(&self) -> Result<(), SettingsError> {
        let account = format!("account {}", text::quoted(&self.name));
        let need = |holds: bool, what: &str| require(holds, &format!("{account}: {what}"));
        plain_name(&account, &self.name)?;
        let (provider, (required, optional)) = (wire_name(&self.provider), self.provider.keys());
        for (key, is_set) in self.keys() {
            need(is_set || !required.contains(&key), &format!("{provider} needs {key}"))?;
            let fits = required.contains(&key) || optional.contains(&key);
            need(fits || !is_set, &format!("{provider} takes no {key}"))?;
        }
        for (key, url, schemes) in [
            ("imap_url", &self.imap_url, ["imaps", "imap"]),
            ("smtp_url", &self.smtp_url, ["smtps", "smtp"]),
            ("url", &self.url, ["https", "http"]),
        ] {
            let [usual, other] = schemes;
            let fits = url.iter().all(|url| schemes.contains(&url.scheme()) && url.has_host());
            need(fits, &format!("{key} begins with {usual}:// or {other}://"))?;
        }
        need(
            self.provider != Provider::Ical || self.url.is_some() != self.path.is_some(),
            "ical needs either url or path",
        )?;
        need(self.password_env.is_none() || self.login().is_some(), "a password needs a username")?;
        need(
            self.login().is_none() || self.url.iter().all(keeps_secrets),
            "url must be https://, or the password would cross the network in the clear",
        )?;
        need(
            self.address.iter().all(|address| is_address(address)),
            "address is a mail address such as name@example.org",
        )?;
        let mut texts = self.username.iter().chain(&self.display_name).chain(self.calendars.keys());
        need(
            texts.all(|text| !text.trim().is_empty() && !text.contains(char::is_control)),
            "username, display_name and each name in calendars are one line, and not blank",
        )?;
        need(
            self.entity.iter().all(|id| id.starts_with("calendar.")),
            "entity is a calendar's id, such as calendar.family",
        )
    }

    fn keys(&self) -> [(&'static str, bool); 12] {
        [
            ("username", self.username.is_some()),
            ("password_env", self.password_env.is_some()),
            ("ca_file", self.ca_file.is_some()),
            ("address", self.address.is_some()),
            ("display_name", self.display_name.is_some()),
            ("imap_url", self.imap_url.is_some()),
            ("smtp_url", self.smtp_url.is_some()),
            ("url", self.url.is_some()),
            ("path", self.path.is_some()),
            ("entity", self.entity.is_some()),
            ("calendars", !self.calendars.is_empty()),
            ("default_calendar", self.default_calendar.is_some()),
        ]
    }
}

impl Config {
    pub fn password_of(
        &self,
        account: &AccountSettings,
    ) -> Result<Option<SecretString>, SettingsError> {
        let setting = format!("password_env of account \"{}\"", account.name);
        account.password_env.as_deref().map(|variable| self.secret(variable, &setting)).transpose()
    }
}

/// A server as people type it. `scheme` stands in for a missing one.
pub fn parse_server_address(typed: &str, scheme: &str) -> Result<Url, &'static str> {
    let typed = typed.trim();
    let full = match typed.split_once("://") {
        Some((feed, rest)) if feed.to_lowercase().starts_with("webcal") => {
            format!("https://{rest}")
        }
        Some(_) => typed.to_owned(),
        None => format!("{scheme}://{typed}"),
    };
    match Url::parse(&full) {
        Ok(url) if url.password().is_some() || !url.username().is_empty() => {
            Err("the address must not hold a user name or password")
        }
        Ok(url) if url.has_host() => Ok(url),
        _ => {
            Err("expected a server's address, such as https://example.org/ or imaps://example.org")
        }
    }
}

fn server_address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Url>, D::Error> {
    let typed = Option::<String>::deserialize(input)?;
    typed.map(|typed| parse_server_address(&typed, "https")).transpose().map_err(Error::custom)
}

fn keeps_secrets(url: &Url) -> bool {
    url.scheme() == "https" || matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

fn is_address(typed: &str) -> bool {
    let plain = |part: &str| {
        !part.is_empty()
            && !part.contains(|c: char| c.is_whitespace() || c.is_control() || "@<>,".contains(c))
    };
    typed.split_once('@').is_some_and(|(local, domain)| plain(local) && plain(domain))
}
