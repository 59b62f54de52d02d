//! A long-lived MCP session, as SSE and stdio have: messages in, a stream of messages out.
//!
//! A request holds one of a few places until its reply is taken from that stream, so a client that
//! stops reading is soon made to wait, and costs no more memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc;
use futures::{SinkExt, Stream, StreamExt};
use parking_lot::Mutex;
use rmcp::ServiceExt;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, RequestId, ServerJsonRpcMessage};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{handler::Handler, messages};
use crate::access::Caller;
use crate::model::Refusal;
use crate::tools::Tools;

const MAX_UNANSWERED: usize = 64;
const WAIT_FOR_PLACE: Duration = Duration::from_secs(5);

/// Where a session's client sends its messages.
pub(super) struct Inlet {
    to_server: tokio::sync::Mutex<mpsc::Sender<ClientJsonRpcMessage>>,
    places: Arc<Semaphore>,
    unanswered: Arc<Mutex<HashMap<RequestId, Unanswered>>>,
}

struct Unanswered {
    _place: OwnedSemaphorePermit,
    /// The replies so far of the batch that it came in. The last of them to be answered sends all.
    batch: Option<Arc<Mutex<Vec<String>>>>,
}

/// The stream ends when the agent is revoked. Dropping it ends the session.
pub(super) fn open(
    tools: Arc<Tools>,
    caller: Caller,
) -> Result<(Inlet, impl Stream<Item = String> + Send + use<>), Refusal> {
    let place = caller.open_stream()?;
    let (to_server, from_client) = mpsc::channel(4);
    let (to_client, from_server) = mpsc::channel::<ServerJsonRpcMessage>(4);
    let (handler, stop) = (Handler::for_session(tools, caller.clone()), CancellationToken::new());
    let alive = (place, stop.clone().drop_guard());
    tokio::spawn(async move {
        if let Ok(running) = handler.serve_with_ct((to_client, from_client), stop).await {
            let _ = running.waiting().await;
        }
    });
    let inlet = Inlet {
        to_server: to_server.into(),
        places: Arc::new(Semaphore::new(MAX_UNANSWERED)),
        unanswered: Arc::default(),
    };
    let unanswered = inlet.unanswered.clone();
    let replies = from_server.filter_map(move |message| {
        let _held = &alive;
        std::future::ready(outgoing(&unanswered, &message))
    });
    Ok((inlet, replies.take_until(async move { caller.ended().await })))
}

impl Inlet {
    /// An error is the JSON-RPC reply to give, and nothing of the body was passed on.
    pub async fn accept(&self, body: &[u8]) -> Result<(), String> {
        let parse = |message: &[u8]| {
            let mended = messages::mended(message);
            serde_json::from_slice::<ClientJsonRpcMessage>(mended.as_deref().unwrap_or(message))
                .map_err(|_| messages::explain(message))
        };
        let (parsed, batch) = match messages::batch(body).transpose()? {
            None => (vec![parse(body)?], None),
            Some(batch) => (
                batch.iter().map(|raw| parse(raw.get().as_bytes())).collect::<Result<_, _>>()?,
                Some(Arc::default()),
            ),
        };
        let failure = |why: &str| {
            messages::error(&messages::Outline::of(body).id, messages::INTERNAL_ERROR, why)
        };
        let ids: Vec<_> = parsed.iter().filter_map(request_id).collect();
        let places = tokio::time::timeout(
            WAIT_FOR_PLACE,
            self.places.clone().acquire_many_owned(ids.len() as u32),
        )
        .await;
        let Ok(Ok(mut places)) = places else {
            return Err(failure(&format!(
                "{MAX_UNANSWERED} requests of this session are unanswered or unread."
            )));
        };
        for (id, _place) in ids.into_iter().zip(std::iter::from_fn(|| places.split(1))) {
            self.unanswered.lock().insert(id.clone(), Unanswered { _place, batch: batch.clone() });
        }
        drop(batch);
        let mut to_server = self.to_server.lock().await;
        for message in parsed {
            // A cancelled request gets no reply.
            if let ClientJsonRpcMessage::Notification(note) = &message
                && let ClientNotification::CancelledNotification(cancelled) = &note.notification
                && let Some(id) = &cancelled.params.request_id
            {
                self.unanswered.lock().remove(id);
            }
            to_server.send(message).await.map_err(|_| failure("The session has ended."))?;
        }
        Ok(())
    }
}

fn request_id(message: &ClientJsonRpcMessage) -> Option<&RequestId> {
    match message {
        ClientJsonRpcMessage::Request(request) => Some(&request.id),
        _ => None,
    }
}

fn outgoing(
    unanswered: &Mutex<HashMap<RequestId, Unanswered>>,
    message: &ServerJsonRpcMessage,
) -> Option<String> {
    let text = serde_json::to_string(message).ok()?;
    let answers = match message {
        ServerJsonRpcMessage::Response(response) => Some(&response.id),
        ServerJsonRpcMessage::Error(error) => error.id.as_ref(),
        _ => None,
    };
    let Some(batch) = answers.and_then(|id| unanswered.lock().remove(id)?.batch) else {
        return Some(text);
    };
    batch.lock().push(text);
    Arc::into_inner(batch).map(|replies| format!("[{}]", replies.into_inner().join(",")))
}
