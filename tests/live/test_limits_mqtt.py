"""The limits on what waits in memory for a Zigbee2MQTT list, on questions to devices, and on problems."""

import json
import time
from collections.abc import Iterable

import pytest

from harness import Gate, eventually
from harness.broker import Island, gate_for, problems
from harness.caps import KIB, MIB, padded, within
from harness.clock import MINUTE, SlowClock
from harness.line import line_to
from harness.zigbee import Node, Zigbee2Mqtt

PING = b"\xc0\x00"
STATE = {"type": "binary", "name": "state", "property": "state", "access": 7, "value_on": "ON", "value_off": "OFF"}
PLUG = {"exposes": [{"type": "switch", "features": [STATE]}]}


def plugs(numbers: Iterable[int]) -> list[Node]:
    return [Node(f"0x{number:016x}", f"{number:05}", PLUG) for number in numbers]


def catch_up(island: Island, gate: Gate, name: str) -> None:
    """Returns once it has read all that was published before."""
    island.discover("sensor", name, {"name": name, "state_topic": name, "dev_cla": "temperature"})
    eventually(lambda: gate.agent().find(name=f"sensor.mqtt_{name}"), [f"sensor.mqtt_{name}"], seconds=60)


def on_after_listing(island: Island, gate: Gate, nodes: list[Node]) -> list[str]:
    island.devices.publish("zigbee2mqtt/bridge/devices", [node.entry() for node in nodes])
    catch_up(island, gate, "listed")
    states = gate.agent().states()
    return [node.name for node in nodes if states[node.id("switch")] == "on"]


@pytest.mark.parametrize(("size", "sent", "kept"), [(40, 5000, 1000), (32 * KIB, 1500, 16)], ids=["count", "bytes"])
def test_states_that_come_before_their_list(island: Island, size: int, sent: int, kept: int) -> None:
    gate = island.serve()
    with within(gate, mebibytes=24, seconds=15):
        for number in range(sent):
            topic = f"zigbee2mqtt/{number:05}"
            told = island.devices.tell(topic, padded(size - len(topic), state="ON"))
            if number % 500 == 499:  # the broker drops what a client is too far behind on
                told.wait_for_publish(30)
                catch_up(island, gate, f"after{number}")
        nodes = plugs([0, sent - kept - 1, sent - kept, sent - 1])
        assert on_after_listing(island, gate, nodes) == [node.name for node in nodes[2:]]


def slowly_served(island: Island, url: str = "") -> SlowClock:
    clock = SlowClock(gate_for(island.folder, {"url": url or island.broker.url}), rate=0.5)
    island.running.enter_context(clock.gate.serving())
    clock.gate.wait_until_live()
    return clock


def test_the_age_of_such_a_state(island: Island) -> None:
    clock = slowly_served(island)
    with within(clock.gate, mebibytes=16, seconds=10):
        for number, seconds in enumerate((6, MINUTE - 5)):
            island.devices.publish(f"zigbee2mqtt/{number:05}", {"state": "ON"})
            catch_up(island, clock.gate, f"after{number}")
            clock.skip(seconds)
        assert on_after_listing(island, clock.gate, plugs([0, 1])) == ["00001"]


def test_discovery_messages_for_devices_in_no_list(island: Island) -> None:
    gate = island.serve()
    with within(gate, mebibytes=24, seconds=15):
        for node in plugs(range(400)):
            topic, device = f"homeassistant/switch/{node.address}/config", {"ids": [f"zigbee2mqtt_{node.address}"]}
            topics = {"stat_t": f"zigbee2mqtt/{node.name}", "cmd_t": f"zigbee2mqtt/{node.name}/set"}
            # Each counts with its topic and 64 bytes more.
            island.devices.publish(topic, padded(128 * KIB - len(topic) - 64, dev=device, name=node.name, **topics))
        catch_up(island, gate, "last")
    assert len(gate.agent().find(domain="switch")) == 8 * MIB // (128 * KIB)
    assert "the limit is 8 MiB" in gate.log()


def test_the_size_of_a_list(island: Island) -> None:
    gate = island.serve()
    with within(gate, mebibytes=3 * 8, seconds=15):
        for number, size in enumerate((8 * MIB - KIB, 8 * MIB + 1, 64 * MIB)):
            listed = json.dumps([node.entry() for node in plugs([number])])
            island.devices.publish("zigbee2mqtt/bridge/devices", listed.ljust(size))
            catch_up(island, gate, f"after{number}")
            assert gate.agent().find(domain="switch") == [plugs([0])[0].id("switch")]
    assert "The limit is 8192 KiB" in gate.log()


def test_members_of_a_group_that_are_asked(island: Island) -> None:
    zigbee = Zigbee2Mqtt(island.devices)
    zigbee.nodes = plugs(range(200))
    for count in (16, 17, 200):
        zigbee.group(f"Group {count}", zigbee.nodes[:count], [])
    zigbee.start()
    gate = island.serve()
    with within(gate, mebibytes=16, seconds=10):
        receipts = [gate.write("toggle_device", name=f"Group {count}", state="on") for count in (16, 17, 200)]
    ends = [(it["status"], it["results"][0]["sent"]) for it in receipts]
    assert ends == [("done", True), ("unknown", True), ("unknown", True)]


def test_the_rate_of_questions_to_silent_devices(island: Island) -> None:
    island.devices.publish("zigbee2mqtt/bridge/devices", [node.entry() for node in plugs(range(1000))], retain=True)
    began = time.monotonic()
    gate = island.serve()

    def asked() -> int:
        return sum(it.topic.endswith("/get") for it in island.devices.heard)

    with within(gate, mebibytes=32, seconds=10):
        eventually(lambda: asked() > 10)
    assert asked() <= 1 + 5 * (time.monotonic() - began)


def test_a_broker_that_hangs(island: Island) -> None:
    with line_to(island.broker.port) as line:
        clock = slowly_served(island, f"mqtt://127.0.0.1:{line.port}")
        with within(clock.gate, mebibytes=8, seconds=5):
            line.trap(PING, reply=False)
            clock.skip(30)
            assert line.sprung.wait(15)
            clock.lasts(30, lambda: not clock.gate.agent().stale(), margin=4)


def test_the_fuel_of_a_template(island: Island) -> None:
    """A turn of the loop takes three steps, and its item a part of a unit."""
    for turns in (1300, 1700, 10**9):
        template = f"{{% for it in range({turns}) %}}{{% endfor %}}1"
        config = {"name": str(turns), "stat_t": "fuel", "dev_cla": "temperature", "val_tpl": template}
        island.discover("sensor", str(turns), config)
    gate = island.serve()
    with within(gate, mebibytes=8, seconds=3):
        island.devices.publish("fuel", "1")
        eventually(lambda: gate.agent().states()["sensor.mqtt_1300"], "1")
    assert [gate.agent().states()[f"sensor.mqtt_{turns}"] for turns in (1700, 10**9)] == ["unknown"] * 2


def test_problems_that_are_listed(island: Island) -> None:
    gate = island.serve()
    with within(gate, mebibytes=8, seconds=10):
        for first, last, listed in [(0, 100, 100), (100, 900, 100 + 1)]:
            for number in range(first, last):
                island.devices.tell(f"homeassistant/sensor/broken{number}/config", "{", retain=True)
            catch_up(island, gate, f"after{last}")
            assert len(problems(gate)) == listed
    assert gate.log().count("not valid JSON") == 100
