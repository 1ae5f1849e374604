"""Updates each series' traits from the readings that have just been judged."""

from collections import defaultdict

import numpy as np

from sensorgate.api import Status
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.traits import FADE_EVERY


class Learning(Stage):
    name = "learning"

    def run(self, closing: Closing) -> None:
        state = self.state
        if closing.late or closing.flipped:
            self._learn_from_earlier(closing)
        if closing.slot is None:
            return
        if len(columns := closing.columns[closing.late :]):
            state.traits.learn(state.window, state.heard.series, closing.slot, columns)
        if closing.slot % FADE_EVERY == 0:
            state.traits.fade()

    def restored(self) -> None:
        """Layout 1 did not store the lowest value, which the window has."""
        state = self.state
        if np.isinf(state.traits.lowest).any() and state.window.started:
            view = state.view()
            measured = view.status == Status.MEASURED
            lowest = np.fmin.reduce(view.values, initial=np.inf, where=measured)
            unknown = np.isinf(state.traits.lowest) & np.isfinite(state.traits.highest)
            state.traits.lowest[unknown] = lowest[unknown]

    def _learn_from_earlier(self, closing: Closing) -> None:
        """Late readings, and those that are no longer replaced."""
        state = self.state
        by_slot = defaultdict(set)
        for slot, column in (*closing.flipped, *closing.late_cells()):
            by_slot[slot].add(column)
        for slot in sorted(by_slot):
            columns = np.array(sorted(by_slot[slot]))
            state.traits.learn(state.window, state.heard.series, slot, columns)
