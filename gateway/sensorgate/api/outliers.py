"""Detectors, which judge readings."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from sensorgate.api.arrays import Floats
from sensorgate.api.columns import Columns
from sensorgate.api.plugins import Plugin
from sensorgate.api.window import Cells, Window


@dataclass(frozen=True, eq=False)
class Fresh(Cells):
    """The readings to judge. The host looks their values up once, for all detectors."""

    values: Floats
    late: bool
    """False if all are sure to be in the last row."""

    @classmethod
    def of(cls, window: Window, cells: Cells) -> "Fresh":
        """These cells with their values. It costs nothing for those that the host gives."""
        if isinstance(cells, Fresh):
            return cells
        late = bool((cells.rows != len(window) - 1).any())
        return cls(cells.rows, cells.columns, window.values[cells.rows, cells.columns], late)

    def __getitem__(self, which: Any) -> "Fresh":
        rows = self.rows[which]
        return Fresh(rows, self.columns[which], self.values[which], self.late)


class Verdict(NamedTuple):
    """A detector's opinion of some readings. Flags that keep coming make the node `faulty`."""

    cells: Cells
    status: int
    """`Status.SUSPECT` or `Status.REPLACED`; `Status.MEASURED` withdraws this detector's flag."""
    reason: str = ""


class Caution(Verdict):
    """A verdict that is no evidence against the sensor, and so never makes its node `faulty`.

    Use it where something real may be going on, or where the fault is already over.
    """

    __slots__ = ()


class Ordinary(NamedTuple):
    """Readings that a detector need not see. Each limit is one number, or an array by column."""

    until: float = inf
    """The slot in which it must be called in any case."""
    low: Floats | float = -inf
    high: Floats | float = inf
    step: Floats | float = inf
    """The largest change from the series' reading before. With NaN, no reading is ordinary."""
    repeats: Floats | float = inf
    """How many readings in all may equal the one before them."""


class Outlier(Plugin):
    """Judges readings. Detectors run in order, and each sees the verdicts of those before it."""

    kind = "outlier"

    def applies_to(self, columns: Columns) -> bool:
        """Asked after the first slot with new columns. False spares the calls until they change."""
        return True

    def ordinary(self, window: Window, latest: Floats) -> Ordinary | None:
        """Asked now and then in a small stream, after `detect`, with each series' latest reading.

        Given an answer, the host may leave out calls of `detect` while all readings are ordinary.
        Those readings are never `fresh`, so a detector that counts them reads the window.
        """
        return None

    @abstractmethod
    def detect(self, window: Window, fresh: Cells) -> Iterable[Verdict]:
        """Called once for each closing slot.

        `fresh` holds the numeric readings that have not been judged or replaced: the last row's,
        and late ones in earlier rows. A verdict may be about any reading in the window; one that
        changes the past makes a revision. Where detectors differ the gravest verdict stands.
        """
