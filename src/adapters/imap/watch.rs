//! Watches the inbox with IDLE, so that a list can be answered from memory until it changes.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::session::Session;
use crate::adapters::mail_server::MailServer;
use crate::shelves::{Account, Fault, Link};

/// Far below the 29 minutes allowed: routers forget a silent connection, and servers a long IDLE.
const RENEW_AFTER: Duration = Duration::from_secs(180);
/// Nobody has asked for so long that the connection is given up.
const UNUSED_AFTER: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Watch {
    news: Arc<Mutex<News>>,
    task: Mutex<Option<AbortOnDropHandle<()>>>,
}

#[derive(Default)]
struct News {
    version: u64,
    is_listening: bool,
    lacks_idle: bool,
    asked: Option<Instant>,
}

impl Watch {
    pub(super) fn version(&self) -> Option<u64> {
        let mut news = self.news.lock();
        news.asked = Some(Instant::now());
        news.is_listening.then_some(news.version)
    }

    /// Called once the password is known to work.
    pub(super) fn keep_up(&self, server: &Arc<MailServer>, account: &Arc<Account>) {
        let mut task = self.task.lock();
        if task.as_ref().is_none_or(|task| task.is_finished()) && !self.news.lock().lacks_idle {
            let watching = watch(server.clone(), account.clone(), self.news.clone());
            *task = Some(AbortOnDropHandle::new(tokio::spawn(watching)));
        }
    }
}

async fn watch(server: Arc<MailServer>, account: Arc<Account>, news: Arc<Mutex<News>>) {
    let mut pauses = Link::pauses();
    while account.link.usable().is_ok() && is_wanted(&news) {
        let began = Instant::now();
        let ended = listen(&server, &account, &news).await;
        news.lock().is_listening = false;
        match ended {
            Ok(()) => return,
            Err(Fault::Password) => return drop(account.link.report(Fault::Password)),
            Err(_) if began.elapsed() > RENEW_AFTER => pauses = Link::pauses(),
            Err(_) => {}
        }
        tokio::time::sleep(pauses.next().unwrap_or(RENEW_AFTER)).await;
    }
}

fn is_wanted(news: &Mutex<News>) -> bool {
    let news = news.lock();
    !news.lacks_idle && news.asked.is_some_and(|asked| asked.elapsed() < UNUSED_AFTER)
}

async fn listen(server: &MailServer, account: &Account, news: &Mutex<News>) -> Result<(), Fault> {
    let mut session = Session::open(server, account).await?;
    news.lock().lacks_idle = !session.can("IDLE");
    let changed = || {
        let mut news = news.lock();
        news.version += 1;
        news.is_listening = true;
    };
    while is_wanted(news) {
        // Opened again each time, in case that the server stopped telling of changes.
        session.examine("INBOX").await?;
        let renewal = Instant::now() + RENEW_AFTER;
        session.idle(RENEW_AFTER, changed).await?;
        news.lock().is_listening = false;
        // A server that ends each IDLE at once is not asked in a tight loop.
        tokio::time::sleep_until(renewal.min(Instant::now() + Duration::from_secs(5))).await;
    }
    Ok(())
}
