"""The default imputer. docs/imputation.md explains the method, and `_auto` holds its parts."""

import weakref

import numpy as np

from sensorgate.api import Cells, Estimates, Floats, Gaps, Imputer, Ints, Status, Window
from sensorgate_plugins.imputers._auto import Stored, bounds
from sensorgate_plugins.imputers._auto.calibration import Calibration, with_checks
from sensorgate_plugins.imputers._auto.estimator import estimate
from sensorgate_plugins.imputers._auto.evidence import Question, gather
from sensorgate_plugins.imputers._auto.models import Models
from sensorgate_plugins.imputers._auto.schedule import Schedule
from sensorgate_plugins.imputers._auto.unbroken import Unbroken

_BATCH = 256  # cells at once, which bounds the temporaries


class Auto(Imputer):
    """Estimates from the series itself, its node's other fields, its neighbours and earlier days.

    It learns from the window as it goes, and has no options.
    """

    memory: Stored
    may_skip = 31  # well within what the unbroken past can take in at once

    def start(self) -> None:
        self.memory = Stored()
        self._past = Unbroken(self.stream.window)
        self._models = Models(self.memory, self._past, self.stream.period)
        self._schedule = Schedule(self.memory, self._past, self._models)
        self._calibration = Calibration(self.memory)
        self._followed: weakref.ref[Window] | None = None

    def learn(self, window: Window) -> None:
        self._follow(window)
        self._schedule.earn(window)

    def impute(self, window: Window, gaps: Gaps) -> Estimates:
        if self._past.reaches_back_to(window):  # a trial, from which nothing may be learned
            with self._past.as_of(window):
                return Estimates(*self._estimate_all(window, gaps))
        if self._followed is None or window is not self._followed():
            self._follow(window)
        self._schedule.prepare(window, gaps)
        cells = with_checks(window, gaps)
        found = self._estimate_all(window, cells)
        if len(cells) > len(gaps):
            self._calibration.learn(window, cells[len(gaps) :], found[:, len(gaps) :])
        return Estimates(*found[:, : len(gaps)])

    def _estimate_all(self, window: Window, cells: Gaps) -> Floats:
        found = np.full((3, len(cells)), np.nan)
        anchored = (cells.before >= max(0, len(window) - self._past.slots)).nonzero()[0]
        for first in range(0, len(anchored), _BATCH):
            batch = anchored[first : first + _BATCH]
            some = cells if len(batch) == len(cells) else cells[batch]
            found[:, batch] = self._estimate(window, some)
        return found

    def _follow(self, window: Window) -> None:
        self._followed = weakref.ref(window)
        self._past.follow(window)
        self._models.follow()

    def _estimate(self, window: Window, gaps: Gaps) -> Floats:
        """Rows of value, low and high."""
        question = Question.of(window, gaps, _starting_rows(window, gaps), self._past)
        evidence, axis = gather(self._past, self._models, question)
        change, half = estimate(evidence)
        half *= self._calibration.stretch(question)
        found = axis.values(np.array([change, change - half, change + half]))
        bounds.restrain(found, self._models.landmarks[gaps.columns], question.start, question.end)
        sound = ~question.doubted & np.isfinite(found[0])
        self._past.fill(
            gaps.columns[sound], question.times[1, sound], found[0, sound], question.distance[sound]
        )
        return found


def _starting_rows(window: Window, gaps: Gaps) -> Ints:
    """The reading before each gap; or, if that is suspect and may be a lone spike, the one before
    it.
    """
    suspect = (window.status[gaps.before, gaps.columns] == Status.SUSPECT).nonzero()[0]
    if not len(suspect):
        return gaps.before
    rows = gaps.before.copy()
    columns = gaps.columns[suspect]
    earlier = window.gaps(Cells(rows[suspect], columns)).before
    lone = (earlier >= 0) & (window.status[earlier, columns] != Status.SUSPECT)
    rows[suspect[lone]] = earlier[lone]
    return rows
