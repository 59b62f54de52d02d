"""Series in another zone or with exceptions, and clock changes, at every provider."""

from dataclasses import replace
from pathlib import Path

import pytest

from harness import Json
from harness.calendars import Collection, serving
from harness.diary_fixtures import FULL, SWIM, WRITABLE, Planner
from harness.pim import Pim

writable = pytest.mark.parametrize("provider", WRITABLE)
full = pytest.mark.parametrize("provider", FULL)
NEW_YORK = "America/New_York"


@writable
def test_a_new_series_keeps_the_zone_that_is_named(planner: Planner, provider: str) -> None:
    call = {"title": "Call", "start": f"2030-03-08T10:00[{NEW_YORK}]", "recurrence": "FREQ=WEEKLY;INTERVAL=2;COUNT=3"}
    preview = planner.write("create_event", **call)["preview"]
    zone = planner.agent.call("get_event", id=planner.id_at("03-08 16:00")).get("recurrence_zone")
    if provider == "home_assistant":
        assert f"Note: This calendar repeats it by its own clock, not by that of {NEW_YORK}." in preview
        assert (zone, len(planner.diary.agenda())) == (None, 3)
    else:
        assert f"Repeats: every 2 weeks, 3 times, by the clock of {NEW_YORK}" in preview
        assert (zone, planner.diary.agenda()) == (
            NEW_YORK,
            [f"{it}:00 Call" for it in ("03-08 16", "03-22 15", "04-05 16")],
        )
        moved = planner.write("update_event", "03-08 16:00", start="17:00", applies_to="all")
        assert moved["preview"].endswith(f"by the clock of {NEW_YORK}")


@full
@pytest.mark.parametrize(("hour", "there", "later"), [("10", "15", "16"), ("05", "10", "11")])
def test_a_series_is_moved_to_another_zone_with_its_gaps(planner: Planner, hour: str, there: str, later: str) -> None:
    planner.diary.put("swim", SWIM)
    before = planner.diary.agenda()
    moved = planner.write("update_event", "03-25 10:00", start=f"2030-03-25T{hour}:00[{NEW_YORK}]", applies_to="all")
    assert f"by the clock of {NEW_YORK} (before: every week on Monday, 6 times)" in moved["preview"]
    starts = [f"03-18 {there}", f"03-25 {there}", f"04-01 {later}", "04-16 18", f"04-22 {later}"]
    assert [it[:8] for it in planner.diary.agenda()] == starts
    planner.write("undo_action")
    assert planner.diary.agenda() == before


@full
def test_the_zone_that_a_series_has_is_no_change(planner: Planner) -> None:
    planner.diary.put("swim", SWIM)
    for zone, applies_to in [("Amsterdam", "all"), ("Berlin", "following")]:
        same = {"id": planner.id_at("03-25 10:00"), "start": f"2030-03-25T10:00[Europe/{zone}]"}
        assert "nothing to change" in planner.agent.refusal("update_event", **same, applies_to=applies_to)["message"]


@writable
def test_a_series_is_named_by_its_own_title(planner: Planner, provider: str) -> None:
    planner.diary.put("swim", replace(SWIM, guests=()))
    gala = planner.id_at("04-16 18:00")

    def preview(tool: str, applies_to: str, **more: str) -> str:
        return str(planner.agent.propose(tool, id=gala, applies_to=applies_to, **more)["preview"])

    assert preview("delete_event", "this").startswith('Delete this one occurrence of "Gala"')
    whole = preview("delete_event", "all")
    assert whole.startswith('Delete every occurrence of "Swim"')
    assert 'This occurrence: "Gala"' in whole
    assert "Repeats: every week" in whole
    if provider != "home_assistant":
        assert preview("delete_event", "following").startswith('Delete this and all later occurrences of "Swim"')
        assert preview("update_event", "all", location="Lake").startswith('Change every occurrence of "Swim"')


@writable
def test_an_event_may_span_a_clock_change(planner: Planner) -> None:
    planner.write("create_event", title="Sleepover", start="2030-03-30T18:00", end="2030-03-31T10:00")
    assert [(it.start, it.end) for it in planner.diary.events()] == [("03-30 18:00", "03-31 10:00")]
    planner.write("update_event", "03-30 18:00", start="2030-10-26")
    assert [(it.start, it.end) for it in planner.diary.events()] == [("10-26 18:00", "10-27 10:00")]


@writable
def test_two_deletions_that_cannot_both_work_are_not_both_asked(planner: Planner, provider: str) -> None:
    planner.diary.put("swim", SWIM)
    first, second = ({"id": planner.id_at(it)} for it in ("03-25 10:00", "04-01 10:00"))
    planner.agent.propose("delete_event", **first)
    if provider == "home_assistant":
        planner.agent.propose("delete_event", **second)
    else:
        assert "one change at a time" in planner.agent.refusal("delete_event", **second)["message"]
    for aim in (first, second):
        planner.write("delete_event", **aim)
    assert [it[:5] for it in planner.diary.agenda()] == ["03-18", "04-16", "04-22"]


@full
def test_a_waiting_update_may_be_corrected_but_holds_up_other_occurrences(planner: Planner) -> None:
    planner.diary.put("swim", SWIM)
    first, second = (planner.id_at(it) for it in ("03-25 10:00", "04-01 10:00"))
    agent = planner.agent
    slip = agent.propose("update_event", id=first, start="15:00")
    assert agent.propose("update_event", id=first, start="15:00")["confirmation_id"] == slip["confirmation_id"]
    for refusal in (
        agent.refusal("update_event", id=second, start="15:00"),
        agent.refusal("delete_event", id=second),
        agent.refusal("delete_event", id=second, applies_to="following"),
    ):
        assert (refusal["code"], "one change at a time" in refusal["message"]) == ("conflict", True)
    agent.propose("delete_event", id=first)
    agent.propose("update_event", id=first, location="Lake", applies_to="all")

    # Once the correction has run, what still waits for the old version is in nobody's way.
    planner.write("update_event", id=first, start="16:00")
    planner.write("update_event", id=second, start="16:00")
    assert [it[:11] for it in planner.diary.agenda()][1:3] == ["03-25 16:00", "04-01 16:00"]


@pytest.mark.parametrize("provider", ["home_assistant"])
def test_home_assistant_is_not_asked_for_what_it_would_get_wrong(planner: Planner) -> None:
    planner.diary.put("swim", SWIM)
    for start in ("03-18 10:00", "04-01 10:00", "04-16 18:00"):
        refusal = planner.agent.refusal("delete_event", id=planner.id_at(start), applies_to="following")
        assert "Tue 16 Apr 2030, 18:00 to 19:00 was changed on its own" in refusal["message"]
    empty = planner.agent.refusal("create_event", title="Tea", start="2030-03-04T16:00", end="16:00")
    assert "must end after it starts" in empty["message"]
    assert planner.gate.pending() == []
    planner.write("delete_event", "04-16 18:00")
    planner.write("delete_event", "04-01 10:00", applies_to="following")
    assert planner.diary.agenda() == ["03-18 10:00 Swim", "03-25 10:00 Swim"]


def test_a_calendar_that_only_one_account_has_needs_no_account(pim: Pim, tmp_path: Path) -> None:
    mum, dad, job = (Collection(pim, "radicale") for _ in range(3))
    accounts = mum.account("mum"), dad.account("dad"), dad.account("twin"), job.account("job", "work")
    tea: Json = {"title": "Tea", "start": "2030-03-04T16:00"}
    with serving(tmp_path, *accounts) as gate:
        assert gate.write("create_event", calendar=mum.name, **tea)["status"] == "done"
        codes = [gate.agent().refusal("create_event", calendar=it.name, **tea)["code"] for it in (dad, job)]
    assert (mum.agenda(), codes) == (["03-04 16:00 Tea"], ["ambiguous", "not_found"])
