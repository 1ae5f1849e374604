"""Keeps the estimates of a series that takes only a few values, such as a mode, to those values."""

from itertools import pairwise

import numpy as np

from sensorgate.api import Columns, Floats, Gaps, Ints, Window

_MOST_LEVELS = 12
_PLACES = _MOST_LEVELS + 2  # with the readings beside a gap
_FEWEST_READINGS = 30
_RESTING = 0.7  # the share of readings that repeat the one before
_APART = 3  # resolutions between two levels; nearer ones are those of any slow quantity
_LOOK_EVERY = 64  # slots
_LOOKS_A_WINDOW = 4  # at a series without levels, since it gains them only as its readings leave


class Levels:
    def __init__(self) -> None:
        self._columns: Columns | None = None
        self._table: Floats = np.zeros((0, _PLACES))
        """[column]: its levels, if it has any, padded with infinity."""
        self._until: Ints = np.zeros(0, np.int64)
        """[column]: the slot at which to look again."""
        self._slot = 0

    def snap(self, view: Window, gaps: Gaps, found: Floats, before: Floats, after: Floats) -> None:
        """Move rows of value, low and high to the nearest level, or to a reading beside the gap."""
        self._look(view, gaps.columns)
        own = np.isfinite(self._table[gaps.columns, 0] + found[0]).nonzero()[0]
        if not len(own):
            return
        known = self._table.take(gaps.columns[own], axis=0)
        known[:, -2] = before[own]
        known[:, -1] = after[own]
        known[np.isnan(known)] = np.inf
        wanted = found[:, own]
        nearest = np.abs(wanted[:, :, None] - known).argmin(axis=2)
        found[:, own] = np.where(np.isfinite(wanted), known[np.arange(len(own)), nearest], wanted)

    def _look(self, view: Window, columns: Ints) -> None:
        if view.columns is not self._columns or view.slot < self._slot:
            self._columns = view.columns
            self._table = np.zeros((len(view.columns), _PLACES))
            self._until = np.full(len(view.columns), view.slot)
        self._slot = view.slot
        for column in set(columns[self._until[columns] <= view.slot].tolist()):
            readings = view.values[:, column]
            readings = readings[~np.isnan(readings)]
            levels = _levels_of(readings, view.resolution[column])
            self._table[column] = np.inf
            self._table[column, : len(levels)] = levels
            rest = 0 if levels else len(readings) // _LOOKS_A_WINDOW
            self._until[column] = view.slot + max(rest, _LOOK_EVERY)


def _levels_of(readings: Floats, resolution: float) -> list[float]:
    moves = readings[1:] != readings[:-1]
    if len(readings) < _FEWEST_READINGS or np.count_nonzero(moves) > (1 - _RESTING) * len(moves):
        return []
    levels: list[float] = sorted({readings.item(0), *readings[1:][moves].tolist()})
    if len(levels) > _MOST_LEVELS:
        return []
    apart = max((high - low for low, high in pairwise(levels)), default=np.inf)
    return levels if apart > _APART * resolution else []
