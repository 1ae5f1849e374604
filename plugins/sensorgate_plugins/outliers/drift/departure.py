"""A series' recent distance from what its neighbours say, and the shape of it."""

from typing import NamedTuple, Self

import numpy as np

from sensorgate.api import Floats, Status, Window
from sensorgate_plugins.outliers._readings import (
    LONGEST_REVISION,
    Series,
    median,
    quantile,
    some,
    steps_of,
)
from sensorgate_plugins.outliers.drift.neighbours import Relations

OFFSET = "offset"
DRIFT = "drift"
LEAD_IN = 20  # readings needed before a fault, to tell where it began
LONGEST_GAP = 30  # slots across which a step can still be seen
CLEAN = 0.4  # of a step: the most that the readings on either side of it may move
OWN = 0.6  # of a step away from the neighbours: the least that the series must have moved itself
ABRUPT = 4  # times the steps just before
ABRUPT_END = 5  # the same, for a step that shows a fault in hindsight
UNHEARD_OF = 3  # times the largest steps in the series' history
SAME_SIZE = 0.25  # by this share a step may differ from the one that it undoes
GOOD_FIT = 0.8  # the share of a departure that a ramp or a step must explain
FAIR_FIT = 0.68  # the same, if it ended with a step that is unheard of
CAUTION = 0.03  # what each reading must add to the fit to be counted in


class Stretch(NamedTuple):
    """Readings that were off."""

    first: int
    shape: str
    fit: float
    """The share of the departure that the shape explains."""


class Departure(NamedTuple):
    series: Series
    away: Floats
    """How far each reading is from what the neighbours say or, without any, from its own mean."""

    @classmethod
    def of(
        cls, window: Window, memory: Relations, column: int, slots: int = LONGEST_REVISION
    ) -> Self:
        series = Series.of(window, column, slots)
        said = memory.expected(window, series.rows, column)
        heard = ~np.isnan(said)
        if not some(heard):
            return cls(series, series.values - memory.centre[column])
        return cls(series, series.values - np.interp(series.rows, series.rows[heard], said[heard]))

    def last_step(self) -> float:
        """The size of a clean step of the series' own, two readings ago; 0 if there was none."""
        step = float(self.away[-2:].mean()) - median(self.away[-5:-2])
        steps = np.abs(steps_of(self.away[-4:]))
        clean = max(steps[0], steps[2]) < CLEAN * abs(step)
        if not clean or abs(step) < ABRUPT * self._usual_step():
            return 0.0
        own = (self.series.values[-2] - self.series.values[-3]) / step
        return step if OWN < own < 1 / OWN else 0.0

    def ended_by(self, step: float, scatter: float, top_step: float) -> Stretch | None:
        """The fault that the last step has put an end to, if its shape is plain.

        The less like the series such a step is, the less the neighbours have to prove.
        """
        size = abs(step)
        if size < ABRUPT_END * self._usual_step() or size < min(top_step, 2.5 * scatter):
            return None
        after = float(self.away[-2:].mean())
        before = after - step
        unheard_of = size > UNHEARD_OF * top_step
        first = self._opposite_step(step)
        if first and (unheard_of or abs(after) < abs(before) + scatter):
            held = _held(self.away, first, step)
            if unheard_of:
                held = max(held, _held(self.series.values, first, step))
            if held > 0.5:
                return Stretch(first, OFFSET, held)
        if unheard_of:
            came_back = abs(after) < abs(before)
        else:
            came_back = abs(after) < size / 2 and size > 1.5 * scatter
        if not came_back:
            return None
        least_fit = FAIR_FIT if unheard_of else GOOD_FIT
        found = self.onset(-2, -step, after), self.onset(-2, before, 0)
        plain = [each for each in found if each.first >= LEAD_IN and each.fit > least_fit]
        return max(plain, key=lambda stretch: stretch.fit, default=None)

    def onset(self, end: int, height: float, base: float) -> Stretch:
        """Where a departure that reached this height before `end` began, as a step or a ramp."""
        rows = self.series.rows[:end]
        # From here on, the arrays run back in time.
        share = ((self.away[:end] - base) / height).clip(-0.5, 1.5)[::-1]
        ago = (rows[-1] - rows[::-1]).astype(np.float64)
        length = ago + 1
        count = np.arange(1, len(ago) + 1)
        # For each possible start, by how much the shape lowers the sum of squares.
        step = 2 * share.cumsum() - count
        ramp = step - 2 * ((share - 1) * ago).cumsum() / length - (ago * ago).cumsum() / length**2
        best = int((np.maximum(step, ramp) - CAUTION * count).argmax())
        around = share[: 2 * best + LEAD_IN // 2]
        first = len(rows) - 1 - best
        fit = max(step[best], ramp[best]) / (around @ around or 1)
        return Stretch(first, OFFSET if first and step[best] > ramp[best] else DRIFT, float(fit))

    def _usual_step(self) -> float:
        """Among the dozen before the last two readings."""
        return quantile(np.abs(steps_of(self.away[-15:-2])), 0.7)

    def _opposite_step(self, step: float) -> int:
        """The reading after the last step that this undoes; 0 if none, or if it ended a fault."""
        steps = steps_of(self.away[:-2]) / -step
        own = steps_of(self.series.values[:-2]) / -step
        calm = np.abs(steps) < CLEAN
        matches = (np.abs(steps[1:-1] - 1) < SAME_SIZE) & (own[1:-1] > OWN) & calm[:-2] & calm[2:]
        matches &= np.diff(self.series.rows[:-2])[1:-1] <= LONGEST_GAP
        first = int(matches.nonzero()[0][-1]) + 2 if some(matches) else 0
        lead_in = self.series.status[max(0, first - 4) : first]
        return 0 if (lead_in == Status.SUSPECT).all() else first


def _held(levels: Floats, first: int, step: float) -> float:
    """The share of a step by which most readings since its opposite lie off their line."""
    start = median(levels[max(0, first - 4) : first])
    base = np.linspace(start, levels[-2:].mean(), len(levels) - 2 - first)
    return quantile((levels[first:-2] - base) / -step, 0.2)
