//! Sends each command once, at the pace that a bridge can take, and never after an outage.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use hyper::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::client::{self, Error, RESOURCES, SMALL_ANSWER};
use super::wire::{Answer, Resource};
use super::{lights, replica::Replica, session::Session, translate};
use crate::adapters::http_client::Connection;
use crate::home::SendError;
use crate::model::{Command, text};

/// A bridge takes about ten commands a second for lights, and one for groups and scenes. The pause
/// counts from its answer, so that no delay on the way can bunch them.
const AFTER_LIGHT: Duration = Duration::from_millis(100);
const AFTER_GROUP: Duration = Duration::from_secs(1);
/// A command that has not left by then never does, so that its receipt can still be made in time.
const LONGEST_WAIT: Duration = Duration::from_secs(7);
/// Further rooms are sent light by light, or "all lights" in a large house would not end in time.
const MAX_WAITING_GROUPS: usize = 4;
/// The bridge may be closing a connection that has been idle for longer.
const REUSE: Duration = Duration::from_secs(2);

/// The commands of one stretch of time in which the bridge is connected.
#[derive(Default)]
pub struct Outbox {
    /// When each kind may next be sent. The locks are fair, so they are the queues too.
    next_light: Mutex<Option<Instant>>,
    next_group: Mutex<Option<Instant>>,
    /// One request at a time, with when it last answered.
    line: Mutex<Option<(Connection, Instant)>>,
    /// Each group command that waits holds a copy, which counts them.
    waiting_groups: Arc<()>,
    closed: CancellationToken,
}

impl Outbox {
    pub fn close(&self) {
        self.closed.cancel();
    }
}

const LIGHT: &str = "light";
const GROUP: &str = "grouped_light";

struct Put {
    kind: &'static str,
    id: Uuid,
    body: Value,
    /// The resources whose events show its effect.
    watched: Vec<Uuid>,
    /// An entertainment app drives one of its lights, whatever the bridge's state says.
    is_streaming: bool,
}

impl Put {
    fn of(replica: &Replica, id: Uuid, command: &Command) -> Option<Self> {
        let recall = |kind, action| {
            let body = json!({ "recall": { "action": action } });
            let put = Self { kind, id, body, watched: vec![id], is_streaming: false };
            matches!(command, Command::On(_)).then_some(put)
        };
        let (kind, mut watched) = match replica.resource(id)? {
            Resource::Scene(_) => return recall("scene", "active"),
            Resource::SmartScene(_) => return recall("smart_scene", "activate"),
            Resource::Light(_) => (LIGHT, vec![id]),
            Resource::GroupedLight { owner } => (GROUP, replica.lights_in(owner.rid)?),
            _ => return None,
        };
        let lights = translate::lights_among(replica, &watched);
        watched.retain(|id| matches!(replica.resource(*id), Some(Resource::Light(light)) if replica.reaches(light.owner.rid)));
        let is_streaming = lights.iter().any(|light| light.mode.as_deref() == Some("streaming"));
        Some(Self { kind, id, body: lights::change(command, &lights)?, watched, is_streaming })
    }
}

impl Session {
    pub async fn carry_out(&self, device: &str, command: &Command) -> Result<(), SendError> {
        let outbox = self.outbox().ok_or_else(|| self.not_sent("is not connected"))?;
        let put =
            translate::resource_id(device).and_then(|id| Put::of(&self.replica(), id, command));
        let put =
            put.ok_or_else(|| self.not_sent("has no such device, or no such command for it"))?;
        let place = (put.kind == GROUP).then(|| outbox.waiting_groups.clone());
        let sent_at = match place.filter(|place| Arc::strong_count(place) <= 1 + MAX_WAITING_GROUPS)
        {
            None if put.kind == GROUP => self.send_to_each(&outbox, &put.watched, command).await?,
            _place => self.send(&outbox, &put).await?,
        };
        if put.is_streaming {
            let why = "Sent, but an entertainment app is driving the light, so it may not follow.";
            return Err(SendError::Unproven(why.to_owned()));
        }
        let news = outbox.closed.run_until_cancelled(self.news_of(&put.watched, sent_at)).await;
        news.ok_or_else(|| SendError::Lost(self.sentence(Error::Closed)))?;
        if ![LIGHT, GROUP].contains(&put.kind) {
            self.update(|replica| replica.note_recall(put.id));
        }
        Ok(())
    }

    /// The worst outcome of any light is that of their room.
    async fn send_to_each(
        &self,
        outbox: &Outbox,
        lights: &[Uuid],
        command: &Command,
    ) -> Result<Instant, SendError> {
        let puts: Vec<_> =
            lights.iter().filter_map(|&id| Put::of(&self.replica(), id, command)).collect();
        let outcomes = join_all(puts.iter().map(|put| self.send(outbox, put))).await;
        let some_left =
            outcomes.iter().any(|outcome| !matches!(outcome, Err(SendError::NotSent(_))));
        let worst = outcomes.into_iter().max_by_key(|outcome| match outcome {
            Ok(_) => 0,
            Err(SendError::Lost(_)) => 1,
            Err(SendError::Unproven(_)) => 2,
            Err(SendError::Refused(_) | SendError::NotSent(_)) => 3,
        });
        match worst.unwrap_or_else(|| Err(self.not_sent("reaches none of its lights"))) {
            Err(SendError::NotSent(why)) if some_left => {
                Err(SendError::Refused(format!("{why} Only some of the lights were sent it.")))
            }
            worst => worst,
        }
    }

    /// Gives the time from which the bridge's reports can show the effect.
    async fn send(&self, outbox: &Outbox, put: &Put) -> Result<Instant, SendError> {
        let asked = Instant::now();
        let (queue, pause) = match put.kind {
            LIGHT => (&outbox.next_light, AFTER_LIGHT),
            _ => (&outbox.next_group, AFTER_GROUP),
        };
        let turn = async {
            let next = queue.lock().await;
            sleep_until(next.unwrap_or(asked)).await;
            let mut line = outbox.line.lock().await;
            let connection = self.reuse_or_connect(line.take()).await?;
            Ok::<_, Error>((next, line, connection))
        };
        let turn = timeout_at(asked + LONGEST_WAIT, outbox.closed.run_until_cancelled(turn)).await;
        let (mut next, mut line, mut connection) = match turn {
            Ok(Some(Ok(ready))) if !outbox.closed.is_cancelled() => ready,
            Ok(Some(Err(error))) => return Err(self.not_sent(error)),
            Ok(_) => return Err(self.not_sent(Error::Closed)),
            Err(_) => {
                return Err(self.not_sent(
                    "could not take this command in time. It takes ten lights or one room a second",
                ));
            }
        };
        let path = format!("{RESOURCES}/{}/{}", put.kind, put.id);
        let request = self.client.request(Method::PUT, &path, put.body.to_string());
        let request = request.map_err(|error| self.not_sent(error))?;
        let sent_at = Instant::now();
        // Also if this future is dropped before the answer.
        *next = Some(sent_at + pause);
        let answer = connection.exchange(request, SMALL_ANSWER);
        let answer = outbox.closed.run_until_cancelled(answer).await;
        *next = Some(Instant::now() + pause);
        let answer = answer.ok_or(Error::Closed).and_then(|answer| Ok(answer?));
        let (status, answer) = answer.map_err(|error| SendError::Lost(self.sentence(error)))?;
        *line = Some((connection, Instant::now()));
        self.judge(status, &answer)?;
        Ok(sent_at)
    }

    async fn reuse_or_connect(
        &self,
        last: Option<(Connection, Instant)>,
    ) -> Result<Connection, Error> {
        if let Some((mut connection, _)) = last.filter(|(_, used)| used.elapsed() < REUSE)
            && connection.is_open().await
        {
            return Ok(connection);
        }
        self.client.connect().await
    }

    /// The bridge changes its own record of a light even when it doubts that the light has heard.
    /// So after a complaint, no state that it reports proves anything.
    fn judge(&self, status: StatusCode, answer: &[u8]) -> Result<(), SendError> {
        let answer = serde_json::from_slice::<Answer>(answer).ok();
        let complaint = answer.as_ref().and_then(|answer| answer.errors.first());
        let said = complaint.map(|complaint| {
            // It can name a light by its id, and that light may be outside the agent's scope.
            let words = complaint.description.split_whitespace();
            let words: Vec<_> = words.filter(|word| Uuid::try_parse(word).is_err()).collect();
            text::one_line(&words.join(" ")).chars().take(200).collect::<String>()
        });
        let is_taken = answer.is_some_and(|answer| !answer.data.is_empty());
        let refused = |why: String| Err(SendError::Refused(self.sentence(why)));
        let unproven = |why: String| Err(SendError::Unproven(self.sentence(why)));
        match (client::accept(status), said) {
            (Ok(()), None) if is_taken => Ok(()),
            (Ok(()), None) => unproven(Error::Unexpected.to_string()),
            (Ok(()), Some(said)) => unproven(format!("was sent the command, and says: {said}")),
            _ if status == StatusCode::TOO_MANY_REQUESTS => {
                refused("is busy and turned the command down. It was not sent again".to_owned())
            }
            (Err(error), _) if !status.is_client_error() => unproven(error.to_string()),
            (Err(Error::Status(_)), Some(said)) => refused(format!("refused the command: {said}")),
            (Err(error), _) => refused(error.to_string()),
        }
    }

    fn not_sent(&self, why: impl ToString) -> SendError {
        SendError::NotSent(self.sentence(why))
    }

    fn sentence(&self, end: impl ToString) -> String {
        format!("{} {}.", self.name, end.to_string().trim_end_matches('.'))
    }
}
