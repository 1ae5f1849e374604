"""Estimates for series that wrap at 360."""

import numpy as np

from sensorgate.api import Floats, Gaps, Window

_HISTORY = 48


def estimate_angles(window: Window, gaps: Gaps, before: Floats, after: Floats) -> Floats:
    """Value, low and high: the last reading live, and the shorter way round once the gap has ended.

    An interval that would cross north is given as 0 to 360, so that `low <= value <= high` always holds.
    """
    closed, since = gaps.after >= 0, gaps.rows - gaps.before
    share = np.where(closed, since / np.maximum(gaps.after - gaps.before, 1), 0)
    value = before + share * np.where(closed, _turn(after - before), 0)
    # The spread is that of the series' own recent turns over the same distance.
    distance = np.where(closed, np.minimum(since, gaps.after - gaps.rows), since)
    ends = gaps.before[:, None] - np.arange(_HISTORY)
    starts, columns = ends - distance[:, None], gaps.columns[:, None]
    turns = np.abs(
        _turn(window.values[ends.clip(0), columns] - window.values[starts.clip(0), columns])
    )
    turns = np.sort(np.where(starts >= 0, turns, np.nan), axis=1)
    count = (~np.isnan(turns)).sum(axis=1)
    half = np.where(count >= 8, turns[np.arange(len(gaps)), (0.9 * count).astype(int)], 180)
    scale = np.rint(1 / window.resolution[gaps.columns])
    value = np.rint(value % 360 * scale) % (360 * scale) / scale
    low, high = np.rint((value - half) * scale) / scale, np.rint((value + half) * scale) / scale
    crosses = (low < 0) | (high > 360)
    return np.array([value, np.where(crosses, 0.0, low), np.where(crosses, 360.0, high)])


def _turn(degrees: Floats) -> Floats:
    return (degrees + 180) % 360 - 180
