//! What every HTTP route shares: the server, its limits, and the check of `Host` and `Origin`.

mod guard;
mod server;

use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};

use crate::model::{Code, Refusal};
pub use guard::Guard;
pub use server::{Peer, Server};

/// The largest request, on every transport.
pub const MAX_BODY: usize = 1 << 20;
const BODY_TIME: Duration = Duration::from_secs(10);

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) =
        headers.get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// Whether this is `/mcp/TOKEN`. Home Assistant's client, which signs in so, hands the whole URL
/// to its model when a tool call gets an HTTP error.
pub fn has_token(uri: &Uri) -> bool {
    uri.path().strip_prefix("/mcp/").is_some_and(|token| !matches!(token, "" | "sse"))
}

pub fn too_large() -> Failure {
    Failure(StatusCode::PAYLOAD_TOO_LARGE, Refusal::invalid("The request is larger than 1 MiB."))
}

pub async fn read_body(body: Body) -> Result<Bytes, Failure> {
    read_up_to(MAX_BODY, body).await
}

pub async fn read_up_to(limit: usize, body: Body) -> Result<Bytes, Failure> {
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIME, axum::body::to_bytes(body, limit)).await {
        Ok(read) => read.map_err(|_| too_large()),
        Err(_) => Err(Failure(
            StatusCode::REQUEST_TIMEOUT,
            Refusal::invalid("The request did not arrive within 10 s."),
        )),
    }
}

/// A refusal as an HTTP error.
pub struct Failure(pub StatusCode, pub Refusal);

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.code {
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Conflict => StatusCode::CONFLICT,
            Code::Expired => StatusCode::GONE,
            Code::RateLimited | Code::TooManyPending => StatusCode::TOO_MANY_REQUESTS,
            _ if refusal.retryable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, refusal)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.0, Json(self.1.to_json())).into_response();
        if self.0 == StatusCode::UNAUTHORIZED {
            make_unauthorized(&mut response);
        }
        response
    }
}

fn make_unauthorized(response: &mut Response) {
    *response.status_mut() = StatusCode::UNAUTHORIZED;
    response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
}
