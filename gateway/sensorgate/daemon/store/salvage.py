"""Replacing a store that cannot be used.

Every row that can still be read is copied into a new file, and known as a table's by the number
and types of its values. Nothing is taken on trust: each row still has to pass its checksum when it
is used, and every stream gets a new epoch.
"""

import contextlib
import itertools
import sqlite3
from pathlib import Path
from typing import NamedTuple

from sensorgate.daemon.store import formats, mark, notes
from sensorgate.daemon.store.database import CUT_LOG, NAME, PAGE, RENEW
from sensorgate.daemon.store.pages import Pages, Value

_ROWS_A_COMMIT = 1000
_STORED_AS: dict[str, tuple[type, ...]] = {
    "INTEGER": (int,),
    "REAL": (int, float),
    "TEXT": (str,),
    "BLOB": (bytes,),
}


class Table(NamedTuple):
    name: str
    columns: list[str]
    types: list[tuple[type, ...]]
    """What each column may hold in the file."""

    def fits(self, values: list[Value]) -> bool:
        return len(values) == len(self.types) and all(map(isinstance, values, self.types))


def set_aside(folder: Path, why: str) -> Path:
    """Rename the store and its log. Returns the new name."""
    kept = unused_name(folder, why)
    _move(folder / NAME, kept)
    (folder / mark.NAME).unlink(missing_ok=True)
    return kept


def unused_name(folder: Path, why: str) -> Path:
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(1)))
    names = (folder / f"store.{why}{number}.db" for number in numbers)
    return next(name for name in names if not name.exists())


def rescue(folder: Path) -> tuple[Path, int]:
    """Replace a damaged store. Returns where it is kept, and how many messages were rescued.

    Only the latest damaged store is kept, so that a failing card cannot fill itself.
    """
    damaged = folder / NAME
    kept = folder / "store.corrupt.db"
    fresh = folder / "store.rescued.db"
    with contextlib.suppress(FileNotFoundError):
        (folder / CUT_LOG).replace(_beside(damaged, "-wal"))
    _remove(kept)
    _remove(fresh)
    with (
        contextlib.closing(Pages(damaged, _beside(damaged, "-wal"), PAGE)) as pages,
        contextlib.closing(sqlite3.connect(fresh, isolation_level=None)) as db,
    ):
        messages = _copy(pages, db)
    kept.hardlink_to(damaged)  # so that there is a store at every moment
    _move(damaged, kept, suffixes=("-wal", "-shm"))
    (folder / mark.NAME).unlink(missing_ok=True)
    fresh.replace(damaged)
    return kept, messages


def describe_tables(db: sqlite3.Connection) -> list[Table]:
    found = []
    for name in sorted(formats.tables(db)):
        query = 'SELECT name, type, "notnull", pk FROM pragma_table_info(?)'
        columns = db.execute(query, [name]).fetchall()
        keys = [kind for _, kind, _, key in columns if key]
        types: list[tuple[type, ...]] = []
        for _, kind, required, key in columns:
            if key and keys == ["INTEGER"]:  # the rowid
                types.append((type(None),))
            else:
                types.append(_STORED_AS[kind] + (() if required else (type(None),)))
        found.append(Table(name, [column[0] for column in columns], types))
    return found


def _copy(pages: Pages, db: sqlite3.Connection) -> int:
    """The new file has the damaged one's format, and is migrated when it is opened."""
    number = pages.user_version()
    if number != 1 and number not in formats.MIGRATIONS:
        number = formats.CURRENT
    db.executescript(f"PRAGMA page_size = {PAGE}; BEGIN")
    formats.migrate(db, to=number)
    tables = describe_tables(db)
    if number == 1:  # its records have no checksums, and its notes no rowids
        tables = [table for table in tables if table.name not in ("records", "notes")]
    else:
        db.execute("DELETE FROM notes")  # or they would keep out the rescued ones
        notes.write(db, RENEW, b"yes")
    db.execute("COMMIT")
    rows = pages.rows()
    # If the disk fills up, what has fitted is better than no store at all.
    with contextlib.suppress(sqlite3.OperationalError):
        while some := list(itertools.islice(rows, _ROWS_A_COMMIT)):
            db.execute("BEGIN")
            for rowid, values in some:
                if table := next((each for each in tables if each.fits(values)), None):
                    _insert(db, table, rowid, values)
            db.execute("COMMIT")
    if db.in_transaction:
        db.execute("ROLLBACK")
    query = "SELECT (SELECT total(count) FROM inbox) + (SELECT total(count) FROM outbox)"
    return int(db.execute(query).fetchone()[0])


def _insert(db: sqlite3.Connection, table: Table, rowid: int, values: list[Value]) -> None:
    row = [
        rowid if types == (type(None),) else value
        for value, types in zip(values, table.types, strict=True)
    ]
    db.execute(f"INSERT OR IGNORE INTO {table.name} VALUES ({', '.join('?' * len(row))})", row)


def _move(store: Path, to: Path, suffixes: tuple[str, ...] = ("-wal", "-shm", "")) -> None:
    for suffix in suffixes:
        with contextlib.suppress(FileNotFoundError):
            _beside(store, suffix).replace(_beside(to, suffix))


def _remove(store: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal", ""):
        _beside(store, suffix).unlink(missing_ok=True)


def _beside(store: Path, suffix: str) -> Path:
    return store.with_name(store.name + suffix)
