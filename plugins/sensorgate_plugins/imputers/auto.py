"""The default imputer. docs/imputation.md explains the method, and `_auto` holds its parts."""

import weakref

import numpy as np

from sensorgate.api import Bools, Estimates, Floats, Gaps, Imputer, Status, Window
from sensorgate_plugins.imputers._auto import DAYS, INPUTS, Stored, bounds
from sensorgate_plugins.imputers._auto.calibration import Calibration, with_checks
from sensorgate_plugins.imputers._auto.estimator import estimate
from sensorgate_plugins.imputers._auto.evidence import Axis, Question
from sensorgate_plugins.imputers._auto.models import Models
from sensorgate_plugins.imputers._auto.regression import Remainder, explain
from sensorgate_plugins.imputers._auto.schedule import Schedule
from sensorgate_plugins.imputers._auto.unbroken import Unbroken

_BATCH = 320  # cells at once, which bounds the temporaries
_SHORT = 4  # slots; no cell of a short gap is further from a reading
_BACK = np.arange(1, 17)  # slots in which a sound reading is sought before a suspect one
_KNOWN = np.array([name in ("measured", "suspect", "held") for name in Status.NAMES])
_WORTH_SPLITTING = 80  # cells of short gaps, which save more than a second regression costs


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
        """Rows of value, low and high."""
        anchored = cells.before >= max(0, len(window) - self._past.slots)
        if len(cells) < _WORTH_SPLITTING and 0 < np.count_nonzero(anchored) == len(cells):
            return self._estimate(window, cells, 0)
        short = anchored & self._is_plain(window, cells)
        count = int(np.count_nonzero(short))
        order = np.concatenate([short.nonzero()[0], (anchored & ~short).nonzero()[0]])
        found = np.full((3, len(cells)), np.nan)
        for first in range(0, len(order), _BATCH):
            batch = order[first : first + _BATCH]
            found[:, batch] = self._estimate(window, cells[batch], count - first)
        return found

    def _is_plain(self, window: Window, cells: Gaps) -> Bools:
        """The gap is short, and the series' companion is lost too, so the first inputs will do."""
        ends = np.where(cells.after < 0, cells.rows + _SHORT, cells.after)
        alone = np.isnan(window.values[cells.rows, self._models.companion[cells.columns]])
        plain: Bools = alone & (ends - cells.before <= 2 * _SHORT)
        return plain

    def _follow(self, window: Window) -> None:
        self._followed = weakref.ref(window)
        self._past.follow(window)
        self._models.follow()

    def _estimate(self, window: Window, gaps: Gaps, short: int) -> Floats:
        """Rows of value, low and high, for cells of which the first `short` are in short gaps."""
        past = self._past
        gaps, doubted = _from_sound_starts(window, gaps)
        axis = Axis(window, gaps, past, self._models)
        question = Question.of(gaps, past.newest + 1 - len(window), doubted, axis, self._models)
        change, half = estimate(question, self._explain(question, short))
        distance = question.horizon.distance
        half *= self._calibration.stretch(gaps.columns, distance)
        found = axis.values(np.array([change, change - half, change + half]))
        landmarks = self._models.landmarks.take(gaps.columns, axis=0)
        bounds.restrain(found, landmarks, axis.start, axis.end)
        past.fill(gaps.columns, question.times[1], np.where(doubted, np.nan, found[0]), distance)
        return found

    def _explain(self, question: Question, short: int) -> Remainder:
        """Short gaps make do with the best inputs, which costs far less."""
        if short < _WORTH_SPLITTING:
            return explain(self._past, self._models, question, INPUTS)
        near = explain(self._past, self._models, question.part(slice(short)), DAYS + 1)
        if short >= len(question.columns):
            return near
        far = self._explain(question.part(slice(short, None)), 0)
        return Remainder._make(map(np.concatenate, zip(near, far, strict=True)))


def _from_sound_starts(window: Window, gaps: Gaps) -> tuple[Gaps, Bools]:
    """Where the reading before a gap is suspect and may be a lone spike, the gap starts at the one
    before it. Also gives where the start is suspect all the same.
    """
    doubted = window.status[gaps.before, gaps.columns] == Status.SUSPECT
    suspect = doubted.nonzero()[0]
    if not len(suspect):
        return gaps, doubted
    earlier = np.maximum(gaps.before[suspect, None] - _BACK, 0)
    status = window.status[earlier, gaps.columns[suspect, None]]
    nearest = np.arange(len(suspect)), _KNOWN.take(status).argmax(axis=1)
    lone = status[nearest] == Status.MEASURED
    rows = gaps.before.copy()
    rows[suspect[lone]] = earlier[nearest][lone]
    doubted[suspect] = ~lone
    return Gaps(gaps.rows, gaps.columns, rows, gaps.after), doubted
