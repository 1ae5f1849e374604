"""Decides which models to fit.

Only a series with a cell to estimate needs one, and a long gap needs it fresh.
"""

import numpy as np

from sensorgate.api import Bools, Floats, Gaps, Ints, Window
from sensorgate_plugins.imputers._auto import Stored
from sensorgate_plugins.imputers._auto.models import FEWEST_READINGS, Models
from sensorgate_plugins.imputers._auto.unbroken import Unbroken

# a young model is due again when there are this many more readings for each that it saw
_GROWTH = 0.25
_PATIENCE = 64  # and any model after this many
_LONG_GAP = 4  # slots
_DOUBLING_WIDTH = 500  # a stream of this many series is allowed twice what a small one is
# The price of a fit that more than doubles what a model has seen. Others cost one.
_FIRST_FITS = 1 / 3


class Allowance:
    """Fits that may be made. They are earned slot by slot, and can be saved up."""

    def __init__(self, rate: float, savings: float) -> None:
        self._rate = rate
        self._savings = savings
        self.left = savings

    def earn(self, width: int, slots: int) -> None:
        """Add the worth of so many slots."""
        size = 1 + width / _DOUBLING_WIDTH
        self.left = min(self.left + self._rate * size * slots, self._savings * size)


class Schedule:
    """Keeps the mean cost of fitting fixed, however many gaps there are, and bounds it in any one
    slot.
    """

    def __init__(self, memory: Stored, past: Unbroken, models: Models) -> None:
        self._memory = memory
        self._past = past
        self._models = models
        self._for_short_gaps = Allowance(rate=0.16, savings=4)
        self._for_long_gaps = Allowance(rate=0.12, savings=12)
        self._for_restarts = Allowance(rate=16, savings=16)
        self._slot: int | None = None

    def earn(self, window: Window) -> None:
        """Add to the allowances, for the slots since the last call."""
        slots = 1 if self._slot is None else max(window.slot - self._slot, 1)
        self._slot = window.slot
        for allowance in self._for_short_gaps, self._for_long_gaps, self._for_restarts:
            allowance.earn(len(window.columns), slots)

    def prepare(self, window: Window, gaps: Gaps) -> None:
        """Fit the models of these cells that are due, as far as the allowances go."""
        columns = gaps.columns
        seen = self._models.readings[columns]
        heard = self._models.heard[columns]
        unseen = self._past.heard[columns] - heard
        overdue = unseen / np.minimum(np.maximum(_GROWTH * seen, FEWEST_READINGS), _PATIENCE)
        prices = np.where(unseen > seen, _FIRST_FITS, 1)
        claims = (
            (self._for_restarts, self._memory.modelled[columns] & (heard == 0)),
            (self._for_long_gaps, gaps.rows - gaps.before >= _LONG_GAP),
            (self._for_short_gaps, True),
        )
        for allowance, entitled in claims:
            if allowance.left > 0:
                self._spend(allowance, window, columns, overdue, prices, entitled)

    def _spend(
        self,
        allowance: Allowance,
        window: Window,
        columns: Ints,
        overdue: Floats,
        prices: Floats,
        entitled: Bools | bool,
    ) -> None:
        """The most overdue go first."""
        while allowance.left > 0 and (waiting := overdue * entitled).max(initial=0) >= 1:
            cell = waiting.argmax()
            self._models.fit(window, int(columns[cell]))
            overdue[columns == columns[cell]] = 0
            allowance.left -= prices[cell]
