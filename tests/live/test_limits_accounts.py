"""The limits on lists, contacts, calendars and mail, and on requests to Microsoft and Google."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pytest

from cloud.contacts import OutlookContacts
from cloud.files import Drive, OneDrive
from cloud.server import Cloud
from harness import Gate, Json, eventually
from harness.calendars import YEAR, Collection, Reply, at, ics, vevent, web_site
from harness.caps import MIB, within
from harness.clock import HOUR, MINUTE, SlowClock
from harness.cloud import account_settings, sign_in
from harness.cloud_diaries import CloudDiary, GoogleDiary, GraphDiary
from harness.diaries import OWNER, Seed
from harness.diary_fixtures import TEA, Planner
from harness.household import demo_household, household
from harness.mail_fixtures import on_both_clouds, on_google, on_microsoft
from harness.pim import Pim
from harness.subjects import answer
from harness.task_lists import CloudList, Item, serving

Slowly = Callable[..., SlowClock]


@pytest.fixture
def slowly(tmp_path: Path) -> Iterator[Slowly]:
    """Serves one account on a slow clock."""

    def start(account: Json, cloud: Cloud | None = None, user: str = OWNER) -> SlowClock:
        gate = household(tmp_path, [account])
        if cloud:
            sign_in(gate, cloud, account["name"], user)
        clock = SlowClock(gate)
        running.enter_context(gate.serving())
        running.enter_context(within(gate, mebibytes=32, seconds=10))
        return clock

    with ExitStack() as running:
        yield start


@pytest.fixture
def errands(provider: str) -> Iterator[CloudList]:
    with (stored := CloudList(provider)).cloud:
        yield stored


def asks(cloud: Cloud, gate: Gate, tool: str, part: str = "", **arguments: Any) -> bool:
    """Whether the call causes a request with this in its path."""
    before = len(cloud.requests)
    gate.agent().call(tool, **arguments)
    return any(part in it.path for it in cloud.requests[before:])


@on_both_clouds
def test_lists_of_an_account_and_requests_at_a_time(errands: CloudList, provider: str, tmp_path: Path) -> None:
    lists = errands.service.lists
    with serving(tmp_path, errands.account, cloud=errands.cloud) as gate, within(gate, mebibytes=32, seconds=15):
        errands.cloud.delay = 0.3
        gate.agent().call_at_once("list_tasks", [{"list": "Errands"}] * {"microsoft365": 6, "google": 12}[provider])
        assert errands.cloud.most_at_once == {"microsoft365": 4, "google": 10}[provider]
        errands.cloud.delay = 0

        hidden = "Flagged Emails" in lists
        lists |= {f"List {number}": {} for number in range(100 - len(lists))}
        assert len(gate.agent().call("list_tasks")["lists"]) == 100 - hidden
        for more in (1 + hidden, 1000):
            lists |= {f"More {number}": {} for number in range(more)}
            assert "more than 100" in gate.agent().refusal("list_tasks")["message"]


@on_both_clouds
def test_tasks_of_a_list_and_their_notes(errands: CloudList, tmp_path: Path) -> None:
    errands.fill(Item("Short", notes="é" * 500), Item("Long", notes="é" * 8000))
    with serving(tmp_path, errands.account, cloud=errands.cloud) as gate, within(gate, mebibytes=32, seconds=15):
        long, short = (it["notes"] for it in gate.agent().call("list_tasks")["tasks"])
        assert (short, long.rstrip("…")) in [("é" * 500, "é" * count) for count in (499, 500)]
        errands.tasks.clear()
        for first, last in [(0, 2000), (2000, 5000)]:
            errands.fill(*(Item(f"Task {number}", done=True) for number in range(first, last)))
            assert len(gate.agent().call("list_tasks", done=True, limit=1)["warnings"]) == (last > 2000)


def test_folders_of_contacts_and_their_age(slowly: Slowly) -> None:
    outlook = OutlookContacts()
    with Cloud([outlook]) as cloud:
        clock = slowly(account_settings(cloud, "microsoft365", "ours", "family", ["contacts"]), cloud)
        for first, last in [(0, 20), (20, 21), (21, 2000)]:
            for number in range(first, last):
                outlook.add(f"Folder{number}" if number else "", displayName=f"Member {number}")
            found = clock.gate.agent().call("search_contacts", text="member", limit=200)
            assert (len(found["contacts"]), len(found["warnings"])) == (20, last > 20)
            clock.skip(28)
            assert not asks(cloud, clock.gate, "search_contacts", text="member")
            clock.skip(3)


@on_both_clouds
def test_matches_for_documents(provider: str, tmp_path: Path) -> None:
    drive = Drive() if provider == "google" else OneDrive()
    cloud = Cloud([drive])
    with cloud, serving(tmp_path, account_settings(cloud, provider, "ours", "family", ["docs"]), cloud=cloud) as gate:
        for first, last in [(0, 200), (200, 5000)]:
            for number in range(first, last):
                drive.add(name=f"Scan {number}")
            with within(gate, mebibytes=16, seconds=5):
                found = gate.agent().call("search_documents", text="scan", limit=200)
            assert (len(found["documents"]), found["complete"]) == (200, last == 200)


@on_microsoft
def test_waits_for_a_provider(errands: CloudList, slowly: Slowly) -> None:
    cloud, clock = errands.cloud, slowly(errands.account, errands.cloud)

    def ends_after(seconds: int, skips: int) -> Json:
        before = len(cloud.requests)
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(answer, clock.gate, "list_tasks")
            for sent in range(1, skips + 1):
                eventually(lambda: len(cloud.requests) - before, sent)
                clock.lasts(seconds, lambda: not call.done() and len(cloud.requests) - before == sent)  # noqa: B023
        return call.result()

    cloud.throttle(2, 3)
    assert ends_after(3, skips=2)["complete"]
    cloud.throttle(1000, 3)
    assert ends_after(3, skips=2)["error"]["code"] == "rate_limited"
    cloud.mend()
    for seconds in (4, HOUR):
        clock.skip(5)
        cloud.throttle(1, seconds)
        assert ends_after(0, skips=0)["error"]["code"] == "rate_limited"
    clock.skip(HOUR)
    assert ends_after(0, skips=0)["complete"]

    cloud.delay = 60
    assert ends_after(20, skips=1)["error"]["code"] == "source_unavailable"


@on_microsoft
def test_the_pause_after_a_new_token_was_refused(errands: CloudList, slowly: Slowly) -> None:
    clock = slowly(errands.account, errands.cloud)
    errands.cloud.fail("GET", "", 401, times=10_000)

    def renewals() -> int:
        assert clock.gate.agent().refusal("list_tasks")["code"] == "sign_in_required"
        return len(errands.cloud.token_requests)

    first = renewals()
    clock.lasts(MINUTE, lambda: renewals() == first)


def test_the_age_of_a_feed_and_the_wait_for_it(slowly: Slowly) -> None:
    awake = threading.Event()
    awake.set()

    def feed(_: object) -> Reply:
        awake.wait(60)
        return 200, {}, ics().encode()

    with web_site(feed) as site, ThreadPoolExecutor(1) as pool:
        clock = slowly({"name": "feed", "provider": "ical", "realm": "family", "url": site.url})
        clock.gate.agent().call("list_events")
        clock.lasts(30, lambda: clock.gate.agent().call("list_events")["complete"] and len(site.requests) == 1)
        awake.clear()
        clock.skip(31)
        call = pool.submit(clock.gate.agent().refusal, "list_events")
        eventually(lambda: len(site.requests), 3)
        clock.lasts(20, lambda: not call.done())
        awake.set()
        assert call.result()["code"] == "source_unavailable"


@on_google
def test_the_age_of_what_is_kept_of_a_hosted_calendar(diary: CloudDiary, slowly: Slowly) -> None:
    diary.put("tea", TEA)
    clock = slowly(diary.account, diary.cloud)

    def whole_fetches() -> int:
        clock.gate.agent().call("list_events", **YEAR)
        return sum(it.path.endswith("events") and "syncToken" not in it.query for it in diary.cloud.requests)

    first = whole_fetches()
    clock.lasts(2, lambda: not asks(diary.cloud, clock.gate, "list_events", **YEAR))
    clock.lasts(5 * MINUTE - clock.skipped, lambda: not asks(diary.cloud, clock.gate, "list_events", "List", **YEAR))
    clock.lasts(3 * HOUR - clock.skipped, lambda: whole_fetches() == first, margin=5)


@on_microsoft
def test_the_age_of_a_shared_calendar_without_a_delta(diary: GraphDiary, slowly: Slowly) -> None:
    shared = diary.another("Team")
    shared.calendar.owner, shared.calendar.has_delta = "boss@example.test", False
    clock = slowly(diary.account | {"calendars": {"Team": "family"}}, diary.cloud)
    assert asks(diary.cloud, clock.gate, "list_events", **YEAR)
    clock.lasts(30, lambda: not asks(diary.cloud, clock.gate, "list_events", **YEAR))


def test_the_age_of_the_lists_on_a_caldav_server(pim: Pim, slowly: Slowly) -> None:
    Collection(pim, "radicale")
    clock = slowly(pim.calendar_account("lists", "family", "family") | {"shelves": ["tasks"]})
    lists = clock.gate.agent().call("list_tasks")["lists"]
    Collection(pim, "radicale")
    clock.lasts(30, lambda: clock.gate.agent().call("list_tasks")["lists"] == lists)


@on_google
def test_the_size_of_a_span_and_of_those_that_are_kept(planner: Planner, diary: CloudDiary) -> None:
    def is_fetched(year: int) -> bool:
        before = len(diary.cloud.requests)
        assert planner.agent.call("list_events", start=f"{year}-01-01", end=f"{year}-02-01")["complete"]
        return any(it.path.endswith("events") and "syncToken" not in it.query for it in diary.cloud.requests[before:])

    diary.service.pages.page_size = 5
    for year, mebibytes in {2030: 3, 2033: 23, 2036: 60}.items():
        for number in range(mebibytes):
            diary.put(f"{year} {number}", Seed("Long", f"{year}-01-15", notes="x" * MIB))
    with within(planner.gate, mebibytes=4 * 24, seconds=20):
        assert [is_fetched(year) for year in (2030, 2040, 2030, 2033, 2033, 2040)] == [1, 1, 0, 1, 0, 0]
        planner.agent.call("list_events", start="2045-01-01")
        assert is_fetched(2033)
        assert planner.agent.refusal("list_events", start="2036-01-15")["code"] == "out_of_range"


@on_google
def test_gaps_of_a_series_that_is_moved(planner: Planner, diary: CloudDiary) -> None:
    for hour, gaps in [(10, 100), (14, 200)]:
        days = tuple(f"{date(2030, 3, 18) + timedelta(weeks=number + 1)}" for number in range(gaps))
        diary.put(str(gaps), Seed("Swim", f"2030-03-18T{hour}:00", weeks=gaps + 1, skipped=days))
        change = {"id": planner.id_at(f"03-18 {hour}:00"), "start": "2030-03-18T11:00", "applies_to": "all"}
        with within(planner.gate, mebibytes=16, seconds=5):
            assert ("the limit is 100" in str(answer(planner.gate, "update_event", **change))) == (gaps > 100)


@on_google
def test_reminders_at_google(planner: Planner, diary: GoogleDiary) -> None:
    diary.put("tea", TEA)
    with within(planner.gate, mebibytes=16, seconds=5):
        for minutes in range(1, 6):
            planner.write("update_event", "03-04 16:00", reminder_minutes=100 * minutes)
        refusal = planner.agent.refusal("update_event", id=planner.id_at("03-04 16:00"), reminder_minutes=7)
    assert "at most 5" in refusal["message"]


def test_how_far_clashes_and_a_moved_event_are_looked_for(tmp_path: Path) -> None:
    gate = demo_household(tmp_path)
    with gate.serving(), within(gate, mebibytes=16, seconds=10):
        agent = gate.agent()
        for hour, days in [(1, 89), (3, 91), (5, 3000)]:
            gate.write("create_event", title="Dentist", start=f"{date(2030, 1, 1) + timedelta(days)}T0{hour}:00")
            series = agent.propose(
                "create_event", title="Swim", start=f"2030-01-01T0{hour}:00", recurrence="FREQ=DAILY"
            )
            assert ("Dentist" in series["preview"]) == (days < 90)
        for rule in ("FREQ=HOURLY", "FREQ=SECONDLY", "FREQ=DAILY;BYHOUR=9,10"):
            assert agent.refusal("create_event", title="Swim", start="2030-01-01T09:00", recurrence=rule)

    feed = {"name": "feed", "provider": "ical", "realm": "family", "path": "feed.ics"}
    with serving(tmp_path, feed) as gate, within(gate, mebibytes=16, seconds=10):
        (tmp_path / "feed.ics").write_text(ics(vevent("tea", "Tea", *at("20300304T1600", "20300304T1700"))))
        (event,) = gate.agent().call("list_events", start="2030-03-04")["events"]
        for day, is_found in {"20320303": True, "20280305": True, "20320320": False, "99990101": False}.items():
            (tmp_path / "feed.ics").write_text(ics(vevent("tea", "Tea", *at(f"{day}T1600", f"{day}T1700"))))
            assert ("error" not in answer(gate, "get_event", id=event["id"])) == is_found, day
