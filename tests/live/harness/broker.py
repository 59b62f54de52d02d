"""A real Mosquitto of a test's own, a client that plays the devices, and Hearthgate in front of a broker."""

import json
import secrets
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.subscribeoptions import SubscribeOptions

from .gate import Gate
from .house import RIG, House
from .wait import Json, eventually


@cache
def programs() -> Path:
    return Path(subprocess.check_output([RIG / "ha-install.sh"], text=True).strip()) / "base"


class Broker:
    """It keeps nothing across a restart, retained messages included."""

    def __init__(self, folder: Path, host: str = "127.0.0.1") -> None:
        self.folder, self.host = folder, host
        self.port, self.guarded_port = self._free_port(), self._free_port()
        self.url = f"mqtt://{host}:{self.port}"
        self.settings = "per_listener_settings true\nuser root\nset_tcp_nodelay true\nlog_type all\n"
        self.settings += f"listener {self.port} {host}\nallow_anonymous true\n"
        self.process: subprocess.Popen[bytes] | None = None

    def _free_port(self) -> int:
        with socket.create_server((self.host, 0)) as probe:
            return int(probe.getsockname()[1])

    def guard(self, username: str, password: str, *, tls: bool = False) -> None:
        """From its next start it wants this login on `guarded_port`. The authority for TLS is `ca.pem`."""
        logins = self.folder / "logins"
        subprocess.run([programs() / "bin/mosquitto_passwd", "-b", "-c", logins, username, password], check=True)
        self.settings = self.settings.split(f"listener {self.guarded_port}")[0]
        self.settings += f"listener {self.guarded_port} {self.host}\npassword_file {logins}\n"
        if tls:
            self._certify("ca", "-subj /CN=authority")
            leaf = f"-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{self.host}"
            self._certify("broker", f"-subj /CN=broker -CA ca.pem -CAkey ca.key {leaf}")
            self.settings += f"certfile {self.folder}/broker.pem\nkeyfile {self.folder}/broker.key\n"

    def _certify(self, name: str, details: str) -> None:
        request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.pem"
        command = [str(programs() / "bin/openssl"), *request.split(), *details.split()]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def start(self) -> None:
        self.stop()
        file = self.folder / "mosquitto.conf"
        file.write_text(self.settings)
        with (self.folder / "mosquitto.log").open("w") as log:
            self.process = subprocess.Popen([programs() / "sbin/mosquitto", "-c", file], stderr=log)
        eventually(lambda: " running" in self.log())

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self) -> str:
        return (self.folder / "mosquitto.log").read_text()

    close = stop


@dataclass(frozen=True)
class Heard:
    topic: str
    payload: str
    retain: bool
    qos: int


class Client:
    """Hears what others publish, with the flags that they gave it."""

    def __init__(self, url: str, listen: str = "#") -> None:
        self.heard: list[Heard] = []
        self.handlers: list[Callable[[Heard], None]] = []
        self.retained: set[str] = set()
        self.paho = paho.Client(CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5)
        self.paho.on_message = self._hear
        subscribed, address = threading.Event(), urlsplit(url)
        self.paho.on_subscribe = lambda *_: subscribed.set()
        self.paho.connect(address.hostname or "", address.port or 1883)
        options = SubscribeOptions(qos=1, noLocal=True, retainAsPublished=True, retainHandling=2)
        self.paho.subscribe(listen, options=options)
        self.paho.loop_start()
        assert subscribed.wait(15)

    def _hear(self, _client: object, _data: object, message: paho.MQTTMessage) -> None:
        heard = Heard(message.topic, message.payload.decode(errors="replace"), message.retain, message.qos)
        self.heard.append(heard)
        for handler in self.handlers:
            handler(heard)

    def tell(self, topic: str, payload: Any, retain: bool = False) -> paho.MQTTMessageInfo:
        """Publish without waiting, as a handler must. Anything but text and bytes goes as JSON."""
        self.retained |= {topic} if retain else set()
        return self.paho.publish(topic, payload if isinstance(payload, str | bytes) else json.dumps(payload), 1, retain)

    def publish(self, topic: str, payload: Any, retain: bool = False) -> None:
        self.tell(topic, payload, retain).wait_for_publish(30)

    def answer(self, command_topic: str, state_topic: str, reply: Callable[[str], Any] = str) -> None:
        """Play a device that reports its state after each command."""

        def handler(heard: Heard) -> None:
            if heard.topic == command_topic:
                self.tell(state_topic, reply(heard.payload))

        self.handlers.append(handler)

    def payloads(self, topic: str) -> list[str]:
        return [heard.payload for heard in self.heard if heard.topic == topic]

    def clear_retained(self) -> None:
        for topic in list(self.retained):
            self.publish(topic, "", retain=True)

    def close(self) -> None:
        self.paho.disconnect()
        self.paho.loop_stop()


def switch(key: str, **more: Any) -> Json:
    """A discovery message for a switch with topics under its key."""
    topics = {"command_topic": f"{key}/set", "state_topic": f"{key}/state"}
    return {"name": key, "unique_id": key, **topics, **more}


def gate_for(folder: Path, mqtt: Json, house: House | None = None, **agent: Any) -> Gate:
    """Not yet serving. Keywords are further settings of the agent "family"."""
    gate = Gate(folder / secrets.token_hex(4))
    gate.folder.mkdir()
    gate.env |= {"HA_TOKEN": house.token} if house else {}
    gate.configure(
        {
            "state_dir": str(gate.folder / "state"),
            **({"mqtt": mqtt} if mqtt else {}),
            **({"home_assistant": {"url": house.url, "token_env": "HA_TOKEN"}} if house else {}),
            "agents": [{"name": "family", "scopes": ["home"], "calls_per_minute": 0, **agent}],
            "approvers": [{"name": "parent"}],
        }
    )
    return gate


def problems(gate: Gate) -> list[str]:
    """What `doctor --probe` says of the broker, beyond that it is connected."""
    checks = json.loads(gate.run("doctor", "--probe").stdout)["checks"]
    return [check["detail"] for check in checks if "MQTT" in check["check"] and check["status"] != "ok"]


class Island:
    """A broker and its devices, with no Home Assistant."""

    def __init__(self, folder: Path, running: ExitStack) -> None:
        self.folder, self.running = folder, running
        self.broker = running.enter_context(closing(Broker(folder)))
        self.restart_broker()

    def restart_broker(self) -> None:
        if hasattr(self, "devices"):
            self.devices.close()
        self.broker.start()
        self.devices: Client = self.running.enter_context(closing(Client(self.broker.url)))

    def discover(self, component: str, key: str, config: Json) -> None:
        self.devices.publish(f"homeassistant/{component}/{key}/config", config, retain=True)

    def serve(self, mqtt: Json | None = None, **agent: Any) -> Gate:
        gate = gate_for(self.folder, {"url": self.broker.url, **(mqtt or {})}, **agent)
        self.running.enter_context(gate.serving())
        gate.wait_until_live()
        return gate


@contextmanager
def devices_of(house: House) -> Iterator[Client]:
    """A client on the house's own broker, which takes back what is retained meanwhile."""
    with closing(Client(house.broker_url)) as client:
        try:
            yield client
        finally:
            client.retained |= {heard.topic for heard in client.heard if heard.retain}
            client.clear_retained()
