"""Moves input through the worker into the outbox. It alone commits, and nothing is acknowledged or sent before that."""

import math
import time
from collections import Counter
from collections.abc import Callable

import msgspec
import structlog

from sensorgate.config import Config
from sensorgate.daemon.archive import Archive
from sensorgate.daemon.delivery.capacity import Capacity
from sensorgate.daemon.delivery.outbox import Outbox
from sensorgate.daemon.delivery.parcels import Latest
from sensorgate.daemon.source.inbox import WORK_BYTES, WORK_MESSAGES, Inbox, Unsaved
from sensorgate.daemon.source.receipts import Receipts
from sensorgate.daemon.source.subscriber import Source
from sensorgate.daemon.store.database import Store, Unwritable
from sensorgate.daemon.waiting import Timer
from sensorgate.daemon.worker.protocol import Batch, Job, Result, decode_messages
from sensorgate.daemon.worker.supervisor import Crew

SPILL_BYTES, MOST_UNSAVED_BYTES = 1_000_000, 8_000_000
TIDY_AFTER = 5.0
WRITE_AGAIN_AFTER = 2.0
HOPELESS = 3
log = structlog.get_logger()


class Pipeline:
    def __init__(self, config: Config, store: Store, counters: Counter[str]) -> None:
        self.store, self._counters = store, counters
        self.inbox, self.receipts, self.outbox = (
            Inbox(store, counters),
            Receipts(store),
            Outbox(store, counters),
        )
        self.inbox.receipts = self.receipts.count
        self.capacity = Capacity(self.outbox, counters)
        self.crew = Crew(config.worker, store, counters, self.step)
        self.source: Source | None = None
        self.on_output: Callable[[list[Latest]], None] = lambda latest: None
        self.write_error: str | None = None
        self.stopping = False
        self._timer, self._stepping = Timer(self.step), False
        self._next_work = self._next_write = 0.0
        self._tidy_at: float | None = None
        self._due: float | None = 0.0
        self._final = False
        self._job = self._newest_job = Job.of(config)
        self._settle(config)
        self._resume()

    @property
    def overloaded(self) -> bool:
        """There is no room for more input, so it is better left with the broker."""
        return (
            self.inbox.unsaved_bytes > MOST_UNSAVED_BYTES
            or self.inbox.stored_bytes > self.capacity.cap
        )

    def configure(self, config: Config) -> None:
        self._settle(config)
        self._newest_job = Job.of(config)
        self.inbox.change_job(self._newest_job)
        self.crew.pardon()
        self.step()

    def step(self) -> None:
        """Do whatever is due. It is called whenever something may be."""
        if self._stepping:
            self._timer.within(0)
            return
        self._stepping = True
        try:
            self._check_clock()
            if time.monotonic() >= self._next_write:
                self._write()
            wait = min(self._work(), self._spill_at(), self._tidy_at or math.inf)
            wait = max(wait, self._next_write) - time.monotonic()
            self._timer.within(min(wait, 1.0))
        finally:
            self._stepping = False

    def _check_clock(self) -> None:
        if step := self.inbox.check_clock():
            self._counters["clock_steps"] += 1
            self._due = 0.0
            log.warning("the system clock stepped", seconds=round(step))

    def close(self) -> None:
        self._timer.cancel()
        self.crew.stop()

    def save_progress(self) -> None:
        try:
            self._commit(self.outbox.tidy_open_rows)
        except Unwritable as error:
            log.error("cannot record what was delivered, so some will be sent again", cause=error)

    def _settle(self, config: Config) -> None:
        self._interval = config.storage.commit
        self.capacity.cap, self.crew.settings = int(config.storage.outbox), config.worker
        size = config.storage.archive
        self.archive = Archive(config.state_dir / "archive", size, self._counters) if size else None

    def _resume(self) -> None:
        """Stored input is cleaned under the configuration that it arrived under, which may have had other streams."""
        if not self.inbox.empty:
            try:
                former = msgspec.msgpack.decode(self.store.note("job") or b"", type=Job)
                Config.from_bytes(former.config)
            except (msgspec.DecodeError, ValueError):
                former = self._job
            if former != self._job or self.inbox.stored_jobs:
                self.inbox.change_job(self._job)
            self._job = former
        self.store.set_note("job", msgspec.msgpack.encode(self._job))

    def _write(self) -> None:
        try:
            if self.write_error and self.outbox.untidy:
                self._commit(
                    lambda: None
                )  # alone, because it may make the room that the rest needs
            if self.crew.result:
                self._commit_result(self.crew.result, self.crew.in_hand or [])
            if time.monotonic() >= self._spill_at():
                self._spill()
            self._keep_house()
        except Unwritable as error:
            self._counters["store_errors"] += 1
            if self.write_error is None:
                log.error(
                    "cannot write to the store; input waits unacknowledged",
                    file=self.store.path,
                    cause=error,
                )
            self.write_error, self._next_write = str(error), time.monotonic() + WRITE_AGAIN_AFTER
        else:
            if self.write_error:
                log.info("the store can be written again")
            self.write_error = None

    def _keep_house(self) -> None:
        if self.crew.wants_reset:
            self._commit(self.store.forget_records)
            self.crew.wants_reset = False
            self._counters["engine_resets"] += 1
            log.error("the engine cannot go on with its stored windows, and starts afresh")
        if self.capacity.exceeded:
            self._commit(self.capacity.trim)
            self._timer.within(0)
        if self._tidy_at is None and (self.outbox.untidy or self.store.has_unsaved_notes):
            self._tidy_at = time.monotonic() + max(TIDY_AFTER, 2 * self._interval)
        if self._tidy_at and time.monotonic() >= self._tidy_at:
            self._commit(lambda: None)

    def _commit(self, write: Callable[[], None]) -> None:
        with self.store.transaction():
            self.outbox.tidy()
            write()
        self._counters["commits"] += 1
        self._tidy_at = None

    def _commit_result(self, result: Result, batches: list[Batch]) -> None:
        last = batches[-1].id if batches else 0
        receipts = max(
            (each.receipts for each in self.inbox.unsaved if each.batch.id <= last), default=0
        )

        def write() -> None:
            self.store.apply(result.checkpoint)
            self.outbox.add(result.parcels, result.latest)
            self.receipts.save(receipts)
            self.inbox.remove(batches)

        changed = (
            result.parcels or result.latest or result.checkpoint.records or result.checkpoint.drops
        )
        if (
            changed
            or receipts > self.receipts.saved
            or self.inbox.stored_bytes
            or any(b.count for b in batches)
        ):
            self._commit(write)
        self._due = result.due
        self.crew.committed()
        for notice in result.notices:
            getattr(log, notice.level)(notice.event, **notice.details)
        self._release(self.inbox.release(last))
        self.on_output(result.latest)
        if self._final:
            self.crew.stop()

    def _spill_at(self) -> float:
        """When input must go to the store, because the broker or the sensors should wait no longer for the worker."""
        if (since := self.inbox.unsaved_since) is None:
            return math.inf
        if (
            self.stopping
            or self.inbox.unsaved_bytes >= SPILL_BYTES
            or (self.source and self.source.window_full)
        ):
            return 0
        return since + self._interval + min(self._interval, 1.0)

    def _spill(self) -> None:
        def write() -> None:
            self.inbox.save()
            self.receipts.save(self.inbox.receipts)

        self._commit(write)
        self._release(self.inbox.release())

    def _release(self, batches: list[Unsaved]) -> None:
        if batches and self.archive:
            self.archive.write(
                message for each in batches for message in decode_messages(each.batch.messages)
            )
        if batches and self.source:
            self.source.acknowledge(batches[-1].receipts)

    def _work(self) -> float:
        """Keep the worker going. Returns when to look again."""
        crew, now = self.crew, time.monotonic()
        if crew.result or crew.wants_reset:
            return now
        if crew.process is None:
            if self.stopping:
                return math.inf
            if now < crew.start_at:
                return crew.start_at
            self._start_worker()
        if not crew.idle:
            return math.inf
        if (when := self._work_at()) > now:
            return when
        self._next_work, batches = now + self._interval, self.inbox.head()
        self._final = bool(batches[0].job) or self.stopping
        crew.hand_over([] if batches[0].job else batches, self._final)
        return math.inf

    def _work_at(self) -> float:
        inbox = self.inbox
        if (
            self.stopping
            or inbox.waiting >= WORK_MESSAGES
            or inbox.unsaved_bytes + inbox.stored_bytes >= WORK_BYTES
        ):
            return 0
        if not inbox.empty:
            return self._next_work
        self.crew.advanced_at = time.monotonic()
        return (
            math.inf
            if self._due is None
            else max(self._next_work, time.monotonic() + self._due - inbox.now())
        )

    def _start_worker(self) -> None:
        while not self.inbox.empty and (job := (head := self.inbox.head())[0].job):
            self.store.set_note("job", msgspec.msgpack.encode(job))
            try:
                self._commit(lambda: self.inbox.remove(head))
            except Unwritable:
                self.crew.start_at = time.monotonic() + WRITE_AGAIN_AFTER
                return
            self._release(self.inbox.release(head[0].id))
            self._job = job
        self._final, self._due, self._next_work = False, 0.0, 0.0
        # If no worker survives the old configuration, the new one may be the cure.
        self.crew.start(self._newest_job if self.crew.failures >= HOPELESS else self._job)
