"""Columns that have only spaces between them.

A line with a word for every column is read in order. In any other line, such as a heading of two
words or a row with a blank, each word goes to the column that it stands over.
"""

import re
from collections.abc import Callable

from sensorgate.tables.sources import Cells

_WORD = re.compile(
    r"""  "[^"]*"
        | date\ +time\b
        | \d+[-/.]\d+[-/.]\d+\ +\d+:[\d:.+Z-]+(?:[ap]|\ ?[ap]m)?(?!\S)  # a date with its time
        | \S+(?:\ [(\[][^)\]]{1,20}[)\]])?  # a name with its unit
    """,
    re.IGNORECASE | re.VERBOSE,
)

Span = tuple[int, int]


class AlignedColumns:
    """Learns where the columns are from the rows of data among `lines`."""

    def __init__(self, lines: list[str], is_data: Callable[[Cells], bool]) -> None:
        self._is_data = is_data
        rows = [_spans(line) for line in lines if is_data(_words(line))]
        self.width = max(map(len, rows), default=0)
        full = [row for row in rows if len(row) == self.width]
        self._spans: list[Span] = [
            (min(start for start, _ in column), max(end for _, end in column))
            for column in zip(*full, strict=True)
        ]

    def split(self, line: str) -> Cells:
        """As many cells as there are columns, or the bare words if they do not line up."""
        words = _words(line)
        if len(words) == self.width or not self.width or "  " not in line:
            return words
        cells = [""] * self.width
        is_data = self._is_data(words)
        for word, span in zip(words, _spans(line), strict=True):
            overlaps = [min(span[1], end) - max(span[0], start) for start, end in self._spans]
            at = overlaps.index(max(overlaps))
            is_value = word.lstrip("+-")[:1].isdigit() and is_data
            if is_value and (cells[at] or not self._lines_up(span, at)):
                return words
            cells[at] = f"{cells[at]} {word}".lstrip()
        return cells

    def _lines_up(self, span: Span, at: int) -> bool:
        start, end = self._spans[at]
        return span[0] == start or span[1] == end


def _words(line: str) -> Cells:
    return [word.strip('"') for word in _WORD.findall(line)]


def _spans(line: str) -> list[Span]:
    return [word.span() for word in _WORD.finditer(line)]
