"""Home Assistant tokens that are wrong, withdrawn, or not an administrator's."""

from collections.abc import Iterator

import pytest

from harness import Gate, House, Serve, eventually, throughout
from harness.relay import Relay, relay_to

# Long enough for several rounds of the back-off that follows a lost connection.
QUIET_SECONDS = 6


@pytest.fixture
def relay(house: House) -> Iterator[Relay]:
    with relay_to(house.url) as relay:
        yield relay


def reports(gate: Gate) -> int:
    return sum("refused" in line and "token" in line for line in gate.log().splitlines())


def test_a_refused_token_is_reported_once_and_not_tried_again(relay: Relay, serve: Serve) -> None:
    gate = serve(live=False, env={"HA_TOKEN": "not-the-token"}, home_assistant={"url": relay.url})

    eventually(lambda: (relay.connections, reports(gate)), (1, 1))
    error = gate.agent().refusal("get_device_status", name="Bed Light")
    assert error["code"] == "source_unavailable"
    throughout(lambda: (relay.connections, reports(gate)), (1, 1), QUIET_SECONDS)
    assert "not-the-token" not in gate.log()

    doctor = gate.run("doctor", "--probe")
    assert doctor.returncode != 0
    assert "token" in doctor.stdout + doctor.stderr


def test_a_token_withdrawn_later_leaves_stale_reads(house: House, relay: Relay, serve: Serve) -> None:
    with house.user("system-admin") as token:
        gate = serve(env={"HA_TOKEN": token}, home_assistant={"url": relay.url})
        before = relay.connections

    eventually(lambda: (relay.connections - before, reports(gate)), (1, 1))
    assert gate.agent().call("get_device_status", name="Bed Light")["stale"]
    throughout(lambda: relay.connections - before, 1, QUIET_SECONDS)


def test_a_users_token_reads_and_writes(house: House, serve: Serve) -> None:
    house.arrange("light.turn_off", "light.kitchen_lights", "off")
    with house.user("system-users") as token:
        gate = serve(env={"HA_TOKEN": token}, home_assistant={"devices": "all"})

        assert gate.write("toggle_device", name="cooking lamp", area="Kitchen", state="on")["status"] == "done"
        assert house.state("light.kitchen_lights") == "on"

        # Only an administrator may read a script's steps, so even a harmless one may be an opening.
        assert gate.asked(gate.agent().propose("toggle_device", name="Reading Light", state="on"))["opening"]


def test_a_users_token_shows_no_more_than_an_administrators(house: House, gate: Gate, serve: Serve) -> None:
    # Only an administrator may read the list of what is exposed.
    with house.user("system-users") as token:
        seen = set(serve(env={"HA_TOKEN": token}).agent().states())

    assert "light.bed_light" in seen
    assert seen <= set(gate.agent().states())
