"""Admits a timed reading to its series and its slot, or says that it is too old for the window."""

from collections.abc import Mapping
from math import inf

import msgspec
from msgspec import Struct

from sensorgate.api import Reading, Rejected, Value
from sensorgate.contracts.exchange import Overdue, Spans
from sensorgate.contracts.times import format_time
from sensorgate.engine.ingest.lobby import Lobby, Visitor
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.ingest.rejections import Rejections
from sensorgate.engine.ingest.slotting import Slotting
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State


class Stamped(Struct, array_like=True, omit_defaults=True):
    """A reading with a device's time, whose node may not have been admitted yet."""

    node: str
    topic: str
    time: float
    fields: dict[str, Value]
    doubted: Mapping[str, str] | None = None


class Placing:
    def __init__(
        self,
        state: State,
        open_slots: OpenSlots,
        lobby: Lobby,
        stages: list[Stage],
        rejections: Rejections,
    ) -> None:
        self._state = state
        self._open = open_slots
        self._lobby = lobby
        self._stages = stages
        self._hearing = [stage for stage in stages if type(stage).hear is not Stage.hear]
        self._rejections = rejections
        self.slotting = Slotting(state, open_slots, self._is_revisable)
        self._first = inf
        self._last = -inf
        self._overdue: Overdue | None = None

    def take(
        self, name: str, topic: str, sample: Sample, now: float, slot: int | None = None
    ) -> None:
        """Admit and place a reading whose time is settled. Raises `Rejected` past a limit."""
        node = self._state.roster.nodes.get(name)
        if node is None and self.takes_as_visitor(name, topic, sample):
            return
        if node is None or not sample.fields.keys() <= node.columns.keys():
            node, sample.fields = self.admit(name, sample.fields)
        if node is not None and sample.fields:
            self.place(node, topic, sample, now, False, slot)

    def takes_as_visitor(self, name: str, topic: str, sample: Sample) -> bool:
        """Offer the lobby a reading of a node that the stream lacks."""
        if self._open.bottomless or not self._lobby.takes(name, topic, sample):
            return False
        self._first = min(self._first, sample.time)
        self._last = max(self._last, sample.time)
        return True

    def admit(self, name: str, fields: dict[str, Value]) -> tuple[Node | None, dict[str, Value]]:
        """The node, and the fields that are not ignored."""
        admitted = self._state.roster.admit(name, fields, self._state.window.newest + 1)
        if name in self._lobby.numbers and admitted[0]:
            self._bring_along(admitted[0], self._lobby.release(name))
        return admitted

    def _bring_along(self, node: Node, visitor: Visitor) -> None:
        """Place the readings of a visitor that has joined the stream."""
        state = self._state
        for topic, sample in visitor.readings:
            slot = self._lobby.slot_of(sample)
            try:
                _, sample.fields = self.admit(node.name, sample.fields)
                if visitor.published is None:
                    self.place(node, topic, sample, sample.time)
                elif not self._open.is_final(node, slot):
                    self._open.add(slot, node, sample, sample.time)
                    state.published_apart[slot, node.index] = visitor.published
            except Rejected as error:
                reading = Stamped(node.name, topic, sample.time, sample.fields)
                self.reject(reading, sample.time, str(error))

    def place(
        self,
        node: Node,
        topic: str,
        sample: Sample,
        now: float,
        live: bool = False,
        slot: int | None = None,
    ) -> None:
        """`live`: it came at once, and not in a backlog. Raises `Rejected` past a limit."""
        state = self._state
        if slot is None:
            slot = self.slotting.slot_for(node, topic, sample)
        if not self._is_revisable(node, slot, sample, topic):
            return
        if not self._open.add(slot, node, sample, now):
            return
        state.counts["readings"] += len(sample.fields)
        if slot <= state.window.newest:
            state.counts["late"] += 1
            live = False
        live = live and sample.time == node.timing.newest
        for stage in self._hearing:
            sample = stage.hear(node, sample, live) or sample

    def _is_revisable(self, node: Node, slot: int, sample: Sample, topic: str = "") -> bool:
        """A reading that is too old is left to the history. With none, it leaves as a rejection."""
        state = self._state
        time = sample.time
        if time < self._first:
            self._first = time
        if time > self._last:
            self._last = time
        if slot > state.window.newest or not self._open.is_final(node, slot):
            return True
        if state.output.has_history:
            state.counts["overdue"] += 1
            overdue = self._overdue = self._overdue or Overdue(time, time)
            overdue.first = min(overdue.first, time)
            overdue.last = max(overdue.last, time)
            overdue.count += 1
            overdue.nodes.add(node.name)
        else:
            reading = Stamped(node.name, topic, time, sample.fields)
            now = state.window.newest * state.period
            self.reject(reading, now, "older than the window", limited=False)
        return False

    def reject(self, reading: Stamped, now: float, reason: str, limited: bool = True) -> None:
        """Reject one reading, of a message that may have had others."""
        body = {"time": format_time(reading.time), "node": reading.node, "fields": reading.fields}
        self._rejections.add(reading.topic, msgspec.json.encode(body), now, reason, limited=limited)

    def tell(self, name: str, reading: Reading, now: float) -> None:
        """Pass on what a reading says of its node, apart from values."""
        for stage in self._stages:
            if reading.declared or reading.title:
                stage.described(name, reading)
            stage.told(name, reading, now)
        node = self._state.roster.nodes.get(name)
        if node is not None and node.gone == reading.online:
            self._state.roster.set_gone(node, not reading.online)
            for stage in self._stages:
                stage.announced(node, now)

    def take_spans(self) -> Spans | None:
        spans = Spans(self._first, self._last, self._overdue) if self._first <= self._last else None
        self._first = inf
        self._last = -inf
        self._overdue = None
        return spans
