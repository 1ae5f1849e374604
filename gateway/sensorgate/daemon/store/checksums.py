"""Checksums on stored values. SQLite has none, and would return a flipped bit as data."""

from zlib import crc32

_SIZE = 4


class Damaged(ValueError):
    """A stored value is not what was written."""


def seal(key: str, value: bytes) -> bytes:
    """The value as it is stored. The key is covered too, so no value can pass for another."""
    return value + _checksum(key, value)


def unseal(key: str, stored: object) -> bytes:
    """Raises Damaged. Damage can also change the type of what SQLite returns."""
    if not isinstance(stored, bytes) or stored[-_SIZE:] != _checksum(key, stored[:-_SIZE]):
        raise Damaged(f"the checksum of {key!r} is wrong")
    return stored[:-_SIZE]


def _checksum(key: str, value: bytes) -> bytes:
    return crc32(value, crc32(key.encode(errors="replace"))).to_bytes(_SIZE)
