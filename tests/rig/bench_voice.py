#!/usr/bin/env python3
"""Time a spoken yes, from its transcript to the call that Home Assistant then receives.

    ./bench_voice.py [--rounds 200] [--entities 0]

Starts the rig (port 18124 unless HA_RIG_PORT is set) and stops it afterwards. Hearthgate is the
binary named by $HEARTHGATE, else target/release/hearthgate under the working folder. Its state
goes under $TMPDIR, which should be on the disk of interest: each write waits for that disk once.
Every time is read from Home Assistant's own clock.
"""

from __future__ import annotations

import argparse
import asyncio
import os
import pathlib
import re
import secrets
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ha_client import HA, Json

sys.dont_write_bytecode = True
HERE = pathlib.Path(__file__).resolve().parent
HEARTHGATE = pathlib.Path(os.environ.get("HEARTHGATE", "target/release/hearthgate")).resolve()
SATELLITE = "assist_satellite.kitchen_speaker"
WARM_UP = 5

SETTINGS = """
state_dir = "state"
http.listen = "127.0.0.1:0"
home_assistant = {{ url = "{url}", token_env = "HA_TOKEN" }}

[[agents]]
name = "voice"
scopes = ["home"]
token_env = "VOICE_TOKEN"
token_in_url = true
satellites = "all"
calls_per_minute = 0
"""


class Kitchen:
    def __init__(self, ha: HA) -> None:
        self.ha = ha
        self.events: asyncio.Queue[Json] = asyncio.Queue()

    async def listen(self) -> None:
        for kind in ("rig_spoke", "call_service"):
            await self.ha.cmd("subscribe_events", self.events.put_nowait, event_type=kind)

    async def next(self, wanted: Callable[[Json], bool]) -> Json:
        async with asyncio.timeout(30):
            while not wanted((event := await self.events.get())["data"]):
                pass
        return event

    async def switch_lamp(self, state: str) -> float:
        """One whole exchange. Returns the milliseconds from the transcript to the call."""
        steps = [{"tool": "toggle_device", "args": {"name": "Bed Light", "state": state}}, {"say": "One moment."}]
        await self.ha.call("rig.script", entity_id="conversation.rig_scripted", steps=steps)
        await self.ha.call("rig.say", entity_id=SATELLITE, text="a request")
        await self.next(lambda data: bool(data.get("listening")))
        await self.ha.call("rig.say", entity_id=SATELLITE, text="yes")
        call = await self.next(lambda data: data.get("domain") == "light")
        await self.next(lambda data: data.get("text") == "Done.")
        return (datetime.fromisoformat(call["time_fired"]) - await self.last_transcript()).total_seconds() * 1000

    async def last_transcript(self) -> datetime:
        pipeline = {"pipeline_id": (await self.ha.cmd("assist_pipeline/pipeline/list"))["preferred_pipeline"]}
        last = (await self.ha.cmd("assist_pipeline/pipeline_debug/list", **pipeline))["pipeline_runs"][-1]
        run = await self.ha.cmd(
            "assist_pipeline/pipeline_debug/get", **pipeline, pipeline_run_id=last["pipeline_run_id"]
        )
        (heard,) = (event for event in run["events"] if event["type"] == "stt-end")
        assert heard["data"]["stt_output"]["text"] == "yes"
        return datetime.fromisoformat(heard["timestamp"])


async def wait_until_connected(log: pathlib.Path) -> str:
    """Returns Hearthgate's address."""
    for _ in range(1200):
        text = log.read_text()
        if (address := re.search(r"listening on (\S+)", text)) and "is connected" in text:
            return address[1]
        await asyncio.sleep(0.05)
    sys.exit(f"Hearthgate did not start:\n{log.read_text()}")


async def exchanges(ha: HA, mcp_url: str, rounds: int) -> list[float]:
    entry = (await ha.flow("mcp", {"url": mcp_url}))["result"]["entry_id"]
    try:
        kitchen = Kitchen(ha)
        await kitchen.listen()
        return [await kitchen.switch_lamp(("on", "off")[n % 2]) for n in range(WARM_UP + rounds)][WARM_UP:]
    finally:
        await ha.rest("DELETE", f"/api/config/config_entries/entry/{entry}")


async def measure(rounds: int) -> list[float]:
    from ha_client import HA

    url, token = os.environ["HA_URL"], secrets.token_hex(24)
    with tempfile.TemporaryDirectory() as folder:
        settings, log = pathlib.Path(folder, "hearthgate.toml"), pathlib.Path(folder, "serve.log")
        settings.write_text(SETTINGS.format(url=url))
        with log.open("w") as errors:
            server = await asyncio.create_subprocess_exec(
                HEARTHGATE, "--config", settings, "serve", env={**os.environ, "VOICE_TOKEN": token}, stderr=errors
            )
        try:
            address = await wait_until_connected(log)
            async with HA(url, os.environ["HA_TOKEN"]) as ha:
                return await exchanges(ha, f"{address}/mcp/{token}", rounds)
        finally:
            if server.returncode is None:
                server.terminate()
            await server.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--entities", type=int, default=0, help="extra entities in the house")
    parser.add_argument("--in-rig", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be 2 or more")
    if options.in_rig:
        times = asyncio.run(measure(options.rounds))
        p50, p95 = (statistics.quantiles(times, n=100, method="inclusive")[n - 1] for n in (50, 95))
        print("| Transcript to call | Median | 95th percentile | Slowest |\n|---|---|---|---|")
        print(f"| {len(times)} answers | {p50:.1f} ms | {p95:.1f} ms | {max(times):.1f} ms |")
        return 0
    if not HEARTHGATE.is_file():
        parser.error(f"{HEARTHGATE} is missing; run cargo build --release")
    os.environ.setdefault("HA_RIG_PORT", "18124")
    try:
        exports = subprocess.check_output([HERE / "ha-up.sh", str(options.entities)], text=True)
        rig = dict(shlex.split(line)[1].split("=", 1) for line in exports.splitlines())
        # Only the rig's Python is sure to have aiohttp.
        return subprocess.call([rig["HA_PYTHON"], __file__, *sys.argv[1:], "--in-rig"], env={**os.environ, **rig})
    finally:
        subprocess.run([HERE / "ha-down.sh"], check=False)


if __name__ == "__main__":
    sys.exit(main())
