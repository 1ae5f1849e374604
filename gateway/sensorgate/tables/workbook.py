"""A program that writes a workbook's sheets as the CSV files 0, 1, ..., and prints their names.

It is a process of its own, with limited memory, because a tiny workbook can ask for any amount, and
the library then aborts.
"""

import csv
import resource
import sys
from pathlib import Path

from python_calamine import CalamineWorkbook


def unpack(path: str, folder: str, megabytes: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (int(megabytes) * 10**6,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    book = CalamineWorkbook.from_path(path)
    for at, name in enumerate(book.sheet_names):
        print(" ".join(name.split()))
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        with Path(folder, str(at)).open("w", encoding="utf-8", newline="") as file:
            for row in sheet.iter_rows():
                csv.writer(file).writerow(map(_text, row) if row.count("") < len(row) else ())


def _text(cell: object) -> str:
    """A workbook does not tell 21 from 21.0, and shows 15 digits."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


if __name__ == "__main__":
    unpack(*sys.argv[1:])
