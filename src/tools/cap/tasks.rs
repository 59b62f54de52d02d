//! The `tasks` shelf: open tasks that are due before the window ends, or have no date. A briefing
//! leaves out the second kind.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde_json::json;

use super::item::{self, Item, Origin};
use super::problem::Problem;
use super::request::{Request, Shelf};
use super::search::{Scan, place};
use crate::model::Due;
use crate::shelves::tasks::{self, Filter, OnList, Tasks};
use crate::shelves::{Findings, Found, Grant};

pub async fn scan(
    grant: &Grant<Tasks>,
    zone: &TimeZone,
    request: &Request,
    after: Option<&[u8]>,
    scan: &mut Scan,
) -> Result<(), Problem> {
    let Findings { items, warnings } = read(grant, zone).await?;
    warnings.into_iter().for_each(|warning| scan.gap(warning));
    let is_briefing = request.is_briefing_at(after);
    let [_, until] = request.days(zone);
    let last = until.saturating_sub(SignedDuration::from_nanos(1)).date();
    let is_due = |due: Due| instant(due, zone).map_or(due.day <= last, |at| at < request.end.at);
    let is_in = |it: &&Found<OnList>| it.item.task.due.map_or(!is_briefing, is_due);
    let found = items.iter().filter(is_in);
    let placed = found.map(|it| (place(is_briefing.into(), it.place.as_bytes(), &it.id), it));
    scan.take(request, after, placed.collect(), |it| item(grant, it, zone));
    Ok(())
}

pub async fn get(grant: &Grant<Tasks>, zone: &TimeZone, id: &str) -> Result<Item, Problem> {
    let Findings { items, warnings } = read(grant, zone).await?;
    match items.iter().find(|it| it.id == id) {
        Some(found) => Ok(item(grant, found, zone)),
        None if warnings.is_empty() => Err(Problem::new("not_found", "No open task has this id.")),
        None => Err(Problem::unavailable(warnings.join(" "))),
    }
}

async fn read(grant: &Grant<Tasks>, zone: &TimeZone) -> Result<Findings<OnList>, Problem> {
    let found = tasks::of_account(grant, &Filter::default(), zone).await;
    found.map_err(|refusal| Problem::of(&grant.account, refusal))
}

fn item(grant: &Grant<Tasks>, found: &Found<OnList>, zone: &TimeZone) -> Item {
    let OnList { list, task } = &found.item;
    let origin = Origin::of(&grant.account, found.id.clone(), task.link.clone());
    let preview = format!("List: {list}. {}", task.notes);
    let mut item = Item::new(Shelf::Tasks, origin, &task.title, preview.trim_end(), task.private);
    if let Some(due) = task.due {
        let at = instant(due, zone);
        item.end_time = Some(at.map_or(due.day.to_string(), |at| item::time(at, zone)));
        item.all_day = at.is_none();
    }
    item.with_revision(found.id.clone(), json!(task.due))
}

fn instant(due: Due, zone: &TimeZone) -> Option<Timestamp> {
    zone.to_timestamp(due.day.to_datetime(due.time?)).ok()
}
