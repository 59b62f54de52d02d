"""A confirmed write for each kind of device, checked in Home Assistant itself."""

from dataclasses import dataclass, field

import pytest

from harness import Gate, House, Json, eventually


@dataclass
class Change:
    """`arguments` take `entity` from `before` to `state` and `attributes`."""

    entity: str
    before: tuple[str, str]  # a Home Assistant action, and the state that it leaves
    arguments: Json
    state: str
    attributes: Json = field(default_factory=dict)
    before_data: Json = field(default_factory=dict)

    def __str__(self) -> str:
        return "-".join([self.entity, *(f"{key}={value}" for key, value in self.arguments.items())])


ON, OFF = ("turn_on", "on"), ("turn_off", "off")
PLAYING = ("media_play", "playing")
ALARM, CODE = "alarm_control_panel.security", {"code": "1234"}
VACUUM = "vacuum.demo_vacuum_0_ground_floor"

CHANGES = [
    Change("light.bed_light", ON, {"state": "off"}, "off"),
    Change("light.bed_light", OFF, {"state": "toggle"}, "on"),
    Change("light.bed_light", OFF, {"state": "on", "brightness": 40}, "on", {"brightness": 102}),
    Change("light.bed_light", OFF, {"state": "on", "color": "blue"}, "on", {"rgb_color": [0, 0, 255]}),
    Change("light.bed_light", OFF, {"state": "on", "kelvin": 3000}, "on", {"color_temp_kelvin": 3000}),
    Change("light.downstairs_lights", OFF, {"state": "on"}, "on"),
    Change("switch.ac", OFF, {"state": "on"}, "on"),
    Change("fan.ceiling_fan", OFF, {"state": "on", "speed": 66}, "on", {"percentage": 66}),
    Change("fan.living_room_fan", ON, {"state": "off"}, "off"),
    Change("cover.kitchen_window", ("close_cover", "closed"), {"state": "on"}, "open"),
    Change("cover.garage_door", ("open_cover", "open"), {"state": "close"}, "closed"),
    Change("valve.orchard", ("close_valve", "closed"), {"state": "open"}, "open"),
    Change("lock.front_door", ("lock", "locked"), {"state": "unlock"}, "unlocked"),
    Change("lock.front_door", ("unlock", "unlocked"), {"state": "on"}, "locked"),
    Change(ALARM, ("alarm_disarm", "disarmed"), {"state": "arm_home"}, "armed_home", before_data=CODE),
    Change(ALARM, ("alarm_arm_home", "armed_home"), {"state": "disarm"}, "disarmed", before_data=CODE),
    Change("media_player.walkman", PLAYING, {"state": "pause"}, "paused"),
    Change("media_player.walkman", ("media_pause", "paused"), {"state": "play"}, "playing"),
    Change("media_player.walkman", PLAYING, {"volume": 30}, "playing", {"volume_level": 0.3}),
    Change(VACUUM, ("start", "cleaning"), {"state": "stop"}, "idle"),
    Change(VACUUM, ("stop", "idle"), {"state": "on"}, "cleaning"),
    Change("humidifier.hygrostat", OFF, {"state": "on", "humidity": 45}, "on", {"humidity": 45}),
    Change("climate.heatpump", OFF, {"state": "on"}, "heat"),
]


@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_a_confirmed_write_reaches_the_device(house: House, whole_house: Gate, change: Change) -> None:
    action, before = change.before
    house.arrange(f"{change.entity.split('.')[0]}.{action}", change.entity, before, **change.before_data)
    eventually(lambda: whole_house.agent().device(change.entity)["state"], before)

    receipt = whole_house.write("toggle_device", name=change.entity, **change.arguments)

    assert receipt["status"] == "done", receipt
    (result,) = receipt["results"]
    assert (result["id"], result["observed"]["state"]) == (change.entity, change.state)
    assert house.state(change.entity) == change.state
    attributes = house.attributes(change.entity)
    assert {key: attributes[key] for key in change.attributes} == change.attributes


@pytest.mark.parametrize("entity", ["cover.hall_window", "valve.trees"])
def test_a_move_is_done_only_once_it_has_arrived(house: House, whole_house: Gate, entity: str) -> None:
    start = house.attributes(entity)["current_position"]
    wanted = start + 30 if start < 50 else start - 30

    assert whole_house.write("toggle_device", name=entity, position=wanted)["status"] == "done"

    assert house.attributes(entity)["current_position"] == wanted
    assert whole_house.agent().device(entity)["position"] == wanted


def test_next_changes_the_track(house: House, whole_house: Gate) -> None:
    house.arrange("media_player.media_play", "media_player.walkman", "playing")
    house.call("media_player.media_previous_track", "media_player.walkman")
    before = house.attributes("media_player.walkman")["media_title"]
    eventually(lambda: before in whole_house.agent().device("Walkman").values())

    assert whole_house.write("toggle_device", name="Walkman", state="next")["status"] == "done"

    assert house.attributes("media_player.walkman")["media_title"] != before


def test_a_scene_sets_its_members(house: House, gate: Gate) -> None:
    house.arrange("light.turn_off", "light.ceiling_lights", "off")
    house.arrange("light.turn_on", "light.kitchen_lights", "on")

    assert gate.write("set_scene", name="movie night")["status"] == "done"

    eventually(lambda: (house.state("light.ceiling_lights"), house.state("light.kitchen_lights")), ("on", "off"))


def test_a_script_runs(house: House, whole_house: Gate) -> None:
    house.arrange("light.turn_off", "light.bed_light", "off")

    assert whole_house.write("toggle_device", name="Reading Light", state="on")["status"] == "done"

    eventually(lambda: house.state("light.bed_light"), "on")


def test_an_area_write_changes_that_area_alone(house: House, gate: Gate) -> None:
    for light in ("light.kitchen_lights", "light.bed_light"):
        house.arrange("light.turn_on", light, "on")

    receipt = gate.write("toggle_device", area="galley", domain="light", state="off")

    assert [(result["id"], result["status"]) for result in receipt["results"]] == [("light.kitchen_lights", "done")]
    assert (house.state("light.kitchen_lights"), house.state("light.bed_light")) == ("off", "on")


def test_a_device_already_in_the_wanted_state_is_done(house: House, gate: Gate) -> None:
    # Home Assistant sends no event for a call that changes nothing.
    house.arrange("light.turn_off", "light.bed_light", "off")

    assert gate.write("toggle_device", name="Bed Light", state="off")["status"] == "done"


def test_brightness_and_volume_are_read_in_percent(house: House, whole_house: Gate) -> None:
    house.call("light.turn_on", "light.bed_light", brightness=51)
    house.call("media_player.volume_set", "media_player.kitchen", volume_level=0.65)

    eventually(lambda: whole_house.agent().device("light.bed_light").get("brightness"), 20)
    eventually(lambda: whole_house.agent().device("media_player.kitchen").get("volume"), 65)
