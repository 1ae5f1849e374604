"""How everything in the history is stored: as MessagePack, compressed, with a checksum."""

import functools
from typing import TypeVar

import msgspec
import zstandard

T = TypeVar("T")
_WINDOW_BITS = 17  # like follows like in our data, so looking further back would only take memory
_TABLE_BITS = 14


class Damaged(Exception):
    """Stored bytes are not those that were written."""


def squeeze(value: object, level: int = 1) -> bytes:
    compressor = zstandard.ZstdCompressor(compression_params=_parameters(level))
    # The result has the room of the worst case until it is copied.
    return bytes(memoryview(compressor.compress(msgspec.msgpack.encode(value))))


@functools.cache
def _parameters(level: int) -> zstandard.ZstdCompressionParameters:
    return zstandard.ZstdCompressionParameters.from_level(
        level,
        window_log=_WINDOW_BITS,
        hash_log=_TABLE_BITS,
        chain_log=_TABLE_BITS,
        write_checksum=True,
    )


def expand(data: bytes, kind: type[T]) -> T:
    """Raises Damaged."""
    try:
        # As a stream, so that a damaged length in the header cannot ask for all memory.
        plain = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        return msgspec.msgpack.decode(plain, type=kind)
    except (zstandard.ZstdError, msgspec.DecodeError, TypeError) as error:
        raise Damaged(str(error)) from None
