"""Keeps the estimates of a series that takes only a few values, such as a mode, to those values."""

import numpy as np

from sensorgate.api import Floats, Gaps, Window

_MOST_LEVELS = 12
_FEWEST_READINGS = 30
_RESTING = 0.7  # the share of readings that repeat the one before
_APART = 3  # resolutions between two levels; nearer ones are those of any slow quantity
_LOOK_EVERY = 64  # slots


class Levels:
    def __init__(self) -> None:
        self._levels: dict[int, Floats | None] = {}
        """By column, for those that have been looked at lately."""
        self._looked_at: object = None

    def snap(self, view: Window, gaps: Gaps, found: Floats, before: Floats, after: Floats) -> None:
        """Move rows of value, low and high to the nearest level."""
        occasion = view.slot // _LOOK_EVERY, view.columns
        if occasion != self._looked_at:
            self._looked_at = occasion
            self._levels.clear()
        for column in set(gaps.columns.tolist()):
            if column not in self._levels:
                self._levels[column] = _levels_of(view, column)
            if (levels := self._levels[column]) is not None:
                own = ((gaps.columns == column) & ~np.isnan(found[0])).nonzero()[0]
                known = np.concatenate([levels, before[own], after[own]])
                known = known[~np.isnan(known)]
                nearest = known[np.abs(found[:, own, None] - known).argmin(axis=2)]
                found[:, own] = np.where(np.isnan(found[:, own]), np.nan, nearest)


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
