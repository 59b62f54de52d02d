"""An add-on has no settings file, so its accounts come from the panel."""

from harness import House
from panel import Panel
from supervised import Addon


def test_an_administrator_adds_a_calendar_and_only_its_realm_reads_it(house: House, addon: Addon) -> None:
    family, desk = (addon.agent(addon.run("agent", "add", it, "--scope", it)["token"]) for it in ("family", "work"))
    manager = Panel.through_ingress(addon, house, house.token)
    assert family.refusal("list_events")["code"] == "not_found"

    form = {"name": "ours", "realm": "family", "entity": "calendar.calendar_1"}
    assert "It works" in manager.submit("add-account?provider=home_assistant", "add-account", **form)

    assert "Future Event" in [event["title"] for event in family.call("list_events")["events"]]
    assert desk.refusal("list_events")["code"] == "not_found"

    manager.submit("account?name=ours", "remove-account")
    assert family.refusal("list_events")["code"] == "not_found"
