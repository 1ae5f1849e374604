"""Lets a detector that counts readings rest while they are ordinary, and catch up afterwards."""

from abc import abstractmethod
from collections.abc import Mapping
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from sensorgate.api import Floats, Fresh, Ordinary, Outlier, Window
from sensorgate_plugins.outliers._readings import LONGEST_REVISION, is_reading


class Missed(NamedTuple):
    """The readings of one series that came during a rest."""

    column: int
    values: list[float]
    last_slot: int


class Resting(Outlier):
    """Its `detect` must begin with `wake`. A rest changes no verdict, even with a restart in it."""

    _seen_until: int | None = None
    """While it may be resting: the last slot that it saw."""

    @abstractmethod
    def _ordinary(self, window: Window) -> Ordinary | None:
        """What it need not see."""

    @abstractmethod
    def _catch_up(self, missed: list[Missed], after: int, through: int) -> None:
        """Bring memory to where `detect` would have, in the slots after one through another."""

    def ordinary(self, window: Window, latest: Floats) -> Ordinary | None:
        ordinary = self._ordinary(window)
        self._seen_until = window.slot if ordinary else None
        return ordinary

    def wake(self, window: Window, cells: Fresh) -> None:
        seen_until = self._seen_until
        if seen_until is None:
            return
        self._seen_until = None
        if window.slot > seen_until:
            self._catch_up(_missed(window, cells, seen_until + 1), seen_until, window.slot - 1)

    def save(self) -> Mapping[str, Any]:
        return {} if self._seen_until is None else {"seen_until": self._seen_until}

    def load(self, state: Mapping[str, Any]) -> None:
        self._seen_until = state.get("seen_until")


def _missed(window: Window, fresh: Fresh, first_slot: int) -> list[Missed]:
    first = max(first_slot - window.first_slot, 0)
    rows = slice(first, first + LONGEST_REVISION)  # after a crash, memory can be far older
    table = np.where(is_reading(window.status[rows]), window.values[rows], np.nan).T.tolist()
    for row, column in zip(fresh.rows.tolist(), fresh.columns.tolist(), strict=True):
        if rows.start <= row < rows.stop:
            table[column][row - first] = np.nan
    found = []
    for column, values in enumerate(table):
        while values and isnan(values[-1]):
            values.pop()
        if values:
            last_slot = window.first_slot + first + len(values) - 1
            found.append(Missed(column, [each for each in values if not isnan(each)], last_slot))
    return found
