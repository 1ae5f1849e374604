"""90% intervals for imputers that give none, from their errors on hidden readings."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Estimates, Floats, Gaps, Imputer, Ints, Memory, Window, per_series
from sensorgate.plugin_host.alignment import Aligned
from sensorgate.plugin_host.trials import (
    OCTAVES,
    SHAPES,
    Trial,
    Trials,
    ask,
    movement,
    shape_of,
    values_of,
)

COVERAGE = 0.9
KEPT = 256  # errors for each shape of gap
ENOUGH = 20  # with fewer, a shape borrows from those most like it
PRIOR = 2.5  # mean steps that hold nine in ten steps of a heavy-tailed random walk
LEAST = 0.01  # mean steps; an imputer that has been exact so far may not always be
PACE = 0.15  # how fast a series' own factor follows its errors,
FADE = 0.998  # and returns to 1
MOST_STRETCH = 4.0  # as a logarithm


class Stretches(Memory):
    stretch: NDArray[np.float32] = per_series(np.float32(0))
    """The logarithm of each series' own factor."""


class Calibrated(Imputer):
    """Another imputer, always with intervals.

    The half-width is the product of the series' recent movement, the 90th percentile of the errors
    in that unit for gaps of this shape, and a factor for each series that follows its own errors.
    Trials are held only while the imputer is answering real gaps with bare values.
    """

    memory: Stretches

    def __init__(self, inner: Imputer) -> None:
        self.inner = inner
        innermost = inner.inner if isinstance(inner, Aligned) else inner
        self.learns = type(innermost).learn is not Imputer.learn
        """Whether `learn` does anything."""
        self.may_rest = innermost.may_skip if self.learns else inner.stream.window
        """For how many quiet slots it may be left out."""
        super().__init__(stream=inner.stream)

    def start(self) -> None:
        self.memory = Stretches()
        self._trials = Trials()
        self._errors = np.full((SHAPES, KEPT), np.nan, np.float32)  # newest first
        self._summary = np.full((2, SHAPES), np.nan)  # worked out when needed

    def learn(self, window: Window) -> None:
        self.inner.learn(window)

    def impute(self, window: Window, gaps: Gaps) -> Estimates:
        answer = ask(self.inner, window, gaps)
        if isinstance(answer, Estimates):
            return answer
        answered = ~np.isnan(answer)
        half = np.full(len(gaps), np.nan)
        if answered.any():
            self.memory.resize(len(window.columns))
            self._trials.run(window, gaps, self._judge)
            half[answered] = (
                self._unit(window, gaps[answered]) * self._summaries(shape_of(gaps[answered]))[0]
            )
        return Estimates(answer, answer - half, answer + half)

    def _judge(self, trial: Trial) -> None:
        error = np.abs(values_of(ask(self.inner, trial.window, trial.gaps)) - trial.truth)
        gaps = trial.gaps[~np.isnan(error)]
        error = np.minimum(error[~np.isnan(error)] / self._unit(trial.window, gaps), 1e30)
        shapes = shape_of(gaps)
        percentile, usual = self._summaries(shapes)
        stretch = FADE * self.memory.stretch[gaps.columns] + PACE * (
            _relative(error, percentile) - usual
        )
        self.memory.stretch[gaps.columns] = np.clip(stretch, -MOST_STRETCH, MOST_STRETCH)
        for shape in set(shapes.tolist()):
            self._errors[shape] = np.concatenate([error[shapes == shape], self._errors[shape]])[
                :KEPT
            ]
        self._summary.fill(np.nan)

    def _unit(self, window: Window, gaps: Gaps) -> Floats:
        unit: Floats = movement(window, gaps) * np.exp(self.memory.stretch[gaps.columns])
        return unit

    def _summaries(self, shapes: Ints) -> Floats:
        """Two rows: each shape's 90th percentile, and its mean error relative to that."""
        for shape in set(shapes[np.isnan(self._summary[0, shapes])].tolist()):
            self._summary[:, shape] = self._summarise(shape)
        return self._summary[:, shapes]

    def _summarise(self, shape: int) -> tuple[float, float]:
        is_open, octave = np.divmod(np.arange(SHAPES), OCTAVES)
        unlike = np.abs(octave - octave[shape]) + 1.5 * (is_open != is_open[shape])
        nearest = self._errors[np.argsort(unlike, stable=True)]
        own = np.count_nonzero(~np.isnan(nearest[0]))
        errors = np.sort(nearest[~np.isnan(nearest)][: max(own, ENOUGH)]).astype(np.float64)
        if len(errors) < ENOUGH // 2:
            return float(errors.max(initial=PRIOR)), 1 / PRIOR
        # This rank holds a new error nine times in ten, whatever their distribution.
        percentile = max(float(errors[math.ceil(COVERAGE * (len(errors) + 1)) - 1]), LEAST)
        return percentile, float(_relative(errors, percentile).mean())

    def save(self) -> Mapping[str, Any]:
        untried = np.isnan(self._errors[:, 0]).all()
        return {} if untried else {"errors": self._errors.copy(), **self._trials.save()}

    def load(self, state: Mapping[str, Any]) -> None:
        if np.shape(state.get("errors", ())) == self._errors.shape:
            self._errors[:] = state["errors"]
            self._summary.fill(np.nan)
            self._trials.load(state)


def _relative(errors: Floats, percentile: float | Floats) -> Floats:
    return np.minimum(errors / percentile, 3)
