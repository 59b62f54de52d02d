//! Tells the owners when the state folder fails them, without flooding them.

use std::sync::Arc;
use std::time::Duration;

use tokio::{sync::watch, time::Instant};

use super::App;
use crate::confirm::Notice;
use crate::store::Cause;
use crate::writes::Channels;

/// A disk that is nearly full takes one write and refuses the next.
const QUIET: Duration = Duration::from_secs(60 * 60);

pub(super) async fn report(mut trouble: watch::Receiver<Option<Cause>>, channels: Arc<Channels>) {
    let (mut told, mut is_open) = (Vec::<(Cause, Instant)>::new(), false);
    loop {
        told.retain(|(_, at)| at.elapsed() < QUIET);
        match *trouble.borrow_and_update() {
            Some(cause) if told.iter().all(|(known, _)| *known != cause) => {
                told.push((cause, Instant::now()));
                is_open = true;
                let text = format!(
                    "Hearthgate could not keep its records. While that lasts it carries out no write, and reads go on. {}.",
                    cause.advice()
                );
                channels.tell(Notice { text, ..Notice::default() });
            }
            None if std::mem::take(&mut is_open) => {
                // No notice: it would stand as the last word if the disk failed again at once.
                tracing::info!("the state folder takes writes again");
            }
            _ => {}
        }
        if trouble.changed().await.is_err() {
            return;
        }
    }
}

impl App {
    /// What is left of a damaged database is served, and the audit log shows the gap for good.
    pub(super) async fn own_up_to_lost_rows(&self) {
        let lost = self.store.run(|db| db.lost_rows()).await;
        if lost == 0 {
            return;
        }
        let text = format!(
            "The database was damaged or put back to an older one, and lost its last {lost} audit \
             rows or more, with what they recorded. Check the disk, and the latest changes."
        );
        if let Err(error) = self.audit.record_gap(&text).await {
            tracing::error!("{text} This is not in the audit log: {error}");
        }
        self.channels.tell(Notice { text, ..Notice::default() });
    }
}
