//! Approvers: who they are, what they decide for, and how they are reached.

use askama::Template;
use secrecy::ExposeSecret;

use super::Panel;
use super::page::{Answer, Choice, Frame, Stop, choices, go_to, link};
use super::visit::Managing;
use crate::config::ApproverSettings;
use crate::confirm::Person;
use crate::model::{Code, Realm, Refusal, text, wire_name};

#[derive(Template)]
#[template(path = "approvers.html")]
struct List {
    frame: Frame,
    people: Vec<Row>,
    has_household: bool,
}

#[derive(Template)]
#[template(path = "approver.html")]
struct Details {
    frame: Frame,
    /// Absent for a new one.
    person: Option<Row>,
    /// Absent where they cannot be changed here.
    form: Option<PersonForm>,
    may_issue: bool,
    may_remove: bool,
    ingress: bool,
}

#[derive(Template)]
#[template(path = "approver_token.html")]
struct Issued<'a> {
    frame: Frame,
    token: &'a str,
    url: String,
}

struct Row {
    person: Person,
    realms: String,
    agents: String,
}

struct PersonForm {
    name: String,
    owner: bool,
    realms: Vec<Choice>,
    agents: Vec<Choice>,
    users: Vec<Choice>,
    phones: Vec<Choice>,
    /// Why Home Assistant's users and phones are not listed.
    doubt: Option<String>,
}

pub(super) async fn list(visit: Managing) -> Answer {
    let people = visit.panel.approvers.list().into_iter().map(Row::of).collect();
    let has_household = visit.panel.household.is_some();
    Ok(visit.frame("approvers", "Approvers").render(|frame| List { frame, people, has_household }))
}

pub(super) async fn show(visit: Managing) -> Answer {
    let person = named(&visit, "name")?;
    let settings = person.as_ref().map(|person| (*person.settings).clone()).unwrap_or_default();
    details(&visit, person, settings, None).await
}

pub(super) async fn save(visit: Managing) -> Answer {
    let (fields, old) = (&visit.fields, named(&visit, "existing")?);
    let ticked = |realm: &Realm| fields.all("realms").contains(&wire_name(realm));
    let settings = ApproverSettings {
        realms: Realm::ALL.into_iter().filter(ticked).collect(),
        agents: fields.all("agents"),
        ha_user: fields.optional("ha_user"),
        phone: fields.optional("phone"),
        owner: fields.has("owner"),
        ..or_new(old.as_ref(), fields.text("name"))
    };
    match store(&visit, settings.clone(), old.as_ref()).await {
        Ok(()) => Ok(go_to(&link("approver", &[("name", &settings.name), ("said", "saved")]))),
        Err(refusal) => details(&visit, old, settings, Some(refusal)).await,
    }
}

pub(super) async fn issue_token(visit: Managing) -> Answer {
    let person = visit.panel.person(visit.fields.text("name"))?.settings;
    visit.may_hand_on(&person.realms)?;
    let token = visit.panel.approvers.issue_token(&visit.who.name, person.name.clone()).await?;
    let frame = visit.frame("approvers", &format!("A token for {}", person.name));
    Ok(frame.render(|frame| Issued { frame, token: token.expose_secret(), url: visit.base_url() }))
}

pub(super) async fn remove(visit: Managing) -> Answer {
    let person = visit.panel.person(visit.fields.text("name"))?;
    if is_own_way_in(&visit, &person) {
        return Err(Stop::forbidden("You cannot remove yourself. Another owner can."));
    }
    visit.panel.approvers.remove(&visit.who.name, person.settings.name.clone()).await?;
    Ok(go_to("approvers?said=removed"))
}

/// Saves a person, if this visitor may. `old` is absent for a new one.
pub async fn store(
    visit: &Managing,
    new: ApproverSettings,
    old: Option<&Person>,
) -> Result<(), Refusal> {
    visit.may_hand_on(&new.realms)?;
    match old {
        Some(old) if is_own_way_in(visit, old) && !new.owner => {
            return Err(Refusal::invalid(
                "You cannot end your own role as an owner. Another owner can.",
            ));
        }
        Some(old) => visit.may_hand_on(&old.settings.realms)?,
        None if visit.panel.person(&new.name).is_ok() => {
            let message = format!("An approver named {} exists.", text::quoted(&new.name));
            return Err(Refusal::new(Code::Conflict, message));
        }
        None => {}
    }
    visit.panel.check_links(&new, old.map(|old| &*old.settings)).await?;
    visit.panel.approvers.save(&visit.who.name, new).await
}

pub fn named(visit: &Managing, field: &str) -> Result<Option<Person>, Refusal> {
    visit.fields.optional(field).map(|name| visit.panel.person(&name)).transpose()
}

pub fn or_new(old: Option<&Person>, name: &str) -> ApproverSettings {
    old.map_or_else(
        || ApproverSettings { name: name.into(), ..Default::default() },
        |old| (*old.settings).clone(),
    )
}

/// Standalone, an owner who gave up their own role could lock everyone out.
fn is_own_way_in(visit: &Managing, person: &Person) -> bool {
    !visit.panel.is_ingress() && visit.who.name == person.settings.name
}

/// `settings` fills the form: the person's own, or what was just typed.
async fn details(
    visit: &Managing,
    person: Option<Person>,
    settings: ApproverSettings,
    refusal: Option<Refusal>,
) -> Answer {
    let title = person.as_ref().map_or("Add an approver", |person| &person.settings.name);
    let frame = visit.frame("approvers", title).refusing(refusal);
    let mut realms = person.iter().flat_map(|person| &person.settings.realms);
    let within_reach = realms.all(|realm| visit.realms_to_hand_on().contains(realm));
    let in_file = person.as_ref().is_some_and(|person| person.in_settings_file);
    let may_issue = within_reach && settings.token_env.is_none();
    let form = match within_reach && !in_file {
        true => Some(PersonForm::of(visit, settings).await),
        false => None,
    };
    Ok(frame.render(|frame| Details {
        frame,
        form,
        may_issue,
        may_remove: !in_file && person.as_ref().is_some_and(|person| !is_own_way_in(visit, person)),
        person: person.map(Row::of),
        ingress: visit.panel.is_ingress(),
    }))
}

impl Panel {
    pub(super) fn person(&self, name: &str) -> Result<Person, Refusal> {
        let found = self.approvers.list().into_iter().find(|person| person.is_named(name));
        found.ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("No approver is named {}.", text::quoted(name)))
        })
    }
}

impl Row {
    fn of(person: Person) -> Self {
        let realms = text::listed(person.settings.realms.iter().map(wire_name));
        Self { realms, agents: text::listed(&person.settings.agents), person }
    }
}

impl PersonForm {
    async fn of(visit: &Managing, settings: ApproverSettings) -> Self {
        let panel = &visit.panel;
        let (users, phones) = tokio::join!(panel.users(), panel.phones());
        let doubt = users.as_ref().err().or(phones.as_ref().err()).cloned();
        let realm = |realm: &Realm| Choice {
            value: wire_name(realm),
            label: format!("{realm:?}"),
            chosen: settings.realms.contains(realm),
        };
        let agents = panel.agents.list().into_iter().map(|agent| agent.settings.name);
        Self {
            realms: visit.realms_to_hand_on().iter().map(realm).collect(),
            agents: choices(agents.map(|name| (name.clone(), name)), &settings.agents),
            users: choices(
                users.into_iter().flatten().map(|user| (user.id, user.name)),
                settings.ha_user.as_slice(),
            ),
            phones: choices(
                phones.into_iter().flatten().map(|phone| (phone.id, phone.name)),
                settings.phone.as_slice(),
            ),
            doubt,
            owner: settings.owner,
            name: settings.name,
        }
    }
}
