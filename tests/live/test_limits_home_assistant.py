"""The limits on history and on waiting for Home Assistant, from a stand-in that sends much or nothing."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

from harness import Gate, Json, eventually, throughout
from harness.caps import within
from harness.clock import DAY, HOUR, MINUTE, SlowClock
from harness.hub import Hub, stand_in_hub

HISTORY = "history/history_during_period"


@pytest.fixture
def hub() -> Iterator[Hub]:
    with stand_in_hub() as hub:
        hub.put("sensor.meter", "1", unit_of_measurement="W")
        hub.put("binary_sensor.door", "off")
        hub.put("cover.blind", "open", supported_features=3)
        hub.put("script.evening", "off")
        yield hub


@pytest.fixture
def clock(hub: Hub, tmp_path: Path) -> SlowClock:
    return SlowClock(hub.gate(tmp_path))


@pytest.fixture
def gate(clock: SlowClock) -> Iterator[Gate]:
    with clock.gate.serving(), within(clock.gate, mebibytes=16, seconds=10):
        clock.gate.wait_until_live()
        yield clock.gate


def span_of(command: Json) -> tuple[float, float]:
    start, end = (datetime.fromisoformat(command[it]).timestamp() for it in ("start_time", "end_time"))
    return start, end


@pytest.mark.parametrize(("quiet", "hours"), [(0, 27), (0, 400 * 24 - 1), (30, 480)])
def test_states_read_for_one_device(hub: Hub, tmp_path: Path, quiet: int, hours: int) -> None:
    """It changed once a second, 97,200 times in 27 hours, until it fell quiet so many hours ago."""
    sent, last = list[int](), time.time() - quiet * HOUR

    def states(command: Json) -> Json:
        start, end = span_of(command)
        sent.append(len(times := range(int(start) + 1, int(min(end, last)))))
        return {"sensor.meter": [{"s": "0", "lu": start}, *({"s": str(at % 97), "lu": at} for at in times)]}

    hub.answers[HISTORY], gate = states, hub.gate(tmp_path)
    with gate.serving():
        gate.wait_until_live()
        with within(gate, mebibytes=48, seconds=15):
            (report,) = gate.agent().call("get_device_history", name="meter", start=f"-{hours}h")["devices"]
    assert (report["min"], report["max"], len(report["points"])) == (0, 96, 12)
    assert ("too often" in str(report)) == (hours > 27)
    assert 97_000 < sum(sent) < 200_000


@pytest.mark.parametrize(("days", "is_found"), [(90, True), (92, False), (3000, False)])
def test_how_far_back_a_last_change_is_looked_for(hub: Hub, gate: Gate, days: int, is_found: bool) -> None:
    closed = time.time() - days * DAY

    def states(command: Json) -> Json:
        start, end = span_of(command)
        rows = [{"s": "on" if start < closed else "off", "lu": start}]
        return {"binary_sensor.door": rows + [{"s": "off", "lu": closed}] * (start < closed < end)}

    hub.answers[HISTORY] = states
    (report,) = gate.agent().call("get_device_history", name="door")["devices"]
    assert bool(report.get("earlier_changes")) == is_found


@pytest.mark.parametrize(("agent", "seconds"), [("family", 20), ("voice", 3)])
def test_reads_of_history_at_one_time_and_their_time(
    hub: Hub, gate: Gate, clock: SlowClock, agent: str, seconds: int
) -> None:
    hub.ignored.add(HISTORY)
    with ThreadPoolExecutor(20) as pool:
        reads = [pool.submit(gate.agent(agent).refusal, "get_device_history", name="door") for _ in range(20)]
        eventually(lambda: hub.heard[HISTORY], 2)
        throughout(lambda: (hub.heard[HISTORY], gate.agent().stale()), (2, False), seconds=0.3)
        clock.lasts(seconds, lambda: not all(it.done() for it in reads))
    assert {it.result()["code"] for it in reads} == {"source_unavailable"}


@pytest.mark.parametrize(("device", "state"), [("cover.blind", "close"), ("script.evening", "on")])
def test_the_wait_for_a_device_that_moves_or_a_script(
    hub: Hub, gate: Gate, clock: SlowClock, device: str, state: str
) -> None:
    agent = gate.agent()
    proposal = agent.propose("toggle_device", name=device, state=state)
    token = gate.approve(proposal)
    hub.ignored |= {"call_service"} if "script" in device else set()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(agent.call, "toggle_device", name=device, state=state, confirmation_token=token)
        eventually(lambda: hub.heard["call_service"], 1)
        hub.put("cover.blind", "closing", supported_features=3)
        eventually(lambda: agent.device("cover.blind")["state"], "closing")
        clock.lasts(3 * MINUTE, lambda: agent.status(proposal) == "running")
    assert (agent.status(proposal), hub.heard["call_service"]) == ("unknown", 1)


def test_a_ping_that_gets_no_answer(hub: Hub, gate: Gate, clock: SlowClock) -> None:
    hub.ignored.add("ping")
    clock.skip(5)
    eventually(lambda: hub.heard["ping"], 1)
    clock.lasts(15, lambda: not gate.agent().stale())


def test_the_pause_between_looks_at_exposure(hub: Hub, gate: Gate, clock: SlowClock) -> None:
    command, may_answer = "homeassistant/expose_entity/list", threading.Event()
    hub.answers[command] = lambda _: may_answer.wait(60) and {"exposed_entities": {}}
    first = hub.heard[command]
    clock.lasts(5, lambda: hub.heard[command] == first)
    clock.skip(8)
    may_answer.set()
    throughout(gate.agent().stale, False, seconds=0.5)  # until it has the slow answer
    clock.lasts(MINUTE, lambda: hub.heard[command] == first + 1)


def test_the_pause_before_the_next_connection(hub: Hub, clock: SlowClock) -> None:
    hub.is_down = True
    with clock.gate.serving(), within(clock.gate, mebibytes=16, seconds=10):
        for tries in range(1, 12):
            eventually(lambda: hub.heard["in vain"] >= tries)  # noqa: B023
            before = hub.heard["in vain"]
            throughout(lambda: hub.heard["in vain"] <= before + 1, True, seconds=0.1)  # noqa: B023
            clock.skip(10)


def test_a_token_that_was_refused(hub: Hub, clock: SlowClock) -> None:
    hub.takes_token = False
    with clock.gate.serving(), within(clock.gate, mebibytes=16, seconds=10):
        eventually(lambda: "token" in clock.gate.log())
        clock.lasts(HOUR, lambda: hub.heard["auth"] == 1)
