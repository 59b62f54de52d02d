//! The owner's marks on devices: those made in the panel, on top of those in `[home]`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Mirror, View};
use crate::access::OwnerScope;
use crate::audit::{Audit, Entry, Event};
use crate::config;
use crate::model::{Code, Command, Device, Refusal};
use crate::store::{Db, Store, StoreError, Survives};

const CHOICE: &str = "marks";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Opening,
    Harmless,
}

type Chosen = BTreeMap<String, Mark>;

#[derive(Clone)]
pub struct Marks {
    store: Store,
    audit: Arc<Audit>,
    mirror: Arc<Mirror>,
    in_file: Arc<config::Home>,
}

impl Marks {
    /// Puts the saved marks into force.
    pub async fn load(
        store: Store,
        audit: Arc<Audit>,
        mirror: Arc<Mirror>,
        in_file: config::Home,
    ) -> Result<Self, StoreError> {
        let chosen = store.read(|tx| tx.choice(CHOICE)).await?;
        mirror.change(|house| house.set_marks(merged(&in_file, &chosen)));
        Ok(Self { store, audit, mirror, in_file: Arc::new(in_file) })
    }

    pub fn in_settings_file(&self, id: &str) -> Option<Mark> {
        mark_in(&self.in_file, id)
    }

    /// With no `mark`, the device is again what its kind and the settings file say.
    pub async fn set(
        &self,
        _owner: &OwnerScope,
        by: String,
        id: String,
        mark: Option<Mark>,
    ) -> Result<(), Refusal> {
        if self.in_settings_file(&id) == Some(Mark::Opening) && mark != Some(Mark::Opening) {
            let message = "The settings file marks this device as an opening. Change it there.";
            return Err(Refusal::new(Code::Conflict, message));
        }
        let alone = mark.map(|mark| (id.clone(), mark)).into_iter().collect();
        merged(&config::Home::default(), &alone)
            .check()
            .map_err(|error| Refusal::invalid(error.to_string()))?;
        let this = self.clone();
        let job = move |db: &mut Db| {
            let chosen = db.write(Survives::PowerCut, |tx| {
                let mut chosen: Chosen = tx.choice(CHOICE)?;
                chosen.remove(&id);
                chosen.extend(alone);
                tx.save_choice(CHOICE, &chosen)?;
                let entry = Event::MarkChanged.entry(match mark {
                    Some(Mark::Opening) => format!("{id} is marked as an opening."),
                    Some(Mark::Harmless) => format!("{id} is marked as harmless."),
                    None => format!("The mark on {id} is removed."),
                });
                this.audit.append(tx, Entry { approver: Some(by), ..entry })?;
                Ok(chosen)
            })?;
            this.mirror.change(|house| house.set_marks(merged(&this.in_file, &chosen)));
            Ok(())
        };
        self.store.run(job).await
    }
}

impl View<'_> {
    pub fn mark(&self, id: &str) -> Option<Mark> {
        mark_in(&self.house.marks, id)
    }

    /// Whether some command to this device counts as an opening.
    pub fn may_open(&self, device: &Device) -> bool {
        !self.openings(device, &Command::Open).is_empty()
    }
}

fn mark_in(marks: &config::Home, id: &str) -> Option<Mark> {
    let lists = [(&marks.openings, Mark::Opening), (&marks.harmless, Mark::Harmless)];
    lists.into_iter().find(|(ids, _)| ids.iter().any(|other| other == id)).map(|(_, mark)| mark)
}

/// Where the two disagree, the device is an opening.
fn merged(in_file: &config::Home, chosen: &Chosen) -> config::Home {
    let mut all = in_file.clone();
    for (id, mark) in chosen {
        match mark {
            Mark::Opening => all.openings.push(id.clone()),
            Mark::Harmless => all.harmless.push(id.clone()),
        }
    }
    all.harmless.retain(|id| !all.openings.contains(id));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_opening_outweighs_a_harmless_mark_from_either_side() {
        let in_file =
            config::Home { openings: vec!["cover.a".into()], harmless: vec!["cover.b".into()] };
        let chosen = [("cover.a", Mark::Harmless), ("cover.b", Mark::Opening)];
        let all = merged(&in_file, &chosen.map(|(id, mark)| (id.to_owned(), mark)).into());
        assert_eq!(all.openings, ["cover.a", "cover.b"]);
        assert!(all.harmless.is_empty());
    }
}
