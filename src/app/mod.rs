//! Builds everything from the settings, runs it and stops it. The only user of `adapters`.

mod accounts;
mod addon;
mod cap;
mod control;
mod credentials;
mod diagnostics;
mod disk;
mod doctor;
mod folder;
mod hue;
mod panel;
mod people;
mod providers;
mod serve;
mod setup;
mod sources;

use std::sync::Arc;

use crate::access::Agents;
use crate::adapters::{cloud, demo, home_assistant, hue::Hue, mqtt};
use crate::audit::Audit;
use crate::config::{Config, SettingsError};
use crate::confirm::{Approvers, Book, StandingYeses};
use crate::home::{Home, Marks, Mirror};
use crate::memory::Memories;
use crate::model::Refusal;
use crate::shelves::{Accounts, Means, Shelves};
use crate::store::{Store, StoreError};
use crate::tools::{self, Tools};
use crate::vault::Vault;
use crate::writes::{Channels, Household, Templates, Writes};
pub use accounts::{AccountRequest, begin_sign_in};
pub use control::{Request, ask};
use credentials::Credentials;
pub use doctor::{Level, doctor};
pub use serve::{Running, serve_stdio, stop_signal, survive_file_size_limit};
pub use setup::{keep_home_assistant_token, try_home_assistant};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A connection, the disk or another process is at fault.
    #[error("{0}")]
    Failed(String),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// How much of the settings must work.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// Agents and the audit log. No source is reached.
    Records,
    /// The house too. Only the tokens that are at hand can sign in.
    Local,
    /// Every token must be there.
    Network,
}

struct App {
    store: Store,
    vault: Vault,
    audit: Arc<Audit>,
    accounts: Arc<Accounts>,
    agents: Agents,
    approvers: Arc<Approvers>,
    book: Arc<Book>,
    channels: Arc<Channels>,
    home: Arc<Home>,
    /// Absent without Home Assistant.
    household: Option<Arc<dyn Household>>,
    marks: Marks,
    hub: Option<Arc<home_assistant::HomeAssistant>>,
    broker: Option<Arc<mqtt::Mqtt>>,
    panel_link: Option<String>,
    metrics_token: Option<crate::crypto::Digest>,
    /// Of the settings, for diagnostics.
    shape: serde_json::Value,
    bridges: hue::Bridges,
    writes: Writes,
    tools: Arc<Tools>,
    /// Of the settings that decide what the caller with no agent reads.
    nameless_digest: String,
    _sources: sources::Sources,
}

impl App {
    /// It has no channel yet, so it proposes no write until the state folder's owner adds one.
    async fn open(config: &Config, purpose: Purpose) -> Result<Arc<Self>, Error> {
        let templates = tools::check_templates(&config.templates).map_err(SettingsError::new)?;
        let store = Store::open(&config.state_dir)?;
        let vault = Vault::open(config, store.clone()).await?;
        let audit =
            Arc::new(Audit::new(store.clone(), vault.audit_key(), config.audit.max_megabytes));
        let credentials = Credentials::read(config, &vault, purpose).await?;
        let agents = Agents::load(store.clone(), audit.clone(), credentials.agents).await?;
        let approvers =
            Approvers::load(store.clone(), audit.clone(), credentials.approvers).await?;

        let mut home = Home::new(Mirror::new(config.timezone.clone(), config.home.clone()));
        let mut hub = None;
        let marks =
            Marks::load(store.clone(), audit.clone(), home.mirror.clone(), config.home.clone())
                .await?;
        if let (Some(settings), Some(token)) = (&config.home_assistant, credentials.home_assistant)
        {
            hub = Some(home.add_source(home_assistant::NAME, |feed| {
                home_assistant::HomeAssistant::new(config, settings, token, feed)
            })?);
            home.mirror.recall_links(&store).await?;
        }
        let mut broker = None;
        if let Some(settings) = config.mqtt.as_ref().filter(|_| purpose != Purpose::Records)
            && mqtt::is_there(config, settings).await
        {
            let build = |feed| mqtt::Mqtt::new(config, settings, feed);
            broker = Some(home.add_direct_source(mqtt::NAME, build)?);
        }
        if let Some(settings) = config.demo.as_ref().filter(|_| purpose != Purpose::Records) {
            home.add_source(demo::NAME, |feed| {
                demo::DemoHouse::new(settings.home.as_deref(), feed)
            })?;
        }
        let mut hue = None;
        if config.demo.is_none() {
            let home = Some(&mut home).filter(|_| purpose != Purpose::Records);
            hue =
                Some(Arc::new(Hue::open(store.clone(), vault.clone(), audit.clone(), home).await?));
        }
        let home = Arc::new(home);

        let channels = Arc::new(Channels::default());
        let shelves = Arc::new(Shelves::default());
        let (lifetimes, told) = (config.confirmations, channels.clone());
        let book =
            Book::load(store.clone(), audit.clone(), lifetimes, move |notice| told.tell(notice))
                .await?;
        let (for_calendars, mirror) = (hub.clone(), home.mirror.clone());
        let means = Means {
            store: store.clone(),
            vault: vault.clone(),
            audit: audit.clone(),
            book: book.clone(),
            shelves: shelves.clone(),
            build: Box::new(move |account| {
                providers::keepers(account, for_calendars.as_ref(), &mirror)
            }),
            begin_sign_in: cloud::begin_sign_in,
            lacks_hub: hub.is_none() && config.home_assistant.is_some(),
        };
        let accounts = Accounts::load(config, means).await?;
        let standing =
            StandingYeses::new(store.clone(), audit.clone(), agents.clone(), approvers.clone());
        let memories = Memories::load(store.clone(), audit.clone(), home.mirror.clone()).await?;
        let writes =
            Writes::new(book.clone(), standing, home.clone(), shelves.clone(), channels.clone());
        let templates = Templates::load(store.clone(), audit.clone(), templates).await?;
        writes.add_ledger(Arc::new(templates.clone()));
        let cap = cap::parts(config, &store, &vault);
        writes.add_ledger(memories.clone());
        let tools = Arc::new(Tools::new(
            home.clone(),
            shelves,
            memories,
            templates,
            writes.clone(),
            audit.clone(),
            cap,
        ));
        let _sources = sources::Sources::start(home.clone())?;
        let app = Arc::new(Self {
            store,
            vault,
            audit,
            accounts,
            agents,
            approvers,
            book,
            channels,
            home,
            marks,
            household: hub.clone().map(|hub| hub as _),
            hub,
            broker,
            metrics_token: credentials.metrics,
            shape: diagnostics::shape(config),
            panel_link: people::panel_link(config),
            bridges: hue::Bridges(hue),
            writes,
            tools,
            nameless_digest: cap::nameless_digest(config),
            _sources,
        });
        app.own_up_to_lost_rows().await;
        Ok(app)
    }
}
