"""Starting, stopping and living through the Supervisor's and Home Assistant's bad moments."""

import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import httpx2
import pytest

from harness import House, Json, eventually
from harness.agent import HttpAgent
from supervised import ADDON, CORE, PATIENCE, SUPERVISOR, Addon, answers, client


def utc_offset(addon: Addon) -> timedelta | None:
    return datetime.fromisoformat(addon.run("audit", "--limit", "1")["rows"][0]["at"]).utcoffset()


def test_it_sets_itself_up_and_stops_cleanly(addon: Addon, house: House) -> None:
    agent = addon.agent(addon.new_token())
    house.arrange("light.turn_on", "light.ceiling_lights", "on")
    eventually(lambda: agent.device("Ceiling Lights")["state"], "on")
    assert utc_offset(addon) == datetime.now(ZoneInfo("Europe/Amsterdam")).utcoffset()
    with client(SUPERVISOR) as watchdog:
        assert watchdog.get(f"http://{ADDON}:8765/healthz").status_code == 200
    addon.act("stop")
    assert addon.status()["exit_code"] == 0


def test_the_sidebar_and_the_watchdog_are_turned_on_only_once(addon: Addon) -> None:
    def switches() -> tuple[bool, bool]:
        return addon.info()["ingress_panel"], addon.info()["watchdog"]

    eventually(switches, (True, True))
    addon.agent(addon.new_token())
    addon.configure(ingress_panel=False, watchdog=False)
    addon.start()
    addon.agent(addon.new_token("tablet"))
    assert switches() == (False, False)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"openings": ["cover.a"], "harmless": ["cover.a"]}, "option harmless: cover.a is both"),
        ({"public_url": "http://me:hunter2@pi"}, "option public_url: the address must not"),
        ({"codes": [{"device": "lock.a", "code": "hunter2"}] * 2}, "option codes[1]: this device has a code"),
    ],
)
def test_a_bad_option_stops_it_with_one_line(installed: Addon, options: Json, complaint: str) -> None:
    installed.configure(options=options)
    installed.act("start")
    eventually(lambda: installed.status()["exit_code"], 2, seconds=PATIENCE)
    (line,) = installed.log().splitlines()
    assert complaint in line
    assert "hunter2" not in line


def test_it_waits_for_a_supervisor_that_is_not_ready(installed: Addon) -> None:
    installed.act("ready", ready=False)
    try:
        installed.act("start")
        eventually(lambda: "Waiting for it" in installed.log(), seconds=PATIENCE)
        installed.act("stop")
        assert installed.status()["exit_code"] == 0
        installed.act("start")
        eventually(lambda: "Waiting for it" in installed.log(), seconds=PATIENCE)
    finally:
        installed.act("ready", ready=True)
    installed.wait_until_started()


def test_an_early_auth_ok_is_not_taken_for_a_connection(installed: Addon) -> None:
    def sign_ins(broken: bool = True) -> int:
        return int(installed.ask("PUT", "/rig/proxy", {"broken": broken})["sign_ins"])

    before, started = sign_ins(), time.monotonic()
    try:
        installed.start()
        token = installed.new_token()
        eventually(lambda: sign_ins() >= before + 4, seconds=PATIENCE)
        # Pauses of 0.25, 0.5 and 1 s at the least. A busy machine only makes them longer.
        assert time.monotonic() - started >= 1.75
        assert HttpAgent(installed.lan, {"Authorization": f"Bearer {token}"}).stale()
        assert answers(installed.lan, "/healthz")
        # Until Home Assistant names a zone, the Supervisor's TZ holds. The image has no zone files.
        assert utc_offset(installed) == timedelta(hours=5, minutes=30)
    finally:
        sign_ins(broken=False)
    installed.agent(token)


def test_the_stand_in_refuses_what_the_supervisor_refuses(addon: Addon) -> None:
    own = {"Authorization": f"Bearer {addon.status()['token']}"}
    with client(CORE, base_url=f"http://{SUPERVISOR}") as http:
        offer = {"service": "mqtt", "config": {}}
        replies: list[tuple[httpx2.Response, int]] = [
            (http.get("/info"), 401),
            (http.get("/services/mysql", headers=own), 403),
            (http.post("/discovery", json=offer, headers=own), 403),
            (http.get("/discovery", headers=own), 401),
            (http.get("/core/api/config"), 401),
            (http.get("/core/api/config", headers=own), 200),
            (http.put("/core/api/config", headers=own), 405),
            (http.get("/core/api/hassio/info", headers=own), 403),
            (http.get("/core/api/states?name=concat(", headers=own), 400),
        ]
    assert [reply.status_code for reply, _ in replies] == [status for _, status in replies]
