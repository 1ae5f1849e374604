"""Linear interpolation."""

import numpy as np

from sensorgate.api import Floats, Gaps, Imputer, Window


class Linear(Imputer):
    """A straight line across a gap that has ended."""

    def impute(self, window: Window, gaps: Gaps) -> Floats:
        closed = (gaps.before >= 0) & (gaps.after >= 0)
        start = window.values[gaps.before, gaps.columns]
        end = window.values[gaps.after, gaps.columns]
        share = (gaps.rows - gaps.before) / np.where(closed, gaps.after - gaps.before, 1)
        return np.where(closed, start + share * (end - start), np.nan)
