//! Ready settings for the usual MCP clients, as the panel and `agent add` show them.

use serde::Serialize;
use serde_json::json;

use crate::config::AgentSettings;

#[derive(Serialize)]
pub struct ClientSettings {
    pub client: &'static str,
    /// What to do with `text`.
    pub how: &'static str,
    pub text: String,
}

/// `url` is that of the `/mcp` route.
pub fn client_settings(agent: &AgentSettings, url: &str, token: &str) -> Vec<ClientSettings> {
    let bearer = format!("Bearer {token}");
    let assist = agent.token_in_url.then(|| ClientSettings {
        client: "Home Assistant Assist",
        how: "In Settings, Devices & services, add the integration Model Context Protocol with this \
              URL. It holds the token, so keep it as secret.",
        text: format!("{url}/{token}"),
    });
    // Claude Desktop on Windows splits an argument at a space, so the value comes from `env`.
    let mut bridge = vec!["-y", "mcp-remote", url, "--header", "Authorization:${AUTH_HEADER}"];
    bridge.extend(url.starts_with("http:").then_some("--allow-http"));
    let desktop = json!({ "command": "npx", "args": bridge, "env": { "AUTH_HEADER": bearer } });
    let claw = json!({ "url": url, "transport": "streamable-http", "headers": { "Authorization": bearer } });
    let others = [
        ClientSettings {
            client: "Claude Code",
            how: "Run this in a terminal.",
            text: format!(
                "claude mcp add --transport http --scope user hearthgate {} --header {}",
                shell_word(url),
                shell_word(&format!("Authorization: {bearer}"))
            ),
        },
        ClientSettings {
            client: "Claude Desktop",
            how: "Add this to claude_desktop_config.json, and restart Claude Desktop. It needs Node.js.",
            text: format!("{:#}", json!({ "mcpServers": { "hearthgate": desktop } })),
        },
        ClientSettings {
            client: "Hermes",
            how: "Add this to ~/.hermes/config.yaml.",
            text: format!(
                "mcp_servers:\n  hearthgate:\n    url: {}\n    headers:\n      Authorization: {}",
                json!(url),
                json!(bearer)
            ),
        },
        ClientSettings {
            client: "OpenClaw",
            how: "Run this in a terminal.",
            text: format!("openclaw mcp set hearthgate {}", shell_word(&claw.to_string())),
        },
    ];
    assist.into_iter().chain(others).collect()
}

fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
