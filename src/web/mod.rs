//! The routes for people and their front ends.

mod api;

use std::sync::Arc;

use axum::{Json, Router, routing::get};
use serde_json::json;

use crate::{confirm::Approvers, writes::Writes};

pub fn routes(approvers: Arc<Approvers>, writes: Writes) -> Router {
    // Only this process: a watchdog must not restart it because a source is down.
    let health = get(|| async { Json(json!({ "status": "ok" })) });
    Router::new().route("/healthz", health).merge(api::routes(approvers, writes))
}
