"""The table of quantities, and the function that decides a series' own."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

from sensorgate.api import Declared
from sensorgate.config import FieldConfig
from sensorgate.plugin_host import registry
from sensorgate.plugin_host.quantities import identify
from sensorgate.quantities import BUNDLED, Evidence, convert, unit_symbol


def taken_for(field, values, step=600, **stated):
    times = [at * step for at in range(len(values))]
    return identify(field, seen=Evidence.of(values, times), **stated)


@pytest.mark.parametrize(
    ("field", "value", "quantity", "unit"),
    [
        ("flower_moisture", 40, "moisture", "%"),
        ("current_humidity", 40, "humidity", "%"),
        ("flow_temperature", 30, "temperature", "°C"),
        ("temperature_flow", 30, "temperature", "°C"),
        ("temperature", 293, "temperature", "K"),
        ("temperature", 68, "temperature", None),
        ("tempf", 68, "temperature", "°F"),
        ("temp_min", 3, "temperature", "°C"),
        ("temperature:100.tC", 60, "temperature", "°C"),
        ("Air Temp (deg F)", 30, "temperature", "°F"),
        ("windspeedmph", 3, "wind_speed", "mph"),
        ("wind_avg_km_h", 3, "wind_speed", "km/h"),
        ("rain_rate_mm_h", 0, "precipitation_intensity", "mm/h"),
        ("ENERGY.ApparentPower", 9, "apparent_power", None),
        ("ENERGY.Power.1", 9, "power", None),
        ("current_l1", 3, "current", None),
        ("battery_mV", 3000, "voltage", "mV"),
        ("pm2.5", 12, "pm25", "µg/m³"),
        ("eCO2", 500, "carbon_dioxide", "ppm"),
        ("humidity", 600, None, None),
        ("temperature_offset", 1, None, None),
        ("ENERGY.Period", 1, None, None),
        ("current_page", 3, None, None),
        ("current_ph1", 3, "current", None),
        ("grain", 3, None, None),
        ("window", 3, None, None),
    ],
)
def test_whole_words_are_checked_against_the_readings(field, value, quantity, unit):
    found = taken_for(field, [value])
    assert (found.quantity, found.unit) == (quantity, unit)


@pytest.mark.parametrize(
    ("field", "values", "kind", "resets"),
    [
        ("dailyrainin", [0], "counter", "daily"),
        ("ENERGY.Total", [5432], "counter", "never"),
        ("ENERGY.Yesterday", [3], "gauge", "never"),
        ("total_power", [400, 401, 402], "gauge", "never"),
        ("uptime", [5], "counter", "any"),
        ("energy", [7310.412, 7310.413, 7310.414], "counter", "never"),
        ("energy", [0.2, 0.5, 0.3, 0.4, 0.1], "amount", "never"),
        ("energy", [step / 10 for step in range(30)], "amount", "never"),
        ("rain", [0, 0.2, 0.6, 0.4, 0, 0], "amount", "never"),
        ("rain", [min(step % 144, 30) for step in range(300)], "counter", "daily"),
        ("gas", [300, 301, 302], "amount", "never"),
        ("tank_volume", [900, 880, 890], "gauge", "never"),
        ("x", list(range(200)), "gauge", "never"),
        ("x", list(range(500)), "counter", "never"),
        ("wind_direction", [350, 10], "angle", "never"),
        ("direction", [1, 0, 1], "gauge", "never"),
        ("flow_setpoint", [55], "state", "never"),
        ("device_id", [4711], "state", "never"),
        ("latitude", [48.1], "state", "never"),
        ("mode", ["heat"], "state", "never"),
        ("action", ["single"], "event", "never"),
    ],
)
def test_kinds(field, values, kind, resets):
    found = taken_for(field, values)
    assert (found.kind, found.resets) == (kind, resets)


def test_error_codes_and_glitches_are_no_evidence():
    assert taken_for("humidity", [655.35, 655.35, 40]).quantity == "humidity"
    totals = [0 if step == 9 else 900 + step for step in range(20)]
    assert taken_for("energy", totals).kind == "counter"


def test_the_configuration_beats_the_device_and_the_device_the_name():
    declared = Declared(quantity="temperature", unit="Cel")
    assert taken_for("humidity", [20], declared=declared).unit == "°C"
    settings = FieldConfig(quantity="moisture", unit="percent")
    found = taken_for("humidity", [20], settings=settings, declared=declared)
    assert (found.quantity, found.unit) == ("moisture", "%")
    assert found.why == "the configuration says so"


def test_limits_are_in_the_series_own_unit():
    assert taken_for("temperature_K", [290]).low == 0
    assert taken_for("wind_speed_kn", [9]).high == pytest.approx(291.6, abs=0.1)


@pytest.mark.parametrize(
    ("field", "value", "device_class", "state_class"),
    [
        ("total_energy_kWh", 5, "energy", "total_increasing"),
        ("energy_kWh", 5, None, "measurement"),
        ("power", 5, None, "measurement"),
        ("wind_direction", 90, "wind_direction", "measurement_angle"),
        ("water_leak", True, "moisture", None),
    ],
)
def test_home_assistant_gets_only_classes_that_it_allows(field, value, device_class, state_class):
    found = taken_for(field, [value])
    assert (found.device_class, found.state_class) == (device_class, state_class)


HOOKS = """
from sensorgate.api import Quantity, hookimpl

@hookimpl
def sensorgate_quantities():
    return [Quantity("brix", words="sugar", possible=(0, 100)), Quantity("humidity", words="damp")]
"""


def test_an_installed_package_adds_a_quantity_and_cannot_redefine_one(tmp_path, monkeypatch):
    (tmp_path / "winery.py").write_text(HOOKS)
    metadata = tmp_path / "winery-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: winery\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[sensorgate.hooks]\nwinery = winery\n")
    try:
        with monkeypatch.context() as patch:
            patch.syspath_prepend(tmp_path)
            registry.refresh()
            assert taken_for("must_sugar", [22]).high == 100
            assert taken_for("damp", [22]).quantity is None
    finally:
        registry.refresh()


def test_the_manual_lists_every_quantity():
    page = (Path(__file__).parents[2] / "docs/quantities.md").read_text()
    assert not [each.name for each in BUNDLED if f"`{each.name}`" not in page]


def test_units():
    assert [unit_symbol(each) for each in ("Cel", "%RH", "uS/cm", "m3", "mW", "MW")] == [
        *("°C", "%", "µS/cm", "m³", "mW", "MW")
    ]
    assert convert(0, "°C", "°F") == pytest.approx(32)
    assert convert(60, "Wmin", "kWh") == pytest.approx(0.001)
    with pytest.raises(ValueError, match="kWh cannot be converted to W"):
        convert(1, "kWh", "W")


def test_the_table_spells_its_units_as_they_are_normalised():
    for quantity in BUNDLED:
        units = quantity.units.split()
        assert all(unit_symbol(unit) in (unit, None) for unit in units), quantity.name
        assert {*quantity.own_units.split(), *(quantity.class_units or "").split()} <= set(units)


def test_any_name_and_readings_get_an_answer():
    rng = random.Random(1)
    words = [word for quantity in BUNDLED for word in quantity.words.split()]
    words += [*"._/()[]%°: 12", "total", "daily", "kWh", "F", "", "\n", "ß", "x" * 300]
    values = [0, -1, 1.5, 1e308, -1e308, 2**80, True, "on", 65535, 300]
    for _ in range(2000):
        name = rng.choice(["", "_"]).join(rng.choices(words, k=rng.randint(0, 5)))
        found = taken_for(name, rng.choices(values, k=rng.randint(0, 6)))
        assert found.low <= found.high
        assert found.why


def test_it_needs_no_numpy():
    code = "import sys, sensorgate.quantities; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
