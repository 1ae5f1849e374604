"""Brings a stream back from its records, which are found by name and may come in any order."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sensorgate.config import StreamConfig
from sensorgate.contracts.exchange import Record
from sensorgate.engine.checkpoint import log, memories, migrations
from sensorgate.engine.checkpoint.records import Head, Open, unpack_head
from sensorgate.engine.checkpoint.saving import Saver
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.ingest.timing import Timing
from sensorgate.engine.part import Part
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.window import Unsaved
from sensorgate.plugin_host import arrays


@dataclass
class Stored:
    """One stream's records, in the present layout."""

    config: StreamConfig
    head: Head
    rest: Iterator[Record]
    """Each part's in the order of their numbers. The log is large, so this is read only once."""
    migrated: list[Record]
    """Fills up as `rest` is read, with the records that have to be stored again."""

    @classmethod
    def read(cls, records: Iterator[Record]) -> "Stored":
        early: list[Record] = []
        found: dict[str, Record] = {}
        for record in records:
            if record.part in ("config", "head"):
                found[record.part] = record
            else:
                early.append(record)
            if len(found) == 2:
                break
        migrated: list[Record] = []
        head, rest = migrations.upgrade(found["head"], chain(early, records), migrated)
        config = StreamConfig.from_bytes(found["config"].value)
        return cls(config, unpack_head(head.value), rest, migrated)


class Restorer:
    def __init__(
        self, state: State, open_slots: OpenSlots, parts: list[Part], saver: Saver
    ) -> None:
        self._state = state
        self._open = open_slots
        self._parts = parts
        self._saver = saver

    def restore(self, stored: Stored, move_to: Callable[[int], None]) -> None:
        state = self._state
        head = stored.head
        state.epoch = head.epoch
        state.blameless = head.blameless
        state.sealed = head.sealed
        self._saver.sequence = head.sequence
        if head.newest is not None:
            move_to(head.newest)
            state.window.first = head.first
        state.window.widen(head.width, len(head.nodes["latest"]))
        by_part: defaultdict[str, list[Record]] = defaultdict(list)
        for record in stored.rest:
            if record.part == "log":
                self._saver.logs.append((record.number, log.replay(state.window, record.value)))
            else:
                by_part[record.part].append(record)
        state.window.unsaved = Unsaved()
        for record in stored.migrated:
            self._saver.put(record.part, record.number, record.value)
        if head.relative:
            [base] = by_part.pop("memories")
            head.memories = memories.toggled(head.memories, unpack_head(base.value, Any))
        timings = self._restore_open(head, by_part.pop("open", []))
        self._restore_series(head, by_part.pop("node", []), timings)
        for part in self._parts:
            self._restore_part(part, by_part)
        self._restore_models(by_part)
        for record in chain(*by_part.values()):  # their owners are no longer configured
            self._saver.drop(record.part, record.number)
        for part in self._parts:
            part.restored()

    def _restore_open(self, head: Head, records: Iterable[Record]) -> dict[int, Timing]:
        """Returns each node's latest timing."""
        timings = dict(head.timings)
        for record in records:
            entry: Open = arrays.unpack(record.value, Open)
            if record.number:
                self._saver.opens[1:] = [record.number]
            else:
                self._saver.has_all_open = True
            self._saver.sequence = max(self._saver.sequence, record.number)
            for slot, index, sample in entry.samples:
                self._open.keep(slot, index, sample)
            if record.number >= head.sequence:
                timings |= entry.timings
        return timings

    def _restore_series(
        self, head: Head, records: list[Record], timings: dict[int, Timing]
    ) -> None:
        state = self._state
        nodes: list[Node] = [arrays.unpack(record.value, Node) for record in records]
        for node in nodes:
            node.timing = timings.get(node.index) or Timing()
        state.heard.nodes.restore_matching(head.nodes)
        for name, memory in state.memories.items():
            memory.restore_matching(head.memories.get(name, {}))
        state.roster.floor = head.floor
        state.roster.restore(nodes, head.width)
        state.fit()

    def _restore_part(self, part: Part, by_part: dict[str, list[Record]]) -> None:
        for record in by_part.get(f"state/{part.name}", []):
            self._saver.saved[part.name] = record.value
        restore_part(part, by_part)

    def _restore_models(self, by_part: dict[str, list[Record]]) -> None:
        state = self._state
        state.host.width = len(state.roster.series)
        for hosted in state.host.plugins:
            for record in by_part.pop(f"plugin/{hosted.label}", []):
                loaded = hosted.load(record.value)
                # A decoder's state was stored so in layout 1, and moves to its own shelf.
                moved = hosted.report.kind == "decoder" and not hosted.report.benched
                if loaded is None or moved:
                    self._saver.drop(record.part, record.number)
                    continue
                # A column may have gone to another series since the model was stored.
                slot, columns = loaded
                reused = ~state.layout.used | (state.layout.columns.born > slot)
                hosted.forget([each for each in reused.nonzero()[0].tolist() if each in columns])


def restore_part(part: Part, by_part: dict[str, list[Record]]) -> None:
    """Give a part its own records, and take them out of `by_part`."""
    for record in by_part.pop(f"state/{part.name}", []):
        if (saved := arrays.unpack(record.value, part.saved_type | None)) is not None:
            part.restore(saved)
    for shelf in part.shelves:
        for record in by_part.pop(shelf.name, []):
            shelf.restore(record.number, record.value)
