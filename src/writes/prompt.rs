//! The MCP client's own prompt. It belongs to one call, so it is no lasting channel.

use std::time::Duration;

use super::{Answer, Writes};
use crate::access::Scope;
use crate::confirm::{Approver, Stage};
use crate::model::{Action, Code, Receipt, Refusal};

/// What to put to the person at the client.
pub struct Question {
    pub confirmation_id: String,
    pub text: String,
}

pub(super) fn may_ask(scope: &Scope, action: &Action) -> bool {
    Approver::at_client(scope)
        .is_some_and(|sitter| sitter.may_approve(scope.caller().name(), action))
}

impl Writes {
    /// `None` unless whoever sits at this agent's client may approve this write.
    pub fn question(&self, scope: &Scope, answer: &Answer) -> Option<Question> {
        let Answer::Proposed(proposed) = answer else { return None };
        let proposal = self.book.own(scope, &proposed.confirmation_id)?;
        // The agent's preview: the client is the agent's, and learns no more than it does.
        (may_ask(scope, &proposal.action) && matches!(proposal.stage(), Stage::Pending)).then(
            || Question { confirmation_id: proposal.id.clone(), text: proposed.preview.clone() },
        )
    }

    /// Completes when the question needs no answer any more.
    pub async fn settled(&self, scope: &Scope, id: &str) {
        if let Some(proposal) = self.book.own(scope, id) {
            proposal.until(|stage| !matches!(stage, Stage::Pending)).await;
        }
    }

    /// Gives the write's status. With no `answer`, it is left to the other channels.
    pub async fn answer(
        &self,
        scope: &Scope,
        id: String,
        answer: Option<bool>,
        wait: Duration,
    ) -> Result<Receipt, Refusal> {
        let approver = Approver::at_client(scope).ok_or_else(|| {
            Refusal::new(Code::Forbidden, "This agent's writes cannot be approved at its client.")
        })?;
        let decided = match answer {
            Some(true) => self.approve_and_run(approver, id.clone(), wait).await.map(Some),
            Some(false) => self.deny(Some(approver), id.clone()).await.map(Some),
            None => Ok(None),
        };
        match decided {
            Ok(Some(receipt)) => Ok(receipt),
            // It was decided elsewhere, or this answer is a repeat or came late.
            Ok(None) | Err(Refusal { code: Code::Conflict | Code::Expired, .. }) => {
                let running =
                    self.book.own(scope, &id).is_some_and(|proposal| proposal.stage().has_run());
                self.status(scope, &id, if running { wait } else { Duration::ZERO }).await
            }
            Err(refusal) => Err(refusal),
        }
    }
}
