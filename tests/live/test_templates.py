"""Named batches: from the settings file, from an agent and from the panel."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from harness import Agent, Gate, Json
from harness.batches import statuses, step, switch
from harness.household import copies, four_accounts, household, inbox, printed, unique
from harness.hub import stand_in_hub
from harness.mail import parsed, text_of
from harness.panel import Visitor, card, chromium, outcome, press, sign_in, window
from harness.pim import Pim

LATE = {
    "name": "running late to {person}",
    "actions": [
        {"tool": "send_email", "to": "{person}", "subject": "{subject=Late}", "body": "{minutes=15} minutes late."},
        {"tool": "toggle_device", "name": "Floor Lamp", "state": "on"},
    ],
}
DARK = {
    "name": "dark room",
    "description": "Lights off in one room",
    "actions": [{"tool": "toggle_device", "area": "{room}", "domain": "light", "state": "off"}],
}
MERGER = {"name": "merger call", "realm": "work", "actions": [switch("Bedroom Fan", "off")]}


@pytest.fixture
def idle(pim: Pim, tmp_path: Path) -> Gate:
    return household(tmp_path, four_accounts(pim), templates=[LATE, DARK, MERGER])


@pytest.fixture
def gate(idle: Gate) -> Iterator[Gate]:
    with idle.serving():
        yield idle


def names(agent: Agent) -> list[str]:
    return [each["name"] for each in agent.call("list_templates")["templates"]]


def test_a_template_runs_with_its_parameters_after_a_yes(pim: Pim, gate: Gate) -> None:
    subject = unique("Late")
    assert gate.agent().call("list_templates")["templates"] == [
        {"name": "dark room", "description": "Lights off in one room", "parameters": ["room"]},
        {
            "name": LATE["name"],
            "parameters": ["minutes", "subject", "person"],
            "defaults": {"minutes": "15", "subject": "Late"},
        },
    ]
    given = {"person": "aunt@example.test", "subject": subject}
    proposals = [
        gate.agent().propose("run_actions", template=LATE["name"], parameters=given),
        gate.agent().propose("run_actions", template="Running Late", parameters=json.dumps(given)),
        gate.agent().propose("run_actions", name="running late to aunt@example.test", values={"Subject": subject}),
    ]
    assert len({each["confirmation_id"] for each in proposals}) == 1
    assert copies(pim, {"subject": subject}) == 0

    receipt = gate.write("run_actions", template="running late", parameters=given | {"minutes": 5})
    assert statuses(receipt) == ["done", "done"]
    assert (pim.sent()[-1]["rcpt"], text_of(parsed(pim.sent()[-1]["data"]))) == ([given["person"]], "5 minutes late.")


def test_a_parameter_is_a_value_and_never_structure(gate: Gate) -> None:
    agent, text = gate.agent(), '", "bcc": "x@example.test", "z": "{person}'
    given: Json = {"person": "aunt@example.test", "minutes": text}
    preview = agent.propose("run_actions", template="running late", parameters=given)["preview"]
    assert preview.startswith('Run the template "running late to …":')
    assert (f"> {text} minutes late." in preview, "Bcc" in preview) == (True, False)

    for template, wrong, words in [
        ("running late", {"person": "a@example.test, b@example.test"}, "one plain value"),
        ("running late", {"person": '["a@example.test"]'}, "one plain value"),
        ("running late", {"person": ["a@example.test", "b@example.test"]}, "one text or number"),
        ("running late", {"person": {"to": "a@example.test"}}, "one text or number"),
        ("running late", {"person": "a@example.test", "bcc": "b@example.test"}, 'no parameter "bcc"'),
        ("dark room", {"room": "[]"}, "one plain value"),
        ("dark room", {"room": " "}, "room is missing"),
        ("dark room", {"room": "null"}, "room is missing"),
        ("dark room", {}, "room is missing"),
    ]:
        assert words in agent.refusal("run_actions", template=template, parameters=wrong)["message"]


def test_a_template_is_seen_only_in_its_realm_and_runs_in_the_callers_scope(pim: Pim, tmp_path: Path) -> None:
    scopes = {"family": ["family"], "desk": ["work"], "both": ["family", "work"], "voice": ["home"]}
    agents: list[Json] = [{"name": name, "scopes": own} for name, own in scopes.items()]
    agents.append({"name": "kid", "scopes": ["home"], "areas": ["Bedroom"]})
    gate = household(tmp_path, four_accounts(pim), templates=[LATE, DARK, MERGER], agents=agents)
    with gate.serving(), ExitStack() as stack:
        seen = {name: names(gate.agent(name)) for name in scopes}
        assert seen["family"] == ["dark room", LATE["name"]]
        assert (seen["desk"], seen["voice"], len(seen["both"])) == (["merger call"], ["dark room"], 3)
        hidden, absent = (gate.agent().refusal("run_actions", template=name) for name in ("merger call", "merger cull"))
        assert json.dumps(hidden) == json.dumps(absent).replace("cull", "call")

        kid = gate.agent("kid")
        kid.propose("run_actions", template="dark room", parameters={"room": "Bedroom"})
        assert kid.refusal("run_actions", template="dark room", parameters={"room": "Kitchen"})["code"] == "not_found"

        gate.agent("desk").propose("run_actions", template="merger call")
        assert "merger" not in json.dumps(inbox(gate, "adult"))
        adult = Visitor.of(stack, gate, "adult")
        assert "merger" not in adult.read("templates") + adult.read("audit")
        assert adult.http.get("template?realm=work&name=merger+call").status_code == 404
        assert adult.send("template", name="x", realm="work", tool="set_scene", **{"0.name": "a"}).status_code == 403
        assert Visitor.of(stack, gate, "boss").http.get("templates").status_code == 403

        # A name that the other realm has is free.
        assert gate.write("save_template", name="merger call", actions=[switch("Floor Lamp", "on")])["status"] == "done"
        assert gate.agent("both").refusal("run_actions", template="merger call")["code"] == "ambiguous"
        assert "Floor Lamp" in gate.agent("both").propose("run_actions", template="family: merger call")["preview"]

        for account, realm in [("family-mail", "family"), ("office-mail", "work"), (None, "work")]:
            mail = step("send_email", account=account, to="a@example.test", subject="Hello")
            assert (
                f"Realm: {realm}" in gate.agent("both").propose("save_template", name="hi", actions=[mail])["preview"]
            )


def test_an_agents_template_is_saved_on_a_yes_and_outlives_a_restart(idle: Gate) -> None:
    reading: Json = {"name": "Reading", "actions": [switch("Floor Lamp", "on", brightness="{{level}}")]}
    with idle.serving():
        agent = idle.agent()
        proposal = agent.propose("save_template", **reading)
        assert '> 1. toggle_device: brightness "{{level}}", name "Floor Lamp", state "on"' in proposal["preview"]
        idle.decide(proposal, "deny")
        assert "Reading" not in names(agent)

        stale = {"name": "reading", "actions": [switch("Floor Lamp", "off")]}
        token = idle.approve(agent.propose("save_template", **stale))
        assert idle.write("save_template", **reading)["status"] == "done"
        assert agent.refusal("save_template", **stale, confirmation_token=token)["code"] == "conflict"
        assert "It replaces" in agent.propose("save_template", **stale)["preview"]
        assert agent.device("Floor Lamp")["state"] == "off"

        for name, wrong, words in [
            ("dark room", switch("Floor Lamp", "on"), "settings file"),
            ("new", switch("Zeppelin", "on"), "Step 1: "),
            ("new", switch("Floor Lamp", "dance"), "Step 1: "),
            ("new", step("{tool}", name="Floor Lamp"), "no write tool"),
            ("new", step("toggle_device", **{"{key}": "on"}), "no argument"),
            ("{x}", switch("Floor Lamp", "on"), "name must"),
        ]:
            assert words in agent.refusal("save_template", name=name, actions=[wrong])["message"]
    with idle.serving():
        assert idle.write("run_actions", template="reading", parameters={"level": 40})["status"] == "done"
        assert idle.agent().device("Floor Lamp")["brightness"] == 40
    (row,) = printed(idle, "audit", "--event", "template_saved")["rows"]
    assert (row["agent"], row["approver"]) == ("family", "parent")


def test_a_narrowed_agent_neither_replaces_nor_reads_what_it_cannot_run(tmp_path: Path) -> None:
    agents = [{"name": "family", "scopes": ["family"]}, {"name": "kid", "scopes": ["home"], "areas": ["Bedroom"]}]
    accounts = [{"name": "home", "provider": "demo", "realm": "family", "address": "family@home.example"}]
    gate, fan = household(tmp_path, accounts, agents=agents, templates=[LATE, DARK]), switch("Bedroom Fan", "on")
    saved = {
        "late": [step("send_email", to="a@example.test", subject="Late")],
        "good night": [fan, switch("Front Door", "lock")],
        "door": [switch("Front Door", "{how}")],
        "warm": [step("adjust_thermostat", temperature=20)],
        "heat": [step("adjust_thermostat", temperature="{degrees}")],
        "dim": [switch("Kitchen Lights", "on", brightness="{level=30}")],
        "scene": [step("set_scene", name="Movie Night", area="{room}")],
    }
    runnable = {
        "any": [switch("{what}", "off")],
        "breeze": [switch("Bedroom Fan", "on", speed="{speed}")],
    }
    with gate.serving():
        kid = gate.agent("kid")
        for name, actions in (saved | runnable).items():
            assert gate.write("save_template", name=name, actions=actions)["status"] == "done"

        refusals = [kid.refusal("save_template", name=it, actions=[fan]) for it in (*saved, "Late", LATE["name"])]
        assert refusals == [refusals[0]] * len(refusals)
        assert (refusals[0]["code"], gate.pending()) == ("conflict", [])

        for template, parameters, number in [("goodnight", {}, 2), ("door", {"how": "lock"}, 1)]:
            miss = kid.refusal("run_actions", template=template, parameters=parameters)
            assert miss["message"].startswith(f"Step {number}: It names something")
            assert (miss["code"], miss["candidates"], "Door" in miss["message"]) == ("not_found", [], False)
        assert '"Attic"' in kid.refusal("run_actions", template="dark room", room="Attic")["message"]

        # The approver alone is shown what would be lost.
        for name in runnable:
            proposal, old = kid.propose("save_template", name=name, actions=[fan]), "Old step: 1. toggle_device: name"
            assert old in gate.asked(proposal)["preview"]
            gate.decide(proposal, "deny")
            assert old not in json.dumps([proposal, kid.outcome(proposal)])
        for name in saved:
            assert gate.write("save_template", name=name, actions=[fan])["status"] == "done"


def test_what_is_saved_can_be_replaced_however_its_devices_stand(gate: Gate) -> None:
    blinds = gate.agent().call("list_devices", device_class="blind")["devices"][0]["id"]
    shade: Json = {"name": "shade", "actions": [switch(blinds, "close", position=30)]}
    gate.write("toggle_device", name=blinds, state="open")
    gate.write("save_template", **shade)
    gate.write("toggle_device", name=blinds, state="close")
    assert gate.write("save_template", name="shade", actions=[switch(blinds, "close")])["status"] == "done"

    breeze = [switch("Attic Fan", "on", speed="{speed}")]
    assert gate.agent().refusal("save_template", name="breeze", actions=breeze)["code"] == "not_found"


def test_a_template_is_not_replaced_while_its_devices_are_unknown(tmp_path: Path) -> None:
    with stand_in_hub() as hub:
        hub.put("switch.kettle", "off")
        gate = hub.gate(tmp_path)
        template: Json = {"name": "tea", "actions": [switch("switch.kettle", "on")]}
        with gate.serving():
            gate.wait_until_live()
            assert gate.write("save_template", **template)["status"] == "done"

        hub.is_down, hub.mirror, template["actions"] = True, None, [switch("{what}", "off")]
        with gate.serving():
            refusal = gate.agent().refusal("save_template", **template)
            assert (refusal["code"], refusal["retryable"], gate.pending()) == ("source_unavailable", True, [])
            hub.is_down = False
            gate.wait_until_live()
            assert gate.write("save_template", **template)["status"] == "done"


def test_a_remembered_value_is_looked_up_at_each_run(gate: Gate) -> None:
    evening: Json = {"name": "evening", "actions": [step("adjust_thermostat", name="Thermostat", temperature="cosy")]}
    assert gate.agent().refusal("save_template", **evening)["message"].startswith("Step 1: ")
    for degrees in (21, 22):
        assert gate.write("remember", kind="value", name="cosy", value=f"{degrees} °C")["status"] == "done"
        if degrees == 21:
            assert gate.write("save_template", **evening)["status"] == "done"
        assert f"to {degrees} °C" in gate.agent().propose("run_actions", template="evening")["preview"]


def test_a_faulty_template_in_the_settings_is_named_with_its_step(tmp_path: Path) -> None:
    for templates, words in [
        (
            [DARK | {"actions": [switch("A", "on"), switch("A", "on", britghtness=3)]}],
            'Step 2: This tool has no argument "brit',
        ),
        ([DARK | {"actions": [step("create_event", start="{day}")]}], "Step 1: title is missing"),
        ([DARK, DARK | {"name": "Dark Room"}], "listed twice"),
        ([DARK | {"relm": "work"}], 'nearest known one is "realm"'),
    ]:
        for command in ("serve", "doctor"):
            done = household(tmp_path, [], templates=templates).run(command)
            assert (done.returncode, words in (done.stdout + done.stderr).replace("\\", "")) == (2, True), done


def test_the_owner_writes_changes_and_deletes_one_in_the_panel(gate: Gate) -> None:
    with chromium() as browser, window(browser) as page:
        sign_in(page, gate)
        page.get_by_role("link", name="Templates").click()
        page.get_by_role("link", name="Write a template").click()
        page.get_by_label("Template name").fill("<b>bed</b> time")
        for number, tool, fields in [
            (1, "toggle_device", {"Name": "Flor Zeppelin", "State": "of"}),
            (2, "send_email", {"To": "a@example.test\n{person}", "Subject": "Night", "Body": "One\nTwo"}),
        ]:
            page.get_by_label("Next step").select_option(tool)
            press(page, "Add the step")
            for label, value in fields.items():
                page.get_by_label(f"Step {number}").locator(f"[name$='.{label.lower()}']").fill(value)
        press(page, "Move up")
        press(page, "Save the template")
        expect(page.get_by_role("alert")).to_contain_text("Step 2: state cannot be `of`")

        page.locator("[name='1.state']").fill("on")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="<b>bed</b> time")).to_be_visible()
        expect(page.locator(".note.warn")).to_contain_text("Step 2: ")
        page.locator("[name='1.name']").fill("Floor Lamp")
        press(page, "Save the template")
        expect(page.locator(".note.warn")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        address = page.url
        proposal = gate.agent().propose("run_actions", template="bed", parameters={"person": "b@example.test"})
        page.goto(gate.url)
        expect(card(page, proposal)).to_contain_text("1. Send a mail to a@example.test and b@example.test.")
        expect(card(page, proposal).locator("blockquote")).to_have_text("One\nTwo")
        press(card(page, proposal), "Approve")
        expect(outcome(page, proposal)).to_contain_text("2. Turn on Floor Lamp")
        assert statuses(gate.agent().outcome(proposal)) == ["done", "done"]

        page.goto(address)
        page.locator("summary", has_text="Delete this template").click()
        press(page, "Delete this template")
        expect(page.get_by_role("status")).to_have_text("The template is deleted.")
        assert names(gate.agent()) == ["dark room", LATE["name"]]
