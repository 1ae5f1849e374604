"""What is known of when a node reports."""

from msgspec import Struct, field

from sensorgate.engine.ingest.clocks import NodeClock
from sensorgate.engine.ingest.phase import Phase


class Timing(Struct, array_like=True):
    """It changes with every message, so it is stored apart from the rest of the node."""

    phases: dict[str, Phase] = field(default_factory=dict)
    """By topic, since the fields of one device may each keep their own beat."""
    clock: NodeClock = field(default_factory=NodeClock)
    newest: float | None = None
    """The time of its newest reading, whose slot may still be open."""
    late_at: float | None = None
    """When it last sent a late reading."""
