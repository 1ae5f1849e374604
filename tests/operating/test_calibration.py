import pytest

from operating_rig import Site, at_minute, wave


def calibrated(calibration, durable=False, **settings):
    fields = {"temperature": {"calibration": calibration, **settings}}
    return Site(fields=fields, durable=durable)


@pytest.mark.parametrize(
    ("settings", "reading", "value"),
    [
        ({"calibration": {"gain": 1.02, "offset": -0.3}}, 20.13, 20.2326),
        ({"calibration": {"offset": -0.3}}, 20, 19.7),
        ({"calibration": {"points": [[30, 31], [0, 0], [10, 11]]}}, 5, 5.5),
        ({"calibration": {"points": [[0, 0], [10, 11], [30, 31]]}}, 40, 41),
        ({"calibration": {"formula": "x**2 / 30"}}, 20, 13.3333),
        ({"unit": "°C", "convert_from": "degF"}, 68.1, 20.0556),
        ({"unit": "°C", "convert_from": "°F", "calibration": {"offset": 1}}, 68, 21),
    ],
)
def test_a_value_is_calibrated_and_keeps_its_reading(settings, reading, value):
    site = Site(fields={"temperature": settings}).play([reading]).finish()
    assert site.cell(0) == {"value": value, "status": "measured", "raw": reading}


def test_a_node_has_its_own_and_text_is_left_alone():
    own = {"b": {"fields": {"*": {"calibration": {"offset": 2}}}}}
    site = Site(fields={"temperature": {"calibration": {"offset": 1}}}, nodes=own)
    for node in "ab":
        site.send(0, node, temperature=20, mode="eco", on=True)
    site.finish()
    assert site.final("a")[0]["fields"] == {"temperature": 21, "mode": "eco", "on": True}
    assert site.final("b")[0]["fields"] == {"temperature": 22, "mode": "eco", "on": True}


def test_a_new_calibration_is_no_fault_and_error_codes_are_still_known():
    readings = wave(200)
    readings[150] = 85
    readings[160] = -127
    site = calibrated([{"offset": 1}, {"from": at_minute(100), "gain": 2}])
    site.play(readings).finish()
    assert site.cell(99)["value"] == pytest.approx(readings[99] + 1)
    assert site.cell(100)["value"] == pytest.approx(readings[100] * 2)
    flagged = {minute for minute in range(200) if site.cell(minute)["status"] != "measured"}
    assert flagged == {150, 160}
    for minute in flagged:
        cell = site.cell(minute)
        assert (cell["raw"], cell["reason"]) == (readings[minute], "sentinel")
        assert cell["value"] == pytest.approx(2 * readings[minute - 1], abs=0.5)
    assert not site.events("health")


def test_a_probe_that_is_cleaned_on_the_date_is_no_fault_either():
    readings = wave(100, 26) + wave(60, 20, start=100)
    site = calibrated([{"offset": -6}, {"from": at_minute(100)}]).play(readings).finish()
    assert set(site.column("status", range(160))) == {"measured"}


def test_the_range_is_about_calibrated_values():
    site = calibrated({"offset": 10}, range=[25, 35]).play([20, 20.1, 26, 20.2]).finish()
    assert site.column("status", range(4)) == ["measured", "measured", "replaced", "measured"]
    assert site.column("raw", [2]) == [26]


def test_a_reading_that_the_formula_cannot_take_is_replaced():
    site = calibrated({"formula": "sqrt(x)"}).play([400, 401, -4, 402]).finish()
    cell = site.cell(2)
    assert (cell["status"], cell["raw"], cell["reason"]) == ("replaced", -4, "impossible")
    assert 20 <= cell["value"] <= 20.1


def test_counts_become_a_percentage_without_being_called_impossible():
    points = [[300, 100], [900, 0]]
    site = Site(fields={"humidity": {"unit": "%", "calibration": {"points": points}}})
    site.play({"humidity": round(value)} for value in wave(80, 600, 40)).finish()
    assert set(site.column("status", range(80), "humidity")) == {"measured"}
    assert site.cell(0, "humidity")["value"] == 50


def test_a_restored_reading_is_calibrated_once():
    readings = [*wave(100), 45.0, 45.1, 45.05, 45.15, 45.1, 45.2]
    site = calibrated({"gain": 1.5}).play(readings).finish()
    assert site.column("value", range(100, 106)) == pytest.approx([1.5 * x for x in readings[100:]])
    assert site.column("raw", range(100, 106)) == readings[100:]


def test_late_readings_estimates_and_aggregates_are_calibrated():
    fields = {"temperature": {"calibration": {"offset": 10}}}
    site = Site(fields=fields, aggregators=[{"use": "summary", "every": "10m"}])
    for minute in [*range(4), *range(6, 20), 4]:
        site.send(
            max(site.now + 1, minute * 60), time=at_minute(minute), temperature=20 + minute / 10
        )
    site.until(25)
    assert site.cell(4) == {"value": 30.4, "status": "measured", "raw": 20.4}
    assert site.cell(5)["value"] == pytest.approx(30.5, abs=0.11)
    first = [each for each in site.of("aggregate") if each["start"] == at_minute(0)][-1]
    assert first["fields"]["temperature"]["mean"] == pytest.approx(30.45, abs=0.02)


def test_a_held_value_follows_a_new_calibration():
    fields = {"temperature": {"calibration": [{"offset": 1}, {"from": at_minute(5), "offset": 2}]}}
    site = Site(fields=fields, reporting="on_change").play([20, 20.5]).until(9)
    assert site.column("value", range(3, 8)) == [21.5, 21.5, 22.5, 22.5, 22.5]


def test_a_backdated_calibration_revises_the_window_and_an_undated_one_does_not():
    readings = wave(60)
    site = calibrated({"offset": 1}, durable=True).play(readings[:30]).until(30)
    site.restart(fields={"temperature": {"calibration": {"offset": 2}}})
    site.play(readings[30:40], 30).until(40)
    assert not site.of("revised")
    backdated = [{"offset": 2}, {"from": at_minute(20), "offset": 5}]
    site.restart(fields={"temperature": {"calibration": backdated}})
    site.play(readings[40:], 40).finish()
    offsets = [round(site.cell(minute)["value"] - readings[minute], 6) for minute in range(60)]
    assert offsets == [1] * 20 + [5] * 40


def test_restarts_change_nothing():
    readings = wave(120)
    readings[70] = -127
    readings[90] = None
    results = []
    for restarts in ([], [30, 70, 71, 91]):
        site = calibrated({"gain": 2, "offset": 1}, durable=True)
        for minute, reading in enumerate(readings):
            site.play([reading], minute)
            if minute in restarts:
                site.stop()
                site.restart()
        site.finish()
        results.append([site.column(key, range(120)) for key in ("status", "raw")])
    assert results[0] == results[1]


def test_home_assistant_gets_calibrated_values_at_once_and_no_error_code():
    fields = {"temperature": {"calibration": {"offset": -0.5}}}
    site = Site(top={"homeassistant": True}, fields=fields).play([85, 20.0, 20.01, 20.02, 20.01])
    shown = b" ".join(site.of("homeassistant")).decode()
    assert "19.51" in shown
    assert "84.5" not in shown
