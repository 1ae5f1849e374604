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
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from sensorgate.tables import names
from sensorgate.tables.readings import Labelled, Stretch

MOST_NUMBERS = 32
"""A column with more different numbers than this holds readings, unless they keep a beat."""
_FEWEST_CLASHES = 0.05
"""Of the rows. Fewer come of a clock that was set back, or of a corrected row."""
_MOST = 0.6
"""The share that counts as "most", which leaves room for lost rows."""
_NEARLY_ALL = 0.95
_DOUBTFUL = 0.25
"""Of the rows among which a column varies. Less may look like a tag by chance."""
_FEWEST_TURNS = 0.5
_LIKE_CHANCE = 0.75
"""Both are shares of the changes of value that shuffled reports would have."""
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
                    votes[place][_judge(rows, place, suspect, clashing)] += len(rows)
        for suspect, vote in zip(suspects, votes, strict=True):
            if 2 * vote[True] > vote.total():
                return Finding(suspect.column, True)
            if vote[True] + vote[None] > _DOUBTFUL * vote.total():
                doubt = doubt or Finding(suspect.column, False)
    return doubt


def _judge(rows: Stretch, place: int, suspect: Suspect, clashing: bool) -> bool | None:
    """Whether the label at `place` tells sensors apart; None if it cannot be known."""
    if rows[0].node == suspect.name or all(row.fields.keys() <= {suspect.name} for row in rows):
        return False  # it is all that the series holds
    parts: defaultdict[str, Stretch] = defaultdict(list)
    for row in rows:
        parts[row.labels[place]].append(row)
    if clashing and sum(map(_clashes, parts.values())) <= _FEWEST_CLASHES * _clashes(rows):
        # Any reading would part them too, but with ever new values.
        at_once = max(Counter(row.time for row in rows).values())
        if len(parts) <= at_once:
            return True
        if len(parts) > 2 * at_once and suspect.prior is Prior.LIKELY and not suspect.is_text:
            return None
    if len(parts) > max(len(rows) / 2, 2):
        return False
    if suspect.prior is Prior.CERTAIN and len(parts.keys() - {""}) > 1:
        return True
    return _judge_turns(rows, place, parts, suspect)


def _judge_turns(
    rows: Stretch, place: int, parts: dict[str, Stretch], suspect: Suspect
) -> bool | None:
    likely = suspect.prior is not Prior.OPEN
    is_switch = {label.lower() for label in parts} <= {*names.SWITCH, "0", "1", ""}
    turns = [pair for pair in pairwise(rows) if pair[0].labels[place] != pair[1].labels[place]]
    by_chance = _reports(rows) * (1 - sum((len(part) / len(rows)) ** 2 for part in parts.values()))
    if (is_switch and not likely) or len(turns) < max(_FEWEST_TURNS * by_chance, 2 * len(parts)):
        return False
    *rarer, _ = sorted(parts.values(), key=len)
    in_runs = len(turns) < _MOST * min(2 * sum(map(len, rarer)), len(rows))
    own_beat = not in_runs and _have_own_beat(rarer)
    common_beat = _keep_beat(median(_steps(rows)), turns)
    if own_beat and (likely or not common_beat):
        return True
    if not own_beat and (common_beat or not (suspect.is_text or len(parts) <= MOST_NUMBERS)):
        return False
    if _are_smoother(rows, parts.values(), suspect):
        # A state lasts, or else is logged when it changes, and so never comes twice running.
        is_random = _LIKE_CHANCE * by_chance < len(turns) < _NEARLY_ALL * (len(rows) - 1)
        return likely or (suspect.is_text and (own_beat or is_random)) or None
    return None if likely else False


def _clashes(rows: Stretch) -> int:
    """How many rows give another value for a time and a field that already have one."""
    return sum(
        any(later.fields.get(name, value) != value for name, value in earlier.fields.items())
        for earlier, later in pairwise(rows)
        if earlier.time == later.time
    )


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


def _keep_beat(usual: float, turns: list[tuple[Labelled, Labelled]]) -> bool:
    """Whether the turns come when a single sensor's next row would."""
    beats = [(later.time - earlier.time) / usual if usual else 0 for earlier, later in turns]
    on_beat = sum(any(abs(beat - whole) < _JITTER for whole in (1, 2, 3)) for beat in beats)
    return on_beat > _MOST * len(beats)


def _are_smoother(rows: Stretch, parts: Iterable[Stretch], suspect: Suspect) -> bool:
    for name in {name for row in rows for name in row.fields} - {suspect.name}:
        apart = sum(_movement(part, name) for part in parts)
        # A number that fixes another exactly is the same reading in another unit.
        if (apart or suspect.is_text) and apart < _SMOOTHER * _movement(rows, name):
            return True
    return False


def _movement(rows: Stretch, name: str) -> float:
    numbers = [value for row in rows if isinstance(value := row.fields.get(name), int | float)]
    return sum(abs(later - earlier) for earlier, later in pairwise(numbers))
