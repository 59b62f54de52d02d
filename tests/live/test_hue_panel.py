"""Pairing the fake Hue bridge in the panel."""

import json
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import expect

from harness.hue import fake_bridge, hue, without_home_assistant
from harness.panel import Visitor, chromium, press, sign_in, window


def test_an_owner_pairs_and_removes_a_bridge(tmp_path: Path) -> None:
    gate = without_home_assistant(tmp_path)
    with fake_bridge() as bridge, gate.serving(), chromium() as browser, window(browser) as page:
        sign_in(page, gate)
        page.get_by_role("link", name="Connections").click()
        page.get_by_role("link", name="Philips Hue").click()
        page.get_by_label("The bridge's address").fill('"><b>hue')
        press(page, "Pair")
        expect(page.get_by_role("alert")).to_contain_text('"><b>hue" is not a bridge\'s address')

        page.get_by_label("The bridge's address").fill(bridge.address)
        press(page, "Pair")
        expect(page.get_by_role("alert")).to_contain_text("button has not been pressed")
        bridge.do("press")
        press(page, "Pair")
        expect(page.get_by_text("Connected", exact=True)).to_be_visible()
        assert gate.agent().device("Globe")["state"] == "off"
        assert bridge.look("keys")[0] not in page.content()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

        page.locator("summary").click()
        press(page, "Remove this bridge")
        expect(page.get_by_role("status")).to_have_text("The bridge is removed.")
        assert gate.agent().find(name="Globe") == []
    rows = [row for row in json.loads(gate.run("audit").stdout)["rows"] if row["event"].startswith("bridge")]
    assert [(row["approver"], row["channel"]) for row in rows] == [("parent", "panel")] * 2


def test_nobody_else_can(tmp_path: Path) -> None:
    gate = without_home_assistant(tmp_path)
    with fake_bridge() as bridge, gate.serving(), ExitStack() as stack:
        paired = bridge.pair(gate)
        sitter, owner = (Visitor.of(stack, gate, name) for name in ("sitter", "parent"))
        assert sitter.http.get("hue").status_code == 403
        for action, fields in [("hue", {"address": bridge.address}), ("remove-hue", {"name": paired["id"]})]:
            assert sitter.send(action, **fields).status_code == 403
            assert owner.http.post(action, data=fields).status_code == 403  # no CSRF token
        assert hue(gate, "list") == {"bridges": [paired]}
        assert len(bridge.look("keys")) == 1
