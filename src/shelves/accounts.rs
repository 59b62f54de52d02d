//! The owner's consent: which accounts there are, from the settings file and from the store.
//! A change holds at once, and an account is stored only after it has been seen to work.

use std::sync::Arc;

use parking_lot::RwLock;
use secrecy::SecretString;

use super::sealed::{self, Stored};
use super::{Account, AccountSummary, Entry, Fault, Keeper, Link, Shelves, Standing};
use crate::audit::{self, Audit, Event};
use crate::config::{AccountSettings, Config, Provider, SettingsError};
use crate::confirm::{Book, Notice};
use crate::model::{Code, Refusal, text, wire_name};
use crate::store::{Db, Store, Survives};
use crate::vault::Vault;

/// Each can hold a connection and a cache.
const MAX_ACCOUNTS: usize = 32;

type Build = dyn Fn(&Arc<Account>) -> Result<Arc<dyn Keeper>, SettingsError> + Send + Sync;

/// What managing accounts needs.
pub struct Means {
    pub store: Store,
    pub vault: Vault,
    pub audit: Arc<Audit>,
    pub book: Arc<Book>,
    pub shelves: Arc<Shelves>,
    pub build: Box<Build>,
    /// Home Assistant is set, but this process does not reach it. That is no fault of its calendars.
    pub lacks_hub: bool,
}

pub struct Accounts {
    means: Means,
    known: RwLock<Vec<Known>>,
    /// Held from a change's first check to its end.
    changing: tokio::sync::Mutex<()>,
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
        let this = Self { means, known: RwLock::default(), changing: Default::default() };
        for settings in &config.accounts {
            this.keep(this.revive(settings.clone(), true, config.password_of(settings)));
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
            this.keep(this.revive(settings, false, password));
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
            if settings.login().is_some() != password.is_some() {
                return Err(Refusal::invalid("Give a password with a user name, or neither."));
            }
            let entry = self.open(settings.clone(), password.clone()).map_err(invalid)?;
            let found = probe(&entry).await.map_err(|refusal| Refusal {
                message: format!("{} Nothing was saved.", refusal.message),
                ..refusal
            })?;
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
            known.summary().having_found(Some(found))
        });
        Ok(kept.collect())
    }

    fn open(
        &self,
        settings: AccountSettings,
        password: Option<SecretString>,
    ) -> Result<Entry, SettingsError> {
        let (book, notice) = (self.means.book.clone(), password_refused(&settings));
        let account = Arc::new(Account {
            link: Link::new(&settings.name, password.is_some(), move || book.tell(notice.clone())),
            // A draft's id proves who wrote it, so it must not open in another mailbox of this name.
            key: self.means.vault.key_for(&format!(
                "{} {} {}",
                sealed::entry_name(&settings.name),
                settings.login().unwrap_or_default(),
                settings.imap_url.as_ref().map_or("", url::Url::as_str)
            )),
            password,
            settings,
        });
        Ok(Entry { keeper: (self.means.build)(&account)?, account })
    }

    fn revive(
        &self,
        settings: AccountSettings,
        in_settings_file: bool,
        password: Result<Option<SecretString>, SettingsError>,
    ) -> Known {
        if self.means.lacks_hub && settings.provider == Provider::HomeAssistant {
            return Known { settings, in_settings_file, entry: Err(Standing::Untried) };
        }
        let opened = password.and_then(|password| self.open(settings.clone(), password));
        let entry = opened.or_else(|why| {
            tracing::warn!("an account cannot be used. `hearthgate account list` says why");
            let broken = Standing::Broken(why.to_string());
            // This keeper is never let near a server.
            let bare = AccountSettings { ca_file: None, ..settings.clone() };
            let entry = self.open(bare, Some("".into())).map_err(|_| broken.clone())?;
            entry.account.link.set(broken);
            Ok(entry)
        });
        Known { settings, in_settings_file, entry }
    }

    fn keep(&self, new: Known) {
        new.entry.iter().for_each(|entry| self.means.shelves.put(entry.clone()));
        let mut known = self.known.write();
        known.retain(|old| old.settings.name != new.settings.name);
        known.push(new);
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
        AccountSummary::new(&self.settings, self.in_settings_file, standing)
    }

    fn added(self) -> Result<Self, Refusal> {
        let message = "This account is set in the settings file. Change it there.";
        if self.in_settings_file { Err(Refusal::new(Code::Conflict, message)) } else { Ok(self) }
    }
}

async fn probe(Entry { account, keeper }: &Entry) -> Result<String, Refusal> {
    let (code, standing) = match keeper.probe().await {
        Ok(found) => {
            account.link.set(Standing::Working);
            return Ok(text::one_line(&found));
        }
        Err(Fault::Password) => (Code::InvalidArguments, Standing::PasswordRefused),
        Err(Fault::Network(why)) => (Code::SourceUnavailable, Standing::Unreachable(why)),
        Err(Fault::Other(refusal)) => (refusal.code, Standing::Unreachable(refusal.message)),
    };
    let summary = AccountSummary::new(&account.settings, false, standing.clone());
    // Only a sign-in that works lifts a refusal.
    if account.link.standing() != Standing::PasswordRefused {
        account.link.set(standing);
    }
    Err(Refusal::new(code, format!("{}: {}", summary.name, summary.detail)))
}

fn password_refused(settings: &AccountSettings) -> Notice {
    let about = |account: &str| {
        format!(
            "The password of {account} was refused, and is not tried again. Give a new one, or \
             test the account, in the panel or with `hearthgate account`."
        )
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

/// A browser that leaves must not stop a change between the store and the shelves.
async fn to_its_end<T: Send + 'static>(
    change: impl Future<Output = Result<T, Refusal>> + Send + 'static,
) -> Result<T, Refusal> {
    let stopped = |_| Refusal::new(Code::Unavailable, "Hearthgate is stopping.");
    tokio::spawn(change).await.map_err(stopped)?
}
