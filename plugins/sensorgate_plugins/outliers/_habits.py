"""How each series usually behaves: the scale of every statistical test.

A series is measured over its unflagged readings in the window, often while it is young and
rarely later, a few series at a time. Measures of liveliness fall only slowly, so that a calm
night does not make the next day look odd.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Floats, Ints, Status, Window, per_series
from sensorgate_plugins.outliers._memory import Lasting
from sensorgate_plugins.outliers._peers import peers_in
from sensorgate_plugins.outliers._readings import DAY, Ordered, age, packed, pick, some, tally, turn

HISTORY = 1500  # the most slots that any measure reads
FEWEST_READINGS = 12
FEWEST_SHARE = 0.05  # of the slots: fewer readings do not overrule what is known
SETTLED = 200  # slots after which a few bad readings no longer sway a measure
HALF_LIFE = 3 * DAY
SHORTEST_PAUSE = 4  # slots between two studies of a series
LONGEST_PAUSE = 600
BATCH = 24  # series with a full history that are measured at once; it bounds temporary arrays

LARGE = 0.98  # the quantile that is a large step
GLITCH = 20  # times the median move
GLITCHY = 0.35  # of such steps come straight back, where they are glitches
RISES_FOR_A_FALL = 50  # in a series that only counts up
NEAR_ZERO = 1 / 50  # of the highest reading
FLAT = 1 / 500  # of the highest reading: how little a resting series moves
STILL_RESTS = 0.7  # of `rested`: about a day and a half after it last did
SPARSE = 1 / 20  # of the highest reading: a spread that shows only the rests
FINE = 1 / 100  # of the level: the steps of a finely graded series
ERRATIC = 0.4  # of its spread: the large step of a series that is no smooth one
STEADY = 1 / 20  # of its level: a smaller spread is a steady sensor's jitter
UNTRIED = 3 * DAY
NOTHING: Ints = np.empty(0, np.int64)


class Measures(NamedTuple):
    """What the window shows now. `Habits` also remembers what it showed before."""

    readings: Ints
    mean_step: Floats
    large_step: Floats
    top_step: Floats
    grain: Floats
    spread: Floats
    lowest: Floats
    highest: Floats
    counts: Bools
    at_rest: Bools


# The detectors keep the same schedule, so in each slot the first to ask measures for them all.
_measured: WeakKeyDictionary[Window, dict[bytes, Measures]] = WeakKeyDictionary()


class Habits(Lasting):
    mean_step: Floats = per_series(np.nan)
    large_step: Floats = per_series(np.nan)
    """What one step in fifty exceeds."""
    top_step: Floats = per_series(np.nan)
    """The third largest, so that the two steps of one spike do not count."""
    grain: Floats = per_series(np.nan)
    """The smallest step that the sensor makes, often much coarser than its decimal places."""
    spread: Floats = per_series(np.nan)
    """Half the width of the middle two thirds of the readings."""
    lowest: Floats = per_series(np.nan)
    highest: Floats = per_series(np.nan)
    counts: Bools = per_series(False)
    """It only goes up."""
    rests: Bools = per_series(False)
    """It counts, or lately lay at zero for much of the time."""
    bursts: Bools = per_series(False)
    """It rests, or is known as a load."""
    sparse: Bools = per_series(False)
    """It rests, and moves too seldom for its usual movement to be known."""
    unruly: Bools = per_series(False)
    """It may do almost anything, and no other node can say otherwise."""
    rested: NDArray[np.float32] = per_series(np.float32(0))
    """1 when it last rested, and fading."""
    studied_at: Ints = per_series(0)
    study_after: Ints = per_series(0)
    _checked = False

    def study_due(self, window: Window) -> Ints:
        """Study the series whose turn it is, and return them."""
        if window.slot % SHORTEST_PAUSE:
            return NOTHING
        measures = peers_in(window.columns).measures
        study_after = self.study_after[: len(measures)]
        if not self._checked:  # stored memory may be from before the clock was set back
            self._checked = True
            study_after[study_after > window.slot + LONGEST_PAUSE] = window.slot
        columns = ((study_after <= window.slot) & measures).nonzero()[0]
        if not len(columns):
            return NOTHING
        most = max(BATCH, len(measures) // 50) * _shortness(window)
        columns = columns[study_after[columns].argsort(kind="stable")[:most]]
        self.study(window, columns)
        return columns

    def next_study(self, window: Window) -> int:
        """The first slot in which `study_due` will have work."""
        measures = peers_in(window.columns).measures
        waits = self.study_after[measures.nonzero()[0]].tolist()
        due: int = min(waits, default=window.slot + LONGEST_PAUSE)
        return due + -due % SHORTEST_PAUSE

    def study(self, window: Window, columns: Ints) -> None:
        """Measure these series now. One with too few readings keeps what was known."""
        ages = np.abs(window.slot - window.columns.born[columns])
        pause = np.minimum(np.maximum(ages // 2, SHORTEST_PAUSE), LONGEST_PAUSE)
        self.study_after[columns] = window.slot + pause
        if len(window) < FEWEST_READINGS:
            return
        measured = _measured.setdefault(window, {})
        size = BATCH * _shortness(window)
        for first in range(0, len(columns), size):
            batch = columns[first : first + size]
            if (key := batch.tobytes()) not in measured:
                measured[key] = _measure(window, batch)
            now = measured[key]
            slots = np.minimum(ages[first : first + size], min(len(window), HISTORY))
            needed = FEWEST_SHARE * slots * ~np.isnan(self.spread[batch])
            enough = now.readings >= np.maximum(FEWEST_READINGS, needed)
            if some(enough) == len(batch):
                self._remember(window, batch, now)
            elif some(enough):
                now = Measures._make(figures[enough] for figures in now)
                self._remember(window, batch[enough], now)

    def _remember(self, window: Window, columns: Ints, now: Measures) -> None:
        kept = fading(window, self.studied_at[columns], columns)
        self.studied_at[columns] = window.slot
        self.mean_step[columns] = now.mean_step
        self.grain[columns] = now.grain
        self.counts[columns] = now.counts
        self.lowest[columns] = now.lowest
        self.highest[columns] = now.highest
        self.large_step[columns] = np.fmax(now.large_step, kept * self.large_step[columns])
        self.top_step[columns] = np.fmax(now.top_step, kept * self.top_step[columns])
        self.spread[columns] = np.fmax(now.spread, kept * self.spread[columns])
        self.rested[columns] = np.maximum(now.at_rest, kept * self.rested[columns])
        rests = now.counts | (self.rested[columns] > STILL_RESTS)
        self.rests[columns] = rests
        self.bursts[columns] = rests | peers_in(window.columns).load[columns]
        seldom = (now.spread <= SPARSE * now.highest) | (now.spread <= 5 * now.grain)
        self.sparse[columns] = rests & (now.counts | seldom)
        self.unruly[columns] = self._are_unruly(window, columns)

    def _are_unruly(self, window: Window, columns: Ints) -> Bools:
        """A lone series that can spike, or that nobody knows and behaves as power or wind does."""
        peers = peers_in(window.columns)
        stranger = ~peers.smooth[columns] & (peers.company[columns] == 0)
        if not some(stranger):
            return peers.capricious[columns]
        spread = self.spread[columns]
        level = np.maximum(self.highest[columns], -self.lowest[columns])
        erratic = (self.large_step[columns] > ERRATIC * spread) & (spread > STEADY * level)
        erratic |= self.rests[columns] | (self.top_step[columns] > level / 2)
        # What lies about zero on its first days may be sunlight that has yet to see the sun.
        young = age(window, columns) < UNTRIED
        erratic |= young & (self.lowest[columns] <= STEADY * self.highest[columns])
        unruly: Bools = peers.capricious[columns] | (stranger & erratic)
        return unruly


def fading(window: Window, measured_at: Ints, columns: Ints | int) -> Floats:
    """The share of an earlier measure that still stands."""
    settled = measured_at - window.columns.born[columns] >= SETTLED
    share: Floats = settled * 0.5 ** (np.abs(window.slot - measured_at) * window.period / HALF_LIFE)
    return share


def _shortness(window: Window) -> int:
    """How many histories of this window's length cost as much as a full one."""
    return HISTORY // min(len(window), HISTORY)


def _measure(window: Window, columns: Ints) -> Measures:
    # Not with `take`, which would first copy the whole window.
    sound = window.status[-HISTORY:, columns].T == Status.MEASURED
    values = packed(window.values[-HISTORY:, columns].T, sound)
    readings = tally(sound)
    steps = (values[:, 1:] - values[:, :-1]).astype(np.float32)
    angles = peers_in(window.columns).angle[columns]
    if some(angles):
        steps[angles] = turn(steps[angles])
    rises = tally(steps > 0)
    falls = tally(steps < 0)
    moves = rises + falls
    count = np.maximum(readings - 1, 1)
    sizes = np.abs(steps)
    sizes.sort()  # the zeros, then the moves, then NaN

    smallest = pick(sizes, np.minimum(count - moves + moves // 20, count - 1))
    grain = np.maximum(np.where(moves >= 3, smallest, 0), window.resolution[columns])
    top = pick(sizes, np.maximum(count - 3, 0))
    large = pick(sizes, (LARGE * (count - 1) + 0.5).astype(np.int64))
    large = np.maximum(np.minimum(large, top), grain)
    median_move = np.fmax(pick(sizes, count - 1 - moves // 2), grain)
    large = _without_glitches(steps, large, median_move)
    mean = np.fmax(np.minimum(sizes, large[:, None].astype(np.float32)), 0).sum(axis=1) / count

    lowest, low, third, high, highest = Ordered(values).quantiles(0, 0.16, 0.33, 0.84, 0.995)
    # An inverter or a pyranometer rests a little below zero.
    near_zero = np.maximum(-lowest, third) <= NEAR_ZERO * highest
    flat_floor = np.minimum(low, third - lowest) <= FLAT * highest
    finely_graded = (grain / 4 < mean) & (mean < FINE * third)  # as a temperature, and no idle load
    is_flag = ((lowest == 0) | (lowest == 1)) & (third == 1) & (highest == 1)
    return Measures(
        readings=readings,
        mean_step=mean,
        large_step=large,
        top_step=top,
        grain=grain,
        spread=np.where(angles, 0, (high - low) / 2),
        lowest=lowest,
        highest=highest,
        counts=(lowest >= 0) & (rises > 0) & (falls <= rises // RISES_FOR_A_FALL) & ~angles,
        at_rest=(near_zero & flat_floor & ~finely_graded) | is_flag,
    )


def _without_glitches(steps: NDArray[np.float32], large: Floats, median_move: Floats) -> Floats:
    """Cap the large step where such steps come straight back, or a loose wire would be a habit."""
    cap = GLITCH * median_move
    wild = (large > cap).nonzero()[0]
    if not len(wild):
        return large
    up = steps[wild] > cap[wild, None]
    down = steps[wild] < -cap[wild, None]
    returns = (up[:, :-1] & down[:, 1:]) | (down[:, :-1] & up[:, 1:])
    glitchy = wild[returns.sum(axis=1) > GLITCHY * (up | down).sum(axis=1)]
    large[glitchy] = cap[glitchy]
    return large
