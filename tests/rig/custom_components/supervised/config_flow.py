"""Takes the stand-in Supervisor's address and token."""

from typing import Any

from homeassistant.config_entries import ConfigFlow, ConfigFlowResult


class SupervisedFlow(ConfigFlow, domain="supervised"):
    async def async_step_user(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        if user_input is None:
            return self.async_show_form(step_id="user")
        return self.async_create_entry(title="Supervisor", data=user_input)
