//! Hands the panel what it shows and changes.

use std::sync::Arc;

use secrecy::SecretString;

use super::{App, control::COMMAND_LINE};
use crate::config::{self, ApproverSettings};
use crate::{model::Refusal, web};

impl App {
    /// `http` is the port that agents connect to, also when the parts are for ingress.
    pub(super) fn web_parts(self: &Arc<Self>, http: &config::Http) -> web::Parts {
        let app = self.clone();
        web::Parts {
            http: http.clone(),
            accounts: self.accounts.clone(),
            agents: self.agents.clone(),
            approvers: self.approvers.clone(),
            audit: self.audit.clone(),
            bridges: Arc::new(self.bridges.clone()),
            channels: self.channels.clone(),
            diagnostics: Arc::new(move || {
                let app = app.clone();
                Box::pin(async move { app.diagnostics().await })
            }),
            household: self.household.clone(),
            marks: self.marks.clone(),
            metrics_token: self.metrics_token,
            store: self.store.clone(),
            tools: self.tools.clone(),
            writes: self.writes.clone(),
        }
    }

    /// Makes an owner and gives their token. They are kept in the store and not in the settings
    /// file, so that they can link their own phone in the panel.
    pub(super) async fn add_owner(&self, name: String) -> Result<SecretString, Refusal> {
        let old = self.approvers.list().into_iter().find(|person| person.is_named(&name));
        let base = old.map(|old| (*old.settings).clone()).unwrap_or_default();
        self.approvers
            .save(COMMAND_LINE, ApproverSettings { name: name.clone(), owner: true, ..base })
            .await?;
        self.approvers.issue_token(COMMAND_LINE, name).await
    }
}
