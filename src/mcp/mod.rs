//! MCP: Streamable HTTP, HTTP+SSE and stdio, over the one tool table. Only this module knows rmcp.

mod elicitation;
mod handler;
mod lines;
mod messages;
mod relay;
mod resources;
mod session;
mod sse;
mod streamable;

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::routing::{any, get, post};

use crate::access::{Agents, Caller};
use crate::audit::Audit;
use crate::http::{self, Failure, Peer};
use crate::model::{Code, Refusal};
use crate::tools::Tools;
pub use lines::{read_line, serve_lines};
pub use relay::relay;

struct Endpoint {
    agents: Agents,
    audit: Arc<Audit>,
    tools: Arc<Tools>,
    streamable: streamable::Service,
    sessions: sse::Sessions,
}

pub fn routes(agents: Agents, audit: Arc<Audit>, tools: Arc<Tools>) -> Router {
    let streamable = streamable::service(tools.clone());
    Router::new()
        .route("/mcp", any(streamable::handle))
        .route("/mcp/", any(streamable::handle))
        .route("/mcp/{token}", any(streamable::handle))
        .route("/mcp/{token}/", any(streamable::handle))
        // A client that was given this address may open with a POST, and is then served as it asks.
        .route("/sse", get(sse::open).post(streamable::handle))
        .route("/sse/", get(sse::open).post(streamable::handle))
        .route("/mcp/sse", get(sse::open).post(streamable::handle))
        .route("/messages", post(sse::receive))
        .with_state(Arc::new(Endpoint {
            agents,
            audit,
            tools,
            streamable,
            sessions: Default::default(),
        }))
}

/// The agent behind a request. Every request is checked, also within a session.
struct SignedIn(Caller);

impl FromRequestParts<Arc<Endpoint>> for SignedIn {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        endpoint: &Arc<Endpoint>,
    ) -> Result<Self, Failure> {
        let in_url =
            Option::<Path<String>>::from_request_parts(parts, endpoint).await.ok().flatten();
        let may_use_url =
            |caller: &Caller| caller.scope().is_ok_and(|scope| scope.settings().token_in_url);
        let caller = match in_url {
            Some(Path(token)) => endpoint.agents.sign_in(&token).filter(may_use_url),
            None => http::bearer(&parts.headers).and_then(|token| endpoint.agents.sign_in(token)),
        };
        if let Some(caller) = &caller {
            let (scope, peer) = (caller.scope()?, parts.extensions.get::<Peer>());
            if !peer.is_some_and(|Peer(peer)| scope.settings().accepts(peer.ip())) {
                let what = "agent sign-in from another address";
                endpoint.audit.refuse(Some(caller.name()), what, Code::Forbidden);
                let message = "This agent is not accepted from this address. See its only_from.";
                return Err(Refusal::new(Code::Forbidden, message).into());
            }
        }
        caller.map(Self).ok_or_else(|| {
            endpoint.audit.refuse(None, "agent sign-in", Code::Unauthorized);
            let message = "Send an agent's token as \"Authorization: Bearer TOKEN\". `hearthgate agent add` makes one.";
            Refusal::new(Code::Unauthorized, message).into()
        })
    }
}
