"""Plain k-nearest neighbours, the baseline of the `fknn` paper."""

import numpy as np

from sensorgate.api import Floats, Gaps, Imputer, Window
from sensorgate_plugins.imputers._similar import (
    SearchOptions,
    average_nearest,
    batches,
    distances,
    scaled,
)
from sensorgate_plugins.imputers._turns import gauges


class Knn(Imputer):
    """The series' mean over the k slots in which the whole stream looked most alike.

    Every gauge is scaled to 0..1, and slots are compared on the gauges that both have. It has no
    answer in a blackout.
    """

    class Options(SearchOptions, frozen=True):
        pass

    options: Options

    def impute(self, window: Window, gaps: Gaps) -> Floats:
        estimates = np.full(len(gaps), np.nan)
        table = window.trusted()
        features = scaled(table[:, gauges(window)])
        for rows in batches(np.unique(gaps.rows), len(window)):
            distance = distances(features[rows], features)
            in_batch = (gaps.rows >= rows[0]) & (gaps.rows <= rows[-1])
            for column in np.unique(gaps.columns[in_batch]):
                asked = in_batch & (gaps.columns == column)
                from_asked = distance[np.searchsorted(rows, gaps.rows[asked])]
                estimates[asked] = average_nearest(from_asked, table[:, column], self.options)
        return estimates
