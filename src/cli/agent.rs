//! `agent add|list|rotate|revoke`.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::args::AgentCommand;
use super::output::{self, Exit, Output};
use crate::app::{self, Error, Request};
use crate::config::{AgentSettings, Config, Http};
use crate::web::{ClientSettings, client_settings};

#[derive(Deserialize)]
struct Issued {
    agent: AgentSettings,
    token: String,
}

#[derive(Serialize)]
struct Ready {
    name: String,
    token: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// For a client with no field for a token.
    #[serde(skip_serializing_if = "Option::is_none")]
    url_with_token: Option<String>,
    /// In the `mcpServers` form that most clients read.
    client_settings: Value,
    /// For particular clients. Empty without `[http]`.
    clients: Vec<ClientSettings>,
}

pub async fn run(
    config: &Config,
    path: &Path,
    command: AgentCommand,
    output: &Output,
) -> Result<Exit, Error> {
    let request = match command {
        AgentCommand::Add(new) => Request::AddAgent(new.into()),
        AgentCommand::List => Request::ListAgents,
        AgentCommand::Scope { name, scopes } => Request::ScopeAgent(name, scopes),
        AgentCommand::Rotate { name } => Request::RotateAgent(name),
        AgentCommand::Revoke { name } => Request::RevokeAgent(name),
    };
    let answer = app::ask(config, request).await?;
    match serde_json::from_str(answer.get()) {
        Ok(issued) if output.json => output.show(&ready(config, path, issued)?)?,
        Ok(issued) => {
            let doubt = config.http.as_ref().map_or("", Http::doubt_of_url);
            output::print(&(in_words(&ready(config, path, issued)?) + doubt))?;
        }
        Err(_) => output.show(&answer)?,
    }
    Ok(Exit::Success)
}

fn ready(config: &Config, path: &Path, Issued { agent, token }: Issued) -> std::io::Result<Ready> {
    let url = config.http.as_ref().map(|http| http.base_url() + "/mcp");
    let server = match &url {
        Some(url) => {
            json!({ "type": "http", "url": url, "headers": { "Authorization": format!("Bearer {token}") } })
        }
        None => json!({
            "command": std::env::current_exe()?.to_string_lossy(),
            "args": ["--config", std::path::absolute(path)?.to_string_lossy(), "serve", "--stdio", "--agent", agent.name],
        }),
    };
    let url_with_token =
        url.as_ref().filter(|_| agent.token_in_url).map(|url| format!("{url}/{token}"));
    Ok(Ready {
        clients: url.iter().flat_map(|url| client_settings(&agent, url, &token)).collect(),
        name: agent.name,
        token,
        url,
        url_with_token,
        client_settings: json!({ "mcpServers": { "hearthgate": server } }),
    })
}

fn in_words(Ready { name, token, client_settings, clients, .. }: &Ready) -> String {
    let particular = |ClientSettings { client, how, text }: &ClientSettings| {
        format!("{client}. {how}\n\n{text}\n\n")
    };
    let rest =
        if clients.is_empty() { "Settings for its MCP client" } else { "Most other clients" };
    format!(
        "The token of {name}. It is shown only this once:\n\n  {token}\n\n{}{rest}:\n\n{client_settings:#}",
        clients.iter().map(particular).collect::<String>()
    )
}
