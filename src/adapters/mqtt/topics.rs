//! Who listens to which topic, and what the broker has yet to be told of that.

use std::collections::{BTreeSet, HashMap};

use crate::model::DeviceId;

pub const MAX_TOPIC: usize = 512;
pub const MAX_TOPICS: usize = 20_000;
/// Every message is tried against each of these.
pub const MAX_WILDCARDS: usize = 500;

#[derive(Default)]
pub struct Topics {
    exact: HashMap<String, Vec<Listener>>,
    wild: HashMap<String, Vec<Listener>>,
    to_subscribe: BTreeSet<String>,
    /// What the broker has been told.
    subscribed: BTreeSet<String>,
    has_unused: bool,
}

pub struct Listener {
    pub device: DeviceId,
    pub role: Role,
    /// Each new listener makes the broker send the retained message again. For one that has heard
    /// anything on this connection, that is old news.
    pub has_heard: bool,
}

/// A place in an entity's list of state topics or of signs.
#[derive(Clone, Copy)]
pub enum Role {
    State(usize),
    Sign(usize),
}

impl Topics {
    pub fn check_room<'a>(&self, filters: impl Iterator<Item = &'a str>) -> Result<(), String> {
        let (mut all, mut wild) = (self.exact.len() + self.wild.len(), self.wild.len());
        for filter in filters {
            if !is_filter(filter) {
                return Err("it names a topic that is too long or not valid".into());
            }
            if !self.exact.contains_key(filter) && !self.wild.contains_key(filter) {
                (all, wild) = (all + 1, wild + usize::from(is_wild(filter)));
            }
        }
        if all > MAX_TOPICS || wild > MAX_WILDCARDS {
            return Err(format!(
                "the limit is {MAX_TOPICS} topics, {MAX_WILDCARDS} with wildcards"
            ));
        }
        Ok(())
    }

    pub fn add(&mut self, filter: &str, device: DeviceId, role: Role) {
        let listeners = self.table(filter).entry(filter.to_owned()).or_default();
        listeners.push(Listener { device, role, has_heard: false });
        self.to_subscribe.insert(filter.to_owned());
    }

    pub fn remove(&mut self, filter: &str, device: &DeviceId) {
        let table = self.table(filter);
        let Some(listeners) = table.get_mut(filter) else { return };
        listeners.retain(|listener| listener.device != *device);
        if listeners.is_empty() {
            table.remove(filter);
            self.to_subscribe.remove(filter);
            self.has_unused = true;
        }
    }

    pub fn listeners(&mut self, topic: &str) -> impl Iterator<Item = &mut Listener> {
        let wild = self.wild.iter_mut().filter(move |(filter, _)| matches(filter, topic));
        self.exact.get_mut(topic).into_iter().chain(wild.map(|(_, all)| all)).flatten()
    }

    pub fn is_wanted(&mut self, topic: &str) -> bool {
        self.listeners(topic).next().is_some()
    }

    /// A new connection has no subscriptions, whatever the broker says of its sessions.
    pub fn begin_session(&mut self) {
        self.subscribed.clear();
        for (filter, listeners) in self.exact.iter_mut().chain(&mut self.wild) {
            self.to_subscribe.insert(filter.clone());
            listeners.iter_mut().for_each(|listener| listener.has_heard = false);
        }
    }

    pub fn has_changes(&self) -> bool {
        self.has_unused || !self.to_subscribe.is_empty()
    }

    /// The filters to subscribe to, and those to end.
    pub fn take_changes(&mut self) -> (Vec<String>, Vec<String>) {
        let is_unused = |it: &String| !self.exact.contains_key(it) && !self.wild.contains_key(it);
        let unused = self.subscribed.extract_if(.., is_unused).collect();
        let new = Vec::from_iter(std::mem::take(&mut self.to_subscribe));
        self.subscribed.extend(new.iter().cloned());
        self.has_unused = false;
        (new, unused)
    }

    fn table(&mut self, filter: &str) -> &mut HashMap<String, Vec<Listener>> {
        if is_wild(filter) { &mut self.wild } else { &mut self.exact }
    }
}

pub fn is_wild(filter: &str) -> bool {
    filter.contains(['+', '#'])
}

/// A broker ends the connection of a client that names any other.
pub fn is_filter(filter: &str) -> bool {
    let is_barred = |c: char| {
        c.is_control() || matches!(c, '\u{fdd0}'..='\u{fdef}') || c as u32 & 0xfffe == 0xfffe
    };
    let levels = filter.strip_suffix("/#").unwrap_or(filter);
    (1..=MAX_TOPIC).contains(&filter.len())
        && !filter.contains(is_barred)
        && !filter.starts_with("$share")
        && filter.split('/').count() <= 100
        && levels.split('/').all(|level| level == "+" || !is_wild(level))
}

pub fn matches(filter: &str, topic: &str) -> bool {
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        if wanted == "#" {
            return true;
        }
        if levels.next().is_none_or(|level| wanted != "+" && wanted != level) {
            return false;
        }
    }
    levels.next().is_none()
}

/// What follows `base` and a slash.
pub fn under<'a>(base: &str, topic: &'a str) -> Option<&'a str> {
    topic.strip_prefix(base)?.strip_prefix('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_match_by_whole_levels() {
        for (filter, topic) in [("a/+/c", "a/b/c"), ("é/#", "é"), ("+/#", "灯/1/2"), ("a/+", "a/")]
        {
            assert!(is_filter(filter) && matches(filter, topic), "{filter} {topic}");
        }
        for (filter, topic) in [("a/+", "a"), ("a/+", "a/b/c"), ("a/b", "a/bc")] {
            assert!(!matches(filter, topic), "{filter} {topic}");
        }
        for filter in ["", "#", "a/#/b", "a+", "a\0", "a\u{ffff}", &"/".repeat(300)] {
            assert!(!is_filter(filter), "{filter}");
        }
    }
}
