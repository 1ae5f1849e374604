"""Ways to read a window that skip what is no reading: gaps, held cells and replaced ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Cells, Floats, Ints, Status, Verdict, Window

HUGE = 1e15
"""Statistics clip readings to this size, so that their squares cannot overflow."""
LONGEST_REVISION = 300
"""How many slots back a fault is followed."""


class Series(NamedTuple):
    """The readings of one column, oldest first, with no gaps between them."""

    column: int
    rows: Ints
    values: Floats
    status: NDArray[np.uint8]

    @classmethod
    def of(
        cls, window: Window, column: int, slots: int, end: int | None = None, raw: bool = False
    ) -> "Series":
        """From the `slots` rows before `end`; with replaced readings as they came, if `raw`."""
        end = len(window) if end is None else end
        first = max(0, end - slots)
        status = window.status[first:end, column]
        wanted = is_reading(status) | (status == Status.REPLACED) if raw else is_reading(status)
        rows = wanted.nonzero()[0] + first
        values = (
            window.raw(Cells(rows, np.full(len(rows), column)))
            if raw
            else window.values[rows, column]
        )
        known = ~np.isnan(values)
        return cls(column, rows[known], values[known].clip(-HUGE, HUGE), status[wanted][known])

    def verdict(self, which: Any, status: int, reason: str = "") -> Verdict:
        """On the readings that an index, a slice or a mask picks."""
        rows = np.atleast_1d(self.rows[which])
        return Verdict(Cells(rows, np.full(len(rows), self.column)), status, reason)


def is_reading(status: NDArray[np.uint8]) -> Bools:
    """Measured or suspect."""
    found: Bools = (status == Status.MEASURED) | (status == Status.SUSPECT)
    return found


def among(cells: Cells, wanted: Bools) -> Cells:
    """The cells in the wanted columns."""
    keep = wanted[cells.columns]
    return cells if keep.all() else Cells(cells.rows[keep], cells.columns[keep])


def earlier(window: Window, cells: Cells) -> Ints:
    """The row of the reading before each cell; -1 if the window has none."""
    found = cells.rows - 1
    seeking = (~is_reading(window.status[found, cells.columns]) & (found >= 0)).nonzero()[0]
    found[seeking] = -1
    near = 2
    while len(seeking) and near < len(window):  # most gaps are short, so the search widens in steps
        far = min(near * 8, near + 256)
        rows = np.maximum(cells.rows[seeking, None] - np.arange(near, far), 0)
        known = is_reading(window.status[rows, cells.columns[seeking, None]])
        hit = known.any(axis=1)
        found[seeking[hit]] = pick(rows, known.argmax(axis=1))[hit]
        seeking, near = seeking[~hit & (rows[:, -1] > 0)], far
    return found


def each(cells: Cells, *more: Ints) -> list[tuple[int, ...]]:
    """(row, column, ...) in time order, for the few cells that a test of the whole slot has singled out."""
    return sorted(
        zip(*(array.tolist() for array in (cells.rows, cells.columns, *more)), strict=True)
    )


def one(row: int, column: int) -> Cells:
    return Cells(np.array([row]), np.array([column]))


def quantile(values: NDArray[Any], share: float) -> float:
    """The nearest order statistic of a short array, at a twentieth of the cost of `np.quantile`. NaN if empty."""
    return float(np.sort(values)[round(share * (len(values) - 1))]) if len(values) else np.nan


def pick(table: NDArray[Any], places: Ints) -> NDArray[Any]:
    """One entry from each row."""
    return table[np.arange(len(table)), places]


def packed(table: Floats, wanted: Bools) -> Floats:
    """Each row's wanted entries, moved to the front and followed by NaN. There are at least two columns."""
    count = wanted.sum(axis=1)
    result = np.full((len(count), count.max(initial=2)), np.nan)
    result[np.arange(result.shape[1]) < count[:, None]] = table[wanted]
    return result.clip(-HUGE, HUGE, out=result)


def quantiles(table: NDArray[Any], *shares: float) -> list[NDArray[Any]]:
    """For each share, that quantile of every row, leaving out NaN."""
    ordered = np.sort(table, axis=1)
    last = np.maximum((ordered == ordered).sum(axis=1) - 1, 0)
    return [pick(ordered, (share * last + 0.5).astype(np.int64)) for share in shares]


def medians(table: NDArray[Any]) -> NDArray[Any]:
    """The median of every row, leaving out NaN."""
    ordered = np.sort(table, axis=1)
    count = (ordered == ordered).sum(axis=1)
    middle: NDArray[Any] = pick(ordered, (count - 1) // 2) / 2 + pick(ordered, count // 2) / 2
    return middle


def turn(change: Any) -> Any:
    """A change of angle, the short way round."""
    return (change + 180) % 360 - 180
