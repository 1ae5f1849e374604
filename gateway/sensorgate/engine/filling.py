"""Decides what each cell without a good reading gets: an estimate, a held value or nothing."""

import numpy as np

from sensorgate.api import Bools, Cells, Gaps, Status, Window
from sensorgate.engine.holding import Row, hold_newest, rehold
from sensorgate.engine.hosting import Host
from sensorgate.engine.imputation import Imputation

MAX_DEFERRALS = 5
Cell = tuple[int, int]


class Filling:
    def __init__(self, host: Host) -> None:
        self._state = host.state
        self._imputation = Imputation(host)
        self.deferred: dict[int, tuple[int, list[Cell]]] = {}
        """By node: for how many slots a backfill has been going on, and the cells that it has brought."""

    def mark_silent(self, carried: Row | None, speaking: Bools, reason: str | None) -> None:
        """Give every silent series of the nodes that get a message its status in the newest slot."""
        state = self._state
        history, layout = state.history, state.roster.layout
        status = history.status[history.newest - history.base, : len(layout.columns)]
        age = history.newest - state.traits.heard
        # A field that its node no longer sends is listed as missing for a window's length, and then left out.
        listed = (
            speaking[layout.columns.node_id] & layout.lasting & (age <= layout.gap + history.length)
        )
        silent = (status == Status.ABSENT) & listed
        status[silent] = Status.MISSING
        held = silent & layout.held & (age <= layout.gap)
        if held.any():
            if gone := state.roster.gone():
                held &= ~np.isin(layout.columns.node_id, gone)
            hold_newest(state, carried or Row.of(history, history.newest - 1), held, reason)

    def fill(
        self,
        window: Window,
        moved: list[Cell],
        backfilling: set[int],
        reason: str | None,
        closing: bool,
    ) -> None:
        """Fill the newest slot if it is `closing`, and redo what depends on the cells whose reading has `moved`."""
        layout = self._state.roster.layout
        if closing:
            self._imputation.learn(window)
        self._rehold(window, [cell for cell in moved if not layout.estimated[cell[1]]], closing)
        seeds = self._seeds(
            window, [cell for cell in moved if layout.estimated[cell[1]]], backfilling
        )
        newest = len(window) - 1
        if closing and newest:
            lacking = np.isnan(window.values[-2:])
            ended = (lacking[0] & ~lacking[1] & layout.estimated).nonzero()[0]
            seeds = Cells(
                np.append(seeds.rows, np.full(len(ended), newest - 1)),
                np.append(seeds.columns, ended),
            )
        gaps = self._imputation.around(window, seeds)
        if closing:
            gaps = _joined(gaps[gaps.rows < newest], self._live(window))
        self._imputation.estimate(window, gaps, reason)

    def _live(self, window: Window) -> Gaps:
        layout = self._state.roster.layout
        reachable = window.slot - self._state.traits.known <= layout.gap
        columns = ((window.status[-1] >= Status.REPLACED) & layout.estimated & reachable).nonzero()[
            0
        ]
        gaps = window.gaps(Cells(np.full(len(columns), len(window) - 1), columns))
        return gaps[(gaps.before >= 0) & (gaps.rows - gaps.before <= layout.gap[columns])]

    def _rehold(self, window: Window, cells: list[Cell], closing: bool) -> None:
        layout = self._state.roster.layout
        if closing and not layout.estimated.all():
            status = window.status[-1]
            due = (status == Status.REPLACED) & ~layout.estimated
            if len(window) > 1:
                counted_on = (status == Status.MEASURED) | (status == Status.SUSPECT)
                due |= layout.counting & counted_on & (window.status[-2] == Status.HELD)
            cells += [(window.slot, column) for column in due.nonzero()[0].tolist()]
        for slot, column in sorted(cells):
            rehold(self._state, slot, column)

    def _seeds(self, window: Window, cells: list[Cell], backfilling: set[int]) -> Cells:
        """Cells in the gaps to estimate again. Those around a backfill wait for its end, so as to be revised once."""
        if not cells and not self.deferred:
            return Cells(np.empty(0, np.int64), np.empty(0, np.int64))
        owners = self._state.roster.layout.owners
        for cell in cells:
            self.deferred.setdefault(owners[cell[1]], (0, []))[1].append(cell)
        due: list[Cell] = []
        for index, (age, waiting) in list(self.deferred.items()):
            if index in backfilling and age < MAX_DEFERRALS:
                self.deferred[index] = age + 1, waiting
            else:
                due += self.deferred.pop(index)[1]
        slots, columns = np.array(due, np.int64).reshape(-1, 2).T
        rows = (slots - window.first_slot + np.array([[-1], [0], [1]])).ravel()
        return Cells(rows, np.tile(columns, 3))[(rows >= 0) & (rows < len(window))]


def _joined(first: Gaps, second: Gaps) -> Gaps:
    return Gaps(
        *(
            np.concatenate(pair)
            for pair in zip(vars(first).values(), vars(second).values(), strict=True)
        )
    )
