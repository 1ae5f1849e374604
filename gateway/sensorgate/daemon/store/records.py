"""The engine's records.

Each has a checksum over its name and value, and a note holds the sum of each stream's checksums.
The first finds a record that has changed. The second finds one that is missing, stale or filed
under the wrong stream. So damage is always traced to a stream, and costs no other.

A stored value begins with a byte that says whether the rest is compressed.
"""

import contextlib
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from sensorgate.contracts.exchange import Checkpoint, Drop, Record
from sensorgate.daemon.store import notes

_SUMS_AS_MIGRATED = "record sums as migrated"
_PLAIN = b"\0"
_COMPRESSED = b"\1"
# Bytes. Each commit rewrites records of this size, and one that fits a page costs least wear.
_WORTH_COMPRESSING = range(200, 40_000)
_COLUMNS = "stream, part, number, value"


def apply(db: sqlite3.Connection, checkpoint: Checkpoint) -> None:
    """Within a transaction."""
    if not (checkpoint.drops or checkpoint.records):
        return
    sums = _read_sums(db)
    for drop in checkpoint.drops:
        if drop.part is None:
            db.execute("DELETE FROM records WHERE stream = ?", [drop.stream])
            sums.pop(drop.stream, None)
        else:
            sums[drop.stream] -= _delete(db, drop)
    for record in checkpoint.records:
        sums[record.stream] += _put(db, record)
    notes.write(db, notes.RECORD_SUMS, msgspec.msgpack.encode(dict(sums)))


def forget(db: sqlite3.Connection) -> None:
    """Within a transaction."""
    db.execute("DELETE FROM records")
    notes.write(db, notes.RECORD_SUMS, msgspec.msgpack.encode({}))


class Reader:
    """The worker's view, as it starts. It only reads."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
        self._db.execute("PRAGMA cache_size = -200")
        self._db.text_factory = lambda text: text.decode(errors="replace")

    def streams(self) -> set[str]:
        return {str(name) for (name,) in self._db.execute("SELECT DISTINCT stream FROM records")}

    def damaged_streams(self) -> set[str]:
        """Those whose records are not all there and intact."""
        written = _read_sums(self._db)
        found: Counter[str] = Counter()
        damaged = set()
        for *fields, checksum in self._rows():
            if _is_intact(fields, checksum):
                found[fields[0]] += checksum
            else:
                damaged.add(str(fields[0]))
        return damaged | {name for name in written | found if written[name] != found[name]}

    def intact(self) -> Iterator[Record]:
        """Grouped by stream."""
        for *fields, checksum in self._rows():
            if _is_intact(fields, checksum):
                yield _expanded(Record(*fields))

    def close(self) -> None:
        self._db.close()

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        query = f"SELECT {_COLUMNS}, checksum FROM records ORDER BY stream, part, number"
        with contextlib.closing(self._db.execute(query)) as rows:
            yield from rows


def to_format_2(db: sqlite3.Connection) -> None:
    """Add the checksums. They come before the value, so that reading one loads no other page."""
    db.execute("ALTER TABLE records RENAME TO old_records")
    db.execute("""
        CREATE TABLE records (
            stream TEXT NOT NULL, part TEXT NOT NULL, number INTEGER NOT NULL,
            checksum INTEGER NOT NULL, value BLOB NOT NULL,
            UNIQUE (stream, part, number)
        )
    """)
    for row in db.execute(f"SELECT {_COLUMNS} FROM old_records"):
        apply(db, Checkpoint(records=[Record(*row)]))
    db.execute("DROP TABLE old_records")
    notes.write(db, _SUMS_AS_MIGRATED, notes.read(db, notes.RECORD_SUMS) or b"")


def are_as_migrated(db: sqlite3.Connection) -> bool:
    """Whether they are still those of format 1."""
    return notes.read(db, _SUMS_AS_MIGRATED) == (notes.read(db, notes.RECORD_SUMS) or b"")


def exist(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM records").fetchone() is not None


def all_of(db: sqlite3.Connection) -> list[Record]:
    """Unchecked."""
    return [_expanded(Record(*row)) for row in db.execute(f"SELECT {_COLUMNS} FROM records")]


def _compressed(record: Record) -> Record:
    value = _PLAIN + record.value
    if len(value) in _WORTH_COMPRESSING:
        value = min(value, _COMPRESSED + zlib.compress(record.value, 1), key=len)
    return replace(record, value=value)


def _expanded(record: Record) -> Record:
    value = record.value[1:]
    return replace(record, value=value if record.value[:1] == _PLAIN else zlib.decompress(value))


def _put(db: sqlite3.Connection, record: Record) -> int:
    """Returns the change in the stream's sum."""
    key = [record.stream, record.part, record.number]
    query = "SELECT total(checksum) FROM records WHERE stream = ? AND part = ? AND number = ?"
    (former,) = db.execute(query, key).fetchone()
    record = _compressed(record)
    checksum = _checksum(record)
    db.execute(
        "INSERT INTO records VALUES (?, ?, ?, ?, ?) ON CONFLICT (stream, part, number)"
        " DO UPDATE SET checksum = excluded.checksum, value = excluded.value",
        [*key, checksum, record.value],
    )
    return checksum - int(former)


def _delete(db: sqlite3.Connection, drop: Drop) -> int:
    """Returns the sum of the checksums that went."""
    rows = "FROM records WHERE stream = ? AND part = ? AND number BETWEEN ? AND ?"
    values = [drop.stream, drop.part, drop.first, drop.last]
    (total,) = db.execute(f"SELECT total(checksum) {rows}", values).fetchone()
    db.execute(f"DELETE {rows}", values)
    return int(total)


def _read_sums(db: sqlite3.Connection) -> Counter[str]:
    stored = notes.read(db, notes.RECORD_SUMS)
    return Counter(msgspec.msgpack.decode(stored) if stored else {})


def _checksum(record: Record) -> int:
    name = f"{record.stream}\0{record.part}\0{record.number}"
    return zlib.crc32(record.value, zlib.crc32(name.encode()))


def _is_intact(fields: list[Any], checksum: object) -> bool:
    record = Record(*fields)
    return isinstance(record.value, bytes) and _checksum(record) == checksum
