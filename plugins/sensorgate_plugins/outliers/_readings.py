"""Ways to read a window that skip what is no reading: gaps, held cells and replaced ones."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Caution, Cells, Floats, Ints, Status, Verdict, Window

DAY = 86400
HOUR = 3600
HUGE = 1e15
"""Statistics clip readings to this size, so that their squares cannot overflow."""
LONGEST_REVISION = 300
"""How many slots back a fault is followed."""

some = np.count_nonzero
"""How many entries of a mask are set. For small arrays it costs a third of `.any()`."""


class Series(NamedTuple):
    """The readings of one column, oldest first, with no gaps between them."""

    column: int
    rows: Ints
    values: Floats
    status: NDArray[np.uint8]

    @classmethod
    def of(
        cls, window: Window, column: int, slots: int, end: int | None = None, raw: bool = False
    ) -> Self:
        """From the `slots` rows before `end`; with replaced readings as they came, if `raw`."""
        end = len(window) if end is None else end
        first = max(0, end - slots)
        status = window.status[first:end, column]
        wanted = is_reading(status)
        if raw:
            wanted |= status == Status.REPLACED
        rows = wanted.nonzero()[0] + first
        values = window.raw(in_column(rows, column)) if raw else window.values[rows, column]
        numeric = ~np.isnan(values)
        values = values[numeric].clip(-HUGE, HUGE)
        return cls(column, rows[numeric], values, status[wanted][numeric])

    def verdict(self, which: Any, status: int, reason: str = "") -> Verdict:
        """On the readings that an index, a slice or a mask picks."""
        return Verdict(in_column(np.atleast_1d(self.rows[which]), self.column), status, reason)

    def caution(self, which: Any, status: int, reason: str) -> Verdict:
        """The same, where the readings are no evidence against the sensor."""
        return Caution(*self.verdict(which, status, reason))

    def clear(self, which: Any) -> Verdict:
        """Withdraw this detector's flags."""
        return self.verdict(which, Status.MEASURED)


def is_reading(status: NDArray[np.uint8]) -> Bools:
    """Measured or suspect."""
    found: Bools = (status == Status.MEASURED) | (status == Status.SUSPECT)
    return found


def among(cells: Cells, wanted: Bools) -> Cells:
    """The cells in the wanted columns."""
    keep = wanted[cells.columns]
    return cells if some(keep) == len(keep) else Cells(cells.rows[keep], cells.columns[keep])


def in_column(rows: Ints, column: int) -> Cells:
    return Cells(rows, np.full(len(rows), column))


def one(row: int, column: int) -> Cells:
    return Cells(np.array([row]), np.array([column]))


def earlier(window: Window, cells: Cells) -> Ints:
    """The row of the reading before each cell; -1 if the window has none."""
    found = cells.rows - 1
    seeking = (~is_reading(window.status[found, cells.columns]) & (found >= 0)).nonzero()[0]
    found[seeking] = -1
    near = 2
    while len(seeking) and near < len(window):  # most gaps are short, so the search widens in steps
        far = min(near * 8, near + 256)
        rows = np.maximum(cells.rows[seeking, None] - np.arange(near, far), 0)
        heard = is_reading(window.status[rows, cells.columns[seeking, None]])
        hit = heard.any(axis=1)
        found[seeking[hit]] = pick(rows, heard.argmax(axis=1))[hit]
        seeking = seeking[~hit & (rows[:, -1] > 0)]
        near = far
    return found


def each(cells: Cells, *more: Ints) -> list[tuple[int, ...]]:
    """(row, column, ...) in time order, for the few cells that need a closer look."""
    arrays = (cells.rows, cells.columns, *more)
    return sorted(zip(*(array.tolist() for array in arrays), strict=True))


def age(window: Window, columns: Ints | int) -> Any:
    """Seconds since these series were first heard."""
    return (window.slot - window.columns.born[columns]) * window.period


def quantile(values: NDArray[Any], share: float) -> float:
    """The nearest order statistic, at a twentieth of the cost of `np.quantile`. NaN if empty."""
    return float(np.sort(values)[round(share * (len(values) - 1))]) if len(values) else np.nan


def median(values: NDArray[Any]) -> float:
    return quantile(values, 0.5)


def known(values: Floats) -> Floats:
    """Without NaN."""
    return values[~np.isnan(values)]


def pick(table: NDArray[Any], places: Ints) -> NDArray[Any]:
    """One entry from each row."""
    return table[np.arange(len(table)), places]


def packed(table: Floats, wanted: Bools) -> Floats:
    """Each row's wanted entries, moved to the front and followed by NaN, in two columns or more."""
    count = wanted.sum(axis=1)
    result = np.full((len(count), count.max(initial=2)), np.nan)
    result[np.arange(result.shape[1]) < count[:, None]] = table[wanted]
    return result.clip(-HUGE, HUGE, out=result)


def counts(table: NDArray[Any]) -> Ints:
    """How many entries of each row are not NaN."""
    found: Ints = table.shape[-1] - np.isnan(table).sum(axis=-1)
    return found


def quantiles(table: NDArray[Any], *shares: float) -> list[NDArray[Any]]:
    """For each share, that quantile of every row, leaving out NaN."""
    ordered = np.sort(table, axis=1)
    last = np.maximum(counts(ordered) - 1, 0)
    return [pick(ordered, (share * last + 0.5).astype(np.int64)) for share in shares]


def medians(table: NDArray[Any]) -> NDArray[Any]:
    """The median of every row, leaving out NaN."""
    ordered = np.sort(table, axis=1)
    count = counts(ordered)
    middle: NDArray[Any] = pick(ordered, (count - 1) // 2) / 2 + pick(ordered, count // 2) / 2
    return middle


def turn(change: Any) -> Any:
    """A change of angle, the short way round."""
    return (change + 180) % 360 - 180
