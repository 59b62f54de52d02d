//! Keeps web pages out. A page on another site sends its `Origin`; one that has pointed its own
//! name at this machine sends that name as `Host`.

use std::net::IpAddr;

use axum::http::{HeaderMap, Uri, header, uri::Authority};

use crate::model::{Code, Refusal, text};

/// Endings that public DNS does not serve, so that no outside site can own such a name.
const LAN_ENDINGS: [&str; 7] =
    [".local", ".lan", ".home", ".home.arpa", ".internal", ".localdomain", ".localhost"];

pub struct Guard {
    allowed_hosts: Vec<String>,
    behind_ingress: bool,
}

impl Guard {
    /// An entry may come with a scheme or a port, which are ignored.
    pub fn new(allowed_hosts: &[String]) -> Self {
        let name = |typed: &String| Some(host_name(typed.trim().parse::<Uri>().ok()?.authority()?));
        Self {
            allowed_hosts: allowed_hosts.iter().filter_map(name).collect(),
            behind_ingress: false,
        }
    }

    /// Home Assistant's ingress passes on whichever name the browser used for Home Assistant, and
    /// has checked the sign-in for that name. So any `Host` will do, but no other site's page.
    pub fn behind_ingress() -> Self {
        Self { allowed_hosts: Vec::new(), behind_ingress: true }
    }

    /// `local` is the address that the client connected to.
    pub fn check(&self, headers: &HeaderMap, local: IpAddr) -> Result<(), Refusal> {
        if self.behind_ingress {
            return check_same_origin(headers);
        }
        let text_of = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let refuse = |what: &str, value: &str| {
            let message = format!(
                "{what} {} is not this server's. If it should be, add it to http.allowed_hosts.",
                text::quoted(value)
            );
            Err(Refusal::new(Code::Forbidden, message))
        };
        let typed = text_of(header::HOST).unwrap_or_default();
        let Some(host) = typed.parse().ok().filter(|host| self.is_own(&host_name(host), local))
        else {
            return refuse("Host", typed);
        };
        match text_of(header::ORIGIN) {
            Some(origin) if !self.is_own_origin(origin, &host) => refuse("Origin", origin),
            _ => Ok(()),
        }
    }

    fn is_own(&self, name: &str, local: IpAddr) -> bool {
        let on_lan = match name.parse::<IpAddr>().map(|address| address.to_canonical()) {
            Ok(address)
                if address.is_loopback()
                    || address.is_unspecified()
                    || address == local.to_canonical() =>
            {
                true
            }
            // Behind a container's port mapping, the machine's LAN address is not a local one.
            Ok(IpAddr::V4(address)) => {
                address.is_private()
                    || address.is_link_local()
                    || matches!(address.octets(), [100, 64..=127, ..])
            }
            Ok(IpAddr::V6(address)) => address.is_unique_local() || address.is_unicast_link_local(),
            Err(_) => {
                !name.contains('.') || LAN_ENDINGS.iter().any(|ending| name.ends_with(ending))
            }
        };
        on_lan || self.allowed_hosts.iter().any(|allowed| allowed == name)
    }

    fn is_own_origin(&self, origin: &str, host: &Authority) -> bool {
        let uri = origin.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
        let Some(origin) = uri.as_ref().and_then(Uri::authority) else { return false };
        let is_loopback =
            |place| matches!(host_name(place).as_str(), "localhost" | "127.0.0.1" | "::1");
        origin == host
            || is_loopback(origin) && is_loopback(host) && origin.port() == host.port()
            || self.allowed_hosts.contains(&host_name(origin))
    }
}

/// A proxy in front of Home Assistant may change `Host`. Such a one serves HTTPS, over which
/// browsers say themselves where a request comes from.
fn check_same_origin(headers: &HeaderMap) -> Result<(), Refusal> {
    let text_of = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let Some(origin) = text_of("origin") else { return Ok(()) };
    let same = match text_of("sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => origin.split_once("://").is_some_and(|(_, place)| {
            [text_of("host"), text_of("x-forwarded-host")].contains(&Some(place))
        }),
    };
    let message = || format!("Origin {} is not Home Assistant's.", text::quoted(origin));
    if same { Ok(()) } else { Err(Refusal::new(Code::Forbidden, message())) }
}

fn host_name(authority: &Authority) -> String {
    authority.host().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase()
}
