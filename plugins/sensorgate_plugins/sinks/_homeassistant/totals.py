"""Works out the hourly rows of a total.

Home Assistant keeps for each hour the last `state`, and a `sum` of all rises. Differences of sums
are what its Energy dashboard shows. The cleaned totals give a curve of how much had been used by
each moment. A stored row from before the change fixes the curve's height, and later rows are read
off the curve. If the last of them was wrong, Home Assistant has gone on counting from a wrong sum,
so everything from there on is shifted too. Doing all this twice changes nothing.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import islice, pairwise
from math import isclose
from typing import NamedTuple

from sensorgate_plugins.sinks._homeassistant.ledger import HOUR, Hours, Row

_LAG = 1800  # seconds for which a total may await confirmation before it is shown
_LAG_READINGS = 5  # by how many readings the state that is shown may trail the slots
_ROUNDING = 1e-6  # of a state that was converted to another unit
_NEAR_ZERO = 0.01  # of the level before a fall


class Point(NamedTuple):
    time: float
    total: float
    measured: bool


class Plan(NamedTuple):
    hours: Hours
    shift_from: int = 0
    shift: float = 0.0


def points_of(rows: list[Row], field: str, convert: Callable[[float], float]) -> list[Point]:
    """A total that was held until it went missing did not stand still: its meter was silent."""
    points: list[Point] = []
    for row in rows:
        cell = row.cells.get(field)
        if cell is None:
            while points and not points[-1].measured:
                points.pop()
        elif not cell.doubted:
            points.append(Point(row.time, convert(cell.value), cell.measured))
    return points


def plan(points: list[Point], stored: Hours, changed: int, until: int) -> Plan:
    """What to write, when the points from `changed` on are new. No hour ends after `until`."""
    if len(points) < 2:
        return Plan({})
    curve = _Curve(points)
    last_end = min(until, int(points[-1].time // HOUR * HOUR))
    starts = [
        start
        for start, row in sorted(stored.items())
        if points[0].time <= start + HOUR <= last_end and {"state", "sum"} <= row.keys()
    ]
    if not starts:
        return Plan({})
    # A new reading moves the whole line back to the reading before it.
    firm = max((each.time for each in points if each.measured and each.time < changed), default=0)
    anchor = max((start for start in starts if start + HOUR <= firm), default=starts[0])
    shown = curve.used_when_shown(anchor + HOUR, stored[anchor]["state"])
    base = stored[anchor]["sum"] - (curve.used(anchor + HOUR) if shown is None else shown)
    hours = {
        start: {"state": curve.total(start + HOUR), "sum": base + curve.used(start + HOUR)}
        for start in range(anchor + HOUR, last_end, HOUR)
    }
    return Plan(hours, starts[-1], _error(curve, base, starts[-1] + HOUR, stored[starts[-1]]))


def _error(curve: "_Curve", base: float, end: int, row: dict[str, float]) -> float:
    """What a stored row's sum lacks, allowing for a state that was shown late."""
    counted = row["sum"] - base
    used = curve.used_when_shown(end, row["state"])
    if used is None:
        in_step = curve.used(end - _LAG) <= counted <= curve.used(end)
        used = counted if in_step else curve.used(end)
    return 0.0 if isclose(base + used, row["sum"], abs_tol=1e-9) else used - counted


class _Curve:
    def __init__(self, points: list[Point]) -> None:
        self._points = points
        self._times = [point.time for point in points]
        steps = list(pairwise(points))
        fastest = max((new.total - old.total) / (new.time - old.time) for old, new in steps)
        self._used = [0.0]
        for old, new in steps:
            self._used.append(self._used[-1] + _rise(old, new, fastest))

    def used(self, time: float) -> float:
        """Since the first point."""
        after = min(max(1, bisect_left(self._times, time)), len(self._times) - 1)
        start, end = self._times[after - 1 : after + 1]
        share = min(max((time - start) / (end - start), 0), 1)
        return self._used[after - 1] + share * (self._used[after] - self._used[after - 1])

    def total(self, time: float) -> float:
        before = max(0, bisect_right(self._times, time) - 1)
        return self._points[before].total + self.used(time) - self._used[before]

    def used_when_shown(self, end: int, state: float) -> float | None:
        """What had been used when the total was `state`, if it was that shortly before `end`."""
        if isclose(self.total(end), state, rel_tol=0, abs_tol=_ROUNDING):
            return self.used(end)
        earlier = range(bisect_right(self._times, end) - 1, -1, -1)
        measured = (index for index in earlier if self._points[index].measured)
        for index in islice(measured, _LAG_READINGS):
            if isclose(self._points[index].total, state, rel_tol=0, abs_tol=_ROUNDING):
                return self._used[index]
        return None


def _rise(old: Point, new: Point, fastest: float) -> float:
    """After a fall, a total counts if it can have grown from zero. If not, it is another meter."""
    if new.total >= old.total:
        return new.total - old.total
    reachable = max(_NEAR_ZERO * old.total, fastest * (new.time - old.time))
    restarted = 0 <= new.total <= min(reachable, old.total / 2)
    return new.total if restarted else 0.0
