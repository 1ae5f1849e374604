"""Sensors that part from their neighbours.

1. `neighbours.py` learns, for each series, straight lines from a few others that move with it.
   Their median says what it should read, and its distance from that is how far it is `away`.
2. A fault opens in one of two ways. The series makes a clean step of its own, and stays: an
   `offset`. Or it is found too far away, and has been for several readings: a slide, or `drift`.
   `leeway.py` says how far is too far, and `departure.py` finds where it began.
3. An open fault ends in one of three ways. The series snaps back, and keeps its flags. It fades
   back, as a real event does, and loses them. Or it holds steady, and becomes the new normal.
4. A step that ends a fault which nobody noticed flags it in hindsight. Only this works for a
   lone sensor.

`outcasts.py` adds a slower test, for a sensor that no line could be learnt for.
"""

from collections.abc import Iterator

import numpy as np

from sensorgate.api import Caution, Cells, Floats, Ints, Outlier, Status, Verdict, Window
from sensorgate_plugins.outliers._habits import HISTORY
from sensorgate_plugins.outliers._peers import allowance, next_in_turn, peers_in
from sensorgate_plugins.outliers._readings import DAY, among, some
from sensorgate_plugins.outliers.drift import outcasts
from sensorgate_plugins.outliers.drift.faults import FADED, FAULTS, SETTLING, Case, Faults
from sensorgate_plugins.outliers.drift.leeway import tolerance, youth
from sensorgate_plugins.outliers.drift.neighbours import Fitter

TURN = 4  # slots between two comparisons with the neighbours
RAGGED_SLOTS = 16  # a series is ragged if in so many it has made...
RAGGED_TURNS = 3  # ...this many turns from one large step into an opposite one


class Drift(Outlier):
    """Doubts a series that steps or slides away from its neighbours, or lies far from its peers.

    The flag goes back to where the departure began. It is withdrawn if the departure fades by
    itself, as a real event does. A sensor that snaps back into line is flagged for the time that it
    was out. A change that holds steady becomes the new normal; one that keeps growing, or ends on a
    dead value, does not.
    """

    memory: Faults

    def start(self) -> None:
        self.memory = Faults()
        self._fitter = Fitter()

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        memory = self.memory
        peers = peers_in(window.columns)
        if not peers.any_testable:
            return
        cells = among(fresh, peers.testable)
        values = window.values[cells.rows, cells.columns]
        for column in self._stepped(window, cells.columns, values):
            yield from Case(window, memory, column).examine_step()
        if window.slot % TURN == TURN - 1 and (peers.most_company or some(memory.fault)):
            yield from self._compare(window, cells, values)
        if window.slot % outcasts.EVERY == 1:
            memory.steps *= 1 - outcasts.EVERY / HISTORY
            if peers.most_company >= outcasts.FEWEST_PEERS or some(memory.outcast):
                yield from outcasts.survey(window, memory, max(self.stream.window, SETTLING))
        if some(memory.outcast):
            yield Verdict(among(cells, memory.outcast), Status.SUSPECT, outcasts.REASON)
        if some(memory.fault):
            yield from self._flag_open_faults(window, among(cells, memory.fault > 0))
        memory.study_due(window)
        self._fitter.keep_up(window, memory)

    def _stepped(self, window: Window, columns: Ints, values: Floats) -> list[int]:
        """The series whose last reading jumped, and whose new one stays there."""
        memory = self.memory
        last = memory.last[columns]
        least = memory.least_step[columns]
        jumps = np.abs(values - last) > least
        stayed: list[int] = []
        if some(jumps) or some(memory.jumped):
            stayed = columns[memory.jumped[columns] & ~jumps][: 2 * allowance(window)].tolist()
            # The way back from a spike is no step.
            away = np.abs(values - memory.before_last[columns]) > least / 2
            memory.jumped[columns] = jumps & away
        memory.before_last[columns] = last
        memory.last[columns] = values
        return list(dict.fromkeys(stayed))

    def _compare(self, window: Window, cells: Cells, values: Floats) -> Iterator[Verdict]:
        memory = self.memory
        columns = cells.columns
        away = values - memory.expected(window, cells.rows, columns)
        memory.away[columns] = np.where(np.isnan(away), memory.away[columns], away)
        allowed = tolerance(memory, columns)
        faulty = memory.fault[columns] > 0
        watched = ~faulty & ~memory.outcast[columns] & ~np.isnan(memory.least_step[columns])
        astray = watched & (np.abs(away) > allowed * youth(window, columns))
        for column in next_in_turn(window, memory.examined_at, columns[astray], 3 * TURN):
            yield from Case(window, memory, column).examine_slide()
        if not some(faulty):
            return
        height = memory.height[columns]
        near = (away * np.sign(height) < FADED * np.abs(height)) & (np.abs(away) < allowed)
        faded = faulty & near & ~memory.jumped[columns]
        for column in columns[faded].tolist():
            yield from Case(window, memory, column).end_near_neighbours()
        old = faulty & ~faded & (np.abs(window.slot - memory.since[columns]) > SETTLING)
        for column in next_in_turn(window, memory.examined_at, columns[old], SETTLING // 4):
            yield from Case(window, memory, column).accept_if_steady()

    def _flag_open_faults(self, window: Window, cells: Cells) -> Iterator[Verdict]:
        memory = self.memory
        cells = cells[cells.rows + window.first_slot >= memory.since[cells.columns]]
        columns = cells.columns
        faults = memory.fault[columns]
        # An earlier fault may have taught the series large steps, so a neighbour's count too.
        theirs = memory.large_step[memory.neighbour[columns, 0]] * memory.slope[columns, 0]
        large = np.fmin(memory.large_step[columns], 2 * theirs)
        steps = np.diff(window.values[-RAGGED_SLOTS:, columns], axis=0) / large
        turns = (steps[1:] * steps[:-1] < -1).sum(axis=0)
        memory.blamed[columns] |= turns >= RAGGED_TURNS
        # A smooth slide may be a thaw or the sun. But those are over in a day.
        lasted = (window.slot - memory.since[columns]) * window.period
        sure = memory.blamed[columns] | (lasted >= DAY)
        for code in set(faults.tolist()):
            yield Verdict(cells[(faults == code) & sure], Status.SUSPECT, FAULTS[code])
            yield Caution(cells[(faults == code) & ~sure], Status.SUSPECT, FAULTS[code])
