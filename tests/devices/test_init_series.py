"""The totals that `init` finds, and the keys that tell series apart."""

import pytest

from household import Capture, wave
from init_rig import init, steady


def test_not_all_that_a_meter_calls_energy_is_a_total(tmp_path):
    def payload(time):
        return {
            "ENERGY": {"Factor": time / 900, "Phase": time, "Import_kWh": 5120 + time / 900},
            "total_voc": time,
        }

    streams, _ = init(steady("tele/plug/SENSOR", 300, payload, seconds=900), tmp_path)
    assert streams["tasmota"]["fields"] == {"ENERGY.Import_kWh": {"kind": "counter"}}


def test_counters_are_told_from_gauges_that_happen_to_rise(tmp_path):
    def payload(time):
        return {
            "energyTotal": 0 if time == 1801 else 500 + time / 100,
            "litres": time // 50,
            "yield_today": time % 3000,
            "temperature": 10 + time / 1000,
            "total_power": 100 + time,
            "rain": time // 60 % 3,
            "kwh": 77,
            "wind_dir": time % 360,
            "action": "press",
        }

    streams, said = init(steady("site/a", 60, payload, seconds=3600), tmp_path)
    assert streams["site"]["fields"] == {"litres": {"kind": "counter"}}
    written = (tmp_path / "made.yaml").read_text()
    assert "# Running totals: 'energyTotal', 'litres', 'yield_today'\n" in written
    assert "'kwh' never fell" in said


def test_a_daily_reset_in_the_sample_is_written_down(tmp_path):
    def payload(time):
        return {"rain": min(time % 86400 // 3600, 12) * 0.5}

    streams, _ = init(steady("roof/a", 1800, payload, seconds=3 * 86400), tmp_path)
    assert streams["roof"]["fields"] == {"rain": {"kind": "counter", "resets": "daily"}}


@pytest.mark.parametrize(
    ("key", "names"), [("messstelle", ["zu", "ab"]), ("type", ["grid", "pv"]), ("depth", [10, 40])]
)
def test_a_key_whose_values_take_turns_tells_series_apart(tmp_path, key, names):
    capture = Capture()
    for time in range(0, 900, 60):
        for turn, name in enumerate(names):
            capture.send(time + turn, "site/a", {key: name, "x": wave(time, 20 + 300 * turn)})
    streams, _ = init(capture, tmp_path)
    assert streams["site"]["decoder"] == {"use": "json", "keys": [key]}
    cleaned = capture.clean(tmp_path, tmp_path / "made.yaml")
    assert cleaned.names == {("a", f"{name}.x") for name in names}


def test_a_state_that_goes_with_a_level_is_no_such_key(tmp_path):
    def payload(time):
        heating = time // 300 % 2
        return {"mode": ["idle", "heat"][heating], "w": wave(time, 5 + 900 * heating)}

    assert "decoder" not in init(steady("site/a", 60, payload), tmp_path)[0]["site"]


def test_readings_that_share_slots_are_counted(tmp_path):
    capture = steady("site/a", 60)
    for time in range(2, 1800, 600):
        capture.send(time, "site/a", {"t": 80})
    assert "3 readings share a slot with a different one, in 't'" in init(capture, tmp_path)[1]


def test_ids_that_two_topics_have_in_common_do_not_replace_the_node(tmp_path):
    capture = Capture()
    for time in range(0, 900, 30):
        for number, board in enumerate("ab"):
            slave = time // 30 % 2
            payload = {"id": slave, "w": wave(time, 100 + 100 * slave + 500 * number)}
            capture.send(time, f"boards/{board}", payload)
    init(capture, tmp_path)
    names = capture.clean(tmp_path, tmp_path / "made.yaml").names
    assert names == {(f"{board}/{slave}", "w") for board in "ab" for slave in (0, 1)}
