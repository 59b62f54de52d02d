//! What a search asks for.

use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Timestamp, civil, tz::Offset, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::item::Item;
use crate::model::Refusal;

pub const MAX_SPAN: SignedDuration = SignedDuration::from_hours(366 * 24);
pub const DEFAULT_LIMIT: usize = 20;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shelf {
    Comms,
    Calendar,
    Tasks,
    Home,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Typed {
    #[schemars(length(min = 1, max = 64))]
    account: String,
    shelf: Shelf,
    /// Like 2027-03-14T00:00:00+01:00
    start: String,
    /// Exclusive; within 366 days
    end: String,
    /// Literal, in title or preview
    #[schemars(length(max = 256))]
    text: Option<String>,
    /// An exact mail address
    #[schemars(length(max = 320))]
    participant: Option<String>,
    /// comms only; false: only read mail
    unread: Option<bool>,
    #[schemars(range(min = 1, max = 100))]
    limit: Option<usize>,
    #[schemars(length(max = 128))]
    cursor: Option<String>,
}

#[derive(Clone)]
pub struct Request {
    pub account: String,
    pub shelf: Shelf,
    pub start: Moment,
    pub end: Moment,
    pub text: String,
    pub participant: Option<String>,
    pub unread: Option<bool>,
    pub limit: usize,
    pub cursor: Option<String>,
    /// Of tasks and the house, only what is pressing.
    pub is_briefing: bool,
}

/// An instant, and the offset that it was written with.
#[derive(Clone, Copy)]
pub struct Moment {
    pub at: Timestamp,
    pub offset: Offset,
}

impl Moment {
    pub fn parse(key: &str, typed: &str) -> Result<Self, Refusal> {
        let parsed = || {
            let pieces = Pieces::parse(typed.trim()).ok()?;
            let (offset, day) = (pieces.to_numeric_offset()?, pieces.date());
            let at = offset.to_timestamp(day.to_datetime(pieces.time()?)).ok()?;
            (1..9999).contains(&day.year()).then_some(Self { at, offset })
        };
        parsed().ok_or_else(|| {
            let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:00Z");
            Refusal::invalid(format!(
                "{key} must be a date and time with an offset, such as 2027-03-14T00:00:00+01:00. \
                 It is now {now}."
            ))
        })
    }
}

impl Typed {
    pub fn check(self) -> Result<Request, Refusal> {
        let request = Request {
            text: self.text.unwrap_or_default(),
            participant: self.participant,
            unread: self.unread,
            cursor: self.cursor.filter(|typed| !typed.is_empty()),
            ..Request::new(
                &self.account,
                self.shelf,
                [Moment::parse("start", &self.start)?, Moment::parse("end", &self.end)?],
                self.limit.unwrap_or(DEFAULT_LIMIT),
            )
        };
        let span = request.end.at.duration_since(request.start.at);
        let broken = [
            (!span.is_positive(), "end must be later than start."),
            (span > MAX_SPAN, "end must be at most 366 days after start."),
            (
                request.participant.as_deref().is_some_and(|it| !is_address(it)),
                "participant must be a mail address, with @ and no space.",
            ),
            (
                request.unread.is_some() && request.shelf != Shelf::Comms,
                "unread is for the comms shelf only. Leave it out.",
            ),
        ];
        match broken.into_iter().find(|(is_broken, _)| *is_broken) {
            Some((_, rule)) => Err(Refusal::invalid(rule)),
            None => Ok(request),
        }
    }
}

impl Request {
    pub fn new(account: &str, shelf: Shelf, [start, end]: [Moment; 2], limit: usize) -> Self {
        Self {
            account: account.to_owned(),
            shelf,
            start,
            end,
            text: String::new(),
            participant: None,
            unread: None,
            limit,
            cursor: None,
            is_briefing: false,
        }
    }

    /// A briefing's source goes on in a search, so the first byte of its places says what it is.
    pub fn is_briefing_at(&self, after: Option<&[u8]>) -> bool {
        after.map_or(self.is_briefing, |place| place.first() != Some(&0))
    }

    /// The window on a calendar, for what has a date and no time. That is the household's
    /// calendar, unless the window starts at midnight as it is written.
    pub fn days(&self, zone: &TimeZone) -> [civil::DateTime; 2] {
        let written = [self.start, self.end].map(|it| it.offset.to_datetime(it.at));
        match written {
            [start, _] if start.time() == civil::Time::midnight() => written,
            _ => [self.start, self.end].map(|it| zone.to_datetime(it.at)),
        }
    }

    pub fn has_filter(&self) -> bool {
        !self.text.is_empty() || self.participant.is_some()
    }

    /// Whether it has the text and the participant.
    pub fn takes(&self, item: &Item) -> bool {
        let has_text =
            || folded(&format!("{} {}", item.title, item.preview)).contains(&folded(&self.text));
        let mut people = item.sender.iter().chain(&item.recipients).chain(&item.attendees);
        let wanted = self.participant.as_deref().map(folded);
        (self.text.is_empty() || has_text())
            && wanted.is_none_or(|wanted| people.any(|one| folded(one) == wanted))
    }

    /// All that must stay the same from page to page.
    pub fn binding(&self) -> String {
        let Self { shelf, start, end, text, participant, unread, limit, .. } = self;
        let window = [start, end].map(|it| (it.at, it.offset.seconds()));
        serde_json::json!([shelf, window, text, participant, unread, limit]).to_string()
    }
}

pub fn is_address(typed: &str) -> bool {
    typed.contains('@') && !typed.contains(char::is_whitespace) && typed.chars().count() <= 320
}

/// Without case, and nothing else: accents and signs stay. Through upper case, ß and ς fold too.
fn folded(text: &str) -> String {
    let lower = text.chars().flat_map(char::to_lowercase);
    lower.flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}
