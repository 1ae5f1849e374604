"""What the piecewise cubic imputers share."""

from typing import ClassVar

import numpy as np

from sensorgate.api import Floats, Gaps, Imputer, Window

MARGIN = 32
"""Readings used beyond the gaps.

A spline's pull falls by half or more with each, and the other curves reach three.
"""


class Curve(Imputer):
    """Draws one of scipy's curves through a series.

    A cubic runs away beyond its last point, so open gaps are left.
    """

    interpolator: ClassVar[str]
    """A class in `scipy.interpolate`."""

    def start(self) -> None:
        from scipy import interpolate

        self._through = getattr(interpolate, self.interpolator)

    def impute(self, window: Window, gaps: Gaps) -> Floats:
        estimates = np.full(len(gaps), np.nan)
        closed = (gaps.before >= 0) & (gaps.after >= 0)
        for column in np.unique(gaps.columns[closed]):
            asked = closed & (gaps.columns == column)
            rows = gaps.rows[asked]
            series = window.values[:, column]
            known = np.flatnonzero(~np.isnan(series))
            first, last = np.searchsorted(known, [rows.min(), rows.max()])
            known = known[max(first - MARGIN, 0) : last + MARGIN]
            if len(known) > 2:
                estimates[asked] = self._through(known, series[known])(rows)
        return estimates
