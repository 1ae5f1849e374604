"""The lines of a table's file. A workbook's sheet is first written out as CSV."""

import io
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.files import extension, opened

MAX_LINE = 2**20
"""Characters."""
WORKBOOK_MEMORY = 1000
"""Megabytes. Unlike text, a sheet is read whole, with room for every cell up to its last."""
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_UNREADABLE = (".numbers", ".parquet", ".zip", ".xlsb")

Cells = list[str]


class Source:
    """`hint` ends the message about a wrong encoding."""

    def __init__(
        self, path: Path, sheet: str | None = None, encoding: str | None = None, hint: str = ""
    ) -> None:
        if extension(path) in _UNREADABLE:
            raise UserError(f"{path}: this kind of file cannot be read; save the table as CSV")
        self.path = self._text = path
        self._encoding = encoding or "utf-8-sig"
        self._hint = hint
        self._position: Callable[[], int] = int
        self.warnings: list[str] = []
        if extension(path) in WORKBOOKS:
            self._copy = NamedTemporaryFile()  # noqa: SIM115 - it goes when the source does
            self._text = Path(self._copy.name)
            self._encoding = "utf-8"
            self.warnings = _unpack(path, sheet, self._text)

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


def _unpack(path: Path, sheet: str | None, target: Path) -> list[str]:
    """Write a sheet as CSV, and give the warnings."""
    if not find_spec("python_calamine"):
        advice = "install it with: pip install 'sensorgate[xlsx]'"
        raise UserError(f"reading {path} needs the extra `xlsx`; {advice}")
    program = [sys.executable, "-P", "-X", "utf8", "-m", "sensorgate.tables.workbook"]
    arguments = [str(path), sheet or "", str(target), str(WORKBOOK_MEMORY)]
    done = subprocess.run([*program, *arguments], capture_output=True, encoding="utf-8")
    if done.returncode:
        too_large = f"it needs over {WORKBOOK_MEMORY:,} MB; delete any cells far from the table"
        cause = too_large if done.returncode < 0 else done.stderr.strip().rpartition("\n")[2]
        raise UserError(f"{path} cannot be read as a workbook: {cause}")
    return done.stdout.splitlines()
