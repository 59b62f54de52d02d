//! An item on a to-do list, a write to one, and that write in words.

use jiff::civil::{Date, Time};
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

use super::errand::in_the_past;
use super::{Described, Gist, Preview, Shelf, Upload, text};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Task {
    /// What its source finds it by. Empty until a source has named a new one.
    pub key: String,
    pub title: String,
    pub notes: String,
    pub due: Option<Due>,
    pub done: bool,
    /// False also where the source does not say.
    pub repeats: bool,
    /// Marked private or confidential.
    pub private: bool,
    pub link: Option<String>,
}

/// A day is the same day everywhere. A time is on the household's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Due {
    pub day: Date,
    pub time: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum TaskDeed {
    Add,
    TickOff,
    Reopen,
    /// Only to take back an `Add`.
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TaskChange {
    pub deed: TaskDeed,
    /// As it is now, or as it will be added.
    pub task: Task,
    /// The task's id, or for a new one its title.
    pub target: String,
    /// The key that the source knows the list by.
    pub list: String,
    pub list_name: String,
    pub account: String,
    pub is_family: bool,
    #[serde(skip)]
    pub zone: TimeZone,
    /// An open task of this title is on the list already.
    pub has_twin: bool,
    /// The day of the proposal, if it adds a task that was due before then.
    pub is_past_on: Option<Date>,
    /// When a repeating task will be due again, if that is worked out here.
    pub next: Option<Due>,
    /// For a source that is edited as text.
    pub upload: Option<Upload>,
}

impl Due {
    pub fn on(day: Date) -> Self {
        Self { day, time: None }
    }

    pub fn at(instant: Timestamp, zone: &TimeZone) -> Self {
        let local = zone.to_datetime(instant);
        Self { day: local.date(), time: Some(local.time()) }
    }

    fn in_words(self) -> String {
        let day = self.day.strftime("%A %-d %B %Y");
        self.time.map_or(day.to_string(), |time| format!("{day}, {}", time.strftime("%H:%M")))
    }
}

impl TaskChange {
    /// Other tasks' notes are no part of the change.
    fn new_notes(&self) -> Option<String> {
        (self.deed == TaskDeed::Add && !self.task.notes.is_empty()).then(|| self.task.notes.clone())
    }
}

impl Described for TaskChange {
    fn shelf(&self) -> Shelf {
        Shelf::Tasks
    }

    fn preview(&self) -> Preview {
        let Task { title, due, repeats, .. } = &self.task;
        let it = text::quoted(title);
        let list = format!("{} ({})", text::quoted(&self.list_name), self.account);
        let repeats = match self.next {
            Some(next) => Some(format!("yes; it will next be due on {}", next.in_words())),
            None if !repeats => None,
            None if self.upload.is_some() && self.deed == TaskDeed::TickOff => {
                Some("this is the last time".into())
            }
            None => Some("yes".into()),
        };
        let fields = [
            // The headline cuts a long title.
            ("Title", (title.chars().count() > 80).then(|| title.clone())),
            ("Due", due.map(Due::in_words)),
            ("Repeats", repeats),
        ];
        let hidden =
            text::hides_something(title).then_some("It holds characters that cannot be seen.");
        let twin = self.has_twin.then_some("It is on that list already.");
        let past = self.is_past_on.map(|today| in_the_past("is due", today));
        Preview {
            headline: match self.deed {
                TaskDeed::Add => format!("Add {it} to the list {list}."),
                TaskDeed::TickOff => format!("Tick off {it} on the list {list}."),
                TaskDeed::Reopen => format!("Reopen {it} on the list {list}."),
                TaskDeed::Remove => format!("Remove {it} from the list {list}."),
            },
            fields: fields.into_iter().filter_map(|(label, value)| Some((label, value?))).collect(),
            warnings: past
                .into_iter()
                .chain(twin.into_iter().chain(hidden).map(Into::into))
                .collect(),
            body: self.new_notes(),
        }
    }

    fn targets(&self) -> Vec<String> {
        vec![self.target.clone()]
    }

    /// A repeating task's due date is left out: a repeated call must not tick off its next time too.
    fn sameness(&self) -> String {
        let Task { key, title, notes, due, .. } = &self.task;
        match self.deed {
            TaskDeed::Add => serde_json::json!([self.list, title.to_lowercase(), notes, due]),
            deed => serde_json::json!([self.list, deed, key]),
        }
        .to_string()
    }

    fn alters(&self) -> Option<String> {
        (self.deed != TaskDeed::Add).then(|| self.target.clone())
    }

    fn is_minor(&self) -> bool {
        self.is_family
    }

    fn gist(&self) -> Option<Gist> {
        Some(Gist::Task {
            deed: self.deed,
            title: self.task.title.clone(),
            list: self.list_name.clone(),
            due: self.task.due.map(|due| due.day),
            notes: self.new_notes(),
            has_twin: self.has_twin,
            is_past: self.is_past_on.is_some(),
            next: self.next.map(|next| next.day),
        })
    }
}
