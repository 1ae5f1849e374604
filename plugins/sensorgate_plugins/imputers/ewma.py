"""The exponentially weighted moving average, as the alignment paper's baseline."""

from typing import Annotated

import numpy as np

from sensorgate import api
from sensorgate.api import Cells, Floats, Gaps, Imputer, Window, option


class Ewma(Imputer):
    """The mean of the readings around a gap, with weights that halve at each slot of distance.

    Where fewer than two readings lie within `k` slots, it looks as far as the second nearest.
    """

    class Options(api.Options, frozen=True):
        k: Annotated[int, option("Slots on each side", ge=1, le=50)] = 4

    options: Options

    def impute(self, window: Window, gaps: Gaps) -> Floats:
        found = [gaps.before, gaps.after]
        before = gaps.before
        after = gaps.after
        for _ in range(max(self.options.k - 1, 1)):
            before = np.where(
                before >= 0, window.gaps(Cells(np.maximum(before, 0), gaps.columns)).before, -1
            )
            after = np.where(
                after >= 0, window.gaps(Cells(after % len(window), gaps.columns)).after, -1
            )
            found += [before, after]
        rows = np.array(found)
        distance = np.where(rows >= 0, np.abs(rows - gaps.rows), len(window))
        nearest, second = np.sort(distance, axis=0)[:2]
        used = (rows >= 0) & (distance <= np.maximum(second, self.options.k))
        weights = used * 0.5 ** (distance - nearest)
        shares = weights / np.maximum(weights.sum(axis=0), 1)
        mean = (shares * np.where(used, window.values[rows, gaps.columns], 0)).sum(axis=0)
        return np.where(used.any(axis=0), mean, np.nan)
