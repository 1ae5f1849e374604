"""What a sink is given: the gateway's messages, typed, each with the gateway that sent it."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from hashlib import blake2b
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from sensorgate.api.decoding import Value
from sensorgate.contracts.epochs import made, order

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
        return version_of(self.epoch, self.revision)

    def may_replace(self, time: datetime) -> bool:
        """Whether an earlier version can exist, for a record about this time."""
        return self.revision > 0 or time.timestamp() < made(self.epoch)


def version_of(epoch: str, revision: int) -> tuple[int, str, int]:
    """The `version` of a record with this epoch and revision."""
    return *order(epoch), revision


class Slot(Versioned, kw_only=True):
    """One version of one node's values at one time. It replaces earlier versions whole."""

    node: str
    time: Moment
    fields: dict[str, Value | None]
    quality: dict[str, Quality] = field(default_factory=dict)
    observed: Observed | None = None

    @property
    def key(self) -> tuple[str, str, str, datetime]:
        """What all its versions share."""
        return self.gateway, self.stream, self.node, self.time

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

    @property
    def key(self) -> tuple[str, str, str, str, datetime]:
        """What all its versions share."""
        return self.gateway, self.stream, self.name, self.node or "", self.end


class Event(Sent, kw_only=True):
    """An alarm raised or cleared, a change of health, or an annotation."""

    time: Moment
    type: str
    node: str | None = None
    name: str | None = None
    state: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """The rest of the message."""

    @property
    def digest(self) -> bytes:
        """Sixteen bytes that are the same only when the event comes again."""
        # One that is sent again from the history is marked as late.
        details = {key: value for key, value in self.details.items() if key != "late"}
        content = msgspec.json.encode(replace(self, details=details), order="sorted")
        return blake2b(content, digest_size=16).digest()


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


_Revisable = TypeVar("_Revisable", Slot, Aggregated)


def best_versions(records: Iterable[_Revisable]) -> list[_Revisable]:
    """The records, less those that another of them repeats or supersedes."""
    best: dict[object, _Revisable] = {}
    for record in records:
        rival = best.get(record.key)
        if rival is None or record.version > rival.version:
            best[record.key] = record
    return list(best.values())
