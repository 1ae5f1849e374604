"""What is known about each series: its inputs, and how they move together."""

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Floats, Ints, Memory, Window, per_series
from sensorgate_plugins.imputers._auto import INPUTS, Singles, Stored, bands, bounds, roots
from sensorgate_plugins.imputers._auto.days import Days
from sensorgate_plugins.imputers._auto.neighbours import Chooser
from sensorgate_plugins.imputers._auto.tables import Sparse
from sensorgate_plugins.imputers._auto.unbroken import UNKNOWN, Unbroken

FEWEST_READINGS = 8
LONGEST_FIT = 2048
"""Slots."""
_CHOICE_LIFE = 0.5  # new readings, for each that the model saw
_GONE = 128  # slots of silence
_USUAL_STEPS = 0.98  # the quantile of an input's steps that its limit is set from
_STEP_LIMIT = 30  # times that


class Models(Memory):
    """Arrays by column. They can be had again from the window, so they are not stored."""

    sources: Ints = per_series(np.zeros(INPUTS, np.int64))
    """The column that each input is read from."""
    delays: NDArray[np.int8] = per_series(np.zeros(INPUTS, np.int8))
    present: Bools = per_series(np.zeros(INPUTS, bool))
    """A series may have fewer inputs than there is room for."""
    rooted: Bools = per_series(np.zeros(INPUTS, bool))
    floor: Floats = per_series(0.0)
    knee: Floats = per_series(0.0)
    days: Ints = per_series(np.int64(0))
    limits: Singles = per_series(np.full(INPUTS, np.inf, np.float32))
    """On each input's steps."""
    coincidence: Singles = per_series(np.float32(0))
    landmarks: Floats = per_series(bounds.NO_LANDMARKS)
    readings: Ints = per_series(np.int64(0))
    """How many it was fitted to."""
    heard: Ints = per_series(np.int64(0))
    edition: Ints = per_series(np.int64(0))
    """The past's count of readings, and its edition, at the fit."""
    chosen: Ints = per_series(np.int64(0))
    """That count when the inputs were chosen."""

    def __init__(self, memory: Stored, past: Unbroken, period: float) -> None:
        super().__init__()
        self.calendar = Days(past, period)
        self.covariances = Sparse(bands.LEVELS + 1, len(bands.UPPER[0]))
        self._memory = memory
        self._past = past
        self._chooser = Chooser(memory, past)
        self._followed = 0

    def follow(self) -> None:
        """Make room for new series, and drop the models of those that the unbroken past has read
        anew.
        """
        past = self._past
        if past.edition > self._followed:
            self.resize(len(past.levels))
            self.covariances.resize(len(past.levels))
            renewed = (past.renewed > np.maximum(self.edition, self._followed)).nonzero()[0]
            self.forget(renewed)
            self.covariances.forget(renewed)
            self.sources[renewed] = renewed[:, None]
            self._followed = past.edition

    def fit(self, window: Window, column: int) -> None:
        """Make this series' model anew."""
        past = self._past
        past.review(window, column)
        self.follow()
        ages = past.ages[column, : past.newest + 1][-min(len(window), past.slots) :]
        ages = ages[(ages < UNKNOWN).argmax() :]
        measured = ages[-LONGEST_FIT:] == 0
        self.heard[column] = past.heard[column]
        self._memory.modelled[column] = measured.sum() >= FEWEST_READINGS
        if not self._memory.modelled[column]:
            return
        self.days[column] = self.calendar.within(len(ages))
        if self._wants_choosing(column):
            self._choose_inputs(window, column, len(measured))
        self.present[column, -1] = self.days[column] > 0
        levels = self._levels(column, len(measured))
        values = past.origin[column] + past.unit[column] * levels[0]
        self.landmarks[column] = bounds.landmarks(values[measured])
        self.floor[column], self.knee[column] = roots.fit(values, measured)
        self._take_roots(window, column, levels)
        self.limits[column] = _limit_steps(levels)
        covariances = bands.covariances(levels, measured.astype(np.float32))
        self.covariances.put(column, covariances)
        self.readings[column] = measured.sum()
        self.edition[column] = past.edition
        self.coincidence[column] = bands.coincidence(covariances, self.readings[column])

    def _wants_choosing(self, column: int) -> bool:
        """Choosing is half the cost of a fit.

        It is skipped if it was done lately and those chosen still report.
        """
        past = self._past
        sources = self.sources[column]
        unseen = past.heard[column] - self.chosen[column]
        gone = (past.renewed[sources] > self.edition[column]) | (
            past.ages[sources, past.newest] > _GONE
        )
        return bool(
            unseen > _CHOICE_LIFE * self.readings[column] or (gone & (sources != column)).any()
        )

    def _choose_inputs(self, window: Window, column: int, rows: int) -> None:
        sources, delays = self._chooser.choose(window.columns, column, rows)
        count = len(sources)
        self.sources[column] = column
        self.delays[column] = 0
        self._memory.neighbours[column] = -1
        self.sources[column, :count] = sources
        self.delays[column, :count] = delays
        self._memory.neighbours[column, : count - 1] = sources[1:]
        self.present[column] = np.arange(INPUTS) < count
        self.chosen[column] = self._past.heard[column]

    def _levels(self, column: int, rows: int) -> Singles:
        """[input, row]."""
        past = self._past
        levels = np.zeros((INPUTS, rows), np.float32)
        for place in self.present[column, :-1].nonzero()[0].tolist():
            end = past.newest + 1 - int(self.delays[column, place])
            levels[place] = past.levels[self.sources[column, place], end - rows : end]
        if self.days[column]:
            levels[-1] = self.calendar.course(column, rows, self.days[column])
        return levels

    def _take_roots(self, window: Window, column: int, levels: Singles) -> None:
        """If the series is steadier in square roots, turn it and the inputs of its field into
        those.
        """
        past = self._past
        field = window.columns.field_id
        floor = self.floor[column]
        knee = self.knee[column]
        sources = self.sources[column]
        self.rooted[column] = rooted = (
            self.present[column] & (field[sources] == field[column]) & (knee > 0)
        )
        if knee:
            levels[rooted] = roots.of_levels(past, levels[rooted], sources[rooted], floor, knee)


def _limit_steps(levels: Singles) -> Singles:
    """Cut down steps far beyond an input's usual ones, so that no glitch rules its covariances.

    Gives the limits.
    """
    steps = levels[:, 1:] - levels[:, :-1]
    rank = min(int(_USUAL_STEPS * steps.shape[1]), steps.shape[1] - 3)  # a spike is two steps
    sizes = np.partition(abs(steps), rank, axis=1)[:, rank:]
    limits: Singles = np.where(sizes[:, 0] > 0, _STEP_LIMIT * sizes[:, 0], np.inf)
    for place in (sizes.max(axis=1) > limits).nonzero()[0]:
        levels[place, 0] = 0
        levels[place, 1:] = steps[place].clip(-limits[place], limits[place]).cumsum()
    return limits
