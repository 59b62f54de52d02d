//! What one connection has asked the broker for.

use futures::future::try_join_all;

use super::connection::{BACKLOG, Error, Link};
use super::{Mqtt, topics};

const FILTERS_PER_REQUEST: usize = 100;

pub struct Subscriptions<'a> {
    mqtt: &'a Mqtt,
    link: &'a Link,
    /// These stay, whether or not an entity listens to them.
    lasting: Vec<String>,
    /// The base topics that have been asked for.
    networks: Vec<String>,
    /// Those of them that the broker gives whole.
    whole: Vec<String>,
}

impl<'a> Subscriptions<'a> {
    /// Ends when every retained definition and state has come.
    pub async fn load(mqtt: &'a Mqtt, link: &'a Link) -> Result<Self, Error> {
        let (lasting, networks, whole) = Default::default();
        let mut this = Self { mqtt, link, lasting, networks, whole };
        let lists = mqtt.intake.lock().list_filters();
        this.add_definitions(lists).await?;
        this.add_networks().await?;
        let others = mqtt.intake.lock().other_filters();
        this.add_definitions(others).await?;
        this.update().await?;
        link.round_trip(BACKLOG).await?;
        Ok(this)
    }

    /// Follows the definitions that have come since.
    pub async fn update(&mut self) -> Result<(), Error> {
        self.add_networks().await?;
        let (new, unused) = self.mqtt.intake.lock().registry.topics.take_changes();
        for filters in new.chunks(FILTERS_PER_REQUEST) {
            self.subscribe(filters).await?;
            self.end_covered(filters).await?;
        }
        for filter in unused.iter().filter(|filter| !self.lasting.contains(filter)) {
            self.link.unsubscribe(filter, BACKLOG).await?;
        }
        Ok(())
    }

    async fn add_definitions(&mut self, requests: Vec<Vec<String>>) -> Result<(), Error> {
        for filters in requests {
            self.subscribe(&filters).await?;
            self.lasting.extend(filters);
        }
        self.link.round_trip(BACKLOG).await
    }

    /// Takes all that is under a base topic, since states follow a list at once and are not
    /// retained. The lists are fetched first: a broker drops part of too large a burst.
    async fn add_networks(&mut self) -> Result<(), Error> {
        let mut networks = self.mqtt.intake.lock().networks();
        networks.retain(|(base, _)| !self.networks.contains(base));
        networks.sort();
        for (base, lists) in networks {
            if !lists.iter().all(|list| self.lasting.contains(list)) {
                self.add_definitions(vec![lists.clone()]).await?;
            }
            let all = [format!("{base}/#")];
            // A user who may not have it whole still gets each device's own topics.
            if !self.is_covered(&base) && self.link.subscribe(&all).await?.is_empty() {
                self.whole.push(base.clone());
                self.lasting.extend(all);
            }
            self.end_covered(&lists).await?;
            self.networks.push(base);
        }
        Ok(())
    }

    /// Such a filter served only to fetch its retained message. If it stayed, a broker might
    /// deliver each message twice, and an echo's copy would pass for a device's answer.
    async fn end_covered(&self, filters: &[String]) -> Result<(), Error> {
        let covered = filters.iter().filter(|filter| self.is_covered(filter));
        let ends: Vec<_> = covered.map(|filter| self.link.unsubscribe(filter, BACKLOG)).collect();
        try_join_all(ends).await.map(drop)
    }

    fn is_covered(&self, filter: &str) -> bool {
        self.whole.iter().any(|base| topics::under(base, filter).is_some_and(|rest| rest != "#"))
    }

    async fn subscribe(&self, filters: &[String]) -> Result<(), Error> {
        for refused in self.link.subscribe(filters).await? {
            self.mqtt.problems.note(refused, "the broker does not let this user subscribe to it");
        }
        Ok(())
    }
}
