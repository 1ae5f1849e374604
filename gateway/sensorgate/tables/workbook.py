"""A program that writes a workbook's sheet as CSV: the named one, or else the longest.

It is a process of its own, with limited memory, because a tiny workbook can ask for any amount, and
the library then aborts.
"""

import csv
import resource
import sys
from pathlib import Path

from python_calamine import CalamineWorkbook

from sensorgate.contracts.errors import suggest


def unpack(path: str, name: str, target: str, megabytes: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (int(megabytes) * 10**6,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    book = CalamineWorkbook.from_path(path)
    if name and name not in book.sheet_names:
        sys.exit(f"it has no sheet {name!r}; {suggest(name, book.sheet_names)}")
    names = [name] if name else book.sheet_names
    sheets = [book.get_sheet_by_name(each, load_merged_cells=False) for each in names]
    longest = max(sheets, key=lambda sheet: sheet.height)
    if others := [repr(sheet.name) for sheet in sheets if sheet.height and sheet is not longest]:
        print(f"sheets not read: {', '.join(others)} (or give --sheet)")
    with Path(target).open("w", encoding="utf-8", newline="") as file:
        for row in longest.iter_rows():
            csv.writer(file).writerow(map(_text, row) if row.count("") < len(row) else ())


def _text(cell: object) -> str:
    """A workbook does not tell 21 from 21.0, and shows 15 digits."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


if __name__ == "__main__":
    unpack(*sys.argv[1:])
