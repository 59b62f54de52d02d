//! The one table of tools, and the one way to call them. MCP, `hearthgate call` and the reference
//! page all come from here.

mod arguments;
mod batches;
mod cap;
mod changes;
mod devices;
mod drafts;
mod event_changes;
mod events;
#[cfg(test)]
mod fuzz;
mod history;
mod lookups;
mod mail;
mod memory;
mod proposing;
mod reference;
mod schema;
mod steps;
mod tasks;
mod templates;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;

use crate::access::{Allowed, Caller, Need, Scope};
use crate::audit::{Audit, Entry};
use crate::home::{Home, Target, View, Wish};
use crate::memory::Memories;
use crate::model::{Action, Code, Errand, Level, Refusal, Shelf, text};
use crate::shelves::{Desk, Shelves};
use crate::writes::{Question, Templates, Writes};
pub use cap::{Cap, request_schema};
pub use devices::device_status;
use drafts::Drafted;
pub use reference::reference;
pub use steps::{MAX_STEPS, step_tools};
pub use templates::{check_template, check_templates};

pub type Arguments = serde_json::Map<String, Value>;

pub static TOOLS: &[&Tool] = &[
    &devices::LIST,
    &devices::STATUS,
    &history::HISTORY,
    &changes::TOGGLE,
    &changes::SCENE,
    &changes::THERMOSTAT,
    &events::LIST,
    &events::GET,
    &events::FREE,
    &event_changes::CREATE,
    &event_changes::UPDATE,
    &event_changes::DELETE,
    &mail::LIST,
    &mail::READ,
    &mail::DRAFT,
    &mail::SEND,
    &tasks::LIST,
    &tasks::ADD,
    &tasks::COMPLETE,
    &lookups::CONTACTS,
    &lookups::DOCUMENTS,
    &batches::RUN,
    &templates::LIST,
    &templates::SAVE,
    &batches::UNDO,
    &memory::REMEMBER,
    &changes::CONFIRMATION,
    &cap::STATUS,
    &cap::SEARCH,
    &cap::GET,
    &cap::BRIEFING,
    &cap::MEETING,
    &cap::CHANGES,
    &cap::ACKNOWLEDGE,
];

const SHORT_PAGE: u64 = 500;
/// Long enough to see a silent device's write end as `unknown`.
const RECEIPT_WAIT: Duration = Duration::from_secs(11);
/// Home Assistant's client, the one that puts its token in the URL, gives up after 5 s of silence.
const HASTY_WAIT: Duration = Duration::from_secs(3);
/// A loop that is refused at full speed would take half the thread that serves everyone.
const BRAKE: Duration = Duration::from_millis(2);

pub struct Tool {
    pub name: &'static str,
    pub summary: &'static str,
    pub needs: Need,
    /// Derived from the type that the arguments are parsed into.
    pub schema: LazyLock<Arc<Arguments>>,
    pub example: &'static str,
    kind: Kind,
}

enum Kind {
    /// Sees the house through a scope, and answers.
    Read(fn(&View, Arguments) -> Result<String, Refusal>),
    /// Says what is wanted. It has no means to do it.
    Propose(fn(Arguments) -> Result<(Target, Wish), Refusal>),
    /// Reads the accounts in scope, and answers.
    Look(AtDesk<String>),
    /// The one write that needs no yes: it cannot send.
    Draft(AtDesk<Drafted>),
    /// Says exactly what is wanted of an account. It has no means to do it.
    Errand(AtDesk<Allowed<Errand>>),
    /// Reads what Hearthgate or a recorder keeps, and answers.
    Recall(AtTools<String>),
    /// Says exactly what is wanted of what Hearthgate itself keeps. It has no means to do it.
    Edit(AtTools<Allowed<Action>>),
    /// Several of the above that propose, as one.
    Batch,
    Undo,
    Confirmation,
    /// Reads the accounts and the house in scope, and answers in CAP's forms.
    Cap(fn(cap::Sources, Arguments) -> BoxFuture<'static, Result<String, Refusal>>),
}

type AtTools<T> = for<'a> fn(&'a Tools, &'a Scope, Arguments) -> BoxFuture<'a, Result<T, Refusal>>;
type AtDesk<T> = fn(Desk, Arguments) -> BoxFuture<'static, Result<T, Refusal>>;

impl Tool {
    /// Whether it is one of CAP's, whose results are structured too.
    pub fn is_cap(&self) -> bool {
        matches!(self.kind, Kind::Cap(_))
    }

    /// An acknowledgement needs no yes, but changes what a feed gives.
    pub fn only_reads(&self) -> bool {
        !self.writes() && self.name != cap::ACKNOWLEDGE.name
    }

    pub fn writes(&self) -> bool {
        matches!(
            self.kind,
            Kind::Propose(_)
                | Kind::Draft(_)
                | Kind::Errand(_)
                | Kind::Edit(_)
                | Kind::Batch
                | Kind::Undo
        )
    }
}

pub struct Reply {
    /// One compact JSON object.
    pub json: String,
    /// For a write that the person at the client may approve.
    pub question: Option<Question>,
}

pub struct Tools {
    pub home: Arc<Home>,
    pub shelves: Arc<Shelves>,
    pub memories: Arc<Memories>,
    pub templates: Templates,
    writes: Writes,
    audit: Arc<Audit>,
    pub cap: Arc<Cap>,
}

impl Tools {
    pub fn new(
        home: Arc<Home>,
        shelves: Arc<Shelves>,
        memories: Arc<Memories>,
        templates: Templates,
        writes: Writes,
        audit: Arc<Audit>,
        cap: Cap,
    ) -> Self {
        Self { home, shelves, memories, templates, writes, audit, cap: Arc::new(cap) }
    }

    /// The tools that it may use, less those for which it has no account: each costs a model tokens.
    pub fn for_scope(&self, scope: &Scope) -> impl Iterator<Item = &'static Tool> {
        let writes_to = |shelf| self.shelves.offers(scope, shelf, Level::Write);
        TOOLS.iter().copied().filter(move |tool| match tool.needs {
            Need::Shelf(shelf, level) => self.shelves.offers(scope, shelf, level),
            Need::AnyWrite => scope.has(Need::WriteHome) || Shelf::ALL.into_iter().any(writes_to),
            need if tool.is_cap() => scope.has(need) && cap::is_shown(&self.shelves, scope),
            need => scope.has(need),
        })
    }

    /// `has_prompt` says whether the caller's client can put a question to its user.
    pub async fn call(
        &self,
        caller: &Caller,
        name: &str,
        arguments: Arguments,
        has_prompt: bool,
    ) -> Result<Reply, Refusal> {
        let tool = TOOLS.iter().copied().find(|tool| tool.name == name);
        let began = std::time::Instant::now();
        let result = self.dispatch(caller, name, tool, arguments, has_prompt).await;
        let label = tool.map_or("unknown tool", |tool| tool.name);
        crate::meters::count_call(label, result.as_ref().err().map(|it| it.code), began.elapsed());
        // A read that finds nothing is no event, and must not wear the disk.
        if let Err(Refusal { code, .. }) = result
            && (tool.is_some_and(Tool::writes)
                || matches!(code, Code::Forbidden | Code::RateLimited | Code::Unauthorized))
        {
            // Models make up names, and the owner at the command line forgets --agent.
            let is_slip = tool.is_none() || caller.scope().is_ok_and(|scope| scope.is_nameless());
            let count = if is_slip { Audit::count_slip } else { Audit::count_refusal };
            let parties = Entry { agent: Some(caller.name().into()), ..Entry::default() };
            count(&self.audit, parties, label, code);
            if code == Code::RateLimited {
                tokio::time::sleep(BRAKE).await;
            }
        }
        result
    }

    /// Passes on what was said to a [`Reply`]'s question, and gives the write's status.
    pub async fn answer(
        &self,
        caller: &Caller,
        id: String,
        yes: Option<bool>,
    ) -> Result<String, Refusal> {
        let scope = caller.admit()?;
        let wait = within_patience(&scope, RECEIPT_WAIT);
        Ok(compact(&self.writes.answer(&scope, id, yes, wait).await?))
    }

    /// Completes when a [`Reply`]'s question needs no answer any more.
    pub async fn settled(&self, caller: &Caller, id: &str) {
        if let Ok(scope) = caller.scope() {
            self.writes.settled(&scope, id).await;
        }
    }

    async fn dispatch(
        &self,
        caller: &Caller,
        name: &str,
        tool: Option<&Tool>,
        arguments: Arguments,
        has_prompt: bool,
    ) -> Result<Reply, Refusal> {
        let (scope, _place) = (caller.admit()?, caller.begin_call()?);
        let tool = tool
            .filter(|tool| scope.has(tool.needs))
            .ok_or_else(|| no_such_tool(&scope, self.for_scope(&scope), name))?;
        let arguments = match tool.is_cap() {
            true => cap::checked(&tool.schema, arguments)?,
            false => self.tidy(&scope, tool, arguments)?,
        };
        self.home.mirror.ready().await;
        let desk = || self.desk(&scope);
        let json = match tool.kind {
            Kind::Read(read) => {
                let said = ["name", "area"].map(|key| arguments.get(key).and_then(Value::as_str));
                let (here, home) = (self.home.here(&scope, said).await, self.home.clone());
                // Only a long page takes long enough to hold up other agents.
                let is_long = arguments.get("limit").and_then(Value::as_u64) > Some(SHORT_PAGE);
                let page = move || read(&home.mirror.view(&scope).heard_in(here), arguments);
                if is_long {
                    let turn = caller.turn_for_long_read().await;
                    let page = tokio::task::spawn_blocking(move || {
                        let _turn = turn;
                        page()
                    });
                    page.await.map_err(|_| {
                        Refusal::new(Code::Unavailable, "The read was interrupted. Try again.")
                    })??
                } else {
                    page()?
                }
            }
            Kind::Look(look) => look(desk(), arguments).await?,
            Kind::Draft(draft) => self.save_draft(&scope, draft(desk(), arguments)).await?,
            Kind::Edit(_) if memory::lists(tool, &arguments) => {
                self.remembered(&scope, arguments)?
            }
            Kind::Recall(recall) => recall(self, &scope, arguments).await?,
            Kind::Propose(_) | Kind::Errand(_) | Kind::Edit(_) | Kind::Batch | Kind::Undo => {
                return self.write(&scope, tool, arguments, has_prompt).await;
            }
            Kind::Cap(run) => {
                let (mirror, cap) = (self.home.mirror.clone(), self.cap.clone());
                run(cap::Sources { desk: desk(), mirror, cap }, arguments).await?
            }
            Kind::Confirmation => {
                let (id, wait) = changes::confirmation(arguments)?;
                compact(&self.writes.status(&scope, &id, within_patience(&scope, wait)).await?)
            }
        };
        Ok(Reply { json, question: None })
    }

    fn desk(&self, scope: &Scope) -> Desk {
        Desk::new(self.shelves.clone(), scope.clone(), self.home.mirror.zone())
            .remembering(self.memories.of(scope))
    }
}

fn within_patience(scope: &Scope, wait: Duration) -> Duration {
    if scope.settings().token_in_url { wait.min(HASTY_WAIT) } else { wait }
}

/// The same for a tool that does not exist as for one out of scope.
fn no_such_tool(scope: &Scope, own: impl Iterator<Item = &'static Tool>, name: &str) -> Refusal {
    let message = match text::listed(own.map(|tool| tool.name)) {
        own if scope.is_nameless() => format!(
            "With no --agent there is no tool called {}, only {own}. Name an agent that has a scope such as \"home\".",
            text::quoted(name)
        ),
        own if own.is_empty() => {
            "This caller has no tools. Use an agent that has a scope such as \"home\".".to_owned()
        }
        own => format!("This agent has no tool called {}. It has {own}.", text::quoted(name)),
    };
    Refusal::new(Code::Forbidden, message)
}

fn compact(result: &impl Serialize) -> String {
    serde_json::to_string(result).expect("results have string keys, so they always serialise")
}
