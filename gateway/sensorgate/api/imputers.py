"""Imputers, which estimate what was lost."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

from sensorgate.api.arrays import Floats
from sensorgate.api.plugins import Plugin
from sensorgate.api.window import Gaps, Window


class Estimates(NamedTuple):
    """One value for each cell asked for, with its 90% interval."""

    value: Floats
    low: Floats
    high: Floats


class Imputer(Plugin):
    """Estimates gauges where a reading was lost or replaced."""

    kind = "imputer"
    may_skip: ClassVar[int] = 0
    """For how many slots in a row `learn` may be left out, while there is no gap and no earlier
    cell changes. The host leaves out at most half a window.
    """

    def learn(self, window: Window) -> None:
        """Called once for each closing slot, after detection and before `impute`: the place to fit
        a model.
        """

    @abstractmethod
    def impute(self, window: Window, gaps: Gaps) -> Floats | Estimates:
        """Estimate each cell, or give NaN to leave it to the next imputer.

        A cell is asked for live, while `gaps.after` is -1, and again when its gap has ended. One
        call may mix both. For bare values the host works out intervals, by hiding readings and
        asking for them too.
        """
