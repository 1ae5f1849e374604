"""Chooses the cells to hold or to estimate: the newest slot's gaps, and those that have changed."""

from collections import Counter
from dataclasses import replace
from math import inf

import numpy as np

from sensorgate.api import Cells, Status, Window
from sensorgate.engine.part import Evicted
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.filling import choosing
from sensorgate.engine.stages.filling.holding import rehold
from sensorgate.engine.stages.filling.imputation import Imputation
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import Cell

MAX_DEFERRALS = 5  # slots for which estimates wait for a backfill to end
_STILL_SENDING = 1.5  # periods before the next close, in which a late reading came
_SETTLED = bytes([Status.ABSENT, Status.MEASURED, Status.SUSPECT, Status.HELD])
Deferred = dict[int, tuple[int, list[Cell]]]
"""By node: for how many slots a backfill has been going on, and the cells that it has brought."""


class Filling(Stage):
    name = "filling"
    saved_type = Deferred

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._imputation = Imputation(state)
        self._deferred: Deferred = {}

    def run(self, closing: Closing) -> None:
        state = self.state
        restated = state.window.take_restated()
        moved = closing.flipped + closing.late_cells() if closing.late else closing.flipped
        if not (restated or moved or self._deferred) and self._is_quiet(closing.slot):
            return
        estimated = state.layout.estimated
        view = self._view(restated)
        if closing.slot is not None:
            self._imputation.learn(view)
        if np.count_nonzero(estimated) < len(estimated):
            self._rehold(view, [cell for cell in moved if not estimated[cell[1]]], closing)
        seeds = None
        if moved or self._deferred:
            seeds = self._seeds(view, [cell for cell in moved if estimated[cell[1]]], closing)
        if gaps := choosing.to_estimate(state, view, seeds, closing.slot is not None):
            self._imputation.estimate(view, gaps, closing.reason)

    def is_busy(self) -> bool:
        return bool(self._deferred)

    def is_holding_back(self) -> bool:
        return bool(self._deferred)

    def save(self) -> Deferred:
        return self._deferred

    def restore(self, saved: Deferred) -> None:
        self._deferred = saved

    def rewind(self, slot: int, shift: int) -> None:
        self._imputation.resting = range(0)

    def forget(self, evicted: Evicted) -> None:
        for node in evicted.nodes:
            self._deferred.pop(node.index, None)

    def _is_quiet(self, slot: int | None) -> bool:
        """No gap begins, lasts or ends in this slot, and no imputer wants to see it."""
        if slot is None or slot not in self._imputation.resting:
            return False
        statuses = self.state.window.status_bytes(slot)
        alike = statuses == self.state.window.status_bytes(slot - 1)
        return alike and not statuses.translate(None, _SETTLED)

    def _view(self, restated: set[Cell]) -> Window:
        view = self.state.view()
        if not restated:
            return view
        slots, columns = np.array(sorted(restated), np.int64).T
        changed = Cells(slots - view.first_slot, columns)
        present = (changed.rows >= 0) & (changed.rows < len(view)) & (columns < len(view.columns))
        return replace(view, changed=changed[present])

    def _rehold(self, view: Window, cells: list[Cell], closing: Closing) -> None:
        layout = self.state.layout
        if closing.slot is not None:
            status = view.status[-1]
            due = (status == Status.REPLACED) & ~layout.estimated
            if len(view) > 1:
                counted_on = (status == Status.MEASURED) | (status == Status.SUSPECT)
                due |= layout.counting & counted_on & (view.status[-2] == Status.HELD)
            cells += [(view.slot, column) for column in due.nonzero()[0].tolist()]
        for slot, column in sorted(cells):
            rehold(self.state, slot, column)

    def _seeds(self, view: Window, cells: list[Cell], closing: Closing) -> Cells:
        """Cells in the gaps to estimate again.

        Those around a backfill wait for its end, so that they are revised once.
        """
        owners = self.state.layout.owners
        for cell in cells:
            self._deferred.setdefault(owners[cell[1]], (0, []))[1].append(cell)
        backfilling = self._backfilling(closing)
        due: list[Cell] = []
        for index, (age, waiting) in list(self._deferred.items()):
            if index in backfilling and age < MAX_DEFERRALS:
                self._deferred[index] = age + 1, waiting
            else:
                due += waiting
                del self._deferred[index]
        slots, columns = np.array(due, np.int64).reshape(-1, 2).T
        rows = (slots - view.first_slot + np.array([[-1], [0], [1]])).ravel()
        return Cells(rows, np.tile(columns, 3))[(rows >= 0) & (rows < len(view))]

    def _backfilling(self, closing: Closing) -> set[int]:
        """The nodes that were still sending a run of late readings when the slot closed."""
        if closing.slot is None:
            return set()
        state = self.state
        owners = state.layout.owners
        messages = {(owners[column], slot) for slot, column in closing.late_cells()}
        recently = closing.next_closes_at - _STILL_SENDING * state.period
        return {
            index
            for index, slots in Counter(index for index, _ in messages).items()
            if slots > 1 and (state.roster.node(index).timing.late_at or -inf) > recently
        }
