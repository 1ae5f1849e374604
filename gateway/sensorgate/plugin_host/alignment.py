"""Gap alignment for any imputer.

It follows section 4 of "Misalignment problem in matrix decomposition with missing values".
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sensorgate.api import Bools, Estimates, Floats, Gaps, Imputer, Ints, Kind, Window
from sensorgate.plugin_host.trials import SHAPES, Trial, Trials, ask, movement, shape_of, values_of

FADE = 0.99  # of a shape's evidence, with each new error
MOST_ERROR = 10.0  # in units of the series' movement, so that one wild error settles nothing


class End(NamedTuple):
    """A gap's first or last row in which some gauge was read, and the estimate there."""

    rows: Ints
    estimates: Floats


class Aligned(Imputer):
    """Another imputer, with each gap's estimates moved to meet the readings at its margins.

    With `automatic`, gaps of some shape are left as they were, once trials on hidden readings show
    that to be better. Where alignment leaves a plain line or the last value, the cell is declined,
    so that it gets the name of the fallback that gives the same.
    """

    def __init__(self, inner: Imputer, automatic: bool) -> None:
        self.inner = inner
        self.automatic = automatic
        super().__init__(stream=inner.stream)

    def start(self) -> None:
        self._trials = Trials(_shape_of_whole)
        # The error that aligning has saved. It starts with the benefit of the doubt.
        self._gain = np.ones(SHAPES)

    def learn(self, window: Window) -> None:
        self.inner.learn(window)

    def impute(self, window: Window, gaps: Gaps) -> Floats | Estimates:
        answer, aligned, plain = self._both(window, gaps)
        aligned = np.where(plain, np.nan, aligned)
        if self.automatic:
            self._trials.run(window, gaps, self._judge)
            aligned = np.where(self._gain[_shape_of_whole(gaps)] >= 0, aligned, values_of(answer))
        if not isinstance(answer, Estimates):
            return aligned
        shift = aligned - answer.value
        value = np.where(np.isnan(shift), np.nan, aligned)
        return Estimates(value, answer.low + shift, answer.high + shift)

    def _both(self, window: Window, gaps: Gaps) -> tuple[Floats | Estimates, Floats, Bools]:
        """The inner answer, its values aligned, and where those owe nothing to it."""
        if not len(gaps):
            return ask(self.inner, window, gaps), np.empty(0), np.empty(0, bool)
        first, last = _informed_ends(window, gaps)
        informed = first <= last
        ends = [np.where(informed, end, gaps.rows) for end in (first, last)]
        rows = np.concatenate([gaps.rows, *ends])
        owner = np.tile(np.arange(len(gaps)), 3)
        cells = rows * len(window.columns) + gaps.columns[owner]
        _, once, place = np.unique(cells, return_index=True, return_inverse=True)
        answer = ask(self.inner, window, replace(gaps[owner[once]], rows=rows[once]))
        estimate, at_first, at_last = values_of(answer)[place].reshape(3, -1)
        aligned = _align(window, gaps, estimate, End(first, at_first), End(last, at_last))
        closed = (gaps.before >= 0) & (gaps.after >= 0)
        outside = (gaps.rows < first) | (gaps.rows > last)
        plain = np.where(closed, outside, ~informed & (gaps.before >= 0))
        if isinstance(answer, Estimates):
            return Estimates(*(part[place[: len(gaps)]] for part in answer)), aligned, plain
        return estimate, aligned, plain

    def _judge(self, trial: Trial) -> None:
        answer, aligned, _ = self._both(trial.window, trial.gaps)
        errors = np.abs([values_of(answer) - trial.truth, aligned - trial.truth])
        unit = np.maximum(movement(trial.window, trial.gaps), errors.max(axis=0) / MOST_ERROR)
        gain = (errors[0] - errors[1]) / unit
        shapes = _shape_of_whole(trial.gaps)[~np.isnan(gain)]
        self._gain *= FADE ** np.bincount(shapes, minlength=SHAPES)
        self._gain += np.bincount(shapes, gain[~np.isnan(gain)], SHAPES)

    def save(self) -> Mapping[str, Any]:
        return {"gain": self._gain.copy(), **self._trials.save()} if self.automatic else {}

    def load(self, state: Mapping[str, Any]) -> None:
        if np.shape(state.get("gain", ())) == self._gain.shape:
            self._gain[:] = state["gain"]
            self._trials.load(state)


def _shape_of_whole(gaps: Gaps) -> Ints:
    """A closed gap is classed by its middle, so that it is aligned in one piece or not at all."""
    closed = (gaps.before >= 0) & (gaps.after >= 0)
    return shape_of(
        replace(gaps, rows=np.where(closed, (gaps.before + gaps.after) // 2, gaps.rows))
    )


def _informed_ends(window: Window, gaps: Gaps) -> tuple[Ints, Ints]:
    """Each gap's first and last rows in which some gauge was read.

    Where it has none, the first is the greater.
    """
    start = gaps.before + 1
    end = np.where(gaps.after < 0, len(window), gaps.after)
    gauges = (window.columns.kind == Kind.GAUGE) & ~window.columns.on_change
    read = (~np.isnan(window.values[start.min() : end.max()]) & gauges).any(axis=1)
    rows = np.concatenate([[-1], start.min() + np.flatnonzero(read), [len(window)]])
    return rows[np.searchsorted(rows, start)], rows[np.searchsorted(rows, end) - 1]


def _align(window: Window, gaps: Gaps, estimate: Floats, head: End, tail: End) -> Floats:
    first, at_first = head
    last, at_last = tail
    left = np.where(gaps.before >= 0, window.values[gaps.before, gaps.columns], np.nan)
    right = np.where(gaps.after >= 0, window.values[gaps.after, gaps.columns], np.nan)
    informed = first <= last
    inside = (first <= gaps.rows) & (gaps.rows <= last)

    # Gap alignment, x̂ + y − z. Outside the informed rows, linear padding makes x̂ equal z.
    y = left + (right - left) * (gaps.rows - gaps.before) / np.maximum(gaps.after - gaps.before, 1)
    z = at_first + (at_last - at_first) * (gaps.rows - first) / np.maximum(last - first, 1)
    closed = np.where(inside, estimate + y - z, y)

    # Gap allocation. The padding is level, since no second margin would hold a line in check.
    padded = np.where(inside, estimate, np.where(gaps.rows < first, at_first, at_last))
    forward = left + np.where(informed, padded - at_first, 0)
    backward = right + np.where(informed, padded - at_last, 0)

    aligned = np.where(gaps.after < 0, forward, np.where(gaps.before < 0, backward, closed))
    return np.where(np.isnan(aligned), estimate, aligned)
