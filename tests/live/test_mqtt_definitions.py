"""Definitions that come late, twice, from an unexpected place, or not again."""

from pathlib import Path

import pytest

from harness import House, eventually
from harness.broker import Island, devices_of, gate_for, problems, switch
from harness.zigbee import Zigbee2Mqtt
from test_mqtt_home_assistant import announce
from test_mqtt_zigbee import LOCK, PLUG, outcome


def test_states_just_before_and_after_the_list_are_kept(island: Island) -> None:
    zigbee = Zigbee2Mqtt(island.devices)
    nodes = [zigbee.join(PLUG, f"Plug {number}") for number in range(100)]
    island.devices.handlers.clear()  # no question is answered
    island.devices.publish("zigbee2mqtt/bridge/definitions", "x" * 200_000, retain=True)
    gate = island.serve()
    for node in nodes[:50]:
        zigbee.report(node, state="OFF")
        zigbee.report(node, state="ON")
    island.devices.tell("zigbee2mqtt/bridge/devices", [node.entry() for node in nodes], retain=True)
    for node in nodes[50:]:
        zigbee.report(node, state="ON")
    eventually(gate.agent().states, {node.id("switch"): "on" for node in nodes})
    assert problems(gate) == []


@pytest.mark.parametrize("list_first", [True, False])
def test_no_second_way_to_a_zigbee_device(island: Island, list_first: bool) -> None:
    zigbee = Zigbee2Mqtt(island.devices)
    zigbee.join(LOCK, "Bolt")
    if list_first:
        zigbee.start()
    gate = island.serve()
    island.discover("switch", "lamp", switch("lamp", command_topic="zigbee2mqtt/Bolt/set", payload_on="UNLOCK"))
    eventually(gate.agent().states, {"switch.mqtt_lamp": "unknown"})
    zigbee.start()
    eventually(lambda: "read-only" in gate.log())
    gate.agent().refusal("toggle_device", name="lamp", state="on")


@pytest.mark.parametrize("base", ["zigbee2mqtt", "annex"])
def test_a_discovery_message_stands_in_until_the_list_comes(island: Island, base: str) -> None:
    zigbee = Zigbee2Mqtt(island.devices, base)
    plug = zigbee.join(PLUG, "Plug")
    topics = {"state_topic": f"{base}/Plug", "command_topic": f"{base}/Plug/set"}
    announce(island.devices, plug, "switch", f"{plug.address}_switch_{base}", **topics)
    gate = island.serve()
    assert list(gate.agent().states()) == [f"switch.mqtt_{plug.address}_switch"]
    zigbee.start()
    eventually(gate.agent().states, {plug.id("switch"): "off"})
    assert outcome(gate.write("toggle_device", name="Plug", state="on")) == ("done", True)


def test_base_topics_are_found_unless_some_are_named(island: Island) -> None:
    plugs = []
    for number in range(9):
        zigbee = Zigbee2Mqtt(island.devices, f"floor{number}")
        plugs.append(zigbee.join(PLUG, f"Plug {number}").id("switch"))
        zigbee.start()
    island.devices.publish("other/bridge/devices", [{"name": "x"}], retain=True)
    gate = island.serve()
    assert len(gate.agent().states()) == 7
    assert ["8 base topics" in problem for problem in problems(gate)] == [True] * 2
    assert list(island.serve({"zigbee2mqtt": ["floor3"]}).agent().states()) == [plugs[3]]


def test_only_our_own_ids_are_left_out(island: Island) -> None:
    for key in ("hearthgate_fan", "hearthgate_0123456789ab_pending_approvals"):
        island.discover("switch", key, switch(key))
    assert list(island.serve().agent().states()) == ["switch.mqtt_hearthgate_fan"]


def test_a_setting_with_no_state_topic_is_not_waited_for(island: Island) -> None:
    commands = {"temperature_command_topic": "t/set", "mode_command_topic": "m/set"}
    island.discover("climate", "den", {"name": "Den", "current_temperature_topic": "t/now", **commands})
    gate = island.serve()
    for change in ({"temperature": 21}, {"mode": "heat"}):
        receipt = gate.write("adjust_thermostat", name="Den", **change)
        assert outcome(receipt) == ("unknown", True)
        assert "does not report that setting" in receipt["results"][0]["note"]


def test_a_definition_that_does_not_come_again_is_reported_and_kept(island: Island, house: House) -> None:
    for key in ("kept_pump", "lost_pump"):
        island.discover("switch", key, switch(key))
    gate = island.serve(house=house)
    eventually(lambda: gate.agent().find(name="lost_pump"), ["switch.mqtt_lost_pump"])
    island.restart_broker()
    island.discover("switch", "kept_pump", switch("kept_pump"))
    eventually(lambda: "no longer on the broker" in gate.log())

    def pumps() -> set[str]:
        listed = gate.agent().call("list_devices", limit=50000)["devices"]
        return {device["id"] for device in listed if device["id"].startswith("switch.mqtt_")}

    eventually(pumps, {"switch.mqtt_kept_pump", "switch.mqtt_lost_pump"})


def test_an_echo_is_no_proof_through_home_assistant(house: House, tmp_path: Path) -> None:
    with devices_of(house) as devices:
        zigbee = Zigbee2Mqtt(devices)
        lamp = zigbee.join("9290012573A", "echo_lamp")
        zigbee.start()
        announce(devices, lamp, "light", f"{lamp.address}_light_zigbee2mqtt", schema="json")
        eventually(lambda: house.state("light.echo_lamp") is not None)
        house.expose("light.echo_lamp", True)

        def heard() -> str | None:  # Home Assistant subscribes a moment after it adds the lamp
            devices.publish(f"zigbee2mqtt/{lamp.name}", {"state": "OFF"})
            return house.state("light.echo_lamp")

        eventually(heard, "off")
        gate = gate_for(tmp_path, {"url": house.broker_url}, house)
        with gate.serving():
            gate.wait_until_live()
            eventually(lambda: gate.agent().find(name="echo_lamp"), ["light.echo_lamp"])
            assert outcome(gate.write("toggle_device", name="echo_lamp", state="on")) == ("done", True)
            lamp.manner = "deaf"
            assert outcome(gate.write("toggle_device", name="echo_lamp", state="off")) == ("unknown", True)
        assert [target for target, _ in zigbee.commands] == [lamp.name] * 2
