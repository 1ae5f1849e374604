"""The outbox's cap: what is dropped at it, and how long until then.

The destination with most waiting gives up its estimates, then what it has set aside, then its
oldest messages, and its events last. Rows that are being sent stay.
"""

import time
from collections import Counter, deque

from sensorgate.daemon.delivery.outbox import ROW_OVERHEAD, Lane, Outbox
from sensorgate.daemon.delivery.parcels import ASIDE, EVENTS
from sensorgate.daemon.delivery.seldom import Seldom
from sensorgate.daemon.store.outbox import StoredParcel

ROWS_A_TRIM = 200  # keeps a transaction short
HEADROOM = 1_000_000  # bytes freed beyond the cap at most, so that not every commit trims
SAMPLE_EVERY = 5.0  # seconds
SAMPLES = 720  # an hour's
_DROPPED_FIRST = {ASIDE: -1, EVENTS: 1}


class Capacity:
    def __init__(self, outbox: Outbox, counters: Counter[str]) -> None:
        self.cap = 0
        self._outbox = outbox
        self._counters = counters
        self._sizes: deque[tuple[float, int]] = deque(maxlen=SAMPLES)
        self._has_dropped = False
        self._log = Seldom()

    @property
    def exceeded(self) -> bool:
        if self._outbox.size <= self.cap:
            return False
        return any(lane.read < lane.last for lane in self._outbox.lanes(self.fullest()))

    @property
    def dropping(self) -> bool:
        return self._has_dropped and self._outbox.size > self.cap / 2

    @property
    def _trimmed_size(self) -> int:
        return self.cap - min(self.cap // 50, HEADROOM)

    def fullest(self) -> str:
        """The destination with most waiting."""
        outbox = self._outbox
        return max(outbox.destinations, key=lambda name: sum(e.bytes for e in outbox.lanes(name)))

    def sample(self) -> None:
        now = time.monotonic()
        size = self._outbox.size
        if size <= self.cap / 2:
            self._has_dropped = False
        if not size:
            self._sizes.clear()
        elif not self._sizes or now - self._sizes[-1][0] >= SAMPLE_EVERY:
            self._sizes.append((now, size))

    def until_full(self) -> float | None:
        if self.dropping:
            return 0.0
        if len(self._sizes) < 2:
            return None
        then, size_then = self._sizes[0]
        size = self._outbox.size
        if size <= size_then:
            return None
        return max(0, self.cap - size) * (time.monotonic() - then) / (size - size_then)

    def trim(self) -> None:
        """Within a transaction. It does a bounded amount."""
        excess = self._outbox.size - self._trimmed_size
        thinned = {
            lane: max(lane.read, lane.thinned) for lane in self._outbox.lanes(self.fullest())
        }
        for _ in range(ROWS_A_TRIM):
            freed = self._thin(thinned)
            if freed is None:
                freed = self._drop(list(thinned))
            if freed is None or (excess := excess - freed) <= 0:
                break

        def remember() -> None:
            for lane, number in thinned.items():
                lane.thinned = number

        self._outbox.store.after_commit(remember)

    def discard(self, destination: str) -> None:
        """Within a transaction: drop some of what waits for a destination that has gone."""
        lanes = self._outbox.lanes(destination)
        self._outbox.store.after_commit(lambda: self._drop_opened(lanes))
        for _ in range(ROWS_A_TRIM):
            if self._drop(lanes) is None:
                break

    def _drop_opened(self, lanes: list[Lane]) -> None:
        for lane in lanes:
            while lane.unsent:
                self._outbox.finish(lane.unsent.popleft())
                self._counters["dropped_readings"] += 1

    def _thin(self, thinned: dict[Lane, int]) -> int | None:
        """Take the estimates out of one row. Returns the bytes freed, or None if there are none."""
        for lane in reversed(thinned):
            stored = self._outbox.tables.first(thinned[lane], lane.last, with_estimates=True)
            thinned[lane] = stored.id if stored else lane.last
            if not stored:
                continue
            kept = [letter for letter in self._outbox.letters(stored) if not letter.estimated]
            if not kept:
                return self._delete(lane, stored, "dropped_estimates")
            parcel = self._outbox.rewrite(lane, stored.id, kept)
            freed = len(stored.data) - len(parcel.data)
            self._account(lane, stored.messages - parcel.messages, freed, "dropped_estimates")
            return freed
        return None

    def _drop(self, lanes: list[Lane]) -> int | None:
        heads = {lane: head for lane in lanes if (head := self._outbox.unopened(lane))}
        if not heads:
            self._outbox.store.after_commit(lambda: _skip_to_end(lanes))
            return None
        lane = min(heads, key=lambda lane: (_DROPPED_FIRST.get(lane.name, 0), heads[lane].created))
        return self._delete(lane, heads[lane], "dropped_readings")

    def _delete(self, lane: Lane, stored: StoredParcel, counter: str) -> int:
        freed = len(stored.data) + ROW_OVERHEAD
        self._outbox.tables.delete([stored.id])
        self._account(lane, stored.messages, freed, counter)
        return freed

    def _account(self, lane: Lane, messages: int, size: int, counter: str) -> None:
        def account() -> None:
            lane.count(-messages, -size)
            self._counters[counter] += messages
            if self._outbox.size + size > self._trimmed_size:
                self._has_dropped = True
                what = "estimates" if counter == "dropped_estimates" else "its oldest readings"
                self._log.error(
                    f"the outbox is full and is dropping {what}",
                    destination=lane.destination,
                    cap=self.cap,
                    so_far=self._counters[counter],
                )

        self._outbox.store.after_commit(account)


def _skip_to_end(lanes: list[Lane]) -> None:
    for lane in lanes:
        lane.read = lane.last
