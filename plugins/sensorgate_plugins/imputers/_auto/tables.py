"""Large tables that take memory only as they are needed, and grow without a second copy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Ints
from sensorgate_plugins.imputers._auto import Singles

CHUNK_CELLS = 16_000
"""Handled at once, which bounds the temporaries."""
_SPARE_ROWS = 16


def add_rows(table: NDArray[Any], count: int) -> None:
    """In place, filled with zeros. No older view may be used afterwards."""
    table.resize((len(table) + count, *table.shape[1:]), refcheck=False)


def add_columns(table: NDArray[Any], count: int) -> None:
    """In place and on the left, repeating the first. No older view may be used afterwards."""
    rows, length = table.shape
    table.resize((rows, length + count), refcheck=False)
    old = table.reshape(-1)[: rows * length].reshape(rows, length)
    step = max(1, CHUNK_CELLS // length)
    for first in reversed(range(0, rows, step)):  # each moves onto rows that have moved already
        some = slice(first, first + step)
        table[some, count:] = old[some].copy()
        table[some, :count] = table[some, count, None]


class Sparse:
    """A matrix for each column, of which only those that have been put take room."""

    def __init__(self, height: int, width: int) -> None:
        self._table: Singles = np.zeros((1, height, width), np.float32)
        self._rows: Ints = np.zeros(0, np.int64)
        """[column]: its row of the table. Row 0 stays zero, for those that have none."""
        self._used = 1

    def resize(self, columns: int) -> None:
        """Make room for so many columns."""
        self._rows = np.pad(self._rows, (0, columns - len(self._rows)))

    def put(self, column: int, matrix: Singles) -> None:
        """Set a column's matrix."""
        if not self._rows[column]:
            if self._used == len(self._table):
                add_rows(self._table, _SPARE_ROWS + self._used // 16)
            self._rows[column] = self._used
            self._used += 1
        self._table[self._rows[column]] = matrix

    def forget(self, columns: Ints) -> None:
        """Put these back to zero."""
        self._table[self._rows[columns]] = 0

    def of(self, columns: Ints) -> Singles:
        """[column, height, width]: a copy of these columns' matrices."""
        return self._table.take(self._rows[columns], axis=0)
