//! Settings for agents and approvers.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::{Realm, text};

/// Also the stored form of an agent made with `agent add`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    pub name: String,
    pub scopes: Vec<Permit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_env: Option<String>,
    pub token_in_url: bool,
    /// Zero lifts every rate limit.
    pub calls_per_minute: u32,
    /// With any of `areas`, `labels` and `devices`, the agent sees only what one of them names.
    pub areas: Vec<String>,
    pub labels: Vec<String>,
    pub devices: Vec<String>,
    /// Devices that it sees even if they are not exposed.
    pub grants: Vec<String>,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            name: String::new(),
            scopes: Vec::new(),
            token_env: None,
            token_in_url: false,
            calls_per_minute: 1200,
            areas: Vec::new(),
            labels: Vec::new(),
            devices: Vec::new(),
            grants: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApproverSettings {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_env: Option<String>,
    pub realms: Vec<Realm>,
    /// The agents that this person decides for. Empty means all.
    pub agents: Vec<String>,
}

impl Default for ApproverSettings {
    fn default() -> Self {
        Self {
            name: String::new(),
            token_env: None,
            realms: vec![Realm::Family],
            agents: Vec::new(),
        }
    }
}

/// One entry of an agent's `scopes`, known to be well formed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Permit(String);

impl Permit {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn reads_home(&self) -> bool {
        self.writes_home() || self.0 == "home:read"
    }

    pub fn writes_home(&self) -> bool {
        matches!(self.as_str(), "home:write" | "home" | "family" | "work")
    }

    fn all() -> Vec<String> {
        const SHELVES: [&str; 6] = [
            "calendar:busy",
            "calendar:read",
            "calendar:write",
            "mail:read",
            "mail:draft",
            "mail:write",
        ];
        let whole = ["home", "home:read", "home:write", "family", "work"].map(String::from);
        let parts = ["family", "work"].map(|realm| SHELVES.map(|shelf| format!("{realm}:{shelf}")));
        whole.into_iter().chain(parts.into_iter().flatten()).collect()
    }
}

impl FromStr for Permit {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let (scope, all) = (typed.trim().to_lowercase(), Self::all());
        if all.contains(&scope) {
            return Ok(Self(scope));
        }
        let nearest = text::nearest(&scope, all.iter().map(String::as_str)).unwrap_or_default();
        Err(format!("{} is not a scope. The nearest is \"{nearest}\"", text::quoted(typed)))
    }
}

impl TryFrom<String> for Permit {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}
