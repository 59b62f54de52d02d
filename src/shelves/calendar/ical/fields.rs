//! The properties of one VEVENT that people see: reading them, and changing only those asked for.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::lines::{Component, Item, Line};
use super::stamp::{self, Clock, Stamp};
use crate::model::{Details, Guest, Provenance, When};

const OUTLOOK_STATUS: [&str; 3] = [
    "X-MICROSOFT-CDO-BUSYSTATUS",
    "X-MICROSOFT-CDO-INTENDEDSTATUS",
    "X-MICROSOFT-MSNCALENDAR-BUSYSTATUS",
];
const OUTLOOK_ALL_DAY: [&str; 2] =
    ["X-MICROSOFT-CDO-ALLDAYEVENT", "X-MICROSOFT-MSNCALENDAR-ALLDAYEVENT"];

/// What is to change. `None` leaves a field as it is, and empty text removes it.
#[derive(Clone, Default)]
pub struct Changes {
    pub title: Option<String>,
    pub location: Option<String>,
    pub notes: Option<String>,
    pub when: Option<When>,
    /// The zone that a series is to repeat in from `when` on.
    pub zone: Option<TimeZone>,
    pub rule: Option<String>,
    pub free: Option<bool>,
    /// Minutes before the start of a reminder to add.
    pub reminder: Option<u32>,
    pub invite: Vec<Guest>,
    pub uninvite: Vec<String>,
}

/// Who writes, where and when.
pub struct Author<'a> {
    pub address: Option<&'a str>,
    pub zone: &'a TimeZone,
    pub now: Timestamp,
    /// For a new event, or the second half of a series that is split.
    pub new_uid: &'a str,
}

pub(super) fn details(event: &Component) -> Details {
    let reminder = |alarm: &Component| {
        let trigger = alarm.first("TRIGGER").filter(|it| !it.parameter_is("RELATED", "END"));
        stamp::duration(trigger?.value())
    };
    Details {
        title: event.text("SUMMARY"),
        location: event.text("LOCATION"),
        notes: event.text("DESCRIPTION"),
        organizer: event.first("ORGANIZER").map(|line| Box::new(guest(line))),
        attendees: event.all("ATTENDEE").map(guest).collect(),
        reminders: event.children().filter_map(reminder).map(|seconds| -seconds / 60).collect(),
        cancelled: event.says("STATUS", "CANCELLED"),
        free: event.says("TRANSP", "TRANSPARENT"),
        private: is_private(event),
    }
}

pub(super) fn is_private(part: &Component) -> bool {
    part.says("CLASS", "PRIVATE") || part.says("CLASS", "CONFIDENTIAL")
}

/// The reverse of [`details`].
pub(super) fn describe(event: &mut Component, details: &Details) {
    let texts = [
        ("SUMMARY", &details.title),
        ("LOCATION", &details.location),
        ("DESCRIPTION", &details.notes),
    ];
    for (name, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
        event.add(Line::with_text(name, text));
    }
    details.organizer.iter().for_each(|it| event.add(person("ORGANIZER", it)));
    for guest in &details.attendees {
        let reply = guest.reply.as_deref().unwrap_or_default().to_ascii_uppercase();
        let is_word =
            !reply.is_empty() && reply.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
        let head = if is_word { format!("ATTENDEE;PARTSTAT={reply}") } else { "ATTENDEE".into() };
        event.add(person(&head, guest));
    }
    let flags = [
        (details.cancelled, "STATUS", "CANCELLED"),
        (details.free, "TRANSP", "TRANSPARENT"),
        (details.private, "CLASS", "PRIVATE"),
    ];
    flags.iter().filter(|it| it.0).for_each(|(_, name, value)| event.add(Line::new(name, value)));
    event.items.extend(details.reminders.iter().copied().map(alarm));
}

fn person(head: &str, guest: &Guest) -> Line {
    let name = guest
        .name
        .as_ref()
        .map(|it| format!(";CN=\"{}\"", it.replace('^', "^^").replace('"', "^'")));
    Line::new(&format!("{head}{}", name.unwrap_or_default()), &format!("mailto:{}", guest.address))
}

fn alarm(minutes_before: i64) -> Item {
    let trigger = format!(
        "{}PT{}M",
        if minutes_before < 0 { "" } else { "-" },
        minutes_before.unsigned_abs()
    );
    let lines = [("ACTION", "DISPLAY"), ("DESCRIPTION", "Reminder"), ("TRIGGER", &trigger)];
    Item::Child(Component::new("VALARM", lines.map(|(name, value)| Line::new(name, value))))
}

pub(super) fn provenance(event: &Component) -> Provenance {
    let link = event.first("URL").map(|line| line.value().trim());
    let modified = event.first("LAST-MODIFIED");
    let modified = modified.and_then(|line| Stamp::parse(line.value(), || Clock::Utc));
    Provenance {
        id: None,
        link: link
            .filter(|it| it.starts_with("https://") || it.starts_with("http://"))
            .map(Into::into),
        modified: modified.map(|it| stamp::timestamp(it.wall)),
    }
}

fn guest(line: &Line) -> Guest {
    let value = line.value().trim();
    let address = match value.split_once(':') {
        Some((scheme, address)) if scheme.eq_ignore_ascii_case("mailto") => address,
        // iCloud names its own users by a path or a URN.
        _ => line.parameter("EMAIL").unwrap_or(value),
    };
    let name = line.parameter("CN").filter(|name| !name.is_empty());
    Guest {
        name: name.map(|name| name.replace("^'", "\"").replace("^^", "^")),
        address: address.to_owned(),
        reply: line.parameter("PARTSTAT").map(str::to_ascii_lowercase),
    }
}

impl Changes {
    /// For a source that takes fields in place of text.
    pub fn applied_to(&self, old: &Details) -> Details {
        let text = |new: &Option<String>, old: &String| new.as_ref().unwrap_or(old).clone();
        Details {
            title: text(&self.title, &old.title),
            location: text(&self.location, &old.location),
            notes: text(&self.notes, &old.notes),
            ..old.clone()
        }
    }

    /// Without the fields in which an exception to a series already differs from the series.
    pub(super) fn inherited(&self, series: &Details, exception: &Details) -> Self {
        Self {
            title: self.title.clone().filter(|_| series.title == exception.title),
            location: self.location.clone().filter(|_| series.location == exception.location),
            notes: self.notes.clone().filter(|_| series.notes == exception.notes),
            free: self.free.filter(|_| series.free == exception.free),
            ..self.clone()
        }
    }

    /// Everything but the times and the rule.
    pub(super) fn write(&self, event: &mut Component, author: &Author) {
        let texts =
            [("SUMMARY", &self.title), ("LOCATION", &self.location), ("DESCRIPTION", &self.notes)];
        for (name, new) in texts {
            let Some(new) = new.as_ref().filter(|new| **new != event.text(name)) else { continue };
            // Apple and Outlook show these copies in place of the field.
            match name {
                "LOCATION" => {
                    ["X-APPLE-STRUCTURED-LOCATION", "GEO"].iter().for_each(|it| event.remove(it))
                }
                "DESCRIPTION" => event.remove("X-ALT-DESC"),
                _ => {}
            }
            if new.is_empty() { event.remove(name) } else { event.set(Line::with_text(name, new)) }
        }
        if let Some(free) = self.free {
            // Outlook goes by these before TRANSP.
            for name in OUTLOOK_STATUS {
                event.rewrite(name, |line| {
                    (line.text().eq_ignore_ascii_case("FREE") == free).then_some(line)
                });
            }
            event.set(Line::new("TRANSP", if free { "TRANSPARENT" } else { "OPAQUE" }));
        }
        let is = |line: &Line, address: &str| guest(line).address.eq_ignore_ascii_case(address);
        event.rewrite("ATTENDEE", |line| {
            (!self.uninvite.iter().any(|it| is(&line, it))).then_some(line)
        });
        for guest in &self.invite {
            if event.all("ATTENDEE").any(|line| is(line, &guest.address)) {
                continue;
            }
            if let (None, Some(own)) = (event.first("ORGANIZER"), author.address) {
                event.add(Line::new("ORGANIZER", &format!("mailto:{own}")));
            }
            event.add(person("ATTENDEE;PARTSTAT=NEEDS-ACTION;RSVP=TRUE", guest));
        }
        if let Some(minutes) =
            self.reminder.filter(|it| !details(event).reminders.contains(&i64::from(*it)))
        {
            event.items.push(alarm(minutes.into()));
        }
    }
}

/// Outlook's word on whether it lasts all day stays only if it still holds.
pub(super) fn set_times(event: &mut Component, clock: &Clock, start: i64, end: i64) {
    event.set(clock.line("DTSTART", start));
    event.remove("DURATION");
    if end > start {
        event.set(clock.line("DTEND", end))
    } else {
        event.remove("DTEND")
    }
    let is_whole_days = [start, end] == [start, end].map(stamp::midnight);
    for name in OUTLOOK_ALL_DAY {
        let holds = if event.says(name, "TRUE") { is_whole_days } else { !clock.is_date() };
        if !holds {
            event.remove(name);
        }
    }
}

/// Marks a new version, so that other programs take it over the one that they have.
pub(super) fn revise(event: &mut Component, author: &Author) {
    let sequence = match event.first("DTSTAMP").or(event.first("SEQUENCE")) {
        Some(_) => event.text("SEQUENCE").trim().parse::<u32>().unwrap_or(0).saturating_add(1),
        None => 0,
    };
    event.set(Line::new("SEQUENCE", &sequence.to_string()));
    for name in ["DTSTAMP", "LAST-MODIFIED"] {
        event.set(Clock::Utc.line(name, author.now.as_second()));
    }
}
