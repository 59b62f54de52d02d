"""Hot backups, whose files are copied at different moments, and their restores."""

from harness import House, eventually
from panel import Panel
from supervised import LAN, PATIENCE, Addon, Assist, ping


def test_a_hot_backup_restores_as_of_its_start(assist: Assist, addon: Addon) -> None:
    assist.connect()
    url, before = addon.offered_url(), addon.new_token("before")
    addon.act("begin_backup")
    during = addon.new_token("during")
    addon.agent(during)
    addon.act("end_backup")
    assert not list(addon.data.rglob("snapshot*"))
    addon.run("agent", "rotate", "assist")
    eventually(lambda: addon.offered_url() != url)

    addon.start("restore")
    assert "restored from a backup" in addon.log()
    assert (ping(f"{LAN}/mcp", token=before), ping(f"{LAN}/mcp", token=during)) == (200, 401)
    assert addon.run("audit", "verify")["ok"]
    eventually(addon.offered_url, url)
    eventually(assist.reads_the_house, seconds=PATIENCE)


def test_a_backup_of_a_crashed_addon_holds_everything(addon: Addon) -> None:
    addon.offered_url()
    addon.new_token()
    addon.act("stop", crash=True)
    addon.act("begin_backup")
    addon.act("end_backup")
    addon.start("restore")
    assert addon.revoked() == {"assist": False, "laptop": False}
    assert addon.run("audit", "verify")["ok"]


def test_a_crash_during_a_backup_undoes_nothing(addon: Addon) -> None:
    addon.new_token()
    addon.act("begin_backup")
    addon.run("agent", "revoke", "laptop")
    addon.act("stop", crash=True)
    addon.start()
    assert addon.revoked()["laptop"]
    assert not list(addon.data.rglob("snapshot*"))


def test_a_restore_revives_no_spent_token(addon: Addon, owner: Panel, house: House) -> None:
    lamp, turn_on = "light.ceiling_lights", {"name": "Ceiling Lights", "state": "on"}
    house.arrange("light.turn_off", lamp, "off")
    token, approver = addon.new_token(), {"Authorization": f"Bearer {owner.approver_token('Owner')}"}
    agent = addon.agent(token)
    proposal = agent.propose("toggle_device", **turn_on)
    approval = addon.lan.post(f"/api/confirmations/{proposal['confirmation_id']}/approve", headers=approver).json()
    addon.act("begin_backup")  # it holds the write as approved, and its token as unspent
    addon.act("end_backup")
    assert agent.outcome(agent.call("toggle_device", **turn_on, **approval))["status"] == "done"
    house.arrange("light.turn_off", lamp, "off")

    addon.start("restore")
    agent = addon.agent(token)
    assert agent.refusal("toggle_device", **turn_on, **approval)["code"] == "expired"
    assert (agent.status(proposal), house.state(lamp)) == ("expired", "off")
    assert addon.lan.get("/api/confirmations", headers=approver).json()["confirmations"] == []
