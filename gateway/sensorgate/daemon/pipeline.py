"""Moves input through the worker and into the store. Nothing is acknowledged or sent before that.

About once a commit interval, the head of the inbox goes to the worker. Its result is stored in one
transaction: the engine's records, each part's share, and the receipts for the input. Input itself
is written ("spilled") only if the worker is slow, or the broker is waiting for acknowledgements.

All of this happens in `step`, which does whatever is due and sets a timer for the next thing.
"""

import math
import time
from collections import Counter

import structlog

from sensorgate.config import Config
from sensorgate.daemon.jobs import Jobs
from sensorgate.daemon.source.inbox import HELPING_BYTES, Inbox
from sensorgate.daemon.source.receipts import Receipts
from sensorgate.daemon.source.subscriber import Source
from sensorgate.daemon.store import records
from sensorgate.daemon.supervisor.supervisor import Supervisor
from sensorgate.daemon.waiting import Timer
from sensorgate.daemon.worker.protocol import Batch, Result
from sensorgate.daemon.writer import Writer

SPILL_BYTES = 1_000_000
MOST_UNSAVED_BYTES = 8_000_000
BURST = 1000  # messages; their pages are mostly new, and gain nothing by waiting in the store's log
WORKER_GRACE = 1.0  # seconds that input waits for its result, beyond the commit interval
SLOT_HEADSTART = 1.0  # seconds by which a slot that is due may cut the commit interval short
LONGEST_SLEEP = 1.0  # seconds; the system clock is checked at least this often
PACK_SWELLING = 100  # a generous guess at how many times its size a pack takes in the outbox
log = structlog.get_logger()


class Pipeline:
    def __init__(self, config: Config, writer: Writer, counters: Counter[str]) -> None:
        self.inbox = Inbox(writer.store, counters)
        self.receipts = Receipts(writer.store)
        self.inbox.receipts = self.receipts.count
        self.supervisor = Supervisor(config.worker, writer.store, counters, self.step)
        self.source: Source | None = None
        self.stopping = False
        self._writer = writer
        self._counters = counters
        self._storage = config.storage
        self._helping_bytes = _helping_bytes(config)
        self._jobs = Jobs(config, writer.store, self.inbox)
        self._timer = Timer(self.step)
        self._stepping = False
        self._next_work = 0.0
        self._engine_due: float | None = 0.0
        """When the engine next has work with no input, on the wall clock."""
        self._last_work = False
        """The worker is stopped after the work that it has in hand."""

    @property
    def overloaded(self) -> bool:
        """There is no room for more input, so it is better left with the broker."""
        return (
            self.inbox.unsaved_bytes > MOST_UNSAVED_BYTES
            or self.inbox.stored_bytes > self._storage.outbox
        )

    def configure(self, config: Config) -> None:
        self._storage = config.storage
        self._helping_bytes = _helping_bytes(config)
        self._jobs.add(config)
        self.supervisor.configure(config.worker)
        self.wake()

    def wake(self) -> None:
        self._timer.within(0)

    def step(self) -> None:
        """Do whatever is due. It is called whenever something may be."""
        if self._stepping:
            self.wake()
            return
        self._stepping = True
        try:
            self._check_clock()
            if time.monotonic() >= self._writer.paused_until:
                with self._writer.attempt():
                    self._write()
            due = min(self._work(), self._spill_at(), self._writer.tidy_at)
            due = max(due, self._writer.paused_until)
            self._timer.within(min(due - time.monotonic(), LONGEST_SLEEP))
        finally:
            self._stepping = False

    def close(self) -> None:
        self._timer.cancel()
        self._timer = Timer(lambda: None)  # a part that is closing may still ask for a step
        self.supervisor.stop()

    def _check_clock(self) -> None:
        if step := self.inbox.check_clock():
            self._counters["clock_steps"] += 1
            self._engine_due = 0.0
            log.warning("the system clock stepped", seconds=round(step))

    def _write(self) -> None:
        supervisor = self.supervisor
        self._writer.make_room()
        if supervisor.result:
            self._store_result(supervisor.result, supervisor.in_hand or [])
        if time.monotonic() >= self._spill_at():
            self._spill()
        if supervisor.wants_wipe:
            self._writer.commit(lambda: records.forget(self._writer.store.db))
            supervisor.wiped()
        while supervisor.process is None and self.inbox.job_is_next:
            self._adopt_job()
        self._writer.tidy(self._storage.commit)

    def _store_result(self, result: Result, batches: list[Batch]) -> None:
        parts = self._writer.parts
        last = batches[-1].id if batches else 0
        receipts = self.inbox.receipts_through(last)

        def write() -> None:
            records.apply(self._writer.store.db, result.checkpoint)
            for part in parts:
                if part.name in result.shares:
                    part.save(result.shares[part.name])
            self.receipts.save(receipts)
            self.inbox.remove(batches)
            self.supervisor.save()

        took_input = receipts > self.receipts.saved or any(batch.count for batch in batches)
        changed = result.shares or result.checkpoint.records or result.checkpoint.drops
        if changed or took_input or self.inbox.stored_bytes:
            self._writer.commit(write)
        if sum(batch.count for batch in batches) >= BURST:
            self._writer.store.empty_log()
        self._engine_due = result.due
        self.supervisor.committed(result.notices)
        self._acknowledge(self.inbox.release(last))
        if self.source:
            self.source.tell(result.requests)
        for part in parts:
            part.committed(result.shares.get(part.name, b""))
        if self._last_work:
            self.supervisor.stop()

    def _spill_at(self) -> float:
        """When input must be stored, because the broker should wait no longer for the worker."""
        since = self.inbox.unsaved_since
        if since is None:
            return math.inf
        broker_waits = self.source is not None and self.source.window_full
        if self.stopping or broker_waits or self.inbox.unsaved_bytes >= SPILL_BYTES:
            return 0
        interval = self._storage.commit
        return since + interval + min(interval, WORKER_GRACE)

    def _spill(self) -> None:
        def write() -> None:
            self.inbox.save()
            self.receipts.save(self.inbox.receipts)

        self._writer.commit(write)
        self._acknowledge(self.inbox.release())

    def _adopt_job(self) -> None:
        (batch,) = self.inbox.head()

        def write() -> None:
            assert batch.job
            self._jobs.adopt(batch.job)
            self.inbox.remove([batch])

        self._writer.commit(write)
        self._acknowledge(self.inbox.release(batch.id))

    def _acknowledge(self, receipts: int | None) -> None:
        if receipts is not None and self.source:
            self.source.acknowledge(receipts)

    def _work(self) -> float:
        """Keep the worker going. Returns when to look again."""
        supervisor = self.supervisor
        now = time.monotonic()
        if supervisor.result or supervisor.wants_wipe:
            return now
        if supervisor.process is None:
            return self._start_worker(now)
        if not supervisor.idle:
            return math.inf
        if (when := self._work_at()) > now:
            return when
        self._next_work = now + self._storage.commit
        batches = self.inbox.head(self._helping_bytes)
        job_ends = batches[0].job is not None
        self._last_work = job_ends or self.stopping
        orders = {part.name: part.orders() for part in self._writer.parts}
        supervisor.hand_over([] if job_ends else batches, orders, self._last_work)
        return math.inf

    def _work_at(self) -> float:
        if not self.stopping and any(part.congested for part in self._writer.parts):
            self.supervisor.advanced_at = time.monotonic()  # this wait is no stall
            return math.inf
        if self.stopping or self.inbox.has_a_helping:
            return 0
        if not self.inbox.empty or any(part.wants_worker for part in self._writer.parts):
            return min(self._next_work, self._slot_due_at())
        self.supervisor.advanced_at = time.monotonic()
        return self._slot_due_at()

    def _slot_due_at(self) -> float:
        if self._engine_due is None:
            return math.inf
        headstart = SLOT_HEADSTART if self._storage.commit >= 2 * SLOT_HEADSTART else 0
        due = time.monotonic() + self._engine_due - self.inbox.now()
        return max(self._next_work - headstart, due)

    def _start_worker(self, now: float) -> float:
        """Returns when to look again."""
        supervisor = self.supervisor
        if self.stopping:
            return math.inf
        if now < supervisor.start_at or self.inbox.job_is_next:
            return max(now, supervisor.start_at)
        self._last_work = False
        self._engine_due = 0.0
        self._next_work = 0.0
        # If no worker survives the old configuration, the new one may be the cure.
        supervisor.start(self._jobs.newest if supervisor.hopeless else self._jobs.current)
        return math.inf


def _helping_bytes(config: Config) -> int:
    """A centre opens no more packs at once than the free half of its outbox can take."""
    if not config.gateways:
        return HELPING_BYTES
    return min(HELPING_BYTES, int(config.storage.outbox) // 2 // PACK_SWELLING)
