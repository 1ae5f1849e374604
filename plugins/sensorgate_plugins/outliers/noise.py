"""Sensors that start to jitter.

Each slot only updates a running mean of each series' steps. When that passes the series' limit,
its last readings are examined, and a spell opens if they zigzag and its peers are calm. An open
spell is reviewed every few slots, until it calms down or proves to be real movement.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from sensorgate.api import (
    Bools,
    Cells,
    Columns,
    Floats,
    Fresh,
    Ints,
    Ordinary,
    Status,
    Verdict,
    Window,
    per_series,
)
from sensorgate_plugins.outliers._habits import Habits
from sensorgate_plugins.outliers._peers import next_in_turn, peers_in
from sensorgate_plugins.outliers._readings import (
    DAY,
    LONGEST_REVISION,
    Series,
    counts,
    median,
    medians,
    packed,
    quantile,
    some,
    steps_of,
    suspected,
)
from sensorgate_plugins.outliers._resting import Missed, Resting

RECENT = 20  # readings
LOOK_BACK = 120  # slots
PAUSE = 8  # slots between two examinations of a series, and about what its roughness remembers
ZIGZAG = 0.3  # successive steps correlate by -0.5 in noise, and by 0 or more in real movement
ROUGHER = 3  # times the series' usual steps, and times what its peers explain
MATTERS = 0.4  # spreads: noise of this size matters, even if the series makes such steps at times
GRAINS = 2.5
CAP = 2.5  # limits: the most that one step counts for, so that a spike counts for little
LINGERS = 0.5  # a spell goes on while it is this share of what would start one
WANDERS = 1.55  # noise goes no further in four steps than in one, and a random walk twice as far
WANDERS_IF_SLIGHT = 1.25
SLIGHT = 0.7  # spreads
SURE = 8  # log odds
SUREST_STEP = 3  # log odds: the most that one step adds


class Spells(Habits):
    last: Floats = per_series(np.nan)
    roughness: Floats = per_series(0.0)
    """A running mean of the steps."""
    limit: Floats = per_series(np.nan)
    """The least that counts as noise; NaN for a series that is not watched."""
    noise: Floats = per_series(0.0)
    """The size of the steps in the present spell; 0 outside one."""
    since: Ints = per_series(0)
    examined_at: Ints = per_series(0)

    def study(self, window: Window, columns: Ints) -> None:
        super().study(window, columns)
        large = self.large_step[columns]
        floors = [
            np.minimum(MATTERS * self.spread[columns], ROUGHER * large),
            ROUGHER * self.mean_step[columns],
            GRAINS * self.grain[columns],
            self.bursts[columns] * large,  # bursts are rough
        ]
        unwatched = self.sparse[columns] | self.unruly[columns]
        unwatched |= ~peers_in(window.columns).testable[columns]
        self.limit[columns] = np.where(unwatched, np.nan, reduce(np.maximum, floors))


class Noise(Resting):
    """Doubts readings that zigzag far more than the series used to, and than on other nodes.

    A lone sensor is blamed only once that has lasted a day, and not at all if it measures something
    gusty, such as wind or power. Noise that has lasted a whole window becomes the new normal.
    """

    memory: Spells

    def start(self) -> None:
        self.memory = Spells()

    def applies_to(self, columns: Columns) -> bool:
        return bool(peers_in(columns).testable.any())

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        memory = self.memory
        peers = peers_in(window.columns)
        cells = Fresh.of(window, fresh)
        self.wake(window, cells)
        rough = self._are_rough(cells)
        if some(memory.noise):
            noisy = memory.noise[cells.columns] > 0
            yield from self._flag(window, cells[noisy & peers.testable[cells.columns]])
            rough |= noisy
        if len(columns := cells.columns[rough]):
            columns = columns[peers.testable[columns]]
            for column in next_in_turn(window, memory.examined_at, columns, PAUSE):
                series = Series.of(window, column, LOOK_BACK)
                examine = self._review if memory.noise[column] else self._examine
                yield from examine(window, series, steps_of(series.values))
        memory.study_due(window)

    def _ordinary(self, window: Window) -> Ordinary:
        """Steps within the limit cannot take their mean beyond it."""
        memory = self.memory
        step = np.where(np.isnan(memory.limit), np.inf, memory.limit)
        step[(memory.roughness > memory.limit) | (memory.noise > 0)] = np.nan
        return Ordinary(memory.next_study(window), step=step)

    def _catch_up(self, missed: list[Missed], after: int, through: int) -> None:
        memory = self.memory
        for column, values, _ in missed:
            cap = CAP * memory.limit.item(column)
            roughness = memory.roughness.item(column)
            last = memory.last.item(column)
            for value in values:
                step = abs(value - last)
                roughness += ((step if step <= cap else 0) - roughness) / PAUSE
                last = value
            memory.roughness[column] = roughness
            memory.last[column] = last

    def _are_rough(self, cells: Fresh) -> Bools:
        """Bring the running means up to date, and say which have passed their limit."""
        memory = self.memory
        columns = cells.columns
        limit = memory.limit[columns]
        step = np.minimum(np.abs(cells.values - memory.last[columns]), CAP * limit)
        roughness = memory.roughness[columns]
        roughness += (np.fmax(step, 0.0) - roughness) / PAUSE
        memory.last[columns] = cells.values
        memory.roughness[columns] = roughness
        return roughness > limit

    def _flag(self, window: Window, cells: Fresh) -> Iterator[Verdict]:
        """With no peer to say that all is calm, a rough day may be the weather's doing."""
        since = self.memory.since
        if cells.late:
            cells = cells[cells.rows + window.first_slot >= since[cells.columns]]
        sure = peers_in(window.columns).company[cells.columns] > 0
        if some(sure) < len(sure):
            lasted = window.slot - since[cells.columns]
            sure |= lasted >= min(DAY / window.period, self.stream.window / 2)
        return suspected(cells, sure, "noise")

    def _examine(self, window: Window, series: Series, steps: Floats) -> Iterator[Verdict]:
        """Open a spell if the last readings are noise, from where it began."""
        if len(steps) < RECENT:
            return
        size = median(np.abs(steps[-RECENT:]))
        if not size > self.memory.limit[series.column]:
            return
        recent = np.minimum(np.maximum(steps[-RECENT:], -ROUGHER * size), ROUGHER * size)
        zigzags = recent[1:].dot(recent[:-1]) < -ZIGZAG * recent.dot(recent)
        if zigzags and self._is_rough(window, series, size):
            column = series.column
            first = len(steps) - int(self._evidence(column, steps, size).argmax())
            self.memory.noise[column] = size
            self.memory.since[column] = window.first_slot + series.rows[first]
            yield series.caution(slice(first, None), Status.SUSPECT, "noise")

    def _review(self, window: Window, series: Series, steps: Floats) -> Iterator[Verdict]:
        """Close the spell if it proves real movement, has calmed down or has become normal."""
        memory = self.memory
        column = series.column
        in_spell = series.rows[1:] + window.first_slot >= memory.since[column]
        calm = -self._evidence(column, steps[in_spell], memory.noise[column])
        size = median(np.abs(steps[-RECENT:]))
        lasted = int(window.slot - memory.since[column])
        slight = memory.noise[column] < SLIGHT * memory.spread[column]
        if 0 < lasted < LONGEST_REVISION and _wanders(series.values[1:][in_spell], slight):
            yield Series.of(window, column, lasted + 1).clear(slice(None))
        elif calm.max(initial=0) > SURE:
            yield series.clear(slice(-int(calm.argmax()) - 2, None))
        elif len(steps) and not self._is_rough(window, series, size / LINGERS):
            yield series.clear(slice(-RECENT // 2, None))
        elif abs(lasted) > self.stream.window:
            memory.mean_step[column] = size
            memory.large_step[column] = ROUGHER * size
            memory.limit[column] = ROUGHER * size
            memory.study_after[column] = window.slot + LOOK_BACK
        else:
            return
        memory.noise[column] = 0
        memory.roughness[column] = 0

    def _evidence(self, column: int, steps: Floats, size: float) -> Floats:
        """For the last step, the last two and so on: the log odds that they are such noise."""
        calm = min(max(1.5 * self.memory.mean_step[column], size / 10), size / 2)
        odds = np.abs(steps[::-1]) * (1 / calm - 1 / size) - np.log(size / calm)
        total: Floats = np.minimum(odds, SUREST_STEP).cumsum()
        return total

    def _is_rough(self, window: Window, series: Series, size: float) -> bool:
        """Whether such steps are too large for the series, even if it is stirred like its peers."""
        memory = self.memory
        column = series.column
        if not size > memory.limit[column]:
            return False
        others = peers_in(window.columns).of(column)
        values = window.values[series.rows[-RECENT:][0] :, others].T
        heard = counts(values) >= 4
        if not some(heard):
            return True
        values = values[heard]
        others = others[heard]
        sizes = medians(np.abs(np.diff(packed(values, ~np.isnan(values)), axis=1)))
        usual = np.fmax(memory.mean_step[others], memory.grain[others])
        # A peer's steps are scaled to this series' usual ones, but count nearly in full if that
        # peer is stirred up, or if this series has never moved.
        stirred = np.fmin(0.7, sizes / usual / 2) if memory.mean_step[column] else 1
        explained = sizes * np.fmax(memory.mean_step[column] / usual, stirred)
        return size > ROUGHER * quantile(explained, 0.75)


def _wanders(values: Floats, slight: bool) -> bool:
    """Whether the readings go somewhere, as in gusty weather, and do not scatter about a level."""
    if len(values) < 2 * RECENT:
        return False
    in_one = np.abs(steps_of(values)).mean()
    in_four = np.abs(values[4:] - values[:-4]).mean()
    return bool(in_four > (WANDERS_IF_SLIGHT if slight else WANDERS) * in_one)
