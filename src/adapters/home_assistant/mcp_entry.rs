//! Home Assistant reads an MCP server's tools once, when it loads that server's entry.

use std::sync::{Arc, Weak};

use serde::de::IgnoredAny;

use super::services::ServiceCall;
use super::session::Session;
use super::socket::Error;
use super::wire::{Integration, Request};
use super::{HomeAssistant, sentence};

/// An entry of the `mcp` integration that leads to Hearthgate. No other can be reloaded.
pub struct McpEntry(String);

impl McpEntry {
    pub fn id(&self) -> &str {
        &self.0
    }
}

impl HomeAssistant {
    /// Makes it read Hearthgate's tools again. While it is down, this waits.
    pub async fn reload_tools(&self) {
        self.reload_entries(|_| true).await;
    }

    /// An entry that was refused while it loaded is never tried again, even at a new address.
    pub async fn reload_if_refused(&self) {
        self.reload_entries(|entry| entry.state == "setup_error").await;
    }

    async fn reload_entries(&self, due: fn(&Integration) -> bool) {
        let mut ended = Weak::new();
        loop {
            let session = self.next_session(ended).await;
            match reload(&session, due).await {
                Ok(()) => return,
                Err(error @ (Error::Rejected(_) | Error::Unexpected(_) | Error::Silent)) => {
                    let why = sentence(&error);
                    return tracing::warn!(
                        "Assist may have an old tool list: reload its MCP integration. {why}"
                    );
                }
                Err(_) => ended = Arc::downgrade(&session),
            }
        }
    }
}

async fn reload(session: &Session, due: fn(&Integration) -> bool) -> Result<(), Error> {
    let mut entries: Vec<Integration> =
        session.socket.ask(Request::Integrations { domain: "mcp" }).await?;
    // It keeps an entry's address to itself, but takes the title from the server's name.
    entries.retain(|entry| entry.title.to_lowercase().contains("hearthgate") && due(entry));
    for entry in entries {
        let call = ServiceCall::reload(&McpEntry(entry.entry_id));
        session.socket.ask::<IgnoredAny>(Request::CallService(call)).await?;
    }
    Ok(())
}
