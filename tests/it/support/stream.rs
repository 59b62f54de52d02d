//! Clients for the transports that stay open.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use super::{Gate, rpc, soon, tool_result};

/// The `data` of a response's server-sent events.
pub struct Events {
    response: reqwest::Response,
    buffer: String,
}

impl Events {
    pub async fn of(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap().error_for_status().unwrap();
        Self { response, buffer: String::new() }
    }

    /// `None` once the stream has ended.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            while let Some((line, rest)) = self.buffer.clone().split_once('\n') {
                self.buffer = rest.to_owned();
                if let Some(data) = line.strip_prefix("data: ").filter(|data| !data.is_empty()) {
                    return Some(data.to_owned());
                }
            }
            self.buffer += &String::from_utf8_lossy(&soon(self.response.chunk()).await.ok()??);
        }
    }
}

pub enum Session {
    Sse { events: Events, post: reqwest::RequestBuilder, path: String },
    Stdio { process: Child, lines: Lines<BufReader<ChildStdout>> },
}

impl Session {
    pub async fn sse(gate: &Gate, agent: &str) -> Self {
        let mut events = Events::of(gate.request(Method::GET, "/sse", agent)).await;
        let path = events.next().await.unwrap();
        Self::Sse { events, post: gate.request(Method::POST, &path, agent), path }
            .initialized()
            .await
    }

    pub async fn stdio(gate: &Gate, agent: &str) -> Self {
        let mut process = gate.command(&["serve", "--stdio", "--agent", agent]).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self::Stdio { process, lines }.initialized().await
    }

    pub async fn both(gate: &Gate, agent: &str) -> [Self; 2] {
        [Self::sse(gate, agent).await, Self::stdio(gate, agent).await]
    }

    async fn initialized(mut self) -> Self {
        let client = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}, "clientInfo": client});
        assert_eq!(
            self.ask("initialize", hello).await["result"]["serverInfo"]["name"],
            "hearthgate"
        );
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        self
    }

    pub async fn send(&mut self, message: impl ToString) {
        match self {
            Self::Sse { post, .. } => {
                let reply =
                    post.try_clone().unwrap().body(message.to_string()).send().await.unwrap();
                assert_eq!(reply.status(), 202);
            }
            Self::Stdio { process, .. } => {
                process
                    .stdin
                    .as_mut()
                    .unwrap()
                    .write_all((message.to_string() + "\n").as_bytes())
                    .await
                    .unwrap();
            }
        }
    }

    /// `None` once the session has ended.
    pub async fn next(&mut self) -> Option<Value> {
        let text = match self {
            Self::Sse { events, .. } => events.next().await,
            Self::Stdio { lines, .. } => soon(lines.next_line()).await.unwrap(),
        };
        text.map(|text| serde_json::from_str(&text).unwrap())
    }

    /// Sends a request, and gives whatever comes next.
    pub async fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(rpc(1, method, params)).await;
        self.next().await.unwrap()
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        tool_result(&self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await)
    }
}
