import random

import pytest

from engine_rig import T0
from operating_rig import Site, at_minute, minute_of, wave

COLD = wave(30, -20)
THAW = {"field": "temperature", "above": -15}


def freezer(alarm=None, **stream):
    return Site(alarms={"thaw": THAW | (alarm or {})}, **stream)


def stamped(site, arrival, minute, temperature):
    site.send(arrival * 60, time=at_minute(minute), temperature=temperature)


def test_it_waits_and_does_not_chatter():
    door = [-12.0] * 4
    thaw = [-14.0, -9.0] * 10 + [-15.2, -14.9] * 5
    site = freezer({"for": "10m", "clear": -17}, fields={"temperature": {"unit": "°C"}})
    site.play(COLD + door + COLD + thaw + [-18.0]).finish()
    assert site.alarms() == [("raised", 74), ("cleared", 94)]
    raised, cleared = site.events("alarm")
    assert raised == {
        "time": at_minute(74),
        "stream": "lab",
        "node": "a",
        "type": "alarm",
        "name": "thaw",
        "state": "raised",
        "field": "temperature",
        "value": -14.0,
        "unit": "°C",
        "condition": "above -15",
        "since": at_minute(64),
        "message": "a: thaw raised: temperature is -14.0 °C, above -15",
    }
    assert (cleared["value"], cleared["peak"]) == (-18, -9)


def test_with_no_duration_it_leaves_at_once_and_sees_every_sample():
    site = freezer().play(COLD)
    site.send(1800, temperature=-20)
    site.send(1805, temperature=-3)
    assert site.alarms() == [("raised", pytest.approx(30.083))]
    site.send(1810, temperature=-20)
    assert [state for state, _ in site.finish().alarms()] == ["raised", "cleared"]
    assert site.cell(30)["value"] == -20


@pytest.mark.parametrize("calibration", [[], {"offset": -0.3}])
@pytest.mark.parametrize(
    ("odd", "settings", "raises"),
    [
        (-9.5, {}, True),
        (5.0, {"range": [-30, -10]}, True),
        (85, {}, False),
        (85, {"range": [-30, -10]}, False),
        (0, {"sentinels": [0]}, False),
    ],
)
def test_it_judges_what_was_replaced_but_no_error_code(odd, settings, raises, calibration):
    site = freezer(fields={"temperature": settings | {"calibration": calibration}})
    site.play([*wave(100, -20), odd, *wave(10, -20, start=101)]).finish()
    assert site.alarms() == ([("raised", 100), ("cleared", 101)] if raises else [])


@pytest.mark.parametrize("calibration", [[], {"offset": 2}])
def test_an_impossible_value_raises_nothing(calibration):
    fields = {"humidity": {"calibration": calibration}}
    site = Site(fields=fields, alarms={"damp": {"field": "humidity", "above": 80}})
    site.play({"humidity": value} for value in [*wave(30, 50), 640, 50]).finish()
    assert site.cell(30, "humidity")["reason"] == "impossible"
    assert site.alarms() == []


def test_a_boiler_that_really_is_at_85_raises_it():
    site = Site(alarms={"hot": {"field": "temperature", "above": 84.9}})
    site.play([70 + step / 2 for step in range(31)] + [84.5, 84]).finish()
    assert site.alarms() == [("raised", 30), ("cleared", 31)]


def test_neither_death_nor_error_codes_nor_eviction_clear_it():
    site = freezer(durable=True, window=5, max_gap="3m").play([-10, -127])
    site.play(wave(200, -20), 3, "b").restart()
    assert site.engine.report()[0].series == 1
    assert site.alarms() == [("raised", 0)]
    assert [(each.node, each.name) for each in site.engine.report()[0].alarms] == [("a", "thaw")]
    assert site.play([-20], 210).alarms() == [("raised", 0), ("cleared", 210)]


def test_estimates_do_not_make_it_last():
    site = freezer({"for": "10m"}).play([*COLD, -10, -10]).until(100)
    assert site.cell(45)["value"] > -15
    assert site.alarms() == []


def test_a_band_with_a_level_for_each_side():
    alarm = {"field": "temperature", "below": 2, "above": 8, "clear": [3, 7]}
    site = Site(alarms={"fridge": alarm}).play([5, 8, 8.1, 7.5, 7, 2, 1.9, 2.5, 3])
    assert site.alarms() == [("raised", 2), ("cleared", 4), ("raised", 6), ("cleared", 8)]


@pytest.mark.parametrize(
    ("equals", "calm", "alarming"),
    [(True, False, True), ("on", "OFF", "ON"), (True, 0, 1), (["smoke", "heat"], "none", "Heat")],
)
def test_a_states_value(equals, calm, alarming):
    site = Site(alarms={"danger": {"field": "x", "equals": equals}})
    site.play({"x": value} for value in (calm, alarming, alarming, calm))
    assert site.alarms() == [("raised", 1), ("cleared", 3)]


def test_a_door_that_stays_open_is_raised_on_time_with_no_further_message():
    alarms = {"ajar": {"field": "door", "equals": "open", "for": "90s"}}
    site = Site(alarms=alarms, reporting="on_change", period="1h", durable=True)
    site.play([{"door": "open"}, {"door": "closed"}, {"door": "open"}]).restart().until(2)
    assert site.engine.due() == pytest.approx(T0 + 210, abs=0.01)
    assert site.until(3.4).alarms() == []
    assert site.until(3.6).alarms() == [("raised", 3.5)]


def test_silence_counts_error_codes_and_spares_passers_by():
    site = Site(alarms={"dead": {"field": "temperature", "silent": "10m"}}, settle=2)
    site.play([20], node="stray").play([*wave(20), *[-127] * 20, 20.7]).finish()
    assert site.alarms() == [("raised", 29), ("cleared", 40)]


def test_a_named_node_that_never_reports_is_missed():
    site = Site(nodes={"cellar": {"alarms": {"dead": {"silent": "10m"}}}}).until(0).until(11)
    assert [event["node"] for event in site.events("alarm")] == ["cellar"]


def test_the_gateways_own_downtime_is_no_silence_but_a_restart_hides_none():
    site = Site(alarms={"dead": {"silent": "30m"}}, durable=True)
    for minute in range(5):
        site.play([20], minute).play([20], minute, "b")
    site.until(6).now = 100 * 60
    site.restart().until(100).play(wave(10), 101).restart().play(wave(10), 111)
    assert [(each["node"], minute_of(each["time"])) for each in site.events("alarm")] == [
        ("b", 103)
    ]


def test_restarts_at_any_point_change_no_event():
    chance = random.Random(3)
    readings = [chance.choice([-20, -16, -14, -14, -12, -127, None]) for _ in range(90)]
    logs = []
    for share in (0, 0.3):
        site = freezer({"for": "2m", "clear": -17}, durable=True, outliers=["sentinel"])
        for minute, reading in enumerate(readings):
            site.play([reading], minute)
            if chance.random() < share:
                site.restart()
        logs.append(site.finish().events("alarm"))
    assert len(logs[0]) > 6
    assert logs[0] == logs[1]


@pytest.mark.parametrize("alarms", [{}, {"thaw": {"field": "other", "above": 0}}])
def test_one_that_is_removed_while_raised_is_cleared(alarms):
    site = freezer(durable=True).play([-10, -10]).until(3).restart(alarms=alarms).restart()
    assert [each.get("reason") for each in site.events("alarm")] == [None, "no longer configured"]


def test_one_whose_stream_is_removed_is_cleared():
    site = freezer(durable=True).play([-10, -10]).until(3)
    site.top["streams"] = {"other": {"topics": ["other/{node}"], "period": "1m"}}
    site.restart()
    assert [each.get("reason") for each in site.events("alarm")] == [None, "no longer configured"]


def test_a_thaw_in_late_readings_is_logged_once():
    site = freezer({"for": "5m"})
    for minute in [*range(10), *range(30, 35)]:
        stamped(site, minute, minute, -20 + minute / 100)
    for arrival in (34.5, 36.5):
        for minute in range(10, 30):
            stamped(site, arrival, minute, -10 if 12 <= minute < 25 else -19)
        stamped(site, arrival + 0.5, arrival + 0.5, -20)
    site.until(45)
    assert site.alarms() == [("raised", 17), ("cleared", 25)]
    assert all(each["late"] for each in site.events("alarm"))


def test_late_readings_show_that_a_thaw_has_lasted():
    site = freezer({"for": "10m"})
    for minute in range(10):
        stamped(site, minute, minute, -20 + minute / 100)
    stamped(site, 30, 30, -10)
    for minute in range(10, 30):
        stamped(site, 30.2, minute, -10 - minute / 100)
    stamped(site, 31, 31, -10)
    assert site.until(33).alarms() == [("raised", 20)]


def test_late_readings_show_that_two_openings_were_no_thaw():
    site = freezer({"for": "10m"}, timestamps="device")
    for minute in range(10):
        stamped(site, minute, minute, -10 if minute == 9 else -20)
    stamped(site, 16, 16, -10)
    for minute in range(10, 16):
        stamped(site, 16.2, minute, -19)
    for minute in range(17, 24):
        stamped(site, minute, minute, -10 if minute < 21 else -20)
    assert site.finish().alarms() == []


@pytest.mark.parametrize(("lasting", "raised"), [("0s", 35), ("5m", 40)])
def test_a_thaw_in_the_brokers_backlog_gets_its_own_times(lasting, raised):
    site = freezer({"for": lasting}, durable=True).play(COLD).until(29.5)
    site.now = 59.5 * 60
    site.restart("backlog")
    for index in range(30):
        site.send(59.5 * 60 + index / 100, temperature=-10 if 5 <= index < 20 else -19)
    site.engine.source("live", T0 + 59.6 * 60)
    site.play(COLD[:5], 60).finish()
    assert site.alarms() == [("raised", raised), ("cleared", 50)]


def test_on_a_derived_field_it_sees_a_replaced_reading_but_no_estimate():
    site = Site(
        fields={"temperature": {"range": [-30, -10]}},
        derived={"margin": {"formula": "-15 - temperature"}},
        alarms={"thin": {"field": "margin", "below": 0}},
    )
    site.play([*COLD, 85, -20, 5, -20, None, -20]).finish()
    assert site.alarms() == [("raised", 32), ("cleared", 33)]


def test_it_works_on_the_data_clock():
    alarms = {"thaw": THAW | {"for": "3m"}, "dead": {"silent": "10m"}}
    site = Site(alarms=alarms, clock="data")
    for minute in [*range(20), *range(40, 45)]:
        site.engine.feed("lab", "a", T0 + minute * 60, {"temperature": -10 if minute < 8 else -20})
    assert site.finish().alarms() == [
        ("raised", 3),
        ("cleared", 8),
        ("raised", 29),
        ("cleared", 40),
    ]


def test_changes_of_health_are_logged_once_each():
    site = Site(max_gap="5m", durable=True).play(wave(10)).until(30).restart().until(40)
    site.restart().play(wave(5), 40).finish()
    changes = [(each["previous"], each["state"]) for each in site.events("health")]
    assert changes == [("online", "offline"), ("offline", "online")]
    topics = {topic for kind, topic, _ in site.messages if kind == "event"}
    assert topics == {"sensorgate/event/lab/a"}


def test_a_new_period_raises_and_announces_nothing_again():
    site = freezer(durable=True).annotate("note", 0, note="installed").play([-10, -10]).until(3)
    site.restart(period="30s").play([-10, -10, -20], 4).finish()
    assert site.alarms() == [("raised", 0), ("cleared", 6)]
    assert len(site.events("annotation")) == 1


@pytest.mark.parametrize("queued", [False, True])
@pytest.mark.parametrize("silence", [0, 10])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_readings_that_arrive_at_one_instant_are_each_judged_once(queued, silence, count):
    site = freezer().play(COLD)
    now = (len(COLD) + silence) * 60
    if queued:
        site.restart(source="backlog")
    for value in [-20.5, -3, -19, -4][:count]:
        site.send(now, temperature=value)
    if queued:
        site.engine.source("live", T0 + now)
    states = [state for state, _ in site.finish().alarms()]
    assert states == ["raised", "cleared", "raised"][: count - 1]
