"""Estimates for series that wrap at 360."""

import numpy as np

from sensorgate.api import Floats, Gaps, Ints, Window

_TURNS = 48  # looked back over, for the interval
_FEWEST_TURNS = 8
_COVERAGE = 0.9


def estimate_angles(view: Window, gaps: Gaps, before: Floats, after: Floats) -> Floats:
    """Value, low and high: the last reading live, and the shorter way round once the gap has ended.

    An interval that would cross north is given as 0 to 360, so `low <= value <= high` holds.
    """
    closed = gaps.after >= 0
    since = gaps.rows - gaps.before
    share = np.where(closed, since / np.maximum(gaps.after - gaps.before, 1), 0)
    value = before + share * np.where(closed, _turn(after - before), 0)
    distance = np.where(closed, np.minimum(since, gaps.after - gaps.rows), since)
    half = _usual_turn(view, gaps, distance)
    scale = np.rint(1 / view.resolution[gaps.columns])
    value = np.rint(value % 360 * scale) % (360 * scale) / scale
    low = np.rint((value - half) * scale) / scale
    high = np.rint((value + half) * scale) / scale
    crosses = (low < 0) | (high > 360)
    return np.array([value, np.where(crosses, 0.0, low), np.where(crosses, 360.0, high)])


def _usual_turn(view: Window, gaps: Gaps, distance: Ints) -> Floats:
    """How far each series has lately turned in that many slots, nine times in ten."""
    ends = gaps.before[:, None] - np.arange(_TURNS)
    starts = ends - distance[:, None]
    columns = gaps.columns[:, None]
    turns = np.abs(_turn(view.values[ends.clip(0), columns] - view.values[starts.clip(0), columns]))
    turns = np.sort(np.where(starts >= 0, turns, np.nan), axis=1)
    count = (~np.isnan(turns)).sum(axis=1)
    usual = turns[np.arange(len(gaps)), (_COVERAGE * count).astype(int)]
    return np.where(count >= _FEWEST_TURNS, usual, 180)


def _turn(degrees: Floats) -> Floats:
    return (degrees + 180) % 360 - 180
