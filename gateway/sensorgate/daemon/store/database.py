"""The SQLite file. The gateway is its only writer, and every commit is synced."""

import contextlib
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from sensorgate.contracts.exchange import Checkpoint, Record

NAME = "store.db"
FORMAT = 1
RESERVE = 16_000_000
"""With less than this free the file stops growing, so that its log has room to record what has been delivered."""
_SCHEMA = f"""
BEGIN;
CREATE TABLE notes (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE inbox (id INTEGER PRIMARY KEY, count INTEGER NOT NULL, is_job INTEGER NOT NULL, batch BLOB NOT NULL);
CREATE TABLE receipts (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE records (stream TEXT, part TEXT, number INTEGER, value BLOB NOT NULL, UNIQUE (stream, part, number));
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY, created REAL NOT NULL,
    count INTEGER NOT NULL, estimates INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE TABLE latest (destination INTEGER, topic TEXT, payload BLOB NOT NULL, UNIQUE (destination, topic));
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_PAGE = 1024  # a commit rewrites every page that it touches, and most hold little that is new
_LOG_BYTES = 4_000_000
_NO_LIMIT = 2**31 - 1


class Corrupt(Exception):
    """The store cannot be trusted."""


class TooNew(Exception):
    """The store was written by a later version."""


class Unwritable(Exception):
    """A transaction failed and changed nothing. It may work later."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        self._after: list[Callable[[], object]] = []
        self._unsaved_notes: dict[str, bytes] = {}
        self._cramped = False
        with _translated():
            self.db = sqlite3.connect(self.path, isolation_level=None)
            try:
                self._prepare()
            except Exception:
                self.db.close()
                raise

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Raises Unwritable or Corrupt."""
        self._after = []
        with _translated():
            self._mind_the_disk()
            self.db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.db.executemany("REPLACE INTO notes VALUES (?, ?)", self._unsaved_notes.items())
                self.db.execute("COMMIT")
            finally:
                if self.db.in_transaction:
                    self.db.execute("ROLLBACK")
        self._unsaved_notes.clear()
        for action in self._after:
            action()

    def after_commit(self, action: Callable[[], object]) -> None:
        """What is held in memory changes only once the file has."""
        self._after.append(action)

    def note(self, key: str) -> bytes | None:
        row = self.db.execute("SELECT value FROM notes WHERE key = ?", [key]).fetchone()
        return self._unsaved_notes.get(key, row[0] if row else None)

    def set_note(self, key: str, value: bytes) -> None:
        """Saved with the next transaction."""
        if value != self.note(key):
            self._unsaved_notes[key] = value

    @property
    def has_unsaved_notes(self) -> bool:
        return bool(self._unsaved_notes)

    def apply(self, checkpoint: Checkpoint) -> None:
        for drop in checkpoint.drops:
            if drop.part is None:
                self.db.execute("DELETE FROM records WHERE stream = ?", [drop.stream])
            else:
                self.db.execute(
                    "DELETE FROM records WHERE stream = ? AND part = ? AND number BETWEEN ? AND ?",
                    [drop.stream, drop.part, drop.first, drop.last],
                )
        self.db.executemany(
            "INSERT INTO records VALUES (?, ?, ?, ?)"
            " ON CONFLICT (stream, part, number) DO UPDATE SET value = excluded.value",
            [
                (record.stream, record.part, record.number, record.value)
                for record in checkpoint.records
            ],
        )

    def forget_records(self) -> None:
        self.db.execute("DELETE FROM records")

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self.db.close()

    def _prepare(self) -> None:
        (version,) = self.db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise TooNew(f"its format is {version}, and this version reads {FORMAT}")
        self.db.executescript(f"""
            PRAGMA page_size = {_PAGE};
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA secure_delete = OFF;
            PRAGMA temp_store = MEMORY;
            PRAGMA cache_size = -1000;
            PRAGMA cell_size_check = ON;
            PRAGMA wal_autocheckpoint = {_LOG_BYTES // _PAGE};
            PRAGMA journal_size_limit = {2 * _LOG_BYTES};
        """)
        tables = {
            name
            for (name,) in self.db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        }
        if not tables:
            self.db.executescript(_SCHEMA)
        elif version != FORMAT or tables != {
            "notes",
            "inbox",
            "receipts",
            "records",
            "outbox",
            "latest",
        }:
            raise Corrupt("it is not a sensorgate store")

    def _mind_the_disk(self) -> None:
        cramped = shutil.disk_usage(self.path.parent).free < RESERVE
        if cramped != self._cramped:
            # SQLite never sets the limit below the present size.
            self.db.execute(f"PRAGMA max_page_count = {1 if cramped else _NO_LIMIT}")
            self._cramped = cramped


def read_records(path: Path) -> Iterator[Record]:
    """For the worker, as it starts."""
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        db.execute("PRAGMA cache_size = -200")
        for row in db.execute("SELECT * FROM records ORDER BY stream, part, number"):
            yield Record(*row)


def is_corruption(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_NOTADB,
    )


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if is_corruption(error) or isinstance(error, sqlite3.IntegrityError):
            raise Corrupt(str(error)) from None
        if isinstance(error, sqlite3.OperationalError):
            raise Unwritable(str(error)) from None
        raise
    except OSError as error:
        raise Unwritable(str(error.strerror)) from None
