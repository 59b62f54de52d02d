//! A write to a calendar, and that write in words.

use jiff::{civil::Date, tz::TimeZone};
use serde::Serialize;

use super::errand::in_the_past;
use super::{Deed, Described, Event, Extent, Gist, Preview, Shelf, When, text};

const CLASHES_NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EventChange {
    pub id: String,
    /// The key that the source knows the calendar by.
    pub calendar: String,
    /// The calendar as people know it.
    pub label: String,
    #[serde(skip)]
    pub zone: TimeZone,
    pub extent: Extent,
    /// `None` for a new event.
    pub before: Option<Event>,
    /// `None` for a deletion. It is read from the text that will be uploaded.
    pub after: Option<Event>,
    /// The rule before and after, in words.
    pub repeats: (Option<String>, Option<String>),
    /// Where more than one occurrence is meant. The named one may have a title of its own.
    pub series_title: Option<String>,
    /// The day of the proposal, if it gives the event a start that has passed.
    pub is_past_on: Option<Date>,
    pub clashes: Vec<Clash>,
    pub mailed: Vec<String>,
    /// Whole sentences.
    pub cautions: Vec<String>,
    /// In order. None for a source that takes fields in place of text.
    pub uploads: Vec<Upload>,
    /// The resources that the uploads replace, each with its text. An undo puts these back.
    #[serde(skip)]
    pub originals: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Clash {
    /// `None` if only the time may be known.
    pub title: Option<String>,
    pub when: When,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Upload {
    pub resource: String,
    /// The version that it must still have. `None` if it must not exist yet.
    pub version: Option<String>,
    /// `None` removes it.
    pub text: Option<String>,
}

impl EventChange {
    pub fn deed(&self) -> Deed {
        match (&self.before, &self.after) {
            (None, _) => Deed::Create,
            (_, None) => Deed::Delete,
            _ => Deed::Update,
        }
    }

    /// Of what is added, changed or deleted, as it was called before.
    fn title(&self) -> &str {
        let own = self.before.as_ref().or(self.after.as_ref()).map(|it| &it.details.title);
        self.series_title.as_ref().or(own).map_or("", |title| title)
    }

    /// Whether both need the same version of a series, and are for different occurrences. Two for
    /// the same occurrence, or both for many, are a proposal and its correction.
    pub fn is_elsewhere_in(&self, other: &Self) -> bool {
        let slot = |it: &Self| it.before.as_ref()?.slot;
        let version = |it: &Self| it.uploads.iter().find_map(|upload| upload.version.clone());
        slot(self).zip(slot(other)).is_some_and(|(a, b)| a != b)
            && [self.extent, other.extent].contains(&Extent::One)
            && (self.alters(), version(self)) == (other.alters(), version(other))
    }

    fn headline(&self) -> String {
        let title = text::quoted(self.title());
        let it = match self.extent {
            _ if self.before.as_ref().is_none_or(|event| event.slot.is_none()) => title,
            Extent::One => format!("this one occurrence of {title}"),
            Extent::Following => format!("this and all later occurrences of {title}"),
            Extent::Series => format!("every occurrence of {title}, past ones too,"),
        };
        let deed = match self.deed() {
            Deed::Create => format!("Add {it} to {}.", self.label),
            Deed::Update => format!("Change {it} in {}.", self.label),
            Deed::Delete => format!("Delete {it} from {}.", self.label),
        };
        match self.mailed.is_empty() {
            true => deed,
            false => format!("This may mail {}. {deed}", text::listed(&self.mailed)),
        }
    }

    /// What an event has beside its title and time, with empty text for what it lacks.
    fn facts(event: &Event, repeats: &Option<String>) -> [(&'static str, String); 5] {
        let details = &event.details;
        let reminders = details.reminders.iter().map(|minutes| format!("{minutes} minutes before"));
        [
            ("Place", details.location.clone()),
            ("Repeats", repeats.clone().unwrap_or_default()),
            ("Guests", text::listed(details.attendees.iter().map(|guest| &guest.address))),
            ("Reminder", text::listed(reminders)),
            ("Shown as", if details.free { "free".into() } else { String::new() }),
        ]
    }

    fn fields(&self) -> Vec<(&'static str, String)> {
        let zone = self.zone.iana_name().map(|name| format!(" ({name})")).unwrap_or_default();
        let when = |event: &Event| {
            event.when.in_words(&self.zone) + if event.when.is_all_day() { "" } else { &zone }
        };
        let whole = |event: &Event, repeats| {
            let (title, own) = (self.title(), &event.details.title);
            // The headline cuts a long title.
            let long = (title.chars().count() > 80).then(|| ("Title", title.to_owned()));
            let own = (own != title).then(|| ("This occurrence", text::quoted(own)));
            let facts = Self::facts(event, repeats).into_iter().filter(|(_, it)| !it.is_empty());
            long.into_iter().chain(own).chain([("When", when(event))]).chain(facts).collect()
        };
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => {
                let line = |event: &Event| format!("{}: \"{}\"", when(event), event.details.title);
                let mut fields = vec![("Before", line(before)), ("After", line(after))];
                let (old, new) =
                    (Self::facts(before, &self.repeats.0), Self::facts(after, &self.repeats.1));
                for ((label, old), (_, new)) in old.into_iter().zip(new) {
                    let nothing = if label == "Shown as" { "busy" } else { "none" };
                    let said =
                        |value: &str| if value.is_empty() { nothing } else { value }.to_owned();
                    if old != new {
                        fields.push((label, format!("{} (before: {})", said(&new), said(&old))));
                    } else if !new.is_empty() {
                        fields.push((label, new));
                    }
                }
                if before.details.notes != after.details.notes {
                    let how = if after.details.notes.is_empty() {
                        "removed"
                    } else {
                        "replaced by the text below"
                    };
                    fields.push(("Notes", how.into()));
                }
                fields
            }
            (Some(event), None) => whole(event, &self.repeats.0),
            (None, Some(event)) => whole(event, &self.repeats.1),
            (None, None) => Vec::new(),
        }
    }

    fn new_notes(&self) -> Option<&String> {
        let old = self.before.as_ref().map_or("", |event| &event.details.notes);
        self.after.as_ref().map(|event| &event.details.notes).filter(|notes| *notes != old)
    }
}

impl Described for EventChange {
    fn shelf(&self) -> Shelf {
        Shelf::Calendar
    }

    fn preview(&self) -> Preview {
        let named = self.clashes.iter().take(CLASHES_NAMED).map(|Clash { title, when }| {
            let title = title.as_deref().map_or("busy time".into(), text::quoted);
            format!("It clashes with {title}, {}.", when.in_words(&self.zone))
        });
        let more = self.clashes.len().saturating_sub(CLASHES_NAMED);
        let more = (more > 0).then(|| format!("It has {more} more clashes."));
        let past = self.is_past_on.map(|today| in_the_past("starts", today));
        Preview {
            headline: self.headline(),
            fields: self.fields(),
            warnings: past
                .into_iter()
                .chain(self.cautions.clone())
                .chain(named)
                .chain(more)
                .collect(),
            body: self.new_notes().cloned(),
        }
    }

    fn targets(&self) -> Vec<String> {
        vec![self.id.clone()]
    }

    fn sameness(&self) -> String {
        let after = self.after.as_ref().map(|event| (event.when, &event.details, &event.rule));
        serde_json::json!([self.calendar, self.extent, self.before, after, self.repeats.1])
            .to_string()
    }

    /// A series that is edited as text is one thing: each change needs the version before it.
    fn alters(&self) -> Option<String> {
        let before = self.before.as_ref()?;
        let is_alone = self.uploads.is_empty() && self.extent == Extent::One;
        let slot = before.slot.filter(|_| is_alone);
        Some(serde_json::json!([self.calendar, before.uid, slot]).to_string())
    }

    fn is_minor(&self) -> bool {
        self.before.is_none()
            && self.after.as_ref().is_some_and(|it| it.details.attendees.is_empty())
    }

    fn gist(&self) -> Option<Gist> {
        let event = self.after.as_ref().or(self.before.as_ref())?;
        let was = self.before.as_ref().filter(|_| self.after.is_some());
        let is_sayable = match (was, self.deed()) {
            (Some(was), _) => {
                let (old, new) = (&was.details, &event.details);
                self.repeats.0 == self.repeats.1
                    && (old.free, &old.reminders, &old.attendees)
                        == (new.free, &new.reminders, &new.attendees)
                    && (old.location.is_empty() || !new.location.is_empty())
            }
            (None, deed) => deed == Deed::Delete || event.rule.is_none(),
        };
        let renamed = was.filter(|was| was.details.title != event.details.title);
        let moves_series =
            self.extent != Extent::One && was.is_some_and(|it| it.when != event.when);
        (is_sayable && self.new_notes().is_none() && self.cautions.is_empty()).then(|| {
            Gist::Event {
                deed: self.deed(),
                title: renamed.map_or(self.title(), |_| &event.details.title).to_owned(),
                span: event.when.span(&self.zone),
                was: was.map(|was| (self.title().to_owned(), was.when.span(&self.zone))),
                place: Some(event.details.location.clone()).filter(|place| !place.is_empty()),
                extent: self.extent,
                is_past: self.is_past_on.is_some(),
                is_in_other_zone: moves_series && event.other_zone(&self.zone).is_some(),
                guests: self.mailed.clone(),
                clashes: self
                    .clashes
                    .iter()
                    .map(|it| it.title.clone().unwrap_or_default())
                    .collect(),
            }
        })
    }
}
