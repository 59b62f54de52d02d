//! Ways in which Home Assistant's own Assist acts on the house without asking anyone.

use serde::Deserialize;
use serde_json::Value;

use super::wire::{Exposure, Integration, Request};
use super::{HomeAssistant, sentence};
use crate::model::{DeviceId, Kind, Opening, text};

const BUILT_IN_AGENT: &str = "conversation.home_assistant";
const NAMES_SHOWN: usize = 12;

#[derive(Deserialize)]
struct Assistants {
    pipelines: Vec<Assistant>,
    preferred_pipeline: Option<String>,
}

#[derive(Deserialize)]
struct Assistant {
    id: String,
    name: String,
    conversation_engine: String,
    stt_engine: Option<String>,
    #[serde(default)]
    prefer_local_intents: bool,
}

#[derive(Deserialize)]
struct Turns {
    pipeline_runs: Vec<Turn>,
}

#[derive(Deserialize)]
struct Turn {
    pipeline_run_id: String,
}

impl HomeAssistant {
    /// A check that could not be made is reported too, so that an empty list means none was found.
    pub(super) async fn find_bypasses(&self) -> Vec<String> {
        let mut found = self.exposed_openings().await.unwrap_or_else(|why| {
            vec![format!("What is exposed to Assist could not be checked. {why}")]
        });
        found.extend(self.assistants_that_act().await);
        let servers = self.ask::<Vec<Integration>>(Request::Integrations { domain: "mcp_server" });
        if servers.await.unwrap_or_default().iter().any(|server| server.state == "loaded") {
            found.push(
                "Home Assistant's own Model Context Protocol Server is on. Its clients act on \
                 exposed devices without a yes. Remove it under Settings > Devices & services, or \
                 give no agent a Home Assistant token."
                    .into(),
            );
        }
        found
    }

    async fn exposed_openings(&self) -> Result<Vec<String>, String> {
        let Exposure { exposed_entities } = self.ask(Request::Exposure).await?;
        let session = self.session()?;
        // All of them, because an exposed script can run one that is not.
        let mut scripts = session.replica.lock().ids();
        scripts.retain(|id| Kind::of(id) == Kind::Script);
        session.refresh(&scripts).await.map_err(|error| sentence(&error))?;

        let (mut sure, mut unreadable) = (Vec::new(), Vec::new());
        for (id, _) in exposed_entities.into_iter().filter(|(_, to)| to.conversation) {
            match self.feed.openings(&id).as_slice() {
                [] => {}
                [Opening::Unreadable] => unreadable.push(id),
                _ => sure.push(id),
            }
        }
        let sure = some_of(sure).map(|ids| {
            format!(
                "Assist can unlock or open {ids} without a yes. Stop exposing them under Settings > \
                 Voice assistants > Expose, and grant them to the agents that need them."
            )
        });
        let unreadable = some_of(unreadable).map(|ids| {
            format!(
                "Assist can run {ids} without a yes, and not all that they do can be checked. Stop \
                 exposing them, or mark them as harmless."
            )
        });
        Ok(sure.into_iter().chain(unreadable).collect())
    }

    async fn assistants_that_act(&self) -> Vec<String> {
        // A house without voice has no such command.
        let Ok(all) = self.ask::<Assistants>(Request::Assistants).await else { return Vec::new() };
        let mut found = Vec::new();
        for assistant in all.pipelines {
            let mut flag = |what: &str| {
                found.push(format!("The assistant {} {what}", text::quoted(&assistant.name)));
            };
            if assistant.conversation_engine == BUILT_IN_AGENT {
                // Every house has one of these from the start, used or not.
                if assistant.stt_engine.is_some()
                    || all.preferred_pipeline.as_ref() == Some(&assistant.id)
                {
                    flag(
                        "uses Home Assistant's built-in agent, which acts on exposed devices \
                         without a yes. Choose another conversation agent under Settings > Voice \
                         assistants.",
                    );
                }
                continue;
            }
            if assistant.prefer_local_intents {
                flag(
                    "handles commands locally, so they run without a yes. Turn off \"Prefer \
                     handling commands locally\" under Settings > Voice assistants.",
                );
            }
            if self.used_own_tools(&assistant.id).await.unwrap_or_default() {
                flag(
                    "lately used Home Assistant's own tools, which act without a yes. In its \
                     conversation agent's options, untick Assist and leave only Hearthgate.",
                );
            }
        }
        found
    }

    /// No command tells which tools an assistant has, but its last ten turns show which it used.
    async fn used_own_tools(&self, pipeline_id: &str) -> Result<bool, String> {
        let turns: Turns = self.ask(Request::Turns { pipeline_id }).await?;
        for Turn { pipeline_run_id } in &turns.pipeline_runs {
            let turn: Value = self.ask(Request::Turn { pipeline_id, pipeline_run_id }).await?;
            let events = turn.get("events").and_then(Value::as_array).into_iter().flatten();
            let mut tools = events
                .filter_map(|event| event.pointer("/data/chat_log_delta/tool_name")?.as_str());
            if tools.any(|tool| tool.split("__").any(|part| part.starts_with("Hass"))) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn some_of(mut ids: Vec<DeviceId>) -> Option<String> {
    ids.sort_unstable();
    let more = ids.len().saturating_sub(NAMES_SHOWN);
    let rest = (more > 0).then(|| format!("{more} more"));
    let shown = ids.iter().take(NAMES_SHOWN).map(ToString::to_string).chain(rest);
    (!ids.is_empty()).then(|| text::listed(shown))
}
