//! Who is deciding, and what they may decide.

use std::sync::Arc;

use super::Proposal;
use crate::access::Scope;
use crate::config::ApproverSettings;
use crate::model::{Action, Realm};

/// Someone who is permitted to decide, on one channel.
#[derive(Clone, Debug)]
pub struct Approver {
    name: String,
    channel: &'static str,
    standing: Standing,
}

#[derive(Clone, Debug)]
enum Standing {
    Known(Arc<ApproverSettings>),
    /// Whoever is at one agent's speaker or screen. It may be a child or a guest.
    Bystander {
        agent: String,
    },
}

impl Approver {
    pub(super) fn known(person: Arc<ApproverSettings>, channel: &'static str) -> Self {
        Self { name: person.name.clone(), channel, standing: Standing::Known(person) }
    }

    /// Whoever is in a satellite's room, if the owner named that satellite for this agent.
    pub fn in_room(scope: &Scope, satellite: &str) -> Option<Self> {
        let named = scope.settings().satellites.include(satellite);
        named.then(|| Self::bystander(scope, format!("someone at {satellite}"), "voice"))
    }

    /// Whoever sits at the MCP client, if the owner set this agent up so.
    pub fn at_client(scope: &Scope) -> Option<Self> {
        let set_up = scope.settings().client_prompt;
        set_up.then(|| Self::bystander(scope, "someone at the client".into(), "client prompt"))
    }

    fn bystander(scope: &Scope, name: String, channel: &'static str) -> Self {
        Self {
            name,
            channel,
            standing: Standing::Bystander { agent: scope.caller().name().into() },
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn channel(&self) -> &'static str {
        self.channel
    }

    /// Absent for a bystander.
    pub fn person(&self) -> Option<&ApproverSettings> {
        match &self.standing {
            Standing::Known(person) => Some(person),
            Standing::Bystander { .. } => None,
        }
    }

    /// Whether they may see and refuse this agent's writes in this realm.
    pub fn decides(&self, agent: &str, realm: Realm) -> bool {
        match &self.standing {
            Standing::Known(person) => person.decides(agent, realm),
            Standing::Bystander { agent: own } => own == agent,
        }
    }

    /// Only a known person can say yes to an opening.
    pub fn may_approve(&self, agent: &str, action: &Action) -> bool {
        self.decides(agent, action.realm()) && (self.person().is_some() || !action.is_opening())
    }

    pub fn may_see(&self, proposal: &Proposal) -> bool {
        self.decides(proposal.caller.name(), proposal.action.realm())
    }
}
