//! What went wrong with the state folder, and what mends it.

use std::{fmt, io, path::Path};

use rusqlite::ErrorCode;
use rusqlite_migration::MigrationDefinitionError;

use crate::model::{Code, Refusal};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Full,
    ReadOnly,
    Denied,
    Failing,
    Locked,
    Damaged,
    Removed,
}

impl Cause {
    /// Names no path, so that an agent may be told.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Full => "The disk is full. Free some space on it",
            Self::ReadOnly => {
                "The state folder is read-only. Mount it writable; a card that turned read-only by itself is failing"
            }
            Self::Denied => {
                "Hearthgate's user may not use the state folder. Run it as the folder's owner, or hand the folder over with `chown -R` and `chmod -R u+rwX`"
            }
            Self::Failing => {
                "The disk refused a read or a write. Check its free space, any quota or file size limit, and the system's log"
            }
            Self::Locked => "Another program holds the database. Close it",
            Self::Damaged => {
                "The database is damaged. Stop Hearthgate, and restore the state folder from a backup, or move it aside to start afresh"
            }
            Self::Removed => {
                "The database was removed or replaced. Put it back, restore the state folder from a backup, or move that aside to start afresh"
            }
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub struct StoreError {
    detail: String,
    pub(super) cause: Option<Cause>,
}

impl StoreError {
    pub(super) fn new(cause: impl Into<Option<Cause>>, detail: impl ToString) -> Self {
        Self { detail: detail.to_string(), cause: cause.into() }
    }

    pub fn at(self, path: &Path) -> Self {
        Self { detail: format!("{}: {}", path.display(), self.detail), ..self }
    }

    /// Whether what is stored may still be read.
    pub fn only_stops_writing(&self) -> bool {
        matches!(self.cause, Some(Cause::Full | Cause::ReadOnly | Cause::Denied | Cause::Failing))
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.detail)?;
        self.cause.iter().try_for_each(|cause| write!(out, ". {}", cause.advice()))
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        let cause = error.sqlite_error_code().and_then(|code| match code {
            ErrorCode::DiskFull => Some(Cause::Full),
            ErrorCode::ReadOnly | ErrorCode::PermissionDenied => Some(Cause::Denied),
            ErrorCode::SystemIoFailure | ErrorCode::CannotOpen => Some(Cause::Failing),
            ErrorCode::DatabaseBusy => Some(Cause::Locked),
            ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase => Some(Cause::Damaged),
            _ => None,
        });
        Self::new(cause, error)
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        let cause = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Some(Cause::Full),
            io::ErrorKind::ReadOnlyFilesystem => Some(Cause::ReadOnly),
            io::ErrorKind::PermissionDenied => Some(Cause::Denied),
            io::ErrorKind::FileTooLarge => Some(Cause::Failing),
            _ => None,
        };
        Self::new(cause, error)
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::new(None, format!("a stored record is damaged: {error}"))
    }
}

impl From<rusqlite_migration::Error> for StoreError {
    fn from(error: rusqlite_migration::Error) -> Self {
        match error {
            rusqlite_migration::Error::MigrationDefinition(
                MigrationDefinitionError::DatabaseTooFarAhead,
            ) => Self::new(None, "was written by a newer Hearthgate. Install that version again"),
            rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
            error => Self::new(None, error),
        }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        // One with a known cause is told to the owner once, however often it comes.
        if error.cause.is_none() {
            tracing::error!("the state folder cannot be used: {error}");
        }
        let advice = error.cause.map_or("Check Hearthgate's log", Cause::advice);
        let message = format!(
            "Hearthgate cannot use its audit log, so nothing was done. For its owner: {advice}."
        );
        Self::new(Code::StorageFailed, message)
    }
}
