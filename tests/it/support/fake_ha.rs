//! A stand-in for Home Assistant's WebSocket, for faults that a real one cannot be made to show
//! on cue. `tests/live` has the real thing. Like it, this refuses a wrong token, an id that does
//! not rise and a command that it does not know.

use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_util::task::AbortOnDropHandle;

use super::{Gate, HTTP, PEOPLE, until};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mood {
    #[default]
    Well,
    Starting,
    RefusesToken,
    /// Keeps the connection open, and says nothing.
    Hung,
    /// Takes an action, and closes the connection before it answers.
    DropsAtCall,
    /// Takes an action, and never answers it.
    SwallowsCall,
}

#[derive(Default)]
pub struct House {
    pub mood: Mood,
    pub states: Map<String, Value>,
    pub calls: Vec<Value>,
    pub sign_ins: usize,
}

pub struct FakeHa {
    pub url: String,
    pub house: Arc<Mutex<House>>,
    /// State events for every connection. Null closes them.
    events: broadcast::Sender<Value>,
    _server: AbortOnDropHandle<()>,
}

impl FakeHa {
    /// It has one lamp, `light.lamp`, which is off.
    pub async fn start(mood: Mood) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (house, events) = (
            Arc::new(Mutex::new(House { mood, ..House::default() })),
            broadcast::Sender::new(8192),
        );
        let shared = (house.clone(), events.clone());
        let server = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(connection(stream, shared.0.clone(), shared.1.subscribe()));
            }
        });
        let fake = Self { url, house, events, _server: AbortOnDropHandle::new(server) };
        fake.add(
            "light.lamp",
            "off",
            json!({"friendly_name": "Lamp", "supported_color_modes": ["brightness"]}),
        );
        fake
    }

    pub async fn gate(&self, more: &str) -> Gate {
        let source = format!("[home_assistant]\nurl = \"{}\"\ntoken_env = \"HA\"\n", self.url);
        let gate = Gate::with(&format!("{HTTP}{source}{PEOPLE}{more}")).started().await;
        if self.house.lock().mood == Mood::Well {
            until(async || gate.call("list_devices", json!({})).await["stale"] == false).await;
        }
        gate
    }

    pub fn add(&self, id: &str, state: &str, attributes: Value) {
        let state = json!({"s": state, "a": attributes, "lc": 1.8e9});
        self.house.lock().states.insert(id.into(), state.clone());
        self.event(json!({"a": {id: state}}));
    }

    pub fn event(&self, event: Value) {
        let _ = self.events.send(event);
    }

    pub fn turn(&self, mood: Mood) {
        self.house.lock().mood = mood;
    }

    pub fn hang_up(&self) {
        self.event(Value::Null);
    }

    pub fn calls(&self) -> usize {
        self.house.lock().calls.len()
    }
}

async fn connection(
    stream: TcpStream,
    house: Arc<Mutex<House>>,
    mut events: broadcast::Receiver<Value>,
) -> Result<(), Error> {
    let mut socket = tokio_tungstenite::accept_async(stream).await?;
    let text = |message: Value| Message::text(message.to_string());
    socket.send(text(json!({"type": "auth_required"}))).await?;
    let (mut last_id, mut subscription) = (0, Value::Null);
    loop {
        let command: Value = tokio::select! {
            biased;
            Ok(event) = events.recv() => {
                if event.is_null() {
                    return Ok(());
                } else if !subscription.is_null() {
                    socket.send(text(json!([{"id": subscription, "type": "event", "event": event}]))).await?;
                }
                continue;
            }
            frame = socket.next() => match frame {
                Some(Ok(Message::Text(command))) => serde_json::from_str(&command).unwrap(),
                _ => return Ok(()),
            },
        };
        if command["type"] == "subscribe_entities" {
            subscription = command["id"].clone();
        }
        let Some(replies) = answer(&mut house.lock(), &command, &mut last_id, &subscription) else {
            return Ok(());
        };
        for reply in replies {
            socket.send(text(reply)).await?;
        }
    }
}

/// `None` closes the connection.
fn answer(
    house: &mut House,
    command: &Value,
    last_id: &mut u64,
    subscription: &Value,
) -> Option<Vec<Value>> {
    let id = &command["id"];
    let result =
        |result: Value| json!({"id": id, "type": "result", "success": true, "result": result});
    let error = |code: &str| json!({"id": id, "type": "result", "success": false, "error": {"code": code, "message": code}});
    let event = |event: Value| json!({"id": subscription, "type": "event", "event": event});
    let rises = id.as_u64().is_some_and(|id| std::mem::replace(last_id, id) < id);
    Some(vec![match command["type"].as_str()? {
        _ if house.mood == Mood::Hung => return Some(Vec::new()),
        "auth" => {
            house.sign_ins += 1;
            let good = command["access_token"] == "ha-token" && house.mood != Mood::RefusesToken;
            json!({"type": if good { "auth_ok" } else { "auth_invalid" }})
        }
        _ if !rises => error("id_reuse"),
        "ping" => json!({"id": id, "type": "pong"}),
        "supported_features" | "subscribe_events" => result(Value::Null),
        "get_config" => {
            let state = if house.mood == Mood::Starting { "STARTING" } else { "RUNNING" };
            result(
                json!({"state": state, "language": "en", "time_zone": "Asia/Tokyo", "unit_system": {"temperature": "°F"}}),
            )
        }
        "subscribe_entities" => {
            return Some(vec![result(Value::Null), event(json!({"a": house.states}))]);
        }
        "config/entity_registry/get_entries" => {
            let entry = |id: &str| {
                let platform = if id.contains("inbox") { "imap" } else { "test" };
                let options = json!({"conversation": {"should_expose": !id.contains("hidden")}});
                (
                    id.to_owned(),
                    json!({"platform": platform, "aliases": [null], "options": options}),
                )
            };
            result(
                command["entity_ids"]
                    .as_array()?
                    .iter()
                    .filter_map(Value::as_str)
                    .map(entry)
                    .collect(),
            )
        }
        list if list.ends_with("_registry/list") => result(json!([])),
        "homeassistant/expose_entity/list" => result(json!({"exposed_entities": {}})),
        "call_service" => {
            house.calls.push(command.clone());
            let (entity, state) = (
                command["service_data"]["entity_id"].as_str()?,
                command["service"].as_str()?.strip_prefix("turn_"),
            );
            return match (house.mood, state) {
                (Mood::DropsAtCall, _) => None,
                (Mood::SwallowsCall, _) => Some(Vec::new()),
                (_, None) => Some(vec![error("not_found")]),
                (_, Some(state)) => {
                    house.states.get_mut(entity)?["s"] = state.into();
                    Some(vec![
                        event(json!({"c": {entity: {"+": {"s": state, "lc": 1.9e9}}}})),
                        result(json!({})),
                    ])
                }
            };
        }
        _ => error("unknown_command"),
    }])
}
