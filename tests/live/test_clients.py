"""The official MCP clients read, write and subscribe, on every transport and revision."""

import json
from collections.abc import Iterator
from itertools import product

import pytest

from harness import Gate, House, eventually
from harness.sdks import STATELESS_REVISION, PythonAgent, Route, SdkAgent, TypeScriptAgent

TRANSPORTS = ["http", "sse", "stdio"]
REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", STATELESS_REVISION]
# Each TypeScript client offers one revision.
CLIENTS = [*product(["python"], TRANSPORTS, REVISIONS), *product(["typescript"], TRANSPORTS, REVISIONS[-2:])]
# Without sessions, Streamable HTTP has nothing to carry an older revision's notifications.
SUBSCRIBERS = [
    (sdk, transport, revision)
    for sdk, transport, revision in CLIENTS
    if revision == STATELESS_REVISION or (transport != "http" and revision in ("2024-11-05", "2025-11-25"))
]


@pytest.fixture
def client(gate: Gate, sdk: str, transport: str, revision: str) -> Iterator[SdkAgent]:
    command = [*gate.command, "serve", "--stdio", "--agent", "family"]
    route = Route(transport, revision, gate.url, gate.bearer("family"), command, gate.env)
    with PythonAgent.connect(route) if sdk == "python" else TypeScriptAgent.connect(route) as agent:
        yield agent


def state_at(client: SdkAgent, uri: str) -> str:
    (device,) = json.loads(client.read(uri))["devices"]
    return str(device["state"])


@pytest.mark.parametrize(("sdk", "transport", "revision"), CLIENTS)
def test_read_and_confirmed_write(house: House, gate: Gate, client: SdkAgent, revision: str) -> None:
    house.arrange("light.turn_off", "light.bed_light", "off")
    assert client.revision() == revision
    assert {"list_devices", "get_device_status", "toggle_device", "get_confirmation"} <= set(client.tools())
    eventually(lambda: client.device("Bed Light")["state"], "off")

    arguments = {"name": "Bed Light", "state": "on"}
    proposal = client.propose("toggle_device", **arguments)
    assert proposal["targets"] == ["light.bed_light"]
    token = gate.approve(proposal)
    assert house.state("light.bed_light") == "off"

    assert client.call("toggle_device", **arguments, confirmation_token=token)["status"] == "done"
    assert house.state("light.bed_light") == "on"
    assert client.refusal("get_device_status", name="Moon Base")["code"] == "not_found"


@pytest.mark.parametrize(("sdk", "transport", "revision"), SUBSCRIBERS)
def test_a_subscriber_hears_of_its_device_only(house: House, client: SdkAgent) -> None:
    uri = "hearthgate://device/light.bed_light"
    house.arrange("light.turn_off", "light.bed_light", "off")
    eventually(lambda: state_at(client, uri), "off")
    client.subscribe(uri)

    house.call("light.toggle", "light.kitchen_lights")
    house.call("light.turn_on", "light.bed_light")

    eventually(lambda: set(client.updates()), {uri})
    assert state_at(client, uri) == "on"
