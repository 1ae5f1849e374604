"""The history's SQLite file.

`step` counts compactions. Every row has the step that wrote it, so the oldest can be found whatever
the clocks did. Times are epoch seconds, and `first` and `last` are both included.
"""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from sensorgate.contracts.errors import UserError
from sensorgate.history.files import database_path, give_to_owner, make_folder
from sensorgate.history.journal import Mark

FORMAT = 1
_TABLES = {
    "progress": "step INTEGER, mark INTEGER, checksum INTEGER",
    # A block's row has a `tally`, and a loose piece's has none.
    "blocks": """stream TEXT, node TEXT, start REAL, first REAL, last REAL, step INTEGER,
        tally BLOB, data BLOB""",
    "series": "stream TEXT, node TEXT, field TEXT, first REAL, last REAL",
    # Here `first` and `last` are times of arrival, and in `spans` those of the readings.
    "inputs": "first REAL, last REAL, step INTEGER, data BLOB",
    "spans": "input INTEGER, stream TEXT, first REAL, last REAL",
    "events": "stream TEXT, node TEXT, last REAL, step INTEGER, data BLOB",
    "rejections": "stream TEXT, first REAL, last REAL, count INTEGER, step INTEGER, data BLOB",
    "settings": "data BLOB",
    # Stretches of which some input is not here. A null `stream` stands for all that have no row.
    "holes": "stream TEXT, first REAL, last REAL",
}
_INDEXES = """
    CREATE INDEX blocks_by_node ON blocks (stream, node, start, first, last);
    CREATE INDEX loose_blocks ON blocks (stream, node, start, step) WHERE tally IS NULL;
    CREATE INDEX blocks_by_step ON blocks (step);
    CREATE UNIQUE INDEX series_by_name ON series (stream, node, field);
    CREATE INDEX spans_by_input ON spans (input);
    CREATE INDEX events_by_time ON events (last);
"""
_PAGE = 1024  # most rows are a few kilobytes, and each wastes part of a page
_PATIENCE = 120.0
"""Seconds to wait for another writer."""
_MOST_SKIPPED = 1_000_000
"""How many ids past the last readable row a salvage tries."""


def open_to_write(state_dir: Path) -> sqlite3.Connection:
    path = database_path(state_dir)
    make_folder(path.parent)
    if not path.exists():
        path.touch(0o600)
        give_to_owner(path)
    db = sqlite3.connect(path, _PATIENCE, isolation_level=None)
    try:
        _check_format(db, path)
        db.executescript(f"""
            PRAGMA page_size = {_PAGE};
            PRAGMA auto_vacuum = INCREMENTAL;
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA secure_delete = OFF;
            PRAGMA cache_size = -500;
            PRAGMA cell_size_check = ON;
            PRAGMA journal_size_limit = 0;
        """)
        _create(db)
    except BaseException:
        db.close()
        raise
    return db


def open_to_read(state_dir: Path) -> sqlite3.Connection:
    """An empty history stands in for one that has yet to be written."""
    path = database_path(state_dir)
    if path.exists():
        db = sqlite3.connect(f"{path.as_uri()}?mode=ro", _PATIENCE, isolation_level=None, uri=True)
        db.execute("PRAGMA cache_size = -500")
        if _check_format(db, path):
            return db
        db.close()
    db = sqlite3.connect(":memory:", isolation_level=None)
    _create(db)
    return db


@contextlib.contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def progress(db: sqlite3.Connection) -> tuple[int, Mark]:
    """The last step, and the last row of the journal that it absorbed."""
    row = db.execute("SELECT step, mark, checksum FROM progress").fetchone()
    return (row[0], Mark(row[1], row[2])) if row else (0, Mark())


def salvage(state_dir: Path) -> None:
    """Replace a corrupt file with one that holds every row that can still be read."""
    path = database_path(state_dir)
    damaged = path.with_name("damaged.db")
    for suffix in ("-shm", "-wal", ""):
        Path(f"{damaged}{suffix}").unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{damaged}{suffix}")
    with (
        contextlib.closing(open_to_write(state_dir)) as new,
        contextlib.closing(sqlite3.connect(damaged)) as old,
    ):
        with contextlib.suppress(sqlite3.DatabaseError):
            old.execute("PRAGMA writable_schema = ON")  # so that a file cut short can be read
        new.execute("PRAGMA synchronous = NORMAL")  # it is synced as it is closed
        for table in _TABLES:
            for row in _readable(old, table):
                marks = ", ".join("?" * len(row))
                new.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row)
    damaged.unlink()


def _readable(db: sqlite3.Connection, table: str) -> Iterator[tuple[object, ...]]:
    """A bad page ends a scan, so it is begun again further on."""
    after = -1
    skipped = 0
    while skipped < _MOST_SKIPPED:
        try:
            query = f"SELECT * FROM {table} WHERE id > ? ORDER BY id LIMIT 1"
            row = db.execute(query, [after + skipped]).fetchone()
        except sqlite3.DatabaseError:
            skipped += 1 + skipped // 16
            continue
        if row is None or row[0] <= after:
            return
        yield row
        after = row[0]
        skipped = 0


def _check_format(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise UserError(
            f"{path} has format {version}, and this version reads {FORMAT}; "
            "run the newer version, or move the file away"
        )
    return version


def _create(db: sqlite3.Connection) -> None:
    if db.execute("PRAGMA user_version").fetchone()[0]:
        return
    with transaction(db):
        if db.execute("PRAGMA user_version").fetchone()[0]:
            return  # another process was quicker
        for table, names in _TABLES.items():
            db.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, {names})")
        for statement in _INDEXES.split(";"):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {FORMAT}")
