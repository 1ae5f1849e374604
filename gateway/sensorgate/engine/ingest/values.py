"""Makes what a decoder or a table gives into plain values."""

from math import isfinite
from numbers import Integral, Real

from sensorgate.api import Rejected, Value

_INTEGERS = range(-(2**63), 2**64)  # what MessagePack can hold


def checked(fields: dict[str, Value], longest: int) -> dict[str, Value]:
    """The fields as finite numbers, booleans and text. The same object if it has only numbers."""
    for value in fields.values():
        if type(value) is float:
            if not isfinite(value):
                break
        elif type(value) is not bool and not (type(value) is int and value in _INTEGERS):
            break
    else:
        return fields
    plain = ((name, _plain(value, longest)) for name, value in fields.items())
    return {name: value for name, value in plain if value is not None}


def _plain(value: object, longest: int) -> Value | None:
    if isinstance(value, str):
        if len(value) > longest:
            raise Rejected(f"a text value is longer than {longest} characters (limits.text)")
        return str(value) if value.isascii() else value.encode(errors="replace").decode()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Integral):
        return int(value) if int(value) in _INTEGERS else _plain(str(value), longest)
    if isinstance(value, Real):
        return float(value) if isfinite(value) else None
    raise Rejected(f"a value of the type {type(value).__name__} is not a number, a boolean or text")
