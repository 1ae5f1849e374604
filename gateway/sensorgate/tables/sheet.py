"""A table as spreadsheets and loggers save it: finds the separator and the header, and reads rows.

The first lines are split in each possible way, and the way that shows data and a header wins. The
header is the row above the data that looks most like one. Rows between it and the data hold units.
"""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.files import quoted
from sensorgate.tables.aligned import AlignedColumns
from sensorgate.tables.sources import Cells, Source

SEPARATORS = "\t;|,"  # the comma comes last, because it may be a decimal mark
HEAD_LINES = 150
SAMPLE_ROWS = 2000
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum(me)?|gesamt|average|avg|mean|min(imum)?|max(imum)?|count):?", re.I
)
_NUMBER = re.compile(r"\s*[-+]?\d[^a-z/]*$")

NumberedRows = list[tuple[int, Cells]]
Refuse = Callable[[int, str], None]
"""Told the line and the cause of a row that cannot be read."""


def plain(name: str) -> str:
    """A column's name for comparing: `Node ID (hex)` is `nodeid`."""
    return re.sub(r"\(.*?\)|\[.*?\]|(utc|gmt) ?[+-][\d:]+|[\W_]", "", name[:200].casefold())


def is_summary(cells: Cells) -> bool:
    """Whether this is a row of totals or averages."""
    return any(_SUMMARY.fullmatch(cell.strip()) for cell in cells)


class Sheet:
    """`is_data` tells a row of data from a title. `is_header` knows a header by its plain names."""

    def __init__(
        self,
        source: Source,
        is_data: Callable[[Cells], bool],
        is_header: Callable[[set[str]], bool],
    ) -> None:
        self.source = source
        self.path = source.path
        self._is_data = is_data
        self._is_header = is_header
        self._aligned: AlignedColumns | None = None
        self.separator = ","
        head = self._split_head()
        self.header_line, self._written = self._find_header(head)
        self.header = self._whole_header(head)
        below = self._below_header(head)
        self._preamble = below[-1][0] if below else self.header_line
        self.subheadings = [cells for _, cells in below]
        """Rows of units or statistics."""
        self.sample = list(islice(self.all_rows(), SAMPLE_ROWS))

    def error(self, line: int, cause: str) -> UserError:
        return UserError(f"{self.path}, line {line}: {cause}")

    def column(self, index: int) -> list[str]:
        """The cells of a column that are not empty, from the first rows."""
        return [text for cells in self.sample if (text := cells[index].strip())]

    def all_rows(self) -> Iterator[Cells]:
        """Those that can be read."""
        return (cells for _, cells in self.rows(lambda line, cause: None))

    def rows(self, refuse: Refuse | None = None) -> Iterator[tuple[int, Cells]]:
        """Each row below the header with its line number, as wide as the header."""
        width = len(self.header)
        for line, cells in self._records():
            if line <= self._preamble:
                continue
            if len(cells) != width or not cells[0].strip():
                if _is_empty(cells) or (len(cells) != width and self.is_remark(line, cells)):
                    continue
                # Between spaces, nothing shows which cell a short row lacks.
                is_short = self._aligned and len(cells) < width and self._is_data(cells)
                if is_short or any(map(str.strip, cells[width:])):
                    if refuse is None:
                        raise self.error(line, self._misfit(cells))
                    refuse(line, self._misfit(cells))
                    continue
                cells = cells[:width] + [""] * (width - len(cells))
            yield line, cells

    def is_remark(self, line: int, cells: Cells) -> bool:
        """A comment, or the header again where files were joined end to end."""
        if cells[0].startswith("#"):
            return not self._is_data(cells)
        written = list(map(plain, cells))
        if written == list(map(plain, self._written)):
            return True
        shared = set(written) & set(map(plain, self._written))
        if self._is_header(shared) and 2 * len(shared) > len(written):
            raise self.error(line, "a table with other columns begins; give each a file of its own")
        return False

    def _records(self) -> Iterator[tuple[int, Cells]]:
        if self._aligned:
            yield from enumerate(map(self._aligned.split, self.source.lines()), 1)
            return
        reader = csv.reader(self.source.lines(), delimiter=self.separator, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                if reader.line_num > line > self._preamble and self._swallowed_rows(cells):
                    raise self.error(line, 'a quotation mark (") is opened and not closed')
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise self.error(line, f'{error}; is a quotation mark (") left open?') from None

    def _swallowed_rows(self, cells: Cells) -> bool:
        """Whether a cell of several lines holds what look like whole rows."""
        later = (line for cell in cells for line in cell.splitlines()[1:])
        separators = len(self.header) - 1
        return any(
            line.count(self.separator) == separators and re.search(r"\d", line) for line in later
        )

    def _misfit(self, cells: Cells) -> str:
        advice = f"a cell that holds {quoted(self.separator)} needs quotation marks"
        if len(cells) < len(self.header):
            advice = "write NA where there is no reading"
        return f"it has {len(cells)} cells and the header has {len(self.header)}; {advice}"

    def _split_head(self) -> NumberedRows:
        """Choose the separator, and give the first rows. Spaces are the last resort."""
        lines = list(islice(self.source.lines(), HEAD_LINES))
        if not any(line.strip() for line in lines):
            raise UserError(f"{self.path} is empty")
        splits = {separator: _split(lines, separator) for separator in SEPARATORS}
        self.separator = max(splits, key=lambda each: self._fit(splits[each]))
        head = splits[self.separator]
        kinds = {self._is_data(cells) for _, cells in head if len(cells) > 1}
        if kinds == {True, False} or (aligned := AlignedColumns(lines, self._is_data)).width < 2:
            return head
        self._aligned = aligned
        self.separator = " "
        return [(at, aligned.split(line)) for at, line in enumerate(lines, 1) if line.strip()]

    def _fit(self, rows: NumberedRows) -> tuple[bool, bool, int, int]:
        split = [cells for _, cells in rows if len(cells) > 1]
        data = sum(map(self._is_data, split))
        has_header = any(self._is_header(set(map(plain, cells))) for cells in split)
        return data > 0, has_header, data, len(split)

    def _find_header(self, head: NumberedRows) -> tuple[int, Cells]:
        data = {line: len(cells) for line, cells in head if self._is_data(cells)}
        last = max(data, default=HEAD_LINES + 1)

        def merit(row: tuple[int, Cells]) -> tuple[bool, bool, int]:
            names = set(map(plain, row[1])) - {""}
            fits = not data or len(row[1]) <= max(data.values())
            return self._is_header(names), fits, len(names)

        candidates = [
            (line, cells)
            for line, cells in head
            if line < last and len(cells) > 1 and line not in data
        ]
        if not candidates:
            raise UserError(
                f"{self.path}: found no header; a row must name the columns, "
                "with commas, semicolons, tabs or spaces between them"
            )
        return max(candidates, key=merit)

    def _whole_header(self, head: NumberedRows) -> Cells:
        """With the upper halves of names that take two lines, and a place for R's row names."""
        header = _tidy_names(self._written)
        above = dict(head).get(self.header_line - 1, [])
        if sum(map(bool, above)) > 1 and len(above) <= len(header) and not self._is_data(above):
            joined = _tidy_names(map(" ".join, zip_longest(above, header, fillvalue="")))
            if _repeats(joined) < _repeats(header):
                header = joined
        data = [cells for line, cells in head if line > self.header_line and self._is_data(cells)]
        time = next((at for at, name in enumerate(header) if self._is_header({plain(name)})), None)
        if time is None or {len(cells) for cells in data} != {len(header) + 1}:
            return header
        shifted = self._is_data([data[0][time + 1]]) and not self._is_data([data[0][time]])
        return ["", *header] if shifted else header

    def _below_header(self, head: NumberedRows) -> NumberedRows:
        below = [(line, cells) for line, cells in head if line > self.header_line]
        if not any(self._is_data(cells) for _, cells in below):
            return []
        first = next(
            at
            for at, (_, cells) in enumerate(below)
            if self._is_data(cells) or any(map(_NUMBER.match, cells))
        )
        return below[:first]


def _split(lines: list[str], separator: str) -> NumberedRows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # `rows` reports it, if this proves to be the separator
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append((reader.line_num, cells))
    return rows


def _tidy_names(names: Iterable[str]) -> Cells:
    return [unicodedata.normalize("NFC", " ".join(name.split())) for name in names]


def _repeats(names: Cells) -> int:
    written = list(filter(None, names))
    return len(written) - len(set(written))


def _is_empty(cells: Cells) -> bool:
    return not "".join(cells).strip(" \t\0\x1a\xa0")
