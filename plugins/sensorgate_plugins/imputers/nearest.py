"""Nearest-neighbour interpolation."""

import numpy as np

from sensorgate.api import Floats, Gaps, Imputer, Ints, Window


class Nearest(Imputer):
    """The series' reading that is nearest in time, and the earlier of two as near."""

    def impute(self, window: Window, gaps: Gaps) -> Floats:
        rows = nearest_rows(gaps)
        return np.where(rows >= 0, window.values[rows, gaps.columns], np.nan)


def nearest_rows(gaps: Gaps) -> Ints:
    """The nearer end of each gap; -1 where the series has no reading."""
    later = (gaps.before < 0) | (
        (gaps.after >= 0) & (gaps.after - gaps.rows < gaps.rows - gaps.before)
    )
    return np.where(later, gaps.after, gaps.before)
