//! Carrying out an approved change. The receipt says what was read back, not what the server answered.

use serde_json::json;

use super::Tasks;
use super::lists::task_id;
use super::plan::{is_same_title, notes_length};
use super::source::task_change;
use crate::confirm::Confirmed;
use crate::model::{
    Code, Errand, Observed, Refusal, Status, StepResult, Task, TaskChange, TaskDeed,
};
use crate::shelves::calendar::Miss;
use crate::shelves::read_back::read_back;

/// What tells an added task from the others.
enum New {
    Key(String),
    /// The keys of the open tasks just before it was sent.
    NoneOf(Vec<String>),
}

impl Tasks {
    /// Fails if the task or its list is no longer as it was previewed. Before adding, it gives the
    /// keys of the open tasks.
    pub(super) async fn check_unchanged(
        &self,
        change: &TaskChange,
    ) -> Result<Vec<String>, Refusal> {
        let conflict = |what: &str| {
            let message = format!(
                "{what} after this was proposed, so nothing was written. Read the list again."
            );
            Err(Refusal::new(Code::Conflict, message))
        };
        if change.deed == TaskDeed::Add {
            let open = self.read(change.into(), false).await?.items;
            // One batch may add "Bins" for two days.
            let is_twin = |it: &Task| {
                is_same_title(&it.title, &change.task.title)
                    && it.due.zip(change.task.due).is_none_or(|(one, other)| one.day == other.day)
            };
            if !change.has_twin && open.iter().any(is_twin) {
                return conflict("The same task was put on the list");
            }
            return Ok(open.into_iter().map(|task| task.key).collect());
        }
        match self.read_one(change.into(), &change.task.key).await? {
            Some(now) if now == change.task => Ok(Vec::new()),
            Some(_) => conflict("The task was changed elsewhere"),
            None => conflict("The task was removed"),
        }
    }

    pub(super) async fn write_and_observe(&self, write: Confirmed<Errand>) -> StepResult {
        let target = write.action().change.described().targets().concat();
        let result = |status, sent, note| StepResult {
            id: target.as_str().into(),
            status,
            sent,
            observed: None,
            note,
        };
        let failed = |sent, refusal: Refusal| result(Status::Failed, sent, Some(refusal.message));
        let change = match task_change(write.action()) {
            Ok(change) => change.clone(),
            Err(refusal) => return failed(false, refusal),
        };
        let known = match self.check_unchanged(&change).await {
            Ok(known) => known,
            Err(refusal) => return failed(false, refusal),
        };
        let (key, doubt) = match self.source.apply(write).await {
            Ok(key) => (key, None),
            Err(Miss::NotSent(fault)) => return failed(false, self.account.link.report(fault)),
            Err(Miss::Refused(fault)) => return failed(true, self.account.link.report(fault)),
            Err(Miss::Uncertain(why)) => (None, Some(why)),
        };
        let chosen = Some(change.task.key.clone()).filter(|key| !key.is_empty());
        let new = chosen.or(key).map_or(New::NoneOf(known), New::Key);
        let look = || self.look(&change, &new, doubt.is_none());
        match read_back("list", doubt.as_deref(), look).await {
            Ok((id, observed)) => {
                let done = result(Status::Done, true, None);
                StepResult { id: id.into(), observed: Some(observed), ..done }
            }
            Err(note) => result(Status::Unknown, true, Some(note)),
        }
    }

    /// The task's id and what became of it, if that is what was approved.
    async fn look(
        &self,
        change: &TaskChange,
        new: &New,
        was_accepted: bool,
    ) -> Result<Option<(String, Observed)>, Refusal> {
        let was = &change.task;
        let now = match new {
            New::Key(key) => self.read_one(change.into(), key).await?,
            New::NoneOf(known) => {
                let mut open = self.read(change.into(), false).await?.items.into_iter();
                open.find(|it| !known.contains(&it.key) && is_as_added(it, was))
            }
        };
        let mut next_due = None;
        let state = match (change.deed, &now) {
            (TaskDeed::Add, Some(now)) if is_as_added(now, was) => "added",
            (TaskDeed::Reopen, Some(now)) if !now.done => "reopened",
            (TaskDeed::TickOff, Some(now)) if now.done && change.next.is_none() => "completed",
            // A repeating task stays open and moves on. Not every source says which tasks repeat.
            (TaskDeed::TickOff, Some(now))
                if !now.done
                    && was.due.is_some()
                    && (now.due > was.due || now.due == change.next && now.due != was.due) =>
            {
                next_due = now.due.map(|due| due.day);
                "completed"
            }
            // Some of Home Assistant's lists drop what is ticked off.
            (TaskDeed::TickOff, None) if was_accepted && change.upload.is_none() => {
                "no_longer_listed"
            }
            (TaskDeed::Remove, None) => "removed",
            _ => return Ok(None),
        };
        let task = now.as_ref().unwrap_or(was);
        let id = task_id(&self.account, &change.list, &task.key);
        let due = if next_due.is_some() { was.due } else { task.due }.map(|due| due.day);
        let notes_length = notes_length(task).filter(|_| change.deed == TaskDeed::Add);
        let mut values = json!({
            "id": id, "list": change.list_name, "title": task.title, "due": due,
            "next_due": next_due, "notes_length": notes_length,
        });
        values.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
        Ok(Some((id, Observed { state: state.into(), values })))
    }
}

/// A server may change white space.
fn is_as_added(now: &Task, sent: &Task) -> bool {
    is_same_title(&now.title, &sent.title)
        && now.notes.split_whitespace().eq(sent.notes.split_whitespace())
        && (sent.due.is_none() || now.due.map(|due| due.day) == sent.due.map(|due| due.day))
}
