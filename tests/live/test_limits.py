"""The limits on what agents and owners ask for: at each, just past it and far past it, under a cap on memory."""

import json
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import date, timedelta
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2
import pytest
import tomli_w

from harness import Gate, Json
from harness.batches import step, switch
from harness.caps import MIB, within
from harness.household import household, printed
from harness.panel import Visitor

JSON = {"Content-Type": "application/json"}
MAIL = {"to": "a@example.test", "subject": "Hello", "body": "Hello"}
ACCOUNT = {"name": "ours", "provider": "demo", "realm": "family", "address": "us@example.test"}


def day(number: int) -> str:
    return str(date(2021, 1, 1) + timedelta(days=number))


def search(days: int = 1, **more: Any) -> Json:
    span = {"start": f"{day(0)}T00:00:00Z", "end": f"{day(days)}T00:00:00Z"}
    return {"request": {"account": "ours", "shelf": "comms", **span, **more}}


def template(body: str) -> Json:
    return {"name": "long", "actions": [step("send_email", **MAIL | {"body": body})]}


def words(count: int) -> str:
    return " ".join(f"w{number}" for number in range(count))


class Limit(NamedTuple):
    tool: str
    arguments: Callable[[int], Json]
    # The most that is taken, a little too much, and about as much as one request holds.
    sizes: tuple[int, int, int]
    told: str


LIMITS = {
    "text": Limit("list_events", lambda n: {"text": "é" * n}, (512, 513, 400_000), "1024 bytes"),
    "items": Limit("list_devices", lambda n: {"domain": ["light"] * n}, (32, 33, 9000), "32"),
    "names": Limit("list_devices", lambda n: {"name": [f"Lamp {it}" for it in range(n)]}, (32, 33, 80), "32"),
    "page": Limit("list_devices", lambda n: {"limit": n}, (50_000, 50_001, 10**30), "50000"),
    "years": Limit("list_events", lambda n: {"start": day(0), "end": day(n)}, (1826, 1828, 2_000_000), "5 years"),
    "free": Limit("find_free_time", lambda n: {"start": day(0), "end": day(n)}, (1826, 1828, 2_000_000), "5 years"),
    "recipients": Limit(
        "send_email", lambda n: MAIL | {"to": ", ".join(f"{it}@x.test" for it in range(n))}, (50, 51, 60), "50"
    ),
    "copies": Limit("send_email", lambda n: MAIL | {"cc": [f"{it}@x.test" for it in range(n)]}, (49, 50, 9000), "50"),
    "subject": Limit("send_email", lambda n: MAIL | {"subject": "é" * n}, (500, 501, 400_000), "500"),
    "body": Limit("send_email", lambda n: MAIL | {"body": "é" * n}, (50_000, 50_001, 400_000), "50000"),
    "mail words": Limit("list_recent_emails", lambda n: {"text": words(n)}, (12, 13, 100), "12"),
    "contact words": Limit("search_contacts", lambda n: {"text": words(n)}, (12, 13, 200), "12"),
    "tasks": Limit("list_tasks", lambda n: {"limit": n}, (200, 201, 10**30), "200"),
    "window": Limit("cap_search", search, (366, 367, 2_000_000), "366"),
    "phrase": Limit("cap_search", lambda n: search(text="é" * n), (256, 257, 400_000), "256"),
    "steps": Limit(
        "run_actions", lambda n: {"actions": [switch(f"Lamp {it}", "on") for it in range(n)]}, (20, 21, 1500), "20"
    ),
    "batch devices": Limit(
        "run_actions",
        lambda n: {"actions": [step("toggle_device", area=f"Room {it}", state="on") for it in range(n)]},
        (5, 6, 20),
        "250",
    ),
    "template": Limit("save_template", lambda n: template("x" * n), (16_000, 16_400, 50_000), "16384"),
    "braces": Limit("save_template", lambda n: template("{a}" + "{" * n), (16_000, 16_400, 900_000), "16384"),
    "parameters": Limit(
        "save_template", lambda n: template(" ".join(f"{{p{it}}}" for it in range(n))), (10, 11, 100_000), "at most"
    ),
    "memory": Limit("remember", lambda n: {"name": "a" * n, "value": "30%"}, (40, 41, 1000), "40"),
    "past days": Limit(
        "get_device_history", lambda n: {"name": "Lamp 1", "start": f"-{n}d"}, (399, 402, 100_000), "400"
    ),
    "past devices": Limit(
        "get_device_history", lambda n: {"name": [f"Lamp {it}" for it in range(n)]}, (10, 11, 32), "10"
    ),
}


@pytest.fixture(scope="module")
def gate(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Gate]:
    folder = tmp_path_factory.mktemp("limits")
    lamps = [{"entity_id": f"light.l{n}", "name": f"Lamp {n}", "area": f"Room {n // 50}"} for n in range(1100)]
    (folder / "house.json").write_text(json.dumps({"entities": lamps}))
    agents = [{"name": "family", "scopes": ["family"], "calls_per_minute": 0}]
    account = ACCOUNT | {"shelves": ["calendar", "mail", "tasks", "contacts"]}
    gate = household(folder, [account], demo={"home": "house.json"}, agents=agents)
    with gate.serving():
        yield gate


@pytest.mark.parametrize("limit", LIMITS.values(), ids=LIMITS)
def test_an_argument(gate: Gate, limit: Limit) -> None:
    most, *beyond = map(limit.arguments, limit.sizes)
    with within(gate, mebibytes=32, seconds=5):
        assert not gate.agent().call(limit.tool, **most).get("error")
    for arguments in beyond:
        with within(gate, mebibytes=64, seconds=3):
            refusal = gate.agent().call_tool(limit.tool, arguments)
        assert refusal["isError"]
        assert limit.told in (told := refusal["content"][0]["text"])
        assert len(told) < 1000


def test_a_body_that_never_ends_is_not_read_to_its_end(gate: Gate) -> None:
    chunks = repeat(b" " * MIB, 2000)
    with within(gate, mebibytes=16, seconds=3), suppress(httpx2.TransportError):
        assert gate.http.post("/mcp", content=chunks, headers=gate.bearer("family")).status_code == 413
    assert next(chunks, None)
    assert not gate.agent().stale()


def test_a_body_that_stalls_is_given_up(gate: Gate) -> None:
    with socket.create_connection(("127.0.0.1", urlsplit(gate.url).port or 80), timeout=60) as client:
        head = f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {gate.tokens['family']}"
        client.sendall(f"{head}\r\nContent-Length: 9\r\n\r\n{{".encode())
        assert b" 408 " in client.recv(4096)


@pytest.mark.parametrize("item", ["0", "[]", '{"":0}'])
def test_values_in_one_request(gate: Gate, item: str) -> None:
    for count in (4900, 10_000, (MIB - 200) // (len(item) + 1)):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "run_actions", "arguments": 7}}
        body = json.dumps(call).replace("7", '{"actions": [' + ",".join([item] * count) + "]}")
        with within(gate, mebibytes=32, seconds=3):
            reply = gate.http.post("/mcp", content=body, headers=gate.bearer("family") | JSON)
        assert ("1 to 20 steps" if count < 10_000 else "10000 values") in reply.text


def test_watched_devices(gate: Gate) -> None:
    def line(number: int, method: str, **params: Any) -> str:
        return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n"

    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    lines = [line(-1, "initialize", **hello), '{"jsonrpc": "2.0", "method": "notifications/initialized"}\n']
    lines += [line(n, "resources/subscribe", uri=f"hearthgate://device/light.l{n}") for n in range(1100)]
    with within(gate, mebibytes=32, seconds=10):
        replies = gate.run("serve", "--stdio", "--agent", "family", stdin="".join(lines)).stdout.splitlines()
    assert (len(replies), sum("can watch 1000 devices" in reply for reply in replies)) == (1101, 100)


def test_saved_templates(gate: Gate) -> None:
    actions = [switch("Lamp 1", "on")]
    for number in range(100):
        assert gate.write("save_template", name=f"routine {number}", actions=actions)["status"] == "done"
    assert "100" in gate.agent().refusal("save_template", name="one more", actions=actions)["message"]
    assert gate.write("save_template", name="routine 7", actions=[switch("Lamp 2", "on")])["status"] == "done"


def test_live_pages_of_the_panel(gate: Gate) -> None:
    with ExitStack() as stack, within(gate, mebibytes=32, seconds=10):
        http = Visitor.of(stack, gate, "parent").http
        statuses = [stack.enter_context(http.stream("GET", "live")).status_code for _ in range(90)]
        assert [status == 200 for status in statuses] == [True] * 64 + [False] * 26


def test_accounts(tmp_path: Path) -> None:
    gate = household(tmp_path, [ACCOUNT | {"name": f"box{number}"} for number in range(31)])
    (tmp_path / "empty.ics").write_text("BEGIN:VCALENDAR\nEND:VCALENDAR\n")
    options = ["--provider", "ical", "--realm", "family", "--path", str(tmp_path / "empty.ics")]
    with gate.serving(), within(gate, mebibytes=64, seconds=10):
        printed(gate, "account", "add", "last", *options)
        assert "32" in printed(gate, "account", "add", "over", *options, code=2)["error"]["message"]
        assert len(gate.agent().call("cap_today_briefing")["sources"]) == 2 * 31 + 1 + 1


@pytest.mark.parametrize(
    ("settings", "most"),
    [
        (lambda n: {"confirmations": {"device_seconds": n}}, 600),
        (lambda n: {"confirmations": {"account_seconds": n}}, 86400),
        (lambda n: {"max_scan_pages": n}, 20),
        (lambda n: {"agents": [{"name": "a" * n, "scopes": ["home"]}]}, 64),
        (lambda n: {"accounts": [ACCOUNT | {"name": "a" * n}]}, 64),
        (lambda n: {"mqtt": {"url": "mqtt://127.0.0.1", "zigbee2mqtt": [f"z{it}" for it in range(n)]}}, 8),
        (lambda n: {"templates": [{"name": "all", "actions": [switch(f"L{it}", "on") for it in range(n)]}]}, 20),
    ],
    ids=["device_seconds", "account_seconds", "max_scan_pages", "agent", "account", "zigbee2mqtt", "steps"],
)
def test_a_setting(tmp_path: Path, settings: Callable[[int], Json], most: int) -> None:
    gate = Gate(tmp_path)
    for size in (most, most + 1, most * 1000):
        gate.settings_file.write_text(tomli_w.dumps(settings(size)))
        done = gate.run("agent", "list")
        told = done.stdout + done.stderr
        assert done.returncode == (0 if size == most else 2), told
        assert size == most or (str(most) in told and len(told) < 1000), told
