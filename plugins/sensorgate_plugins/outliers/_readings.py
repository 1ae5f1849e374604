"""Ways to read a window that skip what is no reading: gaps, held cells and replaced ones."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Caution, Cells, Floats, Fresh, Ints, Status, Verdict, Window

DAY = 86400
HOUR = 3600
HUGE = 1e15
"""Statistics clip readings to this size, so that their squares cannot overflow."""
LONGEST_REVISION = 300
"""How many slots back a fault is followed."""

some = np.count_nonzero
"""How many entries of a mask are set. For small arrays it costs a third of `.any()`."""

_CODES = np.arange(len(Status.NAMES))
_IS_READING = np.isin(_CODES, (Status.MEASURED, Status.SUSPECT))
_CAME = _IS_READING | (_CODES == Status.REPLACED)
_SHORT_GAP = 8  # slots that are searched one by one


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
        end = len(window.values) if end is None else end
        first = max(0, end - slots)
        status = window.status[first:end, column]
        places = (_CAME if raw else _IS_READING).take(status).nonzero()[0]
        rows = places + first
        status = status[places]
        values = window.values[first:end, column][places]
        if raw and Status.REPLACED in status.tobytes():
            values = window.raw(in_column(rows, column))
        if values.dot(values) < HUGE * HUGE:  # none is text or huge, as usual
            return cls(column, rows, values, status)
        numeric = ~np.isnan(values)
        return cls(column, rows[numeric], bounded(values[numeric]), status[numeric])

    def verdict(self, which: Any, status: int, reason: str = "") -> Verdict:
        """On the readings that an index, a slice or a mask picks."""
        return Verdict(self._cells(which), status, reason)

    def caution(self, which: Any, status: int, reason: str) -> Verdict:
        """The same, where the readings are no evidence against the sensor."""
        return Caution(self._cells(which), status, reason)

    def clear(self, which: Any) -> Verdict:
        """Withdraw this detector's flags."""
        return self.verdict(which, Status.MEASURED)

    def _cells(self, which: Any) -> Cells:
        return in_column(np.array(self.rows[which], ndmin=1), self.column)


def is_reading(status: NDArray[np.uint8]) -> Bools:
    """Measured or suspect."""
    return _IS_READING.take(status)


def among(cells: Fresh, wanted: Bools) -> Fresh:
    """The cells in the wanted columns."""
    kept = wanted[cells.columns].nonzero()[0]
    return cells if len(kept) == len(cells.columns) else cells[kept]


def suspected(cells: Cells, sure: Bools, reason: str) -> Iterator[Verdict]:
    """Flags for these cells, which blame the sensor only where that is `sure`."""
    blamed = some(sure)
    if blamed:
        yield Verdict(cells if blamed == len(sure) else cells[sure], Status.SUSPECT, reason)
    if blamed < len(sure):
        yield Caution(cells[~sure] if blamed else cells, Status.SUSPECT, reason)


def in_column(rows: Ints, column: int) -> Cells:
    columns = np.empty(len(rows), np.int64)
    columns.fill(column)
    return Cells(rows, columns)


def one(row: int, column: int) -> Cells:
    return Cells(np.array([row]), np.array([column]))


def earlier(window: Window, row: int, column: int) -> int:
    """The row of the reading before this cell; -1 if the window has none."""
    near = max(row - _SHORT_GAP, 0)
    for before in range(row - 1, near - 1, -1):
        if Status.MEASURED <= window.status.item(before, column) <= Status.SUSPECT:
            return before
    status = window.status[:near, column].tobytes()
    return max(status.rfind(Status.MEASURED), status.rfind(Status.SUSPECT))


def each(cells: Cells, *more: Ints) -> list[tuple[int, ...]]:
    """(row, column, ...) in time order, for the few cells that need a closer look."""
    arrays = (cells.rows, cells.columns, *more)
    return sorted(zip(*(array.tolist() for array in arrays), strict=True))


def age(window: Window, columns: Ints | int) -> Any:
    """Seconds since these series were first heard."""
    return (window.slot - window.columns.born[columns]) * window.period


def bounded(values: Floats) -> Floats:
    """Clipped to `HUGE`."""
    return np.minimum(np.maximum(values, -HUGE), HUGE)


def steps_of(values: Floats) -> Floats:
    """From each entry, or row, to the next. It costs a quarter of `np.diff`."""
    return values[1:] - values[:-1]


def quantile(values: NDArray[Any], share: float) -> float:
    """The nearest order statistic, at a fortieth of the cost of `np.quantile`. NaN if empty."""
    if not len(values):
        return np.nan
    ordered = values.copy()
    ordered.sort()
    return float(ordered.item(round(share * (len(values) - 1))))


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
    count = tally(wanted)
    result = np.full((len(count), max([2, *count.tolist()])), np.nan)
    result[np.arange(result.shape[1]) < count[:, None]] = bounded(table[wanted])
    return result


def tally(table: Bools) -> Ints:
    """How many entries of each row are set. A product is quicker than a sum of short rows."""
    found: Ints = table.dot(np.ones(table.shape[-1], np.float32)).astype(np.int64)
    return found


def counts(table: NDArray[Any]) -> Ints:
    """How many entries of each row are not NaN."""
    found: Ints = table.shape[-1] - tally(np.isnan(table))
    return found


class Ordered:
    """A table with each row in order, which puts NaN at its end."""

    def __init__(self, table: NDArray[Any]) -> None:
        self._table = table.copy()
        self._table.sort()
        self.last: Ints = np.isnan(self._table).argmax(axis=1) - 1
        """The place of each row's last number; its last place if it has none."""
        self.last[self.last < 0] = table.shape[1] - 1

    def quantiles(self, *shares: float) -> NDArray[Any]:
        """For each share, that quantile of every row."""
        return pick(self._table, (np.multiply.outer(shares, self.last) + 0.5).astype(np.int64))

    def medians(self) -> NDArray[Any]:
        rows = np.arange(len(self.last))
        lower = self.last >> 1
        found: NDArray[Any] = self._table[rows, lower] / 2
        found += self._table[rows, self.last - lower] / 2
        return found


def medians(table: NDArray[Any]) -> NDArray[Any]:
    """The median of every row, leaving out NaN."""
    return Ordered(table).medians()


def turn(change: Any) -> Any:
    """A change of angle, the short way round."""
    return (change + 180) % 360 - 180
