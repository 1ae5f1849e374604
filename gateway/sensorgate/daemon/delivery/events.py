"""Events on their way to a broker. They keep their order, whatever it refuses.

They leave in the order of the queue, but never two of one topic at once, since the broker might
refuse the first and take the second. A refused event is not set aside. Its topic is held, with all
that follows on it, and one held topic is tried now and then. The other topics carry on.
"""

import bisect
import math
from collections import deque
from collections.abc import Callable

from sensorgate.daemon.delivery.outbox import Entry
from sensorgate.daemon.waiting import Backoff

MOST_HELD = 20_000  # events in memory; beyond it, the other topics wait too


class Events:
    def __init__(self, fetch: Callable[[], Entry | None]) -> None:
        self.retry_at = math.inf
        self._fetch = fetch
        self._line: list[Entry] = []
        self._flying: set[str] = set()
        self._held: dict[str, deque[Entry]] = {}
        self._patience = Backoff(0.25, 300)

    @property
    def holding(self) -> bool:
        return bool(self._held)

    def next(self, now: float) -> Entry | None:
        if now >= self.retry_at:
            self.retry_at = math.inf
            for topic, held in self._held.items():
                if topic not in self._flying:
                    return self._send(held.popleft())
        while head := self._head():
            if head.topic not in self._held:
                return None if head.topic in self._flying else self._send(self._line.pop(0))
            if sum(map(len, self._held.values())) >= MOST_HELD:
                break
            self._held[head.topic].append(self._line.pop(0))
        return None

    def put_back(self, entry: Entry) -> None:
        """It was not sent, or its fate is unknown."""
        self._flying.remove(entry.topic)
        if entry.topic in self._held:
            self._held[entry.topic].appendleft(entry)
            self.retry_at = -math.inf
        else:
            bisect.insort(self._line, entry, key=lambda each: each.serial)

    def hold(self, entry: Entry, now: float) -> None:
        """It was refused. Its topic goes behind the others that are held."""
        self._flying.remove(entry.topic)
        held = self._held.pop(entry.topic, deque())
        held.appendleft(entry)
        self._held[entry.topic] = held
        if self.retry_at == math.inf:
            self.retry_at = now + self._patience.next()

    def done(self, entry: Entry) -> None:
        self._flying.remove(entry.topic)
        if entry.topic in self._held:
            self.release()

    def release(self) -> None:
        """Whatever was wrong seems to be cured, so every topic gets its turn again."""
        self._line += [entry for held in self._held.values() for entry in held]
        self._line.sort(key=lambda each: each.serial)
        self._held = {}
        self.retry_at = math.inf
        self._patience.reset()

    def _head(self) -> Entry | None:
        if not self._line and (entry := self._fetch()):
            self._line.append(entry)
        return self._line[0] if self._line else None

    def _send(self, entry: Entry) -> Entry:
        self._flying.add(entry.topic)
        return entry
