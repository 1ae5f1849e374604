"""The two forms of CSV output. A slot's cells are written as it comes, and joined at the end."""

from typing import Any

import msgspec

from sensorgate.contracts.csv_text import END, cell, line, text_cell


class Quality(msgspec.Struct, gc=False):
    status: str = "measured"
    method: str | None = None
    low: float | int | None = None
    high: float | int | None = None
    raw: Any = None
    reason: str | None = None

    @property
    def qartod(self) -> int:
        """The flag of the QARTOD manuals: 1 pass, 2 not evaluated, 3 suspect, 4 fail, 9 missing."""
        if self.status == "held":
            return 3 if self.reason else 2
        return {"measured": 1, "suspect": 3, "replaced": 4}.get(self.status, 9)


QUALITY = Quality.__struct_fields__
_PLAIN = Quality()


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
    def __init__(self, qartod: bool = False) -> None:
        self._qartod = qartod
        self._parts = (*QUALITY, "qartod") if qartod else QUALITY
        self._no_remarks = "," * len(self._parts)
        self._measured = self._remarks(_PLAIN)
        self.fields: dict[str, Any] = {}
        """Those seen so far, in order."""

    def _remarks(self, quality: Quality) -> str:
        """The cells of `_parts`. Most are empty, and so are written without a call."""
        method = "," if quality.method is None else text_cell(quality.method)
        low = "" if quality.low is None else quality.low
        high = "" if quality.high is None else quality.high
        raw = "," if quality.raw is None else cell(quality.raw)
        reason = "," if quality.reason is None else text_cell(quality.reason)
        flag = cell(quality.qartod) if self._qartod else ""
        return f",{quality.status}{method},{low!s},{high!s}{raw}{reason}{flag}"


class Wide(_Form):
    """A line for each slot: its values, and then the quality of each."""

    def header(self, keys: list[str]) -> str:
        values = [f"{name}:value" if name in keys else name for name in self.fields]
        return line(
            [*keys, *values, *(f"{name}:{part}" for name in self.fields for part in self._parts)]
        )

    def cells(self, slot: Slot) -> tuple[int, str, str]:
        values = ""
        remarks = ""
        for name in self.fields:
            value = slot.fields.get(name)
            values += f",{value!r}" if type(value) is float else cell(value)
            if name in slot.quality:
                remarks += self._remarks(slot.quality[name])
            else:
                remarks += self._measured if name in slot.fields else self._no_remarks
        return len(self.fields), values, remarks

    def lines(self, key: str, cells: list[Any]) -> str:
        count, values, remarks = cells
        later = len(self.fields) - count
        return f"{key}{values}{',' * later}{remarks}{self._no_remarks * later}{END}"


class Long(_Form):
    """A line for each value."""

    def header(self, keys: list[str]) -> str:
        return line([*keys, "field", "value", *self._parts])

    def cells(self, slot: Slot) -> list[str]:
        quality = slot.quality
        return [
            text_cell(name)
            + cell(value)
            + (self._remarks(quality[name]) if name in quality else self._measured)
            for name, value in slot.fields.items()
        ]

    def lines(self, key: str, cells: list[Any]) -> str:
        return "".join([f"{key}{rest}{END}" for rest in cells])


def key_names(several_streams: bool) -> list[str]:
    return ["time", "node", "stream"] if several_streams else ["time", "node"]


def key_cells(node: str, stream: str, several_streams: bool) -> str:
    """Those after the time."""
    return text_cell(node) + text_cell(stream) if several_streams else text_cell(node)
