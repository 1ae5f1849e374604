"""Replacing a store that cannot be used."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sensorgate.daemon.store.database import NAME, Store
from sensorgate.daemon.store.errors import Unwritable

_ROWS_A_COMMIT = 200


def set_aside(folder: Path, why: str) -> Path:
    """Rename the store and its log. Only the latest corrupt one is kept."""
    names = (f"store.{why}{f'-{number}' if number else ''}.db" for number in itertools.count())
    name = next(name for name in names if why == "corrupt" or not (folder / name).exists())
    for suffix in ("-wal", "-shm", ""):
        (folder / (name + suffix)).unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            (folder / (NAME + suffix)).rename(folder / (name + suffix))
    return folder / name


def rescue(damaged: Path, store: Store) -> int:
    """Copy what can be read of the undelivered input and output. Returns how many messages."""
    saved = 0
    with (
        contextlib.suppress(sqlite3.Error, Unwritable),
        contextlib.closing(sqlite3.connect(damaged)) as old,
    ):
        for table in ("outbox", "inbox"):
            # Reading stops at the first bad page, so each table is read from both ends.
            for order in ("ASC", "DESC"):
                saved += _copy(old, store, table, order)
    return saved


def _copy(old: sqlite3.Connection, store: Store, table: str, order: str) -> int:
    columns = (
        "id, count, created, estimates, data" if table == "outbox" else "id, count, is_job, batch"
    )
    marks = ", ".join("?" * len(columns.split()))
    insert = f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({marks})"
    saved, rows = 0, _readable(old, f"SELECT {columns} FROM {table} ORDER BY id {order}")
    while some := list(itertools.islice(rows, _ROWS_A_COMMIT)):
        with store.transaction():
            saved += sum(row[1] * store.db.execute(insert, row).rowcount for row in some)
    return saved


def _readable(old: sqlite3.Connection, query: str) -> Iterator[Any]:
    with contextlib.suppress(sqlite3.Error):
        yield from old.execute(query)
