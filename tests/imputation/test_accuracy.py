"""`auto` finds each kind of structure by itself, and its intervals are honest."""

import numpy as np
import pytest

from imputation_rig import cleaned, climate, lost

OUTAGE = np.s_[240:280, 0]


def test_an_outage_follows_the_neighbours():
    truth = climate()
    live, final = cleaned(truth, lost(truth.shape, 0, OUTAGE))
    assert live.error.max() < 0.15
    assert final.error.max() < 0.1


def test_neighbours_that_are_lossy_themselves_still_help():
    truth = climate()
    live, final = cleaned(truth, lost(truth.shape, 0.3, OUTAGE), lost(truth.shape, 0, OUTAGE))
    assert live.ratio < 0.15
    assert final.ratio < 0.15


def test_a_field_follows_another_field_of_its_node():
    temperature = climate(nodes=1)
    truth = np.stack([temperature, 110 - 2 * temperature], axis=2)
    live, final = cleaned(truth, lost(truth.shape, 0, np.s_[240:280, 0, 1]))
    assert max(live.ratio, final.ratio) < 0.1


def test_a_series_that_trails_another_is_foreseen():
    truth = climate(303, nodes=2)
    truth = np.column_stack([truth[:-3, 0], truth[3:, 1]])
    live, _ = cleaned(truth, lost(truth.shape, 0, OUTAGE))
    assert live.ratio < 0.2


def test_a_blackout_follows_earlier_days():
    random = np.random.default_rng(0)
    truth = (
        20 + np.tile(random.normal(0, 1, 24).cumsum(), 14) + random.normal(0, 0.05, 336)
    ).round(2)[:, None]
    live, final = cleaned(truth, lost(truth.shape, 0, np.s_[300:320]), period=3600)
    assert max(live.ratio, final.ratio) < 0.2


def test_daily_readings_follow_earlier_weeks():
    truth = (
        np.tile([9, 8, 9, 8, 7, 2, 1], 20) + np.random.default_rng(0).normal(0, 0.1, 140)
    ).round(2)[:, None]
    live, final = cleaned(truth, lost(truth.shape, 0, np.s_[120:130]), period=86400)
    assert max(live.ratio, final.ratio) < 0.3


def test_a_lone_sensor_has_its_trend_carried_on():
    truth = (20 + 3 * np.sin(np.arange(300) / 15)).round(3)[:, None]
    live, _ = cleaned(truth, lost(truth.shape, 0.15), np.arange(300)[:, None] > 100)
    assert live.ratio < 0.4


def test_a_lone_sensor_has_its_noise_averaged_out():
    truth = np.random.default_rng(0).normal(20, 1, (600, 1)).round(2)
    live, final = cleaned(truth, lost(truth.shape, 0.25))
    assert live.ratio < 0.85
    assert final.ratio < 0.95


def test_unrelated_neighbours_do_no_harm():
    truth = (100 + np.random.default_rng(0).normal(0, 1, (300, 12)).cumsum(axis=0)).round(2)
    live, final = cleaned(truth, lost(truth.shape, 0.2))
    assert max(live.ratio, final.ratio) < 1.08


def test_chance_likenesses_do_not_lead_a_long_outage_astray():
    truth = (100 + np.random.default_rng(0).normal(0, 1, (900, 12)).cumsum(axis=0)).round(2)
    outages = [np.s_[300 + 45 * node : 360 + 45 * node, node] for node in range(12)]
    live, final = cleaned(truth, lost(truth.shape, 0, *outages))
    assert max(live.ratio, final.ratio) < 1.08


def test_a_quantity_that_moves_more_when_high_has_wider_intervals_there():
    random = np.random.default_rng(0)
    truth = np.exp(
        4 + 1.5 * np.sin(np.arange(400) / 20)[:, None] + random.normal(0, 0.1, (400, 4))
    ).round(1)
    live, _ = cleaned(truth, lost(truth.shape, 0.15), np.arange(400)[:, None] > 150)
    width = live.high - live.low
    assert width[live.truth > 150].mean() > 4 * width[live.truth < 20].mean()
    assert np.median((live.high - live.value) / (live.value - live.low)) > 1


@pytest.mark.parametrize("tails", [2.5, 100])
def test_intervals_cover_nine_in_ten_whatever_the_tails(tails):
    random = np.random.default_rng(0)
    truth = (
        climate(600, 10, noise=0) + 0.1 * random.standard_t(tails, (600, 10)).cumsum(axis=0)
    ).round(3)
    for result in cleaned(truth, lost(truth.shape, 0.25), np.arange(600)[:, None] > 200):
        assert 0.85 < result.coverage < 0.95


def test_intervals_widen_away_from_the_readings():
    truth = climate(nodes=1)
    live, final = (each.high - each.low for each in cleaned(truth, lost(truth.shape, 0, OUTAGE)))
    assert live[-1] > 2 * live[0]
    assert final[20] > 1.5 * max(final[0], final[-1])


def test_live_estimates_do_not_depend_on_what_comes_later():
    truth = climate(160)
    hidden = lost(truth.shape, 0.2, np.s_[100:140, 0])
    hidden[120, 1] = False
    whole, _ = cleaned(truth, hidden, np.arange(160)[:, None] <= 120)
    part, _ = cleaned(truth[:121], hidden[:121])
    assert np.array_equal(whole.value, part.value)
