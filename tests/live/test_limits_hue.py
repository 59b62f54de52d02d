"""The limits on a Hue bridge: what it may hold and send, how many there are, and how long it is waited for."""

import json
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import UUID

import pytest

from harness import Gate, Json, eventually
from harness.caps import KIB, MIB, padded, within
from harness.clock import MINUTE, SlowClock
from harness.hue import FakeBridge, fake_bridge, hue, without_home_assistant


@pytest.fixture
def bridge(request: pytest.FixtureRequest) -> Iterator[FakeBridge]:
    with fake_bridge(getattr(request, "param", 0)) as bridge:
        yield bridge


@pytest.fixture
def gate(tmp_path: Path, bridge: FakeBridge) -> Iterator[Gate]:
    gate = without_home_assistant(tmp_path)
    with gate.serving():
        assert bridge.pair(gate)["connected"]
        yield gate


def summary(gate: Gate) -> str:
    return str(hue(gate, "list")["bridges"])


def scene(number: int, room: Json, name: str = "") -> Json:
    metadata, group = {"name": name or f"Mood {number}"}, {"rid": room["id"], "rtype": "room"}
    return {"id": str(UUID(int=number)), "type": "scene", "metadata": metadata, "group": group, "actions": []}


def scenes(gate: Gate) -> int:
    """Beyond the two that the fake begins with."""
    return int(gate.agent().call("list_devices", domain="scene", limit=1)["total"]) - 2


def test_the_number_of_resources(gate: Gate, bridge: FakeBridge) -> None:
    room = bridge.resource("Snug", "room")
    free = 5000 - sum(it["type"] not in ("button", "bridge", "bridge_home") for it in bridge.look("resources"))
    with within(gate, mebibytes=48, seconds=20):
        bridge.do("hold", [scene(number, room) for number in range(free)])
        bridge.do("hang_up")
        eventually(lambda: scenes(gate), free, seconds=60)
        assert "skipped" not in summary(gate)
        bridge.do("hold", [scene(number, room) for number in range(30_000)])
        bridge.do("hang_up")
        eventually(lambda: "more than 5000 resources" in summary(gate), seconds=60)
        assert scenes(gate) == free
        assert gate.write("toggle_device", name="Globe", state="on")["status"] == "done"


def test_the_size_of_all_resources(gate: Gate, bridge: FakeBridge) -> None:
    room = bridge.resource("Snug", "room")
    with within(gate, mebibytes=48, seconds=15):
        bridge.do("hold", [scene(number, room, "x" * (100 * KIB)) for number in range(150)])
        bridge.do("hang_up")
        eventually(lambda: "4 MiB" in summary(gate), seconds=60)
        assert scenes(gate) == 4 * MIB // (100 * KIB)


def test_the_size_of_the_list(gate: Gate, bridge: FakeBridge) -> None:
    with within(gate, mebibytes=3 * 16, seconds=15):
        for number, size in enumerate((16 * MIB + 1, 64 * MIB), 1):
            bridge.do("pad", size)
            bridge.do("hang_up")
            eventually(lambda: "16384 KiB" in summary(gate), seconds=60)
            assert gate.agent().stale()
            bridge.do("pad", 16 * MIB)
            bridge.do("hold", [scene(number, bridge.resource("Snug", "room"))])
            eventually(lambda: scenes(gate), number, seconds=60)
            gate.wait_until_live()


def test_the_size_of_an_event_and_of_a_resource(gate: Gate, bridge: FakeBridge) -> None:
    room = bridge.resource("Snug", "room")

    def tell(number: int, resource: int, message: int = 0) -> None:
        line = f'data: [{{"type": "add", "data": [{padded(resource, **scene(number, room))}]}}]'
        bridge.do("say", line.ljust(message - 2) + "\n\n")

    with within(gate, mebibytes=16, seconds=10):
        tell(1, 128 * KIB)
        tell(2, KIB, MIB)
        eventually(lambda: scenes(gate), 2)
        tell(3, 128 * KIB + 1)
        eventually(lambda: "larger than 128 KiB" in summary(gate))
        assert scenes(gate) <= 2
        tell(4, KIB, 40 * MIB)
        eventually(lambda: "larger than 1 MiB" in summary(gate))
        assert not gate.agent().stale()


def test_the_number_of_bridges(gate: Gate, bridge: FakeBridge) -> None:
    with within(gate, mebibytes=16, seconds=10):
        for number in range(2, 10):
            bridge.do("new_id")
            bridge.do("press")
            paired = gate.run("hue", "pair", bridge.address)
            assert (paired.returncode == 0) == (number <= 6), paired
            assert number <= 6 or "6 bridges" in json.loads(paired.stdout)["error"]["message"]
    assert len(bridge.look("keys")) == len(hue(gate, "list")["bridges"]) == 6


@pytest.mark.parametrize("bridge", [50], indirect=True)
def test_commands_that_wait_for_their_turn(gate: Gate, bridge: FakeBridge) -> None:
    lamps = [f"Cell {room}" for room in range(32)]
    with within(gate, mebibytes=16, seconds=15):
        results = gate.write("toggle_device", name=lamps, state="on")["results"]
    ends = Counter((it["status"], it["sent"]) for it in results)
    assert ends["failed", False] > 0
    assert 4 <= len(bridge.look("puts")) <= 4 + 70
    assert "too many" not in bridge.look("seen")


def test_the_wait_for_the_button(tmp_path: Path, bridge: FakeBridge) -> None:
    """The command runs on the server's clock too."""
    clock = SlowClock(gate := without_home_assistant(tmp_path), rate=1)

    def tries() -> int:
        return int(bridge.look("seen").get("before the button", 0))

    with gate.serving(), within(gate, mebibytes=16, seconds=10), ThreadPoolExecutor(1) as pool:
        pairing = pool.submit(gate.run, "hue", "pair", bridge.address)
        eventually(tries, 1)
        clock.skip(48)
        eventually(lambda: tries() >= 3)
        clock.skip(10)
        eventually(pairing.done)
    assert "button has not been pressed" in pairing.result().stdout


def test_the_life_of_an_event_stream_and_a_silent_bridge(tmp_path: Path, bridge: FakeBridge) -> None:
    gate = without_home_assistant(tmp_path)
    clock = SlowClock(gate)
    bridge.pair(gate)
    with gate.serving(), within(gate, mebibytes=16, seconds=10):
        gate.wait_until_live()
        bridge.do("mute")
        bridge.change("Globe", on={"on": True})
        clock.lasts(5 * MINUTE, lambda: gate.agent().device("Globe")["state"] == "off")

        bridge.do("freeze")
        asked = bridge.look("seen")
        clock.lasts(10, lambda: bridge.look("seen") == asked)
        clock.lasts(5, lambda: not gate.agent().stale())
