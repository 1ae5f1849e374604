"""Input on its way to the worker.

Messages gather in a fresh batch, which is sealed when it is full, when the worker wants it, or when
the source's state, the clock or the configuration changes. A sealed batch stays in memory, and is
written to the store only if the worker does not get through it in time.
"""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import structlog

from sensorgate.contracts.exchange import SourceState
from sensorgate.daemon.store import inbox as table
from sensorgate.daemon.store.blobs import read_blob
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.worker.protocol import Batch, Incoming, Job
from sensorgate.history.packing import Damaged, squeeze

BATCH_MESSAGES = 1000
BATCH_BYTES = 500_000
HELPING_MESSAGES = 1000  # a helping is what the worker gets at once, and so one transaction
HELPING_BYTES = 1_000_000
CLOCK_STEP = 2.0  # seconds; a smaller change is followed as drift
_HELD_UP = 0.1  # seconds between reading two clocks, past which they cannot be compared
log = structlog.get_logger()


@dataclass
class Unsaved:
    """A batch that is only in memory, and so not yet acknowledged."""

    batch: Batch
    receipts: int
    """How many the source had given out by its end."""
    since: float


class Inbox:
    def __init__(self, store: Store, counters: Counter[str]) -> None:
        stored = table.totals(store.db)
        self.state: SourceState = "backlog"
        self.receipts = 0
        self.waiting = stored.messages
        self.stored_bytes = stored.bytes
        self.stored_jobs = stored.jobs
        self.unsaved_bytes = 0
        self._store = store
        self._counters = counters
        self._stored_rows = stored.rows
        self._last_id = stored.last_id
        self._damaged: set[int] = set()
        self._unsaved: list[Unsaved] = []
        self._fresh: list[Incoming] = []
        self._fresh_bytes = 0
        self._fresh_since: float | None = None
        self._opened = time.time()
        self._clock_offset = self._opened - time.monotonic()
        self._stepped_from: float | None = None

    @property
    def empty(self) -> bool:
        return not (self._stored_rows or self._unsaved or self._fresh_since is not None)

    @property
    def has_a_helping(self) -> bool:
        size = self.unsaved_bytes + self.stored_bytes
        return self.waiting >= HELPING_MESSAGES or size >= HELPING_BYTES

    @property
    def job_is_next(self) -> bool:
        if self._stored_rows:
            return self._read(next(table.read(self._store.db))).job is not None
        return bool(self._unsaved and self._unsaved[0].batch.job)

    @property
    def unsaved_since(self) -> float | None:
        """On the monotonic clock."""
        return self._unsaved[0].since if self._unsaved else self._fresh_since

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
                self._seal()

    def now(self) -> float:
        """The wall clock as last checked, so that no time comes from beyond an unnoticed step."""
        return time.monotonic() + self._clock_offset

    def check_clock(self) -> float:
        """Follow the wall clock. Returns the size of its step, or 0."""
        before = time.monotonic()
        offset = time.time() - before
        if time.monotonic() - before > _HELD_UP:
            return 0
        step = offset - self._clock_offset
        if abs(step) < CLOCK_STEP:
            self._clock_offset = offset
            return 0
        self._seal()
        self._stepped_from = self._opened
        self._clock_offset = offset
        self._opened = self.now()
        self._seal()
        return step

    def set_state(self, state: SourceState) -> None:
        if state != self.state:
            self._seal()
            self.state = state
            self._seal()

    def change_job(self, job: Job) -> None:
        """What came before is still cleaned as it would have been."""
        if self._fresh_since is not None:
            self._seal()
        self._seal(job)

    def head(self, most_bytes: int = HELPING_BYTES) -> list[Batch]:
        """The worker's next helping: a new job alone, or batches up to the next."""
        batches: list[Batch] = []
        count = 0
        size = 0
        for batch in self._in_order():
            if batch.job:
                return batches or [batch]
            batches.append(batch)
            count += batch.count
            size += len(batch.messages)
            if count >= HELPING_MESSAGES or size >= most_bytes:
                break
        return batches

    def receipts_through(self, last: int) -> int:
        """How many receipts the unsaved batches up to `last` account for."""
        return max((each.receipts for each in self._unsaved if each.batch.id <= last), default=0)

    def save(self) -> None:
        """Within a transaction: write all that is in memory."""
        if self._fresh_since is not None:
            self._seal()
        rows = [_row(each.batch) for each in self._unsaved]
        table.add(self._store.db, rows)

        def account() -> None:
            self._stored_rows += len(rows)
            self.stored_bytes += sum(len(row.batch) for row in rows)

        self._store.after_commit(account)

    def remove(self, batches: list[Batch]) -> None:
        """Within a transaction: the worker is done with the head."""
        if not batches:
            return
        last = batches[-1].id
        stored = table.totals(self._store.db, last)
        table.remove(self._store.db, last)
        unsaved = sum(each.batch.count for each in self._unsaved if each.batch.id <= last)

        def account() -> None:
            self._stored_rows -= stored.rows
            self.stored_bytes -= stored.bytes
            self.waiting -= stored.messages + unsaved

        self._store.after_commit(account)

    def release(self, last: int | None = None) -> int | None:
        """Let go of the batches up to `last`, or all, now that they or their results are stored.

        Returns how many receipts may now be acknowledged, or None if no batch went.
        """
        done = [each for each in self._unsaved if last is None or each.batch.id <= last]
        del self._unsaved[: len(done)]
        sealed_bytes = sum(len(each.batch.messages) for each in self._unsaved)
        self.unsaved_bytes = sealed_bytes + self._fresh_bytes
        return done[-1].receipts if done else None

    def _seal(self, job: Job | None = None) -> None:
        """End the fresh batch, even if it is empty: it still tells the time."""
        self._last_id += 1
        batch = Batch(
            id=self._last_id,
            state=self.state,
            opened=self._opened,
            closed=self.now(),
            stepped_from=self._stepped_from,
            count=len(self._fresh),
            messages=msgspec.msgpack.encode(self._fresh),
            job=job,
        )
        self._unsaved.append(Unsaved(batch, self.receipts, self._fresh_since or time.monotonic()))
        self._fresh = []
        self._fresh_bytes = 0
        self._fresh_since = None
        self._opened = batch.closed
        self._stepped_from = None

    def _in_order(self) -> Iterator[Batch]:
        if self._stored_rows:
            yield from map(self._read, table.read(self._store.db))
        yield from [each.batch for each in self._unsaved]
        self._seal()
        yield self._unsaved[-1].batch

    def _read(self, row: table.Row) -> Batch:
        try:
            return msgspec.structs.replace(read_blob(row.batch, Batch), id=row.id)
        except Damaged:
            if row.id not in self._damaged:
                self._damaged.add(row.id)
                self._counters["damaged"] += 1
                log.error("a damaged part of the inbox is skipped", messages=row.messages)
            # Its times are lost too, but no slot closes while the source's state is `backlog`.
            nothing = msgspec.msgpack.encode([])
            return Batch(row.id, "backlog", self._opened, self._opened, None, 0, nothing)


def _row(batch: Batch) -> table.Row:
    return table.Row(batch.id, batch.count, batch.job is not None, squeeze(batch))
