//! The routes for people and their front ends: the panel and the approval API.

mod api;
mod clients;
mod metrics;
mod panel;

use std::net::IpAddr;
use std::sync::Arc;

use axum::{Json, Router, routing::get};
use futures::future::BoxFuture;
use serde_json::{Value, json};

use crate::access::Agents;
use crate::audit::Audit;
use crate::config;
use crate::confirm::Approvers;
use crate::crypto::Digest;
use crate::home::Marks;
use crate::shelves::Accounts;
use crate::store::Store;
use crate::tools::Tools;
use crate::writes::{Channels, Household, Writes};
pub use clients::{ClientSettings, client_settings};
pub use panel::Bridges;

#[derive(Clone)]
pub struct Parts {
    /// The port that agents connect to.
    pub http: config::Http,
    pub accounts: Arc<Accounts>,
    pub agents: Agents,
    pub approvers: Arc<Approvers>,
    pub audit: Arc<Audit>,
    pub bridges: Arc<dyn Bridges>,
    pub channels: Arc<Channels>,
    pub diagnostics: Arc<dyn Fn() -> BoxFuture<'static, Value> + Send + Sync>,
    /// Absent without Home Assistant.
    pub household: Option<Arc<dyn Household>>,
    pub marks: Marks,
    /// With none, there is no `/metrics`.
    pub metrics_token: Option<Digest>,
    pub store: Store,
    pub tools: Arc<Tools>,
    pub writes: Writes,
}

/// For the `[http]` port: the health and metrics routes, the approval API, and as much of the panel as is set.
pub fn routes(parts: Parts) -> Router {
    // Only this process: a watchdog must not restart it because a source is down.
    let health = get(|| async { Json(json!({ "status": "ok" })) });
    let api = api::routes(parts.approvers.clone(), parts.writes.clone());
    let metrics = parts.metrics_token.map(|hash| metrics::routes(&parts, hash)).unwrap_or_default();
    Router::new()
        .route("/healthz", health)
        .merge(api)
        .merge(metrics)
        .merge(panel::standalone(parts))
}

/// The whole panel, for Home Assistant's ingress. It refuses every TCP peer but `trusted_peer`.
pub fn ingress_routes(parts: Parts, trusted_peer: IpAddr) -> Router {
    panel::ingress(parts, trusted_peer)
}
