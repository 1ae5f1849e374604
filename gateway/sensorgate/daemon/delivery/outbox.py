"""Output that no broker has acknowledged yet. Each destination has its own lanes, so a dead one blocks no other."""

import time
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import structlog

from sensorgate.daemon.delivery.parcels import (
    ASIDE,
    MAIN,
    YIELDING,
    Latest,
    Letter,
    Parcel,
    pack,
    unpack,
)
from sensorgate.daemon.delivery.routes import NAMES
from sensorgate.daemon.store.database import Store

ROW_OVERHEAD = 32
_LANE_BITS = 56
log = structlog.get_logger()


@dataclass(slots=True, eq=False)
class Entry:
    """A message on its way out."""

    topic: str
    payload: bytes
    estimated: bool = False
    row: "Row | None" = None
    """None for a latest value."""
    done: bool = False
    failures: int = 0
    strikes: int = 0
    serial: int = 0
    accepted_then: int | None = None


@dataclass(slots=True, eq=False)
class Row:
    """A parcel that has been read for sending. It stays in the store until all its messages are done with."""

    id: int
    lane: "Lane"
    created: float
    size: int
    entries: list[Entry] = field(default_factory=list)
    left: int = 0


class Lane:
    """A queue of parcels. Its rows have a range of ids to themselves, which spares an index."""

    def __init__(self, destination: int, number: int) -> None:
        self.destination, self.number = destination, number
        self.first = (destination * 4 + number) << _LANE_BITS
        self.last = self.read = self.thinned = self.first
        """The ids of the newest row, of the newest read for sending, and of the newest with no estimates left."""
        self.messages = self.bytes = 0
        self.open: dict[int, Row] = {}
        self.entries: deque[Entry] = deque()

    def count(self, messages: int, size: int) -> None:
        self.messages += messages
        self.bytes += size


class Outbox:
    def __init__(self, store: Store, counters: Counter[str]) -> None:
        self.store, self._counters = store, counters
        self.lanes = {
            each: [Lane(each, number) for number in (MAIN, YIELDING, ASIDE)] for each in NAMES
        }
        self._delivered: list[int] = []
        self._refused: dict[int, list[Letter]] = {}
        self._cleared: set[tuple[int, str]] = set()
        for lane in self.every_lane():
            totals = "SELECT max(id), total(count), total(length(data) + ?) FROM outbox WHERE id BETWEEN ? AND ?"
            last, count, size = self._one(
                totals, ROW_OVERHEAD, lane.first, lane.first + 2**_LANE_BITS - 1
            )
            lane.last = last or lane.first
            lane.count(int(count), int(size))

    def every_lane(self) -> list[Lane]:
        return [lane for lanes in self.lanes.values() for lane in lanes]

    @property
    def bytes(self) -> int:
        return sum(lane.bytes for lane in self.every_lane())

    @property
    def untidy(self) -> bool:
        return bool(self._delivered or self._refused or self._cleared)

    def waiting(self, destination: int) -> int:
        return sum(lane.messages for lane in self.lanes[destination][:ASIDE])

    def oldest(self, lane: Lane) -> float | None:
        if lane.open:
            return next(iter(lane.open.values())).created
        row = self.row_after(lane, lane.read, "created")
        return float(row[0]) if row else None

    def row_after(self, lane: Lane, after: int, columns: str) -> Any:
        if after >= lane.last:
            return None
        return self._one(
            f"SELECT {columns} FROM outbox WHERE id > ? AND id <= ? ORDER BY id LIMIT 1",
            after,
            lane.last,
        )

    def add(self, parcels: Iterable[Parcel], latest: Iterable[Latest] = ()) -> None:
        """Within a transaction."""
        for parcel in parcels:
            self._insert(parcel)
        self.store.db.executemany(
            "INSERT INTO latest VALUES (?, ?, ?)"
            " ON CONFLICT (destination, topic) DO UPDATE SET payload = excluded.payload",
            [(each.destination, each.topic, each.payload) for each in latest],
        )

    def latest(self, destination: int) -> list[Entry]:
        query = "SELECT topic, payload FROM latest WHERE destination = ? ORDER BY rowid"
        return [Entry(*row) for row in self.store.db.execute(query, [destination])]

    def next(self, lane: Lane) -> Entry | None:
        while not lane.entries and (
            found := self.row_after(lane, lane.read, "id, created, count, data")
        ):
            self._open(lane, *found)
        if not lane.entries:
            lane.read = lane.last
            return None
        return lane.entries.popleft()

    def rewind(self, destination: int) -> None:
        """What was handed out and is not done with will be handed out again."""
        for lane in self.lanes[destination]:
            left = [entry for row in lane.open.values() for entry in row.entries if not entry.done]
            lane.entries = deque(left)
            for entry in left:
                entry.failures, entry.strikes, entry.accepted_then = 0, 0, None

    def finish(self, destination: int, entry: Entry) -> None:
        """The broker has it."""
        if (row := entry.row) is None:
            if not entry.payload:
                self._cleared.add((destination, entry.topic))
            return
        entry.done = True
        row.lane.messages -= 1
        row.left -= 1
        if not row.left:
            self._close(row)

    def set_aside(self, destination: int, entry: Entry) -> None:
        self._refused.setdefault(destination, []).append(
            (entry.topic, entry.payload, entry.estimated)
        )
        self.finish(destination, entry)

    def tidy(self) -> None:
        """Within a transaction: record what has become of the messages. Until then a crash would repeat them."""
        self.store.db.executemany(
            "DELETE FROM outbox WHERE id = ?", [[number] for number in self._delivered]
        )
        self.store.db.executemany(
            "DELETE FROM latest WHERE destination = ? AND topic = ? AND length(payload) = 0",
            self._cleared,
        )
        self.add(
            [pack(destination, ASIDE, letters) for destination, letters in self._refused.items()]
        )
        for collection in (self._delivered, self._refused, self._cleared):
            self.store.after_commit(collection.clear)

    def tidy_open_rows(self) -> None:
        """Within the last transaction, so that a clean restart repeats nothing."""
        for lane in self.every_lane():
            for row in lane.open.values():
                left = [
                    (entry.topic, entry.payload, entry.estimated)
                    for entry in row.entries
                    if not entry.done
                ]
                self.rewrite(row.id, pack(lane.destination, lane.number, left))

    def rewrite(self, number: int, parcel: Parcel) -> None:
        update = "UPDATE outbox SET count = ?, estimates = ?, data = ? WHERE id = ?"
        self.store.db.execute(update, [parcel.count, parcel.estimates, parcel.data, number])

    def letters(self, number: int, data: Any) -> list[Letter]:
        try:
            return unpack(data)
        except ValueError:
            self._counters["damaged"] += 1
            log.error("a damaged part of the outbox is skipped", row=number)
            return []

    def _insert(self, parcel: Parcel) -> None:
        lane = self.lanes[parcel.destination][parcel.lane]
        lane.last += 1
        row = [lane.last, time.time(), parcel.count, parcel.estimates, parcel.data]
        self.store.db.execute("INSERT INTO outbox VALUES (?, ?, ?, ?, ?)", row)
        self.store.after_commit(lambda: lane.count(parcel.count, len(parcel.data) + ROW_OVERHEAD))

    def _open(self, lane: Lane, number: int, created: float, count: int, data: Any) -> None:
        row = lane.open[number] = Row(number, lane, created, len(data) + ROW_OVERHEAD)
        row.entries = [Entry(*letter, row) for letter in self.letters(number, data)]
        lane.read, row.left = number, len(row.entries)
        lane.messages += row.left - count
        lane.entries += row.entries
        if not row.left:
            self._close(row)

    def _close(self, row: Row) -> None:
        row.entries.clear()
        row.lane.bytes -= row.size
        del row.lane.open[row.id]
        self._delivered.append(row.id)

    def _one(self, query: str, *values: object) -> Any:
        return self.store.db.execute(query, values).fetchone()
