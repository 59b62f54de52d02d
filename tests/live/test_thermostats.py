"""Temperatures carry their unit, and are checked before anyone is asked. The house is in °C."""

import pytest

from harness import Gate, House, Json, throughout

HEATER = "water_heater.demo_water_heater"


@pytest.fixture(autouse=True)
def cooling_to_21(house: House) -> None:
    house.arrange("climate.set_temperature", "climate.hvac", "cool", temperature=21, hvac_mode="cool")


def test_a_reading_has_its_unit_and_limits(gate: Gate) -> None:
    thermostat = gate.agent().device("thermostat")

    assert (thermostat["target_temperature"], thermostat["current_temperature"]) == (21, 22)
    assert thermostat["unit"] == "°C"
    assert [thermostat["limits"][key] for key in ("min", "max", "unit")] == [7, 35, "°C"]


@pytest.mark.parametrize(
    ("arguments", "celsius"),
    [
        ({"temperature": 23}, 23),
        ({"temperature": "19.5", "unit": "C"}, 19.5),
        ({"temperature": 68, "unit": "F"}, 20),
        ({"temperature": 95, "unit": "F"}, 35),
        ({"change": -2}, 19),
        # A difference converts without the offset of 32.
        ({"change": 9, "unit": "F"}, 26),
    ],
    ids=str,
)
def test_a_set_point_arrives_in_the_unit_of_the_house(
    house: House, gate: Gate, arguments: Json, celsius: float
) -> None:
    assert gate.write("adjust_thermostat", name="thermostat", **arguments)["status"] == "done"

    assert house.attributes("climate.hvac")["temperature"] == celsius


def test_mode_and_set_point_change_together(house: House, gate: Gate) -> None:
    assert gate.write("adjust_thermostat", name="thermostat", temperature=24, mode="heat")["status"] == "done"

    assert (house.state("climate.hvac"), house.attributes("climate.hvac")["temperature"]) == ("heat", 24)


def test_a_range_sets_both_ends(house: House, gate: Gate) -> None:
    house.call("climate.set_temperature", "climate.ecobee", target_temp_low=21, target_temp_high=24)

    assert gate.write("adjust_thermostat", name="Ecobee", low=68, high=77, unit="F")["status"] == "done"

    ecobee = house.attributes("climate.ecobee")
    assert (ecobee["target_temp_low"], ecobee["target_temp_high"]) == (20, 25)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"temperature": 72, "unit": "C"}, ["7", "35", "°C"]),
        ({"temperature": 100, "unit": "F"}, ["44.6", "95", "°F"]),
        ({"change": -15}, ["7", "35", "°C"]),
    ],
    ids=str,
)
def test_beyond_the_limits_nobody_is_asked(house: House, gate: Gate, arguments: Json, told: list[str]) -> None:
    error = gate.agent().refusal("adjust_thermostat", name="thermostat", **arguments)

    assert error["code"] == "out_of_range"
    assert [part for part in told if part not in error["message"]] == [], error
    assert gate.pending() == []
    assert house.attributes("climate.hvac")["temperature"] == 21


def test_a_change_of_the_house_s_unit_changes_no_temperature(house: House, gate: Gate) -> None:
    warmer: Json = {"name": "climate.hvac", "temperature": 25}
    token = gate.approve(gate.agent().propose("adjust_thermostat", **warmer))
    house.command("config/core/update", unit_system="us_customary")
    try:
        # The state keeps its old unit until it is next written.
        throughout(lambda: gate.agent().device("climate.hvac")["unit"], "°C", seconds=2)
        receipt = gate.agent().outcome(gate.agent().call("adjust_thermostat", **warmer, confirmation_token=token))
        assert (receipt["status"], house.attributes("climate.hvac")["temperature"]) == ("done", 77)
    finally:
        house.command("config/core/update", unit_system="metric")
        house.call("climate.set_temperature", "climate.hvac", temperature=21)


def test_a_water_heater_has_its_set_point_and_limits(house: House, whole_house: Gate) -> None:
    shown, own = whole_house.agent().device(HEATER), house.attributes(HEATER)
    assert (shown["target_temperature"], shown["limits"]["max"]) == (own["temperature"], own["max_temp"])
