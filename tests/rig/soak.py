#!/usr/bin/env python3
"""Soak one Hearthgate in mixed work, and fail if it grows or writes to disk while idle.

    ./soak.py [--minutes 20] [--entities 2000]

Starts Home Assistant and its broker (port 18124 unless HA_RIG_PORT is set) and the mail and calendar
servers (from 18400 unless PIM_RIG_PORT is set), prints a Markdown table and stops what it started.
Hearthgate is $HEARTHGATE, else target/release/hearthgate under the working folder.

The time is cut into rounds of work and rest. Memory and descriptors are taken at the end of each
rest. The first third of the rounds fills small caches, and the last third is compared with the second.
In a rest the house goes on changing and devices are read, and nothing may reach the disk.
"""

from __future__ import annotations

import argparse
import contextlib
import http.client
import imaplib
import itertools
import json
import os
import pathlib
import random
import shutil
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

sys.dont_write_bytecode = True

from bench import AGENT_TOKEN, APPROVER_TOKEN, HEARTHGATE, HERE, PORT, Json, Lamp, Rig, memory, rig_up, table  # noqa: E402
from bench_mail import pim_up  # noqa: E402
from interfaces import panel  # noqa: E402

ROUNDS = 12
WORKING_SHARE = 2 / 3
SETTLING = 6  # seconds; counted refusals are saved within 5
MOST_GROWTH = 0.05
KEPT_MAILS = 1000
BODY = "About the trip. " * 200
PAGES = ("/", "/devices", "/devices?q=lamp", "/audit", "/accounts", "/connections")
QUIETLY: Json = {"check": True, "stdout": subprocess.DEVNULL}
SETTINGS = """
state_dir = "state"
http.listen = "127.0.0.1:{port}"
home_assistant = {{ url = "{HA_URL}", token_env = "HA_TOKEN" }}
mqtt.url = "{MQTT_URL}"
agents = [{{ name = "soak", scopes = ["family"], token_env = "AGENT_TOKEN", calls_per_minute = 0 }}]
approvers = [{{ name = "owner", token_env = "APPROVER_TOKEN" }}]
[[accounts]]
name = "mail"
provider = "imap"
realm = "family"
address = "{PIM_FAMILY_EMAIL}"
imap_url = "imaps://localhost:{PIM_IMAP_TLS_PORT}"
smtp_url = "smtps://localhost:{PIM_SMTP_TLS_PORT}"
password_env = "PIM_FAMILY_PASSWORD"
ca_file = "{PIM_CA}"
[[accounts]]
name = "calendar"
provider = "caldav"
realm = "family"
url = "{PIM_RADICALE_URL}"
username = "{PIM_FAMILY_DAV_USER}"
password_env = "PIM_FAMILY_PASSWORD"
ca_file = "{PIM_CA}"
"""


@contextlib.contextmanager
def ask(port: int, path: str, token: str, body: Json | None = None) -> Iterator[http.client.HTTPResponse]:
    """Each request has a connection of its own, so that one which leaks shows."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=90)) as connection:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body), headers)
        with connection.getresponse() as response:
            yield response


def rpc(method: str, **params: Any) -> Json:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def call(tool: str, /, **arguments: Any) -> Json:
    with ask(PORT, "/mcp", AGENT_TOKEN, rpc("tools/call", name=tool, arguments=arguments)) as response:
        return dict(json.loads(json.load(response)["result"]["content"][0]["text"]))


def decide(proposal: Json, decision: str) -> Json:
    with ask(PORT, f"/api/confirmations/{proposal['confirmation_id']}/{decision}", APPROVER_TOKEN, {}) as response:
        return dict(json.load(response))


def write(tool: str, /, **arguments: Any) -> Json:
    receipt = call(tool, **arguments, **decide(call(tool, **arguments), "approve"))
    if receipt.get("status") == "running":
        receipt = call("get_confirmation", confirmation_id=receipt["confirmation_id"], wait_seconds=60)
    assert receipt.get("status") == "done", receipt
    return receipt


class Work:
    """Each job checks its own results."""

    def __init__(self, rig: Rig, entities: int, command: list[str]) -> None:
        self.rig, self.rooms, self.command = rig, entities // 20, command
        self.numbers, self.chance = itertools.count(), random.Random(1)
        self.counts: Counter[str] = Counter()

    def lamp(self, number: int) -> Lamp:
        """Jobs that change lamps take different numbers."""
        return Lamp(self.chance.randrange(self.rooms), number)

    def fill_mail_cache(self) -> None:
        """It would otherwise fill throughout, and look like a leak."""
        user, tls = self.rig["PIM_FAMILY_EMAIL"], ssl.create_default_context(cafile=self.rig["PIM_CA"])
        with imaplib.IMAP4_SSL("localhost", int(self.rig["PIM_IMAP_TLS_PORT"]), ssl_context=tls) as imap:
            imap.login(user, self.rig["PIM_FAMILY_PASSWORD"])
            for number in range(KEPT_MAILS):
                text = f"From: {user}\r\nTo: {user}\r\nSubject: Old {number}\r\n\r\n{BODY}"
                imap.append("INBOX", "", imaplib.Time2Internaldate(time.time() - 3 * 86400), text.encode())
        cursor = None
        for _ in range(KEPT_MAILS // 100):
            cursor = call("list_recent_emails", limit=100, cursor=cursor).get("next_cursor")

    def device_reads(self) -> None:
        lamp = self.lamp(self.chance.randrange(10))
        assert call("get_device_status", name=lamp.name)["devices"][0]["id"] == lamp.id
        assert call("list_devices", area=lamp.area)["total"] == 20
        if self.chance.random() < 0.02:
            assert call("list_devices", limit=50000)["total"] >= self.rooms * 20

    def house_changes(self) -> None:
        port, lamps = urlsplit(self.rig["HA_URL"]).port or 80, list({self.lamp(0).id for _ in range(10)})
        with ask(port, "/api/services/light/toggle", self.rig["HA_TOKEN"], {"entity_id": lamps}) as response:
            assert response.status == 200

    def device_writes(self) -> None:
        write("toggle_device", name=self.lamp(1).name, state="toggle")
        assert decide(call("toggle_device", name=self.lamp(2).name, state="on"), "deny")["status"] == "denied"

    def calendar(self) -> None:
        number = next(self.numbers)
        day = f"{2030 + number % 50}-03-04"
        write("create_event", title=f"Swim {number}", start=f"{day}T10:00")
        (event,) = call("list_events", start=f"{day}T00:00", end=f"{day}T23:00")["events"]
        write("delete_event", id=event["id"])

    def mail(self) -> None:
        """One in ten comes back."""
        subject, comes_back = f"Letter {next(self.numbers)}", self.counts["mail"] % 10 == 0
        to = self.rig["PIM_FAMILY_EMAIL"] if comes_back else "friend@example.test"
        write("send_email", to=[to], subject=subject, body=BODY)
        newest = call("read_email", id=call("list_recent_emails")["emails"][0]["id"])
        assert (newest["subject"] == subject) == comes_back

    def streams(self) -> None:
        """Each is left without a goodbye."""
        hello = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "soak", "version": "1"}}
        watch = rpc("resources/subscribe", uri=f"hearthgate://device/{self.lamp(0).id}")
        with ask(PORT, "/sse", AGENT_TOKEN) as stream:
            said = (line[5:].strip().decode() for line in stream if line.startswith(b"data:"))
            address = next(said)
            for message in (rpc("initialize", **hello), watch):
                with ask(PORT, address, AGENT_TOKEN, message):
                    assert "error" not in json.loads(next(said))

    def mistakes(self) -> None:
        assert "error" in call("toggle_device", name=f"Zeppelin {next(self.numbers)}", state="on")
        with ask(PORT, "/mcp", f"wrong-{next(self.numbers)}", rpc("ping")) as response:
            assert response.status == 401

    def pages(self) -> None:
        """Each visit signs in anew, as often as is allowed, and never out."""
        visit = panel(f"127.0.0.1:{PORT}", APPROVER_TOKEN)
        assert all(b"Audit log" in visit(page) for page in PAGES * 10)

    def briefings(self) -> None:
        assert all(source["error"] is None for source in call("cap_today_briefing")["sources"])

    def commands(self) -> None:
        subprocess.run([*self.command, "call", "list_devices", '{"area": "Room 0000"}', "--agent=soak"], **QUIETLY)

    def run(self, pauses: dict[Callable[[], None], float], seconds: float) -> None:
        """Repeats all jobs side by side, each with its pause."""
        end = time.monotonic() + seconds

        def repeat(job: Callable[[], None]) -> None:
            while time.monotonic() < end:
                job()
                self.counts[job.__name__] += 1
                time.sleep(pauses[job])

        with ThreadPoolExecutor(len(pauses)) as pool:
            list(pool.map(repeat, pauses))


def disk_marks(pid: int, folder: pathlib.Path) -> tuple[int, Json]:
    """The bytes that the process has written to any disk, and when each of its files last changed."""
    io = dict(line.split(": ") for line in pathlib.Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(io["write_bytes"]), {str(path): path.stat().st_mtime_ns for path in folder.rglob("*")}


def soak(work: Work, pid: int, folder: pathlib.Path, seconds: float) -> list[Json]:
    idle: dict[Callable[[], None], float] = {work.device_reads: 0.01, work.house_changes: 0.1}
    busy = idle | {work.device_writes: 0.1, work.calendar: 0.3, work.mail: 0.3}
    busy |= {work.streams: 0.05, work.mistakes: 0.1, work.commands: 1, work.pages: 7, work.briefings: 2}
    rows, began = [], time.monotonic()
    for _ in range(ROUNDS):
        work.run(busy, seconds / ROUNDS * WORKING_SHARE - SETTLING / 2)
        time.sleep(SETTLING)
        written, files = disk_marks(pid, folder)
        work.run(idle, seconds / ROUNDS * (1 - WORKING_SHARE) - SETTLING / 2)
        written_now, files_now = disk_marks(pid, folder)
        time.sleep(0.2)  # for the last connections to close
        rows.append(
            {
                "minute": (time.monotonic() - began) / 60,
                "resident_MiB": memory(pid, "VmRSS"),
                "heap_MiB": memory(pid, "RssAnon"),
                "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
                "idle_bytes": written_now - written,
                "idle_files_changed": len(files_now.items() - files.items()),
            }
        )
        print(rows[-1], file=sys.stderr)
    return rows


def faults(rows: list[Json]) -> Iterator[str]:
    for column, allowed in (("heap_MiB", MOST_GROWTH), ("descriptors", 0)):
        middle, last = ([row[column] for row in rows[ROUNDS * n // 3 :][: ROUNDS // 3]] for n in (1, 2))
        if statistics.median(last) > max(middle) * (1 + allowed):
            yield f"{column} grew from {middle} to {last}"
    if any(row["idle_bytes"] or row["idle_files_changed"] for row in rows):
        yield "it wrote to disk while idle"


def is_live() -> bool:
    with contextlib.suppress(OSError):
        return call("list_devices", limit=1).get("stale") is False
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=20, help="3 or more")
    parser.add_argument("--entities", type=int, default=2000)
    args = parser.parse_args()
    if args.minutes < 3 or args.entities < 20:
        parser.error("it needs 3 minutes and 20 entities, or more")
    with contextlib.ExitStack() as running:
        folder, servers = (pathlib.Path(tempfile.mkdtemp(prefix=name)) for name in ("soak-", "pim-"))
        for made in (folder, servers):
            running.callback(shutil.rmtree, made)
        running.callback(subprocess.run, [HERE / "ha-down.sh"])
        running.callback(subprocess.run, [HERE / "pim-down.sh", servers])
        rig = rig_up(args.entities) | pim_up(servers)
        (settings := folder / "hearthgate.toml").write_text(SETTINGS.format(port=PORT, **rig))
        command = [str(HEARTHGATE), "--config", str(settings)]
        env = rig | {"AGENT_TOKEN": AGENT_TOKEN, "APPROVER_TOKEN": APPROVER_TOKEN}
        log = running.enter_context((folder / "log").open("w"))
        server = running.enter_context(subprocess.Popen([*command, "serve"], env=env, stderr=log))
        running.callback(server.terminate)
        while not is_live():
            if server.poll() is not None:
                sys.exit((folder / "log").read_text())
            time.sleep(0.2)
        work = Work(rig, args.entities, command)
        work.fill_mail_cache()
        rows = soak(work, server.pid, folder, args.minutes * 60)
        subprocess.run([*command, "audit", "verify"], **QUIETLY)
    table(list(rows[0]), rows)
    table(list(work.counts), [dict(work.counts)])
    sys.exit("; ".join(faults(rows)) or None)


if __name__ == "__main__":
    main()
