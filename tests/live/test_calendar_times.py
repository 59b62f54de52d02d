"""Times as models write them. It is Saturday 2 March 2030, 17:14, in Amsterdam."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import Gate, Json
from harness.calendars import ZONE, Collection, all_events, at, configured, serving, vevent
from harness.clock import faketime
from harness.pim import Pim

DEMO = {"name": "home", "provider": "demo", "realm": "family", "shelves": ["calendar", "tasks"]}
PAST = "Note: This starts in the past. Today is Sat 2 Mar 2030."


@pytest.fixture(scope="module")
def gate(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Gate]:
    gate = configured(tmp_path_factory.mktemp("times"), {"accounts": [DEMO]})
    gate.env |= faketime(FAKETIME="2030-03-02 16:14:00", TZ="UTC")
    with gate.serving():
        yield gate


def preview(gate: Gate, tool: str = "create_event", **arguments: Any) -> str:
    return str(gate.agent().propose(tool, **{"title": "X"} | arguments)["preview"])


def field(text: str, label: str) -> str:
    (line,) = (it for it in text.splitlines() if it.startswith(f"{label}: "))
    return line.removeprefix(f"{label}: ").split(f" ({ZONE})")[0].removesuffix(': "X"').replace(" 2030", "")


@pytest.mark.parametrize("zone", [ZONE, "America/Los_Angeles", "Pacific/Auckland"])
def test_an_all_day_event_is_on_the_date_as_written(tmp_path: Path, zone: str) -> None:
    with serving(tmp_path, DEMO, zone=zone) as gate:
        for start, end in [
            ("20T00:00:00Z", "21T00:00:00Z"),
            ("20T00:00:00Z", "20T23:59:59Z"),
            ("20T00:00:00+01:00", "21T00:00:00+01:00"),
            ("20T00:00:00+09:00", "21T00:00[Asia/Tokyo]"),
            ("20T09:00:00Z", "20T17:00:00Z"),
            {ZONE: ("19T22:00Z", "20T22:00Z"), "Pacific/Auckland": ("19T12:00Z", "20T11:59:59Z")}.get(
                zone, ("20T07:00Z", "21T06:59:59Z")
            ),
        ]:
            text = preview(gate, title=start + end, start=f"2030-07-{start}", end=f"2030-07-{end}", all_day=True)
            assert field(text, "When") == "Sat 20 Jul, all day", (start, end)


@pytest.mark.parametrize(
    ("start", "end", "when"),
    [
        ("saturday 10:00", "saturday 11:30", "Sat 9 Mar, 10:00 to 11:30"),
        ("saturday 20:00", None, "Sat 2 Mar, 20:00 to 21:00"),
        ("saturday", None, "Sat 2 Mar, all day"),
        ("now", None, "Sat 2 Mar, 17:14 to 18:14"),
        ("friday 18:00", "sunday 16:00", "Fri 8 Mar, 18:00 to Sun 10 Mar, 16:00"),
        ("friday 18:00", "friday 18:00", "Fri 8 Mar, 18:00 to Fri 15 Mar, 18:00"),
        ("2030-06-07", "monday", "Fri 7 Jun to Sun 9 Jun, all day"),
        ("2030-03-08T22:00", "01:00", "Fri 8 Mar, 22:00 to Sat 9 Mar, 01:00"),
        ("2030-03-30T22:00+01:00", "04:00", "Sat 30 Mar, 22:00 to Sun 31 Mar, 04:00"),
        ("2030-03-08T10:00[America/New_York]", "11:30", "Fri 8 Mar, 16:00 to 17:30"),
        ("2030-03-08T14:00", "02:00", "Fri 8 Mar, 14:00 to Sat 9 Mar, 02:00"),
        ("2030-03-08T17:00", "noon", "Fri 8 Mar, 17:00 to Sat 9 Mar, 12:00"),
        ("2030-03-08T09:00", "00:00", "Fri 8 Mar, 09:00 to Sat 9 Mar, 00:00"),
        ("2030-03-08T10:00", "24:00", "Fri 8 Mar, 10:00 to Sat 9 Mar, 00:00"),
        ("2030-03-08T00:00", "Midnight", "Fri 8 Mar, 00:00 to Sat 9 Mar, 00:00"),
        ("2030-03-08T10:00[Europe/Berlin]", "2030-03-08T12:00", "Fri 8 Mar, 10:00 to 12:00"),
        ("2030-03-30T22:00+01:00", "2030-03-31T09:00", "Sat 30 Mar, 22:00 to Sun 31 Mar, 09:00"),
        ("2030-03-08T10:00Z", "2030-03-08T13:00+01:00", "Fri 8 Mar, 11:00 to 13:00"),
        # New York's clocks change on 10 March, and Amsterdam's on 31 March.
        ("2030-03-09T22:00[America/New_York]", "06:00", "Sun 10 Mar, 04:00 to 11:00"),
        ("2030-03-30T10:00[America/New_York]", "23:00", "Sat 30 Mar, 15:00 to Sun 31 Mar, 05:00"),
        ("2030-03-30T18:00[America/New_York]", "21:30", "Sat 30 Mar, 23:00 to Sun 31 Mar, 03:30"),
        ("2030-03-30T18:00-04:00", "21:30", "Sat 30 Mar, 23:00 to Sun 31 Mar, 03:30"),
    ],
)
def test_a_weekday_or_time_is_the_next_one(gate: Gate, start: str, end: str | None, when: str) -> None:
    text = preview(gate, start=start, end=end)
    assert (field(text, "When"), PAST in text) == (when, False)


def test_an_end_before_the_start_is_refused_unless_it_is_a_night(gate: Gate) -> None:
    event = gate.write("create_event", title="Talk", start="2030-03-15T10:00")["results"][0]["id"]
    slips = [("11:00", "1:00"), ("19:00", "18:30"), ("16:00", "09:00"), ("22:00", "friday 01:00")]
    refusals = [gate.agent().refusal("create_event", title="X", start=f"friday {at}", end=end) for at, end in slips]
    refusals += [gate.agent().refusal("update_event", id=event, end=end) for end in ("09:30", "friday 09:30")]
    for refusal in refusals:
        assert refusal["message"].startswith("end must not be before start."), refusal


@pytest.mark.parametrize("zone", ["[America/New_York]", "-05:00", "Z"])
def test_a_dated_end_needs_a_zone_beside_a_start_in_another(gate: Gate, zone: str) -> None:
    refusal = gate.agent().refusal("create_event", title="X", start=f"2030-03-08T10:00{zone}", end="2030-03-08T18:00")
    assert "Give end its zone or offset too." in refusal["message"]


def test_a_task_that_is_due_in_the_past_is_proposed_with_a_note(gate: Gate) -> None:
    note = "Note: This is due in the past. Today is Sat 2 Mar 2030."
    for due, is_noted in [("2029-03-15", True), ("yesterday", True), ("today", False), (None, False)]:
        assert (note in preview(gate, "add_task", list="Chores", due=due)) == is_noted, due


def test_a_start_in_the_past_is_proposed_with_a_note(gate: Gate) -> None:
    for start in ("2029-03-05T10:00", "today 10:00", "this saturday 11:00", "yesterday"):
        assert PAST in preview(gate, start=start)
    event = gate.write("create_event", title="Gone", start="2030-02-01T05:00")["results"][0]["id"]
    assert PAST in preview(gate, "update_event", id=event, start="2030-02-02")
    assert PAST not in preview(gate, "update_event", id=event, end="07:00")
    assert PAST not in preview(gate, "update_event", id=event, start="tomorrow")


def test_an_event_keeps_its_days_and_its_hours(gate: Gate) -> None:
    def made(start: str, end: str) -> str:
        return str(gate.write("create_event", title="Trip", start=start, end=end)["results"][0]["id"])

    trip, holiday = made("2030-10-25T18:00", "2030-10-28T12:00"), made("2030-10-25", "2030-10-29")
    party = made("2030-06-07T22:00", "2030-06-08T01:00")
    stay, fair = made("2030-06-14T16:00", "2030-06-15T10:00"), made("2030-06-21T14:00", "midnight")
    assert "before start" in gate.agent().refusal("update_event", id=fair, end="09:00")["message"]
    cases: list[tuple[str, dict[str, Any], str]] = [
        (stay, {"end": "11:00"}, "Fri 14 Jun, 16:00 to Sat 15 Jun, 11:00"),
        (trip, {"end": "midnight"}, "Fri 25 Oct, 18:00 to Tue 29 Oct, 00:00"),
        (trip, {"all_day": True}, "Fri 25 Oct to Mon 28 Oct, all day"),
        (trip, {"start": "2030-11-01"}, "Fri 1 Nov, 18:00 to Mon 4 Nov, 12:00"),
        (trip, {"end": "15:00"}, "Fri 25 Oct, 18:00 to Mon 28 Oct, 15:00"),
        (trip, {"end": "sunday"}, "Fri 25 Oct, 18:00 to Sun 27 Oct, 12:00"),
        (trip, {"start": "2030-11-01T10:00", "end": "15:00"}, "Fri 1 Nov, 10:00 to 15:00"),
        (holiday, {"start": "2030-10-26T18:00"}, "Sat 26 Oct, 18:00 to Wed 30 Oct, 00:00"),
        (holiday, {"start": "09:00"}, "Fri 25 Oct, 09:00 to Tue 29 Oct, 00:00"),
        (party, {"end": "23:30"}, "Fri 7 Jun, 22:00 to 23:30"),
        (party, {"all_day": True}, "Fri 7 Jun, all day"),
    ]
    for event, change, after in cases:
        assert field(preview(gate, "update_event", id=event, **change), "After") == after
    assert gate.write("update_event", id=holiday, start="09:00")["status"] == "done"
    assert (
        field(preview(gate, "update_event", id=holiday, all_day=True), "After") == "Fri 25 Oct to Mon 28 Oct, all day"
    )


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("FREQ=WEEKLY;UNTIL=20300405T000000Z", "every week, until 29 Mar"),
        ("FREQ=WEEKLY;UNTIL=20300405", "every week, until 5 Apr"),
        ("FREQ=DAILY;INTERVAL=10;UNTIL=20300420", "every 10 days, until 11 Apr"),
        ("FREQ=MONTHLY;BYMONTHDAY=22;UNTIL=20300601", ", until 22 May"),
    ],
)
def test_until_names_the_last_occurrence(gate: Gate, rule: str, words: str) -> None:
    assert field(preview(gate, start="2030-03-22T12:00", recurrence=rule), "Repeats").endswith(words)


def test_reads_count_from_now_and_from_the_start(gate: Gate) -> None:
    agent = gate.agent()
    today = agent.call("find_free_time", start="today")
    assert (today["start"], today["warnings"]) == ("2030-03-02T17:14:00+01:00", [])
    assert today["free"][0]["start"] == today["start"]
    assert "has passed" in agent.call("find_free_time", start="yesterday")["warnings"][0]
    weekend = agent.call("list_events", start="friday", end="sunday")
    assert (weekend["start"][:10], weekend["end"][:10]) == ("2030-03-08", "2030-03-10")


def test_a_refusal_says_what_the_next_try_needs(gate: Gate) -> None:
    new: Json = {"title": "X", "start": "2030-03-08T10:00"}
    zoned = "[Asia/Tokyo]"
    event = gate.write("create_event", **new, location="Pool")["results"][0]["id"]
    search = {"account": "home", "shelf": "calendar", "start": "today", "end": "tomorrow"}
    cases: list[tuple[str, dict[str, Any], str]] = [
        ("list_events", {"start": "friday", "end": "tomorrow"}, "2030-03-08T00:00:00+01:00, and end as 2030-03-03"),
        ("create_event", new | {"end": "today 18:00"}, "end as 2030-03-02T18:00"),
        ("create_event", new | {"timezone": "America/New_York"}, zoned),
        ("create_event", new | {"start": "2030-03-08 10:00 EST"}, zoned),
        ("create_event", new | {"start": {"dateTime": "2030-03-08T10:00", "timeZone": "UTC"}}, zoned),
        ("update_event", {"id": event, "location": ""}, "name it in clear"),
        ("cap_today_briefing", {"day": "tomorrow"}, "Today is Saturday 2030-03-02."),
        ("cap_today_briefing", {"day": "tomorrow", "timezone": "Asia/Tokyo"}, "Today is Sunday 2030-03-03."),
        ("cap_search", {"request": search}, "It is now 2030-03-02T16:14:00Z."),
    ]
    for tool, arguments, words in cases:
        result = gate.agent().call_tool(tool, arguments)
        assert result["isError"], result
        assert words in result["content"][0]["text"]


def test_a_declined_invitation_is_marked(pim: Pim, tmp_path: Path) -> None:
    calendar = Collection(pim, "radicale")
    for name in ("me", "other"):
        reply = f"ATTENDEE;PARTSTAT=DECLINED:mailto:{name}@example.test"
        calendar.put(name, vevent(name, name, *at("20300305T1900", "20300305T2000"), reply))
    with serving(tmp_path, calendar.account() | {"address": "me@example.test"}) as gate:
        events = all_events(gate.agent(), start="2030-03-05")
    assert {it["title"]: it.get("declined") for it in events} == {"me": True, "other": None}
