"""Reads and writes of devices whose literal answer would mislead, in a simulated house."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import Gate, Json
from harness.batches import step, switch
from harness.household import household

WARM: Json = {"attributes": {"temperature": 20}}
ENTITIES: list[tuple[str, str, str, Json]] = [
    ("binary_sensor.bath", "Bath Window", "on", {"device_class": "window"}),
    ("binary_sensor.loft", "Loft Window", "off", {"device_class": "window"}),
    ("binary_sensor.patio", "Patio Door", "on", {"device_class": "door"}),
    ("binary_sensor.motion", "Motion", "on", {"device_class": "motion"}),
    ("binary_sensor.co", "Boiler Alarm", "on", {"device_class": "carbon_monoxide", "area": "Loft"}),
    ("binary_sensor.tank", "Tank", "on", {"device_class": "moisture", "area": "Loft"}),
    ("sensor.cell", "Smoke Alarm Cell", "2", {"device_class": "battery"}),
    ("sensor.remote", "Remote Cell", "80", {"device_class": "battery"}),
    ("switch.aquarium", "Aquarium", "on", {"area": "Study"}),
    ("switch.heater", "Desk Heater", "on", {"area": "Study"}),
    ("cover.garage", "Garage Door", "closing", {"device_class": "garage"}),
    ("lock.side", "Side Door", "open", {"area": "Hall"}),
    ("lock.back", "Back Door", "unavailable", {"area": "Hall"}),
    ("lock.shed", "Shed", "jammed", {}),
    ("lock.safe", "Safe", "locked", {}),
    ("media_player.kitchen", "Kitchen", "playing", {}),
    ("media_player.tv", "TV", "standby", {}),
    ("light.spots", "Spots", "on", {"area": "Kitchen"}),
    ("light.study", "Study", "on", {"area": "Study"}),
    ("climate.pump", "Pump", "off", WARM),
    ("climate.airco", "Airco", "cool", WARM),
    ("humidifier.mist", "Mist", "off", {"attributes": {"humidity": 40}}),
]


@pytest.fixture
def gate(tmp_path: Path) -> Iterator[Gate]:
    entities = [{"entity_id": key, "name": name, "state": state, **rest} for key, name, state, rest in ENTITIES]
    (tmp_path / "house.json").write_text(json.dumps({"entities": entities}))
    gate = household(tmp_path, [], demo={"home": "house.json"})
    with gate.serving():
        yield gate


def test_a_state_is_found_as_people_say_it(gate: Gate) -> None:
    def listed(state: str, **target: Any) -> tuple[list[str], list[str]]:
        page = gate.agent().call("list_devices", state=state, **target)
        return [each["name"] for each in page["devices"]], page["warnings"]

    assert listed("open") == (["Bath Window", "Patio Door", "Garage Door", "Side Door"], [])
    assert listed("open", name="windows")[0] == listed("Open", device_class="window")[0] == ["Bath Window"]
    assert listed("closed") == (["Loft Window"], [])
    assert listed("unlocked") == (
        ["Shed", "Side Door"],
        ['No state is known of "Back Door", which may be "unlocked" too.'],
    )
    assert listed("on", domain=["media_player", "climate"]) == (["Airco", "Kitchen"], [])
    assert listed("off", domain=["media_player", "climate"]) == (["Pump", "TV"], [])
    assert listed("offline") == (["Back Door"], [])
    assert listed("warm", domain="climate") == ([], ['None is "warm". The states here are "cool" and "off".'])
    assert gate.agent().call("list_devices", name="Patio Door")["devices"][0]["on_means"] == "open"


def test_no_danger_passes_for_none(gate: Gate) -> None:
    agent = gate.agent()
    assert agent.find(state="detected") == ["binary_sensor.co", "binary_sensor.motion", "binary_sensor.tank"]
    assert agent.find(device_class="battery", state="low") == ["sensor.cell"]
    targets: list[Json] = [{"device_class": "leak"}, {"domain": "sensor", "device_class": "moisture"}]
    for target in targets:
        (warning,) = agent.call("list_devices", area="Loft", **target)["warnings"]
        assert warning.endswith('"carbon_monoxide" (binary_sensor) and "moisture" (binary_sensor).')


def test_a_class_that_no_switch_has_does_not_mean_them_all(gate: Gate) -> None:
    off: Json = {"area": "Study", "domain": "switch", "state": "off"}
    assert gate.agent().propose("toggle_device", **off, device_class="heater")["targets"] == ["switch.heater"]
    assert len(gate.agent().propose("toggle_device", **off, device_class="outlet")["targets"]) == 2
    for other in ("fan", "tv", "coffee_maker"):
        assert gate.agent().refusal("toggle_device", **off, device_class=other)["code"] == "ambiguous"
    assert gate.agent().refusal("toggle_device", name="Aquarium", state=1)["message"].startswith("state cannot be")


def test_done_names_what_was_left_out(gate: Gate) -> None:
    lock_up: Json = {"area": "Hall", "domain": "lock", "state": "lock"}
    for receipt in (
        gate.write("toggle_device", **lock_up),
        gate.write("run_actions", actions=[switch("Spots", "off"), step("toggle_device", **lock_up)]),
    ):
        assert receipt["status"] == "done"
        assert receipt["message"].startswith("Done, except for Back Door: left out")


def test_a_set_point_that_starts_nothing_says_so(gate: Gate) -> None:
    cases: list[tuple[str, Json, str]] = [
        ("adjust_thermostat", {"name": "Pump", "temperature": 22}, "Pump is off, and a temperature alone"),
        ("adjust_thermostat", {"name": "Pump", "change": 1}, "Pump is off, and a temperature alone"),
        ("adjust_thermostat", {"name": "Airco", "change": 2}, "Airco is in cool mode"),
        ("toggle_device", {"name": "Mist", "humidity": 50}, "Mist is off"),
    ]
    for tool, arguments, words in cases:
        receipt = gate.write(tool, **arguments)
        assert f"\nNote: {words}" in receipt["preview"]
        assert receipt["message"].startswith(f"Done. {words}")

    for receipt in (
        gate.write("adjust_thermostat", name="Pump", temperature=21, mode="heat"),
        gate.write("toggle_device", name="Mist", state="on", humidity=55),
    ):
        assert (receipt["message"], "Note" in receipt["preview"]) == ("Done.", False)


def test_a_thermostat_that_is_started_meanwhile_keeps_its_yes(gate: Gate) -> None:
    warmer: Json = {"name": "Pump", "temperature": 22}
    token = gate.approve(gate.agent().propose("adjust_thermostat", **warmer))
    gate.write("adjust_thermostat", name="Pump", mode="heat")
    receipt = gate.agent().outcome(gate.agent().call("adjust_thermostat", **warmer, confirmation_token=token))
    assert receipt["message"] == "Done."


def test_a_device_named_after_a_room_does_not_pass_for_it(gate: Gate) -> None:
    agent, note = gate.agent(), "Note: This is the media player Kitchen, not the whole room."
    assert agent.propose("toggle_device", name="kitchen", state="off")["preview"] == f"Turn off Kitchen.\n{note}"
    assert agent.propose("toggle_device", name="study", state="off")["preview"] == "Turn off Study."
    assert "give it as area" in agent.refusal("toggle_device", name="kitchen", brightness=30)["message"]

    refusal = agent.refusal("remember", name="the galley", value="Kitchen")
    assert (refusal["code"], "never a room" in refusal["message"]) == ("ambiguous", True)
    assert note in gate.write("remember", name="the galley", value=refusal["candidates"][0]["id"])["preview"]
