"""Keeps the estimates of a series that takes only a few values, such as a mode, to those values."""

import numpy as np

from sensorgate.api import Floats, Gaps, Ints, Window

_MOST_LEVELS = 12
_FEWEST_READINGS = 30
_RESTING = 0.7  # the share of readings that repeat the one before
_APART = 3  # resolutions between two levels; nearer ones are those of any slow quantity
_LOOK_EVERY = 64  # slots
_UNSEEN = -1
_CONTINUOUS = -2


class Levels:
    def __init__(self) -> None:
        self._rows: Ints = np.zeros(0, np.int64)
        """By column: its row in the table, or why it has none."""
        self._table: Floats = np.zeros((0, _MOST_LEVELS))
        """The levels of the series that have any, padded with NaN."""
        self._looked_at: object = None

    def snap(self, view: Window, gaps: Gaps, found: Floats, before: Floats, after: Floats) -> None:
        """Move rows of value, low and high to the nearest level, or to a reading beside the gap."""
        rows = self._rows_of(view, gaps.columns)
        own = ((rows >= 0) & ~np.isnan(found[0])).nonzero()[0]
        if not len(own):
            return
        known = np.column_stack([self._table[rows[own]], before[own], after[own]])
        known[np.isnan(known)] = np.inf
        wanted = found[:, own]
        nearest = np.abs(wanted[:, :, None] - known).argmin(axis=2)
        found[:, own] = np.where(np.isfinite(wanted), known[np.arange(len(own)), nearest], wanted)

    def _rows_of(self, view: Window, columns: Ints) -> Ints:
        occasion = view.slot // _LOOK_EVERY, view.columns
        if occasion != self._looked_at:
            self._looked_at = occasion
            self._rows = np.full(len(view.columns), _UNSEEN)
            self._table = self._table[:0]
        added: list[list[float]] = []
        for column in set(columns[self._rows[columns] == _UNSEEN].tolist()):
            if (levels := _levels_of(view, column)) is None:
                self._rows[column] = _CONTINUOUS
            else:
                self._rows[column] = len(self._table) + len(added)
                added.append([*levels, *[np.nan] * (_MOST_LEVELS - len(levels))])
        if added:
            self._table = np.vstack([self._table, added])
        rows: Ints = self._rows[columns]
        return rows


def _levels_of(view: Window, column: int) -> Floats | None:
    readings = view.values[:, column]
    readings = readings[~np.isnan(readings)]
    if len(readings) < _FEWEST_READINGS or (readings[1:] == readings[:-1]).mean() < _RESTING:
        return None
    levels = np.unique(readings)
    apart = np.diff(levels).max(initial=np.inf if len(levels) == 1 else 0)
    return (
        levels if len(levels) <= _MOST_LEVELS and apart > _APART * view.resolution[column] else None
    )
