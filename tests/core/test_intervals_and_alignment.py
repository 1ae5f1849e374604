"""The host's two wrappers around an imputer."""

import numpy as np
import pytest

from engine_rig import Rig
from neighbour_rig import gaps_of
from sensorgate import evaluation
from sensorgate.api import Cells, Estimates, Imputer, Window
from sensorgate.plugin_host.alignment import Aligned
from sensorgate.plugin_host.intervals import Calibrated
from sensorgate.plugin_host.trials import BURST, MOST_CELLS, SLOTS_PER_TRIAL
from sensorgate_plugins.imputers.last import Last
from sensorgate_plugins.imputers.linear import Linear

NAN = np.nan


class Table(Imputer):
    """Answers from a table of [slot, column], and notes how much it is asked."""

    def __init__(self, table, margin=None):
        super().__init__()
        self.table = np.array(table, float)
        self.margin = margin
        self.asked = []
        self.lessons = 0

    def learn(self, window):
        self.lessons += 1

    def impute(self, window, gaps):
        assert np.isnan(window.values[gaps.rows, gaps.columns]).all()
        self.asked.append(len(gaps))
        value = self.table[window.first_slot + gaps.rows, gaps.columns]
        return (
            value
            if self.margin is None
            else Estimates(value, value - self.margin, value + 2 * self.margin)
        )


def walks(slots=1200, series=12):
    """Random walks whose steps differ ten-thousandfold."""
    return np.random.default_rng(0).normal(size=(slots, series)).cumsum(axis=0) * np.logspace(
        -2, 2, series
    )


def live(imputer, values, start=0):
    """Close one slot after another.

    Returns the first answers, as [value, low or high, slot, column].
    """
    whole = Window.of(values)
    answers = np.full((3, *values.shape), NAN)
    for row in range(start, len(values)):
        window = whole.until(row)
        columns = np.flatnonzero(np.isnan(values[row]))
        imputer.learn(window)
        if len(columns):
            answers[:, row, columns] = imputer.impute(
                window, window.gaps(Cells(np.full(len(columns), row), columns))
            )
    assert np.array_equal(whole.values, values, equal_nan=True)
    return answers


def holed(values, share=0.1):
    return np.where(np.random.default_rng(1).random(values.shape) < share, NAN, values)


def aligned(series, estimates, other=1.0, margin=None):
    window = Window.of(np.column_stack(np.broadcast_arrays(series, other)))
    gaps = gaps_of(window)
    inner = Table(np.column_stack([estimates, estimates]), margin)
    return Aligned(inner, automatic=False).impute(window, gaps[gaps.columns == 0])


def test_intervals_cover_nine_in_ten_live_and_revised_for_short_and_long_gaps_at_any_scale():
    grid = evaluation.Grid.of(walks(1200))
    long = evaluation.hide(grid.known, "outage", 0.15, length=(6, 20), seed=1)
    short = evaluation.hide(grid.known, "random", 0.1, seed=2) & ~long
    outcome = evaluation.run(grid.without(long | short), "linear")
    quiet = (np.arange(12) < 6)[:, None]
    for view in (outcome.live, outcome.final):
        covered = (view.low <= grid.values) & (grid.values <= view.high)
        for cells in (long, short, (long | short) & quiet, (long | short) & ~quiet):
            assert 0.85 < covered[200:][cells[200:]].mean() < 0.95


def test_intervals_follow_the_imputer_and_each_series_own_errors():
    truth = walks(series=2)
    steps = np.logspace(-2, 2, 2)
    noisy = truth + np.random.default_rng(2).normal(size=truth.shape) * steps * [0.3, 10]
    value, low, high = live(Calibrated(Table(noisy)), holed(truth, 0.3))[:, 900:]
    assert np.nanmean(high - value, axis=0) / steps == pytest.approx(
        [0.3 * 1.645, 10 * 1.645], rel=0.5
    )
    assert np.allclose(value - low, high - value, equal_nan=True)


@pytest.mark.parametrize(
    "series", [[20, NAN], [0, NAN], [-5, -5, -5, NAN], [NAN, 3, 4, NAN], [1e300, -1e300, NAN]]
)
def test_the_first_gap_already_has_an_interval(series):
    value, low, high = live(Calibrated(Last()), np.array(series, float)[:, None])[:, -1, 0]
    assert -np.inf < low < value < high < np.inf


def test_an_imputer_with_its_own_intervals_is_never_tried():
    values = holed(walks(100), 0.5)
    inner = Table(walks(100), margin=1)
    value, low, high = live(Calibrated(inner), values)
    assert np.allclose(
        [value - low, high - value - 1], np.where(np.isnan(values), 1, NAN), equal_nan=True
    )
    assert (inner.lessons, sum(inner.asked)) == (100, np.isnan(values).sum())


def test_an_imputer_that_is_not_asked_or_declines_is_never_tried():
    idle = Table(walks(100))
    declining = Table(walks(100) * NAN)
    live(Calibrated(idle), walks(100))
    assert np.isnan(live(Calibrated(declining), holed(walks(100), 0.5))).all()
    assert (idle.asked, len(declining.asked)) == ([], 100)


def test_trials_are_few_and_small_however_many_series():
    truth = walks(80, 3000)
    inner = Table(truth)
    live(Calibrated(inner), holed(truth))
    trials = [count for count in inner.asked if count <= MOST_CELLS]
    assert len(inner.asked) - len(trials) == 80
    assert 0 < len(trials) <= 80 / SLOTS_PER_TRIAL + BURST


@pytest.mark.parametrize("wrap", [Calibrated, lambda inner: Aligned(inner, automatic=True)])
def test_a_stored_wrapper_goes_on_as_if_it_had_never_stopped(wrap):
    truth = walks(300)
    values = holed(truth)
    noisy = truth + np.random.default_rng(2).normal(size=truth.shape)
    first = wrap(Table(noisy))
    second = wrap(Table(noisy))
    live(first, values[:200])
    second.load(first.save())
    assert second.memory.restore(first.memory.arrays())
    assert np.array_equal(live(first, values, 200), live(second, values, 200), equal_nan=True)


@pytest.mark.parametrize("wrap", [Calibrated, lambda inner: Aligned(inner, automatic=False)])
@pytest.mark.parametrize(
    "answer", [None, 1.0, np.zeros((1, 1)), np.zeros(2), Estimates(np.zeros(1), 0, 0)]
)
def test_an_answer_of_the_wrong_shape_is_refused(wrap, answer):
    inner = Linear()
    window = Window.of([[1], [NAN], [3]])
    inner.impute = lambda window, gaps: answer
    with pytest.raises(ValueError, match="one value for each of 1 cells"):
        wrap(inner).impute(window, gaps_of(window))


def test_a_closed_gap_keeps_its_shape_and_takes_the_line_between_its_margins():
    # y = 11, 12, 13 and z = 50, 52, 54
    assert aligned([10, NAN, NAN, NAN, 14], [0, 50, 57, 54, 0]) == pytest.approx([11, 17, 13])
    assert aligned([10, NAN, 14], [0, 50, 0]) == pytest.approx([12])


def test_a_gap_at_either_edge_is_shifted_to_its_one_margin():
    assert aligned([10, NAN, NAN, NAN], [0, 50, 57, 54]) == pytest.approx([10, 17, 14])
    assert aligned([NAN, NAN, NAN, 10], [50, 57, 54, 0]) == pytest.approx([6, 13, 10])


def test_the_newest_cell_alone_is_shifted_by_the_start_of_its_gap():
    values = np.array([[10, 1], [NAN, 1], [NAN, 1]])
    table = [[0, 0], [50, 0], [57, 0]]
    assert live(Aligned(Table(table), automatic=False), values)[0, 1:, 0] == pytest.approx([10, 17])


def test_slots_in_which_nothing_was_read_are_padded_and_a_plain_line_is_left_to_the_fallback():
    series = [10, NAN, NAN, NAN, NAN, NAN, 16]
    estimates = [0, -999, 50, 57, 54, NAN, 0]
    assert aligned(series, estimates, [1, NAN, 1, 1, 1, NAN, 1]) == pytest.approx(
        [NAN, 12, 18, 14, NAN], nan_ok=True
    )
    assert aligned(series[:-1], estimates[:-1], [1, NAN, 1, 1, 1, NAN]) == pytest.approx(
        [10, 10, 17, 14, 14]
    )
    assert aligned(series, estimates, series) == pytest.approx([NAN] * 5, nan_ok=True)
    assert aligned(series[:-1], estimates[:-1], series[:-1]) == pytest.approx(
        [NAN] * 5, nan_ok=True
    )


def test_what_cannot_be_aligned_is_left_as_it_was():
    assert aligned([NAN, NAN], [5, 6]) == pytest.approx([5, 6])
    assert aligned([1, NAN, NAN, NAN, 2], [0, NAN, 6, 7, 0]) == pytest.approx(
        [NAN, 6, 7], nan_ok=True
    )


def test_intervals_move_with_the_values():
    answer = aligned([10, NAN, NAN, NAN, 14], [0, 50, 57, 54, 0], margin=1)
    assert np.array(answer) == pytest.approx(np.array([[11, 17, 13], [10, 16, 12], [13, 19, 15]]))


@pytest.mark.parametrize(("offset", "noise", "helps"), [(30, 0.01, True), (0, 0.1, False)])
def test_automatic_alignment_is_kept_only_where_it_helps(offset, noise, helps):
    truth = walks(300)
    table = truth + (
        offset + noise * np.random.default_rng(2).normal(size=truth.shape)
    ) * np.logspace(-2, 2, 12)
    values = holed(truth)
    values[:, 0] = truth[:, 0]
    chosen = live(Aligned(Table(table), automatic=True), values)[0, 150:]
    better = live(Aligned(Table(table), automatic=False) if helps else Table(table), values)[
        0, 150:
    ]
    assert np.mean(chosen[np.isnan(values[150:])] == better[np.isnan(values[150:])]) > 0.97


def test_a_line_across_a_blackout_is_called_a_line():
    rig = Rig(outliers=[], imputer={"use": "mean", "align": True}).series([1.0, None, None, 4.0])
    assert rig.finish().final()[10]["quality"]["x"]["method"] == "linear"
