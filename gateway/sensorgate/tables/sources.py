"""The lines of a table's file. A workbook's sheet is given as lines of CSV."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.files import extension, opened, quoted

MAX_LINE = 2**20
"""Characters."""
MAX_WORKBOOK = 200_000_000
"""Bytes when unpacked. Unlike text, a workbook is read into memory."""
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREADABLE = (".numbers", ".parquet", ".zip")

Cells = list[str]


class TextFile:
    """`hint` ends the message about a wrong encoding."""

    def __init__(self, path: Path, encoding: str | None = None, hint: str = "") -> None:
        if extension(path) in _UNREADABLE:
            raise UserError(f"{path}: this kind of file cannot be read; save the table as CSV")
        self.path = path
        self.position: Callable[[], int] = int
        """How many of the file's bytes the latest reader has passed."""
        self._encoding = encoding or "utf-8-sig"
        self._hint = hint

    def lines(self) -> Iterator[str]:
        path = self.path
        with opened(path) as (data, disk):
            self.position = lambda: path.stat().st_size if disk.closed else disk.tell()
            try:
                text = io.TextIOWrapper(data, self._encoding, newline="")
                while line := text.readline(MAX_LINE):
                    if len(line) == MAX_LINE:
                        raise UserError(f"{path}: a line is longer than {MAX_LINE:,} characters")
                    yield line
            except LookupError:
                raise UserError(f"there is no text encoding called '{self._encoding}'") from None
            except UnicodeError:
                name = self._encoding.removesuffix("-sig").upper()
                advice = f"save it as CSV UTF-8{self._hint}"
                raise UserError(f"{path} is not {name} text; {advice}") from None


class Workbook:
    """The sheet called `name`, or else the only one with rows that `is_data`."""

    def __init__(self, path: Path, is_data: Callable[[Cells], bool], name: str | None) -> None:
        self.path = path
        self.position: Callable[[], int] = int
        sheets = _read_sheets(path)
        if name is None:
            filled = [each for each, rows in sheets.items() if _has_table(rows, is_data)]
            if len(filled) > 1:
                listed = ", ".join(map(quoted, filled[:20]))
                raise UserError(f"{path} has tables on several sheets, {listed}; give --sheet")
            name = next(iter(filled or sheets), "")
        if name not in sheets:
            raise UserError(f"{path} has no sheet {quoted(name)}; {suggest(name, sheets)}")
        self._rows = sheets[name]

    def lines(self) -> Iterator[str]:
        for row in self._rows:
            line = io.StringIO()
            csv.writer(line).writerow(map(_text, row))
            yield line.getvalue()


Source = TextFile | Workbook


def open_source(
    path: Path,
    is_data: Callable[[Cells], bool],
    sheet: str | None = None,
    encoding: str | None = None,
    encoding_hint: str = "",
) -> Source:
    if extension(path) in WORKBOOKS:
        return Workbook(path, is_data, sheet)
    return TextFile(path, encoding, encoding_hint)


def _read_sheets(path: Path) -> dict[str, list[list[Any]]]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        advice = "install it with: pip install 'sensorgate[xlsx]'"
        raise UserError(f"reading {path} needs the extra `xlsx`; {advice}") from None
    if _unpacked_size(path) > MAX_WORKBOOK:
        raise UserError(f"{path} unpacks to over {MAX_WORKBOOK:,} bytes; save the table as CSV")
    try:
        with CalamineWorkbook.from_path(path) as book:
            return {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise UserError(f"{path} cannot be read as a workbook: {error}") from None


def _unpacked_size(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:  # .xls is not packed
        return path.stat().st_size


def _has_table(rows: list[list[Any]], is_data: Callable[[Cells], bool]) -> bool:
    """A sheet of export details may have a date or two, but not in most of its rows."""
    dated = [is_data(list(map(_text, row))) for row in rows[:1000] if any(row)]
    return 2 * sum(dated) > len(dated)


def _text(cell: Any) -> str:
    """A workbook does not tell 21 from 21.0, and shows 15 digits."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)
