"""The broker that another add-on offers through the Supervisor."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from harness import eventually
from harness.broker import Broker, Client, switch
from supervised import NEIGHBOUR, PATIENCE, Addon


@pytest.fixture
def broker(installed: Addon, tmp_path: Path) -> Iterator[Broker]:
    with closing(Broker(tmp_path, NEIGHBOUR)) as broker:
        yield broker
        installed.act("provide")


def install(addon: Addon, broker: Broker, password: str) -> None:
    """As the Mosquitto add-on does, it withdraws its offer while it starts."""
    addon.act("provide")
    broker.guard("addons", password)
    broker.start()
    login = {"username": "addons", "password": password}
    addon.act("provide", mqtt={"host": NEIGHBOUR, "port": broker.guarded_port, "ssl": False, **login})


def test_the_broker_is_asked_for_at_each_connection(installed: Addon, broker: Broker) -> None:
    install(installed, broker, "first-word")
    with closing(Client(broker.url)) as devices:
        devices.publish("homeassistant/switch/pump/config", switch("pump"), retain=True)
        installed.start()
        agent = installed.agent(installed.new_token())
        eventually(lambda: agent.find(name="switch.mqtt_pump"), ["switch.mqtt_pump"], seconds=PATIENCE)
        eventually(lambda: "online" in [heard.payload for heard in devices.heard], seconds=PATIENCE)

    install(installed, broker, "second-word")
    with closing(Client(broker.url)) as devices:
        devices.publish("pump/state", "ON", retain=True)
        eventually(lambda: agent.device("switch.mqtt_pump")["state"], "on", seconds=PATIENCE)
    assert "-word" not in installed.log()


def test_it_can_be_turned_off(installed: Addon, broker: Broker) -> None:
    install(installed, broker, "a-word")
    installed.configure(options={"mqtt": False})
    installed.start()
    installed.agent(installed.new_token())
    assert "New connection" not in broker.log()
