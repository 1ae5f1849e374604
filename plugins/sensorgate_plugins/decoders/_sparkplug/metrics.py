"""Reads the metrics of one payload, with what the birth said of them."""

import math
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Any, NamedTuple

from sensorgate.api import Declared, Reading, Rejected, Value
from sensorgate_plugins.decoders._payloads import as_measured

MAX_DEPTH = 16
MAX_ITEMS = 64
"""A longer array is a waveform or a buffer, in which no place is one sensor's."""

_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_UNSIGNED_BITS = {5: 8, 6: 16, 7: 32, 8: 64}
_DATE_TIME = 13
_WHOLE = ("int_value", "long_value")  # implementations differ on which holds a UInt32
_CARRIERS = {
    **dict.fromkeys((*_SIGNED_BITS, *_UNSIGNED_BITS, _DATE_TIME), _WHOLE),
    **dict.fromkeys((9, 10), ("float_value", "double_value")),
    11: ("boolean_value",),
    **dict.fromkeys((12, 14, 15), ("string_value",)),
}
"""The scalar data types, and where a value of each may stand."""
_ARRAYS = dict(zip(range(22, 32), "bhiqBHIQfd", strict=True))
"""The arrays of numbers, with each one's code for `struct`. Libraries differ on the order of the
bits in an array of booleans, so that is not read."""
_TEMPLATE = 19
_GOOD = (192, 200, 201, 202, 203)
"""The specification's one code, and those that Ignition adds."""
_QUALITIES = {0: "bad", 500: "stale"}
_CONTROLS = ("Node Control/", "Device Control/")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Birth(NamedTuple):
    """What a node or a device has announced. It is stored as JSON."""

    names: dict[str, str]
    """By alias."""
    types: dict[str, int]
    units: dict[str, str]

    @classmethod
    def of(cls, payload: Any) -> "Birth":
        birth = cls({}, {}, {})
        for name, metric in _walk(payload.metrics, {}):
            if name is None:
                continue
            if metric.HasField("alias") and birth.names.setdefault(str(metric.alias), name) != name:
                # Some libraries send 0 for "no alias". Either way, it cannot name a metric.
                birth.names[str(metric.alias)] = ""
            birth.types[name] = metric.datatype
            if metric.datatype in _ARRAYS:
                items = range(len(_items(metric, metric.datatype)))
                birth.types.update({f"{name}.{place}": metric.datatype for place in items})
            if symbol := _unit(metric):
                birth.units[name] = symbol
        return birth


class Metrics:
    """The readings in a payload, and how many of its metrics could not be read."""

    def __init__(self, payload: Any, node: str, birth: Birth, is_birth: bool) -> None:
        self._node = node
        self._birth = birth
        self._readings: dict[tuple[int, bool], Reading] = {}
        self.unknown = 0
        self.unannounced = 0
        self.passed_over: list[str] = []
        """The names of those whose type is not read."""
        for name, metric in _walk(payload.metrics, birth.names):
            # A birth states what holds now, though a metric's own time may be its last change.
            own_time = 0 if is_birth and not metric.is_historical else metric.timestamp
            if name is None:
                self.unknown += 1
            elif name != "bdSeq" and not name.startswith(_CONTROLS):
                self._add(name, metric, own_time or payload.timestamp or metric.timestamp)

    @property
    def readings(self) -> list[Reading]:
        return [self._readings[key] for key in sorted(self._readings)]

    def _add(self, name: str, metric: Any, milliseconds: int) -> None:
        self.unannounced += name not in self._birth.types
        datatype = metric.datatype or self._birth.types.get(name, 0)
        carrier = metric.WhichOneof("value")
        if datatype in _ARRAYS and carrier in (None, "bytes_value"):
            values = self._array(name, metric, datatype)
        elif datatype not in _CARRIERS and datatype not in _ARRAYS:
            self.unknown += not datatype
            if datatype and datatype != _TEMPLATE:
                self.passed_over.append(name)
            return
        elif metric.is_null or not carrier:
            values = {name: None}
        elif carrier in _CARRIERS.get(datatype, ()):
            values = {name: _value(metric, datatype, carrier)}
        else:
            self.unknown += 1  # the alias has changed its meaning
            return
        quality = _quality(metric)
        symbol = _unit(metric) or self._birth.units.get(name)
        is_failure = not metric.is_historical and (metric.is_null or carrier or quality)
        for field, value in values.items():
            if value is None and not is_failure:
                continue
            reading = self._reading(milliseconds, metric.is_historical)
            if value is None:
                cause = quality or "the device reports no value"
                reading.failed = _with(reading.failed, field, cause)
            else:
                reading.fields[field] = value
                if quality:
                    reading.doubted = _with(reading.doubted, field, quality)
            if symbol:
                reading.declared = _with(reading.declared, field, Declared(unit=symbol))

    def _array(self, name: str, metric: Any, datatype: int) -> dict[str, Value | None]:
        """If its length is not the birth's, nothing says which item is which."""
        places = (f"{name}.{place}" for place in range(MAX_ITEMS))
        announced = list(takewhile(self._birth.types.__contains__, places))
        items = _items(metric, datatype)
        if items and len(items) == len(announced):
            return dict(zip(announced, items, strict=True))
        if metric.bytes_value and not metric.is_null:
            self.passed_over.append(name)
        return dict.fromkeys(announced)

    def _reading(self, milliseconds: int, historical: bool) -> Reading:
        key = (milliseconds, historical)
        if key not in self._readings:
            time = milliseconds / 1000 if milliseconds else None
            self._readings[key] = Reading({}, self._node, time, stored=historical)
        return self._readings[key]


def needs_aliases(payload: Any) -> bool:
    return any(not metric.name for metric in payload.metrics)


def birth_number(payload: Any) -> int | None:
    """`bdSeq`, which ties a death to its birth."""
    for metric in payload.metrics:
        if metric.name == b"bdSeq" and metric.WhichOneof("value") in _WHOLE:
            return int(metric.int_value or metric.long_value)
    return None


def _walk(
    metrics: Any, names: dict[str, str], prefix: str = "", depth: int = 1
) -> Iterator[tuple[str | None, Any]]:
    """Each metric with its full name, if that is known. A template's members follow it."""
    if depth > MAX_DEPTH:
        raise Rejected(f"nested more than {MAX_DEPTH} levels deep")
    for metric in metrics:
        if metric.template_value.is_definition:
            continue
        name = None
        if metric.name:
            name = prefix + _text(metric.name)
        elif metric.HasField("alias"):
            name = names.get(str(metric.alias)) or None
        yield name, metric
        if name and metric.HasField("template_value"):
            yield from _walk(metric.template_value.metrics, names, f"{name}/", depth + 1)


def _value(metric: Any, datatype: int, carrier: str) -> Value | None:
    value = getattr(metric, carrier)
    if bits := _SIGNED_BITS.get(datatype):
        # A negative number may be extended to the width of its carrier, or not.
        half = 2 ** (bits - 1)
        return int((value + half) % (2 * half) - half)
    if bits := _UNSIGNED_BITS.get(datatype):
        return int(value % 2**bits)
    if datatype == _DATE_TIME:
        return _date(value)
    if isinstance(value, bytes):
        return _text(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return as_measured(value) if carrier == "float_value" else value


def _items(metric: Any, datatype: int) -> list[Value | None]:
    """An array's numbers. Empty if it is too long."""
    code = _ARRAYS[datatype]
    count, spare = divmod(len(metric.bytes_value), struct.calcsize(f"<{code}"))
    if spare or count > MAX_ITEMS or metric.is_null:
        return []
    numbers = struct.unpack(f"<{count}{code}", metric.bytes_value)
    finite = [number if math.isfinite(number) else None for number in numbers]
    return [as_measured(each) if code == "f" and each else each for each in finite]


def _date(milliseconds: int) -> str | None:
    try:
        moment = _EPOCH + timedelta(milliseconds=milliseconds)
    except OverflowError:
        return None
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _text(written: bytes) -> str:
    return written.decode(errors="backslashreplace")


def _property(metric: Any, *keys: bytes) -> Any:
    properties = metric.properties
    for key, value in zip(properties.keys, properties.values, strict=False):
        if key.lower() in keys and (carrier := value.WhichOneof("value")):
            return getattr(value, carrier)
    return None


def _unit(metric: Any) -> str | None:
    symbol = _property(metric, b"engunit", b"engunits", b"unit", b"units")
    return _text(symbol) if isinstance(symbol, bytes) else None


def _quality(metric: Any) -> str | None:
    """What is wrong with it, if the device says that anything is."""
    code = _property(metric, b"quality")
    if type(code) is not int or code in _GOOD:
        return None
    return f"the device marks it as {_QUALITIES.get(code) or f'bad (quality {code})'}"


def _with(mapping: Any, name: str, value: Any) -> Any:
    mapping = mapping or {}
    mapping[name] = value
    return mapping
