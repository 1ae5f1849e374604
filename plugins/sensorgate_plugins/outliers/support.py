"""The support-degree test: section 5.1 of the `sdaf` paper."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate.api import Bools, Cells, Floats, Ints, Outlier, Status, Verdict, Window, option
from sensorgate_plugins.outliers._support import (
    MAJORITY,
    SupportOptions,
    by_field,
    support_degree,
    support_matrix,
    tolerance,
)


class Support(Outlier):
    """Doubts a series that stops moving with the same field on nearby nodes, or is far from them.

    It suits nodes that measure the same thing, and needs three of them in a slot. Without
    positions, a node is compared with those that agree with it best.
    """

    class Options(SupportOptions, frozen=True):
        neighbours: Annotated[int, option("Nodes that each is compared with", ge=MAJORITY - 1)] = 7

    options: Options

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        unsupported = np.zeros(len(fresh), bool)
        for columns in by_field(window):
            of_field = np.isin(fresh.columns, columns)
            for row in np.unique(fresh.rows[of_field]):
                unsupported |= (fresh.rows == row) & np.isin(
                    fresh.columns, self._judge(window.until(row), columns)
                )
        if unsupported.any():
            yield Verdict(fresh[unsupported], Status.SUSPECT, "support")

    def _judge(self, window: Window, columns: Ints) -> Ints:
        """Those of one field's columns whose last reading is unsupported."""
        columns = np.extract(~np.isnan(window.values[-1, columns]), columns)
        if len(columns) < MAJORITY:
            return columns[:0]
        # Without the earlier suspects, or one outlier would condemn the readings after it.
        block = window.trusted(slice(-self.options.slots, None), columns)
        block[-1] = window.values[-1, columns]
        matrix = support_matrix(block, tolerance(window, columns, block))
        degree = support_degree(matrix, self._nearest(matrix, window.columns.position[columns]))
        return columns[degree < self.options.threshold]

    def _nearest(self, matrix: Floats, positions: Floats) -> Bools:
        """[other, node]: whether the other is the node itself or one of its neighbours."""
        x, y = positions.T
        apart = -matrix if np.isnan(positions).any() else np.hypot(x - x[:, None], y - y[:, None])
        np.fill_diagonal(apart, -np.inf)
        nearest = np.zeros(matrix.shape, bool)
        np.put_along_axis(
            nearest, np.argsort(apart, axis=0)[: self.options.neighbours + 1], True, axis=0
        )
        return nearest
