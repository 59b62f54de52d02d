"""Stands in for an LLM: plays a script through Home Assistant's real tool path.

Action `rig.script` (entity_id, steps) sets its next turn. A step is
{"tool": name, "args": {...}} or {"say": text}. Its tools come from the MCP
servers added to the `mcp` integration. Event `rig_llm` reports what it was
told ("heard") and what each tool returned ("result").
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any, Literal

from homeassistant.components import conversation
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_platform, llm
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback
from homeassistant.util.ulid import ulid_now

from . import RigEntry


async def stream(steps: Sequence[dict[str, Any]]) -> AsyncIterator[conversation.AssistantContentDeltaDict]:
    """Streamed, as the integrations for real models do."""
    for step in steps:
        if "tool" in step:
            yield {"role": "assistant", "tool_calls": [llm.ToolInput(step["tool"], step.get("args", {}), ulid_now())]}
        else:
            yield {"role": "assistant", "content": step["say"]}


class Scripted(conversation.ConversationEntity):
    _attr_name = _attr_unique_id = "Rig Scripted"
    steps: Sequence[dict[str, Any]] = ()

    @property
    def supported_languages(self) -> Literal["*"]:
        return "*"

    async def script(self, steps: list[dict[str, Any]]) -> None:
        self.steps = steps

    async def _async_handle_message(
        self, user_input: conversation.ConversationInput, chat_log: conversation.ChatLog
    ) -> conversation.ConversationResult:
        steps, self.steps = self.steps or [{"say": "OK."}], ()
        self.hass.bus.async_fire("rig_llm", {"heard": user_input.text})
        apis = [api.id for api in llm.async_get_apis(self.hass) if api.id.startswith("mcp-")]
        await chat_log.async_provide_llm_data(user_input.as_llm_context("rig"), apis or None)
        async for content in chat_log.async_add_delta_content_stream(self.entity_id, stream(steps)):
            if isinstance(content, conversation.ToolResultContent):
                self.hass.bus.async_fire("rig_llm", {"result": content.result.data})
        return conversation.async_get_result_from_chat_log(user_input, chat_log)


async def async_setup_entry(hass: HomeAssistant, entry: RigEntry, add: AddConfigEntryEntitiesCallback) -> None:
    add([Scripted()])
    entity_platform.async_get_current_platform().async_register_entity_service("script", {"steps": list}, "script")
