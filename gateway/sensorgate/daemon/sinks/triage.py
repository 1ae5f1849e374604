"""Chooses a sink's batches so that no message can wedge it. It does no I/O and has no clock.

After a failure that may be a message's fault, the next batch is the first message alone, and each
success doubles the batch. A bad message so comes to be written alone. If the sink then names it as
bad, it is set aside. If the sink only raises, crashes or hangs, the destination may be down, so a
witness is written: some later message, which keeps its place in the queue. The first message is set
aside when it has failed STRIKES times straight after another was written.
"""

import random
from collections.abc import Callable

from sensorgate.daemon.delivery.outbox import Entry

STRIKES = 2
BATCH_BYTES = 4_000_000
LOOK_AHEAD = 1000  # messages among which a witness is chosen


class Triage:
    def __init__(self, fetch: Callable[[], Entry | None]) -> None:
        self.batch_size = 1
        self._fetch = fetch
        self._line: list[Entry] = []
        self._size = 0
        self._limit: int | None = None
        """The size of the next batch, while a bad message is being looked for."""
        self._witness: Entry | None = None
        self._just_worked = False
        self._dice = random.Random(0)

    def next(self) -> list[Entry]:
        """The same until it is told what became of them, unless more have been queued."""
        if self._witness:
            return [self._witness]
        count = min(self._limit or self.batch_size, self.batch_size)
        self._read(count)
        return self._line[:count]

    def written(self, batch: list[Entry]) -> list[Entry]:
        """Returns the messages that are done with."""
        self._just_worked = True
        if self._witness:
            self._witness = None
            return []
        if self._limit:
            self._limit = 2 * self._limit if self._limit < self.batch_size else None
        return self._remove(len(batch))

    def refused(self, batch: list[Entry]) -> Entry | None:
        """The sink says that one of them is bad. Returns it, if that is now known."""
        self._limit = 1
        if self._witness:
            self._witness = None
            return None
        return self._remove(1)[0] if len(batch) == 1 else None

    def faulted(self, batch: list[Entry]) -> Entry | None:
        """The sink raised, crashed or hung. Returns the message at fault, if that is now known."""
        self._limit = 1
        if self._witness:
            self._witness = None
            return None
        if len(batch) > 1:
            return None
        suspect = batch[0]
        suspect.strikes += self._just_worked
        self._just_worked = False
        if suspect.strikes >= STRIKES:
            return self._remove(1)[0]
        self._witness = self._choose_witness()
        return None

    def _choose_witness(self) -> Entry | None:
        """By chance, since many may be bad. An event only if there is no other: order matters."""
        self._read(LOOK_AHEAD)
        later = self._line[1:]
        candidates = [entry for entry in later if entry.letter.kind != "event"] or later
        return self._dice.choice(candidates) if candidates else None

    def _read(self, count: int) -> None:
        while len(self._line) < count and self._size < BATCH_BYTES and (entry := self._fetch()):
            self._line.append(entry)
            self._size += len(entry.letter.payload)

    def _remove(self, count: int) -> list[Entry]:
        removed = self._line[:count]
        del self._line[:count]
        self._size -= sum([len(entry.letter.payload) for entry in removed])
        return removed
