"""Reads the history, from any process or thread, whether or not the gateway is running.

    with History(config.state_dir) as history:
        for series in history.series("climate"):
            ...

A `History` sees one moment, which includes the gateway's last commit. It is cheap to open and
belongs to one thread: open one for each request. Times are epoch seconds, and a span includes both
its ends. `views` has what plots and tables need of a series.
"""

import math
import sqlite3
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.errors import UserError
from sensorgate.history import journal
from sensorgate.history.annotations import read_annotations
from sensorgate.history.blocks import Block, Slot, Tally, read_piece
from sensorgate.history.database import open_to_read, progress
from sensorgate.history.inputs import Input, unpack_input
from sensorgate.history.journal import Entry, decode_heading
from sensorgate.history.loose import Gathering
from sensorgate.history.packing import Damaged, expand
from sensorgate.history.settings import Settings
from sensorgate.history.spans import ALWAYS, DAY, INSTANT, Span

T = TypeVar("T")


class Series(NamedTuple):
    stream: str
    node: str
    field: str
    first: float
    last: float
    """The times of its first and last slots."""


def extent(series: list[Series]) -> Span:
    """From the first of their slots to the last. For no series it holds no time."""
    first = min((each.first for each in series), default=math.inf)
    last = max((each.last for each in series), default=-math.inf)
    return Span(first, last)


class InputPart(NamedTuple):
    """Some stored input, and what is known of one stream's readings in it."""

    id: int
    arrived: Span
    readings: Span | None


class _Row(NamedTuple):
    """Where a piece of a block is: in a row of `blocks`, or else here, from the journal."""

    first: float
    last: float
    id: int | None
    data: bytes = b""


class _Recent(NamedTuple):
    """The journal's slots."""

    pieces: dict[tuple[str, str], list[_Row]]
    series: list[tuple[str, str, str, float, float]]


class History:
    """Raises UserError if the history cannot be read. What fails its checksum is passed over."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self.damaged = 0
        """How many parts have been passed over."""
        try:
            self._db = open_to_read(state_dir)
            self._rows = self._begin()
        except (sqlite3.DatabaseError, OSError) as error:
            raise self._unreadable(error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise self._unreadable(error) from None

    def series(self, stream: str | None = None) -> list[Series]:
        """Every series that has a stored slot, by stream and node, with fields in their order."""
        stored = self._db.execute("SELECT stream, node, field, first, last FROM series ORDER BY id")
        found: dict[tuple[str, ...], Series] = {}
        for each in map(Series._make, [*stored, *self._recent.series]):
            if stream in (None, each.stream):
                known = found.get(each[:3], each)
                first = min(each.first, known.first)
                found[each[:3]] = each._replace(first=first, last=max(each.last, known.last))
        return sorted(found.values(), key=lambda each: (each.stream, each.node))

    def days(self, span: Span = ALWAYS) -> list[Span]:
        """The span in pieces, each of which has slots from no more than one day of UTC."""
        rows = self._db.execute("SELECT DISTINCT start FROM blocks")
        starts = [start for (start,) in rows]
        starts += [piece.first for pieces in self._recent.pieces.values() for piece in pieces]
        midnights = sorted({start // DAY * DAY for start in starts})
        cuts = [span.start, *(each for each in midnights if span.start < each <= span.end)]
        ends = [*(cut - INSTANT for cut in cuts[1:]), span.end]
        return list(map(Span, cuts, ends))

    def blocks(self, stream: str, node: str, span: Span = ALWAYS) -> Iterator[Block]:
        """The best versions of a node's slots, in time order, at most a day at a time."""
        for pieces in self._overlapping(stream, node, span):
            if block := self._best(pieces):
                # Half a microsecond, since the span's ends are floats.
                first = bisect_left(block.times, span.start * 1e6 - 0.5)
                stop = bisect_right(block.times, span.end * 1e6 + 0.5)
                if first < stop:
                    yield block.part(first, stop)

    def slots(self, stream: str, node: str, span: Span = ALWAYS) -> Iterator[Slot]:
        """The same, as the messages that were published."""
        for block in self.blocks(stream, node, span):
            yield from block.slots(stream, node)

    def tallies(self, stream: str, node: str, span: Span = ALWAYS) -> Iterator[Tally]:
        """Counts for each hour, which may reach beyond the span. Few values are read for them."""
        for pieces in self._overlapping(stream, node, span):
            query = "SELECT tally FROM blocks WHERE id = ? AND tally IS NOT NULL"
            stored = len(pieces) == 1 and self._db.execute(query, [pieces[0].id]).fetchone()
            if stored:
                yield from self._expanded(stored[0], Tally)
            elif block := self._best(pieces):
                yield block.tally()

    def events(
        self,
        span: Span = ALWAYS,
        stream: str | None = None,
        node: str | None = None,
        newest: int | None = None,
    ) -> list[dict[str, Any]]:
        """The bodies of `event` messages, oldest first; with `newest`, only the last so many.

        With a `node`, those that are about no one node come too.
        """
        query = """SELECT data FROM events WHERE last BETWEEN ? AND ?
            AND coalesce(stream = ?, TRUE) AND coalesce(node = ?, TRUE)
            ORDER BY last DESC, id DESC LIMIT ?"""
        rows = self._db.execute(query, [*span, stream, node, newest or -1]).fetchall()
        payloads = [each for (data,) in reversed(rows) for each in self._expanded(data, bytes)]
        payloads += [payload for entry in self._entries() for payload in entry.events]
        return [msgspec.json.decode(each) for each in _chosen(payloads, span, stream, node, newest)]

    def rejections(
        self, span: Span = ALWAYS, stream: str | None = None, newest: int | None = None
    ) -> list[dict[str, Any]]:
        """The bodies of `rejected` messages, as for `events`. The rate limit hides none here."""
        found = [payload for entry in self._entries() for payload in entry.rejections]
        found = _chosen(found, span, stream, None, newest)
        query = """SELECT id, last FROM rejections WHERE last >= ? AND first <= ?
            AND coalesce(stream = ?, TRUE) ORDER BY last DESC, id DESC"""
        for number, last in self._db.execute(query, [*span, stream]).fetchall():
            if len(found) == newest and last < decode_heading(found[0]).time.timestamp():
                break
            (data,) = self._one("SELECT data FROM rejections WHERE id = ?", number)
            for stored in self._expanded(data, list[bytes]):
                found[:0] = stored
            if newest:
                found = _chosen(found, span, stream, None, newest)
        return [msgspec.json.decode(each) for each in _chosen(found, span, stream, None, newest)]

    def annotations(
        self, span: Span = ALWAYS, stream: str | None = None, node: str | None = None
    ) -> list[Annotation]:
        """Those that touch the span, withdrawn ones too."""
        return [
            each
            for each in read_annotations(self._state_dir)
            if each.overlaps(*span)
            and stream in (None, each.stream)
            and (node is None or each.node in (None, node))
        ]

    def settings(self) -> dict[int, Settings]:
        """By the keys in a block's MADE column."""
        stored = dict(self._db.execute("SELECT id, data FROM settings"))
        stored |= {entry.made: entry.settings for entry in self._entries() if entry.settings}
        return {
            key: each for key, data in stored.items() for each in self._expanded(data, Settings)
        }

    def input_parts(self, stream: str) -> list[InputPart]:
        """In the order of their arrival. What is still in the journal is in `recent_input`."""
        query = """SELECT inputs.id, inputs.first, inputs.last, spans.first, spans.last
            FROM inputs LEFT JOIN spans ON input = inputs.id AND stream = ? ORDER BY inputs.id"""
        return [
            InputPart(number, Span(*times[:2]), None if times[2] is None else Span(*times[2:]))
            for number, *times in self._db.execute(query, [stream])
        ]

    def input(self, part: InputPart) -> Input:
        """Empty if it is gone."""
        row = self._one("SELECT data FROM inputs WHERE id = ?", part.id)
        try:
            return unpack_input(row[0]) if row else Input()
        except Damaged:
            self.damaged += 1
            return Input()

    def recent_input(self) -> Input:
        return Input([each for entry in self._entries() for each in entry.arrivals])

    def holes(self, stream: str) -> list[Span]:
        """The spans for which the gateway may have had input that is not here."""
        rows = self._db.execute("SELECT first, last FROM holes WHERE stream = ?", [stream])
        holes = [Span(*row) for row in rows]
        if not holes and self._one("SELECT 1 FROM holes WHERE stream IS NULL"):
            return [ALWAYS]
        return holes

    def _begin(self) -> list[tuple[int, bytes]]:
        """Take a snapshot of the database, and the rows of the journal that follow it."""
        while True:
            _, mark = progress(self._db)
            rows = journal.read_rows(self._state_dir, mark, math.inf)
            self._db.execute("BEGIN")
            if progress(self._db)[1] == mark:
                return rows
            self._db.execute("ROLLBACK")

    def _entries(self) -> Iterator[Entry]:
        for _, data in self._rows:
            yield from self._expanded(data, Entry)

    @cached_property
    def _recent(self) -> _Recent:
        slots = Gathering({})
        for entry in self._entries():
            slots.add(entry)
        pieces = defaultdict(list)
        for (stream, node, _), piece in slots.pieces():
            pieces[stream, node].append(_Row(piece.first, piece.last, None, piece.data))
        return _Recent(pieces, list(slots.series()))

    def _overlapping(self, stream: str, node: str, span: Span) -> Iterator[list[_Row]]:
        """The pieces that touch a span, in groups whose times overlap no other group's."""
        query = """SELECT first, last, id FROM blocks WHERE stream = ? AND node = ?
            AND start BETWEEN ? AND ?"""
        rows = self._db.execute(query, [stream, node, span.start - DAY, span.end])
        pieces = [_Row(*row) for row in rows]
        pieces += self._recent.pieces.get((stream, node), [])
        group: list[_Row] = []
        for piece in sorted(pieces, key=lambda piece: piece.first):
            if not span.meets(Span(piece.first, piece.last)):
                continue
            if group and piece.first > max(each.last for each in group):
                yield group
                group = []
            group.append(piece)
        if group:
            yield group

    def _best(self, pieces: list[_Row]) -> Block | None:
        blocks = []
        for piece in pieces:
            if piece.id is None:
                blocks.append(read_piece(piece.data, loose=True))
                continue
            tally, data = self._one("SELECT tally, data FROM blocks WHERE id = ?", piece.id)
            try:
                blocks.append(read_piece(data, loose=tally is None))
            except Damaged:
                self.damaged += 1
                continue
            if tally is not None and len(pieces) == 1:
                return blocks[0]
        return Block.best_of(blocks) if blocks else None

    def _expanded(self, data: bytes, kind: type[T]) -> Iterator[T]:
        """The value, or nothing if it is damaged."""
        try:
            yield expand(data, kind)
        except Damaged:
            self.damaged += 1

    def _one(self, query: str, *values: object) -> Any:
        return self._db.execute(query, values).fetchone()

    def _unreadable(self, error: Exception) -> UserError:
        return UserError(f"cannot read the history in {self._state_dir}: {error}")


def _chosen(
    payloads: list[bytes], span: Span, stream: str | None, node: str | None, newest: int | None
) -> list[bytes]:
    headed = [(decode_heading(payload), payload) for payload in payloads]
    chosen = [
        (heading.time, payload)
        for heading, payload in headed
        if span.holds(heading.time.timestamp())
        and stream in (None, heading.stream)
        and (node is None or heading.node in (None, node))
    ]
    chosen.sort(key=lambda pair: pair[0])
    return [payload for _, payload in chosen[-(newest or 0) :]]
