//! Checks the settings and, on request, each connection. Every fault comes with its remedy.

use std::collections::HashSet;

use secrecy::ExposeSecret;
use serde::Serialize;

use super::{App, Error, Purpose, credentials::Credentials};
use crate::access::AgentSummary;
use crate::adapters::mqtt;
use crate::config::{AgentSettings, Config, Permit};
use crate::home::Health;
use crate::model::{Named, Realm, text};
use crate::tools::Arguments;
use crate::{store::Store, tls, vault::Vault};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Warning,
    /// A connection or the disk.
    Failed,
    /// The settings.
    Invalid,
}

#[derive(Default, Serialize)]
pub struct Report {
    ok: bool,
    checks: Vec<Check>,
    /// What `cap_status` says, of every account.
    #[serde(flatten)]
    pub status: Arguments,
}

#[derive(Serialize)]
struct Check {
    check: String,
    status: Level,
    detail: String,
}

pub async fn doctor(config: &Config, probe: bool) -> Report {
    let mut report = Report::default();
    match examine(config, probe, &mut report).await {
        Ok(()) => {}
        Err(Error::Failed(why)) => report.add("state", Level::Failed, format!("{why}.")),
        Err(error) => report.add("settings", Level::Invalid, format!("{error}.")),
    }
    report.ok = report.worst() <= Level::Warning;
    report
}

async fn examine(config: &Config, probe: bool, report: &mut Report) -> Result<(), Error> {
    let store = Store::open(&config.state_dir)?;
    store.run(|db| db.check()).await?;
    let vault = Vault::open(config, store).await?;
    let credentials = Credentials::read(config, &vault, Purpose::Network).await?;
    // Opening the database's file once more would take this connection's locks away.
    drop(vault);
    if let Some((cert, key)) = config
        .http
        .as_ref()
        .and_then(|http| http.cert_file.as_deref().zip(http.key_file.as_deref()))
    {
        tls::server(cert, key)?;
    }
    tls::client(config.home_assistant.as_ref().and_then(|settings| settings.ca_file.as_deref()))?;
    config.mqtt.iter().try_for_each(|settings| mqtt::check(config, settings))?;
    let app = App::open(
        config,
        if probe || config.demo.is_some() { Purpose::Network } else { Purpose::Records },
    )
    .await?;
    report.add("settings", Level::Ok, "The settings are valid, and every secret is there.");
    let has_source =
        config.home_assistant.is_some() || config.mqtt.is_some() || !app.accounts.list().is_empty();
    if !has_source && !app.bridges.any().await && config.demo.is_none() {
        report.add(
            "sources",
            Level::Warning,
            "There are no devices to serve. Add [home_assistant], or run `hearthgate init`.",
        );
    }
    let agents: Vec<_> = app.agents.list().into_iter().filter(|agent| !agent.revoked).collect();
    // On stdio, accounts with no realm are served with no agent.
    let needs_no_agent =
        config.http.is_none() && app.accounts.list().iter().any(|it| it.realms.is_empty());
    if agents.is_empty() && !needs_no_agent {
        report.add(
            "agents",
            Level::Warning,
            "No agent can connect. Run `hearthgate agent add NAME --scope home`.",
        );
    }
    for agent in agents.iter().map(|agent| &agent.settings) {
        if agent.scopes.iter().any(|scope| scope.writes_home())
            && app.approvers.deciding(&agent.name, Realm::Family).is_empty()
        {
            let remedy = "Nobody can approve its writes. Add an [[approvers]] entry with a token_env and the family realm.";
            report.add(&format!("agent {}", agent.name), Level::Warning, remedy);
        }
    }
    let variables = credentials
        .agents
        .iter()
        .map(|(agent, _)| &agent.token_env)
        .chain(credentials.approvers.iter().map(|(person, _)| &person.token_env));
    for variable in variables.flatten() {
        if config.secret(variable, "token_env")?.expose_secret().len() < 20 {
            report.add(
                "tokens",
                Level::Warning,
                format!(
                    "The token in {variable} could be guessed. Use 20 random characters or more."
                ),
            );
        }
    }
    match app.audit.verify().await?.fault {
        None => report.add("audit", Level::Ok, "The audit log's chain is whole."),
        Some(fault) => report.add(
            "audit",
            Level::Failed,
            format!(
                "{fault}. Keep a copy of the state folder, and find out who could write to it."
            ),
        ),
    }
    app.examine_accounts(probe, report).await;
    if probe {
        probe_house(&app, &agents, report).await?;
    }
    app.examine_shelves(probe, report).await?;
    Ok(())
}

async fn probe_house(app: &App, agents: &[AgentSummary], report: &mut Report) -> Result<(), Error> {
    let mirror = &app.home.mirror;
    mirror.settled().await;
    for (name, health) in mirror.health() {
        match health {
            Health::Down(why) => {
                report.add(
                    name,
                    Level::Failed,
                    format!(
                        "{name} {why}. Check that it is running, and its address and credentials."
                    ),
                );
                return Ok(());
            }
            _ => report.add(name, Level::Ok, "Connected."),
        }
    }
    if let Some(household) = &app.household {
        for (check, fault) in app.unreachable_people(&**household).await {
            report.add(&check, Level::Warning, fault);
        }
        for bypass in household.bypasses().await {
            report.add("bypass", Level::Warning, bypass);
        }
    }
    for (source, problem) in app.home.problems() {
        report.add(source, Level::Warning, problem);
    }
    let stray = text::listed(mirror.stray_marks());
    if !stray.is_empty() {
        report.add(
            "home",
            Level::Warning,
            format!(
                "No device has the id {stray}, so its mark does nothing. Correct it in [home]."
            ),
        );
    }
    let at_home = |agent: &&AgentSettings| agent.scopes.iter().any(Permit::reads_home);
    for agent in agents.iter().map(|agent| &agent.settings).filter(at_home) {
        let scope = app.agents.local(Some(&agent.name))?.scope()?;
        let view = mirror.view(&scope);
        let missing = text::listed(
            agent.devices.iter().chain(&agent.grants).filter(|id| view.device(id).is_none()),
        );
        let places = view.devices().flat_map(|device| {
            device.area.iter().map(|area| &area.named).chain(device.labels.iter().map(|it| &**it))
        });
        let places: HashSet<_> = places.map(Named::key).collect();
        let empty = agent.areas.iter().chain(&agent.labels);
        let empty = empty.filter(|name| !places.contains(&*text::fold(name)));
        let empty = text::listed(empty.map(|name| text::quoted(name)));
        let (level, detail) = match view.devices().count() {
            _ if !missing.is_empty() => (
                Level::Warning,
                format!(
                    "It does not see {missing}. Check the id, and grant it if it is not exposed."
                ),
            ),
            0 => (
                Level::Warning,
                "It sees no device. Expose some to Assist, and check its scopes, areas and labels."
                    .to_owned(),
            ),
            _ if !empty.is_empty() => (
                Level::Warning,
                format!("It sees no device in {empty}. Check the spelling of that area or label."),
            ),
            count => (Level::Ok, format!("It sees {count} devices.")),
        };
        report.add(&format!("agent {}", agent.name), level, detail);
    }
    Ok(())
}

impl Report {
    pub fn worst(&self) -> Level {
        self.checks.iter().map(|check| check.status).max().unwrap_or(Level::Ok)
    }

    /// What is wrong with the settings.
    pub fn invalid(&self) -> Option<&str> {
        self.checks.iter().find(|check| check.status == Level::Invalid).map(|it| &*it.detail)
    }

    pub(super) fn add(&mut self, check: &str, status: Level, detail: impl Into<String>) {
        let detail = detail.into();
        // Several shelves of one account can have the same fault.
        if !self.checks.iter().any(|old| old.check == check && old.detail == detail) {
            self.checks.push(Check { check: check.to_owned(), status, detail });
        }
    }
}
