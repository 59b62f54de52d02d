"""Home Assistant and Hearthgate on one broker."""

import json
from contextlib import ExitStack
from pathlib import Path

from harness import House, Json, eventually, throughout
from harness.broker import Client, Island, devices_of, gate_for, switch
from harness.zigbee import Node, Zigbee2Mqtt


def announce(devices: Client, node: Node, domain: str, unique_id: str, **more: object) -> None:
    """As Zigbee2MQTT does for Home Assistant."""
    config = {
        "name": None,
        "unique_id": unique_id,
        "default_entity_id": f"{domain}.{node.name}",
        "device": {"identifiers": [f"zigbee2mqtt_{node.address}"], "name": node.name},
        "state_topic": f"zigbee2mqtt/{node.name}",
        "command_topic": f"zigbee2mqtt/{node.name}/set",
    }
    devices.publish(f"homeassistant/{domain}/{node.address}/{domain}/config", config | more, retain=True)


def test_one_device_whether_home_assistant_runs_or_not(house: House, tmp_path: Path) -> None:
    with devices_of(house) as devices:
        zigbee = Zigbee2Mqtt(devices)
        lamp, secret, alone = (zigbee.join("9290012573A", f"twin_{name}") for name in ("lamp", "secret", "alone"))
        bolt = zigbee.join("YRD426NRSC", "twin_bolt")
        zigbee.start()
        announce(devices, lamp, "light", "an id of the owner's choice", schema="json")
        announce(devices, secret, "light", f"{secret.address}_light_zigbee2mqtt", schema="json")
        announce(devices, bolt, "lock", f"{bolt.address}_lock_zigbee2mqtt")
        devices.publish("homeassistant/switch/twin_pump/config", switch("twin_pump"), retain=True)
        # With no unique_id, nothing shows which of Home Assistant's entities this is.
        loose = {"name": "twin_loose", "command_topic": "loose/set"}
        devices.publish("homeassistant/switch/twin_loose/config", loose, retain=True)
        devices.answer("twin_pump/set", "twin_pump/state")
        exposed = {"light.twin_lamp": True, "switch.twin_pump": True}
        exposed |= {"light.twin_secret": False, "lock.twin_bolt": False, "switch.twin_loose": False}
        for entity, is_exposed in exposed.items():
            eventually(lambda: house.state(entity) is not None)  # noqa: B023
            house.expose(entity, is_exposed)
        house.update("entity", entity_id="light.twin_lamp", name="Reading")

        gate = gate_for(tmp_path, {"url": house.broker_url}, house, grants=[bolt.id("lock"), secret.id("light")])
        shown = sorted(["light.twin_lamp", "switch.twin_pump", alone.id("light")])

        def seen() -> list[str]:
            listed = gate.agent().call("list_devices", limit=50000)["devices"]
            return sorted(device["id"] for device in listed if "twin" in device["name"].lower())

        def check_without_home_assistant(state: str) -> None:
            eventually(lambda: gate.agent().find(name="twin_lamp Reading"), ["light.twin_lamp"])
            throughout(seen, shown, seconds=0.5)
            for hidden in ("twin_bolt", bolt.id("lock"), "lock.twin_bolt", "twin_secret", secret.id("light")):
                gate.agent().refusal("get_device_status", name=hidden)
            for name in ("twin_lamp Reading", "twin_pump"):
                assert gate.write("toggle_device", name=name, state=state)["status"] == "done"
            assert zigbee.commands[-1] == (lamp.address, {"state": state.upper()})

        with ExitStack() as first_run:
            first_run.enter_context(gate.serving())
            gate.wait_until_live()
            eventually(seen, shown)
            zigbee.report(lamp, retain=True)
            eventually(lambda: house.state("light.twin_lamp"), "off")
            assert gate.write("toggle_device", name="twin_lamp Reading", state="on")["status"] == "done"
            assert zigbee.commands == [(lamp.name, {"state": "ON"})]  # Home Assistant goes by the name

            with house.stopped("--ha-only"):
                eventually(gate.agent().stale)
                check_without_home_assistant("off")
                eventually(lambda: published_counts(devices)[-1]["failing_connections"], 1)
                first_run.close()
                first_run.enter_context(gate.serving())
                check_without_home_assistant("on")
            gate.wait_until_live()
            eventually(seen, shown)


def published_counts(devices: Client) -> list[Json]:
    return [json.loads(heard.payload) for heard in devices.heard if heard.topic.endswith("/counts")]


def test_hearthgate_is_a_device_in_home_assistant(house: House, tmp_path: Path) -> None:
    pending, failing = "sensor.hearthgate_pending_approvals", "sensor.hearthgate_failing_connections"
    # Each state folder is a device of its own, and an earlier test's may hold these ids.
    for taken in {pending, failing} & house.states().keys():
        house.command("config/entity_registry/remove", entity_id=taken)
    eventually(lambda: (house.state(pending), house.state(failing)), (None, None))
    gate = gate_for(tmp_path, {"url": house.broker_url}, house, grants=[pending, failing])
    with devices_of(house) as devices:
        with gate.serving():
            gate.wait_until_live()
            eventually(lambda: (house.state(pending), house.state(failing)), ("0", "0"))
            house.expose(pending, True)
            proposal = gate.agent().propose("toggle_device", name="Bed Light", state="on")
            eventually(lambda: house.state(pending), "1")
            gate.decide(proposal, "deny")
            eventually(lambda: house.state(pending), "0")
            assert [id for id in gate.agent().states() if "hearthgate" in id] == []
        eventually(lambda: house.state(pending), "unavailable")
        published = " ".join(heard.payload for heard in devices.heard)
        for private in (
            "Bed Light",
            "family",
            "parent",
            proposal["confirmation_id"],
            "command_topic",
            *gate.tokens.values(),
        ):
            assert private not in published


def test_only_the_folders_owner_publishes(island: Island) -> None:
    def statuses() -> list[str]:
        return [heard.payload for heard in island.devices.heard if heard.topic.endswith("/status")]

    gate = gate_for(island.folder, {"url": island.broker.url})

    def look() -> None:
        assert gate.run("doctor", "--probe").returncode == 0
        assert gate.run("call", "list_devices", "--agent", "family").returncode == 0

    look()
    assert "Received PUBLISH" not in island.broker.log()
    with gate.serving():
        eventually(statuses, ["online"])
        look()
        # Home Assistant has started, perhaps with a broker that has lost the definition.
        island.devices.publish("homeassistant/status", "online")
        eventually(statuses, ["online", "online"])
        gate.crash()
    eventually(statuses, ["online", "online", "offline"])
    with gate.serving():
        eventually(lambda: statuses()[-1], "online")
    assert len({heard.topic for heard in island.devices.heard}) == 3  # the same device as before


def test_home_assistant_s_guess_at_a_silent_thermostat_is_no_proof(house: House, tmp_path: Path) -> None:
    topics = {"mode_command_topic": "infrared/mode", "temperature_command_topic": "infrared/degrees"}
    with devices_of(house) as devices:
        devices.publish("homeassistant/climate/ir/config", {"name": "ir", "unique_id": "ir", **topics}, retain=True)
        eventually(lambda: house.state("climate.ir") is not None)
        gate = gate_for(tmp_path, {"url": house.broker_url}, house, grants=["climate.ir"])
        with gate.serving():
            gate.wait_until_live()
            receipt = gate.write("adjust_thermostat", name="climate.ir", temperature=19)
        assert receipt["status"] == "unknown"
        eventually(lambda: house.attributes("climate.ir")["temperature"], 19)
