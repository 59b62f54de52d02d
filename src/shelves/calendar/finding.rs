//! From an id to the occurrence that it names.

use futures::future::join_all;
use jiff::{Timestamp, tz::TimeZone};

use super::agenda::{Open, all_in};
use super::ical::{DAY, Occurrence, Window};
use super::plan::parsed;
use super::{Calendars, ids};
use crate::model::{Code, Event, Level, Provenance, Refusal};
use crate::shelves::{Desk, Grant};

/// How far an event may have moved since its id was given out.
const MOVED: i64 = 2 * 366 * DAY;

pub struct Found {
    pub open: Open,
    pub event: Event,
    pub provenance: Provenance,
    pub id: String,
    pub fetched_at: Timestamp,
}

impl Found {
    /// Adds its series' rule, which a source that lists each occurrence leaves out.
    pub async fn read_rule(&mut self) -> Result<(), Refusal> {
        let Self { open, event, .. } = self;
        if event.slot.is_some() && event.rule.is_none() && self.provenance.id.is_some() {
            let stored = open.grant.original(&open.calendar.key, &event.resource).await?;
            let series = parsed(stored.as_ref().map_or("", |it| &it.text), "");
            event.rule = series.first().and_then(|it| it.rule.as_deref()).map(Into::into);
            event.series = series.first().and_then(|it| it.pattern());
        }
        Ok(())
    }
}

/// The same answer for an id that is made up, out of date or out of scope.
pub(super) fn no_such_event() -> Refusal {
    Refusal::new(Code::NotFound, "No event has this id. Call list_events for the present ids.")
}

pub async fn find(desk: &Desk, id: &str) -> Result<Found, Refusal> {
    let grants = desk.accounts::<Calendars>(None, Level::Read).unwrap_or_default();
    let own = grants.iter().find_map(|grant| {
        let ours = ids::read_id(&grant.account, id).map(|_| id);
        Some((grant, grant.external_id_in(id).or(ours)?))
    });
    let (grant, id) = own.ok_or_else(no_such_event)?;
    find_in(grant, &desk.zone, id).await
}

/// `id` is one of ours, or else the source's own.
pub(super) async fn find_in(
    grant: &Grant<Calendars>,
    zone: &TimeZone,
    id: &str,
) -> Result<Found, Refusal> {
    let mut calendars = Open::all(grant).await?;
    calendars.retain(Open::shows_details);
    if let Some((mark, day)) = ids::read_id(&grant.account, id) {
        for reach in [DAY, 45 * DAY, MOVED] {
            let window = Window { start: day, end: day + DAY }.widened(reach);
            let is_it = |open: &Open, it: &Occurrence| open.mark(it) == mark;
            if let Some(found) = look(&calendars, window, zone, &is_it).await? {
                return Ok(found);
            }
        }
        return Err(no_such_event());
    }
    let keys: Vec<_> = calendars.iter().map(|open| open.calendar.key.as_str()).collect();
    for may_recall in [true, false] {
        let ask = || grant.source.whereabouts(&keys, id, may_recall);
        let Some(window) = grant.account.link.read(ask).await? else { break };
        let is_it = |_: &Open, it: &Occurrence| it.provenance.id.as_deref() == Some(id);
        if let Some(found) = look(&calendars, window.widened(1), zone, &is_it).await? {
            return Ok(found);
        }
    }
    Err(no_such_event())
}

/// It fails only if the event might be in a calendar that could not be read.
async fn look(
    calendars: &[Open],
    window: Window,
    zone: &TimeZone,
    is_it: &(dyn Fn(&Open, &Occurrence) -> bool + Sync),
) -> Result<Option<Found>, Refusal> {
    let reads = calendars.iter().map(|open| open.grant.read(&open.calendar.key, window));
    let mut failure = None;
    for (open, reading) in calendars.iter().zip(join_all(reads.collect::<Vec<_>>()).await) {
        let Ok(reading) = reading.map_err(|refusal| failure = Some(refusal)) else { continue };
        if let Some(it) = all_in(&reading.series, window, zone).find(|it| is_it(open, it)) {
            return Ok(Some(Found {
                open: open.clone(),
                event: it.to_event(),
                provenance: it.provenance.clone(),
                id: ids::event_id(&open.grant.account, open.mark(&it), it.span.start),
                fetched_at: reading.fetched_at,
            }));
        }
    }
    failure.map_or(Ok(None), Err)
}
