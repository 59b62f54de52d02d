//! Recent mail of several accounts as one list, newest arrival first.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::{Listing, Mailbox, Position, Query, Summary, Within};
use crate::model::mail::Message;
use crate::model::{Code, Level, Refusal};
use crate::shelves::{Cursors, Desk, Grant, gather};

/// A connection can die without a sign, so a list is not trusted for longer than this.
const KEPT_FOR: Duration = Duration::from_secs(45);
const KEPT_LISTS: usize = 8;
/// How much one call reads when the server cannot search.
const SIFT_MESSAGES: usize = 100;
const SIFT_TIME: Duration = Duration::from_secs(8);

pub struct Found {
    /// Each with its id and its account's name.
    pub mails: Vec<(String, String, Summary)>,
    pub next_cursor: Option<String>,
    pub warnings: Vec<String>,
    /// Of the oldest answer.
    pub fetched_at: Timestamp,
}

pub async fn recent(
    desk: &Desk,
    account: Option<&str>,
    query: Query,
    cursor: Option<&str>,
) -> Result<Found, Refusal> {
    let Query { within, unread, from, words, .. } = &query;
    let folder = if let Within::Folder(name) = within { Some(name) } else { None };
    let filters = serde_json::json!([folder, unread.is_some(), from, words]).to_string();
    let all = desk.accounts::<Mailbox>(account, Level::Read)?;
    let cursors = Cursors::new(&desk.scope, all.iter().map(|it| &*it.account), &filters);
    let mut starts = match cursor {
        Some(cursor) => resumed(&all, &cursors.read(cursor)?).ok_or_else(Cursors::invalid)?,
        None => all.iter().map(|mailbox| (mailbox.clone(), None)).collect(),
    };
    let asked = starts.iter().map(|(mailbox, _)| mailbox.clone()).collect();
    let (answers, mut warnings) = gather(asked, |mailbox| {
        let start = starts.iter().find(|(other, _)| other.name() == mailbox.name());
        let query = Query { after: start.and_then(|(_, after)| *after), ..query.clone() };
        async move { mailbox.listing(query).await.map(|fetched| (mailbox, fetched)) }
    })
    .await?;

    let mut shown: Vec<_> = answers
        .iter()
        .flat_map(|(mailbox, fetched)| fetched.listing.mails.iter().map(move |one| (mailbox, one)))
        .collect();
    shown.sort_by_key(|(_, mail)| Reverse(mail.position));
    shown.truncate(query.limit);

    // An account that failed keeps its place in the cursor, but does not by itself make one.
    let mut has_more = false;
    for (mailbox, fetched) in &answers {
        let Listing { mails, rest, warning, .. } = &fetched.listing;
        warnings.extend(warning.iter().map(|warning| format!("{}: {warning}", mailbox.name())));
        let used = shown.iter().filter(|(other, _)| other.name() == mailbox.name()).count();
        starts.retain_mut(|(other, after)| {
            if other.name() != mailbox.name() {
                return true;
            }
            *after = match used == mails.len() {
                true if rest.is_none() => return false,
                true => *rest,
                false => mails.iter().take(used).next_back().map(|mail| mail.position).or(*after),
            };
            has_more = true;
            true
        });
    }
    let named = |(mailbox, mail): (&Grant<Mailbox>, &Summary)| {
        (super::id_of(mailbox, mail), mailbox.name().to_owned(), mail.clone())
    };
    Ok(Found {
        mails: shown.into_iter().map(named).collect(),
        next_cursor: has_more.then(|| cursors.write(&places(&all, &starts))),
        warnings,
        fetched_at: answers.iter().map(|(_, one)| one.at).min().unwrap_or_else(Timestamp::now),
    })
}

/// One page of one account. For the next, its `rest` goes into the query's `after`.
pub async fn page(mailbox: &Grant<Mailbox>, query: &Query) -> Result<Listing, Refusal> {
    Ok(mailbox.listing(query.clone()).await?.listing.clone())
}

/// An account that has more to show, and how far it has been shown.
type Start = (Grant<Mailbox>, Option<Position>);

/// Stands for the top of a list in a cursor.
const TOP: [u8; 16] = [0xff; 16];

/// For each account that has more: its number among `all`, and its position.
fn places(all: &[Grant<Mailbox>], starts: &[Start]) -> Vec<u8> {
    let place = |(number, mailbox): (u8, &Grant<Mailbox>)| {
        let (_, after) = starts.iter().find(|(other, _)| other.name() == mailbox.name())?;
        Some([number].into_iter().chain(after.map_or(TOP, Position::to_bytes)))
    };
    (0..=u8::MAX).zip(all).filter_map(place).flatten().collect()
}

fn resumed(all: &[Grant<Mailbox>], places: &[u8]) -> Option<Vec<Start>> {
    let start = |[number, position @ ..]: &[u8; 17]| {
        let after = Position::from_bytes(position).filter(|_| *position != TOP);
        Some((all.get(usize::from(*number))?.clone(), after))
    };
    places.as_chunks().0.iter().map(start).collect()
}

struct Fetched {
    query: Query,
    listing: Listing,
    version: Option<u64>,
    at: Timestamp,
    began: Instant,
}

/// The last few lists of the inbox, which hold until the server tells of a change.
#[derive(Default)]
pub(super) struct Kept(Mutex<VecDeque<Arc<Fetched>>>);

impl Kept {
    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    fn find(&self, query: &Query, version: u64) -> Option<Arc<Fetched>> {
        let mut kept = self.0.lock();
        kept.retain(|one| one.version == Some(version) && one.began.elapsed() < KEPT_FOR);
        kept.iter().find(|one| one.query == *query).cloned()
    }

    fn add(&self, fetched: Arc<Fetched>) {
        let mut kept = self.0.lock();
        kept.push_front(fetched);
        kept.truncate(KEPT_LISTS);
    }
}

impl Mailbox {
    pub fn finds_parts_of_words(&self) -> bool {
        self.source.finds_parts_of_words()
    }

    async fn listing(&self, query: Query) -> Result<Arc<Fetched>, Refusal> {
        // Taken before the fetch, so that a change during it is not missed.
        let version = self.source.inbox_version().filter(|_| query.within == Within::Inbox);
        if let Some(kept) = version.and_then(|version| self.listings.find(&query, version)) {
            return Ok(kept);
        }
        let (at, began) = (Timestamp::now(), Instant::now());
        let mut listing = match self.account.link.read(|| self.source.recent(&query)).await {
            Err(refusal) if refusal.code == Code::Unsupported => self.sift(&query).await,
            Ok(found) if self.may_have_missed(&query, &found) => self.sift(&query).await,
            other => other,
        }?;
        listing.mails.retain(|mail| query.has_participant_in(&mail.glance));
        let fetched = Arc::new(Fetched { query, listing, version, at, began });
        if version.is_some() {
            self.listings.add(fetched.clone());
        }
        Ok(fetched)
    }

    /// A server that matches substrings does not read HTML's entities, or every charset, so its
    /// "none" proves nothing outside ASCII. CAP, which searches all folders, reads pages by itself.
    fn may_have_missed(&self, query: &Query, found: &Listing) -> bool {
        found.scanned == 0
            && self.finds_parts_of_words()
            && query.within != Within::Everywhere
            && query.words.iter().chain(&query.from).any(|word| !word.is_ascii())
    }

    /// Searches by reading, for a server that cannot search for signs or other scripts. It says how far it got.
    async fn sift(&self, query: &Query) -> Result<Listing, Refusal> {
        let mut wider = Query { limit: SIFT_MESSAGES, ..query.clone() };
        let is_plain =
            |word: &String| word.is_ascii() && word.contains(|c: char| c.is_alphanumeric());
        wider.from.retain(is_plain);
        wider.words.retain(is_plain);
        wider.participant = wider.participant.filter(is_plain);
        let candidates = self.account.link.read(|| self.source.recent(&wider)).await?;
        let (mut mails, mut rest, began) = (Vec::new(), candidates.rest, Instant::now());
        let mut unseen = candidates.mails.into_iter();
        while let Some(mail) = unseen.next() {
            let position = mail.position;
            let has_words = |whole: Message| query.has_words_of(&whole);
            if query.has_participant_in(&mail.glance)
                && (query.from.is_empty() && query.words.is_empty()
                    || self.message(&mail.place).await?.is_some_and(has_words))
            {
                mails.push(mail);
            }
            if unseen.len() > 0 && (mails.len() == query.limit || began.elapsed() > SIFT_TIME) {
                rest = Some(position);
                break;
            }
        }
        let warning = (rest.is_some() && mails.len() < query.limit).then(|| {
            "The server cannot search reliably for these words, so only part of the folder was \
             searched. Go on with next_cursor."
                .to_owned()
        });
        let Listing { scanned, skipped, .. } = candidates;
        Ok(Listing { mails, rest, scanned, skipped, warning: warning.or(candidates.warning) })
    }
}
