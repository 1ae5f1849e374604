"""Decides which models to fit.

Only a series with a cell to estimate needs one. A long gap needs it fresh, while for a short one an
old model does as well.
"""

from typing import NamedTuple

import numpy as np

from sensorgate.api import Floats, Gaps, Ints, Window
from sensorgate_plugins.imputers._auto import Stored
from sensorgate_plugins.imputers._auto.models import FEWEST_READINGS, Models
from sensorgate_plugins.imputers._auto.unbroken import Unbroken


class Terms(NamedTuple):
    """When a model is due again, and how many fits may be made."""

    growth: float
    """It is due when there are this many more readings for each that it saw,"""
    patience: int
    """or this many in all."""
    rate: float
    """Fits earned in a slot,"""
    savings: float
    """and the most that can be saved up."""


_RESTARTS = Terms(growth=0, patience=FEWEST_READINGS, rate=16, savings=16)
_LONG_GAPS = Terms(growth=0.25, patience=128, rate=0.07, savings=12)
_SHORT_GAPS = Terms(growth=0.5, patience=512, rate=0.06, savings=4)
_LONG_GAP = 6  # slots
_DOUBLING_WIDTH = 500  # a stream of this many series is allowed twice what a small one is
# The prices of a first fit, and of one that more than doubles what a model has seen.
_FIRST_FIT = 1 / 6
_EARLY_FIT = 1 / 2


class Schedule:
    """Keeps the mean cost of fitting fixed, however many gaps there are, and bounds it in any one
    slot.
    """

    def __init__(self, memory: Stored, past: Unbroken, models: Models) -> None:
        self._memory = memory
        self._past = past
        self._models = models
        self._left = {terms: terms.savings for terms in (_RESTARTS, _LONG_GAPS, _SHORT_GAPS)}
        self._slot: int | None = None

    def prepare(self, window: Window, gaps: Gaps) -> None:
        """Fit the models of these cells that are due, as far as the allowances go."""
        self._earn(window)
        columns = gaps.columns
        heard = self._models.heard[columns]
        if np.count_nonzero(heard) < len(heard):
            self._spend(_RESTARTS, window, columns[self._memory.modelled[columns] & (heard == 0)])
        if self._left[_LONG_GAPS] > 0:
            self._spend(_LONG_GAPS, window, columns[gaps.rows - gaps.before >= _LONG_GAP])
        if self._left[_SHORT_GAPS] > 0:
            self._spend(_SHORT_GAPS, window, columns)

    def _earn(self, window: Window) -> None:
        slots = 1 if self._slot is None else max(window.slot - self._slot, 0)
        self._slot = window.slot
        size = 1 + len(window.columns) / _DOUBLING_WIDTH
        for terms, left in self._left.items():
            self._left[terms] = min(left + terms.rate * size * slots, terms.savings * size)

    def _spend(self, terms: Terms, window: Window, columns: Ints) -> None:
        """The most overdue go first."""
        if not len(columns):
            return
        seen = self._models.readings[columns]
        unseen = self._past.heard[columns] - self._models.heard[columns]
        due = np.minimum(np.maximum(terms.growth * seen, FEWEST_READINGS), terms.patience)
        overdue: Floats = unseen / due
        while self._left[terms] > 0 and overdue[cell := overdue.argmax()] >= 1:
            self._models.fit(window, int(columns[cell]))
            overdue[columns == columns[cell]] = 0
            self._left[terms] -= _price(seen[cell], unseen[cell])


def _price(seen: int, unseen: int) -> float:
    if not seen:
        return _FIRST_FIT
    return _EARLY_FIT if unseen > seen else 1
