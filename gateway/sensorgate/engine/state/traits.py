"""What each series has shown of itself, which its estimates must respect.

Most traits are wanted only when there is a gap. So measured values wait in a queue, and are taken
in together. Call `catch_up` before reading `lowest`, `highest`, `last`, `step`, `rises` or `falls`.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
_MOST_QUEUED = 1024  # values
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

    def __init__(self) -> None:
        super().__init__()
        self._queue: list[Floats] = []
        """Rows of measured values in the order of time, with NaN for none."""
        self._full_scales: tuple[Columns, bytes, Floats] | None = None

    def scale(self, columns: Ints) -> Floats:
        """Ten to the power of the decimal places."""
        return _SCALES.take(self.decimals[columns])

    @property
    def resolution(self) -> Floats:
        return _RESOLUTIONS.take(self.decimals)

    def learn(self, window: SlidingWindow, heard: SeriesHeard, slot: int, columns: Ints) -> None:
        """Learn from one slot's readings, once they have been judged."""
        width = len(self.last)
        values = window.numbers(slot, columns)
        if not self._has_known_decimals(columns, values):
            usable = ~np.isnan(values)
            columns = columns[usable]
            values = values[usable]
            self._count_decimals(columns, values)
        if 0 in self.fractional.tobytes():
            self.fractional[columns] |= window.forms(slot, columns) != INT
        if window.status_bytes(slot).count(Status.MEASURED) < width:
            values[window.statuses(slot, columns) != Status.MEASURED] = np.nan
        if slot < window.newest:
            self.lowest[columns] = np.fmin(self.lowest[columns], values)
            self.highest[columns] = np.fmax(self.highest[columns], values)
            overtaken = heard.known[columns] > slot
            values[overtaken] = np.nan
            heard.known[columns[~overtaken]] = slot
        else:
            heard.known[columns] = slot
        row = np.empty(width)
        row.fill(np.nan)
        row[columns] = values
        self._queue.append(row)
        if len(self._queue) * width > _MOST_QUEUED:
            self.catch_up()

    def catch_up(self) -> None:
        """Take in the queue."""
        if not self._queue:
            return
        values = np.array([self.last, *self._queue])
        self._queue.clear()
        np.fmin(self.lowest, np.fmin.reduce(values), out=self.lowest)
        np.fmax(self.highest, np.fmax.reduce(values), out=self.highest)
        lacking = np.isnan(values)
        for row in np.logical_or.reduce(lacking[1:], axis=1).nonzero()[0].tolist():
            np.copyto(values[row + 1], values[row], where=lacking[row + 1])
        with np.errstate(over="ignore"):  # a checkpoint calls this too
            steps = values[1:] - values[:-1]
        self.last[:] = values[-1]
        self.rises += np.add.reduce(steps > 0)
        self.falls += np.add.reduce(steps < 0)
        self.step[:] = np.fmax(self.step, np.minimum(np.fmax.reduce(abs(steps)), _LARGEST_STEP))

    def fade(self) -> None:
        """Called every `FADE_EVERY` slots, so that old habits count less than new ones."""
        self.catch_up()
        self.step *= _STEP_FADE
        long_known = self.rises + self.falls > _TURNS_REMEMBERED
        self.rises[long_known] //= 2
        self.falls[long_known] //= 2

    def arrays(self) -> dict[str, NDArray[Any]]:
        self.catch_up()
        return super().arrays()

    def resize(self, width: int) -> None:
        self.catch_up()
        super().resize(width)

    def truncate(self, width: int) -> None:
        self.catch_up()
        super().truncate(width)

    def forget(self, columns: ArrayLike) -> None:
        self.catch_up()
        super().forget(columns)

    def _has_known_decimals(self, columns: Ints, values: Floats) -> bool:
        """A quick test for the usual case: all are numbers, with no more places than before."""
        scale = self.scale(columns)
        return not np.count_nonzero(np.rint(values * scale) / scale != values)

    def _count_decimals(self, columns: Ints, values: Floats) -> None:
        while len(columns):
            scaled = values * self.scale(columns)
            more = abs(np.rint(scaled) - scaled) > _FLOAT_NOISE * abs(scaled)
            more &= self.decimals[columns] < MAX_DECIMALS
            columns = columns[more]
            values = values[more]
            self.decimals[columns] += 1

    def counts_up(self, columns: Ints) -> Bools:
        """Which of these have all but never fallen, whatever they are taken for."""
        self.catch_up()
        rises = self.rises[columns]
        counting: Bools = (rises >= _COUNTER_RISES) & (self.falls[columns] * _RISES_A_FALL <= rises)
        return counting

    def restrain(
        self, layout: Columns, columns: Ints, found: Floats, before: Floats, after: Floats
    ) -> None:
        """Keep `found[:, cell]`, which lies between these values, to the range, the sign so far
        and a full scale.
        """
        self.catch_up()
        least, most = layout.derived(_allowed).take(columns, axis=1)
        beyond = (found < self.lowest[columns]) | (found > self.highest[columns])
        if np.count_nonzero(beyond):
            low, high = self._bounds(layout, columns, before, after)
            np.minimum(np.maximum(found, low, out=found), high, out=found)
        np.minimum(np.maximum(found, least, out=found), most, out=found)

    def _bounds(
        self, layout: Columns, columns: Ints, before: Floats, after: Floats
    ) -> tuple[Floats, Floats]:
        lowest = np.fmin(self.lowest[columns], np.fmin(before, after))
        highest = np.fmax(self.highest[columns], np.fmax(before, after))
        low = np.where(lowest < 0, -np.inf, 0.0)
        seasoned = np.minimum(self.rises[columns], self.falls[columns]) >= _TURNS
        high = np.where(seasoned, np.maximum(self._full_scale(layout)[columns], highest), np.inf)
        high[(lowest < 0) & (highest <= 0)] = 0
        high[(lowest >= 0) & (highest <= 1) & (self.decimals[columns] == 0)] = 1  # a flag
        # Where a quantity bursts, a trend means nothing, so estimates keep within its readings.
        bursting = layout.bursting[columns]
        return np.where(bursting, lowest, low), np.where(bursting, highest, high)

    def _full_scale(self, layout: Columns) -> Floats:
        """[column]: where estimates stop: 100 if humidity has reached 98 and never passed 100 on
        any node.

        A value that several nodes have as their highest is a full scale too.
        """
        own = self.highest[: len(layout)]
        if (kept := self._full_scales) and kept[0] is layout and kept[1] == own.tobytes():
            return kept[2]
        fields = layout.field_id
        highest = np.full(fields.max(initial=0) + 1, -np.inf)
        np.maximum.at(highest, fields, own)
        top = np.where(np.bincount(fields, own == highest[fields]) >= _SATURATED, highest, np.inf)
        for scale in _FULL_SCALES:
            top[(highest > _NEARLY * scale) & (highest <= scale)] = scale
        self._full_scales = layout, own.tobytes(), top[fields]
        return self._full_scales[2]


def _allowed(layout: Columns) -> Floats:
    """Rows of the least and the most that each series' range and quantity allow."""
    least = np.maximum(layout.low, layout.possible_low)
    return np.array([least, np.minimum(layout.high, layout.possible_high)])
