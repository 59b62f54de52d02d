//! Sends an open page its board again whenever that changes.

use std::convert::Infallible;
use std::time::Duration;

use askama::Template;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use futures::stream;
use tokio::time::{sleep, timeout};

use super::page::Answer;
use super::requests::Board;
use super::visit::Visit;
use crate::model::{Code, Refusal};

/// For what the book does not announce, such as a source going down. It also keeps proxies awake.
const REFRESH: Duration = Duration::from_secs(10);
/// A burst of changes is sent as one.
const GATHER: Duration = Duration::from_millis(100);

pub(super) async fn follow(visit: Visit) -> Answer {
    visit.any_role()?;
    let place = visit
        .panel
        .streams
        .clone()
        .try_acquire_owned()
        .map_err(|_| Refusal::new(Code::RateLimited, "Too many pages are open. Close one."))?;
    let mut changes = visit.panel.writes.book.changes();
    changes.mark_changed();
    let boards = stream::unfold(Some((visit, changes, place)), |state| async move {
        let (mut visit, mut changes, place) = state?;
        let _ = timeout(REFRESH, changes.changed()).await;
        sleep(GATHER).await;
        changes.mark_unchanged();
        // Each board is made for the visitor as they are now: signed out, it is the end.
        match visit.panel.identify(&visit.claim).await.filter(|who| who.has_role()) {
            Some(who) => visit.who = who,
            None => return Some((Ok(Event::default().event("gone").data("gone")), None)),
        }
        let html = Board::read(&visit).await.ok()?.render().ok()?;
        let event = Event::default().json_data(html).ok()?;
        Some((Ok::<_, Infallible>(event), Some((visit, changes, place))))
    });
    // The header asks a proxy in front not to gather the events.
    Ok(([("x-accel-buffering", "no")], Sse::new(boards)).into_response())
}
