"""The connection, its outages, and what a broker may hold that it should not."""

import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Json, eventually, throughout
from harness.broker import Island, gate_for, problems, switch


def sensor(key: str, template: str = "{{ value }}") -> Json:
    return {"name": key, "state_topic": f"{key}/state", "device_class": "temperature", "value_template": template}


def test_tls_and_a_password(island: Island) -> None:
    island.broker.guard("gate", "correct horse", tls=True)
    island.restart_broker()
    island.discover("switch", "pump", switch("pump"))
    island.devices.answer("pump/set", "pump/state")
    login = {"url": f"mqtts://127.0.0.1:{island.broker.guarded_port}", "username": "gate", "password_env": "WORD"}
    trusting = login | {"ca_file": str(island.folder / "ca.pem")}

    for mqtt, word, cause in [(trusting, "wrong horse", "user name or password"), (login, "correct horse", "cert")]:
        gate = gate_for(island.folder, mqtt)
        gate.env["WORD"] = word
        (problem,) = problems(gate)
        assert cause in problem
        assert "horse" not in problem
    gate = gate_for(island.folder, trusting)
    assert "WORD is not set" in gate.run("doctor").stdout
    gate.env["WORD"] = "correct horse"
    with gate.serving():
        gate.wait_until_live()
        assert gate.write("toggle_device", name="pump", state="on")["status"] == "done"
    assert "horse" not in gate.log()


def test_a_restart_loses_no_subscription_and_replays_no_command(island: Island) -> None:
    island.discover("switch", "pump", switch("pump", retain=True, qos=2))
    gate = island.serve()
    agent = gate.agent()
    hung, late = (gate.approve(agent.propose("toggle_device", name="pump", state=state)) for state in ("on", "off"))

    def redeem(state: str, token: str) -> Json:
        return agent.outcome(agent.call("toggle_device", name="pump", state=state, confirmation_token=token))

    # A broker that hangs would deliver the command when it wakes.
    assert island.broker.process
    island.broker.process.send_signal(signal.SIGSTOP)
    receipt = redeem("on", hung)
    assert (receipt["status"], receipt["results"][0]["sent"]) == ("failed", False)
    island.broker.process.send_signal(signal.SIGCONT)
    gate.wait_until_live()
    assert island.devices.payloads("pump/set") == []

    logged = len(gate.log())
    island.broker.stop()
    eventually(lambda: "cannot be reached" in str(agent.call("list_devices")["warnings"]))
    assert agent.refusal("toggle_device", name="pump", state="on")["code"] == "source_unavailable"
    assert '"done"' not in str(
        agent.call_tool("toggle_device", {"name": "pump", "state": "off", "confirmation_token": late})
    )

    island.restart_broker()
    gate.wait_until_live()
    island.devices.publish("pump/state", "ON")
    island.discover("switch", "fan", switch("fan"))
    eventually(agent.states, {"switch.mqtt_pump": "on", "switch.mqtt_fan": "unknown"})
    assert "pump/set" not in island.broker.log()
    assert [gate.log()[logged:].count(news) for news in ("WARN The MQTT broker", "is connected")] == [1, 1]

    island.devices.answer("pump/set", "pump/state")
    assert gate.write("toggle_device", name="pump", state="off")["status"] == "done"
    assert [(heard.retain, heard.qos) for heard in island.devices.heard if heard.topic == "pump/set"] == [(False, 0)]


def test_only_a_fresh_report_of_the_device_is_proof(island: Island) -> None:
    configs = {
        "retained": switch("retained"),
        "echo": switch("echo", state_topic="echo/set"),
        "mute": {"name": "mute", "command_topic": "mute/set"},
        "optimistic": switch("optimistic", optimistic=True),
        "shared": switch("shared", value_template="{{ value_json.relay }}"),
        "bridged": switch("bridged", state_topic="zigbee2mqtt/bridged"),
    }
    for key, config in configs.items():
        island.discover("switch", key, config)
    island.devices.publish("retained/state", "ON", retain=True)
    island.devices.publish("shared/state", {"relay": "ON"}, retain=True)
    island.devices.answer("optimistic/set", "optimistic/state")
    island.devices.answer("shared/set", "shared/state", lambda _: {"uptime": 5})
    island.devices.answer("bridged/set", "zigbee2mqtt/bridged")
    # A new listener makes the broker send the retained message again.
    island.devices.answer("retained/set", "homeassistant/sensor/twin/config", lambda _: sensor("retained"))
    gate = island.serve()
    with ThreadPoolExecutor(len(configs)) as pool:
        receipts = list(
            pool.map(lambda key: gate.write("toggle_device", name=f"switch.mqtt_{key}", state="on"), configs)
        )
    assert [(each["status"], each["results"][0]["sent"]) for each in receipts] == [("unknown", True)] * len(configs)
    assert all(island.devices.payloads(f"{key}/set") == ["ON"] for key in configs)


def test_some_topics_never_get_a_command(island: Island) -> None:
    barred = [
        "zigbee2mqtt/bridge/request/permit_join",
        "zigbee2mqtt/bridge/state",
        "elsewhere/bridge/request/restart",
        "homeassistant/status",
        "homeassistant/lock/x/config",
        "tasmota/discovery/x/config",
        "hearthgate/x/status",
        "cmnd/plug/Backlog",
        "plug/cmnd/Reset",
        "$CONTROL/dynamic-security/v1",
        "any/#",
    ]
    for number, topic in enumerate(barred):
        island.discover("switch", f"s{number}", switch(f"s{number}", command_topic=topic))
    island.discover("switch", "fine", switch("fine", command_topic="cmnd/plug/POWER2"))
    island.devices.answer("cmnd/plug/POWER2", "fine/state")
    gate = island.serve()
    for number in range(len(barred)):
        gate.agent().refusal("toggle_device", name=f"switch.mqtt_s{number}", state="on")
    assert gate.write("toggle_device", name="fine", state="on")["status"] == "done"
    assert ["read-only" in problem for problem in problems(gate)] == [True] * len(barred)


def test_bad_messages_are_reported_and_the_rest_flows(island: Island) -> None:
    secret = {"password": "hunter2"}
    bad: dict[str, tuple[object, str]] = {
        "huge": (b"x" * (20 << 20), "The limit is 8192 KiB"),
        "large": (sensor("large") | {"padding": "x" * 300_000}, "The limit is 256 KiB"),
        "binary": (b"\xff\xfe", "not UTF-8"),
        "broken": ('{"password": "hunter2', "not valid JSON"),
        "deep": ('{"a":' + "[" * 50_000, "not valid JSON"),
        "listed": ([secret], "not as expected"),
        "topicless": (secret, "no state_topic"),
        "wild": (sensor("wild") | {"state_topic": "a/#/b"}, "not valid"),
        "wordy": (sensor("wordy", "x" * 5000), "over 4096 bytes"),
        "unclosed": (sensor("unclosed", "{{ (value }}"), "not valid Jinja"),
        "chained": (sensor("chained", "{{ 1" + "+1" * 2000 + " }}"), "200 operators"),
        "hub": (sensor("hub", "{{ states('sensor.x') }}"), "only Home Assistant"),
        "endless": (
            sensor("endless", "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"),
            "fuel",
        ),
        "greedy": (sensor("greedy", "{{ value * 90000000 }}"), "fuel"),
        "exotic": (sensor("exotic", "{{ value | timestamp_local }}"), "unknown filter"),
    }
    for key, (config, _) in bad.items():
        island.devices.publish(f"homeassistant/sensor/{key}/config", config, retain=True)
        island.devices.publish(f"{key}/state", "1", retain=True)
    island.discover("vacuum", "robot", {"name": "Robot"})
    island.discover("sensor", "good", sensor("good"))
    island.devices.publish("good/state", "2" * 70_000, retain=True)
    gate = island.serve()

    listed = problems(gate)
    for subject, cause in [
        *((f"{key}/", cause) for key, (_, cause) in bad.items()),
        ("vacuum", "only"),
        ("good/", "64 KiB"),
    ]:
        assert any(subject in problem and cause in problem for problem in listed), (subject, listed)
    assert "hunter2" not in str(listed) + gate.log()
    island.devices.publish("homeassistant/sensor/huge/config", bad["huge"][0])
    island.devices.publish("good/state", "21")
    eventually(lambda: gate.agent().device("good")["state"], "21")
    throughout(gate.agent().stale, False, seconds=0.3)
    assert gate.log().count("is connected") == 1


@pytest.mark.parametrize(
    ("count", "settings", "kept", "limit"),
    [
        (10_500, lambda n: {"stat_t": f"t/{n}"}, range(10_000, 10_001), "10000 entities"),
        (4000, lambda n: {"stat_t": f"t/{n}"} | dict.fromkeys("abcd", "x" * 4000), range(1000, 2000), "32 MiB"),
        (600, lambda n: {"stat_t": f"+/{n}"}, range(500, 501), "500 with wildcards"),
        (
            3000,
            lambda n: {"stat_t": f"t/{n}", "avty": [{"t": f"{k}/{n}"} for k in range(9)]},
            range(2000, 2001),
            "20000",
        ),
    ],
    ids=["entities", "bytes", "wildcards", "topics"],
)
def test_the_mirror_is_bounded(
    island: Island, count: int, settings: Callable[[int], Json], kept: range, limit: str
) -> None:
    gate = island.serve()
    for first in range(0, count, 10):
        parts = {f"p{n}": {"p": "sensor", "dev_cla": "temperature", **settings(n)} for n in range(first, first + 10)}
        island.devices.publish(f"homeassistant/device/d{first}/config", {"dev": {}, "o": {}, "cmps": parts})
    eventually(lambda: limit in gate.log(), seconds=60)
    eventually(lambda: gate.agent().call("list_devices", limit=1)["total"] in kept, seconds=60)
    status = Path(f"/proc/{gate.process.pid}/status").read_text()
    assert int(status.split("RssAnon:")[1].split()[0]) < 96 << 10
    assert gate.log().count("MQTT: ") <= 100
