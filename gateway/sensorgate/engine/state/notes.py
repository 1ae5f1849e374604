"""What messages say about the cells that are more than a plain reading."""

import zlib

import msgspec
from msgspec import Struct

from sensorgate.api import Value

RECENT = 32  # slots; older ones are seldom revised
Verdicts = tuple[tuple[str, int, str], ...]
"""Detector, status and reason."""


class Note(Struct, array_like=True, gc=False, omit_defaults=True, frozen=True):
    """Frozen, so that a cell changes only through the window, which then revises its message."""

    value: Value | None = None
    """The estimate."""
    method: str | None = None
    low: float | int | None = None
    high: float | int | None = None
    reason: str | None = None
    raw: Value | None = None
    verdicts: Verdicts = ()
    samples: bytes | None = None
    listed: bool = False
    """An earlier message remarked on the cell, so every later one must."""


NO_NOTE = Note()
NONE_PACKED = b"\x80"  # an empty map
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(dict[int, Note]).decode


def _squeeze(packed: bytes) -> bytes:
    # Notes resemble their neighbours, and a short memory makes the compressor quick to set up.
    return zlib.compress(packed, 1, wbits=10)


class Notes(dict[int, dict[int, Note]]):
    """`notes[slot]` holds a slot's notes by column, until the next `tidy`.

    Those of older slots are kept as bytes, which takes a seventh of the memory, and unpacked when
    they are asked for.
    """

    def __init__(self) -> None:
        self._packed: dict[int, bytes] = {}

    def __missing__(self, slot: int) -> dict[int, Note]:
        packed = self._packed.pop(slot, None)
        notes = self[slot] = _decode(zlib.decompress(packed)) if packed else {}
        return notes

    def pack(self, slot: int) -> bytes:
        packed = self._packed.get(slot)
        return zlib.decompress(packed) if packed else _encode(self.get(slot, {}))

    def restore(self, slot: int, packed: bytes) -> None:
        self.pop(slot, None)
        self._packed.pop(slot, None)
        if packed != NONE_PACKED:
            self._packed[slot] = _squeeze(packed)

    def tidy(self, oldest: int, newest: int) -> None:
        """Keep only these slots, and pack all but the recent ones."""
        first_recent = max(oldest, newest - RECENT + 1)
        for slot in [slot for slot in self if not first_recent <= slot <= newest]:
            if notes := self.pop(slot):
                self._packed[slot] = _squeeze(_encode(notes))
        self._packed = {
            slot: packed for slot, packed in self._packed.items() if oldest <= slot <= newest
        }

    def forget(self, columns: set[int]) -> None:
        for notes in self.values():
            for column in columns.intersection(notes):
                del notes[column]
        for slot, packed in self._packed.items():
            notes = _decode(zlib.decompress(packed))
            if not columns.isdisjoint(notes):
                kept = {column: notes[column] for column in notes.keys() - columns}
                self._packed[slot] = _squeeze(_encode(kept))
