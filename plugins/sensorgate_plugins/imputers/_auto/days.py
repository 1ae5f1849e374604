"""A series' usual course: its mean at the same time on earlier days."""

import numpy as np

from sensorgate.api import Ints
from sensorgate_plugins.imputers._auto import PAST, Singles
from sensorgate_plugins.imputers._auto.unbroken import Unbroken

_DAY = 86_400  # seconds
_FEWEST_SLOTS = 2  # a day of fewer has no course, and the week takes its place
_MOST_DAYS = 7
_REACH = 900  # seconds either way that a time of day is averaged over
_WIDEST_REACH = 15  # slots


class Days:
    """Reads the usual course from the unbroken past."""

    def __init__(self, past: Unbroken, period: float) -> None:
        self._past = past
        self._length = round((_DAY if _DAY / period >= _FEWEST_SLOTS else 7 * _DAY) / period)
        self._reach = min(int(_REACH / period), _WIDEST_REACH)
        self._kernel = np.full(2 * self._reach + 1, 1 / (2 * self._reach + 1), np.float32)
        self._smoothing = np.array(
            [np.convolve(row, self._kernel) for row in np.eye(PAST, dtype=np.float32)]
        ).T

    def within(self, rows: int) -> int:
        """How many earlier days to use, so that about half the rows are left to learn their worth
        from.
        """
        if self._length < _FEWEST_SLOTS:
            return 0
        return min((rows + self._length // 2) // 2 // self._length, _MOST_DAYS)

    def course(self, column: int, rows: int, days: int) -> Singles:
        """[row]: one series' usual course over the newest rows."""
        end = self._past.newest + 1
        indices = np.arange(end - rows - self._reach, end + self._reach) - self._lags(days)[:, None]
        mean = self._past.levels[column].take(indices, mode="clip").mean(axis=0)
        return np.convolve(mean, self._kernel, "valid").astype(np.float32)

    def blocks(self, columns: Ints, last: Ints, days: Ints) -> Singles:
        """[time, cell, PAST]: the usual course up to the indices `last[time, cell]`."""
        lags = self._lags(int(days.max()))
        length = len(self._smoothing)
        ends = np.maximum(last[..., None] + (self._reach - lags), length - 1)
        shares = (np.arange(len(lags)) < days[:, None]) / np.maximum(days, 1)[:, None]
        blocks = self._past.blocks(self._past.places(columns[:, None], ends), length)
        course: Singles = (shares.astype(np.float32)[:, None] @ blocks)[:, :, 0] @ self._smoothing
        return course

    def _lags(self, days: int) -> Ints:
        return self._length * np.arange(1, days + 1)
