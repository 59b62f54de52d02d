//! The preferences that people have confirmed, by realm.
//!
//! An agent is given only what it could have proposed itself: a nickname for a device outside its
//! scope is not there, also when it asks to use that name for another.

mod edit;
mod wording;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use jiff::Timestamp;
use parking_lot::RwLock;

use crate::access::Scope;
use crate::audit::{Audit, Entry, Event};
use crate::confirm::{Approver, Confirmed};
use crate::crypto;
use crate::home::Mirror;
use crate::model::memory::{Meaning, Memory};
use crate::model::{Code, Edit, Level, Realms, Refusal, Shelf, Status, StepResult};
use crate::store::{Db, Store, StoreError, Survives};
use crate::writes::Ledger;
pub use edit::Wanted;

const NAME: &str = "memory";

pub struct Memories {
    store: Store,
    audit: Arc<Audit>,
    mirror: Arc<Mirror>,
    /// Changed only inside a store job, so it always matches what is stored.
    all: Arc<RwLock<Vec<Memory>>>,
    changed_at: RwLock<Option<Instant>>,
}

impl Memories {
    /// Also puts the nicknames into force.
    pub async fn load(
        store: Store,
        audit: Arc<Audit>,
        mirror: Arc<Mirror>,
    ) -> Result<Arc<Self>, StoreError> {
        let all = Arc::new(RwLock::new(store.read(|tx| tx.choice::<Vec<Memory>>(NAME)).await?));
        let known = all.clone();
        mirror.set_nicknames(Box::new(move |scope| {
            let nickname = |memory: &Memory| match &memory.meaning {
                Meaning::Device { id, .. } if scope.belongs_to(memory.realm) => {
                    Some((memory.name.clone(), id.clone()))
                }
                _ => None,
            };
            known.read().iter().filter_map(nickname).collect()
        }));
        Ok(Arc::new(Self { store, audit, mirror, all, changed_at: RwLock::default() }))
    }

    /// All that this agent may know of, oldest first.
    pub fn of(&self, scope: &Scope) -> Vec<Memory> {
        let mut own: Vec<_> =
            self.all.read().iter().filter(|it| scope.belongs_to(it.realm)).cloned().collect();
        let view = self.mirror.view(scope);
        own.retain(|memory| {
            let reads = |shelf| scope.level(Some(memory.realm), shelf) >= Some(Level::Read);
            match &memory.meaning {
                Meaning::Device { id, .. } => view.device(id).is_some(),
                Meaning::Amount(_) => true,
                Meaning::Address(_) => reads(Shelf::Mail) || reads(Shelf::Calendar),
                Meaning::Calendar { .. } => reads(Shelf::Calendar),
            }
        });
        own
    }

    pub fn changed_within(&self, time: Duration) -> bool {
        self.changed_at.read().is_some_and(|at| at.elapsed() < time)
    }

    /// All in this person's realms, each with the id that `delete` takes.
    pub fn shown_to(&self, approver: &Approver) -> Vec<(String, Memory)> {
        let realms = approver.person().map(|person| person.realm_set()).unwrap_or_default();
        let id = |memory: &Memory| {
            crypto::encode(crypto::sha256(serde_json::to_vec(memory).unwrap_or_default()))
        };
        let all = self.all.read();
        all.iter().filter(|it| realms.contains(it.realm)).map(|it| (id(it), it.clone())).collect()
    }

    pub async fn delete(&self, approver: &Approver, id: &str) -> Result<(), Refusal> {
        let found = self.shown_to(approver).into_iter().find(|(own, _)| own == id);
        let (_, memory) =
            found.ok_or_else(|| Refusal::new(Code::NotFound, "That is no longer remembered."))?;
        let entry = Entry {
            agent: Some(memory.agent.clone()),
            approver: Some(approver.name().to_owned()),
            channel: Some(approver.channel().to_owned()),
            realm: Some(Realms::from(memory.realm).to_string()),
            ..Event::Forgotten.entry(wording::fact(&memory) + ".")
        };
        self.commit(vec![memory], None, Some(entry)).await
    }

    /// `entry` is for a change that the write path does not audit.
    async fn commit(
        &self,
        removed: Vec<Memory>,
        added: Option<Memory>,
        entry: Option<Entry>,
    ) -> Result<(), Refusal> {
        *self.changed_at.write() = Some(Instant::now());
        let (all, audit) = (self.all.clone(), self.audit.clone());
        let job = move |db: &mut Db| {
            let mut next = all.read().clone();
            next.retain(|memory| !removed.contains(memory));
            next.extend(added);
            db.write(Survives::PowerCut, |tx| {
                tx.save_choice(NAME, &next)?;
                entry.map_or(Ok(()), |entry| audit.append(tx, entry))
            })?;
            *all.write() = next;
            Ok(())
        };
        self.store.run(job).await
    }

    async fn apply(&self, edit: &Edit, approver: &str) -> Result<(), Refusal> {
        let edit::Change { removed, added, .. } = edit::Change::of(edit)?;
        let (approver, since) = (approver.to_owned(), Timestamp::now());
        self.commit(removed, added.map(|it| Memory { approver, since, ..it }), None).await
    }
}

impl Ledger for Memories {
    fn name(&self) -> &'static str {
        NAME
    }

    fn review(&self, scope: &Scope, edit: &Edit) -> Result<(), Refusal> {
        if self.edit(scope, edit::Change::of(edit)?.wanted)? == *edit {
            return Ok(());
        }
        let message =
            "What is remembered, or the device, has changed since the preview. Propose it again.";
        Err(Refusal::new(Code::Conflict, message))
    }

    fn carry_out<'a>(
        &'a self,
        write: Confirmed<Edit>,
        _agent: &'a str,
        approver: &'a str,
    ) -> BoxFuture<'a, StepResult> {
        Box::pin(async move {
            let id = write.action().target.as_str().into();
            match self.apply(write.action(), approver).await {
                Ok(()) => {
                    StepResult { id, status: Status::Done, sent: true, observed: None, note: None }
                }
                Err(refusal) => StepResult::unsent(id, refusal.message),
            }
        })
    }
}
