//! Results as a table at a terminal and as JSON elsewhere, and the exit code that goes with them.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use comfy_table::{ContentArrangement, Table, presets};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

use super::preview;
use crate::app::Error;
use crate::model::{Code, Status, text};

/// Columns that come first, in this order.
const LEADING: [&str; 12] = [
    "seq",
    "at",
    "event",
    "confirmation_id",
    "check",
    "id",
    "name",
    "scopes",
    "agent",
    "area",
    "status",
    "state",
];

#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    BadInput = 2,
    Partial = 3,
}

impl Exit {
    pub fn for_result(result: &RawValue) -> Self {
        #[derive(Default, Deserialize)]
        struct Signs {
            ok: Option<bool>,
            complete: Option<bool>,
            stale: Option<bool>,
            status: Option<Status>,
        }
        match serde_json::from_str(result.get()).unwrap_or_default() {
            Signs { ok: Some(false), .. }
            | Signs { status: Some(Status::Failed | Status::Unknown), .. } => Self::Failure,
            Signs { complete: Some(false), .. } | Signs { stale: Some(true), .. } => Self::Partial,
            _ => Self::Success,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json: json || !io::stdout().is_terminal() }
    }

    pub fn show(&self, result: &impl Serialize) -> io::Result<()> {
        print(&if self.json {
            serde_json::to_string(result)?
        } else {
            for_people(&serde_json::to_value(result)?)
        })
    }

    /// A refusal is a result, and goes to standard output unless a protocol is spoken there.
    pub fn fail(&self, error: &Error, serves: bool) -> Exit {
        match error {
            Error::Refused(refusal) if self.json && !serves => drop(self.show(&refusal.to_json())),
            Error::Refused(refusal) => {
                eprintln!("hearthgate: {refusal}");
                for candidate in refusal.candidates.iter().flatten() {
                    let area = candidate
                        .area
                        .as_ref()
                        .map(|area| format!(" in {area}"))
                        .unwrap_or_default();
                    eprintln!(
                        "  {}",
                        text::one_line(&format!("{}: {}{area}", candidate.id, candidate.name))
                    );
                }
            }
            _ => eprintln!("hearthgate: {error}"),
        }
        match error {
            Error::Failed(_) => Exit::Failure,
            Error::Refused(refusal) if refusal.retryable || refusal.code == Code::NoChannel => {
                Exit::Failure
            }
            Error::Settings(_) | Error::Refused(_) => Exit::BadInput,
        }
    }
}

/// A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Lists of objects become tables, and the other fields follow a line each.
fn for_people(result: &Value) -> String {
    let (mut tables, mut lines) = (Vec::new(), Vec::new());
    for (key, value) in
        result.as_object().into_iter().flatten().filter(|(key, _)| *key != "content_trust")
    {
        let rows: Vec<_> =
            value.as_array().into_iter().flatten().filter_map(Value::as_object).collect();
        match (cell(value), several_lines(value)) {
            _ if !rows.is_empty() => tables.push(table(&rows)),
            (text, _) if text.is_empty() => {}
            (_, Some(long)) => {
                let shown = if key == "preview" { preview::wrapped } else { preview::quoted };
                lines.push(format!("{key}:\n{}", shown(long)));
            }
            (text, None) => lines.push(format!("{key}: {text}")),
        }
    }
    tables.extend(lines);
    if tables.is_empty() { "None.".to_owned() } else { tables.join("\n") }
}

fn table(rows: &[&Map<String, Value>]) -> String {
    let filled =
        rows.iter().flat_map(|row| row.iter()).filter(|(_, value)| !cell(value).is_empty());
    let mut columns: Vec<&str> = filled.map(|(key, _)| key.as_str()).collect();
    columns.sort_by_key(|column| {
        (LEADING.iter().position(|first| first == column).unwrap_or(LEADING.len()), *column)
    });
    columns.dedup();
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    // A serial console, or a terminal that nobody sized, reports no width.
    if table.width() == Some(0) {
        table.set_width(80);
    }
    // With spaces, a long heading breaks between its words.
    table.set_header(columns.iter().map(|column| column.to_uppercase().replace('_', " ")));
    let mut below = String::new();
    for row in rows {
        let id = row.get("confirmation_id").map(cell);
        let long = id.zip(row.get("preview").and_then(several_lines));
        table.add_row(columns.iter().map(|&column| match long {
            Some(_) if column == "preview" => "below".to_owned(),
            _ => row.get(column).map(cell).unwrap_or_default(),
        }));
        below.extend(long.map(|(id, long)| format!("\n\n{id}:\n{}", preview::wrapped(long))));
    }
    table.trim_fmt() + &below
}

fn several_lines(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| text.contains('\n'))
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text::one_line(text),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| format!("{key} {}", cell(value)))
            .collect::<Vec<_>>()
            .join(", "),
        value => value.to_string(),
    }
}
