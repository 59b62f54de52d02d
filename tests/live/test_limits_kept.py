"""The limits on what is kept: receipts, undo, change feeds, standing yeses and the panel's sessions."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest

from harness import Gate, Json
from harness.batches import step
from harness.cap import acknowledge, handle, request, stored
from harness.caps import within
from harness.clock import DAY, HOUR, MINUTE, SlowClock
from harness.household import demo_household, dim, printed
from harness.panel import Visitor


@pytest.fixture
def stack() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def installed(tmp_path: Path) -> Gate:
    return demo_household(tmp_path)


@pytest.fixture
def clock(installed: Gate) -> SlowClock:
    return SlowClock(installed, rate=1)


@pytest.fixture
def gate(installed: Gate, request: pytest.FixtureRequest) -> Iterator[Gate]:
    """On the true clock, which is quicker to read, unless the test uses the other."""
    if "clock" in request.fixturenames:
        request.getfixturevalue("clock")
    with installed.serving():
        yield installed


def answers(gate: Gate, tool: str, write: Json) -> bool:
    return not gate.agent().call_tool(tool, {"confirmation_id": write["confirmation_id"]}).get("isError")


def test_waiting_writes_and_kept_receipts(tmp_path: Path) -> None:
    gate = demo_household(tmp_path)

    def propose(count: int) -> list[Json]:
        """The next start finds them expired."""
        with gate.serving(), within(gate, mebibytes=32, seconds=20):
            return gate.agent().call_many("toggle_device", map(dim, range(count)))

    def are_kept(*writes: Json) -> list[bool]:
        with gate.serving():
            return [answers(gate, "get_confirmation", it) for it in writes]

    first = propose(1300)
    assert Counter(it["error"]["code"] for it in first if "error" in it) == {"too_many_pending": 1300 - 1024}
    propose(2000 - 1024)
    assert are_kept(first[0]) == [True]
    propose(200)
    # The oldest goes when the next but one is proposed.
    assert are_kept(first[0], first[198], first[200]) == [False, False, True]
    assert stored(gate, "SELECT count(*) FROM writes") == [2000 + 1]


def test_writes_that_undo_reaches(gate: Gate) -> None:
    with within(gate, mebibytes=16, seconds=10):
        writes = [gate.write("toggle_device", **dim(100 * number)) for number in range(70)]
        assert [answers(gate, "undo_action", it) for it in writes] == [False] * 20 + [True] * 50


def test_the_age_of_a_write_that_undo_reaches(gate: Gate, clock: SlowClock) -> None:
    with within(gate, mebibytes=16, seconds=5):
        write = gate.write("toggle_device", **dim(0))
        clock.lasts(DAY, lambda: answers(gate, "undo_action", write), margin=MINUTE)


def test_calendar_writes_whose_earlier_text_is_kept(gate: Gate) -> None:
    def add_events(first: int, count: int) -> None:
        events = [
            step("create_event", title=f"Lesson {number}", start=f"{2040 + number}-01-01")
            for number in range(first, first + count)
        ]
        assert gate.write("run_actions", gate.agent("both"), actions=events)["status"] == "done"

    with within(gate, mebibytes=16, seconds=10):
        gate.write("create_event", title="Dentist", start="2035-03-16T09:30")
        (event,) = gate.agent().call("list_events", start="2035-03-16", text="Dentist")["events"]
        deleted = gate.write("delete_event", id=event["id"])
        for first in range(0, 63, 9):
            add_events(first, 9)
        assert answers(gate, "undo_action", deleted)
        for first, count in [(63, 1), *((first, 20) for first in range(64, 124, 20))]:
            add_events(first, count)
            assert not answers(gate, "undo_action", deleted)


def test_open_batches_of_a_feed(gate: Gate) -> None:
    agent, asked = gate.agent(), {"request": request("ours", "tasks", limit=1), "workflow": "triage"}
    others = gate.agent("both").call("cap_changes", **asked)
    with within(gate, mebibytes=16, seconds=30):
        older = agent.call_many("cap_changes", [asked] * 999)
        edge = [agent.call("cap_changes", **asked) for _ in range(2)]
        agent.call_many("cap_changes", [asked] * 999)
    assert stored(gate, "SELECT count(*) FROM feed_batches") == [1000 + 1]
    assert {acknowledge(agent, it)["error"]["code"] for it in (older[0], edge[0])} == {"invalid_batch"}
    assert acknowledge(agent, edge[1])["acknowledged"] == acknowledge(gate.agent("both"), others)["acknowledged"] == 1


def test_the_age_of_a_batch(gate: Gate, clock: SlowClock) -> None:
    agent, asked = gate.agent(), {"request": request("ours", "tasks", limit=1), "workflow": "triage"}
    with within(gate, mebibytes=16, seconds=5):
        one, other = agent.call_many("cap_changes", [asked] * 2)
        clock.skip(DAY - MINUTE)
        assert acknowledge(agent, one)["acknowledged"] == 1
        clock.skip(2 * MINUTE)
        assert acknowledge(agent, other)["error"]["code"] == "invalid_batch"


def test_acknowledgements_of_a_feed(gate: Gate, clock: SlowClock) -> None:
    def count() -> int:
        return int(stored(gate, "SELECT count(*) FROM feed_acks")[0])

    asked = request("ours", "tasks")
    each = len(handle(gate.agent(), asked, "first"))
    # So many would take a thousand calls to make.
    copies = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})
        INSERT INTO feed_acks SELECT feed, randomblob(16), revision, batch, agent, account, workflow, at
        FROM n, (SELECT * FROM feed_acks LIMIT 1)"""
    with within(gate, mebibytes=32, seconds=10):
        for workflow, more in {"second": 100_000 - 2 * each, "third": 50_000}.items():
            stored(gate, copies.format(more))
            handle(gate.agent(), asked, workflow)
            assert count() == 100_000
        clock.lasts(400 * DAY, lambda: count() > 0, margin=DAY)


def test_like_refusals_in_the_audit_log(gate: Gate, clock: SlowClock) -> None:
    def counts_after(refusals: int) -> list[int]:
        for _ in range(refusals):
            gate.agent().refusal("toggle_device", name="Nothing of the kind", state="on")
        return [row["count"] for row in printed(gate, "audit")["rows"] if row["event"] == "refused"]

    with within(gate, mebibytes=16, seconds=10):
        assert counts_after(200) == [200]
        clock.skip(DAY - MINUTE)
        assert counts_after(1) == [201]
        clock.skip(2 * MINUTE)
        assert counts_after(1) == [1, 201]


def test_standing_yeses_with_their_places_and_uses(gate: Gate, stack: ExitStack) -> None:
    parent = Visitor.of(stack, gate, "parent")

    def give(agent: str, places: int, uses: int = 120) -> httpx2.Response:
        areas = [f"Room {number}" for number in range(places)]
        return parent.send("give-standing", agent=agent, sorts="lights", areas=areas, uses=str(uses))

    def runs(count: int) -> int:
        return sum(gate.agent().call("toggle_device", **dim(number))["status"] == "done" for number in range(count))

    with within(gate, mebibytes=16, seconds=15):
        for places in (251, 300):
            assert "at most 250" in give("family", places).text
        for uses in (121, 10**30):
            assert "120" in (refused := give("family", 1, uses)).text
            assert refused.status_code == 400
        assert [give("both", 250).status_code for _ in range(25)] == [303] * 20 + [400] * 5
        assert give("family", 250).status_code == 303
        assert runs(140) == 120


def test_far_too_many_places_for_a_standing_yes(gate: Gate, stack: ExitStack) -> None:
    parent, areas = Visitor.of(stack, gate, "parent"), [f"Room {number}" for number in range(30_000)]
    with within(gate, mebibytes=32, seconds=2):
        assert parent.send("give-standing", agent="family", sorts="lights", areas=areas, uses="1").status_code == 400


def test_how_long_a_use_of_a_standing_yes_counts(gate: Gate, clock: SlowClock, stack: ExitStack) -> None:
    def is_asked(number: int) -> bool:
        return bool(gate.agent().call("toggle_device", **dim(number))["status"] != "done")

    Visitor.of(stack, gate, "parent").send("give-standing", agent="family", sorts="lights", areas="Room 0", uses="1")
    with within(gate, mebibytes=16, seconds=5):
        assert not is_asked(0)
        clock.skip(HOUR - MINUTE)
        assert is_asked(1)
        clock.skip(MINUTE)
        assert [is_asked(2), is_asked(3)] == [False, True]


def test_sessions_of_the_panel(gate: Gate, clock: SlowClock, stack: ExitStack) -> None:
    browser = Visitor.of(stack, gate)

    def sign_in(name: str) -> str:
        clock.skip(6)  # for one more try
        browser.http.cookies.clear()
        assert browser.sign_in(gate.tokens[name]).status_code == 303
        return browser.http.cookies["hearthgate_session"]

    def is_open(cookie: str) -> bool:
        return gate.http.get("/memory", headers={"Cookie": f"hearthgate_session={cookie}"}).status_code == 200

    with within(gate, mebibytes=16, seconds=10):
        other, sessions = sign_in("adult"), [sign_in("parent") for _ in range(100)]
        assert [is_open(it) for it in [other, *sessions]] == [True] + [False] * 84 + [True] * 16
        clock.lasts(30 * DAY, lambda: is_open(sessions[-1]), margin=MINUTE)


def test_requests_and_outcomes_on_the_panels_first_page(gate: Gate, stack: ExitStack) -> None:
    with within(gate, mebibytes=16, seconds=10):
        proposals = [gate.agent().propose("toggle_device", **dim(number)) for number in range(200)]
        for proposal in proposals[:20]:
            gate.decide(proposal, "deny")
        page = Visitor.of(stack, gate, "parent").read("./")
    ids = [it["confirmation_id"] for it in proposals]
    assert re.findall(r'id="request-(\w+)"', page) == ids[20:70]
    assert set(re.findall(r'id="outcome-(\w+)"', page)) == set(ids[12:20])
