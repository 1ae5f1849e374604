"""How far a cell is from its readings, which decides the time scales that matter to it."""

from typing import NamedTuple, Self

import numpy as np

from sensorgate.api import Bools, Ints
from sensorgate_plugins.imputers._auto import Singles

_GRADES_AN_OCTAVE = 6
GRADES = np.exp2(np.arange(10 * _GRADES_AN_OCTAVE + 1, dtype=np.float32) / _GRADES_AN_OCTAVE)
"""The horizons for which tables are worked out."""


class Horizon(NamedTuple):
    """Arrays by cell."""

    closed: Bools
    progress: Singles
    """The share of a closed gap that lies before the cell; zero in an open one."""
    slots: Singles
    """The distance from the last reading, or from both readings the harmonic mean."""
    grade: Ints
    """The index of the nearest of `GRADES`."""

    @classmethod
    def of(cls, since: Ints, span: Ints) -> Self:
        """From the slots between the gap's start and the cell, and its end."""
        closed = span > since
        progress = (closed * since / span).astype(np.float32)
        slots = (since * (1 - progress) * (1 + closed)).astype(np.float32)
        grade = (np.log2(slots) * _GRADES_AN_OCTAVE + 0.5).astype(np.int64)
        return cls(closed, progress, slots, np.minimum(grade, len(GRADES) - 1))
