//! Tells the owners of failed sign-ins and of calls outside a scope, without flooding them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio::time::Instant;

use super::Channels;
use crate::audit::Trespass;
use crate::confirm::Notice;

/// For each agent, and for each way of signing in. The audit log counts them all.
const QUIET: Duration = Duration::from_secs(60 * 60);

pub async fn alert_owners(mut trespasses: Receiver<Trespass>, channels: Arc<Channels>) {
    let mut told: HashMap<String, Instant> = HashMap::new();
    loop {
        let Trespass { agent, what } = match trespasses.recv().await {
            Ok(trespass) => trespass,
            Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        told.retain(|_, at| at.elapsed() < QUIET);
        let source = agent.as_ref().unwrap_or(&what);
        if told.contains_key(source) {
            continue;
        }
        told.insert(source.clone(), Instant::now());
        let refused = match &agent {
            Some(agent) => format!("Agent {agent} was refused for lack of permission: {what}."),
            None => format!("An attempt was refused: {what}."),
        };
        let text = format!("{refused} Repeats in the next hour are only in the audit log.");
        channels.tell(Notice { approver: None, agent, text, veil: None });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_one_notice_an_hour_for_each_source() {
        let (sender, receiver) = tokio::sync::broadcast::channel(4);
        let channels = Arc::new(Channels::default());
        tokio::spawn(alert_owners(receiver, channels.clone()));
        for minute in 0..90 {
            for agent in [None, Some("family".to_owned())] {
                let what =
                    if agent.is_some() { format!("tool {minute}") } else { "sign-in".into() };
                assert!(sender.send(Trespass { agent, what }).is_ok());
            }
            tokio::time::sleep(Duration::from_secs(60)).await;
        }
        assert_eq!(channels.notices_for(None).len(), 4);
    }
}
