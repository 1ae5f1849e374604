"""Which series each test suits, and which are worth comparing, without looking at every pair."""

from itertools import pairwise

import numpy as np

from sensorgate.api import Bools, Columns, Floats, Ints, Kind, Window
from sensorgate_plugins.outliers._readings import known

MOST_PEERS = 24
LARGEST_GROUP = 64
CURVE_BITS = 10  # places are told apart to a thousandth of the site's width


class Peers:
    """A stream's series by sort, and its gauges and angles lined up by field and then by place."""

    def __init__(self, columns: Columns) -> None:
        gauge = columns.kind == Kind.GAUGE
        self.angle: Bools = columns.kind == Kind.ANGLE
        self.any_angle = bool(self.angle.any())
        self.measures: Bools = gauge | self.angle
        self.smooth: Bools = columns.by_identity(lambda each: each.motion == "smooth")
        self.load: Bools = columns.bursting | columns.amount
        self.local: Bools = columns.can_spike | columns.by_identity(lambda each: each.local)
        # A battery or a radio link may sit still, jitter or fade, and the sensor be sound.
        diagnostic = columns.by_identity(lambda each: each.diagnostic)
        self.periodic: Bools = self.measures & ~columns.on_change & ~diagnostic
        self.periodic_gauge: Bools = self.periodic & ~self.angle

        order = np.lexsort((_along_curve(columns.position), columns.field_id))
        self._order = order[self.measures[order]]
        self._rank = np.zeros(len(columns), np.int64)
        self._rank[self._order] = np.arange(len(self._order))
        fields = columns.field_id[self._order]
        self._first = fields.searchsorted(columns.field_id, "left")
        self._end = fields.searchsorted(columns.field_id, "right")
        self.company: Ints = self._end - self._first - self.measures
        """How many other nodes have the same field."""
        self.most_company = int(self.company.max(initial=0))
        self.capricious: Bools = columns.can_spike & (self.company == 0)
        """It may do almost anything, and no other node can say otherwise."""
        self.testable: Bools = self.periodic_gauge & ~self.capricious
        """Noise or an offset would show in it."""

        gauges = self.periodic_gauge.nonzero()[0]
        self._by_node = gauges[columns.node_id[gauges].argsort(kind="stable")]
        nodes = columns.node_id[self._by_node]
        self._node_first = nodes.searchsorted(columns.node_id, "left")
        self._node_end = nodes.searchsorted(columns.node_id, "right")

    def of(self, column: int) -> Ints:
        """The same field on the nearest other nodes."""
        end = self._end.item(column)
        centred = min(self._rank.item(column) - MOST_PEERS // 2, end - MOST_PEERS - 1)
        return _without(self._order[max(self._first.item(column), centred) : end], column)

    def siblings(self, column: int) -> Ints:
        """The node's other gauges."""
        return _without(self._by_node[self._node_first[column] : self._node_end[column]], column)

    def groups(self) -> list[Ints]:
        """The testable series in bounded groups. Common fields are split, and rare ones share."""
        order = self._order[self.testable[self._order]]
        starts = np.diff(self._first[order], prepend=-1).nonzero()[0].tolist()
        groups: list[Ints] = []
        for first, end in pairwise([*starts, len(order)]):
            if groups and len(groups[-1]) + end - first <= LARGEST_GROUP:
                groups[-1] = np.concatenate([groups[-1], order[first:end]])
            else:
                groups += np.array_split(order[first:end], -(-(end - first) // LARGEST_GROUP))
        return groups


def peers_in(columns: Columns) -> Peers:
    return columns.derived(Peers)


def livelier(figures: Floats) -> float:
    """What one peer in six reaches, and two of five, so that one faulty peer is no witness."""
    ordered: list[float] = sorted(known(figures).tolist())
    return ordered[-1 - (len(ordered) + 3) // 8] if ordered else 0.0


def allowance(window: Window) -> int:
    """How many series a detector may examine one by one in a slot. The rest wait their turn."""
    return 6 + len(window.columns) // 200


def next_in_turn(window: Window, examined_at: Ints, waiting: Ints, pause: int) -> list[int]:
    """The series to examine now: those that have waited longest, and at least `pause` slots."""
    due = [each for each in waiting.tolist() if abs(window.slot - examined_at.item(each)) >= pause]
    if not due:
        return due
    chosen = sorted(due, key=examined_at.item)[: allowance(window)]
    for column in chosen:
        examined_at[column] = window.slot
    return list(dict.fromkeys(chosen))


def _without(columns: Ints, column: int) -> Ints:
    first = columns[: MOST_PEERS + 1]
    others: Ints = first[first != column]
    return others


def _along_curve(position: Floats) -> Ints:
    """A rank on a Z-order curve, which mostly keeps near places together. Unknown ones are 0."""
    placed = ~np.isnan(position).any(axis=1)
    rank = np.zeros(len(position), np.int64)
    if placed.any():
        offset = position[placed] - position[placed].min(axis=0)
        x, y = (offset / (offset.max() or 1) * (2**CURVE_BITS - 1)).astype(np.int64).T
        rank[placed] = 1 + sum(
            (x >> bit & 1) << 2 * bit | (y >> bit & 1) << 2 * bit + 1 for bit in range(CURVE_BITS)
        )
    return rank
