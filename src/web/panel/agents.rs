//! Agents: listing, adding, changing, rotating and revoking them.

use askama::Template;
use secrecy::{ExposeSecret, SecretString};

use super::Panel;
use super::agent_form::{self, AgentForm};
use super::page::{Answer, Frame, go_to, link};
use super::visit::Managing;
use crate::access::AgentSummary;
use crate::config::{AgentSettings, Permit};
use crate::model::{Code, Realm, Refusal, text};
use crate::web::{ClientSettings, client_settings};

#[derive(Template)]
#[template(path = "agents.html")]
struct List {
    frame: Frame,
    agents: Vec<Row>,
}

#[derive(Template)]
#[template(path = "agent.html")]
struct Details {
    frame: Frame,
    /// Absent for a new one.
    agent: Option<Row>,
    /// Absent where it cannot be changed here.
    form: Option<AgentForm>,
    may_rotate: bool,
}

#[derive(Template)]
#[template(path = "agent_token.html")]
struct Issued<'a> {
    frame: Frame,
    agent: &'a AgentSettings,
    url: String,
    token: &'a str,
    clients: Vec<ClientSettings>,
    ingress: bool,
}

struct Row {
    name: String,
    scopes: String,
    revoked: bool,
    in_settings_file: bool,
    speaks: bool,
    devices: usize,
    tools: Vec<&'static str>,
    /// It can propose, and nobody decides for it.
    unheard: bool,
}

pub(super) async fn list(visit: Managing) -> Answer {
    let agents =
        visit.panel.agents.list().iter().map(|agent| Row::of(&visit.panel, agent)).collect();
    Ok(visit.frame("agents", "Agents").render(|frame| List { frame, agents }))
}

pub(super) async fn show(visit: Managing) -> Answer {
    let agent = named(&visit, "name")?;
    let settings = match &agent {
        Some(agent) => agent.settings.clone(),
        None => agent_form::new_agent(visit.fields.has("assist")),
    };
    details(&visit, agent, &settings, None)
}

pub(super) async fn save(visit: Managing) -> Answer {
    let (agents, old) = (&visit.panel.agents, named(&visit, "existing")?);
    let (settings, read) = agent_form::read(&visit.fields, old.as_ref().map(|old| &old.settings));
    let saved = async {
        read?;
        visit.may_hand_on(&settings.realms())?;
        match &old {
            None => agents.add(&visit.who.name, settings.clone()).await.map(Some),
            Some(old) => {
                visit.may_hand_on(&old.settings.realms())?;
                agents.change(&visit.who.name, settings.clone()).await.map(|_| None)
            }
        }
    };
    match saved.await {
        Ok(Some(token)) => issued(&visit, &settings, &token),
        Ok(None) => Ok(go_to(&link("agent", &[("name", &settings.name), ("said", "saved")]))),
        Err(refusal) => details(&visit, old, &settings, Some(refusal)),
    }
}

pub(super) async fn rotate(visit: Managing) -> Answer {
    let agent = visit.panel.agent(visit.fields.text("name"))?;
    visit.may_hand_on(&agent.settings.realms())?;
    let (agent, token) = visit.panel.agents.rotate(&visit.who.name, agent.settings.name).await?;
    issued(&visit, &agent.settings, &token)
}

pub(super) async fn revoke(visit: Managing) -> Answer {
    visit.panel.agents.revoke(&visit.who.name, visit.fields.text("name").to_owned()).await?;
    Ok(go_to("agents?said=revoked"))
}

fn named(visit: &Managing, field: &str) -> Result<Option<AgentSummary>, Refusal> {
    visit.fields.optional(field).map(|name| visit.panel.agent(&name)).transpose()
}

/// `settings` fills the form: the agent's own, or what was just typed.
fn details(
    visit: &Managing,
    agent: Option<AgentSummary>,
    settings: &AgentSettings,
    refusal: Option<Refusal>,
) -> Answer {
    let title = agent.as_ref().map_or("Add an agent", |agent| &agent.settings.name);
    let mut realms = agent.iter().flat_map(|agent| agent.settings.realms());
    let may_rotate = realms.all(|realm| visit.realms_to_hand_on().contains(&realm));
    let may_change = may_rotate && agent.as_ref().is_none_or(|agent| !agent.in_settings_file);
    Ok(visit.frame("agents", title).refusing(refusal).render(|frame| Details {
        frame,
        agent: agent.as_ref().map(|agent| Row::of(&visit.panel, agent)),
        form: may_change.then(|| AgentForm::of(visit, settings)),
        may_rotate,
    }))
}

fn issued(visit: &Managing, agent: &AgentSettings, token: &SecretString) -> Answer {
    let (url, token) = (visit.base_url() + "/mcp", token.expose_secret());
    let clients = client_settings(agent, &url, token);
    let frame = visit.frame("agents", &format!("Connect {}", agent.name));
    Ok(frame.render(|frame| Issued {
        frame,
        agent,
        url,
        token,
        clients,
        ingress: visit.panel.is_ingress(),
    }))
}

impl Panel {
    pub(super) fn agent(&self, name: &str) -> Result<AgentSummary, Refusal> {
        let found = self
            .agents
            .list()
            .into_iter()
            .find(|agent| agent.settings.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("No agent is named {}.", text::quoted(name)))
        })
    }
}

impl Row {
    fn of(panel: &Panel, agent: &AgentSummary) -> Self {
        let settings = &agent.settings;
        let scope = panel.agents.local(Some(&settings.name)).and_then(|caller| caller.scope()).ok();
        Self {
            name: settings.name.clone(),
            scopes: text::listed(settings.scopes.iter().map(Permit::as_str)),
            revoked: agent.revoked,
            in_settings_file: agent.in_settings_file,
            speaks: !settings.satellites.0.is_empty(),
            devices: scope.as_ref().map_or(0, |scope| panel.mirror().view(scope).devices().count()),
            tools: scope
                .iter()
                .flat_map(|scope| panel.tools.for_scope(scope))
                .map(|tool| tool.name)
                .collect(),
            unheard: !agent.revoked
                && settings.scopes.iter().any(Permit::writes_home)
                && panel.approvers.deciding(&settings.name, Realm::Family).is_empty(),
        }
    }
}
