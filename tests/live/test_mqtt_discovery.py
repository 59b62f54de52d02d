"""The same messages go to Home Assistant and to Hearthgate, and the two must agree.

One Hearthgate reads Home Assistant, and another reads the broker alone. Both get the same requests.
"""

import json
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pytest

from harness import Gate, House, Json, eventually
from harness.broker import Client, Island, devices_of, gate_for, switch
from mqtt_cases import CASES, Case

RUN = secrets.token_hex(3)
# No device answers here, and only what is sent matters, so nothing waits for a receipt.
BACKGROUND = ThreadPoolExecutor(200)
COMPARED = """name state unit class brightness kelvin color position tilt speed preset activity current_temperature
    target_temperature target_low target_high target_humidity current_humidity""".split()  # noqa: SIM905


@dataclass
class Pair:
    devices: Client
    through_hub: Gate
    direct: Gate


def key(name: str) -> str:
    return f"{name}_{RUN}"


def own_id(name: str) -> str:
    return f"{CASES[name].domain}.mqtt_{key(name)}" + ("_part" if CASES[name].device_form else "")


def hub_id(name: str) -> str:
    return f"{CASES[name].domain}.{key(name)}"


def discover(devices: Client, name: str, case: Case) -> None:
    config = {"~": key(name), "uniq_id": key(name), "def_ent_id": hub_id(name), **case.config}
    device = {"dev": {"ids": key(name), "name": name.title()}}
    if case.device_form:
        message = {**device, "o": {"name": "test"}, "stat_t": "~/s", "cmps": {"part": config | {"p": case.domain}}}
        devices.publish(f"homeassistant/device/{key(name)}/config", message, retain=True)
    else:
        devices.publish(f"homeassistant/{case.domain}/{name}/{RUN}/config", config | device, retain=True)


@pytest.fixture(scope="module")
def pair(house: House, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Pair]:
    folder, mqtt = tmp_path_factory.mktemp("pair"), {"url": house.broker_url, "announce": False}
    hub = gate_for(folder, {}, house, grants=list(map(hub_id, CASES)))
    direct = gate_for(folder, mqtt, grants=list(map(own_id, CASES)))
    with devices_of(house) as devices, hub.serving(), direct.serving():
        for name, case in CASES.items():
            discover(devices, name, case)
        for gate, id_of in ((hub, hub_id), (direct, own_id)):
            gate.wait_until_live()
            eventually(lambda: set(map(id_of, CASES)) - gate.agent().states().keys(), set(), seconds=60)  # noqa: B023
        # Home Assistant subscribes a moment after it adds an entity, and in order.
        devices.publish(f"homeassistant/switch/{RUN}/config", switch(f"last_{RUN}"), retain=True)
        devices.publish(f"last_{RUN}/state", "ON", retain=True)
        eventually(lambda: house.state(f"switch.last_{RUN}"), "on")
        yield Pair(devices, hub, direct)


def reading(gate: Gate, id: str) -> Json:
    device = gate.agent().device(id)
    # Home Assistant also works out a colour for a shade of white.
    return {
        field: device[field] for field in COMPARED if field in device and (field != "color" or "kelvin" not in device)
    }


def parsed(payload: str) -> Any:
    with suppress(ValueError):
        return json.dumps(json.loads(payload), sort_keys=True)
    return payload


@pytest.mark.parametrize("name", CASES)
def test_states_and_commands_are_those_of_home_assistant(pair: Pair, name: str) -> None:
    case, sides = CASES[name], [(pair.through_hub, hub_id(name)), (pair.direct, own_id(name))]

    def agree(expected: Json) -> object:
        of_hub, own = (reading(gate, id) for gate, id in sides)
        return (of_hub == own and expected.items() <= own.items()) or (of_hub, own, expected)

    for topic, payload, expected in case.states:
        if topic:
            pair.devices.publish(f"{key(name)}/{topic}", payload)
        eventually(lambda: agree(expected))  # noqa: B023

    for arguments, count in case.commands:
        tool = {"climate": "adjust_thermostat", "scene": "set_scene"}.get(case.domain, "toggle_device")
        tool = "toggle_device" if "state" in arguments else tool
        sent = []
        for gate, id in sides:
            pair.devices.heard.clear()
            token = gate.approve(gate.agent().propose(tool, name=id, **arguments))
            BACKGROUND.submit(gate.agent().call_tool, tool, {"name": id, **arguments, "confirmation_token": token})
            eventually(lambda: len(commands(pair.devices, name)), count)
            sent.append(commands(pair.devices, name))
        assert sent[1] == sent[0], arguments


def commands(devices: Client, name: str) -> list[tuple[str, Any]]:
    return [(heard.topic, parsed(heard.payload)) for heard in devices.heard if heard.topic.startswith(f"{key(name)}/")]


def test_definitions_change_move_and_go(island: Island) -> None:
    agent = island.serve({"discovery_prefix": "ha/found"}).agent()
    topic = "ha/found/switch/pump/config"
    island.devices.publish("pump/state", "ON", retain=True)
    island.devices.publish(topic, switch("pump", dev={"ids": "p", "sa": "Garden"}))
    eventually(agent.states, {"switch.mqtt_pump": "on"})
    assert agent.find(area="garden") == ["switch.mqtt_pump"]
    island.devices.publish(topic, switch("pump", name="Well"))
    eventually(lambda: agent.find(name="Well"), ["switch.mqtt_pump"])
    island.devices.publish(topic, {"migrate_discovery": True})
    eventually(agent.states, {})
    eventually(lambda: island.broker.log().count("\tpump/state\n"), 1)  # it has unsubscribed

    parts = {
        "a": switch("pump", p="switch"),
        "b": switch("b", p="switch"),
        "c": switch("c", p="switch", ent_cat="config"),
    }
    device = {"dev": {"ids": "p"}, "o": {"name": "test"}, "cmps": parts}
    island.devices.publish("ha/found/device/well/config", device)
    eventually(agent.states, {"switch.mqtt_well_a": "on", "switch.mqtt_well_b": "unknown"})
    island.devices.publish("ha/found/device/well/config", device | {"cmps": parts | {"b": {"p": "switch"}}})
    eventually(agent.states, {"switch.mqtt_well_a": "on"})
    island.devices.publish("ha/found/device/well/config", "")
    eventually(agent.states, {})
