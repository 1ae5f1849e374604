import numpy as np
import pytest
from scipy.stats import spearmanr

from neighbour_rig import completed, fitted, marked
from sensorgate.api import Cells, Window
from sensorgate_plugins.imputers._masked import spearman

nan = np.nan


def plain_knn(features, target, row, k):
    """The mean of the target over the k rows nearest by the NaN-aware Euclidean distance."""
    found = []
    for other in np.flatnonzero(~np.isnan(target)):
        squares = [d * d for d in features[row] - features[other] if not np.isnan(d)]
        if squares:
            found.append((features.shape[1] / len(squares) * sum(squares), target[other]))
    return np.mean([value for _, value in sorted(found)[:k]]) if found else nan


def algorithm_1(table, lag, k):
    low = np.nanmin(table, axis=0)
    high = np.nanmax(table, axis=0)
    correlation = spearmanr(table, nan_policy="omit").statistic
    matrix = (table - low) / (high - low)
    for column in np.argsort(np.isnan(table).sum(axis=0), kind="stable"):
        target = matrix[:, column].copy()
        related = [
            other
            for other, rho in enumerate(correlation[column])
            if abs(rho) > 0.5 and other != column
        ]
        features = np.column_stack([matrix[:, related], np.r_[np.full(lag, nan), target[:-lag]]])
        for row in np.flatnonzero(np.isnan(target)):
            matrix[row, column] = plain_knn(features, target, row, k)
    return low + matrix * (high - low)


@pytest.fixture
def table():
    """Four series that share a signal, one of them upside down, and two of noise."""
    random = np.random.default_rng(3)
    table = np.sin(np.arange(90) / 5)[:, None] * [1, -20, 3, 0, 0, 2] + random.normal(
        0, 0.2, (90, 6)
    )
    table[random.random(table.shape) < [0.05, 0.1, 0.15, 0.1, 0.1, 0.3]] = nan
    return table


@pytest.mark.parametrize(("weights", "expected"), [("uniform", 15), ("distance", 12.5)])
def test_knn_by_hand(weights, expected):
    window = Window.of([[0, 10], [4, 20], [10, 90], [1, nan]])  # the nearest two are 1 and 3 away
    assert completed("knn", window, k=2, weights=weights)[3, 1] == pytest.approx(expected)


def test_an_identical_slot_takes_all_the_weight_by_distance():
    window = Window.of([[0, 10], [4, 20], [10, 90], [4, nan]])
    assert completed("knn", window, k=3, weights="distance")[3, 1] == pytest.approx(20)


def test_of_equally_similar_slots_the_latest_count():
    window = Window.of([[0, 1], [5, 9], [0, 2], [0, 3], [0, nan]])
    assert completed("knn", window, k=2)[4, 1] == 2.5


def test_knn_matches_a_plain_search(table):
    features = (table - np.nanmin(table, 0)) / (np.nanmax(table, 0) - np.nanmin(table, 0))
    result = table.copy()
    for row, column in np.argwhere(np.isnan(table)):
        result[row, column] = plain_knn(features, table[:, column], row, 9)
    assert completed("knn", Window.of(table)) == pytest.approx(result)


def test_fknn_matches_the_papers_algorithm_written_plainly(table):
    expected = algorithm_1(table, lag=5, k=9)
    assert completed("fknn", Window.of(table), lags=["5m", "1d"]) == pytest.approx(
        expected, nan_ok=True
    )


def test_one_cell_gets_the_answer_that_it_gets_among_all(table):
    window = Window.of(table)
    imputer = fitted("fknn", window)
    rows = np.flatnonzero(np.isnan(table[:, 5]))
    alone = [
        imputer.impute(window, window.gaps(Cells(np.array([row]), np.array([5]))))[0]
        for row in rows
    ]
    assert alone == pytest.approx(completed("fknn", window)[rows, 5], nan_ok=True)


def test_spearman_ranks_each_pair_on_its_common_slots_with_ties(table):
    table = table.round()
    expected = spearmanr(table, nan_policy="omit").statistic[1]
    assert spearman(table, table[:, [1]]) == pytest.approx(np.asarray(expected))


def test_a_lag_answers_in_a_blackout():
    daily = np.tile(np.arange(24.0) ** 2, 12)[:, None]
    window = Window.of(np.vstack([daily, np.full((5, 1), nan)]), period=3600)
    assert completed("fknn", window, lags=["1d"])[-5:, 0] == pytest.approx([0, 1, 4, 9, 16])
    assert np.isnan(completed("knn", window)[-5:]).all()


@pytest.mark.parametrize("name", ["knn", "fknn"])
def test_a_suspect_reading_is_no_donor(name):
    window = marked(Window.of([[0, 0], [1, 10], [2, 20], [3, 999], [9, 90], [3, nan]]), 3, 1)
    assert completed(name, window, k=1)[5, 1] == 20
