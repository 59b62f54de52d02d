"""The limits on time and on rates, each just before its end and after it, on a clock that skips ahead."""

import resource
import select
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import Gate, eventually
from harness.cap import request
from harness.caps import within
from harness.clock import DAY, HOUR, MINUTE, SlowClock
from harness.household import demo_household, dim, inbox, letter
from harness.panel import Visitor

# A device that says nothing, what it is told, and how long it is waited for.
SILENT = {
    "switch.pump": ("off", "on", 10),
    "lock.shed": ("unlocked", "lock", 20),
    "alarm_control_panel.house": ("disarmed", "arm_away", 20),
    "vacuum.robot": ("docked", "start", 20),
    "cover.blind": ("open", "close", 60),
    "valve.garden": ("open", "close", 60),
}


@pytest.fixture
def clock(tmp_path: Path) -> SlowClock:
    silent = [{"entity_id": id_, "state": state, "fault": "silent"} for id_, (state, *_) in SILENT.items()]
    agents = [
        {"name": "family", "scopes": ["family"], "calls_per_minute": 0, "grants": list(SILENT)},
        {"name": "usual", "scopes": ["family"]},
    ]
    return SlowClock(demo_household(tmp_path, silent, agents=agents))


@pytest.fixture
def gate(clock: SlowClock) -> Iterator[Gate]:
    with clock.gate.serving(), within(clock.gate, mebibytes=32, seconds=15):
        yield clock.gate


def test_connections_that_are_idle_or_never_finish_a_head(gate: Gate, clock: SlowClock) -> None:
    head = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
    with ExitStack() as stack:
        address = ("127.0.0.1", urlsplit(gate.url).port or 80)
        clients = [stack.enter_context(socket.create_connection(address, timeout=60)) for _ in range(150)]
        silent, slow, idle = clients[:50], clients[50:100], clients[100:]
        for client in idle:
            client.sendall(head + b"\r\n")
            assert b" 200 " in client.recv(4096)

        def closed() -> int:
            return len(select.select(clients, [], [], 0.1)[0])

        clock.skip(72)
        for client in slow:
            client.sendall(head)
        assert closed() == 0
        clock.skip(4)
        eventually(closed, len(clients))
        assert {client.recv(4096) for client in silent + idle} == {b""}
    with socket.create_connection(address, timeout=60) as client:
        client.sendall(head + b"\r\n")
        assert b" 200 " in client.recv(4096)


def test_proposals_expire(gate: Gate, clock: SlowClock) -> None:
    agent = gate.agent()
    for tool, arguments, seconds in [("toggle_device", dim(0), 2 * MINUTE), ("send_email", letter(), HOUR)]:
        proposal = agent.propose(tool, **arguments)
        token = gate.approve(proposal)
        clock.lasts(seconds, lambda: agent.status(proposal) == "pending")  # noqa: B023
        assert agent.status(proposal) == "expired"
        assert agent.refusal(tool, **arguments, confirmation_token=token)


@pytest.mark.parametrize("device", SILENT)
def test_the_wait_for_a_silent_device(gate: Gate, clock: SlowClock, device: str) -> None:
    agent, (_, state, seconds) = gate.agent(), SILENT[device]
    proposal = agent.propose("toggle_device", name=device, state=state)
    token = gate.approve(proposal)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(agent.call, "toggle_device", name=device, state=state, confirmation_token=token)
        eventually(lambda: agent.status(proposal), "running")
        agent.device(device)  # by now it is being watched
        if seconds > 11:
            clock.lasts(11, lambda: not call.done())
            assert call.result()["status"] == "running"
        clock.lasts(seconds - clock.skipped, lambda: agent.status(proposal) == "running")
    assert agent.status(proposal) == "unknown"


def test_the_time_in_which_a_mail_is_not_repeated(gate: Gate, clock: SlowClock) -> None:
    mail = letter()
    gate.write("send_email", **mail)
    clock.lasts(15 * MINUTE, lambda: "repeated" in gate.agent().call("send_email", **mail), margin=2)


def test_the_pause_after_ten_noes(gate: Gate, clock: SlowClock) -> None:
    agent = gate.agent("usual")

    def deny(times: int) -> None:
        for number in range(times):
            gate.decide(agent.propose("toggle_device", **dim(number)), "deny")

    deny(9)
    clock.skip(10 * MINUTE + 1)
    deny(9)
    clock.skip(10 * MINUTE - 5)
    deny(1)
    assert {it["error"]["code"] for it in agent.call_many("toggle_device", map(dim, range(200)))} == {"writes_paused"}
    clock.lasts(10 * MINUTE, lambda: agent.call_tool("toggle_device", dim(0)).get("isError", False), margin=3)
    assert len(inbox(gate, "parent")["notices"]) == 1


def test_the_life_of_a_cursor(gate: Gate, clock: SlowClock) -> None:
    asked = request("ours", "comms", before=30, limit=1)
    asked["cursor"] = gate.agent().call("cap_search", request=asked)["next_cursor"]
    clock.lasts(HOUR, lambda: gate.agent().call("cap_search", request=asked)["error"] is None, margin=10 * MINUTE)


@pytest.mark.parametrize(
    ("tool", "arguments", "most", "seconds"),
    [("get_device_status", {"name": "light.l0"}, 1200, MINUTE), ("draft_email", {"subject": "Hello"}, 30, HOUR)],
    ids=["calls", "drafts"],
)
def test_a_rate(gate: Gate, clock: SlowClock, tool: str, arguments: dict[str, str], most: int, seconds: int) -> None:
    def taken(calls: int) -> int:
        answers = gate.agent("usual").call_many(tool, [arguments] * calls)
        assert {it["error"]["code"] for it in answers if "error" in it} <= {"rate_limited"}
        return sum("error" not in it for it in answers)

    began = time.monotonic()
    at_once = taken(2 * most)
    assert most <= at_once <= most + most * (time.monotonic() - began) * clock.rate / seconds
    clock.skip(seconds)
    assert taken(most) == most


def test_tries_to_sign_in(gate: Gate, clock: SlowClock) -> None:
    with ExitStack() as stack:
        visitor = Visitor.of(stack, gate)
        for _ in range(2):
            assert [visitor.sign_in("mistyped").status_code for _ in range(50)] == [403] * 10 + [429] * 40
            clock.skip(MINUTE)
        assert visitor.sign_in(gate.tokens["parent"]).status_code == 303


def test_notices_of_one_kind(gate: Gate, clock: SlowClock) -> None:
    def notices() -> list[object]:
        assert gate.http.post("/mcp", json={}, headers={"Authorization": "Bearer mistyped"}).status_code == 401
        return list(inbox(gate, "parent")["notices"])

    eventually(lambda: len(notices()), 1)
    first = notices()
    assert all(notices() == first for _ in range(50))
    clock.lasts(HOUR, lambda: notices() == first, margin=5)
    clock.lasts(7 * DAY, lambda: bool(inbox(gate, "parent")["notices"]), margin=MINUTE)


def test_notices_of_a_disk_that_fails_again_and_again(gate: Gate, clock: SlowClock) -> None:
    numbers = count()

    def notices() -> int:
        usual = resource.prlimit(gate.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(gate.process.pid, resource.RLIMIT_FSIZE, (8192, usual[1]))
        assert gate.agent().refusal("toggle_device", **dim(next(numbers)))["code"] == "storage_failed"
        resource.prlimit(gate.process.pid, resource.RLIMIT_FSIZE, usual)
        gate.agent().propose("toggle_device", **dim(next(numbers)))
        return sum("could not keep its records" in it for it in inbox(gate, "parent")["notices"])

    eventually(notices, 1)
    assert [notices() for _ in range(10)] == [1] * 10
    clock.lasts(HOUR, lambda: notices() == 1, margin=5)
