"""A copy of the window with no holes, laid out so that one series' past is contiguous."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Columns, Floats, Ints, Window
from sensorgate_plugins.imputers._auto import Singles
from sensorgate_plugins.imputers._auto.tables import CHUNK_CELLS, add_columns, add_rows

UNKNOWN = 255
"""The age of a cell with no reading anywhere near it."""
_LIMIT = 1e12  # units from the origin, so that sums of squares stay finite in single precision
_UNIT_DRIFT = 1e4  # how many times a series may outgrow its unit, or shrink, before it gets another
_MARGIN = 64  # room before the oldest slot, so that a look back from there stays inside
_SLACK = 64  # room after the newest slot, so that the table moves only now and then
_LEAD_IN = 32  # slots before a change from which lines are drawn again
_LINE_PENALTY = 2  # a straight line counts as this many times older than an estimate


class Unbroken:
    """Trusted readings, with estimates, straight lines or the last value in between.

    `levels[column, index]` counts in the series' `unit` from its `origin`, to suit single
    precision. `ages` is 0 for a reading, and otherwise about how many slots away the nearest one
    is. Both are only as long as the window has grown.
    """

    def __init__(self, slots: int) -> None:
        self.levels: Singles = np.zeros((0, _MARGIN + _SLACK), np.float32)
        self.ages: NDArray[np.uint8] = np.zeros(self.levels.shape, np.uint8)
        self.origin: Floats = np.zeros(0)
        self.unit: Floats = np.zeros(0)
        self.slots = slots
        self.slot: int | None = None
        self.columns: Columns | None = None
        self.newest = _MARGIN - 1
        """The index of `slot`."""
        self.edition = 0
        self.renewed: Ints = np.zeros(0, np.int64)
        """[column]: the edition in which it took another series or unit, which voids what was
        learnt about it.
        """
        self.heard: Ints = np.zeros(0, np.int64)
        """[column]: a running count of its readings."""
        self._born: Ints = np.zeros(0, np.int64)

    def follow(self, window: Window) -> None:
        """Catch up with the window."""
        width = len(window.columns)
        if width > len(self.levels):
            self._widen(width)
        if self._room < min(len(window), self.slots):
            self._lengthen(len(window))
        step = -1 if self.slot is None else window.slot - self.slot
        self.slot = window.slot
        if not 0 <= step < min(len(window), _SLACK):
            self._reload(window, np.arange(width))
        elif step:
            self._extend(window, step)
        if window.columns is not self.columns:
            self.columns = window.columns
            self._reload(window, (self._born[:width] != window.columns.born).nonzero()[0])
        if len(window.changed):
            self._mend(window)

    @contextmanager
    def as_of(self, window: Window) -> Iterator[None]:
        """Go back to an earlier window, in which some readings are hidden, and then return."""
        assert self.slot is not None
        columns = np.bincount(window.changed.columns).nonzero()[0]
        columns = columns[~np.isnan(self.origin[columns])]
        kept = self.levels[columns], self.ages[columns], self.heard[columns]
        shift = self.slot - window.slot
        self.newest -= shift
        try:
            if len(columns):
                self._redraw_from(window, columns, int(window.changed.rows.min()))
            yield
        finally:
            self.newest += shift
            self.levels[columns], self.ages[columns], self.heard[columns] = kept

    def reaches_back_to(self, window: Window) -> bool:
        """Whether this is an earlier state of the window that is being followed."""
        if self.slot is None or window.columns is not self.columns or window.slot >= self.slot:
            return False
        return self.slot - window.slot + len(window) <= self.newest + 1 - _MARGIN

    def review(self, window: Window, column: int) -> None:
        """Check one series against the whole window, and move its origin to where it is now."""
        readings = window.trusted(slice(-self.slots, None), column)
        columns = np.array([column])
        if (
            np.isnan(self.origin[column])
            or self._unit_for(readings, self.unit[column]) != self.unit[column]
        ):
            self._reload(window, columns)
            return
        levels = self.levels[column, : self.newest + 1]
        ages = self.ages[column, : self.newest + 1]
        known = ~np.isnan(readings)
        if (known != (ages[-len(known) :] == 0)).any():
            self._redraw(columns, readings[None])
        self.origin[column] += float(levels[-1]) * self.unit[column]
        levels -= levels[-1]
        np.copyto(levels[-len(known) :], self._levels_of(readings, column), "same_kind", known)

    def fill(self, columns: Ints, indices: Ints, values: Floats, ages: Ints) -> None:
        """Keep estimates, to stand in for these cells from now on. NaN is passed over."""
        levels = self._levels_of(values, columns)
        places = self.places(columns, indices)
        vacant = (self.ages.take(places) > 0) & np.isfinite(levels)
        places = places[vacant]
        self.levels.put(places, levels[vacant])
        self.ages.put(places, np.minimum(ages[vacant], UNKNOWN))

    def places(self, columns: Ints, indices: NDArray[np.signedinteger] | int) -> Ints:
        """Positions in the flattened tables."""
        places: Ints = columns * self.levels.shape[1] + indices
        return places

    def blocks(self, places: Ints, length: int) -> Singles:
        """[..., length]: the levels up to and including these places."""
        shape = self.levels.size - length + 1, length
        runs = np.ndarray(shape, np.float32, self.levels, strides=(self.levels.itemsize,) * 2)
        return runs[places - (length - 1)]

    @property
    def _room(self) -> int:
        """How many slots the tables are sure to hold."""
        length: int = self.levels.shape[1]
        return length - _MARGIN - _SLACK

    def _levels_of(self, values: Floats, columns: Ints | int | slice) -> Floats:
        return bounded((values - self.origin[columns]) / self.unit[columns])

    @staticmethod
    def _unit_for(readings: Floats, present: float) -> float:
        sizes = abs(readings[abs(readings) > 0])
        if not len(sizes):
            return present
        usual = float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2])
        return present if 1 / _UNIT_DRIFT < usual / present < _UNIT_DRIFT else usual

    def _reload(self, window: Window, columns: Ints) -> None:
        """Read these series anew, with straight lines across their gaps."""
        for column in columns.tolist():
            readings = window.trusted(slice(-self.slots, None), column)
            known = np.flatnonzero(~np.isnan(readings))
            self.edition += 1
            self._born[column] = window.columns.born[column]
            self.renewed[column] = self.edition
            self.unit[column] = self._unit_for(readings, 1.0)
            self.heard[column] = len(known)
            if not len(known):
                self.origin[column] = np.nan
                self.levels[column] = 0
                self.ages[column] = UNKNOWN
                continue
            self.origin[column] = readings[known[-1]]
            indices = np.arange(self.newest + 1)
            at = known + len(indices) - len(readings)
            self.levels[column, indices] = np.interp(
                indices, at, self._levels_of(readings[known], column)
            )
            later = np.minimum(np.searchsorted(at, indices), len(at) - 1)
            ages = np.where(
                indices > at[-1],
                indices - at[-1],
                _LINE_PENALTY * np.minimum(at[later] - indices, abs(indices - at[later - 1])),
            )
            self.ages[column, indices] = np.where(
                indices < at[0], UNKNOWN, np.minimum(ages, UNKNOWN)
            )

    def _extend(self, window: Window, count: int) -> None:
        """Add the window's newest rows. A run of rows that lack the same series takes one step."""
        readings = window.trusted(slice(-count, None))
        width = readings.shape[1]
        if self.newest + count >= self.levels.shape[1]:
            self._slide()
        levels = self._levels_of(readings, slice(width))
        lost = np.isnan(levels)
        patterns = lost.tobytes()
        first = 0
        for row in range(1, count + 1):
            if not patterns.startswith(patterns[first * width : (first + 1) * width], row * width):
                self._append(levels[first:row], lost[first])
                first = row
        if np.count_nonzero(starting := lost > np.isnan(readings)):  # so it has no origin yet
            self._reload(window, starting.sum(axis=0).nonzero()[0])

    def _append(self, levels: Floats, lost: Bools) -> None:
        """Add `levels[row, column]`, in which the `lost` columns keep their last level."""
        count, width = levels.shape
        previous = self.newest
        self.newest += count
        added = slice(width), slice(previous + 1, self.newest + 1)
        ages = self.ages[:width, previous].astype(np.int64)
        if np.count_nonzero(lost):
            np.copyto(levels, self.levels[:width, previous], where=lost)
            later = ages[:, None] + np.arange(1, count + 1)
            self.ages[added] = np.minimum(later, UNKNOWN) * lost[:, None]
            self.heard[:width] += ~lost * count
            ages[lost] = 0
        else:
            self.ages[added] = 0
            self.heard[:width] += count
        self.levels[added] = levels.T
        if np.count_nonzero(ages) and len(back := ((ages > 0) & (ages < UNKNOWN)).nonzero()[0]):
            self._bridge(back, np.minimum(ages[back], previous), previous + 1)

    def _slide(self) -> None:
        """Drop the oldest slots, to make the slack whole again."""
        shift = self.newest + 1 - _MARGIN - self._room
        count = max(1, CHUNK_CELLS // self.levels.shape[1])
        for first in range(0, len(self.levels), count):
            for table in (self.levels, self.ages):
                table[first : first + count, :-shift] = table[first : first + count, shift:]
        self.newest -= shift

    def _bridge(self, columns: Ints, lengths: Ints, index: int) -> None:
        """Draw straight lines across gaps that have ended at this index, to serve until they are
        estimated.
        """
        ends = self.places(columns, index).repeat(lengths)
        span = lengths.repeat(lengths) + 1
        back = np.arange(1, len(span) + 1) - (lengths.cumsum() - lengths).repeat(lengths)
        start = self.levels.take(ends - span)
        end = self.levels.take(ends)
        self.levels.put(ends - back, end + (start - end) * back / span)
        self.ages.put(ends - back, _LINE_PENALTY * np.minimum(back, span - back))

    def _mend(self, window: Window) -> None:
        """Take in what has come late, or been judged anew."""
        changed = window.changed
        changed = changed[changed.rows >= len(window) - self.slots]
        known = ~np.isnan(window.trusted(changed.rows, changed.columns))
        indices = changed.rows + (self.newest + 1 - len(window))
        changed = changed[known | (self.ages[changed.columns, indices] == 0)]
        if len(changed):
            columns = np.bincount(changed.columns).nonzero()[0]
            unstarted = np.isnan(self.origin[columns])
            self._reload(window, columns[unstarted])
            self._redraw_from(window, columns[~unstarted], int(changed.rows.min()))

    def _redraw_from(self, window: Window, columns: Ints, row: int) -> None:
        rows = slice(max(row - _LEAD_IN, len(window) - self.slots, 0), None)
        count = max(1, CHUNK_CELLS // (len(window) - rows.start))
        for first in range(0, len(columns), count):
            some = columns[first : first + count]
            self._redraw(some, window.trusted(rows, some).T)

    def _redraw(self, columns: Ints, readings: Floats) -> None:
        """Put in `readings[column, row]`, the newest, and draw lines across the gaps that this
        changes.
        """
        # With the slot before, to start from.
        span = (
            columns,
            slice(self.newest - readings.shape[1], self.newest + 1),
        )
        levels = self.levels[span]
        ages = self.ages[span]
        known = np.column_stack([np.ones(len(columns), bool), ~np.isnan(readings)])
        changed = known != (ages == 0)
        changed[:, 0] = False
        self.heard[columns] += (changed & known).sum(axis=1)
        np.copyto(levels[:, 1:], self._levels_of(readings.T, columns).T, "same_kind", known[:, 1:])
        before, after = _nearest(known)
        series = np.arange(len(columns))[:, None]
        index = np.arange(known.shape[1])
        closed = after < known.shape[1]
        end = np.where(closed, after, before)
        progress = (index - before) / np.maximum(end - before, 1)
        lines = (
            levels[series, before] * (1 - progress * closed)
            + levels[series, end] * progress * closed
        )
        since = index - before + (before == 0) * ages[:, :1]
        distance = np.where(closed, _LINE_PENALTY * np.minimum(since, after - index), since)
        changes = changed.cumsum(axis=1)
        touched = (
            changes[series, np.minimum(after, index[-1])] > (changes - changed)[series, before]
        )
        self.levels[span] = np.where(touched, lines, levels)
        self.ages[span] = np.where(touched, np.minimum(distance, UNKNOWN), ages)

    def _lengthen(self, rows: int) -> None:
        added = min(rows + rows // 8 + _SLACK, self.slots) - self._room
        add_columns(self.levels, added)
        add_columns(self.ages, added)
        self.ages[:, :added] = UNKNOWN
        self.newest += added

    def _widen(self, width: int) -> None:
        added = max(width - len(self.levels), len(self.levels) // 64)
        add_rows(self.levels, added)
        add_rows(self.ages, added)
        self.ages[-added:] = UNKNOWN
        self.origin = np.pad(self.origin, (0, added), constant_values=np.nan)
        self.unit = np.pad(self.unit, (0, added), constant_values=1)
        self.renewed = np.pad(self.renewed, (0, added))
        self.heard = np.pad(self.heard, (0, added))
        self._born = np.pad(self._born, (0, added), constant_values=-1)


def bounded(levels: Floats) -> Floats:
    """Levels that single precision can square and sum. NaN stays."""
    return np.minimum(np.maximum(levels, -_LIMIT), _LIMIT)


def _nearest(known: Bools) -> tuple[Ints, Ints]:
    """Along each row, the index of the last known cell and of the next, which is past the end if
    there is none.
    """
    length = known.shape[1]
    index = np.arange(length)
    after = np.minimum.accumulate(np.where(known, index, length)[:, ::-1], axis=1)[:, ::-1]
    return np.maximum.accumulate(known * index, axis=1), after
