//! What the command line and `doctor` ask about accounts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::doctor::{Level, Report};
use super::{App, Error, Purpose};
use crate::access::AgentSummary;
use crate::config::{AccountSettings, Config, Permit, Provider};
use crate::model::{self, Refusal, Shelf, wire_name};
use crate::shelves::{Consent, SignIn, State, Way};

/// Has no `Debug`: some carry a password or tokens.
#[derive(Serialize, Deserialize)]
pub enum AccountRequest {
    Add { accounts: Vec<AccountSettings>, password: Option<String> },
    List,
    Test(String),
    SetPassword { name: String, password: String },
    Remove(String),
    SignIn { name: String, consent: Box<Consent> },
    SignOut(String),
}

/// It runs in the asking process, and changes nothing: its result goes to the folder's owner.
pub async fn begin_sign_in(
    config: &Config,
    name: &str,
    way: Way,
) -> Result<Arc<dyn SignIn>, Error> {
    Ok(App::open(config, Purpose::Records).await?.accounts.begin_sign_in(name, way).await?)
}

impl AccountRequest {
    pub(super) fn changes_state(&self) -> bool {
        !matches!(self, Self::List | Self::Test(_))
    }

    /// Home Assistant is reached only where one of its calendars may be tried.
    pub(super) fn purpose(&self) -> Purpose {
        let is_of_hub = |account: &AccountSettings| account.provider == Provider::HomeAssistant;
        match self {
            Self::Add { accounts, .. } if accounts.iter().any(is_of_hub) => Purpose::Local,
            Self::Test(_) => Purpose::Local,
            _ => Purpose::Records,
        }
    }
}

impl App {
    pub(super) async fn answer_on_accounts(
        &self,
        request: AccountRequest,
    ) -> Result<Value, Refusal> {
        let all = &self.accounts;
        let accounts = match request {
            AccountRequest::Add { accounts, password } => {
                all.add(accounts, password.map(Into::into), None).await?
            }
            AccountRequest::List => all.list(),
            AccountRequest::Test(name) => {
                let account = all.test(&name).await?;
                return Ok(json!({ "ok": !account.has_failed(), "accounts": [account] }));
            }
            AccountRequest::SetPassword { name, password } => {
                all.set_password(name, password.into(), None).await?
            }
            AccountRequest::SignIn { name, consent } => {
                vec![all.sign_in(name, *consent, None).await?]
            }
            AccountRequest::SignOut(name) => vec![all.sign_out(name, None).await?],
            AccountRequest::Remove(name) => {
                all.remove(name.clone(), None).await?;
                return Ok(json!({ "removed": name }));
            }
        };
        Ok(json!({ "accounts": accounts }))
    }

    pub(super) async fn examine_accounts(&self, probe: bool, report: &mut Report) {
        let examined = self.accounts.list().into_iter().map(async |account| match probe {
            true => self.accounts.test(&account.name).await.unwrap_or(account),
            false => account,
        });
        for account in futures::future::join_all(examined).await {
            let check = format!("account {}", account.name);
            match account.state {
                State::Untried => {}
                State::Working => report.add(&check, Level::Ok, account.detail),
                // Nothing was tried, and a new account is not a fault.
                State::SignInNeeded if !probe => report.add(&check, Level::Warning, account.detail),
                State::Invalid => report.add(&check, Level::Invalid, account.detail),
                _ => report.add(&check, Level::Failed, account.detail),
            }
            if account.realms.is_empty() && !self.agents.list().is_empty() {
                let remedy = "It has no realm, so no named agent reaches it. Set realm.";
                report.add(&check, Level::Warning, remedy);
            }
            let is_reached = |agent: &AgentSummary| {
                let reaches = |scope: &Permit| {
                    let mut realms = account.realms.iter();
                    realms.any(|&realm| {
                        account.shelves.iter().any(|&it| scope.level(realm, it).is_some())
                    })
                };
                !agent.revoked && agent.settings.scopes.iter().any(reaches)
            };
            if let Some(realm) = account.realms.first().map(wire_name)
                && !self.agents.list().iter().any(is_reached)
            {
                let remedy = format!(
                    "No agent reaches it. Add {realm} to one's scopes in the panel, or list all that it \
                     is to have with `hearthgate agent scope NAME SCOPE...`."
                );
                report.add(&check, Level::Warning, remedy);
            }
            if account.level == model::Level::Write {
                for &shelf in &account.shelves {
                    self.find_unheard(shelf, &account.realms, &check, report);
                }
            }
        }
    }

    fn find_unheard(
        &self,
        shelf: Shelf,
        realms: &[model::Realm],
        check: &str,
        report: &mut Report,
    ) {
        for agent in self.agents.list().into_iter().filter(|agent| !agent.revoked) {
            let name = &agent.settings.name;
            for &realm in realms {
                let mut levels = agent.settings.scopes.iter().map(|it| it.level(realm, shelf));
                if levels.any(|level| level == Some(model::Level::Write))
                    && self.approvers.deciding(name, realm).is_empty()
                {
                    let remedy = format!(
                        "Nobody can approve what agent {name} writes to it. Give an approver the {} realm. \
                         Its first holder is set in the settings file: [[approvers]], with name and realms.",
                        wire_name(&realm)
                    );
                    report.add(check, Level::Warning, remedy);
                }
            }
        }
    }
}
