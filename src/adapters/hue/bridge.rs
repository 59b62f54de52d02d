//! One place for a bridge. Each is a source of its own, so that one bridge's outage leaves the
//! others in use; a source that has no bridge is idle.

use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{client::Client, session::Session};
use crate::confirm::Confirmed;
use crate::home::{Feed, SendError, Source};
use crate::model::{DeviceId, Step};

pub struct Bridge {
    name: &'static str,
    feed: Feed,
    running: Mutex<Option<(Arc<Session>, AbortOnDropHandle<()>)>>,
}

impl Bridge {
    pub fn new(name: &'static str, feed: Feed) -> Self {
        feed.set_idle();
        Self { name, feed, running: Mutex::default() }
    }

    pub fn session(&self) -> Option<Arc<Session>> {
        self.running.lock().as_ref().map(|(session, _)| session.clone())
    }

    pub async fn start(&self, client: Client) -> Arc<Session> {
        self.stop().await;
        let session = Arc::new(Session::new(self.name, client, self.feed.clone()));
        let running = session.clone();
        let run = self.feed.clone().guard(async move { running.run().await });
        let task = AbortOnDropHandle::new(tokio::spawn(run));
        *self.running.lock() = Some((session.clone(), task));
        session
    }

    /// Afterwards its devices are gone, and none of its waiting commands can leave.
    pub async fn stop(&self) {
        let Some((session, task)) = self.running.lock().take() else { return };
        task.abort();
        let _ = task.await;
        session.close_outbox();
        session.update(|replica| *replica = Default::default());
        self.feed.set_idle();
    }
}

impl Source for Bridge {
    /// Its session comes and goes with the pairing, in a task of its own.
    fn run(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }

    /// The event stream tells of changes to rooms and scenes too.
    fn refresh<'a>(&'a self, _: &'a [DeviceId]) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    fn apply(&self, write: Confirmed<Step>) -> BoxFuture<'_, Result<(), SendError>> {
        Box::pin(async move {
            let step = write.action();
            let Some((session, id)) = self.session().zip(self.feed.own_id(&step.device)) else {
                return Err(SendError::NotSent(format!(
                    "{} no longer has this device.",
                    self.name
                )));
            };
            session.carry_out(&id, &step.command).await
        })
    }

    fn problems(&self) -> Vec<String> {
        self.session().map(|session| session.replica().problems()).unwrap_or_default()
    }
}
