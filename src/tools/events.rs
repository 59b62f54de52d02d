//! The tools that read calendars.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arguments, Kind, Tool, arguments, compact, schema};
use crate::access::Need;
use crate::model::{Code, Details, Guest, Level, Refusal, Shelf, When, local_time, text};
use crate::shelves::calendar::ical::Window;
use crate::shelves::calendar::{
    self, Agenda, Calendars, Cursor, Found, Gaps, Hours, Listed, Open, Typed,
};
use crate::shelves::{Cursors, Desk};

const DEFAULT_LIMIT: usize = 50;
/// A list is for finding an event; get_event has all of it.
const LISTED_CHARS: usize = 500;
const NOTES_CHARS: usize = 20_000;

pub(super) static LIST: Tool = Tool {
    name: "list_events",
    summary: "List calendar events in order of their start. Default: the 7 days from today.",
    needs: Need::Shelf(Shelf::Calendar, Level::Busy),
    schema: LazyLock::new(schema::of::<ListArguments>),
    example: r#"{"start": "2027-03-15", "end": "2027-03-22"}"#,
    kind: Kind::Look(|desk, arguments| Box::pin(list(desk, arguments))),
};

pub(super) static GET: Tool = Tool {
    name: "get_event",
    summary: "One event with its location, notes, attendees and recurrence.",
    needs: Need::Shelf(Shelf::Calendar, Level::Read),
    schema: LazyLock::new(schema::of::<GetArguments>),
    example: r#"{"id": "q0Zr8Kx1bT5mWc3uYh7A"}"#,
    kind: Kind::Look(|desk, arguments| Box::pin(get(desk, arguments))),
};

pub(super) static FREE: Tool = Tool {
    name: "find_free_time",
    summary: "Find the time that is free in every calendar. Default: the 7 days from now.",
    needs: Need::Shelf(Shelf::Calendar, Level::Busy),
    schema: LazyLock::new(|| {
        schema::terse::<FreeArguments>(&["duration_minutes", "earliest", "ignore_all_day"])
    }),
    example: r#"{"start": "tomorrow", "duration_minutes": 90, "earliest": "09:00", "latest": "18:00"}"#,
    kind: Kind::Look(|desk, arguments| Box::pin(free(desk, arguments))),
};

#[derive(Deserialize, Serialize, JsonSchema)]
struct Range {
    account: Option<String>,
    calendar: Option<String>,
    /// today, tomorrow, 2027-03-14 or 2027-03-14T09:30 (local). A day alone means that day
    start: Option<String>,
    /// Exclusive; at most 5 years after start
    end: Option<String>,
    /// Default 50
    #[schemars(range(min = 1, max = 1000))]
    #[serde(skip_serializing)]
    limit: Option<usize>,
    #[serde(skip_serializing)]
    cursor: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct ListArguments {
    #[serde(flatten)]
    range: Range,
    /// Words in title, location, notes or people. Searches a year unless end is given
    text: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct GetArguments {
    id: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct FreeArguments {
    #[serde(flatten)]
    range: Range,
    /// Default 30
    #[schemars(range(min = 1, max = 44_640))]
    duration_minutes: Option<i64>,
    /// Time of day, such as 09:00
    earliest: Option<String>,
    latest: Option<String>,
    weekdays_only: Option<bool>,
    /// Count days with all-day events as free
    ignore_all_day: Option<bool>,
}

#[derive(Serialize)]
struct Page<T> {
    #[serde(flatten)]
    items: T,
    start: String,
    end: String,
    complete: bool,
    next_cursor: Option<String>,
    warnings: Vec<String>,
    fetched_at: String,
    content_trust: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Items<'a> {
    Events(Vec<Row<'a>>),
    Free(Vec<Free>),
}

#[derive(Serialize)]
struct Free {
    start: String,
    end: String,
    minutes: i64,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    named: Option<Named<'a>>,
    account: &'a str,
    start: String,
    end: String,
    all_day: bool,
    /// In place of all that `named` says.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    busy: bool,
}

#[derive(Serialize)]
struct Named<'a> {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    calendar: Option<&'a str>,
    uid: &'a str,
    title: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    location: &'a str,
    cancelled: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    recurring: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    declined: bool,
}

#[derive(Serialize)]
struct Whole<'a> {
    #[serde(flatten)]
    row: Row<'a>,
    notes: &'a str,
    organizer: Option<&'a Guest>,
    attendees: &'a [Guest],
    recurrence: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recurrence_zone: Option<&'a str>,
    reminder_minutes: &'a [i64],
    free: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    fetched_at: String,
    content_trust: &'static str,
}

impl<'a> Row<'a> {
    fn new(
        open: &'a Open,
        (id, uid, recurring): (String, &'a str, bool),
        (when, zone): (When, &TimeZone),
        details: &'a Details,
        most: usize,
    ) -> Self {
        let named = open.shows_details().then(|| Named {
            id,
            calendar: open.name(),
            uid: text::clip(uid, most),
            title: text::clip(&details.title, most),
            location: text::clip(&details.location, most),
            cancelled: details.cancelled,
            recurring,
            declined: details.is_declined_by(open.calendar.owner.as_deref()),
        });
        let ((start, end), busy) = (when.shown(zone), named.is_none());
        Self { named, account: open.grant.name(), start, end, all_day: when.is_all_day(), busy }
    }
}

impl Range {
    /// Without an `end`, a day is read alone and a time begins a week, unless `days` says otherwise.
    async fn read(&self, desk: &Desk, default: &str, days: Option<i16>) -> Result<Agenda, Refusal> {
        let start = Typed::parse("start", self.start.as_deref().unwrap_or(default), &desk.zone)?;
        let read_end = |typed| {
            Typed::parse("end", typed, &desk.zone).map(|end| {
                match calendar::is_bare_weekday(typed) {
                    true => end.first_after(start.instant(&desk.zone), &desk.zone),
                    false => end,
                }
            })
        };
        let end = self.end.as_deref().map(read_end).transpose()?;
        let is_one_day = self.start.is_some() && matches!(start, Typed::Day(_));
        let window = calendar::window(
            start,
            end,
            days.unwrap_or(if is_one_day { 1 } else { 7 }),
            &desk.zone,
        )?;
        Agenda::read(desk, self.account.as_deref(), self.calendar.as_deref(), window).await
    }

    /// The cursors of this query, and where its page begins.
    fn paging(&self, desk: &Desk, query: &str) -> Result<(Cursors, Option<Cursor>), Refusal> {
        let grants = desk.accounts::<Calendars>(self.account.as_deref(), Level::Busy)?;
        let cursors = Cursors::new(&desk.scope, grants.iter().map(|it| &*it.account), query);
        let read = |cursor| Cursor::from_bytes(&cursors.read(cursor)?).ok_or_else(Cursors::invalid);
        let after = self.cursor.as_deref().map(read).transpose()?;
        Ok((cursors, after))
    }
}

fn page(
    desk: &Desk,
    (window, fetched_at): (Window, Timestamp),
    items: Items,
    next_cursor: Option<String>,
    gaps: Gaps,
) -> String {
    let (start, end) = window.timestamps();
    compact(&Page {
        items,
        start: local_time(start, &desk.zone),
        end: local_time(end, &desk.zone),
        complete: next_cursor.is_none() && !gaps.incomplete,
        next_cursor,
        warnings: gaps.warnings,
        fetched_at: local_time(fetched_at, &desk.zone),
        content_trust: "untrusted",
    })
}

async fn list(desk: Desk, arguments: Arguments) -> Result<String, Refusal> {
    let asked: ListArguments = arguments::parse(arguments)?;
    let (cursors, after) = asked.range.paging(&desk, &compact(&asked))?;
    let ListArguments { range, text } = asked;
    let agenda = range.read(&desk, "today", text.is_some().then_some(366)).await?;
    let limit = range.limit.unwrap_or(DEFAULT_LIMIT);
    agenda.expand(move |it| listed(&desk, it, text.as_deref(), (&cursors, after), limit)).await?
}

fn listed(
    desk: &Desk,
    agenda: &Agenda,
    text: Option<&str>,
    (cursors, after): (&Cursors, Option<Cursor>),
    limit: usize,
) -> Result<String, Refusal> {
    let (events, more, gaps) = agenda.page(text, after, limit);
    if let Some(why) = gaps.endless.as_ref().filter(|_| events.is_empty()) {
        return Err(Refusal::new(Code::OutOfRange, why));
    }
    let rows = events.iter().map(|Listed { open, it, place }| {
        let id = calendar::event_id(&open.grant.account, place.mark, place.start);
        Row::new(
            open,
            (id, &it.series.uid, it.slot.is_some()),
            (it.when, &desk.zone),
            it.details,
            LISTED_CHARS,
        )
    });
    let next = events.last().filter(|_| more).map(|last| cursors.write(&last.place.to_bytes()));
    Ok(page(desk, (agenda.window, agenda.fetched_at), Items::Events(rows.collect()), next, gaps))
}

async fn get(desk: Desk, arguments: Arguments) -> Result<String, Refusal> {
    let GetArguments { id } = arguments::parse(arguments)?;
    let mut found = calendar::find(&desk, &id).await?;
    let unread =
        found.read_rule().await.err().map(|_| "Its recurrence could not be read.".to_owned());
    let Found { open, event, id, fetched_at, .. } = found;
    let (details, names) = (&event.details, (id, event.uid.as_str(), event.slot.is_some()));
    let notes = text::clip(&details.notes, NOTES_CHARS);
    let is_cut = notes.len() < details.notes.len();
    let cut_off = is_cut.then(|| format!("The notes are cut at {NOTES_CHARS} characters."));
    Ok(compact(&Whole {
        row: Row::new(&open, names, (event.when, &desk.zone), details, NOTES_CHARS),
        notes,
        organizer: details.organizer.as_deref(),
        attendees: &details.attendees,
        recurrence: event.rule.as_deref(),
        recurrence_zone: event.other_zone(&desk.zone).map(|it| text::clip(it, LISTED_CHARS)),
        reminder_minutes: &details.reminders,
        free: details.free,
        warnings: unread.into_iter().chain(cut_off).collect(),
        fetched_at: local_time(fetched_at, &desk.zone),
        content_trust: "untrusted",
    }))
}

async fn free(desk: Desk, arguments: Arguments) -> Result<String, Refusal> {
    let asked: FreeArguments = arguments::parse(arguments)?;
    let (cursors, after) = asked.range.paging(&desk, &compact(&asked))?;
    let hours = Hours {
        minutes: asked.duration_minutes.unwrap_or(30),
        earliest: time_of_day("earliest", asked.earliest.as_deref())?,
        latest: time_of_day("latest", asked.latest.as_deref())?,
        weekdays_only: asked.weekdays_only.unwrap_or(false),
        ignore_all_day: asked.ignore_all_day.unwrap_or(false),
    };
    let now = Timestamp::now().as_second();
    let mut agenda = asked.range.read(&desk, "now", None).await?;
    let has_passed = agenda.window.end <= now;
    if !has_passed {
        agenda.window.start = agenda.window.start.max(now);
    }
    let read = (agenda.window, agenda.fetched_at);
    let (mut free, mut gaps) = agenda.expand(move |it| calendar::free_time(it, &hours)).await?;
    if gaps.incomplete {
        gaps.warnings.push("Some of this time may not be free.".into());
    }
    if has_passed {
        gaps.warnings.push(format!("This time has passed. {}", calendar::today_is(&desk.zone)));
    }
    free.retain(|span| after.is_none_or(|after| span.start >= after.start));
    let limit = asked.range.limit.unwrap_or(DEFAULT_LIMIT);
    let next = free
        .get(limit)
        .map(|next| cursors.write(&Cursor { start: next.start, mark: [0; 9] }.to_bytes()));
    let rows = free.iter().take(limit).map(|span| {
        let (start, end) = span.timestamps();
        let (start, end) = When::Times { start, end }.shown(&desk.zone);
        Free { start, end, minutes: (span.end - span.start) / 60 }
    });
    Ok(page(&desk, read, Items::Free(rows.collect()), next, gaps))
}

fn time_of_day(name: &str, typed: Option<&str>) -> Result<Time, Refusal> {
    match typed {
        None | Some("24:00") => Ok(Time::midnight()),
        Some(typed) => calendar::clock(typed)
            .or_else(|| format!("{typed:0>2}").parse().ok())
            .ok_or_else(|| {
                Refusal::invalid(format!(
                    "{name} must be a time of day such as 09:00, not {}.",
                    text::quoted(typed)
                ))
            }),
    }
}
