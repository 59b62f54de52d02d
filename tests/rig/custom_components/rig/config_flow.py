"""Turns the `rig:` YAML section into config entries, which devices need."""

from typing import Any

from homeassistant.config_entries import ConfigFlow, ConfigFlowResult


class RigFlow(ConfigFlow, domain="rig"):
    async def async_step_import(self, data: dict[str, Any]) -> ConfigFlowResult:
        return self.async_create_entry(title="Rig", data=data)
