"""Parcels and batches as the store has them. Format 1 used zlib, and its rows stay as they are."""

import zlib
from typing import TypeVar

import msgspec

from sensorgate.history.packing import Damaged, expand

T = TypeVar("T")
_ZLIB = b"x"  # its first byte, which is never Zstandard's


def read_blob(data: bytes, kind: type[T]) -> T:
    """Raises Damaged. Both forms have a checksum."""
    if not (isinstance(data, bytes) and data.startswith(_ZLIB)):
        return expand(data, kind)
    try:
        return msgspec.msgpack.decode(zlib.decompress(data), type=kind)
    except (zlib.error, msgspec.DecodeError) as error:
        raise Damaged(str(error)) from None


def format_1_blob(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1)
