"""Readings that cannot be true."""

from collections.abc import Iterator

import numpy as np

from sensorgate.api import Cells, Columns, Floats, Fresh, Ordinary, Outlier, Status, Verdict, Window
from sensorgate_plugins.outliers._readings import Series, each, earlier, is_reading, one, some

IMPOSSIBLE = "impossible"
LOOK_BACK = 64  # slots that are judged again when a series turns out to have limits
APPROACH = 0.7  # of the way from zero to a limit: a series that was this near may pass it
LASTING = 12  # different readings beyond what is plausible: the probe may have been moved


class Limits:
    """For each column. A configured range allows whatever is inside it."""

    def __init__(self, columns: Columns) -> None:
        plausible = columns.by_identity(lambda each: each.plausible, float).reshape(-1, 2)
        configured = np.isfinite(columns.low) | np.isfinite(columns.high)
        self.low: Floats = np.where(
            configured, columns.low, np.maximum(columns.possible_low, plausible[:, 0])
        )
        self.high: Floats = np.where(
            configured, columns.high, np.minimum(columns.possible_high, plausible[:, 1])
        )


class Range(Outlier):
    """Replaces a reading outside its field's `range`, or one that its quantity makes impossible.

    The limits themselves are allowed. A leap beyond what such a sensor can reach, such as -100 °C
    in a room, is impossible too. If it lasts and keeps moving, it is only suspect from then on.
    """

    def start(self) -> None:
        self._limits: Limits | None = None
        self._replaced: dict[int, tuple[int, float]] = {}
        """By column: the slot and the value of the last implausible reading that was replaced."""

    def applies_to(self, columns: Columns) -> bool:
        limits = columns.derived(Limits)
        return bool(np.isfinite(limits.low).any() or np.isfinite(limits.high).any())

    def ordinary(self, window: Window, latest: Floats) -> Ordinary:
        limits = window.columns.derived(Limits)
        return Ordinary(low=limits.low, high=limits.high)

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        limits = window.columns.derived(Limits)
        if limits is not self._limits:
            old = self._limits
            self._limits = limits
            self._replaced.clear()
            if old:
                yield from self._judge_again(window, old, limits)
        yield from self._judge(window, limits, Fresh.of(window, fresh))

    def _judge_again(self, window: Window, old: Limits, new: Limits) -> Iterator[Verdict]:
        """Some series are now taken for something else. A bad first reading hides the quantity."""
        width = min(len(old.low), len(new.low))
        low = new.low[:width]
        high = new.high[:width]
        wider = (low < old.low[:width]) | (high > old.high[:width])
        for column in wider.nonzero()[0].tolist():
            series = Series.of(window, column, len(window), raw=True)
            inside = (series.values >= low[column]) & (series.values <= high[column])
            yield series.clear(inside & (series.status != Status.MEASURED))
        narrower = (low > old.low[:width]) | (high < old.high[:width])
        first = max(len(window) - LOOK_BACK, 0)
        values = window.values[first:-1, :width]
        rows, columns = (((values < low) | (values > high)) & narrower).nonzero()
        cells = Cells(rows + first, columns)
        cells = cells[is_reading(window.status[cells.rows, columns])]
        yield from self._judge(window, new, Fresh.of(window, cells))

    def _judge(self, window: Window, limits: Limits, cells: Fresh) -> Iterator[Verdict]:
        columns = cells.columns
        outside = (cells.values < limits.low[columns]) | (cells.values > limits.high[columns])
        places = outside.nonzero()[0]
        if not len(places):
            return
        layout = window.columns
        cells = cells[places]
        values = cells.values
        columns = cells.columns
        impossible = values < layout.possible_low[columns]
        impossible |= values > layout.possible_high[columns]
        if some(impossible) == len(cells):
            yield Verdict(cells, Status.REPLACED, IMPOSSIBLE)
            return
        configured = (values < layout.low[columns]) | (values > layout.high[columns])
        yield Verdict(cells[impossible], Status.REPLACED, IMPOSSIBLE)
        yield Verdict(cells[configured & ~impossible], Status.REPLACED, "range")
        for row, column in each(cells[~configured & ~impossible]):
            if status := self._weigh(window, limits, row, column):
                yield Verdict(one(row, column), status, IMPOSSIBLE)

    def _weigh(self, window: Window, limits: Limits, row: int, column: int) -> int | None:
        """A dead probe repeats one value for weeks, and its history need not be read each time."""
        slot = window.first_slot + row
        value = window.values.item(row, column)
        replaced_at, replaced = self._replaced.pop(column, (slot, np.nan))
        status: int | None = Status.REPLACED
        read_at = window.first_slot + earlier(window, row, column)
        if not (value == replaced and read_at < replaced_at < slot):
            status = _status_of_implausible(window, limits, row, column)
        if status == Status.REPLACED:
            self._replaced[column] = slot, value
        return status


def _status_of_implausible(window: Window, limits: Limits, row: int, column: int) -> int | None:
    series = Series.of(window, column, LOOK_BACK * LASTING, end=row + 1, raw=True)
    too_low = series.values[-1] < limits.low[column]
    limit = (limits.low if too_low else limits.high)[column]
    sound = series.values[:-1][series.status[:-1] == Status.MEASURED]
    if len(sound) and APPROACH < sound[-1] / (limit or 1) < 1 / APPROACH:
        return None
    if len(sound) and (sound[-1] < limit) == too_low:
        return None
    beyond = (series.values < limit) == too_low
    start = len(beyond) - int(np.append(beyond[::-1], False).argmin())
    lasting = len(set(series.values[start:].tolist())) > LASTING
    return Status.SUSPECT if lasting else Status.REPLACED
