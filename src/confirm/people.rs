//! The approvers of the settings file and of the panel, and how each proves who they are.

use std::sync::Arc;

use parking_lot::RwLock;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use super::Approver;
use crate::access;
use crate::audit::{Audit, Entry, Event};
use crate::config::{ApproverSettings, SettingsError};
use crate::crypto::{self, Digest};
use crate::model::{Code, Realms, Refusal, text};
use crate::store::{Store, Survives};

pub struct Approvers {
    store: Store,
    audit: Arc<Audit>,
    /// Changed only inside a store job, so it always matches the table.
    people: RwLock<Vec<Person>>,
}

#[derive(Clone)]
pub struct Person {
    pub settings: Arc<ApproverSettings>,
    pub in_settings_file: bool,
    token_hash: Option<Digest>,
    /// Cancelled when they are changed or removed, or get a new token.
    pub(super) replaced: CancellationToken,
}

impl Person {
    fn new(settings: ApproverSettings, in_settings_file: bool, token_hash: Option<Digest>) -> Self {
        let replaced = CancellationToken::new();
        Self { settings: Arc::new(settings), in_settings_file, token_hash, replaced }
    }

    pub fn has_token(&self) -> bool {
        self.token_hash.is_some()
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.settings.name.to_lowercase() == name.trim().to_lowercase()
    }
}

impl Approvers {
    /// `configured` is the settings file's people, each with the hash of the token in their
    /// `token_env`. One who has no `token_env` may have a token in the store.
    pub async fn load(
        store: Store,
        audit: Arc<Audit>,
        configured: Vec<(ApproverSettings, Option<Digest>)>,
    ) -> Result<Arc<Self>, SettingsError> {
        let in_file = |(settings, token_hash)| Person::new(settings, true, token_hash);
        let mut people: Vec<_> = configured.into_iter().map(in_file).collect();
        for row in store.read(|tx| tx.approvers()).await.map_err(SettingsError::new)? {
            match (people.iter_mut().find(|person| person.is_named(&row.name)), row.settings) {
                (Some(person), _) if person.settings.token_env.is_none() => {
                    person.token_hash = row.token_hash
                }
                (None, Some(settings)) => people.push(Person::new(settings, false, row.token_hash)),
                _ => {}
            }
        }
        Ok(Arc::new(Self { store, audit, people: RwLock::new(people) }))
    }

    /// A failure is counted in the audit log.
    pub fn sign_in(&self, token: &str, channel: &'static str) -> Result<Approver, Refusal> {
        self.resume(crypto::sha256(token), channel).ok_or_else(|| {
            self.audit.refuse(None, &format!("approver sign-in ({channel})"), Code::Unauthorized);
            Refusal::new(
                Code::Unauthorized,
                "This needs an approver's token. An agent's will not do.",
            )
        })
    }

    /// For a session that began with `sign_in`, and kept the token's hash. It ends with that token.
    pub fn resume(&self, token_hash: Digest, channel: &'static str) -> Option<Approver> {
        self.find(channel, |person| person.token_hash == Some(token_hash))
    }

    /// `user_id` must come from Home Assistant itself, never from what a client claims.
    pub fn as_ha_user(&self, user_id: &str, channel: &'static str) -> Option<Approver> {
        self.find(channel, |person| person.settings.ha_user.as_deref() == Some(user_id))
    }

    pub fn list(&self) -> Vec<Person> {
        self.people.read().clone()
    }

    /// Those who decide this agent's writes in this realm.
    pub fn deciding(&self, agent: &str, realms: impl Into<Realms>) -> Vec<Person> {
        let realms = realms.into();
        self.people
            .read()
            .iter()
            .filter(|person| person.settings.decides(agent, realms))
            .cloned()
            .collect()
    }

    /// Adds a person, or changes one who was added. Their token stays.
    pub async fn save(
        self: &Arc<Self>,
        by: &str,
        settings: ApproverSettings,
    ) -> Result<(), Refusal> {
        settings.check().map_err(|error| Refusal::invalid(error.to_string()))?;
        self.commit(by, settings.name.clone(), Event::ApproverChanged, move |old, others| {
            if let Some(other) = others.iter().find(|other| {
                settings.ha_user.is_some() && other.settings.ha_user == settings.ha_user
            }) {
                return Err(Refusal::new(
                    Code::Conflict,
                    format!("That Home Assistant user is already {}.", other.settings.name),
                ));
            }
            let token_hash = old.map(not_in_file).transpose()?.and_then(|old| old.token_hash);
            Ok(Some(Person::new(settings, false, token_hash)))
        })
        .await
    }

    pub async fn remove(self: &Arc<Self>, by: &str, name: String) -> Result<(), Refusal> {
        let missing = no_such_person(&name);
        self.commit(by, name, Event::ApproverRemoved, |old, _| {
            not_in_file(old.ok_or(missing)?).map(|_| None)
        })
        .await
    }

    /// Gives this person a new token, which cannot be read again, and ends their old one.
    pub async fn issue_token(
        self: &Arc<Self>,
        by: &str,
        name: String,
    ) -> Result<SecretString, Refusal> {
        let token = crypto::random_token();
        let (token_hash, missing) = (Some(crypto::sha256(&token)), no_such_person(&name));
        let renew = move |old: Option<Person>, _: &[Person]| match old.ok_or(missing)? {
            old if old.settings.token_env.is_some() => Err(Refusal::new(
                Code::Conflict,
                "This person's token comes from token_env. Change that variable.",
            )),
            old => Ok(Some(Person { token_hash, replaced: CancellationToken::new(), ..old })),
        };
        self.commit(by, name, Event::ApproverRotated, renew).await.map(|()| token.into())
    }

    fn find(&self, channel: &'static str, wanted: impl Fn(&&Person) -> bool) -> Option<Approver> {
        self.people
            .read()
            .iter()
            .find(wanted)
            .map(|person| Approver::known(person.clone(), channel))
    }

    /// `next` gets the person of this name and all the others, and gives what is to become of them.
    /// `by` is who made the change, for the audit log.
    async fn commit(
        self: &Arc<Self>,
        by: &str,
        name: String,
        event: Event,
        next: impl FnOnce(Option<Person>, &[Person]) -> Result<Option<Person>, Refusal> + Send + 'static,
    ) -> Result<(), Refusal> {
        let (this, approver) = (self.clone(), Some(by.to_owned()));
        let job = move |db: &mut crate::store::Db| {
            let mut people = this.list();
            let place = people.iter().position(|person| person.is_named(&name));
            let old = place.map(|place| people.remove(place));
            let replaced = old.as_ref().map(|old| old.replaced.clone());
            let new = next(old, &people)?;
            db.write(Survives::PowerCut, |tx| {
                access::end_standing_yeses(tx, &this.audit, &|yes| {
                    let decides = |it: &Person| it.settings.decides(&yes.agent, Realms::FAMILY);
                    let keeps = replaced.is_some() && new.as_ref().is_some_and(decides);
                    (!keeps && yes.is_from(&name)).then(|| access::APPROVER_LOST.into())
                })?;
                match &new {
                    Some(new) => tx.save_approver(
                        &name,
                        (!new.in_settings_file).then_some(&new.settings),
                        new.token_hash,
                    )?,
                    None => tx.delete_approver(&name)?,
                }
                let detail =
                    new.as_ref().map(|new| serde_json::to_string(&new.settings)).transpose()?;
                let entry = event.entry(detail.unwrap_or_else(|| format!("{name} is removed.")));
                this.audit.append(tx, Entry { approver, ..entry })
            })?;
            db.scrub();
            new.into_iter().for_each(|new| people.insert(place.unwrap_or(people.len()), new));
            *this.people.write() = people;
            replaced.iter().for_each(CancellationToken::cancel);
            Ok(())
        };
        self.store.run(job).await
    }
}

fn not_in_file(person: Person) -> Result<Person, Refusal> {
    match person.in_settings_file {
        true => Err(Refusal::new(
            Code::Conflict,
            "This person is set in the settings file. Change them there.",
        )),
        false => Ok(person),
    }
}

fn no_such_person(name: &str) -> Refusal {
    Refusal::new(Code::NotFound, format!("No approver is named {}.", text::quoted(name)))
}
