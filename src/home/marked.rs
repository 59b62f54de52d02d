//! Keeps an opening's mark on its device, whatever id that device has now.

use super::house::House;
use crate::config;
use crate::model::Kind;

impl House {
    pub(super) fn set_marks(&mut self, marks: config::Home) {
        self.marks = marks;
        self.remember_marks();
    }

    /// Notes the entity keys that go with each marked id. They outlast the id.
    pub(super) fn remember_marks(&mut self) {
        for id in &self.marks.openings {
            let faces = self
                .merge
                .links
                .faces
                .iter()
                .filter(|(_, face)| *face.id == **id)
                .map(|(key, _)| key);
            let keys: Vec<_> = self.merge.keys_of(id).chain(faces).cloned().collect();
            for key in keys {
                self.merge.relinked |=
                    self.merge.links.marked.entry(id.clone()).or_default().insert(key);
            }
        }
    }

    pub(super) fn is_marked_opening(&self, id: &str) -> bool {
        let links = &self.merge.links;
        // Until the hub has been seen once, any direct device of its kind may be the marked one.
        let is_unmatched = self.hub_health().is_some() && !links.synced;
        self.marks.openings.iter().any(|marked| {
            marked == id
                || links.renamed.get(marked).is_some_and(|now| now == id)
                || links
                    .marked
                    .get(marked)
                    .is_some_and(|keys| self.merge.keys_of(id).any(|key| keys.contains(key)))
                || is_unmatched
                    && self.merge.direct.contains_key(id)
                    && self.entry(marked).is_none()
                    && Kind::of(marked) == Kind::of(id)
        })
    }

    /// Carries an opening's mark over to its new id.
    pub(super) fn rename(&mut self, old: &str, new: &str) {
        let renamed = &mut self.merge.links.renamed;
        for marked in &self.marks.openings {
            if renamed.get(marked).unwrap_or(marked) == old {
                renamed.insert(marked.clone(), new.to_owned());
                self.merge.relinked = true;
            }
        }
    }

    /// Ids in the owner's marks that no source knows. Each is a mark that protects nothing.
    pub(super) fn stray_marks(&self) -> Vec<String> {
        let is_known = |id: &String| {
            let now = self.merge.links.renamed.get(id);
            [Some(id), now]
                .into_iter()
                .flatten()
                .any(|id| self.entry(id).is_some() || self.merge.direct.contains_key(id.as_str()))
        };
        self.marks
            .openings
            .iter()
            .chain(&self.marks.harmless)
            .filter(|id| !is_known(id))
            .cloned()
            .collect()
    }
}
