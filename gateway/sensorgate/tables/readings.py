"""Rows of readings, sorted on disk, so that neither their order nor their number matters."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter

import msgspec

from sensorgate.api import Value
from sensorgate.contracts.files import quoted
from sensorgate.tables.cells import BLANKS, is_padded
from sensorgate.tables.period import SAMPLE, Rhythm, find_rhythm

Fields = dict[str, Value]
Row = tuple[float, str, Fields]
"""Time, node, and the fields that have a reading."""
NumberedRow = tuple[float, str, str, int, Fields, str]
"""Time, node, the field's name in long form, line, fields, and labels joined by `SEPARATOR`."""
Progress = Callable[[str, float, float], None]
"""Told now and then what is being done, how much of it is done, and of how much."""

SEPARATOR = "\x1f"
_STRETCH = 2000
"""Rows."""
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


class Labelled(msgspec.Struct, gc=False):
    time: float
    node: str
    fields: Fields
    labels: list[str]
    """The cells that may be tags."""


Stretch = list[Labelled]


def quiet(task: str, done: float, total: float) -> None:
    """The `Progress` that shows nothing."""


class Readings:
    def __init__(self, database: sqlite3.Connection, rows: Iterable[NumberedRow]) -> None:
        self._database = database
        database.execute("DROP TABLE IF EXISTS rows")
        database.execute("CREATE TABLE rows (time REAL, node, field, line, fields, labels)")
        database.executemany(
            "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)",
            (
                (time, node, field, line, _encode(fields).decode(), labels)
                for time, node, field, line, fields, labels in rows
            ),
        )
        count, first, last = database.execute(
            "SELECT count(*), min(time), max(time) FROM rows"
        ).fetchone()
        self.count: int = count
        self.first: float = first or 0.0
        self.last: float = last or 0.0
        self.notes: list[str] = []
        """How the file was understood."""
        self.warnings: list[str] = []
        """What was left out."""
        self.units: dict[tuple[str | None, str], str] = {}
        """By node and field; the node None stands for all."""
        self.one_field_a_row = False
        self._numeric: set[tuple[str, str]] = set()

    def rows(self, start: float = -math.inf, end: float = math.inf) -> Iterator[Row]:
        """Those with `start <= time < end`, by time and node."""
        found = self._database.execute(
            "SELECT time, node, fields FROM rows WHERE time >= ? AND time < ? "
            "ORDER BY time, node, rowid",
            (start, end),
        )
        rows: Iterator[Row] = ((time, node, _decode(fields)) for time, node, fields in found)
        if self._numeric:
            rows = filter(lambda row: row[2], map(self._without_stray_text, rows))
        return _joined(rows) if self.one_field_a_row else rows

    def rhythm(self) -> Rhythm | None:
        """The period at which the nodes report; None if no series has two readings."""
        query = "SELECT time, node, field FROM rows ORDER BY time, node"
        return find_rhythm(islice(self._database.execute(query), SAMPLE))

    def series(self) -> Iterator[Iterator[Stretch]]:
        """Each series that has labels, in time order and in stretches that overlap by a row."""
        found = self._database.execute(
            "SELECT node, field, time, fields, labels FROM rows WHERE labels != '' "
            "ORDER BY node, field, time, rowid"
        )
        for _, rows in groupby(found, itemgetter(0, 1)):
            yield _stretches(
                Labelled(time, node, _decode(fields), labels.split(SEPARATOR))
                for node, _, time, fields, labels in rows
            )

    def nodes(self) -> list[str]:
        return sorted(node for (node,) in self._database.execute("SELECT DISTINCT node FROM rows"))

    def counts(self, step: float) -> list[tuple[int, int]]:
        """For each `step` seconds since `first` that has rows: its number, and how many."""
        query = (
            "SELECT CAST((time - ?) / ? AS INTEGER) AS step, count(*) FROM rows "
            "GROUP BY step ORDER BY step"
        )
        return self._database.execute(query, (self.first, step)).fetchall()

    def find_stray_text(self) -> None:
        """Text in a series of numbers is no reading, and must not turn the series into a state."""
        kinds: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        first_words: dict[tuple[str, str], tuple[int, str]] = {}
        for node, line, fields in self._database.execute("SELECT node, line, fields FROM rows"):
            for name, value in _decode(fields).items():
                kinds[node, name][kind := _kind(value)] += 1
                if kind == "word":
                    first_words.setdefault((node, name), (line, value))
        self._numeric = {
            series
            for series, count in kinds.items()
            if count["number"] >= max(count["word"], 1) or count.keys() == {"blank"}
        }
        if strays := self._numeric & first_words.keys():
            line, text = min(first_words[series] for series in strays)
            count = sum(kinds[series]["word"] for series in strays)
            first = f"first {quoted(text)} on line {line}"
            self.warnings.append(f"cells of text among numbers, left out: {count:,}, {first}")

    def _without_stray_text(self, row: Row) -> Row:
        _, node, fields = row
        for name, value in list(fields.items()):
            if type(value) is str and (node, name) in self._numeric:
                if is_padded(value):
                    fields[name] = int(value)
                else:
                    del fields[name]
        return row


def _kind(value: Value) -> str:
    if not isinstance(value, str):
        return "number"
    return "padded" if is_padded(value) else "blank" if value.lower() in BLANKS else "word"


def _stretches(rows: Iterator[Labelled]) -> Iterator[Stretch]:
    stretch: Stretch = []
    while more := list(islice(rows, _STRETCH)):
        stretch = stretch[-1:] + more
        yield stretch


def _joined(rows: Iterator[Row]) -> Iterator[Row]:
    """One row for the fields that a node reported together."""
    if (held := next(rows, None)) is None:
        return
    for row in rows:
        if row[:2] == held[:2] and held[2].keys().isdisjoint(row[2]):
            held[2].update(row[2])
        else:
            yield held
            held = row
    yield held
