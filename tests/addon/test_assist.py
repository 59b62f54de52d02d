"""Connecting Assist by discovery, through Home Assistant's own flow and MCP client."""

from harness import House, eventually
from harness.assist import KITCHEN, events, tool
from harness.phone import phone
from panel import Panel
from supervised import ADDON, LAN, NEIGHBOUR, PATIENCE, SLUG, Addon, Assist, ping


def test_the_five_minutes_end_with_a_spoken_yes(assist: Assist, owner: Panel, house: House) -> None:
    house.arrange("light.turn_off", "light.kitchen_lights", "off")
    assist.connect()
    assist.script(tool("toggle_device", name="Kitchen Lights", state="on"))
    with events(house, "rig_spoke") as spoken:
        house.call("rig.say", KITCHEN, text="turn on the kitchen lights")
        eventually(lambda: any(said["data"]["listening"] for said in spoken), seconds=PATIENCE)
        assert house.state("light.kitchen_lights") == "off"
        house.call("rig.say", KITCHEN, text="yes")
        eventually(lambda: spoken[-1]["data"]["text"], "Done.", seconds=PATIENCE)
    assert house.state("light.kitchen_lights") == "on"


def test_a_phone_is_asked_and_leads_to_the_panel(assist: Assist, owner: Panel, house: House) -> None:
    house.arrange("lock.lock", "lock.front_door", "locked")
    assist.connect()
    with phone(house) as theirs:
        eventually(lambda: theirs.notifier in owner.open("set-up"), seconds=PATIENCE)
        owner.make_approver(theirs.user, phone=f"notify.{theirs.notifier}")
        assist.call("toggle_device", name="Front Door", state="unlock")
        assert theirs.next()["data"]["url"] == f"/app/{SLUG}"
    assert house.state("lock.front_door") == "locked"


def test_one_click_connects_assist_for_good(assist: Assist, addon: Addon) -> None:
    assist.connect()
    eventually(assist.reads_the_house, seconds=PATIENCE)
    (agent,) = addon.run("agent", "list")["agents"]
    assert (agent["name"], agent["scopes"], agent["satellites"]) == ("assist", ["home"], ["all"])
    assert not agent["in_settings_file"]

    url = addon.offered_url()
    token = url.rsplit("/", 1)[1]
    assert not [file for file in addon.data.rglob("*") if file.is_file() and token.encode() in file.read_bytes()]
    addon.start()
    eventually(assist.reads_the_house, seconds=PATIENCE)
    assert (addon.offered_urls(), assist.offers()) == ([url], [])


def test_its_token_works_only_from_home_assistant(addon: Addon) -> None:
    url = addon.offered_url()
    token = url.rsplit("/", 1)[1]
    assert ping(url) == 200
    assert ping(url, NEIGHBOUR) == 401
    assert ping(f"http://{ADDON}:8765/mcp", NEIGHBOUR, token) == 403
    # Docker's proxy gives this client Home Assistant's address.
    assert ping(f"{LAN}/mcp/{token}") == 401
    eventually(lambda: [row["agent"] for row in addon.run("audit", "--event", "refused")["rows"]], ["assist"])


def test_home_assistant_follows_a_rotation(assist: Assist, addon: Addon) -> None:
    assist.connect()
    old = addon.offered_url()
    token = addon.run("agent", "rotate", "assist")["token"]
    eventually(lambda: addon.offered_url().endswith(token))
    assert ping(old) == 401
    eventually(assist.reads_the_house, seconds=PATIENCE)

    for _ in range(8):  # at each start, the new offer races the reload of the tools
        addon.act("stop")
        addon.run("agent", "rotate", "assist")
        addon.start()
        eventually(assist.reads_the_house, seconds=PATIENCE)
    eventually(lambda: (assist.entries(), assist.offers()), (["loaded"], []), seconds=PATIENCE)


def test_a_revoked_agent_stays_revoked_until_it_is_rotated(assist: Assist, addon: Addon) -> None:
    assist.connect()
    url = addon.offered_url()
    addon.run("agent", "revoke", "assist")
    eventually(assist.entries, [])
    addon.start()
    addon.agent(addon.new_token())
    assert (addon.revoked()["assist"], addon.offered_urls(), ping(url)) == (True, [], 401)

    addon.run("agent", "rotate", "assist")
    assist.connect()
    eventually(assist.reads_the_house, seconds=PATIENCE)


def test_the_offer_can_be_turned_off(assist: Assist, installed: Addon) -> None:
    installed.configure(options={"connect_assist": False})
    installed.start()
    installed.agent(installed.new_token())
    assert (installed.revoked(), installed.offered_urls()) == ({"laptop": False}, [])

    installed.configure(options={"connect_assist": True}, network={"8765/tcp": None})
    installed.start()
    assist.connect()
    eventually(assist.reads_the_house, seconds=PATIENCE)
    installed.configure(options={"connect_assist": False})
    installed.start()
    eventually(assist.entries, [])
