"""Devices and kinds of field, from a capture to what is published."""

import pytest

from household import START, Capture, household, iso, run, wave

LAB = {"topics": ["lab/{node}"], "period": "60s"}


def minutes(field, values, node="a", capture=None):
    """One value a minute; None is a lost message."""
    capture = capture or Capture()
    for minute, value in enumerate(values):
        if value is not None:
            capture.send(minute * 60 + 1, f"lab/{node}", {field: value})
    return capture


def warm(count, middle=12):
    return [round(wave(minute * 60, middle), 1) for minute in range(count)]


def test_seven_families_go_through_init_and_clean_with_no_edit(tmp_path):
    capture = household()
    run("init", capture.write(tmp_path), "-o", tmp_path / "made.yaml")
    cleaned = capture.clean(tmp_path, tmp_path / "made.yaml")
    assert cleaned.on("rejected") == []
    assert cleaned.names == set(capture.truth)
    for (node, field), truth in capture.truth.items():
        slots = cleaned.series(node, field)
        taken = [
            (time, value)
            for time, (value, status) in slots.items()
            if status in ("measured", "suspect")
        ]
        assert [value for _, value in taken] == [value for _, value in truth], (node, field)
        times = sorted(slots)
        period = times[1] - times[0] if len(times) > 1 else 60
        assert all(
            abs(START + slot - time) <= period
            for (slot, _), (time, _) in zip(taken, truth, strict=True)
        )
        assert {status for _, status in slots.values()} <= {
            "measured",
            "held",
            "imputed",
            "missing",
        }, (node, field)
    (estimate,) = (
        value
        for value, status in cleaned.series("apiary", "hive_mass").values()
        if status == "imputed"
    )
    assert estimate == pytest.approx(wave(1241, 38), abs=0.05)


class TestCounters:
    def clean(self, tmp_path, values, **settings):
        cleaned = minutes("e", values).clean(
            tmp_path, LAB | {"fields": {"e": {"kind": "counter", **settings}}}
        )
        return [list(cleaned.series("a", "e", live).values()) for live in (True, False)]

    def test_a_reading_of_zero_is_not_counted_again(self, tmp_path):
        for series in self.clean(tmp_path, [*range(500, 510), 0, *range(511, 520)]):
            assert series[10][1] == "replaced"
            assert 509 <= series[10][0] <= 511
            assert series[-1] == (519, "measured")

    @pytest.mark.parametrize("before", [range(500, 530, 3), range(65508, 65536, 3)])
    def test_a_reset_or_a_wrap_is_held_back_and_then_restored(self, tmp_path, before):
        values = [*before, *range(2, 80, 3)]
        live, final = self.clean(tmp_path, values)
        assert live[10] == (before[-1], "replaced")
        assert final == [(value, "measured") for value in values]

    def test_a_gap_neither_runs_backwards_nor_overshoots(self, tmp_path):
        _, final = self.clean(tmp_path, [*range(0, 300, 10), None, None, None, 292, 293])
        values = [value for value, _ in final]
        assert len(values) == 35
        assert values == sorted(values)

    def test_tasmotas_today_starts_again_at_local_midnight(self, tmp_path):
        capture = Capture()
        midnight = 16 * 3600
        for time in range(midnight - 7200, midnight + 3600, 300):
            capture.send(
                time,
                "tele/a/SENSOR",
                {"ENERGY": {"Today": round((time - midnight) % 86400 / 1e4, 3)}},
            )
        live = capture.clean(tmp_path, {"preset": "tasmota"}).series("a", "ENERGY.Today", live=True)
        assert live[midnight][0] == 0
        assert live[midnight + 1800] == (0.18, "measured")


def test_an_angle_is_estimated_and_averaged_round_the_circle(tmp_path):
    values = [352, 356, 359, 2, 357, 354, None, 4, 8, 1, *[0] * 3]
    settings = {
        "fields": {"w": {"kind": "angle"}},
        "aggregators": [{"use": "summary", "every": "10m"}],
    }
    cleaned = minutes("w", values).clean(tmp_path, LAB | settings)
    series = cleaned.series("a", "w")
    assert [status for _, status in series.values()] == [
        "imputed" if v is None else "measured" for v in values
    ]
    for angle in (series[360][0], cleaned.on("aggregate")[0]["fields"]["w"]["mean"]):
        assert 0 <= angle < 360
        assert min(angle, 360 - angle) < 7


def test_a_state_is_held_and_an_event_is_not(tmp_path):
    capture = minutes("t", warm(5)).send(2, "lab/a", {"mode": "eco", "step": 3, "push": "single"})
    capture.send(122, "lab/a", {"mode": "boost"}).send(130, "lab/a", {"mode": "eco"})
    cleaned = capture.clean(
        tmp_path, LAB | {"fields": {"step": {"kind": "state"}, "push": {"kind": "event"}}}
    )
    assert list(cleaned.series("a", "step").values()) == [(3, "measured"), *[(3, "held")] * 4]
    assert cleaned.series("a", "push") == {0: ("single", "measured")}
    assert "boost" in str(cleaned.on("clean")[2]["quality"]["mode"]["samples"])


def test_the_mean_of_an_on_change_series_is_weighted_by_time(tmp_path):
    capture = Capture()
    for time, watts in ((0, 0), (480, 100), (540, 100.5), (600, 0), (700, 0)):
        capture.send(time, "lab/a", {"w": watts})
    settings = {"reporting": "on_change", "aggregators": [{"use": "summary", "every": "10m"}]}
    assert capture.clean(tmp_path, LAB | settings).on("aggregate")[0]["fields"]["w"][
        "mean"
    ] == pytest.approx(20.05)


def test_fields_by_pattern_ignored_and_for_one_node(tmp_path):
    capture = Capture()
    for node in ("room", "oven"):
        capture.send(0, f"lab/{node}", {"t_in": 180, "t_out": 20, "debug": {"heap": 1}})
    settings = {
        "fields": {"t_*": {"range": [-20, 60]}, "debug.*": {"ignore": True}},
        "nodes": {"oven": {"fields": {"t_in": {"range": [0, 300]}}}},
    }
    cleaned = capture.clean(tmp_path, LAB | settings)
    assert {field for _, field in cleaned.names} == {"t_in", "t_out"}
    assert (cleaned.series("room", "t_in")[0][1], cleaned.series("oven", "t_in")[0][1]) == (
        "replaced",
        "measured",
    )


def test_a_swapped_device_keeps_its_history_under_an_alias(tmp_path):
    capture = minutes(
        "t", [None] * 6 + [7.0], "new", minutes("t", [1.0, 2.0, 3.0, 4.0, 5.0], "old")
    )
    cleaned = capture.clean(tmp_path, LAB | {"nodes": {"shelf": {"aliases": ["old", "new"]}}})
    assert cleaned.names == {("shelf", "t")}
    assert cleaned.series("shelf", "t")[300] == (pytest.approx(6, abs=0.5), "imputed")


@pytest.mark.parametrize("topic", ["zigbee2mqtt/a/b/availability", "zigbee2mqtt/bridge/state"])
def test_going_offline_ends_held_values(tmp_path, topic):
    capture = (
        Capture().send(0, "zigbee2mqtt/a/b", {"t": 4.5}).send(200, topic, {"state": "offline"})
    )
    cleaned = capture.send(900, "zigbee2mqtt/a/b", {"t": 5.5}).clean(
        tmp_path, {"preset": "zigbee2mqtt"}
    )
    series = cleaned.series("a/b", "t")
    assert series[120] == (4.5, "held")
    assert [value for time, (value, _) in series.items() if time > 240 and value is not None] == [
        5.5
    ]
    assert [health["state"] for health in cleaned.on("health")] == ["online", "offline", "online"]


def test_somebody_elses_status_topic_makes_no_node(tmp_path):
    capture = Capture().send(0, "homeassistant/status", "online").send(1, "nas/status", "offline")
    cleaned = (
        capture.send(2, "a/sensor/t/state", "1")
        .send(200, "a/sensor/t/state", "1")
        .clean(tmp_path, {"preset": "esphome"})
    )
    assert {line["payload"]["node"] for line in cleaned.lines} == {"a"}


def test_none_is_a_word_among_words_and_no_reading_among_numbers(tmp_path):
    capture = minutes("alarm", ["none", "smoke", "None"], capture=minutes("t", [4.5, "None", 4.5]))
    cleaned = capture.clean(tmp_path, LAB)
    assert cleaned.measured("a", "alarm") == ["none", "smoke", "None"]
    assert cleaned.measured("a", "t") == [4.5, 4.5]


@pytest.mark.parametrize("last_seen", [{}, {"last_seen": iso(0)}])
def test_after_zigbee2mqtt_restarts_only_a_live_sensor_is_held_again(tmp_path, last_seen):
    capture = Capture()
    for time in (0, 1262):
        for name in ("live", "dead"):
            capture.send(time, f"zigbee2mqtt/{name}", {"t": 4.5, **last_seen})
    capture.send(600, "zigbee2mqtt/dead/availability", "offline")
    capture.send(1000, "zigbee2mqtt/bridge/state", "offline")
    capture.send(1260, "zigbee2mqtt/bridge/state", "online")
    capture.send(2000, "zigbee2mqtt/lamp", {"brightness": 3})
    cleaned = capture.clean(tmp_path, {"preset": "zigbee2mqtt"})
    assert cleaned.measured("live", "t") == cleaned.measured("dead", "t") == [4.5]
    assert cleaned.series("live", "t")[1800] == (4.5, "held")
    assert cleaned.series("dead", "t").get(1800, (None,))[0] is None


def test_a_retained_value_is_no_fresh_measurement(tmp_path):
    capture = (
        Capture()
        .send(0, "a/sensor/t/state", "3.5", retain=True)
        .send(120, "a/sensor/t/state", "4.5")
    )
    series = capture.clean(tmp_path, {"preset": "esphome"}).series("a", "t")
    assert [value for value, status in series.values() if status == "measured"] == [4.5]


def test_cached_zigbee_fields_are_not_taken_for_a_stuck_sensor(tmp_path):
    capture = Capture()
    for minute in range(900):
        capture.send(
            minute * 60,
            "zigbee2mqtt/a",
            {"t": warm(minute + 1)[-1] if minute < 200 else 12.3, "n": minute % 7},
        )
    series = capture.clean(tmp_path, {"preset": "zigbee2mqtt"}).series("a", "t")
    assert {status for time, (_, status) in series.items() if time > 13_000} == {"measured"}


@pytest.mark.parametrize(
    "written", [lambda time: iso(time + 3600, "%Y-%m-%dT%H:%M:%S"), lambda _: "1970-01-01T00:00:09"]
)
@pytest.mark.parametrize("zone", [{}, {"timezone": "UTC"}])
def test_a_tasmota_clock_that_is_local_or_unset_gives_way_to_arrival(tmp_path, written, zone):
    capture = Capture()
    for time in (0, 300, 600):
        capture.send(time + 2, "tele/a/SENSOR", {"Time": written(time), "S": {"T": time}})
    series = capture.clean(tmp_path, {"preset": "tasmota", **zone}).series("a", "S.T")
    assert series == {time: (time, "measured") for time in (0, 300, 600)}


def test_senml_and_line_protocol_place_each_reading_at_its_own_time(tmp_path):
    pack = [{"bn": "a:", "n": "m.v", "v": 2}, {"n": "m.v", "t": -60, "v": 1}]
    lines = f"m,node=a v=1 {START:.0f}000\nm,node=a v=2 {START + 60:.0f}000000000"
    for decoder, payload in (("senml", pack), ("influx", lines)):
        cleaned = Capture().send(60, "lab/a", payload).clean(tmp_path, LAB | {"decoder": decoder})
        assert cleaned.series("a", "m.v") == {0: (1, "measured"), 60: (2, "measured")}


def test_the_deadband_through_the_engine(tmp_path):
    capture = minutes("t", [20.0, 20.2, None, 20.4, 20.6, 20.6]).send(5, "lab/a", {"door": "shut"})
    cleaned = capture.clean(tmp_path, LAB | {"aggregators": [{"use": "deadband", "band": 0.5}]})
    assert [(message["start"], message["fields"]) for message in cleaned.on("aggregate")] == [
        (iso(0), {"t": 20.0, "door": "shut"}),
        (iso(240), {"t": 20.6}),
    ]
