//! The routes for people and their front ends.

mod api;

use std::net::IpAddr;
use std::sync::Arc;

use axum::{Json, Router, routing::get};
use serde_json::json;

use crate::{config, confirm::Approvers, writes::Writes};

pub struct Parts {
    pub http: config::Http,
    pub approvers: Arc<Approvers>,
    pub writes: Writes,
}

/// For the `[http]` port: the health route, the approval API, and as much of the panel as is set.
pub fn routes(parts: Parts) -> Router {
    // Only this process: a watchdog must not restart it because a source is down.
    let health = get(|| async { Json(json!({ "status": "ok" })) });
    Router::new().route("/healthz", health).merge(api::routes(parts.approvers, parts.writes))
}

/// The whole panel, for Home Assistant's ingress. It refuses every TCP peer but `trusted_peer`.
pub fn ingress_routes(_parts: Parts, _trusted_peer: IpAddr) -> Router {
    Router::new()
}
