"""Clients for each of Hearthgate's interfaces. The binary is $HEARTHGATE, else target/release/hearthgate."""

import http.client
import json
import os
import pathlib
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Json = dict[str, Any]
Call = Callable[[str, Json], bytes]

BINARY = pathlib.Path(os.environ.get("HEARTHGATE", "target/release/hearthgate")).resolve()
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
TOKENS = {"AGENT": "agent-token", "APPROVER": "approver-token"}


def rpc(method: str, params: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()


class Web:
    """One kept-alive connection."""

    def __init__(self, address: str, token: str) -> None:
        self.connection = http.client.HTTPConnection(address)
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def request(self, method: str, path: str, body: bytes | None = None) -> http.client.HTTPResponse:
        self.connection.request(method, path, body, self.headers)
        return self.connection.getresponse()

    def post(self, path: str, body: bytes = b"") -> bytes:
        return self.request("POST", path, body).read()


def over(exchange: Callable[[bytes], bytes]) -> Call:
    exchange(rpc("initialize", HELLO))
    return lambda tool, arguments: exchange(rpc("tools/call", {"name": tool, "arguments": arguments}))


def streamable(address: str) -> Call:
    web = Web(address, TOKENS["AGENT"])
    return over(lambda message: web.post("/mcp", message))


def sse(address: str) -> Call:
    web, stream = Web(address, TOKENS["AGENT"]), Web(address, TOKENS["AGENT"])
    events = (line[6:] for line in stream.request("GET", "/sse") if line.startswith(b"data: "))
    path = next(events).decode().strip()

    def exchange(message: bytes) -> bytes:
        stream.headers.clear()  # also keeps the stream's connection alive
        web.post(path, message)
        return next(events)

    return over(exchange)


@contextmanager
def stdio(command: list[str]) -> Iterator[Call]:
    serve = [*command, "serve", "--stdio", "--agent", "bench"]
    with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def exchange(message: bytes) -> bytes:
            assert process.stdin
            assert process.stdout
            process.stdin.write(message + b"\n")
            process.stdin.flush()
            return process.stdout.readline()

        yield over(exchange)


def command_line(command: list[str]) -> Call:
    def call(tool: str, arguments: Json) -> bytes:
        line = [*command, "call", tool, json.dumps(arguments), "--agent", "bench"]
        return subprocess.run(line, capture_output=True, check=False).stdout

    return call


def panel(address: str, token: str = TOKENS["APPROVER"]) -> Callable[[str], bytes]:
    """Signs in, and gives what fetches a page."""
    web = Web(address, "")
    web.headers = {"Content-Type": "application/x-www-form-urlencoded"}

    def visit(path: str, form: bytes | None = None) -> bytes:
        response = web.request("POST" if form else "GET", path, form)
        if cookie := response.getheader("Set-Cookie"):
            web.headers["Cookie"] = cookie.split(";")[0]
        return response.read()

    csrf = re.search(rb'name="csrf" value="([^"]+)"', visit("/sign-in"))
    assert csrf
    visit("/sign-in", b"csrf=%s&token=%s" % (csrf[1], token.encode()))
    return visit
