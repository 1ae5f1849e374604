"""The retained `series` message of each node, which is sent whenever it changes."""

from hashlib import blake2b

import msgspec

from sensorgate.contracts.exchange import Outgoing
from sensorgate.engine.part import Evicted, Shelf
from sensorgate.engine.stages.base import Closing
from sensorgate.engine.stages.describing import Describing, describing
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.shared import State


class Announcer:
    def __init__(self, state: State) -> None:
        self._state = state
        self.shelf = Shelf("series")
        """By node: a digest of its last message."""
        self.stale: set[str] = set()
        """The nodes whose message may have changed."""
        self._unsettled: set[int] = set()

    @property
    def _descriptions(self) -> Describing:
        return describing(self._state)

    def announce(self, closing: Closing) -> None:
        """A passer-by gets no message. It is looked at again when it is next heard."""
        state = self._state
        if self._unsettled:
            for nodes in closing.readings.values():
                heard = self._unsettled.intersection(nodes)
                self._unsettled -= heard
                self.stale.update(state.roster.node(index).name for index in heard)
        if not self.stale:
            return
        for node in filter(None, map(state.roster.nodes.get, sorted(self.stale))):
            if state.is_settled(node.index):
                self._send_if_changed(node)
            else:
                self._unsettled.add(node.index)
        self.stale.clear()

    def fields(self, node: Node) -> dict[str, dict[str, str | None]]:
        found = {}
        for name, column in node.columns.items():
            series = self._state.roster.series[column]
            assert series
            declared = self._descriptions.declared(node.name, name)
            found[name] = {
                "quantity": series.identity.quantity,
                "unit": series.identity.unit,
                "kind": series.identity.kind,
                "title": declared.title if declared else None,
                "why": series.identity.why,
            }
        return found

    def forget(self, evicted: Evicted) -> None:
        self.stale.update(evicted.fields)
        for node in evicted.nodes:
            self._unsettled.discard(node.index)
            if self.shelf.get(node.index):
                self.shelf.discard(node.index)
                self._emit(node, b"")

    def _send_if_changed(self, node: Node) -> None:
        body = {
            "stream": self._state.name,
            "node": node.name,
            "title": self._descriptions.title(node.name),
            "fields": self.fields(node),
        }
        payload = msgspec.json.encode(body)
        digest = blake2b(payload, digest_size=8).digest()
        if digest != self.shelf.get(node.index):
            self.shelf.put(node.index, digest)
            self._emit(node, payload)

    def _emit(self, node: Node, payload: bytes) -> None:
        state = self._state
        topic = state.output.topic("series", state.name, node.name)
        state.output.emit(Outgoing("series", topic, payload, latest=True, stream=state.name))
