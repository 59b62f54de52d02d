"""Voice satellites with no audio hardware, on Home Assistant's real base class.

Action `rig.say` (entity_id, text) speaks to one; empty text is silence.
Its optional `then` is said when the microphone reopens after a reply that asks.
Event `rig_spoke` (entity_id, text, listening) reports what it said, and
whether it would now open its microphone without a wake word.
Action `rig.features` (entity_id, features) sets its `supported_features`.
"""

import asyncio
from collections.abc import AsyncIterator

from homeassistant.components import assist_satellite as sat
from homeassistant.components.assist_pipeline import PipelineEvent
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_platform
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from . import Device, RigEntry


class Satellite(Device, sat.AssistSatelliteEntity):
    _attr_supported_features = (
        sat.AssistSatelliteEntityFeature.ANNOUNCE | sat.AssistSatelliteEntityFeature.START_CONVERSATION
    )
    follow_up = False
    then: str | None = None

    def __init__(self, entry: RigEntry, area: str) -> None:
        super().__init__("assist_satellite", f"{area} Speaker", area)
        self.entry = entry

    def spoke(self, text: str, listening: bool) -> None:
        self.hass.bus.async_fire("rig_spoke", {"entity_id": self.entity_id, "text": text, "listening": listening})

    async def say(self, text: str, then: str | None = None) -> None:
        async def audio() -> AsyncIterator[bytes]:
            yield bytes(320)

        self.entry.runtime_data["heard"], self.then = text, then
        self.hass.async_create_background_task(self.async_accept_pipeline_from_satellite(audio()), "rig.say")

    async def listen_again(self, text: str) -> None:
        await asyncio.sleep(0.2)  # A device is idle for a moment first.
        await self.say(text)

    async def set_features(self, features: int) -> None:
        self._attr_supported_features = sat.AssistSatelliteEntityFeature(features)
        self.async_write_ha_state()

    def on_pipeline_event(self, event: PipelineEvent) -> None:
        data = event.data or {}
        if event.type == "intent-end":
            self.follow_up = data["intent_output"]["continue_conversation"]
        elif event.type == "tts-start":
            self.spoke(data["tts_input"], self.follow_up)
        elif event.type == "tts-end":
            self.tts_response_finished()
            if self.follow_up and self.then is not None:
                self.hass.async_create_background_task(self.listen_again(self.then), "rig.say")

    async def async_announce(self, announcement: sat.AssistSatelliteAnnouncement) -> None:
        self.spoke(announcement.message, False)

    async def async_start_conversation(self, announcement: sat.AssistSatelliteAnnouncement) -> None:
        self.spoke(announcement.message, True)

    def async_get_configuration(self) -> sat.AssistSatelliteConfiguration:
        return sat.AssistSatelliteConfiguration([], [], 0)

    async def async_set_configuration(self, config: sat.AssistSatelliteConfiguration) -> None:
        pass


async def async_setup_entry(hass: HomeAssistant, entry: RigEntry, add: AddConfigEntryEntitiesCallback) -> None:
    add([Satellite(entry, area) for area in ("Kitchen", "Office")])
    platform = entity_platform.async_get_current_platform()
    platform.async_register_entity_service("say", {"text": str, "then": str}, "say")
    platform.async_register_entity_service("features", {"features": int}, "set_features")
