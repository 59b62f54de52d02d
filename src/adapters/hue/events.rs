//! The bridge's stream of server-sent events, with a bound on the size of each.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{StreamExt, stream::BoxStream};
use http_body_util::BodyExt;
use hyper::{Method, header, header::HeaderValue};
use sse_stream::SseStream;

use super::client::{self, Client, Error};
use crate::adapters::http_client::Connection;

const MAX_MESSAGE: usize = 1 << 20;

pub struct Events {
    messages: BoxStream<'static, Result<sse_stream::Sse, sse_stream::Error>>,
    /// Bytes since the last whole message. The parser would keep any number of them.
    pending: Arc<AtomicUsize>,
    _connection: Connection,
}

pub enum Received {
    Message(String),
    /// Why the stream cannot be read any further, although the bridge is there.
    Unreadable(String),
    Closed,
}

impl Events {
    /// It asks for no past events: a full load always follows.
    pub async fn open(client: &Client) -> Result<Self, Error> {
        let mut request = client.request(Method::GET, "/eventstream/clip/v2", String::new())?;
        request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static("text/event-stream"));
        let mut connection = client.connect().await?;
        let answer = connection.send(request).await?;
        client::accept(answer.status())?;
        let pending = Arc::new(AtomicUsize::new(0));
        let counted = pending.clone();
        let chunks = answer.into_body().into_data_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            match counted.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len() > MAX_MESSAGE {
                true => Err(io::Error::from(io::ErrorKind::FileTooLarge)),
                false => Ok(chunk),
            }
        });
        let messages = SseStream::from_bytes_stream(chunks).boxed();
        Ok(Self { messages, pending, _connection: connection })
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Received {
        loop {
            return match self.messages.next().await {
                Some(Ok(message)) => {
                    self.pending.store(0, Ordering::Relaxed);
                    let Some(data) = message.data else { continue };
                    Received::Message(data)
                }
                _ if self.pending.load(Ordering::Relaxed) > MAX_MESSAGE => {
                    Received::Unreadable(format!("it is larger than {} MiB", MAX_MESSAGE >> 20))
                }
                None | Some(Err(sse_stream::Error::Body(_))) => Received::Closed,
                Some(Err(_)) => Received::Unreadable("it is not a server-sent event".to_owned()),
            };
        }
    }
}
