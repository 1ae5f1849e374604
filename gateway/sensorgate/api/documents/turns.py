"""Judges, from some messages of a node, whether the values of a key stand for several senders.

Senders take turns: one goes on reporting at its own pace while others are heard in between, and
each one's readings follow on from its own. A status does not, since the old value stops when the
new one begins. A counter's values do not come back or, if it wraps, the readings follow on from
the message before. The weaker the key's `Hint`, the more of this must show.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import Any

from sensorgate.api.decoding import Value
from sensorgate.api.documents.hints import Hint, is_name
from sensorgate.api.documents.keys import is_number
from sensorgate.api.documents.rows import (
    ON_TIME,
    Fields,
    Row,
    are_on_time,
    intervals_of,
    is_copy,
    is_steady,
    jumps,
    pace_of,
    readings_in,
    stamped_intervals,
)

FEW_TURNS = 3
MANY_TURNS = 6
"""A status that flips at random does not alternate for so long."""
APART = 2.0
"""How much larger than a sender's own steps the steps between two senders must be."""
FOLLOWING = 1.5
"""How much smaller they are in one smooth series. On a straight line they are half."""
MOST_ALIKE = 7
"""Senders at one level that are told from a counter that wraps."""


class Turns:
    """`keys` are one key, or two that tell series apart only together."""

    def __init__(
        self, keys: tuple[str, ...], hint: Hint, rows: Iterable[Row], period: float
    ) -> None:
        self.key = keys[0]
        self._keys = keys
        self._rows = _comparable(keys, rows)
        self._values = [tuple(row.fields[key] for key in keys) for row in self._rows]
        self._places: dict[tuple[Value, ...], list[int]] = defaultdict(list)
        for place, value in enumerate(self._values):
            self._places[value].append(place)
        is_id = hint is Hint.TAG and all(map(is_name, keys))
        self._hint = Hint.NAME if is_id and not self._counts_up() else hint
        self._lead = max(self._places.values(), key=len, default=[])
        """The places of the value that was heard most."""
        intervals = intervals_of([self._rows[place] for place in self._lead])
        self.pace = pace_of(intervals)
        self._on_time = are_on_time(intervals)
        self.is_steady = is_steady(self._on_time)
        self._once_a_period = period / ON_TIME < self.pace < period * ON_TIME
        self.count = len(self._rows)
        self.distinct = len(self._places)
        self.last_heard = self._rows[self._lead[-1]].arrival if self._lead else 0.0

    @property
    def tell_series_apart(self) -> bool:
        if self.distinct < 2 or len(self._lead) < 2:
            return False
        if self._hint <= Hint.NAME and self._have_come_back and (self._mingled or self._turns):
            return True
        if self._may_be_irregular and self.go_with_levels:
            return True
        is_flawless = all(self._on_time) and (self._once_a_period or self._recurring > 2)
        if self._apart and self._turns >= (FEW_TURNS if is_flawless else MANY_TURNS):
            return self.recur or self._others_jump
        return self._turns >= MANY_TURNS and self.recur and self._may_be_alike

    @property
    def go_with_levels(self) -> bool:
        """Whether the same few values keep coming back, each with readings of its own."""
        newest = max((places[0] for places in self._places.values()), default=0)
        no_newcomer = 2 * newest < len(self._values)
        return len(self._returns) >= MANY_TURNS and no_newcomer and self._mingled and self._apart

    @property
    def _may_be_irregular(self) -> bool:
        """One sender with a status would keep a pace, or report only when the status changes."""
        if self._hint <= Hint.TAG:
            return True
        if self._places.keys() <= {(0,), (1,)}:  # a switch
            return False
        repeats = any(before == after for before, after in pairwise(self._values))
        return repeats and not is_steady(are_on_time(intervals_of(self._rows)))

    @property
    def _may_be_alike(self) -> bool:
        """Senders at one level show only by their pace, so more must speak for them."""
        is_likely = self._once_a_period or (self._hint <= Hint.TAG and self.distinct <= MOST_ALIKE)
        return is_likely and self._hint <= Hint.WORD and not self._follow_on

    @property
    def may_yet(self) -> bool:
        """Whether a few more messages could settle it."""
        is_turning = any(self._crossed) and len(self._lead) <= 2 * MANY_TURNS
        if is_turning and self._turns < MANY_TURNS and (self._apart or self._may_be_alike):
            return True
        if not self._may_be_irregular or len(self._lead) > 2 * MANY_TURNS or not self._mingled:
            return False
        return self._recurring > 0 and (self._hint <= Hint.NAME or self._apart)

    @property
    def stamped_span(self) -> float:
        return sum(stamped_intervals(self._rows))

    @property
    def recur(self) -> bool:
        """Whether there are several values, and they are heard again."""
        return self._recurring > 1

    @property
    def are_hopeless(self) -> bool:
        """Whether enough has been heard."""
        return len(self._lead) > MANY_TURNS + 1 and self.distinct > 1 and not self.may_yet

    @cached_property
    def _crossed(self) -> list[bool]:
        """For each interval of that value in which others were heard, whether it was on time."""
        spans = zip(pairwise(self._lead), self._on_time, strict=True)
        return [on_time for (earlier, later), on_time in spans if later - earlier > 1]

    @cached_property
    def _turns(self) -> int:
        """How often that value has come on time, if others between its reports do not delay it."""
        return sum(self._on_time) if self.is_steady and is_steady(self._crossed) else 0

    @cached_property
    def _recurring(self) -> int:
        return sum(len(places) > 1 for places in self._places.values())

    @cached_property
    def _returns(self) -> list[tuple[int, int]]:
        """Two places of one value, with others between them."""
        spans = (span for places in self._places.values() for span in pairwise(places))
        return [(earlier, later) for earlier, later in spans if later - earlier > 1]

    @property
    def _mingled(self) -> bool:
        changes = sum(before != after for before, after in pairwise(self._values))
        return 3 * changes >= len(self._values) - 1

    @property
    def _have_come_back(self) -> bool:
        """With new readings, unlike the number of a message that is sent twice."""
        rows = self._rows
        back = {
            self._values[later]
            for earlier, later in self._returns
            if rows[earlier].fields != rows[later].fields
        }
        return 2 * len(back) >= self.distinct

    def _counts_up(self) -> bool:
        numbers = [value[0] for value in self._values if type(value[0]) is int]
        steps = [after - before for before, after in pairwise(numbers) if after != before]
        return len(steps) < FEW_TURNS or 2 * steps.count(1) >= len(steps) - 1

    @cached_property
    def _steps(self) -> list[tuple[list[float], float]]:
        """For each field: its steps within each value, sorted, and its usual step between two."""
        fields = [row.fields for row in self._rows]
        own = [span for places in self._places.values() for span in pairwise(places)]
        across = [
            (place - 1, place)
            for place in range(1, len(fields))
            if self._values[place - 1] != self._values[place]
        ]
        found = []
        for name in readings_in(fields[self._lead[0]], self._keys):
            within = sorted(_sizes(fields, name, own))
            between = _sizes(fields, name, across)
            if within and between:
                found.append((within, median(between)))
        return found

    @cached_property
    def _apart(self) -> bool:
        return any(across > APART * own[len(own) * 3 // 4] for own, across in self._steps)

    @property
    def _follow_on(self) -> bool:
        return all(across * FOLLOWING <= median(own) for own, across in self._steps)

    @property
    def _others_jump(self) -> bool:
        lead = self._rows[self._lead[-1]].fields
        others = [places[0] for places in self._places.values() if places is not self._lead]
        return all(jumps(lead, self._rows[place].fields, self._keys) > 0.5 for place in others)


def _comparable(keys: tuple[str, ...], heard: Iterable[Row]) -> list[Row]:
    """The rows that have the keys and the field that most values share, less copies."""
    rows = [row for row in heard if all(key in row.fields for key in keys)]
    shapes = {(tuple(row.fields), *(row.fields[key] for key in keys)): row for row in rows}
    if len({shape[0] for shape in shapes}) > 1:
        senders = {
            (name, shape[1:])
            for shape, row in shapes.items()
            for name in readings_in(row.fields, keys)
        }
        counts = Counter(name for name, _ in senders)
        name = max(sorted(counts), key=counts.__getitem__, default="")
        rows = [row for row in rows if name in row.fields]
    return rows[:1] + [row for before, row in pairwise(rows) if not is_copy(before, row)]


def _sizes(fields: list[Fields], name: str, spans: list[tuple[int, int]]) -> list[float]:
    """The steps of a field. From one word to another is a step of 1."""
    pairs: list[tuple[Any, Any]] = [
        (fields[earlier][name], fields[later][name])
        for earlier, later in spans
        if name in fields[earlier] and name in fields[later]
    ]
    return [
        abs(after - before) if is_number(before) and is_number(after) else before != after
        for before, after in pairs
    ]
