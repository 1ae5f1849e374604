"""What a key's name says about its job."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from sensorgate.api.decoding import parse_value

EARLIEST_EPOCH = 10**9
"""September 2001. A smaller number is a duration, or comes from a clock that is not set."""
LONGEST_NAME = 64
"""Characters. Longer text is a message rather than a name."""


class Role(Enum):
    SERIAL = auto()
    """Names a device, by text or by number."""
    NAME = auto()
    """Names something if it holds text. A number here may be a reading."""
    MAYBE = auto()
    """May name something, but may as well number the message or describe the link."""
    TYPE = auto()
    """Says what is measured."""
    VALUE = auto()
    UNIT = auto()
    TIME = auto()
    STATUS = auto()
    """Changes while its sender stays the same, and so names nothing."""


_ENVELOPES = frozenset(
    {"meta", "metadata", "header", "tags", "info", "device", "sensor", "data", "payload", "body"}
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d")
_THING = "(?:node|device|dev|sensor|station|mote|meter|probe|inverter|slave)"
_ROLES = {
    Role.SERIAL: rf"{_THING}(?:id|eui|addr|address|serial|nr|no|number)|node|mac(?:address)?"
    r"|serialnumber|eui",
    Role.NAME: rf"{_THING}(?:name)?|name|label|room|phase|circuit|tariff|obis|register|depth"
    r"|string|line|port|nr|no|index|idx",
    Role.MAYBE: r"id|channel|ch|address|addr|location|place|zone|serial|sn",
    Role.TYPE: r"(?:sensor|measurement|data|value|reading)?(?:type|kind)|key|quantity|measurand"
    r"|(?:metric|measurement|param|parameter|variable|property|attribute|tag|field)(?:name)?",
    Role.VALUE: r"value|val|v|reading",
    Role.UNIT: r"units?|uom|u|unitofmeasure(?:ment)?",
    Role.TIME: r"time|ts|t|dt|timestamp|date|datetime|epoch|(?:measured|created|recorded|taken)at",
    Role.STATUS: r".*(?:status|state|mode|quality|error|message|msg|text|alarm|reason|version)"
    r"|fw|firmware|build|event|action|trigger|cause|result|trend|fault|health|uptime.*|ip|b?ssid"
    r"|rssi|snr|lqi|seq.*|f?cnt|count(?:er)?|(?:msg|message|packet|frame|request)(?:id|no|nr|count)",
}
_ENDINGS = {
    Role.MAYBE: r"[_-](?i:id|nr)$|[a-z](?:Id|ID|Nr)$",
    Role.NAME: r"[_-](?i:name)$|[a-z]Name$",
}
"""As in `tank_id` and `TaskName`, but not in `grid`."""


def _plain(key: str) -> str:
    return re.sub(r"[_ -]", "", key.lower())


@lru_cache(maxsize=4096)
def role_of(key: str) -> Role | None:
    if key in ("V", "U", "T"):  # a voltage or a temperature
        return None
    word = _plain(key)
    found = next((role for role, words in _ROLES.items() if re.fullmatch(words, word)), None)
    return found or next((role for role, end in _ENDINGS.items() if re.search(end, key)), None)


@lru_cache(maxsize=4096)
def names_a_device(key: str) -> bool:
    """Whether it could hardly do anything else, unlike `id` or `name`."""
    word = _plain(key)
    return role_of(key) is Role.SERIAL or bool(re.fullmatch(rf"{_THING}(?:name)?|room", word))


@lru_cache(maxsize=4096)
def _role_in_envelope(name: str) -> Role | None:
    *parents, key = name.split(".")
    return role_of(key) if are_envelopes(parents) else None


def names_a_sender(name: str, value: Any) -> bool:
    """Whether a field may be about the whole message's sender."""
    role = _role_in_envelope(name)
    if role is Role.NAME:
        return is_word(value)
    return role in (Role.SERIAL, Role.MAYBE) and is_label(value)


def are_envelopes(keys: list[str]) -> bool:
    return all(key.lower() in _ENVELOPES for key in keys)


def is_word(value: Any) -> bool:
    return type(value) is str and len(value) <= LONGEST_NAME and _stays_text(value)


@lru_cache(maxsize=256)
def _stays_text(text: str) -> bool:
    """Whether it stands for itself, and for no number, boolean or blank."""
    return type(parse_value(text)) is str


def is_number(value: Any) -> bool:
    """A longer whole number can be neither stored nor compared with a fraction."""
    return type(value) is float or (type(value) is int and -(2**63) <= value < 2**64)


def is_label(value: Any) -> bool:
    """Whether it could name something."""
    if type(value) is int:
        return is_number(value)
    return type(value) is str and 0 < len(value) <= LONGEST_NAME


def is_moment(value: Any) -> bool:
    """Whether it looks like a date and time, or an epoch."""
    if type(value) is str:
        if _DATE.match(value):
            return True
        value = parse_value(value)
    return type(value) in (int, float) and value >= EARLIEST_EPOCH
