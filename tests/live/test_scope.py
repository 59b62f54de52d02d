"""What an agent may not see looks exactly like what does not exist."""

import pytest

from harness import Agent, Gate, House, Json, Serve, eventually, throughout


def everything_about(agent: Agent, name: str, entity_id: str) -> list[Json]:
    """The answer to each way of asking for a device, near misses included."""
    calls: list[tuple[str, Json]] = [("list_devices", {"domain": "light"}), ("list_devices", {"limit": 1})]
    for spelling in (name, entity_id, name[:-1], name.split()[0]):
        calls += [
            ("list_devices", {"name": spelling}),
            ("get_device_status", {"name": spelling}),
            ("toggle_device", {"name": spelling, "state": "on"}),
            ("set_scene", {"name": spelling}),
            ("adjust_thermostat", {"name": spelling, "temperature": 20}),
        ]
    return [agent.call_tool(tool, arguments) for tool, arguments in calls]


def test_a_hidden_device_cannot_be_told_from_an_absent_one(house: House, serve: Serve) -> None:
    name = "Darkroom Safelight"
    with house.lamp(name) as lamp:
        house.expose(lamp, False)
        gate = serve(agents=[{"name": "trusted", "grants": [lamp]}, {"name": "cook", "areas": ["Kitchen"]}])
        assert gate.agent("trusted").find(name=name) == [lamp]
        unexposed = everything_about(gate.agent(), name, lamp)

        house.expose(lamp, True)
        eventually(lambda: gate.agent().find(name=name), [lamp])
        elsewhere = everything_about(gate.agent("cook"), name, lamp)

    eventually(lambda: gate.agent("trusted").find(name=name), [])
    assert everything_about(gate.agent(), name, lamp) == unexposed
    assert everything_about(gate.agent("cook"), name, lamp) == elsewhere


def test_the_default_view_is_what_assist_is_shown(house: House, gate: Gate) -> None:
    exposure = house.command("homeassistant/expose_entity/list")["exposed_entities"]
    exposed = {entity for entity, assistants in exposure.items() if assistants.get("conversation")}

    # To-do lists are work data, never devices.
    assert set(gate.agent().states()) == {
        entity for entity in exposed & set(house.states()) if not entity.startswith("todo.")
    }


def test_calendars_and_lists_are_never_devices(house: House, whole_house: Gate) -> None:
    assert {"calendar.family", "todo.chores"} <= set(house.states())

    assert [entity for entity in whole_house.agent().states() if entity.startswith(("calendar.", "todo."))] == []


@pytest.mark.parametrize(
    ("narrowing", "seen"),
    [
        ({"areas": ["Kitchen"]}, ["cover.kitchen_window", "light.kitchen_lights"]),
        ({"labels": ["Work"]}, ["light.office_rgbw_lights", "switch.ac"]),
        ({"devices": ["light.bed_light"], "areas": ["Garage"]}, ["cover.garage_door", "light.bed_light"]),
    ],
    ids=["area", "label", "union"],
)
def test_narrowing_follows_home_assistants_registries(serve: Serve, narrowing: Json, seen: list[str]) -> None:
    gate = serve(agents=[{"name": "narrow", **narrowing}])

    assert gate.agent("narrow").find() == seen


def test_a_granted_lock_works_without_being_exposed(house: House, serve: Serve) -> None:
    house.arrange("lock.unlock", "lock.kitchen_door", "unlocked")
    gate = serve(agents=[{"name": "trusted", "grants": ["lock.kitchen_door"]}])

    assert gate.agent().find(domain="lock") == ["lock.front_door"]
    assert gate.write("toggle_device", gate.agent("trusted"), name="Kitchen Door", state="lock")["status"] == "done"
    assert house.state("lock.kitchen_door") == "locked"


def test_a_device_hidden_after_the_yes_is_left_alone(house: House, gate: Gate) -> None:
    agent = gate.agent()
    with house.lamp("Desk Lamp") as lamp:
        eventually(lambda: agent.find(name="Desk Lamp"), [lamp])
        token = gate.approve(agent.propose("toggle_device", name=lamp, state="on"))
        house.expose(lamp, False)
        eventually(lambda: agent.find(name="Desk Lamp"), [])

        agent.refusal("toggle_device", name=lamp, state="on", confirmation_token=token)

        throughout(lambda: house.state(lamp), "off", seconds=0.5)
