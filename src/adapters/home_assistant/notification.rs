//! What the companion app is sent, and what comes back when a button is tapped. No I/O.

use serde::Deserialize;
use serde_json::{Value, json};

use super::services::ServiceCall;
use crate::crypto;
use crate::model::{Realm, Realms, Receipt, Status, StepResult, text};

/// In characters: about what a phone shows of a notification beside its buttons.
const FITS: usize = 180;
/// For a preview of several lines: the rows of an opened notification, and the characters in each.
const ROWS: usize = 10;
const ROW: usize = 45;
const APPROVE: &str = "HEARTHGATE_APPROVE";
const DENY: &str = "HEARTHGATE_DENY";

pub struct Notification {
    message: String,
    data: Value,
}

/// A request as a phone shows it.
pub struct Card {
    text: String,
    /// Nobody may approve what they were not shown in full.
    pub is_whole: bool,
}

/// A button of ours, tapped in a companion app.
pub struct Tap {
    pub approves: bool,
    pub write_id: String,
    pub nonce: String,
    /// Home Assistant sets this from the app's registration.
    pub user: String,
}

impl Card {
    /// A notification passes through Apple's or Google's servers, so one about work says nothing.
    pub fn new(realms: Realms, agent: &str, preview: &str) -> Self {
        let text = format!("{agent} asks: {preview}");
        if realms.contains(Realm::Work) {
            return Self { text: "A work request is waiting.".into(), is_whole: false };
        }
        let rows: usize = text.lines().map(|line| line.chars().count().div_ceil(ROW)).sum();
        match if text.contains('\n') { rows <= ROWS } else { text.chars().count() <= FITS } {
            true => Self { text, is_whole: true },
            false => {
                Self { text: text.chars().take(FITS).chain(['…']).collect(), is_whole: false }
            }
        }
    }

    pub fn asking(&self, write_id: &str, nonce: &str, panel: Option<&str>) -> Notification {
        let button = |verb: &str, title: &str| {
            let action = format!("{verb}:{write_id}:{nonce}");
            json!({ "action": action, "title": title, "authenticationRequired": true })
        };
        let first = match self.is_whole {
            true => button(APPROVE, "Approve"),
            false => json!({ "action": "URI", "title": "Review", "uri": panel }),
        };
        let mut data = json!({
            "tag": tag(write_id),
            "actions": [first, button(DENY, "Deny")],
            // At once, even to a sleeping phone: on Android, then on iOS.
            "ttl": 0,
            "priority": "high",
            "push": { "interruption-level": "time-sensitive" },
        });
        if let (Some(panel), Some(data)) = (panel, data.as_object_mut()) {
            data.extend(["clickAction", "url"].map(|key| (key.to_owned(), json!(panel))));
        }
        Notification { message: self.text.clone(), data }
    }
}

impl Notification {
    /// Takes the place of the request, without a sound.
    pub fn outcome(realms: Realms, receipt: &Receipt) -> Self {
        let data = json!({
            "tag": tag(&receipt.confirmation_id),
            "alert_once": true,
            "push": { "interruption-level": "passive" },
        });
        Self { message: status_words(realms, receipt), data }
    }

    /// It has a tag of its own, so that it cannot take the place of a newer outcome.
    pub fn idle_tap(write_id: &str, why: &str) -> Self {
        let data = json!({ "tag": tag(write_id) + "-tap" });
        Self { message: format!("Nothing was done by your tap. {why}"), data }
    }

    /// The same notice again replaces the last.
    pub fn notice(text: &str) -> Self {
        let digest: String = crypto::encode(crypto::sha256(text)).chars().take(12).collect();
        Self {
            message: text.to_owned(),
            data: json!({ "tag": format!("hearthgate-notice-{digest}") }),
        }
    }

    pub fn to(self, phone: &str) -> Result<ServiceCall, String> {
        ServiceCall::notify(phone, &self.message, self.data)
    }
}

pub fn status_words(realms: Realms, receipt: &Receipt) -> String {
    let status = match receipt.status {
        Status::Pending => "Still waiting",
        Status::Running => "Approved and under way",
        Status::Done => "Approved and done",
        Status::Failed => "Approved, but it failed",
        Status::Unknown => "Approved, but it is not known whether it worked",
        Status::Denied => "Denied, so nothing was done",
        Status::Expired | Status::NotRun => "Expired, so nothing was done",
    };
    if realms.contains(Realm::Work) {
        return format!("{status}: a work request.");
    }
    let tells_why = |it: &&StepResult| it.status != Status::Done || receipt.status == Status::Done;
    let mut notes = receipt.all_results().filter(tells_why);
    let note = notes.find_map(|result| result.note.as_deref()).unwrap_or_default();
    let preview = text::shortened(&receipt.headline(), FITS);
    let tally = if receipt.status == Status::Done { String::new() } else { receipt.tally() };
    format!("{status}: {preview} {note} {tally}").trim_end().to_owned()
}

/// It depends on the write alone, so that a later run can replace what an earlier one sent.
fn tag(write_id: &str) -> String {
    format!("hearthgate-{write_id}")
}

impl Tap {
    /// `None` for the buttons of others, and for an event that an automation fired.
    pub fn parse(event: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Event {
            origin: String,
            data: Data,
            context: Context,
        }
        #[derive(Deserialize)]
        struct Data {
            action: String,
        }
        #[derive(Deserialize)]
        struct Context {
            user_id: String,
        }
        let Event { origin, data, context } = serde_json::from_str(event).ok()?;
        let [verb @ (APPROVE | DENY), write_id, nonce] =
            *data.action.split(':').collect::<Vec<_>>()
        else {
            return None;
        };
        (origin == "REMOTE").then(|| Self {
            approves: verb == APPROVE,
            write_id: write_id.to_owned(),
            nonce: nonce.to_owned(),
            user: context.user_id,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_work_notification_carries_no_content_and_cannot_approve() {
        let receipt = Receipt {
            status: Status::Done,
            confirmation_id: "id".into(),
            preview: "Send the merger plan.".into(),
            targets: Vec::new(),
            message: "The merger plan is sent.".into(),
            results: Vec::new(),
            steps: Vec::new(),
        };
        let card = Card::new(Realm::Work.into(), "merger-agent", &receipt.preview);
        let asking = card.asking("id", "nonce", Some("/panel"));
        for sent in [asking, Notification::outcome(Realm::Work.into(), &receipt)] {
            let sent = serde_json::to_string(&sent.to("notify.mobile_app_a").unwrap()).unwrap();
            assert!(!sent.contains("merger") && !sent.contains(APPROVE), "{sent}");
        }
    }

    #[test]
    fn only_a_companion_app_can_be_notified() {
        for other in ["notify.smtp", "notify.notify", "lock.unlock", "mobile_app_a"] {
            assert!(Notification::notice("Hello.").to(other).is_err(), "{other}");
        }
    }
}
