"""Which series are worth comparing, found without looking at every pair."""

import re
from functools import lru_cache
from itertools import pairwise

import numpy as np

from sensorgate.api import Bools, Columns, Floats, Ints, Kind, Memory, Window

MOST_PEERS = 24
LARGEST_GROUP = 64
LOADS = re.compile(
    r"(?!.*temp).*(power|watt|current|flow|(?<![dgrt])rain|precip|motion|leak)", re.IGNORECASE
)
"""Fields that come in bursts. Only its name tells a meter's first kettle from a thermometer's first spike."""
DIRECTIONS = re.compile(r".*(direction|heading|azimuth|wind[._]?dir)", re.IGNORECASE)
"""Fields that are judged as angles, though nobody configured them."""


class Peers:
    """What sort each series of a stream is, and its gauges and angles lined up by field and then by place."""

    def __init__(self, columns: Columns) -> None:
        gauge = columns.kind == Kind.GAUGE
        self.angle: Bools = (columns.kind == Kind.ANGLE) | (gauge & _named(columns, DIRECTIONS))
        self.any_angle = bool(self.angle.any())
        self.load = _named(columns, LOADS)
        self.measures: Bools = gauge | self.angle
        self.periodic: Bools = self.measures & ~columns.on_change
        self.periodic_gauge: Bools = self.periodic & ~self.angle
        order = np.lexsort((_along_curve(columns.position), columns.field_id))
        self._order = order[self.measures[order]]
        self._rank = np.zeros(len(columns), np.int64)
        self._rank[self._order] = np.arange(len(self._order))
        fields = columns.field_id[self._order]
        self._first, self._end = (
            fields.searchsorted(columns.field_id, side) for side in ("left", "right")
        )
        gauges = self.periodic_gauge.nonzero()[0]
        self._by_node = gauges[columns.node_id[gauges].argsort(kind="stable")]
        nodes = columns.node_id[self._by_node]
        self._node_first, self._node_end = (
            nodes.searchsorted(columns.node_id, side) for side in ("left", "right")
        )

    def of(self, column: int) -> Ints:
        """The same field on the nearest other nodes."""
        first = max(
            self._first[column],
            min(self._rank[column] - MOST_PEERS // 2, self._end[column] - MOST_PEERS - 1),
        )
        return _without(self._order[first : self._end[column]], column)

    def siblings(self, column: int) -> Ints:
        """The node's other gauges."""
        return _without(self._by_node[self._node_first[column] : self._node_end[column]], column)

    def groups(self) -> list[Ints]:
        """The periodic gauges in groups of bounded size: a common field is split, and rare ones share a group."""
        order = self._order[self.periodic_gauge[self._order]]
        starts = np.unique(self._first[order], return_index=True)[1].tolist()
        groups: list[Ints] = []
        for first, end in pairwise([*starts, len(order)]):
            if groups and len(groups[-1]) + end - first <= LARGEST_GROUP:
                groups[-1] = np.concatenate([groups[-1], order[first:end]])
            else:
                groups += np.array_split(order[first:end], -(-(end - first) // LARGEST_GROUP))
        return groups


@lru_cache(maxsize=16)
def peers_in(columns: Columns) -> Peers:
    return Peers(columns)


def livelier(figures: Floats) -> float:
    """The figure that about one peer in six reaches, and two once there are five, so one faulty peer is no witness."""
    known = np.sort(figures[figures == figures])
    return float(known[-1 - (len(known) + 3) // 8]) if len(known) else 0.0


def allowance(window: Window) -> int:
    """How many series a detector may examine one by one in a slot. The rest wait their turn."""
    return 6 + len(window.columns) // 200


def next_in_turn(window: Window, memory: Memory, waiting: Ints, pause: int) -> list[int]:
    """The series to examine now: those that have waited longest by `memory.examined_at`, if `pause` slots."""
    if not len(waiting):
        return []
    waiting = waiting[np.abs(window.slot - memory.examined_at[waiting]) >= pause]
    chosen = waiting[memory.examined_at[waiting].argsort(kind="stable")[: allowance(window)]]
    memory.examined_at[chosen] = window.slot
    return list(dict.fromkeys(chosen.tolist()))


def _named(columns: Columns, pattern: re.Pattern[str]) -> Bools:
    names = {name for name in set(columns.field) if pattern.match(name)}
    return np.array([name in names for name in columns.field], bool)


def _without(columns: Ints, column: int) -> Ints:
    first = columns[: MOST_PEERS + 1]
    others: Ints = first[first != column]
    return others


def _along_curve(position: Floats) -> Ints:
    """A rank on a Z-order curve, which mostly keeps near places together. Unknown places come first."""
    known = ~np.isnan(position).any(axis=1)
    rank = np.zeros(len(position), np.int64)
    if known.any():
        offset = position[known] - position[known].min(axis=0)
        x, y = (offset / (offset.max() or 1) * 1023).astype(np.int64).T
        rank[known] = 1 + sum(
            (x >> bit & 1) << 2 * bit | (y >> bit & 1) << 2 * bit + 1 for bit in range(10)
        )
    return rank
