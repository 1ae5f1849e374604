"""What every part of the configuration shares."""

from pathlib import Path
from typing import Any, Self

import msgspec

from sensorgate.contracts.units import decode_unit, encode_unit


class Invalid(ValueError):
    """Raised by a section's `__post_init__`, so that the error can point at the line of `key`."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A mapping in the file. Fields of type `Path` are taken relative to the file."""

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self, enc_hook=_encode)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return msgspec.json.decode(data, type=cls, dec_hook=_decode)


def _encode(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else encode_unit(value)


def _decode(kind: type, value: Any) -> Any:
    return Path(value) if kind is Path else decode_unit(kind, value)
