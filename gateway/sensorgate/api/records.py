"""What a sink is given: the gateway's messages, typed, each with the gateway that sent it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Struct, field

from sensorgate.api.decoding import Value
from sensorgate.contracts.epochs import order

Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Quality(Struct, frozen=True, gc=False):
    """How a value came about."""

    status: str = "measured"
    """measured, suspect, replaced, imputed, held or missing."""
    method: str | None = None
    low: float | None = None
    high: float | None = None
    raw: Value | None = None
    """The reading, where the value is not the reading."""
    reason: str | None = None


_PLAIN = Quality()


class Observed(Struct, frozen=True, gc=False):
    """When a slot's reading was taken, and by which clock."""

    time: Moment
    clock: str


class Sent(Struct, kw_only=True):
    """What all records share."""

    gateway: str = ""
    stream: str


class Versioned(Sent, kw_only=True):
    """A record that may come again with better content, and in any order."""

    epoch: str
    revision: int

    @property
    def version(self) -> tuple[int, str, int]:
        """A sort key. The greater supersedes."""
        return *order(self.epoch), self.revision


class Slot(Versioned, kw_only=True):
    """One version of one node's values at one time. It replaces earlier versions whole."""

    node: str
    time: Moment
    fields: dict[str, Value | None]
    quality: dict[str, Quality] = field(default_factory=dict)
    observed: Observed | None = None

    def values(self) -> Iterator[tuple[str, Value | None, Quality]]:
        """Each field's name, value and quality."""
        for name, value in self.fields.items():
            yield name, value, self.quality.get(name, _PLAIN)


class Aggregated(Versioned, kw_only=True):
    """One version of an aggregator's result for the slots with `start <= time < end`."""

    name: str
    start: Moment
    end: Moment
    node: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """The rest of the message, such as `fields`."""


class Event(Sent, kw_only=True):
    """An alarm raised or cleared, a change of health, or an annotation."""

    time: Moment
    type: str
    node: str | None = None
    name: str | None = None
    state: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """The rest of the message."""


class Described(Struct, frozen=True, gc=False):
    """What the gateway knows of one field."""

    quantity: str | None = None
    unit: str | None = None
    kind: str | None = None
    title: str | None = None


class NodeSeries(Sent, kw_only=True):
    """A node's series. It comes when any of this changes."""

    node: str
    title: str | None = None
    fields: dict[str, Described] = field(default_factory=dict)
