//! The house: a live mirror of its devices, finding them by name, and planning and observing
//! what is done to them. It knows no vendor.

mod attention;
mod climate;
mod contradiction;
mod effect;
mod feed;
mod footprint;
mod history;
mod house;
mod index;
mod links;
mod marked;
mod marks;
mod merge;
mod mirror;
mod names;
mod observe;
mod openings;
mod plan;
mod remarks;
mod resolve;
mod states;
mod undo;
mod watch;
mod way_back;
mod wish;

use std::sync::Arc;

use futures::future::BoxFuture;

pub use attention::Concern;
pub use climate::{ClimateWish, Degrees};
pub use effect::{patience, shows};
pub use feed::Feed;
pub use history::{Archive, Inquiry, Opened, Report};
pub use house::Health;
pub use marks::{Mark, Marks};
pub use mirror::{Freshness, Mirror, View};
pub use names::{Certainty, Found, is_said_by};
pub use resolve::Target;
pub use states::{StateFilter, meaning_of_on};
pub use watch::Subscription;
pub use wish::{SwitchWish, Verb, Wish};

use crate::access::Scope;
use crate::confirm::Confirmed;
use crate::model::{Area, DeviceId, Step};

/// Where devices come from. An adapter fills the mirror through its [`Feed`].
pub trait Source: Send + Sync {
    /// Keeps the feed current, until the future is dropped.
    fn run(&self) -> BoxFuture<'_, ()>;

    /// Reads again whatever the source is not told of when it changes, before a write relies on it.
    fn refresh<'a>(&'a self, devices: &'a [DeviceId]) -> BoxFuture<'a, Result<(), String>>;

    /// Sends one command, once. `Ok` means that it was taken, not that it worked, and that the feed
    /// has every change reported up to then.
    fn apply(&self, write: Confirmed<Step>) -> BoxFuture<'_, Result<(), SendError>>;

    /// After another source took this step's command. An error says why that source's state is no
    /// proof, for a device that this one reaches too.
    fn vouch<'a>(&'a self, _step: &'a Step) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// The area of the voice satellite whose request this agent is working on, if that can be told.
    fn heard_in<'a>(&'a self, _scope: &'a Scope) -> BoxFuture<'a, Option<Arc<Area>>> {
        Box::pin(async { None })
    }

    /// Opens its record of the past. The future may run on any thread.
    fn archive(&self) -> BoxFuture<'_, Opened> {
        history::no_archive()
    }

    /// What it skipped or did not understand, a sentence each.
    fn problems(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Debug)]
pub enum SendError {
    /// It never left.
    NotSent(String),
    /// The source answered with an error.
    Refused(String),
    /// It may have arrived.
    Lost(String),
    /// It left, and nothing can show whether it worked.
    Unproven(String),
}

pub struct Home {
    pub mirror: Arc<Mirror>,
    /// In the order in which their feeds were made.
    sources: Vec<Arc<dyn Source>>,
}

impl Home {
    pub fn new(mirror: Arc<Mirror>) -> Self {
        Self { mirror, sources: Vec::new() }
    }

    /// Adds the hub, of which there is at most one. `name` is what messages call it.
    pub fn add_source<S: Source + 'static, E>(
        &mut self,
        name: &'static str,
        build: impl FnOnce(Feed) -> Result<S, E>,
    ) -> Result<Arc<S>, E> {
        build(Feed::new(self.mirror.clone(), name, false)).map(|source| self.keep(source))
    }

    /// Adds a source that reaches devices itself, some of which the hub may know too.
    pub fn add_direct_source<S: Source + 'static, E>(
        &mut self,
        name: &'static str,
        build: impl FnOnce(Feed) -> Result<S, E>,
    ) -> Result<Arc<S>, E> {
        build(Feed::new(self.mirror.clone(), name, true)).map(|source| self.keep(source))
    }

    fn keep<S: Source + 'static>(&mut self, source: S) -> Arc<S> {
        let source = Arc::new(source);
        self.sources.push(source.clone());
        source
    }

    /// Each source's name, with one thing that it skipped or did not understand.
    pub fn problems(&self) -> Vec<(&'static str, String)> {
        let names: Vec<_> =
            self.mirror.house.read().sources.iter().map(|source| source.name).collect();
        let sources = names.into_iter().zip(&self.sources);
        sources
            .flat_map(|(name, source)| {
                source.problems().into_iter().map(move |problem| (name, problem))
            })
            .collect()
    }

    /// What "here" means to this agent now, if a name or an area says so. For [`View::heard_in`].
    pub async fn here(&self, scope: &Scope, said: [Option<&str>; 2]) -> Option<Arc<Area>> {
        if scope.settings().satellites.0.is_empty()
            || !said.into_iter().flatten().any(names::says_here)
        {
            return None;
        }
        let hub = self.mirror.house.read().sources.iter().position(|source| !source.is_direct)?;
        self.sources.get(hub)?.heard_in(scope).await
    }

    pub async fn run(&self) {
        let guarded = async |(number, source): (usize, &Arc<dyn Source>)| {
            Feed::of(self.mirror.clone(), number).guard(source.run()).await;
        };
        futures::future::join_all(self.sources.iter().enumerate().map(guarded)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Fragile(Feed, bool);

    impl Source for Fragile {
        fn run(&self) -> BoxFuture<'_, ()> {
            Box::pin(async {
                self.0.set_health(Health::Live);
                assert!(!self.1, "as a bug would");
            })
        }

        fn refresh<'a>(&'a self, _: &'a [DeviceId]) -> BoxFuture<'a, Result<(), String>> {
            unreachable!()
        }

        fn apply(&self, _: Confirmed<Step>) -> BoxFuture<'_, Result<(), SendError>> {
            unreachable!()
        }
    }

    #[tokio::test]
    async fn a_source_that_panics_is_down_and_the_others_go_on() {
        let mut home = Home::new(Mirror::new(None, Default::default()));
        for (name, panics) in [("First", true), ("Second", false)] {
            home.add_direct_source(name, |feed| Ok::<_, ()>(Fragile(feed, panics))).unwrap();
        }
        home.run().await;
        let health = home.mirror.health();
        assert!(matches!(health[..], [(_, Health::Down(_)), (_, Health::Live)]));
    }
}
