"""The two forms of CSV output. A slot's cells are written as it comes, and joined at the end."""

import csv
import io
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec

# A spreadsheet set to another separator would start a cell after a semicolon or a tab, even inside
# quotation marks.
_FORMULA = re.compile(r"(^|[;,\t\r\n])(?=[ \xa0\"]*[=+\-@＝＋－＠])|^(?=\s)")
_END = csv.excel.lineterminator


class Quality(msgspec.Struct, gc=False):
    status: str = "measured"
    method: str | None = None
    low: Any = None
    high: Any = None
    raw: Any = None
    reason: str | None = None

    def cells(self) -> str:
        return "".join(map(_cell, msgspec.structs.astuple(self)))


QUALITY = Quality.__struct_fields__
_PLAIN = Quality()
_NO_REMARKS = "," * len(QUALITY)


class Slot(msgspec.Struct, gc=False):
    """A clean or revised message."""

    time: str
    stream: str
    node: str
    revision: int
    fields: dict[str, Any]
    quality: dict[str, Quality] = {}

    def quality_of(self, name: str) -> Quality:
        return self.quality.get(name, _PLAIN)


class _Form:
    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        """Those seen so far, in order."""

    def admit(self, slot: Slot) -> None:
        self.fields |= slot.fields


class Wide(_Form):
    """A line for each slot: its values, and then the quality of each."""

    def header(self, keys: list[str]) -> str:
        values = [f"{name}:value" if name in keys else name for name in self.fields]
        return _header(
            [*keys, *values, *(f"{name}:{part}" for name in self.fields for part in QUALITY)]
        )

    def cells(self, slot: Slot) -> tuple[int, str, str]:
        remarks = (
            slot.quality_of(name).cells() if name in slot.fields else _NO_REMARKS
            for name in self.fields
        )
        return (
            len(self.fields),
            "".join(map(_cell, map(slot.fields.get, self.fields))),
            "".join(remarks),
        )

    def lines(self, key: str, cells: list[Any]) -> str:
        count, values, remarks = cells
        later = len(self.fields) - count
        return f"{key}{values}{',' * later}{remarks}{_NO_REMARKS * later}{_END}"


class Long(_Form):
    """A line for each value."""

    def header(self, keys: list[str]) -> str:
        return _header([*keys, "field", "value", *QUALITY])

    def cells(self, slot: Slot) -> list[str]:
        return [
            _text(name) + _cell(value) + slot.quality_of(name).cells()
            for name, value in slot.fields.items()
        ]

    def lines(self, key: str, cells: list[Any]) -> str:
        return "".join([f"{key}{rest}{_END}" for rest in cells])


def key_names(several_streams: bool) -> list[str]:
    return ["time", "node", "stream"] if several_streams else ["time", "node"]


def key_cells(node: str, stream: str, several_streams: bool) -> str:
    """Those after the time."""
    return _text(node) + _text(stream) if several_streams else _text(node)


def _header(names: Iterable[str]) -> str:
    return "".join(map(_text, names)).removeprefix(",") + _END


def _cell(value: Any) -> str:
    """With the comma before it."""
    if type(value) is str:
        return _text(value)
    if type(value) is bool:
        return ",true" if value else ",false"
    return "," if value is None else f",{value}"


@lru_cache(4096)
def _text(text: str) -> str:
    """With an apostrophe where a spreadsheet would see a formula, and controls escaped."""
    printable = re.sub(
        r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]", lambda match: f"\\x{ord(match[0]):02x}", text
    )
    csv.writer(line := io.StringIO()).writerow(["", _FORMULA.sub(r"\1'", printable)])
    return line.getvalue().removesuffix(_END)
