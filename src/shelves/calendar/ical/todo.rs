//! A VTODO: reading it, and ticking it off. Every line that need not change stays as it is.
//!
//! To mark a repeating task as completed would end it for good. So it is moved on to its next date,
//! as Tasks.org and Apple's Reminders do. Thunderbird keeps its start and adds a completed exception
//! for each time; a task that has exceptions is continued in that way.

use jiff::tz::TimeZone;

use super::fields::{self, Author};
use super::lines::{self, Component, Item, Line};
use super::reschedule::{REPEATS, with_parts};
use super::rule::{Budget, Rule};
use super::series;
use super::stamp::{self, Clock, DAY, Stamp};
use super::zones::Zones;
use crate::model::{Code, Due, Refusal, Task};

/// How many days ahead the next date is looked for: a dense rule gives too much in a long span.
const SPANS: [i64; 4] = [2, 70, 800, 30 * 366];

struct Todo {
    /// All but the tasks.
    frame: Component,
    master: Component,
    exceptions: Vec<Component>,
}

/// One time that a repeating task is to be done.
struct Turn {
    /// From the first one, on the task's own clock.
    shift: i64,
    /// How many of the rule's dates come before it.
    passed: usize,
    /// Which of the exceptions stands for it.
    exception: Option<usize>,
}

struct Turns {
    start: Stamp,
    rule: Rule,
    /// The first that are still open: two, unless the task ends before.
    open: Vec<Turn>,
}

/// `None` if the text holds no task, or a cancelled one.
pub fn read(text: &str, key: &str, zones: &mut Zones, viewer: &TimeZone) -> Option<Task> {
    let todo = Todo::open(text, zones).filter(|it| !it.master.says("STATUS", "CANCELLED"))?;
    let turns = if is_done(&todo.master) { None } else { todo.turns(zones) };
    let (part, shift) = match turns.as_ref().and_then(|it| it.open.first()) {
        Some(Turn { exception: Some(at), .. }) => (todo.exceptions.get(*at)?, 0),
        turn => (&todo.master, turn.map_or(0, |turn| turn.shift)),
    };
    let mut stamp = |name| Stamp::of(part.first(name)?, zones);
    let due = stamp("DUE").or_else(|| {
        let (start, length) =
            (stamp("DTSTART")?, stamp::duration(part.first("DURATION")?.value())?);
        Some(Stamp { wall: start.wall + length, ..start })
    });
    Some(Task {
        key: key.to_owned(),
        title: part.text("SUMMARY"),
        notes: part.text("DESCRIPTION"),
        due: due.map(|Stamp { wall, clock }| match clock {
            Clock::Date => Due::on(stamp::civil(wall + shift).date()),
            clock => Due::at(stamp::timestamp(clock.instant(wall + shift, viewer)), viewer),
        }),
        done: is_done(&todo.master) || turns.is_some_and(|it| it.open.is_empty()),
        repeats: todo.repeats(),
        private: fields::is_private(&todo.master),
        link: None,
    })
}

pub fn create(task: &Task, author: &Author) -> String {
    let mut todo = Component::new("VTODO", [Line::new("UID", author.new_uid)]);
    todo.add(Line::with_text("SUMMARY", &task.title));
    if !task.notes.is_empty() {
        todo.add(Line::with_text("DESCRIPTION", &task.notes));
    }
    if let Some(due) = task.due {
        todo.add(Clock::Date.line("DUE", stamp::wall(due.day)));
    }
    todo.add(Clock::Utc.line("CREATED", author.now.as_second()));
    set_done(&mut todo, false, author);
    let head = [Line::new("VERSION", "2.0"), Line::new("PRODID", "-//Hearthgate//EN")];
    Todo { frame: Component::new("VCALENDAR", head), master: todo, exceptions: Vec::new() }
        .written()
}

/// The text with the task ticked off, or reopened.
pub fn mark(text: &str, done: bool, author: &Author) -> Result<String, Refusal> {
    let zones = &mut Zones::default();
    let mut todo = Todo::open(text, zones).ok_or_else(|| unsupported("It cannot be read."))?;
    if done && todo.repeats() {
        todo.move_on(zones, author)?;
    } else {
        set_done(&mut todo.master, done, author);
    }
    if !done && todo.turns(zones).is_some_and(|it| it.open.is_empty()) {
        return Err(unsupported("It repeated, and each of its times has been ticked off."));
    }
    Ok(todo.written())
}

impl Todo {
    fn open(text: &str, zones: &mut Zones) -> Option<Self> {
        if series::read_zones(text, zones) == lines::Shape::TooLarge {
            return None;
        }
        let (mut frame, mut parts) = (Component::new("VCALENDAR", []), Vec::new());
        lines::walk(text, |item| match item {
            Item::Child(part) if part.name == "VTODO" => parts.push(part),
            item => frame.items.push(item),
        });
        let at = parts.iter().position(|it| it.first("RECURRENCE-ID").is_none()).unwrap_or(0);
        let master = (at < parts.len()).then(|| parts.remove(at))?;
        Some(Self { frame, master, exceptions: parts })
    }

    fn written(mut self) -> String {
        self.frame.items.extend([self.master].into_iter().chain(self.exceptions).map(Item::Child));
        self.frame.written()
    }

    fn repeats(&self) -> bool {
        ["RRULE", "RDATE"].iter().any(|name| !self.master.text(name).is_empty())
    }

    /// `None` unless it repeats by one rule that can be followed to its next dates or its end.
    fn turns(&self, zones: &mut Zones) -> Option<Turns> {
        let master = &self.master;
        let is_plain = master.all("RRULE").count() == 1
            && ["RDATE", "EXRULE"].iter().all(|it| master.first(it).is_none());
        let rule = Rule::parse(master.first("RRULE").filter(|_| is_plain)?.value()).ok()?;
        // Many programs give a repeating task only a due date, or a rule that is about that date.
        let start = Stamp::of(master.first("DTSTART").or(master.first("DUE"))?, zones)?;
        let falls_on = |it: &Stamp| {
            let walls = rule.walls(it.wall, it.wall..=it.wall, &mut Budget::default());
            walls.is_ok_and(|walls| !walls.is_empty())
        };
        let names_no_turn = self.exceptions.is_empty() && master.first("EXDATE").is_none();
        let due = master.first("DUE").and_then(|line| Stamp::of(line, zones));
        let start =
            due.filter(|due| names_no_turn && !falls_on(&start) && falls_on(due)).unwrap_or(start);
        let left_out = master
            .all("EXDATE")
            .map(|line| Stamp::list(line, zones))
            .collect::<Option<Vec<_>>>()?;
        let left_out: Vec<_> = left_out.iter().flatten().map(|(it, _)| start.slot_of(it)).collect();
        let mut slot_of = |part: &Component| {
            Some(start.slot_of(&Stamp::of(part.first("RECURRENCE-ID")?, zones)?))
        };
        let excepted: Vec<_> = self.exceptions.iter().map(&mut slot_of).collect();
        let last = rule.last_from(&start);
        let turn = |(passed, wall): (usize, i64)| {
            let slot = start.clock.slot(wall);
            let exception = excepted.iter().position(|it| *it == Some(slot));
            let part = exception.and_then(|at| self.exceptions.get(at));
            let is_over = part.is_some_and(|it| is_done(it) || it.says("STATUS", "CANCELLED"));
            (!is_over && !left_out.contains(&slot)).then_some(Turn {
                shift: wall - start.wall,
                passed,
                exception,
            })
        };
        for days in SPANS {
            let end = start.wall + days * DAY;
            let walls =
                rule.walls(start.wall, start.wall..=last.min(end), &mut Budget::default()).ok()?;
            let has_ended = last <= end || rule.count.is_some_and(|count| walls.len() >= count);
            // The start is its first time, also where the rule does not fall on it.
            let later = walls.into_iter().enumerate().filter(|(_, wall)| *wall > start.wall);
            let open: Vec<_> =
                [(0, start.wall)].into_iter().chain(later).filter_map(turn).take(2).collect();
            if open.len() == 2 || has_ended {
                return Some(Turns { start, rule, open });
            }
        }
        None
    }

    fn move_on(&mut self, zones: &mut Zones, author: &Author) -> Result<(), Refusal> {
        let unknown =
            || unsupported("It repeats in a way whose next date cannot be worked out here.");
        let Turns { start, rule, open } = self.turns(zones).ok_or_else(unknown)?;
        let [this, next] = open.as_slice() else {
            set_done(&mut self.master, true, author);
            return Ok(());
        };
        if self.master.first("DUE").or(self.master.first("DURATION")).is_none() {
            // With only a start to move, nothing would show that it was done.
            return Err(unsupported("It repeats, but has no due date."));
        }
        if self.exceptions.is_empty() {
            shift(&mut self.master, next.shift, zones, author.zone);
            if let Some(count) = rule.count {
                let left = [("COUNT", Some((count - next.passed).to_string()))];
                self.master.rewrite("RRULE", |line| Some(with_parts(line.value(), &left)));
            }
            self.master.remove("PERCENT-COMPLETE");
            set_done(&mut self.master, false, author);
            return Ok(());
        }
        let at = this.exception.unwrap_or_else(|| {
            let mut part = self.master.clone();
            REPEATS.iter().for_each(|name| part.remove(name));
            shift(&mut part, this.shift, zones, author.zone);
            part.set(start.clock.line("RECURRENCE-ID", start.wall + this.shift));
            self.exceptions.push(part);
            self.exceptions.len() - 1
        });
        self.exceptions.get_mut(at).into_iter().for_each(|part| set_done(part, true, author));
        Ok(())
    }
}

/// Moves its dates, and the reminders that are set for a fixed time.
fn shift(part: &mut Component, seconds: i64, zones: &mut Zones, viewer: &TimeZone) {
    let mut clock = Clock::Date;
    for name in ["DUE", "DTSTART"] {
        if let Some(stamp) = part.first(name).and_then(|line| Stamp::of(line, zones)) {
            part.set(stamp.clock.line(name, stamp.wall + seconds));
            clock = stamp.clock;
        }
    }
    for item in &mut part.items {
        if let Item::Child(alarm) = item
            && let Some(fixed) = alarm.first("TRIGGER").and_then(|line| Stamp::of(line, zones))
        {
            // It is in UTC, and is to ring at the same time on the clock.
            let later = clock.instant(clock.wall(fixed.wall, viewer) + seconds, viewer);
            alarm.set(Line::new("TRIGGER;VALUE=DATE-TIME", &Clock::Utc.value(later)));
        }
    }
}

fn is_done(part: &Component) -> bool {
    part.says("STATUS", "COMPLETED")
        || part.first("STATUS").is_none() && part.first("COMPLETED").is_some()
}

/// Programs differ in which of the three properties they go by.
fn set_done(part: &mut Component, done: bool, author: &Author) {
    part.set(Line::new("STATUS", if done { "COMPLETED" } else { "NEEDS-ACTION" }));
    if done {
        part.set(Clock::Utc.line("COMPLETED", author.now.as_second()));
        part.set(Line::new("PERCENT-COMPLETE", "100"));
    } else {
        part.remove("COMPLETED");
        part.rewrite("PERCENT-COMPLETE", |line| (line.value().trim() != "100").then_some(line));
    }
    fields::revise(part, author);
}

fn unsupported(why: &str) -> Refusal {
    Refusal::new(
        Code::Unsupported,
        format!("This task cannot be changed safely. {why} Change it in a to-do app."),
    )
}
