"""The engine's face: hands messages and time to the streams."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from math import inf

from sensorgate.api import Message, Value
from sensorgate.config import Config, StreamConfig
from sensorgate.contracts.epochs import new_epoch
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
from sensorgate.engine import reporting
from sensorgate.engine.checkpoint.restoring import Stored
from sensorgate.engine.output import Output
from sensorgate.engine.routing import Router
from sensorgate.engine.state.budget import Budget
from sensorgate.engine.state.shared import State
from sensorgate.engine.stream import Cleaner, ExtraStage

_LEAST_PATIENCE = 60  # seconds, and three periods, before a stream's topics are called unheard


class Engine:
    """Offline it needs only a configuration. The rest is optional:

    - `seed` and `now`, from which new epochs are made;
    - `records`, what earlier checkpoints left in the store, stream by stream;
    - `watch`, to be told which plugin is running;
    - `benched`, the labels of plugins not to run until they are released, with the cause;
    - `memory`, the bytes that the process may use;
    - `stages`, to run after the engine's own.
    """

    def __init__(
        self,
        config: Config,
        seed: str = "",
        records: Iterable[Record] | None = None,
        watch: Watch | None = None,
        benched: Mapping[str, str] | None = None,
        memory: float = inf,
        now: float = 0.0,
        stages: Sequence[ExtraStage] = (),
    ) -> None:
        self._config = config
        self._seed = seed
        self._watch = watch
        self._benched = benched or {}
        self._now = now
        self._extra_stages = stages
        self._output = Output(config.prefix)
        self._budget = Budget(memory)
        self._router = Router(config.streams, self._output)
        self._drops: list[Drop] = []
        self._streams: dict[str, Cleaner] = {}
        for name, own in groupby(records or (), key=lambda record: record.stream):
            self._restore(name, Stored.read(own))
        self._streams = {
            name: self._streams.get(name) or self._start(name, stream, records is not None)
            for name, stream in config.streams.items()
        }
        for name, cleaner in self._streams.items():
            self._budget.join(name, cleaner.state.roster.size)
        self._by_wall = [
            each.closer for each in self._streams.values() if each.state.config.clock == "wall"
        ]
        self._unheard: dict[str, float | None] = dict.fromkeys(self._streams)
        """When to say that a stream's topics have matched nothing."""
        if records is not None:
            self.source("backlog", -inf)

    def _start(self, name: str, config: StreamConfig, saving: bool = False) -> Cleaner:
        limits = self._config.limits
        state = State(name, config, limits, self._output, self._budget, self._watch, self._benched)
        cleaner = Cleaner(state, self._extra_stages, self._new_epoch)
        if saving:
            cleaner.start_saving()
        return cleaner

    def _new_epoch(self, after: str) -> str:
        return new_epoch(self._now, self._seed, after)

    def _restore(self, name: str, stored: Stored) -> None:
        wanted = self._config.streams.get(name)
        if wanted and (wanted.period, wanted.clock) == (stored.config.period, stored.config.clock):
            self._streams[name] = self._start(name, wanted)
            self._streams[name].resume(stored)
            return
        # Its open slots are closed under the settings that they were filled under.
        retired = self._start(name, stored.config)
        retired.resume(stored)
        retired.finish()
        if not wanted:
            retired.closer.evict(retired.state.layout.used.nonzero()[0].tolist())
        self._output.silence(name)
        self._drops.append(Drop(name))
        event = "stream changed its period or clock" if wanted else "stream removed"
        self._output.notice("info", event, stream=name)
        if wanted:
            self._streams[name] = self._start(name, wanted, saving=True)
            self._streams[name].renew_epoch(after=retired.state.epoch)

    # Input

    def receive(self, topic: str, payload: bytes, arrival: float, retain: bool = False) -> None:
        """Close the slots that were due by `arrival`, then take the message."""
        for closer in self._by_wall:
            closer.advance(arrival)
        if topic in self._output.subscribers:
            for subscriber in self._output.subscribers[topic].values():
                subscriber(payload, retain)
        for name, node, field in self._router.routes(topic):
            message = Message(topic, payload, node, field, retain, arrival)
            self._streams[name].receiver.receive(message, arrival, retain)

    def feed(self, stream: str, node: str, time: float, fields: dict[str, Value]) -> None:
        """Take a row of a table. The stream must be on the data clock."""
        self._streams[stream].receiver.feed(node, time, fields)

    def refuse(self, topic: str, payload: bytes, arrival: float, reason: str) -> None:
        """Reject a message without decoding it."""
        for name, _, _ in self._router.routes(topic):
            self._streams[name].receiver.rejections.add(topic, payload, arrival, reason)

    def finish(self) -> None:
        """The input has ended."""
        for cleaner in self._streams.values():
            cleaner.finish()
            cleaner.open_slots.rhythm.check()
        for name in list(self._unheard):
            self._report_unheard(name)

    # Time

    def advance(self, now: float) -> None:
        """Tell the time by the wall clock."""
        for closer in self._by_wall:
            closer.advance(now)
        for name, deadline in list(self._unheard.items()):
            cleaner = self._streams[name]
            if cleaner.state.counts["messages"]:
                del self._unheard[name]
            elif deadline is None or not cleaner.closer.live:
                self._unheard[name] = now + max(_LEAST_PATIENCE, 3 * cleaner.state.period)
            elif now >= deadline:
                self._report_unheard(name)

    def due(self) -> float | None:
        """When `advance` next has work."""
        times = [closer.closes_at for closer in self._by_wall if not closer.paused]
        times += filter(None, self._unheard.values())
        return max(0.0, min(times)) if times else None

    def source(self, state: SourceState, now: float) -> None:
        """While the source is down no node is blamed. While its backlog is read no slot closes."""
        for closer in self._by_wall:
            closer.source(state, now)

    def clock_stepped(self, before: float, after: float) -> None:
        """The system clock was set, from one time to the other."""
        self._unheard = dict.fromkeys(self._unheard)
        for closer in self._by_wall:
            closer.advance(before)
            if after > before:
                closer.leap(after)
            closer.advance(after)

    def _report_unheard(self, name: str) -> None:
        del self._unheard[name]
        state = self._streams[name].state
        if not state.counts["messages"] and not state.counts["rejected"]:
            self._output.notice(
                "warning",
                "no message has matched the stream's topics",
                stream=name,
                topics=", ".join(state.config.topics),
            )

    # Plugins

    def benched(self) -> dict[str, str]:
        """The plugins that are out of use, by label, with the cause."""
        return {
            hosted.label: hosted.report.error or "it failed"
            for cleaner in self._streams.values()
            for hosted in cleaner.state.host.plugins
            if hosted.report.benched
        }

    def release(self, label: str) -> None:
        """Try a benched plugin again."""
        for cleaner in self._streams.values():
            for hosted in cleaner.state.host.plugins:
                if hosted.label == label:
                    hosted.release()

    # Output

    def drain(self) -> list[Outgoing]:
        """Take the messages to publish, in order."""
        return self._output.take_messages()

    def notices(self) -> list[Notice]:
        return self._output.take_notices()

    def checkpoint(self, final: bool = False) -> Checkpoint:
        """What to store with the drained messages. A `final` one holds every plugin's state."""
        whole = Checkpoint(self._drops)
        self._drops = []
        for cleaner in self._streams.values():
            if cleaner.saver:
                part = cleaner.saver.checkpoint(final)
                whole.drops += part.drops
                whole.records += part.records
        return whole

    def report(self, nodes: bool = False) -> list[StreamReport]:
        return [reporting.report(cleaner, nodes) for cleaner in self._streams.values()]

    def trace(self, stream: str, node: str, field: str, slots: int) -> Trace | None:
        if stream not in self._streams:
            return None
        return reporting.trace(self._streams[stream].state, node, field, slots)
