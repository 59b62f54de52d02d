"""Home Assistant goes down and comes back."""

from functools import partial

from harness import Gate, House, Serve, eventually, throughout

LIGHT = "light.bed_light"
NEVER_DEVICES = ("calendar.", "todo.")


def differences(house: House, gate: Gate) -> set[tuple[str, str]]:
    truth = {entity: state for entity, state in house.states().items() if not entity.startswith(NEVER_DEVICES)}
    truth["text.password"] = "hidden"  # a password field is never read out
    return set(truth.items() ^ gate.agent().states().items())


def test_reads_go_stale_writes_stop_and_the_mirror_recovers(house: House, whole_house: Gate, serve: Serve) -> None:
    agent = whole_house.agent()
    # A restart turns this light off, and forgets a state that was set through the API.
    house.arrange("light.turn_on", LIGHT, "on")
    house.http.post("/api/states/switch.passing", json={"state": "on"}).raise_for_status()
    eventually(lambda: differences(house, whole_house), set())
    token = whole_house.approve(agent.propose("toggle_device", name=LIGHT, state="on", brightness=10))

    with house.stopped():
        eventually(agent.stale)
        reading = agent.call("get_device_status", name="Bed Light")
        assert reading["stale"]
        assert [device["state"] for device in reading["devices"]] == ["on"]

        assert agent.refusal("toggle_device", name=LIGHT, state="off")["code"] == "source_unavailable"
        redeemed = agent.call_tool(
            "toggle_device", {"name": LIGHT, "state": "on", "brightness": 10, "confirmation_token": token}
        )
        assert '"done"' not in redeemed["content"][0]["text"]

        # A server that has never seen the house cannot say that a device does not exist.
        late = serve(live=False, home_assistant={"devices": "all"})
        assert late.agent().refusal("get_device_status", name="Bed Light")["code"] == "source_unavailable"

    for gate in (whole_house, late):
        gate.wait_until_live()
        eventually(partial(differences, house, gate), set())
        assert gate.agent().find(name="cooking lamp", area="galley") == ["light.kitchen_lights"]
    assert "switch.passing" not in agent.states()

    # The write that was approved before was not kept for later.
    throughout(lambda: house.state(LIGHT), "off", seconds=1)
    assert whole_house.write("toggle_device", name=LIGHT, state="on")["status"] == "done"
    assert house.state(LIGHT) == "on"
