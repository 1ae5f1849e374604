"""Sensors that repeat one value.

Each slot only counts equal readings in a row. When a run reaches the series' patience, its history
is read: the run is stuck if it is far longer than any sound one, and else the patience grows.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import (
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
from sensorgate_plugins.outliers._habits import HISTORY, NEAR_ZERO, RISES_FOR_A_FALL, fading
from sensorgate_plugins.outliers._memory import Lasting
from sensorgate_plugins.outliers._peers import allowance, peers_in
from sensorgate_plugins.outliers._readings import (
    DAY,
    HOUR,
    LONGEST_REVISION,
    Series,
    age,
    counts,
    in_column,
    quantile,
    some,
    steps_of,
    suspected,
)
from sensorgate_plugins.outliers._resting import Missed, Resting

SHORTEST_RUN = 10
FEWEST_CHANGES = 20
LONGER = 2  # times the longest sound run
LONGER_IF_COARSE = 3
MARGIN = 4  # readings on top of that
STILL_PEERS = 0.5  # the share of still peers that excuses a run
STILL_PEERS_IF_COARSE = 0.3
BEYOND_DOUBT = 10  # times the run that would be odd: no longer excused by peers
CALL_OUT = 4  # the same, after which a lone sensor is blamed...
CALL_OUT_AFTER = 6 * HOUR  # ...or after this long
LONGEST_AT_CEILING = HISTORY // 2  # slots, unless the ceiling is a round number
FULL_SCALES = (255, 1023, 4095)


class Runs(Lasting):
    value: Floats = per_series(np.nan)
    heard_at: Ints = per_series(0)
    run: Ints = per_series(0)
    """Equal readings in a row."""
    usual: Ints = per_series(SHORTEST_RUN)
    """The length at which a run is first examined."""
    patience: Ints = per_series(SHORTEST_RUN)
    """The length at which this one is next examined; 0 once it is stuck."""
    longest: Floats = per_series(0.0)
    """The longest sound run."""
    rests_at: Floats = per_series(np.nan)
    """A level that was found natural, so that a run at it can wait."""
    examined_at: Ints = per_series(0)

    def restore(self, arrays: Mapping[str, NDArray[Any]], first: int = 0) -> bool:
        if "stuck" in arrays and "patience" in arrays:  # as version 0.1 stored it
            arrays = {**arrays, "patience": np.where(arrays["stuck"], 0, arrays["patience"])}
        return super().restore(arrays, first)


class Stuck(Resting):
    """Doubts a run of equal readings far longer than the series has had before.

    Resting at zero or at a natural limit, such as humidity in fog, is no fault. Nor is a run while
    the other nodes are still too, or in a series that reports on change, only ever goes one way or
    has hardly ever moved.
    """

    memory: Runs

    def start(self) -> None:
        self.memory = Runs()

    def applies_to(self, columns: Columns) -> bool:
        return bool(peers_in(columns).periodic.any())

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        memory = self.memory
        cells = Fresh.of(window, fresh)
        self.wake(window, cells)
        if cells.late:  # those from before a series' latest reading say nothing
            slots = cells.rows + window.first_slot
            cells = cells[(slots == window.slot) | (slots > memory.heard_at[cells.columns])]
        long = self._count_runs(window, cells)
        if not len(long):
            return
        periodic = peers_in(window.columns).periodic
        stuck = []
        waiting = []
        for at, column in zip(long.tolist(), cells.columns[long].tolist(), strict=True):
            run = memory.run.item(column)
            if not periodic[column]:
                memory.patience[column] = run + LONGEST_REVISION
            elif not memory.patience.item(column):
                stuck.append(at)
            elif run < LONGEST_REVISION and memory.value[column] == memory.rests_at[column]:
                memory.patience[column] = LONGEST_REVISION
            else:
                waiting.append(column)
        if stuck:
            yield from self._flag(window, cells[np.array(stuck)])
        for column in dict.fromkeys(waiting[: allowance(window)]):
            yield from self._examine(window, column)

    def _ordinary(self, window: Window) -> Ordinary:
        """Any reading, until this run or a new one could reach its patience."""
        memory = self.memory
        room = np.minimum(memory.patience - memory.run, memory.usual - 1) - 1
        return Ordinary(repeats=np.where(peers_in(window.columns).periodic, room, np.inf))

    def _catch_up(self, missed: list[Missed], after: int, through: int) -> None:
        memory = self.memory
        for column, values, last_slot in missed:
            run = 1
            while run < len(values) and values[-1 - run] == values[-1]:
                run += 1
            if run == len(values) and values[-1] == memory.value.item(column):
                memory.run[column] += run
            else:
                memory.run[column] = run
                memory.patience[column] = memory.usual[column]
            memory.value[column] = values[-1]
            memory.heard_at[column] = last_slot

    def _count_runs(self, window: Window, cells: Fresh) -> Ints:
        """Returns the places of the cells whose run has outlasted its patience."""
        memory = self.memory
        columns = cells.columns
        moved = columns[cells.values != memory.value[columns]]
        memory.heard_at[columns] = cells.rows + window.first_slot if cells.late else window.slot
        memory.value[columns] = cells.values
        memory.run[moved] = 0
        memory.patience[moved] = memory.usual[moved]
        run = memory.run[columns] + 1
        memory.run[columns] = run
        return (run >= memory.patience[columns]).nonzero()[0]

    def _examine(self, window: Window, column: int) -> Iterator[Verdict]:
        series = Series.of(window, column, HISTORY)
        starts = np.concatenate([[0], steps_of(series.values).nonzero()[0] + 1])
        if len(series.rows) and self._is_stuck(window, series, starts):
            self.memory.patience[column] = 0
            first = max(series.rows[starts[-1]] + 1, len(window) - LONGEST_REVISION)
            yield from self._flag(window, in_column(series.rows[series.rows >= first], column))

    def _flag(self, window: Window, cells: Cells) -> Iterator[Verdict]:
        """An empty room may be still for a while, so with no peers to go by the blame waits."""
        sure = peers_in(window.columns).company[cells.columns] >= 2
        if some(sure) < len(sure):
            run = self.memory.run[cells.columns]
            sure |= run >= CALL_OUT * self.memory.usual[cells.columns]
            sure |= run * window.period >= CALL_OUT_AFTER
        return suspected(cells, sure, "stuck")

    def _is_stuck(self, window: Window, series: Series, starts: Ints) -> bool:
        """Judge the last of the runs that begin at `starts`, and settle when to look again."""
        memory = self.memory
        column = series.column
        run = len(series.rows) - starts[-1]
        counted = memory.run[column]
        levels = series.values[starts]
        memory.patience[column] = counted + min(counted, LONGEST_REVISION)
        rises = some(levels[1:] > levels[:-1])
        one_way = min(rises, len(levels) - 1 - rises) <= len(levels) // RISES_FOR_A_FALL
        if len(levels) <= FEWEST_CHANGES or one_way:
            memory.usual[column] = min(max(len(series.rows) // 10, SHORTEST_RUN), 100)
            # If memory was lost, a fault that has filled the window is known by its flags.
            flagged = (series.values == levels[-1]) & (series.status == Status.SUSPECT)
            return bool(some(flagged) > len(flagged) / 2)
        coarse = len(levels) < starts[-1] / 2  # most readings repeat, so long runs come easily
        longer = LONGER_IF_COARSE if coarse else LONGER
        needed = max(SHORTEST_RUN, int(longer * self._longest(window, series, starts)) + MARGIN)
        memory.usual[column] = needed
        if _at_rest(window, column, levels, slots=len(window) - series.rows[starts[-1]]):
            memory.rests_at[column] = levels[-1]
            return False
        if run < needed:
            memory.patience[column] = counted + needed - run
            return False
        if not coarse and run > BEYOND_DOUBT * needed:
            return True
        still = _share_of_still_peers(window, column, since=int(series.rows[-(run // 2)]))
        return still <= (STILL_PEERS_IF_COARSE if coarse else STILL_PEERS)

    def _longest(self, window: Window, series: Series, starts: Ints) -> float:
        """The longest earlier run that was neither flagged nor at the lowest or highest value."""
        memory = self.memory
        column = series.column
        levels = series.values[starts]
        lengths = starts[1:] - starts[:-1]
        sound = (series.status[starts[1:] - 1] == Status.MEASURED) | (lengths < SHORTEST_RUN)
        inner = (levels[:-1] > levels.min()) & (levels[:-1] < levels.max())
        remembered = memory.longest[column] * fading(window, memory.examined_at[column], column)
        memory.longest[column] = max(lengths[sound & inner].max(initial=1), remembered)
        memory.examined_at[column] = window.slot
        return float(memory.longest[column])


def _at_rest(window: Window, column: int, levels: Floats, slots: int) -> bool:
    """Whether the last level is a floor or a ceiling that the sensor cannot pass."""
    layout = window.columns
    value = levels[-1]
    low = quantile(levels, 0.005)
    high = quantile(levels, 0.995)
    if value in (layout.low[column], layout.high[column]):
        return True
    # Water that freezes, and a pyranometer at night, rest a little to either side of zero.
    if max(-low, abs(value)) <= NEAR_ZERO * high:
        return True
    if layout.can_spike[column] and age(window, column) < DAY:
        return True  # it may have seen only the night
    if low < value < high or value < 0 < high:
        return False
    if layout.bursting[column] or layout.amount[column]:  # on standby, or fully on
        return True
    just_above = np.round(value + np.array([0, window.resolution[column], 0.1, 1]), 6)
    is_round = some(just_above % 50 == 0) or value in FULL_SCALES
    been_before = some(levels[:-1] == value) >= 2 and (value <= low or slots < LONGEST_AT_CEILING)
    return bool((is_round and (value > 0 or low >= 0)) or been_before)


def _share_of_still_peers(window: Window, column: int, since: int) -> float:
    """How many other nodes have shown at most three values since a row, as on a calm night."""
    values = np.sort(window.values[since:, peers_in(window.columns).of(column)], axis=0)
    changes = (values[1:] > values[:-1]).sum(axis=0)
    heard = counts(values.T)
    witnesses = heard >= 4
    if some(witnesses) < 2:
        return 0.0
    return float((changes < np.minimum(3, heard / 4))[witnesses].mean())
