"""Keeps the intervals at 90%: the reading that ends a gap is estimated too, as if it had
been lost.
"""

import numpy as np

from sensorgate.api import Floats, Gaps, Status, Window
from sensorgate_plugins.imputers._auto import CLASSES, Stored
from sensorgate_plugins.imputers._auto.evidence import Question

_FAR = 4  # slots
_MISSES = 0.1
_RATE = 0.04  # how far one miss moves the logarithm of the width
_MOST_CHECKS = 12  # at once; gaps that end together tend to miss together
_CHECK_EVERY = 4  # slots, for short gaps where there are plenty
_LEAST = np.log(0.5)
_MOST = np.log(3)


def with_checks(window: Window, gaps: Gaps) -> Gaps:
    """These cells, and after them some readings that have just ended a gap, posing as lost."""
    newest = len(window) - 1
    ended = ((gaps.after == newest) & (gaps.rows == newest - 1)).nonzero()[0]
    if len(ended) > _MOST_CHECKS and window.slot % _CHECK_EVERY:
        ended = ended[gaps.before[ended] <= newest - _FAR]
    ended = ended[window.status[newest, gaps.columns[ended]] == Status.MEASURED]
    if not len(ended):
        return gaps
    stride = 1 + (len(ended) - 1) // _MOST_CHECKS
    spread = ended[window.slot // _CHECK_EVERY % stride :: stride]
    cells = gaps[np.concatenate([np.arange(len(gaps)), spread])]
    cells.rows[len(gaps) :] = newest
    cells.after[len(gaps) :] = -1
    return cells


class Calibration:
    """Tracks a quantile of the errors.

    The series of one field learn together, since each has few gaps.
    """

    def __init__(self, memory: Stored) -> None:
        self._memory = memory

    def stretch(self, question: Question) -> Floats:
        """[cell]: the factor on its interval."""
        far = (question.distance >= _FAR).view(np.uint8)
        factor: Floats = np.exp(self._memory.stretch[question.columns, far])
        return factor

    def learn(self, window: Window, checks: Gaps, found: Floats) -> None:
        """From the rows of value, low and high that were found for the checks."""
        fields = window.columns.field_id
        stretch = self._memory.stretch[: len(window.columns)]
        truth = window.values[-1, checks.columns]
        rounding = window.resolution[checks.columns] / 2
        missed = (truth < found[1] - rounding) | (truth > found[2] + rounding)
        groups = fields[checks.columns] * CLASSES + (checks.rows - checks.before >= _FAR)
        push = _RATE * np.bincount(groups, missed - _MISSES, (fields.max() + 1) * CLASSES)
        stretch += push.reshape(-1, CLASSES).take(fields, axis=0)
        np.minimum(np.maximum(stretch, _LEAST), _MOST, out=stretch)
