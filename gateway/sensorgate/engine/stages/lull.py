"""Lets the detectors of a small stream rest while its readings are ordinary.

Calling a detector costs about the same for four readings as for forty. So each is asked what it
need not see, and one test a reading stands in for all who answered. A reading that fails the test
wakes them all. Asking costs too, so it is done less often where rests prove short.
"""

from math import inf, isnan, nan

import numpy as np

from sensorgate.api import Bools, Floats, Ints, Outlier, Window
from sensorgate.plugin_host.hosting import Hosted

WIDEST = 32  # series; with more, testing readings one by one and catching up cost what they save
_LONGEST_REST = 128  # slots
_WORTHWHILE = 6  # slots: a shorter rest costs more than it saves
_LONGEST_PAUSE = 256  # slots for which a detector is not asked again


class Rest:
    """When one detector is next called, and next asked."""

    def __init__(self) -> None:
        self.until = -inf
        self.ask_at = -inf
        self._since = 0
        self._pause = 0

    def begin(self, slot: int, until: float) -> None:
        self._since = slot
        self.until = until

    def end(self, slot: int) -> None:
        self.until = -inf
        if slot - self._since < _WORTHWHILE:
            self._pause = min(2 * self._pause + 1, _LONGEST_PAUSE)
            self.ask_at = slot + self._pause
        else:
            self._pause //= 4


class Lull:
    """For one set of columns."""

    def __init__(self, width: int) -> None:
        self._latest = [nan] * width
        """By column: the reading that the detectors were given last; NaN if that is in doubt."""
        self._repeats = [0] * width
        """By column: how many readings have equalled the one before."""
        self._resting: dict[Rest, Floats] = {}
        """With their ceilings by column: for the negated value, the value, its step and repeats."""
        self._ceilings: list[list[float]] = []
        """The lowest of those, by column. Empty until it is needed."""

    def hear(self, slot: int, columns: list[int], values: list[float]) -> None:
        """Take in a slot's readings, and wake everyone unless all are ordinary."""
        if self._resting and not self._ceilings:
            self._ceilings = np.minimum.reduce(list(self._resting.values())).T.tolist()
        for column, value in zip(columns, values, strict=True):
            if isnan(value):  # text
                continue
            step = abs(value - self._latest[column])
            self._latest[column] = value
            self._repeats[column] += step == 0
            if self._resting:
                negated, high, largest, repeats = self._ceilings[column]
                within = -negated <= value <= high and step <= largest
                if not within or self._repeats[column] > repeats:
                    self.wake_all(slot)

    def doubt(self, columns: Ints) -> None:
        """The next reading of these series must be seen: their last one is late or replaced."""
        for column in columns.tolist():
            self._latest[column] = nan

    def wake_all(self, slot: int) -> None:
        for rest in self._resting:
            rest.end(slot)
        self._resting.clear()

    def offer(self, detector: Hosted, scope: Bools | None, rest: Rest, window: Window) -> None:
        """Ask a detector that has just been called whether it can rest."""
        slot = window.slot
        if self._resting.pop(rest, None) is not None:  # its time was up
            rest.end(slot)
            self._ceilings = []
        if slot < rest.ask_at:
            return
        answer = detector.call(self._ask, detector.plugin, window)
        if answer is None:
            rest.begin(slot, slot)
            rest.end(slot)
            return
        until, ceilings = answer
        if scope is not None:
            ceilings[:, ~scope] = inf
        # What it misses must still be in the window when it wakes.
        rest.begin(slot, min(until, slot + min(_LONGEST_REST, len(window) // 2)))
        self._resting[rest] = ceilings
        self._ceilings = []

    def _ask(self, detector: Outlier, window: Window) -> tuple[float, Floats] | None:
        """Raises if the answer breaks the API."""
        ordinary = detector.ordinary(window, np.array(self._latest))
        if ordinary is None:
            return None
        ceilings = np.empty((4, len(self._latest)))
        ceilings[0] = -ordinary.low
        ceilings[1] = ordinary.high
        ceilings[2] = ordinary.step
        ceilings[3] = np.maximum(ordinary.repeats, 0) + np.array(self._repeats)
        return float(ordinary.until), ceilings
