"""One fake Hue bridge, seen both directly and through the real Home Assistant's own integration."""

from collections.abc import Iterator

import pytest

from harness import House, Serve, eventually
from harness.hue import FakeBridge, fake_bridge


@pytest.fixture
def bridge(house: House) -> Iterator[FakeBridge]:
    with fake_bridge() as bridge:
        bridge.do("press")
        flows = "/api/config/config_entries/flow"
        step = house.http.post(flows, json={"handler": "hue"}).raise_for_status().json()
        for answer in ({"host": bridge.address}, {}):
            step = house.http.post(f"{flows}/{step['flow_id']}", json=answer).raise_for_status().json()
        try:
            eventually(lambda: house.state("light.snug_globe"), "off", seconds=60)
            yield bridge
        finally:
            house.http.delete(f"/api/config/config_entries/entry/{step['result']['entry_id']}").raise_for_status()
            for area in ("snug", "larder"):
                house.command("config/area_registry/delete", area_id=area)


def test_a_light_is_one_device_and_outlives_home_assistant(house: House, bridge: FakeBridge, serve: Serve) -> None:
    house.expose("light.snug_globe", True)
    house.expose("light.snug_sconce", False)
    house.update("entity", entity_id="light.snug_globe", name="Moon")
    entities = [each["entity_id"] for each in house.command("config/entity_registry/list") if each["platform"] == "hue"]
    gate, everything = serve(), serve(home_assistant={"devices": "all"})
    agent = gate.agent()

    def states() -> dict[str, str]:
        return {id_: state for id_, state in everything.agent().states().items() if id_ in entities or ".hue_" in id_}

    through_home_assistant = states()
    for each in (gate, everything):
        assert bridge.pair(each)["connected"]
    assert states() == through_home_assistant
    assert agent.find(name="Globe Moon") == ["light.snug_globe"]
    assert agent.find(name="Sconce") == []

    keys = bridge.look("keys")
    assert gate.write("toggle_device", name="Globe Moon", state="on", color="#00ff00")["status"] == "done"
    assert [put["key"] for put in bridge.look("puts")] == [keys[0]]
    eventually(lambda: states()["light.snug_snug"], "on")
    through_home_assistant = states()

    with house.stopped():
        eventually(lambda: all(each.agent().call("list_devices", limit=1)["warnings"] for each in (gate, everything)))
        # Read directly, each device has the state that Home Assistant gave it.
        direct = [
            id_ for id_ in through_home_assistant if not everything.agent().call("get_device_status", name=id_)["stale"]
        ]
        assert len(direct) == 14
        assert states() == through_home_assistant

        assert agent.find(name="Sconce") == []
        assert gate.write("toggle_device", name="Globe Moon", state="off")["status"] == "done"
        assert [put["key"] for put in bridge.look("puts")] == keys[:2]
        assert not bridge.is_on("Globe")
        assert everything.write("set_scene", name="Snug Relax")["status"] == "done"
    eventually(lambda: house.state("light.snug_globe"), "on", seconds=60)
