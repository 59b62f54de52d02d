"""Home Assistant's own ingress and discovery views, pointed at the stand-in Supervisor.

The whole `hassio` integration would also want a host, an operating system and a store.
"""

from types import SimpleNamespace
from typing import cast

from aiohasupervisor import SupervisorClient
from homeassistant.components.hassio.discovery import HassIODiscovery
from homeassistant.components.hassio.ingress import HassIOIngress
from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession


class Discovery(HassIODiscovery):
    def __init__(self, hass: HomeAssistant, client: SupervisorClient) -> None:
        async def addon_info(slug: str) -> SimpleNamespace:  # of its sixty fields, discovery reads one
            return SimpleNamespace(name=slug)

        self.hass = hass
        parts = SimpleNamespace(discovery=client.discovery, addons=SimpleNamespace(addon_info=addon_info))
        self._supervisor_client = cast(SupervisorClient, parts)


async def async_setup_entry(hass: HomeAssistant, entry: ConfigEntry) -> bool:
    host, session = entry.data["host"], async_get_clientsession(hass)
    hass.http.register_view(HassIOIngress(host, session))
    hass.http.register_view(Discovery(hass, SupervisorClient(f"http://{host}", entry.data["token"], session=session)))
    return True
