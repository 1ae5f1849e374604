"""Follows one total through a fall or a leap.

The readings since the last confirmed total are an excursion, and those at its end that follow on
from each other are its run. An excursion ends in one of two ways:

- The total is back at the level that it left. The excursion was a glitch, and is replaced. This
  also works in hindsight, after a level was confirmed.
- The run has lasted long enough to be the new level, and is restored. How long depends on the harm
  that a mistake would do: see `_patience`.

All is read from the window, so a restart or stale memory loses nothing.
"""

import math
from collections.abc import Iterator
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np

from sensorgate.api import Floats, Ints, Status, Verdict, Window
from sensorgate_plugins.outliers._readings import DAY, HOUR, Series, median, quantile, some
from sensorgate_plugins.outliers.counter.totals import LEAP, YOUNG_DIGITS, Totals

DROP = "counter drop"
GLITCH = "counter glitch"
JUMP = "jump"

BRIEFLY = HOUR / 4  # outlasts a device that counts from zero until it has loaded its total
A_WHILE = 2 * HOUR  # outlasts a misread digit
OVERNIGHT = DAY + HOUR  # outlasts an inverter that sleeps
NEW_METER = 0.1  # consumers take a fall by this share for a new meter, and count it all again
NEAR_ZERO = 1e-3  # of the old total
STEADY = 3  # readings, or rises, that make a pattern
SAME_SIZE = 0.25  # by this share a step may differ from the one that it undoes
ROUND = 0.02  # of its leading digit: how near to a round number a misread digit's step is


class Excursion(NamedTuple):
    """Places in a ledger's series, and the level that was left."""

    total: float
    first: int
    """The reading after the last confirmed one."""
    start: int
    """Where the run begins."""
    at: int
    """The reading that is being judged."""


class Ledger:
    def __init__(self, window: Window, memory: Totals, column: int, zone: tzinfo) -> None:
        self._window = window
        self._memory = memory
        self._column = column
        self._zone = zone
        self._resets = window.columns.resets[column]
        self._series = Series.of(window, column, len(window), raw=True)
        self._values = self._series.values
        self._status = self._series.status

    def judge(self, rows: Ints) -> Iterator[Verdict]:
        """Judge these readings in order, each in the light of the verdicts before it."""
        places = self._series.rows.searchsorted(rows)
        self._status[places] = Status.ABSENT
        for at in places.tolist():
            self._status[at] = Status.MEASURED
            if some(self._status[at + 1 :] == Status.MEASURED):
                yield from self._judge_late(at)
            else:
                self._memory.dropped_to[self._column] = np.nan
                yield from self._judge_newest(at)

    def _judge_late(self, at: int) -> Iterator[Verdict]:
        """It must fit between the confirmed totals on either side."""
        confirmed = self._status == Status.MEASURED
        earlier = self._values[:at][confirmed[:at]]
        if not len(earlier):
            return
        after = self._values[at + 1 :][confirmed[at + 1 :]][0]
        value = self._values[at]
        if earlier[-1] > after:  # it restarted in between
            fits = value >= earlier[-1] or value <= after
        else:
            fits = earlier[-1] <= value <= after
        if not fits:
            yield self._flag(at, Status.REPLACED, DROP if value < earlier[-1] else GLITCH)

    def _judge_newest(self, at: int) -> Iterator[Verdict]:
        confirmed = (self._status[:at] == Status.MEASURED).nonzero()[0]
        first = int(confirmed[-1]) + 1 if len(confirmed) else 0
        total = self._values[first - 1] if first else self._remembered(at)
        if math.isnan(total):
            self._settle(at)
            return
        trip = Excursion(total, first, self._start_of_run(total, first, at), at)
        if self._is_back(trip):
            yield from self._come_back(trip)
        elif self._is_daily_restart(trip) or self._is_burst(trip):
            yield from self._confirm(trip._replace(start=at))
        elif (undone := self._undone(confirmed, trip)) is not None:
            yield from self._replace(np.arange(undone, at), self._values[at])
            self._relearn_pace(confirmed[confirmed < undone])
            self._settle(at)
        elif self._is_no_total(trip):
            yield self._clear(slice(first, at))
            self._settle(at)
        elif self._elapsed(trip) >= self._patience(trip) and trip.start < at:
            yield from self._confirm(trip)
        else:
            yield self._hold(trip)

    def _remembered(self, at: int) -> float:
        """The total from before the window, unless this reading may be older than it."""
        newest = at > 0 or self._series.rows[at] == len(self._window) - 1
        return float(self._memory.total[self._column]) if newest else math.nan

    def _start_of_run(self, total: float, first: int, at: int) -> int:
        steps = np.diff(self._values[first : at + 1])
        reach = self._reach(total, np.diff(self._series.rows[first : at + 1]))
        if some(steps > 0) >= STEADY:  # a new meter has a pace of its own
            reach = np.maximum(reach, LEAP * median(steps[steps > 0]))
        breaks = ((steps < 0) | (steps > reach)).nonzero()[0]
        return first + int(breaks[-1]) + 1 if len(breaks) else first

    # How an excursion ends

    def _is_back(self, trip: Excursion) -> bool:
        if trip.start < trip.at and self._values[trip.start] > trip.total:
            return False  # it only carries on from a leap
        rise = self._values[trip.at] - trip.total
        return bool(0 <= rise <= self._reach(trip.total, self._gap(trip, trip.at)))

    def _is_daily_restart(self, trip: Excursion) -> bool:
        value = self._values[trip.at]
        if self._resets != "daily" or not 0 <= value < trip.total:
            return False
        since = self._time(max(trip.first - 1, 0))
        deep = bool(value < trip.total / 2)
        return self._memory.is_midnight(self._column, self._zone, since, self._time(trip.at), deep)

    def _may_be_daily_restart(self, trip: Excursion) -> bool:
        if self._resets != "daily" or not 0 <= self._values[trip.start] < trip.total / 2:
            return False
        since = self._time(max(trip.start - 1, 0))
        return self._memory.may_be_midnight(self._column, self._zone, since, self._time(trip.start))

    def _is_burst(self, trip: Excursion) -> bool:
        """Whether it keeps rising at the new pace, which a glitch does not."""
        steps = np.diff(self._values[trip.first : trip.at + 1], prepend=trip.total)
        return bool(
            len(steps) >= STEADY and steps.min() > 0 and steps.max() <= LEAP * median(steps)
        )

    def _is_no_total(self, trip: Excursion) -> bool:
        """Whether a series that was only taken for a total keeps falling, as a tank does."""
        steps = np.diff(self._values[trip.first : trip.at + 1], prepend=trip.total)
        guessed = self._window.columns.identity[self._column].kind_guessed
        return bool(guessed and some(steps < 0) >= STEADY and not some(steps > 0))

    def _undone(self, confirmed: Ints, trip: Excursion) -> int | None:
        """Where a confirmed level began, if this reading undoes the step that led to it."""
        step = self._values[trip.at] - trip.total
        if trip.start < trip.at or self._is_restart(trip):
            return None
        levels = self._values[confirmed]
        steps = np.diff(levels)
        counted = step + steps  # since then, apart from what the false level itself counted
        opposite = (steps * step < 0) & (np.abs(counted) <= SAME_SIZE * abs(step))
        opposite &= (steps < 0) | (steps > STEADY * quantile(steps, 0.9))
        opposite &= levels[:-1] <= self._values[trip.at]
        return int(confirmed[opposite.nonzero()[0][-1] + 1]) if some(opposite) else None

    def _patience(self, trip: Excursion) -> float:
        """For how many seconds a run must last to be believed."""
        run = self._values[trip.start : trip.at + 1]
        size = abs(run[0] - trip.total)
        huge = size > self._in_a_day()
        if huge and trip.first == 1 and not self._memory.rises[self._column] and len(run) >= STEADY:
            return 0  # one first reading does not outweigh several
        if self._may_be_daily_restart(trip):
            return BRIEFLY
        if self._is_restart(trip):
            rises = some(np.diff(run))
            if self._resets == "any":
                return 0 if rises else OVERNIGHT
            return BRIEFLY if rises >= 2 else OVERNIGHT
        if run[0] < trip.total:
            return OVERNIGHT if huge or size > NEW_METER * trip.total else A_WHILE
        if huge and size > NEW_METER * run[0]:
            return OVERNIGHT
        return A_WHILE if huge or _is_round(size) else BRIEFLY

    def _is_restart(self, trip: Excursion) -> bool:
        counted = self._reach(0, self._gap(trip, trip.start) if trip.first else 1)
        near_zero = min(max(counted, NEAR_ZERO * trip.total), trip.total / 2)
        return bool(0 <= self._values[trip.start] <= near_zero and trip.total > 0)

    # What follows

    def _come_back(self, trip: Excursion) -> Iterator[Verdict]:
        run = self._values[trip.start : trip.at]
        # A total that was set back, and has counted its way up again, was no glitch.
        end = trip.start if some(np.diff(run)) >= 2 else trip.at
        yield from self._replace(np.arange(trip.first, end), trip.total)
        yield self._clear(slice(end, trip.at))
        rise = self._values[trip.at] - trip.total
        self._settle(trip.at, rise, self._gap(trip, trip.at))

    def _confirm(self, trip: Excursion) -> Iterator[Verdict]:
        """Make the run the new level. Readings that led up to it in order are restored with it."""
        level = self._values[trip.start]
        fell = level < trip.total
        floor = 0 if fell else trip.total
        places = np.arange(trip.first, trip.at + 1)
        values = self._values[places]
        lowest_ahead = np.minimum.accumulate(values[::-1])[::-1]
        sound = (places >= trip.start) | ((values >= floor) & (values <= lowest_ahead))
        yield from self._replace(places[~sound], trip.total)
        yield self._clear(places[sound])
        if trip.first == 1 and not self._memory.rises[self._column] and not self._patience(trip):
            yield self._flag(0, Status.REPLACED, GLITCH)
        if fell:
            self._memory.reset_at[self._column] = self._time(trip.start)
        # A burst sets a new pace. One leap only makes the next of its size pass.
        steps = np.diff(values[sound], prepend=level if fell else floor)
        self._settle(trip.at, max(steps[-1], min(steps.max(), self._in_a_day()) * 2 / LEAP))

    def _hold(self, trip: Excursion) -> Verdict:
        """A fall is replaced by the last total, unless it may well be true. A leap is suspect."""
        elapsed = self._elapsed(trip)
        value = self._values[trip.at]
        self._memory.away_since[self._column] = self._time(trip.at) - elapsed
        if value > trip.total:
            return self._flag(trip.at, Status.SUSPECT, JUMP)
        if self._may_be_daily_restart(trip):
            return self._flag(trip.at, Status.SUSPECT, DROP)
        if self._is_restart(trip):
            rain = self._window.columns.identity[self._column].quantity == "precipitation"
            small = rain or self._resets == "daily" or trip.total <= self._in_a_day()
            if self._resets == "any" or (small and elapsed >= HOUR):
                return self._flag(trip.at, Status.SUSPECT, DROP)
        if elapsed < A_WHILE:
            return self._flag(trip.at, Status.REPLACED, DROP)
        self._memory.dropped_to[self._column] = value
        return Verdict(*self._flag(trip.at, Status.REPLACED, DROP))

    def _replace(self, places: Ints, total: float) -> Iterator[Verdict]:
        places = places[self._status[places] != Status.REPLACED]
        below = self._values[places] < total
        yield self._flag(places[below], Status.REPLACED, DROP)
        yield self._flag(places[~below], Status.REPLACED, GLITCH)

    def _flag(self, which: Any, status: int, reason: str) -> Verdict:
        self._status[which] = status
        return self._series.caution(which, status, reason)

    def _clear(self, which: Any) -> Verdict:
        self._status[which] = Status.MEASURED
        return self._series.clear(which)

    def _settle(self, at: int, rise: float = 0.0, gap: int = 1) -> None:
        self._memory.count(self._window, self._column, self._values[at], rise, gap)
        self._memory.away_since[self._column] = np.nan

    def _relearn_pace(self, confirmed: Ints) -> None:
        """Forget what a glitch taught."""
        paces = np.diff(self._values[confirmed]) / np.diff(self._series.rows[confirmed])
        if some(paces > 0):
            self._memory.pace[self._column] = paces.max()

    # Measures

    def _reach(self, total: float, gaps: Any) -> Floats:
        reach: Floats = self._memory.reach(self._window, self._column, total, gaps)
        return reach

    def _in_a_day(self) -> float:
        """What the meter could count in a day at its fastest."""
        counted = self._memory.pace[self._column] * DAY / self._window.period
        return float(max(counted, YOUNG_DIGITS * self._window.resolution[self._column]))

    def _gap(self, trip: Excursion, at: int) -> int:
        """Slots from the last confirmed total to a reading."""
        rows = self._series.rows
        return int(rows[at] - rows[trip.first - 1]) if trip.first else len(self._window)

    def _time(self, at: int) -> float:
        return float((self._window.first_slot + self._series.rows[at]) * self._window.period)

    def _elapsed(self, trip: Excursion) -> float:
        """Seconds for which the run has lasted."""
        began = self._time(trip.start)
        if trip.start == 0:  # it may be older than the window
            began = float(np.fmin(began, self._memory.away_since[self._column]))
        return self._time(trip.at) - began


def _is_round(step: float) -> bool:
    """Whether a step is that of one digit that was misread, such as 1.002 or 300.01."""
    digits = step / 10 ** math.floor(math.log10(step * (1 + ROUND)))
    return bool(abs(digits - round(digits)) <= ROUND)
