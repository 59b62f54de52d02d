//! An account as its owner is shown it. It holds no secret: of an address, only the host.

use serde::Serialize;

use crate::config::{AccountSettings, Provider};
use crate::model::{Level, Realm, Shelf, text, wire_name};
use crate::shelves::Standing;

#[derive(Clone, Serialize)]
pub struct AccountSummary {
    pub name: String,
    pub provider: Provider,
    pub realms: Vec<Realm>,
    /// The first of `shelves`.
    pub shelf: Option<Shelf>,
    pub shelves: Vec<Shelf>,
    /// The most that any agent can do with it.
    pub level: Level,
    pub login: Option<String>,
    pub server: String,
    pub in_settings_file: bool,
    pub state: State,
    /// What a test found, or what is wrong and how to mend it.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Untried,
    Working,
    Failing,
    PasswordRefused,
    SignInNeeded,
    Invalid,
}

impl AccountSummary {
    pub(super) fn new(
        settings: &AccountSettings,
        in_settings_file: bool,
        standing: Standing,
    ) -> Self {
        let sentence = |why: String| format!("{}.", text::one_line(why.trim_end_matches('.')));
        let (state, detail) = match standing {
            Standing::Untried => (State::Untried, String::new()),
            Standing::Working => (State::Working, String::new()),
            // A remedy follows a semicolon.
            Standing::Unreachable(why) if why.contains("; ") => (State::Failing, sentence(why)),
            Standing::Unreachable(why) => {
                (State::Failing, sentence(why) + " Check its address, and that its server runs.")
            }
            Standing::PasswordRefused => {
                let detail = "The server refused the user name or password. Many providers take \
                              only an app password.";
                (State::PasswordRefused, detail.to_owned())
            }
            Standing::SignInNeeded(refusal) => (State::SignInNeeded, refusal.message),
            Standing::Broken(why) => (State::Invalid, sentence(why)),
        };
        let host = settings.url.iter().chain(&settings.imap_url).find_map(|url| url.host_str());
        let file = || settings.path.as_ref().map(|path| path.display().to_string());
        Self {
            name: settings.name.clone(),
            provider: settings.provider,
            realms: settings.realms().iter().collect(),
            shelf: settings.shelves().first().copied(),
            shelves: settings.shelves(),
            level: settings.most(),
            login: settings.login().map(str::to_owned),
            server: host
                .map(str::to_owned)
                .or_else(file)
                .or(settings.entity.clone())
                .or(settings.mailbox.clone())
                .unwrap_or_else(|| wire_name(&settings.provider)),
            in_settings_file,
            state,
            detail,
        }
    }

    pub(super) fn having_found(self, found: Option<String>) -> Self {
        Self { detail: found.unwrap_or(self.detail), ..self }
    }

    pub fn has_failed(&self) -> bool {
        !matches!(self.state, State::Untried | State::Working)
    }
}
