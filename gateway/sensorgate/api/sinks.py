"""Sinks, which write the gateway's output somewhere else.

A sink runs in a process of its own, behind a durable queue, so it may block. Records leave the
queue only when `write` has returned. After a crash they come again, so writing twice must be
harmless.
"""

from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec

from sensorgate.api.plugins import Plugin, Stream
from sensorgate.api.records import Aggregated, Event, NodeSeries, Sent, Slot

_Record = TypeVar("_Record", bound=Sent)


class TryLater(Exception):
    """The destination is away, busy or wrongly set up. The same records come again."""

    def __init__(self, cause: str, after: float | None = None) -> None:
        super().__init__(cause)
        self.after = after
        """Seconds to wait, if the destination named any."""


class BadRecord(Exception):
    """Some record of the batch can never be written. The host finds it and sets it aside."""


@dataclass
class Batch:
    """Records to write. Each list is in the order of the queue."""

    slots: list[Slot] = field(default_factory=list)
    aggregates: list[Aggregated] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    series: list[NodeSeries] = field(default_factory=list)

    def add(self, kind: str, payload: bytes, gateway: str) -> None:
        """Add a message as it is published. Raises `BadRecord` if it is not what `kind` says."""
        if not payload:  # it clears a retained topic
            return
        try:
            if kind in ("clean", "revised"):
                self.slots.append(_from(gateway, msgspec.json.decode(payload, type=Slot)))
            elif kind == "batch":
                slots = msgspec.json.decode(payload, type=list[Slot])
                self.slots += [_from(gateway, slot) for slot in slots]
            elif kind == "aggregate":
                self.aggregates.append(_from(gateway, _with_details(payload, Aggregated)))
            elif kind == "event":
                self.events.append(_from(gateway, _with_details(payload, Event)))
            elif kind == "series":
                self.series.append(_from(gateway, msgspec.json.decode(payload, type=NodeSeries)))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise BadRecord(f"not a valid {kind} message: {error}") from None


def _from(gateway: str, record: _Record) -> _Record:
    record.gateway = gateway
    return record


def _with_details(payload: bytes, record: type[_Record]) -> _Record:
    body = msgspec.json.decode(payload, type=dict[str, Any])
    named = set(record.__struct_fields__) - {"gateway", "details"}
    details = {key: value for key, value in body.items() if key not in named}
    return msgspec.convert(body | {"gateway": "", "details": details}, record)


class Sink(Plugin):
    """Writes records to a database or a service. One instance serves every stream."""

    kind = "sink"
    takes: ClassVar[frozenset[str]] = frozenset(
        {"clean", "revised", "aggregate", "event", "series"}
    )
    """The kinds of message to queue for it."""
    batch_size: ClassVar[int] = 2000
    """The most messages in one batch."""

    def __init__(
        self, options: Any = None, stream: Stream | None = None, folder: Path | None = None
    ) -> None:
        self.folder = folder
        """A directory of its own that lasts across restarts. None when it is only being checked."""
        super().__init__(options, stream)

    @abstractmethod
    def write(self, batch: Batch) -> float | None:
        """Write every record durably, or raise `TryLater` or `BadRecord`. Connect here.

        Return a number of seconds to let records gather before the next call. A full batch does
        not wait.
        """

    def close(self) -> None:
        """Let go of connections. It is not called after a crash."""
