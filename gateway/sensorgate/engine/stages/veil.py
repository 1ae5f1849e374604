"""Shows plugins other values than the window's, for a part of one pass.

The window's arrays are changed in place and put back, as `Window.hiding` does, since a copy of the
whole would cost a large stream too much memory. Nothing is revised or stored meanwhile.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Floats, Ints, Status
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.shared import State


class _Cover(NamedTuple):
    span: NDArray[Any]
    columns: Ints
    places: Bools
    held: NDArray[Any]
    """What the columns held."""
    judged: bool
    """Detectors can replace the numbers on show, which then stay gone."""


class Veil:
    """Covers parts of the window until `lift`."""

    def __init__(self, state: State) -> None:
        self._window = state.window
        self._covers: list[_Cover] = []

    def hide(self, columns: Ints, before: Ints | None = None) -> None:
        """Make these series look as if they had never reported, or not until the slots `before`."""
        first = self._first()
        slots = np.arange(first, self._window.newest + 1)[:, None]
        places = np.ones((len(slots), len(columns)), bool) if before is None else slots < before
        self._cover(self._window.value_span(first, self._window.newest), columns, places, np.nan)
        status = self._window.status_span(first, self._window.newest)
        self._cover(status, columns, places, Status.ABSENT)

    def hide_past(self, starts: dict[int, int], closing: Closing) -> None:
        """Hide each column before its slot, unless a late reading there has to be judged."""
        for slot, column in closing.late_cells():
            if slot < starts.get(column, slot):
                del starts[column]
        if starts:
            self.hide(np.array(list(starts)), np.array(list(starts.values())))

    def show(self, columns: Ints, values: Floats) -> None:
        """Put these in place of the columns' newest numbers, where neither is NaN."""
        newest = self._window.newest
        array = self._window.value_span(newest - len(values) + 1, newest)
        self._cover(array, columns, ~np.isnan(array[:, columns] + values), values, judged=True)

    def lift(self) -> None:
        while self._covers:
            span, columns, places, held, judged = self._covers.pop()
            now = span[:, columns]
            if judged:
                places = places & ~np.isnan(now)
            span[:, columns] = np.where(places, held, now)

    def _first(self) -> int:
        return min(self._window.newest, max(self._window.first, self._window.oldest))

    def _cover(
        self, span: NDArray[Any], columns: Ints, places: Bools, shown: Any, judged: bool = False
    ) -> None:
        span.flags.writeable = True
        held = span[:, columns]
        self._covers.append(_Cover(span, columns, places, held, judged))
        span[:, columns] = np.where(places, shown, held)


class Unveiling(Stage):
    """Ends what was hidden from both detectors and imputers."""

    name = "unveiling"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._veil = state.shared(Veil)

    def run(self, closing: Closing) -> None:
        self._veil.lift()
