"""The panel behind Home Assistant's own ingress view, and what the LAN port serves beside it."""

import httpx2
import pytest

from harness import House, Json, eventually
from harness.sdks import PythonAgent, Route
from panel import Panel, token_on
from supervised import ADDON, CORE, LAN, NEIGHBOUR, PATIENCE, Addon, Assist, client, ping

LAMP = "light.ceiling_lights"
TURN_ON = {"name": "Ceiling Lights", "state": "on"}


def test_an_agent_on_sse_makes_a_confirmed_write(addon: Addon, owner: Panel, house: House) -> None:
    house.arrange("light.turn_off", LAMP, "off")
    settings = owner.add_agent("laptop")
    assert f"{LAN}/mcp" in settings
    route = Route("sse", "2024-11-05", LAN, {"Authorization": f"Bearer {token_on(settings)}"}, [], {})
    with PythonAgent.connect(route) as agent:
        proposal = agent.propose("toggle_device", **TURN_ON)
        assert house.state(LAMP) == "off"
        owner.approve(proposal)
        assert agent.outcome(proposal)["status"] == "done"
    assert house.state(LAMP) == "on"


def test_a_user_who_is_no_administrator_approves_for_assist(
    addon: Addon, owner: Panel, assist: Assist, house: House
) -> None:
    house.arrange("light.turn_off", LAMP, "off")
    assist.connect()
    with house.user("system-users") as token:
        member = Panel.through_ingress(addon, house, token)
        assert "You have no role here" in member.open("")
        eventually(lambda: member.user in owner.open("set-up"), seconds=PATIENCE)
        owner.make_approver(member.user)
        proposal = assist.call("toggle_device", **TURN_ON)
        assert house.state(LAMP) == "off"
        csrf = member.form("", "approve")["csrf"]
        assert member.http.get("agents").status_code == 403
        assert member.send("rotate-agent", {"csrf": csrf, "name": "assist"}).status_code == 403
        member.approve(proposal)
        eventually(lambda: house.state(LAMP), "on")


def test_only_the_supervisor_is_believed_about_who_is_there(addon: Addon, owner: Panel) -> None:
    claim = {"X-Remote-User-Id": owner.user, "X-Forwarded-For": "172.30.32.2"}
    for source in (NEIGHBOUR, CORE):
        with client(source, headers=claim) as http:
            assert http.get(f"http://{ADDON}:8099/agents").status_code == 403
            assert http.get(f"http://{ADDON}:8766/agents").status_code == 404
    assert addon.lan.get("/agents", headers=claim).status_code == 404
    assert addon.lan.get("/").status_code == 404
    nobody = {"ingress_session": addon.ask("POST", "/ingress/session", {})["session"]}
    stranger = Panel(str(owner.http.base_url), nobody)
    assert stranger.http.get("agents", headers={"X-Remote-User-Id": owner.user}).status_code == 403


def test_any_name_of_home_assistant_will_do_but_no_other_site(owner: Panel) -> None:
    def pause(**headers: str) -> int:
        owner.http.follow_redirects = False
        return owner.send("pause", form, **headers).status_code

    form = owner.form("", "pause")
    assert pause(Host="home.example.org", Origin="https://home.example.org") == 303
    assert pause(Origin="https://proxy.example.org", **{"Sec-Fetch-Site": "same-origin"}) == 303
    assert pause(Origin="https://other.example.org") == 403
    assert pause(Origin="https://other.example.org", **{"Sec-Fetch-Site": "same-site"}) == 403


def test_the_pending_list_streams_through_ingress(addon: Addon, owner: Panel) -> None:
    agent = addon.agent(addon.new_token())
    with owner.http.stream("GET", "live") as stream:
        proposal = agent.propose("toggle_device", **TURN_ON)
        assert any(proposal["confirmation_id"] in line for line in stream.iter_lines())


def test_the_owner_changes_and_rotates_assist_in_the_panel(addon: Addon, owner: Panel, assist: Assist) -> None:
    assist.connect()
    url, page = addon.offered_url(), "agent?name=assist"
    owner.submit(page, "agent", devices=LAMP)
    assert assist.call("list_devices")["total"] == 1
    assert (addon.offered_url(), ping(url), ping(url, NEIGHBOUR)) == (url, 200, 401)

    token = token_on(owner.submit(page, "rotate-agent"))
    eventually(lambda: addon.offered_url().endswith(token))
    eventually(assist.reads_the_house, seconds=PATIENCE)
    assert ping(addon.offered_url(), NEIGHBOUR) == 401

    owner.submit(page, "agent", only_from="")
    addon.start()
    eventually(assist.reads_the_house, seconds=PATIENCE)
    assert ping(addon.offered_url(), NEIGHBOUR) == 200


def test_an_exposed_lock_is_flagged(addon: Addon, owner: Panel) -> None:
    assert "lock.front_door" in owner.open("set-up")
    checks = addon.run("doctor", "--probe")["checks"]
    assert any("lock.front_door" in check["detail"] for check in checks if check["status"] == "warning"), checks


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"network": {"8765/tcp": 9000}}, "http://rig-pi.local:9000/mcp"),
        ({"network": {"8765/tcp": None}}, "http://local-hearthgate:8765/mcp"),
        ({"options": {"public_url": "127.0.0.1:8765"}}, "http://127.0.0.1:8765/mcp"),
    ],
)
def test_client_settings_hold_an_address_that_works(installed: Addon, house: House, settings: Json, shown: str) -> None:
    installed.configure(**settings)
    installed.start()
    page = Panel.through_ingress(installed, house, house.token).add_agent("laptop")
    assert shown in page
    request = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert httpx2.post(shown, json=request, headers={"Authorization": f"Bearer {token_on(page)}"}).is_success


def test_the_approval_page_needs_no_home_assistant(addon: Addon, owner: Panel) -> None:
    token = owner.approver_token("Owner")
    addon.configure(options={"approval_page": True})
    addon.ask("PUT", "/rig/proxy", {"broken": True})
    try:
        addon.start()
        page = Panel(LAN)
        assert "Waiting for you" not in page.open("")
        assert "Waiting for you" in page.submit("sign-in", "sign-in", token=token)
        assert page.http.get("agents").status_code == 404
    finally:
        addon.ask("PUT", "/rig/proxy", {"broken": False})
