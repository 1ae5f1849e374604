"""Lone readings far from those on either side.

A reading that leaves the one before it by more than the series' limit is a jump. If it also stands
out from the last dozen steps and from what the other nodes did, it is suspect. The next reading
settles it: if the series stayed, the flag is withdrawn, and if it came back, it was a spike.
`_jumps.py` weighs a single jump; this file keeps track of which are waiting.
"""

from bisect import bisect_left
from collections.abc import Iterator
from math import isnan
from typing import Annotated

import numpy as np

from sensorgate import api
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
    option,
)
from sensorgate_plugins.outliers._jumps import (
    RECENT,
    STANDS_OUT,
    Jump,
    Jumps,
    liveliness,
    unwrapped,
)
from sensorgate_plugins.outliers._peers import peers_in
from sensorgate_plugins.outliers._readings import (
    LONGEST_REVISION,
    Series,
    earlier,
    steps_of,
    turn,
)
from sensorgate_plugins.outliers._resting import Missed, Resting

COOLING = 0.97  # what is left of a raised limit after a slot
WARM_UP = 64  # slots
Reading = tuple[int, int, int]
"""Its row and column, and the row of the reading before it."""


class Spike(Resting):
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
        self._calm_at: Floats = np.empty(0)
        """By series: its last reading, unless that may be a jump. Only the window is believed
        after a restart, so this is not stored."""

    def applies_to(self, columns: Columns) -> bool:
        return bool(peers_in(columns).measures.any())

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        cells = Fresh.of(window, fresh)
        self.wake(window, cells)
        if stirred := self._stirred(window, cells):
            self._recall(window, stirred)
            for row, column, before in [each for each in stirred if self._matters(window, *each)]:
                yield from self._examine(window, row, column, before)
        self.memory.raised *= COOLING
        if len(studied := self.memory.study_due(window)):
            young = window.slot - window.columns.born[studied] <= WARM_UP
            yield from self._look_back(window, studied[young])

    def _ordinary(self, window: Window) -> Ordinary:
        step = self.memory.limit[: len(self._calm_at)].copy()
        step[np.isnan(self._calm_at)] = np.nan
        step[~peers_in(window.columns).measures] = np.inf
        return Ordinary(self.memory.next_study(window), step=step)

    def _catch_up(self, missed: list[Missed], after: int, through: int) -> None:
        self.memory.raised *= COOLING ** (through - after)
        for column, values, _ in missed:
            if column < len(self._calm_at):  # it is empty after a restart
                self._calm_at[column] = values[-1]

    def _stirred(self, window: Window, fresh: Fresh) -> list[Reading]:
        """Rules out most readings at little cost: those close to a calm one before them."""
        memory = self.memory
        measures = peers_in(window.columns).measures
        if len(self._calm_at) != len(measures):
            kept = self._calm_at[: len(measures)]
            self._calm_at = np.append(kept, np.full(len(measures) - len(kept), np.nan))
        columns = fresh.columns
        late = columns[fresh.rows < len(window) - 1] if fresh.late else None
        if late is not None:
            self._calm_at[late] = np.nan
        calm = np.abs(fresh.values - self._calm_at[columns]) <= memory.limit[columns]
        self._calm_at[columns] = fresh.values
        if late is not None:
            self._calm_at[late] = np.nan
        found = []
        for at in (measures[columns] > calm).nonzero()[0].tolist():
            row = fresh.rows.item(at)
            column = columns.item(at)
            if isnan(memory.limit.item(column)) and memory.study_after.item(column) > window.slot:
                continue  # too little is known of it yet
            if (before := earlier(window, row, column)) >= 0:
                found.append((row, column, before))
        return sorted(found)

    def _recall(self, window: Window, readings: list[Reading]) -> None:
        """If memory was lost, a series with a flag to settle is studied at once."""
        memory = self.memory
        forgotten = {
            column
            for row, column, before in readings
            if isnan(memory.limit.item(column))
            and memory.study_after.item(column) <= window.slot
            and (
                window.status.item(before, column) == Status.SUSPECT
                or window.status.item(row - 1, column) == Status.REPLACED
            )
        }
        if forgotten:
            memory.study(window, np.array(sorted(forgotten)))

    def _matters(self, window: Window, row: int, column: int, before: int) -> bool:
        """Whether a reading jumps or settles a jump. The window is asked, lest memory be stale."""
        memory = self.memory
        limit = memory.limit.item(column)
        least = max(limit, memory.raised.item(column))
        step = _step(window, before, row, column)
        if step > limit:
            self._calm_at[column] = np.nan
        if step > least or memory.awaited[column]:
            return True
        if window.status.item(row - 1, column) == Status.REPLACED:
            return True
        if window.status.item(before, column) != Status.SUSPECT:
            return False
        older = earlier(window, before, column)
        return older >= 0 and _step(window, older, before, column) > least

    def _examine(self, window: Window, row: int, column: int, last_row: int) -> Iterator[Verdict]:
        """Settle the reading before this one, then judge this one."""
        memory = self.memory
        reach = LONGEST_REVISION if window.columns.on_change[column] else 5 * RECENT
        series = Series.of(window, column, len(window) - last_row + reach, raw=True)
        series = unwrapped(window, series)
        rows = series.rows.tolist()
        last = bisect_left(rows, last_row)
        at = bisect_left(rows, row)
        if at + 1 == len(rows):
            memory.awaited[column] = False
        limit = memory.limit.item(column)
        value = series.values.item(at)
        bases = [series.values.item(last)]
        if last < at - 1 and abs(value - bases[0]) > limit:
            yield series.clear(slice(last + 1, at))  # what was replaced at once has not come back
            bases.append(series.values.item(at - 1))
        older = last - 1
        while older >= 0 and series.status.item(older) == Status.REPLACED:
            older -= 1
        if older >= 0:
            bases.append(series.values.item(older))
            if series.status.item(last) == Status.SUSPECT:
                yield Jump(window, memory, series, older, last).settle(at)
        if min(abs(value - base) for base in bases) > limit:
            yield from self._judge(Jump(window, memory, series, last, at))

    def _judge(self, jump: Jump) -> Iterator[Verdict]:
        series = jump.series
        column = series.column
        if jump.at + 1 < len(series.rows):  # it came late, so the next one is known
            yield jump.settle(jump.at + 1)
        elif jump.is_odd():
            self.memory.awaited[column] = True
            self._calm_at[column] = np.nan
            alone = jump.before == jump.at - 1 and series.status[jump.before] == Status.MEASURED
            if self.options.replace_live and alone and jump.is_wrong(live=True):
                yield series.verdict(jump.at, Status.REPLACED, "spike")
            else:
                yield series.caution(jump.at, Status.SUSPECT, "jump")
        elif (lively := liveliness(series, jump.at)) > self.memory.limit[column]:
            self.memory.raised[column] = lively
            if Status.REPLACED not in series.status.tobytes():
                return
            # What passed for a lone spike was the start of noise, which keeps its values.
            onset = np.abs(series.values - series.values[jump.before]) < 2 * lively
            onset &= series.status == Status.REPLACED
            onset[: max(0, jump.at - RECENT)] = False
            yield series.caution(onset, Status.SUSPECT, "noise")

    def _look_back(self, window: Window, columns: Ints) -> Iterator[Verdict]:
        """Find the plain spikes that came before there was anything to measure them against."""
        columns = columns[~self.memory.bursts[columns]]
        if not len(columns):
            return
        least = STANDS_OUT * self.memory.limit[columns]
        wild = (np.abs(steps_of(window.values[-WARM_UP:, columns])) > least).any(axis=0)
        for column, size in zip(columns[wild].tolist(), least[wild].tolist(), strict=True):
            series = unwrapped(window, Series.of(window, column, WARM_UP))
            large = np.abs(steps_of(series.values)) > size
            spikes = large[:-1] & large[1:] & (series.status[1:-1] == Status.MEASURED)
            for before in spikes.nonzero()[0].tolist():
                yield Jump(window, self.memory, series, before, before + 1).settle(before + 2)


def _step(window: Window, earlier_row: int, row: int, column: int) -> float:
    """The size of the change between two readings."""
    step: float = window.values.item(row, column) - window.values.item(earlier_row, column)
    return abs(turn(step) if peers_in(window.columns).angle[column] else step)
