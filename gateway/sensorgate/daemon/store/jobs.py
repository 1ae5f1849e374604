"""The jobs in the store: the one in force, which is a note, and those that wait in the inbox."""

import contextlib
import sqlite3
import zlib
from typing import Any

import msgspec

from sensorgate.daemon.delivery.routes import routes_from_format_1
from sensorgate.daemon.store import notes

NOTE = "job"
_DAMAGE = (zlib.error, ValueError, KeyError, TypeError)  # left for the reader to count


def to_format_2(db: sqlite3.Connection) -> None:
    """A job's routes name their destinations."""
    with contextlib.suppress(*_DAMAGE):
        job = msgspec.msgpack.decode(notes.read(db, NOTE) or b"")
        notes.write(db, NOTE, msgspec.msgpack.encode(_with_named_routes(job)))
    for number, data in db.execute("SELECT id, batch FROM inbox WHERE is_job").fetchall():
        with contextlib.suppress(*_DAMAGE):
            *rest, job = msgspec.msgpack.decode(zlib.decompress(data))
            data = zlib.compress(msgspec.msgpack.encode([*rest, _with_named_routes(job)]))
            db.execute("UPDATE inbox SET batch = ? WHERE id = ?", [data, number])


def _with_named_routes(job: dict[str, Any]) -> dict[str, Any]:
    return job | {"routes": routes_from_format_1(job["routes"], job["config"])}
