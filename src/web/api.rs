//! The approval API. It takes an approver's token, and never an agent's.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::confirm::{Approver, Approvers};
use crate::http::{self, Failure};
use crate::model::Receipt;
use crate::writes::{Inbox, Writes};

struct Api {
    approvers: Arc<Approvers>,
    writes: Writes,
}

pub(super) fn routes(approvers: Arc<Approvers>, writes: Writes) -> Router {
    Router::new()
        .route("/api/confirmations", get(inbox))
        .route("/api/confirmations/{id}/approve", post(approve))
        .route("/api/confirmations/{id}/deny", post(deny))
        .with_state(Arc::new(Api { approvers, writes }))
}

struct SignedIn(Approver);

impl FromRequestParts<Arc<Api>> for SignedIn {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Failure> {
        let token = http::bearer(&parts.headers).unwrap_or_default();
        Ok(Self(api.approvers.sign_in(token, "api")?))
    }
}

async fn inbox(State(api): State<Arc<Api>>, SignedIn(approver): SignedIn) -> Json<Inbox> {
    Json(api.writes.inbox(Some(&approver)))
}

// The body is read and ignored: left unread, it would cost the client its connection.
async fn approve(
    State(api): State<Arc<Api>>,
    SignedIn(approver): SignedIn,
    Path(id): Path<String>,
    body: axum::body::Body,
) -> Result<Json<Value>, Failure> {
    http::read_body(body).await?;
    Ok(Json(json!({ "confirmation_token": api.writes.approve(approver, id).await? })))
}

async fn deny(
    State(api): State<Arc<Api>>,
    SignedIn(approver): SignedIn,
    Path(id): Path<String>,
    body: axum::body::Body,
) -> Result<Json<Receipt>, Failure> {
    http::read_body(body).await?;
    Ok(Json(api.writes.deny(Some(approver), id).await?))
}
