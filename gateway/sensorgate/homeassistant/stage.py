"""The stage through which a stream feeds Home Assistant, after the engine's own."""

from functools import partial

import msgspec

from sensorgate.api import Status, Value
from sensorgate.config import Config
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.times import parse_time
from sensorgate.engine.part import Evicted
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.eviction import REMEMBERED
from sensorgate.engine.state.bodies import Body
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State
from sensorgate.engine.stream import ExtraStage
from sensorgate.homeassistant import present
from sensorgate.homeassistant.devices import Site
from sensorgate.homeassistant.entities import COMPONENTS, lacks_unit
from sensorgate.homeassistant.nodes import Shown
from sensorgate.homeassistant.ordinary import looks_ordinary
from sensorgate.homeassistant.register import Register, Saved
from sensorgate.homeassistant.series import Remark, Series
from sensorgate.quantities import Identity

_MOST_AHEAD = 60  # seconds by which a device's clock may lead and still be believed


def stages(config: Config) -> list[ExtraStage]:
    """What to give one engine as `stages`."""
    return [partial(Showing, config, {})] if config.homeassistant else []


class Showing(Stage):
    name = "homeassistant"
    saved_type = Saved
    lasting = True

    def __init__(self, config: Config, registers: dict[str, Register], state: State) -> None:
        """`registers` has those of the engine's streams so far, by the name that makes ids."""
        super().__init__(state)
        settings = config.homeassistant
        assert settings
        id_stream = _id_stream(config, state.name)
        self._register = Register(
            Site(settings, config.prefix, state.name, id_stream, state.output.emit)
        )
        self.shelves = (self._register.shelf,)
        self._removed = state.name not in config.streams
        self._has_heir = any(_id_stream(config, name) == id_stream for name in config.streams)
        self._has_records = False
        self._births = 0
        """How often Home Assistant has started since the last slot closed."""
        self._warned = False
        if not self._removed and id_stream in registers:
            self._register.inherit(registers[id_stream])
        registers[id_stream] = self._register
        output = state.output
        output.claim(*(f"{settings.prefix}/{each}/sensorgate/" for each in COMPONENTS.values()))
        if not self._removed:
            output.subscribe(state.name, settings.birth_topic, self._on_birth)
            output.listen(state.name, "aggregate", self._on_aggregate)
            for kind in ("health", "event", "series"):
                output.listen(state.name, kind, self._on_change)

    # Values

    def hear(self, node: Node, sample: Sample, live: bool) -> None:
        shown = self._register.nodes.get(node.name)
        if not live or not shown:
            return
        self.state.fit()
        for name, value in sample.fields.items():
            series = shown.series(name)
            if series.entity:
                ordinary = looks_ordinary(self.state, node.columns[name], value)
                series.hear(value, sample.time, ordinary)

    def run(self, closing: Closing) -> None:
        if self._removed:
            return
        self._count_revised(closing)
        for body in closing.bodies:
            node = self.state.roster.nodes[body.node]
            if self.state.is_settled(node.index):
                self._show(self._introduce(node), node, body, closing.catching_up)
        if self._births > 1:
            self._repeat()
        self._births = 0
        self._drop_unheard()

    def _show(self, shown: Shown, node: Node, body: Body, catching_up: bool) -> None:
        state = self.state
        time = state.window.newest * state.period
        # A reading from further ahead was timed before the clock was set back.
        ahead = state.config.closing_delay + state.period + _MOST_AHEAD
        recent = (time - state.period / 2, time + ahead)
        for name, value in body.fields.items():
            remark = _remark(body, name)
            series = self._described(shown, node, name, value)
            if not series:
                continue
            if series.counts:
                series.count(self._register.total(node.name, name), time, value, remark)
            elif value is None or not catching_up:  # an old value would be stamped as new
                series.close_slot(value, remark, recent)

    def _count_revised(self, closing: Closing) -> None:
        """A total that came late, or was confirmed late, is still the newest that is known."""
        state = self.state
        for slot, column in sorted(closing.revised):
            counts = state.layout.columns.identity[column].kind == "counter"
            if not counts or state.window.status_at(slot, column) != Status.MEASURED:
                continue
            node = state.roster.node(state.layout.owners[column])
            name = state.layout.columns.field[column]
            value = state.window.known(slot, column)
            shown = self._register.nodes.get(node.name)
            if series := shown and self._described(shown, node, name, value):
                series.count(self._register.total(node.name, name), slot * state.period, value, {})

    def _described(self, shown: Shown, node: Node, name: str, value: Value | None) -> Series | None:
        """The series with its entity up to date, unless the user has left it out."""
        series = shown.series(name)
        if not series.wanted:
            return None
        identity = self.state.layout.columns.identity[node.columns[name]]
        series.describe(identity, shown.titles.get(name) or name, value)
        self._check_unit(node, name, identity)
        return series

    def _check_unit(self, node: Node, name: str, identity: Identity) -> None:
        if not self._warned and lacks_unit(identity):
            self._warned = True
            self.state.output.notice(
                "warning",
                "Home Assistant's Energy dashboard needs this total's unit; set it under `fields`",
                stream=self.state.name,
                node=node.name,
                field=name,
            )

    # Other messages

    def _introduce(self, node: Node) -> Shown:
        shown = self._register.node(node.name)
        if not shown.introduced:
            present.show(self.state, node.name, shown)
        return shown

    def _on_change(self, message: Outgoing) -> None:
        name = message.payload and msgspec.json.decode(message.payload).get("node")
        # A smoke detector may speak only once, so an alarm does not wait for its node to settle.
        if name and (name in self._register.nodes or present.has_raised_alarm(self.state, name)):
            present.show(self.state, name, self._register.node(name))

    def _on_aggregate(self, message: Outgoing) -> None:
        state = self.state
        if not self._register.site.settings.aggregates:
            return
        body = msgspec.json.decode(message.payload)
        node = state.roster.nodes.get(body.get("node"))
        if not node or not state.is_settled(node.index) or not isinstance(body.get("fields"), dict):
            return
        start = parse_time(body["start"]) or 0
        end = parse_time(body["end"]) or 0
        outdated = end + (end - start) < state.window.newest * state.period
        shown = self._introduce(node)
        if shown.is_latest_span(body["name"], end) and not outdated:
            for name in body["fields"].keys() & node.columns.keys():
                shown.aggregate(body, name, state.layout.columns.identity[node.columns[name]])

    def _on_birth(self, payload: bytes, retain: bool) -> None:
        """The first in a slot is answered at once, and the rest together when it closes."""
        if payload == b"online":
            self._births += 1
            if self._births == 1:
                self._repeat()

    def _repeat(self) -> None:
        for shown in self._register.nodes.values():
            shown.device.repeat()

    # State

    def save(self) -> Saved:
        self._register.store()
        return self._register.saved

    def restore(self, saved: Saved) -> None:
        self._register.saved = saved
        self._has_records = True

    def restored(self) -> None:
        state = self.state
        register = self._register
        register.load()
        if not self._has_records:  # version 0.1 announced every series, and kept no list
            for node in state.roster.nodes.values():
                register.node(node.name).device.announced.unlisted = set(node.columns)
        if self._removed and self._has_heir:
            return
        for name, shown in list(register.nodes.items()):
            known = state.roster.nodes.get(name)
            stray = known and not (state.is_settled(known.index) or shown.device.announced.entities)
            if self._removed or stray:
                register.remove(name)
                continue
            shown.keep_aggregators({ref.name or ref.use for ref in state.config.aggregators})
            shown.device.follow_settings()
            present.show(state, name, shown)

    def forget(self, evicted: Evicted) -> None:
        if self._removed:
            return
        for node, names in evicted.fields.items():
            for name in names:
                self._register.drop(node, name)
        for gone in evicted.nodes:
            if not present.has_raised_alarm(self.state, gone.name):
                self._register.remove(gone.name)

    def rewind(self, slot: int, shift: int) -> None:
        self._register.rewind()

    def _drop_unheard(self) -> None:
        """Inherited nodes go when they have been silent for as long as any other may be."""
        saved = self._register.saved
        unheard = self._register.nodes.keys() - self.state.roster.nodes.keys()
        now = self.state.window.newest * self.state.period
        saved.inherited_at = (saved.inherited_at or now) if unheard else None
        if saved.inherited_at and now - saved.inherited_at > REMEMBERED:
            for name in unheard:
                if not present.has_raised_alarm(self.state, name):
                    self._register.remove(name)


def _id_stream(config: Config, stream: str) -> str:
    """A former name that is in use again belongs to the stream that has it now."""
    former = config.homeassistant.renamed.get(stream, stream) if config.homeassistant else stream
    return stream if former in config.streams else former


def _remark(body: Body, name: str) -> Remark:
    return msgspec.to_builtins(body.quality[name]) if name in body.quality else {}
