"""Turning a store back into format 1, for the installer's rollback."""

import sqlite3
import time

import msgspec

from sensorgate.contracts.exchange import Outgoing
from sensorgate.daemon.store import formats, inbox, notes, outbox, records
from sensorgate.daemon.store.blobs import format_1_blob
from sensorgate.daemon.store.database import RENEW

_NEXT_LANE = 1 << 56  # the ids below are those of the upstream's main lane
_FILTERS = "filters *"


def convert(db: sqlite3.Connection, last_output: list[Outgoing]) -> None:
    """Begins a transaction. It keeps waiting input, and what waits for a broker.

    The records are kept only if no engine has changed them since they were migrated.
    `last_output` is queued for the upstream broker.
    """
    db.execute("BEGIN IMMEDIATE")
    kept_records = records.all_of(db) if still_has_its_records(db) else []
    keys = [key for (key,) in db.execute("SELECT key FROM notes WHERE key GLOB ?", [_FILTERS])]
    kept_notes = [(key, value) for key in keys if (value := notes.read(db, key))]

    outbox.to_format_1(db)
    _queue(db, last_output)
    inbox.to_format_1(db)
    for name in formats.tables(db) - {"inbox", "outbox", "latest"}:
        db.execute(f"DROP TABLE {name}")
    for name in ("notes", "receipts", "records"):
        db.execute(f"CREATE TABLE {name} {formats.FORMAT_1[name]}")
    db.executemany("INSERT INTO notes VALUES (?, ?)", kept_notes)
    db.executemany(
        "INSERT INTO records VALUES (?, ?, ?, ?)", map(msgspec.structs.astuple, kept_records)
    )
    db.execute("PRAGMA user_version = 1")


def still_has_its_records(db: sqlite3.Connection) -> bool:
    return records.are_as_migrated(db) and not notes.read(db, RENEW)


def _queue(db: sqlite3.Connection, messages: list[Outgoing]) -> None:
    if not messages:
        return
    letters = [(each.topic, each.payload, each.estimated) for each in messages]
    (last,) = db.execute("SELECT max(id) FROM outbox WHERE id < ?", [_NEXT_LANE]).fetchone()
    estimates = sum(each.estimated for each in messages)
    data = format_1_blob(letters)
    row = [(last or 0) + 1, time.time(), len(letters), estimates, data]
    db.execute("INSERT INTO outbox VALUES (?, ?, ?, ?, ?)", row)
