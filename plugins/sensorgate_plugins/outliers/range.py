"""Readings that cannot be true."""

from collections.abc import Iterator

import numpy as np

from sensorgate.api import Cells, Columns, Floats, Outlier, Status, Verdict, Window
from sensorgate_plugins.outliers._readings import Series, each, is_reading, some

IMPOSSIBLE = "impossible"
LOOK_BACK = 64  # slots that are judged again when a series turns out to have limits
APPROACH = 0.7  # of the way from zero to a limit: a series that was this near may pass it
LASTING = 12  # different readings beyond what is plausible: the probe may have been moved


class Limits:
    """For each column. A configured range allows whatever is inside it."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        plausible = np.array([each.plausible for each in columns.identity]).reshape(-1, 2)
        configured = np.isfinite(columns.low) | np.isfinite(columns.high)
        self.low: Floats = np.where(
            configured, columns.low, np.maximum(columns.possible_low, plausible[:, 0])
        )
        self.high: Floats = np.where(
            configured, columns.high, np.minimum(columns.possible_high, plausible[:, 1])
        )
        self.exist = bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())


class Range(Outlier):
    """Replaces a reading outside its field's `range`, or one that its quantity makes impossible.

    The limits themselves are allowed. A leap beyond what such a sensor can reach, such as -100 °C
    in a room, is impossible too. If it lasts and keeps moving, it is only suspect from then on.
    """

    def start(self) -> None:
        self._limits: Limits | None = None

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        limits = self._limits
        if limits is None or limits.columns is not window.columns:
            self._limits = Limits(window.columns)
            if limits:
                yield from _judge_again(window, limits, self._limits)
            limits = self._limits
        if limits.exist:
            yield from _judge(window, limits, fresh)


def _judge_again(window: Window, old: Limits, new: Limits) -> Iterator[Verdict]:
    """Some series are now taken for something else. A bad first reading hides the quantity."""
    width = min(len(old.low), len(new.low))
    low = new.low[:width]
    high = new.high[:width]
    wider = (low < old.low[:width]) | (high > old.high[:width])
    for column in wider.nonzero()[0].tolist():
        series = Series.of(window, column, len(window), raw=True)
        inside = (series.values >= low[column]) & (series.values <= high[column])
        yield series.clear(inside & (series.status != Status.MEASURED))
    narrower = ((low > old.low[:width]) | (high < old.high[:width])).nonzero()[0]
    first = max(len(window) - LOOK_BACK, 0)
    rows, places = is_reading(window.status[first:-1, narrower]).nonzero()
    yield from _judge(window, new, Cells(rows + first, narrower[places]))


def _judge(window: Window, limits: Limits, cells: Cells) -> Iterator[Verdict]:
    values = window.values[cells.rows, cells.columns]
    outside = (values < limits.low[cells.columns]) | (values > limits.high[cells.columns])
    if not some(outside):
        return
    layout = window.columns
    cells = cells[outside]
    values = values[outside]
    columns = cells.columns
    impossible = (values < layout.possible_low[columns]) | (values > layout.possible_high[columns])
    configured = (values < layout.low[columns]) | (values > layout.high[columns])
    yield Verdict(cells[impossible], Status.REPLACED, IMPOSSIBLE)
    yield Verdict(cells[configured & ~impossible], Status.REPLACED, "range")
    for row, column in each(cells[~configured & ~impossible]):
        yield from _judge_implausible(window, limits, row, column)


def _judge_implausible(window: Window, limits: Limits, row: int, column: int) -> Iterator[Verdict]:
    series = Series.of(window, column, LOOK_BACK * LASTING, end=row + 1, raw=True)
    too_low = series.values[-1] < limits.low[column]
    limit = (limits.low if too_low else limits.high)[column]
    sound = series.values[:-1][series.status[:-1] == Status.MEASURED]
    if len(sound) and APPROACH < sound[-1] / (limit or 1) < 1 / APPROACH:
        return
    if len(sound) and (sound[-1] < limit) == too_low:
        return
    beyond = (series.values < limit) == too_low
    start = len(beyond) - int(np.append(beyond[::-1], False).argmin())
    lasting = len(set(series.values[start:].tolist())) > LASTING
    yield series.verdict(-1, Status.SUSPECT if lasting else Status.REPLACED, IMPOSSIBLE)
