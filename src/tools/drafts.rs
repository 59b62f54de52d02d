//! Saving a draft: the one write that needs no yes. It is still paused and audited like the others.

use futures::future::BoxFuture;

use super::Tools;
use crate::access::Scope;
use crate::audit::{Entry, Event};
use crate::model::{Realm, Realms, Refusal, text};

pub(super) struct Drafted {
    pub json: String,
    pub realm: Realm,
    /// For the audit log, so it holds no body.
    pub detail: String,
}

impl Tools {
    pub(super) async fn save_draft(
        &self,
        scope: &Scope,
        draft: BoxFuture<'static, Result<Drafted, Refusal>>,
    ) -> Result<String, Refusal> {
        self.writes.book.not_paused()?;
        let (audit, agent) = (self.audit.clone(), Some(scope.caller().name().to_owned()));
        let save = async move {
            let Drafted { json, realm, detail } = draft.await?;
            let realm = Some(Realms::from(realm).to_string());
            let entry = Entry { agent, realm, ..Event::Drafted.entry(text::one_line(&detail)) };
            if let Err(error) = audit.record(entry).await {
                tracing::error!("a saved draft is not in the audit log: {error}");
            }
            Ok(json)
        };
        self.writes.outliving(save).await
    }
}
