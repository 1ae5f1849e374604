"""What every part of the configuration shares."""

from typing import Self

import msgspec

from sensorgate.contracts.units import Duration, decode_unit, encode_unit


class Invalid(ValueError):
    """Raised by a section's `__post_init__`, so that the error can point at the line of `key`."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A mapping in the file. Fields of type `Path` are taken relative to the file."""

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self, enc_hook=encode_unit)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return msgspec.json.decode(data, type=cls, dec_hook=decode_unit)


def check_between(key: str, value: Duration, low: str, high: str) -> None:
    if not Duration.parse(low) <= value <= Duration.parse(high):
        raise Invalid(key, f"must be between {low} and {high}")


def check_prefix(prefix: str) -> None:
    if (
        not all(prefix.split("/"))
        or not prefix.isprintable()
        or set(prefix) & set("+#")
        or prefix[0] == "$"
    ):
        raise Invalid("prefix", "must be a topic with no wildcard, no empty level and no leading $")
