//! Mail, calendar and task writes, worded for the ear.

use jiff::civil::{Date, DateTime};
use jiff::{Timestamp, tz::TimeZone};

use super::Language;
use crate::model::{Deed, Errand, Extent, Gist, Shelf, Span, TaskDeed};

/// An errand as part of a question.
pub(super) struct Spoken {
    /// Whole sentences, said first. An agent's prose is in these, so it never has the last word.
    pub lead: Vec<String>,
    pub clause: String,
    /// The length of the warnings that must not make it too long to be asked.
    pub uncounted: usize,
}

impl Language {
    pub(super) fn errand(&self, errand: &Errand) -> Option<Spoken> {
        let mut spoken = self.gist(&errand.change.described().gist()?)?;
        if errand.repeats {
            spoken.lead.insert(0, self.say("repeats", &[])?);
        }
        Some(spoken)
    }

    /// What an errand on this shelf is called.
    pub(super) fn shelf_name(&self, shelf: Shelf) -> Option<&str> {
        let key = match shelf {
            Shelf::Mail => "the_mail",
            Shelf::Tasks => "the_list_change",
            _ => "the_calendar_change",
        };
        self.phrases.get(key).map(String::as_str)
    }

    pub(super) fn gist(&self, gist: &Gist) -> Option<Spoken> {
        let (mut lead, mut uncounted) = (Vec::new(), 0);
        let clause = match gist {
            Gist::Mail { recipients, first_time, subject, body } => {
                let (subject, body) = (audible(subject)?, audible(body)?);
                lead.push(self.say("mail_says", &[("subject", &subject), ("body", &body)])?);
                self.mention(&mut lead, "first_time", first_time)?;
                self.say("send_mail", &[("it", &self.all_of(recipients)?)])?
            }
            Gist::Event {
                deed,
                title,
                span,
                was,
                place,
                extent,
                is_past,
                is_in_other_zone,
                guests,
                clashes,
            } => {
                for (applies, key) in [(is_past, "in_the_past"), (is_in_other_zone, "other_zone")] {
                    lead.extend(self.say(key, &[]).filter(|_| *applies));
                }
                uncounted = lead.iter().map(|it| it.chars().count() + 1).sum();
                let other = self.say("busy_time", &[])?;
                let named = |title: &String| if title.is_empty() { &other } else { title }.clone();
                self.mention(&mut lead, "clashes", &clashes.iter().map(named).collect::<Vec<_>>())?;
                self.mention(&mut lead, "guests", guests)?;
                let mut it = self.event(title, *span)?;
                if let Some(place) = place {
                    it = self.say("at_place", &[("it", &it), ("place", &audible(place)?)])?;
                }
                let clause = match (deed, was) {
                    (Deed::Create, _) => self.say("add_event", &[("it", &it)]),
                    (Deed::Delete, _) => self.say("delete_event", &[("it", &it)]),
                    (Deed::Update, was) => {
                        let was =
                            was.as_ref().and_then(|(title, span)| self.event(title, *span))?;
                        self.say("change_event", &[("was", &was), ("it", &it)])
                    }
                }?;
                match extent {
                    Extent::One => clause,
                    Extent::Following => self.say("and_following", &[("it", &clause)])?,
                    Extent::Series => self.say("whole_series", &[("it", &clause)])?,
                }
            }
            Gist::Task { deed, title, list, due, notes, has_twin, next } => {
                self.mention(&mut lead, "task_notes", notes.as_slice())?;
                if *has_twin {
                    lead.push(self.say("task_twin", &[])?);
                }
                if let Some(next) = next {
                    lead.push(self.say("task_next", &[("day", &self.day(*next)?)])?);
                }
                let mut it = audible(title)?;
                if let Some(due) = due {
                    it = self.say("task_due", &[("it", &it), ("day", &self.day(*due)?)])?;
                }
                let key = match deed {
                    TaskDeed::Add => "add_task",
                    TaskDeed::TickOff => "tick_task",
                    TaskDeed::Reopen => "reopen_task",
                    TaskDeed::Remove => "remove_task",
                };
                // Lists are often named with an emoji, which tells nothing to the ear.
                let list = list.replace(|c: char| c > '\u{2190}' && !c.is_alphanumeric(), "");
                self.say(
                    key,
                    &[("it", &it), ("list", &audible(&list).filter(|it| !it.is_empty())?)],
                )?
            }
        };
        Some(Spoken { lead, clause, uncounted })
    }

    fn mention(&self, lead: &mut Vec<String>, key: &str, items: &[String]) -> Option<()> {
        if !items.is_empty() {
            lead.push(self.say(key, &[("it", &self.all_of(items)?)])?);
        }
        Some(())
    }

    fn all_of(&self, items: &[String]) -> Option<String> {
        self.list("and", &items.iter().map(|item| audible(item)).collect::<Option<Vec<_>>>()?)
    }

    fn event(&self, title: &str, span: Span) -> Option<String> {
        let clock = self.phrases.get("clock")?;
        let time = |at: DateTime| jiff::fmt::strtime::format(clock, at).ok();
        let moment = |at: DateTime| {
            self.say("at_time", &[("day", &self.day(at.date())?), ("time", &time(at)?)])
        };
        let when = match span {
            Span::Days { first, last } if first == last => {
                self.say("all_day", &[("day", &self.day(first)?)])
            }
            Span::Days { first, last } => {
                self.say("from_to", &[("start", &self.day(first)?), ("end", &self.day(last)?)])
            }
            Span::Times { start, end } if start.date() == end.date() => {
                let day = self.day(start.date())?;
                self.say("on_day", &[("day", &day), ("start", &time(start)?), ("end", &time(end)?)])
            }
            Span::Times { start, end } => {
                self.say("from_to", &[("start", &moment(start)?), ("end", &moment(end)?)])
            }
        }?;
        Some(format!("{}, {when}", audible(title)?))
    }

    /// The year is said when it is not this one: models often get it wrong.
    fn day(&self, date: Date) -> Option<String> {
        let nth = |key: &str, place: i8| {
            self.phrases.get(key)?.split(' ').nth(usize::try_from(place).ok()?)
        };
        let weekday = nth("weekdays", date.weekday().to_monday_zero_offset())?;
        let (month, number) = (nth("months", date.month() - 1)?, date.day().to_string());
        let day =
            self.say("day", &[("weekday", weekday), ("number", &number), ("month", month)])?;
        match date.year() == TimeZone::UTC.to_datetime(Timestamp::now()).year() {
            true => Some(day),
            false => self.say("in_year", &[("day", &day), ("year", &date.year().to_string())]),
        }
    }
}

/// `None` if a voice would skip part of it or make noise of it: a link, markup, an emoji, or
/// letters of a script that none of these languages has.
pub(super) fn audible(text: &str) -> Option<String> {
    let is_said = |c: char| {
        c.is_whitespace()
            || c.is_alphanumeric() && c < '\u{250}'
            || ".,:;!?¿¡'’‘\"“”„«»()-–—…@&%+/_€£$°".contains(c)
    };
    (text.chars().all(is_said) && !text.contains("://"))
        .then(|| text.split_whitespace().collect::<Vec<_>>().join(" "))
}
