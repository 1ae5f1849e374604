"""Detectors, which judge readings."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from sensorgate.api.plugins import Plugin
from sensorgate.api.window import Cells, Window


class Verdict(NamedTuple):
    """A detector's opinion of some readings."""

    cells: Cells
    status: int
    """`Status.SUSPECT` or `Status.REPLACED`; or `Status.MEASURED`, which withdraws this detector's earlier verdict."""
    reason: str = ""


class Outlier(Plugin):
    """Judges readings. Detectors run in the configured order, and each sees the verdicts of those before it."""

    kind = "outlier"

    @abstractmethod
    def detect(self, window: Window, fresh: Cells) -> Iterable[Verdict]:
        """Called once for each closing slot.

        `fresh` holds the numeric readings that have not been judged or replaced: the last row's, and late ones in
        earlier rows. A verdict may be about any reading in the window; one that changes the past makes a revision.
        Where detectors differ the gravest verdict stands.
        """
