"""Who may see and do what in the panel, whatever they send. The house is the simulated one."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import Gate, Json
from harness.panel import Visitor, token_in

Visit = Callable[[str | None], Visitor]

LAMP = {"name": "Floor Lamp", "state": "on"}
MANAGING_PAGES = [
    "agents",
    "agent",
    "devices",
    "device?id=light.desk",
    "approvers",
    "approver",
    "set-up",
    "connections",
]
MANAGING_FORMS = [
    *("resume", "agent", "rotate-agent", "revoke-agent", "mark", "grant", "audit"),
    *("approver", "approver-token", "remove-approver", "set-up", "test-phone"),
]
FORMS = [*MANAGING_FORMS, "approve", "deny", "pause", "sign-out"]


def configured(folder: Path, **settings: Json) -> Gate:
    gate = Gate(folder)
    agents = {"family": "home", "kids": "home", "office": "work"}
    approvers: list[Json] = [
        {"name": "parent", "owner": True},
        {"name": "sitter", "agents": ["kids"]},
        {"name": "colleague", "realms": ["work"]},
        {"name": "boss", "realms": ["work"], "owner": True},
    ]
    tables = {"agents": [{"name": name, "scopes": [scope]} for name, scope in agents.items()], "approvers": approvers}
    gate.configure({"state_dir": "state", "demo": {}, **tables, **settings})
    return gate


@pytest.fixture
def stack() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def gate(tmp_path: Path, stack: ExitStack) -> Gate:
    gate = configured(tmp_path)
    stack.enter_context(gate.serving())
    return gate


@pytest.fixture
def visit(gate: Gate, stack: ExitStack) -> Visit:
    return lambda name: Visitor.of(stack, gate, name)


def test_nothing_is_shown_or_done_without_signing_in(gate: Gate, visit: Visit) -> None:
    stranger = visit(None)
    assert stranger.sign_in(gate.tokens["family"]).status_code == 403
    replies = [stranger.http.get(page) for page in ["./", "live", "audit", "audit.csv", *MANAGING_PAGES]]
    replies += [stranger.send(form) for form in FORMS]
    replies.append(stranger.http.get("./", headers={"X-Remote-User-Id": "a", **gate.bearer("parent")}))
    assert {(reply.status_code, reply.headers["Location"]) for reply in replies} == {(303, "sign-in")}
    assert visit("parent").send("try", words="Set movie night").status_code == 404


def test_the_cookie_and_the_headers(gate: Gate, visit: Visit) -> None:
    parent = visit(None)
    parent.csrf("sign-in")
    before = dict(parent.http.cookies)
    cookie = parent.sign_in(gate.tokens["parent"]).headers["Set-Cookie"]
    assert "HttpOnly; SameSite=Lax" in cookie
    assert gate.tokens["parent"] not in cookie
    assert dict(parent.http.cookies) != before
    for page in ("./", "sign-in", "audit.csv", "device?id=none"):
        headers = parent.http.get(page).headers
        assert headers["Cache-Control"] == "no-store"
        assert re.fullmatch("default-src 'none';.*frame-ancestors 'none'", headers["Content-Security-Policy"])
        assert "unsafe" not in headers["Content-Security-Policy"]


def test_sign_in_is_throttled(gate: Gate, visit: Visit) -> None:
    guesser = visit(None)
    statuses = [guesser.sign_in(f"guess {number}").status_code for number in range(20)]
    assert statuses[:10] == [403] * 10
    assert statuses.count(429) >= 5


def test_every_form_needs_the_token_of_its_own_session(gate: Gate, visit: Visit) -> None:
    proposal = gate.agent().propose("toggle_device", **LAMP)
    parent, elsewhere = visit("parent"), visit("parent").csrf()
    fields = {"id": proposal["confirmation_id"], "name": "family", "token": gate.tokens["parent"]}
    for form in [*FORMS, "sign-in"]:
        for csrf in ({}, {"csrf": elsewhere}):
            reply = parent.http.post(form, data=fields | csrf)
            assert (reply.status_code, "out of date" in reply.text) == (403, True), form
    foreign = {"Origin": "http://other.example"}
    assert parent.http.post("approve", data=fields | {"csrf": parent.csrf()}, headers=foreign).status_code == 403
    parent.http.get("approve", params=fields | {"csrf": parent.csrf()})
    assert gate.agent().status(proposal) == "pending"


def test_an_approver_does_not_manage(visit: Visit) -> None:
    sitter = visit("sitter")
    replies = [sitter.http.get(page) for page in MANAGING_PAGES] + [sitter.send(form) for form in MANAGING_FORMS]
    assert {(reply.status_code, "Only an owner" in reply.text) for reply in replies} == {(403, True)}


def test_nobody_sees_or_decides_what_is_not_theirs(gate: Gate, visit: Visit) -> None:
    family = gate.agent()
    waiting = family.propose("toggle_device", **LAMP)
    gate.decide(family.propose("toggle_device", name="Bedroom Fan", state="on"), "deny")
    family.refusal("adjust_thermostat", name="Thermostat", temperature=99)
    gate.agent("kids").propose("set_scene", name="Movie Night")
    words = ["Floor Lamp", "Bedroom Fan", "out_of_range", "Movie Night"]

    for name, theirs in {"parent": words, "sitter": ["Movie Night"], "colleague": [], "boss": []}.items():
        person = visit(name)
        for views, holds in [
            (["./"], set(words) - {"out_of_range"}),
            (["audit"], set(words)),
            (["audit.csv"], set(words)),
            (["audit?agent=family", "audit.csv?agent=kids"], set(words)),
            ([], set(words) - {"out_of_range"}),
        ]:
            shown = "".join(map(person.read, views)) or person.board()
            assert {word for word in words if word in shown} == holds & set(theirs), (name, views)
        if name != "parent":
            for form in ("approve", "deny"):
                assert person.send(form, id=waiting["confirmation_id"]).status_code == 404
    assert family.status(waiting) == "pending"


def test_a_notice_about_an_agent_goes_to_an_owner_who_decides_for_it(gate: Gate, visit: Visit) -> None:
    for _ in range(10):
        gate.decide(gate.agent().propose("toggle_device", **LAMP), "deny")
    told = [name for name in ("parent", "sitter", "colleague", "boss") if "Ten requests" in visit(name).read("./")]
    assert told == ["parent"]


def test_an_owner_cannot_give_or_borrow_a_realm(gate: Gate, visit: Visit) -> None:
    parent, boss = visit("parent"), visit("boss")
    assert boss.send("agent", name="mail", preset="work").status_code == 200
    assert boss.send("approver", name="partner", realms="work").status_code == 303
    assert parent.send("agent", name="own", preset="family").status_code == 200
    before = gate.run("agent", "list").stdout, parent.read("approvers")

    replies = [
        parent.send("agent", name="spy", preset="work"),
        parent.send("agent", name="spy", scopes="home, WORK:mail:read"),
        parent.send("agent", existing="own", preset="work"),
        parent.send("agent", existing="mail", preset="home"),
        parent.send("rotate-agent", name="MAIL"),
        parent.send("approver", name="spy", realms=["family", "work"]),
        parent.send("approver", existing="partner", realms="family"),
        parent.send("approver-token", name="partner"),
        boss.send("approver", name="spy", realms="family"),
    ]

    assert {(reply.status_code, "realm, so you cannot" in reply.text) for reply in replies} == {(403, True)}
    assert parent.send("approver", name="Partner", realms="family").status_code == 409
    assert (gate.run("agent", "list").stdout, parent.read("approvers")) == before


def test_a_session_and_its_stream_end_with_the_person_or_the_token(gate: Gate, visit: Visit) -> None:
    parent = visit("parent")
    parent.send("approver", name="aunt", realms="family", owner="on")
    for form in ("approver-token", "remove-approver"):
        gate.tokens["aunt"] = token_in(parent.send("approver-token", name="aunt").text)
        aunt = visit("aunt")
        assert aunt.send("remove-approver", name="aunt").status_code == 403
        assert aunt.send("approver", existing="aunt", realms="family").status_code == 400
        with aunt.http.stream("GET", "live") as stream:
            lines = stream.iter_lines()
            next(lines)
            parent.send(form, name="aunt")
            gate.agent().propose("toggle_device", **LAMP)
            assert "".join(lines).endswith("event: gonedata: gone")
        assert aunt.http.get("./").status_code == 303

    cookies = "; ".join(f"{name}={value}" for name, value in parent.http.cookies.items())
    parent.send("sign-out")
    assert gate.http.get("/", headers={"Cookie": cookies}).status_code == 303


def test_the_audit_log_names_who_changed_an_agent_or_approver(gate: Gate, visit: Visit) -> None:
    parent = visit("parent")
    parent.send("agent", name="new", preset="home")
    parent.send("agent", existing="new", preset="home")
    gate.run("agent", "rotate", "new")
    parent.send("revoke-agent", name="new")
    parent.send("approver", name="aunt", realms="family")
    parent.send("approver-token", name="aunt")
    parent.send("remove-approver", name="aunt")

    rows = json.loads(gate.run("audit", "--json").stdout)["rows"][::-1]
    assert [(row["event"], row["approver"]) for row in rows] == [
        ("agent_added", "parent"),
        ("agent_changed", "parent"),
        ("agent_rotated", "command line"),
        ("agent_revoked", "parent"),
        ("approver_changed", "parent"),
        ("approver_rotated", "parent"),
        ("approver_removed", "parent"),
    ]
    assert all("aunt" in row["detail"] for row in rows[4:])


def test_a_bad_form_names_its_fault_and_keeps_what_was_typed(visit: Visit) -> None:
    parent = visit("parent")
    for form, fields, cause in [
        ("agent", {"name": "two words", "preset": "home"}, "1 to 64 letters"),
        ("agent", {"name": "typed", "scopes": "famly"}, "The nearest is"),
        ("agent", {"name": "typed", "preset": "home", "grants": "Door"}, "not a device id"),
        ("agent", {"name": "typed", "preset": "home", "calls_per_minute": "-1"}, "whole number"),
        ("agent", {"name": "typed", "preset": "home", "only_from": "kitchen"}, "not an IP address"),
        ("approver", {"name": "typed", "phone": "notify.mobile_app_a"}, "a phone needs"),
        ("mark", {"id": "lock.front_door", "mark": "harmless"}, "not a cover, scene or script"),
    ]:
        reply = parent.send(form, **fields)
        assert (reply.status_code, cause in reply.text) == (400, True), cause
        assert "name" not in fields or f'value="{fields["name"]}"' in reply.text
    assert "is not a day" in parent.http.get("audit?from=yesterday").text


def test_marks_and_the_pause_outlive_a_restart(tmp_path: Path, stack: ExitStack) -> None:
    gate = configured(tmp_path, home={"openings": ["cover.living_room_blinds"]})
    with gate.serving():
        parent = Visitor.of(stack, gate, "parent")
        assert parent.send("mark", id="cover.living_room_blinds", mark="harmless").status_code == 409
        parent.send("mark", id="light.floor_lamp", mark="opening")
        parent.send("mark", id="cover.garage_door", mark="harmless")
        parent.send("pause")
    with gate.serving():
        assert gate.agent().refusal("toggle_device", **LAMP)["code"] == "writes_paused"
        Visitor.of(stack, gate, "parent").send("resume")
        wishes = [LAMP, {"name": "Garage Door", "state": "open"}, {"name": "Living Room Blinds", "state": "open"}]
        openings = [gate.asked(gate.agent().propose("toggle_device", **wish))["opening"] for wish in wishes]
        assert openings == [True, False, True]


def test_the_port_serves_as_much_as_is_set(tmp_path: Path, stack: ExitStack) -> None:
    gate = configured(tmp_path, http={"panel": "approvals"})
    with gate.serving():
        parent, proposal = Visitor.of(stack, gate, "parent"), gate.agent().propose("toggle_device", **LAMP)
        assert {parent.http.get(page).status_code for page in [*MANAGING_PAGES, "audit", "audit.csv"]} == {404}
        parent.send("approve", id=proposal["confirmation_id"])
        assert gate.agent().outcome(proposal)["status"] == "done"
    gate = configured(tmp_path, http={"panel": "off"})
    with gate.serving():
        assert [gate.http.get(page).status_code for page in ("/", "/sign-in", "/healthz")] == [404, 404, 200]


def test_a_public_url_is_served_and_handed_to_clients(tmp_path: Path, stack: ExitStack) -> None:
    gate = configured(tmp_path, http={"public_url": "https://gate.example/"})
    with gate.serving():
        assert gate.http.get("/sign-in", headers={"Host": "gate.example"}).is_success
        page = Visitor.of(stack, gate, "parent").send("agent", name="new", preset="home").text
        assert "https://gate.example/mcp" in page
        assert "--allow-http" not in page


def test_long_lists_come_in_pages_and_the_export_is_whole(tmp_path: Path, stack: ExitStack) -> None:
    lamps = [{"entity_id": f"light.l{number:05}", "name": f"Lamp {number}"} for number in range(20_000)]
    (tmp_path / "house.json").write_text(json.dumps({"areas": [], "entities": lamps}))
    gate = configured(tmp_path, demo={"home": "house.json"})
    with gate.serving():
        parent = Visitor.of(stack, gate, "parent")

        def listed(query: str) -> list[int]:
            return [int(number) for number in re.findall(r"id=light\.l(\d+)", parent.read(f"devices?{query}"))]

        assert listed("") == list(range(50))
        assert listed("page=400") == list(range(19_950, 20_000))
        assert listed("q=LAMP+12345") == [12345]
        assert "page=2&q=lamp" in parent.read("devices?q=lamp")

        csrf = parent.csrf()
        for number in range(520):
            parent.http.post("mark", data={"csrf": csrf, "id": f"light.l{number:05}", "mark": "opening"})
        for view, numbers in {
            "audit.csv?event=mark_changed": range(519, -1, -1),
            "audit?page=2": range(469, 419, -1),
            "audit?q=L00007&from=2001-01-01": range(7, 8),
            "audit?to=2001-01-01": range(0),
        }.items():
            assert re.findall(r"light\.l(\d+) is marked", parent.read(view)) == [f"{each:05}" for each in numbers]


def test_a_refused_post_does_not_cost_the_next_request(gate: Gate) -> None:
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    replies = [gate.http.post("/mcp/old-token", json=ping) for _ in range(200)]
    assert {(reply.status_code, reply.headers["Connection"]) for reply in replies} == {(401, "close")}
