"""The outbox's byte cap: what is dropped at it, and how long until then."""

import time
from collections import Counter, deque

import structlog

from sensorgate.daemon.delivery.outbox import ROW_OVERHEAD, Lane, Outbox
from sensorgate.daemon.delivery.parcels import ASIDE, pack

ROWS_A_TRIM = 200
LOG_EVERY = 600.0
SAMPLE_EVERY, SAMPLES = 5.0, 720
log = structlog.get_logger()


class Capacity:
    def __init__(self, outbox: Outbox, counters: Counter[str]) -> None:
        self.cap = 0
        self._outbox, self._counters = outbox, counters
        self._sizes: deque[tuple[float, int]] = deque(maxlen=SAMPLES)
        self._dropped_at: float | None = None
        self._logged: dict[str, float] = {}

    @property
    def exceeded(self) -> bool:
        return self._outbox.bytes > self.cap and any(
            lane.read < lane.last for lane in self._fullest()
        )

    @property
    def dropping(self) -> bool:
        return self._dropped_at is not None and self._outbox.bytes > self.cap / 2

    def sample(self) -> None:
        now, size = time.monotonic(), self._outbox.bytes
        if not size:
            self._sizes.clear()
            self._dropped_at = None
        elif not self._sizes or now - self._sizes[-1][0] >= SAMPLE_EVERY:
            self._sizes.append((now, size))

    def until_full(self) -> float | None:
        if self.dropping:
            return 0.0
        if len(self._sizes) < 2 or (growth := self._outbox.bytes - self._sizes[0][1]) <= 0:
            return None
        return (
            max(0, self.cap - self._outbox.bytes) * (time.monotonic() - self._sizes[0][0]) / growth
        )

    def trim(self) -> None:
        """Within a transaction. The destination with most waiting gives up its estimates, and then its oldest.

        It does a bounded amount, and leaves the rows that are being sent.
        """
        lanes = self._fullest()
        excess = self._outbox.bytes - self.cap + min(self.cap // 50, 1_000_000)
        thinned = {lane: max(lane.read, lane.thinned) for lane in lanes}
        for _ in range(ROWS_A_TRIM):
            if excess <= 0:
                break
            freed = self._thin(thinned)
            if freed is None and (freed := self._drop(lanes)) is None:
                break
            excess -= freed
        self._outbox.store.after_commit(lambda: self._remember(thinned))

    def _fullest(self) -> list[Lane]:
        return max(self._outbox.lanes.values(), key=lambda lanes: sum(lane.bytes for lane in lanes))

    def _thin(self, thinned: dict[Lane, int]) -> int | None:
        query = "SELECT id, count, data FROM outbox WHERE id > ? AND id <= ? AND estimates ORDER BY id LIMIT 1"
        for lane in reversed(thinned):
            if row := self._outbox.store.db.execute(query, [thinned[lane], lane.last]).fetchone():
                thinned[lane], count, data = row
                kept = [letter for letter in self._outbox.letters(row[0], data) if not letter[2]]
                if not kept:
                    return self._delete(lane, row[0], count, len(data), "dropped_estimates")
                parcel = pack(lane.destination, lane.number, kept)
                self._outbox.rewrite(row[0], parcel)
                return self._dropped(
                    lane, count - len(kept), len(data) - len(parcel.data), "dropped_estimates"
                )
            thinned[lane] = lane.last
        return None

    def _drop(self, lanes: list[Lane]) -> int | None:
        heads = {
            lane: self._outbox.row_after(lane, lane.read, "created, id, count, length(data)")
            for lane in lanes
        }
        if not (filled := [lane for lane in lanes if heads[lane]]):
            self._outbox.store.after_commit(lambda: self._skip_to_end(lanes))
            return None
        lane = min(filled, key=lambda lane: (lane.number != ASIDE, heads[lane][0]))
        _, number, count, size = heads[lane]
        return self._delete(lane, number, count, size, "dropped_readings")

    def _delete(self, lane: Lane, number: int, count: int, size: int, counter: str) -> int:
        self._outbox.store.db.execute("DELETE FROM outbox WHERE id = ?", [number])
        return self._dropped(lane, count, size + ROW_OVERHEAD, counter)

    def _dropped(self, lane: Lane, count: int, size: int, counter: str) -> int:
        def account() -> None:
            lane.count(-count, -size)
            self._counters[counter] += count
            self._dropped_at = now = time.monotonic()
            if now - self._logged.get(counter, -LOG_EVERY) >= LOG_EVERY:
                self._logged[counter] = now
                what = "estimates" if counter == "dropped_estimates" else "its oldest readings"
                log.error(
                    f"the outbox is full and is dropping {what}",
                    cap=self.cap,
                    so_far=self._counters[counter],
                )

        self._outbox.store.after_commit(account)
        return size

    @staticmethod
    def _remember(thinned: dict[Lane, int]) -> None:
        for lane, number in thinned.items():
            lane.thinned = number

    @staticmethod
    def _skip_to_end(lanes: list[Lane]) -> None:
        for lane in lanes:
            lane.read = lane.last
