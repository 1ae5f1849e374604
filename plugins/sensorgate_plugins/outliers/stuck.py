"""Sensors that repeat one value."""

from collections.abc import Iterator

import numpy as np

from sensorgate.api import Cells, Floats, Ints, Memory, Outlier, Status, Verdict, Window
from sensorgate_plugins.outliers._habits import HISTORY, fading
from sensorgate_plugins.outliers._peers import allowance, peers_in
from sensorgate_plugins.outliers._readings import LONGEST_REVISION, Series, among, quantile

SHORTEST_RUN = 10
FEWEST_CHANGES = 20
BEYOND_DOUBT = 10  # times the run that would be odd: no longer excused by peers that are still too
LONGEST_AT_CEILING = HISTORY // 2  # slots, unless the ceiling is a round number
FULL_SCALES = (255, 1023, 4095)


class Stuck(Outlier):
    """Doubts a run of equal readings far longer than the series has had before.

    Resting at zero or at a natural limit, such as humidity in fog, is no fault. Nor is a run while the other nodes are
    still too, or in a series that reports on change, only ever goes one way or has hardly ever moved.
    """

    def start(self) -> None:
        self.memory = Memory(
            value=np.nan,
            heard_at=0,
            run=0,  # equal readings in a row
            usual=SHORTEST_RUN,  # the length at which a run is first examined
            patience=SHORTEST_RUN,  # and at which this one is next
            longest=0.0,  # the longest sound run
            rests_at=np.nan,  # a level that was found natural, so a run at it can wait
            examined_at=0,
            stuck=False,
        )

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        memory = self.memory
        cells = among(fresh, peers_in(window.columns).periodic)
        if (
            late := cells.rows < len(window) - 1
        ).any():  # one from before the latest says nothing about the run
            cells = cells[~late | (cells.rows + window.first_slot > memory.heard_at[cells.columns])]
        columns, values = cells.columns, window.values[cells.rows, cells.columns]
        memory.heard_at[columns] = cells.rows + window.first_slot
        moved = columns[values != memory.value[columns]]
        memory.value[columns] = values
        memory.run[moved], memory.stuck[moved], memory.patience[moved] = (
            0,
            False,
            memory.usual[moved],
        )
        memory.run[columns] += 1
        if len(moved) == len(columns):
            return
        stuck = memory.stuck[columns]
        if stuck.any():
            yield Verdict(cells[stuck], Status.SUSPECT, "stuck")
        patience = np.maximum(
            memory.patience[columns], (values == memory.rests_at[columns]) * LONGEST_REVISION
        )
        waiting = columns[~stuck & (memory.run[columns] >= patience)]
        for column in dict.fromkeys(waiting[: allowance(window)].tolist()):
            series = Series.of(window, column, HISTORY)
            starts = np.append(0, np.diff(series.values).nonzero()[0] + 1)
            if len(series.rows) and self._is_stuck(window, series, starts):
                memory.stuck[column] = True
                repeats = (series.rows > series.rows[starts[-1]]) & (
                    series.rows >= len(window) - LONGEST_REVISION
                )
                yield series.verdict(repeats, Status.SUSPECT, "stuck")

    def _is_stuck(self, window: Window, series: Series, starts: Ints) -> bool:
        """Judge the last of the runs that begin at `starts`, and settle when to look again."""
        memory, column = self.memory, series.column
        run, counted, levels = (
            len(series.rows) - starts[-1],
            memory.run[column],
            series.values[starts],
        )
        memory.patience[column] = counted + min(counted, LONGEST_REVISION)
        rises = (levels[1:] > levels[:-1]).sum()
        if (
            len(levels) <= FEWEST_CHANGES
            or min(rises, len(levels) - 1 - rises) <= len(levels) // 50
        ):
            memory.usual[column] = np.clip(len(series.rows) // 10, SHORTEST_RUN, 100)
            # A fault that has filled the window is known by its flags, should memory have been lost
            return bool(
                ((series.values == levels[-1]) & (series.status == Status.SUSPECT)).mean() > 0.5
            )
        coarse = (
            len(levels) < starts[-1] / 2
        )  # most readings repeat the one before, so long runs come easily
        needed = max(
            SHORTEST_RUN, int((3 if coarse else 2) * self._longest(window, series, starts)) + 4
        )
        memory.usual[column] = needed
        if _at_rest(window, column, levels, slots=len(window) - series.rows[starts[-1]]):
            memory.rests_at[column] = levels[-1]
            return False
        if run < needed:
            memory.patience[column] = counted + needed - run
            return False
        if not coarse and run > BEYOND_DOUBT * needed:
            return True
        return _share_of_still_peers(window, column, int(series.rows[-(run // 2)])) <= (
            0.3 if coarse else 0.5
        )

    def _longest(self, window: Window, series: Series, starts: Ints) -> float:
        """The longest earlier run that was neither flagged nor at the series' lowest or highest value."""
        memory, column, levels, lengths = (
            self.memory,
            series.column,
            series.values[starts],
            np.diff(starts),
        )
        sound = (series.status[starts[1:] - 1] == Status.MEASURED) | (lengths < SHORTEST_RUN)
        inner = (levels[:-1] > levels.min()) & (levels[:-1] < levels.max())
        remembered = memory.longest[column] * fading(window, memory.examined_at[column], column)
        memory.longest[column] = longest = max(lengths[sound & inner].max(initial=1), remembered)
        memory.examined_at[column] = window.slot
        return float(longest)


def _at_rest(window: Window, column: int, levels: Floats, slots: int) -> bool:
    """Whether the last level is a floor or a ceiling that the quantity or its sensor cannot pass."""
    value, low, high = levels[-1], quantile(levels, 0.005), quantile(levels, 0.995)
    if value in (window.columns.low[column], window.columns.high[column]) or (
        low >= 0 and 0 <= value <= high / 50
    ):
        return True
    if low < value < high or value < 0 < high:
        return False
    if peers_in(window.columns).load[column]:  # on standby, or fully on
        return True
    just_above = np.round(value + np.array([0, window.resolution[column], 0.1, 1]), 6)
    is_round = (just_above % 50 == 0).any() or value in FULL_SCALES
    been_before = (levels[:-1] == value).sum() >= 2 and (value <= low or slots < LONGEST_AT_CEILING)
    return bool((is_round and (value > 0 or low >= 0)) or been_before)


def _share_of_still_peers(window: Window, column: int, since: int) -> float:
    """How many of the other nodes have shown no more than three values since a row, as on a still night."""
    values = np.sort(window.values[since:, peers_in(window.columns).of(column)], axis=0)
    changes, heard = (values[1:] > values[:-1]).sum(axis=0), (values == values).sum(axis=0)
    return (
        float((changes < np.minimum(3, heard / 4))[heard >= 4].mean())
        if (heard >= 4).sum() >= 2
        else 0.0
    )
