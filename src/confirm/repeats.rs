//! Agents repeat calls. A light that is turned on twice is on, but a mail is then sent twice.

use std::time::Duration;

use jiff::Timestamp;

use crate::access::Scope;
use crate::crypto::{self, Digest};
use crate::model::{Action, Receipt, Status};
use crate::store::{StoreError, Tx, WriteRow};

pub(super) const REMEMBERED: Duration = Duration::from_secs(15 * 60);

/// Equal for two errands that do the same. Device writes have none.
pub(super) fn sameness(action: &Action) -> Option<Digest> {
    let errand = action.errand.as_ref()?;
    Some(crypto::sha256(format!("{} {}", errand.account, errand.change.described().sameness())))
}

/// The receipt of this agent's latest errand that `is_same`, and that has or may have happened.
pub(super) fn earlier(
    tx: &Tx,
    scope: &Scope,
    is_same: impl Fn(&WriteRow) -> bool,
) -> Result<Option<Receipt>, StoreError> {
    let mut rows = tx.errands_since(scope.caller().name(), Timestamp::now() - REMEMBERED)?;
    rows.retain(|row| {
        matches!(row.receipt.status, Status::Running | Status::Done | Status::Unknown)
            && scope.may_follow(row.shelf, row.realms)
            && is_same(row)
    });
    Ok(rows.pop().map(|row| row.receipt))
}
