"""The limits on what sources send: just under each and far past it, under a cap on memory."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from cloud.contacts import People
from cloud.server import Cloud
from harness import Gate, Json, eventually
from harness.broker import Island, problems
from harness.caps import MIB, padded, within
from harness.cloud import account_settings
from harness.household import household
from harness.task_lists import serving

FEED = {"name": "feed", "provider": "ical", "realm": "family", "path": "feed.ics"}
DAY = {"start": "2030-03-04", "limit": 1}
EVENT = "BEGIN:VEVENT\nUID:{}\nDTSTART:20300304T090000Z\nSUMMARY:Lesson\n{}END:VEVENT\n"

# The parts that take the most memory for their size, each well past the limit on lines.
SHAPES: dict[str, Callable[[], str]] = {
    "lines": lambda: EVENT.format(0, "X\n" * 15_000_000),
    "dates": lambda: EVENT.format(0, "RDATE:" + "20300305," * 3_000_000 + "\n"),
    "rules": lambda: EVENT.format(0, "RRULE:FREQ=DAILY\n" * 1000) * 1800,
    "events": lambda: "".join(f"BEGIN:VEVENT\nUID:{number}\n" for number in range(1_200_000)),
}


def write_feed(folder: Path, events: str) -> None:
    (folder / "feed.ics").write_text(f"BEGIN:VCALENDAR\n{events}END:VCALENDAR\n")


def test_a_calendar_file(tmp_path: Path) -> None:
    gate, notes = household(tmp_path, [FEED]), f"DESCRIPTION:{'x' * 32_000}\n"
    with gate.serving():
        write_feed(tmp_path, "".join(EVENT.format(number, notes) for number in range(1040)))
        with within(gate, mebibytes=3 * 32, seconds=30):
            assert gate.agent().call("list_events", **DAY)["warnings"] == []
        for size in (32 * MIB + 1, 4096 * MIB):
            with (tmp_path / "feed.ics").open("a") as file:
                file.truncate(size)
            with within(gate, mebibytes=4, seconds=1):
                assert "32 MiB" in gate.agent().refusal("list_events", **DAY)["message"]


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_calendar_of_the_smallest_parts(tmp_path: Path, shape: Callable[[], str]) -> None:
    gate = household(tmp_path, [FEED])
    write_feed(tmp_path, shape())
    with gate.serving(), within(gate, mebibytes=320, seconds=30):
        told = str(gate.agent().call_tool("list_events", {"start": "2020-01-01"}))
    assert "2 million lines" in told
    assert len(told) < 10_000


def test_occurrences_of_one_rule(tmp_path: Path) -> None:
    gate = household(tmp_path, [FEED])
    with gate.serving(), within(gate, mebibytes=16, seconds=10):
        for count in (10_000, 10_002, 10**9):
            write_feed(tmp_path, EVENT.format(count, f"RRULE:FREQ=SECONDLY;COUNT={count}\n"))
            assert gate.agent().call_tool("list_events", DAY).get("isError", False) == (count > 10_000)


def test_a_message_from_home_assistant(tmp_path: Path) -> None:
    """From a stand-in, since no real one can be made to send so much."""
    may_send = threading.Event()

    def flood(client: ServerConnection) -> None:
        may_send.wait(60)
        with suppress(ConnectionClosed):
            client.send(json.dumps({"type": "auth_required"}))
            client.recv()
            client.send(json.dumps({"type": "auth_ok", "ha_version": "2026.11.0"}))
            client.send(" " * MIB for _ in range(4096))

    with serve(flood, "127.0.0.1", 0, compression=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"url": f"http://127.0.0.1:{server.socket.getsockname()[1]}", "token_env": "HA_TOKEN"}
        gate = Gate(tmp_path)
        gate.env["HA_TOKEN"] = "made-up"
        gate.configure({"state_dir": "state", "home_assistant": hub, "agents": [], "approvers": []})
        with gate.serving(), within(gate, mebibytes=3 * 64, seconds=30):
            may_send.set()
            eventually(lambda: str(64 * MIB) in gate.log(), seconds=60)


def test_contacts_and_a_reply_from_the_cloud(tmp_path: Path) -> None:
    people = People()
    cloud = Cloud([people])
    account = account_settings(cloud, "google", "ours", "family", ["contacts"])
    huge = {"displayName": "x" * (33 * MIB)}
    people.add(names=[huge])
    with cloud, serving(tmp_path, account, cloud=cloud) as gate:
        with within(gate, mebibytes=3 * 32, seconds=10):
            assert "32 MiB" in gate.agent().refusal("search_contacts", text="member")["message"]
        huge["displayName"] = "Short"
        for number in range(10_500):
            people.add(names=[{"displayName": f"Member {number}"}])
        with within(gate, mebibytes=32, seconds=20):
            last, over = (gate.agent().call("search_contacts", text=f"member {it}") for it in (9998, 10_499))
        assert (len(last["contacts"]), over["contacts"], over["complete"]) == (1, [], False)
        assert "10000" in over["warnings"][0].replace(",", "")


def test_mqtt_messages(island: Island) -> None:
    def sensor(key: str, **more: Any) -> Json:
        return {"name": key, "state_topic": f"{key}/state", "dev_cla": "temperature", **more}

    # A discovery message and a state, at a limit or so far past it.
    cases: dict[str, Callable[[str, int], tuple[Json | str, str]]] = {
        "message": lambda key, over: (padded((256 << 10) + over, **sensor(key)), "1"),
        "settings": lambda key, over: (sensor(key) | {f"k{n}": n for n in range(125 + over)}, "1"),
        "state": lambda key, over: (sensor(key, val_tpl="{{ value_json.a }}"), padded((64 << 10) + over, a=1)),
        "template": lambda key, over: (sensor(key, val_tpl="{{ value }}".ljust(4096 + over)), "1"),
        "operators": lambda key, over: (sensor(key, val_tpl="{{ 1" + "+0" * (200 + over) + " }}"), "1"),
        "topic": lambda key, over: (sensor(key, state_topic=f"{key}/state".ljust(512 + over, "x")), "1"),
        "text": lambda key, over: (sensor(key), "1" * (255 + over)),
    }
    gate = island.serve()
    with within(gate, mebibytes=32, seconds=10):
        for over in (1, 5000, 0):
            for name, case in cases.items():
                config, state = case(f"{name}{over}", over)
                island.devices.publish(f"homeassistant/sensor/{name}{over}/config", config, retain=True)
                topic = (json.loads(config) if isinstance(config, str) else config)["state_topic"]
                island.devices.publish(topic, state, retain=True)

        def read() -> set[str]:
            return {it["name"] for it in gate.agent().call("list_devices")["devices"] if it["state"].isdigit()}

        eventually(read, {f"{name}0" for name in cases})
    listed = " ".join(problems(gate))
    assert [it for it in ("256 KiB", "128 settings", "64 KiB", "4096 bytes", "200 operators") if it not in listed] == []


def test_a_zigbee_list_and_tasmota_boards(island: Island) -> None:
    def node(number: int, size: int) -> str:
        exposes = [{"type": "numeric", "name": "temperature", "property": "temperature", "unit": "°C", "access": 1}]
        names = {"ieee_address": f"0x{number:016x}", "friendly_name": f"probe {number}", "type": "Router"}
        return padded(size, **names, definition={"exposes": exposes})

    def board(mac: str, size: int) -> str:
        names = {"mac": mac, "dn": mac, "fn": [mac], "t": mac, "ft": "%prefix%/%topic%/", "onln": "1", "ofln": "0"}
        return padded(size, **names, tp=["cmnd", "stat", "tele"], state=["OFF", "ON"], rl=[1])

    gate = island.serve()

    def count(domain: str) -> int:
        return len(gate.agent().find(domain=domain))

    with within(gate, mebibytes=64, seconds=30):
        nodes = [node(1, (256 << 10) + 1), node(2, 256 << 10), *(node(n, 7800) for n in range(3, 1002))]
        island.devices.publish("zigbee2mqtt/bridge/devices", f"[{','.join(nodes)}]")
        for number, size in enumerate([(8 << 10) + 1, *[8 << 10] * 520]):
            island.devices.tell(f"tasmota/discovery/{number:012X}/config", board(f"{number:012X}", size))
        eventually(lambda: (count("sensor"), count("switch")), (1000, 500), seconds=60)
        eventually(lambda: [it for it in ("256 KiB", "8 KiB", "500 Tasmota") if it not in gate.log()], [])
