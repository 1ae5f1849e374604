"""The annotations that bear on a stream now, and the cells that they cover."""

from collections.abc import Iterator
from math import ceil, floor, inf, isnan

from sensorgate.contracts.annotations import Annotation
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import Cell


class Book:
    def __init__(self, state: State) -> None:
        self._state = state
        self.standing: list[Annotation] = []
        """Those that are not withdrawn, until the window has left them behind.

        They are in the order of their starts. Notes are left out.
        """
        self.added: list[Annotation] = []
        self.withdrawn: list[Annotation] = []
        """These two have yet to be applied to the slots that are in the window."""

    def covering(self, kind: str, node: str, field: str | None, time: float) -> Annotation | None:
        """With no field, only one about the whole node counts."""
        for each in self.standing:
            if each.start > time:
                break
            if each.kind == kind and each.overlaps(time, time) and each.concerns(node, field or ""):
                return each
        return None

    def covering_cell(self, kind: str, slot: int, column: int) -> Annotation | None:
        series = self._state.roster.series[column]
        if series is None or not self.standing:
            return None
        return self.covering(kind, series.node.name, series.field, self.taken(slot, series.node))

    def is_replaced_between(self, earlier: int, slot: int, column: int) -> bool:
        series = self._state.roster.series[column]
        return series is not None and any(
            each.kind == "replaced"
            and each.concerns(series.node.name, series.field)
            and earlier < self.first_slot(each, series.node) <= slot
            for each in self.standing
        )

    def excused_until(self, node: str, field: str | None, start: float, end: float) -> float:
        """The end of the last span of bad readings that touches these times; -inf if none does."""
        ends = (
            inf if each.end is None else each.end
            for each in self.standing
            if each.kind == "bad" and each.overlaps(start, end) and each.concerns(node, field or "")
        )
        return max(ends, default=-inf)

    def taken(self, slot: int, node: Node) -> float:
        """When the node's reading in this slot was taken, or else the slot's time."""
        time = self._state.window.observed(slot, node.index)
        return slot * self._state.period if isnan(time) else time

    def columns(self, annotation: Annotation) -> Iterator[tuple[Node, list[int]]]:
        nodes = self._state.roster.nodes
        names = nodes if annotation.node is None else nodes.keys() & {annotation.node}
        for node in map(nodes.__getitem__, names):
            fields = node.columns.items()
            yield node, [column for field, column in fields if annotation.field in (None, field)]

    def first_slot(self, annotation: Annotation, node: Node) -> int:
        """The first whose reading was taken at the annotation's start, or later."""
        slot = floor(annotation.start / self._state.period)
        while self.taken(slot, node) < annotation.start:
            slot += 1
        return slot

    def cells(self, annotation: Annotation) -> Iterator[Cell]:
        """Those in the window that it covers, and that can still be revised."""
        window = self._state.window
        end = inf if annotation.end is None else annotation.end
        last = window.newest if end == inf else min(window.newest, ceil(end / self._state.period))
        for node, columns in self.columns(annotation):
            first = max(self.first_slot(annotation, node), window.oldest, node.floor + 1)
            for slot in range(first, last + 1):
                if self.taken(slot, node) < end:
                    yield from ((slot, column) for column in columns)

    def is_past(self, annotation: Annotation) -> bool:
        """Whether it ends before every slot in the window."""
        window = self._state.window
        end = annotation.start if annotation.kind == "replaced" else annotation.end
        oldest = (window.oldest - 1) * self._state.period
        return window.started and end is not None and end < oldest
