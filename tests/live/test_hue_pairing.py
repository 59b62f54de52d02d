"""Pairing with the fake Hue bridge, and what becomes of its key."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Gate, eventually
from harness.hue import FakeBridge, fake_bridge, hue, rig_script, without_home_assistant


@pytest.fixture
def bridge() -> Iterator[FakeBridge]:
    with fake_bridge() as bridge:
        yield bridge


@pytest.fixture
def gate(tmp_path: Path) -> Gate:
    return without_home_assistant(tmp_path)


def trouble(gate: Gate) -> str:
    return str(hue(gate, "list")["bridges"][0].get("trouble"))


def test_aiohue_takes_the_fake_for_a_bridge(bridge: FakeBridge) -> None:
    with rig_script("hue_check.py", bridge.address) as check:
        assert check.wait(90) == 0


def test_pairing_waits_for_the_button_and_needs_no_restart(gate: Gate, bridge: FakeBridge) -> None:
    with gate.serving(), ThreadPoolExecutor() as pool:
        early = gate.run("hue", "pair", bridge.address, "--wait", "0")
        assert (early.returncode, "button has not been pressed" in early.stdout) == (1, True)
        assert hue(gate, "list") == {"bridges": []}

        pairing = pool.submit(hue, gate, "pair", bridge.address)
        eventually(lambda: bridge.look("seen")["before the button"] >= 2)
        bridge.do("press")
        paired = pairing.result()
        assert (paired["connected"], paired["fingerprint"]) == (True, bridge.look("fingerprint"))
        assert gate.agent().device("Globe")["state"] == "off"
        assert hue(gate, "list") == {"bridges": [paired]}

        (key,) = bridge.look("keys")
        audit = gate.run("audit").stdout
        assert key not in json.dumps(paired) + audit
        assert not [file for file in gate.folder.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]

        hue(gate, "remove", bridge.address)
        assert gate.agent().refusal("get_device_status", name="Globe")["code"] == "not_found"
        assert not gate.agent().stale()
    rows = [row for row in json.loads(gate.run("audit").stdout)["rows"] if row["event"].startswith("bridge")]
    assert [row["event"] for row in rows] == ["bridge_removed", "bridge_paired"]
    assert all(bridge.look("id") in row["detail"] for row in rows)
    assert hue(gate, "list") == {"bridges": []}


def test_a_pairing_made_with_no_server_is_there_at_the_next_start(gate: Gate, bridge: FakeBridge) -> None:
    bridge.pair(gate)
    assert json.loads(gate.run("call", "--agent", "family", "get_device_status", '{"name": "Globe"}').stdout)["devices"]
    checks = {check["check"]: check["status"] for check in json.loads(gate.run("doctor", "--probe").stdout)["checks"]}
    assert {check: status for check, status in checks.items() if "Hue" in check} == {"Hue bridge 1": "ok"}
    assert "sources" not in checks
    with gate.serving():
        gate.wait_until_live()
        assert gate.write("toggle_device", name="Globe", state="on")["status"] == "done"


def test_a_wrong_address_is_refused_with_its_cause(gate: Gate) -> None:
    with fake_bridge() as gone:
        pass
    with gate.serving():
        for arguments, status, cause in [
            (["pair", f"{gone.address}/api"], 2, "is not a bridge's address"),
            (["pair", gone.address], 1, "cannot be reached"),
            (["remove", "1"], 2, "No paired bridge"),
        ]:
            ran = gate.run("hue", *arguments)
            assert (ran.returncode, cause in ran.stdout) == (status, True), ran


def test_another_certificate_never_gets_the_key(gate: Gate, bridge: FakeBridge) -> None:
    with gate.serving():
        bridge.pair(gate)
        bridge.do("new_certificate")
        receipt = gate.write("toggle_device", name="Globe", state="on")
        assert (receipt["status"], receipt["results"][0]["sent"]) == ("failed", False)

        bridge.do("hang_up")
        eventually(lambda: "another certificate" in trouble(gate))
        assert "pair it again" in trouble(gate)
        assert "another certificate" in gate.run("doctor", "--probe").stdout
        assert gate.agent().refusal("toggle_device", name="Globe", state="on")["code"] == "source_unavailable"
        assert not bridge.look("seen").get(f"key to {bridge.look('fingerprint')}")

        assert bridge.pair(gate)["number"] == 1
        assert gate.write("toggle_device", name="Globe", state="on")["status"] == "done"
        assert len(bridge.look("puts")) == 1


def test_a_key_that_the_bridge_has_dropped_is_reported(gate: Gate, bridge: FakeBridge) -> None:
    with gate.serving():
        bridge.pair(gate)
        bridge.do("forget_keys")
        assert gate.write("toggle_device", name="Globe", state="on")["status"] == "failed"
        bridge.do("hang_up")
        eventually(lambda: trouble(gate), "It no longer accepts Hearthgate's key. Its owner should pair it again.")


def test_one_bridge_s_outage_leaves_another_in_use(gate: Gate, bridge: FakeBridge) -> None:
    with gate.serving():
        bridge.pair(gate)
        (globe,) = gate.agent().find(name="Globe")
        with fake_bridge(extra_rooms=1) as second:
            assert second.pair(gate)["number"] == 2
        eventually(lambda: gate.agent().call("get_device_status", name="Bulb 0-0")["stale"])
        assert gate.write("toggle_device", name=globe, state="on")["status"] == "done"
