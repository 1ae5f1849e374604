"""The lines of a table's file. A workbook's sheet is first written out as CSV."""

import csv
import io
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.files import extension, opened, quoted

MAX_LINE = 2**20
"""Characters."""
WORKBOOK_MEMORY = 1000
"""Megabytes. Unlike text, a sheet is read whole, with room for every cell up to its last."""
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_UNREADABLE = (".numbers", ".parquet", ".zip", ".xlsb")

Cells = list[str]


class Source:
    """Of a workbook, it reads `sheet`, or else the only one with rows that `is_data`.

    `hint` ends the message about a wrong encoding.
    """

    def __init__(
        self,
        path: Path,
        is_data: Callable[[Cells], bool],
        sheet: str | None = None,
        encoding: str | None = None,
        hint: str = "",
    ) -> None:
        if extension(path) in _UNREADABLE:
            raise UserError(f"{path}: this kind of file cannot be read; save the table as CSV")
        self.path = self._text = path
        self._encoding = encoding or "utf-8-sig"
        self._hint = hint
        self._position: Callable[[], int] = int
        if extension(path) in WORKBOOKS:
            self._folder = TemporaryDirectory()  # it goes when the source does
            self._text = _choose(path, _unpack(path, Path(self._folder.name)), sheet, is_data)
            self._encoding = "utf-8"

    def progress(self) -> tuple[int, int]:
        """How many bytes the latest reader has passed, and of how many."""
        return self._position(), self._text.stat().st_size

    def lines(self) -> Iterator[str]:
        path = self.path
        with opened(self._text) as (data, disk):
            self._position = lambda: self._text.stat().st_size if disk.closed else disk.tell()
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


def _unpack(path: Path, folder: Path) -> dict[str, Path]:
    """A CSV file for each sheet, by its name."""
    if not find_spec("python_calamine"):
        advice = "install it with: pip install 'sensorgate[xlsx]'"
        raise UserError(f"reading {path} needs the extra `xlsx`; {advice}")
    program = [sys.executable, "-P", "-X", "utf8", "-m", "sensorgate.tables.workbook"]
    arguments = [str(path), str(folder), str(WORKBOOK_MEMORY)]
    done = subprocess.run([*program, *arguments], capture_output=True, encoding="utf-8")
    if done.returncode:
        too_large = f"it needs over {WORKBOOK_MEMORY:,} MB of memory"
        cause = too_large if done.returncode < 0 else done.stderr.strip().rpartition("\n")[2]
        advice = "delete any stray cells far from the table, or save it as CSV"
        raise UserError(f"{path} cannot be read as a workbook: {cause}; {advice}")
    return {name: folder / str(at) for at, name in enumerate(done.stdout.splitlines())}


def _choose(
    path: Path, sheets: dict[str, Path], name: str | None, is_data: Callable[[Cells], bool]
) -> Path:
    def has_table(name: str) -> bool:
        """A sheet of export details may have a date or two, but not in most of its rows."""
        with sheets[name].open(encoding="utf-8", newline="") as file:
            dated = [is_data(cells) for cells in islice(csv.reader(file), 1000) if any(cells)]
        return 2 * sum(dated) > len(dated)

    if name is None:
        if len(filled := list(filter(has_table, sheets))) > 1:
            listed = ", ".join(map(quoted, filled[:20]))
            raise UserError(f"{path} has tables on several sheets, {listed}; give --sheet")
        name = next(iter(filled or sheets), "")
    if name not in sheets:
        raise UserError(f"{path} has no sheet {quoted(name)}; {suggest(name, sheets)}")
    return sheets[name]
