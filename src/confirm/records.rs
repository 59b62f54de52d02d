//! What each stage of a write leaves on disk: its row, and its line in the audit log.

use jiff::Timestamp;

use super::{Proposal, Stage, repeats};
use crate::audit::{Audit, Entry, Event};
use crate::crypto::Digest;
use crate::model::{Errand, Reader, Receipt, Status, wire_name};
use crate::store::{StoreError, Tx, WriteRow};

/// `spent` is the hash of the token, once it has been used.
pub(super) fn save(
    tx: &Tx,
    audit: &Audit,
    proposal: &Proposal,
    stage: &Stage,
    spent: Option<Digest>,
) -> Result<(), StoreError> {
    let row = WriteRow {
        agent: proposal.caller.name().to_owned(),
        realms: proposal.action.realms(),
        shelf: proposal.action.errand.as_ref().map(Errand::shelf),
        sameness: repeats::sameness(&proposal.action),
        receipt: proposal.receipt_at(stage),
        approver: stage.approver().map(|by| by.name().to_owned()),
        token_hash: spent,
        requests: proposal.requests(),
    };
    let entry = match stage {
        Stage::Pending => {
            tx.forget_old_writes(Timestamp::now() - repeats::REMEMBERED)?;
            Event::Proposed.entry(proposal.action.preview(Reader::Record))
        }
        Stage::Approved(_) => Event::Approved.entry(""),
        Stage::Running(_) if row.shelf.is_some() => {
            Event::Executing.entry(serde_json::to_string(&row.receipt.targets)?)
        }
        Stage::Running(_) => {
            let steps = proposal.action.steps.iter().map(|step| (&step.device, &step.command));
            Event::Executing.entry(serde_json::to_string(&steps.collect::<Vec<_>>())?)
        }
        Stage::Ended(_, receipt) => ending(receipt),
    };
    // After a restart an approved write expires like a pending one, so its row can stay as it is.
    if !matches!(stage, Stage::Approved(_)) {
        tx.save_write(&row)?;
    }
    let channel = stage.approver().map(|by| by.channel().to_owned());
    audit.append(tx, Entry { channel, ..about(&row, entry) })
}

/// Ends every write that the last run left open, and returns them.
pub(super) fn close_unfinished(tx: &Tx, audit: &Audit) -> Result<Vec<WriteRow>, StoreError> {
    let mut rows = tx.unfinished_writes()?;
    for row in &mut rows {
        let (status, message) = match row.receipt.status {
            Status::Running => (
                Status::Unknown,
                "Hearthgate stopped while this ran. It may or may not have happened: check before you repeat it.",
            ),
            _ => (Status::Expired, "Hearthgate restarted before this ran. Nothing was done."),
        };
        (row.receipt.status, row.receipt.message) = (status, message.to_owned());
        tx.save_write(row)?;
        audit.append(tx, about(row, ending(&row.receipt)))?;
    }
    Ok(rows)
}

fn ending(receipt: &Receipt) -> Entry {
    let event = match receipt.status {
        Status::Done => Event::Done,
        Status::Failed => Event::Failed,
        Status::Denied => Event::Denied,
        Status::Expired => Event::Expired,
        Status::Unknown | Status::Pending | Status::Running => Event::Unknown,
    };
    let results = receipt.results.iter().map(|result| {
        let state = result.observed.as_ref().map_or("not seen", |seen| &seen.state);
        format!(" {}: {} ({state}).", result.id, wire_name(&result.status))
    });
    event.entry(receipt.message.clone() + &results.collect::<String>())
}

fn about(row: &WriteRow, entry: Entry) -> Entry {
    Entry {
        agent: Some(row.agent.clone()),
        approver: row.approver.clone(),
        write_id: Some(row.receipt.confirmation_id.clone()),
        realm: Some(row.realms.to_string()),
        ..entry
    }
}
