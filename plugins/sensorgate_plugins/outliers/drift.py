"""Sensors that part from their neighbours."""

from collections.abc import Iterator

import numpy as np

from sensorgate.api import Cells, Floats, Ints, Memory, Outlier, Status, Verdict, Window
from sensorgate_plugins.outliers import _outcasts
from sensorgate_plugins.outliers._departure import DRIFT, LEAD_IN, OFFSET, Departure
from sensorgate_plugins.outliers._habits import HABITS, HISTORY, due, study
from sensorgate_plugins.outliers._leeway import GRAINS, leeway, tolerance, youth
from sensorgate_plugins.outliers._neighbours import RELATIONS, Neighbours, expected, start_afresh
from sensorgate_plugins.outliers._peers import allowance, next_in_turn, peers_in
from sensorgate_plugins.outliers._readings import Series, among, quantile

FAULTS = ("", OFFSET, DRIFT)  # by their codes in memory
TURN = 4  # slots between two comparisons with the neighbours
SETTLING = 240  # slots after which a steady change is the new normal
LONGEST_CLEARED = 2 * SETTLING  # a departure that lasted longer keeps its flags
RECENT = 7  # readings
LONGEST_GAP = 30  # slots across which a step can still be seen
HABITUAL = 3.5  # steps in a history: a series that makes more is meant to
MODEST = 3  # tolerances
FADED = 0.4  # of a fault's height


class Drift(Outlier):
    """Doubts a series that steps or slides away from those that usually move with it, or lies far from all its peers.

    The flag goes back to where the departure began. It is withdrawn if the departure fades by itself, as a real event
    does. A sensor that snaps back into line is flagged for the time that it was out. A change that holds steady becomes
    the new normal; one that keeps growing, or ends on a dead value, does not.
    """

    def start(self) -> None:
        self.memory = Memory(
            last=np.nan,
            before_last=np.nan,
            jumped=False,
            least_step=np.nan,  # NaN for a series that is not watched
            steps=0.0,  # a fading count
            step_size=0.0,
            fault=np.int8(0),
            since=0,
            height=0.0,  # the distance when the fault was found
            examined_at=0,
            **HABITS,
            **RELATIONS,
            **_outcasts.OUTCASTS,
        )
        self._neighbours = Neighbours()

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        memory, cells = self.memory, among(fresh, peers_in(window.columns).periodic_gauge)
        values = window.values[cells.rows, cells.columns]
        for column in dict.fromkeys(
            self._stepped(cells.columns, values)[: 2 * allowance(window)].tolist()
        ):
            yield from self._examine_step(window, column)
        if window.slot % TURN == TURN - 1:
            yield from self._compare(window, cells, values)
        if window.slot % _outcasts.EVERY == 1:
            memory.steps *= 1 - _outcasts.EVERY / HISTORY
            yield from _outcasts.survey(window, memory, max(self.stream.window, SETTLING))
        if memory.outcast.any():
            yield Verdict(among(cells, memory.outcast), Status.SUSPECT, _outcasts.REASON)
        if memory.fault.any():
            faults = memory.fault[cells.columns] * (
                cells.rows + window.first_slot >= memory.since[cells.columns]
            )
            for code in set(faults[faults > 0].tolist()):
                yield Verdict(cells[faults == code], Status.SUSPECT, FAULTS[code])
        self._learn(window)

    def _learn(self, window: Window) -> None:
        memory = self.memory
        if len(columns := due(window, memory)):
            study(window, memory, columns)
            floors = [
                1.5 * memory.large_step[columns],
                0.9 * memory.spread[columns],
                GRAINS * memory.grain[columns],
            ]
            # Sunlight rests at night and has neighbours to go by; a heater is simply switched
            alone = np.isnan(memory.slope[columns, 2])
            unwatched = (
                memory.sparse[columns]
                | (memory.rests[columns] & alone)
                | peers_in(window.columns).load[columns]
            )
            memory.least_step[columns] = np.where(unwatched, np.nan, np.max(floors, axis=0))
        self._neighbours.keep_up(window, memory)

    def _stepped(self, columns: Ints, values: Floats) -> Ints:
        """The series whose last reading jumped, and whose new one stays there."""
        memory = self.memory
        last, least = memory.last[columns], memory.least_step[columns]
        jumps = np.abs(values - last) > least
        stayed: Ints = columns[memory.jumped[columns] & ~jumps]
        memory.jumped[columns] = jumps & (np.abs(values - memory.before_last[columns]) > least / 2)
        memory.before_last[columns], memory.last[columns] = last, values
        return stayed

    def _examine_step(self, window: Window, column: int) -> Iterator[Verdict]:
        """A step is the start of an offset, the end of a fault, or the series' own way."""
        memory = self.memory
        faulty, scatter = memory.fault[column], memory.scatter[column]
        if not faulty and (memory.outcast[column] or _flagged_lately(window, column)):
            return
        series, away = departure = Departure.of(window, memory, column)
        if len(away) < LEAD_IN or series.rows[-2] - series.rows[-3] > LONGEST_GAP:
            return
        step, after = departure.last_step(), float(away[-2:].mean())
        if not abs(step) > 0.8 * memory.least_step[column] or (
            self._count_step(column, abs(step)) and not faulty
        ):
            return
        ended = departure.ended_by(step, scatter, memory.top_step[column])
        if faulty:
            if ended or abs(after) < abs(after - step):
                yield from self._close(window, series, ended.first if ended else None, after)
        elif ended:
            yield series.verdict(slice(ended.first, -2), Status.SUSPECT, ended.shape)
        elif abs(after) > max(
            2 * scatter, abs(after - step), self._leeway(window, series, after) / 2
        ):
            yield self._open(window, series, len(away) - 2, OFFSET, after)

    def _count_step(self, column: int, size: float) -> bool:
        """Take note of a step, and say whether such steps are a habit."""
        memory = self.memory
        habitual = memory.steps[column] > HABITUAL and size < 1.2 * max(
            memory.step_size[column], memory.top_step[column]
        )
        memory.steps[column] += 1
        memory.step_size[column] += (size - memory.step_size[column]) / memory.steps[column]
        return bool(habitual)

    def _compare(self, window: Window, cells: Cells, values: Floats) -> Iterator[Verdict]:
        memory, columns = self.memory, cells.columns
        away = values - expected(window, memory, cells.rows, columns)
        memory.away[columns] = np.where(np.isnan(away), memory.away[columns], away)
        allowed, faulty = tolerance(memory, columns), memory.fault[columns] > 0
        watched = ~faulty & ~memory.outcast[columns] & ~np.isnan(memory.least_step[columns])
        astray = watched & (np.abs(away) > allowed * youth(window, columns))
        for column in next_in_turn(window, memory, columns[astray], pause=3 * TURN):
            yield from self._examine_slide(window, column)
        if faulty.any():
            faded = (
                (away / memory.height[columns] < FADED)
                & (np.abs(away) < allowed)
                & ~memory.jumped[columns]
            )
            for column in columns[faulty & faded].tolist():
                yield from self._withdraw(window, column)
            old = faulty & ~faded & (np.abs(window.slot - memory.since[columns]) > SETTLING)
            for column in next_in_turn(window, memory, columns[old], pause=SETTLING // 4):
                yield from self._accept_if_steady(window, column)

    def _examine_slide(self, window: Window, column: int) -> Iterator[Verdict]:
        """The last reading is too far from the neighbours: see if that has lasted, and who moved."""
        memory, series = self.memory, Series.of(window, column, 4 * RECENT)
        if len(series.rows) < RECENT or (series.status[-RECENT:] == Status.SUSPECT).all():
            return
        away = series.values[-RECENT:] - expected(window, memory, series.rows[-RECENT:], column)
        if len(away := away[away == away]) < RECENT // 2:
            return
        level, height = quantile(series.values[-RECENT:], 0.5), quantile(away, 0.5)
        if abs(height) > tolerance(memory, column) and abs(height) > self._leeway(
            window, series, height
        ):
            series, away = departure = Departure.of(window, memory, column)
            first, shape, _ = departure.onset(len(away), height, 0)
            moved = (level - series.values[max(first - 1, 0)]) / height > 0.5
            unheard_of = (
                level - (memory.highest if height > 0 else memory.lowest)[column]
            ) / height > 0.25
            if moved or unheard_of:
                yield self._open(window, series, first, shape, height)

    def _leeway(self, window: Window, series: Series, height: float) -> float:
        return leeway(window, self.memory, series.rows[-RECENT:], series.column, height)

    def _open(
        self, window: Window, series: Series, first: int, shape: str, height: float
    ) -> Verdict:
        memory, column = self.memory, series.column
        memory.fault[column], memory.height[column] = FAULTS.index(shape), height
        memory.since[column] = window.first_slot + series.rows[first]
        return series.verdict(slice(first, None), Status.SUSPECT, shape)

    def _close(
        self, window: Window, series: Series, first: int | None, after: float
    ) -> Iterator[Verdict]:
        """The series has stepped back. If that is all the way, settle the fault's extent, from `first` if known."""
        memory, column = self.memory, series.column
        if abs(after) > tolerance(memory, column) and after / memory.height[column] > FADED:
            return
        since = int(series.rows.searchsorted(memory.since[column] - window.first_slot))
        if first is not None and since:
            yield series.verdict(slice(since, first), Status.MEASURED)
            yield series.verdict(slice(first, since), Status.SUSPECT, FAULTS[memory.fault[column]])
        yield series.verdict(slice(-2, None), Status.MEASURED)
        memory.fault[column], memory.outcast[column] = 0, False

    def _withdraw(self, window: Window, column: int) -> Iterator[Verdict]:
        """The departure has faded by itself. If it was short, it was a real event."""
        self.memory.fault[column] = 0
        if 0 <= (age := int(window.slot - self.memory.since[column])) < LONGEST_CLEARED:
            yield Series.of(window, column, age + 1).verdict(slice(None), Status.MEASURED)

    def _accept_if_steady(self, window: Window, column: int) -> Iterator[Verdict]:
        """Make a change that has stopped growing the new normal. Of a modest one, only the start stays flagged."""
        memory = self.memory
        series, away = Departure.of(window, memory, column, SETTLING - LEAD_IN)
        third = max(1, len(away) // 3)
        earlier, height = abs(quantile(away[:third], 0.5)), abs(quantile(away[-third:], 0.5))
        alive = (
            len(set(series.values[-third:].tolist())) > 1
            or memory.mean_step[column] < memory.grain[column] / 4
        )
        allowed, age = tolerance(memory, column), int(window.slot - memory.since[column])
        if alive and not height - earlier > allowed / 3:
            if (
                height < MODEST * allowed
                and 0 < age < LONGEST_CLEARED
                and not memory.outcast[column]
            ):
                yield Series.of(window, column, age + 1).verdict(
                    slice(RECENT, None), Status.MEASURED
                )
            memory.fault[column] = 0
            start_afresh(window, memory, column)


def _flagged_lately(window: Window, column: int) -> bool:
    """Whether the readings just before the last two are under another suspicion, such as noise."""
    status = Series.of(window, column, 4 * RECENT).status[-RECENT:-2]
    return bool((status == Status.SUSPECT).sum() >= 3)
