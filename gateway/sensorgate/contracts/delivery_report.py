"""What delivery adds to the gateway's report."""

from typing import Literal

from msgspec import Struct, field

COUNTERS = {
    "published": "Messages that a broker acknowledged.",
    "refused": "Publishes that a broker refused.",
    "set_aside": "Messages moved out of the queue because a broker or a sink always refuses them.",
    "dropped_estimates": "Messages with no reading, dropped from a full outbox.",
    "dropped_readings": "Other messages dropped from a full outbox.",
    "sink_written": "Messages that a sink has written.",
    "sink_errors": "Times that a sink failed to start or to write. It is tried again.",
    "packs": "Packs made for the upstream broker.",
    "packs_opened": "Packs that a centre has unpacked.",
    "collect_refused": "Messages that a centre refused, such as damaged packs.",
}


class SinkReport(Struct):
    name: str
    plugin: str
    state: Literal["starting", "running", "failing", "removed"]
    """`removed`: it has left the configuration, and its queue is kept in case it comes back."""
    waiting: int = 0
    """Messages in its queue."""
    age: float | None = None
    """Of the oldest of them, in seconds."""
    set_aside: int = 0
    """Messages that it refuses, kept and tried again now and then."""
    written: int = 0
    errors: int = 0
    """Both since it was configured, or the gateway started."""
    error: str | None = None
    """Why it is failing."""


class FleetReport(Struct):
    """One gateway, as `collect` sees it. All its text comes from that gateway."""

    name: str
    """Its prefix."""
    state: Literal["online", "offline", "silent"]
    """`offline`: it or the broker said so. `silent`: it has missed two reports."""
    heard: float | None = None
    """When it last sent anything, to the minute."""
    version: str | None = None
    settings: str | None = None
    """A digest, equal for gateways that clean in the same way."""
    backlog: int = 0
    """Messages waiting in its outbox, as of its last report."""
    problems: list[str] = field(default_factory=list)
