"""Writes the journal, and has it compacted when it is large or old."""

import asyncio
import shutil
import time
from functools import partial

import structlog

from sensorgate.config.history import HistoryConfig
from sensorgate.daemon import allocator
from sensorgate.daemon.parts import Context
from sensorgate.daemon.store import history as journal
from sensorgate.daemon.store import records
from sensorgate.daemon.store.errors import Unwritable
from sensorgate.daemon.waiting import Backoff, off_the_loop
from sensorgate.history.files import database_path, size_on_disk
from sensorgate.history.journal import Entry, Mark
from sensorgate.history.packing import squeeze
from sensorgate.history.upkeep import Kept, Upkeep, keep_up_or_salvage

_RIPE_A_NODE = 8000
"""The journal is compacted at so many bytes for each node, which is about 125 slots. With fewer,
the pieces of blocks would cost more than their slots."""
_LEAST_RIPE = 150_000
_MOST_RIPE = 4_000_000
"""About 60,000 messages. Every reader decodes the whole journal."""
_RIPE_AGE = 6 * 3600.0
"""Or after so many seconds, and then thoroughly."""
_SHARE = 1 / 8
"""Neither is more than this share of what the history keeps."""
_MOST_BYTES = 64_000_000
"""While compaction fails, the journal takes no more than this."""
_RESERVE = 32_000_000
"""With less than this free on the disk, it then takes nothing, and leaves the store to delivery."""
_CRAMPED_BYTES = 100_000
"""On such a disk the store cannot grow, so the journal is compacted at this size."""
_LEAST_SIZE = 1_000_000
_PATIENCE = 3600.0
"""Seconds. The salvage of a large file on a slow card takes many minutes."""
_INTERRUPTED = squeeze(Entry(interrupted=True))
_NOTE = "history.recording"
log = structlog.get_logger()


class Keeper:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store
        self.bytes = journal.size(self._store.db)
        self.error: str | None = None
        self.cramped = False
        """The disk has too little room for the size that is configured."""
        self.spare_input = False
        self._lock = asyncio.Lock()
        self._backoff = Backoff(2, 600)
        self._ripe_bytes = _LEAST_RIPE
        self._thorough_at = time.monotonic()
        self._has_been_thorough = False
        self._retry_at = 0.0
        self._kept_at: dict[str, float] = {}
        """Each stream's own time at the last compaction."""
        self._wanted = False
        if self._store.note(_NOTE) is None:
            cleaned_before = records.exist(self._store.db)
            fresh = not cleaned_before and not database_path(context.config.state_dir).exists()
            self._store.set_note(_NOTE, b"yes" if fresh else b"no")
        self.configure()

    @property
    def busy(self) -> bool:
        """Compaction is behind, so nothing that can wait should be added."""
        return self.bytes >= 3 * _MOST_RIPE or self.error is not None

    def configure(self) -> None:
        limits = self._context.config.history
        if limits is None:
            self._store.set_note(_NOTE, b"no")
        elif (known := self._store.note("history.limits")) != limits.to_bytes():
            self._store.set_note("history.limits", limits.to_bytes())
            self._wanted = known is not None

    def add(self, entry: bytes, count: int) -> None:
        """Within a transaction."""
        store = self._store
        if self.bytes > _MOST_BYTES or (self.error and self._disk().free < _RESERVE):
            store.set_note(_NOTE, b"no")
            store.after_commit(lambda: self._context.counters.update(history_dropped=count))
            return
        rows = [(count, entry)]
        if store.note(_NOTE) == b"no":
            rows.insert(0, (0, _INTERRUPTED))
        journal.add(store.db, rows)
        store.after_commit(lambda: self._added(sum(len(data) for _, data in rows)))

    def follow(self, stream: str, now: float) -> None:
        """A stream whose own time runs fast must be pruned as often."""
        limits = self._context.config.history
        if limits and now - self._kept_at.setdefault(stream, now) > _SHARE * limits.keep:
            self._kept_at[stream] = now
            self._wanted = True

    async def run(self) -> None:
        while True:
            await asyncio.sleep(1)
            limits = self._context.config.history
            if limits and self._context.config.streams and self._due(limits):
                await self.compact()

    async def compact(self) -> bool:
        """Returns whether all that the journal held is now in the database."""
        async with self._lock:
            limits = self._context.config.history
            if limits is None or time.monotonic() < self._retry_at:
                return False
            order = self._order(limits)
            self._wanted = False
            try:
                async with asyncio.timeout(_PATIENCE):
                    kept = await off_the_loop(partial(keep_up_or_salvage, order))
            except Exception as error:  # whatever is wrong with the history, delivery goes on
                self._failed(str(error) or type(error).__name__)
                return False
            finally:
                allocator.give_back()
            if order.thorough:
                self._thorough_at = time.monotonic()
                self._has_been_thorough = True
            self._succeeded(kept)
            self.cramped = order.size < _usable(limits) and (kept.pruned or self.cramped)
            return True

    def _added(self, size: int) -> None:
        self.bytes += size
        if self._context.config.history:
            self._store.set_note(_NOTE, b"yes")

    def _due(self, limits: HistoryConfig) -> bool:
        return (
            self._thorough_is_due(limits)
            or self.bytes >= min(self._ripe_bytes, _SHARE * limits.size)
            or (self.bytes >= _CRAMPED_BYTES and self._disk().free < _RESERVE)
        )

    def _thorough_is_due(self, limits: HistoryConfig) -> bool:
        rested = time.monotonic() - self._thorough_at
        return self._wanted or bool(self.error) or rested >= min(_RIPE_AGE, _SHARE * limits.keep)

    def _order(self, limits: HistoryConfig) -> Upkeep:
        config = self._context.config
        disk = self._disk()
        # The history stops growing while the outbox still has the room that it may need.
        spare = disk.free - min(config.storage.outbox, disk.total // 4) - 2 * _RESERVE
        room = max(_LEAST_SIZE, size_on_disk(config.state_dir) + max(0, spare))
        periods = {name: float(stream.period) for name, stream in config.streams.items()}
        size = min(_usable(limits), room)
        # A gateway that is restarted every few hours must get round to it too.
        thorough = self._thorough_is_due(limits) or not self._has_been_thorough
        keep = float(limits.keep)
        return Upkeep(str(config.state_dir), keep, size, periods, self.spare_input, thorough)

    def _succeeded(self, kept: Kept) -> None:
        if self.error:
            log.info("the history can be written again")
        if kept.damaged:
            self._context.counters["history_damaged"] += kept.damaged
            log.error("damaged parts of the history were given up", parts=kept.damaged)
        self.error = None
        self._backoff.reset()
        self._ripe_bytes = min(max(_LEAST_RIPE, kept.nodes * _RIPE_A_NODE), _MOST_RIPE)
        try:
            self._context.commit(lambda: self._delete_through(kept.mark))
        except Unwritable:
            self._retry_at = time.monotonic() + self._backoff.next()

    def _failed(self, error: str) -> None:
        if self.error is None:
            log.error("cannot write the history; delivery goes on", cause=error)
        self._context.counters["history_errors"] += 1
        self.error = error
        self._retry_at = time.monotonic() + self._backoff.next()

    def _delete_through(self, mark: Mark) -> None:
        db = self._store.db
        data = journal.read(db, mark.id)
        if data is not None and Mark.of(mark.id, data) == mark:
            size = journal.size(db, through=mark.id)
            journal.remove(db, mark.id)
            self._store.after_commit(lambda: self._removed(size))

    def _removed(self, size: int) -> None:
        self.bytes -= size

    def _disk(self) -> "shutil._ntuple_diskusage":
        return shutil.disk_usage(self._store.path.parent)


def _usable(limits: HistoryConfig) -> int:
    """For the database. The rest of the size is the journal's."""
    return int(limits.size - min(_MOST_RIPE, _SHARE * limits.size))
