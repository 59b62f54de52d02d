"""Reading and changing the fake Hue bridge's house, with no Home Assistant."""

import json
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness import Gate, Json, eventually, throughout
from harness.hue import FakeBridge, fake_bridge, hue, without_home_assistant

many_rooms = pytest.mark.parametrize("bridge", [9], indirect=True)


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


def shown(gate: Gate) -> dict[str, tuple[str | None, str]]:
    devices = gate.agent().call("list_devices", limit=500)["devices"]
    return {device["name"]: (device.get("area"), device["state"]) for device in devices}


def state(gate: Gate, name: str) -> str:
    return shown(gate).get(name, (None, "absent"))[1]


def outcome(receipt: Json) -> tuple[str, bool]:
    (result,) = receipt["results"]
    return receipt["status"], result["sent"]


def problems(gate: Gate) -> str:
    return " ".join(hue(gate, "list")["bridges"][0]["problems"])


def test_rooms_lights_sensors_and_scenes_are_devices(gate: Gate) -> None:
    # Batteries, tamper switches and light levels are there too, but need a grant.
    assert shown(gate) == {
        "Globe": ("Snug", "off"),
        "Sconce": ("Snug", "off"),
        "Snug": ("Snug", "off"),
        "Snug Relax": ("Snug", "unknown"),
        "Snug Natural light": ("Snug", "unknown"),
        "Fairy Lights": ("Larder", "off"),
        "Larder": ("Larder", "off"),
        "Larder Sensor Motion": ("Larder", "off"),
        "Larder Sensor Temperature": ("Larder", "18.4"),
        "Larder Door Opening": ("Larder", "off"),
        "Evening": (None, "off"),
    }
    assert problems(gate) == ""


def test_the_mirror_follows_the_event_stream(gate: Gate, bridge: FakeBridge) -> None:
    globe = gate.agent().device("Globe")["id"]
    new = {**bridge.resource("Relax", "scene"), "id": str(uuid.uuid4()), "metadata": {"name": "Read"}}
    bridge.change("Globe", on={"on": True}, dimming={"brightness": 40.2})
    bridge.change("Globe", "device", metadata={"name": "Orb"})
    bridge.change("Larder Sensor", "motion", motion={"motion_report": {"motion": True}})
    bridge.change("Larder Sensor", "temperature", enabled=False)
    bridge.change("Larder Door", "contact", contact_report={"state": "no_contact"})
    bridge.change("Snug", "room", metadata={"name": "Den"})
    bridge.do("delete", bridge.resource("Fairy Lights")["id"])
    bridge.do("add", new)

    eventually(lambda: state(gate, "Den Read"), "unknown")
    orb = gate.agent().device("Orb")
    assert (orb["id"], orb["area"], orb["state"], orb["brightness"], orb["kelvin"]) == (globe, "Den", "on", 40, 2732)
    names = ("Den", "Larder Sensor Motion", "Larder Sensor Temperature", "Larder Door Opening", "Fairy Lights")
    assert [state(gate, name) for name in names] == ["on", "on", "unknown", "on", "absent"]


def test_a_sensor_last_changed_when_the_bridge_says(gate: Gate, bridge: FakeBridge) -> None:
    def changed(name: str = "Larder Door Opening") -> datetime:
        return datetime.fromisoformat(gate.agent().device(name)["last_changed"])

    assert changed() == changed("Larder Sensor Motion") == datetime(2026, 1, 1, 8, tzinfo=UTC)
    # It was opened and closed unseen.
    bridge.change("Larder Door", "contact", contact_report={"changed": "2026-02-01T09:00:00.000Z"})
    eventually(changed, datetime(2026, 2, 1, 9, tzinfo=UTC))
    # A change without a time, or with one that is yet to come, is dated when it is seen.
    start = datetime.now(UTC).replace(microsecond=0)
    for report, shows in [
        ({"state": "no_contact"}, "on"),
        ({"state": "contact", "changed": "2999-01-01T00:00Z"}, "off"),
    ]:
        bridge.change("Larder Door", "contact", contact_report=report)
        eventually(lambda: state(gate, "Larder Door Opening"), shows)
        assert start <= changed() <= datetime.now(UTC)


def test_each_write_is_sent_once_and_observed(gate: Gate, bridge: FakeBridge) -> None:
    on = {"on": {"on": True}}
    writes: list[tuple[str, Json, Json]] = [
        (
            "Globe",
            {"brightness": 30, "color": "blue"},
            {"dimming": {"brightness": 30}, "color": {"xy": {"x": 0.15, "y": 0.06}}},
        ),
        ("Snug", {"kelvin": 4000}, {"color_temperature": {"mirek": 250}}),
        ("Sconce", {}, {}),  # already on, so the bridge sends no event
    ]
    for name, levels, body in writes:
        before = len(bridge.look("puts"))
        assert outcome(gate.write("toggle_device", name=name, state="on", **levels)) == ("done", True)
        assert [json.loads(put["body"]) for put in bridge.look("puts")[before:]] == [on | body]

    agent = gate.agent()
    assert agent.refusal("toggle_device", name="Sconce", state="on", kelvin=2000)["code"] == "out_of_range"
    assert agent.refusal("toggle_device", name="Fairy Lights", state="on", brightness=5)["code"] == "unsupported"

    for scene in ("Relax", "Natural light", "Natural light"):
        assert outcome(gate.write("set_scene", name=scene)) == ("done", True)
    assert agent.device("Snug")["brightness"] == 56
    assert outcome(gate.write("toggle_device", name="Evening", state="off")) == ("done", True)
    assert (bridge.is_on("Globe"), bridge.is_on("Sconce")) == (False, True)


def test_an_unreachable_light_is_unavailable_and_never_done(gate: Gate, bridge: FakeBridge) -> None:
    bridge.change("Sconce", "zigbee_connectivity", status="connectivity_issue")
    eventually(lambda: state(gate, "Sconce"), "unavailable")
    assert gate.agent().refusal("toggle_device", name="Sconce", state="on")["code"] == "unavailable"
    assert outcome(gate.write("toggle_device", name="Snug", state="on")) == ("unknown", True)
    assert outcome(gate.write("set_scene", name="Relax")) == ("unknown", True)

    # The bridge answers 207 with a doubt, and reports the light as on all the same.
    bridge.do("doubt", bridge.resource("Fairy Lights")["id"])
    receipt = gate.write("toggle_device", name="Fairy Lights", state="on")
    assert outcome(receipt) == ("unknown", True)
    assert "may not have effect" in receipt["results"][0]["note"]
    assert bridge.is_on("Fairy Lights")


def test_a_command_that_goes_wrong_is_not_sent_again(gate: Gate, bridge: FakeBridge) -> None:
    faults = [(429, "failed"), (400, "failed"), (503, "unknown"), (200, "unknown"), ("ignore", "unknown")]
    # The last is carried out, and only its answer is lost.
    for count, (fault, status) in enumerate([*faults, ("hang_up", "done")], 1):
        bridge.do("fail", fault)
        assert outcome(gate.write("toggle_device", name="Globe", state="on")) == (status, True), fault
        assert len(bridge.look("puts")) == count


@many_rooms
def test_all_lights_at_once_stay_within_the_rate_limits(gate: Gate, bridge: FakeBridge) -> None:
    receipt = gate.write("toggle_device", domain="light", state="on")
    assert receipt["status"] == "done", receipt
    resources = {each["id"]: each for each in bridge.look("resources")}
    assert [each["on"]["on"] for each in resources.values() if each["type"] == "light"] == [True] * 30
    # Four rooms of three lamps go as rooms, and the other lamps one by one.
    ids = [put["id"] for put in bridge.look("puts")]
    assert len(ids) == len(set(ids))
    assert Counter(resources[id_]["type"] for id_ in ids) == {"grouped_light": 4, "light": 18}
    assert "too many" not in bridge.look("seen")


@many_rooms
def test_commands_that_wait_their_turn_end_with_the_connection(gate: Gate, bridge: FakeBridge) -> None:
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(gate.write, "toggle_device", domain="light", state="on")
        eventually(lambda: len(bridge.look("puts")) > 0)
        bridge.do("hang_up")
        results = writing.result()["results"]
    assert not all(result["sent"] for result in results)
    gate.wait_until_live()
    sent = len(bridge.look("puts"))
    assert sent < 22
    throughout(lambda: len(bridge.look("puts")), sent, seconds=1.5)


def test_a_dead_bridge_is_noticed_and_the_gap_is_made_good(gate: Gate, bridge: FakeBridge) -> None:
    bridge.do("freeze")
    bridge.change("Globe", on={"on": True})
    eventually(gate.agent().stale, seconds=40)
    assert gate.agent().refusal("toggle_device", name="Sconce", state="on")["code"] == "source_unavailable"
    bridge.do("thaw")
    gate.wait_until_live()
    assert state(gate, "Globe") == "on"
    assert bridge.look("puts") == []


def test_a_write_renews_a_stream_that_has_fallen_silent(gate: Gate, bridge: FakeBridge) -> None:
    bridge.do("mute")
    assert outcome(gate.write("toggle_device", name="Globe", state="on")) == ("done", True)
    bridge.change("Sconce", on={"on": True})
    eventually(lambda: state(gate, "Sconce"), "on")


def test_what_cannot_be_read_is_skipped_and_reported(gate: Gate, bridge: FakeBridge) -> None:
    wrong = [{"type": "update", "data": [{**bridge.resource("Sconce"), "on": {"on": "yes"}}]}]
    for number, (said, problem) in enumerate(
        [
            ("data: [{\n\n", "not a JSON list"),
            (f"data: {json.dumps(wrong)}\n\n", "is malformed"),
            ("data: \xff\xfe\n\n", "not a server-sent event"),
            ("data: " + "x" * (8 << 20), "larger than 1 MiB"),
        ]
    ):
        bridge.do("say", said)
        bridge.change("Larder Sensor", "temperature", temperature={"temperature_report": {"temperature": number}})
        eventually(lambda: state(gate, "Larder Sensor Temperature"), str(number))
        assert problem in problems(gate)
        assert state(gate, "Sconce") == "off"
        assert not gate.agent().stale()

    bridge.do("add", {"id": str(uuid.uuid4()), "type": "light", "on": 1})
    bridge.do("add", {"id": str(uuid.uuid4()), "type": "device", "metadata": {"name": "x" * 200_000}})
    bridge.do("add", {"id": "of the future", "type": "hologram"})
    checks = json.loads(gate.run("doctor", "--probe").stdout)["checks"]
    warned = [check["detail"] for check in checks if (check["check"], check["status"]) == ("Hue bridge 1", "warning")]
    assert [("is malformed" in detail, "larger than 128 KiB" in detail) for detail in warned][:2] == [
        (True, False),
        (False, True),
    ]
    assert outcome(gate.write("toggle_device", name="Globe", state="on")) == ("done", True)
