"""A pack's outside: its header, checksum and compression."""

import lzma
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from sensorgate.contracts.packs.shapes import Shape

VERSION = 1
MAX_MESSAGES = 65_536
MAX_COLUMNS = 256
_MAGIC = b"SG"
_HEADER = struct.Struct(">2sBI")
_RAW_DEFLATE = -15
# Part of the format: with any other text here, a reader would make nonsense of a pack.
_COMMON_TEXT = (
    b'rejected/"topic":"payload":"reason":"aggregate/"name":"summary","start":"end":'
    b'{"count":,"mean":,"min":,"max":,"deviation":,"estimated":,"statuses":{"measured":'
    b'"samples":["suspect""replaced","raw":"missing""held""inferred""arrival"},'
    b'"battery":"voltage":"power":"energy":"pressure":"humidity":"temperature":'
    b'revised/,"revision":1,"observed":null,"fields":{"},"quality":{"'
    b'":{"status":"imputed","method":"auto","low":,"high":}}}'
    b'clean/{"time":,"stream":"","node":,"epoch":"","revision":0,"observed":{"time":'
    b',"clock":"device"},"fields":{"},"quality":{}}'
)
# On so few numbers, LZMA's adaptive coder does a tenth better than Huffman codes.
_FILTERS = [{"id": lzma.FILTER_LZMA2, "dict_size": 2**18, "lc": 1, "lp": 0, "pb": 0}]
_FOR_EACH_MESSAGE = Meta(max_length=MAX_MESSAGES)
_LONGEST_NUMBER = 70  # bits


class BadPack(ValueError):
    """The pack cannot be opened."""


class BeyondUs(BadPack):
    """It may be sound, but is too large or of a later format."""


class Words(Struct, array_like=True, gc=False):
    shapes: Annotated[list[Shape], _FOR_EACH_MESSAGE]
    names: Annotated[list[str], _FOR_EACH_MESSAGE]
    """The last levels of the topics."""
    texts: list[bytes]
    """Values that are stored as they are written."""


class Numbers(Struct, array_like=True, gc=False):
    """Each is a run of numbers, as `write_run` gives it."""

    shapes: bytes
    """For each message, the position of its shape."""
    name_steps: bytes
    """For each message, the position of its name less that of the message before."""
    units: bytes
    """For each group of differences, what they have all been divided by."""
    columns: Annotated[list[bytes], Meta(max_length=MAX_COLUMNS)]


def wrap(words: Words, numbers: Numbers) -> bytes:
    deflate = zlib.compressobj(9, wbits=_RAW_DEFLATE, zdict=_COMMON_TEXT)
    body = deflate.compress(msgspec.msgpack.encode(words)) + deflate.flush()
    body += lzma.compress(msgspec.msgpack.encode(numbers), lzma.FORMAT_RAW, filters=_FILTERS)
    return _HEADER.pack(_MAGIC, VERSION, zlib.crc32(body)) + body


def unwrap(data: bytes, limit: int) -> tuple[Words, Numbers]:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise BadPack("it is not a pack")
    _, version, checksum = _HEADER.unpack_from(data)
    if version != VERSION:
        raise BeyondUs(f"the pack has format {version}, and this version reads {VERSION}")
    body = data[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise BadPack("the pack is damaged: its checksum is wrong")
    try:
        inflate = zlib.decompressobj(_RAW_DEFLATE, zdict=_COMMON_TEXT)
        words = inflate.decompress(body, limit + 1)
        check_size(len(words), limit)
        expand = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=_FILTERS)
        numbers = expand.decompress(inflate.unused_data, limit + 1)
        check_size(len(numbers), limit)
        return (
            msgspec.msgpack.decode(words, type=Words),
            msgspec.msgpack.decode(numbers, type=Numbers),
        )
    except (zlib.error, lzma.LZMAError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadPack(f"the pack is damaged: {error}") from None


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise BeyondUs(f"the pack holds more than {limit} bytes; see collect.max_unpacked")


def write_run(numbers: Iterable[int]) -> bytes:
    """Zigzag varints, as in Protocol Buffers: small numbers of either sign take one byte."""
    run = bytearray()
    for number in numbers:
        rest = 2 * number if number >= 0 else -2 * number - 1
        while rest > 0x7F:
            run.append(rest & 0x7F | 0x80)
            rest >>= 7
        run.append(rest)
    return bytes(run)


def read_run(run: bytes) -> Iterator[int]:
    number = 0
    shift = 0
    for byte in run:
        number |= (byte & 0x7F) << shift
        shift += 7
        if shift > _LONGEST_NUMBER:
            raise BadPack("the pack is damaged: a number is too long")
        if byte < 0x80:
            yield -(number + 1) // 2 if number & 1 else number // 2
            number = 0
            shift = 0
