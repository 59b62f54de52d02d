//! The ways in which people are asked and told.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::{Mutex, RwLock};

use crate::access::Scope;
use crate::confirm::{Approver, Approvers, Notice, Person, Proposal};
use crate::model::{Action, Realms};

const NOTICES_KEPT: usize = 20;
const NOTICES_KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// A way to reach a person that the agent cannot use.
pub trait Channel: Send + Sync {
    /// Where a person would be asked about this, or `None` if this channel cannot ask now.
    fn place(&self, agent: &str, action: &Action) -> Option<String>;

    /// Starts asking, without waiting. It is called again when the agent repeats its request.
    fn ask(&self, _proposal: &Arc<Proposal>) {}

    /// Completes when `turn` knows all that happened before this agent's request came.
    fn catch_up(&self, _scope: &Scope) -> Option<BoxFuture<'static, ()>> {
        None
    }

    /// The spoken exchange that this request comes from, if this channel can take it over.
    fn turn(self: Arc<Self>, _scope: &Scope, _action: &Action) -> Option<Turn> {
        None
    }

    fn tell(&self, _notice: &Notice) {}
}

/// A person is talking to the agent, and will be answered where they are.
pub struct Turn {
    /// Whether they can say yes there. Other channels then wait for `Writes::ask_around`.
    pub can_approve: bool,
    pub take_over: Box<dyn FnOnce(Arc<Proposal>) + Send>,
}

/// The command line and the approval API. People come to them, so nothing is sent.
pub struct TokenHolders(pub Arc<Approvers>);

impl Channel for TokenHolders {
    fn place(&self, agent: &str, action: &Action) -> Option<String> {
        let reachable = self.0.deciding(agent, action.realms()).iter().any(Person::has_token);
        reachable.then(|| "the approval API or `hearthgate approve`".to_owned())
    }
}

#[derive(Default)]
pub struct Channels {
    all: RwLock<Vec<Arc<dyn Channel>>>,
    /// The latest notices, for channels that people come to.
    notices: Mutex<VecDeque<(Instant, Notice)>>,
}

impl Channels {
    pub fn add(&self, channel: Arc<dyn Channel>) {
        self.all.write().push(channel);
    }

    pub fn tell(&self, notice: Notice) {
        tracing::warn!("{}", notice.text_for(Realms::FAMILY));
        self.all.read().iter().for_each(|channel| channel.tell(&notice));
        let mut notices = self.notices.lock();
        notices.push_front((Instant::now(), notice));
        notices.truncate(NOTICES_KEPT);
    }

    /// Newest first, each with its age. With no approver, those for the owner and for anyone else.
    pub fn notices_for(&self, approver: Option<&Approver>) -> Vec<(String, Duration)> {
        let theirs = |(_, notice): &&(Instant, Notice)| {
            approver.is_none_or(|by| by.person().is_some_and(|person| notice.is_for(person)))
        };
        let realms =
            approver.and_then(Approver::person).map_or(Realms::FAMILY, |it| it.realm_set());
        let mut notices = self.notices.lock();
        notices.retain(|(at, _)| at.elapsed() < NOTICES_KEPT_FOR);
        let own = notices.iter().filter(theirs);
        own.map(|(at, notice)| (notice.text_for(realms).to_owned(), at.elapsed())).collect()
    }

    /// Channels hold the write path, which holds them. This lets both be dropped.
    pub(super) fn close(&self) {
        self.all.write().clear();
    }

    pub(super) async fn turn(&self, scope: &Scope, action: &Action) -> Option<Turn> {
        let waits: Vec<_> =
            self.all.read().iter().filter_map(|channel| channel.catch_up(scope)).collect();
        futures::future::join_all(waits).await;
        self.all.read().iter().find_map(|channel| channel.clone().turn(scope, action))
    }

    pub(super) fn reachable(
        &self,
        agent: &str,
        action: &Action,
    ) -> Vec<(Arc<dyn Channel>, String)> {
        let all = self.all.read();
        all.iter()
            .filter_map(|channel| Some((channel.clone(), channel.place(agent, action)?)))
            .collect()
    }
}
