"""Stands in for an LLM: plays a script through Home Assistant's real tool path.

Action `rig.script` (entity_id, steps) sets its next turn. A step is
{"tool": name, "args": {...}} or {"say": text}. Its tools come from the MCP
servers added to the `mcp` integration. Event `rig_llm` reports what it was
told ("heard") and what each tool returned ("result").
"""

from collections.abc import Sequence
from typing import Any, Literal

from homeassistant.components import conversation
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_platform, llm
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback
from homeassistant.util.ulid import ulid_now

from . import RigEntry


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
        for step in steps:
            calls = [llm.ToolInput(step["tool"], step.get("args", {}), ulid_now())] if "tool" in step else None
            content = conversation.AssistantContent(self.entity_id, step.get("say"), tool_calls=calls)
            async for result in chat_log.async_add_assistant_content(content):
                self.hass.bus.async_fire("rig_llm", {"result": result.result.data})
        return conversation.async_get_result_from_chat_log(user_input, chat_log)


async def async_setup_entry(hass: HomeAssistant, entry: RigEntry, add: AddConfigEntryEntitiesCallback) -> None:
    add([Scripted()])
    entity_platform.async_get_current_platform().async_register_entity_service("script", {"steps": list}, "script")
