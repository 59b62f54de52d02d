"""The resources of a made-up home on a Hue bridge, in the shapes of CLIP v2."""

import uuid
from typing import Any

Json = dict[str, Any]

GAMUT_C = {"red": {"x": 0.6915, "y": 0.3083}, "green": {"x": 0.17, "y": 0.7}, "blue": {"x": 0.1532, "y": 0.0475}}
LONG_AGO = "2026-01-01T08:00:00.000Z"


def link(resource: Json) -> Json:
    return {"rid": resource["id"], "rtype": resource["type"]}


class Builder:
    def __init__(self, bridge_id: str) -> None:
        self.bridge_id = bridge_id
        self.resources: dict[str, Json] = {}

    def add(self, kind: str, /, **fields: Any) -> Json:
        id_ = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.bridge_id} {len(self.resources)}"))
        self.resources[id_] = {"id": id_, "type": kind, **fields}
        return self.resources[id_]

    def service(self, owner: Json, kind: str, /, **fields: Any) -> Json:
        service = self.add(kind, owner=link(owner), **fields)
        owner["services"].append(link(service))
        return service

    def device(self, name: str, archetype: str = "unknown_archetype") -> Json:
        product = {
            "model_id": "FAKE01",
            "manufacturer_name": "Signify Netherlands B.V.",
            "product_name": "Fake",
            "product_archetype": archetype,
            "certified": True,
            "software_version": "1.70.1970000000",
        }
        device = self.add("device", metadata={"name": name, "archetype": archetype}, product_data=product, services=[])
        address = "00:17:88:" + uuid.UUID(device["id"]).bytes[:5].hex(":")
        self.service(device, "zigbee_connectivity", status="connected", mac_address=address)
        return device

    def lamp(self, name: str, *, dims: bool = True, whites: bool = False, colors: bool = False) -> Json:
        device = self.device(name, "classic_bulb" if dims else "plug")
        light = self.service(device, "light", metadata=dict(device["metadata"]), on={"on": False}, mode="normal")
        light["dynamics"] = {"status": "none", "status_values": ["none"], "speed": 0.0, "speed_valid": False}
        if dims:
            light["dimming"] = {"brightness": 100.0, "min_dim_level": 0.2}
        if whites:
            schema = {"mirek_minimum": 153, "mirek_maximum": 500 if colors else 454}
            light["color_temperature"] = {"mirek": 366, "mirek_valid": True, "mirek_schema": schema}
        if colors:
            light["color"] = {"xy": {"x": 0.4573, "y": 0.41}, "gamut": GAMUT_C, "gamut_type": "C"}
        return light

    def group(self, kind: str, name: str, children: list[Json]) -> Json:
        group = self.add(kind, metadata={"name": name, "archetype": "other"}, children=children, services=[])
        self.service(group, "grouped_light", on={"on": False}, dimming={"brightness": 0.0})
        return group

    def sensors(self) -> list[Json]:
        def reading(name: str, value: object) -> Json:
            return {name: value, f"{name}_valid": True, f"{name}_report": {"changed": LONG_AGO, name: value}}

        sensor, door, switch = self.device("Larder Sensor"), self.device("Larder Door"), self.device("Larder Switch")
        self.service(sensor, "motion", enabled=True, motion=reading("motion", False))
        self.service(sensor, "temperature", enabled=True, temperature=reading("temperature", 18.37))
        self.service(sensor, "light_level", enabled=True, light=reading("light_level", 20500))
        self.service(sensor, "device_power", power_state={"battery_state": "normal", "battery_level": 87})
        self.service(door, "contact", enabled=True, contact_report={"changed": LONG_AGO, "state": "contact"})
        intact = {"changed": LONG_AGO, "source": "battery_door", "state": "not_tampered"}
        self.service(door, "tamper", tamper_reports=[intact])
        self.service(switch, "button", metadata={"control_id": 1}, button={"event_values": ["short_release"]})
        return [link(sensor), link(door), link(switch)]

    def scenes(self, room: Json, lights: list[Json]) -> None:
        dimmed = {"on": {"on": True}, "dimming": {"brightness": 56.25}, "color_temperature": {"mirek": 447}}
        actions = [{"target": link(light), "action": dimmed} for light in lights]
        shared = {"group": link(room)}
        relax = self.add(
            "scene", metadata={"name": "Relax"}, actions=actions, speed=0.6, status={"active": "inactive"}, **shared
        )
        slot = {"start_time": {"kind": "time", "time": {"hour": 0, "minute": 0, "second": 0}}, "target": link(relax)}
        week = [{"timeslots": [slot], "recurrence": ["monday"]}]
        self.add("smart_scene", metadata={"name": "Natural light"}, week_timeslots=week, state="inactive", **shared)


def build(bridge_id: str, extra_rooms: int) -> dict[str, Json]:
    """Two rooms and a zone, and then three plain lamps in each extra room."""
    home = Builder(bridge_id)
    bridge = home.device("Hue Bridge", "bridge_v2")
    home.service(bridge, "bridge", bridge_id=bridge_id, time_zone={"time_zone": "Europe/Amsterdam"})

    lamps = [home.lamp("Globe", whites=True, colors=True), home.lamp("Sconce", whites=True)]
    snug = home.group("room", "Snug", [lamp["owner"] for lamp in lamps])
    home.scenes(snug, lamps)
    plug = home.lamp("Fairy Lights", dims=False)
    rooms = [snug, home.group("room", "Larder", [plug["owner"], *home.sensors()])]
    home.group("zone", "Evening", [link(lamps[0]), link(plug)])
    for room in range(extra_rooms):
        bulbs = [home.lamp(f"Bulb {room}-{bulb}")["owner"] for bulb in range(3)]
        rooms.append(home.group("room", f"Cell {room}", bulbs))

    everything = home.add("bridge_home", children=[link(room) for room in rooms], services=[])
    home.service(everything, "grouped_light", on={"on": False})
    return home.resources
