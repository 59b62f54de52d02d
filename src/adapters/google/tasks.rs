//! Google Tasks. Its API tells neither a task's time of day nor whether it repeats.

use std::sync::Arc;

use futures::future::{BoxFuture, try_join};
use serde_json::{Value, json};
use url::Url;

use crate::adapters::cloud::{Api, Service, text_at};
use crate::confirm::Confirmed;
use crate::model::{Due, Errand, Task, TaskChange, TaskDeed};
use crate::shelves::calendar::Miss;
use crate::shelves::tasks::{At, Can, MAX_LISTS, MAX_TASKS, TaskList, TaskSource, change_of};
use crate::shelves::{Fault, Haul};

pub struct GoogleTasks(pub Arc<Api>);

impl GoogleTasks {
    fn url(&self, list: &str, task: Option<&str>) -> Url {
        let segments: Vec<_> = ["lists", list, "tasks"].into_iter().chain(task).collect();
        self.0.url(Service::Tasks, &segments)
    }
}

impl TaskSource for GoogleTasks {
    fn lists(&self) -> BoxFuture<'_, Result<Vec<TaskList>, Fault>> {
        Box::pin(async {
            let (mut url, mut lists) =
                (self.0.url(Service::Tasks, &["users", "@me", "lists"]), Vec::new());
            url.set_query(Some("maxResults=100"));
            // No field marks the default list, and their order is not promised.
            let default = self.0.url(Service::Tasks, &["users", "@me", "lists", "@default"]);
            let mut take = |it: &Value| lists.extend(list(it));
            let listed = self.0.collect(&url, "items", MAX_LISTS, &mut take);
            let (is_cut, default) = try_join(listed, self.0.item(&default)).await?;
            let default = default.and_then(|it| text_at(&it, "/id"));
            lists.iter_mut().for_each(|it| it.is_default = Some(&it.key) == default.as_ref());
            Haul { items: lists, is_cut }.every_list()
        })
    }

    fn tasks<'a>(&'a self, at: At<'a>, done: bool) -> BoxFuture<'a, Result<Haul<Task>, Fault>> {
        Box::pin(async move {
            let (mut url, mut items) = (self.url(at.list, None), Vec::new());
            // What is ticked off in Google's own apps is hidden too.
            url.set_query(Some(&format!(
                "maxResults=100&showAssigned=true&showCompleted={done}&showHidden=true"
            )));
            let is_cut =
                self.0.collect(&url, "items", MAX_TASKS, &mut |it| items.extend(task(it))).await?;
            Ok(Haul { items, is_cut })
        })
    }

    fn task<'a>(&'a self, at: At<'a>, key: &'a str) -> BoxFuture<'a, Result<Option<Task>, Fault>> {
        Box::pin(async move {
            Ok(self.0.item(&self.url(at.list, Some(key))).await?.as_ref().and_then(task))
        })
    }

    fn apply(&self, write: Confirmed<Errand>) -> BoxFuture<'_, Result<Option<String>, Miss>> {
        Box::pin(async move {
            let change = change_of(&write)?;
            self.0.write_task(self.url(&change.list, None), &write, fields(change)).await
        })
    }
}

fn list(item: &Value) -> Option<TaskList> {
    let names = Vec::from_iter(text_at(item, "/title"));
    Some(TaskList { key: text_at(item, "/id")?, names, is_default: false, can: Can::ALL })
}

/// A deleted task can still be fetched.
fn task(item: &Value) -> Option<Task> {
    (item.get("deleted") != Some(&Value::Bool(true))).then_some(Task {
        key: text_at(item, "/id")?,
        title: text_at(item, "/title").unwrap_or_default(),
        notes: text_at(item, "/notes").unwrap_or_default(),
        // It looks like an instant, but only its date means anything.
        due: text_at(item, "/due").and_then(|due| due.get(..10)?.parse().ok()).map(Due::on),
        done: text_at(item, "/status").as_deref() == Some("completed"),
        repeats: false,
        private: false,
        link: text_at(item, "/webViewLink"),
    })
}

fn fields(change: &TaskChange) -> Value {
    let Task { title, notes, due, .. } = &change.task;
    match change.deed {
        TaskDeed::TickOff => json!({"status": "completed"}),
        TaskDeed::Reopen | TaskDeed::Remove => json!({"status": "needsAction", "completed": null}),
        TaskDeed::Add => {
            let due = due.map(|due| format!("{}T00:00:00.000Z", due.day));
            let notes = Some(notes.clone()).filter(|notes| !notes.is_empty());
            let all = [("title", Some(title.clone())), ("due", due), ("notes", notes)];
            all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
        }
    }
}
