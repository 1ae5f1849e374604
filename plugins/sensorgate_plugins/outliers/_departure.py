"""A series' recent distance from what its neighbours say, and the shape of it."""

from typing import NamedTuple

import numpy as np

from sensorgate.api import Floats, Memory, Status, Window
from sensorgate_plugins.outliers._neighbours import expected
from sensorgate_plugins.outliers._readings import LONGEST_REVISION, Series, quantile

OFFSET, DRIFT = "offset", "drift"
CAUTION = 0.03  # what each reading must add to the fit to be counted in
CLEAN = 0.4  # of a step: the most that the readings on either side of it may move
OWN = 0.6  # of a step away from the neighbours: the least that the series must have moved itself
ABRUPT = 4  # times the steps just before
UNHEARD_OF = 3  # times the largest steps in the series' history
FAIR_FIT, GOOD_FIT = 0.68, 0.8
LEAD_IN = 20  # readings needed before a fault, to tell where it began


class Stretch(NamedTuple):
    """Readings that were off."""

    first: int
    shape: str
    fit: float
    """The share of the departure that the shape explains."""


class Departure(NamedTuple):
    series: Series
    away: Floats
    """For each reading: how far it is from what the neighbours say or, without any, from the series' own mean."""

    @classmethod
    def of(
        cls, window: Window, memory: Memory, column: int, slots: int = LONGEST_REVISION
    ) -> "Departure":
        series = Series.of(window, column, slots)
        said = expected(window, memory, series.rows, column)
        known = ~np.isnan(said)
        usual = (
            np.interp(series.rows, series.rows[known], said[known])
            if known.any()
            else memory.centre[column]
        )
        return cls(series, series.values - usual)

    def last_step(self) -> float:
        """The size of a clean step of the series' own, two readings ago; 0 if there was none."""
        steps = np.diff(self.away[-16:])
        step = float(self.away[-2:].mean()) - quantile(self.away[-5:-2], 0.5)
        clean = max(abs(steps[-3]), abs(steps[-1])) < CLEAN * abs(step)
        if not clean or abs(step) < ABRUPT * quantile(np.abs(steps[:-2]), 0.7):
            return 0.0
        return (
            step
            if OWN < (self.series.values[-2] - self.series.values[-3]) / step < 1 / OWN
            else 0.0
        )

    def ended_by(self, step: float, scatter: float, top_step: float) -> Stretch | None:
        """The fault that the last step has put an end to, if its shape is plain.

        The less like the series such a step is, the less the neighbours have to prove.
        """
        after, size = float(self.away[-2:].mean()), abs(step)
        if size < 5 * quantile(np.abs(np.diff(self.away[-14:-2])), 0.7) or size < min(
            top_step, 2.5 * scatter
        ):
            return None
        unheard_of = size > UNHEARD_OF * top_step
        if (first := self._opposite_step(step)) and (
            unheard_of or abs(after) < abs(after - step) + scatter
        ):
            held = max(
                _held(self.away, first, step), unheard_of * _held(self.series.values, first, step)
            )
            if held > 0.5:
                return Stretch(first, OFFSET, held)
        if not (
            abs(after) < (abs(after - step) if unheard_of else size / 2)
            and (unheard_of or size > 1.5 * scatter)
        ):
            return None
        found = self.onset(-2, -step, after), self.onset(-2, after - step, 0)
        least_fit = FAIR_FIT if unheard_of else GOOD_FIT
        plain = [
            stretch for stretch in found if stretch.first >= LEAD_IN and stretch.fit > least_fit
        ]
        return max(plain, key=lambda stretch: stretch.fit, default=None)

    def _opposite_step(self, step: float) -> int:
        """The reading after the latest earlier step that this one undoes; 0 if there is none, or it ended a fault."""
        steps, own = np.diff(self.away[:-2]) / -step, np.diff(self.series.values[:-2]) / -step
        calm = np.abs(steps) < CLEAN
        matches = (np.abs(steps[1:-1] - 1) < 0.25) & (own[1:-1] > OWN) & calm[:-2] & calm[2:]
        first = int(matches.nonzero()[0][-1]) + 2 if matches.any() else 0
        return (
            0 if (self.series.status[max(0, first - 4) : first] == Status.SUSPECT).all() else first
        )

    def onset(self, end: int, height: float, base: float) -> Stretch:
        """Where a departure that reached this height before `end` began: as a step or a ramp, whichever fits better."""
        rows = self.series.rows[:end]
        share = ((self.away[:end] - base) / height).clip(-0.5, 1.5)[::-1]
        age = (rows[-1] - rows[::-1]).astype(np.float64)
        length, count, total = age + 1, np.arange(1, len(age) + 1), share.cumsum()
        # For each possible start, by how much the shape lowers the sum of squares
        step = 2 * total - count
        ramp = step - 2 * ((share - 1) * age).cumsum() / length - (age * age).cumsum() / length**2
        best = int((np.maximum(step, ramp) - CAUTION * count).argmax())
        around, first = share[: 2 * best + 10], len(rows) - 1 - best
        fit = max(step[best], ramp[best]) / (around @ around or 1)
        return Stretch(first, OFFSET if first and step[best] > ramp[best] else DRIFT, float(fit))


def _held(levels: Floats, first: int, step: float) -> float:
    """The share of a step by which most readings between it and its opposite lie off the line that joins the two."""
    base = np.linspace(
        quantile(levels[max(0, first - 4) : first], 0.5),
        levels[-2:].mean(),
        len(levels) - 2 - first,
    )
    return quantile((levels[first:-2] - base) / -step, 0.2)
