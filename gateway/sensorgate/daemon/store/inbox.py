"""The table of input that has been acknowledged and not yet cleaned. A row is one batch."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sensorgate.daemon.store.blobs import format_1_blob, read_blob
from sensorgate.history.packing import Damaged


class Row(NamedTuple):
    id: int
    messages: int
    is_job: bool
    batch: bytes


class Totals(NamedTuple):
    last_id: int
    rows: int
    messages: int
    bytes: int
    jobs: int


def totals(db: sqlite3.Connection, through: int = 2**63 - 1) -> Totals:
    """Of the rows up to that id."""
    row = db.execute(
        "SELECT max(id), count(*), total(count), total(length(batch)), total(is_job)"
        " FROM inbox WHERE id <= ?",
        [through],
    ).fetchone()
    return Totals(*(int(value or 0) for value in row))


def read(db: sqlite3.Connection) -> Iterator[Row]:
    """Oldest first."""
    query = "SELECT id, count, is_job, batch FROM inbox ORDER BY id"
    with contextlib.closing(db.execute(query)) as rows:
        yield from map(Row._make, rows)


def add(db: sqlite3.Connection, rows: Iterable[Row]) -> None:
    db.executemany("INSERT INTO inbox VALUES (?, ?, ?, ?)", rows)


def remove(db: sqlite3.Connection, through: int) -> None:
    db.execute("DELETE FROM inbox WHERE id <= ?", [through])


def to_format_1(db: sqlite3.Connection) -> None:
    """For going back to the first release."""
    db.execute("DELETE FROM inbox WHERE is_job")  # their settings are not the old version's
    for (number,) in db.execute("SELECT id FROM inbox").fetchall():
        (data,) = db.execute("SELECT batch FROM inbox WHERE id = ?", [number]).fetchone()
        with contextlib.suppress(Damaged):  # left for the reader to count
            data = format_1_blob(read_blob(data, list))
            db.execute("UPDATE inbox SET batch = ? WHERE id = ?", [data, number])
