"""Weighs one jump: whether it is odd enough to doubt, and whether it is surely wrong."""

from functools import reduce
from itertools import pairwise

import numpy as np

from sensorgate.api import Bools, Floats, Ints, Status, Verdict, Window, per_series
from sensorgate_plugins.outliers._habits import FINE, HISTORY, SETTLED, Habits
from sensorgate_plugins.outliers._peers import livelier, peers_in
from sensorgate_plugins.outliers._readings import DAY, Series, age, some, turn

# A jump is at least all of these...
LARGE_STEPS = 1.3
MEAN_STEPS = 6
GRAINS = 4
# ...and large enough to matter, which is the lesser of these.
MATTERS_IN_SPREADS = 0.8
MATTERS_IN_LARGE_STEPS = 8

RECENT = 12  # readings that show how lively the series is just now
STANDS_OUT = 4  # times the recent steps, for a jump; times the large steps, for a replacement
SHARED = 1 / 3  # of a jump: a peer that moves so far has seen it too
PROMPT = 10  # slots within which a spike is over
RETURNS = 0.4  # of a jump: the most that is left of it after a spike
STRAIGHT_BACK = 0.25  # the same, after one that is replaced
SHORT_HISTORY = 20  # readings needed to replace in a revision
LONG_HISTORY = 200  # and to replace live
# A jump that dwarfs the whole history is at least all of these.
WILD_STEPS = 20
WILD_RANGES = 3
WILD_GRAINS = 50
WILD_SPREADS = 6
SMOOTH = 3  # mean steps in a spread: an unknown series with fewer only jitters about a level
KETTLE = 20  # times a base load: the most that one appliance adds
HABIT = 1 / 50  # of its readings: a series that spikes more often is meant to


class Jumps(Habits):
    limit: Floats = per_series(np.nan)
    """The least change that counts as a jump."""
    raised: Floats = per_series(0.0)
    """A passing, higher limit for a lively spell."""
    awaited: Bools = per_series(False)
    """The last reading jumped."""

    def study(self, window: Window, columns: Ints) -> None:
        super().study(window, columns)
        large = self.large_step[columns]
        matters = np.minimum(
            MATTERS_IN_SPREADS * self.spread[columns], MATTERS_IN_LARGE_STEPS * large
        )
        floors = [
            matters,
            LARGE_STEPS * large,
            MEAN_STEPS * self.mean_step[columns],
            GRAINS * self.grain[columns],
        ]
        self.limit[columns] = reduce(np.maximum, floors)


class Jump:
    """From the reading `before` to the reading `at` of a series."""

    def __init__(self, window: Window, memory: Jumps, series: Series, before: int, at: int) -> None:
        self.series = series
        self.before = before
        self.at = at
        self._window = window
        self._memory = memory
        self._peers = peers_in(window.columns)
        self._column = series.column
        self._size: float = series.values.item(at) - series.values.item(before)
        self._gap: int = series.rows.item(at) - series.rows.item(before)

    def settle(self, after: int) -> Verdict:
        """The last word on it, now that the reading after it is known."""
        series = self.series
        back = series.values[self.at] - series.values[after]
        left = abs(self._size - back)
        if not (left < RETURNS * max(abs(self._size), abs(back)) and self.is_odd()):
            return series.clear(self.at)
        prompt = series.rows[after] - series.rows[self.before] <= PROMPT
        if prompt and left < STRAIGHT_BACK * abs(self._size) and self.is_wrong(live=False):
            return series.verdict(self.at, Status.REPLACED, "spike")
        return series.caution(self.at, Status.SUSPECT, "spike")

    def is_odd(self) -> bool:
        """Whether it stands out from the recent steps, and from what the peers did meanwhile."""
        column = self._column
        size = abs(self._size)
        gap = 1 if self._window.columns.on_change[column] else self._gap
        wandering = max(1, gap / 4) ** 0.5  # a series goes further in a longer gap
        if not size > self._memory.limit[column] * wandering:
            return False
        if size < liveliness(self.series, self.before) or self._may_be_natural():
            return False
        return livelier(self._moves(self._peers.of(column)) / self._size) < SHARED

    def is_wrong(self, live: bool) -> bool:
        """Whether nothing real explains an odd jump."""
        memory = self._memory
        column = self._column
        size = abs(self._size)
        if not self._cannot_spike() or self._gap > PROMPT:
            return False
        if size < (WILD_STEPS if live else STANDS_OUT) * memory.large_step[column]:
            return False
        if live and size < WILD_SPREADS * memory.spread[column]:
            return False
        if some(self._moves(self._peers.of(column)) / self._size > SHARED):
            return False
        past = Series.of(self._window, column, HISTORY, end=self.series.rows[self.at], raw=True)
        kept = past.values[past.status != Status.REPLACED]
        if len(kept) < (LONG_HISTORY if live else SHORT_HISTORY):
            return False
        if _has_precedent(past.values, self._size):
            return False
        wild = max(
            WILD_STEPS * np.abs(np.diff(kept)).max(),
            WILD_RANGES * np.ptp(kept),
            WILD_GRAINS * memory.grain[column],
        )
        if size > wild:
            return True
        # An open door moves the humidity along with the temperature.
        siblings = self._peers.siblings(column)
        return not live and not some(np.abs(self._moves(siblings)) > memory.limit[siblings])

    def _may_be_natural(self) -> bool:
        """Whether this could be a gust, a cloud, or the start or the end of a burst."""
        memory = self._memory
        column = self._column
        size = abs(self._size)
        if memory.unruly[column] and not self._peers.angle[column]:
            known_range = memory.highest[column] - memory.lowest[column]
            seasoned = age(self._window, column) > max(DAY, SETTLED * self._window.period)
            return bool(memory.sparse[column] or not seasoned or size < WILD_RANGES * known_range)
        if not memory.bursts[column]:
            # An unknown, lone series that wobbles about a level may be a house's base load.
            level = self.series.values[self.before]
            wobbles = memory.mean_step[column] > FINE * level
            unknown = not self._peers.smooth[column] and not self._peers.company[column]
            return bool(
                unknown and wobbles and self._may_be_first_burst() and size < KETTLE * level
            )
        if self._size < 0 and memory.rests[column]:
            floor = min(memory.lowest[column], 0) - memory.limit[column]
            return bool(self.series.values[self.at] >= floor and not memory.counts[column])
        return bool(size < 1.2 * memory.top_step[column] or memory.sparse[column])

    def _cannot_spike(self) -> bool:
        memory = self._memory
        column = self._column
        columns = self._window.columns
        if columns.can_spike[column] or columns.on_change[column] or self._peers.angle[column]:
            return False
        if memory.bursts[column] or memory.unruly[column]:
            return False
        return bool(self._peers.smooth[column]) or not self._may_be_first_burst()

    def _may_be_first_burst(self) -> bool:
        """Whether the series may only have idled so far, like a plug before the first cup."""
        memory = self._memory
        jitter = max(memory.mean_step[self._column], memory.grain[self._column])
        idled = memory.spread[self._column] < SMOOTH * jitter
        return bool(idled and self._size > abs(self.series.values[self.before]) / 2)

    def _moves(self, columns: Ints) -> Floats:
        """How far these moved meanwhile; from the slot before, if they missed the start."""
        values = self._window.values
        since = self.series.rows.item(self.before)
        start = values[since][columns]
        if since:
            np.copyto(start, values[since - 1][columns], where=np.isnan(start))
        moves: Floats = values[self.series.rows.item(self.at)][columns] - start
        if not self._peers.any_angle:
            return moves
        return np.where(self._peers.angle[columns], turn(moves), moves)


def unwrapped(window: Window, series: Series) -> Series:
    """An angle's readings without the leap at north."""
    is_angle = peers_in(window.columns).angle[series.column]
    return series._replace(values=np.unwrap(series.values, period=360)) if is_angle else series


def liveliness(series: Series, at: int) -> float:
    """The jump that would stand out from the steps up to this reading."""
    values = series.values[max(0, at - RECENT) : at + 1].tolist()
    steps: list[float] = sorted([abs(after - before) for before, after in pairwise(values)])
    if not steps:
        return np.nan
    last = len(steps) - 1
    # Two spikes in a dozen readings make a third of the steps large, but leave the median small.
    return STANDS_OUT * min(steps[round(0.7 * last)], 5 * steps[round(last / 2)])


def _has_precedent(values: Floats, jump: float) -> bool:
    """Whether the series has gone this way before: to stay, or often, or only in upward bursts."""
    steps = np.diff(values) / jump
    lasting = 0
    same = 0
    opposite = 0
    returned = -1
    for at in (np.abs(steps) > SHARED).nonzero()[0][-100:].tolist():
        if at == returned:
            continue
        if at + 1 < len(steps) and abs(steps[at] + steps[at + 1]) < abs(steps[at]) / 3:
            same += steps[at] > 0
            opposite += steps[at] < 0
            returned = at + 1
        else:
            lasting += steps[at] > 0
    bursts = jump > abs(values[-1]) and same >= 3 and not opposite
    return bool(lasting >= 2 or same > max(3, HABIT * len(steps)) or bursts)
