"""Scripts, groups and levels that the real house does not have, on a stand-in for Home Assistant."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import Gate, Json, eventually
from harness.hub import Hub, entry, stand_in_hub

ALARM = "alarm_control_panel.house"
AREAS = {"light.desk": "den", "light.spot": "den", "light.both": "den", "light.cot": "nursery"}
SCRIPTS: dict[str, list[Json]] = {
    "yard": [{"action": "light.turn_on", "target": {"area_id": "yard"}}],
    "fans": [{"action": "fan.turn_on", "target": {"area_id": "yard"}}],
    "lock_up": [{"action": "lock.lock", "target": {"area_id": "hall"}}],
    "red": [{"action": "light.turn_on", "entity_id": "light.desk", "data": {"color_name": "red"}}],
    "plain": [{"action": "light.turn_on", "entity_id": "light.desk", "data": {"transition": 2}}],
    "pulse": [{"action": f"switch.turn_{it}", "entity_id": "switch.left"} for it in ("on", "off")],
    "close_gates": [{"action": "cover.close_cover", "entity_id": "cover.gates"}],
    "close_all": [{"action": "cover.close_cover", "entity_id": "all"}],
    "arm_and_scene": [{"action": "alarm_control_panel.alarm_arm_away", "entity_id": ALARM}, {"scene": "scene.dusk"}],
    "old_group": [{"or": []}, {"action": "homeassistant.turn_off", "entity_id": "group.lamps"}],
    "old_doors": [{"action": "homeassistant.toggle", "entity_id": "group.doors"}],
    "bypass": [{"action": "alarm_control_panel.alarm_arm_custom_bypass", "entity_id": ALARM}],
    "arm_area": [{"action": "alarm_control_panel.alarm_arm_home", "target": {"area_id": "hall"}}],
    "arm_all": [{"action": "alarm_control_panel.alarm_arm_home", "entity_id": "all"}],
    "arm_twice": [{"action": f"alarm_control_panel.alarm_arm_{it}", "entity_id": ALARM} for it in ("home", "away")],
}
MARKS = {"openings": ["switch.relay", "switch.blind", "cover.garage"], "harmless": ["cover.blind"]}
DUAL: Json = {"supported_features": 3, "hvac_modes": ["heat", "heat_cool"], "target_temp_step": 0.5}


@pytest.fixture
def hub() -> Iterator[Hub]:
    with stand_in_hub() as hub:
        hub.answers["script/config"] = lambda it: {"config": {"sequence": SCRIPTS[it["entity_id"].split(".")[1]]}}
        hub.answers["config/area_registry/list"] = lambda _: [{"area_id": it, "name": it} for it in ("den", "nursery")]
        hub.answers["config/entity_registry/get_entries"] = lambda command: {
            it: entry(it) | {"area_id": AREAS.get(it)} for it in command["entity_ids"]
        }
        for name in SCRIPTS:
            hub.put(f"script.{name}", "off")
        for lamp in ("light.desk", "light.spot", "light.cot"):
            hub.put(lamp, "on", supported_color_modes=["color_temp", "rgb"])
        hub.put("light.strip", "on", supported_color_modes=["rgb"])
        hub.put("light.both", "on", entity_id=["light.desk", "light.cot"])
        hub.put("switch.relay", "off")
        hub.put("light.gate", "off", entity_id=["switch.relay"])
        for relay in ("left", "right", "bolt", "blind"):
            hub.put(f"switch.{relay}", "off")
        hub.put("switch.leaves", "off", entity_id=["switch.left", "switch.right"])
        hub.put("cover.leaves", "closed", supported_features=3, entity_id=["switch.leaves"])
        hub.put("cover.blind", "closed", supported_features=3, entity_id=["switch.blind"])
        hub.put("lock.bolt", "locked", entity_id=["switch.bolt"])
        hub.put("switch.radio", "off", assumed_state=True)
        hub.put("lock.radio", "locked", entity_id=["switch.radio"])
        hub.put("cover.garage", "closed", supported_features=3, device_class="garage")
        hub.put("cover.silent", "unknown", supported_features=3, assumed_state=True)
        hub.put("cover.gates", "closed", supported_features=3, entity_id=["cover.leaves", "cover.silent"])
        hub.put("scene.dusk", "unknown", entity_id=["light.desk"])
        hub.put("group.lamps", "on", entity_id=["light.desk"])
        hub.put("group.doors", "closed", entity_id=["cover.leaves"])
        hub.put(ALARM, "disarmed")
        hub.put("climate.dual", "heat_cool", **DUAL, temperature=20, target_temp_low=19, target_temp_high=25)
        yield hub


@pytest.fixture
def gate(hub: Hub, tmp_path: Path) -> Iterator[Gate]:
    gate = hub.gate(tmp_path, home=MARKS)
    with gate.serving():
        gate.wait_until_live()
        yield gate


def opens(gate: Gate, name: str, state: str = "on") -> bool:
    proposal = gate.agent().propose("toggle_device", name=name if "." in name else f"script.{name}", state=state)
    return bool(gate.asked(proposal)["opening"])


def test_what_lies_behind_a_lock_or_a_gate(gate: Gate) -> None:
    assert opens(gate, "switch.left")
    assert opens(gate, "cover.blind", "open")
    assert opens(gate, "lock.bolt", "unlock")
    assert not opens(gate, "lock.bolt", "lock")
    assert not opens(gate, "cover.leaves", "close")
    assert not opens(gate, "old_group")
    assert opens(gate, "old_doors")


def test_a_marked_garage_is_closed_unasked_only_if_it_is_open(hub: Hub, gate: Gate) -> None:
    assert opens(gate, "cover.garage", "close")
    assert opens(gate, "close_all")
    hub.put("cover.garage", "open", supported_features=3, device_class="garage")
    eventually(lambda: gate.agent().device("cover.garage")["state"], "open")
    assert not opens(gate, "cover.garage", "close")


def test_what_reports_nothing_is_not_done_through_a_wrapper_or_a_group(hub: Hub, gate: Gate) -> None:
    assert gate.write("toggle_device", name="lock.radio", state="lock")["status"] == "unknown"
    hub.answers["call_service"] = lambda _: hub.put("script.close_gates", "off", last_triggered="2030-01-01T00:00Z")
    assert gate.write("toggle_device", name="script.close_gates", state="on")["status"] == "unknown"


def test_undo_goes_through_the_lock_and_not_its_relay(hub: Hub, gate: Gate) -> None:
    def unlock(_: Json) -> None:
        hub.put("switch.bolt", "on")
        hub.put("lock.bolt", "unlocked", entity_id=["switch.bolt"])

    hub.answers["call_service"] = unlock
    assert gate.write("toggle_device", name="lock.bolt", state="unlock")["status"] == "done"
    assert gate.agent().propose("undo_action")["targets"] == ["lock.bolt"]


def test_a_script_for_an_area_s_lights_may_reach_a_relay_that_is_shown_as_one(gate: Gate) -> None:
    assert [opens(gate, it) for it in ("yard", "fans", "lock_up")] == [True, False, False]


@pytest.mark.parametrize("state", ["disarmed", "armed_away", "triggered"])
def test_a_script_weakens_no_alarm_unnoticed(hub: Hub, gate: Gate, state: str) -> None:
    hub.put(ALARM, state)
    eventually(lambda: gate.agent().device(ALARM)["state"], state)
    assert [opens(gate, it) for it in ("arm_area", "arm_all", "arm_twice")] == [state != "disarmed"] * 3
    assert (opens(gate, "arm_and_scene"), opens(gate, "bypass")) == (state == "triggered", True)


@pytest.mark.parametrize("script", ["plain", "red", "lock_up", "pulse"])
def test_a_script_s_receipt_says_what_was_not_checked(hub: Hub, gate: Gate, script: str) -> None:
    hub.answers["call_service"] = lambda _: hub.put(f"script.{script}", "off", last_triggered="2030-01-01T00:00Z")
    receipt = gate.write("toggle_device", name=f"script.{script}", state="on")
    assert (receipt["status"], "cannot be checked" in str(receipt)) == ("done", script != "plain")


def test_a_room_s_group_does_not_take_a_write_next_door(hub: Hub, gate: Gate) -> None:
    hub.put("light.gate", "unavailable")
    eventually(lambda: gate.agent().device("light.gate")["state"], "unavailable")

    def targets(**target: Any) -> list[str]:
        return sorted(gate.agent().propose("toggle_device", state="off", **target)["targets"])

    assert targets(area="den", domain="light") == targets(name="the lights in the den") == ["light.desk", "light.spot"]
    assert "light.both" in targets(name="all lights", domain="light")
    assert targets(name=["light.both", "light.desk"]) == ["light.both"]


def test_a_number_is_no_colour_code(gate: Gate) -> None:
    def preview(color: object) -> str:
        return str(gate.agent().propose("toggle_device", name="light.desk", color=color)["preview"])

    for white in (2700, "2700", "2700K", "warm white"):
        assert "2700 K" in preview(white)
    for orange in ("255 20 0", "255, 20, 0", [255, 20, 0], "(255,20,0)", "rgb(255, 20, 0)", "#ff1400", "FF1400"):
        assert "#ff1400" in preview(orange)
    assert "in green" in preview("008000")
    for color, words in (("bed", "English name"), ("255", "English name"), ("2700", "no shades of white")):
        assert words in gate.agent().refusal("toggle_device", name="light.strip", color=color)["message"]


def test_a_change_moves_the_range_that_a_thermostat_follows(hub: Hub, gate: Gate) -> None:
    assert "between 21 and 27" in gate.agent().propose("adjust_thermostat", change=2)["preview"]
    assert "to 22" in gate.agent().propose("adjust_thermostat", change=2, mode="heat")["preview"]
    moved: Json = {"temperature": 20, "target_temp_low": 20, "target_temp_high": 26}
    hub.answers["call_service"] = lambda _: hub.put("climate.dual", "heat_cool", **DUAL, **moved)
    assert gate.write("adjust_thermostat", change=1)["status"] == "done"
    assert "between 19 and 25" in gate.agent().propose("undo_action")["preview"]


@pytest.mark.parametrize(("wanted", "seen", "status"), [(21.5, 22, "done"), (21, 21.1, "done"), (21, 20.5, "unknown")])
def test_a_step_short_is_no_rounding(hub: Hub, gate: Gate, wanted: float, seen: float, status: str) -> None:
    hub.answers["call_service"] = lambda _: hub.put("climate.dual", "heat", **DUAL, temperature=seen)
    assert gate.write("adjust_thermostat", temperature=wanted)["status"] == status
