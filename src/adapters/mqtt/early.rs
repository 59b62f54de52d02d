//! Zigbee2MQTT states that came before the list that names their device. Most are not retained.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::entity::Message;
use super::registry::Registry;

const MAX_MESSAGES: usize = 1000;
const MAX_BYTES: usize = 512 << 10;
const MAX_AGE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Early {
    /// When each came, its topic and its text. The newest is first.
    messages: VecDeque<(Instant, String, String)>,
    bytes: usize,
}

impl Early {
    pub fn keep(&mut self, topic: &str, text: &str) {
        self.bytes += topic.len() + text.len();
        self.messages.push_front((Instant::now(), topic.into(), text.into()));
        while (self.bytes > MAX_BYTES || self.messages.len() > MAX_MESSAGES)
            && let Some((_, topic, text)) = self.messages.pop_back()
        {
            self.bytes -= topic.len() + text.len();
        }
    }

    /// As if retained, so that none proves a write and only a topic's newest is heard.
    pub fn deliver(&mut self, registry: &mut Registry) {
        self.messages.retain(|(came, topic, text)| {
            let is_recent = came.elapsed() < MAX_AGE;
            if is_recent && !registry.topics.is_wanted(topic) {
                return true;
            }
            if is_recent {
                registry.hear(&Message::new(topic, text, true));
            }
            self.bytes -= topic.len() + text.len();
            false
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_give_way() {
        for (size, kept) in [(1, MAX_MESSAGES), (1020, 512)] {
            let mut early = Early::default();
            (1000..3000).for_each(|number| early.keep(&number.to_string(), &"x".repeat(size)));
            assert_eq!((early.messages.len(), &*early.messages[0].1), (kept, "2999"));
        }
    }
}
