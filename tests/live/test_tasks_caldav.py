"""What is special to VTODO: other programs' properties, times, and tasks that repeat."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Gate
from harness.calendars import ZONE, Collection, Reply, Request, passing_on, vevent, web_site
from harness.pim import Pim
from harness.task_lists import DavList, Item, serving, vtodo

Home = tuple[Gate, DavList]
ALARM = ["BEGIN:VALARM", "ACTION:DISPLAY", "DESCRIPTION:Soon", "TRIGGER;VALUE=DATE-TIME:20300325T170000Z", "END:VALARM"]


@pytest.fixture(params=["radicale", "xandikos"])
def home(request: pytest.FixtureRequest, pim: Pim, tmp_path: Path) -> Iterator[Home]:
    stored = DavList(Collection(pim, request.param))
    with serving(tmp_path, stored.account | {"shelves": ["calendar", "tasks"]}) as gate:
        yield gate, stored


def tick(gate: Gate, title: str) -> str | None:
    """When it is due next."""
    receipt = gate.write("complete_task", title=title, again=True)
    assert receipt["status"] == "done", receipt
    next_due: str | None = receipt["results"][0]["observed"].get("next_due")
    return next_due


def test_ticking_off_keeps_all_else(home: Home) -> None:
    gate, stored = home
    kept = ["CATEGORIES:Car", "PRIORITY:1", "X-APPLE-SORT-ORDER:7", "RELATED-TO:parent", "DUE:20300325T233000Z", *ALARM]
    stored.collection.put("tyres", vtodo("tyres", "Tyres", *kept))
    stored.collection.put("dropped", vtodo("dropped", "Dropped", "STATUS:CANCELLED"))
    stored.collection.put("party", vevent("party", "Party", "DTSTART:20300325T100000Z"))
    (task,) = gate.agent().call("list_tasks")["tasks"]
    assert (task["due"], task["due_time"]) == ("2030-03-26", "00:30")
    assert len(gate.agent().call("list_events", start="2030-03-25", end="2030-03-27")["events"]) == 1

    def lines() -> set[str]:
        return set(next(text for text in stored.collection.texts() if "Tyres" in text).splitlines())

    assert tick(gate, "Tyres") is None
    assert {*kept, "STATUS:COMPLETED", "PERCENT-COMPLETE:100"} <= lines()
    assert gate.write("complete_task", id=task["id"], reopen=True)["status"] == "done"
    assert {*kept, "STATUS:NEEDS-ACTION"} <= lines()
    assert not any(line.startswith(("COMPLETED", "PERCENT")) for line in lines())


@pytest.mark.parametrize("edit", ["DESCRIPTION:Ask for Jo", "DUE;VALUE=DATE:20300325"])
def test_undo_leaves_a_task_that_someone_has_written_in(home: Home, edit: str) -> None:
    gate, stored = home
    gate.write("add_task", title="Call plumber")
    uid = str(stored.todos()[0]["UID"])
    stored.collection.put(uid, vtodo(uid, "Call plumber", edit))
    assert "changed since it was added" in gate.agent().refusal("undo_action")["message"]


def test_the_tasks_shelf_heeds_a_time_of_day_and_privacy(home: Home) -> None:
    gate, stored = home
    stored.collection.put("pills", vtodo("pills", "Pills", "DUE:20300325T233000Z", "CLASS:PRIVATE"))

    def due_before(end: str) -> list[str]:
        request = {"account": stored.account["name"], "shelf": "tasks", "start": "2030-03-25T00:00:00Z", "end": end}
        return [item["sensitivity"] for item in gate.agent().call("cap_search", request=request)["items"]]

    assert (due_before("2030-03-25T23:00:00Z"), due_before("2030-03-26T00:00:00Z")) == ([], ["S3"])


def test_a_repeating_task_moves_on_once_for_each_yes(home: Home) -> None:
    gate, stored = home
    times = [f"DTSTART;TZID={ZONE}:20300324T090000", f"DUE;TZID={ZONE}:20300325T190000"]
    stored.collection.put("bins", vtodo("bins", "Bins", *times, "RRULE:FREQ=WEEKLY;COUNT=3", *ALARM))
    assert gate.agent().propose("complete_task", title="Bins")["preview"].splitlines()[1:] == [
        "Due: Monday 25 March 2030, 19:00",
        "Repeats: yes; it will next be due on Monday 1 April 2030, 19:00",
    ]

    assert gate.write("complete_task", title="Bins")["status"] == "done"
    (task,) = gate.agent().call("list_tasks")["tasks"]
    for repeat in ({"title": "Bins"}, {"id": task["id"]}):
        assert gate.agent().call("complete_task", **repeat)["status"] == "done"
    (todo,) = stored.todos()
    assert (task["due"], task["due_time"], task["repeats"]) == ("2030-04-01", "19:00", True)
    assert (todo["DTSTART"].dt.isoformat(), todo["RRULE"]["COUNT"]) == ("2030-03-31T09:00:00+02:00", [2])
    assert todo.subcomponents[0]["TRIGGER"].dt.isoformat() == "2030-04-01T16:00:00+00:00"

    assert tick(gate, "Bins") == "2030-04-08"
    assert "this is the last time" in gate.agent().propose("complete_task", title="Bins", again=True)["preview"]
    assert (tick(gate, "Bins"), stored.items()[0].done) == (None, True)


def test_each_way_of_repeating_is_followed_or_refused(home: Home) -> None:
    gate, stored = home
    days = ["DTSTART;VALUE=DATE:20300131", "DUE;VALUE=DATE:20300131"]
    cases: list[tuple[str, list[str], list[str | None]]] = [
        ("rent", [*days, "RRULE:FREQ=MONTHLY;BYMONTHDAY=-1", "EXDATE;VALUE=DATE:20300331"], ["02-28", "04-30"]),
        ("post", ["DTSTART;VALUE=DATE:20300129", days[1], "RRULE:FREQ=WEEKLY;BYDAY=TH"], ["02-07", "02-14"]),
        ("gym", [days[1], "RRULE:FREQ=WEEKLY;BYDAY=TU,TH;UNTIL=20300207"], ["02-05", "02-07", None]),
    ]
    for name, lines, dates in cases:
        stored.collection.put(name, vtodo(name, name, *lines))
        assert [tick(gate, name) for _ in dates] == [date and f"2030-{date}" for date in dates]

    # As Thunderbird writes it.
    first = vtodo("pills", "Pills", *days, "RECURRENCE-ID;VALUE=DATE:20300131", "STATUS:COMPLETED")
    stored.collection.put("pills", vtodo("pills", "Pills", *days, "RRULE:FREQ=DAILY"), first)
    assert gate.agent().call("list_tasks", text="pills")["tasks"][0]["due"] == "2030-02-01"
    assert tick(gate, "Pills") == "2030-02-02"
    assert [(it.due, it.done) for it in stored.items() if it.title == "Pills"] == [
        ("2030-01-31", False),
        ("2030-01-31", True),
        ("2030-02-01", True),
    ]

    stored.collection.put("odd", vtodo("odd", "Odd", *days, "RDATE;VALUE=DATE:20300505"))
    assert gate.agent().refusal("complete_task", title="Odd")["code"] == "unsupported"


@pytest.mark.parametrize(("arrives", "status"), [(True, "done"), (False, "unknown")])
def test_a_lost_answer_is_settled_by_reading_back(pim: Pim, tmp_path: Path, arrives: bool, status: str) -> None:
    stored = DavList(Collection(pim, "radicale"))

    def spoil(request: Request) -> Reply:
        real = passing_on(stored.collection)(request) if arrives or request.method != "PUT" else None
        return None if request.method == "PUT" else real

    with web_site(spoil) as site, serving(tmp_path, stored.account | {"url": site.url}) as gate:
        assert gate.write("add_task", title="Tea")["status"] == status
        assert gate.agent().call("add_task", title="Tea")["status"] == status
    assert [request.method for request in site.requests].count("PUT") == 1
    assert stored.items() == [Item("Tea")] * arrives


def one_of_each_kind(pim: Pim) -> dict[str, Collection]:
    made = {kind: Collection(pim, "radicale") for kind in ("VTODO", "VEVENT")}
    for kind, collection in made.items():
        kinds = f'<c:supported-calendar-component-set><c:comp name="{kind}"/></c:supported-calendar-component-set>'
        spaces = 'xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav"'
        body = f"<propertyupdate {spaces}><set><prop>{kinds}</prop></set></propertyupdate>"
        collection.http.request("PROPPATCH", collection.path, content=body).raise_for_status()
    return made


def test_a_collection_for_tasks_alone_is_no_calendar_and_the_reverse(pim: Pim, tmp_path: Path) -> None:
    made = one_of_each_kind(pim)
    both = {"shelves": ["calendar", "tasks"], "calendars": {it.name: "family" for it in made.values()}}
    with serving(tmp_path, made["VTODO"].account() | both) as gate:
        assert gate.run("account", "test", "home").returncode == 0
        assert gate.write("add_task", title="Tea")["status"] == "done"
        assert gate.write("create_event", title="Tea", start="2030-03-04")["status"] == "done"
        for tool in ("list_events", "list_tasks", "cap_today_briefing"):
            assert gate.agent().call(tool)["complete"], tool
    assert [[f"BEGIN:{kind}" in text for text in it.texts()] for kind, it in made.items()] == [[True], [True]]


def test_lists_of_one_server_can_be_in_different_realms(pim: Pim, tmp_path: Path) -> None:
    ours, theirs = DavList(Collection(pim, "radicale")), Collection(pim, "radicale")
    ours.fill("Milk")
    theirs.put("merger", vtodo("merger", "Merger"))
    with serving(tmp_path, ours.account | {"calendars": {"Errands": "family", theirs.name: "work"}}) as gate:
        page = gate.agent().call("list_tasks")
        assert ([it["title"] for it in page["tasks"]], page["lists"]) == (["Milk"], ["Errands"])
        (merger,) = gate.agent("desk").call("list_tasks")["tasks"]
        assert gate.agent().refusal("complete_task", id=merger["id"]) == gate.agent().refusal("complete_task", id="x")
        assert theirs.name not in str(gate.agent().refusal("add_task", title="Tea", list="other"))


def test_a_realm_can_have_only_a_list_or_only_a_calendar(pim: Pim, tmp_path: Path) -> None:
    made = one_of_each_kind(pim)
    realms = {made["VTODO"].name: "family", made["VEVENT"].name: "work"}
    with serving(tmp_path, made["VTODO"].account() | {"shelves": ["calendar", "tasks"], "calendars": realms}) as gate:
        for agent in ("family", "desk"):
            assert gate.agent(agent).call("cap_today_briefing")["complete"], agent
        assert "no calendar" in gate.agent().refusal("create_event", title="Tea", start="2030-03-04")["message"]


@pytest.mark.parametrize("shelves", [["tasks"], ["calendar", "tasks"]])
def test_a_mistyped_name_does_not_pass_for_an_empty_list(pim: Pim, tmp_path: Path, shelves: list[str]) -> None:
    ours = Collection(pim, "radicale")
    named = {"shelves": shelves, "calendars": {ours.name: "family", "Shoping": "family"}}
    with serving(tmp_path, ours.account() | named) as gate:
        tested = gate.run("account", "test", "home")
        assert (tested.returncode, "Shoping" in tested.stdout, ours.name in tested.stdout) == (1, True, True)
        page = gate.agent().call("list_tasks")
        assert (page["complete"], page["lists"], len(page["warnings"])) == (False, [ours.name], 1)
        # It may have been meant for the list that is missing.
        assert "settings" in gate.agent().refusal("add_task", title="Tea")["message"]


def test_a_name_that_two_lists_share_opens_neither(pim: Pim, tmp_path: Path) -> None:
    ours, namesake = (DavList(Collection(pim, "radicale")) for _ in range(2))
    namesake.fill("Merger")
    with serving(tmp_path, ours.account | {"calendars": {"Errands": "family"}}) as gate:
        page = gate.agent().call("list_tasks")
        assert (page["tasks"], page["complete"]) == ([], False)
