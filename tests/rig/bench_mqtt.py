#!/usr/bin/env python3
"""Measure how fast the mirror takes in MQTT messages, and how soon an agent can read a change.

    ./bench_mqtt.py [--messages 300000] [--runs 5] [--changes 200]

Starts the rig (port 18125 unless HA_RIG_PORT is set) and stops it afterwards. Hearthgate is the
binary named by $HEARTHGATE, else target/release/hearthgate under the working folder.

Rate: a flood of Zigbee2MQTT states for 300 plugs goes through Mosquitto to Hearthgate, and in turn
to mosquitto_sub. Each message changes its plug. The clock runs until the last one can be read, or
has been printed. This broker queues without limit, so that none is dropped.

Delay: one sensor is discovered by both. From publishing a value, the clock runs until Hearthgate's
get_device_status returns it, and in turn until Home Assistant's /api/states does. Hearthgate is
not connected to Home Assistant here: it shows a device that both know as Home Assistant has it.
"""

from __future__ import annotations

import argparse
import http.client
import json
import os
import pathlib
import re
import secrets
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

HERE = pathlib.Path(__file__).resolve().parent
HEARTHGATE = pathlib.Path(os.environ.get("HEARTHGATE", "target/release/hearthgate")).resolve()
PLUGS = 300
SETTINGS = """
state_dir = "state"
http.listen = "127.0.0.1:0"
mqtt = {{ url = "mqtt://127.0.0.1:{port}", announce = false }}
agents = [{{ name = "bench", scopes = ["home"], token_env = "TOKEN", calls_per_minute = 0 }}]
"""
STATE = {"type": "binary", "name": "state", "property": "state", "access": 3, "value_on": "ON", "value_off": "OFF"}
EXPOSES = [
    {"type": "switch", "features": [STATE]},
    *(
        {"type": "numeric", "name": key, "property": key, "access": 1}
        for key in ("temperature", "power", "linkquality")
    ),
]


def field(text: str) -> bytes:
    return len(text.encode()).to_bytes(2, "big") + text.encode()


def packet(kind: int, body: bytes) -> bytes:
    head, left = [kind], len(body)
    while left > 0x7F:
        head.append(left & 0x7F | 0x80)
        left >>= 7
    return bytes([*head, left]) + body


def message(topic: str, payload: object, retain: bool = False) -> bytes:
    return packet(0x30 | retain, field(topic) + (b"" if payload is None else json.dumps(payload).encode()))


def publisher(port: int) -> socket.socket:
    """A bare connection for packets that are ready made: a client library would be the slowest part."""
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(packet(0x10, field("MQTT") + bytes([4, 2, 0, 0]) + field("")))
    assert connection.recv(4) == bytes([0x20, 2, 0, 0])
    return connection


def until(holds: Callable[[], object], pause: float = 0.05) -> None:
    deadline = time.monotonic() + 300
    while not holds():
        assert time.monotonic() < deadline, "gave up waiting"
        if pause:
            time.sleep(pause)


class Api:
    def __init__(self, url: str, token: str) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc)
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def ask(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        self.connection.request("POST" if data else "GET", path, data, self.headers)
        return json.loads(self.connection.getresponse().read())

    def state_in_hearthgate(self, name: str) -> str | None:
        call = {"name": "get_device_status", "arguments": {"name": name}}
        reply = self.ask("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
        devices = json.loads(reply["result"]["content"][0]["text"]).get("devices")
        return str(devices[0]["state"]) if devices else None


@contextmanager
def running(command: list[Any], ready: str, folder: pathlib.Path, **env: str) -> Iterator[tuple[re.Match[str], int]]:
    """Yields the line of its log that says it is ready, and its process id."""
    with (
        tempfile.NamedTemporaryFile("r") as log,
        open(log.name, "w") as output,
        subprocess.Popen(command, cwd=folder, env=os.environ | env, stdin=subprocess.DEVNULL, stderr=output) as process,
    ):
        try:
            file = pathlib.Path(log.name)
            until(lambda: re.search(ready, file.read_text()) or process.poll() is not None)
            found = re.search(ready, file.read_text())
            assert found, file.read_text()
            yield found, process.pid
        finally:
            process.terminate()


@contextmanager
def hearthgate(port: int, folder: pathlib.Path) -> Iterator[tuple[Api, int]]:
    (folder / "hearthgate.toml").write_text(SETTINGS.format(port=port))
    token, command = secrets.token_hex(24), [HEARTHGATE, "--config", "hearthgate.toml", "serve"]
    with running(command, r"listening on (\S+)", folder, TOKEN=token) as (listening, pid):
        yield Api(listening[1], token), pid


def rates(programs: pathlib.Path, folder: pathlib.Path, count: int, runs: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n")
    plugs = [
        {"ieee_address": f"0x{n:016x}", "friendly_name": f"Plug {n}", "definition": {"exposes": EXPOSES}}
        for n in range(PLUGS)
    ]
    flood = b"".join(
        message(
            f"zigbee2mqtt/Plug {n % PLUGS}",
            {"state": ("ON", "OFF")[n // PLUGS % 2], "temperature": n, "power": n % 997 / 10, "linkquality": n % 255},
        )
        for n in range(count)
    )
    last = f"sensor.z2m_0x{(count - 1) % PLUGS:016x}_temperature"
    memory: list[int] = []

    def mirror() -> float:
        with hearthgate(port, folder) as (api, pid):
            until(lambda: api.state_in_hearthgate(last) == "unknown")
            started = time.perf_counter()
            devices.sendall(flood)
            until(lambda: api.state_in_hearthgate(last) == str(count - 1), pause=0.005)
            rate = count / (time.perf_counter() - started)
            memory.append(int(pathlib.Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]))
            return rate

    def plain_client() -> float:
        command = [str(programs / "bin/mosquitto_sub"), "-h", "127.0.0.1", "-p", str(port), "-t", "zigbee2mqtt/+"]
        printed = folder / "printed"
        with printed.open("w") as output, subprocess.Popen([*command, "-C", str(count + 1)], stdout=output) as client:
            until(lambda: printed.stat().st_size)  # it has the retained message, so it has subscribed
            started = time.perf_counter()
            devices.sendall(flood)
            assert client.wait() == 0
            return count / (time.perf_counter() - started)

    broker = [programs / "sbin/mosquitto", "-c", "broker.conf"]
    with running(broker, " running", folder), closing(publisher(port)) as devices:
        devices.sendall(message("zigbee2mqtt/bridge/devices", plugs, True) + message("zigbee2mqtt/ready", 1, True))
        own, plain = map(statistics.median, zip(*((mirror(), plain_client()) for _ in range(runs)), strict=True))
    print(f"Messages a second, median of {runs} floods of {count:,}:")
    print(f"  Hearthgate     {own:10,.0f}   ({own / plain:.2f} of mosquitto_sub; at most {max(memory) / 1024:.1f} MiB)")
    print(f"  mosquitto_sub  {plain:10,.0f}")


def delays(rig: dict[str, str], folder: pathlib.Path, count: int) -> None:
    port, hub = urlsplit(rig["MQTT_URL"]).port or 0, Api(rig["HA_URL"], rig["HA_TOKEN"])
    sensor = {"name": "Bench", "state_topic": "bench/state", "device_class": "humidity", "unit_of_measurement": "%"}
    discovery = "homeassistant/sensor/bench/config"
    with hearthgate(port, folder) as (api, _), closing(publisher(port)) as device:
        readers: dict[str, Callable[[], object]] = {
            "Hearthgate": lambda: api.state_in_hearthgate("sensor.mqtt_bench"),
            "Home Assistant": lambda: hub.ask("/api/states/sensor.bench").get("state"),
        }

        def delay(read: Callable[[], object], value: int) -> float:
            time.sleep(0.02)  # both have finished with the last value
            started = time.perf_counter()
            device.sendall(message("bench/state", value))
            until(lambda: read() == str(value), pause=0)
            return (time.perf_counter() - started) * 1000

        device.sendall(message("bench/state", 0, True) + message(discovery, sensor, True))
        until(lambda: all(read() == "0" for read in readers.values()))
        values = iter(range(1, sys.maxsize))
        rounds = [[delay(read, next(values)) for read in readers.values()] for _ in range(count)]
        device.sendall(message(discovery, None, True) + message("bench/state", None, True))
    print(f"Milliseconds from publishing a change to reading it, of {count} changes:")
    for name, times in zip(readers, zip(*rounds, strict=True), strict=True):
        print(f"  {name:14} median {statistics.median(times):6.2f}   p95 {statistics.quantiles(times, n=20)[-1]:6.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=300_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--changes", type=int, default=200)
    options = parser.parse_args()
    os.environ.setdefault("HA_RIG_PORT", "18125")
    programs = pathlib.Path(subprocess.check_output([HERE / "ha-install.sh"], text=True).strip()) / "base"
    with tempfile.TemporaryDirectory() as folder:
        rates(programs, pathlib.Path(folder), options.messages, options.runs)
        try:
            exports = subprocess.check_output([HERE / "ha-up.sh"], text=True).splitlines()
            delays(dict(shlex.split(line)[1].split("=", 1) for line in exports), pathlib.Path(folder), options.changes)
        finally:
            subprocess.run([HERE / "ha-down.sh"], check=True)


if __name__ == "__main__":
    main()
