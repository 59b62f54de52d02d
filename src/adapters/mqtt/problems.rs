//! What was skipped or not understood. A note never repeats a payload, which could hold a secret.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::text;

const MAX_NOTES: usize = 100;
const MAX_NOTE: usize = 300;

#[derive(Clone, Default)]
pub struct Problems(Arc<Mutex<Notes>>);

#[derive(Default)]
struct Notes {
    by_subject: BTreeMap<String, String>,
    overflowed: bool,
    logged: usize,
}

impl Problems {
    /// Keeps the first note on each subject: a topic, or a device's name.
    pub fn note(&self, subject: &str, why: impl Display) {
        let (notes, subject) = (&mut *self.0.lock(), text::quoted(subject));
        if notes.by_subject.contains_key(&subject) {
            return;
        }
        if notes.by_subject.len() >= MAX_NOTES {
            notes.overflowed = true;
            return;
        }
        let why: String = text::one_line(&why.to_string()).chars().take(MAX_NOTE).collect();
        // A message that is mended and broken in turn must not fill the log.
        if notes.logged < MAX_NOTES {
            notes.logged += 1;
            tracing::warn!("MQTT: {subject}: {why}");
        }
        notes.by_subject.insert(subject, why);
    }

    pub fn too_large(&self, topic: &str, size: usize, limit: usize) {
        let (size, limit) = (size.div_ceil(1024), limit / 1024);
        self.note(topic, format_args!("skipped a message of {size} KiB. The limit is {limit} KiB"));
    }

    pub fn forget(&self, subject: &str) {
        self.0.lock().by_subject.remove(&text::quoted(subject));
    }

    pub fn list(&self) -> Vec<String> {
        let notes = self.0.lock();
        let more = format!("There were more problems than the {MAX_NOTES} that are kept.");
        let kept = notes.by_subject.iter().map(|(subject, why)| format!("{subject}: {why}."));
        kept.chain(notes.overflowed.then_some(more)).collect()
    }
}
