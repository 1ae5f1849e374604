"""Sends the closing slot's messages, and a revision of each message whose cells have changed.

A message is always built from the window, which is why a revision is whole.
"""

from zlib import crc32

import msgspec
import numpy as np

from sensorgate.api import Status
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.times import format_time
from sensorgate.engine.part import Evicted
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.bodies import Body, Observed, body_of
from sensorgate.engine.state.samples import Clock, Sample
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import Cell

_encode = msgspec.json.Encoder().encode


class Publishing(Stage):
    name = "publishing"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._topics: dict[str, dict[str, str]] = {"clean": {}, "revised": {}}

    def run(self, closing: Closing) -> None:
        state = self.state
        if changes := state.window.take_changes():
            closing.revised = {cell for cell in changes if cell[0] > state.sealed}
        close = state.output.next_close()
        if closing.slot is not None:
            state.counts["slots"] += 1
            closing.bodies = self._clean(closing.slot, closing.plain)
            self._send("clean", closing.bodies, close)
        if closing.revised:
            self._send("revised", self._revised(closing.revised), close)

    def forget(self, evicted: Evicted) -> None:
        for topics in self._topics.values():
            for node in evicted.nodes:
                topics.pop(node.name, None)

    def _clean(self, slot: int, plain: dict[int, Sample]) -> list[Body]:
        """A node whose one reading needs no remark is published straight from that reading."""
        state = self.state
        speaking, remarked = self._survey(slot, plain)
        state.window.count_first_messages(slot, speaking)
        seconds = slot * state.period
        time = format_time(seconds)
        nodes = state.roster.by_index
        bodies = []
        for index in speaking:
            node = nodes[index]
            assert node
            sample = plain.get(index)
            if sample is None or index in remarked:
                bodies.append(body_of(state, slot, time, node))
                continue
            taken = time if sample.time == seconds else format_time(sample.time)
            observed = Observed(taken, Clock.NAMES[sample.clock], sample.claimed)
            body = Body(time, state.name, node.name, state.epoch, 0, observed, sample.fields, {})
            bodies.append(body)
        return bodies

    def _survey(self, slot: int, plain: dict[int, Sample]) -> tuple[list[int], set[int]]:
        """Count the slot's values. Gives the nodes that have any, and those that need a remark."""
        state = self.state
        row = state.window.status_bytes(slot)
        measured = row.count(Status.MEASURED)
        state.counts["measured"] += measured
        only_measured = measured + row.count(Status.ABSENT) == len(row)
        if only_measured and measured == sum(len(sample.fields) for sample in plain.values()):
            return sorted(plain), set()
        for code in range(Status.SUSPECT, len(Status.NAMES)):
            if count := row.count(code):
                state.counts[Status.NAMES[code]] += count
        owner = state.layout.columns.node_id
        status = np.frombuffer(row, np.uint8, len(owner))
        speaking = np.bincount(owner, status).nonzero()[0].tolist()
        return speaking, set(owner[status > Status.MEASURED].tolist())

    def _revised(self, cells: set[Cell]) -> list[Body]:
        """A new version of every message that holds one of these cells."""
        state = self.state
        owners = state.layout.owners
        messages = sorted({(slot, owners[column]) for slot, column in cells})
        if state.published_apart:
            messages = [each for each in messages if not self._went_out_so(*each)]
            state.published_apart.clear()
        state.counts["revisions"] += len(messages)
        return [
            self._body(slot, index, state.window.next_revision(slot, index))
            for slot, index in messages
        ]

    def _body(self, slot: int, index: int, revision: int) -> Body:
        state = self.state
        time = format_time(slot * state.period)
        return body_of(state, slot, time, state.roster.node(index), revision)

    def _went_out_so(self, slot: int, index: int) -> bool:
        """Whether this very message was published while its node was a visitor."""
        state = self.state
        checksum = state.published_apart.get((slot, index))
        if checksum is None:
            return False
        state.window.count_first_messages(slot, [index])
        return checksum == crc32(_encode(self._body(slot, index, 0)))

    def _send(self, kind: str, bodies: list[Body], close: int) -> None:
        stream = self.state.name
        topics = self._topics[kind]
        messages = []
        for body in bodies:
            topic = topics.get(body.node)
            if topic is None:
                topic = topics[body.node] = self.state.output.topic(kind, stream, body.node)
            estimated = body.observed is None
            messages.append(Outgoing(kind, topic, _encode(body), False, estimated, stream, close))
        self.state.output.emit_slots(messages)
