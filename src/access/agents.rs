//! The agents of the settings file and of `agent add`, and their tokens. Only hashes are kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use secrecy::SecretString;
use serde::Serialize;
use tokio::sync::watch;

use super::Caller;
use crate::audit::{Audit, Entry, Event};
use crate::config::{AgentSettings, Permit, SettingsError};
use crate::crypto::{self, Digest};
use crate::model::{Code, Realm, Refusal, text, wire_name};
use crate::store::{AgentRow, Store, Survives};

#[derive(Clone)]
pub struct Agents {
    store: Store,
    audit: Arc<Audit>,
    /// By lower-case name. Changed only inside a store job, so it always matches the table.
    known: Arc<RwLock<BTreeMap<String, Agent>>>,
    /// The hashes of the tokens in `token_env`, by lower-case name.
    from_env: Arc<BTreeMap<String, Digest>>,
    changed: watch::Sender<()>,
    /// Who is told of an agent's new tokens, by its lower-case name.
    followed: Arc<RwLock<BTreeMap<String, watch::Sender<Option<SecretString>>>>>,
}

#[derive(Clone)]
struct Agent {
    settings: AgentSettings,
    in_settings_file: bool,
    token_hash: Option<Digest>,
    /// Absent once revoked.
    caller: Option<Caller>,
}

#[derive(Clone, Serialize)]
pub struct AgentSummary {
    #[serde(flatten)]
    pub settings: AgentSettings,
    pub in_settings_file: bool,
    pub revoked: bool,
}

impl Agents {
    /// `configured` is the settings file's agents, each with the hash of its token if it has one.
    pub async fn load(
        store: Store,
        audit: Arc<Audit>,
        configured: Vec<(AgentSettings, Option<Digest>)>,
    ) -> Result<Self, SettingsError> {
        let mut known = BTreeMap::new();
        for (settings, token_hash) in configured {
            known.insert(settings.name.to_lowercase(), Agent::active(settings, true, token_hash));
        }
        let mut from_env: BTreeMap<_, _> = known
            .iter()
            .filter_map(|(key, agent)| Some((key.clone(), agent.token_hash?)))
            .collect();
        for mut row in store.read(|tx| tx.agents()).await.map_err(SettingsError::new)? {
            let key = row.name.to_lowercase();
            let present = from_env.get(&key).copied();
            if row.settings.is_none() && present.is_some() && present != row.replaces {
                // A new token in `token_env` is the owner's latest word, and ends the override.
                if row.replaces.is_some() {
                    row.token_hash = present;
                }
                row.replaces = present;
                let saved = row.clone();
                // If the disk takes no writes, the next start comes to the same.
                if let Err(error) = store.write(move |tx| tx.save_agent(&saved)).await
                    && !error.only_stops_writing()
                {
                    return Err(SettingsError::new(error));
                }
            }
            from_env.extend(row.replaces.map(|hash| (key.clone(), hash)));
            let (settings, in_file) = match (known.remove(&key), row.settings) {
                (Some(_), Some(_)) if row.token_hash.is_some() => {
                    return Err(SettingsError::new(format!(
                        "agent \"{}\" is in the settings file and was also made with `agent add`. \
                         Give the one in the file another name",
                        row.name
                    )));
                }
                (Some(agent), _) => (agent.settings, true),
                (None, Some(settings)) => (settings, false),
                (None, None) => continue,
            };
            let mut agent = Agent::active(settings, in_file, row.token_hash);
            agent.caller.take_if(|_| row.token_hash.is_none());
            known.insert(key, agent);
        }
        Ok(Self {
            store,
            audit,
            known: Arc::new(RwLock::new(known)),
            changed: watch::Sender::new(()),
            followed: Arc::default(),
            from_env: Arc::new(from_env),
        })
    }

    pub fn sign_in(&self, token: &str) -> Option<Caller> {
        // Comparing hashes tells a stopwatch nothing about the token.
        let hash = Some(crypto::sha256(token));
        self.known.read().values().find(|agent| agent.token_hash == hash)?.caller.clone()
    }

    /// For whoever can already open the state folder: the command line and stdio. With no name,
    /// the caller reads the accounts that have no realm, and nothing else.
    pub fn local(&self, name: Option<&str>) -> Result<Caller, Refusal> {
        let Some(name) = name else {
            return Ok(Caller::new(AgentSettings {
                name: super::scope::LOCAL.into(),
                ..Default::default()
            }));
        };
        self.named(name)?.caller.ok_or_else(|| {
            let message =
                format!("Agent {name} is revoked. `hearthgate agent rotate {name}` restores it.");
            Refusal::new(Code::Unauthorized, message)
        })
    }

    /// For `doctor`, which tries every account and shows nothing of what it holds.
    pub fn examiner(&self) -> Caller {
        let scopes = Realm::ALL.iter().filter_map(|realm| wire_name(realm).parse().ok()).collect();
        Caller::new(AgentSettings {
            name: super::scope::LOCAL.into(),
            scopes,
            ..Default::default()
        })
    }

    pub fn list(&self) -> Vec<AgentSummary> {
        self.known.read().values().map(Agent::summary).collect()
    }

    /// Is marked whenever an agent is added, changed, rotated or revoked.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// The latest token made for this agent from now on, for whoever hands it to the agent's
    /// client. It is set before the token is saved, so only `sign_in` tells whether it holds.
    pub fn new_tokens(&self, name: &str) -> watch::Receiver<Option<SecretString>> {
        self.followed.write().entry(name.to_lowercase()).or_default().subscribe()
    }

    /// Returns the token, which cannot be read again.
    pub async fn add(&self, by: &str, settings: AgentSettings) -> Result<SecretString, Refusal> {
        settings.check().map_err(|error| Refusal::invalid(error.to_string()))?;
        let token = self.new_token(&settings.name);
        let agent = Agent::active(settings, false, Some(crypto::sha256(&token)));
        self.commit(by, Event::AgentAdded, move |agents| {
            match agents.named(&agent.settings.name) {
                Ok(old) if old.caller.is_some() || old.in_settings_file => {
                    let message = format!(
                        "An agent named {} exists. Change its scopes, rotate its token, or choose another name.",
                        old.settings.name
                    );
                    Err(Refusal::new(Code::Conflict, message))
                }
                _ => Ok(agent),
            }
        })
        .await?;
        Ok(token.into())
    }

    /// Gives the agent a new token, and ends every stream opened with the old one.
    pub async fn rotate(
        &self,
        by: &str,
        name: String,
    ) -> Result<(AgentSummary, SecretString), Refusal> {
        self.renew(by, name, |_, _| Ok(())).await
    }

    /// For a rotation that no person asked for, which must not undo a revocation.
    pub async fn rotate_unless_revoked(
        &self,
        by: &str,
        name: String,
    ) -> Result<SecretString, Refusal> {
        Ok(self.renew(by, name, |agents, name| agents.local(Some(name)).map(drop)).await?.1)
    }

    async fn renew(
        &self,
        by: &str,
        name: String,
        check: fn(&Self, &str) -> Result<(), Refusal>,
    ) -> Result<(AgentSummary, SecretString), Refusal> {
        let token = self.new_token(&name);
        let hash = Some(crypto::sha256(&token));
        let renew = move |agents: &Self| {
            check(agents, &name)?;
            agents.named(&name).map(|old| Agent::active(old.settings, old.in_settings_file, hash))
        };
        Ok((self.commit(by, Event::AgentRotated, renew).await?, token.into()))
    }

    pub async fn revoke(&self, by: &str, name: String) -> Result<AgentSummary, Refusal> {
        self.commit(by, Event::AgentRevoked, move |agents| {
            Ok(Agent { token_hash: None, caller: None, ..agents.named(&name)? })
        })
        .await
    }

    /// Changes what an added agent may do. It keeps its token and its streams.
    pub async fn change(&self, by: &str, settings: AgentSettings) -> Result<AgentSummary, Refusal> {
        settings.check().map_err(|error| Refusal::invalid(error.to_string()))?;
        self.commit(by, Event::AgentChanged, move |agents| match agents.named(&settings.name)? {
            old if old.in_settings_file => Err(Refusal::new(
                Code::Conflict,
                "This agent is set in the settings file. Change it there.",
            )),
            old => Ok(Agent { settings, ..old }),
        })
        .await
    }

    fn new_token(&self, name: &str) -> String {
        let token = crypto::random_token();
        if let Some(follower) = self.followed.read().get(&name.trim().to_lowercase()) {
            follower.send_replace(Some(token.as_str().into()));
        }
        token
    }

    fn named(&self, name: &str) -> Result<Agent, Refusal> {
        let known = self.known.read();
        known.get(&name.trim().to_lowercase()).cloned().ok_or_else(|| {
            let hint = match text::nearest(name, known.keys().map(String::as_str)) {
                Some(nearest) => format!("The nearest is \"{nearest}\"."),
                None => "Make one with `hearthgate agent add`.".to_owned(),
            };
            Refusal::new(
                Code::NotFound,
                format!("No agent is named {}. {hint}", text::quoted(name)),
            )
        })
    }

    /// `by` is who made the change, for the audit log.
    async fn commit(
        &self,
        by: &str,
        event: Event,
        next: impl FnOnce(&Self) -> Result<Agent, Refusal> + Send + 'static,
    ) -> Result<AgentSummary, Refusal> {
        let (agents, approver) = (self.clone(), Some(by.to_owned()));
        let job = move |db: &mut crate::store::Db| {
            let agent = next(&agents)?;
            let name = agent.settings.name.clone();
            let row = AgentRow {
                name: name.clone(),
                settings: (!agent.in_settings_file).then(|| agent.settings.clone()),
                token_hash: agent.token_hash,
                replaces: agents.from_env.get(&name.to_lowercase()).copied(),
            };
            db.write(Survives::PowerCut, |tx| {
                tx.save_agent(&row)?;
                let keeps = agent.caller.is_some()
                    && !matches!(event, Event::AgentAdded)
                    && agent.settings.scopes.iter().any(Permit::writes_home);
                super::end_standing_yeses(tx, &agents.audit, &|yes| {
                    (!keeps && yes.is_for(&name)).then(|| super::AGENT_LOST.into())
                })?;
                let entry = event.entry(serde_json::to_string(&agent.settings)?);
                agents.audit.append(tx, Entry { agent: Some(name.clone()), approver, ..entry })
            })?;
            // Damage to the write-ahead log must not bring a revoked token back.
            db.scrub();
            let old = agents.known.write().insert(name.to_lowercase(), agent.clone());
            match (old.and_then(|old| old.caller), &agent.caller) {
                (Some(old), Some(new)) if old.is(new) => old.change(agent.settings.clone()),
                (Some(old), _) => old.end(),
                (None, _) => {}
            }
            agents.changed.send_replace(());
            Ok(agent.summary())
        };
        self.store.run(job).await
    }
}

impl Agent {
    fn active(settings: AgentSettings, in_settings_file: bool, token_hash: Option<Digest>) -> Self {
        Self { caller: Some(Caller::new(settings.clone())), settings, in_settings_file, token_hash }
    }

    fn summary(&self) -> AgentSummary {
        AgentSummary {
            settings: self.settings.clone(),
            in_settings_file: self.in_settings_file,
            revoked: self.caller.is_none(),
        }
    }
}
