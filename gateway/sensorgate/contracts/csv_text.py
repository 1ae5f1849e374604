"""Lines of CSV in which text stays text, also in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

# A spreadsheet set to another separator would start a cell after a semicolon or a tab, even inside
# quotation marks.
_FORMULA = re.compile(r"(^|[;,\t\r\n])(?=[ \xa0\"]*[=+\-@＝＋－＠])|^(?=\s)")
END = csv.excel.lineterminator


def line(values: Iterable[Any]) -> str:
    """A whole line of CSV, in which no text is a formula to a spreadsheet."""
    return "".join(map(cell, values)).removeprefix(",") + END


def cell(value: Any) -> str:
    """With the comma before it."""
    if type(value) is str:
        return text_cell(value)
    if type(value) is bool:
        return ",true" if value else ",false"
    return "," if value is None else f",{value}"


@lru_cache(4096)
def text_cell(text: str) -> str:
    """With an apostrophe where a spreadsheet would see a formula, and controls escaped."""
    printable = re.sub(
        r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]", lambda match: f"\\x{ord(match[0]):02x}", text
    )
    csv.writer(written := io.StringIO()).writerow(["", _FORMULA.sub(r"\1'", printable)])
    return written.getvalue().removesuffix(END)
