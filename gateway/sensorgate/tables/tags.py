"""Finds a column, such as a room or a depth, that tells the sensors under one name apart.

Every series is looked at whole, in time order and a stretch at a time. In each stretch the rows are
parted by the column's values, and the parts are taken for sensors if:

- rows *clash*, having one time and different readings, and within the parts they do not;
- or the parts *take turns*. A state comes in runs instead. A flag may take turns too, but its rows
  keep the beat of the others, and a sensor has a beat of its own or none.

Where a state could look the same, the user is asked.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import Enum, auto
from itertools import groupby, pairwise
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from sensorgate.tables import names
from sensorgate.tables.readings import Stretch

MOST_NUMBERS = 32
"""A column with more different numbers than this holds readings, unless it settles clashes."""
_FEWEST_CLASHES = 0.05
"""Of the rows. Fewer come of a clock that was set back, or of a corrected row."""
_MOST = 0.6
"""The share that counts as "most", which leaves room for lost rows."""
_NEARLY_ALL = 0.95
_FEWEST_TURNS = 0.5
"""Of the changes of value that shuffled reports would have."""
_BURST = 50
"""Rows that are this many times closer than the longer steps are of one report."""
_JITTER = 0.25
"""Of its usual step, by which a steady sensor may be early or late."""
_FEWEST_STEPS = 3
_SMOOTHER = 0.5
"""Readings that move less than this share as much within the parts are of different sensors."""


class Prior(Enum):
    """What a column's name and place say of it."""

    CERTAIN = auto()
    """It is a tag if it varies."""
    LIKELY = auto()
    """It is named like a tag, or would otherwise be left out."""
    OPEN = auto()


class Suspect(NamedTuple):
    column: int
    name: str
    prior: Prior
    is_text: bool


class Finding(NamedTuple):
    column: int
    is_sure: bool


def find_tag(
    series: Iterable[Iterable[Stretch]], suspects: list[Suspect], only_clashes: bool
) -> Finding | None:
    """The first sure finding or else a doubtful one. `suspects` go with the rows' labels."""
    doubt = None
    for stretches in series:
        votes = [Counter[bool | None]() for _ in suspects]
        for rows in stretches:
            clashing = _clashes(rows) > _FEWEST_CLASHES * len(rows)
            if only_clashes and not clashing:
                continue
            for place, suspect in enumerate(suspects):
                if len({row.labels[place] for row in rows}) > 1:
                    votes[place][_judge(rows, place, suspect, clashing)] += 1
        for suspect, vote in zip(suspects, votes, strict=True):
            if 2 * vote[True] > vote.total():
                return Finding(suspect.column, True)
            if 2 * vote[False] < vote.total():
                doubt = doubt or Finding(suspect.column, False)
    return doubt


def _judge(rows: Stretch, place: int, suspect: Suspect, clashing: bool) -> bool | None:
    """Whether the label at `place` tells sensors apart; None if it cannot be known."""
    parts: defaultdict[str, Stretch] = defaultdict(list)
    for row in rows:
        parts[row.labels[place]].append(row)
    likely = suspect.prior is not Prior.OPEN
    if not rows[0].fields.keys() - {suspect.name} or rows[0].node == suspect.name:
        return False
    if clashing and sum(map(_clashes, parts.values())) <= _FEWEST_CLASHES * _clashes(rows):
        if _recurrence(rows, place) >= (_MOST if likely or suspect.is_text else _NEARLY_ALL):
            return True
        return None if likely else False
    if len(parts) > (max(len(rows) / 2, 2) if suspect.is_text else MOST_NUMBERS):
        return False
    if suspect.prior is Prior.CERTAIN:
        return True
    is_switch = {label.lower() for label in parts} <= {*names.SWITCH, "0", "1", ""}
    turns = sum(one.labels[place] != other.labels[place] for one, other in pairwise(rows))
    by_chance = _reports(rows) * (1 - sum((len(part) / len(rows)) ** 2 for part in parts.values()))
    if (is_switch and not likely) or turns < max(_FEWEST_TURNS * by_chance, 2 * len(parts)):
        return False
    *rarer, commonest = sorted(parts.values(), key=len)
    own_beat = _have_own_beat(rarer)
    common_beat = _keep_beat(rows, place, commonest[0].labels[place])
    if common_beat and not own_beat:
        return False
    if own_beat and (likely or not (common_beat or clashing)):
        return True
    if _are_smoother(rows, parts.values(), suspect.name):
        # A state that is logged when it changes never comes twice running.
        repeats = turns < _NEARLY_ALL * (len(rows) - 1)
        return likely or (suspect.is_text and (own_beat or repeats)) or None
    return None if likely else False


def _clashes(rows: Stretch) -> int:
    """How many rows give another value for a time and a field that already have one."""
    return sum(
        any(later.fields.get(name, value) != value for name, value in earlier.fields.items())
        for earlier, later in pairwise(rows)
        if earlier.time == later.time
    )


def _recurrence(rows: Stretch, place: int) -> float:
    """The share of the labels that are there again at the next time."""
    moments = [
        {row.labels[place] for row in together} for _, together in groupby(rows, attrgetter("time"))
    ]
    again = sum(len(now & then) for now, then in pairwise(moments))
    total = sum(min(len(now), len(then)) for now, then in pairwise(moments))
    return again / total if total else 1


def _steps(rows: Stretch) -> list[float]:
    return [later.time - earlier.time for earlier, later in pairwise(rows)]


def _reports(rows: Stretch) -> int:
    steps = sorted(_steps(rows))
    return sum(step * _BURST > steps[len(steps) * 9 // 10] for step in steps)


def _have_own_beat(parts: list[Stretch]) -> bool:
    steady = Counter[bool]()
    for steps in map(_steps, parts):
        usual = median(steps) if len(steps) >= _FEWEST_STEPS else 0
        steady.update(abs(step - usual) < _JITTER * usual for step in steps)
    return steady[True] > _MOST * steady.total()


def _keep_beat(rows: Stretch, place: int, commonest: str) -> bool:
    """Whether the turns to the rarer labels come when a single sensor's next row would."""
    if not (usual := median(_steps(rows))):
        return False
    beats = [
        (later.time - earlier.time) / usual
        for earlier, later in pairwise(rows)
        if later.labels[place] not in (commonest, earlier.labels[place])
    ]
    on_beat = sum(any(abs(beat - whole) < _JITTER for whole in (1, 2, 3)) for beat in beats)
    return on_beat > _MOST * len(beats)


def _are_smoother(rows: Stretch, parts: Iterable[Stretch], tag: str) -> bool:
    return any(
        sum(_movement(part, name) for part in parts) < _SMOOTHER * _movement(rows, name)
        for name in {name for row in rows for name in row.fields} - {tag}
    )


def _movement(rows: Stretch, name: str) -> float:
    numbers = [value for row in rows if isinstance(value := row.fields.get(name), int | float)]
    return sum(abs(later - earlier) for earlier, later in pairwise(numbers))
