"""Offers a sink what it has refused: soon at first, and then ever more seldom."""

import math

from sensorgate.daemon.delivery.outbox import Entry, Lane, Outbox
from sensorgate.daemon.waiting import Backoff

REFUSALS_A_ROUND = 20  # so that a heap of bad messages costs little


class SecondChances:
    """A round begins with one message, and each success doubles the batch."""

    def __init__(self, outbox: Outbox, lane: Lane) -> None:
        self.due = -math.inf
        """When to offer more, on the caller's clock."""
        self._outbox = outbox
        self._lane = lane
        self._patience = Backoff(5, 3600)
        self._size = 1
        self._refusals = 0

    def set_aside(self, entry: Entry, now: float) -> None:
        self._outbox.set_aside(entry)
        if self.due == math.inf:
            self.due = now + self._patience.next()

    def next(self, now: float, batch_size: int) -> list[Entry]:
        if now < self.due:
            return []
        batch: list[Entry] = []
        while len(batch) < min(self._size, batch_size) and (entry := self._outbox.next(self._lane)):
            batch.append(entry)
        self._size = 2 * len(batch)
        if not batch:
            self._end_round(now)
        return batch

    def failed(self, batch: list[Entry], now: float, cheaply: bool) -> None:
        """A lone message goes to the back, so that the next chance is another's."""
        if len(batch) == 1:
            self._outbox.set_aside(batch[0])
        else:
            self._lane.unsent.extendleft(reversed(batch))
        self._size = 1
        self._refusals += 1
        if not cheaply or self._refusals >= REFUSALS_A_ROUND:
            self._end_round(now)

    def _end_round(self, now: float) -> None:
        if self._refusals or self._outbox.holds_unsaved(self._lane):
            self.due = now + self._patience.next()
        else:
            self.due = math.inf
            self._patience.reset()
        self._size = 1
        self._refusals = 0
