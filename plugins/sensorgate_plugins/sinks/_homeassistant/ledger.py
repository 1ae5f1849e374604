"""The recent slots, from which an hour's statistics are worked out again when one is revised."""

import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from sensorgate import api

Hours = dict[int, dict[str, float]]
"""By the start of the hour: `mean`, `min` and `max`, or `state` and `sum`."""

HOUR = 3600
REACH = 7 * 24 * HOUR
"""The longest silence over which a total's rise is spread."""
_KEEP = REACH + 24 * HOUR  # since an hour last changed
_FORMAT = 1
_TABLES = """
CREATE TABLE IF NOT EXISTS nodes (
    id INTEGER PRIMARY KEY, gateway TEXT, stream TEXT, name TEXT, units BLOB,
    UNIQUE (gateway, stream, name));
CREATE TABLE IF NOT EXISTS hours (
    start INTEGER, node INTEGER, changed REAL, pending INTEGER,
    PRIMARY KEY (start, node)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS slots (
    hour INTEGER, node INTEGER, time REAL, epoch TEXT, revision INTEGER, cells BLOB,
    PRIMARY KEY (hour, node, time)) WITHOUT ROWID;
"""


class Node(NamedTuple):
    id: int
    gateway: str
    stream: str
    name: str
    units: dict[str, str | None]
    """For each field that the gateway has described."""


class Cell(NamedTuple):
    value: float
    measured: bool
    doubted: bool


class Row(NamedTuple):
    time: float
    cells: dict[str, Cell]


class Due(NamedTuple):
    """A node's hours from `start` to `end`, which have ended and changed."""

    node: Node
    start: int
    end: int


class Ledger:
    def __init__(self, folder: Path | None) -> None:
        self._db = sqlite3.connect(folder / f"ledger-{_FORMAT}.db" if folder else ":memory:")
        self._db.executescript(_TABLES)

    def add(self, batch: api.Batch) -> None:
        now = time.time()
        with self._db:
            for described in batch.series:
                units = {name: field.unit for name, field in described.fields.items()}
                update = (msgspec.msgpack.encode(units), self._id(described))
                self._db.execute("UPDATE nodes SET units = ? WHERE id = ?", update)
            changed = {self._add_slot(slot) for slot in batch.slots}
            self._db.executemany(
                "REPLACE INTO hours VALUES (?, ?, ?, 1)",
                [(*hour, now) for hour in changed if hour],
            )
            old = "SELECT start, node FROM hours WHERE changed < ?"
            for hour in self._db.execute(old, [now - _KEEP]).fetchall():
                self._db.execute("DELETE FROM slots WHERE hour = ? AND node = ?", hour)
                self._db.execute("DELETE FROM hours WHERE start = ? AND node = ?", hour)

    def due(self) -> list[Due]:
        """Oldest first for each node. Its newest hour has not ended."""
        found: list[Due] = []
        for start, *names, units in self._db.execute("""
            SELECT start, id, gateway, stream, name, units
            FROM hours JOIN nodes ON id = node
            JOIN (SELECT node, max(start) AS newest FROM hours GROUP BY node) USING (node)
            WHERE pending AND start < newest AND units IS NOT NULL
            ORDER BY id, start"""):
            node = Node._make([*names, msgspec.msgpack.decode(units)])
            if found and found[-1].node == node and found[-1].end == start:
                found[-1] = found[-1]._replace(end=start + HOUR)
            else:
                found.append(Due(node, start, start + HOUR))
        return found

    def settle(self, due: Due) -> None:
        with self._db:
            self._db.execute(
                "UPDATE hours SET pending = 0 WHERE node = ? AND start >= ? AND start < ?",
                (due.node.id, due.start, due.end),
            )

    def rows(self, node: Node, hours: range) -> Iterator[list[Row]]:
        """The slots of each hour, in time order."""
        query = "SELECT time, cells FROM slots WHERE hour = ? AND node = ? ORDER BY time"
        for hour in hours:
            yield [
                Row(moment, msgspec.msgpack.decode(cells, type=dict[str, Cell]))
                for moment, cells in self._db.execute(query, (hour, node.id))
            ]

    def close(self) -> None:
        self._db.close()

    def _add_slot(self, slot: api.Slot) -> tuple[int, int] | None:
        """Returns its hour and node, unless as good a version is there."""
        moment = slot.time.timestamp()
        key = (int(moment // HOUR * HOUR), self._id(slot), moment)
        query = "SELECT epoch, revision FROM slots WHERE hour = ? AND node = ? AND time = ?"
        stored = self._db.execute(query, key).fetchone()
        if stored and api.version_of(*stored) >= slot.version:
            return None
        cells = {
            name: Cell(float(value), quality.status == "measured", _is_doubted(quality))
            for name, value, quality in slot.values()
            if isinstance(value, int | float) and not isinstance(value, bool)
        }
        self._db.execute(
            "REPLACE INTO slots VALUES (?, ?, ?, ?, ?, ?)",
            (*key, slot.epoch, slot.revision, msgspec.msgpack.encode(cells)),
        )
        return key[:2]

    def _id(self, record: api.Slot | api.NodeSeries) -> int:
        names = (record.gateway, record.stream, record.node)
        query = "SELECT id FROM nodes WHERE gateway = ? AND stream = ? AND name = ?"
        insert = "INSERT INTO nodes (gateway, stream, name) VALUES (?, ?, ?)"
        found = self._db.execute(query, names).fetchone()
        return int(found[0] if found else self._db.execute(insert, names).lastrowid or 0)


def _is_doubted(quality: api.Quality) -> bool:
    """Whether it is a flagged reading, or stands for one."""
    return quality.status in ("suspect", "replaced") or (
        quality.status == "held" and quality.reason is not None
    )
