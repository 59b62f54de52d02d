"""Two households differ only in that one has work accounts. The family's agent cannot tell which is which."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from harness import Gate, Json
from harness.household import event, four_accounts, household, letter, receive, unique
from harness.pim import Pim

REFERENCE = Path(__file__).resolve().parents[2] / "docs/tools.md"
DAY = {"start": "2031-05-06", "end": "2031-05-07"}
THINGS = {"provider": "demo", "shelves": ["tasks", "contacts", "docs"]}
WINDOW = {key: f"{day}T00:00Z" for key, day in DAY.items()}
# These are only passed on or parsed, and never looked up.
INERT = {"body", "subject", "notes", "location", "description", "start", "end", "due", "due_by", "day", "timezone"}
MORNING = {"start": "2031-05-06T11:00", "end": "2031-05-06T11:30"}
# What is new at every call.
FRESH = re.compile(
    r'"(confirmation_id|draft_id|batch_id|next_cursor|timestamp|last_changed|(expires|fetched|retrieved|updated)_at'
    r'|state_now_since_at_least)": "[^"]*"'
)


def rpc(gate: Gate, agent: str, method: str, params: Json) -> Json:
    headers = {**gate.bearer(agent), "Accept": "application/json, text/event-stream"}
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return dict(gate.http.post("/mcp", json=request, headers=headers).raise_for_status().json()["result"])


def answer(gate: Gate, tool: str, arguments: Json) -> str:
    said = json.loads(gate.agent().call_tool(tool, arguments)["content"][0]["text"])
    if said.get("status") == "confirmation_required":
        gate.decide(said, "deny")
        # A new event's id is made up.
        said["targets"] = len(said["targets"])
    return FRESH.sub("", json.dumps(said))


@contextmanager
def calendar(pim: Pim, name: str) -> Iterator[None]:
    with pim.dav("family") as dav:
        dav.request("MKCALENDAR", f"/family/{name}/").raise_for_status()
        try:
            yield
        finally:
            dav.delete(f"/family/{name}/")


def work_in_hand(gate: Gate, secret: str) -> list[str]:
    """All that the work agent could let slip."""
    desk = gate.agent("desk")
    mails = desk.call("list_recent_emails", limit=1)
    page = desk.call("list_events", limit=1, **DAY)
    events = desk.call("list_events", text=secret, **DAY)["events"]
    assert {each["account"] for each in events} == {"office-calendar", "family-calendar"}
    assert secret in mails["emails"][0]["subject"]
    mail = letter(subject=secret, to=[f"{secret.lower()}@example.test"])
    waiting = desk.propose("send_email", **letter(subject=secret))
    kept: list[tuple[str, Json]] = [
        ("add_task", {"title": secret, "list": desk.call("list_tasks")["lists"][0]}),
        ("save_template", {"name": secret, "actions": [{"tool": "send_email", "arguments": mail}]}),
        ("remember", {"kind": "nickname", "name": secret, "value": "Kitchen Lights", "realm": "work"}),
        ("remember", {"kind": "contact", "name": f"{secret} chair", "value": mail["to"][0], "realm": "work"}),
        ("remember", {"kind": "value", "name": f"{secret} warm", "value": "21 C", "realm": "work"}),
        ("remember", {"kind": "calendar", "value": secret.lower(), "realm": "work"}),
    ]
    for tool, arguments in kept:
        assert gate.write(tool, gate.agent("both") if tool == "remember" else desk, **arguments)["status"] == "done"
    asked = {"account": "family-calendar", "shelf": "calendar", **WINDOW}
    changes = desk.call("cap_changes", request=asked, workflow="triage")
    return [
        *("office-mail", "office-calendar", "office-things", "office", secret, secret.lower()),
        *(desk.call("list_tasks", text=secret)["tasks"][0]["id"], desk.call("list_tasks", limit=1)["next_cursor"]),
        *(changes["batch_id"], changes["items"][0]["id"]),
        *(mails["emails"][0]["id"], mails["next_cursor"], page["next_cursor"], *(each["id"] for each in events)),
        desk.call("draft_email", **mail)["draft_id"],
        gate.write("send_email", desk, **mail)["confirmation_id"],
        *(waiting["confirmation_id"], gate.approve(waiting)),
    ]


def variations(tool: Json, usual: Json, handles: list[str]) -> Iterator[Json]:
    """Each handle in each place that takes text."""
    for key, kind in tool["inputSchema"]["properties"].items():
        if key == "request":
            yield from (usual | {key: usual[key] | {inner: it}} for inner in ("account", "cursor") for it in handles)
        elif kind["type"] == "string" and "enum" not in kind and key not in INERT:
            yield from (usual | {key: each} for each in handles)


def test_no_tool_shows_the_family_a_trace_of_work(pim: Pim, tmp_path_factory: pytest.TempPathFactory) -> None:
    secret, ours = unique("Merger"), unique("Dentist")
    board = secret.lower()
    # One key, so that both make the same ids.
    key = tmp_path_factory.mktemp("key") / "vault.key"

    def twin(accounts: list[Json], calendars: Json) -> Gate:
        accounts[1]["calendars"] = {"calendar": "family", **calendars}
        return household(tmp_path_factory.mktemp("gate"), accounts, vault={"key_file": str(key)})

    things = [THINGS | {"name": f"{name}-things", "realm": it} for name, it in (("family",) * 2, ("office", "work"))]
    with_work = twin([*four_accounts(pim), *things], {board: "work"})
    without = twin([*four_accounts(pim)[:2], things[0]], {})
    for user, subject in (("work", secret), ("work", secret), ("family", ours)):
        receive(pim, user, subject)
    with ExitStack() as stack:
        stack.enter_context(calendar(pim, board))
        stack.enter_context(event(pim, "family", f"{secret}A", "20310506", board))
        stack.enter_context(event(pim, "work", f"{secret}B", "20310506"))
        stack.enter_context(event(pim, "family", ours, "20310506"))
        stack.enter_context(with_work.serving())
        stack.enter_context(without.serving())
        handles = work_in_hand(with_work, secret)

        family = with_work.agent()
        own_event = family.call("list_events", text=ours, **DAY)["events"][0]["id"]
        search = {"account": "family-calendar", "shelf": "calendar", **WINDOW}
        scene = [{"tool": "set_scene", "arguments": {"name": "Movie Night"}}]
        tasks = family.call("list_tasks")
        usual: dict[str, Json] = {
            "list_devices": {},
            "get_device_status": {"name": "Kitchen Lights"},
            "get_device_history": {"name": "Kitchen Lights", "start": "2020-01-01", "end": "2020-01-02"},
            "toggle_device": {"name": "Kitchen Lights", "state": "on"},
            "set_scene": {"name": "Movie Night"},
            "adjust_thermostat": {"name": "Thermostat", "temperature": 20},
            "list_events": DAY,
            "get_event": {"id": own_event},
            "find_free_time": DAY,
            "create_event": {"title": "Lunch", **MORNING},
            "update_event": {"id": own_event, **MORNING},
            "delete_event": {"id": own_event},
            "list_recent_emails": {"limit": 1},
            "read_email": {"id": family.call("list_recent_emails", text=ours)["emails"][0]["id"]},
            "draft_email": letter(),
            "send_email": letter(to=[f"{board}@example.test"]),
            "list_tasks": {"limit": 1},
            "add_task": {"title": "Tea", "list": tasks["lists"][0]},
            "complete_task": {"title": tasks["tasks"][0]["title"]},
            "search_contacts": {"text": "e", "limit": 1},
            "search_documents": {"text": "e", "limit": 1},
            "run_actions": {"actions": scene},
            "list_templates": {},
            "save_template": {"name": "evening", "actions": scene},
            "undo_action": {},
            "remember": {},
            "get_confirmation": {"confirmation_id": "none"},
            "cap_status": {"probe": True},
            "cap_search": {"request": search},
            "cap_get": {"account": "family-calendar", "shelf": "calendar", "external_id": own_event},
            "cap_today_briefing": {"day": DAY["start"]},
            "cap_meeting_context": {"account": "family-calendar", "event_id": own_event},
            "cap_changes": {"request": search, "workflow": "triage"},
            "cap_ack_changes": {
                "account": "family-calendar",
                "shelf": "calendar",
                "workflow": "triage",
                "batch_id": "b",
            },
        }
        # What work has saved or remembered, by the names that it gave.
        further: dict[str, list[Json]] = {
            "adjust_thermostat": [{"name": "Thermostat", "temperature": f"{secret} warm"}],
            "send_email": [letter(to=[f"{secret} chair"])],
            "create_event": [{"title": "Lunch", "attendees": [f"{secret} chair"], **MORNING}],
            "complete_task": [{"id": each} for each in handles],
            "run_actions": [
                {"template": secret},
                {"actions": [{"tool": "complete_task", "arguments": {"title": secret}}]},
            ],
            "save_template": [{"name": secret}],
            "remember": [
                *({"name": secret + word, "forget": True} for word in ("", " chair", " warm")),
                {"name": secret, "value": "Thermostat"},
                {"name": f"{secret} warm", "value": "19 C"},
                {"kind": "calendar", "value": board},
            ],
        }
        tools = rpc(with_work, "family", "tools/list", {})["tools"]
        assert {tool["name"] for tool in tools} == set(re.findall(r"^## `(\w+)`", REFERENCE.read_text(), re.M))
        assert len(json.dumps(tools, separators=(",", ":"))) < 20_000
        for method in ("tools/list", "resources/list", "resources/templates/list"):
            assert rpc(with_work, "family", method, {}) == rpc(without, "family", method, {})

        for tool in tools:
            name = tool["name"]
            plain = answer(with_work, name, usual[name])
            assert "office" not in plain or name.endswith(("devices", "thermostat"))
            assert secret not in plain
            assert "invalid_arguments" not in plain, name
            for arguments in (usual[name], *further.get(name, []), *variations(tool, usual[name], handles)):
                assert answer(with_work, name, arguments) == answer(without, name, arguments), (name, arguments)


def test_the_busy_scope_shows_when_and_nothing_more(pim: Pim, tmp_path: Path) -> None:
    secret = unique("Merger")
    agents = [{"name": "family", "scopes": ["family", "work:calendar:busy"]}, {"name": "desk", "scopes": ["work"]}]
    gate = household(tmp_path, four_accounts(pim), agents=agents)
    with gate.serving(), event(pim, "work", secret, "20310506"):
        (hidden,) = gate.agent("desk").call("list_events", **DAY)["events"]
        said = {
            tool: answer(gate, tool, arguments)
            for tool, arguments in (
                ("find_free_time", DAY),
                ("list_events", DAY),
                ("get_event", {"id": hidden["id"]}),
                ("delete_event", {"id": hidden["id"]}),
                ("create_event", {"title": "Lunch", **MORNING}),
            )
        }
    assert "T11:00" in said["find_free_time"]
    assert secret not in str(said)
