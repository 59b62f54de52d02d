//! Microsoft To Do. Its requests take no `$select`: the service answers 400 to one.

use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use serde_json::{Value, json};
use url::Url;

use super::zones;
use crate::adapters::cloud::{Api, Service, text_at};
use crate::confirm::Confirmed;
use crate::model::{Due, Errand, Task, TaskChange, TaskDeed};
use crate::shelves::calendar::Miss;
use crate::shelves::tasks::{
    At, Can, MAX_LISTS, MAX_TASKS, TaskList, TaskSource, change_of, notes_from_html,
};
use crate::shelves::{Fault, Haul};

pub struct ToDo(pub Arc<Api>);

impl ToDo {
    fn url(&self, list: &str, task: Option<&str>) -> Url {
        let segments: Vec<_> = ["todo", "lists", list, "tasks"].into_iter().chain(task).collect();
        self.0.url(Service::Graph, &segments)
    }
}

impl TaskSource for ToDo {
    fn lists(&self) -> BoxFuture<'_, Result<Vec<TaskList>, Fault>> {
        Box::pin(async {
            // On some accounts the plain listing leaves lists out. The first round of a delta does
            // not, but is promised only to those who may write.
            let urls = [&["todo", "lists", "delta"][..], &["todo", "lists"]]
                .map(|path| self.0.url(Service::Graph, path));
            let mut lists = Vec::new();
            // A delta may name one twice, or one that is gone.
            let mut add = |it: &_| lists.extend(list(it));
            let is_cut = self.0.collect_either(&urls, 2 * MAX_LISTS, &mut add).await?;
            lists.sort_by(|a, b| a.key.cmp(&b.key));
            lists.dedup_by(|a, b| a.key == b.key);
            lists.sort_by(|a, b| a.names.cmp(&b.names));
            Haul { is_cut: is_cut || lists.len() > MAX_LISTS, items: lists }.every_list()
        })
    }

    fn tasks<'a>(&'a self, at: At<'a>, done: bool) -> BoxFuture<'a, Result<Haul<Task>, Fault>> {
        Box::pin(async move {
            let (mut url, mut items) = (self.url(at.list, None), Vec::new());
            let is = if done { "eq" } else { "ne" };
            url.set_query(Some(&format!("$filter=status {is} 'completed'&$top=200")));
            let is_cut = self
                .0
                .collect(&url, "value", MAX_TASKS, &mut |it| items.extend(task(it, at.zone)))
                .await?;
            Ok(Haul { items, is_cut })
        })
    }

    fn task<'a>(&'a self, at: At<'a>, key: &'a str) -> BoxFuture<'a, Result<Option<Task>, Fault>> {
        Box::pin(async move {
            Ok(self.0.item(&self.url(at.list, Some(key))).await?.and_then(|it| task(&it, at.zone)))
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
    let kind = text_at(item, "/wellknownListName").unwrap_or_default();
    // Its tasks are mails: their subjects and text belong to the mail shelf, and its scopes.
    (kind != "flaggedEmails" && item.get("@removed").is_none()).then_some(TaskList {
        key: text_at(item, "/id")?,
        names: Vec::from_iter(text_at(item, "/displayName")),
        is_default: kind == "defaultList",
        can: Can::ALL,
    })
}

fn task(item: &Value, zone: &TimeZone) -> Option<Task> {
    let notes = text_at(item, "/body/content").unwrap_or_default();
    Some(Task {
        key: text_at(item, "/id")?,
        title: text_at(item, "/title").unwrap_or_default(),
        notes: match text_at(item, "/body/contentType").as_deref() {
            Some("html") => notes_from_html(&notes),
            _ => notes,
        },
        due: item.get("dueDateTime").and_then(|it| due_day(it, zone)).map(Due::on),
        done: text_at(item, "/status").as_deref() == Some("completed"),
        repeats: item.get("recurrence").is_some_and(Value::is_object),
        private: false,
        link: None,
    })
}

/// To Do keeps midnight in the zone where the day was chosen, and gives it in UTC without that zone.
/// If it is not the household's midnight, the nearest one in UTC is right from -11 to +12 hours.
fn due_day(due: &Value, zone: &TimeZone) -> Option<Date> {
    let time: DateTime = text_at(due, "/dateTime")?.parse().ok()?;
    if text_at(due, "/timeZone").is_some_and(|name| name != "UTC") {
        return Some(time.date());
    }
    let local = zone.to_datetime(Offset::UTC.to_timestamp(time).ok()?);
    Some(match local.time() == Time::midnight() {
        true => local.date(),
        false => time.saturating_add(SignedDuration::from_hours(12)).date(),
    })
}

/// Only what changes. To Do itself moves a repeating task on to its next date.
fn fields(change: &TaskChange) -> Value {
    let Task { title, notes, due, .. } = &change.task;
    match change.deed {
        TaskDeed::TickOff => json!({"status": "completed"}),
        TaskDeed::Reopen | TaskDeed::Remove => json!({"status": "notStarted"}),
        TaskDeed::Add => {
            let zone = change.zone.iana_name().unwrap_or("UTC");
            let due = due.map(|due| {
                let midnight = DateTime::from(due.day);
                let from = change.zone.to_timestamp(midnight).unwrap_or_default().as_second();
                json!({"dateTime": midnight, "timeZone": zones::supported(zone, from)})
            });
            let body =
                (!notes.is_empty()).then(|| json!({"content": notes, "contentType": "text"}));
            let all = [("title", Some(json!(title))), ("dueDateTime", due), ("body", body)];
            all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
        }
    }
}
