"""Totals, of which one wrong value is wrong for ever, since consumers take differences.

A total is `measured` only when it is confirmed: it follows on from the last confirmed one at a
pace that the meter has shown. Most readings do, and cost one comparison for the whole slot. Any
other starts an excursion, which `ledger.py` follows reading by reading.
"""

from collections.abc import Iterator

import numpy as np

from sensorgate.api import Bools, Cells, Columns, Fresh, Kind, Outlier, Status, Verdict, Window
from sensorgate_plugins.outliers._readings import Series, among, earlier, is_reading, some
from sensorgate_plugins.outliers.counter.ledger import DROP, Ledger
from sensorgate_plugins.outliers.counter.totals import Totals

REVIEW = 16  # slots between two looks at a total that only repeats its drop


class Counter(Outlier):
    """Keeps a total that falls or leaps unconfirmed, until later readings show what it was.

    If the total returns to the level that it left, that was a glitch, and is replaced. If it stays,
    it was a restart, a new meter or a real burst, and is restored. A daily total may fall at
    midnight.
    """

    memory: Totals

    def start(self) -> None:
        self.memory = Totals()
        self._columns: Columns | None = None

    def applies_to(self, columns: Columns) -> bool:
        return bool(columns.derived(_counters).any())

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        if window.columns is not self._columns:
            self._columns = window.columns
            yield from self._release(window)
        counters = window.columns.derived(_counters)
        if not len(cells := among(Fresh.of(window, fresh), counters)):
            return
        late = np.zeros(len(counters), bool)
        if cells.late:
            late[cells.columns[cells.rows < len(window) - 1]] = True
        odd = ~self._follow_on(window, cells, ~late[cells.columns])
        if not some(odd):
            return
        cells = cells[odd]
        repeated = self._repeat_a_drop(window, cells) & ~late[cells.columns]
        yield Verdict(cells[repeated], Status.REPLACED, DROP)
        for column in sorted(set(cells.columns[~repeated].tolist())):
            rows = np.sort(cells.rows[cells.columns == column])
            yield from Ledger(window, self.memory, column, self.stream.timezone).judge(rows)

    def _release(self, window: Window) -> Iterator[Verdict]:
        """Give back what is being held of series that have proved to be no totals."""
        kinds = window.columns.kind
        held = ~np.isnan(self.memory.away_since[: len(kinds)])
        columns = (held & (kinds != Kind.COUNTER) & (kinds != Kind.STATE)).nonzero()[0]
        self.memory.forget(columns)
        for column in columns.tolist():
            yield Series.of(window, column, len(window), raw=True).clear(slice(None))

    def _follow_on(self, window: Window, cells: Fresh, in_order: Bools) -> Bools:
        """Confirm the readings that follow on from a confirmed one, and say which they are."""
        memory = self.memory
        columns = cells.columns
        before = cells.rows - 1
        for at in (~is_reading(window.status[before, columns])).nonzero()[0].tolist():
            before[at] = earlier(window, cells.rows.item(at), columns.item(at))
        values = cells.values
        totals = window.values[before, columns]
        rises = values - totals
        gaps = cells.rows - before
        plain: Bools = in_order & (before >= 0) & np.isnan(memory.away_since[columns])
        plain &= window.status[before, columns] == Status.MEASURED
        plain &= (rises >= 0) & (rises <= memory.reach(window, columns, totals, gaps))
        memory.count(window, columns[plain], values[plain], rises[plain], gaps[plain])
        return plain

    def _repeat_a_drop(self, window: Window, cells: Fresh) -> Bools:
        """A dead meter may repeat its zero for hours, and need not be examined every time."""
        same: Bools = cells.values == self.memory.dropped_to[cells.columns]
        same &= window.status[cells.rows - 1, cells.columns] == Status.REPLACED
        return same & (window.slot % REVIEW != 0)


def _counters(columns: Columns) -> Bools:
    found: Bools = columns.kind == Kind.COUNTER
    return found
