"""What a decoder is given and returns, and helpers for the usual payloads."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import msgspec

from sensorgate.api.plugins import Plugin

Value = float | int | bool | str

MAX_DEPTH = 16
_NO_READING = frozenset({"", "nan", "-nan", "null", "inf", "-inf", "+inf", "infinity", "-infinity"})
_BLANK_WORDS = frozenset({"none", "unknown", "unavailable", "undefined", "n/a"})
# A leading zero or more than 18 digits marks an identifier, such as 007, which stays text. So does
# an exponent with neither a point nor a sign, as in the hexadecimal 94281E55.
_INTEGER = re.compile(r"[+-]?(?:0|[1-9]\d{0,17})", re.ASCII)
_FLOAT = re.compile(
    r"[+-]?(?:(?:(?:0|[1-9]\d{0,17})\.|\d{0,30}\.\d+)(?:e[+-]?\d{1,2})?|\d{1,18}e[+-]\d{1,2})",
    re.ASCII | re.IGNORECASE,
)
# Under such a key, text is never a number: one card's id may be all digits, and 1.10 is not 1.1.
_IDENTIFIER = re.compile(
    r"(?:^|[_. -])(?i:u{0,2}id|eui|mac|imei|iccid|serial|sn|version|firmware|fw)$"
    r"|[a-z](?:Id|ID|UID|E[Uu][Ii]|Version|Serial)$|(?i:serial_?n(?:umber|o))$"
)
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|[+-]?\b(?:nan|inf(?:inity)?)\b', re.IGNORECASE)
_decode_json = msgspec.json.Decoder().decode


class Rejected(Exception):
    """Raise this for a payload that cannot be used. It goes to `rejected/`, with this reason."""


class Undecided(Exception):
    """Raise this for a message that only later ones can explain.

    The host stores it, with all that wait `about` the same thing. At the time `until`, as last
    given, it hands them to `decode` again, oldest first and with `waited` set.
    """

    def __init__(self, about: str, until: float) -> None:
        self.about = about
        self.until = until


class Message(msgspec.Struct, frozen=True, gc=False):
    """One MQTT message. `node` and `field` are what the topic pattern matched, if anything."""

    topic: str
    payload: bytes
    node: str | None = None
    field: str | None = None
    retain: bool = False
    """The broker had kept it from before we subscribed."""
    arrival: float | None = None
    """When it came, in epoch seconds. A decoder has no other clock."""
    waited: str | None = None
    """It comes for the second time, having been `Undecided` about this."""


class Declared(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What a device says of one of its fields. The configuration overrides it."""

    unit: str | None = None
    quantity: str | None = None
    kind: str | None = None
    """gauge, counter, angle, state or event."""
    resets: str | None = None
    """For a counter: never, daily or any."""
    title: str | None = None
    """The field's name for people."""


class Request(msgspec.Struct, frozen=True, gc=False):
    """A message for the source broker. It is sent after the commit, at QoS 0 and not retained."""

    topic: str
    payload: bytes = b""
    every: float = 60.0
    """The least time between two messages on this topic, in seconds: 5 or more."""


class Reading(msgspec.Struct, gc=False):
    """What one node reported at one time."""

    fields: dict[str, Value]
    """Only fields that have a reading: no None and no NaN."""
    node: str | None = None
    """Left out, the node is the one in the topic."""
    time: str | float | None = None
    """As the device wrote it: ISO 8601, or epoch s, ms, µs or ns. The host may not believe it."""
    age: float = 0.0
    """For a reading with no time: how many seconds before its arrival it was taken."""
    online: bool | None = None
    """What an availability message or a last will says. False ends the node's held values."""
    declared: Mapping[str, Declared] | None = None
    """By field. The host remembers it, so it need not come with every reading."""
    title: str | None = None
    """The device's name for people. The host remembers it."""
    failed: Mapping[str, str] | None = None
    """The fields whose probe the device says has failed, with the cause. Their held values end."""
    doubted: Mapping[str, str] | None = None
    """The fields that the device itself marks as bad, with the cause. They become `suspect`."""
    cached: bool = False
    """A bridge is repeating what it remembers. It is no new reading, and no sign of life."""
    stored: bool = False
    """The device kept it and sends it late, so an old `time` is no fault of its clock."""
    notice: str | None = None
    """Something that the user should know. The host logs each such text once."""


class Notes(dict[str, Any]):
    """What a decoder remembers, as JSON values. Past `most`, the longest unchanged one goes.

    Given by `save`, they are stored only after `note` or `forget` has changed them.
    """

    def __init__(self, most: int = 5000) -> None:
        self._most = most
        self.unsaved = True

    def note(self, about: str, value: Any) -> None:
        if self.get(about) != value:
            self.pop(about, None)
            self[about] = value
            self.unsaved = True
            if len(self) > self._most:
                del self[next(iter(self))]

    def forget(self, about: str) -> None:
        if self.pop(about, None) is not None:
            self.unsaved = True


class Decoder(Plugin):
    """Turns one message into zero or more readings."""

    kind = "decoder"
    preset: ClassVar[Mapping[str, Any]] = {}
    """Stream settings, as in the configuration. With some, the decoder can be a `preset`."""
    chatter: ClassVar[Sequence[str]] = ()
    """The family's other topics, as patterns with `*`. `init` makes no streams of them."""

    @classmethod
    def recognise(cls, message: Message) -> Sequence[str]:
        """For `init`: the `topics` to use, if this message can only be the family's.

        Needed only where the preset's topics, also under a prefix, would give no readings.
        """
        return ()

    @abstractmethod
    def decode(self, message: Message) -> Iterable[Reading]:
        """Return nothing for a message that is no reading. Raise `Rejected` for a broken one."""

    def requests(self) -> Iterable[Request]:
        """What the decoder wants sent at present. The host asks about once a second.

        A request is sent again for as long as it is listed. So list a keep-alive always, and a
        question until its answer has come.
        """
        return ()


def parse_json(payload: bytes) -> Any:
    """Parse JSON, reading the bare `nan` and `inf` that firmware prints as null."""
    try:
        try:
            return _decode_json(payload)
        except msgspec.DecodeError:
            return _decode_json(_STRING_OR_NAN.sub(lambda match: match[1] or b"null", payload))
    except RecursionError:
        raise Rejected(f"nested more than {MAX_DEPTH} levels deep") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Rejected(f"not valid JSON: {error}") from None


def parse_value(text: str) -> Value | None:
    """The number, boolean or word that a text stands for; None where it means "no reading"."""
    word = text.strip()
    if word[:1] in "0123456789+-.":
        if _FLOAT.fullmatch(word):
            return float(word)
        if _INTEGER.fullmatch(word):
            return int(word)
    lowered = word.lower()
    if lowered in _NO_READING:
        return None
    return lowered == "true" if lowered in ("true", "false") else text


def is_blank(text: str, among_words: bool | None) -> bool:
    """Whether a word such as "none" means "no reading": it does among numbers, but not among words.

    `among_words` is what the series holds, and None for a new one.
    """
    if among_words is None:
        return text == "None"  # Python's null
    return not among_words and text.strip().lower() in _BLANK_WORDS


def read_text(name: str, text: str) -> Value | None:
    """As `parse_value`, but what a field such as `uid` or `version` holds stays text."""
    value = parse_value(text)
    is_number = type(value) is int or type(value) is float
    return text if is_number and _is_identifier(name) else value


@lru_cache(maxsize=4096)
def _is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(name))
