//! Opens the channels on which Hearthgate goes to people: speakers and phones.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::{App, Error};
use crate::access::Agents;
use crate::adapters::home_assistant::{HomeAssistant, Phones, Voice};
use crate::config::{Config, Panel, Satellites};
use crate::model::text;
use crate::tools::Tools;
use crate::writes::{self, Household};

impl App {
    /// Also ends what the last run left open, so only the state folder's owner may call it.
    pub(super) async fn reach_people(
        &self,
        serves_http: bool,
        tasks: &mut JoinSet<()>,
    ) -> Result<(), Error> {
        tasks.spawn(writes::alert_owners(self.audit.trespasses(), self.channels.clone()));
        tasks.spawn(self.writes.standing.clone().honour().await);
        let Some(hub) = &self.hub else { return Ok(self.book.recover().await?) };
        let phones = Phones::new(
            hub.clone(),
            self.approvers.clone(),
            self.writes.clone(),
            self.audit.clone(),
            self.store.clone(),
            self.panel_link.clone().filter(|_| serves_http),
        );
        self.channels.add(phones.clone());
        self.channels.add(Voice::new(hub.clone(), phones.clone(), self.writes.clone()));
        // Phones must be there for its notices, and must not report on those writes before it.
        self.book.recover().await?;
        tasks.spawn(phones.run());
        if serves_http {
            tasks.spawn(keep_tools_current(self.agents.clone(), self.tools.clone(), hub.clone()));
        }
        Ok(())
    }

    /// Satellites, phones and users in the settings that lead nowhere: whose, and the remedy.
    pub(super) async fn unreachable_people(&self, home: &dyn Household) -> Vec<(String, String)> {
        let mut faults = Vec::new();
        let satellites: Vec<String> = home.satellites().into_iter().map(|(id, _)| id).collect();
        for agent in self.agents.list().into_iter().filter(|agent| !agent.revoked) {
            let named = agent.settings.satellites.0.iter();
            for id in named.filter(|id| *id != Satellites::ALL && !satellites.contains(id)) {
                let fault = not_found("satellite", id, satellites.iter().map(String::as_str));
                faults.push((format!("agent {}", agent.settings.name), fault));
            }
        }
        let mut people = self.approvers.list();
        people.retain(|person| person.settings.ha_user.is_some());
        if people.is_empty() {
            return faults;
        }
        let (users, phones) = match tokio::try_join!(home.users(), home.phones()) {
            Ok(both) => both,
            Err(why) => {
                let fault = format!("{why} Phones need a Home Assistant administrator's token.");
                faults.push(("approvers".into(), fault));
                return faults;
            }
        };
        for person in people.iter().map(|person| &person.settings) {
            let phone = phones.iter().find(|phone| Some(&phone.id) == person.phone.as_ref());
            let fault = match (&person.phone, phone) {
                _ if !users.iter().any(|user| Some(&user.id) == person.ha_user.as_ref()) => {
                    "No active Home Assistant user has this ha_user. Give the user's id, not their name.".into()
                }
                (Some(id), None) => not_found("phone", id, phones.iter().map(|phone| &*phone.id)),
                (_, Some(phone)) if phone.user.is_some() && phone.user != person.ha_user => {
                    format!("{} seems to be another user's, whose taps would be refused.", phone.id)
                }
                _ => continue,
            };
            faults.push((format!("approver {}", person.name), fault));
        }
        faults
    }
}

fn not_found<'a>(what: &str, id: &str, known: impl Iterator<Item = &'a str>) -> String {
    let hint = text::nearest(id, known).map(|nearest| format!(" The nearest is {nearest}."));
    format!("Home Assistant has no {what} {}.{}", text::quoted(id), hint.unwrap_or_default())
}

/// Where a phone finds the waiting writes, if it can reach them.
pub(super) fn panel_link(config: &Config) -> Option<String> {
    config.panel_path.clone().or_else(|| {
        let http = config.http.as_ref().filter(|http| http.panel != Panel::Off)?;
        (http.public_url.is_some() || !http.listen.ip().is_loopback())
            .then(|| http.base_url() + "/")
    })
}

/// Also once at the start, since the settings or Hearthgate itself may have changed.
async fn keep_tools_current(agents: Agents, table: Arc<Tools>, hub: Arc<HomeAssistant>) {
    let (mut changes, mut accounts) = (agents.changes(), table.shelves.changes());
    let mut known = Vec::new();
    loop {
        let tools = assist_tools(&agents, &table);
        if tools != known {
            hub.reload_tools().await;
            known = tools;
        }
        // Both senders are held here, so neither channel closes.
        tokio::select! {
            _ = changes.changed() => {}
            _ = accounts.changed() => {}
        }
    }
}

/// The tools of each agent that Home Assistant could be signing in as.
fn assist_tools(agents: &Agents, table: &Tools) -> Vec<(String, Vec<&'static str>)> {
    let in_url = agents.list().into_iter().filter(|agent| agent.settings.token_in_url);
    let tools = in_url.filter_map(|agent| {
        let scope = agents.local(Some(&agent.settings.name)).ok()?.scope().ok()?;
        Some((agent.settings.name, table.for_scope(&scope).map(|tool| tool.name).collect()))
    });
    tools.collect()
}
