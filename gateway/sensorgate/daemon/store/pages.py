"""Reads rows out of a SQLite file that SQLite itself refuses.

SQLite finds rows by walking a tree down from the schema, so one bad page hides all below it, and
a short file is refused whole. Here every page that looks like a table's leaf is read on its own.
The layout is that of https://www.sqlite.org/fileformat2.html.
"""

import contextlib
import os
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

Value = bytes | str | int | float | None
Row = tuple[int, list[Value]]
"""A rowid, and the values as stored: a column that is the rowid holds None."""

_MAGIC = b"SQLite format 3\0"
_FREELIST_AT = 32  # offsets in the file's header
_USER_VERSION_AT = 60
_TABLE_LEAF = 13
_LEAF_HEADER = 8
_LOG_HEADER = 32
_FRAME_HEADER = struct.Struct(">II8s8x")  # page, size of the file if it commits, salt
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}  # by serial type
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FLOAT = 7
_FIRST_BLOB = 12


class Pages:
    """A file with its write-ahead log laid over it. What cannot be read comes as zeros."""

    def __init__(self, path: Path, log: Path, page_size: int) -> None:
        self._size = page_size
        self._logged = _committed_pages(log, page_size)
        self._descriptor = os.open(path, os.O_RDONLY)
        self._count = -(-os.fstat(self._descriptor).st_size // page_size)

    def close(self) -> None:
        os.close(self._descriptor)

    def user_version(self) -> int | None:
        header = self._page(1)
        return _word(header, _USER_VERSION_AT) if header.startswith(_MAGIC) else None

    def rows(self) -> Iterator[Row]:
        """Of all tables with rowids, in no order."""
        numbers = {*range(2, self._count + 1), *self._logged} - self._free()
        for number in sorted(numbers):
            page = self._page(number)
            if page[0] != _TABLE_LEAF:
                continue
            cells = min(int.from_bytes(page[3:5]), self._size // 2)
            for at in range(_LEAF_HEADER, _LEAF_HEADER + 2 * cells, 2):
                with contextlib.suppress(IndexError, ValueError, struct.error):
                    yield self._cell(page, int.from_bytes(page[at : at + 2]))

    def _page(self, number: int) -> bytes:
        page = self._logged.get(number, b"")
        if not page:
            with contextlib.suppress(OSError):
                page = os.pread(self._descriptor, self._size, (number - 1) * self._size)
        return page.ljust(self._size, b"\0")

    def _free(self) -> set[int]:
        """Pages that are out of use, and may still hold rows that were deleted."""
        free: set[int] = set()
        header = self._page(1)
        trunk = _word(header, _FREELIST_AT) if header.startswith(_MAGIC) else 0
        while trunk and trunk not in free:
            page = self._page(trunk)
            leaves = _word(page, 4)
            if 8 + 4 * leaves > self._size:
                break
            free.add(trunk)
            free.update(struct.unpack_from(f">{leaves}I", page, 8))
            trunk = _word(page, 0)
        return free

    def _cell(self, page: bytes, at: int) -> Row:
        length, at = _varint(page, at)
        rowid, at = _varint(page, at)
        if length > (self._count + len(self._logged)) * self._size or rowid >= 2**63:
            raise ValueError("no such row was written")
        local = self._local_length(length)
        payload = bytearray(page[at : at + local])
        overflow = _word(page, at + local) if local < length else 0
        while overflow and len(payload) < length:
            more = self._page(overflow)
            payload += more[4:]
            overflow = _word(more, 0)
        # A row whose end is lost is kept, so that its checksum fails and the loss is counted.
        return rowid, _values(bytes(payload[:length].ljust(length, b"\0")))

    def _local_length(self, length: int) -> int:
        """How much of a row is on its leaf, by the file format's own formula."""
        most = self._size - 35
        if length <= most:
            return length
        least = (self._size - 12) * 32 // 255 - 23
        local = least + (length - least) % (self._size - 4)
        return local if local <= most else least


def _committed_pages(log: Path, page_size: int) -> dict[int, bytes]:
    """The log's pages. Its checksums are ignored, so that damage does not hide all after it."""
    try:
        data = log.read_bytes()
    except OSError:
        return {}
    step = _FRAME_HEADER.size + page_size
    starts = range(_LOG_HEADER, len(data) - step + 1, step)
    headers = [_FRAME_HEADER.unpack_from(data, start) for start in starts]
    # Frames with another salt are left from before the log was last started again.
    salts = Counter([data[16:24], *(salt for _, _, salt in headers[:2])])
    ((current_salt, _),) = salts.most_common(1)
    committed: dict[int, bytes] = {}
    pending: dict[int, bytes] = {}
    for start, (number, commits, salt) in zip(starts, headers, strict=True):
        if salt == current_salt and number:
            pending[number] = data[start + _FRAME_HEADER.size : start + step]
            if commits:
                committed |= pending
                pending.clear()
    return committed


def _values(payload: bytes) -> list[Value]:
    header_end, at = _varint(payload, 0)
    start = header_end
    values: list[Value] = []
    while at < header_end:
        kind, at = _varint(payload, at)
        value, size = _value(kind, payload, start)
        values.append(value)
        start += size
    if start != len(payload):
        raise ValueError("the row's lengths do not add up")
    return values


def _value(kind: int, payload: bytes, at: int) -> tuple[Value, int]:
    """A value of this serial type, and its size."""
    if kind in _CONSTANTS:
        return _CONSTANTS[kind], 0
    if size := _INTEGER_SIZES.get(kind):
        return int.from_bytes(payload[at : at + size], signed=True), size
    if kind == _FLOAT:
        return struct.unpack_from(">d", payload, at)[0], 8
    if kind < _FIRST_BLOB:
        raise ValueError("a reserved type")
    size, is_text = divmod(kind - _FIRST_BLOB, 2)
    data = payload[at : at + size]
    return data.decode() if is_text else data, size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number of up to nine bytes, and where it ends."""
    number = 0
    for end in range(at + 1, at + 9):
        byte = data[end - 1]
        number = number << 7 | byte & 127
        if byte < 128:
            return number, end
    return number << 8 | data[at + 8], at + 9


def _word(data: bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 4])
