//! Philips Hue bridges, on CLIP v2: which are paired, and pairing or removing one while running.

mod address;
mod bridge;
mod button;
mod client;
mod color;
mod commands;
mod events;
mod lights;
mod pin;
mod replica;
mod sensors;
mod session;
mod translate;
mod wire;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::audit::{Audit, Entry, Event};
use crate::config::SettingsError;
use crate::home::{Health, Home};
use crate::model::{Code, PairedBridge, Refusal, text};
use crate::store::{Store, Tx};
use crate::vault::Vault;
use address::Address;
use bridge::Bridge;
use button::Candidate;
use client::Client;

const NAMES: [&str; 6] = [
    "Hue bridge 1",
    "Hue bridge 2",
    "Hue bridge 3",
    "Hue bridge 4",
    "Hue bridge 5",
    "Hue bridge 6",
];
/// The most lights that a room, zone or scene is read to hold.
const MAX_MEMBERS: usize = 250;
const STORED_AS: &str = "hue_bridges";
/// How long pairing waits for the first load, so that it can say what was found.
const FIRST_LOAD: Duration = Duration::from_secs(8);

pub struct Hue {
    store: Store,
    vault: Vault,
    audit: Arc<Audit>,
    /// Empty in a process that reaches no source.
    bridges: Vec<Arc<Bridge>>,
    /// Held through each change, so that the store and the sessions agree.
    pairings: Mutex<Pairings>,
}

/// By number, from 1.
type Pairings = BTreeMap<usize, Pairing>;

#[derive(Clone, Serialize, Deserialize)]
struct Pairing {
    id: String,
    address: Address,
    fingerprint: String,
}

impl Pairing {
    /// Named after the pin, so that a key cannot be opened for any other certificate.
    fn vault_entry(&self) -> String {
        format!("hue {} {}", self.id, self.fingerprint)
    }

    fn client(&self, key: SecretString) -> Client {
        Client::new(self.address.clone(), &self.fingerprint, Some(key))
    }
}

impl Hue {
    /// Without a home it only keeps the records.
    pub async fn open(
        store: Store,
        vault: Vault,
        audit: Arc<Audit>,
        home: Option<&mut Home>,
    ) -> Result<Self, SettingsError> {
        let stored = store.read(|tx| tx.choice(STORED_AS)).await;
        let pairings: Pairings = stored.map_err(SettingsError::new)?;
        let bridges = home.map_or_else(Vec::new, |home| {
            let add = |name| {
                let Ok(bridge) = home
                    .add_direct_source(name, |feed| Ok::<_, Infallible>(Bridge::new(name, feed)));
                bridge
            };
            NAMES.map(add).into()
        });
        let hue = Self { store, vault, audit, bridges, pairings: Mutex::new(pairings.clone()) };
        for (number, pairing) in pairings {
            let Some(bridge) = hue.bridge(number) else { continue };
            let key = hue.vault.secret(&pairing.vault_entry()).await?.ok_or_else(|| {
                SettingsError::new(format!(
                    "vault: it has no key for Hue bridge {number}. Run `hearthgate hue remove {number}`"
                ))
            })?;
            bridge.start(pairing.client(key)).await;
        }
        Ok(hue)
    }

    pub async fn list(&self) -> Vec<PairedBridge> {
        let pairings = self.pairings.lock().await;
        pairings.iter().map(|(number, pairing)| self.summary(*number, pairing)).collect()
    }

    /// One attempt. A bridge that is already paired keeps its number, and gets a new key and pin.
    /// `by` is who asks in the panel; the command line has no name.
    pub async fn pair(&self, typed: &str, by: Option<&str>) -> Result<PairedBridge, Refusal> {
        let candidate = Candidate::at(Address::parse(typed)?).await?;
        let mut pairings = self.pairings.lock().await;
        let known =
            pairings.iter().find(|(_, old)| old.id == candidate.id).map(|(number, _)| *number);
        let free = || (1..=NAMES.len()).find(|number| !pairings.contains_key(number));
        let number = known.or_else(free).ok_or_else(|| {
            let message =
                format!("{} bridges are paired, which is the most. Remove one.", NAMES.len());
            Refusal::new(Code::Conflict, message)
        })?;
        let key = candidate.key().await?;
        let Candidate { id, address, fingerprint } = candidate;
        let pairing = Pairing { id, address, fingerprint };
        let entry = record(Event::BridgePaired, number, &pairing, by);
        self.commit(&mut pairings, number, Some((&pairing, &key)), entry).await?;
        if let Some(bridge) = self.bridge(number) {
            let mut health = bridge.start(pairing.client(key)).await.health();
            drop(pairings);
            let loaded = health.wait_for(|health| *health != Health::Connecting);
            let _ = tokio::time::timeout(FIRST_LOAD, loaded).await;
        }
        Ok(self.summary(number, &pairing))
    }

    /// `which` is a bridge's number, id or address.
    pub async fn remove(&self, which: &str, by: Option<&str>) -> Result<PairedBridge, Refusal> {
        let mut pairings = self.pairings.lock().await;
        let (word, address) = (which.trim().to_lowercase(), Address::parse(which).ok());
        let mut meant = pairings.iter().filter(|(number, pairing)| {
            number.to_string() == word
                || pairing.id == word
                || Some(&pairing.address) == address.as_ref()
        });
        let (number, pairing) = match (meant.next(), meant.next()) {
            (Some((number, pairing)), None) => (*number, pairing.clone()),
            (None, _) => {
                let message = format!(
                    "No paired bridge has the number, id or address {}.",
                    text::quoted(which)
                );
                return Err(Refusal::new(Code::NotFound, message));
            }
            _ => {
                let message =
                    "Several bridges were paired at this address. Give the number of one.";
                return Err(Refusal::new(Code::Ambiguous, message));
            }
        };
        let entry = record(Event::BridgeRemoved, number, &pairing, by);
        self.commit(&mut pairings, number, None, entry).await?;
        if let Some(bridge) = self.bridge(number) {
            bridge.stop().await;
        }
        Ok(self.summary(number, &pairing))
    }

    /// The pairing, its key and its audit row stand or fall together.
    async fn commit(
        &self,
        pairings: &mut Pairings,
        number: usize,
        new: Option<(&Pairing, &SecretString)>,
        entry: Entry,
    ) -> Result<(), Refusal> {
        let mut changed = pairings.clone();
        let old_key = changed.remove(&number).map(|old| old.vault_entry());
        let new_key = new.map(|(pairing, key)| {
            changed.insert(number, pairing.clone());
            (pairing.vault_entry(), self.vault.seal(&pairing.vault_entry(), key))
        });
        let audit = self.audit.clone();
        let save = move |tx: &Tx| {
            old_key.iter().try_for_each(|name| tx.remove_secret(name))?;
            new_key.iter().try_for_each(|(name, sealed)| tx.save_sealed_secret(name, sealed))?;
            tx.save_choice(STORED_AS, &changed)?;
            audit.append(tx, entry).map(|()| changed)
        };
        *pairings = self.store.write(save).await?;
        Ok(())
    }

    fn bridge(&self, number: usize) -> Option<&Arc<Bridge>> {
        self.bridges.get(number.checked_sub(1)?)
    }

    fn summary(&self, number: usize, pairing: &Pairing) -> PairedBridge {
        let session = self.bridge(number).and_then(|bridge| bridge.session());
        let health = session.as_ref().map(|session| session.health().borrow().clone());
        PairedBridge {
            number,
            id: pairing.id.clone(),
            address: pairing.address.to_string(),
            fingerprint: pairing.fingerprint.clone(),
            connected: health.as_ref().map(|health| *health == Health::Live),
            trouble: match health {
                Some(Health::Down(why)) => Some(format!("It {why}.")),
                _ => None,
            },
            devices: session.as_ref().map(|session| session.device_count()),
            problems: session.map(|session| session.replica().problems()).unwrap_or_default(),
        }
    }
}

fn record(event: Event, number: usize, pairing: &Pairing, by: Option<&str>) -> Entry {
    let Pairing { id, address, fingerprint } = pairing;
    Entry {
        approver: by.map(str::to_owned),
        channel: Some(if by.is_some() { "panel" } else { "command line" }.to_owned()),
        ..event.entry(format!("Hue bridge {number}: {id} at {address}, certificate {fingerprint}"))
    }
}
