//! The open proposals, and every change of their stage.
//!
//! Each change is one store job, and store jobs run one at a time. So a check, its commit and its
//! effect in memory cannot be split by another decision.

mod arrears;
mod deciding;
mod finding;
mod proposing;
mod redeeming;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Approver, Notice, Proposal, Stage, records, strikes::Strikes, token::Signer};
use crate::audit::{Audit, Entry, Event};
use crate::config::Confirmations;
use crate::model::{Code, Receipt, Refusal, Status, wire_name};
use crate::store::{Db, Store, StoreError, Survives};
pub(super) use finding::is_own_row;
pub use proposing::{Call, PartCall, Placed};
pub use redeeming::{Presented, changed_since_preview};

const PAUSED: &str = "writes_paused";

pub struct Book {
    store: Store,
    audit: Arc<Audit>,
    lifetimes: Confirmations,
    signer: Signer,
    open: Mutex<HashMap<String, Arc<Proposal>>>,
    strikes: Mutex<Strikes>,
    arrears: arrears::Arrears,
    /// Whether the owner has paused all writes. It also marks each change to the book.
    paused: watch::Sender<bool>,
    tell: Box<dyn Fn(Notice) + Send + Sync>,
}

impl Book {
    pub async fn load(
        store: Store,
        audit: Arc<Audit>,
        lifetimes: Confirmations,
        tell: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Result<Arc<Self>, StoreError> {
        let (open, strikes, arrears) = Default::default();
        let paused = watch::Sender::new(store.read(|tx| tx.choice(PAUSED)).await?);
        Ok(Arc::new(Self {
            store,
            audit,
            lifetimes,
            signer: Signer::new(),
            open,
            strikes,
            arrears,
            paused,
            tell: Box::new(tell),
        }))
    }

    /// Ends what the last run left open. Only the state folder's owner may call it.
    pub async fn recover(self: &Arc<Self>) -> Result<(), StoreError> {
        let rows = self.store.read(records::close_unfinished).await?;
        self.arrears.add(rows.clone());
        self.catch_up().await;
        for row in rows {
            let Receipt { status, preview, message, .. } = row.receipt;
            if status == Status::Unknown {
                (self.tell)(Notice {
                    approver: row.approver,
                    agent: Some(row.agent),
                    text: format!("{preview} {message}"),
                    veil: Some((row.realms, format!("A work request was under way. {message}"))),
                });
            }
        }
        Ok(())
    }

    /// The owner's switch. While it is on, nothing is proposed, approved or redeemed.
    pub async fn set_paused(self: &Arc<Self>, paused: bool, by: String) -> Result<(), Refusal> {
        self.change(move |book, db| {
            // A pause holds even if the disk fails. Only its end must be recorded first.
            book.paused.send_modify(|now| *now |= paused);
            let event = if paused { Event::WritesPaused } else { Event::WritesResumed };
            db.write(Survives::PowerCut, |tx| {
                tx.save_choice(PAUSED, &paused)?;
                book.audit.append(tx, Entry { approver: Some(by), ..event.entry("All writes.") })
            })?;
            book.paused.send_replace(paused);
            Ok(())
        })
        .await
    }

    /// Holds whether all writes are paused, and is marked at every change of any write.
    pub fn changes(&self) -> watch::Receiver<bool> {
        self.paused.subscribe()
    }

    pub fn not_paused(&self) -> Result<(), Refusal> {
        match *self.paused.borrow() {
            true => Err(Refusal::new(
                Code::WritesPaused,
                "The owner has paused all writes. Tell the user.",
            )),
            false => Ok(()),
        }
    }

    /// Whether too many of this agent's requests were denied or went unanswered.
    pub fn has_paused(&self, agent: &str) -> bool {
        self.strikes.lock().pause_left(agent).is_some()
    }

    pub fn tell(&self, notice: Notice) {
        (self.tell)(notice);
    }

    async fn change<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Self, &mut Db) -> T + Send + 'static,
    ) -> T {
        let book = self.clone();
        let change = move |db: &mut Db| {
            let result = job(&book, db);
            book.paused.send_modify(|_| ());
            result
        };
        self.store.run(change).await
    }

    fn save(&self, db: &mut Db, proposal: &Proposal, stage: &Stage) -> Result<(), StoreError> {
        let survives =
            if matches!(stage, Stage::Running(_)) { Survives::PowerCut } else { Survives::Crash };
        let spent = stage
            .approver()
            .filter(|_| stage.has_run())
            .map(|by| self.signer.sign(proposal, by).hash());
        db.write(survives, |tx| records::save(tx, &self.audit, proposal, stage, spent))
    }

    /// A write ends even when the disk fails: a no must hold. It is then saved later.
    fn end(&self, db: &mut Db, proposal: &Proposal, by: Option<Approver>, receipt: Receipt) {
        let stage = Stage::Ended(by, receipt);
        let saved = self.save(db, proposal, &stage);
        proposal.enter(stage);
        match saved {
            Ok(()) => drop(self.open.lock().remove(&proposal.id)),
            Err(error) => {
                tracing::error!("the end of write {} is not yet recorded: {error}", proposal.id);
                self.arrears.arisen.notify_one();
            }
        }
    }
}

fn still_valid(proposal: &Proposal) -> Result<(), Refusal> {
    let has_lost_yes = proposal.stage().approver().is_some_and(Approver::is_replaced);
    if proposal.is_due() || proposal.caller.scope().is_err() || has_lost_yes {
        return Err(Refusal::new(Code::Expired, "This request has expired. Nothing was done."));
    }
    Ok(())
}

fn already(receipt: &Receipt) -> Refusal {
    let code = if receipt.status == Status::Expired { Code::Expired } else { Code::Conflict };
    Refusal::new(
        code,
        format!("This request is already {}. {}", wire_name(&receipt.status), receipt.message),
    )
}

fn no_such_write() -> Refusal {
    Refusal::new(Code::NotFound, "No request has this confirmation_id.")
}
