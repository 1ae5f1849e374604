"""Predicts each number of a message from those before it. Writer and reader share these rules."""

import re
from collections.abc import Callable, Hashable, Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from sensorgate.contracts.packs.shapes import NAME, TEXT, TIME, Shape

_KEY_OR_BRACE = re.compile(rb'"([^"]{0,200})":|[{}]')
_DEEPEST = 4  # keys in a path; deeper ones would only cost memory

Path = tuple[bytes, ...]
Settle = Callable[[Hashable, Hashable, int], int]
"""Takes a column, a group and a prediction, and gives the true number."""


class Rule(IntEnum):
    """What a number is predicted from."""

    CLOCK = auto()
    """A message's first time: that of the message before."""
    OFFSET = auto()
    """A later time: the first, plus the distance between them in this name's last message."""
    SERIES = auto()
    """The last reading of its series."""
    FIRST = auto()
    """A series' first: the first of the series before it with the same path."""
    ESTIMATE = auto()
    """The last value of its series. It predicts no reading, as it is off the sensor's steps."""
    LOW = auto()
    """The estimate that it bounds, less the last such margin."""
    HIGH = auto()
    """As far above the estimate as LOW is below."""


class Step(NamedTuple):
    rule: Rule
    path: Path
    """For a bound, that of its estimate."""


class Predictor:
    def __init__(self, settle: Settle) -> None:
        self._settle = settle
        self._plans: dict[Shape, list[Step]] = {}
        self._clock = 0
        self._margins: dict[Hashable, int] = {}
        """How far the last low was below its estimate, for a series and for a path."""
        self._estimates: dict[Hashable, int] = {}
        """The last estimate of each series that has had no reading since."""
        self._offsets: dict[Hashable, int] = {}
        self._last: dict[Hashable, int] = {}
        """For a series, its last reading. For a path, the first reading of its newest series."""

    def numbers(self, shape: Shape, name: str) -> list[int]:
        """Settle the numbers and times of the next message."""
        if (plan := self._plans.get(shape)) is None:
            plan = self._plans[shape] = _plan(shape)
        # Without the kind, so that a revision carries on from the clean messages.
        stream = shape.head.partition("/")[2]
        estimates: dict[Path, int] = {}
        lows: dict[Path, int] = {}
        numbers = []
        for rule, path in plan:
            series = stream, name, path
            if rule is Rule.CLOCK:
                number = self._clock = self._settle(rule, rule, self._clock)
            elif rule is Rule.OFFSET:
                offset = self._offsets.get(series, 0)
                number = self._settle(rule, (rule, path), self._clock + offset)
                self._offsets[series] = number - self._clock
            elif rule is Rule.LOW:
                estimate = estimates.get(path, 0)
                margin = self._margins.get(series, self._margins.get(path, 0))
                number = lows[path] = self._in_column(rule, path, estimate - margin)
                self._margins[series] = self._margins[path] = estimate - number
            elif rule is Rule.HIGH:
                mirrored = 2 * estimates.get(path, 0) - lows.get(path, 0)
                number = self._in_column(rule, path, mirrored)
            elif rule is Rule.ESTIMATE:
                known = self._last.get(series, self._last.get(path, 0))
                number = self._in_column(rule, path, self._estimates.get(series, known))
                self._estimates[series] = estimates[path] = number
            elif series in self._last:
                number = self._settle((rule, path), series, self._last[series])
                self._last[series] = number
                self._estimates.pop(series, None)
            else:
                number = self._in_column(Rule.FIRST, path, self._last.get(path, 0))
                self._last[series] = self._last[path] = number
                self._estimates.pop(series, None)
            numbers.append(number)
        return numbers

    def _in_column(self, rule: Rule, path: Path, prediction: int) -> int:
        column = rule, path
        return self._settle(column, column, prediction)


def _plan(shape: Shape) -> list[Step]:
    values = list(zip(shape.marks, _paths(shape), strict=False))
    estimated = {_field_of(path, b"low") for _, path in values}
    steps = []
    timed = False
    for mark, path in values:
        if mark == TIME:
            steps.append(Step(Rule.OFFSET if timed else Rule.CLOCK, path))
            timed = True
        elif mark in (NAME, TEXT):
            continue
        elif field := _field_of(path, b"low"):
            steps.append(Step(Rule.LOW, field))
        elif field := _field_of(path, b"high"):
            steps.append(Step(Rule.HIGH, field))
        else:
            steps.append(Step(Rule.ESTIMATE if path in estimated else Rule.SERIES, path))
    return steps


def _field_of(path: Path, bound: bytes) -> Path | None:
    """`fields.F` for `quality.F.<bound>`."""
    if len(path) == 3 and path[0] == b"quality" and path[2] == bound:
        return b"fields", path[1]
    return None


def _paths(shape: Shape) -> Iterator[Path]:
    """The keys that lead to each value."""
    keys: list[bytes] = []
    for piece in shape.pieces:
        for found in _KEY_OR_BRACE.finditer(piece):
            if found[0] == b"{":
                keys.append(b"")
            elif found[0] == b"}":
                del keys[-1:]
            else:
                keys[-1:] = [found[1]]
        yield tuple(keys[:_DEEPEST])
