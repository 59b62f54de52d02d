//! The newest mail of a folder, at a cost that does not grow with the folder.
//!
//! UIDs follow arrival only roughly: a mail that is moved back gets a new one. So the last few
//! messages give a date that the page cannot go below, and the server is asked for all since then.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::folders::Folder;
use super::session::Session;
use super::wire::Command;
use crate::model::mail::Place;
use crate::shelves::Fault;
use crate::shelves::mail::{Glance, Listing, Position, Query, Summary};

const SAMPLE: u32 = 250;
/// SINCE and BEFORE compare whole days, in a zone of the server's choice.
const MARGIN: SignedDuration = SignedDuration::from_hours(24);
const KEPT_FOLDERS: usize = 6;
const KEPT_ARRIVALS: usize = 100_000;
const KEPT_GLANCES: usize = 400;

/// What never changes about a message, by folder digest and UIDVALIDITY.
#[derive(Default)]
pub(super) struct Memory(Mutex<HashMap<(u32, u32), Shared>>);

type Shared = Arc<Mutex<Known>>;

#[derive(Default)]
struct Known {
    arrivals: BTreeMap<u32, i64>,
    glances: BTreeMap<u32, Arc<Glance>>,
}

impl Memory {
    /// What has grown too large starts afresh. A call that still uses it keeps its own.
    fn of(&self, folder: u32, validity: u32) -> Shared {
        let mut folders = self.0.lock();
        folders.retain(|&(other, its_validity), known| {
            let known = known.lock();
            (other != folder || its_validity == validity)
                && known.arrivals.len() <= KEPT_ARRIVALS
                && known.glances.len() <= KEPT_GLANCES
        });
        if folders.len() >= KEPT_FOLDERS && !folders.contains_key(&(folder, validity)) {
            folders.clear();
        }
        folders.entry((folder, validity)).or_default().clone()
    }
}

pub(super) async fn list(
    session: &mut Session,
    memory: &Memory,
    query: &Query,
) -> Result<Listing, Fault> {
    let folder = match &query.folder {
        Some(name) if !query.is_for_inbox() => session.folder_named(name).await?,
        _ => Folder::inbox(),
    };
    let opened = session.examine(&folder.path).await?;
    query.check_validity(opened.validity)?;
    let known = memory.of(folder.digest(), opened.validity);
    let mut finder = Finder { session, known: &known, query, validity: opened.validity };

    let mut criteria = criteria(query);
    if opened.messages > SAMPLE {
        let last = format!("{}:*", opened.messages - SAMPLE);
        if let Some(floor) = finder.newest(criteria.clone().words(&last)).await?.get(query.limit) {
            criteria = criteria.words(&format!("SINCE {}", day(floor.arrived, -MARGIN)));
        }
    }
    let mut page = finder.newest(criteria).await?;
    let has_more = page.len() > query.limit;
    page.truncate(query.limit);

    let uids: Vec<_> = page.iter().map(|position| position.uid).collect();
    let mut new = uids.clone();
    new.retain(|uid| !known.lock().glances.contains_key(uid));
    let glances = session.beginnings::<Glance>(&new).await?;
    known.lock().glances.extend(glances.into_iter().map(|(uid, glance)| (uid, glance.into())));
    let mut unread = HashMap::new();
    session.fetch(&uids, "FLAGS", |one| unread.extend(one.unread.map(|is| (one.uid, is)))).await?;

    let summary = |&Position { arrived, uid, validity }: &Position| {
        Some(Summary {
            place: Place { folder: folder.digest(), validity, uid },
            arrived: Timestamp::from_second(arrived).unwrap_or_default(),
            unread: *unread.get(&uid)?,
            glance: known.lock().glances.get(&uid)?.clone(),
        })
    };
    let mails: Vec<_> = page.iter().filter_map(summary).collect();
    let warning = (mails.len() < page.len())
        .then(|| "Some mail could not be fetched, or was removed just now.".to_owned());
    Ok(Listing { mails, rest: page.last().copied().filter(|_| has_more), warning })
}

struct Finder<'a> {
    session: &'a mut Session,
    known: &'a Mutex<Known>,
    query: &'a Query,
    validity: u32,
}

impl Finder<'_> {
    /// A page and one more of what the server finds, with the query's times applied exactly.
    async fn newest(&mut self, criteria: Command) -> Result<Vec<Position>, Fault> {
        let Self { session, known, query, validity } = self;
        let uids = session.search(criteria).await?;
        let mut new = uids.clone();
        new.retain(|uid| !known.lock().arrivals.contains_key(uid));
        session
            .fetch(&new, "INTERNALDATE", |one| {
                known.lock().arrivals.extend(one.arrived.map(|time| (one.uid, time.as_second())));
            })
            .await?;
        let known = known.lock();
        let position =
            |uid| Some(Position { arrived: *known.arrivals.get(&uid)?, uid, validity: *validity });
        let mut found: Vec<_> = uids
            .into_iter()
            .filter_map(position)
            .filter(|one| query.since.is_none_or(|since| one.arrived >= since.as_second()))
            .filter(|one| query.after.is_none_or(|after| *one < after))
            .collect();
        found.sort_unstable_by_key(|position| Reverse(*position));
        found.truncate(query.limit + 1);
        Ok(found)
    }
}

fn criteria(query: &Query) -> Command {
    let mut criteria =
        Command::new(if query.only_unread { "UNDELETED UNSEEN" } else { "UNDELETED" });
    if let Some(since) = query.since.filter(|since| since.as_second() > 0) {
        criteria = criteria.words(&format!("SINCE {}", day(since.as_second(), -MARGIN)));
    }
    if let Some(after) = query.after {
        criteria = criteria.words(&format!("BEFORE {}", day(after.arrived, MARGIN * 2)));
    }
    for word in &query.from {
        criteria = criteria.words("FROM").string(word);
    }
    for word in &query.words {
        for key in ["OR SUBJECT", "OR FROM", "OR TO", "BODY"] {
            criteria = criteria.words(key).string(word);
        }
    }
    criteria
}

fn day(seconds: i64, shift: SignedDuration) -> String {
    let time = Timestamp::from_second((seconds + shift.as_secs()).max(0));
    time.unwrap_or(Timestamp::MAX).strftime("%d-%b-%Y").to_string()
}
