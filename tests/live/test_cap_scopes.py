"""The cap tools under an agent's scope, and the house as a shelf."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from harness import Gate, House, Json, Serve, eventually
from harness.cap import DEMO, ITEM_KEYS, TOOLS, acknowledge, handle, pages, request, stdio, titles
from harness.household import household, printed

AGENTS: list[Json] = [
    {"name": "family", "scopes": ["family"]},
    {"name": "twin", "scopes": ["family"], "cap_tools": False},
    {"name": "planner", "scopes": ["work:calendar:busy"]},
    {"name": "voice", "scopes": ["home"]},
    {"name": "garden", "scopes": ["home:read"], "areas": ["Garden"], "cap_tools": True},
]
OURS = DEMO | {"name": "ours", "realm": "family", "address": "family@example.test"}
OFFICE = DEMO | {"name": "office", "realm": "work"}


@contextmanager
def serving(folder: Path, entities: list[Json] | None = None, **settings: Any) -> Iterator[Gate]:
    if entities:
        (folder / "house.json").write_text(json.dumps({"entities": entities}))
        settings["demo"] = {"home": "house.json"}
    gate = household(folder, [OURS, OFFICE, DEMO], agents=AGENTS, **settings)
    with gate.serving():
        yield gate


def concerns(gate: Gate, agent: str = "voice") -> dict[str, str]:
    (source,) = gate.agent(agent).call("cap_today_briefing")["sources"]
    assert all(item.keys() == ITEM_KEYS for item in source["items"])
    return {it["source"]["external_id"]: it["preview"].split(".")[0].partition(": ")[2] for it in source["items"]}


def test_an_agent_is_shown_the_tools_if_it_has_an_account_or_its_owner_says_so(tmp_path: Path) -> None:
    with serving(tmp_path) as gate:
        for name, is_shown in (
            ("family", True),
            ("twin", False),
            ("planner", True),
            ("voice", False),
            ("garden", True),
        ):
            with stdio(gate, "--stdio", "--agent", name) as agent:
                assert [tool for tool in agent.tools() if tool in TOOLS] == TOOLS * is_shown


def test_what_is_out_of_scope_is_an_unknown_account(tmp_path: Path) -> None:
    with serving(tmp_path) as gate:
        family = gate.agent()
        status = family.call("cap_status")
        assert [(it["account"], it["read_only"]) for it in status["accounts"]] == [("ours", False), ("home", False)]
        assert (status["transport"], status["writes_supported"]) == ("http", True)
        assert status["supported_shelves"] == ["comms", "calendar", "home"]
        assert [it["account"] for it in family.call("cap_today_briefing")["sources"]] == ["ours", "ours", "home"]

        def errors(name: str) -> list[Json]:
            results = [
                family.call("cap_search", request=request(name, "comms")),
                family.call("cap_changes", request=request(name, "calendar"), workflow="w"),
                family.call("cap_get", account=name, shelf="comms", external_id="message-1"),
                family.call("cap_meeting_context", account=name, event_id="meeting-1"),
                family.call("cap_ack_changes", account=name, shelf="comms", workflow="w", batch_id="b"),
            ]
            return [result["error"] for result in results]

        assert errors("office") == errors("demo") == errors("nobody")
        assert {error["code"] for error in errors("office")} == {"unknown_account"}
        assert family.refusal("read_email", id="demo:office:comms:message-1")["code"] == "not_found"
        assert family.refusal("get_event", id="demo:office:calendar:meeting-1")["code"] == "not_found"
        # With no agent, only the account that has no realm.
        assert {it["account"] for it in printed(gate, "briefing")["sources"]} == {"demo"}
        assert len(printed(gate, "briefing", "--agent", "family")["sources"]) == 3
        assert [it["account"] for it in printed(gate, "doctor")["accounts"]] == ["ours", "office", "demo", "home"]


def test_cursors_batches_and_acknowledgements_are_each_agents_own(tmp_path: Path) -> None:
    mail = request("ours", "comms", 30, limit=1)
    with serving(tmp_path) as gate:
        family, twin = gate.agent(), gate.agent("twin")
        changes = family.call("cap_changes", request=mail, workflow="triage")
        onward = mail | {"cursor": changes["next_cursor"]}
        assert twin.call("cap_search", request=onward)["error"]["code"] == "invalid_cursor"
        assert acknowledge(twin, changes)["error"]["code"] == "invalid_batch"
        assert acknowledge(family, changes)["acknowledged"] == 1
        assert titles(twin.call("cap_changes", request=mail, workflow="triage")) == titles(changes)
        for other in ({"limit": 2}, {"text": "a"}, {"unread": True}, {"shelf": "calendar"}):
            assert family.call("cap_search", request=onward | other)["error"]["code"] == "invalid_cursor"
        for tool in ("list_recent_emails", "list_events"):
            cursor = family.call(tool, limit=1)["next_cursor"]
            assert family.call(tool, limit=1, cursor=cursor)
            assert twin.refusal(tool, limit=1, cursor=cursor)["code"] == "invalid_arguments"
    with gate.serving():
        assert titles(gate.agent().call("cap_search", request=onward)) == ["Your parcel is on its way"]


def test_the_busy_scope_gives_times_and_nothing_more(tmp_path: Path) -> None:
    with serving(tmp_path) as gate:
        planner, week = gate.agent("planner"), request("office", "calendar")
        briefing = planner.call("cap_today_briefing")
        ((busy,),) = (source["items"] for source in briefing["sources"])
        assert (busy["title"], busy["start_time"][11:16], busy["attendees"]) == ("Busy", "14:00", [])
        assert not any(word in json.dumps(briefing).lower() for word in ("acme", "meeting-1", "milestones"))
        for guess in ({"text": "Acme"}, {"text": "Busy"}, {"participant": "alex@acme.example"}):
            page = planner.call("cap_search", request=week | guess)
            assert (page["items"], page["complete"]) == ([], False)
        for result in (
            planner.call("cap_get", account="office", shelf="calendar", external_id="meeting-1"),
            planner.call("cap_meeting_context", account="office", event_id="meeting-1"),
            planner.call("cap_search", request=request("office", "comms")),
        ):
            assert result["error"]["code"] == "permission_denied"
        assert planner.call("cap_search", request=request("home", "home"))["error"]["code"] == "unknown_account"
        assert [handle(planner, week), handle(planner, week)] == [["Busy"], []]


def test_a_briefing_says_what_needs_attention_with_the_most_pressing_first(tmp_path: Path) -> None:
    cases = [
        ("binary_sensor.smoke", "smoke", "on", "smoke detected"),
        ("binary_sensor.hob", "heat", "on", "heat detected"),
        ("binary_sensor.sink", "moisture", "on", "leak detected"),
        ("alarm_control_panel.house", None, "triggered", "alarm triggered"),
        ("alarm_control_panel.barn", None, "pending", "alarm about to go off"),
        ("lock.shed", None, "unlocked", "unlocked"),
        ("cover.garage", "garage", "open", "open"),
        ("lock.side", None, "unknown", "state unknown"),
        ("binary_sensor.terrace", "door", "unknown", "state unknown"),
        ("sensor.remote", "battery", "12", "low battery"),
        ("light.porch", None, "unavailable", "offline"),
        ("binary_sensor.window", "window", "off", None),
        ("binary_sensor.motion", "motion", "on", None),
        ("cover.blind", "blind", "open", None),
        ("cover.awning", "awning", "unknown", None),
        ("lock.front", None, "locked", None),
        ("sensor.phone", "battery", "80", None),
        ("sensor.cellar", "temperature", "12", None),
    ]
    entities = [
        {"entity_id": name, "device_class": kind, "state": state, "area": "Garden" if "shed" in name else "Hall"}
        for name, kind, state, _ in reversed(cases)
    ]
    with serving(tmp_path, entities) as gate:
        assert list(concerns(gate).items()) == [(name, concern) for name, _, _, concern in cases if concern]
        assert concerns(gate, "garden") == {"lock.shed": "unlocked"}
        hidden, absent = (
            gate.agent("garden").call("cap_get", account="home", shelf="home", external_id=name)
            for name in ("lock.front", "lock.none")
        )
        assert (hidden, hidden["error"]["code"]) == (absent, "not_found")


def test_a_briefings_house_goes_on_in_a_search(tmp_path: Path) -> None:
    lamps = [{"entity_id": f"light.l{n}", "state": "unavailable" if n % 2 else "on"} for n in range(240)]
    with serving(tmp_path, lamps) as gate:
        voice = gate.agent("voice")
        briefing = voice.call("cap_today_briefing")
        (first,) = briefing["sources"]
        asked = {"account": "home", "shelf": "home", "start": briefing["start"], "end": briefing["end"], "limit": 50}
        found = [it["id"] for page in (first, *pages(voice, asked, first["next_cursor"])) for it in page["items"]]
        assert sorted(found) == sorted(f"home:home:home:light.l{n}" for n in range(1, 240, 2))
        assert len(set(titles(*pages(voice, request("home", "home", limit=100))))) == 240


def test_the_feed_covers_devices(tmp_path: Path) -> None:
    house = request("home", "home", limit=100)
    alarms = house | {"text": "needs attention"}
    with serving(tmp_path) as gate:
        family = gate.agent()
        assert len(handle(family, house)) > 20
        assert handle(family, house) == []
        gate.write("toggle_device", name="Kitchen Lights", state="on", brightness=10)
        assert handle(family, house) == ["Kitchen Lights"]
        assert sorted(handle(family, alarms, "alarms")) == ["Porch Light", "Shed Door"]
        # The workflow never sees it locked again in between.
        for _ in range(2):
            gate.write("toggle_device", name="lock.front_door", state="unlock")
            assert handle(family, alarms, "alarms") == ["Front Door"]
            gate.write("toggle_device", name="lock.front_door", state="lock")
            assert handle(family, alarms, "alarms") == []


def test_the_feed_has_a_new_value_of_a_device_whose_state_is_old(tmp_path: Path) -> None:
    with serving(tmp_path) as gate:
        since = request("home", "home", text="thermostat") | {"start": datetime.now(UTC).isoformat()}
        assert handle(gate.agent(), since) == []
        gate.write("adjust_thermostat", name="Thermostat", temperature=17.5)
        (item,) = gate.agent().call("cap_changes", request=since, workflow="w")["items"]
        assert "target_temperature 17.5" in item["preview"]


def test_a_value_that_changed_while_nothing_ran_is_in_the_feed(house: House, serve: Serve) -> None:
    house.arrange("climate.set_temperature", "climate.hvac", "cool", temperature=21, hvac_mode="cool")
    since = request("home", "home") | {"start": datetime.now(UTC).isoformat()}
    house.arrange("climate.set_temperature", "climate.hvac", "cool", temperature=22)
    devices = ["climate.hvac", "climate.ecobee"]
    gate = serve(agents=[{"name": "guard", "devices": devices, "grants": devices}])
    (item,) = gate.agent("guard").call("cap_changes", request=since, workflow="w")["items"]
    assert (item["source"]["external_id"], "target_temperature 22" in item["preview"]) == ("climate.hvac", True)


def test_a_house_that_cannot_be_reached_is_not_a_quiet_one(tmp_path: Path) -> None:
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        gate = Gate(tmp_path)
        gate.env["HA_TOKEN"] = "unused"
        hub = {"url": f"http://127.0.0.1:{deaf.getsockname()[1]}", "token_env": "HA_TOKEN"}
        gate.configure({"state_dir": "state", "home_assistant": hub, "agents": AGENTS, "approvers": []})
        (source,) = printed(gate, "briefing", "--agent", "voice", code=1)["sources"]
    assert (source["error"]["code"], source["error"]["retryable"]) == ("provider_unavailable", True)


def test_a_briefing_has_due_tasks_and_the_feed_has_new_ones(tmp_path: Path) -> None:
    gate = household(tmp_path, [OURS | {"shelves": ["tasks"]}], agents=AGENTS)
    with gate.serving():
        family, soon = gate.agent(), request("ours", "tasks", limit=100)
        today = date.fromisoformat(family.call("cap_today_briefing")["date"])
        known, due = handle(family, soon), titles(family.call("cap_today_briefing")["sources"][0])
        assert titles(*pages(family, soon | {"limit": 1})) == known
        (name, *_) = family.call("list_tasks")["lists"]
        for title, days in (("Late", -40), ("Today", 0), ("Tomorrow", 1), ("Later", 9), ("Whenever", None)):
            day = None if days is None else str(today + timedelta(days=days))
            assert gate.write("add_task", list=name, title=title, due=day)["status"] == "done"
        assert handle(family, soon) == ["Late", "Today", "Tomorrow", "Whenever"]
        source = family.call("cap_today_briefing")["sources"][0]
        assert set(titles(source)) == {*due, "Late", "Today"}
        late = source["items"][0]
        assert (late["end_time"], late["all_day"]) == (str(today - timedelta(days=40)), True)
        named = {"account": "ours", "shelf": "tasks", "external_id": late["source"]["external_id"]}
        assert family.call("cap_get", **named)["item"]["title"] == "Late"
        assert gate.write("complete_task", id=named["external_id"])["status"] == "done"
        assert family.call("cap_get", **named)["error"]["code"] == "not_found"


def test_the_feed_follows_home_assistant_across_a_restart(house: House, serve: Serve) -> None:
    door, alarms = "lock.front_door", request("home", "home", text="needs attention: unlocked")
    house.arrange("lock.lock", door, "locked")
    gate = serve(agents=[{"name": "guard", "devices": [door], "grants": [door]}])
    assert concerns(gate, "guard") == {}
    house.arrange("lock.unlock", door, "unlocked")
    eventually(lambda: gate.agent("guard").device(door)["state"], "unlocked")
    assert concerns(gate, "guard") == {door: "unlocked"}
    assert handle(gate.agent("guard"), alarms) == ["Front Door"]
    gate.crash()
    with stdio(gate, "--stdio", "--agent", "guard") as guard:
        eventually(guard.stale, False, seconds=90)
        assert handle(guard, alarms) == []
        assert handle(guard, alarms, "another") == ["Front Door"]
    house.arrange("lock.lock", door, "locked")
