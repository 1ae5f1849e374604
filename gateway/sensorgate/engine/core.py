"""The engine's face: hands messages and time to the streams."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from math import floor, inf

from msgspec.structs import replace

from sensorgate.api import Message, Value
from sensorgate.config import Config, StreamConfig
from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.epochs import new_epoch, order
from sensorgate.contracts.exchange import (
    Checkpoint,
    Drop,
    Notice,
    Outgoing,
    Record,
    SourceState,
    Spans,
    StreamReport,
    Trace,
    Watch,
)
from sensorgate.engine import announcements, reporting
from sensorgate.engine.announcements import Announcements
from sensorgate.engine.checkpoint.salvage import Remains
from sensorgate.engine.output import Output
from sensorgate.engine.replay import Placed
from sensorgate.engine.resuming import Resumption
from sensorgate.engine.routing import Router
from sensorgate.engine.stages import STAGES
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.state.budget import Budget
from sensorgate.engine.state.shared import State
from sensorgate.engine.stream import Cleaner, ExtraStage

_LEAST_PATIENCE = 60  # seconds, and three periods, before a stream's topics are called unheard

_WAKE_EVERY = 0.25  # seconds between looks at the parts' timers, while messages come


class Engine:
    """Offline it needs only a configuration. The rest is optional:

    - `seed` and `now`, from which new epochs are made, or else the `epoch` to use;
    - `records`, what earlier checkpoints left in the store, stream by stream;
    - `damaged`, the streams of which some records are missing;
    - `renew`, if the records may be older than what was published;
    - `watch`, to be told which plugin is running;
    - `benched`, the labels of plugins not to run until they are released, with the cause;
    - `memory`, the bytes that the process may use;
    - `stages`, to run after the engine's own;
    - `history`, if the caller keeps the input and cleans readings that are too old by itself;
    - `replaying`, to be given readings by `take`, and not messages;
    - `known`, another engine's records, for what devices and decoders have said.
    """

    own_stages: Sequence[type[Stage]] = STAGES

    def __init__(
        self,
        config: Config,
        seed: str = "",
        records: Iterable[Record] | None = None,
        watch: Watch | None = None,
        benched: Mapping[str, str] | None = None,
        memory: float = inf,
        *,
        now: float = 0.0,
        epoch: str | None = None,
        damaged: Collection[str] = (),
        renew: bool = False,
        stages: Sequence[ExtraStage] = (),
        history: bool = False,
        replaying: bool = False,
        known: Iterable[Record] = (),
    ) -> None:
        self._config = config
        self._seed = seed
        self._watch = watch
        self._benched = benched or {}
        self._now = now
        self._epoch = epoch
        self._extra_stages = stages
        self._replaying = replaying
        self._output = Output(config.prefix, history)
        self._budget = Budget(memory)
        self._router = Router(config.streams, self._output)
        self._announcements = Announcements(config.prefix, config.discovery)
        self._discovering = config.discovery.lower() != "false"
        self._storing = records is not None
        self._drops: list[Drop] = []
        resumed = self._resume(records or (), damaged)
        self._streams = {
            name: resumed.get(name) or self._start(name, stream, saving=self._storing)
            for name, stream in config.streams.items()
        }
        self._take_known(known)
        for name, cleaner in self._streams.items():
            self._budget.join(name, cleaner.state.roster.size)
            if renew:
                cleaner.renew_epoch()
        self._by_wall = [
            each.closer for each in self._streams.values() if each.state.config.clock == "wall"
        ]
        self._wake_at = -inf
        self._unheard: dict[str, float | None] = {} if replaying else dict.fromkeys(self._streams)
        """When to say that a stream's topics have matched nothing."""
        if self._storing:
            self.source("backlog", -inf)

    def _start(self, name: str, config: StreamConfig, saving: bool = False) -> Cleaner:
        if self._replaying:
            config = replace(config, clock="data")
        limits = self._config.limits
        state = State(name, config, limits, self._output, self._budget, self._watch, self._benched)
        cleaner = Cleaner(state, self._extra_stages, self._new_epoch, self.own_stages)
        if self._discovering:
            cleaner.receiver.describe = self._announcements.describe
        if saving:
            cleaner.start_saving()
        return cleaner

    def _new_epoch(self, after: str) -> str:
        if self._epoch and not after:
            return self._epoch
        return new_epoch(self._now, self._seed, after)

    def _resume(self, records: Iterable[Record], damaged: Collection[str]) -> dict[str, Cleaner]:
        resumption = Resumption(self._config, self._output, self._start, self._drops)
        for name, own in groupby(records, key=lambda record: record.stream):
            if name == announcements.STREAM:
                self._announcements.restore(own)
            else:
                resumption.resume(name, own, name in damaged)
        return resumption.streams

    def _take_known(self, records: Iterable[Record]) -> None:
        for name, own in groupby(records, key=lambda record: record.stream):
            if name == announcements.STREAM:
                self._announcements.restore(own)
            elif name in self._streams:
                small = [each for each in own if each.part != "log"]
                cleaner = self._streams[name]
                Remains(small).restore_lasting([each for each in cleaner.parts if each.knowing])
                cleaner.receiver.decoding.drop_held()

    # Input

    def receive(self, topic: str, payload: bytes, arrival: float, retain: bool = False) -> None:
        """Close the slots that were due by `arrival`, then take the message."""
        if arrival >= self._wake_at:
            self._wake(arrival)
        for closer in self._by_wall:
            closer.advance(arrival)
        if self._discovering and self._announcements.learn(topic, payload):
            return
        if topic in self._output.subscribers:
            for subscriber in self._output.subscribers[topic].values():
                subscriber(payload, retain)
        for name, node, field in self._router.routes(topic):
            message = Message(topic, payload, node, field, retain, arrival)
            self._streams[name].receiver.receive(message, arrival)

    def feed(self, stream: str, node: str, time: float, fields: dict[str, Value]) -> None:
        """Take a row of a table. The stream must be on the data clock."""
        self._streams[stream].receiver.feed(node, time, fields)

    def take(self, placed: Placed) -> None:
        """While `replaying`: take the next reading in time, which moves the stream's time on."""
        cleaner = self._streams[placed.stream]
        if placed.time > cleaner.closer.now:
            cleaner.wake(placed.time)
            cleaner.closer.advance(placed.time)
        if placed.told:
            cleaner.receiver.placing.tell(placed.node, placed.told, placed.time)
        if placed.sample:
            cleaner.place(placed.node, placed.sample, placed.slot)

    def refuse(
        self, topic: str, payload: bytes, arrival: float, reason: str, size: int | None = None
    ) -> None:
        """Reject a message without decoding it. `size` is given if the payload has been cut."""
        for name, _, _ in self._router.routes(topic):
            self._streams[name].receiver.rejections.add(topic, payload, arrival, reason, size)

    def finish(self) -> None:
        """The input has ended."""
        for cleaner in self._streams.values():
            cleaner.finish()
        for name in list(self._unheard):
            self._report_unheard(name)
        self._announcements.tell_unheard(self._router, self._output, inf)

    # Time

    def advance(self, now: float) -> None:
        """Tell the time by the wall clock or, while `replaying`, that of the readings."""
        self._wake(now)
        for cleaner in self._streams.values():
            if self._replaying or cleaner.state.config.clock == "wall":
                cleaner.closer.advance(now)
        for name, deadline in list(self._unheard.items()):
            cleaner = self._streams[name]
            if cleaner.state.counts["messages"]:
                del self._unheard[name]
            elif deadline is None or not cleaner.closer.live:
                self._unheard[name] = now + max(_LEAST_PATIENCE, 3 * cleaner.state.period)
            elif now >= deadline:
                self._report_unheard(name)

    def _wake(self, now: float) -> None:
        self._now = now
        self._wake_at = now + _WAKE_EVERY
        for cleaner in self._streams.values():
            cleaner.wake(now)
        self._announcements.tell_unheard(self._router, self._output, now)

    def due(self) -> float | None:
        """When `advance` next has work."""
        times = [closer.next_work for closer in self._by_wall if not closer.paused]
        others = [*self._unheard.values(), *(each.due() for each in self._streams.values())]
        times += [time for time in others if time is not None]
        return max(0.0, min(times)) if times else None

    def source(self, state: SourceState, now: float) -> None:
        """While the source is down no node is blamed. While its backlog is read no slot closes."""
        for closer in self._by_wall:
            closer.source(state, now)

    def clock_stepped(self, before: float, after: float) -> None:
        """The system clock was set, from one time to the other."""
        self._unheard = dict.fromkeys(self._unheard)
        self._wake_at = -inf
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

    # The history

    def annotate(self, annotations: Sequence[Annotation], announce: bool = True) -> None:
        """Take the whole list. With `announce`, what is new in it goes into the log of events."""
        for name, cleaner in self._streams.items():
            own = [each for each in annotations if each.stream == name]
            for part in cleaner.parts:
                part.annotated(own, announce)

    def continue_totals(self, stream: str, totals: Mapping[tuple[str, str], float]) -> None:
        for part in self._streams[stream].parts:
            part.continue_totals(totals)

    def take_spans(self) -> dict[str, Spans]:
        """By stream: the times of the readings that have come since the last call."""
        taken = {name: each.receiver.placing.take_spans() for name, each in self._streams.items()}
        return {name: spans for name, spans in taken.items() if spans}

    def seal(self, stream: str, through: float, after: str = "") -> None:
        """Revise no closed slot up to this time any more, and take an epoch `after` this one."""
        cleaner = self._streams[stream]
        state = cleaner.state
        slot = min(floor(through / state.period + 1e-9), state.window.newest)
        if slot > state.sealed and state.window.started:
            cleaner.closer.take_in_late()
            state.sealed = slot
        if after and order(after) >= order(state.epoch):
            cleaner.renew_epoch(after)

    # Plugins

    def requests(self) -> list[tuple[str, bytes]]:
        """What decoders want sent to the source now, each as a topic and a payload."""
        return [
            (request.topic, request.payload)
            for cleaner in self._streams.values()
            for request in cleaner.receiver.decoding.requests(self._now)
        ]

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
        if self._storing:
            whole.records += self._announcements.checkpoint()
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
