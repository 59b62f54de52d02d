//! The HTTP+SSE transport of revision 2024-11-05. A session belongs to the agent that opened it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::session::{self, Inlet};
use super::{Endpoint, SignedIn, streamable};
use crate::access::Caller;
use crate::crypto;
use crate::http::{self, Failure};
use crate::model::{Code, Refusal};

pub(super) type Sessions = Mutex<HashMap<String, (Caller, Arc<Inlet>)>>;

/// Takes a session off the list when its stream is dropped.
struct Listing(Arc<Endpoint>, String);

impl Drop for Listing {
    fn drop(&mut self) {
        self.0.sessions.lock().remove(&self.1);
    }
}

pub(super) async fn open(
    State(endpoint): State<Arc<Endpoint>>,
    SignedIn(caller): SignedIn,
) -> Result<Response, Failure> {
    let (inlet, replies) = session::open(endpoint.tools.clone(), caller.clone())?;
    let id = crypto::random_id(26);
    endpoint.sessions.lock().insert(id.clone(), (caller, Arc::new(inlet)));
    let first = Event::default().event("endpoint").data(format!("/messages?sessionId={id}"));
    let listing = Listing(endpoint, id);
    let messages = replies.map(move |reply| {
        let _held = &listing;
        Event::default().event("message").data(reply)
    });
    let events = stream::iter([first]).chain(messages).map(Ok::<_, Infallible>);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

pub(super) async fn receive(
    State(endpoint): State<Arc<Endpoint>>,
    SignedIn(caller): SignedIn,
    RawQuery(query): RawQuery,
    body: Body,
) -> Result<Response, Failure> {
    let id = query.as_deref().and_then(|query| query.strip_prefix("sessionId="));
    let session = id.and_then(|id| endpoint.sessions.lock().get(id).cloned());
    let Some((_, inlet)) = session.filter(|(owner, _)| owner.is(&caller)) else {
        return Err(Refusal::new(
            Code::NotFound,
            "This agent has no such session. Open /sse again.",
        )
        .into());
    };
    Ok(match inlet.accept(&http::read_body(body).await?).await {
        Ok(()) => StatusCode::ACCEPTED.into_response(),
        Err(error) => streamable::json(StatusCode::BAD_REQUEST, error),
    })
}
