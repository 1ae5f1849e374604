"""Messages as they are judged: how far apart their readings are, and how steadily they come."""

from collections.abc import Iterable
from datetime import UTC
from itertools import pairwise
from typing import Any

from msgspec import Struct

from sensorgate.api.decoding import Value
from sensorgate.api.documents.hints import is_about_the_message
from sensorgate.api.documents.keys import is_number
from sensorgate.contracts.times import parse_time

ON_TIME = 1.3
"""The factor by which an interval may differ from the pace."""
JUMP = 0.1
"""Of a reading's size. A larger step is far, where nothing is known of a sender's usual steps."""
AT_ONCE = 1.0
"""Seconds within which copies come, and the messages of a backlog."""

Fields = dict[str, Value]


class Row(Struct, gc=False):
    """One message."""

    arrival: float
    stamp: Any
    fields: Fields

    @property
    def time(self) -> float | None:
        return parse_time(self.stamp, UTC)


def readings_in(fields: Fields, labels: Iterable[str]) -> set[str]:
    """The fields that would merge: the numbers or, in a message with none, the words."""
    names = fields.keys() - labels
    numbers = {name for name in names if is_number(fields[name])}
    return {name for name in numbers if not is_about_the_message(name)} or names - numbers


def jumps(before: Fields, after: Fields, labels: Iterable[str]) -> float:
    """The share of the numbers in both messages that are far apart."""
    pairs: list[tuple[Any, Any]] = [
        (before[name], after[name])
        for name in readings_in(after, labels) & before.keys()
        if is_number(before[name]) and is_number(after[name])
    ]
    far = sum(abs(one - other) > JUMP * max(abs(one), abs(other)) for one, other in pairs)
    return far / max(len(pairs), 1)


def is_copy(before: Row, row: Row) -> bool:
    is_same = row.fields == before.fields and row.stamp == before.stamp
    return is_same and row.arrival - before.arrival < AT_ONCE


def intervals_of(rows: list[Row]) -> list[float]:
    """By arrival, or by the device's clock if that is the steadier, as it is in a backlog."""
    arrivals = [after.arrival - before.arrival for before, after in pairwise(rows)]
    stamped = stamped_intervals(rows)
    if not stamped:
        return arrivals
    return stamped if max(stamped) * min(arrivals) <= max(arrivals) * min(stamped) else arrivals


def stamped_intervals(rows: list[Row]) -> list[float]:
    """Empty unless their times could be those of one running clock."""
    stamps = [time for row in rows if (time := row.time) is not None]
    intervals = [after - before for before, after in pairwise(stamps)]
    return intervals if len(stamps) == len(rows) and min(intervals, default=0) > 0 else []


def pace_of(intervals: list[float]) -> float:
    """Among the shortest, since losses only make an interval longer."""
    return sorted(intervals)[len(intervals) // 4] if intervals else 0.0


def are_on_time(intervals: list[float]) -> list[bool]:
    pace = pace_of(intervals)
    return [pace / ON_TIME < interval < pace * ON_TIME for interval in intervals]


def is_steady(on_time: list[bool]) -> bool:
    return any(on_time) and 3 * sum(on_time) >= 2 * len(on_time)


def gap(before: Row, after: Row, longest: float) -> float:
    """Seconds. Within a backlog their own times tell, unless they are of different clocks."""
    arrived = after.arrival - before.arrival
    stamped = sum(stamped_intervals([before, after]))
    return stamped if arrived < AT_ONCE and arrived < stamped < longest else arrived
