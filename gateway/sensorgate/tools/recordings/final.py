"""The latest version of every slot, kept on disk, since a slot may be revised much later."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

import msgspec

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.files import scratch_database
from sensorgate.tools.recordings.forms import Long, Slot, Wide, key_cells, key_names

_PIECE_CELLS = 20_000


class Piece(NamedTuple):
    text: bytes
    done: int
    total: int
    """Slots."""


class FinalTable:
    def __init__(self, database: sqlite3.Connection, form: Wide | Long) -> None:
        self._database = database
        self._form = form
        self._streams: set[str] = set()
        self._decode = msgspec.json.Decoder(Slot).decode
        self.statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """Of the values in the pieces so far, by stream."""
        # Slots come almost in order, so keeping them sorted costs less than a sort at the end.
        database.execute(
            "CREATE TABLE slots (time TEXT, stream TEXT, node TEXT, statuses TEXT, cells BLOB, "
            "PRIMARY KEY (time, stream, node)) WITHOUT ROWID"
        )

    def add(self, payloads: list[bytes]) -> None:
        """Take clean and revised messages, in the order in which they were published."""
        latest: dict[tuple[str, str, str], Slot] = {}
        for slot in map(self._decode, payloads):
            self._streams.add(slot.stream)
            self._form.fields |= slot.fields
            latest[slot.time[:-1], slot.stream, slot.node] = slot  # a Z would sort after a fraction
        encode = msgspec.msgpack.Encoder().encode
        rows = [
            (*key, _statuses(slot), encode(self._form.cells(slot))) for key, slot in latest.items()
        ]
        self._database.executemany("INSERT OR REPLACE INTO slots VALUES (?, ?, ?, ?, ?)", rows)

    def pieces(self) -> Iterator[Piece]:
        """The whole table, from its header on."""
        several = len(self._streams) > 1
        lines = self._form.lines
        decode = msgspec.msgpack.Decoder().decode
        [total] = self._database.execute("SELECT count(*) FROM slots").fetchone()
        done = 0
        yield Piece(self._form.header(key_names(several)).encode(), done, total)
        found = self._database.execute("SELECT * FROM slots ORDER BY time, stream, node")
        while rows := found.fetchmany(1 + _PIECE_CELLS // (1 + len(self._form.fields))):
            for (stream, statuses), count in Counter((row[1], row[3]) for row in rows).items():
                for status in statuses.split():
                    self.statuses[stream][status] += count
            text = [
                lines(f"{time}Z{key_cells(node, stream, several)}", decode(cells))
                for time, stream, node, _, cells in rows
            ]
            done += len(rows)
            yield Piece("".join(text).encode(), done, total)


def _statuses(slot: Slot) -> str:
    remarked = [quality.status for quality in slot.quality.values()]
    return "measured " * (len(slot.fields) - len(remarked)) + " ".join(remarked)


def serve(pipe: Connection, form: Wide | Long) -> None:
    """A process's work: ask for parcels of payloads until None, then give table and statuses."""
    with suppress(EOFError, ConnectionError):  # nobody is waiting any more
        try:
            with scratch_database() as database:
                table = FinalTable(database, form)
                pipe.send(None)
                while (parcel := pipe.recv()) is not None:
                    table.add(parcel)
                    pipe.send(None)
                for piece in table.pieces():
                    pipe.send(piece)
            pipe.send(table.statuses)
        except UserError as error:
            pipe.send(error)
