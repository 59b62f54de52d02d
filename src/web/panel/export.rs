//! The audit log as a CSV file, sent in parts so that a long log needs little memory.

use std::io;

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures::{StreamExt, stream};

use super::audit;
use super::page::Answer;
use super::visit::Visit;
use crate::audit::{AuditSearch, Record};
use crate::model::text;

const ROWS_PER_PART: u32 = 500;
/// It opens with a byte order mark, without which Excel misreads UTF-8.
const HEAD: &str =
    "\u{feff}at,event,agent,approver,channel,confirmation_id,realm,count,last_at,detail\r\n";

pub(super) async fn audit_csv(visit: Visit) -> Answer {
    let first = AuditSearch { limit: ROWS_PER_PART, ..audit::search(&visit)? };
    // A fault breaks the transfer off, so that a part of the log cannot pass for all of it.
    let parts = stream::try_unfold((visit.panel, first), |(panel, search)| async move {
        let zone = panel.mirror().zone();
        let records = panel.audit.search(search.clone(), &zone).await.map_err(io::Error::other)?;
        let Some(last) = records.last() else { return io::Result::Ok(None) };
        let next = AuditSearch { before: Some(last.seq), ..search };
        Ok(Some((lines(records)?, (panel, next))))
    });
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"hearthgate-audit.csv\""),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(HEAD.into())]).chain(parts))).into_response())
}

fn lines(records: Vec<Record>) -> io::Result<Vec<u8>> {
    let mut out =
        csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for Record { at, entry, count, last_at, .. } in records {
        let cells = [
            Some(at),
            Some(entry.event),
            entry.agent,
            entry.approver,
            entry.channel,
            entry.write_id,
            entry.realm,
            Some(count.to_string()),
            last_at,
            Some(entry.detail),
        ];
        out.write_record(cells.map(|cell| inert(&cell.unwrap_or_default())))?;
    }
    out.into_inner().map_err(|error| error.into_error())
}

/// A spreadsheet runs a cell that begins like a formula, and in many countries it begins a cell at
/// each semicolon too. An apostrophe keeps it text.
fn inert(cell: &str) -> String {
    let guarded = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    text::one_line(cell).split(';').map(guarded).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_cell_begins_a_formula() {
        for (cell, kept) in [
            ("=1+1", "'=1+1"),
            ("\t@SUM(A1)", "' @SUM(A1)"),
            ("Lamp;-2\n+3", "Lamp;'-2 +3"),
            ("Set to -2 °C; then off", "Set to -2 °C; then off"),
        ] {
            assert_eq!(inert(cell), kept);
        }
    }
}
