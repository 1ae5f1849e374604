"""Packs a list of JSON values into few bytes, and gives back exactly what was put in.

A sensor's numbers have a fixed count of decimals and move little, so they are stored as the steps
between whole numbers: 21.53, 21.55 and 21.54 become 2153, +2 and -1. The steps' low bytes are laid
out together, then their high bytes, which are mostly zero. Anything else is kept as it is. One byte
for each value says which way it went, and Zstandard squeezes the lot.
"""

import math
import struct
from itertools import accumulate, compress, count, islice, repeat
from operator import is_not, sub
from typing import Any

import msgspec
import zstandard

_NULL, _DECIMAL, _WHOLE, _OTHER = range(4)
_MOST_DECIMALS = 9
_LARGEST = 2**53
"""Up to here every whole number is exact as a float, and the steps fit in eight bytes."""
_SAMPLE = 32
"""How many values decide the decimals."""
_WIDTH = struct.calcsize("<Q")
_LEVEL = 3  # higher levels gain under 2% on such bytes


class _Packed(msgspec.Struct, array_like=True, gc=False):
    ways: bytes
    decimals: int
    origin: int
    unit: int
    """Every step is a multiple of this, as when a probe counts in sixteenths of a degree."""
    planes: list[bytes]
    others: list[Any]


_decode = msgspec.msgpack.Decoder(_Packed).decode


def pack(values: list[Any]) -> bytes:
    kinds = set(map(type, values))
    if kinds.isdisjoint((int, float)):
        packed = _Packed(bytes([_OTHER]) * len(values), 0, 0, 1, [], values)
    elif type(None) in kinds:
        places = list(compress(count(), map(is_not, values, repeat(None))))
        packed = _with_numbers([values[place] for place in places], kinds - {type(None)})
        ways = bytearray([_NULL]) * len(values)
        for place, way in zip(places, packed.ways, strict=True):
            ways[place] = way
        packed.ways = bytes(ways)
    else:
        packed = _with_numbers(values, kinds)
    return zstandard.compress(msgspec.msgpack.encode(packed), _LEVEL)


def _with_numbers(values: list[Any], kinds: set[type]) -> _Packed:
    """There is no None among them."""
    decimals = _usual_decimals(values) if float in kinds else 0
    scale = 10**decimals
    others: list[Any] = []
    if len(kinds) == 1 and (numbers := _all_scaled(values, scale)):
        ways = bytes([_DECIMAL if float in kinds else _WHOLE]) * len(values)
    else:
        ways, numbers, others = _sorted_out(values, scale)
    steps = list(map(sub, islice(numbers, 1, None), numbers))
    unit = math.gcd(*steps) or 1
    origin = numbers[0] if numbers else 0
    return _Packed(ways, decimals, origin, unit, _planes(steps, unit), others)


def _all_scaled(values: list[Any], scale: int) -> list[int]:
    """The usual case, in which numbers of one type all fit. Otherwise it is empty."""
    if not max(map(abs, values)) < _LARGEST // scale:
        return []
    if type(values[0]) is int:
        return values
    numbers = [round(value * scale) for value in values]
    exact = [number / scale for number in numbers] == values
    minus_zero = 0 in numbers and any(math.copysign(1, each) < 0 for each in values if not each)
    return numbers if exact and not minus_zero else []


def _sorted_out(values: list[Any], scale: int) -> tuple[bytes, list[int], list[Any]]:
    """The way of each, the numbers that fit, and the others."""
    limit = _LARGEST // scale
    ways = bytearray()
    numbers: list[int] = []
    others = []
    for value in values:
        kind = type(value)
        if kind is int and -limit < value < limit:
            ways.append(_WHOLE)
            numbers.append(value * scale)
        elif (
            kind is float
            and -limit < value < limit
            and (number := round(value * scale)) / scale == value
            and (number or math.copysign(1, value) > 0)
        ):
            ways.append(_DECIMAL)
            numbers.append(number)
        else:
            ways.append(_OTHER)
            others.append(value)
    return bytes(ways), numbers, others


def unpack(data: bytes) -> list[Any]:
    packed = _decode(zstandard.decompress(data))
    ways = packed.ways
    if len(packed.others) == len(ways):
        return packed.others
    scale = 10**packed.decimals
    numbers = accumulate(_steps(packed.planes, packed.unit), initial=packed.origin)
    if ways.count(_DECIMAL) == len(ways):
        return [number / scale for number in numbers]
    if ways.count(_WHOLE) == len(ways):
        return [number // scale for number in numbers]
    others = iter(packed.others)
    values: list[Any] = [None] * len(ways)
    for index, way in enumerate(ways):
        if way == _NULL:
            continue
        if way == _DECIMAL:
            values[index] = next(numbers) / scale
        elif way == _WHOLE:
            values[index] = next(numbers) // scale
        else:
            values[index] = next(others)
    return values


def _usual_decimals(values: list[Any]) -> int:
    """Enough for seven in eight. One more would cost each value three bits, to save a few."""
    floats = [value for value in values if type(value) is float]
    sample = floats[:: len(floats) // _SAMPLE + 1]
    counts = sorted(len(repr(value).partition(".")[2]) for value in sample)
    counts = [count for count in counts if count <= _MOST_DECIMALS]
    return counts[len(counts) * 7 // 8] if counts else 0


def _planes(steps: list[int], unit: int) -> list[bytes]:
    """The steps' bytes by significance. The sign is the lowest bit, so small steps stay small."""
    if not any(steps):
        return [bytes(len(steps))]
    folded = [step // unit * 2 if step >= 0 else step // unit * -2 - 1 for step in steps]
    used = max(1, math.ceil(max(folded, default=0).bit_length() / 8))
    data = struct.pack(f"<{len(folded)}Q", *folded)
    return [data[place::_WIDTH] for place in range(used)]


def _steps(planes: list[bytes], unit: int) -> list[int]:
    data = bytearray(len(planes[0]) * _WIDTH)
    for place, plane in enumerate(planes):
        data[place::_WIDTH] = plane
    folded = struct.unpack(f"<{len(planes[0])}Q", data)
    return [(~(each >> 1) if each & 1 else each >> 1) * unit for each in folded]
