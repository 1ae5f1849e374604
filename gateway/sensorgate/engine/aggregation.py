"""Runs an aggregator when a span ends, and again when the span is revised."""

from math import ceil
from zoneinfo import ZoneInfo

import msgspec

from sensorgate.api import Span, Status
from sensorgate.api.arrays import read_only
from sensorgate.config import PluginRef
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.times import format_time
from sensorgate.engine.hosting import Host
from sensorgate.engine.schedule import Schedule
from sensorgate.plugin_host.answers import aggregates_of

Sent = dict[str, tuple[int, bytes]]
"""By node, "" for none: the latest revision, and a digest of its content."""


class Aggregation:
    def __init__(self, host: Host, ref: PluginRef) -> None:
        self._state = state = host.state
        self._hosted = host.add(ref, "aggregator")
        self.name = self._hosted.name
        every = ref.every or state.period
        self._schedule = Schedule(
            every,
            ref.over or every,
            ZoneInfo(ref.timezone) if ref.timezone else state.info.timezone,
        )
        self.sent: dict[float, bytes] = {}
        """By the span's end, packed."""
        self.unsaved: set[float] = set()

    def run(self, previous: int, revised: set[int]) -> None:
        """Aggregate the spans that have ended since the slot `previous`, and those that hold a `revised` slot."""
        history, period = self._state.history, self._state.period
        done = round((previous + 1) * period, 6)
        if revised and getattr(self._hosted.plugin, "revisable", False):
            # A span may also depend on the slot just before it, as a counter's increase does.
            for end in self._ends_over(sorted(revised | {slot + 1 for slot in revised}), done):
                self._aggregate(end, revised=True)
        end, closed = self._schedule.end_after(done), round((history.newest + 1) * period, 6)
        while end <= closed:
            self._aggregate(end, revised=False)
            end = self._schedule.end_after(end)

    def skip(self, through: int) -> None:
        """Before the stream passes over empty slots: aggregate the spans that have begun, and end among them."""
        history, period = self._state.history, self._state.period
        newest, closed = history.newest * period, round((through + 1) * period, 6)
        end = self._schedule.end_after(round(newest + period, 6))
        while end <= closed and self._schedule.start_of(end) <= newest:
            self._aggregate(end, revised=False)
            end = self._schedule.end_after(end)

    def expire(self) -> None:
        """Let go of the spans that can no longer be revised."""
        oldest = self._state.history.oldest * self._state.period
        while self.sent and (end := next(iter(self.sent))) <= oldest:
            del self.sent[end]
            self.unsaved.add(end)

    def _ends_over(self, slots: list[int], done: float) -> list[float]:
        ends: list[float] = []
        for slot in slots:
            time = round(slot * self._state.period, 6)
            end = self._schedule.end_after(max(time, ends[-1]) if ends else time)
            while end <= done and self._schedule.start_of(end) <= time:
                ends.append(end)
                end = self._schedule.end_after(end)
        return ends

    def _aggregate(self, end: float, revised: bool) -> None:
        state, start = self._state, self._schedule.start_of(end)
        span = self._span(start, end, revised)
        results = span and self._hosted.call(aggregates_of, self._hosted.plugin, span)
        if not results:
            return
        sent: Sent = msgspec.msgpack.decode(self.sent[end], type=Sent) if end in self.sent else {}
        head = {
            "stream": state.name,
            "name": self.name,
            "start": format_time(start),
            "end": format_time(end),
        }
        for node, (payload, digest) in results.items():
            revision, before = sent.get(node, (-1, b""))
            if digest != before:
                sent[node] = revision + 1, digest
                fixed = (
                    head
                    | ({"node": node} if node else {})
                    | {"epoch": state.epoch, "revision": revision + 1}
                )
                topic = state.output.topic(
                    "aggregate", state.name, self.name, *filter(None, [node])
                )
                state.output.emit(
                    Outgoing("aggregate", topic, msgspec.json.encode(fixed | payload | fixed))
                )
        if self._hosted.plugin.revisable and (
            packed := msgspec.msgpack.encode(sent)
        ) != self.sent.get(end):
            self.sent[end] = packed
            self.unsaved.add(end)

    def _span(self, start: float, end: float, revised: bool) -> Span | None:
        state, history = self._state, self._state.history
        first, last = (
            ceil(round(start / state.period, 4)),
            min(ceil(round(end / state.period, 4)) - 1, history.newest),
        )
        if first < history.oldest or last < first:
            return None
        rows, width = slice(first - history.base, last - history.base + 1), len(state.roster.series)
        status = history.status[rows, :width]
        if not status.any():
            return None
        values = history.values[rows, :width].copy()
        for row in (
            ((status == Status.IMPUTED) | (status == Status.REPLACED))
            .any(axis=1)
            .nonzero()[0]
            .tolist()
        ):
            for column, note in history.notes[first + row].items():
                if isinstance(note.value, int | float):
                    values[row, column] = note.value
        return Span(
            start,
            end,
            read_only(values),
            read_only(status),
            state.window(last),
            revised,
            lambda row, column: history.published(first + int(row), int(column)),
        )
