"""What the store holds for the history: its journal, which `history/journal.py` describes."""

import sqlite3
from collections.abc import Iterable


def to_format_2(db: sqlite3.Connection) -> None:
    """Format 1 held nothing for the history."""
    db.execute(
        "CREATE TABLE journal (id INTEGER PRIMARY KEY, count INTEGER NOT NULL, data BLOB NOT NULL)"
    )


def size(db: sqlite3.Connection, through: int = 2**63 - 1) -> int:
    """The bytes in the rows up to that id."""
    query = "SELECT total(length(data)) FROM journal WHERE id <= ?"
    return int(db.execute(query, [through]).fetchone()[0])


def add(db: sqlite3.Connection, rows: Iterable[tuple[int, bytes]]) -> None:
    """Each is a count of messages, and their data."""
    db.executemany("INSERT INTO journal (count, data) VALUES (?, ?)", rows)


def read(db: sqlite3.Connection, number: int) -> bytes | None:
    row = db.execute("SELECT CAST(data AS BLOB) FROM journal WHERE id = ?", [number]).fetchone()
    return row[0] if row else None


def remove(db: sqlite3.Connection, through: int) -> None:
    db.execute("DELETE FROM journal WHERE id <= ?", [through])
