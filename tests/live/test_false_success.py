"""Home Assistant reports success for each of these calls. Hearthgate must not."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Gate, House, Serve, eventually

PORCH = "light.porch_light"


@pytest.fixture
def silent_porch_light(house: House) -> Iterator[None]:
    """Online and off, with nothing behind its command topic."""
    house.publish("rig/porch/availability", "online")
    house.publish("rig/porch/state", "OFF")
    eventually(lambda: house.state(PORCH), "off")
    yield
    house.publish("rig/porch/availability", "offline")
    eventually(lambda: house.state(PORCH), "unavailable")


def test_an_unavailable_light_is_refused_before_anyone_is_asked(house: House, whole_house: Gate) -> None:
    assert house.state(PORCH) == "unavailable"

    assert whole_house.agent().refusal("toggle_device", name="Porch Light", state="on")["code"] == "unavailable"
    assert whole_house.pending() == []


@pytest.mark.usefixtures("silent_porch_light")
def test_a_silent_light_ends_unknown(house: House, whole_house: Gate) -> None:
    receipt = whole_house.write("toggle_device", name="Porch Light", state="on")

    assert receipt["status"] == "unknown"
    (result,) = receipt["results"]
    assert (result["sent"], result["observed"]["state"]) == (True, "off")
    assert house.state(PORCH) == "off"


@pytest.mark.usefixtures("silent_porch_light")
def test_a_light_that_answers_late_is_running_and_then_done(house: House, whole_house: Gate) -> None:
    agent = whole_house.agent()
    proposal = agent.propose("toggle_device", name="Porch Light", state="on")
    token = whole_house.approve(proposal)

    with ThreadPoolExecutor() as pool:
        receipt = pool.submit(agent.call, "toggle_device", name="Porch Light", state="on", confirmation_token=token)
        eventually(lambda: agent.status(proposal), "running")
        house.publish("rig/porch/state", "ON")

    assert receipt.result()["status"] == "done"


@pytest.mark.usefixtures("silent_porch_light")
def test_a_light_that_drops_out_before_the_yes_is_refused(house: House, whole_house: Gate) -> None:
    agent = whole_house.agent()
    proposal = agent.propose("toggle_device", name="Porch Light", state="on")
    house.publish("rig/porch/availability", "offline")
    eventually(lambda: agent.device(PORCH)["state"], "unavailable")

    token = whole_house.approve(proposal)
    error = agent.refusal("toggle_device", name="Porch Light", state="on", confirmation_token=token)

    assert error["code"] == "unavailable"
    assert agent.status(proposal) != "done"


def test_a_jammed_lock_fails(house: House, whole_house: Gate) -> None:
    # Twice, because the second attempt starts from "jammed".
    for _ in range(2):
        receipt = whole_house.write("toggle_device", name="Poorly Installed Door", state="lock")

        assert receipt["status"] == "failed"
        assert [result["observed"]["state"] for result in receipt["results"]] == ["jammed"]
        eventually(lambda: house.state("lock.poorly_installed_door"), "jammed")


def test_a_wrong_alarm_code_fails_without_being_shown(house: House, serve: Serve) -> None:
    alarm = "alarm_control_panel.security"
    house.arrange("alarm_control_panel.alarm_disarm", alarm, "disarmed", code="1234")
    gate = serve(home_assistant={"devices": "all", "codes_env": {alarm: "CODE"}}, env={"CODE": "97531864"})

    receipt = gate.write("toggle_device", name=alarm, state="arm_away")

    assert receipt["status"] == "failed"
    assert house.state(alarm) == "disarmed"
    assert "97531864" not in f"{receipt} {gate.log()} {gate.run('audit').stdout}"


def test_a_state_that_is_only_assumed_ends_unknown(house: House, whole_house: Gate) -> None:
    house.arrange("switch.turn_on", "switch.decorative_lights", "on")

    (result,) = whole_house.write("toggle_device", name="Decorative Lights", state="off")["results"]

    assert house.state("switch.decorative_lights") == "off"
    assert (result["status"], result["sent"]) == ("unknown", True)
    assert "does not report its state" in result["note"]


@pytest.mark.usefixtures("silent_porch_light")
@pytest.mark.parametrize(("script", "status"), [("Gives Up", "failed"), ("Porch On", "unknown")])
def test_a_script_that_did_not_do_its_work_is_not_done(whole_house: Gate, script: str, status: str) -> None:
    assert whole_house.write("toggle_device", name=script, state="on")["status"] == status
