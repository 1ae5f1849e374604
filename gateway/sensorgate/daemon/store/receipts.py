"""Receipts had a table in format 1. They are now one note, which `source/receipts.py` writes."""

import sqlite3

import msgspec

from sensorgate.daemon.store import notes

_KEPT_BYTES = 8 * 4096  # more receipts than one commit takes


def to_format_2(db: sqlite3.Connection) -> None:
    data = b"".join(data for (data,) in db.execute("SELECT data FROM receipts ORDER BY id"))
    notes.write(db, notes.RECEIPTS, msgspec.msgpack.encode([0, data[-_KEPT_BYTES:]]))
    db.execute("DROP TABLE receipts")
