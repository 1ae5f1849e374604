"""Detectors, which judge readings."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from sensorgate.api.plugins import Plugin
from sensorgate.api.window import Cells, Window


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


class Outlier(Plugin):
    """Judges readings. Detectors run in order, and each sees the verdicts of those before it."""

    kind = "outlier"

    @abstractmethod
    def detect(self, window: Window, fresh: Cells) -> Iterable[Verdict]:
        """Called once for each closing slot.

        `fresh` holds the numeric readings that have not been judged or replaced: the last row's,
        and late ones in earlier rows. A verdict may be about any reading in the window; one that
        changes the past makes a revision. Where detectors differ the gravest verdict stands.
        """
