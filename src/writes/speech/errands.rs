//! Mail, calendar and task writes, worded for the ear.

use jiff::civil::{Date, DateTime};
use jiff::{Timestamp, tz::TimeZone};

use super::Language;
use crate::model::{Deed, Errand, Extent, Gist, Realm, Shelf, Span, TaskDeed};

/// An errand or an edit as part of a question.
pub(super) struct Spoken {
    /// Whole sentences, said first. An agent's prose is in these, so it never has the last word.
    pub lead: Vec<String>,
    pub clause: String,
    /// The length of the warnings that must not make it too long to be asked.
    pub uncounted: usize,
}

impl Language {
    pub(super) fn errand(&self, errand: &Errand) -> Option<Spoken> {
        let mut spoken = self.in_realm(&errand.change.described().gist()?, errand.realm)?;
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

    /// The agent picks the account, so one of work must sound different.
    pub(super) fn in_realm(&self, gist: &Gist, realm: Realm) -> Option<Spoken> {
        let mut spoken = self.gist(gist, realm)?;
        spoken.uncounted += excess(&spoken.clause, &self.gist(gist, Realm::Family)?.clause);
        Some(spoken)
    }

    fn gist(&self, gist: &Gist, realm: Realm) -> Option<Spoken> {
        let mut lead = Vec::new();
        let uncounted;
        let prefix = if realm == Realm::Work { "work_" } else { "" };
        let own = |key: &str, slots: &[(&str, &str)]| self.say(&format!("{prefix}{key}"), slots);
        let clause = match gist {
            Gist::Mail { recipients, blind, first_time, subject, body } => {
                let (subject, body) = (audible(subject)?, audible(body)?);
                lead.push(self.say("mail_says", &[("subject", &subject), ("body", &body)])?);
                self.mention(&mut lead, "first_time", first_time)?;
                let send = |to: &[String]| own("send_mail", &[("it", &self.all_of(to)?)]);
                let to_all = send(&[&recipients[..], blind].concat())?;
                let clause = match (recipients.is_empty(), blind.is_empty()) {
                    (_, true) => to_all.clone(),
                    (true, _) => self.say("as_blind_copy", &[("it", &to_all)])?,
                    _ => self.say(
                        "with_blind_copy",
                        &[("it", &send(recipients)?), ("blind", &self.all_of(blind)?)],
                    )?,
                };
                uncounted = excess(&clause, &to_all);
                clause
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
                uncounted = length(&lead);
                let other = self.say("busy_time", &[])?;
                let named = |title: &String| if title.is_empty() { &other } else { title }.clone();
                self.mention(&mut lead, "clashes", &clashes.iter().map(named).collect::<Vec<_>>())?;
                self.mention(&mut lead, "guests", guests)?;
                let mut it = self.event(title, *span)?;
                if let Some(place) = place {
                    it = self.say("at_place", &[("it", &it), ("place", &audible(place)?)])?;
                }
                let clause = match (deed, was) {
                    (Deed::Create, _) => own("add_event", &[("it", &it)]),
                    (Deed::Delete, _) => own("delete_event", &[("it", &it)]),
                    (Deed::Update, was) => {
                        let was =
                            was.as_ref().and_then(|(title, span)| self.event(title, *span))?;
                        own("change_event", &[("was", &was), ("it", &it)])
                    }
                }?;
                match extent {
                    Extent::One => clause,
                    Extent::Following => self.say("and_following", &[("it", &clause)])?,
                    Extent::Series => self.say("whole_series", &[("it", &clause)])?,
                }
            }
            Gist::Task { deed, title, list, due, notes, has_twin, is_past, next } => {
                lead.extend(self.say("task_in_the_past", &[]).filter(|_| *is_past));
                uncounted = length(&lead);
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
                let mut list = audible(&list).filter(|it| !it.is_empty())?;
                if realm == Realm::Work {
                    list = self.say("work_list", &[("list", &list)])?;
                }
                self.say(key, &[("it", &it), ("list", &list)])?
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

/// What these sentences add to a question.
pub(super) fn length(sentences: &[String]) -> usize {
    sentences.iter().map(|it| it.chars().count() + 1).sum()
}

fn excess(said: &str, plain: &str) -> usize {
    said.chars().count().saturating_sub(plain.chars().count())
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
