"""What delivery adds to the gateway's report."""

from msgspec import Struct

COUNTERS = {
    "published": "Messages that a broker acknowledged.",
    "refused": "Publishes that a broker refused.",
    "set_aside": "Messages moved out of the queue because a broker always refuses them.",
    "dropped_estimates": "Messages with no reading, dropped from a full outbox.",
    "dropped_readings": "Other messages dropped from a full outbox.",
}


class SinkReport(Struct):
    name: str


class FleetReport(Struct):
    """One gateway, as `collect` sees it."""

    name: str
