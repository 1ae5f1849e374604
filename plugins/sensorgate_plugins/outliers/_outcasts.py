"""Series far from the same field on the other nodes: broken from the start, or crept away too slowly for a model."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sensorgate.api import Bools, Floats, Ints, Memory, Status, Verdict, Window
from sensorgate_plugins.outliers._peers import allowance, peers_in
from sensorgate_plugins.outliers._readings import HUGE, LONGEST_REVISION, Series, medians

OUTCASTS: dict[str, Any] = {
    "outcast": False,
    "astray": False,  # too far out, when last seen, to speak for its peers
    "kinship": 0.0,  # near 1 for a series that used to read and vary like its peers
    "acquaintance": 8.0,  # the surveys that kinship is the mean of, starting with a few against
    "home": np.nan,  # its level when it was last among them
    "far_for": 0,  # slots; for an outcast, since it was last further than before
    "furthest": 0.0,
    "still_for": 0,  # slots
    "ever_moved": False,
    "restless": False,  # it once changed with most readings
}
"""The arrays that `survey` fills, to be declared in a plugin's memory along with its habits."""

REASON = "far from peers"
EVERY = 16  # slots
NEAR, ASTRAY, FAR, VERY_FAR = 2, 4, 6, 8  # widths of the peers' own disagreement
PATIENCE = 100  # slots for which a sensor that has worked may stay far out
LONGEST_ACQUAINTANCE = 128
FEWEST_READINGS = 12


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


def survey(window: Window, memory: Memory, settling: int) -> Iterator[Verdict]:
    """Compare every series with its peers. One that lives, and goes no further for `settling` slots, is accepted."""
    now = _standing(window, memory)
    columns, was = now.columns, memory.outcast[now.columns]
    _keep_track(memory, now)
    kin = memory.kinship[columns] > 0.5
    settled = was & (memory.far_for[columns] > np.where(kin, settling, 2 * EVERY))
    from_home = np.abs(now.level - memory.home[columns]) / now.width
    much_nearer = now.distance < np.clip(memory.furthest[columns] / 4, FAR / 2, VERY_FAR)
    returned = now.moves & (much_nearer | (from_home < NEAR))
    memory.kinship[columns[settled]] = 0
    memory.outcast[
        columns[settled | returned | (~memory.restless[columns] & (now.distance < FAR / 2))]
    ] = False

    long_still = memory.restless[columns] & (memory.still_for[columns] > PATIENCE)
    dead = (long_still | ~memory.ever_moved[columns]) & (now.distance > FAR)
    crept = (
        kin & (from_home > ASTRAY) & (memory.far_for[columns] > PATIENCE) & ~memory.bursts[columns]
    )
    for column in columns[~was & (dead | crept) & ~_idle(window, now)][
        : EVERY * allowance(window)
    ].tolist():
        yield from _cast_out(window, memory, column)


def _standing(window: Window, memory: Memory) -> Standing:
    recent = window.values[-EVERY - 1 :]
    low, high = np.fmin.reduce(recent), np.fmax.reduce(recent)
    columns = (peers_in(window.columns).periodic_gauge & (low == low)).nonzero()[0]
    level, moves = medians(recent.T[columns]).clip(-HUGE, HUGE), (high > low)[columns]
    flags = (window.status[-4:] == Status.SUSPECT).sum(axis=0)[columns]
    doubted = (flags >= 2) | (memory.outcast | memory.astray)[columns]
    witness = moves & ~doubted & ~memory.rests[columns] & (memory.spread[columns] != 0)
    fields = window.columns.field_id[columns]
    centre = _by_field(level, fields, witness)
    disagreement = 1.5 * _by_field(np.abs(level - centre), fields, witness)
    spread = _by_field(np.fmax(memory.spread[columns], 0), fields, witness)
    width = np.max([disagreement, np.abs(centre) / 20, spread, window.resolution[columns]], axis=0)
    return Standing(columns, level, moves, centre, spread, width, np.abs(level - centre) / width)


def _keep_track(memory: Memory, now: Standing) -> None:
    columns, was, near = now.columns, memory.outcast[now.columns], now.distance < NEAR
    alike = memory.spread[columns] <= 2 * now.spread
    # Time spent far out counts for less, so that a sensor on its way out is still known as kin when it gets there
    weight = near + (now.distance > ASTRAY) * ~was / 3
    memory.acquaintance[columns] = known = np.minimum(
        memory.acquaintance[columns] + weight, LONGEST_ACQUAINTANCE
    )
    memory.kinship[columns] += weight * ((near & alike) - memory.kinship[columns]) / known
    memory.home[columns[near]] = now.level[near]
    memory.astray[columns] = now.distance > ASTRAY
    memory.ever_moved[columns] |= now.moves
    memory.restless[columns] |= memory.mean_step[columns] > memory.grain[columns] / 2
    memory.restless[columns] &= ~memory.bursts[columns]
    memory.still_for[columns] = (memory.still_for[columns] + EVERY) * ~now.moves
    further = was & (now.distance > 1.2 * memory.furthest[columns])
    memory.furthest[columns] = np.where(
        further | ~was, np.fmax(now.distance, 0), memory.furthest[columns]
    )
    counting = np.where(was, now.moves & ~further, now.distance > VERY_FAR)
    memory.far_for[columns] = (memory.far_for[columns] + EVERY) * counting


def _idle(window: Window, now: Standing) -> Bools:
    """Zero and a full hundred are where healthy things rest, unless the peers all agree on a level far from zero."""
    loose = np.maximum(now.width, 10 * window.resolution[now.columns]) > now.centre / 8
    idle: Bools = (np.abs(now.level - 100) < 0.15) | (
        (now.level >= 0) & (now.level <= now.centre / 20) & loose
    )
    return idle


def _cast_out(window: Window, memory: Memory, column: int) -> Iterator[Verdict]:
    moved = memory.ever_moved[column]
    series = Series.of(
        window,
        column,
        max(memory.far_for[column], memory.still_for[column]) if moved else len(window),
    )
    if (
        not moved and np.ptp(series.values) > 0
    ):  # its readings are too far apart for a survey to see it move
        memory.ever_moved[column] = True
    elif len(series.rows) >= FEWEST_READINGS:
        memory.outcast[column], memory.far_for[column] = True, 0
        unflagged = (series.status == Status.MEASURED) & (
            series.rows >= len(window) - LONGEST_REVISION
        )
        yield series.verdict(unflagged, Status.SUSPECT, REASON)


def _by_field(values: Floats, fields: Ints, witness: Bools) -> Floats:
    """For each series, the median over the witnesses of its field. NaN unless two of them are other series."""
    values, among = values[witness], fields[witness]
    by_value = values.argsort()
    ordered = np.append(values[by_value[among[by_value].argsort(kind="stable")]], np.nan)
    counts = np.bincount(among, minlength=fields.max(initial=0) + 1)
    first, count = (counts.cumsum() - counts)[fields], counts[fields]
    median = (ordered[first + (count - 1) // 2] + ordered[first + count // 2]) / 2
    return np.where(count - witness >= 2, median, np.nan)
