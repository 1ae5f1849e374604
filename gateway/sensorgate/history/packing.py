"""How everything in the history is stored: as MessagePack, compressed, with a checksum."""

from typing import TypeVar

import msgspec
import zstandard

T = TypeVar("T")


class Damaged(Exception):
    """Stored bytes are not those that were written."""


def squeeze(value: object, level: int = 1) -> bytes:
    compressor = zstandard.ZstdCompressor(level, write_checksum=True)
    return compressor.compress(msgspec.msgpack.encode(value))


def expand(data: bytes, kind: type[T]) -> T:
    """Raises Damaged."""
    try:
        # As a stream, so that a damaged length in the header cannot ask for all memory.
        plain = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        return msgspec.msgpack.decode(plain, type=kind)
    except (zstandard.ZstdError, msgspec.DecodeError, TypeError) as error:
        raise Damaged(str(error)) from None
