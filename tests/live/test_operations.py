"""Metrics, diagnostics and the log."""

import json
import re
import resource
import secrets
from contextlib import ExitStack
from pathlib import Path

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness import Gate, Json, eventually
from harness.household import four_accounts, household, letter, printed
from harness.panel import Visitor
from harness.pim import PASSWORDS, Pim

TOKEN = secrets.token_hex(24)


def watched(tmp_path: Path, accounts: list[Json]) -> Gate:
    gate = household(tmp_path, accounts, http={"metrics_token_env": "METRICS_TOKEN"})
    gate.env["METRICS_TOKEN"] = TOKEN
    return gate


def scrape(gate: Gate) -> dict[tuple[str, ...], float]:
    page = gate.http.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).raise_for_status().text
    families = text_string_to_metric_families(page)  # type: ignore[no-untyped-call]
    samples = [sample for family in families for sample in family.samples]
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def test_metrics_count_calls_and_writes_in_a_form_that_prometheus_reads(tmp_path: Path) -> None:
    gate = watched(tmp_path, [])
    with gate.serving():
        gate.agent().call("list_devices")
        gate.agent().refusal("get_device_status", name="no such thing at all")
        gate.write("toggle_device", name="Kitchen Lights", state="on")
        gate.agent().propose("toggle_device", name="Kitchen Lights", state="off")
        seen = scrape(gate)
    assert seen["hearthgate_tool_calls_total", "list_devices", "ok"] == 1
    assert seen["hearthgate_tool_calls_total", "get_device_status", "not_found"] == 1
    assert seen["hearthgate_tool_seconds_count", "list_devices"] == 1
    assert [seen["hearthgate_audit_events_total", event] for event in ("proposed", "approved", "done")] == [2, 1, 1]
    assert seen["hearthgate_writes_waiting",] == 1
    assert seen["process_resident_memory_bytes",] > 1 << 20


def test_the_metrics_token_opens_metrics_and_nothing_else(tmp_path: Path) -> None:
    gate = watched(tmp_path, [])
    with gate.serving():
        for headers in ({}, gate.bearer("family"), gate.bearer("parent")):
            assert gate.http.get("/metrics", headers=headers).status_code == 401
        own = {"Authorization": f"Bearer {TOKEN}"}
        assert gate.http.get("/api/confirmations", headers=own).status_code == 401
        assert gate.http.post("/mcp", headers=own, json={}).status_code == 401
    gate.env["METRICS_TOKEN"] = gate.tokens["parent"]
    assert "has the same token" in gate.run("serve").stderr
    gate = household(tmp_path, [])
    with gate.serving():
        assert gate.http.get("/metrics", headers=own).status_code == 404


@pytest.mark.parametrize(
    ("agent", "account", "logged"),
    [("family", "family-calendar", "account family-calendar"), ("desk", "office-calendar", "a work account (caldav)")],
)
def test_an_outage_is_logged_once_and_so_is_its_end(
    tmp_path: Path, pim: Pim, agent: str, account: str, logged: str
) -> None:
    gate = watched(tmp_path, four_accounts(pim))
    with gate.serving():
        with pim.stopped("radicale"):
            for _ in range(2):
                gate.agent(agent).refusal("list_events")
            assert scrape(gate)["hearthgate_account_up", account, "caldav"] == 0
        for _ in range(2):
            gate.agent(agent).call("list_events")
        assert scrape(gate)["hearthgate_account_up", account, "caldav"] == 1
    assert [gate.log().count(f"{logged} {news}") for news in ("cannot be reached", "is back")] == [1, 1]
    assert "office" not in gate.log()


def test_a_failing_disk_and_its_return_show_in_metrics_and_the_panel(tmp_path: Path) -> None:
    gate = watched(tmp_path, [])
    with gate.serving(), ExitStack() as stack:
        pid, owner = gate.process.pid, Visitor.of(stack, gate, "parent")
        usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (8192, usual[1]))
        assert gate.agent().refusal("toggle_device", name="Floor Lamp", state="on")["code"] == "storage_failed"
        assert scrape(gate)["hearthgate_storage_up",] == 0
        resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
        gate.write("toggle_device", name="Floor Lamp", state="on")
        assert scrape(gate)["hearthgate_storage_up",] == 1
        eventually(lambda: bool(re.search("could not keep its records[^<]*<small>just now", owner.read("./"))))


def test_diagnostics_tell_what_happened_and_hold_nothing_of_the_household(tmp_path: Path, pim: Pim) -> None:
    accounts = four_accounts(pim)
    accounts[1]["url"] = accounts[1]["url"].replace("localhost", "127.0.0.1") + "nowhere/"
    gate, mail = watched(tmp_path, accounts), letter()
    with gate.serving(), ExitStack() as stack:
        devices = gate.agent().call("list_devices")["devices"]
        gate.write("send_email", **mail)
        gate.run("call", "list_events", "--agent", "family")
        report = printed(gate, "diagnostics")
        assert json.loads(Visitor.of(stack, gate, "parent").read("diagnostics")).keys() == report.keys()
        assert Visitor.of(stack, gate, "boss").http.get("diagnostics").status_code == 403
    assert report["audit_events"]["done"] == 1
    assert report["accounts"][0]["state"] == "working"
    assert sum(report["devices"].values()) >= len(devices)
    private = [TOKEN, *gate.tokens.values(), *PASSWORDS.values(), mail["subject"], str(tmp_path)]
    private += ["example.test", "localhost", "127.0.0.1", "Amsterdam", "parent", "boss", "desk"]
    private += [account["name"] for account in accounts] + [device["id"] for device in devices]
    private += [device["area"] for device in devices if device.get("area")]
    assert [word for word in private if word in json.dumps(report)] == []
