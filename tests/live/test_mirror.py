"""The mirror follows what the owner changes in Home Assistant, with no restart."""

from collections.abc import Iterator

import pytest

from harness import Gate, House, Serve, eventually


@pytest.fixture
def lamp(house: House) -> Iterator[str]:
    with house.lamp("Desk Lamp") as entity_id:
        yield entity_id


def device_of(house: House, entity_id: str) -> str:
    return str(house.command("config/entity_registry/get", entity_id=entity_id)["device_id"])


def test_a_device_comes_changes_and_goes(house: House, gate: Gate) -> None:
    agent = gate.agent()
    with house.lamp("Desk Lamp") as lamp:
        eventually(lambda: agent.states().get(lamp), "off")
        changed = agent.device("Desk Lamp")["last_changed"]

        house.call("light.turn_on", lamp)

        eventually(lambda: agent.device("Desk Lamp")["state"], "on")
        assert agent.device("Desk Lamp")["last_changed"] >= changed
    eventually(lambda: lamp in agent.states(), False)


def test_names_and_aliases(house: House, lamp: str, gate: Gate) -> None:
    agent = gate.agent()

    house.update("device", device_id=device_of(house, lamp), name_by_user="Écritoire")
    eventually(lambda: agent.find(name="ecritoire"), [lamp])
    assert agent.find(name="Desk Lamp") == []

    house.update("entity", entity_id=lamp, aliases=[None, "night owl"])
    eventually(lambda: agent.find(name="Night Owl"), [lamp])
    assert agent.find(name="Écritoire, night owl") == [lamp]

    house.update("entity", entity_id=lamp, aliases=[None])
    eventually(lambda: agent.find(name="Night Owl"), [])


def test_a_new_entity_id_keeps_the_aliases(house: House, lamp: str, gate: Gate) -> None:
    house.update("entity", entity_id=lamp, aliases=[None, "night owl"])

    house.update("entity", entity_id=lamp, new_entity_id=f"{lamp}_renamed")

    eventually(lambda: gate.agent().find(name="night owl"), [f"{lamp}_renamed"])
    assert lamp not in gate.agent().states()


def test_areas_and_floors(house: House, lamp: str, gate: Gate) -> None:
    agent = gate.agent()

    def place() -> tuple[str | None, str | None]:
        device = agent.device(lamp)
        return device.get("area"), device.get("floor")

    with house.entry("floor", "Attic") as floor, house.entry("area", "Studio", floor_id=floor) as area:
        house.update("device", device_id=device_of(house, lamp), area_id=area)
        eventually(place, ("Studio", "Attic"))

        house.update("area", area_id=area, name="Atelier", aliases=["workshop"])
        house.update("floor", floor_id=floor, name="Loft", aliases=["top floor"])
        eventually(place, ("Atelier", "Loft"))
        assert agent.find(area="workshop") == agent.find(floor="top floor") == [lamp]

        house.update("area", area_id=area, floor_id="upstairs")
        eventually(place, ("Atelier", "Upstairs"))
    eventually(place, (None, None))


def test_an_entitys_own_area_wins_over_its_devices(house: House, lamp: str, gate: Gate) -> None:
    house.update("device", device_id=device_of(house, lamp), area_id="office")
    eventually(lambda: gate.agent().device(lamp).get("area"), "Office")

    # Only an entity with a name of its own can have an area of its own.
    house.update("entity", entity_id=lamp, name="Bulb", area_id="bedroom")

    eventually(lambda: gate.agent().device(lamp).get("area"), "Bedroom")


def test_a_label_moves_a_device_into_and_out_of_scope(house: House, lamp: str, serve: Serve) -> None:
    guest = serve(agents=[{"name": "guest", "labels": ["Guests"]}]).agent("guest")
    assert guest.find() == []

    with house.entry("label", "Guests") as label:
        house.update("entity", entity_id=lamp, labels=[label])
        eventually(guest.find, [lamp])

        house.update("entity", entity_id=lamp, labels=[])
        eventually(guest.find, [])

        house.update("device", device_id=device_of(house, lamp), labels=[label])
        eventually(guest.find, [lamp])
    eventually(guest.find, [])


def test_exposure(house: House, lamp: str, gate: Gate) -> None:
    for exposed in (False, True):
        house.expose(lamp, exposed)
        # Well under the polling interval, because Home Assistant announces this change.
        eventually(lambda: lamp in gate.agent().states(), exposed, seconds=4)


def test_exposure_of_an_entity_with_no_registry_entry(house: House, gate: Gate) -> None:
    lock = "lock.openable_lock"
    assert house.command("config/entity_registry/get_entries", entity_ids=[lock]) == {lock: None}

    for exposed in (True, False):
        house.expose(lock, exposed)
        # Home Assistant announces nothing here, so the mirror has to poll.
        eventually(lambda: lock in gate.agent().states(), exposed, seconds=15)
