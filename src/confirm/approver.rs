//! Who is deciding, and what they may decide.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Person, Proposal};
use crate::access::Scope;
use crate::config::ApproverSettings;
use crate::model::{Action, Part, Realms, Shelf};

/// Someone who is permitted to decide, on one channel.
#[derive(Clone, Debug)]
pub struct Approver {
    name: String,
    channel: &'static str,
    standing: Standing,
    replaced: CancellationToken,
}

#[derive(Clone, Debug)]
enum Standing {
    Known(Arc<ApproverSettings>),
    /// A known person who is not there, through their standing yes for this one action.
    Ahead {
        person: Arc<ApproverSettings>,
        agent: String,
        action: Arc<Action>,
    },
    /// Whoever is at one agent's speaker or screen. It may be a child or a guest.
    Bystander {
        agent: String,
        /// In a room: where they may approve more than a minor errand. At a screen, anywhere.
        shelves: Option<Vec<Shelf>>,
    },
}

impl Approver {
    pub(super) fn known(person: Person, channel: &'static str) -> Self {
        let (name, replaced) = (person.settings.name.clone(), person.replaced);
        Self { name, channel, standing: Standing::Known(person.settings), replaced }
    }

    pub(super) fn ahead(person: Person, agent: &str, action: Action) -> Self {
        let (agent, action) = (agent.to_owned(), Arc::new(action));
        let standing = Standing::Ahead { person: person.settings.clone(), agent, action };
        Self { standing, ..Self::known(person, "standing yes") }
    }

    /// Whoever is in a satellite's room, if the owner named that satellite for this agent.
    pub fn in_room(scope: &Scope, satellite: &str) -> Option<Self> {
        let named = scope.settings().satellites.include(satellite);
        let shelves = Some(scope.settings().voice_approves.clone());
        named.then(|| Self::bystander(scope, format!("someone at {satellite}"), "voice", shelves))
    }

    /// Whoever sits at the MCP client, if the owner set this agent up so.
    pub fn at_client(scope: &Scope) -> Option<Self> {
        let set_up = scope.settings().client_prompt;
        set_up
            .then(|| Self::bystander(scope, "someone at the client".into(), "client prompt", None))
    }

    fn bystander(
        scope: &Scope,
        name: String,
        channel: &'static str,
        shelves: Option<Vec<Shelf>>,
    ) -> Self {
        Self {
            name,
            channel,
            standing: Standing::Bystander { agent: scope.caller().name().into(), shelves },
            replaced: CancellationToken::new(),
        }
    }

    /// Whether the owner has since changed or removed this person, or their token. A yes that
    /// is unspent ends with that.
    pub(super) fn is_replaced(&self) -> bool {
        self.replaced.is_cancelled()
    }

    pub(super) async fn replaced(&self) {
        self.replaced.cancelled().await;
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn channel(&self) -> &'static str {
        self.channel
    }

    /// Absent unless they have shown who they are.
    pub fn person(&self) -> Option<&ApproverSettings> {
        match &self.standing {
            Standing::Known(person) => Some(person),
            Standing::Ahead { .. } | Standing::Bystander { .. } => None,
        }
    }

    /// Whether they may see and refuse this agent's writes in these realms.
    pub fn decides(&self, agent: &str, realms: Realms) -> bool {
        match &self.standing {
            Standing::Known(person) => person.decides(agent, realms),
            Standing::Ahead { person, agent: own, .. } => {
                own == agent && person.decides(agent, realms)
            }
            Standing::Bystander { agent: own, .. } => own == agent,
        }
    }

    /// They must be able to approve each part. Only a known person can say yes to an opening.
    pub fn may_approve(&self, agent: &str, action: &Action) -> bool {
        let is_theirs = match &self.standing {
            Standing::Known(_) => true,
            Standing::Ahead { action: covered, .. } => {
                **covered == *action && action.is_home_only() && !action.is_opening()
            }
            Standing::Bystander { shelves, .. } => {
                let may = |part: &Part| match (part, shelves) {
                    (Part::Errand(it), Some(shelves)) => {
                        it.change.described().is_minor() || shelves.contains(&it.shelf())
                    }
                    (Part::Edit(edit), _) if edit.needs_person => false,
                    (Part::Edit(edit), Some(_)) => edit.spoken.is_some(),
                    _ => true,
                };
                !action.is_opening() && action.parts.iter().all(may)
            }
        };
        is_theirs && self.decides(agent, action.realms())
    }

    pub fn may_see(&self, proposal: &Proposal) -> bool {
        self.decides(proposal.caller.name(), proposal.action.realms())
    }
}
