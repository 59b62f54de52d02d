//! The people who may say yes.

use std::sync::Arc;

use crate::audit::Audit;
use crate::config::ApproverSettings;
use crate::crypto::{self, Digest};
use crate::model::{Code, Realm, Refusal};

/// A permitted person, deciding on one channel.
#[derive(Clone, Debug)]
pub struct Approver {
    person: Arc<ApproverSettings>,
    channel: &'static str,
}

impl Approver {
    pub fn name(&self) -> &str {
        &self.person.name
    }

    pub fn channel(&self) -> &'static str {
        self.channel
    }

    /// Whether this person may see and decide this agent's writes in this realm.
    pub fn decides(&self, agent: &str, realm: Realm) -> bool {
        decides(&self.person, agent, realm)
    }
}

pub struct Approvers(Vec<(Arc<ApproverSettings>, Option<Digest>)>);

impl Approvers {
    /// Each person comes with the hash of their token, if they have one.
    pub fn new(people: Vec<(ApproverSettings, Option<Digest>)>) -> Self {
        Self(people.into_iter().map(|(person, hash)| (Arc::new(person), hash)).collect())
    }

    pub fn sign_in(
        &self,
        token: &str,
        channel: &'static str,
        audit: &Audit,
    ) -> Result<Approver, Refusal> {
        let hash = Some(crypto::sha256(token));
        let Some((person, _)) = self.0.iter().find(|(_, known)| *known == hash) else {
            audit.refuse(None, &format!("approver sign-in ({channel})"), Code::Unauthorized);
            return Err(Refusal::new(
                Code::Unauthorized,
                "This needs an approver's token. An agent's will not do.",
            ));
        };
        Ok(Approver { person: person.clone(), channel })
    }

    /// Whether someone who holds a token may decide this agent's writes in this realm.
    pub fn token_holder_decides(&self, agent: &str, realm: Realm) -> bool {
        self.0.iter().any(|(person, hash)| hash.is_some() && decides(person, agent, realm))
    }
}

fn decides(person: &ApproverSettings, agent: &str, realm: Realm) -> bool {
    person.realms.contains(&realm)
        && (person.agents.is_empty()
            || person.agents.iter().any(|name| name.eq_ignore_ascii_case(agent)))
}
