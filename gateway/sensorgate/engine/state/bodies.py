"""A slot's message for one node, built from the window."""

from math import isnan
from typing import Any

from msgspec import Struct

from sensorgate.api import Status, Value
from sensorgate.contracts.times import format_time
from sensorgate.engine.state import samples
from sensorgate.engine.state.notes import NO_NOTE
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Clock
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.window import KNOWN, is_remarked


class Observed(Struct, omit_defaults=True, gc=False):
    time: str
    clock: str
    device: str | None = None
    """The device's own time, where it was not believed."""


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


_BARE = [Quality(name) for name in Status.NAMES]


def body_of(state: State, slot: int, time: str, node: Node, revision: int = 0) -> Body:
    """`time` is that of the slot, as it is written."""
    window = state.window
    fields: dict[str, Any] = {}
    quality = {}
    notes = window.notes_in(slot)
    status_of = window.status_reader(slot)
    for name, column in node.columns.items():
        status = status_of(column)
        if status == Status.ABSENT:
            continue
        note = notes.get(column, NO_NOTE)
        fields[name] = window.known(slot, column) if status in KNOWN else note.value
        if note is NO_NOTE:
            if status != Status.MEASURED:
                quality[name] = _BARE[status]
        elif status > Status.MEASURED or is_remarked(status, note):
            quality[name] = Quality(
                Status.NAMES[status],
                note.method,
                note.low,
                note.high,
                note.raw,
                note.reason,
                note.samples and samples.remark(note.samples),
            )
    observed = None
    if not isnan(taken := window.observed(slot, node.index)):
        clock, claimed = window.clock(slot, node.index)
        observed = Observed(format_time(taken), Clock.NAMES[clock], claimed)
    return Body(time, state.name, node.name, state.epoch, revision, observed, fields, quality)
