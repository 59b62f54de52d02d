"""What a Hue bridge does with a command, apart from the network."""

import itertools
import math
from datetime import UTC, datetime
from typing import Any

from hue_house import Json, link

Point = tuple[float, float]

# Each settable value, with its type and range. The bridge refuses whatever else it is sent.
LIGHT_VALUES: dict[str, tuple[tuple[type, ...], float, float]] = {
    ".on.on": ((bool,), 0, 1),
    ".dimming.brightness": ((int, float), 0, 100),
    ".color_temperature.mirek": ((int,), 153, 500),
    ".color.xy.x": ((int, float), 0, 1),
    ".color.xy.y": ((int, float), 0, 1),
    ".dynamics.duration": ((int,), 0, 6_000_000),
}
RECALLS = {"scene": ("active", "static", "dynamic_palette"), "smart_scene": ("activate", "deactivate")}


class InvalidError(Exception):
    """The bridge answers 400."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def leaves(body: Any, path: str = "") -> Json:
    if not isinstance(body, dict):
        return {path: body}
    return {leaf: value for key, part in body.items() for leaf, value in leaves(part, f"{path}.{key}").items()}


def lay_over(whole: Json, part: Json) -> Json:
    """Returns what really changed."""
    changed: Json = {}
    for key, value in part.items():
        if isinstance(value, dict) and isinstance(whole.get(key), dict):
            if inner := lay_over(whole[key], value):
                changed[key] = {**whole[key]} if key == "xy" else inner
        elif key not in whole or whole[key] != value:
            whole[key] = changed[key] = value
    return changed


def into_gamut(xy: Json, gamut: Json) -> Json:
    point = (xy["x"], xy["y"])
    corners = [(gamut[name]["x"], gamut[name]["y"]) for name in ("red", "green", "blue", "red")]
    edges = list(itertools.pairwise(corners))

    def nearest_on(a: Point, b: Point) -> Point:
        along = ((point[0] - a[0]) * (b[0] - a[0]) + (point[1] - a[1]) * (b[1] - a[1])) / math.dist(a, b) ** 2
        along = min(max(along, 0), 1)
        return a[0] + along * (b[0] - a[0]), a[1] + along * (b[1] - a[1])

    if any((b[0] - a[0]) * (point[1] - a[1]) < (b[1] - a[1]) * (point[0] - a[0]) for a, b in edges):
        point = min((nearest_on(a, b) for a, b in edges), key=lambda on_edge: math.dist(on_edge, point))
    return {"x": round(point[0], 4), "y": round(point[1], 4)}


class Model:
    def __init__(self, resources: dict[str, Json]) -> None:
        self.resources = resources
        # Changes that the event stream has yet to tell, as (event type, partial resource).
        self.news: list[tuple[str, Json]] = []
        # Lights that have stopped answering, of which the bridge's connectivity does not know yet.
        self.doubted: set[str] = set()

    def change(self, resource: Json, part: Json) -> None:
        if changed := lay_over(resource, part):
            self.news.append(("update", {key: resource[key] for key in ("id", "type")} | changed))

    def put(self, resource: Json, body: Any) -> list[str]:
        """Carries out a command, and returns the warnings that go with its success."""
        if resource["type"] in RECALLS:
            return self.recall(resource, body)
        if resource["type"] not in ("light", "grouped_light"):
            raise InvalidError("this fake cannot change such a resource")
        for path, value in leaves(body).items():
            types, least, most = LIGHT_VALUES.get(path, ((), 0, 0))
            if type(value) not in types or not least <= value <= most:
                raise InvalidError(f"json-schema validation: invalid value for {path}")
        if resource["type"] == "light" and (lacking := body.keys() - resource.keys()):
            raise InvalidError(f"attribute (.{lacking.pop()}) is not supported")
        lights = self.lights(resource)
        for light in lights:
            self.obey(light, body)
        if all(self.answers(light) for light in lights):
            return []
        # Its record of the light has changed all the same.
        device = f"device ({resource['type']}) {resource['id']}"
        return [f"{device} has communication issues, command ({path}) may not have effect" for path in leaves(body)]

    def recall(self, scene: Json, body: Any) -> list[str]:
        action = leaves(body).get(".recall.action")
        if action not in RECALLS[scene["type"]] or body.keys() != {"recall"}:
            raise InvalidError("json-schema validation: invalid value for .recall.action")
        if scene["type"] == "smart_scene":
            self.change(scene, {"state": "active" if action == "activate" else "inactive"})
            scene = self.resources[scene["week_timeslots"][0]["timeslots"][0]["target"]["rid"]]
        if action != "deactivate":
            for each in scene["actions"]:
                self.obey(self.resources[each["target"]["rid"]], each["action"])
            self.change(scene, {"status": {"active": "static", "last_recall": now()}})
        return []

    def obey(self, light: Json, body: Json) -> None:
        part = {key: dict(body[key]) for key in body.keys() & light.keys() - {"dynamics"}}
        if "dimming" in part:  # Zigbee has 254 levels, of which none is off
            level = max(round(part["dimming"]["brightness"] * 2.54), 1)
            part["dimming"]["brightness"] = round(level / 2.54, 2)
        if "color_temperature" in part:
            limits = light["color_temperature"]["mirek_schema"]
            mirek = min(max(part["color_temperature"]["mirek"], limits["mirek_minimum"]), limits["mirek_maximum"])
            part["color_temperature"] = {"mirek": mirek, "mirek_valid": True}
        if "color" in part:
            part["color"]["xy"] = into_gamut(part["color"]["xy"], light["color"]["gamut"])
            part["color_temperature"] = {"mirek": None, "mirek_valid": False}
        self.change(light, part)
        for group in self.resources.values():
            if group["type"] == "grouped_light" and light in (members := self.lights(group)):
                self.change(group, {"on": {"on": any(member["on"]["on"] for member in members)}})

    def lights(self, resource: Json) -> list[Json]:
        if resource["type"] == "light":
            return [resource]
        links = [resource["owner"]] if resource["type"] == "grouped_light" else resource.get("children")
        parts = [self.resources.get(part["rid"]) for part in links or resource.get("services", [])]
        return [light for part in parts if part and part["type"] != "grouped_light" for light in self.lights(part)]

    def answers(self, light: Json) -> bool:
        device = self.resources[light["owner"]["rid"]]
        radios = [each for each in self.resources.values() if each.get("owner") == link(device) and "status" in each]
        return light["id"] not in self.doubted and all(radio["status"] == "connected" for radio in radios)
