"""Nicknames, values, contacts and the default calendar: proposed, confirmed, used and deleted."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import expect

from harness import Gate, House, Serve
from harness.assist import assist, tool
from harness.calendars import Collection
from harness.household import BOTH, four_accounts, household, inbox, letter, printed, unique
from harness.panel import Visitor, card, chromium, outcome, press, sign_in, window
from harness.phone import Phone
from harness.pim import Pim

EVENING: dict[str, Any] = {"title": "Supper", "start": "2031-06-06T19:00"}
AGENTS = [
    {"name": "family", "scopes": ["family"]},
    {"name": "desk", "scopes": ["work"]},
    {"name": "both", "scopes": BOTH},
    {"name": "glance", "scopes": ["family", "work:calendar:busy"]},
    {"name": "bedroom", "scopes": ["home"], "areas": ["Bedroom"]},
]


@pytest.fixture
def demo(tmp_path: Path) -> Iterator[Gate]:
    gate = household(tmp_path, [], agents=AGENTS)
    with gate.serving():
        yield gate


def remember(gate: Gate, agent: str = "family", **arguments: Any) -> str:
    receipt = gate.write("remember", gate.agent(agent), **arguments)
    assert receipt["status"] == "done", receipt
    return str(receipt["preview"])


def known(gate: Gate, agent: str = "family") -> list[tuple[str, str]]:
    return [(each["name"], each["value"]) for each in gate.agent(agent).call("remember")["memories"]]


def test_a_nickname_and_a_value_from_proposal_to_deletion(house: House, serve: Serve) -> None:
    house.arrange("light.turn_off", "light.bed_light", "off")
    gate = serve()
    agent = gate.agent()
    with chromium() as browser, window(browser) as page:
        sign_in(page, gate)
        asked = agent.propose("remember", kind="nickname", name="the moon", value="Bed Light")
        assert (known(gate), agent.find(name="the moon")) == ([], [])
        expect(card(page, asked)).to_contain_text('Remember that "the moon" means Bed Light (Bedroom).')
        press(card(page, asked), "Approve")
        expect(outcome(page, asked)).to_contain_text("Done")
        remember(gate, name="cosy", value="40%")
        remember(gate, name="Cosy", value="69.8 °F")

        receipt = gate.write("toggle_device", name="The Moon", state="on", brightness="cosy")
        assert (receipt["status"], receipt["preview"]) == ("done", "Turn on Bed Light in Bedroom at 40% brightness.")
        assert house.attributes("light.bed_light")["brightness"] == 102
        assert "21 °C" in agent.propose("adjust_thermostat", name="climate.hvac", temperature="cosy")["preview"]

        page.get_by_role("link", name="Memory").click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        press(page.get_by_role("listitem").filter(has_text="the moon"), "Forget")
        expect(page.get_by_text("It is forgotten.")).to_be_visible()
    assert (known(gate), agent.find(name="the moon")) == ([("cosy", "40%"), ("Cosy", "69.8 °F")], [])
    (row,) = (row for row in printed(gate, "audit")["rows"] if row["event"] == "forgotten")
    assert row["approver"] == "parent"


def test_memory_outlives_a_restart_and_can_be_replaced_and_forgotten(tmp_path: Path) -> None:
    gate = household(tmp_path, [])
    with gate.serving():
        remember(gate, name="the big lamp", value="Floor Lamp")
        assert gate.agent().find(name="big lamp") == ["light.floor_lamp"]
        remember(gate, name="the big lamp", forget=True)
        remember(gate, name="big one", value="Floor Lamp")
        assert "This replaces Floor Lamp (Living Room)." in remember(gate, name="Big One", value="light.ceiling")
        remember(gate, kind="value", name="dusk", value="2200 K")
        denied = gate.agent().propose("remember", name="hot", value="30 C")
        gate.decide(denied, "deny")
    assert printed(gate, "call", "get_device_status", '{"name": "big one"}', "--agent", "family")["total"] == 1
    with gate.serving():
        agent = gate.agent()
        assert known(gate) == [("Big One", "light.ceiling"), ("dusk", "2200 K")]
        step = {"tool": "toggle_device", "arguments": {"name": "big one", "state": "on", "color": "dusk"}}
        assert (
            "Ceiling Light in Living Room in white of 2200 K" in agent.propose("run_actions", actions=[step])["preview"]
        )
        assert "means 2200 K" in agent.refusal("adjust_thermostat", name="Thermostat", temperature="dusk")["message"]
        assert remember(gate, name="big one", forget=True).startswith('Forget that "Big One" means Ceiling Light')
        assert agent.refusal("remember", name="big one", forget=True)["code"] == "not_found"


def test_memory_stays_in_its_realm_and_widens_no_scope(demo: Gate) -> None:
    remember(demo, name="the whatsit", value="Front Door")
    secret = demo.agent("desk").propose("remember", name="merger beacon", value="light.desk")
    assert inbox(demo, "adult")["confirmations"] == []
    demo.decide(secret, "deny")
    remember(demo, "desk", name="merger beacon", value="light.desk")

    assert known(demo) == known(demo, "glance") == [("the whatsit", "lock.front_door")]
    assert known(demo, "desk") == [("merger beacon", "light.desk")]
    assert (len(known(demo, "both")), known(demo, "bedroom")) == (2, [])
    assert demo.agent().find(name="merger beacon") == demo.agent("bedroom").find(name="the whatsit") == []
    assert demo.agent().refusal("remember", name="x", value="21 C", realm="work")["code"] == "forbidden"

    # What it cannot see, it can neither name, nor replace, nor be told is taken.
    narrow = demo.agent("bedroom")
    assert narrow.refusal("remember", name="mine", value="lock.front_door")["code"] == "not_found"
    assert narrow.refusal("remember", name="the whatsit", forget=True)["code"] == "not_found"
    assert "Front" not in remember(demo, "bedroom", name="the whatsit", value="Bedroom Fan")
    assert demo.agent().refusal("toggle_device", name="the whatsit", state="on")["code"] == "ambiguous"

    with ExitStack() as stack:
        adult, boss = Visitor.of(stack, demo, "adult"), Visitor.of(stack, demo, "boss")
        assert "merger" not in adult.read("memory") + adult.read("audit")
        assert "whatsit" not in boss.read("memory")
        theirs = boss.read("memory").split('name="id" value="')[1].split('"')[0]
        assert adult.send("forget", id=theirs).status_code == 404
        assert boss.send("forget", id=theirs).status_code == 303
    assert known(demo, "desk") == []


def test_a_name_cannot_mislead(demo: Gate) -> None:
    agent = demo.agent()
    for name, value, cause in [
        ("kitchen lights", "Front Door", "already means Kitchen Lights"),
        ("Cooking Lamp", "Floor Lamp", "already means Kitchen Lights"),
        ("Reading Lamp", "light.desk", "already means Reading Lamp"),
        ("the kitchen light", "Floor Lamp", "already means Kitchen Lights"),
        ("lounge", "Floor Lamp", "another nickname"),
        ("light.kitchen", "Front Door", "no id"),
        ("glow\u202e", "Floor Lamp", "plain words"),
        ("x" * 41, "Floor Lamp", "longer than 40"),
        ("mine", "Reading Lamp", "which is meant"),
        ("cosy", "21", "with its unit"),
        ("72F", "21 C", "already is a value"),
        ("cosy", "", "value is missing"),
    ]:
        assert cause in agent.refusal("remember", name=name, value=value)["message"], name

    assert "Front Door (Hall) can unlock or open your home" in remember(demo, name="twinkle", value="Front Door")
    shown = demo.asked(agent.propose("toggle_device", name="twinkle", state="unlock"))
    assert (shown["preview"], shown["opening"]) == ("Unlock Front Door in Hall.", True)

    # An approval is for what its preview said.
    late = {"name": "snug", "value": "19 C"}
    token = demo.approve(agent.propose("remember", **late))
    remember(demo, name="snug", value="22 C")
    assert agent.refusal("remember", **late, confirmation_token=token)["code"] == "conflict"


def test_there_is_a_limit(demo: Gate) -> None:
    for number in range(100):
        remember(demo, name=f"level {number}", value=f"{number}%")
    assert demo.agent().refusal("remember", name="one more", value="1%")["code"] == "out_of_range"
    assert len(json.dumps(demo.agent().call("remember"))) < 10_000
    remember(demo, name="level 7", value="8%")


def test_a_contact_is_a_recipient_and_a_guest_in_its_own_realm(pim: Pim, tmp_path: Path) -> None:
    gate, mum = household(tmp_path, four_accounts(pim), agents=AGENTS), f"{unique('mum')}@example.test"
    with gate.serving():
        agent, both = gate.agent(), gate.agent("both")
        assert remember(gate, name="Mum", value=mum).startswith(
            f'Remember that mail and invitations for "Mum" go to {mum}'
        )
        assert both.refusal("remember", name="Sam", value="sam@example.test")["code"] == "ambiguous"
        remember(gate, "both", name="Sam", value="sam@example.test", realm="work")

        mail = letter(to="mum, friend@example.test")
        receipt = gate.write("send_email", **mail)
        assert receipt["status"] == "done"
        assert mum in receipt["preview"]
        (sent,) = (each for each in pim.sent() if mail["subject"] in each["data"])
        assert sent["rcpt"] == [mum, "friend@example.test"]
        assert "Mum" not in sent["data"]
        assert mum in agent.propose("create_event", **EVENING, attendees=["Mum"])["preview"]

        assert "sam@" in both.propose("send_email", **letter(to="Sam", account="office-mail"))["preview"]
        for error in [
            both.refusal("send_email", **letter(to="Sam", account="family-mail")),
            both.refusal("create_event", **EVENING, account="family-calendar", attendees=["Sam"]),
            agent.refusal("draft_email", **letter(to="Sam")),
        ]:
            assert error["code"] == "invalid_arguments"
            assert "sam@" not in error["message"]
        assert known(gate, "bedroom") == []
        assert agent.refusal("remember", name="a@example.test", value=mum)["code"] == "invalid_arguments"


def test_new_events_go_to_the_remembered_calendar(pim: Pim, tmp_path: Path) -> None:
    ours, school, club = (Collection(pim, "radicale") for _ in range(3))
    accounts = [
        ours.account("home") | {"calendars": {ours.name: "family", school.name: "family"}},
        club.account("club"),
        pim.calendar_account("office", "work", "work"),
    ]
    gate = household(tmp_path, accounts)
    with gate.serving():
        agent = gate.agent()
        assert agent.refusal("create_event", **EVENING)["code"] == "ambiguous"
        assert agent.refusal("remember", kind="calendar", value="home")["code"] == "ambiguous"
        assert agent.refusal("remember", kind="calendar", value="office")["code"] == "not_found"
        remember(gate, kind="calendar", value=school.name)

        assert gate.write("create_event", **EVENING)["status"] == "done"
        assert [len(each.texts()) for each in (ours, school, club)] == [0, 1, 0]
        assert "club" in agent.propose("create_event", **EVENING, account="club")["preview"]
        # The family's choice does not decide where an agent that also has work puts things.
        assert gate.agent("both").refusal("create_event", **EVENING)["code"] == "ambiguous"

        remember(gate, kind="calendar", forget=True)
        assert agent.refusal("create_event", **EVENING | {"title": "Tea"})["code"] == "ambiguous"


def test_a_voice_confirms_a_value_but_no_contact_and_no_name_for_a_lock(
    house: House, serve: Serve, phones: list[Phone]
) -> None:
    speaker = {"name": "voice", "scopes": ["family"], "token_in_url": True, "satellites": "all"}
    gate = serve(
        agents=[{**speaker, "grants": ["lock.front_door"], "voice_approves": ["mail"]}],
        approvers=[phones[0].approver("adult")],
        accounts=[{"name": "ours", "provider": "demo", "realm": "family", "address": "us@home.example"}],
    )
    with assist(house, gate) as voice:
        questions: list[tuple[dict[str, Any], str]] = [
            ({"name": "cosy", "value": "21.5 C"}, "Remember that cosy means 21.5 degrees Celsius?"),
            (
                {"name": "cosy", "value": "22 C"},
                "This replaces 21.5 degrees Celsius. Remember that cosy means 22 degrees Celsius?",
            ),
            ({"name": "moon", "value": "Bed Light"}, "Remember that moon means Bed Light (Bedroom)?"),
            (
                {"name": "moon", "value": "Ceiling Lights"},
                "This replaces Bed Light (Bedroom). Remember that moon means Ceiling Lights (Living Room)?",
            ),
            ({"name": "moon", "value": "5%"}, "Remember that moon means 5 percent?"),
            ({"name": "moon", "value": "6000K"}, "Remember that moon means white of 6000 kelvin?"),
            ({"name": "moon", "forget": True}, "Forget what moon means?"),
            ({"kind": "calendar", "value": "ours"}, "From now on, put new events in ours?"),
            ({"kind": "calendar", "forget": True}, "Forget where new events go?"),
        ]
        for arguments, question in questions:
            voice.request(tool("remember", **arguments))
            assert voice.question() == question
            voice.say("Yes.")
            assert voice.hear() == "Done."

        voice.request(tool("remember", name="Mum", value="mum@example.test"))
        assert voice.hear() == "Waiting for approval on the phone: the contact."
        assert "mum@example.test" in phones[0].next()["message"]

        voice.request(tool("remember", name="twinkle", value="lock.front_door"))
        assert voice.hear() == "Waiting for approval on the phone: the preference."
        assert "can unlock or open your home" in phones[0].next()["message"]
        assert known(gate, "voice") == [("cosy", "22 °C")]
