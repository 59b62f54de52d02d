//! The stdio server. It passes lines to and from the process that owns the state folder, which may
//! be this one, and keeps its client's session when that process is replaced.

use std::collections::{HashMap, HashSet};
use std::io;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, BufReader};
use tokio::net::{UnixStream, unix::OwnedWriteHalf};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::lines::{read_line, write_line};
use super::messages::{self, Outline};

/// How long replies are still waited for once the input has ended.
const LAST_REPLIES: Duration = Duration::from_secs(15);
/// Input is left unread while this many replies are due, so that neither side's buffer fills.
const MAX_DUE: usize = 48;

/// `connect` gives a stream to the owner on which a session has begun, or says why it cannot.
/// It is called again only when a message needs it, which leaves a restarting service its folder.
pub async fn relay(
    first: UnixStream,
    mut connect: impl AsyncFnMut() -> Result<UnixStream, String>,
    mut input: impl AsyncBufRead + Unpin + Send + 'static,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (read, mut from_client) = mpsc::channel(1);
    let _reader = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Some(line) = read_line(&mut input).await.transpose() {
            let is_fatal =
                line.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::FileTooLarge);
            if is_fatal || read.send(line).await.is_err() {
                break;
            }
        }
    }));
    let (mut link, mut memory, mut reading) = (Some(Link::new(first)), Memory::default(), true);
    while reading || memory.due() > 0 {
        let reply = async { link.as_mut()?.replies.recv().await.into() };
        tokio::select! {
            line = from_client.recv(), if reading && memory.due() < MAX_DUE => match line {
                None => reading = false,
                Some(Err(error)) => write_line(&mut output, messages::error(&Value::Null, messages::INVALID_REQUEST, &error.to_string())).await?,
                Some(Ok(line)) => {
                    if link.is_none() {
                        match connect().await {
                            Ok(stream) => link = Some(memory.resume(Link::new(stream)).await),
                            Err(why) => return memory.give_up(&line, why, &mut output).await,
                        }
                    }
                    memory.note(&line);
                    if let Some(link) = &mut link {
                        link.send(line).await;
                    }
                }
            },
            Some(reply) = reply => match reply {
                Some(reply) if memory.is_for_client(&reply) => write_line(&mut output, reply).await?,
                Some(_) => {}
                None => {
                    link = None;
                    memory.fail_all("The session ended before the answer: Hearthgate restarted, or this agent was revoked. For a write, call get_confirmation.", &mut output).await?;
                }
            },
            () = tokio::time::sleep(LAST_REPLIES), if !reading => break,
        }
    }
    Ok(())
}

struct Link {
    writer: OwnedWriteHalf,
    replies: mpsc::Receiver<String>,
    _reader: AbortOnDropHandle<()>,
}

impl Link {
    fn new(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        let (read, replies) = mpsc::channel(MAX_DUE);
        let reader = tokio::spawn(async move {
            let mut lines = BufReader::new(reader).lines();
            while let Ok(Some(line)) = lines.next_line().await
                && read.send(line).await.is_ok()
            {}
        });
        Self { writer, replies, _reader: AbortOnDropHandle::new(reader) }
    }

    /// A failure shows as the end of the replies.
    async fn send(&mut self, line: Vec<u8>) {
        let _ = write_line(&mut self.writer, line).await;
    }
}

/// What a new owner must be told, and what the client is still owed.
#[derive(Default)]
struct Memory {
    handshake: Vec<Value>,
    /// By URI.
    subscriptions: HashMap<Value, Value>,
    unanswered: HashSet<Value>,
    /// Requests that stay open as streams, so that their replies are not due.
    listening: HashSet<Value>,
}

const REPLAYED: &str = "hearthgate-replayed-";

impl Memory {
    fn due(&self) -> usize {
        self.unanswered.len()
    }

    fn note(&mut self, line: &[u8]) {
        let first_of_batch = messages::batch(line).and_then(Result::ok).map(|batch| {
            batch
                .iter()
                .map(|message| Outline::of(message.get().as_bytes()))
                .find(Outline::is_request)
                .unwrap_or_default()
        });
        let outline = first_of_batch.unwrap_or_else(|| Outline::of(line));
        let whole = || serde_json::from_slice::<Value>(line).unwrap_or_default();
        let param = |name| whole().pointer(name).cloned().unwrap_or_default();
        match outline.method.as_deref() {
            Some("initialize") => self.handshake = vec![whole()],
            Some("notifications/initialized") if self.handshake.len() == 1 => {
                self.handshake.push(whole())
            }
            Some("resources/subscribe") => {
                drop(self.subscriptions.insert(param("/params/uri"), whole()))
            }
            Some("resources/unsubscribe") => drop(self.subscriptions.remove(&param("/params/uri"))),
            Some("notifications/cancelled") => self.answered(&param("/params/requestId")),
            Some("subscriptions/listen") => {
                self.listening.insert(outline.id);
                return;
            }
            _ => {}
        }
        if outline.is_request() {
            self.unanswered.insert(outline.id);
        }
    }

    /// Notes a reply, and says whether the client asked for it.
    fn is_for_client(&mut self, line: &str) -> bool {
        let outlines = serde_json::from_str::<Vec<Outline>>(line)
            .unwrap_or_else(|_| vec![Outline::of(line.as_bytes())]);
        outlines.iter().filter(|outline| outline.method.is_none()).all(|reply| {
            self.answered(&reply.id);
            !reply.id.as_str().is_some_and(|id| id.starts_with(REPLAYED))
        })
    }

    fn answered(&mut self, id: &Value) {
        self.unanswered.remove(id);
        self.listening.remove(id);
    }

    async fn resume(&self, mut link: Link) -> Link {
        for (number, message) in
            self.handshake.iter().chain(self.subscriptions.values()).enumerate()
        {
            let mut message = message.clone();
            let is_request = message
                .get_mut("id")
                .map(|id| *id = format!("{REPLAYED}{number}").into())
                .is_some();
            link.send(message.to_string().into()).await;
            if is_request {
                link.replies.recv().await;
            }
        }
        link
    }

    async fn fail_all(
        &mut self,
        why: &str,
        output: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<()> {
        for id in self.unanswered.drain().chain(self.listening.drain()) {
            write_line(output, messages::error(&id, messages::INTERNAL_ERROR, why)).await?;
        }
        Ok(())
    }

    async fn give_up(
        &mut self,
        line: &[u8],
        why: String,
        output: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<()> {
        self.note(line);
        self.fail_all(&why, output).await?;
        Err(io::Error::other(why))
    }
}
