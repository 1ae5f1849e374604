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
_RESOLUTIONS = 1 / _SCALES
FADE_EVERY = 64  # slots
_STEP_FADE = np.float32(0.94)
_TURNS_REMEMBERED = 1500  # rises and falls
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
    lowest: Floats = per_series(np.inf)
    highest: Floats = per_series(-np.inf)
    """Of the measured values."""
    last: Floats = per_series(np.nan)
    """The latest measured value."""
    step: NDArray[np.float32] = per_series(np.float32(0))
    """A fading maximum of the steps between measured values."""
    rises: NDArray[np.float32] = per_series(np.float32(0))
    falls: NDArray[np.float32] = per_series(np.float32(0))

    @property
    def scale(self) -> Floats:
        """Ten to the power of the decimal places."""
        return _SCALES.take(self.decimals)

    @property
    def resolution(self) -> Floats:
        return _RESOLUTIONS.take(self.decimals)

    def learn(self, window: SlidingWindow, heard: SeriesHeard, slot: int, columns: Ints) -> None:
        """Learn from one slot's readings, once they have been judged."""
        values = window.numbers(slot, columns)
        measured = window.statuses(slot, columns) == Status.MEASURED
        if np.count_nonzero(unusable := np.isnan(values)):
            columns = columns[~unusable]
            values = values[~unusable]
            measured = measured[~unusable]
        self.fractional[columns] |= window.forms(slot, columns) != INT
        self._count_decimals(columns, values)
        known = heard.known[columns]
        heard.known[columns] = np.maximum(known, slot)
        if np.count_nonzero(measured) < len(measured):
            columns = columns[measured]
            values = values[measured]
            known = known[measured]
        self.lowest[columns] = np.minimum(self.lowest[columns], values)
        self.highest[columns] = np.maximum(self.highest[columns], values)
        if slot < window.newest:
            values = values[known <= slot]
            columns = columns[known <= slot]
        step = values - self.last[columns]
        self.last[columns] = values
        self.step[columns] = np.fmax(self.step[columns], np.minimum(abs(step), _LARGEST_STEP))
        self.rises[columns] += step > 0
        self.falls[columns] += step < 0

    def fade(self) -> None:
        """Called every `FADE_EVERY` slots, so that old habits count less than new ones."""
        self.step *= _STEP_FADE
        long_known = self.rises + self.falls > _TURNS_REMEMBERED
        self.rises[long_known] //= 2
        self.falls[long_known] //= 2

    def _count_decimals(self, columns: Ints, values: Floats) -> None:
        while len(columns):
            decimals = self.decimals[columns]
            scaled = values * _SCALES.take(decimals)
            more = abs(np.rint(scaled) - scaled) > _FLOAT_NOISE * abs(scaled)
            if not np.count_nonzero(more):
                return
            more &= decimals < MAX_DECIMALS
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
        lowest = np.fmin(self.lowest[columns], np.fmin(before, after))
        highest = np.fmax(self.highest[columns], np.fmax(before, after))
        low = np.where(lowest < 0, -np.inf, 0.0)
        high = np.maximum(self._full_scale(layout, columns), highest)
        high[(lowest < 0) & (highest <= 0)] = 0
        high[(lowest >= 0) & (highest <= 1) & (self.decimals[columns] == 0)] = 1  # a flag
        # Where a quantity bursts, a trend means nothing, so estimates keep within its readings.
        bursting = layout.bursting[columns]
        least = np.maximum(layout.low[columns], layout.possible_low[columns])
        most = np.minimum(layout.high[columns], layout.possible_high[columns])
        low = np.minimum(np.maximum(np.where(bursting, lowest, low), least), most)
        high = np.minimum(np.maximum(np.where(bursting, highest, high), least), most)
        return low, high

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
