"""Nothing changes in Home Assistant without a person's yes, and a yes is good for one write."""

import json

import pytest

from harness import Gate, House, Serve, eventually, throughout

LIGHT = "light.bed_light"
TURN_ON = {"name": "Bed Light", "state": "on"}


@pytest.fixture(autouse=True)
def light_off(house: House) -> None:
    house.arrange("light.turn_off", LIGHT, "off")


def test_an_agent_cannot_say_yes_for_itself(house: House, gate: Gate) -> None:
    agent = gate.agent()
    proposal = agent.propose("toggle_device", **TURN_ON)
    confirmation = proposal["confirmation_id"]

    assert agent.propose("toggle_device", **TURN_ON)["confirmation_id"] == confirmation
    assert agent.refusal("toggle_device", **TURN_ON, confirmation_token=confirmation)["code"] == "invalid_token"
    approval = gate.http.post(f"/api/confirmations/{confirmation}/approve", headers=gate.bearer("family"))
    assert approval.status_code in (401, 403)
    assert gate.run("approve", confirmation, stdin=gate.tokens["family"]).returncode != 0

    assert agent.status(proposal) == "pending"
    throughout(lambda: house.state(LIGHT), "off", seconds=0.5)


def test_a_no_changes_nothing(house: House, gate: Gate) -> None:
    proposal = gate.agent().propose("toggle_device", **TURN_ON)

    gate.decide(proposal, "deny")

    assert gate.agent().status(proposal) == "denied"
    throughout(lambda: house.state(LIGHT), "off", seconds=0.5)


def test_a_token_works_once_for_one_agent_and_one_action(house: House, serve: Serve) -> None:
    gate = serve(agents=[{"name": "guest"}])
    agent = gate.agent()
    token = gate.approve(agent.propose("toggle_device", **TURN_ON))

    refusals = [
        gate.agent("guest").refusal("toggle_device", **TURN_ON, confirmation_token=token),
        agent.refusal("toggle_device", name="Front Door", state="unlock", confirmation_token=token),
        agent.refusal("toggle_device", **TURN_ON, brightness=10, confirmation_token=token),
    ]
    assert [refusal["code"] for refusal in refusals] == ["invalid_token"] * 3
    assert house.state(LIGHT) == "off"

    receipt = agent.call("toggle_device", **TURN_ON, confirmation_token=token)
    assert (receipt["status"], house.state(LIGHT)) == ("done", "on")

    house.arrange("light.turn_off", LIGHT, "off")
    assert agent.call("toggle_device", **TURN_ON, confirmation_token=token) == receipt
    throughout(lambda: house.state(LIGHT), "off", seconds=0.5)


def test_a_write_from_start_to_end_at_the_command_line(house: House, gate: Gate) -> None:
    proposed = gate.run("call", "toggle_device", json.dumps(TURN_ON), "--agent", "family")
    confirmation = json.loads(proposed.stdout)["confirmation_id"]
    assert confirmation in gate.run("pending").stdout
    assert house.state(LIGHT) == "off"

    approved = gate.run("approve", confirmation, stdin=f"{gate.tokens['parent']}\n")

    assert approved.returncode == 0, approved.stderr
    eventually(lambda: house.state(LIGHT), "on")
    assert "parent" in gate.run("audit").stdout
    assert gate.run("audit", "verify").returncode == 0
