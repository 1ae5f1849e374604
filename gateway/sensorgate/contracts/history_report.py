"""What the history adds to the gateway's report."""

from msgspec import Struct, field

COUNTERS = {
    "history_errors": "Failed tries at writing the history, cleaning it again or resending it.",
    "history_dropped": "Messages left out of the history, since it could not be written for long.",
    "history_damaged": "Damaged parts of the history that had to be given up.",
    "recleaned": "Slots that a reclean changed.",
    "resent": "Messages that `history resend` queued.",
}


class TaskReport(Struct):
    """A reclean or a resend that has not finished."""

    kind: str
    stream: str
    cause: str
    """What asked for it, in words."""
    reached: float | None
    """The time through which it is done. None until it has begun."""
    error: str | None = None


class HistoryReport(Struct):
    bytes: int = 0
    cap: int = 0
    """0 if the history is off."""
    tasks: list[TaskReport] = field(default_factory=list)
