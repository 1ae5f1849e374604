"""Picks values out of payloads, which may have any shape."""

from typing import Any

import numpy as np

from sensorgate.api import Notes, Reading, Rejected, flatten, parse_json

_PRESENCE = {"online": True, "true": True, "offline": False, "false": False}
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


def text_of(payload: bytes) -> str:
    try:
        return payload.decode()
    except UnicodeDecodeError:
        raise Rejected("not UTF-8 text") from None


def object_of(payload: bytes) -> dict[str, Any]:
    document = parse_json(payload)
    if not isinstance(document, dict):
        raise Rejected("not a JSON object")
    return document


def part(document: dict[str, Any], key: str) -> dict[str, Any]:
    """The object under a key; empty if there is none."""
    found = document.get(key)
    return found if isinstance(found, dict) else {}


def objects_in(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def name_in(document: dict[str, Any], key: str) -> str | None:
    found = document.get(key)
    return str(found) if type(found) in (str, int) and found != "" else None


def stamp(written: Any) -> str | float | None:
    return written if type(written) in (str, int, float) else None


def reading(
    document: dict[str, Any], node: str, time: Any = None, lists: Notes | None = None
) -> list[Reading]:
    """The object's values as one reading, if it has any."""
    fields = flatten(document, notes=lists, node=node)
    return [Reading(fields, node, stamp(time))] if fields else []


def availability(word: object, node: str | None) -> list[Reading]:
    """What a last will or a birth message says. Other software's words are passed over."""
    if isinstance(word, bytes):
        word = word.decode(errors="replace")
    online = _PRESENCE.get(str(word).strip().lower())
    return [] if online is None else [Reading({}, node, online=online)]


def as_measured(number: float) -> float:
    """A 32-bit float without the digits that widening added: 20.43, not 20.43000030517578."""
    if not abs(number) <= _LARGEST_SINGLE:
        return number
    single = np.float32(number)
    return float(str(single)) if float(single) == number else number


def from_hex(text: str | None) -> bytes:
    try:
        return bytes.fromhex(text or "")
    except ValueError:
        raise Rejected("the advertisement is not hexadecimal") from None
