"""The default imputer. docs/imputation.md explains the method, and `_auto` holds its parts."""

import numpy as np

from sensorgate.api import Cells, Estimates, Floats, Gaps, Imputer, Ints, Memory, Status, Window
from sensorgate_plugins.imputers._auto import NEIGHBOURS, bounds
from sensorgate_plugins.imputers._auto.calibration import CLASSES, Calibration, with_checks
from sensorgate_plugins.imputers._auto.estimator import estimate
from sensorgate_plugins.imputers._auto.evidence import Question, gather
from sensorgate_plugins.imputers._auto.history import History
from sensorgate_plugins.imputers._auto.models import Models
from sensorgate_plugins.imputers._auto.schedule import Schedule

_BATCH = 256  # cells at once, which bounds the temporaries


class Auto(Imputer):
    """Estimates from the series itself, its node's other fields, its neighbours and earlier days.

    It learns from the window as it goes, and has no options.
    """

    def start(self) -> None:
        # Only what the window cannot give back is stored. The models are fitted again as they are
        # needed.
        self.memory = Memory(
            neighbours=np.full(NEIGHBOURS, -1, np.int32),
            modelled=False,
            stretch=np.zeros(CLASSES, np.float32),
        )
        self._history = History(self.stream.window)
        self._models = Models(self.memory, self._history, self.stream.period)
        self._schedule = Schedule(self.memory, self._history, self._models)
        self._calibration = Calibration(self.memory)

    def learn(self, window: Window) -> None:
        self._follow(window)
        self._schedule.begin_slot(window)

    def impute(self, window: Window, gaps: Gaps) -> Estimates:
        if window.slot != self._history.slot or window.columns is not self._history.columns:
            self._follow(window)
        self._history.expect_changes(window, gaps.after)
        self._schedule.prepare(window, gaps)
        cells = with_checks(window, gaps)
        found = np.full((3, len(cells)), np.nan)
        anchored = (cells.before >= max(0, len(window) - self._history.slots)).nonzero()[0]
        for first in range(0, len(anchored), _BATCH):
            batch = anchored[first : first + _BATCH]
            found[:, batch] = self._estimate(
                window, cells if len(batch) == len(cells) else cells[batch]
            )
        if len(cells) > len(gaps):
            self._calibration.learn(window, cells[len(gaps) :], found[:, len(gaps) :])
        return Estimates(*found[:, : len(gaps)])

    def _follow(self, window: Window) -> None:
        self._history.follow(window)
        self._models.follow()

    def _estimate(self, window: Window, gaps: Gaps) -> Floats:
        """Rows of value, low and high."""
        question = Question.of(window, gaps, _starting_rows(window, gaps), self._history)
        evidence, axis = gather(self._history, self._models, question)
        change, half = estimate(evidence)
        half *= self._calibration.stretch(question)
        found = axis.values(np.array([change, change - half, change + half]))
        bounds.restrain(found, self._models.landmarks[gaps.columns], question.start, question.end)
        sound = ~question.doubted & np.isfinite(found[0])
        self._history.fill(
            gaps.columns[sound], question.times[1, sound], found[0, sound], question.distance[sound]
        )
        return found


def _starting_rows(window: Window, gaps: Gaps) -> Ints:
    """The reading before each gap; or, if that is suspect and may be a lone spike, the one before it."""
    suspect = (window.status[gaps.before, gaps.columns] == Status.SUSPECT).nonzero()[0]
    if not len(suspect):
        return gaps.before
    rows = gaps.before.copy()
    columns = gaps.columns[suspect]
    earlier = window.gaps(Cells(rows[suspect], columns)).before
    lone = (earlier >= 0) & (window.status[earlier, columns] != Status.SUSPECT)
    rows[suspect[lone]] = earlier[lone]
    return rows
