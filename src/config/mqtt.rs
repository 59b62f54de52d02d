//! The `[mqtt]` table.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

use super::{SettingsError, check::require};
use crate::model::Unit;

pub const MAX_BASE_TOPICS: usize = 8;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mqtt {
    /// Absent only in the add-on, where the Supervisor names the broker.
    pub url: Option<BrokerAddress>,
    pub username: Option<String>,
    pub password_env: Option<String>,
    pub ca_file: Option<PathBuf>,
    /// The base topic of each Zigbee2MQTT. With none, they are found on the broker.
    pub zigbee2mqtt: Vec<String>,
    pub discovery_prefix: String,
    /// For thermostats whose discovery message names no unit.
    pub temperature_unit: Unit,
    /// Whether Hearthgate shows itself as a device.
    pub announce: bool,
}

impl Default for Mqtt {
    fn default() -> Self {
        Self {
            url: None,
            username: None,
            password_env: None,
            ca_file: None,
            zigbee2mqtt: Vec::new(),
            discovery_prefix: "homeassistant".into(),
            temperature_unit: Unit::default(),
            announce: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrokerAddress {
    pub host: String,
    pub port: u16,
    pub tls: bool,
}

impl Mqtt {
    pub(super) fn check(&self, is_addon: bool) -> Result<(), SettingsError> {
        require(
            self.url.is_some() || is_addon,
            "mqtt: needs a url, such as mqtt://127.0.0.1:1883",
        )?;
        require(
            self.password_env.is_none() || self.username.is_some(),
            "mqtt: password_env needs a username too",
        )?;
        require(
            self.ca_file.is_none() || self.url.as_ref().is_some_and(|address| address.tls),
            "mqtt: ca_file needs a url that begins mqtts://",
        )?;
        let shape = "expected a topic of up to 100 bytes, with no + or # and no / at its end";
        require(is_base_topic(&self.discovery_prefix), &format!("mqtt.discovery_prefix: {shape}"))?;
        require(
            self.zigbee2mqtt.iter().all(|it| is_base_topic(it)),
            &format!("mqtt.zigbee2mqtt: {shape}"),
        )?;
        let distinct = std::collections::HashSet::<_>::from_iter(&self.zigbee2mqtt).len();
        require(
            distinct == self.zigbee2mqtt.len() && distinct <= MAX_BASE_TOPICS,
            &format!("mqtt.zigbee2mqtt: expected up to {MAX_BASE_TOPICS} different topics"),
        )
    }
}

pub fn is_base_topic(topic: &str) -> bool {
    (1..=100).contains(&topic.len())
        && !topic.ends_with('/')
        && !topic.contains(|c: char| c.is_control() || matches!(c, '+' | '#'))
}

impl<'de> Deserialize<'de> for BrokerAddress {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let typed = String::deserialize(input)?;
        let scheme = if typed.contains("://") { "" } else { "mqtt://" };
        let expected =
            || Error::custom("expected an address such as mqtt://host:1883 or mqtts://host:8883");
        let url = Url::parse(&format!("{scheme}{}", typed.trim())).map_err(|_| expected())?;
        if url.password().is_some() || !url.username().is_empty() {
            return Err(Error::custom(
                "put the login in username and password_env, not in the address",
            ));
        }
        match (url.scheme(), url.host_str(), url.path()) {
            (scheme @ ("mqtt" | "mqtts"), Some(host), "" | "/") => {
                let tls = scheme == "mqtts";
                let port = url.port().unwrap_or(if tls { 8883 } else { 1883 });
                Ok(Self { host: host.trim_matches(['[', ']']).to_owned(), port, tls })
            }
            _ => Err(expected()),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    fn read(table: &str) -> Result<(String, u16, bool), String> {
        let config = Config::parse(&format!("[mqtt]\n{table}"), "/etc".as_ref());
        let address = config.map_err(|error| error.to_string())?.mqtt.unwrap().url.unwrap();
        Ok((address.host, address.port, address.tls))
    }

    #[test]
    fn an_address_may_leave_out_its_scheme_and_port() {
        assert_eq!(read("url = 'pi.local'"), Ok(("pi.local".into(), 1883, false)));
        assert_eq!(read("url = 'mqtts://[::1]'"), Ok(("::1".into(), 8883, true)));
        assert_eq!(read("url = 'mqtt://10.0.0.2:99/'"), Ok(("10.0.0.2".into(), 99, false)));
    }

    #[test]
    fn a_bad_setting_is_named_and_no_secret_is_repeated() {
        for (table, expected) in [
            ("", "needs a url"),
            ("url = 'mqtt://me:hunter2@pi'", "not in the address"),
            ("url = 'ws://pi'", "expected an address"),
            ("url = 'pi'\npassword = 'hunter2'", "\"password_env\""),
            ("url = 'pi'\npassword_env = 'WORD'", "needs a username"),
            ("url = 'pi'\nca_file = 'ca.pem'", "mqtts://"),
            ("url = 'pi'\nzigbee2mqtt = ['z/#']", "mqtt.zigbee2mqtt: expected a topic"),
            ("url = 'pi'\nzigbee2mqtt = ['z', 'z']", "different topics"),
            ("url = 'pi'\ndiscovery_prefix = ''", "mqtt.discovery_prefix"),
        ] {
            let error = read(table).unwrap_err();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
