"""The sliding window as plugins see it: read-only arrays, slots by series."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Final, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sensorgate.api.arrays import Floats, Ints, read_only
from sensorgate.api.columns import Columns


class Status:
    """The codes in `Window.status`. They are plain integers, which numpy compares fastest."""

    ABSENT: Final = 0  # no message lists the cell
    MEASURED: Final = 1
    SUSPECT: Final = 2
    HELD: Final = 3
    REPLACED: Final = 4
    IMPUTED: Final = 5
    MISSING: Final = 6
    NAMES: Final = ("absent", "measured", "suspect", "held", "replaced", "imputed", "missing")


@dataclass(frozen=True, eq=False)
class Cells:
    """Places in a window: `window.values[cells.rows, cells.columns]`.

    Index it with a mask to keep some.
    """

    rows: Ints
    columns: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Any) -> "Cells":
        return Cells(self.rows[which], self.columns[which])


_NO_CELLS = Cells(np.empty(0, np.int64), np.empty(0, np.int64))


@dataclass(frozen=True, eq=False)
class Gaps(Cells):
    """Cells to estimate, each with the rows of its series' nearest known values."""

    before: Ints
    """The row of the last known value; -1 if the window has none."""
    after: Ints
    """The row of the next known value; -1 while the gap is open."""

    def __getitem__(self, which: Any) -> "Gaps":
        return Gaps(self.rows[which], self.columns[which], self.before[which], self.after[which])


@dataclass(frozen=True, eq=False)
class Window:
    """A stream's recent slots, oldest first; the last row is the slot now closing.

    It starts with one row and grows to the configured length. It is valid only during the call:
    copy what you keep.
    """

    values: Floats
    """[row, column]: measured, suspect and held numbers.

    NaN for text, gaps and replaced readings; never estimates.
    """
    status: NDArray[np.uint8]
    """[row, column]: see `Status`."""
    columns: Columns
    slot: int
    """The last row's number: its time over the period.

    It rises by one a call, and by more after a total silence.
    """
    period: float
    resolution: Floats
    """[column]: the last decimal place that the series has used, such as 0.01.

    Estimates are rounded to it.
    """
    delays: NDArray[np.float32]
    """[row, node_id]: seconds from a reading's own time to its arrival; NaN where unknown."""
    changed: Cells = field(default_factory=lambda: _NO_CELLS)
    """For imputers: earlier cells whose value or status has changed since the last call.

    In a trial on known answers, they are the readings that have been hidden.
    """
    _replaced: Callable[[int, int], float] = field(default=lambda slot, column: np.nan, repr=False)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def first_slot(self) -> int:
        """The number of row 0."""
        return self.slot - len(self.values) + 1

    @property
    def times(self) -> Floats:
        """[row]: epoch seconds."""
        return np.arange(self.first_slot, self.slot + 1, dtype=np.float64) * self.period

    def trusted(self, rows: Any = slice(None), columns: Any = slice(None)) -> Floats:
        """A copy of `values[rows, columns]` with suspect readings as NaN: what may be used to
        estimate other series.
        """
        return np.where(
            self.status[rows, columns] == Status.SUSPECT, np.nan, self.values[rows, columns]
        )

    def raw(self, cells: Cells) -> Floats:
        """The values of these cells, with replaced readings as they came."""
        found = self.values[cells.rows, cells.columns]
        for at in (self.status[cells.rows, cells.columns] == Status.REPLACED).nonzero()[0]:
            found[at] = self._replaced(
                self.first_slot + int(cells.rows[at]), int(cells.columns[at])
            )
        return found

    def until(self, row: int) -> Self:
        """The window cut off after `row`."""
        rows = slice(row + 1)
        slot = self.first_slot + row
        return replace(
            self,
            values=self.values[rows],
            status=self.status[rows],
            delays=self.delays[rows],
            changed=_NO_CELLS,
            slot=slot,
        )

    def gaps(self, cells: Cells) -> Gaps:
        """These cells, with their nearest known values."""
        return Gaps(cells.rows, cells.columns, self._nearest(cells, -1), self._nearest(cells, 1))

    def _nearest(self, cells: Cells, direction: int) -> Ints:
        edge, stop_at = (0, np.maximum) if direction < 0 else (len(self) - 1, np.minimum)
        found: Ints = stop_at(cells.rows + direction, edge)
        within = cells.rows != edge
        further = np.isnan(self.values[found, cells.columns])
        found[further | ~within] = -1
        seeking = (further & within).nonzero()[0]
        near = 2
        far = 14
        while len(seeking):  # most gaps are short, so the search widens in steps
            steps = np.arange(near * direction, far * direction, direction)
            rows = stop_at(cells.rows[seeking][:, None] + steps, edge)
            lacking = np.isnan(self.values[rows, cells.columns[seeking][:, None]])
            each = np.arange(len(rows))
            first = lacking.argmin(axis=1)
            missed = lacking[each, first]
            found[seeking] = rows[each, first]
            seeking = seeking[missed]
            found[seeking] = -1
            seeking = seeking[rows[missed, -1] != edge]
            near = far
            far = min(far * 8, far + 256)
        return found

    @contextmanager
    def hiding(self, cells: Cells) -> Iterator[Gaps]:
        """Make these readings look lost for the length of a `with` block, to try a method on known
        answers.
        """
        at = cells.rows, cells.columns
        values = self.values.view()
        status = self.status.view()
        values.flags.writeable = status.flags.writeable = True
        kept = values[at], status[at]
        values[at] = np.nan
        status[at] = Status.IMPUTED
        try:
            yield self.gaps(cells)
        finally:
            values[at], status[at] = kept

    @classmethod
    def of(
        cls,
        values: ArrayLike,
        columns: Columns | None = None,
        period: float = 60.0,
        slot: int | None = None,
    ) -> Self:
        """A window over a [row, column] array with NaN for gaps, for tests.

        By default each column is a node.
        """
        table = np.array(values, np.float64)
        rows, width = table.shape
        return cls(
            read_only(table),
            read_only(np.where(np.isnan(table), Status.IMPUTED, Status.MEASURED).astype(np.uint8)),
            columns or Columns.of([(f"n{column}", "value") for column in range(width)]),
            rows - 1 if slot is None else slot,
            period,
            read_only(np.full(width, 1e-6)),
            np.broadcast_to(np.float32(np.nan), table.shape),
        )
