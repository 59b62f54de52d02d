"""Roles under ingress, and the first run in a real Chromium, framed as Home Assistant frames it."""

from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, FrameLocator, expect

from harness import House, eventually
from harness.panel import card, chromium, outcome, press, token_in, window
from harness.phone import phone
from panel import Panel
from supervised import PATIENCE, Addon

LIGHT = "light.bed_light"
TURN_ON = {"name": "Bed Light", "state": "on"}


@contextmanager
def framed(browser: Browser, house: House, addon: Addon, user: str) -> Iterator[FrameLocator]:
    url, session = house.url + addon.info()["ingress_url"], addon.ask("POST", "/ingress/session", {"user_id": user})
    with window(browser) as page:
        page.context.add_cookies([{"name": "ingress_session", "value": session["session"], "url": url}])
        page.goto(f"{house.url}/api/no-such-page")  # any page with Home Assistant's origin
        page.set_content(f'<iframe src="{url}" width="340" height="700"></iframe>')
        yield page.frame_locator("iframe")


def test_from_the_first_run_to_a_yes(house: House, addon: Addon) -> None:
    house.arrange("light.turn_off", LIGHT, "off")
    eventually(lambda: "Home Assistant is connected" in addon.log(), seconds=PATIENCE)
    with (
        chromium() as browser,
        phone(house) as parent,
        framed(browser, house, addon, house.command("auth/current_user")["id"]) as managing,
        framed(browser, house, addon, parent.user) as deciding,
    ):
        expect(deciding.get_by_role("heading", name="You have no role here")).to_be_visible()
        expect(managing.get_by_role("heading", name="Choose who approves")).to_be_visible()
        row = managing.locator(f"form:has([value='{parent.user}'])")
        press(row, "Make approver")
        press(row, "Send a test")
        assert "This is a test" in parent.next()["message"]

        managing.get_by_role("link", name="Add an agent").click()
        managing.get_by_role("textbox", name="Name").fill("laptop")
        press(managing, "Add the agent")
        agent = addon.agent(token_in(managing.locator("details[open] pre").inner_text()))

        deciding.get_by_role("link", name="Hearthgate").click()
        expect(deciding.get_by_text("Nothing is waiting.")).to_be_visible()
        proposal = agent.propose("toggle_device", **TURN_ON)
        press(card(deciding, proposal), "Approve")

        expect(outcome(deciding, proposal)).to_contain_text("Done")
        assert house.state(LIGHT) == "on"


def test_an_administrator_manages_and_an_approver_decides(house: House, addon: Addon) -> None:
    agent = addon.agent(addon.new_token())
    manager = Panel.through_ingress(addon, house, house.token)
    with house.user("system-users") as token:
        person = Panel.through_ingress(addon, house, token)
        assert {person.http.get(page).status_code for page in ("live", "audit", "audit.csv", "agents")} == {403}
        manager.submit("approver", "approver", name="parent", ha_user=person.user, owner="on")
        proposal = agent.propose("toggle_device", **TURN_ON)
        answer = person.form("", "approve")
        as_manager = answer | manager.form("", "pause")

        assert "Bed Light" in person.open("audit.csv")
        assert "Bed Light" not in manager.open("") + manager.open("audit") + manager.open("audit.csv")
        assert "Only an approver" in manager.send("approve", as_manager).text
        assert "out of date" in person.send("approve", as_manager).text
        assert "Only an administrator" in person.send("agent", answer | {"name": "own", "preset": "home"}).text
        assert agent.status(proposal) == "pending"

        person.send("deny", answer)
        assert agent.status(proposal) == "denied"
