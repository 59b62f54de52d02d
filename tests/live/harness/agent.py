"""What an agent can do, whichever client carries its calls."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from operator import itemgetter
from typing import Any

import httpx2

from .wait import Json


def rpc(number: int, method: str, /, **params: Any) -> Json:
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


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

    def call_many(self, tool: str, each: Iterable[Json]) -> list[Json]:
        """The answers, refusals too, of one call after the other."""
        return [self._answer(tool, arguments)[1] for arguments in each]

    def call_at_once(self, tool: str, each: list[Json]) -> list[Json]:
        with ThreadPoolExecutor(len(each)) as pool:
            return list(pool.map(lambda arguments: self._answer(tool, arguments)[1], each))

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
        request = rpc(1, "tools/call", name=tool, arguments=arguments)
        reply = self.http.post("/mcp", json=request, headers=self.headers).raise_for_status().json()
        assert "result" in reply, reply
        return dict(reply["result"])

    def call_many(self, tool: str, each: Iterable[Json]) -> list[Json]:
        """A POST carries as many calls as it may."""
        answers = []
        for some in batched(enumerate(each), 32, strict=False):
            calls = [rpc(number, "tools/call", name=tool, arguments=arguments) for number, arguments in some]
            replies = self.http.post("/mcp", json=calls, headers=self.headers).raise_for_status().json()
            answers += [json.loads(it["result"]["content"][0]["text"]) for it in sorted(replies, key=itemgetter("id"))]
        return answers
