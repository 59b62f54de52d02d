//! Which devices an agent's settings show it, in a form small enough to keep with each write.

use serde::{Deserialize, Serialize};

use crate::crypto;

/// Sorted, short digests of the settings' entries. It is stored, so their input is a file format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sight {
    /// Areas, labels and devices. With none, it sees all that is exposed.
    only: Vec<u32>,
    grants: Vec<u32>,
}

impl Sight {
    pub fn new(areas: &[String], labels: &[String], devices: &[String], grants: &[String]) -> Self {
        let digests = |kind: &str, names: &[String]| -> Vec<u32> {
            let digest = |name| {
                let [a, b, c, d, ..] = crypto::sha256(format!("{kind} {name}"));
                u32::from_be_bytes([a, b, c, d])
            };
            names.iter().map(digest).collect()
        };
        let only = [digests("area", areas), digests("label", labels), digests("device", devices)];
        let (mut only, mut grants) = (only.concat(), digests("device", grants));
        only.sort_unstable();
        grants.sort_unstable();
        Self { only, grants }
    }

    pub fn is_usual(&self) -> bool {
        *self == Self::default()
    }

    /// Whether nothing that `earlier` showed has been taken away.
    pub fn covers(&self, earlier: &Self) -> bool {
        let has_all =
            |own: &[u32], other: &[u32]| other.iter().all(|it| own.binary_search(it).is_ok());
        has_all(&self.grants, &earlier.grants)
            && (self.only.is_empty()
                || !earlier.only.is_empty() && has_all(&self.only, &earlier.only))
    }
}
