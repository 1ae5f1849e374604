"""The Hampel filter."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate import api
from sensorgate.api import Cells, Kind, Outlier, Status, Verdict, Window, option
from sensorgate_plugins.outliers._readings import is_reading, medians

MAD_TO_DEVIATION = 1.4826
FEWEST_READINGS = 3


class Hampel(Outlier):
    """Flags a gauge's reading that lies far from the median of those just before it.

    The scale is their median absolute deviation, and at least the series' resolution. Readings that it replaced still
    count towards the median, so a lasting step is accepted after half a window. It cannot tell a fault from the start
    of a real event, which is why it is no default.
    """

    class Options(api.Options, frozen=True):
        slots: Annotated[int, option("How far back to look", ge=FEWEST_READINGS, le=1000)] = 15
        threshold: Annotated[
            float, option("Standard deviations that a reading may lie from the median", gt=0)
        ] = 3.0
        replace: Annotated[
            bool, option("Replace such readings, where otherwise they are suspect")
        ] = False

    options: Options

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        cells = fresh[window.columns.kind[fresh.columns] == Kind.GAUGE]
        rows, columns = np.broadcast_arrays(
            cells.rows[:, None] - np.arange(1, self.options.slots + 1), cells.columns[:, None]
        )
        status = window.status[np.maximum(rows, 0), columns]
        known = (rows >= 0) & (
            is_reading(status) | (self.options.replace & (status == Status.REPLACED))
        )
        past = np.full(rows.shape, np.nan)
        past[known] = window.raw(Cells(rows[known], columns[known]))
        centre = medians(past)
        scale = np.maximum(
            MAD_TO_DEVIATION * medians(np.abs(past - centre[:, None])),
            window.resolution[cells.columns],
        )
        far = (
            np.abs(window.values[cells.rows, cells.columns] - centre)
            > self.options.threshold * scale
        )
        far &= known.sum(axis=1) >= FEWEST_READINGS
        if far.any():
            yield Verdict(
                cells[far], Status.REPLACED if self.options.replace else Status.SUSPECT, "hampel"
            )
