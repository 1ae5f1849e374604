"""Chooses the series that give up their columns."""

import numpy as np

from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.roster import ESTABLISHED
from sensorgate.engine.state.shared import State

REMEMBERED = 30 * 86400  # an established sensor that dies stays on view, as offline, for this long
CROWDED = 0.9  # of `limits.series`
_EVERY = 64  # slots
_MANY_STRAYS = 100  # series; so many are not kept beyond `max_gap`
_STRAY_SILENCE = 2  # slots, after which a stray makes way in a crowded stream


class Eviction(Stage):
    """Series long silent go and, when the stream is nearly full, so do silent strays."""

    name = "eviction"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._passes = 0

    def run(self, closing: Closing) -> None:
        self._passes += 1
        if self._passes % _EVERY == 0 or self.state.roster.refused:
            closing.evict += self._idle_columns()
            self.state.roster.refused = False

    def is_busy(self) -> bool:
        return self.state.roster.refused

    def _idle_columns(self) -> list[int]:
        state = self.state
        layout = state.layout
        newest = state.window.newest
        owner = layout.columns.node_id
        heard = state.heard.series.latest
        age = newest - np.where(heard == NEVER, layout.columns.born, heard)
        stray = state.heard.nodes.count[owner] < ESTABLISHED
        forgotten = age > layout.gap + 2 * state.window.length
        if len(state.roster) > CROWDED * state.limits.series or state.roster.refused:
            silence = newest - np.maximum(state.heard.nodes.latest[owner], 0)
            idle = forgotten | (stray & (silence >= _STRAY_SILENCE))
        else:
            idle = forgotten & (stray | (age * state.period > REMEMBERED))
            passed = stray & layout.used & state.heard.nodes.quiet[owner]
            if np.count_nonzero(passed) >= _MANY_STRAYS:
                idle |= passed
        columns: list[int] = (idle & layout.used).nonzero()[0].tolist()
        if (idle & layout.used & ~forgotten).any():
            state.roster.floor = newest
        return columns
