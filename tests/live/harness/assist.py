"""Talking to the rig's satellites, through Home Assistant's real pipeline and its real MCP client."""

import json
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from websockets import ConnectionClosed
from websockets.sync.client import connect

from .gate import Gate
from .house import House
from .wait import Json, eventually

KITCHEN, OFFICE = "assist_satellite.kitchen_speaker", "assist_satellite.office_speaker"
MODEL = "conversation.rig_scripted"


def tool(tool_name: str, /, **arguments: Any) -> Json:
    """A step of the model's turn."""
    return {"tool": tool_name, "args": arguments}


@contextmanager
def events(house: House, *kinds: str) -> Iterator[list[Json]]:
    """Yields a list that grows with every such event."""
    seen: list[Json] = []
    with connect(f"ws{house.url.removeprefix('http')}/api/websocket", max_size=None, proxy=None) as socket:
        socket.recv(30)
        socket.send(json.dumps({"type": "auth", "access_token": house.token}))
        socket.recv(30)
        subscribed: queue.Queue[Json] = queue.Queue()

        def read() -> None:
            with suppress(ConnectionClosed):
                for message in map(json.loads, socket):
                    seen.append(message["event"]) if message["type"] == "event" else subscribed.put(message)

        threading.Thread(target=read, daemon=True).start()
        for number, kind in enumerate(kinds, 1):
            socket.send(json.dumps({"id": number, "type": "subscribe_events", "event_type": kind}))
            assert subscribed.get(timeout=30)["success"]
        yield seen


class Assist:
    """A voice assistant whose only tools are those of one agent."""

    def __init__(self, house: House, gate: Gate, seen: list[Json]) -> None:
        self.house, self.gate, self.seen = house, gate, seen
        self.heard = 0

    def _data(self, kind: str) -> list[Json]:
        return [event["data"] for event in self.seen if event["event_type"] == kind]

    def spoken(self) -> list[Json]:
        return self._data("rig_spoke")

    def told_to_model(self) -> list[Json]:
        return [data["result"] for data in self._data("rig_llm") if "result" in data]

    def answers(self) -> list[Json]:
        """Hearthgate's side of each tool call."""
        return [json.loads(result["content"][0]["text"]) for result in self.told_to_model()]

    def calls(self, action: str) -> list[Json]:
        made = self._data("call_service")
        return [call["service_data"] for call in made if f"{call['domain']}.{call['service']}" == action]

    def statuses(self) -> list[str]:
        """Of every write proposed so far."""
        return [self.gate.agent("voice").status(answer) for answer in self.answers()]

    def say(self, text: str, room: str = KITCHEN) -> None:
        self.house.call("rig.say", room, text=text)

    def script(self, *steps: Json, reply: str = "One moment.") -> None:
        self.house.call("rig.script", MODEL, steps=[*steps, {"say": reply}])

    def request(self, *steps: Json, reply: str = "One moment.", room: str = KITCHEN) -> None:
        """Speak a request, on which the model takes these steps. Returns when it has replied."""
        eventually(lambda: self.house.state(room), "idle")
        self.script(*steps, reply=reply)
        self.say("a request", room)
        assert self.hear(room) == reply

    def type(self, text: str, **fields: Any) -> None:
        self.house.command("conversation/process", text=text, agent_id=MODEL, **fields)

    def hear(self, room: str = KITCHEN, *, asks: bool = False) -> str:
        """The next thing that any satellite says, which must be in this room."""
        eventually(lambda: len(self.spoken()) > self.heard)
        said = self.spoken()[self.heard]
        self.heard += 1
        assert (said["entity_id"], said["listening"]) == (room, asks), said
        return str(said["text"])

    def question(self, room: str = KITCHEN) -> str:
        return self.hear(room, asks=True)


@contextmanager
def assist(house: House, gate: Gate, token: str | None = None) -> Iterator[Assist]:
    """Adds Hearthgate to Home Assistant's `mcp` integration, as the agent "voice"."""
    flows = "/api/config/config_entries/flow"
    flow = house.http.post(flows, json={"handler": "mcp"}).json()["flow_id"]
    made = house.http.post(f"{flows}/{flow}", json={"url": f"{gate.url}/mcp/{token or gate.tokens['voice']}"}).json()
    assert made["type"] == "create_entry", made
    try:
        with events(house, "rig_spoke", "rig_llm", "call_service") as seen:
            yield Assist(house, gate, seen)
    finally:
        house.http.delete(f"/api/config/config_entries/entry/{made['result']['entry_id']}").raise_for_status()
        for room in (KITCHEN, OFFICE):
            _end_question(house, room)


def _end_question(house: House, room: str) -> None:
    """One that nobody answered would take the next test's first words."""
    if house.state(room) != "idle":
        house.call("rig.say", room, text="")
        eventually(lambda: house.state(room), "idle")
