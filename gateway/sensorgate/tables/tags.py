"""Finds the columns, such as a room or a depth, that tell a node's series apart.

The evidence is some stretches of the table in time order, as a list of rows for each series that is
known so far. A column is a tag in either of two cases.

- Rows *clash*: they have one time and different readings. The column tells them apart, and has the
  same values again at the next time.
- Its values *take turns*, each at a steady pace of its own, as sensors with their own clocks do. A
  state comes in runs, and a quality flag at no steady pace.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from sensorgate.api import parse_value
from sensorgate.tables.sources import Cells

FEWEST_CLASHES = 0.05
"""Of the rows. Fewer come of a clock that was set back, or of a corrected row."""
MOST = 0.6
"""The share that counts as "most", which leaves room for lost rows."""
NEARLY_ALL = 0.95
JITTER = 0.25
"""Of its usual step, by which a steady sensor may be early or late."""
FEWEST_STEPS = 3


class TimedRow(NamedTuple):
    time: float
    cells: Cells


Series = list[TimedRow]


def split(series: Iterable[Series], columns: Sequence[int]) -> list[Series]:
    """A series for each combination of these columns' values."""
    parts: defaultdict[tuple[object, ...], Series] = defaultdict(list)
    for number, rows in enumerate(series):
        for row in rows:
            parts[number, *(row.cells[at].strip() for at in columns)].append(row)
    return list(parts.values())


def clashes(series: list[Series], readings: Sequence[int]) -> int:
    """How many rows give another value for a time and a column that already have one."""
    count = 0
    for rows in series:
        for earlier, later in pairwise(rows):
            if earlier.time == later.time:
                pairs = ((earlier.cells[at].strip(), later.cells[at].strip()) for at in readings)
                count += any(one and other and one != other for one, other in pairs)
    return count


def has_clashes(series: list[Series], readings: Sequence[int]) -> bool:
    return clashes(series, readings) > FEWEST_CLASHES * sum(map(len, series))


def settling_clashes(
    series: list[Series], readings: Sequence[int], likely: list[int], others: list[int]
) -> list[int]:
    """The tags that the clashes call for. One of the `others` may be a steady reading instead."""
    tags: list[int] = []
    # The likely ones may settle the clashes together. Any other must do it alone.
    groups = (likely, MOST, NEARLY_ALL), (others, NEARLY_ALL, FEWEST_CLASHES)
    for candidates, recurring, may_leave in groups:
        while has_clashes(series, readings):
            left = {
                at: clashes(split(series, [at]), readings)
                for at in candidates
                if _recurrence(series, at) >= recurring and set(readings) - {at, *tags}
            }
            best = min(left, key=left.__getitem__, default=None)
            if best is None or left[best] > may_leave * clashes(series, readings):
                break
            tags.append(best)
            series = split(series, [best])
    return tags


def takes_turns(series: list[Series], column: int) -> bool:
    rows_in_turn = Counter[bool]()
    steady_steps = Counter[bool]()
    for rows in series:
        values = [row.cells[column].strip() for row in rows]
        [(commonest, _)] = Counter(values).most_common(1)
        rows_in_turn.update(
            value != before for before, value in pairwise(values) if value != commonest
        )
        for part in split([rows], [column]):
            steps = [later.time - earlier.time for earlier, later in pairwise(part)]
            if steps and part[0].cells[column].strip() != commonest:
                usual = median(steps) if len(steps) >= FEWEST_STEPS else 0
                steady_steps.update(abs(step - usual) < JITTER * usual for step in steps)
    return all(each[True] > MOST * each.total() for each in (rows_in_turn, steady_steps))


def smooths(series: list[Series], column: int, readings: Sequence[int]) -> bool:
    """Whether some reading moves less than half as much once the series are split by the column."""
    apart = split(series, [column])
    return any(2 * _movement(apart, at) < _movement(series, at) for at in readings)


def _movement(series: list[Series], column: int) -> float:
    total = 0.0
    for rows in series:
        cells = (parse_value(row.cells[column].strip().replace(",", ".")) for row in rows)
        numbers = [cell for cell in cells if isinstance(cell, int | float)]
        total += sum(abs(later - earlier) for earlier, later in pairwise(numbers))
    return total


def varies(series: list[Series], column: int) -> bool:
    return len(split(series, [column])) > len(series)


def _recurrence(series: list[Series], column: int) -> float:
    """The share of a column's values that are there again at the series' next time."""
    again = total = 0
    for rows in series:
        moments = [
            {row.cells[column].strip() for row in together}
            for _, together in groupby(rows, attrgetter("time"))
        ]
        for now, then in pairwise(moments):
            again += len(now & then)
            total += min(len(now), len(then))
    return again / total if total else 1
