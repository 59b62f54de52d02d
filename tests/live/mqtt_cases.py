"""Discovery messages, what their devices then publish, and what is asked of them."""

from dataclasses import dataclass, field
from typing import Any

from harness import Json


@dataclass
class Case:
    domain: str
    config: Json
    # A topic under `~` (none to only wait), its payload, and part of the reading that must follow.
    states: list[tuple[str, Any, Json]]
    # A tool's arguments, and how many messages they make.
    commands: list[tuple[Json, int]] = field(default_factory=list)
    device_form: bool = False


def state(text: str) -> Json:
    return {"state": text}


def templated(template: str, payload: Any, expected: str) -> Case:
    return Case("sensor", {"stat_t": "~/s", "name": "Value", "val_tpl": template}, [("s", payload, state(expected))])


def level_topics(*levels: str) -> Json:
    return {f"{level}_{kind}_t": f"~/{level}/{kind}" for level in levels for kind in ("cmd", "stat")}


def json_light(mode: str, color: Json, shown: str, **more: Any) -> Case:
    report = {"state": "ON", "brightness": 100, "color_mode": mode, "color": color}
    commands: list[tuple[Json, int]] = [({"color": "#ff8040"}, 1), ({"color": "teal", "brightness": 33}, 1)]
    config = PAIR | {"schema": "json", "sup_clrm": [mode], **more}
    return Case("light", config, [("s", report, {"color": shown})], commands)


PAIR = {"cmd_t": "~/c", "stat_t": "~/s"}
SWITCHING: list[tuple[Json, int]] = [(state("on"), 1), (state("off"), 1)]
MOVING: list[tuple[Json, int]] = [(state("open"), 1), (state("close"), 1), ({"position": 37}, 1)]

CASES = {
    "switch": Case(
        "switch",
        PAIR
        | {"name": None, "pl_on": 1, "pl_off": 0, "stat_on": True, "stat_off": False}
        | {"val_tpl": "{{ value_json['relay'] }}", "cmd_tpl": '{"set": {{ value }}}'},
        [
            ("s", {"relay": True}, state("on")),
            ("s", {"relay": False}, state("off")),
            ("s", {"relay": None}, state("unknown")),
        ],
        SWITCHING,
    ),
    "available": Case(
        "switch",
        PAIR
        | {
            "avty_mode": "all",
            "avty": [{"t": "~/a"}, {"t": "~/b", "pl_avail": "up", "val_tpl": "{{ value_json.link }}"}],
        },
        [
            ("a", "online", state("unavailable")),
            ("b", {"link": "up"}, state("unknown")),
            ("s", "ON", state("on")),
            ("a", "offline", state("unavailable")),
        ],
    ),
    "device_form": Case(
        "switch", {"cmd_t": "~/c", "name": "Relay"}, [("s", "ON", state("on"))], SWITCHING, device_form=True
    ),
    "optimistic": Case("switch", {"command_topic": "~/c"}, [("", "", state("unknown"))], SWITCHING),
    "esphome_light": Case(
        "light",
        PAIR
        | {
            "schema": "json",
            "name": "Lamp",
            "supported_color_modes": ["color_temp"],
            "bri_scl": 254,
            "min_mirs": 153,
            "max_mirs": 454,
        },
        [
            (
                "s",
                {"state": "ON", "brightness": 127, "color_mode": "color_temp", "color_temp": 370},
                {"brightness": 50, "kelvin": 2702},
            ),
            ("s", {"state": "OFF"}, state("off")),
        ],
        [*SWITCHING, ({"brightness": 30, "kelvin": 3300}, 1), ({"brightness": 1}, 1)],
    ),
    "xy_light": json_light("xy", {"x": 0.701, "y": 0.299}, "#ff0000"),
    "hs_light": json_light("hs", {"h": 200, "s": 60}, "#66ccff"),
    "rgb_light": json_light("rgb", {"r": 255, "g": 10, "b": 20}, "#ff0a14", brightness=True),
    "rgbw_light": json_light("rgbw", {"r": 255, "g": 0, "b": 0, "w": 255}, "#ff8080"),
    "rgbww_light": json_light("rgbww", {"r": 0, "g": 0, "b": 255, "c": 0, "w": 0}, "#0000ff", brightness=True),
    "basic_light": Case(
        "light",
        PAIR | level_topics("bri", "clr_temp", "hs") | {"bri_scl": 100, "on_cmd_type": "first", "clr_temp_k": True},
        [
            ("s", "ON", state("on")),
            ("hs/stat", "120,100", {"color": "#00ff00"}),
            ("bri/stat", "40", {"brightness": 40}),
            ("clr_temp/stat", "3000", {"kelvin": 3000}),
        ],
        [*SWITCHING, ({"brightness": 70, "kelvin": 4000}, 3), ({"color": "orange"}, 2)],
    ),
    "strip": Case(
        "light",
        PAIR | level_topics("rgb") | {"rgb_cmd_tpl": "{{ '%02x%02x%02x' | format(red, green, blue) }}"},
        [("s", "ON", state("on")), ("rgb/stat", "0,0,102", {"color": "#0000ff", "brightness": 40})],
        [({"brightness": 80}, 2), ({"color": "red"}, 2)],
    ),
    "dimmer": Case(
        "light",
        PAIR | level_topics("bri") | {"on_cmd_type": "brightness", "stat_val_tpl": "{{ value | upper }}"},
        [("s", "on", state("on")), ("bri/stat", "51", {"brightness": 20})],
        [({"brightness": 50}, 1), (state("on"), 1)],
    ),
    "template_light": Case(
        "light",
        PAIR
        | {
            "schema": "template",
            "cmd_on_tpl": "on,{{ brightness | d }},{% if red is defined %}{{ red }}-{{ green }}-{{ blue }}{% endif %}",
            "cmd_off_tpl": "off",
            "stat_tpl": "{{ value.split(',')[0] }}",
            "bri_tpl": "{{ value.split(',')[1] }}",
        }
        | {f"{part}_tpl": f"{{{{ value.split(',')[2].split('-')[{place}] }}}}" for place, part in enumerate("rgb")},
        [("s", "on,255,255-128-0", {"brightness": 100, "color": "#ff8000"})],
        [*SWITCHING, ({"color": "#2040ff", "brightness": 60}, 1)],
    ),
    "cover": Case(
        "cover",
        PAIR
        | {"dev_cla": "shade", "pos_t": "~/p", "set_pos_t": "~/sp", "pos_open": 0, "pos_clsd": 255, "pl_open": "UP"}
        | {"set_pos_tpl": "{{ value }} of {{ position_closed }} is {{ position }}"},
        [
            ("p", "100", {"position": 60}),
            ("s", "closing", state("closing")),
            ("p", {"position": 255}, {"position": 0}),
            ("s", "stopped", state("closed")),
        ],
        [*MOVING, (state("stop"), 1)],
    ),
    "slats": Case(
        "cover",
        {"tilt_cmd_t": "~/c", "tilt_status_t": "~/s", "tilt_max": 180, "tilt_opnd_val": 90},
        [("s", "45", {"tilt": 25})],
        MOVING,
    ),
    "valve": Case(
        "valve",
        PAIR | {"pos": True, "pos_open": 10},
        [
            ("s", "4", {"state": "open", "position": 40}),
            ("s", {"state": "closing", "position": 2}, state("closing")),
            ("s", "0", state("closed")),
        ],
        MOVING,
    ),
    "lock": Case(
        "lock",
        PAIR | {"pl_open": "UNLATCH", "stat_locked": "shut"},
        [("s", "shut", state("locked")), ("s", "JAMMED", state("jammed")), ("s", "UNLOCKED", state("unlocked"))],
        [(state("lock"), 1), (state("unlock"), 1), (state("open"), 1)],
    ),
    "fan": Case(
        "fan",
        PAIR | level_topics("pct") | {"spd_rng_max": 3},
        [("s", "ON", state("on")), ("pct/stat", "2", {"speed": 66})],
        [*SWITCHING, ({"speed": 33}, 2), ({"speed": 100}, 2)],
    ),
    "thermostat": Case(
        "climate",
        level_topics("mode", "temp")
        | {"modes": ["off", "heat"], "temp_step": 0.5, "act_t": "~/j", "curr_temp_t": "~/j"}
        | {"act_tpl": "{% set names = {'heat': 'heating'} %}{{ names.get(value_json.run, 'idle') }}"}
        | {"curr_temp_tpl": "{{ value_json.air.t / 10 }}"},
        [
            ("mode/stat", "heat", state("heat")),
            ("temp/stat", "20.5", {"target_temperature": 20.5}),
            ("j", {"run": "heat", "air": {"t": 193}}, {"activity": "heating", "current_temperature": 19.3}),
        ],
        [*SWITCHING, ({"temperature": 22}, 1), ({"temperature": 18.5, "mode": "heat"}, 2)],
    ),
    "heat_pump": Case(
        "climate",
        level_topics("mode", "temp_lo", "temp_hi") | {"modes": ["off", "heat_cool"], "pow_cmd_t": "~/power"},
        [
            ("mode/stat", "heat_cool", state("heat_cool")),
            ("temp_lo/stat", "18", {}),
            ("temp_hi/stat", "24", {"target_high": 24}),
        ],
        [*SWITCHING, ({"low": 19, "high": 23}, 2)],
    ),
    "humidifier": Case(
        "humidifier",
        PAIR | level_topics("hum") | {"dev_cla": "dehumidifier"},
        [("s", "ON", state("on")), ("hum/stat", "45", {"target_humidity": 45})],
        [*SWITCHING, ({"humidity": 55}, 1)],
    ),
    "alarm": Case(
        "alarm_control_panel",
        PAIR | {"cod_arm_req": False, "cmd_tpl": "do {{ action | lower }}"},
        [("s", "armed_night", state("armed_night"))],
        [(state("disarm"), 1), (state("arm_away"), 1)],
    ),
    "scene": Case("scene", {"cmd_t": "~/c", "pl_on": "film"}, [], [({}, 1)]),
    "motion": Case(
        "binary_sensor",
        {"stat_t": "~/s", "dev_cla": "motion", "off_dly": 2},
        [("s", "ON", state("on")), ("", "", state("off"))],
    ),
    "expiring": Case(
        "sensor",
        {"stat_t": "~/+/s", "dev_cla": "temperature", "unit_of_meas": "°C", "exp_aft": 2},
        [
            ("", "", state("unavailable")),
            ("any/s", "21.50", {"unit": "°C", "state": "21.50"}),
            ("", "", state("unavailable")),
        ],
    ),
    "time": Case(
        "sensor",
        {"stat_t": "~/s", "dev_cla": "timestamp"},
        [("s", "2026-03-01T10:00:00.5+02:00", state("2026-03-01T08:00:00+00:00"))],
    ),
    "float_round": templated("{{ value | float | round(1) }}", "21.25", "21.2"),
    "text_round": templated("{{ value | round }}", "2.5", "2"),
    "defaults": templated("{{ value | float(0) + value | int(default=2) }}", "n/a", "2"),
    "hex": templated("{{ value | int(base=16) | multiply(0.5) }}", "ff", "127.5"),
    "missing": templated("{{ value_json.none | default('gone', true) }}", {"other": 1}, "gone"),
    "choice": templated(
        "{{ iif(value_json.a > 1, 'many', 'few') }} {{ value_json.b }}", {"a": 2, "b": True}, "many True"
    ),
    "defined": templated("{{ value_json.n | is_defined }}", {"n": 3.0}, "3.0"),
    "listed": templated("{{ value_json.all[1:] | to_json }} {{ value_json.all | max }}", {"all": [1, 2, 3]}, "[2,3] 3"),
}
