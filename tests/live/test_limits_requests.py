"""The limits on one request and on connections, and the range of each number in the tool reference."""

import json
import re
import resource
import socket
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import Gate, Json, eventually, throughout
from harness.agent import rpc
from harness.cap import request
from harness.caps import MIB, padded, within
from harness.clock import SlowClock
from harness.household import demo_household, dim, printed

REFERENCE = (Path(__file__).parents[2] / "docs/tools.md").read_text()
NUMBERS = {
    f"{tool}.{name}": (json.loads(re.findall(r"Example: `(.*)`", text)[0]), int(least), int(most))
    for tool, text in re.findall(r"^## `(\w+)`(.*?)(?=^## |\Z)", REFERENCE, re.M | re.S)
    for name, least, most in re.findall(r"^\| `(\w+)` \| (-?\d+) to (\d+) \|", text, re.M)
}


@pytest.fixture(scope="module")
def gate(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Gate]:
    counts = {"fan": 250, "switch": 251, "input_boolean": 5000}
    entities = [{"entity_id": f"{domain}.d{number}"} for domain, count in counts.items() for number in range(count)]
    gate = demo_household(tmp_path_factory.mktemp("requests"), entities)
    with gate.serving():
        yield gate


def test_each_number_of_each_tool(gate: Gate) -> None:
    def is_out_of_range(key: str, number: int) -> bool:
        (tool, name), (example, _, most) = key.split("."), NUMBERS[key]
        result = gate.agent().call_tool(tool, example | {name: number})
        return bool(result.get("isError") and re.search(rf"{name}.*\b{most}\b", result["content"][0]["text"]))

    assert len(NUMBERS) > 20
    with within(gate, mebibytes=32, seconds=10):
        wrong = [
            (key, number)
            for key, (_, least, most) in NUMBERS.items()
            for number in (-(10**30), least - 1, least, most, most + 1, 10**30)
            if is_out_of_range(key, number) == (least <= number <= most)
        ]
        for limit in (100, 101, 10**30):
            found = gate.agent().call_tool("cap_search", {"request": request("ours", "comms", limit=limit)})
            assert found.get("isError", False) == (limit > 100)
    assert wrong == []


def test_the_size_and_nesting_of_a_request_and_messages_in_it(gate: Gate) -> None:
    def post(body: str) -> str:
        headers = gate.bearer("family") | {"Content-Type": "application/json"}
        return gate.http.post("/mcp", content=body, headers=headers).text

    def nested(depth: int) -> str:
        return json.dumps(rpc(1, "ping", _meta={"a": 7})).replace("7", "[" * (depth - 3) + "]" * (depth - 3))

    with within(gate, mebibytes=16, seconds=5):
        assert '"result"' in post(padded(MIB, **rpc(1, "ping")))
        assert '"result"' in post(nested(127))
        for depth in (128, 500_000):
            assert "127 levels" in post(nested(depth))
        assert post(json.dumps([rpc(number, "ping") for number in range(32)])).count('"result"') == 32
        for count in (33, 1500):
            assert "32 messages" in post(json.dumps([rpc(1, "ping")] * count))


def test_devices_in_one_write(gate: Gate) -> None:
    with within(gate, mebibytes=16, seconds=5):
        assert len(gate.write("toggle_device", domain="fan", state="on")["results"]) == 250
        for domain in ("switch", "input_boolean"):
            assert "at most 250" in gate.agent().refusal("toggle_device", domain=domain, state="on")["message"]


def test_streams_and_connections(tmp_path: Path) -> None:
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual[0], 2048), usual[1]))
    gate = demo_household(tmp_path)

    def open_stream(agent: str) -> int:
        client = streams.enter_context(socket.create_connection(("127.0.0.1", urlsplit(gate.url).port or 80), 60))
        head = f"GET /sse HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {gate.tokens[agent]}\r\n"
        client.sendall(f"{head}Connection: close\r\n\r\n".encode())
        if (status := int(client.recv(4096).split()[1])) != 200:
            while client.recv(4096):
                pass
            client.close()
        return status

    with gate.serving(), within(gate, mebibytes=96, seconds=20):
        with ExitStack() as streams:
            assert Counter(open_stream("family") for _ in range(1000)) == {200: 512, 429: 488}
            assert Counter(open_stream("both") for _ in range(1000)) == {200: 768 - 512, 503: 744}
        eventually(lambda: gate.http.get("/healthz").status_code, 200)


def test_unanswered_requests_in_a_session_and_the_longest_waits(tmp_path: Path) -> None:
    agents = [{"name": "family", "scopes": ["home"]}, {"name": "voice", "scopes": ["home"], "token_in_url": True}]
    clock = SlowClock(gate := demo_household(tmp_path, agents=agents, confirmations={"device_seconds": 600}))

    def waiting(agent: str) -> Json:
        proposal = gate.agent(agent).propose("toggle_device", **dim(0))
        return {"confirmation_id": proposal["confirmation_id"], "wait_seconds": 300}

    def post(message: Json) -> str:
        return gate.http.post(address, json=message, headers=gate.bearer("family")).text

    with (
        gate.serving(),
        within(gate, mebibytes=32, seconds=10),
        ThreadPoolExecutor(40) as pool,
        gate.http.stream("GET", "/sse", headers=gate.bearer("family")) as stream,
    ):
        said = (line.removeprefix("data: ") for line in stream.iter_lines() if line.startswith("data: "))
        address, client = next(said), {"name": "test", "version": "1"}
        post(rpc(0, "initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=client))
        next(said)
        post({"jsonrpc": "2.0", "method": "notifications/initialized"})
        arguments = waiting("family")
        for number in range(1, 65):
            post(rpc(number, "tools/call", name="get_confirmation", arguments=arguments))

        further = [pool.submit(post, rpc(100 + number, "ping")) for number in range(30)]
        hasty = pool.submit(gate.agent("voice").call, "get_confirmation", **waiting("voice"))
        throughout(lambda: hasty.done() or any(it.done() for it in further), False, seconds=0.5)
        clock.lasts(3, lambda: not hasty.done(), margin=0.5)
        clock.lasts(5 - clock.skipped, lambda: not any(it.done() for it in further), margin=0.5)
        assert all("64 requests" in it.result() for it in further)

        ended = pool.submit(lambda: [next(said) for _ in range(64)])
        clock.lasts(300 - clock.skipped, lambda: not ended.done(), margin=2)
        assert all("pending" in it for it in ended.result())


def test_the_size_of_the_audit_log(tmp_path: Path) -> None:
    gate = demo_household(tmp_path, audit={"max_megabytes": 1})
    recipients = [f"{'x' * 60}{number}@example.test" for number in range(50)]
    with gate.serving(), within(gate, mebibytes=32, seconds=20):
        drafts = gate.agent().call_many("draft_email", [{"to": recipients, "subject": "x" * 500}] * 400)
        assert all("draft_id" in it for it in drafts)
        chain = printed(gate, "audit", "verify")
    # A row takes some 4 kB.
    assert chain["ok"]
    assert 150 < chain["rows"] < 256
    assert sum(it.stat().st_size for it in gate.folder.rglob("hearthgate.sqlite3")) < 1.5 * MIB
