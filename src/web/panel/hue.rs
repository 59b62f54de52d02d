//! Pairing and removing Hue bridges.

use askama::Template;
use futures::future::BoxFuture;

use super::page::{Answer, Frame, go_to};
use super::visit::Managing;
use crate::model::{PairedBridge, Refusal};

/// `by` is who asks, for the audit log. A change runs to its end even if its future is dropped.
pub trait Bridges: Send + Sync {
    fn list(&self) -> BoxFuture<'_, Result<Vec<PairedBridge>, Refusal>>;

    /// One attempt, which is refused unless the bridge's button has just been pressed.
    fn pair(&self, address: String, by: String) -> BoxFuture<'_, Result<(), Refusal>>;

    fn remove(&self, id: String, by: String) -> BoxFuture<'_, Result<(), Refusal>>;
}

#[derive(Template)]
#[template(path = "hue.html")]
struct Page<'a> {
    frame: Frame,
    /// Why there can be none.
    bridges: Result<Vec<PairedBridge>, Refusal>,
    /// What was typed into a form that was refused.
    address: &'a str,
}

pub(super) async fn show(visit: Managing) -> Answer {
    page(&visit, None).await
}

pub(super) async fn pair(visit: Managing) -> Answer {
    let address = visit.fields.text("address").to_owned();
    match visit.panel.bridges.pair(address, visit.who.name.clone()).await {
        Ok(()) => Ok(go_to("hue?said=paired")),
        Err(refusal) => page(&visit, Some(refusal)).await,
    }
}

pub(super) async fn remove(visit: Managing) -> Answer {
    let id = visit.fields.text("name").to_owned();
    visit.panel.bridges.remove(id, visit.who.name.clone()).await?;
    Ok(go_to("hue?said=unpaired"))
}

async fn page(visit: &Managing, refusal: Option<Refusal>) -> Answer {
    // A link must not be able to choose whom the owner pairs with.
    let address = if refusal.is_some() { visit.fields.text("address") } else { "" };
    let bridges = visit.panel.bridges.list().await;
    let frame = visit.frame("connections", "Philips Hue").refusing(refusal);
    Ok(frame.render(|frame| Page { frame, bridges, address }))
}
