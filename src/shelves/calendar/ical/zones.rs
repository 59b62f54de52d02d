//! What a TZID means.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::{self, Offset, TimeZone};
use windows_timezones::WindowsTimezone;

use super::lines::Component;
use super::rule::Budget;
use super::stamp::Clock;
use super::vtimezone;
use crate::crypto::{self, Digest};

const MAX_WORKED_OUT: usize = 256;

pub struct Zone {
    /// The TZID as it is written.
    pub id: Option<String>,
    /// `None` for floating time, and for a TZID that nothing defines.
    pub rules: Option<TimeZone>,
}

/// The zones of the calendar being read. One value can read many, so that a definition which
/// comes with each of a server's events is worked out once.
#[derive(Default)]
pub struct Zones {
    defined: HashMap<String, Component>,
    /// X-WR-TIMEZONE: where the calendar's floating times are.
    home: Option<String>,
    clocks: HashMap<Option<String>, Clock>,
    worked_out: HashMap<Digest, Option<TimeZone>>,
    budget: Budget,
}

impl Zones {
    pub(super) fn next_calendar(&mut self) {
        self.defined.clear();
        self.clocks.clear();
        self.home = None;
    }

    pub(super) fn define(&mut self, vtimezone: Component) {
        self.defined.insert(vtimezone.text("TZID").trim().to_owned(), vtimezone);
    }

    pub(super) fn set_home(&mut self, id: String) {
        self.home = Some(id);
    }

    pub(super) fn clock(&mut self, id: Option<&str>) -> Clock {
        // A stray quote cannot be written back in a parameter.
        let id = id.map(|id| id.replace('"', "")).filter(|id| !id.is_empty());
        if let Some(clock) = self.clocks.get(&id) {
            return clock.clone();
        }
        let rules = id.clone().or_else(|| self.home.clone()).and_then(|id| self.rules(id.trim()));
        let clock = Clock::Local(Arc::new(Zone { id: id.clone(), rules }));
        self.clocks.insert(id, clock.clone());
        clock
    }

    /// The definitions in files are often cut short or out of date, so a known name comes first.
    /// But programs mean different things by "EST" or "GMT", which yearly rules then settle.
    fn rules(&mut self, id: &str) -> Option<TimeZone> {
        let windows = || named(id.parse::<WindowsTimezone>().ok()?.tzdb_id());
        let is_yearly = |it: &Component| it.children().any(|part| part.first("RRULE").is_some());
        let is_abbreviation = id.bytes().all(|it| it.is_ascii_uppercase());
        let settles = is_abbreviation && self.defined.get(id).is_some_and(is_yearly);
        let settled = settles.then(|| self.own(id)).flatten();
        settled
            .or_else(|| named(id))
            .or_else(windows)
            .or_else(|| self.own(id))
            .or_else(|| guessed(id))
    }

    fn own(&mut self, id: &str) -> Option<TimeZone> {
        let definition = self.defined.get(id)?;
        if self.worked_out.len() >= MAX_WORKED_OUT {
            self.worked_out.clear();
        }
        let known = self.worked_out.entry(crypto::sha256(definition.written()));
        known.or_insert_with(|| vtimezone::read(definition, &mut self.budget)).clone()
    }
}

fn named(name: &str) -> Option<TimeZone> {
    tz::db().get(name).ok().filter(|zone| !zone.is_unknown())
}

/// "/mozilla.org/20050126_1/Europe/Berlin", "(UTC+01:00) Amsterdam, Berlin" or "GMT+0200".
fn guessed(id: &str) -> Option<TimeZone> {
    let mut tails = id.match_indices('/').filter_map(|(at, _)| id.get(at + 1..));
    let by_city = || {
        let cities = id.strip_prefix('(')?.split_once(')')?.1;
        cities.split([',', '/']).find_map(|city| {
            let ending = format!("/{}", city.trim().replace(' ', "_"));
            let mut names = tz::db().available();
            named(names.find(|name| name.as_str().ends_with(&ending))?.as_str())
        })
    };
    let fixed = || {
        let offset = id.strip_prefix("GMT").or_else(|| id.strip_prefix("UTC"))?;
        Some(TimeZone::fixed(Offset::from_seconds(vtimezone::offset(offset)?).ok()?))
    };
    tails.find_map(named).or_else(by_city).or_else(fixed)
}
