"""Agents on the official Python and TypeScript MCP clients."""

import json
import subprocess
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

import anyio
import httpx2
from anyio.abc import TaskStatus
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.subscriptions import ResourceUpdated
from mcp.types import ResourceUpdatedNotification

from .agent import Agent
from .wait import Json

TYPESCRIPT = Path(__file__).resolve().parents[1] / "typescript"
STATELESS_REVISION = "2026-07-28"


@dataclass(frozen=True)
class Route:
    """How an official client reaches the server."""

    transport: str  # "http", "sse" or "stdio"
    revision: str
    url: str
    headers: dict[str, str]
    command: list[str]
    env: dict[str, str]


class SdkAgent(Agent):
    """An agent on an official client."""

    @abstractmethod
    def revision(self) -> str:
        """The revision agreed with the server."""

    @abstractmethod
    def tools(self) -> list[str]: ...

    @abstractmethod
    def read(self, uri: str) -> str: ...

    @abstractmethod
    def subscribe(self, uri: str) -> None: ...

    @abstractmethod
    def updates(self) -> list[str]:
        """The URI of each change announced so far."""


class PythonAgent(SdkAgent):
    def __init__(self, portal: BlockingPortal, client: Client, updated: list[str]) -> None:
        self.portal, self.client, self.updated = portal, client, updated
        self.listeners: list[Future[None]] = []

    @classmethod
    @contextmanager
    def connect(cls, route: Route) -> Iterator[Self]:
        updated: list[str] = []
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(cls._open(route, updated)) as client:
            agent = cls(portal, client, updated)
            try:
                yield agent
            finally:
                for listener in agent.listeners:
                    listener.cancel()

    @staticmethod
    @asynccontextmanager
    async def _open(route: Route, updated: list[str]) -> AsyncIterator[Client]:
        stateless = route.revision == STATELESS_REVISION

        async def on_message(message: object) -> None:
            if isinstance(message, ResourceUpdatedNotification):
                updated.append(str(message.params.uri))

        async with httpx2.AsyncClient(headers=route.headers, timeout=60) as http:
            transports: dict[str, Any] = {
                "http": lambda: streamable_http_client(f"{route.url}/mcp", http_client=http),
                "sse": lambda: sse_client(f"{route.url}/sse", headers=route.headers),
                "stdio": lambda: StdioServerParameters(command=route.command[0], args=route.command[1:], env=route.env),
            }
            client = Client(
                transports[route.transport](),
                mode="auto" if stateless else "legacy",
                message_handler=None if stateless else on_message,
                read_timeout_seconds=30,
            )
            # The client has no setting for the revision that its handshake offers.
            with patch("mcp.client.session.LATEST_HANDSHAKE_VERSION", "2025-11-25" if stateless else route.revision):
                async with client:
                    yield client

    def call_tool(self, tool: str, arguments: Json) -> Json:
        result = self.portal.call(self.client.call_tool, tool, arguments)
        return dict(result.model_dump(by_alias=True, exclude_none=True))

    def revision(self) -> str:
        return self.client.protocol_version

    def tools(self) -> list[str]:
        return [tool.name for tool in self.portal.call(self.client.list_tools).tools]

    def read(self, uri: str) -> str:
        (content,) = self.portal.call(self.client.read_resource, uri).contents
        return str(content.model_dump()["text"])

    def subscribe(self, uri: str) -> None:
        if self.revision() == STATELESS_REVISION:
            self.listeners.append(self.portal.start_task(self._listen, uri)[0])
        else:
            self.portal.call(self.client.subscribe_resource, uri)

    async def _listen(self, uri: str, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        async with self.client.listen(resource_subscriptions=[uri]) as events:
            task_status.started()
            async for event in events:
                if isinstance(event, ResourceUpdated):
                    self.updated.append(event.uri)

    def updates(self) -> list[str]:
        return list(self.updated)


class TypeScriptAgent(SdkAgent):
    """Drives typescript/agent.ts, one line of JSON each way."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    @classmethod
    @contextmanager
    def connect(cls, route: Route) -> Iterator[Self]:
        command = ["node", str(TYPESCRIPT / "agent.ts"), json.dumps(asdict(route))]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        try:
            yield cls(process)
        finally:
            try:
                process.communicate(timeout=15)
            finally:
                process.kill()

    def _ask(self, verb: str, **fields: Any) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        print(json.dumps({"verb": verb, **fields}), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, "the TypeScript client failed; see its stderr"
        return json.loads(line)

    def call_tool(self, tool: str, arguments: Json) -> Json:
        return dict(self._ask("call", name=tool, arguments=arguments))

    def revision(self) -> str:
        return str(self._ask("revision"))

    def tools(self) -> list[str]:
        return [tool["name"] for tool in self._ask("tools")["tools"]]

    def read(self, uri: str) -> str:
        (content,) = self._ask("read", uri=uri)["contents"]
        return str(content["text"])

    def subscribe(self, uri: str) -> None:
        self._ask("subscribe", uri=uri)

    def updates(self) -> list[str]:
        return list(self._ask("updates"))
