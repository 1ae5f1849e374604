"""Decides which nodes get a message in the closing slot, and lists their silent series."""

import numpy as np

from sensorgate.api import Bools, Status
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.filling.holding import hold_newest


class Silence(Stage):
    """A node that has been silent for `max_gap` gets one last message, and is then quiet."""

    name = "silence"

    def run(self, closing: Closing) -> None:
        if closing.slot is not None:
            self._mark_silent(closing, self._speaking(closing, closing.slot))

    def is_busy(self) -> bool:
        return not self.state.heard.nodes.quiet.all()

    def _speaking(self, closing: Closing, slot: int) -> Bools:
        state = self.state
        layout = state.layout
        heard = state.heard.nodes
        if closing.late:
            late = layout.columns.node_id[closing.columns[: closing.late]]
            np.maximum.at(heard.latest, late, closing.slots[: closing.late])
            heard.quiet[late] &= slot - heard.latest[late] > layout.node_gap[late]
            state.stirred.update(late.tolist())
        reporting = np.array(list(closing.readings.get(slot, ())), np.int64)
        state.stirred.update(reporting[heard.quiet[reporting]].tolist())
        heard.latest[reporting] = slot
        heard.quiet[reporting] = False
        heard.count[reporting] += 1
        count = len(state.roster.by_index)
        speaking: Bools = ~heard.quiet[:count]
        heard.quiet[:count] |= slot - heard.latest[:count] > layout.node_gap
        for index in state.roster.gone():
            if not layout.estimated[list(state.roster.node(index).columns.values())].any():
                heard.quiet[index] = True
        return speaking

    def _mark_silent(self, closing: Closing, speaking: Bools) -> None:
        state = self.state
        window = state.window
        layout = state.layout
        absent = window.status_row(window.newest)[: len(layout.columns)] == Status.ABSENT
        if not absent.any():
            return
        age = window.newest - state.heard.series.latest
        # A field that its node no longer sends is `missing` for a window's length, then left out.
        remembered = age <= layout.gap + window.length
        silent = absent & speaking[layout.columns.node_id] & layout.lasting & remembered
        window.put_missing(silent.nonzero()[0])
        held = silent & layout.held & (age <= layout.gap)
        if held.any():
            if gone := state.roster.gone():
                held &= ~np.isin(layout.columns.node_id, gone)
            previous = closing.carried or window.snapshot(window.newest - 1)
            hold_newest(window, previous, held, closing.reason)
