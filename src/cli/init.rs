//! `init`: from an address and a token to a settings file that works.

use std::io::Write;
use std::path::Path;

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use url::Url;

use super::args::InitArgs;
use super::output::{self, Exit, Output};
use super::prompt;
use crate::app::{self, Error};
use crate::config::{self, Config, SettingsError};
use crate::{store, tls, vault};

const USUAL_ADDRESS: &str = "http://homeassistant.local:8123";
const APPROVER: &str = "owner";

pub async fn run(path: &Path, args: InitArgs, output: &Output) -> Result<Exit, Error> {
    if args.token_only {
        return renew_token(path, output).await;
    }
    if path.exists() {
        return Err(SettingsError::in_file(path, "exists, and was left as it is. To replace only Home Assistant's token, add --token-only").into());
    }
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let state_dir = args.state_dir.map_or_else(
        || Config::parse("", folder).map(|config| config.state_dir).map_err(Error::from),
        |dir| Ok(std::path::absolute(dir)?),
    )?;
    let mut address = USUAL_ADDRESS.to_owned();
    let (url, token) = loop {
        match tried_address(&mut address, &state_dir, folder).await {
            Err(Error::Failed(why)) if prompt::is_interactive() => eprintln!("{why}\n"),
            tried => break tried?,
        }
    };

    // A folder that was used before keeps its key, or its audit log would no longer verify.
    let key_file = state_dir.join("vault.key");
    let key = match !key_file.exists() && vault::keyring_works(&state_dir).await {
        true => "keyring = true".to_owned(),
        false => format!("key_file = {}", quoted(&key_file.to_string_lossy())),
    };
    let text = settings(url.as_str(), &state_dir, &key);
    let config = Config::parse(&text, folder)?;
    app::keep_home_assistant_token(&config, home_assistant(&config)?, &token).await?;
    let issued = app::ask(&config, app::Request::AddOwner(APPROVER.into())).await?;
    let token: String = serde_json::from_str(issued.get()).unwrap_or_default();
    store::create_state_dir(folder)
        .and_then(|()| std::fs::File::create_new(&path)?.write_all(text.as_bytes()))
        .map_err(|error| SettingsError::in_file(&path, error))?;

    let path = path.to_string_lossy();
    let http = config.http.unwrap_or_default();
    let (panel, doubt) = (http.base_url(), http.doubt_of_url());
    if output.json {
        output.show(&json!({ "settings": path, "approver": APPROVER, "approver_token": token, "panel": panel }))?;
    } else {
        output::print(&format!(
            "Home Assistant answered. Wrote {path}.\n\n\
             Your approver's token. It is shown only this once; never give it to an agent:\n\n  {token}\n\n\
             Next, run\n\n  hearthgate serve\n\n\
             and sign in with that token to choose who approves, link their phones and add agents:\n\n  {panel}{doubt}"
        ))?;
    }
    Ok(Exit::Success)
}

/// `offered` is the answer that Enter gives. A failure leaves the likeliest next one in it.
async fn tried_address(
    offered: &mut String,
    state_dir: &Path,
    folder: &Path,
) -> Result<(Url, SecretString), Error> {
    let typed = prompt::line(&format!("Home Assistant's address [{offered}]"))?;
    let url = config::parse_web_address(if typed.is_empty() { offered } else { &typed })
        .map_err(SettingsError::new)?;
    *offered = url.origin().ascii_serialization();
    match tried_token(&Config::parse(&settings(url.as_str(), state_dir, ""), folder)?).await {
        Err(Error::Failed(why)) if why.ends_with(tls::NOT_SPOKEN) => {
            *offered = offered.replacen("https", "http", 1);
            Err(Error::Failed(format!("{why}. Try {offered}")))
        }
        // An address copied from a browser ends in a dashboard's path, but a proxy's may need one.
        Err(Error::Failed(why)) if url.path() != "/" => {
            Err(Error::Failed(format!("{why}. If that is the address of a page, try {offered}")))
        }
        tried => Ok((url, tried?)),
    }
}

async fn renew_token(path: &Path, output: &Output) -> Result<Exit, Error> {
    let config = super::load(path)?;
    let settings = home_assistant(&config)?;
    if settings.token_env.is_some() {
        return Err(SettingsError::new(
            "home_assistant.token_env is set, so the vault is not used. Change that variable",
        )
        .into());
    }
    app::keep_home_assistant_token(&config, settings, &tried_token(&config).await?).await?;
    output
        .show(&json!({ "message": "The token is in the vault. Restart Hearthgate to use it." }))?;
    Ok(Exit::Success)
}

async fn tried_token(config: &Config) -> Result<SecretString, Error> {
    let pasted =
        prompt::secret("A long-lived access token (Home Assistant: your profile, Security)")?;
    // A copy can bring its header's word along, or be broken over lines.
    let pieces = pasted.expose_secret().split_whitespace();
    let token: String = pieces.skip_while(|word| word.eq_ignore_ascii_case("Bearer")).collect();
    let token = SecretString::from(token);
    app::try_home_assistant(config, home_assistant(config)?, token.clone()).await?;
    Ok(token)
}

fn home_assistant(config: &Config) -> Result<&config::HomeAssistant, SettingsError> {
    config
        .home_assistant
        .as_ref()
        .ok_or_else(|| SettingsError::new("the settings have no [home_assistant]"))
}

fn settings(url: &str, state_dir: &Path, vault_key: &str) -> String {
    let (url, state_dir) = (quoted(url), quoted(&state_dir.to_string_lossy()));
    format!(
        r#"state_dir = {state_dir}

[http]
listen = "0.0.0.0:8765"   # the whole LAN; "127.0.0.1:8765" for this machine alone

[home_assistant]          # its token is in the vault
url = {url}

[vault]
{vault_key}

# Agents and approvers are managed in the panel.
# `hearthgate approver rotate {APPROVER}` makes a new token to sign in with.
"#
    )
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
