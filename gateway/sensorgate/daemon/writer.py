"""Makes the gateway's transactions, and waits out a store that cannot be written."""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator

import structlog

from sensorgate.daemon.parts import Part
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.store.errors import Unwritable

TIDY_AFTER = 5.0  # seconds that the parts' notes wait to share a commit with input
WRITE_AGAIN_AFTER = 2.0  # seconds
log = structlog.get_logger()


class Writer:
    def __init__(self, store: Store, counters: Counter[str]) -> None:
        self.store = store
        self.parts: list[Part] = []
        self.error: str | None = None
        """Why the last attempt failed."""
        self.paused_until = 0.0
        self.tidy_at = math.inf
        self._counters = counters

    def commit(self, write: Callable[[], None] = lambda: None) -> None:
        """Raises Unwritable."""
        with self.store.transaction():
            for part in self.parts:
                part.tidy()
            write()
        self._counters["commits"] += 1
        self.tidy_at = math.inf

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """If a commit inside fails, skip the rest and pause. The caller tries again later."""
        try:
            yield
        except Unwritable as error:
            self._counters["store_errors"] += 1
            if self.error is None:
                log.error(
                    "cannot write to the store; input waits unacknowledged",
                    file=self.store.path,
                    cause=error,
                )
            self.error = str(error)
            self.paused_until = time.monotonic() + WRITE_AGAIN_AFTER
        else:
            if self.error:
                log.info("the store can be written again")
            self.error = None

    def make_room(self) -> None:
        """After a failure, tidy alone first: that may free the space that the rest needs."""
        if self.error and any(part.untidy for part in self.parts):
            self.commit()

    def tidy(self, interval: float) -> None:
        """Commit for the parts' sake, if no input comes to, as it would each `interval`."""
        if time.monotonic() >= self.tidy_at or any(part.urgent for part in self.parts):
            self.commit()
        if any(part.urgent for part in self.parts):
            self.tidy_at = 0.0
        elif self.store.has_unsaved_notes or any(part.untidy for part in self.parts):
            self.tidy_at = min(self.tidy_at, time.monotonic() + max(TIDY_AFTER, 2 * interval))
