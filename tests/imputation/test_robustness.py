"""Awkward series and faulty neighbours get sober estimates from `auto`."""

import numpy as np
import pytest

from imputation_rig import Host, cleaned, climate, lost
from sensorgate.testing import run_checks

OUTAGE = np.s_[160:190, 0]


def test_it_passes_the_conformance_checks():
    assert [outcome for outcome in run_checks("auto") if outcome.problem] == []


def test_it_answers_from_the_second_slot_and_is_no_worse_than_the_baselines_while_it_learns():
    truth = climate(40, nodes=12)
    live, final = cleaned(truth, lost(truth.shape, 0.2, np.s_[1, 0]))
    assert max(live.ratio, final.ratio) < 1
    assert live.error.max() < 1.5


def test_a_blackout_stays_near_the_last_values():
    truth = climate(200)
    live, final = cleaned(truth, lost(truth.shape, 0, np.s_[160:190]))
    assert abs(live.value - live.baseline).max() < 1
    assert abs(final.value - final.baseline).max() < 1
    assert live.coverage > 0.7


@pytest.mark.parametrize("fault", [5, 100, 1e9, -3e38])
@pytest.mark.parametrize(
    "faulty", [np.s_[170:], np.s_[159], np.s_[100]], ids=["in the gap", "at its start", "before"]
)
def test_a_faulty_neighbour_that_nobody_flagged_does_not_poison_it(fault, faulty):
    truth = climate(200)
    truth[faulty, 1] += fault
    for result in cleaned(truth, lost(truth.shape, 0, OUTAGE)):
        assert result.error.max() < 0.4


def test_the_only_neighbour_going_wild_is_not_followed():
    truth = climate(200, nodes=2)
    truth[170:, 1] += 500
    for result in cleaned(truth, lost(truth.shape, 0, OUTAGE)):
        assert result.error.max() < 5


def test_an_event_that_all_neighbours_see_is_followed():
    truth = climate(200)
    truth[170:180] += 2.4  # eight times a usual step
    for result in cleaned(truth, lost(truth.shape, 0, OUTAGE)):
        assert result.error.max() < 0.5


def test_an_event_beyond_all_history_is_followed_part_of_the_way_and_the_interval_leans_to_it():
    truth = climate(200)
    truth[170:180] += 8
    live, _ = cleaned(truth, lost(truth.shape, 0, OUTAGE), np.arange(200)[:, None] // 10 == 17)
    assert (truth[:160, 0].max() < live.value).all()
    assert (live.value < live.truth - 2).all()
    assert (live.high > live.truth - 0.5).all()


@pytest.mark.parametrize("spike", [14, 1e9])
def test_an_old_spike_of_its_own_does_not_spoil_a_series(spike):
    truth = climate(200)
    truth[10, 0] += spike
    for result in cleaned(truth, lost(truth.shape, 0, OUTAGE)):
        assert result.error.max() < 0.4
        assert (result.high - result.low).mean() < 2


def test_a_neighbour_that_was_flat_and_then_moves_is_not_followed():
    truth = climate(200, nodes=2)
    truth[:, 1] = np.where(np.arange(200) < 170, 5 + 0.001 * (truth[:, 0] > 30), 8)
    live, _ = cleaned(truth, lost(truth.shape, 0, OUTAGE), np.arange(200)[:, None] >= 170)
    assert abs(live.value - live.baseline).max() < 1


def test_a_series_that_saturates_is_not_estimated_past_its_ceiling():
    truth = climate(200) + 8 * np.sin(np.arange(200) / 8 - 1)[:, None]
    truth[:, 0] = truth[:, 0].clip(max=(ceiling := np.median(truth[:, 0]).round(3)))
    for result in cleaned(truth.round(3), lost(truth.shape, 0, np.s_[150:198, 0])):
        assert result.value.max() <= ceiling


def test_a_series_that_has_just_leapt_is_not_taken_as_far_again():
    truth = climate(200)
    truth[150:] += 30
    truth[160:, 1:] += np.arange(40)[:, None]
    live, _ = cleaned(truth, lost(truth.shape, 0, OUTAGE))
    assert live.value.max() < truth[:160, 0].max() + 0.6 * np.ptp(truth[:160, 0])


def test_a_constant_is_estimated_exactly():
    truth = np.column_stack([np.full(120, 7.25), np.zeros(120), climate(120, 2)])
    for result in cleaned(truth, lost(truth.shape, 0.2, np.s_[80:110, 0]), np.arange(4) < 2):
        assert np.array_equal(result.value, result.truth)


def test_a_flag_stays_a_flag():
    truth = (climate(200, 4) % 2 > 1).astype(float)
    for result in cleaned(truth, lost(truth.shape, 0.2)):
        assert set(result.value) <= {0, 1}
        assert result.ratio < 1.15


def test_coarse_steps_are_no_worse_than_the_baselines():
    truth = (climate(200) / 2).round()
    for result in cleaned(truth, lost(truth.shape, 0.2)):
        assert result.ratio < 1.05


def test_a_series_that_rests_and_bursts_is_estimated_at_rest():
    random = np.random.default_rng(0)
    truth = (
        3
        + (
            np.repeat(random.random((75, 4)) < 0.1, 4, axis=0)
            * random.uniform(1500, 2000, (300, 4))
        ).round()
    )
    for result in cleaned(truth, lost(truth.shape, 0.15)):
        assert result.ratio < 1.15
        assert np.median(result.error) < 1
        assert result.value.min() >= 3


@pytest.mark.parametrize(("factor", "offset"), [(1e-15, 0), (1e30, 0), (1, 1e9), (-1, 0)])
def test_magnitude_does_not_matter(factor, offset):
    truth = climate(200)
    truth[:, :3] = truth[:, :3] * factor + offset
    for result in cleaned(truth, lost(truth.shape, 0, OUTAGE)):
        assert result.error.max() < 0.2 * abs(factor)


@pytest.mark.parametrize("period", [1, 420, 3600, 43200, 86400])
def test_any_period_will_do(period):
    truth = climate(200)
    for result in cleaned(truth, lost(truth.shape, 0, OUTAGE), period=period):
        assert result.error.max() < 0.3


@pytest.mark.parametrize("seed", range(8))
def test_any_mess_gets_finite_estimates_within_reach_of_the_readings(seed):
    random = np.random.default_rng(seed)
    values = climate(90, 5, seed=seed) * 10.0 ** random.integers(-30, 30, 5)
    for _ in range(12):
        first = random.integers(90)
        column = random.integers(5)
        block = values[first : first + random.choice([1, 1, 5, 40]), column]
        block[:] = random.choice(
            [0, np.nan, 1e300, -1e150, 1e-300, *(block[0] * np.array([1, -1, 1e8]))]
        )
    values[random.random(values.shape) < 0.2] = np.nan
    values[0] = 1
    host = Host(values, window=100)
    with np.errstate(all="ignore"):
        for slot in range(90):
            value, low, high = host.live(slot)
            seen = values[: slot + 1, np.isnan(values[slot])]
            least = np.nanmin(seen, axis=0)
            most = np.nanmax(seen, axis=0)
            reach = 0.501 * (most - least)
            assert ((least - reach <= value) & (value <= most + reach)).all()
            assert not ((low > value) | (high < value)).any()


def test_nodes_may_come_and_go():
    truth = climate(260)
    away = lost(truth.shape, 0, np.s_[100:, 1:4], np.s_[:80, 4:])
    outage = lost(truth.shape, 0, np.s_[230:250, 0])
    for result in cleaned(truth, away | outage, outage, max_gap=30, window=120):
        assert result.ratio < 0.2
