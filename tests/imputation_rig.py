"""Made-up sensors for the tests of `auto`, and ways to run it on them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sensorgate import evaluation
from sensorgate.api import Cells, Columns, Stream, Window
from sensorgate_plugins.imputers.auto import Auto


def climate(slots=300, nodes=6, noise=0.02, seed=0):
    """[slot, node]: one unforeseeable weather, which each node feels with its own gain
    and offset.
    """
    random = np.random.default_rng(seed)
    weather = random.normal(0, 0.3, (slots, 1)).cumsum(axis=0)
    values = 30 + random.normal(0, 2, nodes) + weather * random.uniform(0.7, 1.3, nodes)
    return (values + random.normal(0, noise, (slots, nodes))).round(3)


def lost(shape, share=0.0, *blocks, seed=1):
    """A mask of scattered cells, and of these blocks."""
    hidden = np.random.default_rng(seed).random(shape) < share
    hidden[0] = hidden[-1] = False
    for block in blocks:
        hidden[block] = True
    return hidden


class Result(NamedTuple):
    """The hidden cells only."""

    truth: np.ndarray
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    baseline: np.ndarray

    @property
    def error(self):
        return abs(self.value - self.truth)

    @property
    def ratio(self):
        """To the error of the last value (live) or the straight line (final)."""
        return self.error.mean() / abs(self.baseline - self.truth).mean()

    @property
    def coverage(self):
        return ((self.low <= self.truth) & (self.truth <= self.high)).mean()


def cleaned(truth, hidden, scored=None, period=60, outliers=(), **settings):
    """Live and final results from the real engine.

    `auto` must have answered every scored cell itself.
    """
    scored = hidden if scored is None else hidden & scored
    grid = evaluation.Grid.of(np.where(hidden, np.nan, truth), period)
    outcome = evaluation.run(grid, "auto", outliers, settle=1, **settings)
    assert not outcome.failures
    results = []
    for view, baseline in (
        (outcome.live, evaluation.last_value),
        (outcome.final, evaluation.straight_line),
    ):
        assert view.by("auto").reshape(truth.shape)[scored].all()
        arrays = truth, view.value, view.low, view.high, baseline(grid.values)
        results.append(Result(*(each.reshape(truth.shape)[scored] for each in arrays)))
    return results


class Host:
    """Shows the plugin a table slot by slot, without the engine."""

    def __init__(self, values, window=1500, columns=None):
        self.values = np.array(values, float)
        self.shown = self.values.copy()
        self.length = window
        self.columns = columns or Columns.of(
            [(f"n{at}", "x") for at in range(self.values.shape[1])]
        )
        self.restart()

    def restart(self, memory=None):
        self.plugin = Auto(stream=Stream(window=self.length))
        self.plugin.memory.resize(len(self.columns))
        assert memory is None or self.plugin.memory.restore(memory)

    def window(self, slot):
        first = max(0, slot + 1 - self.length)
        now = self.values[first:slot]
        before = self.shown[first:slot]
        changed = Cells(*np.nonzero((now != before) & ~(np.isnan(now) & np.isnan(before))))
        self.shown = self.values.copy()
        window = Window.of(self.values[first : slot + 1], self.columns, slot=slot)
        return replace(window, changed=changed)

    def learn(self, slots):
        for slot in slots:
            self.plugin.learn(self.window(slot))
        return self

    def live(self, slot):
        """Estimates for what the slot lacks."""
        window = self.window(slot)
        columns = np.flatnonzero(np.isnan(window.values[-1]))
        self.plugin.learn(window)
        return self.plugin.impute(
            window, window.gaps(Cells(np.full(len(columns), len(window) - 1), columns))
        )
