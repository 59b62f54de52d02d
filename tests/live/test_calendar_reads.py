"""Reading calendars: windows, free time, realms, feeds, and staying in step with a server."""

import json
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from harness.calendars import (
    YEAR,
    ZONE,
    Collection,
    Reply,
    Request,
    all_events,
    at,
    brief,
    file_account,
    ics,
    passing_on,
    serving,
    vevent,
    web_site,
)
from harness.pim import Pim
from harness.wait import eventually

TEA = vevent("tea", "Tea", *at("20300304T1600", "20300304T1700"))
MERGER = vevent("merger", "Merger talks", *at("20300304T1000", "20300304T1200"), "LOCATION:Merger room")


@pytest.mark.parametrize("zone", ["America/Phoenix", "Pacific/Kiritimati"])
def test_days_are_the_households_days(tmp_path: Path, zone: str) -> None:
    today = datetime.now(ZoneInfo(zone)).date()
    text = ics(
        vevent("bins", "Bins", "DTSTART;VALUE=DATE:20240923", "RRULE:FREQ=WEEKLY;COUNT=4"),
        vevent("early", "Early", "DTSTART:20250101T000100", "RRULE:FREQ=DAILY"),
        vevent("late", "Late", "DTSTART:20250101T235900", "RRULE:FREQ=DAILY"),
    )
    with serving(tmp_path, file_account(tmp_path, "home", text), zone=zone) as gate:
        mondays = all_events(gate.agent(), start="2024-09-01", end="2024-11-01", limit=3)
        assert [it["start"] for it in mondays] == ["2024-09-23", "2024-09-30", "2024-10-07", "2024-10-14"]
        page = gate.agent().call("list_events", start="today")
        assert page["start"][:10] in {today.isoformat(), datetime.now(ZoneInfo(zone)).date().isoformat()}
        assert [it["start"][:16] for it in page["events"]] == [page["start"][:11] + t for t in ("00:01", "23:59")]
        assert gate.agent().refusal("list_events", start="2024-01-01", end="2030-01-01")["code"] == "out_of_range"


def test_free_time_counts_only_what_makes_someone_busy(tmp_path: Path) -> None:
    home = ics(
        TEA,
        vevent("off", "Off", *at("20300304T1300", "20300304T1400"), "STATUS:CANCELLED"),
        vevent("note", "Note", "DTSTART;VALUE=DATE:20300304", "TRANSP:TRANSPARENT"),
        vevent("trip", "Trip", "DTSTART;VALUE=DATE:20300305"),
    )
    accounts = file_account(tmp_path, "home", home), file_account(tmp_path, "job", ics(MERGER), "work")
    with serving(tmp_path, *accounts) as gate:

        def free(agent: str, **more: object) -> list[str]:
            hours = {"start": "2030-03-03", "end": "2030-03-06", "earliest": "9:00", "latest": "17:30"}
            page = gate.agent(agent).call("find_free_time", **hours, weekdays_only=True, **more)
            return [f"{brief(it['start'])} {it['minutes']}" for it in page["free"]]

        assert free("planner") == ["03-04 09:00 60", "03-04 12:00 240", "03-04 17:00 30"]
        assert free("planner", duration_minutes=61, ignore_all_day=True) == ["03-04 12:00 240", "03-05 09:00 510"]
        assert free("family") == ["03-04 09:00 420", "03-04 17:00 30"]


def test_the_calendars_of_one_account_stay_in_their_realms(pim: Pim, tmp_path: Path) -> None:
    home, job = Collection(pim, "radicale"), Collection(pim, "radicale")
    home.put("tea", TEA)
    job.put("merger", MERGER)
    job.put("more", vevent("more", "Merger lunch", *at("20300305T1200", "20300305T1300")))
    with serving(tmp_path, home.account() | {"calendars": {home.name: "family", job.name: "work"}}) as gate:
        family, planner = gate.agent(), gate.agent("planner")
        first = gate.agent("work").call("list_events", **YEAR, limit=1)
        assert [it["title"] for it in all_events(family, **YEAR)] == ["Tea"]
        for agent in (family, planner):
            for tool in ("get_event", "update_event", "delete_event"):
                assert agent.refusal(tool, id=first["events"][0]["id"]) == agent.refusal(tool, id="A" * 20)
            stolen = agent.refusal("list_events", **YEAR, cursor=first["next_cursor"])
            assert stolen == agent.refusal("list_events", **YEAR, cursor="A" * 32)
            for tool, more in (("list_events", {}), ("create_event", {"title": "x", "start": "2030-01-01"})):
                real, made_up = (str(agent.refusal(tool, calendar=name, **more)) for name in (job.name, "nothing"))
                assert real.replace(job.name, "nothing") == made_up
            assert all_events(agent, **YEAR, text="merger") == []

        times = {"start": "2030-03-04T10:00:00+01:00", "end": "2030-03-04T12:00:00+01:00", "all_day": False}
        assert all_events(planner, **YEAR, limit=1)[0] == {"account": "home", "busy": True, **times}
        long = {"title": "Outing", "start": "2030-03-04T11:00", "end": "2030-03-04T16:30", "calendar": home.name}
        previews = {
            name: gate.agent(name).propose("create_event", **long)["preview"] for name in ("family", "planner", "both")
        }
        assert [preview.count("It clashes with") for preview in previews.values()] == [1, 2, 2]
        assert ["Merger" in preview for preview in previews.values()] == [False, False, True]
        assert "busy time, Mon 4 Mar 2030, 10:00 to 12:00" in previews["planner"]
        assert gate.agent("both").refusal("create_event", title="x", start="2030-01-01")["code"] == "ambiguous"


def test_a_calendar_that_is_gone_is_missed_only_in_its_own_realm(pim: Pim, tmp_path: Path) -> None:
    home = Collection(pim, "xandikos")
    with serving(tmp_path, home.account() | {"calendars": {home.name: "family", "Renamed": "work"}}) as gate:
        assert [gate.agent(name).call("list_events")["complete"] for name in ("family", "both")] == [True, False]
        assert gate.agent("work").refusal("list_events")["code"] == "source_unavailable"


def test_a_feeds_address_stays_secret_and_its_failure_hides_no_other_account(tmp_path: Path) -> None:
    def answer(request: Request) -> Reply:
        replies: dict[str, Reply] = {
            "/moved": (302, {"Location": "/good"}, b""),
            "/good": (200, {}, ics(TEA).encode()),
            "/gone": (404, {}, request.path.encode()),
            "/page": (200, {}, b"<html>Sign in</html>"),
            "/cut": (200, {}, ics(MERGER, TEA)[:-40].encode()),
        }
        return replies.get(request.path.removesuffix("/s3cret.ics"))

    with web_site(answer) as site:
        names = ["moved", "gone", "page", "cut", "dropped"]
        feeds = [
            {"name": it, "provider": "ical", "realm": "family", "url": f"{site.url}/{it}/s3cret.ics"} for it in names
        ]
        with serving(tmp_path, *feeds) as gate:
            page = gate.agent().call("list_events", **YEAR)
            assert [it["title"] for it in page["events"]] == ["Merger talks", "Tea"]
            assert (page["complete"], len(page["warnings"])) == (False, 4)
            refusals = [gate.agent().refusal("list_events", account=name) for name in ("gone", "page", "dropped")]
            assert {refusal["code"] for refusal in refusals} == {"source_unavailable"}
            doctor = gate.run("doctor", "--probe")
            assert "s3cret" not in json.dumps([page, refusals, gate.log(), doctor.stdout, doctor.stderr])


@pytest.mark.parametrize("provider", ["caldav", "ical"])
def test_a_password_follows_no_redirect_to_another_server(tmp_path: Path, provider: str) -> None:
    with web_site(lambda _: (404, {}, b"")) as other, web_site(lambda _: (307, {"Location": other.url}, b"")) as own:
        account = {"name": "home", "provider": provider, "realm": "family", "url": own.url, "username": "family"}
        with serving(tmp_path, account | {"password_env": "FAMILY_PASSWORD"}) as gate:
            assert "another one" in gate.agent().refusal("list_events")["message"]
    assert own.requests
    assert other.requests == []


def misjudged() -> dict[str, str]:
    """Series that servers overlook in a query by time, each under a day that it falls on."""
    monday = at("20300304T1000", "20300304T1100")
    onward = f"RECURRENCE-ID;RANGE=THISANDFUTURE;TZID={ZONE}:20300325T100000"
    rules = "RRULE:FREQ=MONTHLY;BYDAY=1MO;COUNT=3", "RRULE:FREQ=MONTHLY;BYDAY=3WE;COUNT=3"
    return {
        "2030-09-02": vevent("bins", "Bins", "DTSTART;VALUE=DATE:20300107", "RDATE;VALUE=DATE:20300121,20300902"),
        "2030-10-08": vevent("added", "Added", *monday, f"RDATE;TZID={ZONE}:20301008T100000"),
        "2030-02-01": vevent("off", "Off", *at("20300201T1000", "20300201T1100"), "RRULE:FREQ=YEARLY;BYMONTH=12"),
        "2030-05-15": vevent("two", "Two", *monday, *rules),
        "2030-04-11": vevent("moved", "Moved", *monday, "RRULE:FREQ=WEEKLY;COUNT=6")
        + vevent("moved", "Moved", *at("20300328T1200", "20300328T1300"), onward),
    }


@pytest.mark.parametrize("server", ["radicale", "xandikos"])
def test_a_first_read_finds_what_the_server_overlooks(pim: Pim, tmp_path: Path, server: str) -> None:
    calendar, series = Collection(pim, server), misjudged()
    if server == "xandikos":
        del series["2030-05-15"]  # It would fail every query by time, and so hide the other cases
    for day, text in series.items():
        calendar.put(day, text)
    with serving(tmp_path, *(calendar.account(f"d{day}") for day in series)) as gate:
        found = {day: len(all_events(gate.agent(), account=f"d{day}", start=day)) for day in series}
    assert found == dict.fromkeys(series, 1)


def test_a_server_that_gives_few_events_at_a_time_is_asked_for_less(pim: Pim, tmp_path: Path) -> None:
    calendar = Collection(pim, "radicale")
    for month in range(1, 13):
        calendar.put(f"e{month}", vevent(f"e{month}", "Tea", f"DTSTART:2030{month:02}04T100000Z"))

    def answer(request: Request) -> Reply:
        reply = passing_on(calendar)(request)
        return (403, {}, b"") if reply and reply[2].count(b"BEGIN:VEVENT") > 10 else reply

    with web_site(answer) as site, serving(tmp_path, calendar.account() | {"url": site.url}) as gate:
        assert [len(all_events(gate.agent(), start=f"2030-0{month}-04")) for month in (3, 6)] == [1, 1]
        assert [it.method for it in site.requests].count("REPORT") == 3


def test_a_change_made_elsewhere_shows_within_a_minute(pim: Pim, tmp_path: Path) -> None:
    calendars = [Collection(pim, server) for server in ("radicale", "xandikos")]
    feed = [TEA]
    for calendar in calendars:
        calendar.put("tea", TEA)
    with (
        web_site(passing_on(calendars[0])) as radicale,
        web_site(passing_on(calendars[1])) as xandikos,
        web_site(lambda _: (200, {}, ics(*feed).encode())) as web,
    ):
        sites = radicale, xandikos
        accounts = [it.account(it.server) | {"url": site.url} for it, site in zip(calendars, sites, strict=True)]
        with serving(
            tmp_path, *accounts, {"name": "feed", "provider": "ical", "realm": "family", "url": web.url}
        ) as gate:

            def titles() -> list[str]:
                return sorted(it["title"] for it in all_events(gate.agent(), **YEAR))

            assert titles() == ["Tea"] * 3
            # The first check takes a sync token, and the second uses it.
            for old, new, event, title in (("tea", "old", MERGER, "Merger talks"), ("old", "a b&c@d", TEA, "Tea")):
                fetched_at = gate.agent().call("list_events", **YEAR)["fetched_at"]
                for calendar, site in zip(calendars, sites, strict=True):
                    calendar.delete(old)
                    calendar.put(new, event)
                    site.requests.clear()
                feed[:] = [event]
                eventually(titles, [title] * 3, seconds=60)
                assert gate.agent().call("list_events", **YEAR)["fetched_at"] > fetched_at
    for site in sites:
        reports = [request.body.split()[0] for request in site.requests if request.method == "REPORT"]
        assert reports == [b"<d:sync-collection", b"<c:calendar-multiget"]
