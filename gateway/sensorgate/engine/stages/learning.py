"""Updates each series' traits from the readings that have just been judged."""

import numpy as np

from sensorgate.api import Status
from sensorgate.engine.stages.base import Closing, Stage


class Learning(Stage):
    name = "learning"

    def run(self, closing: Closing) -> None:
        state = self.state
        window = state.window
        restored = [cell for cell in closing.flipped if window.status_at(*cell) != Status.REPLACED]
        if restored:
            state.traits.learn(window, state.heard.series, *np.array(restored).T)
        if len(closing.columns):
            state.traits.learn(window, state.heard.series, closing.slots, closing.columns)
