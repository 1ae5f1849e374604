"""Notes: small values by name, each with a checksum."""

import sqlite3
from collections.abc import Callable

from sensorgate.daemon.store.checksums import Damaged, seal, unseal

COMMITS = "commits"
RECORD_SUMS = "record sums"
RECEIPTS = "receipts"
_IN_EVERY_COMMIT = (COMMITS, RECORD_SUMS, RECEIPTS)


def read(
    db: sqlite3.Connection, key: str, on_damage: Callable[[], object] = lambda: None
) -> bytes | None:
    """None if there is no such note, or it is damaged."""
    row = db.execute("SELECT value FROM notes WHERE key = ?", [key]).fetchone()
    try:
        return unseal(key, row[0]) if row else None
    except Damaged:
        on_damage()
        return None


def write(db: sqlite3.Connection, key: str, value: bytes) -> None:
    db.execute(
        "INSERT INTO notes VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
        [key, seal(key, value)],
    )


def to_format_2(db: sqlite3.Connection) -> None:
    """Add the checksums. The table gains rowids, since only such tables can be salvaged."""
    rows = db.execute("SELECT key, value FROM notes").fetchall()
    db.execute("DROP TABLE notes")
    db.execute("CREATE TABLE notes (key TEXT NOT NULL UNIQUE, value BLOB NOT NULL)")
    for key in _IN_EVERY_COMMIT:  # first, so that they share a page
        write(db, key, b"")
    for key, value in rows:
        write(db, key, value)
