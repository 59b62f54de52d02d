"""Plugs, five to an area."""

from homeassistant.components.switch import SwitchEntity
from homeassistant.core import HomeAssistant
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from . import OnOff, RigEntry, bulk


class Plug(OnOff, SwitchEntity):
    pass


async def async_setup_entry(hass: HomeAssistant, entry: RigEntry, add: AddConfigEntryEntitiesCallback) -> None:
    add(bulk(entry, Plug, "switch", "Plug", 5))
