"""One stream, put together from its stages."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import msgspec

from sensorgate.api import Status
from sensorgate.config import StreamConfig
from sensorgate.contracts.exchange import NodeReport, Record, StreamReport, Trace, Watch
from sensorgate.engine.decoding import Decoding
from sensorgate.engine.gate import Gate
from sensorgate.engine.hosting import Host
from sensorgate.engine.intake import Intake
from sensorgate.engine.journal import Journal
from sensorgate.engine.notes import Note
from sensorgate.engine.publishing import Body
from sensorgate.engine.roster import Node
from sensorgate.engine.samples import Sample
from sensorgate.engine.slots import Slots
from sensorgate.engine.state import State
from sensorgate.homeassistant.bridge import HomeAssistant


class Pipeline:
    def __init__(
        self,
        state: State,
        watch: Watch | None,
        benched: Mapping[str, str],
        new_epoch: Callable[[], str],
    ) -> None:
        self.state, state.epoch = state, new_epoch()
        self.host = Host(state, watch, benched)
        self.intake = Intake(state)
        decoding = Decoding(self.host)
        self.slots = Slots(self.host, self.intake, new_epoch)
        self.gate = Gate(state, self.intake, self.slots, decoding)
        self.journal: Journal | None = None

    def keep_journal(self) -> Journal:
        self.journal = Journal(self.host, self.intake, self.slots, self.gate)
        return self.journal

    def resume(self, stored: StreamConfig, head: bytes, records: Iterable[Record]) -> None:
        """Carry on from the store, which was written under the `stored` settings."""
        assert self.journal
        state = self.state
        self.journal.restore(head, records)
        waiting = self.intake.nodes_waiting()
        self.slots.health.reconsider |= waiting
        self.slots.evict(
            [
                each
                for each in state.roster.unwanted()
                if state.roster.layout.owners[each] not in waiting
            ]
        )
        if (
            stored.window < state.config.window
        ):  # what was published before the old window is not known
            state.roster.raise_floor(state.history.newest - stored.window)

    def finish(self) -> None:
        self.gate.finish()
        self.slots.finish()

    def show_in(self, home: HomeAssistant) -> None:
        state, name = self.state, self.state.name

        def on_live(node: Node, sample: Sample) -> None:
            state.fit()
            columns, ordinary = state.roster.layout.columns, state.traits.looks_ordinary
            fields = {
                key: value
                for key, value in sample.fields.items()
                if ordinary(columns, node.columns[key], value)
            }
            home.reading(name, node.name, fields, sample.time)

        def on_clean(body: Body) -> None:
            if not self.slots.catching_up:
                time = state.history.newest * state.period
                home.slot(name, body.node, time, body.fields, msgspec.to_builtins(body.quality))

        self.gate.on_live, self.slots.publisher.on_clean = on_live, on_clean
        self.slots.health.on_change = lambda node, verdict: home.health(name, node.name, verdict)
        self.slots.on_evicted = lambda node, fields: home.forget(name, node.name, fields)

    def report(self, nodes: bool) -> StreamReport:
        state, history = self.state, self.state.history
        state.fit()
        known = state.roster.nodes.values()
        health = Counter(node.health[0] if node.health else "online" for node in known)
        return StreamReport(
            state.name,
            state.period,
            state.epoch,
            history.newest * state.period if history.started else None,
            len(state.roster),
            {verdict: health[verdict] for verdict in ("online", "offline", "faulty")},
            dict(state.counts),
            [self._report_node(node) for node in known] if nodes else [],
            [hosted.snapshot() for hosted in self.host.plugins],
            list(self.gate.rejections.recent),
        )

    def _report_node(self, node: Node) -> NodeReport:
        history = self.state.history
        verdict, reason, _ = node.health or ("online", None, None)
        fields = {
            name: (
                history.published(history.newest, column),
                Status.NAMES[history.status_at(history.newest, column)],
            )
            for name, column in node.columns.items()
        }
        return NodeReport(node.name, verdict, reason, node.timing.heard, fields)

    def trace(self, name: str, field: str, length: int) -> Trace | None:
        state, history = self.state, self.state.history
        node = state.roster.nodes.get(name)
        if node is None or field not in node.columns:
            return None
        state.fit()
        column = node.columns[field]
        slots = range(
            max(history.first, history.oldest, history.newest - length + 1), history.newest + 1
        )
        notes = [history.find(slot, column) or Note() for slot in slots]
        return Trace(
            [slot * state.period for slot in slots],
            [history.published(slot, column) for slot in slots],
            [history.raw(slot, column) for slot in slots],
            [note.low for note in notes],
            [note.high for note in notes],
            [Status.NAMES[history.status_at(slot, column)] for slot in slots],
            [note.reason for note in notes],
        )
