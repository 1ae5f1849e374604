"""A stream's state as records for the store, and back.

- `config`: the settings, so that a stream which is removed or changed can still close its open slots.
- `node`: one for each node, written when its fields or its health change.
- `log`: appended when slots close, with their rows and the earlier cells that changed. It leaves with the window.
- `open`: appended as readings wait for their slots, and dropped once those have closed.
- `head`: the position and what changes with every slot.
- `sent/NAME` and `plugin/LABEL`: the revisions of aggregates, and what plugins remember.
"""

import zlib
from collections import deque
from collections.abc import Iterable
from math import ceil
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sensorgate.contracts.exchange import Checkpoint, Drop, Record
from sensorgate.engine import log
from sensorgate.engine.clocks import DataClock
from sensorgate.engine.gate import Gate
from sensorgate.engine.hosting import Host
from sensorgate.engine.intake import Intake
from sensorgate.engine.roster import Node, Timing
from sensorgate.engine.samples import Sample
from sensorgate.engine.slots import Changes, Slots
from sensorgate.plugin_host import arrays

_STATE_BYTES = 5  # of each plugin's state written for each series and slot, on average
_SAVE_EVERY = 8, 600  # slots, at least and at most
_STAGGER = 2  # slots


class Head(Struct):
    epoch: str
    sequence: int
    newest: int | None
    first: int
    width: int
    floor: int
    blameless: int
    clock: DataClock
    timings: dict[int, Timing]
    traits: Any
    activity: Any
    deferred: dict[int, tuple[int, list[tuple[int, int]]]]


class Open(Struct, array_like=True):
    clock: DataClock
    timings: dict[int, Timing]
    samples: list[tuple[int, int, Sample]]


class Journal:
    def __init__(self, host: Host, intake: Intake, slots: Slots, gate: Gate) -> None:
        self._state, self._host, self._intake, self._slots, self._gate = (
            host.state,
            host,
            intake,
            slots,
            gate,
        )
        self._sequence = 0
        self._logs: deque[tuple[int, int]] = deque()
        """The number and the newest slot of each."""
        self._opens: list[int] = []
        self._saves: dict[tuple[str, int], int] = {}
        """The slot at which each stripe of each plugin's state is next due."""
        self._head: tuple[str, int | None] | None = None
        self._clock = b""
        self._next = Checkpoint()
        self._put("config", 0, self._state.config.to_bytes())
        intake.added, slots.changes = [], Changes()

    def checkpoint(self, final: bool) -> Checkpoint:
        state, history, changes = self._state, self._state.history, self._slots.changes
        assert changes is not None
        self._slots.changes = Changes()
        self._sequence += 1
        if changes.rewound:
            self._start_over(changes)
        if changes.slots or changes.cleared[0]:
            self._put(
                "log", self._sequence, log.entry(history, changes, state.roster.layout.owners)
            )
            self._logs.append((self._sequence, history.newest))
        while self._logs and self._logs[0][1] < history.oldest:
            self._drop("log", self._logs.popleft()[0])
        for index in sorted(state.roster.changed):
            if node := state.roster.by_index[index]:
                self._put("node", index, arrays.pack(replace(node, timing=Timing())))
            else:
                self._drop("node", index)
        state.roster.changed.clear()
        position = state.epoch, history.newest if history.started else None
        if changes.slots or changes.cleared[0] or position != self._head:
            self._head = position
            self._put_head()
        self._put_open(closed=bool(changes.slots))
        self._put_sent()
        self._put_plugins(final)
        checkpoint, self._next = self._next, Checkpoint()
        return checkpoint

    def _put(self, part: str, number: int, value: bytes) -> None:
        self._next.records.append(Record(self._state.name, part, number, value))

    def _drop(self, part: str, first: int, last: int | None = None) -> None:
        self._next.drops.append(
            Drop(self._state.name, part, first, first if last is None else last)
        )

    def _start_over(self, changes: Changes) -> None:
        state, history = self._state, self._state.history
        self._next = Checkpoint([Drop(state.name)])
        self._put("config", 0, state.config.to_bytes())
        self._logs.clear()
        self._saves.clear()
        changes.slots, changes.cells = (
            set(range(max(history.first, history.oldest), history.newest + 1)),
            set(),
        )
        for aggregation in self._slots.aggregations:
            aggregation.unsaved = set(aggregation.sent)

    def _put_head(self) -> None:
        state, roster, slots = self._state, self._state.roster, self._slots
        head = Head(
            state.epoch,
            self._sequence,
            state.history.newest if state.history.started else None,
            state.history.first,
            len(roster.series),
            roster.floor,
            slots.health.blameless,
            self._gate.clock,
            {node.index: node.timing for node in roster.nodes.values()},
            state.traits.arrays(),
            roster.activity.arrays(),
            slots.filling.deferred,
        )
        self._put("head", 0, zlib.compress(arrays.pack(head), 1))

    def _put_open(self, closed: bool) -> None:
        """Append the readings that have come. After a close, one record of those still waiting replaces them all."""
        intake, roster, clock = self._intake, self._state.roster, arrays.pack(self._gate.clock)
        samples, intake.added = intake.added or [], []
        if closed and self._opens:
            self._drop("open", self._opens[0], self._opens[-1])
            self._opens = []
            slots = intake.waiting.items()
            samples = [
                (slot, index, each)
                for slot, nodes in slots
                for index, own in nodes.items()
                for each in own
            ]
        if samples or (clock != self._clock and not closed):
            timings = (
                {} if closed else {index: roster.node(index).timing for _, index, _ in samples}
            )
            self._put("open", self._sequence, arrays.pack(Open(self._gate.clock, timings, samples)))
            self._opens[1:] = [self._sequence]
        self._clock = clock

    def _put_sent(self) -> None:
        for aggregation in self._slots.aggregations:
            for end in aggregation.unsaved:
                part, number = f"sent/{aggregation.name}", round(end * 1e6)
                if end in aggregation.sent:
                    self._put(part, number, aggregation.sent[end])
                else:
                    self._drop(part, number)
            aggregation.unsaved.clear()

    def _put_plugins(self, final: bool) -> None:
        slot, series = self._state.history.newest, max(1, len(self._state.roster.series))
        for hosted in self._host.plugins:
            width = min(hosted.stripe_width, series)
            # An aggregator that cannot be revised must not forget what it has sent.
            every_slot = hosted.report.kind == "aggregator"
            for stripe in range(ceil(series / width)):
                # Stripes take turns, so that no commit is large.
                due = self._saves.setdefault(
                    (hosted.label, stripe), slot if every_slot else slot + _STAGGER * stripe
                )
                if final or slot >= due:
                    packed = hosted.save(stripe)
                    wait = min(
                        max(len(packed or b"") // (_STATE_BYTES * width), _SAVE_EVERY[0]),
                        _SAVE_EVERY[1],
                    )
                    self._saves[hosted.label, stripe] = slot + (
                        1 if packed and every_slot else wait
                    )
                    if packed:
                        self._put(f"plugin/{hosted.label}", stripe, packed)

    def restore(self, head_record: bytes, records: Iterable[Record]) -> None:
        """Take back the records that follow the head, in the store's order."""
        state, roster, history = self._state, self._state.roster, self._state.history
        head: Head = arrays.unpack(zlib.decompress(head_record), Head)
        state.epoch, self._sequence, self._gate.clock = head.epoch, head.sequence, head.clock
        roster.floor, self._slots.health.blameless = head.floor, head.blameless
        self._slots.filling.deferred = head.deferred
        if head.newest is not None:
            self._slots.move_to(head.newest)
            history.first = head.first
        history.widen(head.width, len(head.activity["heard"]))
        nodes: list[Node] = []
        timings, plugins = dict(head.timings), deque[Record]()
        for record in records:
            if record.part == "log":
                self._logs.append((record.number, log.replay(history, record.value)))
            elif record.part == "node":
                nodes.append(arrays.unpack(record.value, Node))
            elif record.part == "open":
                self._restore_open(record, timings if record.number >= head.sequence else None)
            elif record.part.startswith("plugin/"):
                plugins.append(record)
            else:
                self._restore_sent(record)
        for node in nodes:
            node.timing = timings.get(node.index) or Timing()
        state.traits.restore(head.traits)
        roster.activity.restore(head.activity)
        roster.restore(nodes, head.width)
        state.fit()
        by_part = {f"plugin/{hosted.label}": hosted for hosted in self._host.plugins}
        while plugins:
            record = plugins.popleft()
            if not (record.part in by_part and by_part[record.part].load(record.value)):
                self._drop(record.part, record.number)

    def _restore_open(self, record: Record, timings: dict[int, Timing] | None) -> None:
        entry: Open = arrays.unpack(record.value, Open)
        self._opens[1:] = [record.number]
        self._sequence = max(self._sequence, record.number)
        for slot, index, sample in entry.samples:
            self._intake.restore(slot, index, sample)
        if timings is not None:
            timings |= entry.timings
            self._gate.clock = entry.clock

    def _restore_sent(self, record: Record) -> None:
        for aggregation in self._slots.aggregations:
            if record.part == f"sent/{aggregation.name}":
                aggregation.sent[record.number / 1e6] = record.value
                return
        self._drop(record.part, record.number)
