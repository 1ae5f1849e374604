"""Series far from the same field on the other nodes.

Every few slots each series' level is compared with the median of its field. A series is cast out
if it is far off and dead, as one that was broken from the start is. It is also cast out if it used
to read like its peers, and has crept very far from them, too slowly for the neighbours' lines to
notice. A freezer among rooms is neither.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from sensorgate.api import Bools, Floats, Ints, Status, Verdict, Window, per_series
from sensorgate_plugins.outliers._habits import FEWEST_READINGS, Habits
from sensorgate_plugins.outliers._peers import allowance, peers_in
from sensorgate_plugins.outliers._readings import LONGEST_REVISION, Series, bounded, medians, some

REASON = "far from peers"
EVERY = 16  # slots
FEWEST_PEERS = 2
# Distances, in widths of the peers' own disagreement.
NEAR = 2
ASTRAY = 4
FAR = 6
VERY_FAR = 8
LEAST_WIDTH = 1 / 20  # of the peers' level
FURTHER = 1.2  # times its furthest so far: the outcast is still on its way
PATIENCE = 100  # slots for which a sensor that has worked may stay far out
LONGEST_ACQUAINTANCE = 128  # surveys


class Outcasts(Habits):
    outcast: Bools = per_series(False)
    astray: Bools = per_series(False)
    """It was too far out, when last seen, to speak for its peers."""
    kinship: Floats = per_series(0.0)
    """Near 1 for a series that used to read and vary like its peers."""
    acquaintance: Floats = per_series(8.0)
    """The surveys that kinship is the mean of, starting with a few against."""
    home: Floats = per_series(np.nan)
    """Its level when it was last among them."""
    far_for: Ints = per_series(0)
    """Slots; for an outcast, since it was last further than before."""
    furthest: Floats = per_series(0.0)
    still_for: Ints = per_series(0)
    ever_moved: Bools = per_series(False)
    restless: Bools = per_series(False)
    """It once changed with most readings."""


class Standing(NamedTuple):
    """Where the series that have lately reported stand among their peers."""

    columns: Ints
    level: Floats
    moves: Bools
    centre: Floats
    """The peers' median level."""
    spread: Floats
    """Their median spread."""
    width: Floats
    """How far apart they may well be."""
    distance: Floats
    """From the centre, in widths; NaN with too few peers."""


def survey(window: Window, memory: Outcasts, settling: int) -> Iterator[Verdict]:
    """An outcast that lives, and goes no further for `settling` slots, is accepted."""
    now = _standing(window, memory)
    columns = now.columns
    was_out = memory.outcast[columns]
    _keep_track(memory, now)
    if not some(was_out | (now.distance > FAR)):
        return
    kin = memory.kinship[columns] > 0.5
    from_home = np.abs(now.level - memory.home[columns]) / now.width

    if some(was_out):
        settled = was_out & (memory.far_for[columns] > np.where(kin, settling, 2 * EVERY))
        much_nearer = now.distance < np.clip(memory.furthest[columns] / 4, FAR / 2, VERY_FAR)
        returned = now.moves & (much_nearer | (from_home < NEAR))
        returned |= ~memory.restless[columns] & (now.distance < FAR / 2)
        memory.kinship[columns[settled]] = 0
        memory.outcast[columns[settled | returned]] = False

    long_still = memory.restless[columns] & (memory.still_for[columns] > PATIENCE)
    dead = (long_still | ~memory.ever_moved[columns]) & (now.distance > FAR)
    crept = kin & (from_home > ASTRAY) & (memory.far_for[columns] > PATIENCE)
    crept &= ~memory.bursts[columns] & ~peers_in(window.columns).local[columns]
    new = columns[~was_out & (dead | crept) & ~_idle(window, now)]
    for column in new[: EVERY * allowance(window)].tolist():
        yield from _cast_out(window, memory, column)


def _standing(window: Window, memory: Outcasts) -> Standing:
    recent = window.values[-EVERY - 1 :]
    low = np.fmin.reduce(recent)
    high = np.fmax.reduce(recent)
    columns = (peers_in(window.columns).periodic_gauge & ~np.isnan(low)).nonzero()[0]
    level = bounded(medians(recent.T[columns]))
    moves = (high > low)[columns]
    flags = (window.status[-4:] == Status.SUSPECT).sum(axis=0)[columns]
    doubted = (flags >= 2) | (memory.outcast | memory.astray)[columns]
    witness = moves & ~doubted & ~memory.rests[columns] & (memory.spread[columns] != 0)
    witnesses = _Witnesses(window.columns.field_id[columns], witness)
    centre = witnesses.median(level)
    spread = witnesses.median(np.fmax(memory.spread[columns], 0))
    apart = np.abs(level - centre)
    widths = [
        1.5 * witnesses.median(apart),  # as a standard deviation
        LEAST_WIDTH * np.abs(centre),
        spread,
        window.resolution[columns],
    ]
    width = reduce(np.maximum, widths)
    return Standing(columns, level, moves, centre, spread, width, apart / width)


def _keep_track(memory: Outcasts, now: Standing) -> None:
    columns = now.columns
    was_out = memory.outcast[columns]
    near = now.distance < NEAR
    alike = near & (memory.spread[columns] <= 2 * now.spread)
    # Time spent far out counts for less, so that a sensor on its way out is still kin on arrival.
    weight = near + (now.distance > ASTRAY) * ~was_out / 3
    surveys = np.minimum(memory.acquaintance[columns] + weight, LONGEST_ACQUAINTANCE)
    memory.acquaintance[columns] = surveys
    memory.kinship[columns] += weight * (alike - memory.kinship[columns]) / surveys
    memory.home[columns[near]] = now.level[near]
    memory.astray[columns] = now.distance > ASTRAY
    memory.ever_moved[columns] |= now.moves
    memory.restless[columns] |= memory.mean_step[columns] > memory.grain[columns] / 2
    memory.restless[columns] &= ~memory.bursts[columns]
    memory.still_for[columns] = (memory.still_for[columns] + EVERY) * ~now.moves
    further = was_out & (now.distance > FURTHER * memory.furthest[columns])
    record = further | ~was_out
    memory.furthest[columns[record]] = np.fmax(now.distance[record], 0)
    counting = np.where(was_out, now.moves & ~further, now.distance > VERY_FAR)
    memory.far_for[columns] = (memory.far_for[columns] + EVERY) * counting


def _idle(window: Window, now: Standing) -> Bools:
    """Healthy things rest at 100, and at zero unless the peers all agree on a level far from it."""
    loose = np.maximum(now.width, 10 * window.resolution[now.columns]) > now.centre / 8
    at_zero = (now.level >= 0) & (now.level <= LEAST_WIDTH * now.centre) & loose
    idle: Bools = at_zero | (np.abs(now.level - 100) < 0.15)
    return idle


def _cast_out(window: Window, memory: Outcasts, column: int) -> Iterator[Verdict]:
    moved = memory.ever_moved[column]
    slots = max(memory.far_for[column], memory.still_for[column]) if moved else len(window)
    series = Series.of(window, column, slots)
    if not moved and np.ptp(series.values) > 0:
        memory.ever_moved[column] = True  # its readings are too far apart for a survey to see that
    elif len(series.rows) >= FEWEST_READINGS:
        memory.outcast[column] = True
        memory.far_for[column] = 0
        recent = series.rows >= len(window) - LONGEST_REVISION
        yield series.verdict(recent & (series.status == Status.MEASURED), Status.SUSPECT, REASON)


class _Witnesses:
    """The series that may speak for their field."""

    def __init__(self, fields: Ints, witness: Bools) -> None:
        self._places = witness.nonzero()[0]
        self._fields = fields[self._places]
        counts = np.bincount(self._fields, minlength=fields.max(initial=0) + 1)
        count = counts[fields]
        first = (counts.cumsum() - counts)[fields]
        self._lower = first + (count - 1) // 2
        self._lower[count - witness < FEWEST_PEERS] = -1
        self._upper = first + count // 2

    def median(self, values: Floats) -> Floats:
        """For each series, over the witnesses of its field. NaN with too few others."""
        values = values[self._places]
        ordered = np.concatenate([values[np.lexsort((values, self._fields))], [np.nan]])
        median: Floats = (ordered[self._lower] + ordered[self._upper]) / 2
        return median
