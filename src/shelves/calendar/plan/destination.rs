//! The calendar that a new event goes to.

use crate::model::{Code, Level, Refusal, text};
use crate::shelves::calendar::agenda::{self, Open};
use crate::shelves::calendar::{Calendars, preferred};
use crate::shelves::{Desk, Grant, gather};

/// The named calendar, the remembered one, the account's default, or the only one that can be written to.
pub async fn destination(
    desk: &Desk,
    account: Option<&str>,
    name: Option<&str>,
) -> Result<Open, Refusal> {
    let account = account.or_else(|| preferred::account(desk).filter(|_| name.is_none()));
    let grant = match (desk.account::<Calendars>(account, Level::Write), name) {
        (Err(several), Some(name)) if several.code == Code::Ambiguous => {
            only_account_with(desk, name).await?.ok_or(several)?
        }
        (grant, _) => grant?,
    };
    let mut open = Open::all(&grant).await?;
    if open.is_empty() {
        let message = format!("{} has no calendar for this agent.", grant.name());
        return Err(Refusal::new(Code::NotFound, message));
    }
    if let Some(name) = name {
        if !open.iter().any(|it| it.goes_by(name)) {
            return Err(agenda::no_such_calendar(name, open.iter()));
        }
        open.retain(|it| it.goes_by(name));
    }
    let mut prefer = |wanted: &dyn Fn(&Open) -> bool| {
        if open.iter().any(wanted) {
            open.retain(wanted);
        }
    };
    prefer(&preferred::is_writable);
    prefer(&|it| preferred::is_default(desk, it));
    prefer(&|it| {
        grant.account.settings.default_calendar.as_ref().is_some_and(|name| it.goes_by(name))
    });
    prefer(&|it| name.is_none() && it.calendar.is_default);
    <[Open; 1]>::try_from(open).map(|[only]| only).map_err(|several| {
        let names =
            several.iter().filter(|it| it.shows_details()).map(|it| match &it.calendar.names[..] {
                [name, path, ..] if several.iter().filter(|it| it.goes_by(name)).count() > 1 => {
                    text::quoted(path)
                }
                _ => text::quoted(it.name().unwrap_or_default()),
            });
        Refusal::new(
            Code::Ambiguous,
            format!("Give calendar. {} has {}.", grant.name(), text::listed(names)),
        )
    })
}

/// `None` if several have a calendar of this name, or one that might could not be asked.
async fn only_account_with(desk: &Desk, name: &str) -> Result<Option<Grant<Calendars>>, Refusal> {
    let grants = desk.accounts::<Calendars>(None, Level::Write)?;
    let (found, outages) = gather(grants, |grant| async move { Open::all(&grant).await }).await?;
    let mut having = found.iter().filter_map(|all| all.iter().find(|it| it.goes_by(name)));
    match (having.next(), having.next()) {
        _ if !outages.is_empty() => Ok(None),
        (None, _) => Err(agenda::no_such_calendar(name, found.iter().flatten())),
        (Some(only), other) => Ok(other.is_none().then(|| only.grant.clone())),
    }
}
