"""The journal: what the history has been given, and has yet to compact.

It is a table in the gateway's store, with a row for each commit. So it is as durable as the outbox,
and costs no write of its own. Only the gateway changes it. The history's database holds a `Mark` of
the last row that it has absorbed, and the gateway deletes the rows through that one afterwards.
"""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from sensorgate.contracts.exchange import Outgoing
from sensorgate.history.inputs import Arrivals, Spans

STORE = "store.db"


class Entry(Struct, omit_defaults=True):
    """What one commit adds. Slots, events and rejections are the payloads that were published."""

    made: int = 0
    """The key of the settings that were in force."""
    settings: bytes = b""
    """Those settings, now and then."""
    arrivals: list[Arrivals] = field(default_factory=list)
    spans: Spans = field(default_factory=dict)
    slots: list[bytes] = field(default_factory=list)
    events: list[bytes] = field(default_factory=list)
    rejections: list[bytes] = field(default_factory=list)
    interrupted: bool = False
    """Before this entry the gateway took input that the history did not get."""

    def add(self, messages: Iterable[Outgoing]) -> int:
        """Returns how many were of the kinds that are kept."""
        lists = {
            "clean": self.slots,
            "revised": self.slots,
            "event": self.events,
            "rejected": self.rejections,
            "withheld": self.rejections,
        }
        kept = [message for message in messages if message.kind in lists]
        for message in kept:
            lists[message.kind].append(message.payload)
        return len(kept)


class Heading(Struct, gc=False):
    """Enough of an event or a rejection to file it."""

    time: datetime
    stream: str
    node: str | None = None


decode_heading = msgspec.json.Decoder(Heading).decode


class Mark(NamedTuple):
    """Names a row. The checksum tells it from one with the same id in another store."""

    id: int = 0
    checksum: int = 0

    @classmethod
    def of(cls, number: int, data: bytes) -> "Mark":
        return cls(number, zlib.crc32(data))


def read_rows(state_dir: Path, after: Mark, most_bytes: float) -> list[tuple[int, bytes]]:
    """The rows that follow a mark, until they hold `most_bytes`."""
    path = state_dir.absolute() / STORE
    if not path.exists():
        return []
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        db.execute("PRAGMA cache_size = -100")
        db.execute("BEGIN")
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'journal'").fetchone():
            return []
        query = "SELECT id, CAST(data AS BLOB) FROM journal WHERE id >= ? ORDER BY id"
        marked = db.execute(query, [after.id]).fetchone()
        first = after.id + 1 if marked and Mark.of(*marked) == after else 0
        return list(_within(db.execute(query, [first]), most_bytes))


def _within(rows: Iterable[tuple[int, bytes]], room: float) -> Iterator[tuple[int, bytes]]:
    for row in rows:
        yield row
        room -= len(row[1])
        if room <= 0:
            return
