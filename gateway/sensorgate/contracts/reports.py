"""What the running gateway says of itself, to the dashboard and `status`. It holds no secret."""

from typing import Literal, Protocol

from msgspec import Struct, field

from sensorgate.contracts import delivery_report, history_report
from sensorgate.contracts.delivery_report import FleetReport, SinkReport
from sensorgate.contracts.exchange import SourceState, StreamReport, Trace
from sensorgate.contracts.history_report import HistoryReport

COUNTERS = {
    "received": "Messages taken from the source broker.",
    "redelivered": "Messages that the source broker sent again, and that were counted once.",
    "oversized": "Messages refused for the size of their payload.",
    "poisonous": "Messages refused because they stopped the worker.",
    "disconnects": "Connections lost.",
    "sessions_lost": "Times that the source broker had forgotten our session.",
    "dropped_by_source": "Messages that the source broker dropped, by gaps in its packet ids.",
    "commits": "Transactions written to the store.",
    "store_errors": "Transactions that failed, as on a full disk.",
    "stores_set_aside": "Stores replaced because they were corrupt or from a newer version.",
    "stores_rolled_back": "Times that the store had lost transactions that were synced.",
    "damaged": "Rows of the inbox or the outbox that failed their checksum, and were skipped.",
    "second_starts": "Other gateways turned away from this state folder.",
    "worker_restarts": "Times that the worker died or was stopped for a fault.",
    "engine_resets": "Times that stored windows were given up, being damaged or unusable.",
    "clock_steps": "Jumps of the system clock.",
    "reloads": "Configurations reloaded.",
    "reloads_refused": "Configurations refused on reload.",
    **delivery_report.COUNTERS,
    **history_report.COUNTERS,
}


class ConnectionReport(Struct):
    name: str
    """source (input), upstream (output) or local (output to the source broker)."""
    url: str
    connected: bool
    since: float
    """When it last connected or disconnected."""
    protocol: str | None = None
    error: str | None = None
    """Why it is not connected, or what the broker refuses."""
    waiting: int = 0
    """Messages in the outbox for it."""
    restrictions: list[str] = field(default_factory=list)
    """Where the broker gives less than was asked for, such as "QoS 0 only"."""


class BacklogReport(Struct):
    messages: int = 0
    """Waiting in the outbox."""
    bytes: int = 0
    """As stored, compressed."""
    capacity: int = 0
    age: float | None = None
    """Of the oldest waiting message, in seconds."""
    until_full: float | None = None
    """Seconds, at the recent rate of growth; None if it is not growing."""
    set_aside: int = 0
    """Messages that a broker refuses, kept and tried again now and then."""
    inbox: int = 0
    """Messages received and not yet cleaned."""


class WorkerReport(Struct):
    state: Literal["starting", "running", "restarting"] = "starting"
    pid: int | None = None
    memory: int = 0
    """Resident bytes."""
    error: str | None = None
    """Why it last stopped."""
    benched: dict[str, str] = field(default_factory=dict)
    """The label of each plugin that is out of use, and why."""


class GatewayReport(Struct):
    version: str
    prefix: str
    time: float
    uptime: float
    advancing: bool
    """False when input waits and nothing gets done, or when the store cannot be written."""
    source: SourceState
    problems: list[str]
    """What needs attention, a sentence each. Empty when all is well."""
    connections: list[ConnectionReport]
    backlog: BacklogReport
    worker: WorkerReport
    counters: dict[str, int]
    """Every name in COUNTERS, since the gateway started."""
    streams: list[StreamReport]
    """While the worker is busy or restarting, the last that it gave."""
    sinks: list[SinkReport] = field(default_factory=list)
    fleet: list[FleetReport] = field(default_factory=list)
    """Under `collect`, the gateways that it has heard."""
    history: HistoryReport | None = None


class Probe(Protocol):
    """Safe to call from any thread but the gateway's own. A call takes at most three seconds."""

    def report(self, nodes: bool) -> GatewayReport: ...

    def trace(self, stream: str, node: str, field: str, slots: int) -> Trace | None: ...
