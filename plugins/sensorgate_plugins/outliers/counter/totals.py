"""What is remembered of each total: its level, its pace and its midnight."""

from datetime import UTC, datetime, tzinfo
from typing import Any

import numpy as np

from sensorgate.api import Floats, Ints, Window, per_series
from sensorgate_plugins.outliers._memory import Lasting
from sensorgate_plugins.outliers._readings import DAY, HOUR

LEAP = 10  # times the fastest rise so far
FEWEST_RISES = 5  # before them the pace is unknown, and a leap is...
YOUNG_SHARE = 0.1  # ...this share of the total,
YOUNG_DIGITS = 1000  # and this many of its last decimal place

CLOCK_SLACK = 900  # seconds by which a device's midnight may miss ours
ON_THE_HOUR = 60  # the same, where midnight is a guess
HALF_HOUR = HOUR / 2
SUMMER_TIME = 1.5 * HOUR


class Totals(Lasting):
    total: Floats = per_series(np.nan)
    """The last confirmed one. It serves once an excursion has outlasted the window."""
    pace: Floats = per_series(0.0)
    """The fastest confirmed rise in a slot."""
    rises: Ints = per_series(0)
    away_since: Floats = per_series(np.nan)
    """The time at which it came to its unconfirmed level; NaN if it is at none."""
    dropped_to: Floats = per_series(np.nan)
    """The latest reading, while a drop that has lasted is held back."""
    reset_at: Floats = per_series(np.nan)
    """The time of its last restart."""

    def reach(self, window: Window, columns: Ints | int, totals: Any, gaps: Any) -> Any:
        """The largest rise that is no leap, over so many slots."""
        digit = window.resolution[columns]
        usual = LEAP * np.maximum(self.pace[columns], digit) * gaps
        at_first = np.maximum(YOUNG_SHARE * totals, YOUNG_DIGITS * digit)
        return np.maximum(usual, at_first * (self.rises[columns] < FEWEST_RISES))

    def count(
        self, window: Window, columns: Ints | int, totals: Any, rises: Any, gaps: Any
    ) -> None:
        """Take note of confirmed totals."""
        # A meter that reports on change makes its whole rise in the slot in which it reports.
        slots = np.where(window.columns.on_change[columns], 1, gaps)
        self.total[columns] = totals
        self.pace[columns] = np.fmax(self.pace[columns], rises / slots)
        self.rises[columns] += rises > 0

    def is_midnight(self, column: int, zone: tzinfo, since: float, now: float, deep: bool) -> bool:
        """Whether a daily total may have restarted between two readings."""
        slack = CLOCK_SLACK if deep else 0
        start = since - slack
        end = now + slack
        if datetime.fromtimestamp(start, zone).date() != datetime.fromtimestamp(end, zone).date():
            return True
        last = self.reset_at[column]
        return bool(last < start and (last - start) % DAY <= end - start)

    def may_be_midnight(self, column: int, zone: tzinfo, since: float, now: float) -> bool:
        """With no zone configured, any half hour may be midnight until a restart shows which."""
        last = self.reset_at[column]
        on_half_hour = (now + ON_THE_HOUR) % HALF_HOUR <= now - since + 2 * ON_THE_HOUR
        other_hour = abs((now - last + DAY / 2) % DAY - DAY / 2) > SUMMER_TIME
        ruled_out = other_hour or now - last < DAY / 2
        return bool(zone is UTC and on_half_hour and not ruled_out)
