"""The history's work in the worker: it gathers each commit's entry for the journal."""

import msgspec

from sensorgate.config import Config
from sensorgate.contracts.exchange import Outgoing
from sensorgate.daemon.history.protocol import Share
from sensorgate.daemon.worker.protocol import Batch, Incoming, Job
from sensorgate.daemon.worker.tap import Tap
from sensorgate.history.inputs import Arrivals, Input, Received
from sensorgate.history.journal import Entry
from sensorgate.history.packing import squeeze
from sensorgate.history.settings import Settings

_SETTINGS_EVERY = 2000
"""Entries. They are repeated, in case the history has lost the first."""


class HistoryTap(Tap):
    name = "history"

    def __init__(self, job: Job, config: Config) -> None:
        super().__init__(job, config)
        self._on = bool(config.history and config.streams)
        settings = Settings.of(config)
        self._settings = settings.to_bytes()
        self._entry = Entry(settings.key)
        self._input = Input()
        self._entries = 0

    def received(self, batch: Batch, messages: list[Incoming]) -> None:
        if self._on and (messages or batch.stepped_from is not None):
            received = [
                Received(each.topic, each.payload, each.arrival, each.retain, each.refusal)
                for each in messages
            ]
            self._input.extend([Arrivals(batch.state, batch.opened, batch.stepped_from, received)])

    def add(self, messages: list[Outgoing]) -> None:
        if self._on:
            self._entry.add(messages)

    def take(self, final: bool) -> bytes:
        share = Share()
        entry = self._entry
        entry.arrivals = self._input.arrivals
        share.count = sum(len(each.messages) for each in entry.arrivals)
        share.count += len(entry.slots) + len(entry.events) + len(entry.rejections)
        if share.count or entry.arrivals:
            if self._entries % _SETTINGS_EVERY == 0:
                entry.settings = self._settings
            self._entries += 1
            share.entry = squeeze(entry)
        self._entry = Entry(entry.made)
        self._input = Input()
        return b"" if share == Share() else msgspec.msgpack.encode(share)
