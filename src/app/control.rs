//! What the command line asks of the state folder's owner: one line of JSON each way.
//! Where there is no owner, the same requests are answered in the asking process.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::folder::{self, Role};
use super::{AccountRequest, App, Error, Purpose, cap};
use crate::audit::AuditFilter;
use crate::config::{AgentSettings, Config, Permit};
use crate::confirm::Approver;
use crate::model::{Code, Refusal};
use crate::shelves::Purge;
use crate::{mcp, tools};

/// How the audit log names whoever comes this way.
pub(super) const COMMAND_LINE: &str = "command line";
/// A person at a terminal can wait for a slow garage door.
const RECEIPT_WAIT: Duration = Duration::from_secs(200);

/// Has no `Debug`: some carry an approver's token.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Call {
        agent: Option<String>,
        tool: String,
        arguments: tools::Arguments,
    },
    Pending {
        token: Option<String>,
    },
    Approve {
        id: String,
        token: String,
    },
    Deny {
        id: String,
        token: Option<String>,
    },
    AddAgent(AgentSettings),
    ListAgents,
    ScopeAgent(String, Vec<Permit>),
    RotateAgent(String),
    RevokeAgent(String),
    RotateApprover(String),
    AddOwner(String),
    /// One attempt, at this address.
    PairBridge(String),
    ListBridges,
    RemoveBridge(String),
    Account(AccountRequest),
    Audit(AuditFilter),
    VerifyAudit,
    Purge(Purge),
    NamelessDigest,
    Diagnostics,
    /// After the reply, the stream carries an MCP session.
    Mcp {
        agent: Option<String>,
    },
    /// A service wants the folder from a stdio server that took it in the meantime.
    HandOver,
}

type Reply = Result<Box<RawValue>, Refusal>;

/// Gives the answer as JSON.
pub async fn ask(config: &Config, request: Request) -> Result<Box<RawValue>, Error> {
    let changes_state = matches!(
        request,
        Request::AddAgent(_)
            | Request::ScopeAgent(..)
            | Request::RotateAgent(_)
            | Request::RevokeAgent(_)
            | Request::RotateApprover(_)
            | Request::PairBridge(_)
            | Request::RemoveBridge(_)
            | Request::AddOwner(_)
    ) || matches!(&request, Request::Account(request) if request.changes_state());
    let is_nameless = matches!(request, Request::Call { agent: None, .. });
    let role = match changes_state {
        false if is_nameless && cap::owner_differs(config).await => None,
        true => Some(folder::claim(&config.state_dir).await?),
        false => folder::connect(&config.state_dir).await.map(Role::Guest),
    };
    let role = match role {
        Some(Role::Guest(mut stream)) => match exchange(&mut stream, &request).await {
            Err(Error::Refused(it))
                if it.code == Code::NotFound && cap::is_own_sign_in(config, &request) =>
            {
                None
            }
            answer => return answer,
        },
        role => role,
    };
    match (role, &request) {
        (_, Request::Pending { .. } | Request::Approve { .. } | Request::Deny { .. }) => {
            Err(Error::Failed("Hearthgate is not running with these settings, so nothing is waiting. Start `hearthgate serve`".into()))
        }
        (_ownership, _) => {
            let purpose = match &request {
                Request::Call { .. } => Purpose::Local,
                Request::Account(request) => request.purpose(),
                _ => Purpose::Records,
            };
            let app = App::open(config, purpose).await?;
            app.home.mirror.settled().await;
            let answer = app.answer(request).await;
            app.audit.flush().await;
            Ok(answer?)
        }
    }
}

pub(super) async fn exchange(
    stream: &mut UnixStream,
    request: &Request,
) -> Result<Box<RawValue>, Error> {
    send(stream, request).await?;
    // Nothing follows a reply unasked, so the buffer swallows nothing.
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).await?;
    let stopped = |_| {
        Error::Failed("the running Hearthgate stopped before it answered. `hearthgate audit` shows what was done".into())
    };
    Ok(serde_json::from_str::<Reply>(&line).map_err(stopped)??)
}

/// `hand_over` is cancelled when a service asks for the folder. An owner without one keeps it.
pub(super) async fn serve(
    app: Arc<App>,
    listener: UnixListener,
    hand_over: Option<CancellationToken>,
) {
    let mut guests = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(guests.spawn(guest(app.clone(), stream, hand_over.clone()))),
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
        while guests.try_join_next().is_some() {}
    }
}

async fn guest(
    app: Arc<App>,
    stream: UnixStream,
    hand_over: Option<CancellationToken>,
) -> io::Result<()> {
    let (input, mut output) = stream.into_split();
    let mut input = BufReader::new(input);
    let Some(line) = mcp::read_line(&mut input).await? else { return Ok(()) };
    let reply = match (serde_json::from_slice(&line), hand_over) {
        (Err(_), _) => {
            Err(Refusal::invalid("The running Hearthgate is of another version. Restart it."))
        }
        (Ok(Request::Mcp { agent }), _) => match app.agents.local(agent.as_deref()) {
            Ok(caller) => {
                send(&mut output, &raw(&true)).await?;
                return mcp::serve_lines(app.tools.clone(), caller, input, output).await;
            }
            Err(refusal) => Err(refusal),
        },
        (Ok(Request::HandOver), Some(hand_over)) => {
            let sent = send(&mut output, &raw(&true)).await;
            hand_over.cancel();
            return sent;
        }
        (Ok(request), _) => app.answer(request).await,
    };
    send(&mut output, &reply).await
}

impl App {
    async fn answer(&self, request: Request) -> Reply {
        use secrecy::ExposeSecret;
        let person = |token: &str| self.approvers.sign_in(token, COMMAND_LINE);
        let anyone = |token: Option<String>| -> Result<Option<Approver>, Refusal> {
            token.as_deref().map(person).transpose()
        };
        match request {
            Request::Call { agent, tool, arguments } => {
                let result = self
                    .tools
                    .call(&self.agents.local(agent.as_deref())?, &tool, arguments, false)
                    .await?;
                RawValue::from_string(result.json).map_err(unreadable)
            }
            Request::Pending { token } => raw(&self.writes.inbox(anyone(token)?.as_ref())),
            Request::Approve { id, token } => {
                raw(&self.writes.approve_and_run(person(&token)?, id, RECEIPT_WAIT).await?)
            }
            Request::Deny { id, token } => raw(&self.writes.deny(anyone(token)?, id).await?),
            Request::AddAgent(settings) => {
                let token = self.agents.add(COMMAND_LINE, settings.clone()).await?;
                raw(&json!({ "agent": settings, "token": token.expose_secret() }))
            }
            Request::RotateAgent(name) => {
                let (agent, token) = self.agents.rotate(COMMAND_LINE, name).await?;
                raw(&json!({ "agent": agent.settings, "token": token.expose_secret() }))
            }
            Request::ListAgents => {
                raw(&std::collections::BTreeMap::from([("agents", self.agents.list())]))
            }
            Request::RotateApprover(name) => {
                let token = self.approvers.issue_token(COMMAND_LINE, name.clone()).await?;
                raw(&json!({ "approver": name, "approver_token": token.expose_secret() }))
            }
            Request::AddOwner(name) => raw(&self.add_owner(name).await?.expose_secret()),
            Request::ScopeAgent(name, scopes) => {
                let old = self.agents.local(Some(&name))?.scope()?.settings().clone();
                raw(&self.agents.change(COMMAND_LINE, AgentSettings { scopes, ..old }).await?)
            }
            Request::RevokeAgent(name) => raw(&self.agents.revoke(COMMAND_LINE, name).await?),
            Request::PairBridge(address) => raw(&self.bridges.hue()?.pair(&address, None).await?),
            Request::ListBridges => raw(&json!({ "bridges": self.bridges.hue()?.list().await })),
            Request::RemoveBridge(which) => {
                raw(&json!({ "removed": self.bridges.hue()?.remove(&which, None).await? }))
            }
            Request::Account(request) => raw(&self.answer_on_accounts(request).await?),
            Request::Audit(filter) => {
                let rows = self.audit.read(filter, &self.home.mirror.zone()).await?;
                raw(&std::collections::BTreeMap::from([("rows", rows)]))
            }
            Request::Diagnostics => raw(&self.diagnostics().await),
            Request::Purge(purge) => {
                raw(&json!({ "forgotten": self.tools.cap.feeds.purge(purge).await? }))
            }
            Request::NamelessDigest => raw(&self.nameless_digest),
            Request::VerifyAudit => raw(&self.audit.verify().await?),
            Request::Mcp { .. } | Request::HandOver => Err(Refusal::new(
                Code::Conflict,
                "Another `hearthgate serve` is running on this state folder. Stop it, or set another state_dir.",
            )),
        }
    }
}

fn raw(value: &impl Serialize) -> Reply {
    serde_json::value::to_raw_value(value).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> Refusal {
    Refusal::invalid(error.to_string())
}

async fn send(
    output: &mut (impl AsyncWriteExt + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    output.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await
}
