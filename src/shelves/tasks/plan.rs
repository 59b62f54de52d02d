//! From what an agent asks to one exact change of one list.

use futures::future::join_all;
use jiff::Timestamp;

use super::lists::{self, Filter, OnList, Open, Reach};
use super::{At, Tasks};
use crate::access::Allowed;
use crate::model::{
    Candidate, Change, Code, Errand, Level, Observed, Realm, Realms, Refusal, Task, TaskChange,
    TaskDeed, text,
};
use crate::shelves::{Desk, Found};

#[derive(Clone, Copy)]
pub enum Aim<'a> {
    /// With its title, if that was given too.
    Id(&'a str, Option<&'a str>),
    /// With the name of its list.
    Title(&'a str, Option<&'a str>),
}

type Hit = (Open, Found<OnList>);

pub async fn add(
    desk: &Desk,
    (account, list): (Option<&str>, Option<&str>),
    task: Task,
) -> Result<Allowed<Errand>, Refusal> {
    let mut reach = Reach::of(desk.accounts(account, Level::Write)?).await?.narrowed(list)?;
    // The account that did not answer may hold the list that is meant.
    if list.is_none() && !reach.warnings.is_empty() {
        return Err(reach.unreached());
    }
    if list.is_none() {
        reach.lists.retain(|open| open.list.can.add && open.access.level == Level::Write);
    }
    if list.is_none()
        && reach.accounts() == 1
        && reach.lists.iter().any(|open| open.list.is_default)
    {
        reach.lists.retain(|open| open.list.is_default);
    }
    let open = match reach.lists.as_slice() {
        [only] => only,
        [] => {
            return Err(Refusal::new(Code::NotFound, "This agent has no list that it can add to."));
        }
        _ => {
            return Err(
                reach.offering(Code::Ambiguous, "Give list, and account if two share a name.")
            );
        }
    };
    let can = open.list.can;
    for (is_given, is_kept, what) in [
        (task.due.is_some(), can.keep_due, "due"),
        (!task.notes.is_empty(), can.keep_notes, "notes"),
    ] {
        if is_given && can.add && !is_kept {
            let message = format!(
                "{} cannot keep {what}. Leave it out, or put it in the title.",
                open.label()
            );
            return Err(Refusal::new(Code::Unsupported, message));
        }
    }
    let others = open.grant.read(At { list: &open.list.key, zone: &desk.zone }, false).await?.items;
    let has_twin = others.iter().any(|other| is_same_title(&other.title, &task.title));
    let target = text::one_line(&task.title);
    let today = desk.zone.to_datetime(Timestamp::now()).date();
    let is_past_on = task.due.is_some_and(|due| due.day < today).then_some(today);
    let change = change(desk, open, TaskDeed::Add, target, task);
    errand(open, TaskChange { has_twin, is_past_on, ..change }).await
}

/// Ticks a task off, or reopens it.
pub async fn mark(
    desk: &Desk,
    account: Option<&str>,
    aim: Aim<'_>,
    done: bool,
) -> Result<Allowed<Errand>, Refusal> {
    let (open, found) = match aim {
        Aim::Id(id, _) => by_id(desk, account, id, !done).await?,
        Aim::Title(title, list) => by_title(desk, (account, list), title, !done).await?,
    };
    let task = found.item.task;
    if let Aim::Id(_, Some(title)) = aim
        && !is_same_title(&task.title, title)
        && !has_words_of(&task.title, title)
    {
        let message =
            format!("This id is of {}. Give the id or the title.", text::quoted(&task.title));
        return Err(Refusal::invalid(message));
    }
    if task.done == done {
        let state = if done { "ticked off" } else { "open" };
        let (title, list) = (text::quoted(&task.title), open.label());
        return Err(Refusal::invalid(format!(
            "{title} on {list} is already {state}, so there is nothing to change."
        )));
    }
    let deed = if done { TaskDeed::TickOff } else { TaskDeed::Reopen };
    errand(&open, change(desk, &open, deed, found.id, task)).await
}

/// The inverse of a write, from what its receipt observed.
pub async fn undo(desk: &Desk, observed: &Observed) -> Result<Allowed<Errand>, Refusal> {
    let value = |name| observed.values.get(name).and_then(|it| it.as_str());
    let id = value("id").unwrap_or_default();
    match observed.state.as_str() {
        "added" => {
            let (open, Found { id, item: OnList { task, .. }, .. }) =
                by_id(desk, None, id, false).await?;
            let is_as_added = value("title") == Some(&task.title)
                && value("due") == task.due.map(|due| due.day.to_string()).as_deref()
                && observed.values.get("notes_length").and_then(|it| it.as_u64())
                    == notes_length(&task);
            if task.done || !is_as_added {
                let message =
                    "That task was ticked off or changed since it was added, so it stays.";
                return Err(Refusal::new(Code::Conflict, message));
            }
            errand(&open, change(desk, &open, TaskDeed::Remove, id, task)).await
        }
        "completed" if value("next_due").is_none() => {
            mark(desk, None, Aim::Id(id, None), false).await
        }
        "reopened" => mark(desk, None, Aim::Id(id, None), true).await,
        "completed" => Err(Refusal::new(
            Code::Unsupported,
            "That task repeats, and has moved on to its next date. Move it back in its own app.",
        )),
        _ => Err(Refusal::new(
            Code::Unsupported,
            "A removed task cannot be brought back. Add it again.",
        )),
    }
}

fn change(desk: &Desk, open: &Open, deed: TaskDeed, target: String, task: Task) -> TaskChange {
    TaskChange {
        deed,
        task,
        target,
        list: open.list.key.clone(),
        list_name: open.name(),
        account: open.grant.name().to_owned(),
        is_family: open.access.realm == Some(Realm::Family),
        zone: desk.zone.clone(),
        has_twin: false,
        is_past_on: None,
        next: None,
        upload: None,
    }
}

async fn errand(open: &Open, change: TaskChange) -> Result<Allowed<Errand>, Refusal> {
    let (can, what) = match change.deed {
        TaskDeed::Add => (open.list.can.add, "takes no new tasks"),
        TaskDeed::TickOff | TaskDeed::Reopen => (open.list.can.tick, "lets no task be changed"),
        TaskDeed::Remove => (open.list.can.remove, "lets no task be removed"),
    };
    if !can {
        return Err(Refusal::new(Code::Unsupported, format!("{} {what}.", open.label())));
    }
    let change = open.grant.account.link.read(|| open.grant.source.prepare(&change)).await?;
    let names: Vec<_> = open.list.names.iter().map(String::as_str).collect();
    open.grant.errand(&names, Realms::default(), Change::Task(Box::new(change)))
}

/// `done` is the state in which it is looked for first.
async fn by_id(desk: &Desk, account: Option<&str>, id: &str, done: bool) -> Result<Hit, Refusal> {
    let gone = || Refusal::new(Code::NotFound, "No task has this id. Use list_tasks to find it.");
    let mut grants = desk.accounts::<Tasks>(account, Level::Read)?;
    grants.retain(|grant| lists::is_id_of(&grant.account, id));
    let mut reach = Reach::of(grants).await?;
    reach.lists.retain(|open| open.may_hold(id));
    for done in [done, !done] {
        if let Some(hit) = all_in(desk, &mut reach, done).await.into_iter().find(|it| it.1.id == id)
        {
            return Ok(hit);
        }
    }
    Err(if reach.warnings.is_empty() { gone() } else { reach.unreached() })
}

/// The whole title in either state comes before part of one: with "milk" ticked off, asking for it
/// again must not tick off "oat milk".
async fn by_title(
    desk: &Desk,
    (account, list): (Option<&str>, Option<&str>),
    title: &str,
    done: bool,
) -> Result<Hit, Refusal> {
    let mut reach = Reach::of(desk.accounts(account, Level::Write)?).await?.narrowed(list)?;
    let is_whole = |hit: &Hit| is_same_title(&hit.1.item.task.title, title);
    let (mut hits, mut rest): (Vec<_>, Vec<_>) =
        all_in(desk, &mut reach, done).await.into_iter().partition(is_whole);
    if hits.is_empty() && reach.warnings.is_empty() {
        if let Some(other) = all_in(desk, &mut reach, !done).await.into_iter().find(is_whole) {
            return Ok(other);
        }
        rest.retain(|hit| has_words_of(&hit.1.item.task.title, title));
        hits = rest;
    }
    // Tasks that differ in nothing but their id are as good as each other.
    let outline = |(open, found): &Hit| {
        (open.label(), Task { key: String::new(), link: None, ..found.item.task.clone() })
    };
    if hits.iter().any(|hit| Some(outline(hit)) != hits.first().map(outline)) {
        let candidate = |(open, found): &Hit| {
            let Task { title, due, .. } = &found.item.task;
            let due = due.map(|due| format!(", due {}", due.day)).unwrap_or_default();
            let name = format!("{}{due}, on {}", text::quoted(title), open.label());
            Candidate { id: found.id.as_str().into(), name, area: None }
        };
        let message =
            format!("Several tasks fit {}. Ask which, and give its id.", text::quoted(title));
        let candidates = Some(hits.iter().take(10).map(candidate).collect());
        return Err(Refusal { candidates, ..Refusal::new(Code::Ambiguous, message) });
    }
    hits.into_iter().next().ok_or_else(|| match reach.warnings.is_empty() {
        true => {
            let message = format!("No task is called {}. Use list_tasks.", text::quoted(title));
            Refusal::new(Code::NotFound, message)
        }
        false => reach.unreached(),
    })
}

/// What could not be read is added to the warnings of `reach`.
async fn all_in(desk: &Desk, reach: &mut Reach, done: bool) -> Vec<Hit> {
    let (filter, mut hits) = (Filter { done, ..Filter::default() }, Vec::new());
    let results = join_all(reach.lists.iter().map(|open| open.find(&filter, &desk.zone))).await;
    for (open, result) in reach.lists.iter().zip(results) {
        match result {
            Ok(findings) => {
                hits.extend(findings.items.into_iter().map(|found| (open.clone(), found)));
                reach.warnings.extend(findings.warnings);
            }
            Err(refusal) => reach.warnings.push(refusal.message),
        }
    }
    reach.warnings.dedup();
    hits.sort_by(|a, b| a.1.place.cmp(&b.1.place));
    hits
}

/// A receipt keeps no notes. By this an undo sees that someone has written in them.
pub(super) fn notes_length(task: &Task) -> Option<u64> {
    Some(task.notes.chars().count() as u64).filter(|&length| length > 0)
}

/// Some lists capitalise what they are given.
pub fn is_same_title(a: &str, b: &str) -> bool {
    let folded = text::fold(a);
    a.trim() == b.trim() || !folded.is_empty() && folded == text::fold(b)
}

fn has_words_of(title: &str, typed: &str) -> bool {
    let (own, wanted) = (text::fold(title), text::bare(typed));
    !wanted.is_empty() && wanted.split(' ').all(|word| own.split(' ').any(|it| it == word))
}
