"""Input on its way to the worker. It is written to the store only if the worker does not get through it in time."""

import contextlib
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import structlog

from sensorgate.contracts.exchange import SourceState
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.worker.protocol import Batch, Incoming, Job

BATCH_MESSAGES, BATCH_BYTES = 1000, 500_000
WORK_MESSAGES, WORK_BYTES = 2500, 1_000_000
CLOCK_STEP = 2.0
log = structlog.get_logger()
_decode = msgspec.msgpack.Decoder(Batch).decode


@dataclass
class Unsaved:
    """A batch that is only in memory, and so not yet acknowledged."""

    batch: Batch
    receipts: int
    """How many the source had given out by its end."""
    since: float


class Inbox:
    def __init__(self, store: Store, counters: Counter[str]) -> None:
        self._store, self._counters = store, counters
        self.state: SourceState = "backlog"
        self.unsaved: list[Unsaved] = []
        self.receipts = 0
        self._fresh: list[Incoming] = []
        self._fresh_bytes = 0
        self._fresh_since: float | None = None
        self._offset, self._opened = time.time() - time.monotonic(), time.time()
        self._stepped_from: float | None = None
        totals = (
            "SELECT max(id), total(count), total(length(batch)), count(*), total(is_job) FROM inbox"
        )
        last, *counts = store.db.execute(totals).fetchone()
        self._last_id = last or 0
        self.waiting, self.stored_bytes, self._stored, self.stored_jobs = map(int, counts)
        self.unsaved_bytes = 0

    @property
    def empty(self) -> bool:
        return not (self._stored or self.unsaved or self._fresh_since is not None)

    @property
    def unsaved_since(self) -> float | None:
        """On the monotonic clock."""
        return self.unsaved[0].since if self.unsaved else self._fresh_since

    def add(self, message: Incoming | None, receipts: int) -> None:
        """None stands for a message that needs only its acknowledgement, in its turn."""
        self.receipts = receipts
        if self._fresh_since is None:
            self._fresh_since = time.monotonic()
        if message:
            self._fresh.append(message)
            size = len(message.payload) + len(message.topic)
            self.waiting += 1
            self._fresh_bytes += size
            self.unsaved_bytes += size
            if len(self._fresh) >= BATCH_MESSAGES or self._fresh_bytes >= BATCH_BYTES:
                self.seal()

    def now(self) -> float:
        """The wall clock as it was last checked, so that no time is taken from beyond a step not yet noticed."""
        return time.monotonic() + self._offset

    def check_clock(self) -> float:
        """Follow the wall clock. Returns the size of its step, or 0."""
        before = time.monotonic()
        offset = time.time() - before
        if time.monotonic() - before > 0.1:  # held up between the two readings
            return 0
        if abs(step := offset - self._offset) < CLOCK_STEP:
            self._offset = offset
            return 0
        self.seal()
        self._stepped_from, self._offset = self._opened, offset
        self._opened = self.now()
        self.seal()
        return step

    def set_state(self, state: SourceState) -> None:
        if state != self.state:
            self.seal()
            self.state = state
            self.seal()

    def change_job(self, job: Job) -> None:
        """What came before is still cleaned as it would have been."""
        if self._fresh_since is not None:
            self.seal()
        self.seal(job)

    def seal(self, job: Job | None = None) -> None:
        """End the batch that is being filled, even if it is empty: it still tells the time."""
        self._last_id += 1
        now, messages = self.now(), msgspec.msgpack.encode(self._fresh)
        batch = Batch(
            self._last_id,
            self.state,
            self._opened,
            now,
            self._stepped_from,
            len(self._fresh),
            messages,
            job,
        )
        self.unsaved.append(Unsaved(batch, self.receipts, self._fresh_since or time.monotonic()))
        self._fresh, self._fresh_bytes, self._fresh_since, self._opened, self._stepped_from = (
            [],
            0,
            None,
            now,
            None,
        )

    def head(self) -> list[Batch]:
        """The worker's next helping: a new job alone, or batches up to the next."""
        batches: list[Batch] = []
        count = size = 0
        for batch in self._in_order():
            if batch.job:
                return batches or [batch]
            batches.append(batch)
            count, size = count + batch.count, size + len(batch.messages)
            if count >= WORK_MESSAGES or size >= WORK_BYTES:
                break
        return batches

    def save(self) -> None:
        """Within a transaction: write all that is in memory."""
        if self._fresh_since is not None:
            self.seal()
        rows = [
            (
                batch.id,
                batch.count,
                bool(batch.job),
                zlib.compress(msgspec.msgpack.encode(batch), 1),
            )
            for batch in (unsaved.batch for unsaved in self.unsaved)
        ]
        self._store.db.executemany("INSERT INTO inbox VALUES (?, ?, ?, ?)", rows)
        self._store.after_commit(
            lambda: self._count_stored(len(rows), sum(len(row[3]) for row in rows))
        )

    def remove(self, batches: list[Batch]) -> None:
        """Within a transaction: the worker is done with the head."""
        rows = size = 0
        if self._stored and batches:
            totals = "SELECT count(*), total(length(batch)) FROM inbox WHERE id <= ?"
            rows, size = self._store.db.execute(totals, [batches[-1].id]).fetchone()
            self._store.db.execute("DELETE FROM inbox WHERE id <= ?", [batches[-1].id])
        self._store.after_commit(
            lambda: self._count_stored(-rows, -int(size), sum(b.count for b in batches))
        )

    def release(self, last: int | None = None) -> list[Unsaved]:
        """Let go of the batches up to `last`, or all, now that they or their results are stored."""
        done = [unsaved for unsaved in self.unsaved if last is None or unsaved.batch.id <= last]
        del self.unsaved[: len(done)]
        self.unsaved_bytes = self._fresh_bytes + sum(
            len(unsaved.batch.messages) for unsaved in self.unsaved
        )
        return done

    def _count_stored(self, rows: int, size: int, cleaned: int = 0) -> None:
        self._stored += rows
        self.stored_bytes += size
        self.waiting -= cleaned

    def _in_order(self) -> Iterator[Batch]:
        if self._stored:
            with contextlib.closing(
                self._store.db.execute("SELECT id, batch FROM inbox ORDER BY id")
            ) as rows:
                for number, data in rows:
                    yield self._read(number, data)
        yield from [unsaved.batch for unsaved in self.unsaved]
        self.seal()
        yield self.unsaved[-1].batch

    def _read(self, number: int, data: bytes) -> Batch:
        try:
            return _decode(zlib.decompress(data))
        except (zlib.error, TypeError, msgspec.DecodeError):
            self._counters["damaged"] += 1
            log.error("a damaged part of the inbox is skipped", batch=number)
            return Batch(
                number, "backlog", self._opened, self._opened, None, 0, msgspec.msgpack.encode([])
            )
