from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import linregress

from neighbour_rig import climate, completed, fitted, gaps_of, marked, of_nodes
from sensorgate.api import Cells, Window
from sensorgate_plugins.imputers._masked import Line, regress
from sensorgate_plugins.imputers.tsnn import in_space_and_time, spatial_share, ttnn

nan = np.nan
IN_A_ROW = [(0, 0), (1, 0), (2, 0), (3, 0)]


def cell(window, row, column):
    return window.gaps(Cells(np.array([row]), np.array([column])))


def kernel_mean(values, distances, width):
    weights = np.exp(-0.5 * (np.array(distances) / width) ** 2)
    return weights @ values / weights.sum()


def test_regression_agrees_with_scipy():
    x, y = np.random.default_rng(0).normal(size=(2, 30)).cumsum(axis=1)
    expected = linregress(x[2:], y[2:])
    x[0] = y[1] = nan
    assert regress(x, y) == pytest.approx((expected.intercept, expected.slope, expected.rvalue**2))


def test_sgnn_is_the_nearest_node_that_is_reporting():
    values = np.tile([0.0, 10, 20, 30], (6, 1))[..., None]
    values[4, 1] = nan
    window = marked(of_nodes(values, [(0, 0), (1, 0), (9, 0), (2, 0)]), 5, [1, 3])
    cells = Cells(np.array([3, 4, 5]), np.zeros(3, int))
    assert fitted("tsnn", window).sgnn(window, cells).tolist() == [10, 30, 20]


def test_without_positions_the_best_correlated_node_is_nearest():
    random = np.random.default_rng(0)
    window = Window.of(random.normal(size=(80, 1)) + random.normal(size=(80, 4)) * [0, 3, 0.1, 1])
    assert fitted("tsnn", window).memory.peers[0, :4].tolist() == [2, 3, 1, -1]


def test_sdnn_by_hand():
    slot = [[20, 50], [21, 53], [23, 49], [30, 58]]  # 3, 1 and 8 from the first node's humidity
    window = of_nodes([slot] * 4, IN_A_ROW)
    by_k = fitted("tsnn", window).sdnn(window, cell(window, 3, 0))[:, 0]
    assert by_k[:3] == pytest.approx(
        [23, kernel_mean([23, 21], [1, 3], 4), kernel_mean([23, 21, 30], [1, 3, 8], 4)]
    )


def test_tdnn_by_hand_leaves_the_reading_itself_out():
    window = of_nodes([[[21, 53]], [[23, 49]], [[99, 50]], [[30, 58]]])
    by_k = fitted("tsnn", window).tdnn(window, cell(window, 2, 0), reach=30)[:, 0]
    assert by_k[:3] == pytest.approx(
        [23, kernel_mean([23, 21], [1, 3], 4), kernel_mean([23, 21, 30], [1, 3, 8], 4)]
    )


def test_data_distance_does_not_depend_on_the_units_of_the_other_fields():
    values = np.random.default_rng(1).normal(size=(40, 4, 3))
    values[-1, 0, 0] = nan
    first, second = (
        completed("sknn", of_nodes(values * scale))[-1, 0] for scale in ([1, 1, 1], [1, 1000, 1])
    )
    assert first == pytest.approx(second)


@pytest.mark.parametrize(
    ("series", "row", "expected"),
    [
        ([0, 4, nan, 10], 2, 7),
        ([-9, 4, 6, nan], 3, 8),
        ([-9, 4, 6, nan, nan, nan, 0], 3, 8),  # both of the nearest two come before
        ([5, nan], 1, 5),
        ([0, 1] + [nan] * 50, 51, 2),  # the line stops one range beyond the readings
        ([nan, nan], 1, nan),
    ],
)
def test_ttnn_by_hand(series, row, expected):
    window = Window.of(np.array(series)[:, None])
    assert ttnn(window, cell(window, row, 0), reach=30)[0] == pytest.approx(expected, nan_ok=True)


def test_each_pair_is_weighted_by_r2_and_uses_what_is_available():
    lines = Line(*np.array([[1, 0, 0, 0], [2, 1, 1, 1], [0.9, 0.3, 0.5, 0.5]])[..., None])
    values = np.array([[2, nan], [9, 9], [4, nan], [6, nan]])
    assert in_space_and_time(values, lines) == pytest.approx(
        np.array([[6, 9], [5, nan]]), nan_ok=True
    )


def test_lambda_is_the_share_of_assistant_windows_that_space_wins():
    truth = np.arange(120.0) * 10
    space_wins = np.arange(120) < 36
    error = np.where(np.arange(120) % 2, 1, -1)
    none = np.full(120, nan)
    values = np.array([truth + error * ~space_wins, none, truth + error * space_wins, none])
    assert spatial_share(values, truth) == pytest.approx(0.3)


def test_lambda_moves_to_space_as_a_gap_grows():
    values = climate(noise=0)[..., :1]
    values[:, 1:] += np.random.default_rng(0).normal(0, 0.15, (200, 3, 1))
    lone, *_, long = fitted("tsnn", of_nodes(values)).memory.spatial_share[0]
    assert (lone, long) == (0, 1)


def test_k_s_is_the_number_that_correlates_best():
    random = np.random.default_rng(0)
    values = np.zeros((120, 7, 2))
    values[..., 1] = np.arange(7)  # so the nodes are alike in this order
    values[..., 0] = random.normal(size=(120, 1)) + random.normal(size=(120, 7)) * [
        0,
        1,
        1,
        1,
        30,
        30,
        30,
    ]
    window = of_nodes(values)
    assert fitted("tsnn", window).memory.k_s[0] == 3
    assert fitted("sknn", window).memory.k[0] == 3


def test_k_t_is_large_for_noise_and_small_for_an_exact_relation():
    random = np.random.default_rng(0)
    humidity = random.uniform(size=120)
    windows = (
        of_nodes(np.c_[humidity + random.normal(0, noise, 120), humidity][:, None])
        for noise in (0, 0.3)
    )
    exact, noisy = (fitted("tsnn", window).memory.k_t[0, 0] for window in windows)
    assert exact <= 4 < noisy


def test_ake_by_hand():
    random = np.random.default_rng(2)
    table = (
        random.normal(size=(100, 1)) * [1, 2, -3]
        + random.normal(size=(100, 3)) * [0, 1, 2]
        + [0, 5, 9]
    )
    lines = [linregress(table[:-1, other], table[:-1, 0]) for other in (1, 2)]
    estimates = [
        line.intercept + line.slope * now for line, now in zip(lines, table[-1, 1:], strict=True)
    ]
    table[-1, 0] = nan
    expected = np.average(estimates, weights=[line.rvalue**2 for line in lines])
    assert completed("ake", Window.of(table))[-1, 0] == pytest.approx(expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_desm_by_hand(sign):
    table = sign * np.array([[10, 20], [13, 21], [11, 24], [12, 25], [nan, 30]])
    alpha = np.corrcoef(table[:4].T)[0, 1]
    expected = (1 - alpha) * 12 + alpha * 12 * (1 + (30 - 25) / 25)
    assert completed("desm", Window.of(table))[4, 0] == pytest.approx(sign * expected)


@pytest.mark.parametrize("near_zero", [0, 0.01, -0.5])
def test_desm_does_not_divide_by_a_neighbour_near_zero(near_zero):
    assert np.isnan(
        completed("desm", Window.of([[5, 3], [4, 2], [3, 1], [2, near_zero], [nan, 1]]))[4, 0]
    )


@pytest.mark.parametrize(
    ("lost", "answering"),
    [
        (np.s_[0, 0], {"tsnn", "tknn", "sknn", "ake", "desm"}),
        (np.s_[0, :], {"tsnn", "ake", "desm"}),
        (np.s_[:, 0], {"tsnn", "tknn"}),
        (np.s_[:, :], {"tsnn"}),
    ],
)
@pytest.mark.parametrize("row", [150, 199])
@pytest.mark.parametrize("name", ["tsnn", "tknn", "sknn", "ake", "desm"])
def test_each_method_answers_where_the_paper_says_it_can(name, row, lost, answering):
    truth = climate()
    values = climate()
    values[row][lost] = nan
    expected = truth[row, 0, 0] if name in answering else nan
    assert completed(name, of_nodes(values, IN_A_ROW))[row, 0] == pytest.approx(
        expected, abs=0.5, nan_ok=True
    )


@pytest.mark.parametrize("name", ["tsnn", "ake"])
def test_a_neighbour_that_was_nearly_flat_blows_nothing_up(name):
    table = np.c_[np.linspace(20, 21, 100), np.repeat([20, 20.01], 50)]
    table[70:, 0] = nan
    table[-1, 1] = 25
    assert not completed(name, Window.of(table))[-1, 0] > 26


def test_a_column_that_another_series_took_over_is_no_neighbour():
    values = climate(nodes=2)[..., :1]
    values[-1, 0] = nan
    window = of_nodes(values)
    imputer = fitted("ake", window)
    later = replace(
        window,
        slot=window.slot + 1,
        columns=replace(window.columns, born=np.array([0, window.slot + 1])),
    )
    assert np.isfinite(imputer.impute(window, gaps_of(window))).all()
    assert np.isnan(imputer.impute(later, gaps_of(later))).all()
