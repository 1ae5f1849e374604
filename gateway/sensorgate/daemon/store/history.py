"""What the store holds for the history: its journal, which `history/journal.py` describes."""

import sqlite3

SALVAGED: tuple[str, ...] = ("journal",)
"""The tables whose readable rows are copied out of a damaged store."""


def to_format_2(db: sqlite3.Connection) -> None:
    """Format 1 held nothing for the history."""
    db.execute(
        "CREATE TABLE journal (id INTEGER PRIMARY KEY, count INTEGER NOT NULL, data BLOB NOT NULL)"
    )
