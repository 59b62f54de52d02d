"""Thermometers, five to an area."""

from homeassistant.components.sensor import SensorDeviceClass, SensorEntity
from homeassistant.core import HomeAssistant
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from . import Device, RigEntry, bulk


class Thermometer(Device, SensorEntity):
    _attr_device_class = SensorDeviceClass.TEMPERATURE
    _attr_native_unit_of_measurement = "°C"
    _attr_native_value = 20.5


async def async_setup_entry(hass: HomeAssistant, entry: RigEntry, add: AddConfigEntryEntitiesCallback) -> None:
    add(bulk(entry, Thermometer, "sensor", "Temperature", 5))
