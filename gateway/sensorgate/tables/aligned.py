"""Columns that have only spaces between them.

A row of data has a word for every column. In a heading, which may have two words or none, each word
goes to the column that it stands over.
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
        words = _words(line)
        is_full = len(words) == self.width and line[: self._spans[0][1]].strip()
        if is_full or "  " not in line or self._is_data(words):
            return words
        cells = [""] * self.width
        for word, span in zip(words, _spans(line), strict=True):
            overlaps = [min(span[1], end) - max(span[0], start) for start, end in self._spans]
            at = overlaps.index(max(overlaps))
            cells[at] = f"{cells[at]} {word}".lstrip()
        return cells


def _words(line: str) -> Cells:
    return [word.strip('"') for word in _WORD.findall(line)]


def _spans(line: str) -> list[Span]:
    return [word.span() for word in _WORD.finditer(line)]
