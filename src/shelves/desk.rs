//! The accounts as one scope sees them. One that is out of scope is never looked at, so no answer,
//! error or count can differ for its being there.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::{Account, Entry, Shelved, Shelves};
use crate::access::{Allowed, Scope};
use crate::config::AccountSettings;
use crate::model::memory::Memory;
use crate::model::{
    Candidate, Change, Code, Errand, Level, Realm, Realms, Refusal, Shelf, by_wire_name, text,
    wire_name,
};

#[derive(Clone)]
pub struct Desk {
    pub scope: Scope,
    pub zone: TimeZone,
    shelves: Arc<Shelves>,
    /// Those that this scope may know of.
    pub(super) memories: Vec<Memory>,
}

type ShelfLevels = Vec<(Shelf, Level)>;

/// Proof that a scope reaches some part of an account.
pub struct Grant<T> {
    pub account: Arc<Account>,
    pub keeper: Arc<T>,
    scope: Scope,
    shelf: Shelf,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub level: Level,
    pub realm: Option<Realm>,
}

impl Desk {
    pub fn new(shelves: Arc<Shelves>, scope: Scope, zone: TimeZone) -> Self {
        Self { scope, zone, shelves, memories: Vec::new() }
    }

    pub fn remembering(self, memories: Vec<Memory>) -> Self {
        Self { memories, ..self }
    }

    /// Every account in scope at this level, or the named one. Never none.
    pub fn accounts<T: Shelved>(
        &self,
        name: Option<&str>,
        level: Level,
    ) -> Result<Vec<Grant<T>>, Refusal> {
        let level_of = |entry: &Entry| entry.level(&self.scope, T::SHELF);
        let mut known = self.shelves.entries.read().clone();
        known.retain(|entry| level_of(entry).is_some());
        let (fit, unfit): (Vec<_>, Vec<_>) =
            known.into_iter().partition(|entry| level_of(entry) >= Some(level));
        let wanted = |entry: &&Entry| name.is_none_or(|name| entry.is_named(name));
        let grants: Vec<_> = fit.iter().filter(wanted).filter_map(|it| self.grant(it)).collect();
        if !grants.is_empty() {
            return Ok(grants);
        }
        if let Some(entry) = unfit.iter().find(wanted) {
            return Err(out_of_reach(&entry.account.settings, T::SHELF, level));
        }
        let (shelf, names) = (wire_name(&T::SHELF), fit.iter().map(|it| &it.account.settings.name));
        let message = match name {
            Some(name) if !fit.is_empty() => format!(
                "No {shelf} account is called {}. This agent has {}.",
                text::quoted(name),
                text::listed(names.clone())
            ),
            _ if self.scope.is_nameless() => {
                format!("No {shelf} account is without a realm. For any other, give --agent.")
            }
            _ => format!("This agent has no {shelf} account. Its owner can add one."),
        };
        Err(offering(Code::NotFound, message, names))
    }

    /// Every account in scope, with how far the scope goes on each shelf that it reaches.
    pub fn reach(&self) -> Vec<(Arc<Account>, ShelfLevels)> {
        let reach = |entry: &Entry| {
            let level = |shelf| Some((shelf, entry.level(&self.scope, shelf)?));
            let levels: Vec<_> = Shelf::ALL.into_iter().filter_map(level).collect();
            (!levels.is_empty()).then(|| (entry.account.clone(), levels))
        };
        self.shelves.entries.read().iter().filter_map(reach).collect()
    }

    /// The named account, or the only one.
    pub fn account<T: Shelved>(
        &self,
        name: Option<&str>,
        level: Level,
    ) -> Result<Grant<T>, Refusal> {
        match <[_; 1]>::try_from(self.accounts(name, level)?) {
            Ok([only]) => Ok(only),
            Err(several) => {
                let names = several.iter().map(|grant| &grant.account.settings.name);
                let message =
                    format!("Give account. This agent has {}.", text::listed(names.clone()));
                Err(offering(Code::Ambiguous, message, names))
            }
        }
    }

    fn grant<T: Shelved>(&self, entry: &Entry) -> Option<Grant<T>> {
        let keeper: Arc<dyn Any + Send + Sync> = entry.keeper(T::SHELF)?;
        let (account, scope) = (entry.account.clone(), self.scope.clone());
        Some(Grant { account, keeper: keeper.downcast().ok()?, scope, shelf: T::SHELF })
    }
}

impl<T> Grant<T> {
    pub fn name(&self) -> &str {
        &self.account.settings.name
    }

    /// The provider's own id within the `id` of a CAP item, if that is of this account and shelf.
    pub fn external_id_in<'a>(&self, id: &'a str) -> Option<&'a str> {
        let (system, rest) = id.split_once(':')?;
        let (account, rest) = rest.split_once(':')?;
        let (shelf, external_id) = rest.split_once(':')?;
        let is_own = system == wire_name(&self.account.settings.provider) && account == self.name();
        (is_own && by_wire_name(shelf) == Ok(self.shelf)).then_some(external_id)
    }

    /// For the calendar that goes by these names. `None` means that it is not there for this agent.
    pub fn access(&self, calendar: &[&str]) -> Option<Access> {
        let settings = &self.account.settings;
        let is_it = |listed: &str| {
            calendar.iter().any(|name| name.trim().to_lowercase() == listed.trim().to_lowercase())
        };
        let listed = settings.calendars.iter().filter(|(name, _)| is_it(name));
        let realm = match settings.is_divided(self.shelf) {
            false => settings.realm,
            // One that is listed in both realms, under two names, is kept from the family.
            true => Some(listed.map(|(_, &realm)| realm).collect::<Realms>().iter().last()?),
        };
        Some(Access { level: level(&self.scope, settings, self.shelf, realm)?, realm })
    }

    /// For one of `all` the account's calendars or lists, each given by its names. A name that two
    /// of them share does not say which the owner listed.
    pub(super) fn access_among(&self, own: &[String], all: &[&[String]]) -> Option<Access> {
        let own: Vec<_> = own.iter().map(String::as_str).collect();
        let is_unique = |name: &&str| all.iter().filter(|it| goes_by(it, name)).count() == 1;
        self.access(&own.iter().copied().filter(is_unique).collect::<Vec<_>>())?;
        self.access(&own)
    }

    /// Whether the settings name a part in scope that is not there. One that was renamed or
    /// removed must not pass for an empty one.
    pub(super) fn misses_a_part(&self, is_there: &dyn Fn(&str) -> bool) -> bool {
        let settings = &self.account.settings;
        let is_missing = |name: &String| self.access(&[name]).is_some() && !is_there(name);
        settings.is_divided(self.shelf) && settings.calendars.keys().any(is_missing)
    }

    /// `also` is the realms of anything else that the preview tells of.
    pub fn errand(
        &self,
        calendar: &[&str],
        also: Realms,
        change: Change,
    ) -> Result<Allowed<Errand>, Refusal> {
        let access = self.access(calendar).filter(|access| access.level == Level::Write);
        let errand = access.and_then(|access| access.realm).map(|realm| Errand {
            account: self.name().to_owned(),
            realm,
            realms: also.with(realm),
            change,
            repeats: false,
        });
        errand
            .and_then(|errand| self.scope.allow_errand(errand))
            .ok_or_else(|| out_of_reach(&self.account.settings, self.shelf, Level::Write))
    }
}

impl<T> Clone for Grant<T> {
    fn clone(&self) -> Self {
        Self {
            account: self.account.clone(),
            keeper: self.keeper.clone(),
            scope: self.scope.clone(),
            shelf: self.shelf,
        }
    }
}

impl<T> Deref for Grant<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.keeper
    }
}

/// Asks all at once. Gives the answers, and a warning for each account that gave none. If none
/// answered it fails, so that "could not look" is never taken for "nothing found".
pub async fn gather<T, R, F: Future<Output = Result<R, Refusal>>>(
    grants: Vec<Grant<T>>,
    ask: impl Fn(Grant<T>) -> F,
) -> Result<(Vec<R>, Vec<String>), Refusal> {
    let names: Vec<_> = grants.iter().map(|grant| grant.name().to_owned()).collect();
    let results = futures::future::join_all(grants.into_iter().map(ask)).await;
    let (mut answers, mut warnings, mut first) = (Vec::new(), Vec::new(), None);
    for (name, result) in names.iter().zip(results) {
        match result {
            Ok(answer) => answers.push(answer),
            Err(refusal) => {
                warnings.push(match refusal.message.contains(name) {
                    true => refusal.message.clone(),
                    false => format!("{name}: {}", refusal.message),
                });
                first.get_or_insert(refusal);
            }
        }
    }
    match first.filter(|_| answers.is_empty()) {
        Some(only) if names.len() == 1 => Err(only),
        Some(first) => Err(Refusal { message: warnings.join(" "), ..first }),
        None => Ok((answers, warnings)),
    }
}

pub(super) fn goes_by(names: &[String], name: &str) -> bool {
    names.iter().any(|own| own.trim().to_lowercase() == name.trim().to_lowercase())
}

pub(super) fn level(
    scope: &Scope,
    account: &AccountSettings,
    shelf: Shelf,
    realm: Option<Realm>,
) -> Option<Level> {
    scope.level(realm, shelf).map(|level| level.min(account.most()))
}

fn out_of_reach(account: &AccountSettings, shelf: Shelf, wanted: Level) -> Refusal {
    let name = &account.name;
    let (code, message) = match (wanted, shelf) {
        (Level::Busy | Level::Read, _) => (
            Code::Forbidden,
            format!("This agent sees only when {name} is busy. Use find_free_time."),
        ),
        _ if !account.is_writable() => (Code::Unsupported, format!("{name} is read-only.")),
        (Level::Write, Shelf::Mail) if account.most() == Level::Draft => {
            (Code::Unsupported, format!("{name} has no smtp_url, so it cannot send."))
        }
        _ => (Code::Forbidden, format!("This agent may not write that to {name}.")),
    };
    Refusal::new(code, message)
}

fn offering<'a>(code: Code, message: String, names: impl Iterator<Item = &'a String>) -> Refusal {
    let candidate =
        |name: &String| Candidate { id: name.as_str().into(), name: name.clone(), area: None };
    Refusal { candidates: Some(names.map(candidate).collect()), ..Refusal::new(code, message) }
}
