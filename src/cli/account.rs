//! `account add|list|test|password|remove`.

use std::path::{PathBuf, absolute};

use clap::{ArgGroup, Args, Subcommand};
use secrecy::ExposeSecret;
use serde_json::Value;

use super::output::{self, Exit, Output};
use super::prompt;
use crate::app::{self, AccountRequest, Error, Request};
use crate::config::{self, Config, NationalCloud, NewAccount, Preset};
use crate::model::{Realm, Shelf, by_wire_name};

const ADDED: &str = "Added. An agent reaches it only if its realm is among that agent's scopes. Set \
                     them in the panel, or replace them with `hearthgate agent scope NAME SCOPE...`.";

#[derive(Subcommand)]
pub enum AccountCommand {
    /// Test an account, and add it. Asks for its password or a sign-in, which goes in the vault
    Add(Box<Typed>),
    /// List the accounts
    List,
    /// Sign in to an account once, even if its password was refused
    Test { name: String },
    /// Test a new password, and keep it
    Password {
        name: String,
        #[command(flatten)]
        password: Password,
    },
    /// Forget an account, its secrets and all that was read from it
    Remove { name: String },
}

#[derive(Args)]
pub struct Password {
    /// Read the password, or a Google app's client secret, from this environment variable, once
    #[arg(long, value_name = "VARIABLE", alias = "client-secret-env")]
    password_env: Option<String>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("whose").args(["realm", "no_realm"]).required(true)))]
pub struct Typed {
    name: String,
    /// microsoft365, google, icloud, gmail, fastmail, nextcloud, imap, caldav, ical or home_assistant
    #[arg(long, value_parser = Preset::named)]
    provider: &'static Preset,
    /// family or work. Only agents of that realm reach it
    #[arg(long, value_parser = by_wire_name::<Realm>)]
    realm: Option<Realm>,
    /// Keep it from every named agent: only `call` and stdio with no --agent read it
    #[arg(long)]
    no_realm: bool,
    /// calendar, mail, tasks, contacts or docs, as far as the provider has them. Repeat it for several
    #[arg(long = "shelf", value_name = "SHELF", value_delimiter = ',', value_parser = by_wire_name::<Shelf>)]
    shelves: Vec<Shelf>,
    /// No agent may write to it, or save a draft
    #[arg(long)]
    read_only: bool,
    /// Its mail address
    #[arg(long)]
    address: Option<String>,
    /// [default: the address]
    #[arg(long)]
    username: Option<String>,
    #[command(flatten)]
    password: Password,
    /// Shown beside the address on mail that it sends
    #[arg(long, value_name = "NAME")]
    display_name: Option<String>,
    #[arg(long, value_name = "URL")]
    imap_url: Option<String>,
    #[arg(long, value_name = "URL")]
    smtp_url: Option<String>,
    /// Of a CalDAV server or a feed
    #[arg(long)]
    url: Option<String>,
    /// Of an iCalendar file
    #[arg(long, value_name = "FILE")]
    path: Option<PathBuf>,
    /// A calendar or to-do list of Home Assistant
    #[arg(long, value_name = "ID")]
    entity: Option<String>,
    /// Read only the calendars named so, each in its realm. Repeat it for several
    #[arg(long = "calendar", value_name = "NAME=REALM", value_parser = calendar)]
    calendars: Vec<(String, Realm)>,
    /// Where new events go
    #[arg(long, value_name = "NAME")]
    default_calendar: Option<String>,
    /// Also trust the certificates in this file
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Of the app that you registered with Microsoft or Google
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Microsoft: consumers, organizations, or a tenant's id [default: common]
    #[arg(long)]
    tenant: Option<String>,
    /// Microsoft: us_gov, us_gov_dod or china [default: global]
    #[arg(long, value_parser = by_wire_name::<NationalCloud>)]
    cloud: Option<NationalCloud>,
    /// Microsoft: a shared mailbox, or someone else's that you may open
    #[arg(long, value_name = "ADDRESS")]
    mailbox: Option<String>,
    #[arg(long, value_name = "URL", hide = true)]
    sign_in_url: Option<String>,
}

pub async fn run(config: &Config, command: AccountCommand, output: &Output) -> Result<Exit, Error> {
    let is_new = matches!(command, AccountCommand::Add(_));
    let request = match command {
        AccountCommand::Add(typed) if typed.provider.signs_in() && prompt::is_interactive() => {
            let name = typed.name.clone();
            app::ask(config, Request::Account(typed.request()?)).await?;
            eprintln!(
                "It is added. If this sign-in fails, run `hearthgate auth login --account {name}`."
            );
            super::auth::login(config, name.clone(), false).await?;
            AccountRequest::Test(name)
        }
        AccountCommand::Add(typed) => typed.request()?,
        AccountCommand::List => AccountRequest::List,
        AccountCommand::Test { name } => AccountRequest::Test(name),
        AccountCommand::Password { name, password } => {
            AccountRequest::SetPassword { name, password: password.read("The password")? }
        }
        AccountCommand::Remove { name } => AccountRequest::Remove(name),
    };
    let answer = app::ask(config, Request::Account(request)).await?;
    let shown: Value = serde_json::from_str(answer.get()).unwrap_or_default();
    match shown.get("accounts").and_then(Value::as_array).filter(|all| !all.is_empty()) {
        Some(accounts) if !output.json => {
            let mut said: Vec<_> = accounts.iter().map(in_words).collect();
            said.extend(is_new.then(|| ADDED.to_owned()));
            output::print(&said.join("\n\n"))?;
        }
        _ => output.show(&answer)?,
    }
    Ok(Exit::for_result(&answer))
}

/// An account has too many fields for a table.
fn in_words(account: &Value) -> String {
    let field = |key| account.get(key).map(output::cell).unwrap_or_default();
    let [name, state, provider, server, detail] =
        ["name", "state", "provider", "server", "detail"].map(field);
    let mut lines = vec![format!("{name} ({provider}, {server}): {}", state.replace('_', " "))];
    let facts =
        [("Login", "login"), ("Realms", "realms"), ("Shelves", "shelves"), ("At most", "level")];
    for (label, value) in facts.map(|(label, key)| (label, field(key))) {
        lines.extend((!value.is_empty()).then(|| format!("{label}: {value}")));
    }
    lines.extend((field("in_settings_file") == "true").then(|| "Set in the settings file.".into()));
    lines.extend((!detail.is_empty()).then_some(detail));
    lines.join("\n  ")
}

impl Typed {
    fn request(mut self) -> Result<AccountRequest, Error> {
        if self.provider.signs_in() && self.client_id.is_none() {
            eprintln!("{}", self.provider.help);
            self.client_id = Some(prompt::line("Client ID")?);
        }
        let new = NewAccount {
            name: self.name,
            realm: self.realm,
            shelves: self.shelves,
            read_only: self.read_only,
            address: self.address,
            username: self.username,
            display_name: self.display_name,
            imap_url: self.imap_url,
            smtp_url: self.smtp_url,
            url: self.url,
            // The server has another working folder.
            path: self.path.map(absolute).transpose()?,
            entity: self.entity,
            calendars: self.calendars,
            default_calendar: self.default_calendar,
            ca_file: self.ca_file.map(absolute).transpose()?,
            client_id: self.client_id,
            tenant: self.tenant,
            cloud: self.cloud,
            mailbox: self.mailbox,
            sign_in_url: self.sign_in_url,
        };
        let accounts = new.settings(self.provider)?;
        let is_named = self.password.password_env.is_some();
        let signs_in = is_named || accounts.iter().any(|account| account.has_secret());
        let what = if self.provider.signs_in() { "The client secret" } else { "The password" };
        if signs_in && !is_named && !self.provider.signs_in() && prompt::is_interactive() {
            eprintln!("{}", self.provider.help);
        }
        let password = signs_in.then(|| self.password.read(what)).transpose()?;
        Ok(AccountRequest::Add { accounts, password })
    }
}

impl Password {
    fn read(&self, what: &str) -> Result<String, Error> {
        let password = match &self.password_env {
            Some(variable) => config::secret_from_env(variable, "--password-env")?,
            None => prompt::secret(what)?,
        };
        Ok(password.expose_secret().to_owned())
    }
}

fn calendar(typed: &str) -> Result<(String, Realm), String> {
    let (name, realm) = typed.rsplit_once('=').ok_or("expected such as Home=family")?;
    Ok((name.trim().to_owned(), by_wire_name(realm)?))
}
