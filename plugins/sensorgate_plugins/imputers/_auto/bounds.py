"""Keeps estimates near what a series has shown, whatever its model says.

An estimate may pass the highest reading by some times the length of the upper tail. So a trend can
go on, while a series that saturates or rests, whose readings pile up at one end, is held there. The
same goes downwards.
"""

import numpy as np

from sensorgate.api import Floats

NO_LANDMARKS = np.full((2, 2), np.nan)
_TAIL = 0.15  # of the readings
_REACH = 3  # tails
# of the span from the lowest reading to the highest, which one burst can make all tail
_MOST_REACH = 0.5
_SIDES = np.array([-1.0, 1.0])


def landmarks(readings: Floats) -> Floats:
    """Rows of where the tails end and where they start, by side. The lower side is negated."""
    tail = int(np.ceil(_TAIL * len(readings)))
    marks: Floats = np.sort(readings)[np.array([[0, -1], [tail, -1 - tail]])] * _SIDES
    return marks


def restrain(found: Floats, marks: Floats, start: Floats, end: Floats) -> None:
    """Bring rows of value, low and high within reach.

    In case the model was right, a cut interval leans its way.
    """
    extremes = np.fmax(marks[:, 0], np.maximum(start[:, None] * _SIDES, end[:, None] * _SIDES))
    reach = np.minimum(
        _REACH * np.fmax(extremes - marks[:, 1], 0),
        _MOST_REACH * extremes.sum(axis=1, keepdims=True),
    )
    lowest, highest = ((extremes + reach) * _SIDES).T
    value = np.minimum(np.maximum(found[0], lowest), highest)
    cut = value - found[0]
    if cut.any():
        extent = highest - lowest
        found[1] += cut - np.clip(cut, 0, extent)
        found[2] += cut + np.clip(-cut, 0, extent)
        found[0] = value
        found[1] = np.minimum(found[1], value)
        found[2] = np.maximum(found[2], value)
