//! The first page: what waits for a yes, what became of the last few, and the pause switch.

use std::time::Duration;

use askama::Template;
use jiff::Timestamp;
use tokio::time::Instant;

use super::page::{Answer, Frame, Stop, ago, go_to};
use super::trial::{TRIALS, Trial};
use super::visit::Visit;
use crate::confirm::{Proposal, Stage};
use crate::home::Health;
use crate::model::{Preview, Reader, Refusal, Status, text, wire_name};
use crate::store::WriteRow;

const MAX_CARDS: usize = 50;
const MAX_OUTCOMES: u32 = 8;
/// Most writes end within this. A slower one shows as under way.
const RECEIPT_WAIT: Duration = Duration::from_millis(1500);
/// The first page must not wait for what is only a reminder.
const FLAGS_WAIT: Duration = Duration::from_millis(500);

#[derive(Template)]
#[template(path = "requests.html")]
struct Requests {
    frame: Frame,
    board: Board,
    has_role: bool,
    doubt: Option<String>,
    bypasses: usize,
    /// An owner has yet to be linked to Home Assistant.
    unlinked: bool,
    trials: &'static [Trial],
}

/// The part of the page that follows changes.
#[derive(Template)]
#[template(path = "board.html")]
pub struct Board {
    csrf: String,
    paused: bool,
    decides: bool,
    manages: bool,
    outages: Vec<String>,
    /// Each with how long ago it came.
    notices: Vec<(String, String)>,
    cards: Vec<Card>,
    waiting: usize,
    outcomes: Vec<Outcome>,
}

struct Card {
    id: String,
    agent: String,
    previews: Vec<Preview>,
    opening: bool,
    seconds: u64,
}

struct Outcome {
    id: String,
    status: String,
    label: &'static str,
    preview: String,
    note: String,
    agent: String,
    approver: Option<String>,
    when: String,
}

pub(super) async fn show(visit: Visit) -> Answer {
    if visit.who.manager.is_some() && visit.panel.approvers.list().is_empty() {
        return Ok(go_to("set-up"));
    }
    page(&visit, None).await
}

pub(super) async fn approve(visit: Visit) -> Answer {
    let (approver, id) = (visit.approver()?, visit.fields.text("id").to_owned());
    after(&visit, visit.panel.writes.approve_and_run(approver, id, RECEIPT_WAIT).await).await
}

pub(super) async fn deny(visit: Visit) -> Answer {
    let (approver, id) = (visit.approver()?, visit.fields.text("id").to_owned());
    after(&visit, visit.panel.writes.deny(Some(approver), id).await).await
}

pub(super) async fn pause(visit: Visit) -> Answer {
    visit.any_role()?;
    after(&visit, visit.panel.writes.book.set_paused(true, visit.who.name.clone()).await).await
}

pub(super) async fn resume(visit: Visit) -> Answer {
    visit.manager()?;
    after(&visit, visit.panel.writes.book.set_paused(false, visit.who.name.clone()).await).await
}

/// Back to the first page, which shows the outcome or the refusal.
pub(super) async fn after<T>(visit: &Visit, result: Result<T, Refusal>) -> Answer {
    match result.err() {
        None => Ok(go_to("./")),
        refusal => page(visit, refusal).await,
    }
}

async fn page(visit: &Visit, refusal: Option<Refusal>) -> Answer {
    let (panel, who) = (&visit.panel, &visit.who);
    let board = Board::read(visit).await?;
    let reminds = board.manages && panel.is_full() && panel.household.is_some();
    let bypasses = match reminds && board.cards.is_empty() {
        true => tokio::time::timeout(FLAGS_WAIT, panel.bypasses()).await.ok().and_then(Result::ok),
        false => None,
    };
    let nobody_linked =
        || panel.approvers.list().iter().all(|person| person.settings.ha_user.is_none());
    Ok(visit.frame("./", "Requests").refusing(refusal).render(|frame| Requests {
        frame,
        board,
        has_role: who.has_role(),
        doubt: who.doubt.clone(),
        bypasses: bypasses.map_or(0, |found| found.len()),
        unlinked: reminds && nobody_linked(),
        trials: if panel.http.demo_link.is_some() { TRIALS } else { &[] },
    }))
}

impl Board {
    pub async fn read(visit: &Visit) -> Result<Self, Stop> {
        let (panel, approver) = (&visit.panel, visit.who.approver.as_ref());
        let book = &panel.writes.book;
        let recent = book.recent(visit.remit(), MAX_OUTCOMES).await?;
        let mut waiting = book.unspent();
        waiting.retain(|proposal| {
            matches!(proposal.stage(), Stage::Pending)
                && approver.is_some_and(|by| by.may_see(proposal))
        });
        let outage = |(name, health)| match health {
            Health::Live => None,
            Health::Connecting => Some(format!("{name} has not answered yet.")),
            Health::Down(why) => Some(format!("{name} {why}.")),
        };
        Ok(Self {
            csrf: panel.sessions.csrf(&visit.claim),
            paused: *book.changes().borrow(),
            decides: approver.is_some(),
            manages: visit.who.manager.is_some(),
            outages: panel.mirror().health().into_iter().filter_map(outage).collect(),
            notices: approver
                .into_iter()
                .flat_map(|by| panel.channels.notices_for(Some(by)))
                .map(|(text, age)| (text, ago(Timestamp::now() - age)))
                .collect(),
            cards: waiting.iter().take(MAX_CARDS).map(|proposal| Card::of(proposal)).collect(),
            waiting: waiting.len(),
            outcomes: recent.into_iter().map(Outcome::of).collect(),
        })
    }
}

impl Card {
    fn of(proposal: &Proposal) -> Self {
        Self {
            id: proposal.id.clone(),
            agent: proposal.caller.name().to_owned(),
            previews: proposal.action.previews(|_| Reader::Approver),
            opening: proposal.action.is_opening(),
            seconds: proposal.deadline.saturating_duration_since(Instant::now()).as_secs(),
        }
    }

    /// As the page's script shows it.
    fn time_left(&self) -> String {
        match (self.seconds / 3600, self.seconds / 60 % 60, self.seconds % 60) {
            (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
            (hours, minutes, _) => format!("{hours} h {minutes} min"),
        }
    }
}

impl Outcome {
    /// A receipt's message is worded for its agent, so it is shown only where nothing else says why.
    fn of((WriteRow { agent, receipt, approver, .. }, at): (WriteRow, i64)) -> Self {
        let label = match receipt.status {
            Status::Pending | Status::Running => "Under way",
            Status::Done => "Done",
            Status::Failed => "Failed",
            Status::Unknown => "Not confirmed",
            Status::Denied => "Denied",
            Status::Expired | Status::NotRun => "Expired",
        };
        let notes = receipt.all_results().filter_map(|result| result.note.as_deref()).take(3);
        let notes = notes.collect::<Vec<_>>().join(" ");
        let note = match receipt.status {
            Status::Failed | Status::Unknown | Status::Expired if !receipt.has_run() => {
                receipt.message.clone()
            }
            Status::Failed | Status::Unknown => format!("{notes} {}", receipt.tally()),
            _ => notes,
        };
        Self {
            preview: receipt.headline(),
            id: receipt.confirmation_id,
            status: wire_name(&receipt.status),
            label,
            note: text::one_line(note.trim()),
            agent,
            approver,
            when: ago(Timestamp::from_millisecond(at).unwrap_or_default()),
        }
    }
}
