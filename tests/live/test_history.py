"""What devices did, from a real recorder."""

import json
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import pytest

from harness import Gate, House, Json, Serve, eventually
from harness.broker import Island, switch

HOUR, DAY = 3600, 86400
DOOR = {"device_class": "door"}
CELSIUS = {"device_class": "temperature", "unit_of_measurement": "°C"}
KWH = {"device_class": "energy", "unit_of_measurement": "kWh"}


def local(at: float) -> str:
    return datetime.fromtimestamp(at, ZoneInfo("Europe/Amsterdam")).isoformat(timespec="seconds")


def history(gate: Gate, name: str, **span: str) -> Json:
    (report,) = gate.agent().call("get_device_history", name=name, **span)["devices"]
    return dict(report)


class Past:
    """Makes entities that have a past. Times are in seconds before `now`, which is a whole hour."""

    def __init__(self, house: House) -> None:
        self.house, self.now, self.made = house, time.time() // HOUR * HOUR, list[str]()

    def entity(self, stem: str, attributes: Json, *states: tuple[Any, ...]) -> str:
        entity = f"{stem}_{secrets.token_hex(3)}"
        rows = [[self.now - ago, str(state), {**attributes, **dict(*more)}] for ago, state, *more in states]
        self.house.call("rig.backdate", entity=entity, states=rows)
        self.made.append(entity)
        return entity

    def at(self, ago: float) -> str:
        return local(self.now - ago)


def run_recorder(house: House, wanted: bool) -> None:
    """It can only be there from Home Assistant's start."""
    if ("recorder" in house.command("get_config")["components"]) != wanted:
        with pytest.MonkeyPatch.context() as patch, house.stopped("--ha-only"):
            patch.setenv("HA_RIG_RECORDER", "1" if wanted else "")


@pytest.fixture
def past(house: House) -> Iterator[Past]:
    run_recorder(house, True)
    past = Past(house)
    yield past
    for entity in past.made:
        house.http.delete(f"/api/states/{entity}")


def test_a_house_without_a_recorder_is_not_an_empty_history(house: House, serve: Serve) -> None:
    run_recorder(house, False)
    error = serve().agent().refusal("get_device_history", name="light.bed_light")
    assert error["code"] == "unsupported"
    assert error["message"].startswith("Could not look.")
    assert "Recorder" in error["message"]


def test_when_a_door_was_last_opened(past: Past, serve: Serve) -> None:
    states = [(2 * DAY, "off"), (9 * HOUR, "on"), (8 * HOUR, "off"), (5 * HOUR, "on"), (5 * HOUR - 90, "off")]
    door = past.entity("binary_sensor.door", DOOR, *states, (3 * HOUR, "unavailable"), (2 * HOUR, "off"))
    shed = past.entity("binary_sensor.shed", DOOR, (9 * DAY, "off"), (6 * DAY, "on"), (6 * DAY - 60, "off"))
    hatch = past.entity("binary_sensor.hatch", DOOR, (9 * DAY, "off"), (50 * HOUR, "on"), (5 * HOUR, "off"))
    gate = serve(home_assistant={"devices": "all"})

    report = history(gate, door)
    assert report["on_means"] == "open"
    # Coming back from `unavailable` is not a closing.
    assert report["changes"] == [{"at": past.at(ago), "to": state} for ago, state in reversed(states[1:])]
    assert {"state": "on", "times": 2, "total": "1h 2m", "last_began": past.at(5 * HOUR)} in report["states"]
    assert report["gaps"] == [{"from": past.at(3 * HOUR), "to": past.at(2 * HOUR), "why": "unavailable"}]

    report = history(gate, shed)
    assert report["change_count"] == 0
    assert report["earlier_changes"][1] == {"at": past.at(6 * DAY), "to": "on"}
    assert history(gate, shed, start="-7d")["change_count"] == 2
    assert history(gate, shed, start="-30d", end="-20d")["nothing_recorded"]

    assert "earlier_changes" not in history(gate, door)
    report = history(gate, hatch)
    assert report["changes"] == [{"at": past.at(5 * HOUR), "to": "off"}]
    assert report["earlier_changes"] == [{"at": past.at(50 * HOUR), "to": "on"}]


def test_how_warm_it_was_overnight(past: Past, serve: Serve) -> None:
    readings = [(20 * HOUR, 20), (10 * HOUR, 16), (4 * HOUR, "unavailable"), (3 * HOUR, 23), (2 * HOUR, 30)]
    sensor = past.entity("sensor.nursery", CELSIUS, *readings)
    rooms = [(ago, "heat", {"current_temperature": now, "temperature": aim}) for ago, now, aim in [
        (20 * HOUR, 21, 21), (10 * HOUR, 19, 17), (6 * HOUR, 17, 17), (HOUR, 22, 21),
    ]]  # fmt: skip
    thermostat = past.entity("climate.landing", {}, *rooms)
    moved = past.entity("sensor.attic", CELSIUS, (20 * HOUR, 68, {"unit_of_measurement": "°F"}), (5 * HOUR, 22))
    gate = serve(home_assistant={"devices": "all"})
    night = {"start": past.at(11 * HOUR), "end": past.at(2 * HOUR)}

    report = history(gate, sensor, **night)
    assert (report["min"], report["max"], report["unit"]) == (16, 23, "°C")
    assert report["mean"] == round((20 + 6 * 16 + 23) / 8, 2)
    assert (report["min_at"], report["gap_total"]) == (past.at(10 * HOUR), "1h")

    report = history(gate, thermostat, **night)
    assert [report["temperature"][key] for key in ("min", "max", "mean")] == [17, 21, round((21 + 76 + 68) / 9, 2)]
    assert report["set_points"][0] == {"from": past.at(10 * HOUR), "value": 17}

    report = history(gate, moved, **night)
    assert (report["min"], report["max"]) == (20, 22)


def test_a_long_span_comes_from_statistics(past: Past, serve: Serve) -> None:
    sensor = past.entity("sensor.cellar", CELSIUS, (5 * HOUR, 14))
    about = {"statistic_id": sensor, "source": "recorder", "name": None, "has_sum": False, "mean_type": 1}
    hours = [
        {"start": datetime.fromtimestamp(past.now - ago * HOUR, UTC).isoformat(), "mean": 10, "min": 9, "max": 11}
        | ({"min": 2} if ago == 1000 else {})
        for ago in range(60 * 24, 5, -1)
    ]
    metadata = {**about, "unit_class": "temperature", "unit_of_measurement": "°C"}
    past.house.command("recorder/import_statistics", metadata=metadata, stats=hours)
    gate = serve(home_assistant={"devices": "all"})

    eventually(lambda: history(gate, sensor, start="-90d").get("min"), 2)
    report = history(gate, sensor, start="-90d")
    assert (report["min_at"], report["max"], round(report["mean"])) == (past.at(1000 * HOUR), 14, 10)
    assert [(gap["to"], gap["why"]) for gap in report["gaps"]] == [(past.at(60 * DAY), "not recorded")]
    assert "hourly statistics" in report["notes"][0]
    # A short span whose single states are gone.
    report = history(gate, sensor, start=past.at(1001 * HOUR + 600), end=past.at(990 * HOUR))
    assert (report["min"], report["mean"], report.get("gaps")) == (2, 10, None)
    assert history(gate, sensor, start=past.at(1000 * HOUR), end=past.at(999 * HOUR))["min"] == 2


def test_what_a_meter_counted_across_its_resets(past: Past, serve: Serve) -> None:
    rising, net = ({**KWH, "state_class": it} for it in ("total_increasing", "total"))
    # It resets, wavers, and counts on through a gap.
    day = [(40, 11.5), (29.99, 0), (20, 6), (19, 5.9), (18, "unavailable"), (10, 11.5), (5.99, 0)]
    daily = past.entity("sensor.daily", rising, *((hours * HOUR, it) for hours, it in day))
    pulses = past.entity("sensor.pulses", {"state_class": "total_increasing"}, (40 * HOUR, 3), (20 * HOUR, 10))
    grid = past.entity("sensor.grid", net, (40 * HOUR, 100), (20 * HOUR, 104), (10 * HOUR, 50))
    cycles = [(40, 8, 50), (25, 9, 50), (20, 1, 20), (10, 3, 20)]
    rows = [(hours * HOUR, it, {"last_reset": past.at(reset * HOUR)}) for hours, it, reset in cycles]
    billed = past.entity("sensor.billed", net, *rows)
    plain = past.entity("sensor.stored", KWH, (40 * HOUR, 3), (20 * HOUR, 10))
    gate = serve(home_assistant={"devices": "all"})

    span = {"start": past.at(30 * HOUR), "end": past.at(6 * HOUR)}
    reports = [history(gate, it, **span) for it in (daily, pulses, grid, billed, plain)]
    assert [it.get("used") for it in reports] == [11.5, 7, -50, 4, None]
    assert "is a meter" in reports[0]["notes"][0]


def test_what_a_meter_counted_from_statistics(past: Past, serve: Serve) -> None:
    """It counts 1 kWh an hour, and stood at 2000 less the hours ago."""
    readings = [(int(9.5 * HOUR), 1990.5), (6 * HOUR, 1994), (3 * HOUR, 1997)]
    meter = past.entity("sensor.mains", {**KWH, "state_class": "total_increasing"}, *readings)
    about = {"statistic_id": meter, "source": "recorder", "name": None, "has_sum": True, "mean_type": 0}
    hours = [{"start": past.at(ago * HOUR), "state": 2001 - ago, "sum": 501 - ago} for ago in range(500, 6, -1)]
    metadata = {**about, "unit_class": "energy", "unit_of_measurement": "kWh"}
    past.house.command("recorder/import_statistics", metadata=metadata, stats=hours)
    gate = serve(home_assistant={"devices": "all"})

    def counted(start: float, end: float) -> list[float | None]:
        report = history(gate, meter, start=past.at(start * HOUR), end=past.at(end * HOUR))
        return [report.get(key) for key in ("used", "first", "last")]

    eventually(lambda: counted(324, 300), [24, 1676, 1700])
    assert counted(400, 300) == [100, 1600, 1700]
    assert counted(500, 499) == [1, 1500, 1501]
    assert counted(300.5, 298)[0] == 2.5
    # Statistics go over into single readings: on the hour, and within one.
    assert counted(100, 2) == [97, 1900, 1997]
    assert counted(20, 2) == [17, 1980, 1997]
    assert counted(10.75, 2)[0] == 7.75


def test_how_long_the_heating_ran(past: Past, serve: Serve) -> None:
    doing = [(20, "idle"), (10, "heating"), (8, "idle"), (6, "heating")]
    rows = [(hours * HOUR, "heat", {"hvac_action": it}) for hours, it in doing]
    boiler = past.entity("climate.boiler", {}, *rows, (5 * HOUR, "off"))
    drying = [(20 * HOUR, "on", {"action": "idle"}), (3 * HOUR, "on", {"action": "drying"})]
    dryer = past.entity("humidifier.cellar", {}, *drying)
    silent = past.entity("climate.stove", {}, (20 * HOUR, "heat"))
    gate = serve(home_assistant={"devices": "all"})
    span = {"start": past.at(12 * HOUR), "end": past.at(2 * HOUR)}

    report = history(gate, boiler, **span)
    assert {it["state"]: it["total"] for it in report["states"]} == {"heat": "7h", "off": "3h"}
    assert {it["state"]: it["total"] for it in report["activity"]} == {"heating": "3h", "idle": "4h", "off": "3h"}
    assert {"state": "heating", "total": "3h", "times": 2, "last_began": past.at(6 * HOUR)} in report["activity"]
    assert [it["total"] for it in history(gate, dryer, **span)["activity"]] == ["9h", "1h"]
    report = history(gate, silent, **span)
    assert "activity" not in report
    assert "not the time that it ran" in report["notes"][0]


def test_a_blind_that_moved_and_stayed_open(past: Past, serve: Serve) -> None:
    moves = [(60, "open", 10), (9.01, "opening", 40), (9, "open", 100), (4, "open", 10)]
    rows = [(hours * HOUR, state, {"current_position": it}) for hours, state, it in moves]
    blind = past.entity("cover.study", {}, *rows)
    slats = past.entity("cover.slats", {}, *((it * HOUR, "open", {"current_tilt_position": it}) for it in (60, 50)))
    lamp = past.entity("light.study", {"supported_color_modes": ["brightness"]}, (60 * HOUR, "on"))
    gate = serve(home_assistant={"devices": "all"})

    newest, opened, oldest = history(gate, blind)["positions"]
    assert (newest, opened["value"], oldest["value"]) == ({"from": past.at(4 * HOUR), "value": 10}, 100, 10)
    report = history(gate, slats)
    assert report["earlier_tilts"][0] == {"from": past.at(50 * HOUR), "value": 50}
    assert "No change" not in str(report)
    assert "brightness" in history(gate, lamp)["notes"][0]


def test_a_change_shows_at_once_and_a_busy_sensor_stays_small(past: Past, serve: Serve) -> None:
    meter = past.entity("sensor.power", {"unit_of_measurement": "W"}, *((ago, ago % 97) for ago in range(4000, 0, -1)))
    with past.house.lamp("History Lamp") as lamp:
        gate = serve(home_assistant={"devices": "all"})
        eventually(
            lambda: gate.agent().call("get_device_history", name=lamp)["complete"] and "states" in history(gate, lamp)
        )
        with ThreadPoolExecutor(4) as pool:
            reads = [pool.submit(history, gate, meter) for _ in range(4)]
            assert gate.write("toggle_device", name=lamp, state="on")["status"] == "done"
        assert history(gate, "history lamp")["changes"][0]["to"] == "on"
    for read in reads:
        assert (read.result()["min"], read.result()["max"]) == (0, 96)
        assert len(json.dumps(read.result())) < 2000


def test_what_could_not_be_looked_up_says_so(past: Past, serve: Serve) -> None:
    lit = past.entity("siren.hall", {}, (HOUR, "on"))
    dark = past.entity("siren.unrecorded", {}, (HOUR, "on"))
    secret = past.entity("text.code", {"mode": "password"}, (HOUR, "hunter2"))
    agent = serve(home_assistant={"devices": "all"}).agent()

    error = agent.refusal("get_device_history", name=dark)
    assert (error["code"], "not to record" in error["message"]) == ("unsupported", True)
    answer = agent.call("get_device_history", domain="siren")
    reports = {report["id"]: report for report in answer["devices"]}
    assert not answer["complete"]
    assert "could_not_look" in reports[dark]
    assert "states" in reports[lit]
    assert "password" in agent.refusal("get_device_history", name=secret)["message"]

    past.house.call("recorder.disable")
    try:
        past.house.http.post(f"/api/states/{lit}", json={"state": "off"})
        eventually(lambda: agent.device(lit)["state"], "off")
        (report,) = agent.call("get_device_history", name=lit)["devices"]
        assert "may be missing" in report["notes"][0]
        assert report["changes"][0]["to"] == "off"
    finally:
        past.house.call("recorder.enable")

    with past.house.user("system-users") as token:
        plain = serve(home_assistant={"devices": "all"}, env={"HA_TOKEN": token})
        assert "states" in history(plain, lit)
        assert "may be set not to record" in history(plain, dark)["notes"][0]


def test_history_keeps_to_the_scope_and_its_limits(past: Past, serve: Serve) -> None:
    hidden = past.entity("lock.safe", {}, (HOUR, "unlocked"))
    gate = serve(agents=[{"name": "granted", "scopes": ["home:read"], "grants": [hidden]}])
    agent = gate.agent()

    assert gate.agent("granted").call("get_device_history", name=hidden)["devices"][0]["id"] == hidden
    absent = hidden[:-1] + "x"
    errors = [json.dumps(agent.refusal("get_device_history", name=name)) for name in (hidden, absent)]
    assert errors[0].replace(hidden, absent) == errors[1]
    for span, cause in [
        ({"start": "-401d"}, "400 days"),
        ({"start": "tomorrow"}, "in the past"),
        ({"start": "-1h", "end": "-2h"}, "after start"),
        ({"start": "a while"}, "such as"),
    ]:
        assert cause in agent.refusal("get_device_history", name="light.bed_light", **span)["message"]
    many = agent.refusal("get_device_history", domain=["light", "cover", "media_player"])
    assert "at most 10" in many["message"]


def test_a_hub_that_is_down_and_a_device_outside_it(serve: Serve, island: Island) -> None:
    down = serve(live=False, env={"HA_TOKEN": "wrong"}).agent()
    assert down.refusal("get_device_history", name="light.bed_light")["code"] == "source_unavailable"

    island.discover("switch", "pump", switch("pump"))
    agent = island.serve().agent()
    eventually(lambda: len(agent.find(domain="switch")), 1)
    error = agent.refusal("get_device_history", domain="switch")
    assert (error["code"], "not in Home Assistant" in error["message"]) == ("unsupported", True)


def test_the_demo_house_has_a_past(tmp_path: Path) -> None:
    gate = Gate(tmp_path)
    people = {"agents": [{"name": "family", "scopes": ["home"]}], "approvers": [{"name": "parent"}]}
    gate.configure({"state_dir": "state", "demo": {}, **people})
    with gate.serving():
        night = history(gate, "Thermostat", start="22:00", end="07:00")["temperature"]
        assert 15 < night["min"] < night["mean"] < night["max"] < 24
        before = history(gate, "Front Door", start="-3d")["change_count"]
        gate.write("toggle_device", name="Front Door", state="unlock")
        report = history(gate, "Front Door", start="-3d")
        assert report["changes"][0]["to"] == "unlocked"
        assert report["change_count"] >= before >= 10
        for start in ("-3d", "-30h", "yesterday 22:00"):
            assert history(gate, "Front Door", start=start, end="today")["changes"][0] == report["changes"][0]
