//! The view of someone who manages the gate: every device, exposed or not, and no write.

use std::ops::Deref;
use std::sync::Arc;

use super::{Caller, Scope, scope::Rules};
use crate::config::{AgentSettings, ApproverSettings};

/// Proof that a person manages the gate. It grants no realm, and no right to approve.
#[derive(Clone)]
pub struct OwnerScope(Scope);

impl OwnerScope {
    /// For a person who has signed in, if they are an owner.
    pub fn of_approver(person: &ApproverSettings) -> Option<Self> {
        person.owner.then(Self::new)
    }

    /// `is_admin` must come from Home Assistant itself, which shows its administrators every device.
    pub fn of_ha_user(is_admin: bool) -> Option<Self> {
        is_admin.then(Self::new)
    }

    fn new() -> Self {
        let nobody = AgentSettings { name: "(owner)".into(), ..Default::default() };
        Self(Scope::new(Caller::new(nobody.clone()), Arc::new(Rules::seeing_all(nobody))))
    }
}

impl Deref for OwnerScope {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.0
    }
}
