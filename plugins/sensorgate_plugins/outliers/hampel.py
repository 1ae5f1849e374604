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

    The scale is their median absolute deviation, and at least the series' resolution. Readings that
    it replaced still count towards the median, so a lasting step is accepted after half a window.
    It cannot tell a fault from the start of a real event, which is why it is no default.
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
        options = self.options
        cells = fresh[window.columns.kind[fresh.columns] == Kind.GAUGE]
        back = np.arange(1, options.slots + 1)
        rows, columns = np.broadcast_arrays(cells.rows[:, None] - back, cells.columns[:, None])
        status = window.status[np.maximum(rows, 0), columns]
        known = is_reading(status) | (options.replace & (status == Status.REPLACED))
        known &= rows >= 0
        past = np.full(rows.shape, np.nan)
        past[known] = window.raw(Cells(rows[known], columns[known]))
        centre = medians(past)
        deviation = MAD_TO_DEVIATION * medians(np.abs(past - centre[:, None]))
        scale = np.maximum(deviation, window.resolution[cells.columns])
        distance = np.abs(window.values[cells.rows, cells.columns] - centre)
        far = (distance > options.threshold * scale) & (known.sum(axis=1) >= FEWEST_READINGS)
        if far.any():
            said = Status.REPLACED if options.replace else Status.SUSPECT
            yield Verdict(cells[far], said, "hampel")
