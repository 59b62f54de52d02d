//! The difference between what a provider holds and what was approved.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use serde_json::Value;

use super::provider::{Item, Stored};
use crate::model::{Details, Guest};
use crate::shelves::calendar::ical::{Outline, Part};

/// What must be written to one event or occurrence. `None` leaves a field as it is.
pub struct Edit<'a> {
    /// As the provider sent it.
    pub raw: &'a Value,
    pub wanted: &'a Part,
    pub title: Option<&'a str>,
    pub location: Option<&'a str>,
    pub notes: Option<&'a str>,
    pub free: Option<bool>,
    pub private: Option<bool>,
    pub reminders: Option<&'a [i64]>,
    pub guests: Option<&'a [Guest]>,
    pub moves: bool,
    /// If its recurrence is to be written, or taken away.
    pub series: Option<&'a Outline>,
    /// The household's zone.
    pub viewer: &'a TimeZone,
}

impl<'a> Edit<'a> {
    pub fn new(was: Option<&Part>, raw: &'a Value, wanted: &'a Part, viewer: &'a TimeZone) -> Self {
        let blank = Details::default();
        let (old, new) = (was.map_or(&blank, |it| &it.details), &wanted.details);
        let text = |old: &String, new: &'a String| (old != new).then_some(new.as_str());
        let minutes = |it: &Details| it.reminders.iter().copied().collect::<BTreeSet<_>>();
        let guests = |it: &Details| {
            it.attendees.iter().map(|it| it.address.to_lowercase()).collect::<BTreeSet<_>>()
        };
        Self {
            raw,
            wanted,
            title: text(&old.title, &new.title),
            location: text(&old.location, &new.location),
            notes: text(&old.notes, &new.notes),
            free: (old.free != new.free).then_some(new.free),
            private: (old.private != new.private).then_some(new.private),
            reminders: (minutes(old) != minutes(new)).then_some(&new.reminders),
            guests: (guests(old) != guests(new)).then_some(&new.attendees),
            moves: was.is_none_or(|it| it.when != wanted.when),
            series: None,
            viewer,
        }
    }

    /// For a new event, which may continue a series.
    pub fn from_nothing(
        like: Option<&'a Stored>,
        wanted: &'a Outline,
        viewer: &'a TimeZone,
    ) -> Self {
        let raw = like.map_or(&Value::Null, |it| &it.master.raw);
        let edit = Self::new(like.map(|it| &it.outline.master), raw, &wanted.master, viewer);
        Self { moves: true, series: Some(wanted).filter(|it| it.repeats()), ..edit }
    }

    pub fn of_master(was: &'a Stored, wanted: &'a Outline, viewer: &'a TimeZone) -> Self {
        let old = &was.outline;
        let edit = Self::new(Some(&old.master), &was.master.raw, &wanted.master, viewer);
        let is_rule_changed = old.rules != wanted.rules
            || wanted.repeats() && (edit.moves || old.master.zone != wanted.master.zone)
            || revived(old, wanted).any(|slot| was.exception(slot).is_none());
        Self {
            // An event that begins to repeat is given a zone to repeat in.
            moves: edit.moves || is_rule_changed && old.master.zone != wanted.master.zone,
            series: is_rule_changed.then_some(wanted),
            ..edit
        }
    }

    pub fn of_occurrence(was: &'a Item, wanted: &'a Part, viewer: &'a TimeZone) -> Self {
        Self::new(was.part.as_ref(), &was.raw, wanted, viewer)
    }

    /// Whether it changes what the other guests see.
    pub fn is_shared(&self) -> bool {
        let texts = self.title.or(self.location).or(self.notes);
        texts.is_some() || self.guests.is_some() || self.moves || self.series.is_some()
    }

    fn is_empty(&self) -> bool {
        !self.is_shared() && self.free.or(self.private).is_none() && self.reminders.is_none()
    }
}

/// The slots that are excluded now, and are to take place again.
pub fn revived<'a>(old: &'a Outline, wanted: &'a Outline) -> impl Iterator<Item = i64> {
    old.excluded.difference(&wanted.excluded).copied().filter(|slot| wanted.at(*slot).is_some())
}

/// The occurrences that must be written one by one, each with what is to be there.
pub fn steps(old: &Outline, wanted: &Outline) -> Vec<(i64, Option<Part>)> {
    let exceptions = old.exceptions.keys().chain(wanted.exceptions.keys());
    let slots = exceptions.chain(old.excluded.symmetric_difference(&wanted.excluded));
    let step = |slot: i64| match (old.at(slot), wanted.at(slot)) {
        (None, None) => None,
        (Some(is), Some(should))
            if Edit::new(Some(&is), &Value::Null, &should, &TimeZone::UTC).is_empty() =>
        {
            None
        }
        (_, should) => Some((slot, should)),
    };
    slots.copied().collect::<BTreeSet<_>>().into_iter().filter_map(step).collect()
}
