"""Opens and ends the offset or drift of one series."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Floats, Ints, Status, Verdict, Window, per_series
from sensorgate_plugins.outliers._peers import peers_in
from sensorgate_plugins.outliers._readings import Series, known, median
from sensorgate_plugins.outliers.drift.departure import (
    DRIFT,
    LEAD_IN,
    LONGEST_GAP,
    OFFSET,
    Departure,
)
from sensorgate_plugins.outliers.drift.leeway import GRAINS, is_beyond_leeway, tolerance
from sensorgate_plugins.outliers.drift.neighbours import Relations
from sensorgate_plugins.outliers.drift.outcasts import Outcasts

FAULTS = ("", OFFSET, DRIFT)  # by their codes in memory
LARGE_STEPS = 1.5  # a step is at least this...
SPREADS = 0.9  # ...and this
SETTLING = 240  # slots after which a steady change is the new normal
LONGEST_CLEARED = 2 * SETTLING  # a departure that lasted longer keeps its flags
RECENT = 7  # readings
HABITUAL = 3.5  # steps in a history: a series that makes more is meant to
MODEST = 3  # tolerances
FADED = 0.4  # of a fault's height
SNAP = 0.6  # of a fault's peak: what it loses in one step if it does not fade


class Faults(Relations, Outcasts):
    last: Floats = per_series(np.nan)
    before_last: Floats = per_series(np.nan)
    jumped: Bools = per_series(False)
    least_step: Floats = per_series(np.nan)
    """NaN for a series that is not watched."""
    steps: Floats = per_series(0.0)
    """A fading count."""
    step_size: Floats = per_series(0.0)
    fault: NDArray[np.int8] = per_series(np.int8(0))
    blamed: Bools = per_series(False)
    """The fault began with a clean step or has been ragged, as nothing real is."""
    since: Ints = per_series(0)
    height: Floats = per_series(0.0)
    """How far away the series was when its fault was found."""
    examined_at: Ints = per_series(0)

    def study(self, window: Window, columns: Ints) -> None:
        super().study(window, columns)
        floors = [
            LARGE_STEPS * self.large_step[columns],
            SPREADS * self.spread[columns],
            GRAINS * self.grain[columns],
        ]
        peers = peers_in(window.columns)
        # Sunlight rests at night and has neighbours to go by. A heater is simply switched.
        alone = np.isnan(self.slope[columns, 2])
        switched = peers.load[columns] | self.sparse[columns] | (self.rests[columns] & alone)
        unwatched = switched | self.unruly[columns] | ~peers.testable[columns]
        self.least_step[columns] = np.where(unwatched, np.nan, reduce(np.maximum, floors))


class Case:
    """One series that needs a closer look in this slot."""

    def __init__(self, window: Window, memory: Faults, column: int) -> None:
        self._window = window
        self._memory = memory
        self._column = column

    def examine_step(self) -> Iterator[Verdict]:
        """A step is the start of an offset, the end of a fault, or the series' own way."""
        memory = self._memory
        column = self._column
        faulty = memory.fault[column]
        if not faulty and (memory.outcast[column] or self._flagged_lately()):
            return
        departure = Departure.of(self._window, memory, column)
        series, away = departure
        if len(away) < LEAD_IN or series.rows[-2] - series.rows[-3] > LONGEST_GAP:
            return
        step = departure.last_step()
        if not abs(step) > 0.8 * memory.least_step[column]:
            return
        if self._count_step(abs(step)) and not faulty:
            return
        after = float(away[-2:].mean())
        came_nearer = abs(after) < abs(after - step)
        scatter = memory.scatter[column]
        ended = departure.ended_by(step, scatter, memory.top_step[column])
        if faulty:
            if ended or came_nearer:
                yield from self._close(series, ended.first if ended else None, after)
        elif ended:
            yield series.caution(slice(ended.first, -2), Status.SUSPECT, ended.shape)
        elif not came_nearer and abs(after) > 2 * scatter and self._is_far(series, 2 * after):
            yield self._open(series, len(away) - 2, OFFSET, after)
            memory.blamed[column] = True

    def examine_slide(self) -> Iterator[Verdict]:
        """The last reading is too far from the neighbours: has that lasted, and who moved?"""
        memory = self._memory
        column = self._column
        series = Series.of(self._window, column, 4 * RECENT)
        if len(series.rows) < RECENT or Status.MEASURED not in series.status[-RECENT:].tobytes():
            return
        values = series.values[-RECENT:]
        opinions = memory.opinions(self._window, series.rows[-RECENT:], column)
        away = known(values - memory.agreed(opinions, column))
        if len(away) < RECENT // 2:
            return
        height = median(away)
        if not is_beyond_leeway(self._window, memory, column, opinions, height):
            return
        departure = Departure.of(self._window, memory, column)
        first, shape, _ = departure.onset(len(departure.away), height, 0)
        level = median(values)
        moved = (level - departure.series.values[max(first - 1, 0)]) / height
        if moved > 1 / 2:
            yield self._open(departure.series, first, shape, height)

    def end_near_neighbours(self) -> Iterator[Verdict]:
        """The series is back in line. If it faded back, and soon, that was a real event."""
        memory = self._memory
        column = self._column
        memory.fault[column] = 0
        if not 0 <= (lasted := self._lasted()) < LONGEST_CLEARED:
            return
        series, away = Departure.of(self._window, memory, column, lasted + 1)
        away = away * np.sign(memory.height[column])
        # What is lost for good in each step. A new battery ends a fault at once, across a silence.
        lost = -np.diff(np.maximum.accumulate(away[::-1])[::-1])
        sudden = len(lost) and lost.max() > max(SNAP * away.max(), memory.least_step[column])
        if sudden and not self._window.columns.can_spike[column]:
            yield series.clear(slice(int(lost.argmax()) + 1, None))
        else:
            yield series.clear(slice(None))

    def accept_if_steady(self) -> Iterator[Verdict]:
        """Make a change that has stopped growing the new normal. A modest one is also cleared."""
        memory = self._memory
        column = self._column
        series, away = Departure.of(self._window, memory, column, SETTLING - LEAD_IN)
        third = max(1, len(away) // 3)
        height = abs(median(away[-third:]))
        allowed = tolerance(memory, column)
        growing = height - abs(median(away[:third])) > allowed / 3
        restless = memory.mean_step[column] >= memory.grain[column] / 4
        if growing or (restless and len(set(series.values[-third:].tolist())) <= 1):
            return
        lasted = self._lasted()
        modest = height < MODEST * allowed and not memory.outcast[column]
        if modest and 0 < lasted < LONGEST_CLEARED:
            yield Series.of(self._window, column, lasted + 1).clear(slice(RECENT, None))
        memory.fault[column] = 0
        memory.start_afresh(self._window, column)

    def _open(self, series: Series, first: int, shape: str, height: float) -> Verdict:
        self._memory.fault[self._column] = FAULTS.index(shape)
        self._memory.height[self._column] = height
        self._memory.blamed[self._column] = False
        self._memory.since[self._column] = self._window.first_slot + series.rows[first]
        return series.caution(slice(first, None), Status.SUSPECT, shape)

    def _close(self, series: Series, first: int | None, after: float) -> Iterator[Verdict]:
        """The series has stepped back. If that is all the way, settle the fault's extent."""
        memory = self._memory
        column = self._column
        if abs(after) > tolerance(memory, column) and after / memory.height[column] > FADED:
            return
        since = int(series.rows.searchsorted(memory.since[column] - self._window.first_slot))
        if first is not None and since:
            yield series.clear(slice(since, first))
            yield series.caution(slice(first, since), Status.SUSPECT, FAULTS[memory.fault[column]])
        yield series.clear(slice(-2, None))
        memory.fault[column] = 0
        memory.outcast[column] = False

    def _count_step(self, size: float) -> bool:
        """Take note of a step, and say whether such steps are a habit."""
        memory = self._memory
        column = self._column
        usual = max(memory.step_size[column], memory.top_step[column])
        habitual = memory.steps[column] > HABITUAL and size < 1.2 * usual
        memory.steps[column] += 1
        memory.step_size[column] += (size - memory.step_size[column]) / memory.steps[column]
        return bool(habitual)

    def _flagged_lately(self) -> bool:
        """Whether the readings before the last two are under another suspicion, such as noise."""
        status = Series.of(self._window, self._column, 4 * RECENT).status[-RECENT:-2]
        return status.tobytes().count(Status.SUSPECT) >= RECENT // 2

    def _is_far(self, series: Series, height: float) -> bool:
        opinions = self._memory.opinions(self._window, series.rows[-RECENT:], self._column)
        return is_beyond_leeway(self._window, self._memory, self._column, opinions, height)

    def _lasted(self) -> int:
        return int(self._window.slot - self._memory.since[self._column])
