"""Keeps a crowd of one-off topics out of the window, where each would cost as much as a sensor.

Once a stream has `CROWD` nodes that it has heard only once, the next new ones are visitors. A
visitor has no column, only a small record of its readings. When its slot closes, they are cleaned
apart from the stream, and published as usual. If it is heard in another slot it joins the stream,
and brings its first readings along.
"""

from collections.abc import Callable, Iterator
from itertools import count
from math import floor
from zlib import crc32

import msgspec
import numpy as np
from msgspec import Struct

from sensorgate.api import Rejected
from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.exchange import Outgoing
from sensorgate.engine.part import Part, Shelf
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State

CROWD = 100  # nodes
_LARGEST_RECORD = 2000  # bytes; a node that says more is no passer-by
_AT_ONCE = 100  # visitors that are cleaned together, which bounds the memory that it takes


class Visitor(Struct, array_like=True):
    name: str
    readings: list[tuple[str, Sample]]
    """Each with its topic. They share a slot."""
    published: int | None = None
    """The checksum of its message, once that has gone out."""


CleanApart = Callable[[list[Visitor], int, list[Annotation]], list[Outgoing]]
"""Gives the clean messages of these visitors, who share this slot."""

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Visitor).decode


class Lobby(Part):
    name = "lobby"
    lasting = True

    def __init__(self, state: State, clean_apart: CleanApart) -> None:
        self._state = state
        self._clean_apart = clean_apart
        self._shelf = Shelf("visitor")
        self.shelves = (self._shelf,)
        self.numbers: dict[str, int] = {}
        """The number of each visitor's record, oldest first."""
        self._next_number = count()
        self._unpublished: dict[int, set[str]] = {}
        """By slot."""
        self._annotations: list[Annotation] = []

    def slot_of(self, sample: Sample) -> int:
        return floor(sample.time / self._state.period + 0.5)

    def takes(self, name: str, topic: str, sample: Sample) -> bool:
        """Keep a reading of a node that the stream lacks, unless the node is to join at once."""
        slot = self.slot_of(sample)
        if name in self.numbers:
            # A backlog is spread over its slots only in the stream.
            if name not in self._unpublished.get(slot, ()) or self._state.queued:
                return False
            visitor = self._visitor(name)
        elif slot > self._state.window.newest and self._is_crowded():
            visitor = Visitor(name, [])
        else:
            return False
        if not self._may_pass_by(name, sample):
            return False
        visitor.readings.append((topic, sample))
        record = _pack(visitor)
        if len(record) > _LARGEST_RECORD:
            return False
        if name not in self.numbers:
            self._make_room()
            self._state.counts["visitors"] += 1
            self.numbers[name] = next(self._next_number)
            self._unpublished.setdefault(slot, set()).add(name)
        self._put(name, record)
        return True

    def release(self, name: str) -> Visitor:
        """The visitor joins the stream, or is forgotten."""
        visitor = self._visitor(name)
        self._shelf.discard(self.numbers.pop(name))
        self._unpublished.get(self._slot(visitor), set()).discard(name)
        return visitor

    def after_closing(self) -> None:
        if self.numbers:
            self._publish(self._state.window.newest)
            self._expire()

    def finish(self) -> None:
        self._publish(max(self._unpublished, default=0))

    def rewind(self, slot: int, shift: int) -> None:
        self.finish()
        for name in list(self.numbers):
            self.release(name)

    def annotated(self, annotations: list[Annotation], announce: bool) -> None:
        self._annotations = annotations

    def restored(self) -> None:
        for number in sorted(self._shelf):
            visitor = _unpack(self._shelf.get(number) or b"")
            self.numbers[visitor.name] = number
            if visitor.published is None:
                self._unpublished.setdefault(self._slot(visitor), set()).add(visitor.name)
        self._next_number = count(max(self._shelf, default=-1) + 1)

    def _is_crowded(self) -> bool:
        state = self._state
        if len(state.roster.nodes) < CROWD or state.config.settle == 1 or state.config.only:
            return False
        heard_again = np.count_nonzero(state.heard.nodes.count > 1)
        return len(state.roster.nodes) - int(heard_again) >= CROWD

    def _may_pass_by(self, name: str, sample: Sample) -> bool:
        """Not if the node is named, or an alarm watches it, or its values are to be held."""
        config = self._state.config
        wanted = self._state.roster.wanted(name, sample.fields)
        if name in config.nodes or not wanted:
            return False
        watched = {alarm.field for alarm in config.alarms_of(name).values()}
        if not watched.isdisjoint([*wanted, *config.derived_of(name)]):
            return False
        return all((each.reporting or config.reporting) == "periodic" for each in wanted.values())

    def _make_room(self) -> None:
        state = self._state
        if len(self.numbers) < state.limits.strays:
            return
        oldest = self._visitor(next(iter(self.numbers)))
        if oldest.published is None:
            limit = state.limits.strays
            raise Rejected(f"the stream has {limit} new nodes already (limits.strays)")
        self.release(oldest.name)
        # If it comes back, a revision of that slot would lack these readings.
        state.roster.floor = max(state.roster.floor, self._slot(oldest))

    def _expire(self) -> None:
        """As long as a stray in the window is remembered."""
        state = self._state
        horizon = state.window.newest - state.info.max_gap - 2 * state.window.length
        while self.numbers:
            oldest = self._visitor(next(iter(self.numbers)))
            if self._slot(oldest) >= horizon:
                return
            self.release(oldest.name)

    def _publish(self, through: int) -> None:
        output = self._state.output
        for slot in sorted(slot for slot in self._unpublished if slot <= through):
            for visitors in self._groups(self._unpublished.pop(slot)):
                messages = self._clean_apart(visitors, slot, self._annotations)
                payloads = {message.topic: message.payload for message in messages}
                for visitor in visitors:
                    topic = output.topic("clean", self._state.name, visitor.name)
                    visitor.published = crc32(payloads.get(topic, b""))
                    self._put(visitor.name, _pack(visitor))
                close = output.next_close()
                for message in messages:
                    message.close = close
                output.emit_slots(messages)

    def _groups(self, names: set[str]) -> Iterator[list[Visitor]]:
        ordered = sorted(names, key=self.numbers.__getitem__)
        for first in range(0, len(ordered), _AT_ONCE):
            yield [self._visitor(name) for name in ordered[first : first + _AT_ONCE]]

    def _visitor(self, name: str) -> Visitor:
        return _unpack(self._shelf.get(self.numbers[name]) or b"")

    def _put(self, name: str, record: bytes) -> None:
        # The encoder's buffer has room to spare, which a copy leaves behind.
        self._shelf.put(self.numbers[name], bytes(memoryview(record)))

    def _slot(self, visitor: Visitor) -> int:
        return self.slot_of(visitor.readings[0][1])
