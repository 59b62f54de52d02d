//! The owner's consent: which accounts there are, from the settings file and from the store.
//! A change holds at once, and an account is stored only after it has been seen to work.

mod consent;
mod sealed;
mod sign_in;
mod summary;

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use parking_lot::{Mutex, RwLock};
use secrecy::SecretString;

use super::{Account, Entry, Fault, Keepers, Link, Shelves, Standing};
use crate::audit::{self, Audit, Event};
use crate::config::{AccountSettings, Config, Provider, SettingsError};
use crate::confirm::{Book, Notice};
use crate::model::{Code, Realms, Refusal, text, wire_name};
use crate::store::{Db, Store, Survives};
use crate::vault::Vault;
pub use consent::{Consent, ConsentSlot, HOW_TO_SIGN_IN, Person, sign_in_needed};
use sealed::Stored;
pub use sign_in::{Invitation, SignIn, Way};
pub use summary::{AccountSummary, State};

/// Each can hold a connection and a cache.
const MAX_ACCOUNTS: usize = 32;

type Build = dyn Fn(&Arc<Account>) -> Result<Keepers, SettingsError> + Send + Sync;

/// What managing accounts needs.
pub struct Means {
    pub store: Store,
    pub vault: Vault,
    pub audit: Arc<Audit>,
    pub book: Arc<Book>,
    pub shelves: Arc<Shelves>,
    pub build: Box<Build>,
    pub begin_sign_in: sign_in::Begin,
    /// Home Assistant is set, but this process does not reach it. That is no fault of its calendars.
    pub lacks_hub: bool,
}

pub struct Accounts {
    means: Means,
    known: RwLock<Vec<Known>>,
    /// Held from a change's first check to its end.
    changing: tokio::sync::Mutex<()>,
    under_way: Mutex<HashMap<String, sign_in::UnderWay>>,
}

#[derive(Clone)]
struct Known {
    settings: AccountSettings,
    in_settings_file: bool,
    /// Or how it stands, if no adapter keeps it.
    entry: Result<Entry, Standing>,
}

impl Accounts {
    /// It reaches no server. An account that cannot be used stays on its shelf and says so, since
    /// it must neither stop the others nor seem to be empty.
    pub async fn load(config: &Config, means: Means) -> Result<Arc<Self>, SettingsError> {
        let this = Self {
            means,
            known: RwLock::default(),
            changing: Default::default(),
            under_way: Mutex::default(),
        };
        for settings in &config.accounts {
            this.keep(this.revive(settings.clone(), true, config.password_of(settings)).await);
        }
        let stored = this.means.store.read(|tx| tx.accounts()).await.map_err(SettingsError::new)?;
        for mut settings in stored {
            if this.named(&settings.name).is_ok() {
                return Err(SettingsError::new(format!(
                    "account \"{}\" is in the settings file and was also added by command or in \
                     the panel. Give the one in the file another name",
                    settings.name
                )));
            }
            let password = sealed::open(&this.means.vault, &mut settings).await;
            this.keep(this.revive(settings, false, password).await);
        }
        Ok(Arc::new(this))
    }

    pub fn list(&self) -> Vec<AccountSummary> {
        self.known.read().iter().map(Known::summary).collect()
    }

    pub fn summary(&self, name: &str) -> Result<AccountSummary, Refusal> {
        self.named(name).map(|known| known.summary())
    }

    /// Adds all or none, and says what each test found. `by` is who asks, for the audit log.
    pub async fn add(
        self: &Arc<Self>,
        accounts: Vec<AccountSettings>,
        password: Option<SecretString>,
        by: Option<String>,
    ) -> Result<Vec<AccountSummary>, Refusal> {
        let this = self.clone();
        to_its_end(async move {
            let _changing = this.changing.lock().await;
            if this.known.read().len() + accounts.len() > MAX_ACCOUNTS {
                return Err(Refusal::invalid(format!("There can be {MAX_ACCOUNTS} accounts.")));
            }
            for settings in &accounts {
                settings.check().map_err(invalid)?;
                if let Ok(old) = this.named(&settings.name) {
                    let message = format!("An account named {} exists.", old.settings.name);
                    return Err(Refusal::new(Code::Conflict, message));
                }
            }
            this.try_and_save(accounts, password, Event::AccountAdded, by).await
        })
        .await
    }

    pub async fn set_password(
        self: &Arc<Self>,
        name: String,
        password: SecretString,
        by: Option<String>,
    ) -> Result<Vec<AccountSummary>, Refusal> {
        let this = self.clone();
        to_its_end(async move {
            let _changing = this.changing.lock().await;
            let settings = this.named(&name)?.added()?.settings;
            this.try_and_save(vec![settings], Some(password), Event::AccountChanged, by).await
        })
        .await
    }

    /// Forgets its settings, secrets and cache, and ends the writes that wait for it.
    pub async fn remove(self: &Arc<Self>, name: String, by: Option<String>) -> Result<(), Refusal> {
        let this = self.clone();
        to_its_end(async move {
            let _changing = this.changing.lock().await;
            let old = this.named(&name)?.added()?;
            let (name, audit) = (old.settings.name.clone(), this.means.audit.clone());
            let (entry, gone) = (record(Event::AccountRemoved, &old.settings, by), name.clone());
            let forget = move |db: &mut Db| {
                db.write(Survives::PowerCut, |tx| {
                    sealed::forget(tx, &gone)?;
                    audit.append(tx, entry)
                })
                .inspect(|()| db.scrub())
            };
            this.means.store.run(forget).await?;
            this.known.write().retain(|known| known.settings.name != name);
            this.means.shelves.remove(&name);
            this.under_way.lock().remove(&name);
            if let Ok(Entry { account, .. }) = old.entry {
                account.link.set(Standing::Broken("it was removed".into()));
            }
            this.means.book.withdraw(&name).await;
            Ok(())
        })
        .await
    }

    /// Signs in once. It is the owner's own act, so a refused password is tried again too.
    pub async fn test(&self, name: &str) -> Result<AccountSummary, Refusal> {
        let known = self.named(name)?;
        let found = match &known.entry {
            Ok(Entry { account, .. })
                if account.settings.provider.signs_in() && account.person.is_none() =>
            {
                None
            }
            Ok(entry) if !matches!(entry.account.link.standing(), Standing::Broken(_)) => {
                probe(entry).await.ok()
            }
            _ => None,
        };
        Ok(known.summary().having_found(found))
    }

    async fn try_and_save(
        &self,
        accounts: Vec<AccountSettings>,
        password: Option<SecretString>,
        event: Event,
        by: Option<String>,
    ) -> Result<Vec<AccountSummary>, Refusal> {
        let (mut tried, mut rows) = (Vec::new(), Vec::new());
        for settings in accounts {
            if settings.provider == Provider::Google && password.is_none() {
                return Err(Refusal::invalid("Give the client secret of your app."));
            }
            if settings.has_secret() != password.is_some() {
                return Err(Refusal::invalid("Give a password with a user name, or neither."));
            }
            let entry = self.open(settings.clone(), password.clone()).await.map_err(invalid)?;
            let unsaved = |it: Refusal| Refusal {
                message: format!("{} Nothing was saved.", it.message),
                ..it
            };
            let found = match entry.account.link.standing() {
                Standing::SignInNeeded(_) => None,
                _ => Some(probe(&entry).await.map_err(unsaved)?),
            };
            let stored = Stored::seal(&self.means.vault, &settings, password.as_ref());
            rows.push((stored, record(event, &settings, by.clone())));
            tried.push((Known { settings, in_settings_file: false, entry: Ok(entry) }, found));
        }
        let audit = self.means.audit.clone();
        let save = move |tx: &crate::store::Tx| {
            rows.into_iter().try_for_each(|(stored, entry)| {
                stored.save(tx)?;
                audit.append(tx, entry)
            })
        };
        self.means.store.write(save).await?;
        let kept = tried.into_iter().map(|(known, found)| {
            self.keep(known.clone());
            known.summary().having_found(found)
        });
        Ok(kept.collect())
    }

    async fn open(
        &self,
        settings: AccountSettings,
        password: Option<SecretString>,
    ) -> Result<Entry, SettingsError> {
        let (book, notice) = (self.means.book.clone(), shut_out(&settings));
        let (consent, signs_in) =
            (ConsentSlot::of(&self.means.vault, &settings.name), settings.provider.signs_in());
        let person = match signs_in {
            // One that cannot be unsealed is mended by signing in again.
            true => consent.read().await.ok().flatten().map(|consent| consent.person),
            false => None,
        };
        let link = Link::new(&settings.name, password.is_some() && !signs_in, move || {
            book.tell(notice.clone())
        });
        let link = match Realms::FAMILY.covers(settings.realms()) {
            true => link,
            false => link.nameless_in_log(&wire_name(&settings.provider)),
        };
        if signs_in && person.is_none() {
            link.set(Standing::SignInNeeded(sign_in_needed(
                Code::NotConnected,
                &settings.name,
                "Nobody has signed in",
            )));
        }
        // A draft's id proves who wrote it, so it must not open in another mailbox of this name.
        let (who, place) = match &person {
            Some(person) => (Some(person.id.as_str()), settings.mailbox.as_deref()),
            None => (settings.login(), settings.imap_url.as_ref().map(url::Url::as_str)),
        };
        let purpose = [
            &sealed::entry_name(&settings.name),
            who.unwrap_or_default(),
            place.unwrap_or_default(),
        ];
        let key = self.means.vault.key_for(&purpose.join(" "));
        let account = Arc::new(Account { settings, password, person, consent, link, key });
        Ok(Entry { keepers: (self.means.build)(&account)?, account })
    }

    async fn revive(
        &self,
        settings: AccountSettings,
        in_settings_file: bool,
        password: Result<Option<SecretString>, SettingsError>,
    ) -> Known {
        if self.means.lacks_hub && settings.provider == Provider::HomeAssistant {
            return Known { settings, in_settings_file, entry: Err(Standing::Untried) };
        }
        let entry = match async { self.open(settings.clone(), password?).await }.await {
            Ok(entry) => Ok(entry),
            Err(why) => {
                tracing::warn!("an account cannot be used. `hearthgate account list` says why");
                let broken = Standing::Broken(why.to_string());
                // This keeper is never let near a server.
                let bare = AccountSettings { ca_file: None, ..settings.clone() };
                let entry = self.open(bare, Some("".into())).await.map_err(|_| broken.clone());
                entry.inspect(|entry| entry.account.link.set(broken))
            }
        };
        Known { settings, in_settings_file, entry }
    }

    fn keep(&self, new: Known) {
        new.entry.iter().for_each(|entry| self.means.shelves.put(entry.clone()));
        let mut known = self.known.write();
        match known.iter_mut().find(|old| old.settings.name == new.settings.name) {
            Some(old) => *old = new,
            None => known.push(new),
        }
    }

    fn named(&self, name: &str) -> Result<Known, Refusal> {
        let is_it = |known: &&Known| known.settings.name.eq_ignore_ascii_case(name.trim());
        self.known.read().iter().find(is_it).cloned().ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("No account is named {}.", text::quoted(name)))
        })
    }
}

impl Known {
    fn summary(&self) -> AccountSummary {
        let standing = match &self.entry {
            Ok(entry) => entry.account.link.standing(),
            Err(standing) => standing.clone(),
        };
        let person = self.entry.as_ref().ok().and_then(|entry| entry.account.person.as_ref());
        let summary = AccountSummary::new(&self.settings, self.in_settings_file, standing);
        AccountSummary { login: person.map(|it| it.address.clone()).or(summary.login), ..summary }
    }

    fn added(self) -> Result<Self, Refusal> {
        let message = "This account is set in the settings file. Change it there.";
        if self.in_settings_file { Err(Refusal::new(Code::Conflict, message)) } else { Ok(self) }
    }
}

async fn probe(Entry { account, keepers }: &Entry) -> Result<String, Refusal> {
    let probes = keepers.iter().map(|(_, keeper)| keeper.probe());
    // One after another, so that a wrong password is tried only once.
    let found = futures::stream::iter(probes.collect::<Vec<_>>())
        .then(|probe| probe)
        .try_collect::<Vec<_>>();
    let (code, standing) = match found.await {
        Ok(found) => {
            account.link.set(Standing::Working);
            return Ok(text::one_line(&found.join(" ")));
        }
        Err(Fault::Password) => (Code::InvalidArguments, Standing::PasswordRefused),
        Err(Fault::Network(why)) => (Code::SourceUnavailable, Standing::Unreachable(why)),
        Err(Fault::Other(refusal)) => (refusal.code, Standing::Unreachable(refusal.message)),
    };
    let summary = AccountSummary::new(&account.settings, false, standing.clone());
    // Only a sign-in that works lifts a refusal.
    if account.link.usable().is_ok() {
        account.link.set(standing);
    }
    Err(Refusal::new(code, format!("{}: {}", summary.name, summary.detail)))
}

fn shut_out(settings: &AccountSettings) -> Notice {
    let about = |account: &str| match settings.provider.signs_in() {
        true => format!(
            "The sign-in of {account} has ended. Sign in again in the panel, under Accounts, or with `hearthgate auth login`."
        ),
        false => format!(
            "The password of {account} was refused, and is not tried again. Give a new one, or \
             test the account, in the panel or with `hearthgate account`."
        ),
    };
    let veil = Some((settings.realms(), about("a work account")));
    Notice { text: about(&settings.name), veil, ..Notice::default() }
}

fn record(event: Event, settings: &AccountSettings, by: Option<String>) -> audit::Entry {
    let realm = Some(settings.realms().to_string()).filter(|realms| !realms.is_empty());
    let detail = format!("{} ({})", settings.name, wire_name(&settings.provider));
    audit::Entry { approver: by, realm, ..event.entry(detail) }
}

fn invalid(error: SettingsError) -> Refusal {
    Refusal::invalid(format!("{error}."))
}

/// A browser that leaves must not stop a change between the store and what runs.
pub async fn to_its_end<T: Send + 'static>(
    change: impl Future<Output = Result<T, Refusal>> + Send + 'static,
) -> Result<T, Refusal> {
    let stopped = |_| Refusal::new(Code::Unavailable, "Hearthgate is stopping.");
    tokio::spawn(change).await.map_err(stopped)?
}
