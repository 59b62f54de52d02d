//! A report to attach to a bug. It is made only of numbers, switches and the program's own words:
//! nothing is copied from settings, logs or sources, so there is nothing to redact.

use std::collections::BTreeMap;
use std::env::consts;

use serde_json::{Value, json};

use super::App;
use crate::config::Config;
use crate::home::Health;
use crate::meters;

/// What does not change while it runs.
pub(super) fn shape(config: &Config) -> Value {
    json!({
        "addon": config.addon.is_some(),
        "demo": config.demo.is_some(),
        "http": config.http.as_ref().map(|http| json!({
            "tls": http.cert_file.is_some(),
            "loopback_only": http.listen.ip().is_loopback(),
            "panel": format!("{:?}", http.panel),
            "allowed_hosts": http.allowed_hosts.len(),
        })),
        "home_assistant": config.home_assistant.as_ref().map(|hub| json!({
            "tls": hub.url.scheme() == "https",
            "devices": format!("{:?}", hub.devices),
            "codes": hub.codes_env.len(),
        })),
        "mqtt": config.mqtt.is_some(),
        "keyring": config.vault.keyring,
        "device_seconds": config.confirmations.device_seconds,
        "account_seconds": config.confirmations.account_seconds,
    })
}

impl App {
    pub(super) async fn diagnostics(&self) -> Value {
        let (counts, (resident, files)) = (meters::counts(), meters::footprint());
        let sources = self.home.mirror.health().into_iter().map(|(name, health)| match health {
            Health::Live => (name, "live"),
            Health::Connecting => (name, "connecting"),
            Health::Down(_) => (name, "down"),
        });
        let accounts = self.accounts.list().into_iter().map(|it| {
            json!({ "provider": it.provider, "shelves": it.shelves, "level": it.level, "state": it.state, "in_settings_file": it.in_settings_file })
        });
        let agents = self.agents.list().into_iter().filter(|it| !it.revoked).map(|agent| {
            let it = agent.settings;
            let narrowed_by = it.areas.len() + it.labels.len() + it.devices.len();
            json!({
                "scopes": it.scopes, "narrowed_by": narrowed_by, "grants": it.grants.len(), "satellites": it.satellites.0.len(),
                "token_in_url": it.token_in_url, "client_prompt": it.client_prompt, "calls_per_minute": it.calls_per_minute,
            })
        });
        let approvers = self.approvers.list().into_iter().map(|person| {
            let it = &person.settings;
            json!({ "realms": it.realms, "owner": it.owner, "token": person.has_token(), "ha_user": it.ha_user.is_some(), "phone": it.phone.is_some() })
        });
        let calls = counts.calls.into_iter().map(|(tool, calls)| {
            let time = ("milliseconds".into(), (calls.seconds * 1e3) as u64);
            (tool, Value::from_iter(calls.by_outcome().chain([time])))
        });
        let audit = match self.audit.verify().await {
            Ok(verdict) if verdict.fault.is_none() => "whole",
            Ok(_) => "broken",
            Err(_) => "unreadable",
        };
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "platform": format!("{} {}{}", consts::OS, consts::ARCH, if cfg!(target_env = "musl") { " static" } else { "" }),
            "uptime_seconds": meters::BEGAN.elapsed().as_secs(),
            "resident_bytes": resident,
            "open_files": files,
            "settings": self.shape,
            "sources": Value::from_iter(sources),
            "source_problems": self.home.problems().len(),
            "devices": self.home.mirror.census().into_iter().map(|(kind, count)| (format!("{kind:?}"), count)).collect::<BTreeMap<_, _>>(),
            "accounts": Value::from_iter(accounts),
            "agents": Value::from_iter(agents),
            "approvers": Value::from_iter(approvers),
            "writes_waiting": self.book.unspent().len(),
            "writes_paused": self.book.not_paused().is_err(),
            "audit_chain": audit,
            "audit_events": counts.events,
            "tool_calls": Value::from_iter(calls),
            "warnings_by_place": counts.logged,
        })
    }
}
