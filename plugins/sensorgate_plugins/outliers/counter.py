"""Totals that run backwards."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from sensorgate.api import Bools, Cells, Ints, Kind, Memory, Outlier, Status, Verdict, Window
from sensorgate_plugins.outliers._habits import DAY
from sensorgate_plugins.outliers._readings import LONGEST_REVISION, Series, each, earlier

HALF_HOUR = 1800
CLOCK_SLACK = 900  # seconds by which a device's midnight may miss ours
ON_THE_HOUR = 60  # the same, where midnight is a guess
LEAP = 20  # times the fastest rise so far
SHORTEST_HISTORY = 10  # rises


class Counter(Outlier):
    """Holds back a counter's drop until the readings count up from it.

    If they do, it was a reset, a wrap or a rollback, and is restored. If they return to the old total, it was a glitch,
    and stays replaced. With `resets: any`, a fall by more than half is accepted at once; with `resets: daily`, a fall
    at midnight or at the hour of the last reset. A huge leap is suspect, and is replaced if the total comes back.
    """

    def start(self) -> None:
        self.memory = Memory(
            total=np.nan,  # serves once a drop has outlasted the window
            dropped_to=np.nan,  # the latest reading, while it is held back
            pace=0.0,  # the fastest rise in a slot
            rises=0,
            reset_at=np.nan,
        )

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        cells = fresh[window.columns.kind[fresh.columns] == Kind.COUNTER]
        if not len(cells):
            return
        if (waiting := self._still_down(window, cells)).any():
            yield Verdict(cells[waiting], Status.REPLACED, "counter drop")
            cells = cells[~waiting]
        memory, columns = self.memory, cells.columns
        values, before = window.values[cells.rows, columns], earlier(window, cells)
        rise = values - np.where(before >= 0, window.values[before, columns], memory.total[columns])
        pace = rise / (cells.rows - before)
        leaps = (pace > LEAP * memory.pace[columns]) & (memory.rises[columns] >= SHORTEST_HISTORY)
        odd = (rise < 0) | leaps | (window.status[before, columns] == Status.SUSPECT)
        odd |= (values > 2 * (values - rise)) & (rise > 0)
        odd |= _has_late(window, cells)
        plain = columns[~odd]
        memory.total[plain], memory.dropped_to[plain] = values[~odd], np.nan
        memory.pace[plain] = np.fmax(memory.pace[plain], pace[~odd])
        memory.rises[plain] += rise[~odd] > 0
        for column in np.unique(columns[odd]).tolist():
            yield from self._follow(window, cells[columns == column])

    def _still_down(self, window: Window, cells: Cells) -> Bools:
        """Which readings only repeat a drop, as a rain gauge's may for weeks. Midnight may end a daily counter's."""
        same: Bools = (
            window.values[cells.rows, cells.columns] == self.memory.dropped_to[cells.columns]
        )
        same &= (window.status[cells.rows - 1, cells.columns] == Status.REPLACED) & ~_has_late(
            window, cells
        )
        same[same] = [
            window.columns.resets[column] != "daily" for column in cells.columns[same].tolist()
        ]
        return same

    def _follow(self, window: Window, cells: Cells) -> Iterator[Verdict]:
        """Judge one counter's readings in order, each in the light of the verdicts on those before it."""
        column = int(cells.columns[0])
        dropped_to = self.memory.dropped_to[column]
        may_end_drop = (
            not np.isnan(dropped_to) and (window.values[cells.rows, column] != dropped_to).any()
        )
        reach = (
            len(window) if may_end_drop else LONGEST_REVISION
        )  # a drop is restored as far as the window goes
        series = Series.of(window, column, len(window) - int(cells.rows.min()) + reach, raw=True)
        for row, _ in each(cells):
            for which, status, reason in self._judge(
                window, series, int(series.rows.searchsorted(row))
            ):
                series.status[which] = status
                yield series.verdict(which, status, reason)
        if len(kept := series.values[series.status != Status.REPLACED]):
            self.memory.total[column] = kept[-1]
        is_down = (
            series.status[-1] == Status.REPLACED and series.values[-1] < self.memory.total[column]
        )
        self.memory.dropped_to[column] = series.values[-1] if is_down else np.nan

    def _judge(
        self, window: Window, series: Series, at: int
    ) -> Iterator[tuple[int | slice, int, str]]:
        column, value = series.column, series.values[at]
        kept = (series.status[:at] != Status.REPLACED).nonzero()[0]
        total = series.values[kept[-1]] if len(kept) else self._old_total(window, series, at)
        if value < total and len(kept) >= 2 and (first := _leap_undone(series, kept, at)):
            yield slice(first, kept[-1] + 1), Status.REPLACED, "counter glitch"
        elif value < total:
            yield from self._drop(window, series, at, total, kept[-1] + 1 if len(kept) else 0)
        elif len(kept):
            if series.status[kept[-1]] == Status.SUSPECT and value > total:
                yield kept[-1], Status.MEASURED, ""
            pace = (value - total) / (series.rows[at] - series.rows[kept[-1]])
            if first := _reset_undone(series, kept, at):
                yield slice(first, kept[-1] + 1), Status.REPLACED, "counter drop"
                self.memory.reset_at[column] = np.nan
            elif _exceeds_next(series, at):
                yield at, Status.REPLACED, "counter glitch"
            elif (
                pace > LEAP * self.memory.pace[column]
                and self.memory.rises[column] >= SHORTEST_HISTORY
            ):
                yield at, Status.SUSPECT, "jump"
                self.memory.pace[column] *= 2
            else:
                self.memory.pace[column] = max(self.memory.pace[column], pace)

    def _old_total(self, window: Window, series: Series, at: int) -> float:
        older = Series.of(window, series.column, len(window), end=int(series.rows[0])).values
        in_order = at > 0 or series.rows[at] == len(window) - 1
        return float(
            older[-1] if len(older) else self.memory.total[series.column] if in_order else np.nan
        )

    def _drop(
        self, window: Window, series: Series, at: int, total: float, first: int
    ) -> Iterator[tuple[int | slice, int, str]]:
        """A reading below the total; those from `first` on are being held back already."""
        value, held = series.values[at], series.values[first:at]
        times = (
            window.first_slot + series.rows[[max(first - 1, 0), min(first, at), at]]
        ) * window.period
        lower = (held < total).nonzero()[0]  # an error code among them is no part of the drop
        last = held[lower[-1]] if len(lower) else np.nan
        step = value - last
        usual = LEAP * self.memory.pace[series.column]
        if last >= 0 and step > 0 and (step < total - value or step <= usual):
            others = (held[: lower[-1]] != last).nonzero()[0]
            yield slice(first + (others[-1] + 1 if len(others) else 0), at), Status.MEASURED, ""
            self.memory.reset_at[series.column] = times[1]
        elif value >= 0 and self._expected(
            window, series.column, value < total / 2, times[0], times[2]
        ):
            self.memory.reset_at[series.column] = times[2]
        else:
            yield at, Status.REPLACED, "counter drop"

    def _expected(self, window: Window, column: int, deep: bool, since: float, now: float) -> bool:
        resets = window.columns.resets[column]
        if resets != "daily":
            return resets == "any" and deep
        slack = CLOCK_SLACK if deep else 0
        start, end = since - slack, now + slack
        days = {datetime.fromtimestamp(time, self.stream.timezone).date() for time in (start, end)}
        last = self.memory.reset_at[column]
        if len(days) > 1 or (last < start and (last - start) % DAY <= end - start):
            return True
        # With no zone configured any half hour may be midnight, until a reset shows which, give or take summer time
        on_half_hour = (now + ON_THE_HOUR) % HALF_HOUR <= now - since + 2 * ON_THE_HOUR
        hours_off = abs((now - last + DAY / 2) % DAY - DAY / 2) / 3600
        return bool(
            deep
            and self.stream.timezone is UTC
            and on_half_hour
            and not (hours_off > 1.5 or now - last < DAY / 2)
        )


def _has_late(window: Window, cells: Cells) -> Bools:
    """Which cells are of a series with a late reading among them."""
    late = np.zeros(len(window.columns), bool)
    late[cells.columns[cells.rows < len(window) - 1]] = True
    return late[cells.columns]


def _leap_undone(series: Series, kept: Ints, at: int) -> int:
    """Where a leap began, if this reading takes up the count from before it; otherwise 0."""
    values, value = series.values[kept], series.values[at]
    above = len(values) - int((values[::-1] > value).argmin())
    if above >= len(values) or (len(values) - above > 3 and values[above] != values[-1]):
        return 0
    base = values[above - 1]
    usual = np.diff(values[:above]).max(initial=0)
    plausible = (
        value - base <= LEAP * usual * (series.rows[at] - series.rows[kept[above - 1]]) or above < 3
    )
    leapt = (
        values[above] - base > LEAP * max(usual, value - base)
        and value > values[0] / 2
        and value > 0
    )
    return int(kept[above]) if leapt and plausible else 0


def _reset_undone(series: Series, kept: Ints, at: int) -> int:
    """Where an accepted reset began, if this reading leaps back to the total from before it; otherwise 0."""
    values, value = series.values[kept], series.values[at]
    others = (values != values[-1]).nonzero()[0]
    if not len(others) or not 2 * values[-1] < values[others[-1]] <= value:
        return 0
    usual = np.diff(values[: others[-1] + 1]).max(initial=0)
    leapt = value - values[-1] > 5 * max(usual, value - values[others[-1]])
    return int(kept[others[-1] + 1]) if leapt else 0


def _exceeds_next(series: Series, at: int) -> bool:
    """Whether a late reading lies above a later one that itself follows on from the earlier ones."""
    before, after = (
        series.values[part][series.status[part] != Status.REPLACED] for part in np.s_[:at, at + 1 :]
    )
    return bool(len(after) and 0 < before[-1] <= after[0] < series.values[at])
