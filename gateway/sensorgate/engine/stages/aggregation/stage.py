"""Runs each aggregator when a span ends, and again when the span is revised."""

from zoneinfo import ZoneInfo

import msgspec

from sensorgate.config import PluginRef
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.times import format_time
from sensorgate.engine.part import Shelf
from sensorgate.engine.stages.aggregation.schedule import Schedule
from sensorgate.engine.stages.aggregation.spans import span_of
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.shared import State
from sensorgate.plugin_host.answers import aggregates_of

Sent = dict[str, tuple[int, bytes]]
"""By node, "" for none: the latest revision, and a digest of its content."""
_MICROSECONDS = 1e6


class Aggregation(Stage):
    name = "aggregation"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._spans = [Spans(state, ref) for ref in state.config.aggregators]
        self.shelves = tuple(spans.sent for spans in self._spans)

    @classmethod
    def is_needed(cls, state: State) -> bool:
        return bool(state.config.aggregators)

    def run(self, closing: Closing) -> None:
        revised = {slot for slot, _ in closing.revised}
        for spans in self._spans:
            spans.run(closing.previous, revised)
            spans.expire()

    def skip(self, through: int) -> None:
        for spans in self._spans:
            spans.skip(through)

    def rewind(self, slot: int, shift: int) -> None:
        for spans in self._spans:
            spans.sent.clear()


class Spans:
    """One aggregator, with its schedule and what it has sent."""

    def __init__(self, state: State, ref: PluginRef) -> None:
        self._state = state
        self._hosted = state.host.add(ref, "aggregator")
        every = ref.every or state.period
        zone = ZoneInfo(ref.timezone) if ref.timezone else state.info.timezone
        self._schedule = Schedule(every, ref.over or every, zone)
        self.sent = Shelf(f"sent/{self._hosted.name}")
        """A packed `Sent` for each span, by its end in microseconds."""

    def run(self, previous: int, revised: set[int]) -> None:
        """Aggregate the spans that ended since the slot `previous`, or hold a `revised` slot."""
        done = self._time_of(previous + 1)
        if revised and getattr(self._hosted.plugin, "revisable", False):
            # A span may also depend on the slot just before it, as a counter's increase does.
            for end in self._ends_over(sorted(revised | {slot + 1 for slot in revised}), done):
                self._aggregate(end, revised=True)
        end = self._schedule.end_after(done)
        while end <= self._time_of(self._state.window.newest + 1):
            self._aggregate(end, revised=False)
            end = self._schedule.end_after(end)

    def skip(self, through: int) -> None:
        """Aggregate the spans that have begun, and end among the empty slots."""
        newest = self._state.window.newest
        end = self._schedule.end_after(self._time_of(newest + 1))
        while end <= self._time_of(through + 1):
            if self._schedule.start_of(end) > self._time_of(newest):
                return
            self._aggregate(end, revised=False)
            end = self._schedule.end_after(end)

    def expire(self) -> None:
        """Let go of the spans that can no longer be revised."""
        oldest = self._time_of(self._state.window.oldest) * _MICROSECONDS
        while (end := next(iter(self.sent), None)) is not None and end <= oldest:
            self.sent.discard(end)

    def _time_of(self, slot: int) -> float:
        return round(slot * self._state.period, 6)

    def _ends_over(self, slots: list[int], done: float) -> list[float]:
        ends: list[float] = []
        for time in map(self._time_of, slots):
            end = self._schedule.end_after(max(time, ends[-1]) if ends else time)
            while end <= done and self._schedule.start_of(end) <= time:
                ends.append(end)
                end = self._schedule.end_after(end)
        return ends

    def _aggregate(self, end: float, revised: bool) -> None:
        state = self._state
        name = self._hosted.name
        start = self._schedule.start_of(end)
        span = span_of(state, start, end, revised)
        results = span and self._hosted.call(aggregates_of, self._hosted.plugin, span)
        if not results:
            return
        key = round(end * _MICROSECONDS)
        packed = self.sent.get(key)
        sent: Sent = msgspec.msgpack.decode(packed, type=Sent) if packed else {}
        head = {
            "stream": state.name,
            "name": name,
            "start": format_time(start),
            "end": format_time(end),
        }
        for node, (payload, digest) in results.items():
            revision, before = sent.get(node, (-1, b""))
            if digest == before:
                continue
            sent[node] = revision + 1, digest
            ours = head | ({"node": node} if node else {})
            version = {"epoch": state.epoch, "revision": revision + 1}
            # Our keys come first, and the plugin's cannot replace them.
            body = msgspec.json.encode(ours | version | payload | ours | version)
            topic = state.output.topic("aggregate", state.name, name, *filter(None, [node]))
            state.output.emit(Outgoing("aggregate", topic, body, stream=state.name))
        if self._hosted.plugin.revisable:
            self.sent.put(key, msgspec.msgpack.encode(sent))
