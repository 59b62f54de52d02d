"""Tasmota's own discovery. The devices are scripted, after the messages that hatasmota reads."""

from typing import Any

from harness import Json, eventually
from harness.broker import Island, problems

MAC = "A4CF12C0FFEE"
ID = f"tasmota_{MAC.lower()}"


def announce(island: Island, **more: Any) -> None:
    board = {
        "mac": MAC,
        "dn": "Shed",
        "fn": ["Pump", "Strip", None],
        "hn": "shed-1",
        "t": "shed",
        "ver": 1,
        "ft": "%prefix%/%topic%/",
        "tp": ["cmnd", "stat", "tele"],
        "onln": "Online",
        "ofln": "Offline",
        "state": ["OFF", "ON", "TOGGLE", "HOLD"],
        "rl": [1, 2, 3, 3, 0],
        "lt_st": 5,
        "lk": 1,
        "sho": [1],
        "so": {"4": 0, "30": 0, "68": 0, "82": 0},
    }
    island.devices.publish(f"tasmota/discovery/{MAC}/config", board | more, retain=True)


def shutter(position: int, direction: int = 0) -> Json:
    return {"Shutter1": {"Position": position, "Direction": direction}}


def test_relays_lights_shutters_and_sensors(island: Island) -> None:
    devices, readings = island.devices, {"AM2301": {"Temperature": 70.2, "Humidity": 41}, "TempUnit": "F"}
    devices.publish(f"tasmota/discovery/{MAC}/sensors", {"sn": readings, "ver": 1}, retain=True)
    announce(island)
    devices.publish("tele/shed/LWT", "Online", retain=True)
    answers = {
        "STATE": lambda _: {"POWER1": "OFF", "POWER2": "OFF", "Dimmer": 10},
        "Power1": lambda word: {"POWER1": word},
        "Power2": lambda word: {"POWER2": word},
        "Dimmer": lambda level: {"POWER2": "ON", "Dimmer": int(level)},
        "CT": lambda mireds: {"POWER2": "ON", "HSBColor": "0,0,0", "CT": int(mireds)},
        "Color2": lambda _: {"POWER2": "ON", "HSBColor": "240,100,40", "CT": 250},
        "ShutterPosition1": lambda position: shutter(int(position)),
    }
    for command, reply in answers.items():
        devices.answer(f"cmnd/shed/{command}", "stat/shed/RESULT", reply)
    devices.answer("cmnd/shed/STATUS", "stat/shed/STATUS10", lambda _: {"StatusSNS": readings | shutter(100)})
    gate = island.serve()
    agent = gate.agent()
    states = agent.states
    eventually(lambda: sorted(states().values()), ["41", "70.2", "closed", "off", "off"])
    assert agent.device("Shed AM2301 Temperature")["unit"] == "°F"

    writes: list[tuple[str, Json, list[tuple[str, str]]]] = [
        ("Shed Pump", {"state": "on"}, [("Power1", "ON")]),
        ("Shed Strip", {"brightness": 40, "kelvin": 4000}, [("CT", "250"), ("Dimmer", "40"), ("Power2", "ON")]),
        ("Shed Strip", {"color": "blue"}, [("Color2", "0,0,255"), ("Power2", "ON")]),
        (f"cover.{ID}_1", {"position": 30}, [("ShutterPosition1", "70")]),
    ]
    for name, arguments, sent in writes:
        devices.heard.clear()
        assert gate.write("toggle_device", name=name, **arguments)["status"] == "done"
        commands = [(each.topic.rsplit("/")[-1], each.payload) for each in devices.heard if "cmnd" in each.topic]
        assert commands == sent

    devices.publish("tele/shed/LWT", "Offline", retain=True)
    eventually(lambda: set(states().values()), {"unavailable"})
    devices.publish(f"tasmota/discovery/{MAC}/config", "", retain=True)
    eventually(states, {})


def test_its_console_is_closed_under_any_prefix(island: Island) -> None:
    announce(island, ft="%topic%/%id%/%prefix%", tp=["do", "said", "told"], rl=[1], so={"30": 1})
    island.devices.publish("shed/C0FFEE/told/LWT", "Online", retain=True)
    island.devices.answer("shed/C0FFEE/do/Power1", "shed/C0FFEE/said/RESULT", lambda word: {"POWER": word})
    island.discover("switch", "update", {"name": "Update", "command_topic": "shed/C0FFEE/do/Upgrade"})
    gate = island.serve()
    assert gate.write("toggle_device", name=f"light.{ID}_1", state="on")["status"] == "done"
    gate.agent().refusal("toggle_device", name="Update", state="on")
    (problem,) = problems(gate)
    assert "Tasmota commands" in problem
