//! Streamable HTTP: stateless, and answered in plain JSON.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, Uri, header, request::Parts};
use axum::response::{IntoResponse, Response};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;

use super::{Endpoint, SignedIn, handler::Handler, messages};
use crate::http::{self, Failure};
use crate::model::Refusal;
use crate::tools::Tools;

/// An answer needs the id of its request, which can stand at the end of one that is too large.
const READ_FOR_ID: usize = 8 * http::MAX_BODY;

const HEADER_MISMATCH: i64 = -32020;

pub(super) type Service = StreamableHttpService<Handler, NeverSessionManager>;

pub(super) fn service(tools: Arc<Tools>) -> Service {
    // `http::Guard` checks Host and Origin, for these routes and all others.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .disable_allowed_origins();
    StreamableHttpService::new(
        move || Ok(Handler::stateless(tools.clone())),
        Arc::default(),
        config,
    )
}

pub(super) async fn handle(
    State(endpoint): State<Arc<Endpoint>>,
    SignedIn(caller): SignedIn,
    request: Request,
) -> Result<Response, Failure> {
    let (mut parts, body) = request.into_parts();
    parts.extensions.insert(caller);
    // rmcp insists on both types, which simple clients and scripts do not send.
    parts
        .headers
        .insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    // rmcp has no use for the address, and what it does not have it cannot log.
    let has_token = http::has_token(&std::mem::replace(&mut parts.uri, Uri::from_static("/mcp")));
    if has_token && parts.method == Method::POST {
        return Ok(Box::pin(without_http_error(&endpoint.streamable, parts, body)).await);
    }
    Ok(answer(&endpoint.streamable, parts, http::read_body(body).await?).await)
}

/// See [`http::has_token`]. Other methods keep their status, which clients negotiate by.
async fn without_http_error(service: &Service, parts: Parts, body: Body) -> Response {
    let refuse =
        |id: &Value, Failure(_, refusal)| json(StatusCode::OK, messages::refusal(id, &refusal));
    let body = match http::read_up_to(READ_FOR_ID, body).await {
        Ok(body) => body,
        Err(failure) => return refuse(&Value::Null, failure),
    };
    let outline = messages::Outline::of(&body);
    if body.len() > http::MAX_BODY {
        return refuse(&outline.id, http::too_large());
    }
    let response = answer(service, parts, body).await;
    if response.status().is_success() || outline.method.is_some_and(|name| name != "tools/call") {
        return response;
    }
    let (head, said) = response.into_parts();
    let said = http::read_body(said).await.unwrap_or_default();
    let error: Value = serde_json::from_slice(&said).unwrap_or_default();
    // The client's own headers are at fault, which no model can cause, and MCP wants a 400.
    if error.pointer("/error/code").and_then(Value::as_i64) == Some(HEADER_MISMATCH) {
        return Response::from_parts(head, said.into());
    }
    let why = error.pointer("/error/message").and_then(Value::as_str);
    refuse(&outline.id, Refusal::invalid(why.unwrap_or(&String::from_utf8_lossy(&said))).into())
}

async fn answer(service: &Service, parts: Parts, body: Bytes) -> Response {
    match messages::batch(&body) {
        None => one(service, parts, body).await,
        Some(Err(error)) => json(StatusCode::BAD_REQUEST, error),
        Some(Ok(batch)) => {
            let batch =
                batch.iter().map(|message| body.slice_ref(message.get().as_bytes())).collect();
            Box::pin(several(service, parts, batch)).await
        }
    }
}

async fn one(service: &Service, parts: Parts, body: Bytes) -> Response {
    let body = messages::mended(&body).map_or(body, Bytes::from);
    let response = service.handle(Request::from_parts(parts, Body::from(body.clone()))).await;
    if response.status() == StatusCode::BAD_REQUEST
        && serde_json::from_slice::<ClientJsonRpcMessage>(&body).is_err()
    {
        return json(StatusCode::BAD_REQUEST, messages::explain(&body));
    }
    response.into_response()
}

async fn several(service: &Service, parts: Parts, batch: Vec<Bytes>) -> Response {
    let mut replies = Vec::new();
    for message in batch {
        let id = messages::Outline::of(&message).id;
        let response = one(service, parts.clone(), message).await;
        let is_json = response
            .headers()
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind == "application/json");
        if is_json && let Ok(reply) = axum::body::to_bytes(response.into_body(), usize::MAX).await {
            replies.push(String::from_utf8_lossy(&reply).into_owned());
        } else if !id.is_null() {
            replies.push(messages::error(
                &id,
                messages::INVALID_REQUEST,
                "This request cannot be part of a batch.",
            ));
        }
    }
    match replies.is_empty() {
        true => StatusCode::ACCEPTED.into_response(),
        false => json(StatusCode::OK, format!("[{}]", replies.join(","))),
    }
}

pub(super) fn json(status: StatusCode, body: String) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}
