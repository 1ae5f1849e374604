"""How strongly a field's name and value suggest that it stands for a sender."""

import re
from enum import IntEnum
from functools import cache, lru_cache

from sensorgate.api.decoding import Value
from sensorgate.api.documents.keys import (
    Role,
    are_envelopes,
    is_label,
    is_moment,
    names_a_device,
    role_of,
)
from sensorgate.quantities import BUNDLED, Table
from sensorgate.quantities.names import read_name

LARGEST_INDEX = 255
"""A larger number under a key such as `sensor` is more likely a raw reading."""
LONGEST_KEY = 128


class Hint(IntEnum):
    """Strongest first. The weaker the hint, the more the messages themselves must show."""

    DEVICE = 0
    """As in {"mac": "a4c1"} or {"location": "cellar"}."""
    NAME = 1
    """As in {"id": "t-17"}, which may also number the message."""
    TAG = 2
    """As in {"channel": 2} or {"type": "grid"}."""
    WORD = 3
    """Any other text."""
    NUMBER = 4
    """Any other whole number, unless its key names a quantity."""


_NAMES = re.compile(
    r"id|name|location|place|addr|address|serial|sn|from|src|sender|host(?:name)?", re.IGNORECASE
)
_LINKS = frozenset({"wifi", "wlan", "net", "network", "link", "radio", "gateway", "gw", "mqtt"})
_STATES = re.compile(
    r"on|off|open(?:ed)?|closed?|yes|no|ok|good|bad|err(?:or)?|fail(?:ed|ure)?|fault|warn(?:ing)?"
    r"|idle|busy|run(?:ning)?|start(?:ed)?|stop(?:ped)?|(?:in)?active|(?:dis)?charging|standby"
    r"|normal|alarm|alert|event|report|periodic|timer|heartbeat|status|boot|unknown|none"
    r"|shut|(?:un)?locked|wet|dry|clear|detected|motion|auto|manual|heat(?:ing)?|cool(?:ing)?"
    r"|rising|falling|steady|stable|v?\d+\.\d+\.\d.*",
    re.IGNORECASE,
)


def hint_of(name: str, value: Value) -> Hint | None:
    """None for a reading, a time, or a key that gives a status or counts messages."""
    if not is_label(value) or len(name) > LONGEST_KEY:
        return None
    if type(value) is int:
        hint = _by_name(name, is_text=False)
        may_be_read = hint is Hint.TAG and role_of(name.rpartition(".")[2]) is Role.NAME
        return Hint.NUMBER if may_be_read and not 0 <= value <= LARGEST_INDEX else hint
    assert isinstance(value, str)
    hint = _by_name(name, is_text=True)
    if hint is None or hint is Hint.DEVICE:
        return hint
    if is_moment(value):
        return None
    # What numbers a message has digits in it.
    is_a_name = hint is Hint.NAME and not (re.search(r"\d", value) or is_state(value))
    return Hint.DEVICE if is_a_name else hint


def is_state(value: Value) -> bool:
    """Whether it is a word such as `idle`, or a version."""
    return type(value) is str and bool(_STATES.fullmatch(value))


def is_name(name: str) -> bool:
    """Whether it is a key such as `id`, which holds no reading."""
    return bool(_NAMES.fullmatch(name.rpartition(".")[2]))


@lru_cache(maxsize=4096)
def is_about_the_message(name: str) -> bool:
    """Whether it gives a status, a count of messages or the state of the link."""
    *parents, key = name.split(".")
    return role_of(key) is Role.STATUS or any(parent.lower() in _LINKS for parent in parents)


@lru_cache(maxsize=4096)
def _by_name(name: str, is_text: bool) -> Hint | None:
    *parents, key = name.split(".")
    role = role_of(key)
    if role in (Role.VALUE, Role.UNIT, Role.TIME) or is_about_the_message(name):
        return None
    if not ((role or is_name(key)) and are_envelopes(parents)):
        if is_text:
            return Hint.WORD
        return None if role is None and _names_a_quantity(key) else Hint.NUMBER
    if role is Role.SERIAL or (is_text and names_a_device(key)):
        return Hint.DEVICE
    return Hint.NAME if is_text and is_name(key) else Hint.TAG


def _names_a_quantity(key: str) -> bool:
    is_numbering = re.search(r"[_-](?:no|num|number|idx)$", key, re.IGNORECASE)
    name = read_name(key, _quantities())
    return not is_numbering and bool(name.mentions or name.unit or name.words & {"total", "sum"})


@cache
def _quantities() -> Table:
    return Table(BUNDLED)
