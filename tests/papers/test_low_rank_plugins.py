"""What the low-rank imputers and `ewma` all promise. A numpy warning fails a test."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from neighbour_rig import climate, completed, gaps_of, make, marked, of_nodes
from sensorgate import evaluation
from sensorgate.api import Cells, Columns, Kind, Window
from sensorgate_plugins.imputers._completion import MOST_SERIES

LOW_RANK = ["sksnm", "halrtc", "wnnm", "nmf", "trmf", "svt", "latc", "cp"]
every = pytest.mark.parametrize("name", [*LOW_RANK, "ewma"])
low_rank = pytest.mark.parametrize("name", LOW_RANK)


def holed(values, share=0.2):
    return np.where(np.random.default_rng(0).random(values.shape) < share, np.nan, values)


@every
def test_an_empty_window_is_declined(name):
    options = {} if name == "ewma" else {"refit": 1}
    assert np.isnan(completed(name, of_nodes(np.full((30, 3, 2), np.nan)), **options)).all()


@every
def test_no_cells_get_no_answers(name):
    window = of_nodes(climate(20))
    assert make(name, window).impute(window, gaps_of(window)).shape == (0,)


@every
@pytest.mark.parametrize("level", [0, -7.3, 1e9 + 0.1])
def test_a_constant_gets_itself(name, level):
    assert completed(name, of_nodes(holed(np.full((40, 3, 2), level)))) == pytest.approx(
        level, rel=1e-12
    )


@every
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (1, 3, 2), (2, 3, 2), (3, 2, 1), (5, 1, 2), (60, 1, 1), (60, 4, 2)]
)
@pytest.mark.parametrize("share", [0.2, 0.8])
def test_short_narrow_and_negative_windows_get_sane_answers_or_none(name, shape, share):
    options = {} if name == "ewma" else {"refit": 1}
    values = completed(
        name, of_nodes(holed(climate(*shape[:2])[..., : shape[2]] - 100, share)), **options
    )
    assert not ((values < -120) | (values > -20)).any()


@every
def test_readings_at_the_ends_of_the_float_range_spoil_no_other_series(name):
    values = holed(climate(40))
    values[5:8, 0, 0] = 1.7e308, -1.7e308, 1.7e308
    values[:, 1, 0] *= 1e-310
    assert np.abs(completed(name, of_nodes(values)) - climate(40).reshape(40, -1))[:, 4:].max() < 4


@low_rank
def test_through_the_engine_an_outage_below_zero_follows_the_neighbours(name):
    grid = evaluation.Grid.of(climate(110, 6) - 100)
    hidden = np.zeros(grid.values.shape, bool)
    hidden[70:100, 2] = True
    outcome = evaluation.run(grid.without(hidden), name)
    assert not outcome.failures
    for view, plain in (
        (outcome.live, evaluation.last_value),
        (outcome.final, evaluation.straight_line),
    ):
        error, plain_error = (
            np.abs(x - grid.values)[hidden]
            for x in (view.value, plain(grid.without(hidden).values))
        )
        assert error.mean() < 0.5 * plain_error.mean()
        assert (view.by(name) & (view.low <= view.value) & (view.value <= view.high))[hidden].all()


@low_rank
def test_only_the_methods_that_know_time_answer_in_a_blackout(name):
    values = climate(60)
    values[30:33] = np.nan
    assert np.isnan(completed(name, of_nodes(values))).any() == (name not in ("trmf", "latc"))


@low_rank
def test_a_warm_start_keeps_no_trace_of_questions_and_does_not_grow(name):
    window = of_nodes(holed(climate(150)))
    imputer = make(name, window, history=32, refit=10)
    sizes = []
    for row in range(len(window)):
        imputer.learn(window.until(row))
        sizes.append(len(pickle.dumps(imputer._fits)))
    assert sizes[-1] == sizes[60] > sizes[0]
    before = imputer.impute(window, gaps_of(window))
    with window.hiding(Cells(np.array([140, 141]), np.array([0, 0]))) as gaps:
        imputer.impute(window.until(145), gaps)
    assert np.array_equal(before, imputer.impute(window, gaps_of(window)), equal_nan=True)


@low_rank
def test_a_hidden_reading_is_not_remembered_from_the_refit(name):
    values = climate(100, 6)
    values[90, 0, 0] += 4
    window = of_nodes(values)
    imputer = make(name, window, refit=1)
    imputer.learn(window)
    with window.hiding(Cells(np.array([90]), np.array([0]))) as gaps:
        assert imputer.impute(window, gaps)[0] == pytest.approx(values[90, 0, 0] - 4, abs=1)


@low_rank
def test_suspect_readings_and_other_kinds_are_not_used(name):
    values = climate(60)
    values[40:45, 0] = np.nan
    answers = []
    for wild in (0, 500):
        values[38:47, 1, 0] = wild
        values[42, 2, 1] = wild
        window = marked(of_nodes(values), slice(38, 47), 2)
        kinds = np.where(np.arange(8) == 5, Kind.COUNTER, Kind.GAUGE)
        answers.append(
            completed(name, replace(window, columns=replace(window.columns, kind=kinds)))[40:45, :2]
        )
    assert np.array_equal(*answers)


def test_a_gap_longer_than_the_history_is_still_answered():
    values = climate(200)
    values[100:, 0] = np.nan
    assert completed("svt", of_nodes(values), history=64)[-1, 0] == pytest.approx(
        climate(200)[-1, 0, 0], abs=1.5
    )


@pytest.mark.parametrize(
    "series",
    [
        [(f"n{node}", f"f{field}") for node in range(130) for field in range(2)],
        [(f"n{node}", f"own{node}") for node in range(200)],
        [("one", f"f{field}") for field in range(300)],
    ],
)
def test_a_large_or_ragged_stream_is_split_into_bounded_tensors(series):
    truth = np.sin(np.arange(40) / 3)[:, None] + np.arange(len(series))
    window = Window.of(holed(truth, 0.02), Columns.of(series))
    imputer = make("nmf", window)
    gaps = gaps_of(window)
    assert imputer.impute(window, gaps) == pytest.approx(truth[gaps.rows, gaps.columns], abs=0.3)
    assert max(layout.size for layout in imputer._layouts) <= MOST_SERIES


def test_a_series_that_joins_after_a_refit_is_answered():
    values = holed(climate(60, 5), 0.05)
    imputer = make("cp", of_nodes(values), refit=1)
    window = of_nodes(values)
    imputer.learn(of_nodes(values[:59, :4]))
    assert np.isfinite(imputer.impute(window, gaps_of(window))).all()


@pytest.mark.parametrize("by", ["positions", "readings"])
def test_sksnm_clusters_on_positions_or_else_on_readings(by):
    random = np.random.default_rng(0)
    values = np.concatenate([climate(100, 6, 0.3), -climate(100, 6, 0.3, seed=1)], axis=1)
    positions = random.normal(size=(12, 2)) + 100 * (np.arange(12)[:, None] % 2)
    window = of_nodes(holed(values), positions if by == "positions" else None)
    found = {
        tuple(np.unique(each // 2))
        for each in make("sksnm", window).clusters(window, np.arange(24))
    }
    expected = (range(0, 12, 2), range(1, 12, 2)) if by == "positions" else (range(6), range(6, 12))
    assert found == set(map(tuple, expected))
