"""Moves the journal into the database, in steps.

A step files each node's slots as a loose piece, which needs no more than their headings. Once a
block has gone a whole compaction without a new piece, its pieces are merged into columns. So in the
usual run of things each slot is decoded once and written twice.

It runs in the gateway, so it unpacks little at a time: a few of the journal's rows, or one block.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from sensorgate.history import journal
from sensorgate.history.blocks import Block, read_piece
from sensorgate.history.database import progress, transaction
from sensorgate.history.inputs import Input, Spans, pack_input, widen
from sensorgate.history.journal import Entry, Mark, decode_heading
from sensorgate.history.loose import BlockKey, Gathering
from sensorgate.history.packing import Damaged, expand, squeeze
from sensorgate.history.spans import DAY

STEP_BYTES = 5_000_000
"""Of the journal, in one transaction. Its slots wait in memory, at under half of that size."""
_READ_BYTES = 100_000  # of the journal at a time
_INPUT_MESSAGES = 4000
"""In a row of input. They take 1.5 MB of memory, and fewer would compress less well."""
_MOST_PIECES = 64
"""So many loose pieces are merged with each other, though more may come, to stay quick to read."""
_MOST_SLOTS = 4096
_SHORTEST_BLOCK = DAY / 1024
_BLOCKS_A_COMMIT = 100
_MERGED_SHARE = 0.5  # of the bytes that were absorbed; about a third of those become loose pieces


def block_length(period: float, keep: float) -> float:
    """A day, halved until it is quick to merge, and small beside what is kept."""
    length = float(DAY)
    while length > max(_SHORTEST_BLOCK, min(_MOST_SLOTS * period, keep / 16)):
        length /= 2
    return length


class Compactor:
    def __init__(
        self, db: sqlite3.Connection, lengths: Mapping[str, float], step_bytes: int = STEP_BYTES
    ) -> None:
        self._db = db
        self._lengths = lengths
        self._step_bytes = step_bytes
        self.nodes: set[tuple[str, str]] = set()
        """Those that had slots in the journal, with their streams."""
        self.damaged = 0
        """Rows that were given up."""

    def run(self, state_dir: Path, merge_all: bool = True) -> None:
        """Unless `merge_all`, it merges only a little more than it makes loose.

        All of a day's blocks fall due at once, and that spreads their work and their wear.
        """
        before, _ = progress(self._db)
        room = math.inf if merge_all else 0
        while size := self._absorb(state_dir):
            room += _MERGED_SHARE * size
            if size < self._step_bytes:
                break
        query = """SELECT stream, node, start, max(step) <= :before FROM blocks WHERE tally IS NULL
            GROUP BY stream, node, start HAVING max(step) <= :before OR count(*) >= :most
            ORDER BY start DESC"""
        due = self._db.execute(query, {"before": before, "most": _MOST_PIECES}).fetchall()
        while due and room > 0:
            with transaction(self._db):
                for _ in range(min(len(due), _BLOCKS_A_COMMIT)):
                    stream, node, start, finished = due.pop()
                    room -= self._merge((stream, node, start), finished)
                    if room <= 0:
                        break

    def _absorb(self, state_dir: Path) -> int:
        """Take one step. Returns how many bytes of the journal that was."""
        with transaction(self._db):
            last_step, mark = progress(self._db)
            step = _Step(self._db, last_step + 1, self._lengths)
            size = 0
            for number, data in _rows_after(state_dir, mark):
                step.add(self._entry(data))
                mark = Mark.of(number, data)
                size += len(data)
                if size >= self._step_bytes:
                    break
            if not size:
                return 0
            step.write()
            self.nodes |= step.nodes
            self._db.execute("REPLACE INTO progress VALUES (1, ?, ?, ?)", [last_step + 1, *mark])
        return size

    def _entry(self, data: bytes) -> Entry:
        try:
            return expand(data, Entry)
        except Damaged:
            self.damaged += 1
            return Entry(interrupted=True)

    def _merge(self, key: BlockKey, finished: bool) -> int:
        """Returns how many bytes of loose pieces it took."""
        query = """SELECT first, last, step, id, tally, data FROM blocks
            WHERE stream = ? AND node = ? AND start = ? AND (? OR tally IS NULL) ORDER BY id"""
        rows = self._db.execute(query, [*key, finished]).fetchall()
        if not finished:
            rows.pop()  # a loose piece is what shows that a block has yet to be finished
        self._db.executemany("DELETE FROM blocks WHERE id = ?", [[row[3]] for row in rows])
        pieces = []
        for *_, tally, data in rows:
            try:
                pieces.append(read_piece(data, loose=tally is None))
            except Damaged:
                self.damaged += 1
        if not pieces:
            return 0
        block = Block.best_of(pieces)
        first = min(row[0] for row in rows)
        last = max(row[1] for row in rows)
        # A block is as old as the first version of its last slot, however it was revised since.
        step = min(row[2] for row in rows if row[1] == last)
        _insert(
            self._db, "blocks", *key, first, last, step, squeeze(block.tally()), block.to_bytes()
        )
        return sum(len(data) for *_, tally, data in rows if tally is None)


def _rows_after(state_dir: Path, mark: Mark) -> Iterator[tuple[int, bytes]]:
    """A few at a time, since a long read would keep the store from starting its log again."""
    while rows := journal.read_rows(state_dir, mark, _READ_BYTES):
        yield from rows
        mark = Mark.of(*rows[-1])


def store_input(
    db: sqlite3.Connection,
    step: int,
    arrived: tuple[float, float],
    data: bytes,
    spans: Spans,
) -> None:
    """Within a transaction. `data` is from `pack_input`."""
    number = _insert(db, "inputs", *arrived, step, data)
    for stream, span in spans.items():
        _insert(db, "spans", number, stream, *span)


class _Step:
    def __init__(self, db: sqlite3.Connection, number: int, lengths: Mapping[str, float]) -> None:
        self._db = db
        self._number = number
        self._lengths = lengths
        self._input = Input()
        self._spans: Spans = {}
        self._slots = Gathering(lengths)
        self._rejections: defaultdict[str, list[tuple[float, bytes]]] = defaultdict(list)
        self._held = 0
        """How many messages of input, and rejections, wait to be written."""
        self.nodes: set[tuple[str, str]] = set()

    def add(self, entry: Entry) -> None:
        # Spans with no input of their own belong to the input before.
        if self._held >= _INPUT_MESSAGES and any(each.messages for each in entry.arrivals):
            self._write_input()
        self._held += sum(len(each.messages) for each in entry.arrivals) + len(entry.rejections)
        if entry.interrupted:
            self._write_slots()
            self._open_holes()
        if entry.settings:
            self._db.execute("REPLACE INTO settings VALUES (?, ?)", [entry.made, entry.settings])
        self._input.extend(entry.arrivals)
        widen(self._spans, entry.spans)
        self._slots.add(entry)
        for payload in entry.events:
            event = decode_heading(payload)
            time = event.time.timestamp()
            _insert(
                self._db, "events", event.stream, event.node, time, self._number, squeeze(payload)
            )
        for payload in entry.rejections:
            rejection = decode_heading(payload)
            self._rejections[rejection.stream].append((rejection.time.timestamp(), payload))

    def write(self) -> None:
        self._write_input()
        self._write_slots()

    def _write_input(self) -> None:
        if times := [message.arrival for message in self._input.messages()]:
            arrived = min(times), max(times)
            store_input(self._db, self._number, arrived, pack_input(self._input), self._spans)
        for stream, rejections in self._rejections.items():
            span = min(rejections)[0], max(rejections)[0]
            data = squeeze([payload for _, payload in rejections])
            _insert(self._db, "rejections", stream, *span, len(rejections), self._number, data)
        self._input = Input()
        self._spans = {}
        self._rejections.clear()
        self._held = 0

    def _write_slots(self) -> None:
        self._close_holes()
        for (stream, node, start), piece in self._slots.pieces():
            row = stream, node, start, piece.first, piece.last, self._number, None, piece.data
            _insert(self._db, "blocks", *row)
            self.nodes.add((stream, node))
        self._db.executemany(
            """INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT (stream, node, field)
            DO UPDATE SET first = min(first, excluded.first), last = max(last, excluded.last)""",
            self._slots.series(),
        )
        self._slots = Gathering(self._lengths)

    def _open_holes(self) -> None:
        """Each runs from its stream's last slot, and stays open until the next."""
        self._db.execute("INSERT INTO holes VALUES (NULL, NULL, NULL, NULL)")
        self._db.execute(
            "INSERT INTO holes SELECT NULL, stream, max(last), ? FROM series GROUP BY stream",
            [math.inf],
        )

    def _close_holes(self) -> None:
        for stream, time in self._slots.first_closed.items():
            values = {"stream": stream, "time": time, "never": math.inf}
            self._db.execute(
                "UPDATE holes SET last = :time WHERE stream = :stream AND last = :never", values
            )
            self._db.execute(
                """INSERT INTO holes SELECT NULL, :stream, -:never, :time
                WHERE EXISTS (SELECT 1 FROM holes WHERE stream IS NULL)
                AND NOT EXISTS (SELECT 1 FROM holes WHERE stream = :stream)""",
                values,
            )


def _insert(db: sqlite3.Connection, table: str, *values: object) -> int | None:
    marks = ", ".join("?" * len(values))
    return db.execute(f"INSERT INTO {table} VALUES (NULL, {marks})", values).lastrowid
