"""How far a cell is from its readings, which decides the time scales that matter to it.

Whatever depends on that alone is worked out once, in tables by grade.
"""

from typing import NamedTuple, Self

import numpy as np

from sensorgate.api import Ints
from sensorgate_plugins.imputers._auto import Singles

_GRADES_AN_OCTAVE = 6
_STEPS = np.arange(10 * _GRADES_AN_OCTAVE + 1, dtype=np.float32)
SLOTS = np.tile(np.exp2(_STEPS / _GRADES_AN_OCTAVE), 2)
"""[grade]: the distance from the last reading, or from both readings the harmonic mean."""
CLOSED = np.arange(len(SLOTS)) >= len(_STEPS)
"""[grade]: the gap has ended."""
LEADS = np.array(sorted({0, *(round(1.12**power) for power in range(56))}))
"""The numbers of slots that tables tell apart."""
_NEAREST_LEAD = abs(np.arange(LEADS[-1] + 1)[:, None] - LEADS).argmin(axis=1)


def lead_of(lengths: Ints) -> Ints:
    """The indices of the nearest of `LEADS`."""
    leads: Ints = _NEAREST_LEAD.take(lengths, mode="clip")
    return leads


def _grades() -> Ints:
    """[lead from the gap's start, lead to its end]."""
    since = np.maximum(LEADS, 1)[:, None]
    slots = np.where(LEADS, 2 * since * LEADS / (since + LEADS), since)
    steps = np.rint(np.log2(slots) * _GRADES_AN_OCTAVE).astype(np.int64)
    grades: Ints = steps + len(_STEPS) * (LEADS > 0)
    return grades


_GRADES = _grades()


class Horizon(NamedTuple):
    """Arrays whose last axis is the cell. An open gap is taken to end at the cell."""

    lengths: Ints
    """[3, cell]: slots from the gap's start to the cell, from its start to its end, and from the
    cell to its end.
    """
    leads: Ints
    """The same, as indices of `LEADS`."""
    grade: Ints
    progress: Singles
    """The share of a closed gap that lies before the cell; zero in an open one."""

    @classmethod
    def of(cls, since: Ints, span: Ints) -> Self:
        """From the slots between the gap's start and the cell, and its end."""
        lengths = np.array([since, span, span - since])
        leads = lead_of(lengths)
        progress = (since % span / span).astype(np.float32)
        return cls(lengths, leads, _GRADES[leads[0], leads[2]], progress)

    @property
    def distance(self) -> Ints:
        """Slots to the nearest reading."""
        since, _, ahead = self.lengths
        distance: Ints = np.minimum(since, ahead, out=since.copy(), where=ahead > 0)
        return distance

    def part(self, cells: slice) -> "Horizon":
        """That of some cells."""
        return Horizon(
            self.lengths[:, cells], self.leads[:, cells], self.grade[cells], self.progress[cells]
        )
