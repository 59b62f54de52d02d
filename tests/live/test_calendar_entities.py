"""Home Assistant's local calendar as an account."""

from typing import Any

from harness import House, Serve
from harness.calendars import YEAR, all_events, brief

ENTITY = "calendar.family"


def test_events_are_written_to_home_assistant_and_read_back(house: House, serve: Serve) -> None:
    def stored() -> list[Any]:
        window = {name: f"{day}T00:00:00Z" for name, day in YEAR.items()}
        return list(house.http.get(f"/api/calendars/{ENTITY}", params=window).raise_for_status().json())

    def agenda() -> list[str]:
        return [f"{brief(*it['start'].values())} {it['summary']}" for it in stored()]

    def write(tool: str, at: str | None = None, **arguments: Any) -> None:
        receipt = gate.write(tool, agent, **arguments, **({"id": id_at(at)} if at else {}))
        assert receipt["status"] == "done", receipt
        assert [f"{brief(it['start'])} {it['title']}" for it in all_events(agent, **YEAR)] == agenda()

    def id_at(start: str) -> str:
        return str(next(it["id"] for it in all_events(agent, **YEAR) if brief(it["start"]) == start))

    for uid in {event["uid"] for event in stored()}:
        house.command("calendar/event/delete", entity_id=ENTITY, uid=uid)
    account = {"name": "home", "provider": "home_assistant", "realm": "family", "entity": ENTITY}
    gate = serve(accounts=[account], agents=[{"name": "diary", "scopes": ["family"]}])
    agent = gate.agent("diary")

    write("create_event", title="Fair", start="2030-05-04", location="Green", notes="One; two,\nthree")
    write("update_event", "05-04", title="Fête", clear=["location"])
    assert [(it["description"], it["location"] or "") for it in stored()] == [("One; two,\nthree", "")]
    write("delete_event", "05-04")

    write("create_event", title="Swim", start="2030-03-04T10:00", recurrence="FREQ=WEEKLY;UNTIL=20300408")
    write("update_event", "03-11 10:00", title="Dive", start="2030-03-12T11:00")
    write("delete_event", "03-18 10:00")
    write("delete_event", "04-01 10:00", applies_to="following")
    assert agenda() == ["03-04 10:00 Swim", "03-12 11:00 Dive", "03-25 10:00 Swim"]

    whole = agent.refusal("update_event", id=id_at("03-25 10:00"), title="Row", applies_to="all")
    guests = agent.refusal("create_event", title="Tea", start="2030-03-04", attendees=["a@example.test"])
    assert (whole["code"], guests["code"]) == ("unsupported", "unsupported")

    change = {"id": id_at("03-25 10:00"), "title": "Row"}
    token = gate.approve(agent.propose("update_event", **change))
    last = stored()[-1]
    theirs = {"summary": "Theirs", "dtstart": last["start"]["dateTime"], "dtend": last["end"]["dateTime"]}
    house.command(
        "calendar/event/update", entity_id=ENTITY, uid=last["uid"], recurrence_id=last["recurrence_id"], event=theirs
    )
    assert agent.refusal("update_event", **change, confirmation_token=token)["code"] == "conflict"

    write("delete_event", "03-04 10:00", applies_to="all")
    assert agenda() == []
