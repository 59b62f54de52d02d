"""What a household says in a week, as a model passes it on, against the demo's house and accounts."""

import json
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import pytest

from harness import Gate, Json
from harness.batches import step, switch
from harness.household import household, letter

ACCOUNTS: list[Json] = [
    {"name": "home", "provider": "demo", "realm": "family", "address": "family@home.example"},
    {"name": "lists", "provider": "demo", "realm": "family", "shelves": ["tasks"]},
]
DARK = {"tool": "toggle_device", "area": "{room}", "domain": "light", "state": "off"}
TEMPLATES = [
    {"name": "dark", "actions": [DARK]},
    {"name": "leaving home", "actions": [switch("Kitchen Lights", "off")]},
    {"name": "bedtime 1", "actions": [switch("Ceiling Light", "off")]},
]
CHESS: Json = {"title": "Chess", "start": "2031-03-05T11:00"}


@pytest.fixture
def gate(tmp_path: Path) -> Iterator[Gate]:
    gate = household(tmp_path, ACCOUNTS, templates=TEMPLATES)
    with gate.serving():
        yield gate


def preview(gate: Gate, tool: str, /, **arguments: Any) -> str:
    proposal = gate.agent().propose(tool, **arguments)
    gate.decide(proposal, "deny")
    return str(proposal["preview"])


def starts(gate: Gate) -> list[str]:
    events = gate.agent().call("list_events", text="Chess", start="2031-03-01", end="2031-04-01")["events"]
    return [each["start"][:16] for each in events]


def today() -> date:
    return datetime.now(ZoneInfo("Europe/Amsterdam")).date()


def test_a_change_of_mind_about_an_event_is_no_repeat(gate: Gate) -> None:
    event = gate.write("create_event", **CHESS)["results"][0]["id"]
    for start in ["2031-03-06T12:00", "2031-03-05T11:00", "2031-03-06T12:00"]:
        event = gate.write("update_event", id=event, start=start)["results"][0]["observed"]["id"]
        assert starts(gate) == [start]
    gate.write("delete_event", id=event)
    gate.write("create_event", **CHESS)
    assert "repeated" in gate.agent().call("create_event", **CHESS)
    assert starts(gate) == [CHESS["start"]]


def test_a_mail_to_a_corrected_contact_is_no_repeat(gate: Gate) -> None:
    mail: Json = {"to": "Mum", "subject": "Late", "body": "Ten minutes."}
    for address in ("old@example.org", "new@example.org"):
        gate.write("remember", name="Mum", value=address)
        receipt = gate.write("send_email", **mail)
        assert (receipt["targets"], "This repeats" in receipt["preview"]) == ([address], "new" in address)
        assert gate.agent().call("send_email", **mail)["repeated"]


def test_what_was_redone_is_the_next_to_undo(gate: Gate) -> None:
    gate.write("toggle_device", name="Kitchen Lights", brightness=10)
    lamp = gate.write("toggle_device", name="Floor Lamp", state="toggle")["targets"]
    gate.write("undo_action", confirmation_id=gate.write("undo_action")["confirmation_id"])
    assert gate.write("undo_action")["targets"] == lamp
    assert "Kitchen Lights" in preview(gate, "undo_action")


def test_a_series_that_was_deleted_can_be_added_again(gate: Gate) -> None:
    series: Json = CHESS | {"recurrence": "FREQ=WEEKLY;COUNT=2"}
    gate.write("create_event", **series)
    (second,) = gate.agent().call("list_events", text="Chess", start="2031-03-10", end="2031-03-15")["events"]
    gate.write("delete_event", id=second["id"], applies_to="all")
    gate.write("create_event", **series)
    assert len(starts(gate)) == 2


def test_a_step_that_was_left_out_as_a_repeat_stays_one(gate: Gate) -> None:
    steps = [step("create_event", **CHESS), step("add_task", title="Jam", list="Shopping")]
    gate.write("run_actions", actions=steps)
    gate.write("run_actions", actions=[*steps, step("send_email", **letter())])
    for each in steps:
        assert "repeated" in gate.agent().call(each["tool"], **each["arguments"])


def test_a_parameter_cannot_become_a_list_or_drop_its_argument(gate: Gate) -> None:
    for room in ["Kitchen\x1fOffice", "\xa0[]", '\u2003["Kitchen", "Office"]']:
        refusal = gate.agent().refusal("run_actions", template="dark", parameters={"room": room})
        assert "one plain value" in refusal["message"]


def test_a_template_is_found_as_people_say_it(gate: Gate) -> None:
    agent = gate.agent()
    for said, name in [("leavng home", "leaving home"), ("the bed time one", "bedtime 1")]:
        assert name in preview(gate, "run_actions", template=said)
    for said in ["not leaving home", "leaving home Mia", "bedtime 2"]:
        assert agent.refusal("run_actions", template=said)["code"] == "not_found", said
    assert "Kitchen Lights" in preview(gate, "run_actions", template="dark", room="kitchen")
    assert "no parameter" in agent.refusal("run_actions", template="leaving home", room="kitchen")["message"]
    assert "run_actions" in agent.refusal("set_scene", name="leaving home")["message"]


def test_a_later_step_makes_an_exception(gate: Gate) -> None:
    steps = [switch("the lights in the living room", "off"), switch("Floor Lamp", "on", brightness=10)]
    receipt = gate.write("run_actions", actions=steps)
    assert [[it["id"] for it in each["results"]] for each in receipt["steps"]] == [
        ["light.ceiling"],
        ["light.floor_lamp"],
    ]
    assert "Floor Lamp" not in receipt["steps"][0]["preview"]


def test_undo_owns_up_to_a_mail_from_the_demo_mailbox(gate: Gate) -> None:
    gate.write("run_actions", actions=[step("send_email", **letter()), switch("Floor Lamp", "on")])
    assert "cannot be taken back" in preview(gate, "undo_action")
    gate.write("send_email", **letter())
    assert "cannot be taken back" in gate.agent().refusal("undo_action", confirmation_id="latest")["message"]


def test_days_and_times_in_words(gate: Gate) -> None:
    agent, day = gate.agent(), today()
    tomorrow, later = day + timedelta(1), day + timedelta(3)
    for start, meant in [
        ("tomorrow at 3pm", tomorrow),
        (f"15:00 on {later:%A}", later),
        (f"next {day:%A} 3:00 PM", day + timedelta(7)),
    ]:
        shown = preview(gate, "create_event", title="Tea", start=start, end="4:30pm")
        assert f"{meant:%a %-d %b %Y}, 15:00 to 16:30" in shown
    assert agent.call("list_events", start=f"{later:%A}")["start"].startswith(str(later))
    for start in ["tomorrow at 3", "tomorrow 13pm", "tomorrow 15:00Z", "next week"]:
        assert f"Today is {day:%A} {day}" in agent.refusal("create_event", title="Tea", start=start)["message"]
    assert "needs a day" in agent.refusal("create_event", title="Tea", start="15:00")["message"]

    event = gate.write("create_event", **CHESS)["results"][0]["id"]
    gate.write("update_event", id=event, start="6pm")
    assert starts(gate) == ["2031-03-05T18:00"]
    (free,) = agent.call("find_free_time", start="2031-03-09", earliest="1pm", latest="2pm")["free"]
    assert (free["start"][11:16], free["minutes"]) == ("13:00", 60)

    past = agent.call("get_device_history", name="Thermostat", start=f"{later:%A}")
    assert past["start"].startswith(str(later - timedelta(7)))
    assert agent.call("get_device_history", name="Thermostat", start="last night")["start"][11:16] == "22:00"
    assert [len(agent.call("list_recent_emails", since=it)["emails"]) for it in ("-3h", "-7d")] == [1, 3]


def test_what_is_remembered_works_as_it_is_said(gate: Gate) -> None:
    gate.write("remember", name="cosy", value="21 degrees")
    gate.write("remember", name="dusk", value="orange")
    gate.write("remember", name="Teacher", value="office@school.example")
    assert "21 °C" in preview(gate, "adjust_thermostat", temperature="cosy")
    assert "orange" in preview(gate, "toggle_device", name="Floor Lamp", color="dusk")
    assert "To: office@school.example" in preview(gate, "send_email", **letter(to="the teacher"))
    mails = gate.agent().call("list_recent_emails", **{"from": "our teacher"})["emails"]
    assert [each["subject"] for each in mails] == ["Trip on Friday"]
    assert '"Milk"' in preview(gate, "complete_task", title="the milk")


def test_downstairs_is_the_ground_floor_and_a_level_is_no_change(gate: Gate) -> None:
    agent = gate.agent()
    for target in [{"name": "the lights downstairs"}, {"floor": "downstairs", "domain": "light"}]:
        proposal = agent.propose("toggle_device", **target, state="off")
        assert proposal["targets"] == ["light.ceiling", "light.floor_lamp", "light.kitchen"]
    assert "not a change" in agent.refusal("toggle_device", name="Speaker", volume="+10")["message"]


def test_of_two_thermostats_one_must_be_named(tmp_path: Path) -> None:
    entities = [{"entity_id": f"climate.{name}", "name": name, "state": "heat"} for name in ("thermostat", "attic")]
    (tmp_path / "house.json").write_text(json.dumps({"entities": entities}))
    gate = household(tmp_path, [], demo={"home": "house.json"})
    with gate.serving():
        assert "Say which device" in gate.agent().refusal("adjust_thermostat", temperature=20)["message"]


def test_a_first_name_is_no_article(tmp_path: Path) -> None:
    rooms = ["Kinderzimmer Mia", "Kinderzimmer Leo", "Mia Bedroom", "Leo Bedroom"]
    entities = [{"entity_id": f"light.l{at}", "name": "Nachtlicht", "area": room} for at, room in enumerate(rooms)]
    entities += [{"entity_id": f"switch.{who.lower()}", "name": f"Wecker {who}"} for who in ("Mia", "Leo")]
    house = {"areas": [{"name": room} for room in rooms], "entities": entities}
    (tmp_path / "house.json").write_text(json.dumps(house))
    gate = household(tmp_path, [], demo={"home": "house.json"})
    with gate.serving():
        agent = gate.agent()
        for name in ["Licht im Kinderzimmer", "bedroom light", "Wecker"]:
            assert agent.refusal("toggle_device", name=name, state="on")["code"] == "ambiguous", name
        for name, meant in [
            ("Licht im Kinderzimmer Mia", "light.l0"),
            ("light in Mia's bedroom", "light.l2"),
            ("Mias Wecker", "switch.mia"),
            ("der Wecker von Mia", "switch.mia"),
        ]:
            assert agent.propose("toggle_device", name=name, state="on")["targets"] == [meant], name
