//! The tasks shelf: to-do and shopping lists from any source, and the changes proposed for them.

mod lists;
mod outcome;
mod plan;
mod source;

use std::sync::Arc;

use futures::future::BoxFuture;

use super::{Account, Fault, Keeper, Shelved, desk::goes_by};
use crate::confirm::Confirmed;
use crate::model::{Errand, Refusal, Shelf, StepResult, Task, text};
pub use lists::{Filter, OnList, of_account, overview};
pub use plan::{Aim, add, is_same_title, mark, undo};
pub use source::{At, Can, MAX_LISTS, MAX_TASKS, TaskList, TaskSource, change_of, notes_from_html};

/// The to-do lists of one account.
pub struct Tasks {
    account: Arc<Account>,
    source: Box<dyn TaskSource>,
}

impl Tasks {
    pub fn new(account: Arc<Account>, source: Box<dyn TaskSource>) -> Self {
        Self { account, source }
    }

    /// Whether a name in the settings is of one of these lists, or of a calendar.
    fn knows(&self, name: &str, lists: &[TaskList]) -> bool {
        lists.iter().any(|list| goes_by(&list.names, name)) || self.source.keeps_apart(name)
    }

    async fn read(&self, at: At<'_>, done: bool) -> Result<super::Haul<Task>, Refusal> {
        let mut haul = self.account.link.read(|| self.source.tasks(at, done)).await?;
        haul.items.retain(|task| task.done == done);
        Ok(haul)
    }

    async fn read_one(&self, at: At<'_>, key: &str) -> Result<Option<Task>, Refusal> {
        self.account.link.read(|| self.source.task(at, key)).await
    }
}

impl Shelved for Tasks {
    const SHELF: Shelf = Shelf::Tasks;
}

impl Keeper for Tasks {
    fn probe(&self) -> BoxFuture<'_, Result<String, Fault>> {
        Box::pin(async {
            let lists = self.source.probe().await?;
            let names = lists.iter().filter_map(|it| it.names.first()).map(|it| text::quoted(it));
            let (names, settings) = (text::listed(names), &self.account.settings);
            let mut named = settings.calendars.keys().filter(|_| settings.is_divided(Shelf::Tasks));
            if let Some(missing) = named.find(|name| !self.knows(name, &lists)) {
                let known = if lists.is_empty() { "none" } else { &names };
                let message = format!(
                    "calendars names {}, but no to-do list is called that. There is {known}.",
                    text::quoted(missing)
                );
                return Err(Refusal::invalid(message).into());
            }
            Ok(match lists.len() {
                0 => "No to-do list.".into(),
                1 => format!("1 to-do list: {names}."),
                count => format!("{count} to-do lists: {names}."),
            })
        })
    }

    fn review<'a>(&'a self, errand: &'a Errand) -> BoxFuture<'a, Result<(), Refusal>> {
        Box::pin(async { self.check_unchanged(source::task_change(errand)?).await.map(drop) })
    }

    fn carry_out(&self, write: Confirmed<Errand>) -> BoxFuture<'_, StepResult> {
        Box::pin(self.write_and_observe(write))
    }
}
