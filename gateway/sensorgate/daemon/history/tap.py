"""The history's work in the worker: it gathers each commit's entry for the journal."""

import math

import msgspec

from sensorgate.config import Config
from sensorgate.contracts.exchange import Outgoing, SourceState
from sensorgate.daemon.history.protocol import Seal, Sealed, Share
from sensorgate.daemon.worker.protocol import Batch, Incoming, Job
from sensorgate.daemon.worker.tap import Tap
from sensorgate.engine import Engine
from sensorgate.history.annotations import AnnotationWatch
from sensorgate.history.inputs import Arrivals, Input
from sensorgate.history.journal import Entry
from sensorgate.history.packing import squeeze
from sensorgate.history.settings import Settings

_SETTINGS_EVERY = 2000
"""Entries. They are repeated, in case the history has lost the first."""
_MOST_CHANGES = 100
"""Changes of the source's state wait for the next message, unless there are this many."""


class HistoryTap(Tap):
    name = "history"

    def __init__(self, job: Job, config: Config) -> None:
        super().__init__(job, config)
        settings = Settings.of(config)
        self._settings = settings.to_bytes()
        self._annotations = AnnotationWatch(config.state_dir)
        self._recording = bool(config.history and config.streams)
        self._entry = Entry(settings.key)
        self._entries = 0
        self._share = Share()
        # A restored engine starts as if the source had been away since its last commit.
        self._state: SourceState = "backlog"
        self._input = Input([Arrivals(self._state, -math.inf, None, [])])

    def obey(self, orders: bytes) -> None:
        if not isinstance(self.engine, Engine):
            return
        if self._annotations.changed():
            self.engine.annotate(self._annotations.annotations)
        if orders:
            self._share.sealed = _seal(self.engine, msgspec.msgpack.decode(orders, type=Seal))

    def received(self, batch: Batch, messages: list[Incoming]) -> None:
        changed = batch.state != self._state or batch.stepped_from is not None
        if self._recording and (messages or changed):
            arrivals = Arrivals(batch.state, batch.opened, batch.stepped_from, [*messages])
            self._input.extend([arrivals])
            self._state = batch.state
            self._share.count += len(messages)

    def add(self, messages: list[Outgoing]) -> None:
        if self._recording:
            self._share.count += self._entry.add(messages)

    def take(self, final: bool) -> bytes:
        share = self._share
        self._share = Share()
        if self._recording and isinstance(self.engine, Engine):
            share.spans = self.engine.take_spans()
        if share.count or share.spans or len(self._input.arrivals) >= _MOST_CHANGES:
            share.entry = self._take_entry(share)
        return msgspec.msgpack.encode(share) if share.entry or share.sealed else b""

    def _take_entry(self, share: Share) -> bytes:
        entry = self._entry
        entry.arrivals = self._input.arrivals
        entry.spans = {name: (each.first, each.last) for name, each in share.spans.items()}
        if self._entries % _SETTINGS_EVERY == 0:
            entry.settings = self._settings
        self._entries += 1
        self._entry = Entry(entry.made)
        self._input = Input()
        return squeeze(entry)


def _seal(engine: Engine, seal: Seal) -> Sealed:
    report = next((each for each in engine.report() if each.name == seal.stream), None)
    if report is None or report.time is None:
        return Sealed(seal.task)
    through = min(seal.end, report.time)
    if seal.late is not None:
        # Any more would make a slow node's next readings too old in their turn, for ever.
        final = report.final_through or -math.inf
        needed = final if seal.late <= final + report.period else seal.late + report.period
        through = min(through, needed)
    if report.time >= seal.start:
        engine.seal(seal.stream, through)
    return Sealed(seal.task, report.epoch, report.time, through)
