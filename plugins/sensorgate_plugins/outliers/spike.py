"""Lone readings far from those on either side.

A reading that leaves the one before it by more than the series' limit is a jump. If it also stands
out from the last dozen steps and from what the other nodes did, it is suspect. The next reading
settles it: if the series stayed, the flag is withdrawn, and if it came back, it was a spike.
`_jumps.py` weighs a single jump; this file keeps track of which are waiting.
"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate import api
from sensorgate.api import Bools, Cells, Ints, Outlier, Status, Verdict, Window, option
from sensorgate_plugins.outliers._jumps import (
    RECENT,
    STANDS_OUT,
    Jump,
    Jumps,
    change,
    liveliness,
    unwrapped,
)
from sensorgate_plugins.outliers._peers import peers_in
from sensorgate_plugins.outliers._readings import (
    LONGEST_REVISION,
    Series,
    among,
    each,
    earlier,
    some,
)

COOLING = 0.97  # what is left of a raised limit after a slot
WARM_UP = 64  # slots


class Spike(Outlier):
    """Doubts a sudden jump, and replaces it if the series comes straight back.

    A jump that lasts, or that other nodes share, is no spike. Only a jump far beyond anything in a
    long, smooth history is replaced at once, and is restored if it proves a step. A quantity that
    can spike, such as power or wind, is never replaced. Nor is an angle, or a series that rests and
    bursts, counts up or reports on change.
    """

    class Options(api.Options, frozen=True):
        replace_live: Annotated[
            bool, option("Replace a wild jump without waiting for the next reading")
        ] = True

    options: Options
    memory: Jumps

    def start(self) -> None:
        self.memory = Jumps()

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        cells = among(fresh, peers_in(window.columns).measures)
        stirred = self._may_matter(window, cells)
        if some(stirred):
            cells = cells[stirred]
            before = earlier(window, cells)
            odd = self._are_awaited(window, cells, before) | self._are_jumps(window, cells, before)
            for row, column, last in each(cells[odd], before[odd]):
                yield from self._examine(window, row, column, last)
        self.memory.raised *= COOLING
        if len(studied := self.memory.study_due(window)):
            young = window.slot - window.columns.born[studied] <= WARM_UP
            yield from self._look_back(window, studied[young])

    def _may_matter(self, window: Window, cells: Cells) -> Bools:
        """Rules out most readings at little cost: those close to a sound one just before."""
        columns = cells.columns
        above = cells.rows - 1
        step = window.values[cells.rows, columns] - window.values[above, columns]
        stirred: Bools = np.abs(step) > self.memory.limit[columns]
        stirred |= window.status[above, columns] != Status.MEASURED
        stirred |= self.memory.awaited[columns]
        return stirred

    def _are_jumps(self, window: Window, cells: Cells, before: Ints) -> Bools:
        columns = cells.columns
        step = window.values[cells.rows, columns] - window.values[before, columns]
        least = np.maximum(self.memory.limit[columns], self.memory.raised[columns])
        jumps: Bools = np.abs(change(window, columns, step)) > least
        return jumps & (before >= 0)

    def _are_awaited(self, window: Window, cells: Cells, before: Ints) -> Bools:
        """Which readings settle a jump. The window is asked too, since memory can be stale."""
        memory = self.memory
        columns = cells.columns
        doubted = window.status[before, columns] == Status.SUSPECT
        replaced = window.status[cells.rows - 1, columns] == Status.REPLACED
        flagged = columns[doubted | replaced]
        forgotten = np.isnan(memory.limit[flagged]) & (memory.study_after[flagged] <= window.slot)
        if some(forgotten):
            memory.study(window, np.unique(flagged[forgotten]))
        awaited: Bools = memory.awaited[columns] | replaced
        if some(doubted):
            last = Cells(before[doubted], columns[doubted])
            awaited[doubted] |= self._are_jumps(window, last, earlier(window, last))
        return awaited & (before >= 0)

    def _examine(self, window: Window, row: int, column: int, last_row: int) -> Iterator[Verdict]:
        """Settle the reading before this one, then judge this one."""
        memory = self.memory
        reach = LONGEST_REVISION if window.columns.on_change[column] else 5 * RECENT
        series = Series.of(window, column, len(window) - last_row + reach, raw=True)
        series = unwrapped(window, series)
        last, at = series.rows.searchsorted([last_row, row]).tolist()
        memory.awaited[column] &= at + 1 < len(series.rows)
        limit = memory.limit[column]
        value = series.values[at]
        bases = [series.values[last]]
        if last < at - 1 and abs(value - bases[0]) > limit:
            yield series.clear(slice(last + 1, at))  # what was replaced at once has not come back
            bases.append(series.values[at - 1])
        if len(older := (series.status[:last] != Status.REPLACED).nonzero()[0]):
            bases.append(series.values[older[-1]])
            if series.status[last] == Status.SUSPECT:
                yield Jump(window, memory, series, int(older[-1]), last).settle(at)
        if min(abs(value - base) for base in bases) > limit:
            yield from self._judge(Jump(window, memory, series, last, at))

    def _judge(self, jump: Jump) -> Iterator[Verdict]:
        series = jump.series
        column = series.column
        if jump.at + 1 < len(series.rows):  # it came late, so the next one is known
            yield jump.settle(jump.at + 1)
        elif jump.is_odd():
            self.memory.awaited[column] = True
            alone = jump.before == jump.at - 1 and series.status[jump.before] == Status.MEASURED
            if self.options.replace_live and alone and jump.is_wrong(live=True):
                yield series.verdict(jump.at, Status.REPLACED, "spike")
            else:
                yield series.caution(jump.at, Status.SUSPECT, "jump")
        elif (lively := liveliness(series, jump.at)) > self.memory.limit[column]:
            self.memory.raised[column] = lively
            # What passed for a lone spike was the start of noise, which keeps its values.
            onset = np.abs(series.values - series.values[jump.before]) < 2 * lively
            onset &= series.status == Status.REPLACED
            onset[: max(0, jump.at - RECENT)] = False
            yield series.caution(onset, Status.SUSPECT, "noise")

    def _look_back(self, window: Window, columns: Ints) -> Iterator[Verdict]:
        """Find the plain spikes that came before there was anything to measure them against."""
        columns = columns[~self.memory.bursts[columns]]
        least = STANDS_OUT * self.memory.limit[columns]
        wild = (np.abs(np.diff(window.values[-WARM_UP:, columns], axis=0)) > least).any(axis=0)
        for column, size in zip(columns[wild].tolist(), least[wild].tolist(), strict=True):
            series = unwrapped(window, Series.of(window, column, WARM_UP))
            large = np.abs(np.diff(series.values)) > size
            spikes = large[:-1] & large[1:] & (series.status[1:-1] == Status.MEASURED)
            for before in spikes.nonzero()[0].tolist():
                yield Jump(window, self.memory, series, before, before + 1).settle(before + 2)
