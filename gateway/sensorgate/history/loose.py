"""Sorts the journal's slots into loose pieces, one for each node and block, by their headings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sensorgate.history.blocks import Loose
from sensorgate.history.journal import Entry, decode_heading
from sensorgate.history.packing import squeeze
from sensorgate.history.spans import DAY

BlockKey = tuple[str, str, float]
"""A stream, a node, and the time at which the block starts."""


class Piece(NamedTuple):
    first: float
    last: float
    data: bytes


class Gathering:
    def __init__(self, lengths: Mapping[str, float]) -> None:
        """`lengths` are those of each stream's blocks, where they are not a day."""
        self._lengths = lengths
        self._loose: defaultdict[BlockKey, Loose] = defaultdict(list)
        self._times: defaultdict[BlockKey, list[float]] = defaultdict(list)
        self._by_fields: defaultdict[tuple[str, ...], list[float]] = defaultdict(list)
        self.count = 0
        self.first_closed: dict[str, float] = {}
        """For each stream, the first slot that was not a revision."""

    def add(self, entry: Entry) -> None:
        self.count += len(entry.slots)
        for payload in entry.slots:
            heading = decode_heading(payload)
            stream = heading.stream
            node = heading.node or ""
            time = heading.time.timestamp()
            length = self._lengths.get(stream, DAY)
            key = stream, node, time // length * length
            self._loose[key].append((entry.made, payload))
            self._times[key].append(time)
            self._by_fields[stream, node, *heading.fields].append(time)
            if stream not in self.first_closed and not heading.revision:
                self.first_closed[stream] = time

    def pieces(self) -> Iterator[tuple[BlockKey, Piece]]:
        for key, times in self._times.items():
            yield key, Piece(min(times), max(times), squeeze(self._loose[key]))

    def series(self) -> Iterator[tuple[str, str, str, float, float]]:
        """Each with the times of its first and last slots. One may come more than once."""
        for (stream, node, *fields), times in self._by_fields.items():
            span = min(times), max(times)
            yield from ((stream, node, field, *span) for field in fields)
