//! The little of JSON-RPC that rmcp leaves to a transport: batches, and errors for bad input.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::model::Refusal;

pub(super) const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const INTERNAL_ERROR: i32 = -32603;
const MAX_BATCH: usize = 32;
/// Once parsed, a small value takes a hundred times its size or more.
const MAX_VALUES: usize = 10_000;
const MAX_DEPTH: usize = 127;

/// Enough of a message to route it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Outline {
    pub id: Value,
    pub method: Option<String>,
}

impl Outline {
    pub fn of(message: &[u8]) -> Self {
        serde_json::from_slice(message).unwrap_or_default()
    }

    pub fn is_request(&self) -> bool {
        self.method.is_some() && !self.id.is_null()
    }
}

/// The messages of a batch, which revision 2025-03-26 allows. `None` for a single message that is
/// fit to be parsed.
pub(super) fn batch(body: &[u8]) -> Option<Result<Vec<&RawValue>, String>> {
    if body.len() > MAX_VALUES && is_crowded(body) {
        let why = format!("The JSON holds more than {MAX_VALUES} values.");
        return Some(Err(error(&Outline::of(body).id, INVALID_REQUEST, &why)));
    }
    body.trim_ascii_start().starts_with(b"[").then(|| {
        match serde_json::from_slice::<Vec<&RawValue>>(body) {
            Ok(messages) if (1..=MAX_BATCH).contains(&messages.len()) => Ok(messages),
            Ok(_) => Err(error(
                &Value::Null,
                INVALID_REQUEST,
                &format!("A batch holds 1 to {MAX_BATCH} messages."),
            )),
            Err(_) => Err(explain(body)),
        }
    })
}

/// Counts only as far as the parser would read, which stops at its own limit on nesting.
fn is_crowded(json: &[u8]) -> bool {
    let (mut bytes, mut is_quoted, mut depth, mut values) = (json.iter(), false, 0_usize, 0);
    while let Some(byte) = bytes.next().filter(|_| depth <= MAX_DEPTH) {
        match (byte, is_quoted) {
            (b'\\', true) => _ = bytes.next(),
            (b'"', _) => is_quoted = !is_quoted,
            (b'[' | b'{', false) => (depth, values) = (depth + 1, values + 1),
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            (b',', false) => values += 1,
            _ => {}
        }
    }
    values > MAX_VALUES
}

/// A call with its arguments as the object that rmcp insists on, if they came otherwise. Clients
/// send none as null, "" or [], and some pass on their model's JSON as text.
pub(super) fn mended(message: &[u8]) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    struct Call<'a> {
        #[serde(borrow)]
        params: Params<'a>,
    }
    #[derive(Deserialize)]
    struct Params<'a> {
        #[serde(borrow)]
        arguments: &'a RawValue,
    }
    let given = serde_json::from_slice::<Call>(message).ok()?.params.arguments.get();
    let arguments = match given {
        "null" | "[]" | "\"\"" => serde_json::Map::new(),
        _ if given.starts_with('{') => return None,
        _ => {
            let text = serde_json::from_str::<String>(given).ok();
            serde_json::from_str(&text.filter(|it| !is_crowded(it.as_bytes()))?).ok()?
        }
    };
    let mut message: Value = serde_json::from_slice(message).ok()?;
    *message.pointer_mut("/params/arguments")? = arguments.into();
    serde_json::to_vec(&message).ok()
}

/// The reply to a message that could not be parsed, naming the cause.
pub(super) fn explain(message: &[u8]) -> String {
    let id = Outline::of(message).id;
    match serde_json::from_slice::<Value>(message) {
        Err(cause) if cause.to_string().starts_with("recursion limit") => {
            error(&id, INVALID_REQUEST, "The JSON is nested more than 127 levels deep.")
        }
        Err(cause) => error(&id, PARSE_ERROR, &format!("This is not JSON: {cause}.")),
        Ok(_) => error(&id, INVALID_REQUEST, "This is not a JSON-RPC 2.0 message of MCP."),
    }
}

/// A refused tool call, as a result that the model can read.
pub(super) fn refusal(id: &Value, refusal: &Refusal) -> String {
    if id.is_null() {
        return error(id, INVALID_REQUEST, &refusal.message);
    }
    let content = [json!({ "type": "text", "text": refusal.to_json().to_string() })];
    let result = json!({ "resultType": "complete", "content": content, "isError": true });
    json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string()
}

pub(super) fn error(id: &Value, code: i32, message: &str) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }).to_string()
}
