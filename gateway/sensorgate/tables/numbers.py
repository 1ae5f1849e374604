"""Numbers with a decimal point or a decimal comma, and perhaps with their thousands grouped."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice

from sensorgate.contracts.files import quoted
from sensorgate.tables.sheet import Sheet
from sensorgate.tables.sources import Cells

_GROUPS = r"[1-9]\d{{0,2}}(?:[{0} '’]\d{{3}}){{1,9}}"
_SPELLING = r"[+-]?(?:(?:\d{{1,30}}|{0})(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][+-]?\d{{1,3}})?"
_SPELLINGS = {
    mark: re.compile(_SPELLING.format(_GROUPS.format(other), mark), re.ASCII)
    for mark, other in (".,", ",.")
}
_ADDRESS = re.compile(r"\d+(\.\d+){3}")


class Ambiguous(ValueError):
    """Not a bad row, but a question about the whole table."""


def tidy(text: str) -> str:
    """With ordinary digits, spaces and minus signs."""
    return unicodedata.normalize("NFKC", text).replace("−", "-").strip()


def marks_of(text: str) -> str:
    """The decimal marks under which a tidy text is a number: none, one or both."""
    if len(text) > 400 or _ADDRESS.fullmatch(text):
        return ""
    return "".join(mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text))


class Numbers:
    """Reads a sheet's numbers. `1,234` is settled by `mark`, or its column, or else the sheet."""

    def __init__(
        self, sheet: Sheet, columns: list[int], mark: str | None = None, hint: str = ""
    ) -> None:
        self._sheet = sheet
        self._columns = columns
        self._mark = mark
        self._hint = hint
        written = (cells[at] for cells in sheet.sample for at in columns if "," in cells[at])
        commas = any(marks_of(tidy(text)) == "," for text in written)
        self.points_are_decimal = mark == "." if mark else sheet.separator in ", " and not commas
        self._settled: dict[int, str] = {}

    def read(self, text: str, column: int, fraction: bool = False) -> float | int | None:
        """The number in a tidy text, or None. With `fraction`, a lone mark is the decimal one."""
        if not (marks := marks_of(text)):
            return None
        if len(marks) == 2 and ("," in text or "." in text):
            if fraction or ("." in text and self.points_are_decimal):
                marks = "," if "," in text else "."
            else:
                marks = self._mark or self._settled.get(column) or self._settle(text, column)
        digits = re.sub(r"[ '’,]" if marks[0] == "." else r"[ '’.]", "", text).replace(",", ".")
        return int(digits) if digits.lstrip("+-").isdigit() else float(digits)

    def _settle(self, text: str, column: int) -> str:
        sheet = self._sheet
        marks = (
            set(_shown_marks(sheet.sample, [column]))
            or set(islice(_shown_marks(sheet.all_rows(), [column]), 1))
            or set(_shown_marks(sheet.all_rows(), self._columns))
        )
        if len(marks) == 1:
            return self._settled.setdefault(column, marks.pop())
        whole = re.sub("[.,]", "", text)
        meanings = f"the whole number {whole} or the fraction {text.replace(',', '.')}"
        raise Ambiguous(f"{quoted(text)} could be {meanings}; {self._hint}")


def _shown_marks(rows: Iterable[Cells], columns: list[int]) -> Iterator[str]:
    """The decimal mark of each number that can be read in only one way."""
    found = (marks_of(tidy(cells[at])) for cells in rows for at in columns)
    return (marks for marks in found if len(marks) == 1)
