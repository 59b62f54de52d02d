//! What the panel asks Home Assistant. No page waits long for it.

use std::time::Duration;

use futures::future::BoxFuture;

use super::Panel;
use crate::config::ApproverSettings;
use crate::model::{Refusal, text};
use crate::writes::{Household, Phone, User};

const PATIENCE: Duration = Duration::from_secs(5);

impl Panel {
    pub(super) async fn users(&self) -> Result<Vec<User>, String> {
        self.ask(|household| household.users()).await
    }

    pub(super) async fn phones(&self) -> Result<Vec<Phone>, String> {
        self.ask(|household| household.phones()).await
    }

    pub(super) async fn bypasses(&self) -> Result<Vec<String>, String> {
        self.ask(|household| Box::pin(async { Ok(household.bypasses().await) })).await
    }

    pub(super) fn satellites(&self) -> Vec<(String, String)> {
        self.household.iter().flat_map(|household| household.satellites()).collect()
    }

    /// A person's previews must not go to someone else's phone. A link that stays as it was is
    /// not checked again, so that a person can be changed while Home Assistant is down.
    pub(super) async fn check_links(
        &self,
        new: &ApproverSettings,
        old: Option<&ApproverSettings>,
    ) -> Result<(), Refusal> {
        let unchanged =
            old.is_some_and(|old| (&old.ha_user, &old.phone) == (&new.ha_user, &new.phone));
        let Some(user) = new.ha_user.as_ref().filter(|_| !unchanged) else { return Ok(()) };
        if !self.users().await.map_err(Refusal::invalid)?.iter().any(|known| known.id == *user) {
            return Err(Refusal::invalid("Home Assistant has no such user."));
        }
        let Some(id) = &new.phone else { return Ok(()) };
        match self.phones().await.map_err(Refusal::invalid)?.iter().find(|phone| phone.id == *id) {
            Some(phone) if may_be_of(phone, user) => Ok(()),
            Some(phone) => Err(Refusal::invalid(format!(
                "The phone {} belongs to another Home Assistant user.",
                text::quoted(&phone.name)
            ))),
            None => Err(Refusal::invalid("Home Assistant has no such phone.")),
        }
    }

    async fn ask<'a, T>(
        &'a self,
        question: impl FnOnce(&'a dyn Household) -> BoxFuture<'a, Result<T, String>>,
    ) -> Result<T, String> {
        let household = self.household.as_deref().ok_or("No Home Assistant is set up.")?;
        let answer = tokio::time::timeout(PATIENCE, question(household)).await;
        answer.unwrap_or_else(|_| Err("Home Assistant did not answer within 5 s.".into()))
    }
}

pub fn may_be_of(phone: &Phone, user: &str) -> bool {
    phone.user.as_deref().is_none_or(|owner| owner == user)
}
