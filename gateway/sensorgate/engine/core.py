"""The engine's face: routes messages and time to the streams."""

from base64 import b32encode
from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from itertools import groupby
from math import inf

from sensorgate.api import Message, Value
from sensorgate.config import Config, StreamConfig
from sensorgate.contracts.exchange import (
    Checkpoint,
    Drop,
    Notice,
    Outgoing,
    Record,
    SourceState,
    StreamReport,
    Trace,
    Watch,
)
from sensorgate.contracts.topics import Pattern, is_under
from sensorgate.engine.budget import Budget
from sensorgate.engine.output import Output
from sensorgate.engine.state import State
from sensorgate.engine.stream import Pipeline
from sensorgate.homeassistant.bridge import HomeAssistant

Route = tuple[Pipeline, str | None, str | None]
_MAX_ROUTES = 50_000
_MAX_CACHED_TOPIC = 256


class Engine:
    """Offline it needs only a configuration. The daemon also gives:

    - `seed`, randomness for new epochs;
    - `records`, what earlier checkpoints left in the store, ordered by stream, part and number;
    - `watch`, to be told which plugin is running;
    - `benched`, the labels of plugins not to run until they are released, with the cause;
    - `memory`, the bytes that the process may use.
    """

    def __init__(
        self,
        config: Config,
        seed: str = "",
        records: Iterable[Record] | None = None,
        watch: Watch | None = None,
        benched: Mapping[str, str] | None = None,
        memory: float = inf,
    ) -> None:
        self._config, self._seed, self._watch, self._benched = config, seed, watch, benched or {}
        self._output, self._budget = Output(config), Budget(memory)
        self._epochs = 0
        self._drops: list[Drop] = []
        self._streams = {
            name: self._pipeline(name, stream) for name, stream in config.streams.items()
        }
        for name, pipeline in self._streams.items():
            self._budget.join(name, pipeline.state.roster.size)
        self._by_wall = [
            each for each in self._streams.values() if each.state.config.clock == "wall"
        ]
        self._patterns = [
            (each, list(map(Pattern, each.state.config.topics))) for each in self._streams.values()
        ]
        self._routes: dict[str, list[Route]] = {}
        self._unheard: dict[str, float | None] = dict.fromkeys(self._streams)
        """When to say that a stream's topics have matched nothing."""
        self._home = HomeAssistant(config, self._output.emit) if config.homeassistant else None
        if self._home:
            for pipeline in self._streams.values():
                pipeline.show_in(self._home)
        if records is not None:
            for pipeline in self._streams.values():
                pipeline.keep_journal()
            for name, own in groupby(records, key=lambda record: record.stream):
                self._restore(name, own)
            self.source("backlog", -inf)

    def _pipeline(self, name: str, config: StreamConfig) -> Pipeline:
        state = State(name, config, self._config.limits, self._output, self._budget)
        return Pipeline(state, self._watch, self._benched, self._new_epoch)

    def _new_epoch(self) -> str:
        self._epochs += 1
        return (
            b32encode(blake2b(f"{self._seed}/{self._epochs}".encode(), digest_size=5).digest())
            .decode()
            .lower()
        )

    def _restore(self, name: str, records: Iterator[Record]) -> None:
        stored, head = StreamConfig.from_bytes(next(records).value), next(records).value
        pipeline = self._streams.get(name)
        if pipeline and (stored.period, stored.clock) == (
            pipeline.state.config.period,
            pipeline.state.config.clock,
        ):
            pipeline.resume(stored, head, records)
            return
        retired = self._pipeline(name, stored)
        retired.keep_journal()
        retired.resume(stored, head, records)
        if self._home and not pipeline:
            retired.show_in(self._home)
        retired.finish()
        if not pipeline:
            retired.slots.evict(retired.state.roster.layout.used.nonzero()[0].tolist())
        self._drops.append(Drop(name))
        self._output.notice(
            "info",
            "stream changed its period or clock" if pipeline else "stream removed",
            stream=name,
        )

    def receive(self, topic: str, payload: bytes, arrival: float, retain: bool = False) -> None:
        """Close the slots that were due by `arrival`, then take the message."""
        for pipeline in self._by_wall:
            pipeline.slots.advance(arrival)
        routes = self._routes.get(topic)
        for pipeline, node, field in self._route(topic) if routes is None else routes:
            pipeline.gate.receive(Message(topic, payload, node, field), arrival, retain)

    def _route(self, topic: str) -> list[Route]:
        routes: list[Route] = []
        if not is_under(topic, self._config.prefix) and not (self._home and self._home.owns(topic)):
            for pipeline, patterns in self._patterns:
                if found := next(
                    filter(None, (pattern.match(topic) for pattern in patterns)), None
                ):
                    routes.append((pipeline, *found))
                    self._unheard.pop(pipeline.state.name, None)
        if len(self._routes) >= _MAX_ROUTES:
            self._routes.clear()
        if len(topic) <= _MAX_CACHED_TOPIC:
            self._routes[topic] = routes
        return routes

    def feed(self, stream: str, node: str, time: float, fields: dict[str, Value]) -> None:
        """Take a row of a table. The stream must be on the data clock."""
        self._streams[stream].gate.feed(node, time, fields)

    def refuse(self, topic: str, payload: bytes, arrival: float, reason: str) -> None:
        """Reject a message without decoding it."""
        for pipeline, _, _ in self._route(topic):
            pipeline.gate.rejections.add(topic, payload, arrival, reason)

    def advance(self, now: float) -> None:
        """Tell the time by the wall clock."""
        for pipeline in self._by_wall:
            pipeline.slots.advance(now)
        for name, deadline in list(self._unheard.items()):
            slots = self._streams[name].slots
            if deadline is None or not slots.live:
                self._unheard[name] = now + max(60, 3 * self._streams[name].state.period)
            elif now >= deadline:
                self._report_unheard(name)

    def _report_unheard(self, name: str) -> None:
        del self._unheard[name]
        state = self._streams[name].state
        if not state.counts["messages"]:
            topics = ", ".join(state.config.topics)
            self._output.notice(
                "warning", "no message has matched the stream's topics", stream=name, topics=topics
            )

    def due(self) -> float | None:
        """When `advance` next has work."""
        times = [
            pipeline.slots.closes_at for pipeline in self._by_wall if not pipeline.slots.paused
        ]
        return min(
            (max(0.0, time) for time in (*times, *filter(None, self._unheard.values()))),
            default=None,
        )

    def source(self, state: SourceState, now: float) -> None:
        """While the source is down no node is blamed, and while its backlog is read no slot closes."""
        for pipeline in self._by_wall:
            pipeline.slots.source(state, now)

    def clock_stepped(self, before: float, after: float) -> None:
        """The system clock was set, from one time to the other."""
        self._unheard = dict.fromkeys(self._unheard)
        for pipeline in self._by_wall:
            pipeline.slots.advance(before)
            if after > before:
                pipeline.slots.leap(after)
            pipeline.slots.advance(after)

    def benched(self) -> dict[str, str]:
        """The plugins that are out of use, by label, with the cause."""
        reports = (
            hosted.report for pipeline in self._streams.values() for hosted in pipeline.host.plugins
        )
        return {report.label: report.error or "it failed" for report in reports if report.benched}

    def release(self, label: str) -> None:
        """Try a benched plugin again."""
        for pipeline in self._streams.values():
            for hosted in pipeline.host.plugins:
                if hosted.label == label:
                    hosted.release()

    def finish(self) -> None:
        """The input has ended."""
        for pipeline in self._streams.values():
            pipeline.finish()
            pipeline.slots.check_period()
        for name in list(self._unheard):
            self._report_unheard(name)

    def drain(self) -> list[Outgoing]:
        """Take the messages to publish, in order."""
        messages, self._output.messages = self._output.messages, []
        return messages

    def notices(self) -> list[Notice]:
        notices, self._output.notices = self._output.notices, []
        return notices

    def checkpoint(self, final: bool = False) -> Checkpoint:
        """What to store along with the drained messages. A `final` one holds every plugin's state."""
        whole, self._drops = Checkpoint(self._drops), []
        for pipeline in self._streams.values():
            if pipeline.journal:
                part = pipeline.journal.checkpoint(final)
                whole.drops += part.drops
                whole.records += part.records
        return whole

    def report(self, nodes: bool = False) -> list[StreamReport]:
        return [pipeline.report(nodes) for pipeline in self._streams.values()]

    def trace(self, stream: str, node: str, field: str, slots: int) -> Trace | None:
        return self._streams[stream].trace(node, field, slots) if stream in self._streams else None
