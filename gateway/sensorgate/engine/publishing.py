"""Builds the clean and revised messages from the history."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from sensorgate.api import Status, Value
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.times import format_time
from sensorgate.engine import samples
from sensorgate.engine.roster import Node
from sensorgate.engine.samples import Sample
from sensorgate.engine.state import State

_NAMES = Status.NAMES
_CLOCKS = ("arrival", "device")
_encode = msgspec.json.Encoder().encode


class Observed(Struct, gc=False):
    time: str
    clock: str


class Quality(Struct, omit_defaults=True, gc=False):
    status: str
    method: str | None = None
    low: float | None = None
    high: float | None = None
    raw: Value | None = None
    reason: str | None = None
    samples: Any = None


class Body(Struct, omit_defaults=True, gc=False):
    time: str
    stream: str
    node: str
    epoch: str
    revision: int
    observed: Observed | None
    fields: dict[str, Any]
    quality: dict[str, Quality]


_BARE = [Quality(name) for name in _NAMES]


class Publisher:
    def __init__(self, state: State) -> None:
        self._state = state
        self._topics: dict[str, dict[str, str]] = {"clean": {}, "revised": {}}
        self.on_clean: Callable[[Body], None] | None = None

    def forget(self, node: Node) -> None:
        for topics in self._topics.values():
            topics.pop(node.name, None)

    def clean(self, plain: dict[int, Sample]) -> list[Outgoing]:
        """The newest slot. A node whose one reading needs no remark is published straight from that reading."""
        state, history = self._state, self._state.history
        slot, row, layout = history.newest, history.newest - history.base, state.roster.layout
        status = history.status[row, : len(layout.columns)]
        speaking = np.zeros(len(state.roster.by_index), bool)
        speaking[layout.columns.node_id[status != Status.ABSENT]] = True
        remarked = set(layout.columns.node_id[status > Status.MEASURED].tolist())
        indexes = speaking.nonzero()[0]
        history.versions[row, indexes] = 1
        for name, count in zip(_NAMES[1:], np.bincount(status).tolist()[1:], strict=False):
            state.counts[name] += count
        time, stream, epoch, topics = (
            format_time(slot * state.period),
            state.name,
            state.epoch,
            self._topics["clean"],
        )
        nodes, messages, on_clean = state.roster.by_index, [], self.on_clean
        observed_at, observed = np.nan, None
        for index in indexes.tolist():
            node: Node = nodes[index]  # type: ignore[assignment]
            sample = plain.get(index)
            if sample is None or index in remarked:
                body = self._body(slot, time, node, 0)
            else:
                if (
                    sample.time != observed_at
                    or observed is None
                    or observed.clock != _CLOCKS[sample.own]
                ):
                    observed_at, observed = (
                        sample.time,
                        Observed(format_time(sample.time), _CLOCKS[sample.own]),
                    )
                body = Body(time, stream, node.name, epoch, 0, observed, sample.fields, {})
            topic = topics.get(node.name) or self._topic("clean", node)
            messages.append(Outgoing("clean", topic, _encode(body), False, body.observed is None))
            if on_clean:
                on_clean(body)
        return messages

    def revised(self, cells: set[tuple[int, int]]) -> list[Outgoing]:
        """A new version of every message that holds one of these cells."""
        state, history = self._state, self._state.history
        owners, topics, messages = state.roster.layout.owners, self._topics["revised"], []
        for slot, index in sorted({(slot, owners[column]) for slot, column in cells}):
            node, at = state.roster.node(index), (slot - history.base, index)
            revision = history.versions.item(at) or 1
            history.versions[at] = revision + 1
            body = self._body(slot, format_time(slot * state.period), node, revision)
            topic = topics.get(node.name) or self._topic("revised", node)
            messages.append(Outgoing("revised", topic, _encode(body), False, body.observed is None))
        state.counts["revisions"] += len(messages)
        return messages

    def _topic(self, kind: str, node: Node) -> str:
        self._topics[kind][node.name] = topic = self._state.output.topic(
            kind, self._state.name, node.name
        )
        return topic

    def _body(self, slot: int, time: str, node: Node, revision: int) -> Body:
        state, history = self._state, self._state.history
        row, notes, status_of = slot - history.base, history.notes[slot], history.status.item
        fields: dict[str, Any] = {}
        quality = {}
        for name, column in node.columns.items():
            status, note = status_of(row, column), notes.get(column)
            if note is None:
                if status:
                    fields[name] = None if status > Status.HELD else history.known(row, column)
                    if status != Status.MEASURED:
                        quality[name] = _BARE[status]
                continue
            fields[name] = note.value if status > Status.HELD else history.known(row, column)
            differing = note.samples and samples.unpack(note.samples).remark()
            if status != Status.MEASURED or differing or note.listed:
                quality[name] = Quality(
                    _NAMES[status],
                    note.method,
                    note.low,
                    note.high,
                    note.raw,
                    note.reason,
                    differing,
                )
        when = history.observed.item(row, node.index)
        observed = (
            Observed(format_time(when), _CLOCKS[history.own.item(row, node.index)])
            if when == when
            else None
        )
        return Body(time, state.name, node.name, state.epoch, revision, observed, fields, quality)
