//! The house: a live mirror of its devices, finding them by name, and planning and observing
//! what is done to them. It knows no vendor.

mod climate;
mod effect;
mod index;
mod mirror;
mod observe;
mod openings;
mod plan;
mod resolve;
mod watch;
mod wish;

use std::sync::Arc;

use futures::future::BoxFuture;

pub use climate::{ClimateWish, Degrees};
pub use mirror::{Feed, Freshness, Health, Mirror, View};
pub use resolve::Target;
pub use watch::Subscription;
pub use wish::{SwitchWish, Verb, Wish};

use crate::confirm::Confirmed;
use crate::model::{DeviceId, Step};

/// Where devices come from. An adapter fills the mirror through its [`Feed`].
pub trait Source: Send + Sync {
    /// Keeps the feed current, until the future is dropped.
    fn run(&self) -> BoxFuture<'_, ()>;

    /// Reads again whatever the source is not told of when it changes, before a write relies on it.
    fn refresh<'a>(&'a self, devices: &'a [DeviceId]) -> BoxFuture<'a, Result<(), String>>;

    /// Sends one command, once. `Ok` means that it was taken, not that it worked, and that the feed
    /// has every change reported up to then.
    fn apply(&self, write: Confirmed<Step>) -> BoxFuture<'_, Result<(), SendError>>;
}

#[derive(Debug)]
pub enum SendError {
    /// It never left.
    NotSent(String),
    /// The source answered with an error.
    Refused(String),
    /// It may have arrived.
    Lost(String),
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

    /// `name` is what messages call the source.
    pub fn add_source<S: Source + 'static, E>(
        &mut self,
        name: &'static str,
        build: impl FnOnce(Feed) -> Result<S, E>,
    ) -> Result<Arc<S>, E> {
        let source = Arc::new(build(self.mirror.feed(name))?);
        self.sources.push(source.clone());
        Ok(source)
    }

    pub async fn run(&self) {
        futures::future::join_all(self.sources.iter().map(|source| source.run())).await;
    }
}
