//! Where a bridge is, as a person types it.

use std::fmt;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::model::{Refusal, text};

const HTTPS_PORT: u16 = 443;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub host: Host,
    pub port: u16,
}

impl Address {
    pub fn parse(typed: &str) -> Result<Self, Refusal> {
        let trimmed = typed.trim();
        let rest = trimmed.strip_prefix("https://").unwrap_or(trimmed);
        let rest = rest.strip_suffix('/').unwrap_or(rest);
        let is_plain = |c: char| c.is_alphanumeric() || "-_.:[]".contains(c);
        let url = Url::parse(&format!("https://{rest}")).ok();
        let url = url.filter(|_| rest.len() < 256 && rest.chars().all(is_plain));
        let address = url.and_then(|url| {
            // To a URL parser, "192.168.1" is 192.168.0.1. To a person it is a typing mistake.
            let host = url.host().filter(|host| match host {
                Host::Ipv4(ip) => rest.split(':').next() == Some(&ip.to_string()),
                _ => true,
            })?;
            Some(Self { host: host.to_owned(), port: url.port().unwrap_or(HTTPS_PORT) })
        });
        address.ok_or_else(|| {
            Refusal::invalid(format!(
                "{} is not a bridge's address. Give its IP address or host name alone, such as 192.168.1.20. The Hue app shows it in the bridge's settings.",
                text::quoted(typed)
            ))
        })
    }

    /// The host, without the brackets of an IPv6 address.
    pub fn name(&self) -> String {
        self.host.to_string().replace(['[', ']'], "")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.port {
            HTTPS_PORT => write!(out, "{}", self.host),
            port => write!(out, "{}:{port}", self.host),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_taken_with_or_without_a_port() {
        for (typed, shown) in [
            (" 192.168.1.20 ", "192.168.1.20"),
            ("https://Hue.local/", "hue.local"),
            ("hue.local:443", "hue.local"),
            ("[fd00::2]:8443", "[fd00::2]:8443"),
        ] {
            assert_eq!(Address::parse(typed).map(|address| address.to_string()), Ok(shown.into()));
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let wrong = ["", "http://hue", "hue/api", "a@hue", "hue?x", "h\nue", "hue:99999"];
        for typed in wrong.into_iter().chain(["192.168.1", "192.168.1.020", "20"]) {
            assert!(Address::parse(typed).is_err(), "{typed}");
        }
    }
}
