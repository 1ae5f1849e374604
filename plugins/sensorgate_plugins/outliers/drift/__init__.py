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

from sensorgate.api import (
    Caution,
    Cells,
    Columns,
    Floats,
    Fresh,
    Ints,
    Ordinary,
    Status,
    Verdict,
    Window,
)
from sensorgate_plugins.outliers._habits import HISTORY
from sensorgate_plugins.outliers._peers import allowance, next_in_turn, peers_in
from sensorgate_plugins.outliers._readings import DAY, among, some, steps_of
from sensorgate_plugins.outliers._resting import Missed, Resting
from sensorgate_plugins.outliers.drift import outcasts
from sensorgate_plugins.outliers.drift.faults import FADED, FAULTS, SETTLING, Case, Faults
from sensorgate_plugins.outliers.drift.leeway import SCATTERS, tolerance, youth
from sensorgate_plugins.outliers.drift.neighbours import Fitter

TURN = 4  # slots between two comparisons with the neighbours
STEPS_KEPT = 1 - outcasts.EVERY / HISTORY  # of the count of steps, from one survey to the next
RAGGED_SLOTS = 16  # a series is ragged if in so many it has made...
RAGGED_TURNS = 3  # ...this many turns from one large step into an opposite one


class Drift(Resting):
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

    def applies_to(self, columns: Columns) -> bool:
        return bool(peers_in(columns).testable.any())

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        memory = self.memory
        peers = peers_in(window.columns)
        cells = Fresh.of(window, fresh)
        self.wake(window, cells)
        for column in self._stepped(window, cells):
            yield from Case(window, memory, column).examine_step()
        if window.slot % TURN == TURN - 1 and (peers.most_company or some(memory.fault)):
            yield from self._compare(window, among(cells, peers.testable))
        if window.slot % outcasts.EVERY == 1:
            memory.steps *= STEPS_KEPT
            if peers.most_company >= outcasts.FEWEST_PEERS or some(memory.outcast):
                yield from outcasts.survey(window, memory, max(self.stream.window, SETTLING))
        if some(memory.outcast):
            out = among(cells, memory.outcast & peers.testable)
            yield Verdict(out, Status.SUSPECT, outcasts.REASON)
        if some(memory.fault):
            yield from self._flag_open_faults(window, cells)
        memory.study_due(window)
        self._fitter.keep_up(window, memory)

    def _ordinary(self, window: Window) -> Ordinary | None:
        """A series with no neighbour shows a fault only by a step."""
        memory = self.memory
        if peers_in(window.columns).most_company or some(memory.fault) or some(memory.outcast):
            return None
        step = np.where(np.isnan(memory.least_step), np.inf, memory.least_step)
        step[memory.jumped] = np.nan
        until = min(memory.next_study(window), self._fitter.next_fit(window, memory))
        return Ordinary(until, step=step)

    def _catch_up(self, missed: list[Missed], after: int, through: int) -> None:
        memory = self.memory
        surveys = (through - 1) // outcasts.EVERY - (after - 1) // outcasts.EVERY
        memory.steps *= STEPS_KEPT**surveys
        for column, values, _ in missed:
            memory.before_last[column] = values[-2] if len(values) > 1 else memory.last[column]
            memory.last[column] = values[-1]

    def _stepped(self, window: Window, cells: Fresh) -> list[int]:
        """The series whose last reading jumped, and whose new one stays there."""
        memory = self.memory
        columns = cells.columns
        last = memory.last[columns]
        memory.last[columns] = cells.values
        jumps = np.abs(cells.values - last) > memory.least_step[columns]
        jumped = memory.jumped[columns]
        stirred = (jumps | jumped).nonzero()[0].tolist()
        stayed = []
        for at in stirred:
            column = columns.item(at)
            if jumps[at]:
                # The way back from a spike is no step.
                away = abs(cells.values.item(at) - memory.before_last.item(column))
                jumps[at] = away > memory.least_step.item(column) / 2
            elif peers_in(window.columns).testable[column]:
                stayed.append(column)
        memory.before_last[columns] = last
        if not stirred:
            return []
        memory.jumped[columns] = jumps
        return list(dict.fromkeys(stayed[: 2 * allowance(window)]))

    def _compare(self, window: Window, cells: Fresh) -> Iterator[Verdict]:
        memory = self.memory
        columns = cells.columns
        away = cells.values - memory.expected_now(window, cells)
        heard = ~np.isnan(away)
        memory.away[columns[heard]] = away[heard]
        faulty = memory.fault[columns] > 0
        far = (np.abs(away) > SCATTERS * memory.scatter[columns]) & ~faulty
        if some(far):
            yield from self._examine_slides(window, columns[far], away[far])
        if some(faulty):
            yield from self._review_faults(window, columns[faulty], away[faulty])

    def _examine_slides(self, window: Window, columns: Ints, away: Floats) -> Iterator[Verdict]:
        memory = self.memory
        allowed = tolerance(memory, columns) * youth(window, columns)
        columns = columns[np.abs(away) > allowed]
        if not len(columns):
            return
        watched = ~memory.outcast[columns] & ~np.isnan(memory.least_step[columns])
        for column in next_in_turn(window, memory.examined_at, columns[watched], 3 * TURN):
            yield from Case(window, memory, column).examine_slide()

    def _review_faults(self, window: Window, columns: Ints, away: Floats) -> Iterator[Verdict]:
        memory = self.memory
        height = memory.height[columns]
        faded = (away * np.sign(height) < FADED * np.abs(height)) & ~memory.jumped[columns]
        if some(faded):
            faded &= np.abs(away) < tolerance(memory, columns)
            for column in columns[faded].tolist():
                yield from Case(window, memory, column).end_near_neighbours()
        old = ~faded & (np.abs(window.slot - memory.since[columns]) > SETTLING)
        for column in next_in_turn(window, memory.examined_at, columns[old], SETTLING // 4):
            yield from Case(window, memory, column).accept_if_steady()

    def _flag_open_faults(self, window: Window, cells: Fresh) -> Iterator[Verdict]:
        memory = self.memory
        testable = peers_in(window.columns).testable
        flags: dict[tuple[int, bool], list[int]] = {}
        for at in memory.fault[cells.columns].nonzero()[0].tolist():
            column = cells.columns.item(at)
            since = memory.since.item(column)
            if not testable[column] or cells.rows.item(at) + window.first_slot < since:
                continue
            # A smooth slide may be a thaw or the sun. But those are over in a day.
            sure = memory.blamed.item(column) or (window.slot - since) * window.period >= DAY
            if not sure and self._is_ragged(window, column):
                memory.blamed[column] = sure = True
            flags.setdefault((memory.fault.item(column), sure), []).append(at)
        for (code, sure), places in flags.items():
            kind = Verdict if sure else Caution
            yield kind(cells[np.array(places)], Status.SUSPECT, FAULTS[code])

    def _is_ragged(self, window: Window, column: int) -> bool:
        memory = self.memory
        # An earlier fault may have taught the series large steps, so a neighbour's count too.
        theirs = memory.large_step[memory.neighbour[column, 0]] * memory.slope.item(column, 0)
        large = np.fmin(memory.large_step[column], 2 * theirs)
        steps = steps_of(window.values[-RAGGED_SLOTS:, column])
        return bool(some(steps[1:] * steps[:-1] < -large * large) >= RAGGED_TURNS)
