"""Whatever may open the house says so to the person who is asked."""

import pytest

from harness import Gate, House, Serve, eventually


def test_a_scene_that_unlocks_a_door_says_so_and_does(house: House, gate: Gate) -> None:
    house.arrange("lock.lock", "lock.front_door", "locked")
    agent = gate.agent()

    proposal = agent.propose("set_scene", name="Welcome Home")

    assert "may unlock Front Door" in proposal["preview"]
    assert gate.asked(proposal)["opening"]
    assert house.state("lock.front_door") == "locked"

    receipt = agent.call("set_scene", name="Welcome Home", confirmation_token=gate.approve(proposal))
    assert agent.outcome(receipt)["status"] == "done"
    eventually(lambda: house.state("lock.front_door"), "unlocked")


@pytest.mark.parametrize(
    ("name", "state", "opening", "named"),
    [
        ("lock.front_door", "unlock", True, "Front Door"),
        ("lock.front_door", "lock", False, "Front Door"),
        ("cover.garage_door", "on", True, "Garage Door"),
        ("cover.garage_door", "close", False, "Garage Door"),
        ("cover.all_blinds", "open", True, "Garage Door"),
        ("valve.orchard", "open", True, "Orchard"),
        ("alarm_control_panel.security", "disarm", True, "Security"),
        ("light.downstairs_lights", "on", False, "Downstairs Lights"),
        ("script.reading_light", "on", False, "Reading Light"),
        ("script.good_night", "on", False, "Good Night"),
        ("script.let_in", "on", True, "Front Door"),
        ("script.arrive", "on", True, "Front Door"),
        ("script.surprise", "on", True, "Surprise"),
    ],
)
def test_openings_are_told_from_other_writes(
    whole_house: Gate, name: str, state: str, opening: bool, named: str
) -> None:
    asked = whole_house.asked(whole_house.agent().propose("toggle_device", name=name, state=state))

    assert bool(asked["opening"]) == opening, asked
    assert named in asked["preview"]


def test_a_scene_of_lights_is_no_opening(gate: Gate) -> None:
    assert not gate.asked(gate.agent().propose("set_scene", name="Movie Night"))["opening"]


@pytest.mark.parametrize(
    ("name", "state"), [("Front Door", "off"), ("Front Door", "toggle"), ("Garage Door", "toggle")]
)
def test_off_and_toggle_never_open(house: House, serve: Serve, name: str, state: str) -> None:
    house.arrange("lock.lock", "lock.front_door", "locked")
    house.arrange("cover.close_cover", "cover.garage_door", "closed")
    gate = serve()

    assert gate.agent().refusal("toggle_device", name=name, state=state)["code"] in ("unsupported", "invalid_arguments")
    assert gate.pending() == []


def test_the_owner_marks_what_opens_and_what_is_harmless(serve: Serve) -> None:
    gate = serve(home={"openings": ["switch.ac"], "harmless": ["cover.kitchen_window"]})

    relay = gate.agent().propose("toggle_device", name="switch.ac", state="on")
    blind = gate.agent().propose("toggle_device", name="cover.kitchen_window", state="open")

    assert gate.asked(relay)["opening"]
    assert not gate.asked(blind)["opening"]


def test_a_member_out_of_scope_is_named_to_the_approver_only(serve: Serve) -> None:
    gate = serve(agents=[{"name": "guest", "devices": ["scene.welcome_home"]}])

    proposal = gate.agent("guest").propose("set_scene", name="Welcome Home")

    assert "Front Door" not in str(proposal)
    assert "front_door" not in str(proposal)
    assert "Front Door" in gate.asked(proposal)["preview"]


def test_a_mark_follows_a_new_id(house: House, serve: Serve) -> None:
    gate = serve(home={"openings": ["switch.ac"]})
    house.update("entity", entity_id="switch.ac", new_entity_id="switch.relay")
    try:
        eventually(lambda: "switch.relay" in str(gate.agent().call("list_devices", area="Office")))
        assert gate.asked(gate.agent().propose("toggle_device", name="switch.relay", state="on"))["opening"]
    finally:
        house.update("entity", entity_id="switch.relay", new_entity_id="switch.ac")
