"""A pack's outside: its header, checksum and compression."""

import lzma
import struct
import zlib
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from sensorgate.contracts.packs.shapes import Shape

VERSION = 1
MAX_MESSAGES = 65_536
MAX_COLUMNS = 256
_MAGIC = b"SG"
_HEADER = struct.Struct(">2sBI")
# On tables this small, LZMA's adaptive coder gives a tenth less than Zstandard at its best.
_FILTERS = [{"id": lzma.FILTER_LZMA2, "dict_size": 2**18, "lc": 0, "lp": 0, "pb": 0}]
_FOR_EACH_MESSAGE = Meta(max_length=MAX_MESSAGES)


class BadPack(ValueError):
    """The pack cannot be opened."""


class BeyondUs(BadPack):
    """It may be sound, but is too large or of a later format."""


class Table(Struct, array_like=True, gc=False):
    shapes: Annotated[list[Shape], _FOR_EACH_MESSAGE]
    names: Annotated[list[str], _FOR_EACH_MESSAGE]
    """The last levels of the topics."""
    shape_numbers: Annotated[list[int], _FOR_EACH_MESSAGE]
    name_steps: Annotated[list[int], _FOR_EACH_MESSAGE]
    """For each message, the number of its name less that of the message before."""
    texts: list[bytes]
    """Values that are stored as they are written."""
    units: list[int]
    """For each group of differences, what they have all been divided by."""
    columns: Annotated[list[list[int]], Meta(max_length=MAX_COLUMNS)]


_decode = msgspec.msgpack.Decoder(Table).decode


def wrap(table: Table) -> bytes:
    body = lzma.compress(msgspec.msgpack.encode(table), lzma.FORMAT_RAW, filters=_FILTERS)
    return _HEADER.pack(_MAGIC, VERSION, zlib.crc32(body)) + body


def unwrap(data: bytes, limit: int) -> Table:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise BadPack("it is not a pack")
    _, version, checksum = _HEADER.unpack_from(data)
    if version != VERSION:
        raise BeyondUs(f"the pack has format {version}, and this version reads {VERSION}")
    body = data[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise BadPack("the pack is damaged: its checksum is wrong")
    try:
        table = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=_FILTERS).decompress(body, limit + 1)
        check_size(len(table), limit)
        return _decode(table)
    except (lzma.LZMAError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadPack(f"the pack is damaged: {error}") from None


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise BeyondUs(f"the pack holds more than {limit} bytes; see collect.max_unpacked")
