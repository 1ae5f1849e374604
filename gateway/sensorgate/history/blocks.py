"""Blocks: one node's slots over at most a day, as a column for each part of its messages.

A column's key is a path such as ("value", "humidity") or ("quality", "humidity", "low"), and it
holds None where a message has no such part. Columns are packed apart, so that reading one series
unpacks no other. Slots reach a block as `Loose` pieces: whole messages, which cost little to store.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import chain, compress, count
from typing import Any, Self

import msgspec
from msgspec import Struct

from sensorgate.contracts import epochs
from sensorgate.contracts.times import format_time
from sensorgate.history import columns
from sensorgate.history.packing import expand, squeeze
from sensorgate.history.spans import HOUR

MICROS = 1_000_000
FLAGS = ("suspect", "replaced")
"""The statuses of readings that were doubted."""

Key = tuple[str, ...]
Loose = list[tuple[int, bytes]]
"""Runs of clean and revised messages, a line each, after the key of the settings that made them."""
Tally = dict[int, tuple[int, int]]
"""By hours since 1970: how many slots were complete, and how many had a flag."""

EPOCH: Key = ("epoch",)
REVISION: Key = ("revision",)
MADE: Key = ("made",)
OBSERVED: Key = ("observed", "time")
"""In microseconds after the slot's time."""


class Slot(Struct, gc=False):
    """A clean or revised message."""

    time: str
    stream: str
    node: str
    epoch: str
    revision: int
    observed: dict[str, Any] | None
    fields: dict[str, Any]
    quality: dict[str, dict[str, Any]] = {}

    def status(self, field: str) -> str:
        return str(self.quality.get(field, {}).get("status", "measured"))


decode_slot = msgspec.json.Decoder(Slot).decode
_decode_lines = msgspec.json.Decoder(Slot).decode_lines


def seconds(time: str) -> float:
    """Of a time that the gateway wrote."""
    return datetime.fromisoformat(time).timestamp()


def _micros(times: Iterable[str]) -> list[int]:
    return [round(datetime.fromisoformat(time).timestamp() * MICROS) for time in times]


class Block:
    """`times` are in microseconds. Columns are worked out each time that they are asked for."""

    def __init__(self, times: list[int], sources: dict[Key, Callable[[], list[Any]]]) -> None:
        self.times = times
        self._sources = sources

    @classmethod
    def from_loose(cls, loose: Loose) -> Self:
        """In the order of the messages, with all their versions; `best_of` sorts that out."""
        slots: list[Slot] = []
        made: list[int] = []
        for key, lines in loose:
            run = _decode_lines(lines)
            slots += run
            made += [key] * len(run)
        times = _micros([slot.time for slot in slots])
        found: dict[Key, list[Any]] = {
            EPOCH: [sys.intern(slot.epoch) for slot in slots],
            REVISION: [slot.revision for slot in slots],
            MADE: made,
        }
        found |= _split(("observed",), [slot.observed or {} for slot in slots])
        found |= _split(("value",), [slot.fields for slot in slots])
        found |= _remarks(slots)
        if stamps := found.get(OBSERVED):
            observed = iter(_micros(filter(None, stamps)))
            pairs = zip(stamps, times, strict=True)
            found[OBSERVED] = [stamp and next(observed) - time for stamp, time in pairs]
        return cls(times, {key: values.copy for key, values in found.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises Damaged."""
        times, packed = expand(data, tuple[bytes, list[tuple[Key, bytes]]])
        sources = {key: partial(columns.unpack, column) for key, column in packed}
        return cls(columns.unpack(times), dict(sources))

    def to_bytes(self) -> bytes:
        packed = [(key, columns.pack(source())) for key, source in self._sources.items()]
        return squeeze((columns.pack(self.times), packed))

    @classmethod
    def best_of(cls, blocks: Sequence["Block"]) -> Self:
        """For each time, the highest revision of the latest epoch."""
        times = list(chain.from_iterable(block.times for block in blocks))
        names = _joined(blocks, EPOCH)
        ranks = {name: rank for rank, name in enumerate(sorted(set(names), key=epochs.order))}
        orders = map(ranks.__getitem__, names)
        versions = zip(times, orders, _joined(blocks, REVISION), range(len(times)), strict=True)
        best = {time: index for time, _, _, index in sorted(versions)}

        def picked(key: Key) -> list[Any]:
            column = _joined(blocks, key)
            return [column[index] for index in best.values()]

        keys = dict.fromkeys(chain.from_iterable(block._sources for block in blocks))
        return cls(list(best), {key: partial(picked, key) for key in keys})

    @property
    def fields(self) -> list[str]:
        return [key[1] for key in self._sources if key[0] == "value"]

    def column(self, key: Key) -> list[Any]:
        source = self._sources.get(key)
        return source() if source else [None] * len(self.times)

    def part(self, first: int, stop: int) -> "Block":
        def cut(key: Key) -> list[Any]:
            return self.column(key)[first:stop]

        return Block(self.times[first:stop], {key: partial(cut, key) for key in self._sources})

    def slots(self, stream: str, node: str) -> Iterator[Slot]:
        """The messages again."""
        versions = zip(self.times, self.column(EPOCH), self.column(REVISION), strict=True)
        slots = [
            Slot(format_time(time / MICROS), stream, node, epoch, revision, None, {}, {})
            for time, epoch, revision in versions
        ]
        for key in self._sources:
            if key[0] == "quality":
                for slot, part in _present(slots, self.column(key)):
                    slot.quality.setdefault(key[1], {})[key[2]] = part
            elif key[0] == "observed":
                for slot, part in _present(slots, self._observed(key)):
                    slot.observed = (slot.observed or {}) | {key[1]: part}
        for field in self.fields:
            for slot, value in zip(slots, self.column(("value", field)), strict=True):
                if value is not None or field in slot.quality:
                    slot.fields[field] = value
        return iter(slots)

    def complete(self) -> list[bool]:
        """For each slot, whether it has a reading, or needed none because its values are held."""
        parts = self.column(OBSERVED), self._having("held"), self._having("imputed", "missing")
        return [
            observed is not None or (held and not lacking)
            for observed, held, lacking in zip(*parts, strict=True)
        ]

    def tally(self) -> Tally:
        hours = [time // (HOUR * MICROS) for time in self.times]
        wholes = Counter(compress(hours, self.complete()))
        flags = Counter(compress(hours, self._having(*FLAGS)))
        return {hour: (wholes[hour], flags[hour]) for hour in dict.fromkeys(hours)}

    def _having(self, *statuses: str) -> list[bool]:
        found = [False] * len(self.times)
        for field in self.fields:
            column = self.column(("quality", field, "status"))
            for index in compress(count(), column):
                if column[index] in statuses:
                    found[index] = True
        return found

    def _observed(self, key: Key) -> list[Any]:
        if key != OBSERVED:
            return self.column(key)
        return [
            None if after is None else format_time((time + after) / MICROS)
            for time, after in zip(self.times, self.column(key), strict=True)
        ]


def read_piece(data: bytes, loose: bool) -> Block:
    """Raises Damaged."""
    return Block.from_loose(expand(data, Loose)) if loose else Block.from_bytes(data)


def _split(path: Key, parts: list[dict[str, Any]]) -> dict[Key, list[Any]]:
    names = dict.fromkeys(chain.from_iterable(parts))
    return {(*path, name): [part.get(name) for part in parts] for name in names}


def _remarks(slots: list[Slot]) -> dict[Key, list[Any]]:
    """The columns of `quality`, which most slots leave empty."""
    found: defaultdict[Key, list[Any]] = defaultdict(lambda: [None] * len(slots))
    for index, slot in enumerate(slots):
        if slot.quality:
            for field, remarks in slot.quality.items():
                for name, value in remarks.items():
                    found["quality", field, name][index] = value
    return found


def _joined(blocks: Iterable[Block], key: Key) -> list[Any]:
    joined: list[Any] = []
    for block in blocks:
        joined += block.column(key)
    return joined


def _present(slots: list[Slot], parts: list[Any]) -> Iterator[tuple[Slot, Any]]:
    return ((slot, part) for slot, part in zip(slots, parts, strict=True) if part is not None)
