"""Reads a field's name: its whole words, the quantities that they name, and a unit at its end."""

import re
from functools import lru_cache
from typing import NamedTuple

from sensorgate.quantities.quantity import Quantity, Table
from sensorgate.quantities.units import unit_symbol

_LONGEST_PHRASE = 4  # words
_LONGEST_NAME = 200  # characters; the end of a name says the most
_BRACKETS = re.compile(r"(.*?\S)[\s_]*[(\[]([^()\[\]]{1,24})[)\]]\s*", re.DOTALL)
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_PHASE = re.compile(r"(?<=[\W_])ph(?=_?[1-3abc]$)")  # `current_ph1` is no pH
_WORD = re.compile(r"[^\W\d_]+|\d+|[%°]")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# They may follow a quantity's word and leave its meaning alone.
_FILLERS = _set(
    "value val state reading avg average mean min max minimum maximum median now actual last "
    "phase channel ch rms in out sensor filtered instant level"
)
TOTAL_WORDS = _set("total totals cumulative lifetime accumulated counter odometer zählerstand")
DAILY_WORDS = _set("today daily day heute")
PERIODIC_WORDS = _set("weekly monthly yearly annual week month year session trip")
# The value is about the quantity, and is not the quantity itself.
_ABOUT = _set(
    "delta diff difference change offset calibration correction compensation error err trend std "
    "stddev sd variance deviation raw adc threshold alarm alert warning status mode unit units "
    "price cost tariff precision accuracy sensitivity gain slope gradient anomaly hysteresis "
    "interval timeout delay code flag flags qc quality rate ratio index behavior type"
)
_SETPOINT = _set("setpoint target desired sollwert soll setting preset limit")
# As the last word of a name, these are more often a label or a word than a unit.
_DOUBTFUL_UNITS = _set("a c d f g h j k l m s v w in min ms mi var bar rad days hours ws")


class Mention(NamedTuple):
    """A quantity that a name mentions."""

    quantity: Quantity
    phrase: str


class Name(NamedTuple):
    words: frozenset[str]
    mentions: list[Mention]
    """Likeliest first."""
    unit: str | None
    doubtful_unit: str | None
    """One that counts only if it suits the quantity: the F of `temperature_F`, not of `room_F`."""
    setpoint: bool
    about: str | None
    """A word such as `offset`, which makes it something else than the quantity that it mentions."""


def split_unit(heading: str) -> tuple[str, str | None]:
    """A heading without the unit that it has in brackets, and that unit's symbol.

    >>> split_unit("Air temperature (deg C)"), split_unit("Level (north)")
    (('Air temperature', '°C'), ('Level (north)', None))
    """
    match = _BRACKETS.fullmatch(heading) if len(heading) <= _LONGEST_NAME else None
    if match and (symbol := unit_symbol(match[2])):
        return match[1], symbol
    return heading, None


@lru_cache(maxsize=4096)
def read_name(name: str, table: Table) -> Name:
    bare, unit = split_unit(name[-_LONGEST_NAME:])
    words = _telling_words(bare, table)
    doubtful = None
    if unit is None:
        words, unit, doubtful = _take_unit(words, table)
    mentions, used = _mentions(words, table)
    spare = [word for at, word in enumerate(words) if at not in used]
    setpoint = bool(_SETPOINT.intersection(words)) or "setpoint" in "".join(words)
    about = next((word for word in spare if word in _ABOUT), None)
    implied = next(filter(None, (_implied_unit(each) for each in mentions[:1])), None)
    return Name(frozenset(words), mentions, unit or implied, doubtful, setpoint, about)


def _implied_unit(mention: Mention) -> str | None:
    written = mention.phrase.replace(" ", "")
    for phrase, unit in mention.quantity.customary.items():
        if phrase.replace(" ", "") == written:
            return unit
    return None


def _words(text: str) -> list[str]:
    return _WORD.findall(_PHASE.sub("phase", _CAMEL.sub(" ", text).lower()))


def _telling_words(name: str, table: Table) -> list[str]:
    """Those of the last dotted part that says anything: not all under `ENERGY.` is energy."""
    words: list[str] = []
    for part in reversed(re.split(r"(?<!\d)\.|\.(?!\d)|/(?=\w{4})", name)):
        words = _words(part) + words
        if not all(_says_little(word) for word in words) or _mentions(words, table)[0]:
            break
    return words


def _says_little(word: str) -> bool:
    return (
        word.isdigit()
        or len(word) == 1
        or word in _FILLERS
        or word in TOTAL_WORDS
        or word in DAILY_WORDS
        or word in PERIODIC_WORDS
        or word in ("percent", "returned", "yesterday", "tariff")
    )


def _take_unit(words: list[str], table: Table) -> tuple[list[str], str | None, str | None]:
    """The words without a unit at their end, that unit if it is sure, and else if it is not."""
    for length in (3, 2, 1):
        tail = words[-length:]
        if len(tail) < length:
            continue
        spellings = ["".join(tail), tail[0] + "/" + "".join(tail[1:])]
        symbol = next(filter(None, map(unit_symbol, spellings)), None)
        if symbol and length == 1 and tail[0] in _DOUBTFUL_UNITS:
            return words, None, symbol
        if symbol:
            return words[:-length], symbol, None
    # `tempf` and `windspeedmph` have nothing between the two.
    last = words[-1] if words else ""
    if last not in table.by_phrase:
        for cut in range(len(last) - 1, max(len(last) - 5, 2), -1):
            if _unglued(last[:cut], table) and (symbol := unit_symbol(last[cut:])):
                return [*words[:-1], *_unglued(last[:cut], table)], None, symbol
    if words and (parts := _unglued(last, table)):
        return [*words[:-1], *parts], None, None
    return words, None, None


def _unglued(word: str, table: Table) -> list[str]:
    """A known word by itself, or as `dailyrain` is, after a word for a total. Else nothing."""
    if word in table.by_phrase:
        return [word]
    for prefix in TOTAL_WORDS | DAILY_WORDS | PERIODIC_WORDS:
        if word.startswith(prefix) and word[len(prefix) :] in table.by_phrase:
            return [prefix, word[len(prefix) :]]
    return []


def _mentions(words: list[str], table: Table) -> tuple[list[Mention], set[int]]:
    """The quantities named, and the places of the words that name them.

    A name's last noun says what it is, as in `flow_temperature`. So later phrases come first,
    a longer one hides those inside it, and loose words come after all others.
    """
    firm: list[Mention] = []
    loose: list[Mention] = []
    used: set[int] = set()
    for end in range(len(words), 0, -1):
        for start in range(max(end - _LONGEST_PHRASE, 0), end):
            phrases = table.by_phrase.get("".join(words[start:end]), [])
            if not all(map(_says_little, words[end:])):
                phrases = [phrase for phrase in phrases if not phrase.loose]
            if phrases and end - 1 not in used:
                used.update(range(start, end))
                for phrase in phrases:
                    written = re.sub(r" (?=\d)", "", " ".join(words[start:end]))
                    mention = Mention(phrase.quantity, written)
                    # What is no measurement, as in `temperature_id`, has the last word.
                    yields = phrase.loose and phrase.quantity.measurement
                    (loose if yields else firm).append(mention)
    return firm + loose, used
