"""What comes out of the engine. It needs no numpy, and passes between processes as MessagePack."""

from typing import Any, Literal, Protocol

from msgspec import Struct, field

SourceState = Literal["down", "backlog", "live"]


class Outgoing(Struct, array_like=True, gc=False):
    """A message to publish."""

    kind: str
    """clean, revised, aggregate, batch, event, health, series, rejected or homeassistant."""
    topic: str
    payload: bytes
    latest: bool = False
    """Only the topic's newest matters: it skips the queue, and is retained. Empty clears it."""
    estimated: bool = False
    """It carries no reading, so a full outbox drops it first."""
    stream: str = ""
    close: int = 0
    """For clean and revised messages: equal for those that one closing of a slot gave."""


class Record(Struct, array_like=True, gc=False):
    """A piece of the engine's state. The store keeps one for each stream, part and number."""

    stream: str
    part: str
    number: int
    value: bytes


class Drop(Struct, array_like=True, gc=False):
    """Delete a stream's records of `part` from `first` to `last`; with no `part`, all of them."""

    stream: str
    part: str | None = None
    first: int = 0
    last: int = 0


class Checkpoint(Struct, array_like=True):
    """What has changed. Apply the drops, then the records, in one transaction with the messages."""

    drops: list[Drop] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)


class Notice(Struct, array_like=True):
    """Something for the log."""

    level: Literal["info", "warning", "error"]
    event: str
    details: dict[str, Any] = field(default_factory=dict)


class Overdue(Struct, array_like=True):
    """Readings that were too old for the window."""

    first: float
    last: float
    count: int = 0
    nodes: set[str] = field(default_factory=set)


class Spans(Struct, array_like=True):
    """The earliest and the latest time of the readings in some input."""

    first: float
    last: float
    overdue: Overdue | None = None


class Watch(Protocol):
    """Told of every call into a plugin, import included, so that a hang or a crash has a name."""

    def enter(self, label: str) -> None:
        """`label` is `<stream>/<kind>/<name>`."""

    def leave(self) -> float:
        """Returns the seconds since `enter`."""


class PluginReport(Struct):
    label: str
    kind: str
    name: str
    calls: int = 0
    seconds: float = 0.0
    slowest: float = 0.0
    failures: int = 0
    benched: bool = False
    error: str | None = None
    """The latest failure."""


class NodeReport(Struct):
    name: str
    state: str
    """online, offline or faulty."""
    reason: str | None
    heard: float | None
    """The time of its latest reading."""
    fields: dict[str, tuple[Any, str]]
    """The value and status of each field in the newest slot."""
    title: str | None = None
    series: dict[str, dict[str, str | None]] = field(default_factory=dict)
    """By field: its quantity, unit, kind, title and why, as in the `series` message."""
    faults: dict[str, str] = field(default_factory=dict)
    """The reason for each field that is faulty."""
    since: float | None = None
    """When its state began, if that is known."""


class Rejection(Struct):
    time: float
    topic: str
    payload: str
    """Its beginning."""
    reason: str


class AlarmReport(Struct):
    node: str
    name: str
    since: float
    message: str


class StreamReport(Struct):
    name: str
    period: float
    epoch: str
    time: float | None
    """Of the newest closed slot."""
    series: int
    health: dict[str, int]
    """How many nodes are online, offline and faulty."""
    counts: dict[str, int]
    """Since the engine started: messages, readings, repeats, shared, late, overdue, undecoded,
    retained, rejected, visitors, evicted, slots, revisions, and published values by status. A name
    is left out until it has happened."""
    nodes: list[NodeReport]
    plugins: list[PluginReport]
    rejections: list[Rejection]
    alarms: list[AlarmReport] = field(default_factory=list)
    """Those that are raised."""
    final_through: float | None = None
    """The time of the newest slot that only cleaning again can change."""


class Trace(Struct):
    """One series over the newest slots, oldest first."""

    times: list[float]
    values: list[Any]
    raw: list[Any]
    low: list[float | None]
    high: list[float | None]
    status: list[str]
    reason: list[str | None]
