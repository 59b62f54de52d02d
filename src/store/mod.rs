//! SQLite: the file, its migrations and all SQL. Callers get typed rows and never see the driver.

mod accounts;
mod agents;
mod approvers;
mod audit;
mod backup;
mod choices;
mod clock;
mod db;
mod error;
mod feeds;
mod file;
mod readers;
mod secrets;
mod sight;
mod worker;
mod writes;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::{io, path::Path, sync::Arc, time::Duration};

use rusqlite::{Params, Row, Transaction};
use rusqlite_migration::M;
use tokio::sync::{Mutex, watch};

pub use agents::AgentRow;
pub use audit::{AuditFields, AuditFilter, AuditHead, AuditRow, Tally};
pub use backup::{RUN, begin_backup, end_backup};
pub use db::{Db, Survives};
pub use error::{Cause, StoreError};
pub use feeds::{FeedFilter, FeedRow, Forgotten, Hash};
pub use readers::{AuditSearch, Remit};
pub use sight::Sight;
pub use writes::{Trace, Traces, WriteRow};

/// Append only. A released migration never changes.
const MIGRATIONS: &[M] = &[
    M::up(include_str!("migrations/01_first.sql")),
    M::up(include_str!("migrations/02_feeds.sql")),
    M::up(include_str!("migrations/03_write_parts.sql")),
    M::up(include_str!("migrations/04_clock.sql")),
    M::up(include_str!("migrations/05_writes_by_time.sql")),
];

const FILE: &str = "hearthgate.sqlite3";
const BUSY_WAIT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Store {
    db: Arc<Mutex<Db>>,
    trouble: watch::Receiver<Option<Cause>>,
}

impl Store {
    pub fn open(state_dir: &Path) -> Result<Self, StoreError> {
        let open = || {
            backup::adopt_restored(state_dir)?;
            Db::open(state_dir)
        };
        // Two processes that meet an empty folder race to set it up. The loser finds it ready.
        let db = open().or_else(|_| {
            std::thread::sleep(Duration::from_millis(200));
            open()
        });
        let db = db.map_err(|error| error.at(&state_dir.join(FILE)))?;
        Ok(Self { trouble: db.trouble.subscribe(), db: Arc::new(Mutex::new(db)) })
    }

    /// Holds why the last job failed, until a write succeeds.
    pub fn trouble(&self) -> watch::Receiver<Option<Cause>> {
        self.trouble.clone()
    }

    /// Runs `job` off the async threads, alone. Once begun it finishes, even if the caller is gone.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Db) -> T + Send + 'static,
    ) -> T {
        let (done, result) = tokio::sync::oneshot::channel();
        let mut db = self.db.clone().lock_owned().await;
        worker::run(Box::new(move || drop(done.send(job(&mut db))))).await;
        result.await.expect("a job that ended has sent its result")
    }

    pub async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Tx) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.run(|db| db.read(job)).await
    }

    /// One durable transaction.
    pub async fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Tx) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.run(|db| db.write(Survives::PowerCut, job)).await
    }
}

pub fn create_state_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// An open transaction. Its methods, in the files beside this one, are the only queries.
pub struct Tx<'a>(Transaction<'a>, clock::Clock);

impl Tx<'_> {
    fn execute(&self, sql: &str, params: impl Params) -> Result<(), StoreError> {
        self.0.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        row: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        Ok(self.0.prepare_cached(sql)?.query_map(params, row)?.collect::<Result<_, _>>()?)
    }
}

/// Reads a column that holds JSON.
fn json_column<T: serde::de::DeserializeOwned>(row: &Row, index: usize) -> rusqlite::Result<T> {
    let text: Option<String> = row.get(index)?;
    serde_json::from_str(text.as_deref().unwrap_or("null")).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(index, rusqlite::types::Type::Text, error.into())
    })
}
