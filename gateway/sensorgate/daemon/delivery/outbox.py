"""Output that its destination does not have yet.

A parcel is opened when its turn comes, and stays in the store until all its messages are done with.
What has become of them is recorded with the next transaction; until then a crash repeats them.
"""

import time
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import structlog

from sensorgate.daemon.delivery.parcels import ASIDE, Latest, Letter, Parcel, open_parcel
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.store.outbox import LANE_IDS, OutboxTables, StoredParcel

ROW_OVERHEAD = 32  # bytes
log = structlog.get_logger()


@dataclass(slots=True, eq=False)
class Entry:
    """A message on its way out."""

    letter: Letter
    row: "Row | None" = None
    """None for a latest value."""
    done: bool = False
    # For whoever sends it to keep count.
    failures: int = 0
    strikes: int = 0
    serial: int = 0
    accepted_then: int | None = None

    @property
    def topic(self) -> str:
        return self.letter.topic

    @property
    def lane(self) -> str | None:
        return self.row.lane.name if self.row else None


@dataclass(slots=True, eq=False)
class Row:
    """A parcel that has been opened."""

    id: int
    lane: "Lane"
    created: float
    size: int
    entries: list[Entry] = field(default_factory=list)
    left: int = 0


class Lane:
    """One of a destination's queues."""

    def __init__(self, number: int, destination: str, name: str) -> None:
        self.number = number
        self.destination = destination
        self.name = name
        self.last = number * LANE_IDS
        """The id of the newest row."""
        self.read = self.last
        """The id of the newest row that has been opened."""
        self.thinned = self.last
        """The id of the newest row that is known to have no estimates left."""
        self.messages = 0
        self.bytes = 0
        self.open: dict[int, Row] = {}
        self.unsent: deque[Entry] = deque()

    def count(self, messages: int, size: int) -> None:
        self.messages += messages
        self.bytes += size

    def rewind(self) -> None:
        """What was handed out and is not done with will be handed out again."""
        entries = (entry for row in self.open.values() for entry in row.entries)
        self.unsent = deque(entry for entry in entries if not entry.done)
        for entry in self.unsent:
            entry.failures = 0
            entry.strikes = 0
            entry.accepted_then = None


class Outbox:
    def __init__(self, store: Store, counters: Counter[str]) -> None:
        self.store = store
        self.tables = OutboxTables(store.db)
        self._counters = counters
        self._lanes: dict[str, dict[str, Lane]] = {}
        self._highest_lane = self.tables.highest_lane()
        self._unnamed: set[Lane] = set()
        """Lanes that the store does not know yet."""
        self._delivered: list[int] = []
        self._moved: dict[Lane, list[Letter]] = {}
        self._cleared: set[tuple[str, str]] = set()
        for number, destination, name in self.tables.lanes():
            lane = self._lanes.setdefault(destination, {})[name] = Lane(number, destination, name)
            totals = self.tables.totals(number)
            lane.last = self.tables.last_id(number)
            lane.count(totals.messages, totals.size + totals.rows * ROW_OVERHEAD)

    @property
    def destinations(self) -> list[str]:
        """All that have had a lane."""
        return list(self._lanes)

    @property
    def size(self) -> int:
        return sum(lane.bytes for lane in self.lanes())

    @property
    def untidy(self) -> bool:
        return bool(self._delivered or self._moved or self._cleared)

    @property
    def has_unsaved_output(self) -> bool:
        """Letters that were given to `replace` wait for a transaction before they can be sent."""
        return any(lane.name != ASIDE for lane in self._moved)

    def holds_unsaved(self, lane: Lane) -> bool:
        """Whether the next transaction will move messages into this lane."""
        return lane in self._moved

    def lane(self, destination: str, name: str) -> Lane:
        lanes = self._lanes.setdefault(destination, {})
        if name not in lanes:
            self._highest_lane += 1
            lanes[name] = Lane(self._highest_lane, destination, name)
            self._unnamed.add(lanes[name])
        return lanes[name]

    def lanes(self, destination: str | None = None) -> list[Lane]:
        """Those of one destination, or of all."""
        names = self._lanes if destination is None else [destination]
        return [lane for name in names for lane in self._lanes.get(name, {}).values()]

    def waiting(self, destination: str | None = None) -> int:
        return sum(lane.messages for lane in self.lanes(destination) if lane.name != ASIDE)

    def aside(self, destination: str | None = None) -> int:
        return sum(lane.messages for lane in self.lanes(destination) if lane.name == ASIDE)

    def age(self, lanes: Iterable[Lane]) -> float | None:
        """The seconds that the oldest message has waited, apart from those set aside."""
        heads = (
            next(iter(lane.open.values()), None) or self.unopened(lane)
            for lane in lanes
            if lane.name != ASIDE
        )
        return max((max(0, time.time() - head.created) for head in heads if head), default=None)

    def unopened(self, lane: Lane) -> StoredParcel | None:
        """The oldest row that has not been opened."""
        return self.tables.first(lane.read, lane.last) if lane.read < lane.last else None

    def add(self, parcel: Parcel) -> None:
        """Within a transaction."""
        self._insert(self.lane(parcel.destination, parcel.lane), parcel, parcel.messages)

    def set_latest(self, latest: Latest) -> None:
        """Within a transaction."""
        self.tables.set_latest(latest.destination, latest.topic, latest.payload)

    def latest(self, destination: str) -> dict[str, bytes]:
        found, damaged = self.tables.latest(destination)
        if damaged:
            self._counters["damaged"] += damaged
            log.error("damaged latest values are skipped", count=damaged)
        return found

    def next(self, lane: Lane) -> Entry | None:
        while not lane.unsent and (stored := self.unopened(lane)):
            self._open(lane, stored)
        if not lane.unsent:
            lane.read = lane.last
            return None
        return lane.unsent.popleft()

    def finish(self, entry: Entry) -> None:
        """The destination has this queued message."""
        row = entry.row
        assert row
        entry.done = True
        row.lane.messages -= entry.letter.messages
        row.left -= 1
        if not row.left:
            self._close(row)

    def finish_clearing(self, destination: str, topic: str) -> None:
        """The destination has the empty message that clears this topic."""
        self._cleared.add((destination, topic))

    def replace(self, entries: Iterable[Entry], letters: list[Letter], lane: Lane) -> None:
        """The next transaction both removes the entries and adds the letters."""
        self._moved.setdefault(lane, []).extend(letters)
        lane.messages += sum([letter.messages for letter in letters])
        for entry in entries:
            self.finish(entry)

    def set_aside(self, entry: Entry) -> None:
        assert entry.row
        self.replace([entry], [entry.letter], self.lane(entry.row.lane.destination, ASIDE))

    def tidy(self) -> None:
        """Within a transaction: record what has become of the messages."""
        if not self.untidy:
            return
        self.tables.delete(self._delivered)
        for destination, topic in self._cleared:
            self.tables.forget_if_empty(destination, topic)
        for lane, letters in self._moved.items():
            # `replace` has counted its messages.
            self._insert(lane, Parcel.of(lane.destination, lane.name, letters), new_messages=0)
        for collection in (self._delivered, self._moved, self._cleared):
            self.store.after_commit(collection.clear)

    def tidy_open_rows(self) -> None:
        """Within the last transaction, so that a clean restart repeats nothing."""
        for lane in self.lanes():
            for row in lane.open.values():
                self.rewrite(lane, row.id, [each.letter for each in row.entries if not each.done])

    def rewrite(self, lane: Lane, number: int, letters: list[Letter]) -> Parcel:
        parcel = Parcel.of(lane.destination, lane.name, letters)
        self.tables.rewrite(number, parcel.messages, parcel.estimates, parcel.data)
        return parcel

    def letters(self, stored: StoredParcel) -> list[Letter]:
        try:
            return open_parcel(stored.data)
        except ValueError:
            self._counters["damaged"] += 1
            log.error("a damaged part of the outbox is skipped", row=stored.id)
            return []

    def _insert(self, lane: Lane, parcel: Parcel, new_messages: int) -> None:
        if lane in self._unnamed:
            self.tables.name_lane(lane.number, lane.destination, lane.name)
            self.store.after_commit(lambda: self._unnamed.discard(lane))
        lane.last += 1
        stored = StoredParcel(lane.last, time.time(), parcel.messages, parcel.data)
        self.tables.insert(stored, parcel.estimates)
        self.store.after_commit(lambda: lane.count(new_messages, len(parcel.data) + ROW_OVERHEAD))

    def _open(self, lane: Lane, stored: StoredParcel) -> None:
        letters = self.letters(stored)
        row = Row(stored.id, lane, stored.created, len(stored.data) + ROW_OVERHEAD)
        row.entries = [Entry(letter, row) for letter in letters]
        row.left = len(letters)
        lane.open[row.id] = row
        lane.read = row.id
        lane.messages += sum([letter.messages for letter in letters]) - stored.messages
        lane.unsent += row.entries
        if not letters:
            self._close(row)

    def _close(self, row: Row) -> None:
        row.entries.clear()
        row.lane.bytes -= row.size
        del row.lane.open[row.id]
        self._delivered.append(row.id)
