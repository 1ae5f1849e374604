"""Earlier slots go out again when more is known, and only then."""

import random

import pytest

from engine_rig import T0, Rig, statuses, values

PLAIN = {"outliers": [], "imputer": "linear"}


def test_a_gap_is_filled_live_and_revised_when_it_ends():
    rig = Rig(**PLAIN).series([1.5, 1.0, None, None, 2.5]).finish()
    assert values(rig.live()) == [1.5, 1, 1, 1, 2.5]
    assert values(rig.final()) == [1.5, 1, 1.5, 2, 2.5]
    quality = rig.final()[20]["quality"]["x"]
    assert (quality["status"], quality["method"]) == ("imputed", "linear")
    assert quality["low"] <= 1.5 <= quality["high"]


def test_a_late_reading_is_listed_as_measured_and_its_neighbours_are_estimated_again():
    rig = Rig(**PLAIN)
    for at, taken, x in ((0, 0, 10), (40, 40, 10), (55, 20, 30), (60, 60, 10)):
        rig.send(at, ts=T0 + taken, x=x)
    final = rig.finish().final()
    assert values(final)[:5] == [10, 20, 30, 20, 10]
    assert final[20]["quality"] == {"x": {"status": "measured"}}
    assert final[20]["observed"] == {"time": "2026-03-04T00:00:20Z", "clock": "device"}


def test_a_late_reading_joins_one_that_is_there():
    rig = Rig(**PLAIN)
    for at, taken, x in ((0, 0, 10), (10, 10, 10), (25, 1, 4), (26, 1, 4), (35, 1, 4)):
        rig.send(at, ts=T0 + taken, x=x)
    assert rig.finish().final()[0]["fields"] == {"x": 4}
    assert rig.final()[0]["quality"]["x"]["samples"] == [10, 4]
    assert rig.final()[0]["revision"] == 1


def test_estimates_around_a_backfill_are_revised_once():
    rig = Rig(**PLAIN)
    rig.send(0, ts=T0, x=0)
    for index, taken in enumerate(range(10, 130, 10)):
        rig.send(305 + index * 2, ts=T0 + taken, x=taken)
    assert [
        len(versions)
        for (_, time, _), versions in rig.advance(360).versions.items()
        if time in (100, 200)
    ] == [
        2,
        2,
    ]
    assert values(rig.final())[:14] == [*range(0, 130, 10), 120]


def test_a_backfill_into_a_quiet_stretch_goes_out_as_revisions():
    rig = Rig(max_gap="30s", **PLAIN)
    for at, taken in ((0, 0), (200, 200), (201, 100)):
        rig.send(at, ts=T0 + taken, x=taken)
    assert rig.finish().final()[100]["revision"] == 1
    assert list(rig.live()) == sorted(rig.live())


def test_a_replaced_reading_travels_with_its_estimate_even_if_it_comes_late():
    rig = Rig(fields={"x": {"range": [0, 50]}}, **PLAIN)
    for at, taken, x in ((0, 0, 10), (10, 10, 99), (20, 20, 20), (40, 40, 40), (55, 30, -5)):
        rig.send(at, ts=T0 + taken, x=x)
    final = rig.finish().final()
    assert (values(final), statuses(final)[1::2]) == ([10, 15, 20, 30, 40], ["replaced"] * 2)
    assert [final[time]["quality"]["x"]["raw"] for time in (10, 30)] == [99, -5]


def test_a_replaced_reading_with_nothing_to_go_on_is_null():
    rig = (
        Rig(fields={"x": {"range": [0, 50]}}, max_gap="30s", **PLAIN)
        .series([99, 1, 99, 99, 99, 99, 99])
        .finish()
    )
    assert values(rig.live()) == [None, 1, 1, 1, 1, None, None]
    assert statuses(rig.live()).count("replaced") == 6


def test_states_are_held_events_are_not_and_a_gauge_outlives_a_word():
    rig = Rig(fields={"press": {"kind": "event"}}, **PLAIN)
    rig.send(0, door="open", wet=False, press="single", x="starting")
    rig.send(20, x=1.0)
    rig.send(40, x=3.0)
    final = rig.finish().final()
    assert final[10]["fields"] == {"door": "open", "wet": False, "x": "starting"}
    assert final[40]["quality"] == {"door": {"status": "held"}, "wet": {"status": "held"}}
    assert values(final)[2:] == [1, 2, 3]


def test_an_on_change_series_is_held_and_a_late_change_is_carried_forward():
    rig = Rig(reporting="on_change", **PLAIN)
    for at, taken, x in ((0, 0, 1.5), (50, 50, 3.5), (62, 20, 2.5)):
        rig.send(at, ts=T0 + taken, x=x)
    assert values(rig.advance(80).final()) == [1.5, 1.5, 2.5, 2.5, 2.5, 3.5, 3.5, 3.5]
    assert statuses(rig.final())[:4] == ["measured", "held", "measured", "held"]


def test_an_on_change_value_is_held_beyond_the_window_until_max_gap():
    rig = Rig(reporting="on_change", window=5, max_gap="300s", **PLAIN).series([7]).advance(1000)
    assert values(rig.live()) == [7] * 31 + [None]


def test_a_replaced_on_change_reading_is_not_held():
    rig = (
        Rig(reporting="on_change", fields={"x": {"range": [0, 9]}}, **PLAIN)
        .series([1, None, 99, None, 2])
        .finish()
    )
    assert values(rig.final()) == [1, 1, 1, 1, 2]


def test_a_counter_is_held_live_and_never_runs_backwards_or_overshoots():
    rig = (
        Rig(fields={"x": {"kind": "counter"}}, **PLAIN)
        .series([100, 101, None, None, None, 109])
        .finish()
    )
    assert (values(rig.live()), statuses(rig.live())[2]) == ([100, 101, 101, 101, 101, 109], "held")
    assert values(rig.final()) == [100, 101, 103, 105, 107, 109]


@pytest.mark.parametrize("imputer", ["auto", "mean", "spline"])
def test_no_imputer_harms_a_counter_or_a_flag_that_nobody_configured(imputer):
    rng = random.Random(1)
    rig = Rig(imputer=imputer)
    total = 0.0
    for count in range(200):
        total = round(total + rng.choice([0, 0.1, 2.5]), 1)
        if count < 60 or count == 199 or rng.random() > 0.3:
            rig.send(count * 10, total=total, flag=int(rng.random() < 0.2))
    for view in (rig.finish().live(), rig.final()):
        assert values(view, "total") == sorted(values(view, "total"))
        assert {repr(value) for value in values(view, "flag")} == {"0", "1"}


def test_an_angle_takes_the_short_way_round():
    rig = Rig(fields={"x": {"kind": "angle"}}, **PLAIN).series([340, 350, None, None, 20]).finish()
    assert values(rig.final()) == [340, 350, 0, 10, 20]


def test_estimates_keep_the_precision_sign_and_range_of_the_series():
    rig = (
        Rig(fields={"x": {"range": [-50, 0.5]}}, **PLAIN)
        .series([0.0, 0.5, 0.1, None, None, 0.5])
        .finish()
    )
    assert values(rig.final())[3:5] == [0.2, 0.4]
    quality = rig.final()[30]["quality"]["x"]
    assert 0 <= quality["low"] <= quality["high"] <= 0.5


@pytest.mark.parametrize(
    ("scale", "once", "capped"), [(100, 95.0, True), (360, 350.0, True), (100, 100.5, False)]
)
def test_estimates_stop_at_a_full_scale_that_no_reading_has_passed(scale, once, capped):
    readings = [once] + [scale - 0.1, scale - 6.0] * 70 + [scale - 0.1, None]
    rig = Rig(**PLAIN).series([*readings, scale - 0.1]).finish()
    high = rig.live()[10 * (len(readings) - 1)]["quality"]["x"]["high"]
    assert high == scale if capped else high > scale


@pytest.mark.parametrize(
    ("tops", "capped"), [((812.5, 812.5, 812.5), True), ((812.5, 812.5, 812.4), False)]
)
def test_estimates_stop_where_several_nodes_saturate(tops, capped):
    rig = Rig(**PLAIN)
    for slot in range(142):
        for node, top in zip("abc", tops, strict=True):
            if (slot, node) != (141, "a"):
                rig.send(10 * slot, node=node, x=top - 6 * (slot % 2))
    high = rig.finish().live("a")[1410]["quality"]["x"]["high"]
    assert high == 812.5 if capped else high > 812.5


def test_a_node_with_many_flagged_readings_is_faulty_until_it_recovers():
    rig = (
        Rig(fields={"x": {"sentinels": [-99]}}, **PLAIN)
        .series([20.0] * 3 + [-99] * 10 + [20.0] * 20)
        .finish()
    )
    assert [(body["state"], body["reason"]) for body in rig.of("health")] == [
        ("online", None), ("faulty", "x: sentinel"), ("online", None),
    ]  # fmt: skip


def test_a_late_reading_deep_in_the_window_keeps_what_was_said_of_its_neighbours():
    rig = Rig(durable=True, outliers=[], imputer="linear", fields={"y": {"range": [0, 9]}})
    for slot in range(400):
        rig.send(slot * 10, y=99 if slot == 20 else 5, **({} if slot == 20 else {"x": slot}))
        if slot == 350:
            rig.restart()
    rig.send(3995, ts=T0 + 200, x=77)
    body = rig.finish().final()[200]
    assert body["fields"] == {"y": 5, "x": 77}
    assert (body["quality"]["y"]["raw"], body["quality"]["x"]) == (99, {"status": "measured"})


def test_a_slot_can_be_revised_hundreds_of_times_and_through_a_restart():
    rig = Rig(durable=True, clock="data", outliers=[], imputer="last", max_gap="10s")
    for step in range(1, 300):
        rig.send(0, "b", ts=T0 + 10 * step, x=1)
        rig.send(0, ts=T0, **{f"f{step}": step})
        if step in (200, 280):
            rig.restart()
    body = rig.finish().final()[0]
    assert body["revision"] > 290
    assert len(body["fields"]) == 299
