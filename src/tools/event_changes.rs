//! The tools that propose a change to a calendar.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;

use super::changes::Repeatable;
use super::{Arguments, Kind, Tool, arguments, schema};
use crate::access::{Allowed, Need};
use crate::model::{Errand, Extent, Guest, Level, Refusal, Shelf, text};
use crate::shelves::Desk;
use crate::shelves::calendar::{self, Request, Timing, ical::Changes};

const NEED: Need = Need::Shelf(Shelf::Calendar, Level::Write);

pub(super) static CREATE: Tool = Tool {
    name: "create_event",
    summary: "Add a calendar event. A person must approve.",
    needs: NEED,
    schema: LazyLock::new(schema::of::<Repeatable<Create>>),
    example: r#"{"title": "Dentist", "start": "2027-03-16T09:30", "end": "2027-03-16T10:00"}"#,
    kind: Kind::Errand(|desk, arguments| Box::pin(create(desk, arguments))),
};

pub(super) static UPDATE: Tool = Tool {
    name: "update_event",
    summary: "Change an event. Give only what changes; a new start keeps the length. \
              A person must approve.",
    needs: NEED,
    schema: LazyLock::new(|| {
        schema::terse::<Repeatable<Update>>(&["again", "applies_to", "attendees", "clear", "start"])
    }),
    example: r#"{"id": "q0Zr8Kx1bT5mWc3uYh7A", "start": "2027-03-17T16:00", "applies_to": "following"}"#,
    kind: Kind::Errand(|desk, arguments| Box::pin(update(desk, arguments))),
};

pub(super) static DELETE: Tool = Tool {
    name: "delete_event",
    summary: "Delete an event. A person must approve.",
    needs: NEED,
    schema: LazyLock::new(schema::of::<Repeatable<Aim>>),
    example: r#"{"id": "q0Zr8Kx1bT5mWc3uYh7A", "applies_to": "this"}"#,
    kind: Kind::Errand(|desk, arguments| Box::pin(delete(desk, arguments))),
};

#[derive(Deserialize, JsonSchema)]
struct Create {
    /// If there are several
    account: Option<String>,
    calendar: Option<String>,
    #[schemars(length(max = 500))]
    title: String,
    /// 2027-03-14T09:30 (local, or add [Asia/Tokyo]), or a date for all day
    start: String,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Deserialize, JsonSchema)]
struct Update {
    #[serde(flatten)]
    aim: Aim,
    #[schemars(length(max = 500))]
    title: Option<String>,
    /// Of this occurrence; the others move as far
    start: Option<String>,
    #[serde(flatten)]
    fields: Fields,
    #[schemars(length(max = 50))]
    #[serde(default)]
    remove_attendees: Vec<String>,
    /// Any of location, notes, recurrence
    #[serde(default)]
    clear: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Aim {
    id: String,
    /// For a recurring event. Default: this
    applies_to: Option<AppliesTo>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum AppliesTo {
    This,
    Following,
    All,
}

#[derive(Deserialize, JsonSchema)]
struct Fields {
    /// Exclusive, also for all-day events
    end: Option<String>,
    all_day: Option<bool>,
    #[schemars(length(max = 500))]
    location: Option<String>,
    #[schemars(length(max = 10_000))]
    notes: Option<String>,
    /// Mail addresses to add; they may be mailed
    #[schemars(length(max = 50))]
    #[serde(default)]
    attendees: Vec<String>,
    /// An RRULE, such as FREQ=WEEKLY;BYDAY=MO;COUNT=10
    recurrence: Option<String>,
    /// Add a reminder this long before
    #[schemars(range(min = 0, max = 40_320))]
    reminder_minutes: Option<u32>,
    /// It does not make anyone busy
    free: Option<bool>,
}

impl Aim {
    fn extent(&self) -> Extent {
        match self.applies_to {
            None | Some(AppliesTo::This) => Extent::One,
            Some(AppliesTo::Following) => Extent::Following,
            Some(AppliesTo::All) => Extent::Series,
        }
    }
}

impl Fields {
    fn request(
        self,
        desk: &Desk,
        title: Option<String>,
        start: Option<String>,
    ) -> Result<Request, Refusal> {
        let times = (start.as_deref(), self.end.as_deref());
        let line = |raw: String| text::one_line(&raw).trim().to_owned();
        let lines = |raw: String| raw.trim().replace("\r\n", "\n").replace('\r', "\n");
        let title = title.map(line);
        if title.as_ref().is_some_and(String::is_empty) {
            return Err(Refusal::invalid("title has no visible text."));
        }
        let rule = self.recurrence.map(|typed| match typed.to_uppercase() {
            word if ["DAILY", "WEEKLY", "MONTHLY", "YEARLY"].contains(&&*word) => {
                format!("FREQ={word}")
            }
            rule => rule.strip_prefix("RRULE:").unwrap_or(&rule).to_owned(),
        });
        let changes = Changes {
            title,
            location: self.location.map(line),
            notes: self.notes.map(lines),
            rule,
            free: self.free,
            reminder: self.reminder_minutes,
            invite: guests(&self.attendees)?,
            ..Changes::default()
        };
        Ok(Request { changes, timing: Timing::parse(times, self.all_day, &desk.zone)? })
    }
}

/// Each is "a@x", "Name <a@x>", or several plain addresses or contacts with commas.
fn guests(typed: &[String]) -> Result<Vec<Guest>, Refusal> {
    let guest = |(name, address): (&str, &str)| {
        let address = address.trim().trim_start_matches("mailto:");
        let is_plain = |part: &str| {
            !part.is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || ".-_+'=".contains(c))
        };
        // Without an @ it may be a contact, which depends on the calendar's realm.
        let fits = |(user, host)| is_plain(user) && is_plain(host);
        if name.contains('@') || !address.split_once('@').map_or(name.is_empty(), fits) {
            let typed = text::quoted(format!("{name} {address}").trim());
            return Err(Refusal::invalid(format!("{typed} is not one attendee's mail address.")));
        }
        // A name would go out in the invitation, and the preview shows only addresses.
        Ok(Guest { name: None, address: address.into(), reply: None })
    };
    let parts = typed.iter().flat_map(|item| {
        match item.strip_suffix('>').and_then(|it| it.rsplit_once('<')) {
            Some(named) => vec![named],
            None => item.split([',', ';']).map(|address| ("", address)).collect(),
        }
    });
    parts.map(guest).collect()
}

async fn create(desk: Desk, arguments: Arguments) -> Result<Allowed<Errand>, Refusal> {
    let Create { account, calendar, title, start, fields } = arguments::parse(arguments)?;
    let request = fields.request(&desk, Some(title), Some(start))?;
    calendar::create(&desk, (account.as_deref(), calendar.as_deref()), request).await
}

async fn update(desk: Desk, arguments: Arguments) -> Result<Allowed<Errand>, Refusal> {
    let Update { aim, title, start, fields, remove_attendees, clear } =
        arguments::parse(arguments)?;
    let mut request = fields.request(&desk, title, start)?;
    let changes = &mut request.changes;
    changes.uninvite = guests(&remove_attendees)?.into_iter().map(|guest| guest.address).collect();
    for name in clear {
        let field = match name.to_lowercase().as_str() {
            "location" => &mut changes.location,
            "notes" => &mut changes.notes,
            "recurrence" => &mut changes.rule,
            _ => return Err(Refusal::invalid("clear takes location, notes and recurrence.")),
        };
        if field.replace(String::new()).is_some_and(|given| !given.is_empty()) {
            return Err(Refusal::invalid(format!("{name} is both given and cleared.")));
        }
    }
    calendar::update(&desk, &aim.id, aim.extent(), request).await
}

async fn delete(desk: Desk, arguments: Arguments) -> Result<Allowed<Errand>, Refusal> {
    let aim: Aim = arguments::parse(arguments)?;
    calendar::delete(&desk, &aim.id, aim.extent()).await
}
