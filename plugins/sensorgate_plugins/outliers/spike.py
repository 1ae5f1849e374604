"""Lone readings far from those on either side."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate import api
from sensorgate.api import (
    Bools,
    Cells,
    Floats,
    Ints,
    Memory,
    Outlier,
    Status,
    Verdict,
    Window,
    option,
)
from sensorgate_plugins.outliers._habits import HABITS, HISTORY, due, finely_graded, study
from sensorgate_plugins.outliers._peers import livelier, peers_in
from sensorgate_plugins.outliers._readings import (
    LONGEST_REVISION,
    Series,
    among,
    each,
    earlier,
    quantile,
    turn,
)

RECENT = 12  # readings that show how lively the series is just now
STANDS_OUT = 4  # times the recent steps, for a jump; times the large steps, for a replacement
SHARED = 1 / 3  # of a jump: a peer that moves so far has seen it too
PROMPT = 10  # slots within which a spike is over
RETURNS, STRAIGHT_BACK = (
    0.4,
    0.25,
)  # of a jump: the most that is left of it after a spike, and after a replaced one
WILD = 20  # times the large steps, for a replacement live
COOLING = 0.97  # what is left of a raised limit after a slot
WARM_UP = 64  # slots
SHORT_HISTORY, LONG_HISTORY = 20, 200  # readings needed to replace in a revision, and live


class Spike(Outlier):
    """Doubts a sudden jump, and replaces it if the series comes straight back.

    A jump that lasts, or that other nodes share, is no spike. Only a jump far beyond anything in a long, smooth history
    is replaced at once, and is restored if it proves a step. A series that rests and bursts, counts up or reports on
    change is never replaced, and nor is an angle.
    """

    class Options(api.Options, frozen=True):
        replace_live: Annotated[
            bool, option("Replace a wild jump without waiting for the next reading")
        ] = True

    options: Options

    def start(self) -> None:
        self.memory = Memory(
            limit=np.nan,  # the least change that counts as a jump
            raised=0.0,  # a passing, higher limit for a lively spell
            awaited=False,  # the last reading jumped
            **HABITS,
        )

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        cells = among(fresh, peers_in(window.columns).measures)
        before = earlier(window, cells)
        odd = self._are_awaited(window, cells, before) | self._are_jumps(window, cells, before)
        self.memory.raised *= COOLING
        if odd.any():
            for row, column, last in each(cells[odd], before[odd]):
                yield from self._examine(window, row, column, last)
        if len(columns := due(window, self.memory)):
            self._study(window, columns)
            yield from self._look_back(
                window, columns[window.slot - window.columns.born[columns] <= WARM_UP]
            )

    def _study(self, window: Window, columns: Ints) -> None:
        """A jump is beyond the series' usual steps, and large enough to matter against its spread."""
        memory = self.memory
        study(window, memory, columns)
        large, spread = memory.large_step[columns], memory.spread[columns]
        matters = np.minimum(0.8 * spread, 8 * large)
        floors = [1.3 * large, 6 * memory.mean_step[columns], 4 * memory.grain[columns]]
        memory.limit[columns] = np.max([matters, *floors], axis=0)

    def _look_back(self, window: Window, columns: Ints) -> Iterator[Verdict]:
        """Find the plain spikes that came before there was anything to measure them against."""
        columns = columns[~self.memory.bursts[columns]]
        least = STANDS_OUT * self.memory.limit[columns]
        wild = (np.abs(np.diff(window.values[-WARM_UP:, columns], axis=0)) > least).any(axis=0)
        for column, size in zip(columns[wild].tolist(), least[wild].tolist(), strict=True):
            series = _unwrapped(window, Series.of(window, column, WARM_UP))
            large = np.abs(np.diff(series.values)) > size
            for at in (
                (large[:-1] & large[1:] & (series.status[1:-1] == Status.MEASURED))
                .nonzero()[0]
                .tolist()
            ):
                yield self._settle(window, series, at, at + 1, at + 2)

    def _are_jumps(self, window: Window, cells: Cells, before: Ints) -> Bools:
        columns = cells.columns
        change = _change(
            window, columns, window.values[cells.rows, columns] - window.values[before, columns]
        )
        jumps: Bools = np.abs(change) > np.maximum(self.memory.limit, self.memory.raised)[columns]
        return jumps & (before >= 0)

    def _are_awaited(self, window: Window, cells: Cells, before: Ints) -> Bools:
        """Which readings settle a jump before them. The window is asked too, since memory can be stale or empty."""
        memory = self.memory
        awaited: Bools = memory.awaited[cells.columns]
        doubted = (window.status[before, cells.columns] == Status.SUSPECT).nonzero()[0]
        flagged = window.status[before + 1, cells.columns] == Status.REPLACED
        flagged[doubted] = True
        columns = cells.columns[flagged]
        if (
            forgotten := np.isnan(memory.limit[columns])
            & (memory.study_after[columns] <= window.slot)
        ).any():
            self._study(window, np.unique(columns[forgotten]))
        if len(doubted):
            last = Cells(before[doubted], cells.columns[doubted])
            awaited[doubted] |= self._are_jumps(window, last, earlier(window, last))
        awaited |= window.status[cells.rows - 1, cells.columns] == Status.REPLACED
        awaited &= before >= 0
        return awaited

    def _examine(self, window: Window, row: int, column: int, last_row: int) -> Iterator[Verdict]:
        """Settle the reading before this one, then judge this one."""
        reach = LONGEST_REVISION if window.columns.on_change[column] else 5 * RECENT
        series = _unwrapped(
            window, Series.of(window, column, len(window) - last_row + reach, raw=True)
        )
        last, at = series.rows.searchsorted([last_row, row]).tolist()
        self.memory.awaited[column] &= at + 1 < len(series.rows)
        limit, value = self.memory.limit[column], series.values[at]
        bases = [series.values[last]]
        if (
            last < at - 1 and abs(value - bases[0]) > limit
        ):  # what was replaced at once has not come back
            yield series.verdict(slice(last + 1, at), Status.MEASURED)
            bases.append(series.values[at - 1])
        if len(older := (series.status[:last] != Status.REPLACED).nonzero()[0]):
            bases.append(series.values[older[-1]])
            if series.status[last] == Status.SUSPECT:
                yield self._settle(window, series, int(older[-1]), last, at)
        if min(abs(value - base) for base in bases) > limit:
            yield from self._judge(window, series, last, at)

    def _judge(self, window: Window, series: Series, before: int, at: int) -> Iterator[Verdict]:
        """The reading `at` has jumped away from the one `before`."""
        if at + 1 < len(series.rows):  # it came late, so the next one is known
            yield self._settle(window, series, before, at, at + 1)
        elif self._is_odd(window, series, before, at):
            self.memory.awaited[series.column] = True
            alone = before == at - 1 and series.status[before] == Status.MEASURED
            if (
                self.options.replace_live
                and alone
                and self._is_wrong(window, series, before, at, live=True)
            ):
                yield series.verdict(at, Status.REPLACED, "spike")
            else:
                yield series.verdict(at, Status.SUSPECT, "jump")
        elif (lively := _liveliness(series, at)) > self.memory.limit[series.column]:
            self.memory.raised[series.column] = lively
            # What passed for a lone spike was the start of noise, which keeps its values
            onset = (series.status == Status.REPLACED) & (
                np.abs(series.values - series.values[before]) < 2 * lively
            )
            onset[: max(0, at - RECENT)] = False
            yield series.verdict(onset, Status.SUSPECT, "noise")

    def _settle(self, window: Window, series: Series, before: int, at: int, after: int) -> Verdict:
        """The last word on a jump, now that the reading after it is known."""
        out, back = (series.values[at] - series.values[[before, after]]).tolist()
        missed = abs(out - back)
        if not (
            missed < RETURNS * max(abs(out), abs(back)) and self._is_odd(window, series, before, at)
        ):
            return series.verdict(at, Status.MEASURED)
        straight_back = (
            missed < STRAIGHT_BACK * abs(out) and series.rows[after] - series.rows[before] <= PROMPT
        )
        wrong = straight_back and self._is_wrong(window, series, before, at, live=False)
        return series.verdict(at, Status.REPLACED if wrong else Status.SUSPECT, "spike")

    def _is_odd(self, window: Window, series: Series, before: int, at: int) -> bool:
        """Whether a jump stands out from the series' recent steps and from what its peers did meanwhile."""
        memory, column, jump = self.memory, series.column, series.values[at] - series.values[before]
        since, row = series.rows[before], series.rows[at]
        gap = 1 if window.columns.on_change[column] else row - since
        limit = (
            memory.limit[column] * max(1, gap / 4) ** 0.5
        )  # a series wanders further in a longer gap
        if not abs(jump) > limit or abs(jump) < _liveliness(series, before):
            return False
        if memory.bursts[column] and self._may_be_burst(column, jump, series.values[at]):
            return False
        return (
            livelier(_moves(window, peers_in(window.columns).of(column), since, row) / jump)
            < SHARED
        )

    def _may_be_burst(self, column: int, jump: float, value: float) -> bool:
        """For a series that bursts: whether this could be the start of one, or the end."""
        memory = self.memory
        usual = abs(jump) < 1.2 * memory.top_step[column]
        if jump < 0 and memory.rests[column]:
            return bool(value >= 0 and not memory.counts[column])
        return bool(usual or memory.sparse[column])

    def _is_wrong(self, window: Window, series: Series, before: int, at: int, live: bool) -> bool:
        """Whether nothing real explains an odd jump."""
        memory, column, peers = self.memory, series.column, peers_in(window.columns)
        jump, rows = series.values[at] - series.values[before], series.rows[[before, at]].tolist()
        least = (WILD if live else STANDS_OUT) * memory.large_step[column]
        if memory.bursts[column] or not peers.periodic_gauge[column] or abs(jump) < least:
            return False
        if (live and abs(jump) < 6 * memory.spread[column]) or rows[1] - rows[0] > PROMPT:
            return False
        if (_moves(window, peers.of(column), *rows) / jump > SHARED).any():
            return False
        past = Series.of(window, column, HISTORY, end=rows[1], raw=True)
        kept = past.values[past.status != Status.REPLACED]
        if len(kept) < (LONG_HISTORY if live else SHORT_HISTORY) or _has_precedent(
            past.values, jump
        ):
            return False
        if self._may_be_first_burst(column, kept, series.values[at]):
            return False
        if abs(jump) > max(
            WILD * np.abs(np.diff(kept)).max(), 3 * np.ptp(kept), 50 * memory.grain[column]
        ):
            return True
        siblings = peers.siblings(
            column
        )  # an open door moves the humidity along with the temperature
        return (
            not live
            and not (np.abs(_moves(window, siblings, *rows)) > memory.limit[siblings]).any()
        )

    def _may_be_first_burst(self, column: int, past: Floats, value: float) -> bool:
        """Whether the series may only have idled so far, like a kettle's plug before the first cup."""
        graded = finely_graded(past[-1], self.memory.mean_step[column], self.memory.grain[column])
        return bool(value > 5 * past[-1] and not graded and past.min() >= 0)


def _unwrapped(window: Window, series: Series) -> Series:
    is_angle = peers_in(window.columns).angle[series.column]
    return series._replace(values=np.unwrap(series.values, period=360)) if is_angle else series


def _liveliness(series: Series, at: int) -> float:
    """The jump that would stand out from the steps up to this reading."""
    values = series.values[max(0, at - RECENT) : at + 1]
    steps = np.abs(values[1:] - values[:-1])
    # Two spikes in a dozen readings make a third of the steps large, and still leave the median small
    return STANDS_OUT * min(quantile(steps, 0.7), 5 * quantile(steps, 0.5))


def _has_precedent(values: Floats, jump: float) -> bool:
    """Whether the series has gone this way before: for more than one reading, or often, or only in upward bursts."""
    steps = np.diff(values) / jump
    large = (np.abs(steps) > 1 / 3).nonzero()[0]
    lasting = same = opposite = 0
    returned = -1
    for at in large[-100:].tolist():
        if at == returned:
            continue
        if at + 1 < len(steps) and abs(steps[at] + steps[at + 1]) < abs(steps[at]) / 3:
            same, opposite, returned = same + (steps[at] > 0), opposite + (steps[at] < 0), at + 1
        else:
            lasting += steps[at] > 0
    bursts = jump > abs(values[-1]) and same >= 3 and not opposite
    return bool(lasting >= 2 or same > max(3, len(steps) / 50) or bursts)


def _moves(window: Window, columns: Ints, since: int, row: int) -> Floats:
    """How far these series moved between two rows, or from just before the first."""
    start = window.values[since][columns]
    if since:
        start = np.where(np.isnan(start), window.values[since - 1][columns], start)
    return _change(window, columns, window.values[row][columns] - start)


def _change(window: Window, columns: Ints, difference: Floats) -> Floats:
    peers = peers_in(window.columns)
    return (
        np.where(peers.angle[columns], turn(difference), difference)
        if peers.any_angle
        else difference
    )
