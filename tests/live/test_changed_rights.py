"""What was given to a person or an agent ends when the owner changes them. The house is the simulated one."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import Gate, Json, eventually
from harness.household import household, inbox, letter, printed
from harness.panel import Visitor, token_in

UNLOCK = {"name": "Front Door", "state": "unlock"}
MAIL = {"name": "mail", "provider": "demo", "realm": "family", "address": "us@home.example"}


@pytest.fixture
def gate(tmp_path: Path) -> Iterator[Gate]:
    with (gate := household(tmp_path, [])).serving():
        yield gate


@pytest.fixture
def owner(gate: Gate) -> Iterator[Visitor]:
    with ExitStack() as stack:
        yield Visitor.of(stack, gate, "parent")


@pytest.mark.parametrize(
    ("form", "fields"),
    [("remove-approver", {}), ("approver-token", {}), ("approver", {"realms": "work", "existing": "sitter"})],
)
def test_an_unspent_yes_ends_with_its_approver(gate: Gate, owner: Visitor, form: str, fields: Json) -> None:
    owner.send("approver", name="sitter", realms="family")
    gate.tokens["sitter"] = token_in(owner.send("approver-token", name="sitter").text)
    proposal, other = (
        gate.agent().propose("toggle_device", **it) for it in (UNLOCK, UNLOCK | {"name": "Floor Lamp", "state": "on"})
    )
    path = f"/api/confirmations/{proposal['confirmation_id']}/approve"
    token = gate.http.post(path, headers=gate.bearer("sitter")).json()["confirmation_token"]
    gate.approve(other)
    assert owner.send(form, name="sitter", **fields).status_code < 400
    assert gate.agent().refusal("toggle_device", **UNLOCK, confirmation_token=token)["code"] == "expired"
    eventually(lambda: gate.agent().status(proposal), "expired")
    assert (gate.agent().device("Front Door")["state"], gate.agent().status(other)) == ("locked", "pending")


@pytest.mark.parametrize(
    ("before", "after", "keeps"),
    [
        ([], ["Bedroom"], False),
        (["Hall", "Bedroom"], ["Bedroom"], False),
        (["Hall"], ["Hall", "Bedroom"], True),
        (["Hall"], [], True),
    ],
)
def test_receipts_and_undo_are_not_for_an_agent_that_sees_less(
    gate: Gate, before: list[str], after: list[str], keeps: bool
) -> None:
    def add(name: str, areas: list[str]) -> None:
        flags = [f"--area={area}" for area in areas]
        gate.tokens[name] = printed(gate, "agent", "add", "kid", "--scope=home", *flags)["token"]

    add("first", before)
    receipt = gate.write("toggle_device", agent=gate.agent("first"), **UNLOCK)
    printed(gate, "agent", "revoke", "kid")
    add("second", after)
    for tool, arguments in (("undo_action", {}), ("get_confirmation", {"confirmation_id": receipt["confirmation_id"]})):
        assert ("Front Door" in str(gate.agent("second").call_tool(tool, arguments))) == keeps


def test_a_waiting_write_is_not_for_an_agent_that_sees_less(gate: Gate, owner: Visitor) -> None:
    gate.tokens["kid"] = printed(gate, "agent", "add", "kid", "--scope=home")["token"]
    proposal = gate.agent("kid").propose("toggle_device", **UNLOCK)
    assert owner.send("agent", existing="kid", preset="home", areas="Bedroom").status_code < 400
    assert gate.pending()
    asked = gate.agent("kid").refusal("get_confirmation", confirmation_id=proposal["confirmation_id"])
    assert asked["code"] == "not_found"


def test_doctor_names_a_misspelt_area(gate: Gate) -> None:
    printed(gate, "agent", "add", "kid", "--scope=home", "--area=bedroom", "--area=Kitchn")
    assert r"It sees no device in \"Kitchn\". Check" in gate.run("doctor", "--probe").stdout


def test_a_pause_holds_for_a_draft_while_the_service_is_stopped(tmp_path: Path) -> None:
    gate = household(tmp_path, [MAIL])
    with gate.serving(), ExitStack() as stack:
        Visitor.of(stack, gate, "parent").send("pause")
    assert "writes_paused" in gate.run("call", "draft_email", json.dumps(letter()), "--agent=family").stdout


def test_owners_hear_of_a_tool_out_of_scope_but_not_of_a_made_up_one(gate: Gate) -> None:
    gate.tokens["reader"] = printed(gate, "agent", "add", "reader", "--scope=home:read")["token"]
    assert gate.agent("reader").refusal("turn_on_light")["code"] == "forbidden"
    assert "forbidden" in gate.run("call", "list_devices").stdout
    assert gate.agent("reader").refusal("toggle_device", **UNLOCK)["code"] == "forbidden"
    eventually(lambda: len(inbox(gate, "parent")["notices"]), 1)
    (notice,) = inbox(gate, "parent")["notices"]
    assert "reader was refused for lack of permission: toggle_device" in notice


def test_doctor_says_how_an_agent_comes_to_reach_an_account(tmp_path: Path) -> None:
    gate = household(tmp_path, [MAIL], agents=[])
    with gate.serving():
        gate.tokens["added"] = printed(gate, "agent", "add", "added", "--scope=home", "--area=Hall")["token"]
        assert "Add family to one's scopes" in gate.run("doctor").stdout
        assert printed(gate, "agent", "scope", "added", "family")["areas"] == ["Hall"]
        assert gate.agent("added").call("list_recent_emails")["emails"]
        assert "No agent reaches" not in gate.run("doctor").stdout
