"""What a table's cells hold."""

import math
import re

from sensorgate.api import Value, parse_value
from sensorgate.contracts.files import quoted
from sensorgate.tables.numbers import Ambiguous, Numbers, tidy

BLANKS = frozenset(
    [
        *[
            "na",
            "n/a",
            "n.a.",
            "-",
            "--",
            "---",
            "–",
            "—",
            "?",
            ".",
            "nil",
            "nat",
            "<na>",
            "\\n",
            "missing",
        ],
        *[
            "unavailable",
            "unknown",
            "undefined",
            "#n/a",
            "#nv",
            "#div/0!",
            "#value!",
            "#ref!",
            "#num!",
            "#name?",
        ],
    ]
)
"""In lower case: what people write for "no reading" among numbers."""

_ORDINARY = re.compile(r"-?(?:0|[1-9]\d{0,14})(\.\d{1,20})?", re.ASCII)
_SCALES = (
    "°C °F",
    "Pa hPa kPa mbar bar inHg",
    "mV V",
    "mA A",
    "mW W kW MW",
    "Wh kWh MWh",
    "mm cm m",
    "m/s km/h mph",
)
_FIXED = "% %RH ° ppm ppb lx lux dB dBm Hz μg/m3 W/m2"
_UNITS = {unit: scale for scale in (*_SCALES, *_FIXED.split()) for unit in scale.split()}
_ACCOUNTING = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_WITH_UNIT = re.compile(r"(.{0,40}\d)(?: ([^\s\d]\S{0,5})|(%|°[CF]?))")


class Column(dict[str, Value | None]):
    """The value of each cell's text. Sensors repeat themselves, so most are looked up rather than parsed."""

    def __init__(self, numbers: Numbers, index: int, capacity: int) -> None:
        self._numbers, self._index, self._capacity = numbers, index, capacity
        self._units: dict[str, str] = {}
        self.has_text = False

    def __missing__(self, text: str) -> Value | None:
        value: Value | None
        if (ordinary := _ORDINARY.fullmatch(text)) and (
            self._numbers.points_are_decimal or text[-4:-3] != "."
        ):
            value = float(text) if ordinary[1] else int(text)
        else:
            value = self._parse(text.strip())
            self.has_text |= type(value) is str
        if len(self) >= self._capacity:
            self.clear()
        if len(text) < 40:
            self[text] = value
        return value

    def _parse(self, written: str) -> Value | None:
        text = tidy(written)
        if is_padded(text):
            return written
        if (match := _WITH_UNIT.fullmatch(text)) and (unit := match[2] or match[3]) in _UNITS:
            if (usual := self._units.setdefault(_UNITS[unit], unit)) != unit:
                raise Ambiguous(
                    f"{quoted(written)} is in {unit} and earlier cells are in {usual}; export one unit"
                )
            text = match[1]
        if negative := _ACCOUNTING.fullmatch(text):
            text = f"-{negative[1] or negative[2]}"
        number = self._numbers.read(text, self._index)
        return number if number is not None and math.isfinite(number) else parse_value(written)


def is_padded(text: str) -> bool:
    """`007` is an identifier, unless its series turns out to hold numbers."""
    return 1 < len(text) < 100 and text[0] == "0" and text.isascii() and text.isdigit()
