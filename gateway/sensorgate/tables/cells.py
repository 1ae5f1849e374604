"""What a table's cells hold."""

import math
import re
from collections.abc import Callable

from sensorgate.api import Value, parse_value
from sensorgate.contracts.files import quoted
from sensorgate.quantities import split_unit, unit_symbol
from sensorgate.quantities.units import convertible
from sensorgate.tables.dates import is_date
from sensorgate.tables.names import words
from sensorgate.tables.numbers import Ambiguous, Numbers, marks_of, tidy
from sensorgate.tables.sheet import Sheet

BLANKS = frozenset(
    words(
        r"""na n/a n.a. mm - -- --- ---- ------ – — ? . nil none nat <na> \n missing unavailable
        unknown undefined #n/a #nv #div/0! #value! #ref! #num! #name?"""
    )
)
"""In lower case: what people write for "no reading" among numbers."""

_ORDINARY = re.compile(r"-?(?:0|[1-9]\d{0,14})(\.\d{1,20})?", re.ASCII)
_ACCOUNTING = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_WITH_UNIT = re.compile(r"(.{0,40}\d)(?: ([^\s\d]\S{0,5})|(%|°[CF]?))")
_LONGEST_CACHED = 40


class Column(dict[str, Value | None]):
    """The value of each cell's text. Sensors repeat themselves, so most need no parsing."""

    def __init__(self, numbers: Numbers, index: int, capacity: int, has_one_unit: bool) -> None:
        self._numbers = numbers
        self._index = index
        self._capacity = capacity
        self._has_one_unit = has_one_unit
        self._units: set[str] = set()
        self.has_text = False

    @property
    def unit(self) -> str | None:
        """The one that is written after the numbers."""
        return min(self._units) if self._has_one_unit and len(self._units) == 1 else None

    def __missing__(self, text: str) -> Value | None:
        value: Value | None
        ordinary = _ORDINARY.fullmatch(text)
        if ordinary and (self._numbers.points_are_decimal or text[-4:-3] != "."):
            value = float(text) if ordinary[1] else int(text)
        else:
            value = self._parse(text.strip())
            self.has_text |= type(value) is str
        if len(self) >= self._capacity:
            self.clear()
        if len(text) < _LONGEST_CACHED:
            self[text] = value
        return value

    def _parse(self, written: str) -> Value | None:
        text = tidy(written)
        if is_padded(text):
            return written
        if (match := _WITH_UNIT.fullmatch(text)) and (unit := unit_symbol(match[2] or match[3])):
            self._note_unit(unit, written)
            text = match[1]
        if negative := _ACCOUNTING.fullmatch(text):
            text = f"-{negative[1] or negative[2]}"
        number = self._numbers.read(text, self._index)
        return number if number is not None and math.isfinite(number) else parse_value(written)

    def _note_unit(self, unit: str, written: str) -> None:
        for usual in self._units - {unit}:
            if convertible(usual, unit):
                cause = f"{quoted(written)} is in {unit} and earlier cells are in {usual}"
                raise Ambiguous(f"{cause}; export one unit")
        self._units.add(unit)


def is_padded(text: str) -> bool:
    """`007` is an identifier, unless its series turns out to hold numbers."""
    return 1 < len(text) < 100 and text[0] == "0" and text.isascii() and text.isdigit()


def mostly(sheet: Sheet, at: int, fits: Callable[[str], object]) -> bool:
    """Whether most of a column's first cells fit."""
    cells = [text for text in sheet.column(at)[:200] if text.lower() not in BLANKS]
    return 2 * sum(bool(fits(text)) for text in cells) > len(cells)


def is_text(sheet: Sheet, at: int) -> bool:
    def is_name(text: str) -> bool:
        is_number = marks_of(tidy(text).split(" ")[0].rstrip("%°CF"))
        return is_padded(text) or not (is_number or is_date(text))

    return mostly(sheet, at, is_name)


def sheet_unit(sheet: Sheet, at: int) -> str | None:
    """The unit that a column's heading gives, or else the row below it."""
    name = sheet.header[at]
    after_comma = re.findall(r", ([^\s,]+)(?: \(|$)", name)[:1]
    below = [cells[at].strip(" ()[]") for cells in sheet.subheadings[:1] if at < len(cells)]
    symbols = [split_unit(name)[1], *map(unit_symbol, after_comma + below)]
    return next(filter(None, symbols), None)
