"""Cuts a payload into its values and the text around them, and writes the values back.

Nothing here needs the payload to be JSON. A value counts as a number or a time only if writing it
back gives the same bytes.
"""

import re
from datetime import datetime, timedelta
from functools import lru_cache

from msgspec import Struct

INTEGER = "i"
DECIMAL = "d"
TIME = "t"
NAME = "n"
"""The last level of the topic, in quotes."""
TEXT = "s"

MAX_CUTS = 10_000
"""Values in one message. The rest stay in its shape."""
_MILLION = 1_000_000
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
# A revision's number stays in the shape, which mostly tells it anyway.
_VALUE = re.compile(
    rb'(?<=[:,\[])(?<!"revision":)'
    rb'("\d{4}-\d\d-\d\dT[\d:.]{8,15}Z"|-?\d[\d.eE+-]*|(?<="node":)"[^"]*")'
)
# Twelve digits and six decimals leave room for any difference in 64 bits.
_NUMBER = re.compile(rb"(?!-0(?:\.0)?\Z)(-?(?:0|[1-9]\d{0,11}))(?:\.(0|\d{0,5}[1-9]))?")


class Shape(Struct, array_like=True, frozen=True, gc=False):
    head: str
    """The topic, less its last level."""
    marks: str
    """What each value is."""
    pieces: tuple[bytes, ...]
    """The text before each value, and after the last."""


def cut(head: str, name: str, payload: bytes) -> tuple[Shape, list[int], list[bytes]]:
    """The shape, its numbers and times in millionths, and its other values."""
    parts = _VALUE.split(payload, MAX_CUTS)
    quoted_name = write_name(name)
    marks = ""
    numbers = []
    texts = []
    for value in parts[1::2]:
        mark, number = (NAME, 0) if value == quoted_name else _read(value)
        marks += mark
        if mark == TEXT:
            texts.append(value)
        elif mark != NAME:
            numbers.append(number)
    return Shape(head, marks, tuple(parts[::2])), numbers, texts


def write_name(name: str) -> bytes:
    return b'"%b"' % name.encode()


def write_number(mark: str, millionths: int) -> bytes:
    if mark == TIME:
        return _write_time(millionths)
    whole, fraction = divmod(abs(millionths), _MILLION)
    sign = b"-" if millionths < 0 else b""
    if mark == INTEGER:
        return b"%b%d" % (sign, whole)
    return b"%b%d.%b" % (sign, whole, (b"%06d" % fraction).rstrip(b"0") or b"0")


def _read(value: bytes) -> tuple[str, int]:
    if found := _NUMBER.fullmatch(value):
        whole, fraction = found.groups(b"")
        return DECIMAL if fraction else INTEGER, int(whole + fraction.ljust(6, b"0"))
    return _read_time(value) if value.endswith(b'Z"') else (TEXT, 0)


@lru_cache(maxsize=256)
def _read_time(value: bytes) -> tuple[str, int]:
    try:
        millionths = (datetime.fromisoformat(value[1:-2].decode()) - _EPOCH) // _MICROSECOND
    except (ValueError, TypeError):
        return TEXT, 0
    return (TIME, millionths) if _write_time(millionths) == value else (TEXT, 0)


@lru_cache(maxsize=256)
def _write_time(millionths: int) -> bytes:
    moment = _EPOCH + millionths * _MICROSECOND
    in_milliseconds = moment.microsecond and not moment.microsecond % 1000
    return b'"%bZ"' % moment.isoformat("T", "milliseconds" if in_milliseconds else "auto").encode()
