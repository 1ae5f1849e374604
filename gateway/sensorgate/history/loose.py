"""Sorts the journal's slots into loose pieces, one for each node and block, by their headings.

The journal is in order of time, and would take many megabytes if it were all unpacked. So every
few thousand slots, what has been sorted is compressed into a number of bins. A block's slots always
go to the same bin, and the bins are opened one at a time at the end.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct

from sensorgate.history.blocks import Loose, seconds
from sensorgate.history.journal import Entry
from sensorgate.history.packing import expand, squeeze
from sensorgate.history.spans import DAY

BlockKey = tuple[str, str, float]
"""A stream, a node, and the time at which the block starts."""

_SLOTS_IN_MEMORY = 1500  # about 500 KB
_BINS = 32  # so that one holds about as many of a large step's slots


class Piece(NamedTuple):
    first: float
    last: float
    data: bytes


class _Heading(Struct, gc=False):
    time: str
    stream: str
    node: str
    revision: int
    fields: dict[str, msgspec.Raw]


_decode_heading = msgspec.json.Decoder(_Heading).decode


class _Binned(Struct, array_like=True):
    made: int
    """The key of the settings."""
    lines: dict[int, bytes]
    """By the pile's number."""


class _Pile(Struct):
    """What is known of one block's slots."""

    number: int
    times: defaultdict[tuple[str, ...], list[float]]
    """By the fields that those slots have."""


class Gathering:
    def __init__(self, lengths: Mapping[str, float]) -> None:
        """`lengths` are those of each stream's blocks, where they are not a day."""
        self._lengths = lengths
        self._piles: dict[BlockKey, _Pile] = {}
        self._made = 0
        self._sorted: defaultdict[int, list[bytes]] = defaultdict(list)
        self._in_memory = 0
        self._bins: defaultdict[int, list[bytes]] = defaultdict(list)
        self.first_closed: dict[str, float] = {}
        """For each stream, the first slot that was not a revision."""

    def add(self, entry: Entry) -> None:
        if entry.slots and entry.made != self._made:
            self._fill_bins()
            self._made = entry.made
        stamp = None
        stream = None
        for payload in entry.slots:
            heading = _decode_heading(payload)
            if heading.time != stamp or heading.stream != stream:
                stamp = heading.time
                stream = heading.stream
                time = seconds(stamp)
                length = self._lengths.get(stream, DAY)
                start = time // length * length
            key = stream, heading.node, start
            if (pile := self._piles.get(key)) is None:
                pile = self._piles[key] = _Pile(len(self._piles), defaultdict(list))
            pile.times[tuple(heading.fields)].append(time)
            self._sorted[pile.number].append(payload)
            if not heading.revision and stream not in self.first_closed:
                self.first_closed[stream] = time
        self._in_memory += len(entry.slots)
        if self._in_memory >= _SLOTS_IN_MEMORY:
            self._fill_bins()

    def pieces(self) -> Iterator[tuple[BlockKey, Piece]]:
        """They can be taken only once."""
        self._fill_bins()
        keys = list(self._piles)
        while self._bins:
            _, contents = self._bins.popitem()
            found: defaultdict[int, Loose] = defaultdict(list)
            for data in contents:
                binned = expand(data, _Binned)
                for number, lines in binned.lines.items():
                    found[number].append((binned.made, lines))
            for number, loose in found.items():
                times = self._piles[keys[number]].times.values()
                piece = Piece(min(map(min, times)), max(map(max, times)), squeeze(loose))
                yield keys[number], piece

    def series(self) -> Iterator[tuple[str, str, str, float, float]]:
        """Each with the times of its first and last slots. One may come more than once."""
        for (stream, node, _), pile in self._piles.items():
            for fields, times in pile.times.items():
                span = min(times), max(times)
                yield from ((stream, node, field, *span) for field in fields)

    def _fill_bins(self) -> None:
        by_bin: defaultdict[int, list[int]] = defaultdict(list)
        for number in self._sorted:
            by_bin[number % _BINS].append(number)
        for place, numbers in by_bin.items():
            lines = {number: b"\n".join(self._sorted.pop(number)) for number in numbers}
            self._bins[place].append(squeeze(_Binned(self._made, lines)))
        self._in_memory = 0
