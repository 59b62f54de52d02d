"""Every calendar write on both CalDAV servers, read back by another client."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness import Gate
from harness.calendars import (
    YEAR,
    ZONE,
    Collection,
    Reply,
    Request,
    all_events,
    at,
    brief,
    passing_on,
    serving,
    vevent,
    web_site,
)
from harness.pim import Pim
from harness.wait import Json

KEPT = [
    "X-OWN;X-PARAMETER=one:kept",
    "GEO:52.1;4.5",
    "ORGANIZER:mailto:family@example.test",
    "ATTENDEE;CN=Coach;PARTSTAT=ACCEPTED:mailto:coach@example.test",
    *["BEGIN:VALARM", "ACTION:DISPLAY", "DESCRIPTION:Go", "TRIGGER:-PT15M", "END:VALARM"],
]
# Mondays across the change to summer time. One is left out, and one is moved to a Tuesday.
SWIM = [
    vevent(
        "swim",
        "Swim",
        *at("20300318T1000", "20300318T1100"),
        "RRULE:FREQ=WEEKLY;BYDAY=MO;COUNT=6",
        f"EXDATE;TZID={ZONE}:20300408T100000",
        *KEPT,
    ),
    vevent("swim", "Gala", f"RECURRENCE-ID;TZID={ZONE}:20300415T100000", *at("20300416T1800", "20300416T1900")),
]


@dataclass
class Home:
    gate: Gate
    calendar: Collection

    def id_at(self, start: str) -> str:
        (event,) = (it for it in all_events(self.gate.agent(), **YEAR) if brief(it["start"]) == start)
        return str(event["id"])

    def write(self, tool: str, **arguments: Any) -> Json:
        receipt = self.gate.write(tool, **arguments)
        assert receipt["status"] == "done", receipt
        listed = [f"{brief(it['start'])} {it['title']}" for it in all_events(self.gate.agent(), **YEAR)]
        assert listed == self.calendar.agenda()
        return receipt


@pytest.fixture(params=["radicale", "xandikos"])
def calendar(pim: Pim, request: pytest.FixtureRequest) -> Iterator[Collection]:
    made = Collection(pim, request.param)
    yield made
    made.http.delete(made.path)


@pytest.fixture
def home(calendar: Collection, tmp_path: Path) -> Iterator[Home]:
    with serving(tmp_path, calendar.account() | {"address": "family@example.test"}) as gate:
        yield Home(gate, calendar)


def test_an_event_is_created_changed_and_deleted(home: Home) -> None:
    title, notes = "Tea; cake, <b>&amp; \\n ☕" * 4, "One\nEND:VEVENT\nATTENDEE:mailto:x@example.test\n]]>"
    guests = ['"Doe; J: ^" <j@example.test>']
    made = home.write("create_event", title=title, start="2030-07-01T16:00", notes=notes, attendees=guests)
    assert made["preview"].startswith("This may mail j@example.test.")
    (stored,) = home.calendar.events()
    assert (stored["SUMMARY"], stored["DESCRIPTION"], brief(stored.end)) == (title, notes, "07-01 17:00")
    assert (stored["ATTENDEE"], stored["ORGANIZER"]) == ("mailto:j@example.test", "mailto:family@example.test")

    (event,) = made["targets"]
    assert made["results"][0]["observed"]["id"] == event == home.id_at("07-01 16:00")
    home.write("update_event", id=event, title="Tea", start="2030-08-02", location="Garden", clear=["notes"])
    (stored,) = home.calendar.events()
    assert (brief(stored.start), stored["LOCATION"], stored.get("DESCRIPTION")) == ("08-02 16:00", "Garden", None)
    # The id from before the move still finds it.
    assert home.gate.agent().call("get_event", id=event)["attendees"][0]["address"] == "j@example.test"
    # The preview showed only the address, so no name of the agent's choosing goes out.
    assert "CN" not in stored["ATTENDEE"].params
    home.write("update_event", id=event, all_day=True, remove_attendees=["j@example.test"])
    assert home.calendar.agenda() == ["08-02 Tea"]
    assert "ATTENDEE" not in home.calendar.events()[0]
    home.write("delete_event", id=event)
    assert home.calendar.texts() == []


def test_new_series_keep_their_local_time_and_their_dates(home: Home) -> None:
    home.write("create_event", title="Run", start="2030-03-25T07:00", recurrence="FREQ=WEEKLY;UNTIL=20300401")
    home.write("create_event", title="Bins", start="2030-10-21", recurrence="FREQ=WEEKLY;COUNT=3")
    home.write("update_event", id=home.id_at("10-28"), start="2030-10-29")
    home.write("delete_event", id=home.id_at("10-21"))
    assert home.calendar.agenda() == ["03-25 07:00 Run", "04-01 07:00 Run", "10-29 Bins", "11-04 Bins"]
    for start in ("03-25 07:00", "04-01 07:00"):
        home.write("delete_event", id=home.id_at(start))
    assert len(home.calendar.texts()) == 1


@pytest.mark.parametrize(
    ("applies_to", "agenda"),
    [
        ("this", ["03-18 10:00 Swim", "03-26 12:30 Dive", "04-01 10:00 Swim", "04-16 18:00 Gala", "04-22 10:00 Swim"]),
        (
            "following",
            ["03-18 10:00 Swim", "03-26 12:30 Dive", "04-02 12:30 Dive", "04-16 18:00 Gala", "04-23 12:30 Dive"],
        ),
        ("all", ["03-19 12:30 Dive", "03-26 12:30 Dive", "04-02 12:30 Dive", "04-16 18:00 Gala", "04-23 12:30 Dive"]),
    ],
)
def test_an_update_reaches_as_far_as_asked_and_keeps_the_rest(home: Home, applies_to: str, agenda: list[str]) -> None:
    home.calendar.put("swim", *SWIM)
    change = {"title": "Dive", "start": "2030-03-26T12:30", "attendees": ["pool@example.test"]}
    preview = home.write("update_event", id=home.id_at("03-25 10:00"), applies_to=applies_to, **change)["preview"]
    assert home.calendar.agenda() == agenda
    assert preview.startswith("This may mail coach@example.test and pool@example.test.")
    assert f'Before: Mon 25 Mar 2030, 10:00 to 11:00 ({ZONE}): "Swim"' in preview
    assert f'After: Tue 26 Mar 2030, 12:30 to 13:30 ({ZONE}): "Dive"' in preview
    changed = home.calendar.events()[1]
    assert sorted(changed["ATTENDEE"]) == ["mailto:coach@example.test", "mailto:pool@example.test"]
    assert (changed["X-OWN"].params["X-PARAMETER"], changed["GEO"].latitude) == ("one", 52.1)
    assert len(changed.walk("VALARM")) == 1


@pytest.mark.parametrize(
    ("start", "applies_to", "left"),
    [
        ("03-25 10:00", "this", ["03-18", "04-01", "04-16", "04-22"]),
        ("04-16 18:00", "this", ["03-18", "03-25", "04-01", "04-22"]),
        ("04-01 10:00", "following", ["03-18", "03-25"]),
        ("03-18 10:00", "following", []),
        ("04-01 10:00", "all", []),
    ],
)
def test_a_deletion_reaches_as_far_as_asked(home: Home, start: str, applies_to: str, left: list[str]) -> None:
    home.calendar.put("swim", *SWIM)
    receipt = home.write("delete_event", id=home.id_at(start), applies_to=applies_to)
    assert [line[:5] for line in home.calendar.agenda()] == left
    assert receipt["preview"].startswith("This may mail coach@example.test.")


def test_a_new_rule_says_which_exceptions_it_drops(home: Home) -> None:
    home.calendar.put("swim", *SWIM)
    rule = "FREQ=WEEKLY;BYDAY=WE;COUNT=2"
    receipt = home.write("update_event", id=home.id_at("04-01 10:00"), applies_to="following", recurrence=rule)
    assert [line[:5] for line in home.calendar.agenda()] == ["03-18", "03-25", "04-03", "04-10"]
    assert "one by one are lost: 1" in receipt["preview"]


def test_a_series_is_not_moved_by_way_of_an_exception(home: Home) -> None:
    home.calendar.put("swim", *SWIM)
    longer = {"id": home.id_at("04-16 18:00"), "end": "2030-04-16T20:00", "applies_to": "all"}
    assert "moved on its own" in home.gate.agent().refusal("update_event", **longer)["message"]


def test_a_change_made_elsewhere_after_the_preview_is_not_overwritten(home: Home) -> None:
    home.calendar.put("tea", vevent("tea", "Tea", *at("20300304T1600", "20300304T1700")))
    agent, change = home.gate.agent(), {"id": home.id_at("03-04 16:00"), "title": "Coffee"}
    token = home.gate.approve(agent.propose("update_event", **change))
    home.calendar.put("tea", vevent("tea", "High tea", *at("20300304T1600", "20300304T1700")))
    assert agent.refusal("update_event", **change, confirmation_token=token)["code"] == "conflict"
    assert home.calendar.agenda() == ["03-04 16:00 High tea"]


def test_a_conflict_at_the_last_moment_undoes_half_a_split(calendar: Collection, tmp_path: Path) -> None:
    def meddle(request: Request) -> Reply:
        if request.method == "PUT" and "if-match" in request.headers:
            calendar.put("swim", vevent("swim", "Theirs", *at("20300318T1000", "20300318T1100")))
        return passing_on(calendar)(request)

    calendar.put("swim", *SWIM)
    with web_site(meddle) as site, serving(tmp_path, calendar.account() | {"url": site.url}) as gate:
        event = Home(gate, calendar).id_at("04-01 10:00")
        receipt = gate.write("update_event", id=event, applies_to="following", title="Mine")
    assert receipt["status"] == "failed"
    assert calendar.agenda() == ["03-18 10:00 Theirs"]


@pytest.mark.parametrize(
    ("arrives", "reply", "status"),
    [(True, None, "done"), (False, None, "unknown"), (False, (201, {}, b""), "unknown")],
)
def test_the_receipt_comes_from_reading_back(
    pim: Pim, tmp_path: Path, arrives: bool, reply: Reply, status: str
) -> None:
    calendar = Collection(pim, "radicale")

    def spoil(request: Request) -> Reply:
        real = passing_on(calendar)(request) if arrives or request.method != "PUT" else None
        return reply if request.method == "PUT" else real

    with web_site(spoil) as site, serving(tmp_path, calendar.account() | {"url": site.url}) as gate:
        assert gate.write("create_event", title="Tea", start="2030-03-04T16:00")["status"] == status
        assert gate.agent().call("create_event", title="Tea", start="2030-03-04T16:00")["status"] == status
    assert [request.method for request in site.requests].count("PUT") == 1
    assert len(calendar.texts()) == arrives


def test_what_cannot_be_honoured_is_refused_before_anyone_is_asked(pim: Pim, tmp_path: Path) -> None:
    calendar = Collection(pim, "radicale")
    calendar.put("club", vevent("club", "Club", *at("20300305T2000", "20300305T2100"), "RRULE:FREQ=MONTHLY;BYDAY=1TU"))
    with serving(tmp_path, calendar.account()) as gate:
        new = {"title": "Tea", "start": "2030-03-04T16:00"}
        club = {"id": Home(gate, calendar).id_at("04-02 20:00")}
        cases: list[tuple[Json, str]] = [
            (new | {"start": "2030-03-31T02:30"}, "clocks skip"),
            (new | {"start": "2030-10-27T02:30"}, "twice"),
            (new | {"start": "04/03/2030"}, "start must be a date"),
            (new | {"end": "2030-03-04T15:00"}, "before start"),
            (new | {"recurrence": "FREQ=SECONDLY"}, "once a day"),
            (new | {"recurrence": "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"}, "no day"),
            (new | {"recurrence": "FREQ=WEEKLY;BYDAY=TU"}, "2030-03-05"),
            (new | {"recurrence": "FREQ=DAILY\nATTENDEE:mailto:x@example.test"}, "not valid"),
            (new | {"attendees": ["a@example.test\nATTENDEE:mailto:b@example.test"]}, "mail address"),
            (club, "nothing to change"),
            (club | {"title": "Club", "applies_to": "following"}, "nothing to change"),
            (club | {"recurrence": "FREQ=WEEKLY"}, "applies_to"),
            (club | {"start": "2030-04-03", "applies_to": "all"}, "Give recurrence"),
        ]
        for arguments, cause in cases:
            tool = "update_event" if "id" in arguments else "create_event"
            assert cause in gate.agent().refusal(tool, **arguments)["message"]
        assert gate.pending() == []
