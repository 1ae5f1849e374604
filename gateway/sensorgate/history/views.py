"""One series or node from the history, in the shapes that plots, tables and calendars need."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

from msgspec import Struct, field

from sensorgate.history.blocks import FLAGS, MICROS, Block
from sensorgate.history.reader import History
from sensorgate.history.spans import HOUR, Span


class Row(Struct, gc=False):
    """One value with its quality, as in `docs/messages.md`."""

    time: float
    value: Any
    status: str
    method: str | None
    low: float | None
    high: float | None
    raw: Any
    reason: str | None


class Bucket(Struct, gc=False):
    """Neighbouring slots of one series, reduced so that no extreme and no flag is lost."""

    first: float
    last: float
    """The times of its first and last slots."""
    value: Any = None
    """The last that is not null. For text, and for true and false, this is all there is."""
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    """The outer ends of its estimates' intervals."""
    statuses: dict[str, int] = field(default_factory=dict)
    """How many slots have each status."""
    flagged: Row | None = None
    """A suspect or replaced slot: the one whose reading lies farthest from the mean."""


class Day(Struct):
    date: date
    expected: int
    """Slots in the part of the day that lies in the span."""
    complete: int
    """Those with a reading, or with only held values."""
    flagged: int
    """Those with a suspect or replaced value."""


class Columns:
    """One field of a block. A status of None marks a slot that does not have the field."""

    def __init__(self, block: Block, name: str) -> None:
        self.times = [each / MICROS for each in block.times]
        self.values = block.column(("value", name))
        remarks = block.column(("quality", name, "status"))
        self.statuses: list[str | None] = [
            remark or (None if value is None else "measured")
            for value, remark in zip(self.values, remarks, strict=True)
        ]
        self.methods = block.column(("quality", name, "method"))
        self.lows = block.column(("quality", name, "low"))
        self.highs = block.column(("quality", name, "high"))
        self.raws = block.column(("quality", name, "raw"))
        self.reasons = block.column(("quality", name, "reason"))

    def rows(self, part: slice = slice(None)) -> list[Row]:
        columns: tuple[list[Any], ...] = (
            self.times,
            self.values,
            self.statuses,
            self.methods,
            self.lows,
            self.highs,
            self.raws,
            self.reasons,
        )
        return [row for row in map(Row, *(column[part] for column in columns)) if row.status]


def rows(history: History, stream: str, node: str, name: str, span: Span) -> Iterator[Row]:
    """Every slot of one series, oldest first."""
    for block in history.blocks(stream, node, span):
        yield from Columns(block, name).rows()


def buckets(
    history: History, stream: str, node: str, name: str, span: Span, count: int
) -> list[Bucket]:
    """A finite span cut into `count` equal parts, without those that hold no slot.

    A part with one slot gives that slot's value exactly, so the same call serves a close view.
    """
    width = (span.end - span.start) / count or 1.0
    found: list[Bucket] = []
    gathering = _Gathering(0)
    for block in history.blocks(stream, node, span):
        columns = Columns(block, name)
        first = 0
        while first < len(columns.times):
            number = min(max(0, math.floor((columns.times[first] - span.start) / width)), count - 1)
            end = math.inf if number == count - 1 else span.start + (number + 1) * width
            stop = bisect_left(columns.times, end, first + 1)
            if number != gathering.number:
                found += gathering.buckets()
                gathering = _Gathering(number)
            gathering.add(columns, slice(first, stop))
            first = stop
    return found + gathering.buckets()


def days(
    history: History, stream: str, node: str, period: float, span: Span, zone: tzinfo = UTC
) -> list[Day]:
    """A node's completeness on each day of a finite span, also on those when it was silent.

    Slots are counted by the hour, so the span is taken to begin and end with whole hours of slots.
    Give one that ends at the stream's newest slot, or the rest of today counts as missing.
    """
    complete: Counter[date] = Counter()
    flagged: Counter[date] = Counter()
    start = span.start // HOUR * HOUR
    for tally in history.tallies(stream, node, Span(start, span.end)):
        for hour, (whole, flags) in tally.items():
            if start <= hour * HOUR <= span.end:
                day = datetime.fromtimestamp(hour * HOUR, zone).date()
                complete[day] += whole
                flagged[day] += flags
    found = []
    day = datetime.fromtimestamp(span.start, zone).date()
    while (midnight := _midnight(day, zone)) <= span.end:
        following = day + timedelta(days=1)
        first = math.ceil(max(midnight, span.start) / period)
        stop = min(math.ceil(_midnight(following, zone) / period), int(span.end // period) + 1)
        expected = max(0, stop - first)
        found.append(Day(day, expected, min(complete[day], expected), flagged[day]))
        day = following
    return found


def _midnight(day: date, zone: tzinfo) -> float:
    """The first whole hour of UTC in a day, since counts are kept by those hours."""
    return math.ceil(datetime.combine(day, time(), zone).timestamp() / HOUR) * HOUR


def is_number(value: object) -> bool:
    return type(value) in (int, float)


class _Gathering:
    """A bucket in the making, which may take slots from several blocks."""

    def __init__(self, number: int) -> None:
        self.number = number
        self._times: list[float] = []
        self._values: list[Any] = []
        self._bounds: list[float] = []
        self._statuses: Counter[str | None] = Counter()
        self._flagged: list[Row] = []

    def add(self, columns: Columns, part: slice) -> None:
        statuses = columns.statuses[part]
        if not any(statuses):
            return
        times = columns.times[part]
        if None in statuses:
            times = [each for each, status in zip(times, statuses, strict=True) if status]
        self._times += (times[0], times[-1])
        self._values += [value for value in columns.values[part] if value is not None]
        self._bounds += [end for end in columns.lows[part] + columns.highs[part] if end is not None]
        self._statuses.update(statuses)
        self._flagged += [
            row
            for index, status in enumerate(statuses, part.start)
            if status in FLAGS
            for row in columns.rows(slice(index, index + 1))
        ]

    def buckets(self) -> list[Bucket]:
        if not self._times:
            return []
        numbers = list(filter(is_number, self._values))
        mean = sum(numbers) / len(numbers) if numbers else None

        def distance(row: Row) -> float:
            reading = row.raw if row.status == "replaced" else row.value
            return float(abs(reading - (mean or 0))) if is_number(reading) else 0.0

        bucket = Bucket(
            first=self._times[0],
            last=self._times[-1],
            value=self._values[-1] if self._values else None,
            min=min(numbers, default=None),
            max=max(numbers, default=None),
            mean=mean,
            low=min(self._bounds, default=None),
            high=max(self._bounds, default=None),
            statuses={status: count for status, count in self._statuses.items() if status},
            flagged=max(self._flagged, key=distance, default=None),
        )
        return [bucket]
