"""What the running gateway says about itself, to the dashboard and to `sensorgate status`. It holds no secret."""

from typing import Literal, Protocol

from msgspec import Struct, field

from sensorgate.contracts.exchange import SourceState, StreamReport, Trace

COUNTERS = {
    "received": "Messages taken from the source broker.",
    "redelivered": "Messages that the source broker sent again, and that were counted once.",
    "oversized": "Messages refused for the size of their payload.",
    "poisonous": "Messages refused because they stopped the worker.",
    "published": "Messages that a broker acknowledged.",
    "refused": "Publishes that a broker refused.",
    "set_aside": "Messages moved out of the queue because a broker always refuses them.",
    "dropped_estimates": "Messages with no reading, dropped from a full outbox.",
    "dropped_readings": "Other messages dropped from a full outbox.",
    "disconnects": "Connections lost.",
    "sessions_lost": "Times that the source broker had forgotten our session.",
    "commits": "Transactions written to the store.",
    "store_errors": "Transactions that failed, as on a full disk.",
    "stores_set_aside": "Stores replaced because they were corrupt or from a newer version.",
    "damaged": "Rows of the inbox or the outbox that failed their checksum, and were skipped.",
    "second_starts": "Other gateways turned away from this state folder.",
    "archive_errors": "Failed writes to the archive.",
    "worker_restarts": "Times that the worker died or was stopped for a fault.",
    "engine_resets": "Times that the windows were given up because the engine could not go on with them.",
    "clock_steps": "Jumps of the system clock.",
    "reloads": "Configurations reloaded.",
    "reloads_refused": "Configurations refused on reload.",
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
    """False when input has been waiting and nothing gets done, or when the store cannot be written."""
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


class Probe(Protocol):
    """Safe to call from any thread but the gateway's own. A call returns within about three seconds."""

    def report(self, nodes: bool) -> GatewayReport: ...

    def trace(self, stream: str, node: str, field: str, slots: int) -> Trace | None: ...
