"""The SQLite file. The gateway is its only writer, and every commit is synced."""

import contextlib
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

import structlog

from sensorgate.daemon.store import formats, notes
from sensorgate.daemon.store.errors import RolledBack, translated
from sensorgate.daemon.store.mark import Mark

NAME = "store.db"
CUT_LOG = "store.cut-log"
"""Where the log of a store that rolled back waits for salvage."""
RENEW = "renew epochs"
"""A note that is not empty while the records may be older than what was published."""
RESERVE = 16_000_000
"""With fewer bytes free the file stops growing, so that its log can still record deliveries."""
PAGE = 1024  # bytes; a commit rewrites each page that it touches, and most hold little news
# A page is copied from the log to the file once in this much, however often it changes. A log of
# 8 MB saves a tenth of the wear, but triples the writes of the minute in which it is copied.
_LOG_BYTES = 1_100_000
_KEPT_LOG_BYTES = 4_000_000  # writing over a file wears the disk less than growing it
_MOST_PAGES = 2**31 - 1
_SETTINGS = f"""
    PRAGMA page_size = {PAGE};
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = OFF;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -500;
    PRAGMA cell_size_check = ON;
    PRAGMA wal_autocheckpoint = {_LOG_BYTES // PAGE};
    PRAGMA journal_size_limit = {_KEPT_LOG_BYTES};
"""
log = structlog.get_logger()


class Store:
    """Opening it migrates an older format. Raises TooNew, Corrupt or Unwritable."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        self._after: list[Callable[[], object]] = []
        self._unsaved_notes: dict[str, bytes] = {}
        self._cramped = False
        self._commits = 0
        with translated(), contextlib.ExitStack() as undo:
            existed = self.path.exists()
            self.mark = Mark(folder)
            undo.callback(self.mark.close, cleanly=False)
            self.db = sqlite3.connect(self.path, isolation_level=None)
            undo.callback(self.db.close)
            self._prepare(existed)
            undo.pop_all()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Raises Unwritable or Corrupt."""
        self._after = []
        with translated():
            self._mind_the_disk()
            self.db.execute("BEGIN IMMEDIATE")
            try:
                yield
                for key, value in self._unsaved_notes.items():
                    notes.write(self.db, key, value)
                notes.write(self.db, notes.COMMITS, (self._commits + 1).to_bytes(8))
                self.db.execute("COMMIT")
            finally:
                if self.db.in_transaction:
                    self.db.execute("ROLLBACK")
        self._commits += 1
        self.mark.advance(self._commits)
        self._unsaved_notes.clear()
        for action in self._after:
            action()

    def empty_log(self) -> None:
        """Copy it to the file now. If that fails, it only grows."""
        with contextlib.suppress(sqlite3.Error):
            self.db.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def after_commit(self, action: Callable[[], object]) -> None:
        """What is held in memory changes only once the file has."""
        self._after.append(action)

    def note(self, key: str) -> bytes | None:
        if key in self._unsaved_notes:
            return self._unsaved_notes[key]
        return notes.read(self.db, key, lambda: log.error("a damaged note is ignored", note=key))

    def set_note(self, key: str, value: bytes) -> None:
        """Inside a transaction the note is part of it. Outside, it is saved with the next."""
        if self.db.in_transaction:
            self._unsaved_notes.pop(key, None)
            notes.write(self.db, key, value)
        elif value != self.note(key):
            self._unsaved_notes[key] = value

    @property
    def has_unsaved_notes(self) -> bool:
        return bool(self._unsaved_notes)

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self.db.close()
        self.mark.close(cleanly=True)

    def _prepare(self, existed: bool) -> None:
        found = formats.format_of(self.db)
        self.db.executescript(_SETTINGS)
        if found == formats.CURRENT:
            formats.check_tables(self.db)
        if found > 1:
            self._commits = int.from_bytes(self.note(notes.COMMITS) or b"")
        # Format 1 had no mark, so one beside it was left by a later version.
        if existed and found != 1:
            self._check_against_mark()
        self.mark.open(self._commits)
        if found < formats.CURRENT:
            with self.transaction():
                formats.migrate(self.db)
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if 0 < found < formats.CURRENT:
            log.info("migrated the store", from_format=found, to_format=formats.CURRENT)

    def _check_against_mark(self) -> None:
        if (lost := self.mark.commits - self._commits) > 0:
            with contextlib.suppress(FileNotFoundError):  # closing would delete it
                self.path.with_name(f"{NAME}-wal").replace(self.path.with_name(CUT_LOG))
            raise RolledBack(f"its last {lost} transactions are missing")
        if self.mark.power_was_cut and self._commits:
            log.info("the machine stopped without warning, so each stream begins a new epoch")
            with self.transaction():
                self.set_note(RENEW, b"yes")

    def _mind_the_disk(self) -> None:
        cramped = shutil.disk_usage(self.path.parent).free < RESERVE
        if cramped != self._cramped:
            # SQLite never sets the limit below the present size.
            self.db.execute(f"PRAGMA max_page_count = {1 if cramped else _MOST_PAGES}")
            self._cramped = cramped
