//! The newest mail of a folder or of all, at a cost that does not grow with the folder.
//!
//! UIDs follow arrival only roughly: a mail that is moved back gets a new one. So the last few
//! messages give a date that the page cannot go below, and the server is asked for all since then.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::folders::{Folder, Spot};
use super::session::Session;
use super::wire::Command;
use crate::model::mail::Place;
use crate::shelves::Fault;
use crate::shelves::mail::{Glance, Listing, Position, Query, Summary, Within};

const SAMPLE: u32 = 250;
/// SINCE and BEFORE compare whole days, in a zone of the server's choice.
const MARGIN: SignedDuration = SignedDuration::from_hours(24);
/// In all folders together.
const KEPT_ARRIVALS: usize = 200_000;
const KEPT_GLANCES: usize = 1000;

#[derive(Default)]
pub(super) struct Memory {
    /// What never changes about a message, by folder digest and UIDVALIDITY.
    known: Mutex<HashMap<(u32, u32), Shared>>,
    /// When the last search of all folders began, and those that it did not find empty. That is
    /// new enough for the calls that were already waiting then.
    survey: Mutex<Option<(Instant, Vec<Folder>)>>,
}

type Shared = Arc<Mutex<Known>>;

#[derive(Default)]
struct Known {
    arrivals: BTreeMap<u32, i64>,
    glances: BTreeMap<u32, Arc<Glance>>,
}

impl Memory {
    /// Too many arrivals start afresh, and a call that still uses them keeps its own. Of too many
    /// glances, the fullest folder's oldest go.
    fn of(&self, folder: u32, validity: u32) -> Shared {
        let mut folders = self.known.lock();
        folders.retain(|&(other, its_validity), _| other != folder || its_validity == validity);
        let total = |count: fn(&Known) -> usize| -> usize {
            folders.values().map(|known| count(&known.lock())).sum()
        };
        let spare = total(|known| known.glances.len()).saturating_sub(KEPT_GLANCES);
        if total(|known| known.arrivals.len()) > KEPT_ARRIVALS {
            folders.clear();
        }
        for _ in 0..spare {
            if let Some(fullest) = folders.values().max_by_key(|known| known.lock().glances.len()) {
                fullest.lock().glances.pop_first();
            }
        }
        folders.entry((folder, validity)).or_default().clone()
    }
}

pub(super) async fn list(
    session: &mut Session,
    memory: &Memory,
    query: &Query,
    asked: Instant,
) -> Result<Listing, Fault> {
    let survey = memory.survey.lock().clone().filter(|(began, _)| *began > asked);
    let (began, mut folders) = match (&query.within, survey) {
        (Within::Inbox, _) => (asked, vec![Folder::inbox()]),
        (Within::Folder(name), _) => (asked, vec![session.folder_named(name).await?]),
        (Within::Everywhere, Some(survey)) => survey,
        (Within::Everywhere, None) => (Instant::now(), session.everywhere().await?),
    };
    let (is_everywhere, is_narrow) = (query.within == Within::Everywhere, is_narrow(query));
    if is_narrow {
        // Most of a page is from the inbox, which is then still open.
        folders.sort_by_key(|folder| folder.path == Folder::inbox().path);
    }
    let (mut worth_a_look, mut open) = (Vec::new(), None);
    let (mut page, mut searched, mut closed) = (Vec::<Position>::new(), Vec::new(), 0);
    for folder in &folders {
        let opened = match session.examine(&folder.path).await {
            // Servers also list folders that others share, and that this user may not open.
            Err(Fault::Other(_)) if is_everywhere && folder.path != Folder::inbox().path => {
                (closed, open) = (closed + 1, None);
                worth_a_look.push(folder.clone());
                continue;
            }
            opened => opened?,
        };
        open = Some(&folder.path);
        worth_a_look.extend((opened.messages > 0).then(|| folder.clone()));
        // UIDs repeat between folders, so a list of several tells its folders apart instead.
        let mark = if is_everywhere { folder.digest() } else { opened.validity };
        if !is_everywhere {
            query.check_validity(mark)?;
        }
        let known = memory.of(folder.digest(), opened.validity);
        let mut finder = Finder { session, known: &known, query, validity: mark };
        let mut criteria = criteria(query);
        let mut floor = page.get(query.limit).copied();
        if opened.messages > SAMPLE && !is_narrow {
            let last = format!("{}:*", opened.messages - SAMPLE);
            let sample = finder.newest(criteria.clone().words(&last)).await?;
            floor = floor.max(sample.get(query.limit).copied());
        }
        if let Some(floor) = floor {
            criteria = criteria.words(&format!("SINCE {}", day(floor.arrived, -MARGIN)));
        }
        if opened.messages > 0 {
            page.extend(finder.newest(criteria).await?);
        }
        page.sort_unstable_by_key(|position| Reverse(*position));
        page.truncate(query.limit + 1);
        searched.push((folder, opened.validity, mark, known));
    }
    if is_everywhere {
        *memory.survey.lock() = Some((began, worth_a_look));
    }
    let has_more = page.len() > query.limit;
    page.truncate(query.limit);

    let mut found = BTreeMap::new();
    for (folder, validity, mark, known) in searched.into_iter().rev() {
        let here: Vec<_> = page.iter().filter(|one| one.validity == mark).copied().collect();
        if !here.is_empty()
            && (open.take() == Some(&folder.path)
                || session.examine(&folder.path).await?.validity == validity)
        {
            let mails = summaries(session, &known, (folder.digest(), validity), &here).await?;
            found.extend(mails.into_iter().map(|mail| (mail.position, mail)));
        }
    }
    let mails = page.iter().map(|position| found.remove(position)).collect();
    let listing = Listing::of(mails, page.last().copied().filter(|_| has_more));
    let unsearched = (closed > 0).then(|| format!("{closed} of the folders could not be opened."));
    Ok(Listing { warning: listing.warning.or(unsearched), ..listing })
}

/// Whether so little can fit that a sample would cost more than it saves.
fn is_narrow(query: &Query) -> bool {
    let days = if query.participant.is_some() { 100 } else { 7 };
    let until = query.ceiling().unwrap_or(i64::MAX).min(Timestamp::now().as_second());
    query.since.is_some_and(|since| until.saturating_sub(since.as_second()) <= days * 86_400)
}

pub(super) async fn one(
    session: &mut Session,
    memory: &Memory,
    place: &Place,
) -> Result<Option<Summary>, Fault> {
    let Some(Spot { folder, validity, uid }) = session.examine_place(place).await? else {
        return Ok(None);
    };
    let (known, query) = (memory.of(folder, validity), Query::default());
    let mut finder = Finder { session, known: &known, query: &query, validity };
    let position = finder.newest(Command::new(&format!("UID {uid}"))).await?;
    Ok(summaries(session, &known, (folder, validity), &position).await?.pop())
}

/// Of messages in the open folder. Those that are gone are left out.
async fn summaries(
    session: &mut Session,
    known: &Mutex<Known>,
    (folder, validity): (u32, u32),
    positions: &[Position],
) -> Result<Vec<Summary>, Fault> {
    let uids: Vec<_> = positions.iter().map(|position| position.tie).collect();
    let kept = |&uid: &u32| Some((uid, known.lock().glances.get(&uid)?.clone()));
    let mut glances: BTreeMap<_, _> = uids.iter().filter_map(kept).collect();
    let new: Vec<_> = uids.iter().copied().filter(|uid| !glances.contains_key(uid)).collect();
    let fetched = session.beginnings::<Glance>(&new).await?;
    glances.extend(fetched.into_iter().map(|(uid, glance)| (uid, glance.into())));
    known.lock().glances.extend(glances.clone());
    let mut unread = HashMap::new();
    session.fetch(&uids, "FLAGS", |one| unread.extend(one.unread.map(|is| (one.uid, is)))).await?;

    let summary = |&position: &Position| {
        let uid = position.tie;
        Some(Summary {
            place: Spot { folder, validity, uid }.place(),
            position,
            arrived: arrival(position),
            modified: None,
            unread: *unread.get(&uid)?,
            glance: glances.get(&uid)?.clone(),
        })
    };
    Ok(positions.iter().filter_map(summary).collect())
}

fn arrival(position: Position) -> Timestamp {
    Timestamp::from_second(position.arrived).unwrap_or_default()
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
        let position = |uid| {
            Some(Position { arrived: *known.arrivals.get(&uid)?, tie: uid, validity: *validity })
        };
        let mut found: Vec<_> = uids
            .into_iter()
            .filter_map(position)
            .filter(|&one| query.spans(arrival(one), one))
            .collect();
        found.sort_unstable_by_key(|position| Reverse(*position));
        found.truncate(query.limit + 1);
        Ok(found)
    }
}

fn criteria(query: &Query) -> Command {
    let mut criteria = Command::new(match query.unread {
        Some(true) => "UNDELETED UNSEEN",
        Some(false) => "UNDELETED SEEN",
        None => "UNDELETED",
    });
    if query.within == Within::Everywhere {
        criteria = criteria.words("UNDRAFT");
    }
    if let Some(since) = query.since.filter(|since| since.as_second() > 0) {
        criteria = criteria.words(&format!("SINCE {}", day(since.as_second(), -MARGIN)));
    }
    if let Some(ceiling) = query.ceiling() {
        criteria = criteria.words(&format!("BEFORE {}", day(ceiling, MARGIN * 2)));
    }
    if let Some(address) = &query.participant {
        for key in ["OR FROM", "OR TO", "CC"] {
            criteria = criteria.words(key).string(address);
        }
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
    let time = Timestamp::from_second(seconds.saturating_add(shift.as_secs()).max(0));
    time.unwrap_or(Timestamp::MAX).strftime("%d-%b-%Y").to_string()
}
