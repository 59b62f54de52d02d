//! Home Assistant's users, their phones, and its voice satellites.

use std::collections::{BTreeMap, HashMap};

use futures::future::BoxFuture;
use serde::{Deserialize, de::IgnoredAny};

use super::HomeAssistant;
use super::notification::Notification;
use super::services::COMPANION_APP;
use super::wire::{Integration, Request};
use crate::model::text;
use crate::writes::{Household, Phone, User};

const TEST: &str = "This is a test. Requests for your approval will arrive here.";

#[derive(Deserialize)]
struct Account {
    id: String,
    name: Option<String>,
    username: Option<String>,
    is_owner: bool,
    is_active: bool,
    system_generated: bool,
    group_ids: Vec<String>,
}

#[derive(Deserialize)]
struct Services {
    #[serde(default)]
    notify: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Person {
    user_id: Option<String>,
    #[serde(default)]
    device_trackers: Vec<String>,
}

impl HomeAssistant {
    async fn list_users(&self) -> Result<Vec<User>, String> {
        let accounts: Vec<Account> = self.ask(Request::Users).await?;
        let human = |account: &Account| account.is_active && !account.system_generated;
        let user = |account: Account| User {
            name: text::one_line(&account.name.or(account.username).unwrap_or_default()),
            is_admin: account.is_owner || account.group_ids.iter().any(|id| id == "system-admin"),
            id: account.id,
        };
        Ok(accounts.into_iter().filter(human).map(user).collect())
    }

    /// No command tells whose a phone is. But the app adds its tracker, which has the notifier's
    /// name, to the person of the user who signed in.
    async fn list_phones(&self) -> Result<Vec<Phone>, String> {
        let services: Services = self.ask(Request::GetServices).await?;
        let apps: Vec<Integration> =
            self.ask(Request::Integrations { domain: "mobile_app" }).await.unwrap_or_default();
        let people: HashMap<String, Vec<Person>> =
            self.ask(Request::People).await.unwrap_or_default();
        let phone = |service: &String| {
            let slug = service.strip_prefix(COMPANION_APP)?;
            let letters = |name: &str| text::fold(name).replace(' ', "");
            let app = apps.iter().find(|app| letters(&app.title) == letters(slug));
            let tracker = format!("device_tracker.{slug}");
            let mut holders =
                people.values().flatten().filter(|it| it.device_trackers.contains(&tracker));
            let holder = holders.next().filter(|_| holders.next().is_none());
            Some(Phone {
                id: format!("notify.{service}"),
                name: app.map_or_else(|| slug.replace('_', " "), |app| text::one_line(&app.title)),
                user: holder.and_then(|person| person.user_id.clone()),
            })
        };
        Ok(services.notify.keys().filter_map(phone).collect())
    }
}

impl Household for HomeAssistant {
    fn users(&self) -> BoxFuture<'_, Result<Vec<User>, String>> {
        Box::pin(self.list_users())
    }

    fn phones(&self) -> BoxFuture<'_, Result<Vec<Phone>, String>> {
        Box::pin(self.list_phones())
    }

    fn satellites(&self) -> Vec<(String, String)> {
        let Ok(session) = self.session() else { return Vec::new() };
        let replica = session.replica.lock();
        let ids = replica.satellites.ids();
        let named = |id| Some((format!("{id}"), text::one_line(&replica.device(id)?.name)));
        ids.iter().filter_map(named).collect()
    }

    fn send_test<'a>(&'a self, phone: &'a str) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            let call = Notification::notice(TEST).to(phone)?;
            self.ask::<IgnoredAny>(Request::CallService(call)).await.map(drop)
        })
    }

    fn bypasses(&self) -> BoxFuture<'_, Vec<String>> {
        Box::pin(self.find_bypasses())
    }
}
