//! The command line's grammar.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::config::{AgentSettings, Permit, Satellites};
use crate::model::{Shelf, by_wire_name};

/// Lets AI agents read your home, and change it only after a person's yes.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    /// The settings file [default: $CAP_CONFIG, else ~/.config/hearthgate/hearthgate.toml]
    #[arg(long, global = true, env = "HEARTHGATE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print JSON at a terminal too
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve a made-up household, with no settings and no account
    Demo {
        #[arg(long, default_value = "127.0.0.1:8765")]
        listen: SocketAddr,
    },
    /// Ask for Home Assistant's address and token, try them, and write a settings file
    Init(InitArgs),
    /// Serve MCP: on HTTP if [http] is set, otherwise on stdio
    Serve {
        /// Serve on stdio even if [http] is set
        #[arg(long)]
        stdio: bool,
        /// The agent that the stdio client is
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Check the settings, and say how to mend each fault
    Doctor {
        /// Try each connection too
        #[arg(long)]
        probe: bool,
    },
    /// Print a report to attach to a bug. It holds no secret, name or address
    Diagnostics,
    #[command(flatten)]
    Cap(super::cap::CapCommand),
    /// Forget what change feeds have delivered, so that it is delivered again
    Purge {
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        #[arg(long, value_name = "NAME")]
        account: Option<String>,
        #[arg(long, value_name = "NAME")]
        workflow: Option<String>,
        /// Only what is older than [feeds] allows
        #[arg(long)]
        expired: bool,
    },
    /// Call a tool as an agent would
    Call {
        tool: String,
        /// A JSON object, or - to read one from standard input
        #[arg(value_name = "JSON")]
        arguments: Option<String>,
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Manage agents and their tokens
    #[command(subcommand)]
    Agent(AgentCommand),
    /// Manage approvers' tokens
    #[command(subcommand)]
    Approver(ApproverCommand),
    /// Manage calendar and mail accounts
    #[command(subcommand)]
    Account(super::account::AccountCommand),
    /// Sign in to a Microsoft or Google account, or out of it
    #[command(subcommand)]
    Auth(super::auth::AuthCommand),
    /// Pair Philips Hue bridges
    #[command(subcommand)]
    Hue(super::hue::HueCommand),
    /// List the writes that wait for a yes
    Pending(Credential),
    /// Say yes to a write, and run it. Asks for an approver's token
    Approve {
        id: String,
        #[command(flatten)]
        credential: Credential,
    },
    /// Say no to a write
    Deny {
        id: String,
        #[command(flatten)]
        credential: Credential,
    },
    /// Read the audit log, newest first
    Audit(AuditArgs),
    /// Make the state folder safe to copy while Hearthgate runs
    #[command(subcommand)]
    Backup(BackupCommand),
}

#[derive(Subcommand)]
pub enum BackupCommand {
    /// Put a snapshot of the database in the state folder. Then copy all of that but run/
    Begin,
    /// Remove the snapshot again
    End,
}

#[derive(Args)]
pub struct InitArgs {
    /// Keep the settings file, and only replace Home Assistant's token in the vault
    #[arg(long)]
    pub token_only: bool,
    /// Where to keep the database [default: ~/.local/state/hearthgate]
    #[arg(long, value_name = "DIR", conflicts_with = "token_only")]
    pub state_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct Credential {
    /// Act as the approver whose token is in this environment variable
    #[arg(long, value_name = "VARIABLE")]
    pub token_env: Option<String>,
}

#[derive(Subcommand)]
pub enum AgentCommand {
    /// Make an agent. Prints its token once, with ready client settings
    Add(NewAgent),
    /// List the agents
    List,
    /// Replace an agent's scopes. It keeps its token
    Scope {
        name: String,
        /// Such as home, home:read or family
        #[arg(value_name = "SCOPE", required = true, value_delimiter = ',')]
        scopes: Vec<Permit>,
    },
    /// Give an agent a new token, and end the old one
    Rotate { name: String },
    /// End an agent's token and its open streams
    Revoke { name: String },
}

#[derive(Subcommand)]
pub enum ApproverCommand {
    /// Give an approver a new token, and end the old one
    Rotate { name: String },
}

#[derive(Args)]
pub struct NewAgent {
    name: String,
    /// Such as home, home:read or family. Repeat it for several
    #[arg(long = "scope", value_name = "SCOPE", required = true, value_delimiter = ',')]
    scopes: Vec<Permit>,
    /// Show it only this area, and what the other --area, --label and --device name
    #[arg(long = "area", value_name = "NAME")]
    areas: Vec<String>,
    /// Show it what has this Home Assistant label
    #[arg(long = "label", value_name = "NAME")]
    labels: Vec<String>,
    /// Show it this device
    #[arg(long = "device", value_name = "ID", value_delimiter = ',')]
    devices: Vec<String>,
    /// Show it this device even if it is not exposed to Assist
    #[arg(long = "grant", value_name = "ID", value_delimiter = ',')]
    grants: Vec<String>,
    /// 0 lifts every rate limit
    #[arg(long, value_name = "N", default_value_t = AgentSettings::default().calls_per_minute)]
    calls_per_minute: u32,
    /// Also serve it at /mcp/TOKEN, for a client with no field for a token
    #[arg(long)]
    token_in_url: bool,
    /// Accept its token only from this IP address
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',')]
    only_from: Vec<IpAddr>,
    /// Ask about its writes aloud on this satellite, or on "all"
    #[arg(long = "satellite", value_name = "ID", value_delimiter = ',')]
    satellites: Vec<String>,
    /// Let a spoken yes approve any write to "mail", "calendar" or "tasks", not just a new event without guests or a family to-do
    #[arg(long, value_name = "SHELF", value_delimiter = ',', value_parser = by_wire_name::<Shelf>)]
    voice_approves: Vec<Shelf>,
    /// Let whoever sits at its MCP client approve there, except for openings
    #[arg(long)]
    client_prompt: bool,
    /// Show it the cap_* tools, or do not [default: if it has a calendar or mail]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    cap_tools: Option<bool>,
}

impl From<NewAgent> for AgentSettings {
    fn from(new: NewAgent) -> Self {
        Self {
            name: new.name,
            scopes: new.scopes,
            token_env: None,
            token_in_url: new.token_in_url,
            only_from: new.only_from,
            calls_per_minute: new.calls_per_minute,
            areas: new.areas,
            labels: new.labels,
            devices: new.devices,
            grants: new.grants,
            satellites: Satellites(new.satellites),
            voice_approves: new.voice_approves,
            client_prompt: new.client_prompt,
            cap_tools: new.cap_tools,
        }
    }
}

#[derive(Args)]
pub struct AuditArgs {
    #[command(subcommand)]
    pub verify: Option<AuditCommand>,
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Such as proposed, approved, denied, done, refused
    #[arg(long)]
    pub event: Option<String>,
    /// Only rows numbered below this one
    #[arg(long, value_name = "SEQ")]
    pub before: Option<i64>,
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub limit: u32,
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Check that no row was altered or removed
    Verify,
}
