"""The tables of undelivered output.

`outbox` holds parcels of messages. Each lane, which is one of a destination's queues, has a range
of ids to itself, which spares an index. `lanes` names the ranges. `latest` holds the newest message
of each topic for which only the newest matters.
"""

import contextlib
import sqlite3
from collections.abc import Iterable
from typing import Any, NamedTuple

from sensorgate.daemon.delivery.parcels import open_parcel
from sensorgate.daemon.store.blobs import format_1_blob
from sensorgate.daemon.store.checksums import Damaged, seal, unseal

LANE_IDS = 2**48
"""How many ids each lane has. Its first is its own id times this."""

_FORMAT_1_DESTINATIONS = ("upstream", "local")
_FORMAT_1_LANES = ("main", "yielding", "aside")


class StoredParcel(NamedTuple):
    id: int
    created: float
    messages: int
    data: bytes


class Totals(NamedTuple):
    messages: int
    size: int
    rows: int


def to_format_2(db: sqlite3.Connection) -> None:
    """Name the destinations. The parcels stay where they are, however many there are."""
    db.execute(
        "CREATE TABLE lanes (id INTEGER PRIMARY KEY, destination TEXT NOT NULL, name TEXT NOT NULL)"
    )
    db.execute("ALTER TABLE latest RENAME TO numbered")
    db.execute(
        "CREATE TABLE latest (destination TEXT NOT NULL, topic TEXT NOT NULL,"
        " payload BLOB NOT NULL, UNIQUE (destination, topic))"
    )
    tables = OutboxTables(db)
    for number, destination in enumerate(_FORMAT_1_DESTINATIONS):
        for position, name in enumerate(_FORMAT_1_LANES):
            tables.name_lane(_format_1_lane(number, position), destination, name)
        query = "SELECT topic, payload FROM numbered WHERE destination = ? ORDER BY rowid"
        for topic, payload in db.execute(query, [number]).fetchall():
            tables.set_latest(destination, topic, payload)
    db.execute("DROP TABLE numbered")


def to_format_1(db: sqlite3.Connection) -> None:
    """For going back to the first release. What waits for sinks is left out."""
    tables = OutboxTables(db)
    latest = [tables.latest(destination)[0] for destination in _FORMAT_1_DESTINATIONS]
    # The lanes that format 1 has come first, so the others join the end of a main lane.
    for lane, destination, name in sorted(tables.lanes()):
        after = lane * LANE_IDS
        last = tables.last_id(lane)
        while stored := tables.first(after, last):
            after = stored.id
            tables.delete([stored.id])
            if destination in _FORMAT_1_DESTINATIONS:
                if name not in _FORMAT_1_LANES:
                    main = _format_1_lane(_FORMAT_1_DESTINATIONS.index(destination), 0)
                    stored = stored._replace(id=tables.last_id(main) + 1)
                _insert_as_format_1(tables, stored)
    db.execute("DROP TABLE lanes")
    db.execute("DROP TABLE latest")
    db.execute(
        "CREATE TABLE latest"
        " (destination INTEGER, topic TEXT, payload BLOB NOT NULL, UNIQUE (destination, topic))"
    )
    for number, payloads in enumerate(latest):
        rows = [(number, topic, payload) for topic, payload in payloads.items()]
        db.executemany("INSERT INTO latest VALUES (?, ?, ?)", rows)


def _format_1_lane(destination: int, lane: int) -> int:
    return ((destination * 4 + lane) << 56) // LANE_IDS


def _insert_as_format_1(tables: "OutboxTables", stored: StoredParcel) -> None:
    with contextlib.suppress(ValueError):  # it is damaged
        letters = [(each.topic, each.payload, each.estimated) for each in open_parcel(stored.data)]
        data = format_1_blob(letters)
        estimates = sum(estimated for *_, estimated in letters)
        tables.insert(stored._replace(messages=len(letters), data=data), estimates)


class OutboxTables:
    """Whatever writes is called within a transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def lanes(self) -> list[tuple[int, str, str]]:
        """The id, destination and name of each."""
        return self._db.execute("SELECT id, destination, name FROM lanes").fetchall()

    def highest_lane(self) -> int:
        """Parcels count too, in case their lane's name was lost with a damaged page."""
        (named,) = self._one("SELECT coalesce(max(id), 0) FROM lanes")
        (used,) = self._one("SELECT coalesce(max(id), 0) FROM outbox")
        return int(max(named, used // LANE_IDS))

    def name_lane(self, number: int, destination: str, name: str) -> None:
        self._db.execute("REPLACE INTO lanes VALUES (?, ?, ?)", [number, destination, name])

    def last_id(self, lane: int) -> int:
        query = "SELECT max(id) FROM outbox WHERE id >= ? AND id < ?"
        return int(self._one(query, lane * LANE_IDS, (lane + 1) * LANE_IDS)[0] or lane * LANE_IDS)

    def totals(self, lane: int) -> Totals:
        sums = self._one(
            "SELECT total(count), total(length(data)), count(*) FROM outbox"
            " WHERE id >= ? AND id < ?",
            lane * LANE_IDS,
            (lane + 1) * LANE_IDS,
        )
        return Totals(*map(int, sums))

    def first(self, after: int, last: int, with_estimates: bool = False) -> StoredParcel | None:
        row = self._one(
            "SELECT id, created, count, CAST(data AS BLOB) FROM outbox"
            " WHERE id > ? AND id <= ? AND estimates >= ? ORDER BY id LIMIT 1",
            after,
            last,
            with_estimates,
        )
        return StoredParcel(*row) if row else None

    def insert(self, parcel: StoredParcel, estimates: int) -> None:
        self._db.execute(
            "INSERT INTO outbox (id, created, count, data, estimates) VALUES (?, ?, ?, ?, ?)",
            [*parcel, estimates],
        )

    def rewrite(self, number: int, messages: int, estimates: int, data: bytes) -> None:
        self._db.execute(
            "UPDATE outbox SET count = ?, estimates = ?, data = ? WHERE id = ?",
            [messages, estimates, data, number],
        )

    def delete(self, numbers: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM outbox WHERE id = ?", [[each] for each in numbers])

    def latest(self, destination: str) -> tuple[dict[str, bytes], int]:
        """The payloads by topic, and how many more were damaged."""
        found = {}
        damaged = 0
        query = "SELECT topic, payload FROM latest WHERE destination = ? ORDER BY rowid"
        for topic, stored in self._db.execute(query, [destination]):
            try:
                found[topic] = unseal(str(topic), stored)
            except Damaged:
                damaged += 1
        return found, damaged

    def set_latest(self, destination: str, topic: str, payload: bytes) -> None:
        self._db.execute(
            "INSERT INTO latest VALUES (?, ?, ?)"
            " ON CONFLICT (destination, topic) DO UPDATE SET payload = excluded.payload",
            [destination, topic, seal(topic, payload)],
        )

    def forget_if_empty(self, destination: str, topic: str) -> None:
        self._db.execute(
            "DELETE FROM latest WHERE destination = ? AND topic = ? AND payload = ?",
            [destination, topic, seal(topic, b"")],
        )

    def _one(self, query: str, *values: object) -> Any:
        return self._db.execute(query, values).fetchone()
