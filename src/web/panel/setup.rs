//! The first run: picking approvers from Home Assistant's users, linking their phones, a test, and
//! closing the ways around the gate.

use askama::Template;

use super::household::may_be_of;
use super::page::{Answer, Choice, Frame, choices, go_to};
use super::people;
use super::visit::Managing;
use crate::config::ApproverSettings;
use crate::model::{Code, Refusal, text};

#[derive(Template)]
#[template(path = "set_up.html")]
struct SetUp {
    frame: Frame,
    users: Result<Vec<Candidate>, String>,
    /// The visitor, if they are an approver with no Home Assistant user yet.
    unlinked: Option<String>,
    agents: Vec<String>,
    bypasses: Result<Vec<String>, String>,
    ingress: bool,
}

struct Candidate {
    id: String,
    name: String,
    is_admin: bool,
    /// Their name as an approver, if they are one.
    approver: Option<String>,
    has_phone: bool,
    in_settings_file: bool,
    phones: Vec<Choice>,
}

pub(super) async fn show(visit: Managing) -> Answer {
    page(&visit, None).await
}

/// Makes a user an approver, or links the approver named in `existing` to that user and a phone.
pub(super) async fn link(visit: Managing) -> Answer {
    let (fields, panel) = (&visit.fields, &visit.panel);
    let linked = async {
        let users = panel.users().await.map_err(Refusal::invalid)?;
        let user = users.into_iter().find(|user| user.id == fields.text("ha_user"));
        let user = user.ok_or_else(|| Refusal::invalid("Home Assistant has no such user."))?;
        let old = people::named(&visit, "existing")?;
        let name: String = text::one_line(&user.name).chars().take(64).collect();
        let base = people::or_new(old.as_ref(), name.trim());
        let settings = ApproverSettings {
            // Someone must be told of failures.
            owner: base.owner || old.is_none() && panel.is_ingress() && user.is_admin,
            ha_user: Some(user.id),
            phone: fields.optional("phone"),
            ..base
        };
        people::store(&visit, settings, old.as_ref()).await
    };
    match linked.await {
        Ok(()) => Ok(go_to("set-up?said=saved")),
        Err(refusal) => page(&visit, Some(refusal)).await,
    }
}

pub(super) async fn test_phone(visit: Managing) -> Answer {
    let person = visit.panel.person(visit.fields.text("existing"))?.settings;
    let sent = match visit.panel.household.as_ref().zip(person.phone.as_ref()) {
        Some((household, phone)) => household.send_test(phone).await,
        None => Err(format!("{} has no phone yet.", person.name)),
    };
    match sent {
        Ok(()) => Ok(go_to("set-up?said=sent")),
        Err(why) => page(&visit, Some(Refusal::new(Code::Unavailable, why))).await,
    }
}

async fn page(visit: &Managing, refusal: Option<Refusal>) -> Answer {
    let panel = &visit.panel;
    let (users, phones, bypasses) = tokio::join!(panel.users(), panel.phones(), panel.bypasses());
    let people = panel.approvers.list();
    let users = users.and_then(|users| {
        let phones = phones?;
        let candidates = users.into_iter().map(|user| {
            let person =
                people.iter().find(|person| person.settings.ha_user.as_ref() == Some(&user.id));
            let chosen = match person {
                Some(person) => person.settings.phone.clone(),
                None => phones
                    .iter()
                    .find(|phone| phone.user.as_ref() == Some(&user.id))
                    .map(|phone| phone.id.clone()),
            };
            let theirs = phones.iter().filter(|phone| may_be_of(phone, &user.id));
            Candidate {
                phones: choices(
                    theirs.map(|phone| (phone.id.clone(), phone.name.clone())),
                    chosen.as_slice(),
                ),
                approver: person.map(|person| person.settings.name.clone()),
                has_phone: person.is_some() && chosen.is_some(),
                in_settings_file: person.is_some_and(|person| person.in_settings_file),
                name: text::one_line(&user.name),
                is_admin: user.is_admin,
                id: user.id,
            }
        });
        Ok(candidates.collect())
    });
    let own = visit.who.person().and_then(|own| panel.person(&own.name).ok());
    let unlinked = own.filter(|own| own.settings.ha_user.is_none() && !own.in_settings_file);
    let agents = panel.agents.list().into_iter().filter(|agent| !agent.revoked);
    Ok(visit.frame("approvers", "Set up").refusing(refusal).render(|frame| SetUp {
        frame,
        users,
        unlinked: unlinked.map(|own| own.settings.name.clone()),
        agents: agents.map(|agent| agent.settings.name).collect(),
        bypasses,
        ingress: panel.is_ingress(),
    }))
}
