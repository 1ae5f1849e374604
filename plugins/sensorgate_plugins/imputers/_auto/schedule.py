"""Decides which models to fit.

Only a series with a cell to estimate needs one. A young model and a long gap need it fresh, while
for a short gap an old model does almost as well.
"""

from typing import NamedTuple

import numpy as np

from sensorgate.api import Floats, Gaps, Ints, Window
from sensorgate_plugins.imputers._auto import Stored
from sensorgate_plugins.imputers._auto.models import FEWEST_READINGS, Models
from sensorgate_plugins.imputers._auto.unbroken import Unbroken


class Terms(NamedTuple):
    """When a model is due again, and how many fits may be made."""

    patience: int
    """Any model is due after so many more readings."""
    rate: float
    """Fits earned in a slot,"""
    savings: float
    """and the most that can be saved up."""


_RESTARTS = Terms(patience=FEWEST_READINGS, rate=16, savings=16)
_LONG_GAPS = Terms(patience=64, rate=0.14, savings=30)
_SHORT_GAPS = Terms(patience=256, rate=0.16, savings=4)
_LONG_GAP = 4  # slots
_GROWTH = 0.25  # a young model is due again at this many more readings for each that it saw
_DOUBLING_WIDTH = 500  # a stream of this many series is allowed twice what a small one is
_EARLY_FIT = 1 / 3  # the price of a fit that more than doubles what a model has seen
_GROWN = 400  # readings; a model that has seen more gains less from a fit, and pays in proportion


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
        due = np.minimum(np.maximum(_GROWTH * seen, FEWEST_READINGS), terms.patience)
        overdue: Floats = unseen / due
        while self._left[terms] > 0 and overdue[cell := overdue.argmax()] >= 1:
            self._models.fit(window, int(columns[cell]))
            overdue[columns == columns[cell]] = 0
            self._left[terms] -= _price(seen[cell], unseen[cell])


def _price(seen: int, unseen: int) -> float:
    return _EARLY_FIT if unseen > seen else max(1, seen / _GROWN)
