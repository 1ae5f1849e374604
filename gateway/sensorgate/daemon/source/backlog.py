"""Tells when the messages that the broker queued for us have all come.

We publish a marker to ourselves, which joins the end of that queue. Where a broker does not allow
that, the backlog ends when messages pause, or have long been too slow to be a backlog.
"""

import secrets

import msgspec

PAUSE = 1.0  # seconds
PAUSE_AWAITING_MARKER = 3.0
PATIENCE = 10.0  # seconds for slow messages
PATIENCE_AWAITING_MARKER = 60.0
PATIENCE_WHILE_FAST = 600.0
FAST = 200  # messages a second


class Backlog:
    """Times are on the monotonic clock."""

    def __init__(self) -> None:
        self.marker: bytes | None = None
        """The one that is awaited."""
        self.heard = 0.0
        self._began = 0.0
        self._markers_work = True

    def begin(self, now: float) -> None:
        self._began = now
        self.heard = now
        if self._markers_work:
            self.marker = msgspec.json.encode({"marker": secrets.token_hex(8)})

    def give_up_markers(self) -> None:
        self.marker = None
        self._markers_work = False

    def has_ended(self, rate: float, now: float) -> bool:
        """For when no marker comes back. `rate` is in messages a second."""
        pause = PAUSE_AWAITING_MARKER if self.marker else PAUSE
        patience = PATIENCE_AWAITING_MARKER if self.marker else PATIENCE
        if rate >= FAST:
            patience = PATIENCE_WHILE_FAST
        return now - self.heard >= pause or now - self._began > patience
