"""Approval by notification, with stand-in phones on Home Assistant's real `mobile_app` integration."""

import json
from typing import Any

import pytest

from harness import Gate, House, Json, Serve, eventually, throughout
from harness.assist import events
from harness.phone import Phone, button, buttons

LAMP = "light.bed_light"
PREVIEW = "Turn on Bed Light in Bedroom."


@pytest.fixture(autouse=True)
def lamp_is_off(house: House) -> None:
    house.arrange("light.turn_off", LAMP, "off")


def family(serve: Serve, phones: list[Phone], second: Json | None = None, **settings: Any) -> Gate:
    return serve(
        approvers=[phones[0].approver("one", owner=True), phones[1].approver("two", **second or {})], **settings
    )


def propose(gate: Gate, name: str = LAMP) -> Json:
    return gate.agent().propose("toggle_device", name=name, state="on")


def assert_replaces(outcome: Json, asked: Json, words: str) -> None:
    assert (outcome["data"]["tag"], buttons(outcome)) == (asked["data"]["tag"], [])
    assert outcome["message"] == f"{words}: {PREVIEW}"


def assert_still_waiting(house: House, gate: Gate, write: Json) -> None:
    throughout(lambda: gate.agent().status(write), "pending", 0.5)
    assert house.state(LAMP) == "off"


def test_everyone_is_asked_and_the_outcome_replaces_the_question(
    house: House, serve: Serve, phones: list[Phone]
) -> None:
    gate = family(serve, phones)
    write = propose(gate)
    propose(gate)
    asked = [each.next() for each in phones]
    for shown in asked:
        assert (shown["message"], buttons(shown)) == (f"family asks: {PREVIEW}", ["Approve", "Deny"])
        assert button(shown, "Approve")["authenticationRequired"]

    phones[1].tap(asked[1], "Approve")
    for each, question in zip(phones, asked, strict=True):
        assert_replaces(each.next(), question, "Approved and done")
    assert (house.state(LAMP), gate.agent().status(write)) == ("on", "done")

    house.arrange("light.turn_off", LAMP, "off")
    phones[0].tap(asked[0], "Approve")
    assert phones[0].next()["message"] == f"Nothing was done by your tap. Approved and done: {PREVIEW}"
    assert house.state(LAMP) == "off"


def test_deny(house: House, serve: Serve, phones: list[Phone]) -> None:
    gate = family(serve, phones)
    write = propose(gate)
    asked = phones[0].next()
    phones[0].tap(asked, "Deny")
    assert_replaces(phones[0].next(), asked, "Denied, so nothing was done")
    assert (house.state(LAMP), gate.agent().status(write)) == ("off", "denied")


def test_two_taps_at_once_run_the_write_once(house: House, serve: Serve, phones: list[Phone]) -> None:
    gate = family(serve, phones)
    with events(house, "call_service") as seen:
        write = propose(gate)
        for each, asked in [(each, each.next()) for each in phones] * 2:
            each.tap(asked, "Approve")
        assert gate.agent().outcome(write)["status"] == "done"
        eventually(lambda: any(event["data"]["domain"] == "light" for event in seen))
        throughout(lambda: sum(event["data"]["domain"] == "light" for event in seen), 1, 0.5)


def test_a_tap_needs_its_own_nonce_and_its_own_user(house: House, serve: Serve, phones: list[Phone]) -> None:
    gate = family(serve, phones)
    write = propose(gate)
    action = button(phones[0].next(), "Approve")["action"]
    phones[0].send(action.rsplit(":", 1)[0] + ":")
    phones[0].send(action[:-1] + "u")
    phones[1].send(action)
    house.http.post("/api/events/mobile_app_notification_action", json={"action": action}).raise_for_status()
    assert "a tap on a phone that was not asked" in phones[0].next()["message"]
    assert_still_waiting(house, gate, write)

    phones[0].send(action)
    assert gate.agent().outcome(write)["status"] == "done"


@pytest.mark.parametrize("limit", [{"realms": ["work"]}, {"agents": ["other"]}])
def test_only_those_who_decide_are_asked_or_told(house: House, serve: Serve, phones: list[Phone], limit: Json) -> None:
    gate = family(serve, phones, limit)
    write = propose(gate)
    asked = phones[0].next()
    phones[1].tap(asked, "Approve")
    assert_still_waiting(house, gate, write)

    gate.decide(write, "deny")
    eventually(lambda: phones[0].pushed[-1]["message"].startswith("Denied"))
    phones[1].tap(asked, "Approve")
    throughout(lambda: phones[1].pushed, [], 0.5)


def test_an_expiry_replaces_it_and_a_late_tap_does_nothing(house: House, serve: Serve, phones: list[Phone]) -> None:
    propose(family(serve, phones, confirmations={"device_seconds": 2}))
    asked = phones[0].next()
    assert_replaces(phones[0].next(), asked, "Expired, so nothing was done")
    phones[0].tap(asked, "Approve")
    assert phones[0].next()["message"].startswith("Nothing was done by your tap. Expired")
    assert house.state(LAMP) == "off"


def test_a_stop_replaces_it(serve: Serve, phones: list[Phone]) -> None:
    gate = family(serve, phones)
    propose(gate)
    asked = phones[0].next()
    gate.process.terminate()
    assert_replaces(phones[0].next(), asked, "Expired, so nothing was done")
    assert gate.process.wait(20) == 0


def test_the_start_after_a_crash_replaces_it(house: House, serve: Serve, phones: list[Phone]) -> None:
    gate = family(serve, phones)
    propose(gate)
    asked = phones[0].next()
    gate.crash()
    with gate.serving():
        assert_replaces(phones[0].next(), asked, "Expired, so nothing was done")
        phones[0].tap(asked, "Approve")
        assert phones[0].next()["message"].startswith("Nothing was done by your tap. Expired")
    assert house.state(LAMP) == "off"
    with gate.serving():
        gate.wait_until_live()
        throughout(lambda: len(phones[0].pushed), 3, 0.5)


def test_a_decision_during_an_outage_is_told_afterwards(house: House, serve: Serve, phones: list[Phone]) -> None:
    gate = family(serve, phones)
    write = propose(gate)
    asked = phones[0].next()
    with house.stopped():
        gate.decide(write, "deny")
    gate.wait_until_live()
    assert_replaces(phones[0].next(), asked, "Denied, so nothing was done")


def test_what_does_not_fit_can_only_be_reviewed(house: House, serve: Serve, phones: list[Phone]) -> None:
    with house.lamp("<b>" + "long " * 40) as lamp:
        gate = family(serve, phones, http={"public_url": "https://gate.example"})
        write = propose(gate, lamp)
        asked = phones[0].next()
        assert buttons(asked) == ["Review", "Deny"]
        assert button(asked, "Review")["uri"] == "https://gate.example/"
        assert "<" not in asked["message"]
        phones[0].send(button(asked, "Deny")["action"].replace("DENY", "APPROVE"))
        assert_still_waiting(house, gate, write)


def test_a_repeat_sends_what_was_refused(serve: Serve, phones: list[Phone]) -> None:
    gate = serve(approvers=[phones[0].approver("one")])
    with phones[0].unreachable():
        write = propose(gate)
        eventually(lambda: "was not notified" in gate.log())
    assert propose(gate)["confirmation_id"] == write["confirmation_id"]
    asked = phones[0].next()
    phones[0].tap(asked, "Approve")
    assert_replaces(phones[0].next(), asked, "Approved and done")
    throughout(lambda: len(phones[0].pushed), 2, 0.5)


def test_an_html_entity_in_a_name_stays_text(house: House, serve: Serve, phones: list[Phone]) -> None:
    with house.lamp("Bar & Grill &#8238;x &lt b") as lamp:
        propose(family(serve, phones), lamp)
        assert "Bar & Grill \uff06#8238;x \uff06lt b" in phones[0].next()["message"]


def test_failures_reach_the_owner_once(serve: Serve, phones: list[Phone]) -> None:
    gate = family(serve, phones, agents=[{"name": "reader", "scopes": ["home:read"]}])
    for _ in range(20):
        assert gate.http.post("/mcp", headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert gate.agent("reader").refusal("set_scene", name="Movie Night")["code"] == "forbidden"
    permission, sign_in = sorted(phones[0].next()["message"] for _ in range(2))
    assert "reader" in permission
    assert "set_scene" in permission
    assert "agent sign-in" in sign_in
    throughout(lambda: [len(each.pushed) for each in phones], [2, 0], 0.5)


def test_no_phone_is_asked_whose_tap_could_not_be_heard(house: House, serve: Serve, phones: list[Phone]) -> None:
    with house.user("system-users") as token:
        gate = family(serve, phones, env={"HA_TOKEN": token})
        eventually(lambda: "no phone is asked" in gate.log())
        assert "phone" not in propose(gate)["message"]


def test_doctor_names_phones_users_and_satellites_that_lead_nowhere(
    house: House, serve: Serve, phones: list[Phone]
) -> None:
    gate = serve(
        agents=[{"name": "voice", "satellites": ["assist_satellite.kitchen"]}],
        approvers=[
            phones[0].approver("one", phone=f"notify.{phones[0].notifier}x"),
            phones[1].approver("two"),
            {"name": "three", "ha_user": "three"},
            phones[1].approver("four", ha_user=house.command("auth/current_user")["id"]),
        ],
    )
    checks = json.loads(gate.run("doctor", "--probe", "--json").stdout)["checks"]
    warnings = {check["check"]: check["detail"] for check in checks if check["status"] == "warning"}
    assert warnings["agent voice"].endswith("The nearest is assist_satellite.kitchen_speaker.")
    assert warnings["approver one"].endswith(f"The nearest is notify.{phones[0].notifier}.")
    assert "approver two" not in warnings
    assert "ha_user" in warnings["approver three"]
    assert "another user's" in warnings["approver four"]
