"""What each series has shown of itself, which its estimates must respect."""

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Columns, Floats, Ints, Memory, Status, per_series
from sensorgate.engine.state.heard import SeriesHeard
from sensorgate.engine.state.sliding import INT
from sensorgate.engine.state.window import SlidingWindow

MAX_DECIMALS = 22
_SCALES: Floats = np.float64(10) ** np.arange(MAX_DECIMALS + 1, dtype=np.float64)
_FLOAT_NOISE = 1e-12  # relative error that is no further decimal place
_FADE = 0.999  # of `step`, `rises` and `falls`, with each reading
_LARGEST_STEP = 1e30  # fits single precision
_COUNTER_RISES = 20  # before a series is taken to count up,
_RISES_A_FALL = 50  # and so many for each fall
_FULL_SCALES = 100, 360  # percent and degrees
_NEARLY = 0.97  # of a full scale
_SATURATED = 3  # nodes whose highest reading is the very same
_TURNS = 50  # rises, and falls, before a series is taken to know its scale


class Traits(Memory):
    wordy: Bools = per_series(False)
    """The latest reading was text or a boolean."""
    decimals: NDArray[np.int8] = per_series(np.int8(0))
    fractional: Bools = per_series(False)
    """Some reading was not written as an integer."""
    negative: Bools = per_series(False)
    positive: Bools = per_series(False)
    flag: Bools = per_series(True)
    """It has only ever been 0 or 1."""
    highest: Floats = per_series(-np.inf)
    lowest: Floats = per_series(np.inf)
    last: Floats = per_series(np.nan)
    """The latest measured value."""
    step: NDArray[np.float32] = per_series(np.float32(0))
    """A fading maximum of the steps between measured values."""
    rises: NDArray[np.float32] = per_series(np.float32(0))
    falls: NDArray[np.float32] = per_series(np.float32(0))

    @property
    def scale(self) -> Floats:
        """Ten to the power of the decimal places."""
        scale: Floats = _SCALES[self.decimals]
        return scale

    def learn(self, window: SlidingWindow, heard: SeriesHeard, slots: Ints, columns: Ints) -> None:
        """Learn from readings that have been judged. They come in time order."""
        values = window.numbers(slots, columns)
        measured = window.statuses(slots, columns) == Status.MEASURED
        usable = ~np.isnan(values)
        if not usable.all():
            slots = slots[usable]
            columns = columns[usable]
            values = values[usable]
            measured = measured[usable]
        self.fractional[columns[window.forms(slots, columns) != INT]] = True
        self.flag[columns[(values != 0) & (values != 1)]] = False
        self._count_decimals(columns, values)
        newer = measured & (slots >= heard.known[columns])
        np.maximum.at(heard.known, columns, slots)
        np.maximum.at(self.highest, columns, values)
        np.minimum.at(self.lowest, columns, values)
        self.negative[columns[measured & (values < 0)]] = True
        self.positive[columns[measured & (values > 0)]] = True
        self._follow_steps(columns[newer], values[newer])

    def _follow_steps(self, columns: Ints, values: Floats) -> None:
        step = np.clip(values - self.last[columns], -_LARGEST_STEP, _LARGEST_STEP)
        self.last[columns] = values
        self.step[columns] = np.fmax(self.step[columns] * _FADE, np.abs(step))
        fading = np.where(np.abs(step) > 0, _FADE, 1)
        self.rises[columns] = self.rises[columns] * fading + (step > 0)
        self.falls[columns] = self.falls[columns] * fading + (step < 0)

    def _count_decimals(self, columns: Ints, values: Floats) -> None:
        while len(columns):
            decimals = self.decimals[columns]
            scaled = values * _SCALES[decimals]
            inexact = np.abs(np.rint(scaled) - scaled) > _FLOAT_NOISE * np.abs(scaled)
            more = inexact & (decimals < MAX_DECIMALS)
            columns = columns[more]
            values = values[more]
            self.decimals[columns] += 1

    def counts_up(self, columns: Ints) -> Bools:
        """Which of these have all but never fallen, whatever they are taken for."""
        rises = self.rises[columns]
        counting: Bools = (rises >= _COUNTER_RISES) & (self.falls[columns] * _RISES_A_FALL <= rises)
        return counting

    def bounds(
        self, layout: Columns, columns: Ints, before: Floats, after: Floats
    ) -> tuple[Floats, Floats]:
        """Limits for estimates between these values: the range, the sign so far, a full scale."""
        negative = self.negative[columns] | (np.fmin(before, after) < 0)
        positive = self.positive[columns] | (np.fmax(before, after) > 0)
        low = np.where(negative, -np.inf, 0.0)
        high = np.where(negative & ~positive, 0.0, self._full_scale(layout, columns))
        high = np.where(self.flag[columns], 1.0, high)
        # Where a quantity bursts, a trend means nothing, so estimates keep within its readings.
        bursting = layout.bursting[columns]
        low = np.where(bursting, np.fmin(self.lowest[columns], np.fmin(before, after)), low)
        high = np.where(bursting, np.fmax(self.highest[columns], np.fmax(before, after)), high)
        low = np.clip(low, layout.possible_low[columns], layout.possible_high[columns])
        high = np.clip(high, low, layout.possible_high[columns])
        allowed = layout.low[columns], layout.high[columns]
        return np.clip(low, *allowed), np.clip(high, *allowed)

    def _full_scale(self, layout: Columns, columns: Ints) -> Floats:
        """Where estimates stop: 100 if humidity has reached 98 and never passed 100 on any node.

        A value that several nodes have as their highest is a full scale too.
        """
        fields = layout.field_id
        own = self.highest[: len(layout)]
        highest = np.full(fields.max(initial=0) + 1, -np.inf)
        np.maximum.at(highest, fields, own)
        top = np.where(np.bincount(fields, own == highest[fields]) >= _SATURATED, highest, np.inf)
        for scale in _FULL_SCALES:
            top[(highest > _NEARLY * scale) & (highest <= scale)] = scale
        seasoned = np.minimum(self.rises[columns], self.falls[columns]) >= _TURNS
        return np.where(seasoned, top[fields[columns]], np.inf)
