"""Delimited text as spreadsheets and loggers save it: finds the separator and the header, and reads the rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.files import extension, opened, quoted

SEPARATORS = "\t;|,"  # the comma comes last, because it may be a decimal mark
MAX_LINE = 2**20
HEAD_LINES = 150
SAMPLE_ROWS = 2000
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".parquet", ".zip")
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum(me)?|gesamt|average|avg|mean|min(imum)?|max(imum)?|count):?", re.I
)

Cells = list[str]


def plain(name: str) -> str:
    """A column's name for comparing: `Node ID (hex)` is `nodeid`."""
    return re.sub(r"\(.*?\)|\[.*?\]|(utc|gmt) ?[+-][\d:]+|[\W_]", "", name[:200].casefold())


def is_summary(cells: Cells) -> bool:
    """Whether this is a row of totals or averages."""
    return any(_SUMMARY.fullmatch(cell.strip()) for cell in cells)


class Sheet:
    """`is_data` tells a row of data from titles; `is_header` knows a header by its plain names, if it can."""

    def __init__(
        self,
        path: Path,
        is_data: Callable[[Cells], bool],
        is_header: Callable[[set[str]], bool],
        encoding: str | None = None,
        encoding_hint: str = "",
    ) -> None:
        if extension(path) in _WORKBOOKS:
            raise UserError(
                f"{path}: {extension(path)} files cannot be read; save the table as CSV"
            )
        self.path, self._is_data = path, is_data
        self.position: Callable[[], int] = int
        """How many of the file's bytes the latest reader has passed."""
        self._encoding, self._encoding_hint = encoding or "utf-8-sig", encoding_hint
        head = list(islice(self._lines(), HEAD_LINES))
        if not any(line.strip() for line in head):
            raise UserError(f"{path} is empty")
        splits = {separator: _split(head, separator) for separator in SEPARATORS}
        self.separator = max(splits, key=lambda each: _fit(splits[each], is_data, is_header))
        self.header_line, self.header = self._find_header(
            splits[self.separator], is_data, is_header
        )
        self._preamble = self.header_line
        for line, cells in splits[self.separator]:  # rows of units or statistics below the header
            if line > self.header_line:
                if is_data(cells) or any(re.match(r"\s*[-+]?\d[^a-z/]*$", cell) for cell in cells):
                    break
                self._preamble = line
        if not any(
            is_data(cells) for line, cells in splits[self.separator] if line > self._preamble
        ):
            self._preamble = self.header_line
        self.sample = [
            cells for _, cells in islice(self.rows(lambda line, cause: None), SAMPLE_ROWS)
        ]

    def error(self, line: int, cause: str) -> UserError:
        return UserError(f"{self.path}, line {line}: {cause}")

    def column(self, index: int) -> list[str]:
        """The cells of a column that are not empty, from the first rows."""
        return [text for cells in self.sample if (text := cells[index].strip())]

    def rows(self, refuse: Callable[[int, str], None] | None = None) -> Iterator[tuple[int, Cells]]:
        """Each row below the header with its line number, as wide as the header. `refuse` hears of wider ones."""
        reader = csv.reader(self._lines(), delimiter=self.separator, skipinitialspace=True)
        width, previous = len(self.header), 0
        try:
            for cells in reader:
                line, previous = previous + 1, reader.line_num
                if line <= self._preamble:
                    continue
                if previous > line and _swallowed_rows(cells, self.separator, width):
                    raise self.error(line, 'a quotation mark (") is opened and not closed')
                if len(cells) != width or not cells[0].strip():
                    if _is_empty(cells) or self.is_remark(cells):
                        continue
                    if any(map(str.strip, cells[width:])):
                        self._too_wide(line, cells, refuse)
                        continue
                    cells = cells[:width] + [""] * (width - len(cells))
                yield line, cells
        except csv.Error as error:
            raise self.error(previous + 1, f'{error}; is a quotation mark (") left open?') from None

    def is_remark(self, cells: Cells) -> bool:
        """A comment, a code fence, or the header again where files were joined end to end."""
        if cells[0].startswith(("#", "```")):
            return not self._is_data(cells)
        return plain(cells[0]) == plain(self.header[0]) and list(map(plain, cells)) == list(
            map(plain, self.header)
        )

    def _too_wide(self, line: int, cells: Cells, refuse: Callable[[int, str], None] | None) -> None:
        cause = f"it has {len(cells)} cells and the header has {len(self.header)}; "
        cause += f"a cell that holds {quoted(self.separator)} must be in quotation marks"
        if refuse is None:
            raise self.error(line, cause)
        refuse(line, cause)

    def _lines(self) -> Iterator[str]:
        with opened(self.path) as (data, disk):
            self.position = lambda: self.path.stat().st_size if disk.closed else disk.tell()
            try:
                text = io.TextIOWrapper(data, self._encoding, newline="")
                while line := text.readline(MAX_LINE):
                    if len(line) == MAX_LINE:
                        raise UserError(
                            f"{self.path}: a line is longer than {MAX_LINE:,} characters"
                        )
                    yield line
            except LookupError:
                raise UserError(f"there is no text encoding called '{self._encoding}'") from None
            except UnicodeError:
                name = self._encoding.removesuffix("-sig").upper()
                raise UserError(
                    f"{self.path} is not {name} text; save it as CSV UTF-8{self._encoding_hint}"
                ) from None

    def _find_header(
        self,
        rows: list[tuple[int, Cells]],
        is_data: Callable[[Cells], bool],
        is_header: Callable[[set[str]], bool],
    ) -> tuple[int, Cells]:
        data = [(line, cells) for line, cells in rows if is_data(cells)]
        last, widest = (
            (data[-1][0], max(len(cells) for _, cells in data))
            if data
            else (HEAD_LINES + 1, MAX_LINE)
        )

        def merit(row: tuple[int, Cells]) -> tuple[bool, bool, int]:
            names = set(map(plain, row[1])) - {""}
            return is_header(names), len(row[1]) <= widest, len(names)

        candidates = [
            row for row in rows if row[0] < last and len(row[1]) > 1 and not is_data(row[1])
        ]
        if not candidates:
            raise UserError(
                f"{self.path}: found no header; a row must name the columns, "
                "with commas, semicolons or tabs between them"
            )
        line, header = max(candidates, key=merit)
        return line, [" ".join(name.split()) for name in header]


def _split(lines: list[str], separator: str) -> list[tuple[int, Cells]]:
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), []
    with suppress(csv.Error):  # `rows` reports it, if this proves to be the separator
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append((reader.line_num, cells))
    return rows


def _fit(
    rows: list[tuple[int, Cells]],
    is_data: Callable[[Cells], bool],
    is_header: Callable[[set[str]], bool],
) -> tuple[bool, bool, int, int]:
    split = [cells for _, cells in rows if len(cells) > 1]
    data = sum(map(is_data, split))
    return data > 0, any(is_header(set(map(plain, cells))) for cells in split), data, len(split)


def _is_empty(cells: Cells) -> bool:
    return not "".join(cells).strip(" \t\0\x1a\xa0")


def _swallowed_rows(cells: Cells, separator: str, width: int) -> bool:
    """Whether a cell of several lines holds what look like whole rows."""
    later = (line for cell in cells for line in cell.splitlines()[1:])
    return any(line.count(separator) == width - 1 and re.search(r"\d", line) for line in later)
