"""Numbers with a decimal point or a decimal comma, and perhaps with their thousands grouped."""

import re
import unicodedata
from collections import defaultdict

from sensorgate.contracts.files import quoted
from sensorgate.tables.sheet import Sheet, skip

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
    return (
        text.strip()
        if text.isascii()
        else unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    )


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
        commas = any(
            "," in cells[at] and marks_of(tidy(cells[at])) == ","
            for cells in sheet.sample
            for at in columns
        )
        self.points_are_decimal = mark == "." if mark else sheet.separator in ", " and not commas
        self._seen: defaultdict[int, set[str]] = defaultdict(set)
        self._unread = sheet.rows(skip)

    def read(self, text: str, column: int, fraction: bool = False) -> float | int | None:
        """The number in a tidy text, or None. With `fraction`, a lone mark is the decimal one."""
        if not (marks := marks_of(text)):
            return None
        if len(marks) == 2 and ("," in text or "." in text):
            if fraction or ("." in text and self.points_are_decimal):
                marks = "," if "," in text else "."
            else:
                marks = self._mark or self._settle(text, column)
        digits = re.sub(r"[ '’,]" if marks[0] == "." else r"[ '’.]", "", text).replace(",", ".")
        return int(digits) if digits.lstrip("+-").isdigit() else float(digits)

    def _settle(self, text: str, column: int) -> str:
        if not self._seen:
            for cells in self._sheet.sample:
                self._learn(cells)
        while not self._seen[column] and (row := next(self._unread, None)):
            self._learn(row[1])
        if len(marks := self._seen[column] or self._everywhere()) == 1:
            return min(marks)
        whole = re.sub("[.,]", "", text)
        meanings = f"the whole number {whole} or the fraction {text.replace(',', '.')}"
        raise Ambiguous(f"{quoted(text)} could be {meanings}; {self._hint}")

    def _learn(self, cells: list[str]) -> None:
        for column in self._columns:
            if len(marks := marks_of(tidy(cells[column]))) == 1:
                self._seen[column].add(marks)

    def _everywhere(self) -> set[str]:
        return set().union(*self._seen.values())
