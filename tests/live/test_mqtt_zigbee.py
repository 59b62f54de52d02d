"""Zigbee2MQTT, with no Home Assistant."""

import json
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from harness import Json, eventually, throughout
from harness.broker import Heard, Island, problems
from harness.zigbee import ACTUATORS, Node, Zigbee2Mqtt, definitions

BULB, PLUG, LOCK, BLIND, VALVE, FAN = "9290012573A", "E160x/E170x/E190x", "YRD426NRSC", "E1757", "SPZB0001", "99432"
CONTACT, CLIMATE_SENSOR, TWO_GANG = "MCCGQ11LM", "WSDCGQ11LM", "QBKG12LM"


@pytest.fixture
def zigbee(island: Island) -> Iterator[Zigbee2Mqtt]:
    bridge = Zigbee2Mqtt(island.devices)
    yield bridge
    assert bridge.refused == []


def outcome(receipt: Json) -> tuple[str, bool]:
    return receipt["status"], receipt["results"][0]["sent"]


def actuators(node: Node) -> Iterator[tuple[str, Json]]:
    """Each one's id, and its features by name. Some settings are exposed as if they were relays."""
    for expose in node.definition["exposes"]:
        if expose["type"] in ACTUATORS:
            features = {feature["name"]: feature for feature in expose["features"]}
            if expose["type"] != "switch" or features["state"]["property"].startswith("state"):
                yield node.id(expose["type"], expose.get("endpoint", "").lower()), features


def test_a_network_of_300_real_definitions(island: Island, zigbee: Zigbee2Mqtt) -> None:
    models = random.Random(5).sample(sorted(definitions()), 294)
    for number, model in enumerate([*models, BULB, PLUG, LOCK, BLIND, VALVE, FAN]):
        zigbee.join(model, f"Floor {number % 3}/Thing {number}")
    zigbee.start()
    assert len(json.dumps([node.entry() for node in zigbee.nodes])) > 500_000  # a client's default limit is 10 KiB
    expected = {id: (node, features) for node in zigbee.nodes for id, features in actuators(node)}
    gate = island.serve(grants=[id for id in expected if id.startswith("lock.")])
    agent = gate.agent()

    assert {id for id in agent.states() if id.startswith(ACTUATORS)} == expected.keys()
    assert problems(gate) == []
    for node in zigbee.nodes:
        zigbee.report(node)
    switchable = [id for id in expected if id.startswith(("light.", "switch.")) and "state" in expected[id][1]]
    assert len(switchable) > 150
    eventually(lambda: {state for id, state in agent.states().items() if id in switchable}, {"off"})

    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(lambda id: gate.write("toggle_device", name=id, state="on"), switchable))
    for id, receipt in zip(switchable, receipts, strict=True):
        node, features = expected[id]
        state = features["state"]
        assert (node.address, {state["property"]: state["value_on"]}) in zigbee.commands
        assert outcome(receipt) == ("done" if state["access"] & 4 else "unknown", True), receipt
    assert len(zigbee.commands) == len(switchable)


def test_each_kind_of_device_is_read_and_commanded(island: Island, zigbee: Zigbee2Mqtt) -> None:
    kinds = {BULB: "Bulb", LOCK: "Door", BLIND: "Blind", VALVE: "Radiator", FAN: "Fan", TWO_GANG: "Wall"}
    nodes = {name: zigbee.join(model, name) for model, name in kinds.items()}
    zigbee.start()
    gate = island.serve(grants=[nodes["Door"].id("lock")])
    # It has asked them, since nothing is retained.
    eventually(lambda: gate.agent().device("Bulb")["state"], "off")
    for node in nodes.values():
        zigbee.report(node)

    def check(tool: str, name: str, payload: Json, observed: Json, **arguments: Any) -> None:
        receipt = gate.write(tool, name=name, **arguments)
        assert (receipt["status"], zigbee.commands[-1][1]) == ("done", payload), receipt
        assert observed.items() <= receipt["results"][0]["observed"].items()

    toggle, on = "toggle_device", {"state": "ON"}
    check(toggle, "Bulb", on | {"brightness": 127}, {"state": "on", "brightness": 50}, brightness=50)
    check(toggle, "Bulb", on | {"color_temp": 250}, {"kelvin": 4000}, kelvin=4000)
    check(toggle, "Bulb", on | {"color": {"x": 0.701, "y": 0.299}}, {"color": "#ff0000"}, color="red")
    check(toggle, "Door", {"state": "LOCK"}, {"state": "locked"}, state="lock")
    check(toggle, "Blind", {"position": 30}, {"state": "open", "position": 30}, position=30)
    check(toggle, "Blind", {"state": "CLOSE"}, {"state": "closed"}, state="close")
    check(toggle, "Wall right", {"state_right": "ON"}, {"state": "on"}, state="on")
    check(toggle, nodes["Fan"].id("fan"), {"fan_state": "ON"}, {"state": "on"}, state="on")
    check(toggle, nodes["Fan"].id("fan"), {"fan_mode": "medium"}, {"speed": 66}, speed=66)
    heat = {"system_mode": "heat", "occupied_heating_setpoint": 21.5}
    check("adjust_thermostat", "Radiator", heat, {"target_temperature": 21.5}, temperature=21.5, mode="heat")
    assert gate.agent().device("Wall left")["state"] == "off"
    assert {(heard.retain, heard.qos) for heard in island.devices.heard if heard.topic.endswith("et")} == {(False, 0)}


def test_sensors_are_shown_by_class_and_locks_are_hidden(island: Island, zigbee: Zigbee2Mqtt) -> None:
    door, air, _ = zigbee.join(CONTACT, "Door"), zigbee.join(CLIMATE_SENSOR, "Air"), zigbee.join(LOCK, "Bolt")
    zigbee.start()
    agent = island.serve(grants=[air.id("sensor", "battery")]).agent()
    zigbee.report(door, contact=False)
    zigbee.report(air, temperature=19.5, humidity=40, battery=None)
    expected = {
        door.id("binary_sensor", "contact"): "on",
        air.id("sensor", "temperature"): "19.5",
        air.id("sensor", "humidity"): "40",
        air.id("sensor", "battery"): "unknown",
    }
    eventually(agent.states, expected)
    assert agent.device("Air Temperature")["unit"] == "°C"


def test_an_echo_or_a_cached_state_is_no_proof(island: Island, zigbee: Zigbee2Mqtt) -> None:
    nodes = {name: zigbee.join(PLUG, name) for name in ("Stubborn", "Deaf", "Dead", "Chatty")}
    nodes["Stubborn"].manner, nodes["Deaf"].manner, nodes["Dead"].manner = "ignores", "deaf", "dead"
    nodes["Chatty"].manner = "deaf"
    zigbee.start()
    zigbee.report(nodes["Dead"], retain=True, state="ON")
    other = Zigbee2Mqtt(island.devices, "annex")
    nodes["Restarted"] = other.join(PLUG, "Restarted")
    nodes["Restarted"].manner, nodes["Restarted"].cached = "dead", {"state": "ON"}
    other.start()
    gate = island.serve({"zigbee2mqtt": ["zigbee2mqtt", "annex"]})

    def interfere(heard: Heard) -> None:
        asked = [each for each in island.devices.heard if each.topic == heard.topic]
        if heard.topic == f"zigbee2mqtt/{nodes['Chatty'].address}/get" and len(asked) == 1:
            zigbee.publish_cache(nodes["Chatty"])
        if heard.topic == f"annex/{nodes['Restarted'].address}/get":
            island.devices.tell("annex/bridge/state", {"state": "online"}, retain=True)
            other.publish_cache(nodes["Restarted"])

    polls = {f"/{node.address}/get" for node in nodes.values()}
    eventually(lambda: all(any(heard.topic.endswith(poll) for heard in island.devices.heard) for poll in polls))
    island.devices.heard.clear()
    island.devices.handlers.append(interfere)
    with ThreadPoolExecutor(len(nodes)) as pool:
        receipts = list(pool.map(lambda name: gate.write("toggle_device", name=name, state="on"), nodes))
    assert list(map(outcome, receipts)) == [("unknown", True)] * len(nodes), receipts
    assert len(zigbee.commands + other.commands) == len(nodes)
    assert gate.agent().device("Stubborn")["state"] == "off"


def test_a_rename_keeps_the_id_and_the_state_and_moves_no_yes(island: Island, zigbee: Zigbee2Mqtt) -> None:
    hall, desk = zigbee.join(PLUG, "Hall"), zigbee.join(PLUG, "Hall/availability lamp")
    zigbee.start()
    gate = island.serve()
    agent = gate.agent()
    eventually(agent.states, {hall.id("switch"): "off", desk.id("switch"): "off"})
    token = gate.approve(agent.propose("toggle_device", name="Hall", state="on"))

    island.devices.publish("zigbee2mqtt/Hall", "", retain=True)
    hall.name, desk.name = "Küche/Decke", "Hall"
    zigbee.start()
    eventually(lambda: agent.find(name="Küche/Decke"), [hall.id("switch")])
    eventually(lambda: "zigbee2mqtt/Küche/Decke (QoS 0)" in island.broker.log())
    assert agent.device("Küche/Decke")["state"] == "off"
    assert agent.refusal("toggle_device", name="Hall", state="on", confirmation_token=token)["code"] == "conflict"
    receipt = gate.write("toggle_device", name="Küche/Decke", state="on")
    assert (receipt["status"], zigbee.commands) == ("done", [(hall.address, {"state": "ON"})])

    zigbee.nodes.remove(desk)
    zigbee.start()
    eventually(agent.states, {hall.id("switch"): "on"})


def test_groups_and_scenes(island: Island, zigbee: Zigbee2Mqtt) -> None:
    one, two, bolt = zigbee.join(BULB, "One"), zigbee.join(BULB, "Two"), zigbee.join(LOCK, "Bolt")
    zigbee.group("Lounge", [one, two], ["Film"])
    zigbee.group("Porch", [one, bolt], ["Welcome"])
    zigbee.start()
    gate = island.serve()

    assert outcome(gate.write("toggle_device", name="Lounge", brightness=40)) == ("done", True)
    assert zigbee.commands == [("1", {"state": "ON", "brightness": 102})]
    two.manner = "ignores"
    assert outcome(gate.write("toggle_device", name="Lounge", brightness=80)) == ("unknown", True)

    assert outcome(gate.write("set_scene", name="Lounge Film")) == ("unknown", True)
    assert zigbee.commands[-1] == ("1", {"scene_recall": 1})
    proposal = gate.agent().propose("set_scene", name="Porch Welcome")
    assert "Bolt" in gate.asked(proposal)["preview"]
    assert "Bolt" not in proposal["preview"]


def test_missing_availability_is_not_offline(island: Island, zigbee: Zigbee2Mqtt) -> None:
    plug = zigbee.join(PLUG, "Plug")
    zigbee.start()
    gate = island.serve()
    agent = gate.agent()
    eventually(agent.states, {plug.id("switch"): "off"})
    for topic in ("bridge/state", "Plug/availability"):
        island.devices.publish("zigbee2mqtt/bridge/state", "online", retain=True)
        eventually(agent.states, {plug.id("switch"): "off"})
        island.devices.publish(f"zigbee2mqtt/{topic}", {"state": "offline"}, retain=True)
        eventually(agent.states, {plug.id("switch"): "unavailable"})
        agent.refusal("toggle_device", name="Plug", state="on")

    # The new broker has neither the list nor any availability.
    island.broker.stop()
    eventually(agent.stale)
    island.restart_broker()
    island.devices.publish("zigbee2mqtt/bridge/state", {"state": "online"}, retain=True)
    gate.wait_until_live()
    throughout(agent.states, {plug.id("switch"): "off"}, seconds=0.3)
    island.devices.publish("zigbee2mqtt/Plug", {"state": "ON"})
    eventually(agent.states, {plug.id("switch"): "on"})


def test_one_bad_device_does_not_discard_the_list(island: Island, zigbee: Zigbee2Mqtt) -> None:
    plug = zigbee.join(PLUG, "Plug")
    odd = [
        plug.entry() | {"friendly_name": "Vast", "definition": {"exposes": [{}] * 1_000_000}},
        7,
        plug.entry() | {"ieee_address": "bridge", "friendly_name": "Trick"},
        plug.entry() | {"ieee_address": "0x" + "1" * 16, "friendly_name": "New", "definition": None},
    ]
    island.devices.publish("zigbee2mqtt/bridge/devices", [*odd, plug.entry()], retain=True)
    gate = island.serve()
    assert list(gate.agent().states()) == [plug.id("switch")]
    assert [subject in str(problems(gate)) for subject in ("256 KiB", "Trick", "New")] == [True] * 3
    island.devices.publish("zigbee2mqtt/bridge/devices", "[{", retain=True)
    zigbee.report(plug, state="ON")
    eventually(gate.agent().states, {plug.id("switch"): "on"})
