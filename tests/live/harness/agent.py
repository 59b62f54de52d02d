"""What an agent can do, whichever client carries its calls."""

import json
import time
from abc import ABC, abstractmethod
from typing import Any

import httpx2

from .wait import Json


class Agent(ABC):
    @abstractmethod
    def call_tool(self, tool: str, arguments: Json) -> Json:
        """The MCP result, in its wire form."""

    def call(self, tool: str, /, **arguments: Any) -> Json:
        refused, answer = self._answer(tool, arguments)
        assert not refused, answer
        return answer

    def refusal(self, tool: str, /, **arguments: Any) -> Json:
        refused, answer = self._answer(tool, arguments)
        assert refused, answer
        return dict(answer["error"])

    def _answer(self, tool: str, arguments: Json) -> tuple[bool, Json]:
        result = self.call_tool(tool, arguments)
        (block,) = result["content"]
        return result.get("isError", False), json.loads(block["text"])

    def device(self, name: str) -> Json:
        (device,) = self.call("get_device_status", name=name)["devices"]
        return dict(device)

    def find(self, **target: str) -> list[str]:
        """The ids that a target resolves to; none if it is not found."""
        refused, answer = self._answer("list_devices", {**target, "limit": 50000})
        if refused:
            assert answer["error"]["code"] == "not_found", answer
            return []
        return sorted(device["id"] for device in answer["devices"])

    def states(self) -> dict[str, str]:
        return {device["id"]: device["state"] for device in self.call("list_devices", limit=50000)["devices"]}

    def stale(self) -> bool:
        """Whether reads are anything but live."""
        refused, answer = self._answer("list_devices", {"limit": 1})
        return refused or bool(answer["stale"])

    def propose(self, tool: str, /, **arguments: Any) -> Json:
        proposal = self.call(tool, **arguments)
        assert proposal["status"] == "confirmation_required", proposal
        return proposal

    def status(self, write: Json) -> str:
        return str(self.call("get_confirmation", confirmation_id=write["confirmation_id"])["status"])

    def outcome(self, write: Json) -> Json:
        """Follow an approved write to its end."""
        deadline = time.monotonic() + 120
        while write["status"] in ("confirmation_required", "pending", "running"):
            assert time.monotonic() < deadline, write
            write = self.call("get_confirmation", confirmation_id=write["confirmation_id"], wait_seconds=4)
        return write


class HttpAgent(Agent):
    """The least that a client can be: one POST for each call."""

    def __init__(self, http: httpx2.Client, headers: dict[str, str]) -> None:
        self.http = http
        self.headers = {**headers, "Accept": "application/json, text/event-stream"}

    def call_tool(self, tool: str, arguments: Json) -> Json:
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        reply = self.http.post("/mcp", json=request, headers=self.headers).raise_for_status().json()
        assert "result" in reply, reply
        return dict(reply["result"])
