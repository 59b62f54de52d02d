"""A stand-in for Zigbee2MQTT, with the real device definitions of zigbee-herdsman-converters.

As the real one does, it publishes its whole cache, echoes a command that the device acknowledged,
says nothing of one that it did not, and takes only properties that are marked as settable.
"""

import json
import subprocess
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from .broker import Client, Heard
from .wait import Json

REPORTED, SETTABLE, ASKABLE = 1, 2, 4
ACTUATORS = ("light", "switch", "cover", "lock", "fan", "climate")


@cache
def definitions() -> dict[str, Json]:
    script = Path(__file__).parents[1] / "typescript/zigbee.ts"
    printed = subprocess.run(["node", script], check=True, stdout=subprocess.PIPE).stdout
    return {definition["model"]: definition for definition in json.loads(printed)}


def first_value(expose: Json) -> Any:
    match expose["type"]:
        case "binary":
            return expose["value_off"]
        case "numeric":
            return expose.get("value_min", 21)
        case "enum":
            return next(iter(expose["values"]), None)
    return None


@dataclass
class Node:
    address: str
    name: str
    definition: Json
    # One that ignores a command still acknowledges it. One that is deaf does so too, and answers no question.
    manner: Literal["obeys", "ignores", "deaf", "dead"] = "obeys"
    actual: Json = field(default_factory=dict)
    cached: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        exposes = self.definition["exposes"]
        leaves = [leaf for each in exposes for leaf in (each["features"] if each["type"] in ACTUATORS else [each])]
        self.access = {leaf["property"]: leaf["access"] for leaf in leaves if "property" in leaf}
        self.actual = {leaf["property"]: first_value(leaf) for leaf in leaves if leaf.get("access", 0) & REPORTED}
        self.actual |= {"lock_state": "unlocked"} if "lock_state" in self.actual else {}

    def id(self, domain: str, part: str = "") -> str:
        return f"{domain}.z2m_{self.address}" + (f"_{part}" if part else "")

    def entry(self) -> Json:
        names = sorted({each["endpoint"] for each in self.definition["exposes"] if "endpoint" in each}) or [None]
        return {
            "ieee_address": self.address,
            "friendly_name": self.name,
            "type": "Router",
            "supported": True,
            "disabled": False,
            "definition": self.definition,
            "endpoints": {str(number): {"name": name, "scenes": []} for number, name in enumerate(names, 1)},
        }

    def obey(self, settings: Json) -> None:
        self.actual |= settings
        if "color" in settings or "color_temp" in settings:
            self.actual["color_mode"] = "xy" if "color" in settings else "color_temp"
        if "position" in self.access and settings.get("state") in ("OPEN", "CLOSE"):
            self.actual["position"] = 100 if settings["state"] == "OPEN" else 0


class Zigbee2Mqtt:
    def __init__(self, client: Client, base: str = "zigbee2mqtt") -> None:
        self.client, self.base = client, base
        self.nodes: list[Node] = []
        self.groups: list[Json] = []
        self.commands: list[tuple[str, Json]] = []
        self.refused: list[Heard] = []
        client.handlers.append(self._hear)

    def join(self, model: str, name: str) -> Node:
        address = f"0x{sum(self.base.encode()):08x}{len(self.nodes) + 1:08x}"
        self.nodes.append(Node(address, name, definitions()[model]))
        return self.nodes[-1]

    def group(self, name: str, members: list[Node], scenes: list[str]) -> None:
        self.groups.append(
            {
                "id": len(self.groups) + 1,
                "friendly_name": name,
                "members": [{"ieee_address": node.address, "endpoint": 1} for node in members],
                "scenes": [{"id": number, "name": scene} for number, scene in enumerate(scenes, 1)],
            }
        )

    def start(self) -> None:
        coordinator = {"ieee_address": "0x" + "0" * 16, "friendly_name": "Coordinator", "type": "Coordinator"}
        self.client.publish(f"{self.base}/bridge/state", {"state": "online"}, retain=True)
        self.client.publish(f"{self.base}/bridge/devices", [coordinator, *map(Node.entry, self.nodes)], retain=True)
        self.client.publish(f"{self.base}/bridge/groups", self.groups, retain=True)

    def report(self, node: Node, retain: bool = False, **changes: Any) -> None:
        node.actual |= changes
        node.cached |= node.actual
        self.publish_cache(node, retain)

    def publish_cache(self, node: Node, retain: bool = False) -> None:
        self.client.tell(f"{self.base}/{node.name}", node.cached, retain)

    def _hear(self, heard: Heard) -> None:
        address, _, verb = heard.topic.removeprefix(f"{self.base}/").rpartition("/")
        if not heard.topic.startswith(f"{self.base}/") or verb not in ("set", "get"):
            return
        message = json.loads(heard.payload)
        group = next((each for each in self.groups if str(each["id"]) == address), None)
        reached = [member["ieee_address"] for member in group["members"]] if group else [address]
        nodes = [node for node in self.nodes if node.address in reached or node.name == address]
        needed = SETTABLE if verb == "set" else ASKABLE
        if not all(key == "scene_recall" or any(n.access.get(key, 0) & needed for n in nodes) for key in message):
            self.refused.append(heard)
        elif verb == "get":
            for node in nodes:
                self._answer(node, message)
        else:
            self.commands.append((address, message))
            self._command(nodes, {key: value for key, value in message.items() if key != "scene_recall"}, group)

    def _answer(self, node: Node, question: Json) -> None:
        if node.manner in ("obeys", "ignores"):
            node.cached |= {key: node.actual[key] for key in [*question, "color_mode"] if key in node.actual}
            self.publish_cache(node)

    def _command(self, nodes: list[Node], settings: Json, group: Json | None) -> None:
        for node in nodes:
            own = {key: value for key, value in settings.items() if key in node.access}
            if node.manner == "obeys":
                node.obey(own)
            if group or node.manner != "dead":  # nobody acknowledges a group's command
                node.cached |= own
                self.publish_cache(node)
        if group:
            self.client.tell(f"{self.base}/{group['friendly_name']}", settings)
