"""How each series usually behaves, measured from the window a few series at a time."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Floats, Ints, Memory, Status, Window
from sensorgate_plugins.outliers._peers import peers_in
from sensorgate_plugins.outliers._readings import packed, pick, quantiles, turn

HABITS: dict[str, Any] = {
    "mean_step": np.nan,
    "large_step": np.nan,  # what one step in fifty exceeds
    "top_step": np.nan,  # the third largest
    "grain": np.nan,  # the smallest step that the sensor makes, often much coarser than its decimal places
    "spread": np.nan,  # half the width of the middle two thirds of the readings
    "lowest": np.nan,
    "highest": np.nan,
    "counts": False,  # it only goes up
    "rests": False,  # it counts, or lately lay at zero for much of the time
    "bursts": False,  # it rests, or is named as a load
    "sparse": False,  # it rests, and moves too seldom for its usual movement to be known
    "rested": 0.0,  # 1 when it last did, and fading
    "studied_at": 0,
    "study_after": 0,
}
"""The arrays that `study` fills, to be declared in a plugin's memory."""

DAY = 86400
HISTORY = 1500  # the most slots that any measure reads
FEWEST_READINGS = 12
SETTLED = 200  # slots after which a few bad readings no longer sway a measure
HALF_LIFE = 3 * DAY
GLITCH = 20  # times the median move
BATCH = (
    24  # series with a full history that are measured at once, which bounds the temporary arrays
)
SHORTEST_PAUSE, LONGEST_PAUSE = 4, 600  # slots between two studies of a series


class Measures(NamedTuple):
    """What the window shows now; `HABITS` also remembers what it showed before."""

    readings: Ints
    mean_step: Floats
    large_step: Floats
    top_step: Floats
    grain: Floats
    spread: Floats
    lowest: Floats
    highest: Floats
    counts: Bools
    at_zero: Bools
    is_flag: Bools


# The detectors keep the same schedule, so in each slot the first one to ask measures for them all
_measured: WeakKeyDictionary[Window, dict[bytes, Measures]] = WeakKeyDictionary()


def due(window: Window, memory: Memory) -> Ints:
    """The series to study in this slot: young ones often, old ones rarely, and only so many at once."""
    width = len(window.columns)
    if window.slot % SHORTEST_PAUSE:
        return np.empty(0, np.int64)
    waiting = (memory.study_after <= window.slot) | (
        memory.study_after > window.slot + LONGEST_PAUSE
    )
    columns = (waiting[:width] & peers_in(window.columns).measures).nonzero()[0]
    most = max(BATCH, width // 50) * (HISTORY // min(len(window), HISTORY))
    return columns[memory.study_after[columns].argsort(kind="stable")[:most]]


def study(window: Window, memory: Memory, columns: Ints) -> None:
    """Measure these series now, from their unflagged readings. One with too few keeps what was known."""
    age = np.abs(window.slot - window.columns.born[columns])
    memory.study_after[columns] = window.slot + np.clip(age // 2, SHORTEST_PAUSE, LONGEST_PAUSE)
    if len(window) < FEWEST_READINGS:
        return
    measured, size = (
        _measured.setdefault(window, {}),
        BATCH * (HISTORY // min(len(window), HISTORY)),
    )
    for first in range(0, len(columns), size):
        batch = columns[first : first + size]
        if (key := batch.tobytes()) not in measured:
            measured[key] = _measure(window, batch)
        slots = age[first : first + size].clip(max=min(len(window), HISTORY))
        enough = measured[key].readings >= np.maximum(
            FEWEST_READINGS, ~np.isnan(memory.spread[batch]) * slots // 20
        )
        _remember(
            window, memory, batch[enough], Measures(*(figures[enough] for figures in measured[key]))
        )


def fading(window: Window, measured_at: Ints, columns: Ints | int) -> Floats:
    """The share of an earlier measure that still stands, so that a calm night does not make the next day look odd."""
    settled = measured_at - window.columns.born[columns] >= SETTLED
    share: Floats = settled * 0.5 ** (np.abs(window.slot - measured_at) * window.period / HALF_LIFE)
    return share


def finely_graded(level: Floats, mean_step: Floats, grain: Floats) -> Bools:
    """Whether series keep moving by steps that are tiny for their level, as a temperature does and no idle load."""
    graded: Bools = (grain / 4 < mean_step) & (mean_step < level / 100)
    return graded


def _remember(window: Window, memory: Memory, columns: Ints, now: Measures) -> None:
    kept = fading(window, memory.studied_at[columns], columns)
    memory.studied_at[columns] = window.slot
    memory.mean_step[columns], memory.grain[columns], memory.counts[columns] = (
        now.mean_step,
        now.grain,
        now.counts,
    )
    memory.lowest[columns], memory.highest[columns] = now.lowest, now.highest
    memory.large_step[columns] = np.fmax(now.large_step, kept * memory.large_step[columns])
    memory.top_step[columns] = np.fmax(now.top_step, kept * memory.top_step[columns])
    memory.spread[columns] = np.fmax(now.spread, kept * memory.spread[columns])
    memory.rested[columns] = np.maximum(now.at_zero | now.is_flag, kept * memory.rested[columns])
    memory.rests[columns] = rests = now.counts | (memory.rested[columns] > 0.7)
    memory.bursts[columns] = rests | peers_in(window.columns).load[columns]
    seldom = (now.spread <= now.highest / 20) | (now.spread <= 5 * now.grain)
    memory.sparse[columns] = rests & (now.counts | seldom)


def _measure(window: Window, columns: Ints) -> Measures:
    sound = window.status[-HISTORY:].take(columns, axis=1).T == Status.MEASURED
    values, readings = (
        packed(window.values[-HISTORY:].take(columns, axis=1).T, sound),
        sound.sum(axis=1),
    )
    steps = np.diff(values, axis=1).astype(np.float32)
    if (angles := peers_in(window.columns).angle[columns]).any():
        steps[angles] = turn(steps[angles])
    rises, falls, count = (
        (steps > 0).sum(axis=1),
        (steps < 0).sum(axis=1),
        np.maximum(readings - 1, 1),
    )
    sizes, moves = np.sort(np.abs(steps), axis=1), rises + falls
    smallest = np.where(
        moves >= 3, pick(sizes, np.minimum(count - moves + moves // 20, count - 1)), 0
    )
    grain = np.maximum(smallest, window.resolution[columns])
    top = pick(sizes, np.maximum(count - 3, 0))  # the two steps of one spike do not count
    large = np.maximum(
        np.minimum(pick(sizes, (0.98 * (count - 1) + 0.5).astype(np.int64)), top), grain
    )
    large = _without_glitches(steps, large, np.fmax(pick(sizes, count - 1 - moves // 2), grain))
    lowest, low, third, high, highest = quantiles(values, 0, 0.16, 0.33, 0.84, 0.995)
    mean = np.fmax(np.minimum(sizes, large[:, None].astype(np.float32)), 0).sum(axis=1) / count
    flat_floor = (low <= highest / 500) | (third - lowest <= highest / 500)
    return Measures(
        readings=readings,
        mean_step=mean,
        large_step=large,
        top_step=top,
        grain=grain,
        spread=np.where(angles, 0, (high - low) / 2),
        lowest=lowest,
        highest=highest,
        counts=(lowest >= 0) & (rises > 0) & (falls <= rises // 50) & ~angles,
        at_zero=(lowest >= 0)
        & (third <= highest / 50)
        & flat_floor
        & ~finely_graded(third, mean, grain),
        is_flag=((lowest == 0) | (lowest == 1)) & (third == 1) & (highest == 1),
    )


def _without_glitches(steps: NDArray[np.float32], large: Floats, median_move: Floats) -> Floats:
    """Cap the large step where such steps mostly come straight back, or a loose wire would pass for a habit."""
    cap = GLITCH * median_move
    wild = (large > cap).nonzero()[0]
    up, down = steps[wild] > cap[wild, None], steps[wild] < -cap[wild, None]
    returns = (up[:, :-1] & down[:, 1:]) | (down[:, :-1] & up[:, 1:])
    glitchy = wild[returns.sum(axis=1) > 0.35 * (up | down).sum(axis=1)]
    large[glitchy] = cap[glitchy]
    return large
