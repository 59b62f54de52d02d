"""A stand-in for Home Assistant's WebSocket, for amounts and delays that a real one cannot be made to show."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from .gate import Gate
from .wait import Json


def entry(entity: str) -> Json:
    platform, key = entity.split(".")
    exposed = {"conversation": {"should_expose": True}}
    return {"platform": platform, "unique_id": key, "aliases": [None], "options": exposed}


class Hub:
    """`answers` gives each command's result. A command in `ignored` gets none, and any other is unknown."""

    def __init__(self) -> None:
        self.url, self.takes_token, self.is_down = "", True, False
        self.states: Json = {}
        self.heard = Counter[str]()
        self.ignored: set[str] = set()
        self.mirror: tuple[ServerConnection, int] | None = None
        config = {"state": "RUNNING", "language": "en", "time_zone": "UTC", "unit_system": {"temperature": "°C"}}
        fixed: Json = {
            **dict.fromkeys(("supported_features", "subscribe_events", "subscribe_entities", "call_service")),
            **{f"config/{it}_registry/list": [] for it in ("entity", "device", "area", "floor", "label")},
            "get_config": config,
            "homeassistant/expose_entity/list": {"exposed_entities": {}},
            "recorder/info": {"recording": True},
            "recorder/statistics_during_period": {},
        }
        self.answers: dict[str, Callable[[Json], object]] = {
            **dict.fromkeys(fixed, lambda command: fixed[command["type"]]),
            "config/entity_registry/get_entries": lambda command: {it: entry(it) for it in command["entity_ids"]},
        }

    def put(self, entity: str, state: str, **attributes: object) -> None:
        self.states[entity] = {"s": state, "a": attributes, "lc": 1e9}
        self._tell({entity: self.states[entity]})

    def _tell(self, states: Json) -> None:
        if self.mirror:
            self.mirror[0].send(json.dumps({"id": self.mirror[1], "type": "event", "event": {"a": states}}))

    def gate(self, folder: Path, **settings: object) -> Gate:
        """Not yet serving. Keywords are further tables of the settings."""
        gate = Gate(folder)
        gate.env["HA_TOKEN"] = "made-up"
        agents = [{"name": "family", "calls_per_minute": 0}, {"name": "voice", "token_in_url": True}]
        gate.configure(
            {
                **settings,
                "state_dir": "state",
                "home_assistant": {"url": self.url, "token_env": "HA_TOKEN"},
                "agents": [agent | {"scopes": ["home"]} for agent in agents],
                "approvers": [{"name": "parent"}],
            }
        )
        return gate

    def talk(self, client: ServerConnection) -> None:
        if self.is_down:
            self.heard["in vain"] += 1
            return
        with suppress(ConnectionClosed):
            client.send(json.dumps({"type": "auth_required"}))
            for command in map(json.loads, client):
                self.heard[kind := command["type"]] += 1
                if kind not in self.ignored:
                    client.send(json.dumps(self._reply(command)))
                if kind == "subscribe_entities":
                    self.mirror = client, command["id"]
                    self._tell(self.states)

    def _reply(self, command: Json) -> Json:
        if (kind := command["type"]) == "auth":
            return {"type": "auth_ok" if self.takes_token else "auth_invalid"}
        reply = {"id": command["id"], "type": "result"}
        if kind == "ping":
            return reply | {"type": "pong"}
        if kind in self.answers:
            return reply | {"success": True, "result": self.answers[kind](command)}
        return reply | {"success": False, "error": {"code": "unknown_command", "message": "Unknown command."}}


@contextmanager
def stand_in_hub() -> Iterator[Hub]:
    hub = Hub()
    with serve(hub.talk, "127.0.0.1", 0, compression=None, ping_interval=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub.url = f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        yield hub
