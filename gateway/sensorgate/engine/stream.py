"""One stream, put together from its parts."""

from collections.abc import Callable, Sequence
from math import floor
from typing import Any

from msgspec.structs import replace

from sensorgate.api import Reading, Rejected
from sensorgate.config import PluginRef
from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.epochs import order
from sensorgate.contracts.exchange import Outgoing, Record
from sensorgate.engine.checkpoint.restoring import Restorer, Stored
from sensorgate.engine.checkpoint.salvage import Remains
from sensorgate.engine.checkpoint.saving import Saver
from sensorgate.engine.closing import Closer
from sensorgate.engine.ingest.decoding import Decoding
from sensorgate.engine.ingest.lobby import Lobby, Visitor
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.ingest.placing import Stamped
from sensorgate.engine.ingest.receiving import Receiver
from sensorgate.engine.output import Output
from sensorgate.engine.part import Part
from sensorgate.engine.stages import STAGES
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.stages.describing import describing
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State
from sensorgate.plugin_host import arrays

_APART: dict[str, Any] = {
    "window": 4,
    "settle": 1,
    "decoder": PluginRef("json"),
    "imputer": (PluginRef("last"),),
    "aggregators": (),
}
"""The settings of a stream that cleans one slot's visitors, so that it costs little."""

ExtraStage = Callable[[State], Stage]
"""Makes a stage that runs after the engine's own, such as the one that feeds Home Assistant."""


class Cleaner:
    """Readings go from `receiver` to `open_slots`, and `closer` takes them through the stages."""

    def __init__(
        self,
        state: State,
        extra: Sequence[ExtraStage],
        new_epoch: Callable[[str], str],
        own: Sequence[type[Stage]] = STAGES,
    ) -> None:
        self.state = state
        self._new_epoch = new_epoch
        self.renew_epoch()
        decoding = Decoding(state)
        self.stages = [stage(state) for stage in own if stage.is_needed(state)]
        self.stages += [make(state) for make in extra]
        self.parts: list[Part] = []
        self.open_slots = OpenSlots(state)
        self.closer = Closer(state, self.open_slots, self.stages, self.parts, self.renew_epoch)
        lobby = Lobby(state, self._clean_apart)
        self.receiver = Receiver(state, self.open_slots, lobby, self.closer, decoding, self.stages)
        self.parts += [*self.receiver.parts, *self.stages]
        self._timed = [part for part in self.parts if type(part).due is not Part.due]
        state.memories |= {part.name: part.memory for part in self.parts if part.memory}
        state.parts = {part.name: part for part in self.parts}
        self.saver: Saver | None = None

    def renew_epoch(self, after: str = "") -> None:
        self.state.epoch = self._new_epoch(max(after, self.state.epoch, key=order))

    def due(self) -> float | None:
        """When a part next needs `wake`."""
        times = [time for part in self._timed if (time := part.due()) is not None]
        return min(times, default=None)

    def wake(self, now: float) -> None:
        for part in self._timed:
            if (time := part.due()) is not None and time <= now:
                part.advance(now)

    def finish(self) -> None:
        for part in self.parts:
            part.finish()
        self.closer.finish()

    def place(self, name: str, sample: Sample, slot: int | None = None) -> None:
        """Take a reading that has its time already."""
        placing = self.receiver.placing
        try:
            placing.take(name, "", sample, sample.time, slot)
        except Rejected as error:
            placing.reject(Stamped(name, "", sample.time, sample.fields), sample.time, str(error))

    def start_saving(self) -> Saver:
        self.saver = Saver(self.state, self.open_slots, self.parts)
        return self.saver

    def resume(self, stored: Stored) -> None:
        """Carry on from the store, which may have been written under other settings."""
        state = self.state
        restorer = Restorer(state, self.open_slots, self.parts, self.start_saving())
        restorer.restore(stored, self.closer.move_to)
        state.stirred |= self.open_slots.nodes_waiting()
        self._drop_ignored()
        if stored.config.window < state.config.window:
            # What was published before the old window is not known.
            state.roster.raise_floor(state.window.newest - stored.config.window)

    def salvage(self, remains: Remains) -> None:
        """Start afresh, with the readings that were waiting."""
        remains.restore_lasting(self.parts)
        self.renew_epoch(after=remains.epoch())
        self.start_saving()
        readings = remains.readings()
        if readings:
            self.closer.move_to(floor(readings[0].sample.time / self.state.period) - 1)
        for name, sample in readings:
            if name is None:
                nameless = Stamped("", "", sample.time, sample.fields)
                cause = "the record of its node was damaged"
                self.receiver.placing.reject(nameless, sample.time, cause, limited=False)
            else:
                self.place(name, sample)

    def lasting_records(self) -> list[Record]:
        """What the stream hands on to the one that takes its place."""
        name = self.state.name
        records = []
        for part in self.parts:
            if part.lasting:
                records.append(Record(name, f"state/{part.name}", 0, arrays.pack(part.save())))
                for shelf in part.shelves:
                    records += [Record(name, shelf.name, at, shelf.get(at) or b"") for at in shelf]
        return records

    def _clean_apart(
        self, visitors: list[Visitor], slot: int, annotations: list[Annotation]
    ) -> list[Outgoing]:
        """The clean messages of the lobby's visitors, from a small stream made for one slot."""
        state = self.state
        output = Output(state.output.prefix)
        config = replace(state.config, **_APART, max_gap=state.config.period)
        other = Cleaner(state.apart(config, output), (), lambda _: state.epoch)
        for part in other.parts:
            part.annotated(annotations, announce=False)
        other.closer.move_to(slot - 1)
        for visitor in visitors:
            declared = describing(state).declarations(visitor.name)
            describing(other.state).described(visitor.name, Reading({}, declared=declared))
            for _, sample in visitor.readings:
                other.place(visitor.name, sample, slot)
        other.finish()
        del other.state.counts["slots"]
        state.counts.update(other.state.counts)
        other._dismantle()
        messages = output.take_messages()
        for message in messages:
            if message.kind == "rejected":
                state.output.emit(message)
        topics = {output.topic("clean", state.name, visitor.name) for visitor in visitors}
        return [message for message in messages if message.topic in topics]

    def _dismantle(self) -> None:
        """The parts refer to each other, and would keep their arrays until a full collection."""
        for holder in (*self.parts, *self.state.host.plugins, self.state):
            vars(holder).clear()

    def _drop_ignored(self) -> None:
        roster = self.state.roster
        unwanted = roster.unwanted()
        for series in filter(None, map(roster.series.__getitem__, unwanted)):
            self.open_slots.discard_field(series.node, series.field)
        if unwanted:
            # If a node comes back, it must not use the revisions of its slots again.
            roster.floor = self.state.window.newest
            self.closer.evict(unwanted, waiting_too=True)
