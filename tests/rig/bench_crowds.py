#!/usr/bin/env python3
"""Time one agent's reads alone, and beside agents that hold streams, do not read, or call in a loop.

    ./bench_crowds.py [--devices 5000] [--seconds 3]

The house is the simulated one. The binary is $HEARTHGATE, else target/release/hearthgate.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import pathlib
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from interfaces import BINARY, TOKENS, Web, rpc, streamable

OTHER = "another-agents-token"
SETTINGS = """
state_dir = "state"
http.listen = "{address}"
demo.home = "house.json"
agents = [
  {{ name = "bench", scopes = ["home"], token_env = "AGENT", calls_per_minute = 0 }},
  {{ name = "other", scopes = ["home"], token_env = "OTHER" }},
]
"""


@contextmanager
def alone(_address: str) -> Iterator[None]:
    yield


@contextmanager
def idle_streams(address: str) -> Iterator[None]:
    with ExitStack() as streams:
        for _ in range(500):
            web = Web(address, OTHER)
            streams.callback(web.connection.close)
            assert streams.enter_context(web.request("GET", "/sse")).status == 200
        yield


@contextmanager
def deaf_client(address: str) -> Iterator[None]:
    body = rpc("tools/call", {"name": "list_devices", "arguments": {"limit": 50000}})
    head = f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {OTHER}\r\nContent-Length: {len(body)}\r\n"
    host, port = address.split(":")
    with socket.create_connection((host, int(port))) as client:
        client.sendall((f"{head}Content-Type: application/json\r\n\r\n".encode() + body) * 30)
        yield


def call_for_ever(address: str) -> None:
    web, call = Web(address, OTHER), rpc("tools/call", {"name": "list_devices", "arguments": {}})
    while True:
        web.post("/mcp", call)


@contextmanager
def tight_loop(address: str) -> Iterator[None]:
    (process := multiprocessing.Process(target=call_for_ever, args=(address,), daemon=True)).start()
    time.sleep(1)
    yield
    assert process.is_alive()
    process.kill()


def read_times(address: str, seconds: float) -> list[float]:
    call, times, end = streamable(address), list[float](), time.perf_counter() + seconds
    for number in itertools.cycle(range(200)):
        began = time.perf_counter()
        answer = call("get_device_status", {"name": f"Light {number}"})
        times.append((time.perf_counter() - began) * 1000)
        assert b"light.l%d" % number in answer
        if began > end:
            break
    return times


@contextmanager
def serving(devices: int) -> Iterator[str]:
    with closing(socket.create_server(("127.0.0.1", 0))) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as name:
        lights = [{"entity_id": f"light.l{n}", "name": f"Light {n}", "area": f"Room {n // 20}"} for n in range(devices)]
        pathlib.Path(name, "house.json").write_text(json.dumps({"entities": lights}))
        (settings := pathlib.Path(name, "hearthgate.toml")).write_text(SETTINGS.format(address=address))
        env = os.environ | TOKENS | {"OTHER": OTHER, "HEARTHGATE_LOG": "error"}
        with subprocess.Popen([BINARY, "--config", settings, "serve"], env=env) as server:
            try:
                while server.poll() is None:
                    with suppress(OSError):
                        Web(address, "").request("GET", "/healthz").read()
                        break
                yield address
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--devices", type=int, default=5000, help="200 or more")
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()
    print("| Beside | Median, ms | p99, ms |\n|---|---|---|")
    with serving(args.devices) as address:
        for crowd in (alone, idle_streams, deaf_client, tight_loop):
            with crowd(address):
                times = read_times(address, args.seconds)
            print(
                f"| {crowd.__name__} | {statistics.median(times):.3f} | {statistics.quantiles(times, n=100)[98]:.3f} |"
            )


if __name__ == "__main__":
    main()
