"""Dimmable lamps, ten to an area."""

from homeassistant.components.light import ColorMode, LightEntity
from homeassistant.core import HomeAssistant
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from . import OnOff, RigEntry, bulk


class Lamp(OnOff, LightEntity):
    _attr_color_mode = ColorMode.BRIGHTNESS
    _attr_supported_color_modes = {ColorMode.BRIGHTNESS}


async def async_setup_entry(hass: HomeAssistant, entry: RigEntry, add: AddConfigEntryEntitiesCallback) -> None:
    add(bulk(entry, Lamp, "light", "Lamp", 10))
