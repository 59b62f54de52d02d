"""Home Assistant as its owner uses it, to arrange the house and to check it behind Hearthgate's back."""

import json
import secrets
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
from websockets.sync.client import connect

from .wait import Json, eventually

RIG = Path(__file__).resolve().parents[2] / "rig"


class House:
    """The rig on $HA_RIG_PORT. It keeps no connection open, so it outlives a restart."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        exports = subprocess.run([RIG / "ha-up.sh"], check=True, stdout=subprocess.PIPE, text=True).stdout
        rig = dict(shlex.split(line)[1].split("=", 1) for line in exports.splitlines())
        self.url, self.token, self.broker_url = rig["HA_URL"], rig["HA_TOKEN"], rig["MQTT_URL"]
        self.http = httpx2.Client(base_url=self.url, headers={"Authorization": f"Bearer {self.token}"}, timeout=30)

    @contextmanager
    def stopped(self, *options: str) -> Iterator[None]:
        self.http.close()
        subprocess.run([RIG / "ha-down.sh", *options], check=True)
        try:
            yield
        finally:
            self.start()

    def command(self, kind: str, /, *, token: str | None = None, **fields: Any) -> Any:
        """Run one WebSocket command, as the owner unless given a token."""
        with connect(f"ws{self.url.removeprefix('http')}/api/websocket", max_size=None, proxy=None) as socket:
            socket.recv(30)
            socket.send(json.dumps({"type": "auth", "access_token": token or self.token}))
            assert json.loads(socket.recv(30))["type"] == "auth_ok"
            socket.send(json.dumps({"id": 1, "type": kind, **fields}))
            reply = json.loads(socket.recv(30))
        assert reply["success"], reply
        return reply["result"]

    def call(self, action: str, entity_id: str | None = None, **data: Any) -> None:
        domain, service = action.split(".")
        target = {"entity_id": entity_id} if entity_id else {}
        self.command("call_service", domain=domain, service=service, service_data={**target, **data})

    def arrange(self, action: str, entity_id: str, state: str, **data: Any) -> None:
        """Bring a device into the state that a test starts from."""
        if data or self.state(entity_id) != state:
            self.call(action, entity_id, **data)
        eventually(lambda: self.state(entity_id), state)

    def publish(self, topic: str, payload: str) -> None:
        self.call("mqtt.publish", topic=topic, payload=payload)

    def expose(self, entity_id: str, exposed: bool) -> None:
        self.command(
            "homeassistant/expose_entity", assistants=["conversation"], entity_ids=[entity_id], should_expose=exposed
        )

    def update(self, registry: str, /, **fields: Any) -> None:
        self.command(f"config/{registry}_registry/update", **fields)

    def states(self) -> dict[str, str]:
        return {entity["entity_id"]: entity["state"] for entity in self.http.get("/api/states").json()}

    def state(self, entity_id: str) -> str | None:
        reply = self.http.get(f"/api/states/{entity_id}")
        return reply.json()["state"] if reply.is_success else None

    def attributes(self, entity_id: str) -> Json:
        return dict(self.http.get(f"/api/states/{entity_id}").raise_for_status().json()["attributes"])

    @contextmanager
    def entry(self, registry: str, name: str, **fields: Any) -> Iterator[str]:
        """A new area, floor or label; yields its id."""
        key = f"{registry}_id"
        made = self.command(f"config/{registry}_registry/create", name=name, **fields)[key]
        try:
            yield made
        finally:
            self.command(f"config/{registry}_registry/delete", **{key: made})

    @contextmanager
    def lamp(self, name: str) -> Iterator[str]:
        """A new, exposed MQTT light on a device of its own, which is off; yields its entity id."""
        key = secrets.token_hex(4)
        topic, discovery = f"rig/{key}", f"homeassistant/light/{key}/config"
        entity_id = f"light.lamp_{key}"
        # With one topic for commands and states, the broker's echo is the lamp's answer.
        lamp = {"command_topic": topic, "state_topic": topic, "unique_id": key, "default_entity_id": entity_id}
        self.publish(discovery, json.dumps({**lamp, "name": None, "device": {"identifiers": key, "name": name}}))
        try:
            eventually(lambda: self.state(entity_id), "unknown")
            self.expose(entity_id, True)

            def echo() -> str | None:  # Home Assistant subscribes a moment after it adds the lamp
                self.publish(topic, "OFF")
                return self.state(entity_id)

            eventually(echo, "off")
            yield entity_id
        finally:
            self.publish(discovery, "")
            eventually(lambda: self.state(entity_id), None)

    @contextmanager
    def user(self, group: str) -> Iterator[str]:
        """A new user in `system-users` or `system-admin`; yields a token, which ends with the user."""
        login = {"username": secrets.token_hex(4), "password": secrets.token_hex(12)}
        user_id = self.command("config/auth/create", name=login["username"], group_ids=[group])["user"]["id"]
        try:
            self.command("config/auth_provider/homeassistant/create", user_id=user_id, **login)
            client = {"client_id": self.url}
            start = {**client, "handler": ["homeassistant", None], "redirect_uri": self.url}
            flow = self.http.post("/auth/login_flow", json=start).json()["flow_id"]
            code = self.http.post(f"/auth/login_flow/{flow}", json={**client, **login}).json()["result"]
            grant = {**client, "grant_type": "authorization_code", "code": code}
            session = self.http.post("/auth/token", data=grant).json()["access_token"]
            yield self.command("auth/long_lived_access_token", token=session, client_name="test", lifespan=1)
        finally:
            self.command("config/auth/delete", user_id=user_id)
