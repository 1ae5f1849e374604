"""Lone spikes are replaced, and what only looks like one is not."""

import numpy as np
import pytest

from detection_rig import PERIOD, Site, room, weather

JUMP = "suspect", "jump"
SPIKE = "replaced", "spike"


def raised(readings, first, by, length=1):
    return [
        round(value + by, 2) if first <= at < first + length else value
        for at, value in enumerate(readings)
    ]


@pytest.mark.parametrize("by", [8, -8])
def test_a_spike_is_suspect_live_and_replaced_by_a_revision(by):
    readings = raised(room(70), 60, by)
    site = Site().feed(readings)
    assert (site.flags(live=True), site.flags()) == ({60: JUMP}, {60: SPIKE})
    assert site.published(live=True) == readings
    assert site.final("n0")[60 * PERIOD]["quality"]["temperature"]["raw"] == readings[60]
    assert site.published()[60] == pytest.approx(readings[59], abs=0.3)


def test_a_wild_spike_in_a_long_smooth_history_is_replaced_live():
    site = Site().feed(raised(room(230), 220, 400))
    assert site.flags(live=True) == site.flags() == {220: SPIKE}


@pytest.mark.parametrize(
    ("history", "stream"),
    [(100, {}), (220, {"outliers": [{"use": "spike", "replace_live": False}]})],
)
def test_it_waits_for_the_next_reading_in_a_short_history_or_when_told_to(history, stream):
    site = Site(**stream).feed(raised(room(history + 3), history, 40))
    assert (site.flags(live=True), site.flags()) == ({history: JUMP}, {history: SPIKE})


def test_a_step_that_was_replaced_live_is_restored_and_its_second_reading_goes_out_as_it_came():
    readings = raised(room(260), 220, 40, length=40)
    site = Site().feed(readings)
    assert site.replaced(live=True) == [220]
    assert site.published(live=True)[221:] == readings[221:]
    assert site.published() == readings
    assert not site.flags()


def test_a_fire_keeps_every_value():
    readings = room(220) + [round(22 + 6 * 1.3**minute, 2) for minute in range(15)]
    site = Site().feed(readings)
    assert site.published() == site.published(live=True) == readings


def test_two_high_readings_are_no_lone_spike():
    readings = raised(room(70), 60, 8, length=2)
    assert Site().feed(readings).published() == readings


def test_a_blip_that_the_neighbours_see_too_is_no_fault():
    table = weather(70, nodes=4)
    table[60] += 8
    assert Site().feed(table).untouched(nodes=4)


def test_a_sensor_that_keeps_glitching_one_way_keeps_being_replaced():
    readings = room(300)
    glitches = list(range(40, 300, 50))
    for at in glitches:
        readings[at] += 14
    assert Site().feed(readings).replaced() == glitches


def test_a_loose_wire_from_the_start_does_not_pass_for_a_habit():
    rng = np.random.default_rng(0)
    readings = np.array(room(300))
    glitches = rng.random(300) < 0.07
    readings += glitches * rng.uniform(4, 15, 300) * rng.choice([-1, 1], 300)
    flagged = np.isin(np.arange(300), list(Site().feed(readings.round(2)).flags()))
    assert flagged[glitches].mean() > 0.7
    assert flagged[~glitches].mean() < 0.05  # a thick cluster is noise


def test_a_spike_is_seen_across_lost_readings():
    readings = raised(room(70), 60, 8)
    readings[59] = readings[61] = None
    assert Site().feed(readings).flags() == {60: SPIKE}


def test_a_bad_first_reading_condemns_nothing_and_blinds_nothing():
    site = Site().feed([300.0, *raised(room(50), 39, 8)])
    assert site.flags(live=True) == {40: JUMP}
    assert site.replaced() == [40]


def test_a_spike_during_warm_up_is_doubted_once_there_is_a_scale():
    site = Site().feed(raised(room(30), 6, 14))
    assert (site.flags(live=True), site.flags()) == ({}, {6: ("suspect", "spike")})


def test_a_steady_quantised_series_may_move_by_its_resolution():
    assert Site().feed([21.5] * 220 + [21.6, 21.5, 21.5, 21.4, 21.5] + [21.6] * 30).untouched()


def test_a_coarse_sensor_may_move_by_its_own_step():
    levels = np.round(np.array(room(400)) * 2) / 2
    assert Site().feed(levels).untouched()


def bursts(rest, height, jitter, slots=330):
    """At rest for a long time, and then bursts of one reading and of several."""
    readings = np.abs(rest + np.random.default_rng(1).normal(0, jitter, slots))
    for first, length in (230, 1), (250, 4), (280, 1), (300, 12):
        readings[first : first + length] += height
    return readings.round(1).tolist()


@pytest.mark.parametrize(
    ("field", "readings"),
    [
        ("x", bursts(0, 2000, 0)),
        ("x", bursts(1.5, 2000, 0.1)),
        ("x", bursts(250, 2000, 8)),
        ("power", bursts(400, 800, 1)),
        ("x", bursts(0, 3.2, 0)),
    ],
    ids=["plug", "standby", "house", "base load", "rain"],
)
def test_a_series_that_rests_and_bursts_is_never_replaced(field, readings):
    site = Site(field).feed(readings)
    assert site.published() == site.published(live=True) == readings
    assert [state for state, _ in site.health()] == ["online"]


def test_a_load_is_not_doubted_for_staying_on():
    assert Site("power").feed(bursts(250, 2000, 8)).suspect("offset") == set()


def test_fridges_that_cycle_together_are_not_doubted():
    running = np.sin(np.arange(250)[:, None] / 12 + [0, 0.3, 0.6, 0.9]) > 0.3
    watts = 2 + running * np.random.default_rng(0).normal(80, 2, running.shape)
    site = Site("power").feed(watts.round(1))
    assert not any(site.flags(node) for node in range(4))


@pytest.mark.parametrize("rest", [0, 1])
def test_a_flag_that_nobody_configured_is_unharmed(rest):
    readings = [rest] * 230 + [1 - rest] + [rest] * 20 + [1 - rest] * 30 + [rest] * 5
    site = Site("x").feed(readings)
    assert site.untouched()
    assert [type(value) for value in site.published()] == [int] * len(readings)


def test_a_counter_that_nobody_configured_is_unharmed():
    use = np.random.default_rng(2).exponential(0.05, 330)
    use[100:160] = 0
    use[240] = 30
    totals = (1200 + use.cumsum()).round(2).tolist()
    readings = totals + [round(total - 1200, 2) for total in totals[:20]]
    site = Site("x").feed(readings)
    assert site.published() == site.published(live=True) == readings
    assert not site.flags()


def test_an_on_change_series_is_never_replaced():
    assert Site(reporting="on_change").feed(raised(room(230), 220, 40)).flags() == {
        220: ("suspect", "spike")
    }


@pytest.mark.parametrize(
    ("field", "settings"), [("x", {"kind": "angle"}), ("wind_direction", None)]
)
def test_an_angle_wraps_and_is_never_replaced(field, settings):
    bearings = (np.random.default_rng(3).normal(0, 4, 120) % 360).round(1)
    bearings[100] = 170
    assert Site(field, settings).feed(bearings).flags() == {100: ("suspect", "spike")}


@pytest.mark.parametrize(("by", "flags"), [(0, {}), (8, {60: SPIKE})])
def test_a_late_reading_is_judged_between_its_neighbours_in_time(by, flags):
    readings = room(90)
    site = Site().feed([*readings[:60], None, *readings[61:85]])
    site.send_late(60, readings[60] + by)
    assert site.feed(readings[85:]).flags() == flags
    assert site.published()[60] == pytest.approx(readings[60], abs=0.3)


def test_a_backlog_is_judged_like_live_readings():
    readings = raised(room(110), 80, 8)
    site = Site().feed(readings[:60] + [None] * 40)
    for slot in range(60, 100):
        site.send_late(slot, readings[slot])
    assert site.feed(readings[100:]).flags() == {80: SPIKE}


@pytest.mark.parametrize("clean_stop", [True, False])
def test_a_jump_is_settled_after_a_restart(clean_stop):
    readings = raised(room(70), 60, 8)
    site = Site(durable=True).feed(readings[:61])
    if clean_stop:
        site.stop()
    site.restart()
    assert site.feed(readings[61:]).flags() == {60: SPIKE}


def test_absurd_numbers_break_nothing():
    readings = room(80)
    readings[3] = 1e308
    readings[50] = -1e308
    readings[60] = 1e300
    assert Site().feed(readings).replaced() == [50, 60]


class TestHampel:
    def test_it_doubts_a_reading_far_from_the_median(self):
        site = Site(outliers=["hampel"]).feed([20.0, 20.2, 20.1, 20.3, 25.0, 20.2])
        assert site.flags(live=True) == {4: ("suspect", "hampel")}

    def test_its_scale_is_floored_by_the_resolution(self):
        assert Site(outliers=["hampel"]).feed([21.5] * 20 + [21.6]).untouched()

    def test_it_accepts_a_step_though_it_replaces(self):
        site = Site(outliers=[{"use": "hampel", "replace": True, "slots": 7}]).feed(
            [20.1] * 10 + [30.1] * 10
        )
        assert site.replaced() == [10, 11, 12, 13]
