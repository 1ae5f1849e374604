"""Keeps estimates near what a series has shown, whatever its model says.

An estimate may pass the highest reading by some times the length of the upper tail. So a trend can
go on, while a series that saturates or rests, whose readings pile up at one end, is held there. The
same goes downwards.
"""

import numpy as np

from sensorgate.api import Floats

NO_LANDMARKS = np.full((3, 2), np.nan)
_TAIL = 0.15  # of the readings
_REACH = 3  # tails
# of the span from the lowest reading to the highest, which one burst can make all tail
_MOST_REACH = 0.5
_SIDES = np.array([-1.0, 1.0])


def landmarks(readings: Floats) -> Floats:
    """Rows of where the tails end, where they start, and how far an estimate may surely go; by
    side. The lower side is negated.
    """
    tail = int(np.ceil(_TAIL * len(readings)))
    ends, starts = np.sort(readings)[np.array([[0, -1], [tail, -1 - tail]])] * _SIDES
    return np.array([ends, starts, _limits(ends, starts)])


def _limits(ends: Floats, starts: Floats) -> Floats:
    span = ends.sum(axis=-1, keepdims=True)
    limits: Floats = ends + np.minimum(_REACH * np.fmax(ends - starts, 0), _MOST_REACH * span)
    return limits


def restrain(found: Floats, marks: Floats, start: Floats, end: Floats) -> None:
    """Bring rows of value, low and high within reach.

    In case the model was right, a cut interval leans its way.
    """
    if np.count_nonzero(found[0, :, None] * _SIDES <= marks[:, 2]) == 2 * len(marks):
        return
    ends = np.fmax(marks[:, 0], np.maximum(start[:, None] * _SIDES, end[:, None] * _SIDES))
    lowest, highest = (_limits(ends, marks[:, 1]) * _SIDES).T
    value = np.minimum(np.maximum(found[0], lowest), highest)
    cut = value - found[0]
    if np.count_nonzero(cut):
        extent = highest - lowest
        found[0] = value
        found[1] = np.minimum(found[1] + cut - np.minimum(np.maximum(cut, 0), extent), value)
        found[2] = np.maximum(found[2] + cut + np.minimum(np.maximum(-cut, 0), extent), value)
