"""Keeps derived series in step with their inputs.

A derived series has a column like any other, so it is published, revised, aggregated and stored
with no further code. It is hidden while detectors and imputers run: they would take it for a second
sensor that always agrees.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import isnan

import numpy as np
from msgspec.structs import replace

from sensorgate.api import Floats, Memory, Status, per_series
from sensorgate.engine.part import Evicted
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.calibration.curves import is_number
from sensorgate.engine.stages.derived.cells import Last, Working
from sensorgate.engine.stages.derived.plan import Derived, Plan
from sensorgate.engine.stages.veil import Veil
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.notes import NO_NOTE
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State

_TURNS_STANDING = 2  # a turn may come late; one that is missed gets a cell of its own


class KeepingDerived(Stage):
    """Every stream has this one, since its last derived field may just have been removed."""

    name = "derived"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._plan = state.shared(Plan)
        self.shelves = (self._plan.shelf,)

    def restored(self) -> None:
        """A series whose formula has gone must not be taken for a silent sensor, and filled."""
        state = self.state
        if _has_derived(state):
            self._plan.admit([*state.roster.nodes, *state.config.named_nodes()])
            state.fit()
        retired = [column for column in self._plan.shelf if column not in self._plan.derived]
        state.heard.series.latest[retired] = NEVER
        state.heard.series.known[retired] = NEVER

    def forget(self, evicted: Evicted) -> None:
        self._plan.forget(evicted.columns, evicted.nodes)


def _has_derived(state: State) -> bool:
    return any(scope.derived for scope in state.config.scopes)


class HidingDerived(Stage):
    name = "hiding_derived"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._plan = state.shared(Plan)
        scopes = state.config.scopes
        self._names = {name for scope in scopes for name in scope.derived}
        inputs = (
            each for scope in scopes for own in scope.derived.values() if own for each in own.inputs
        )
        self._shared_nodes = {each.node for each in inputs}
        """The nodes that formulas name."""
        self._editions: dict[int, int] = {}
        """By node: the roster's edition when its derived fields were last looked at."""

    @classmethod
    def is_needed(cls, state: State) -> bool:
        return _has_derived(state)

    def hear(self, node: Node, sample: Sample, live: bool) -> None:
        state = self.state
        if self._editions.get(node.index) != state.roster.edition:
            names = [node.name]
            if node.name in self._shared_nodes:
                names += [*state.roster.nodes, *state.config.named_nodes()]
            self._plan.admit(names)
            self._editions[node.index] = state.roster.edition

    def run(self, closing: Closing) -> None:
        for nodes in closing.readings.values():
            for index, samples in nodes.items():
                columns = self.state.roster.node(index).columns
                for name in {name for each in samples for name in self._names & each.fields.keys()}:
                    if columns[name] in self._plan.derived:
                        self._plan.give_up(columns[name])
        if self._plan.derived:
            self.state.shared(Veil).hide(np.array(list(self._plan.derived)))


class _Totals(Memory):
    """For series that build on their own past: the latest value that has left the window."""

    value: Floats = per_series(np.nan)
    time: Floats = per_series(0.0)
    newest: Floats = per_series(np.nan)
    """To carry on from, should the clock be set back past the window."""


class Deriving(Stage):
    name = "deriving"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._plan = state.shared(Plan)
        self._totals = _Totals()
        self.memory = self._totals
        self._continued: dict[tuple[str, str], float] = {}
        self._reaches: list[int] = []
        """By column: for how many slots after its turn a slow field's value stands."""

    @classmethod
    def is_needed(cls, state: State) -> bool:
        return _has_derived(state)

    def continue_totals(self, totals: Mapping[tuple[str, str], float]) -> None:
        self._continued = dict(totals)

    def run(self, closing: Closing) -> None:
        state = self.state
        window = state.window
        changed: defaultdict[int, set[int]] = defaultdict(set)
        for slot, column in window.touched():
            changed[column].add(slot)
        strides = state.strides()
        self._reaches = np.where(strides > 1, _TURNS_STANDING * strides, 0).tolist()
        for derived in self._plan.derived.values():
            due = self._due(derived, changed, closing.slot)
            if derived.evaluator.accumulates:
                changed[derived.column] = self._accumulate(derived, due)
                self._remember(derived, window.oldest)
            else:
                changed[derived.column] = {
                    slot for slot in due if self._work(derived, slot, Last())
                }
                state.rates.stride[derived.column] = min(map(strides.item, derived.inputs))
            closing.plain.pop(derived.node.index, None)
            latest = state.heard.series.latest
            latest[derived.column] = min(map(latest.item, derived.inputs))

    def _due(
        self, derived: Derived, changed: Mapping[int, set[int]], closing: int | None
    ) -> list[int]:
        """The slots that are new, or that a change may bear on."""
        window = self.state.window
        slots = set(changed.get(derived.column, ()))
        if closing is not None:
            slots.add(closing)
        for column in derived.inputs:
            for slot in changed.get(column, ()):
                last = slot + self._reaches[column] + derived.evaluator.looks_back
                slots.update(range(slot, last + 1))
        # The oldest slot is about to leave, and what came before it has.
        first = max(derived.node.floor, window.oldest) + 1
        return sorted(slot for slot in slots if first <= slot <= window.newest)

    def skip(self, through: int) -> None:
        window = self.state.window
        leaving = min(window.newest, through - window.length + 1)
        for derived in self._plan.derived.values():
            if derived.evaluator.accumulates:
                self._remember(derived, leaving)

    def rewind(self, slot: int, shift: int) -> None:
        if shift >= self.state.window.length:
            self._totals.value[:] = self._totals.newest
            self._totals.time[:] = slot * self.state.period

    def _remember(self, derived: Derived, slot: int) -> None:
        last = self._last(derived, slot + 1)
        if last.value is not None:
            self._totals.value[derived.column] = last.value
            self._totals.time[derived.column] = last.time

    def _last(self, derived: Derived, before: int) -> Last:
        state = self.state
        window = state.window
        for slot in range(before - 1, max(window.first, window.oldest) - 1, -1):
            if is_number(value := window.published(slot, derived.column)):
                return Last(value, slot * state.period, window.note_at(slot, derived.column))
        if not isnan(total := self._totals.value.item(derived.column)):
            return Last(total, self._totals.time.item(derived.column))
        continued = self._continued.get((derived.node.name, derived.field))
        return Last(continued, (window.first - 1) * state.period)

    def _accumulate(self, derived: Derived, due: list[int]) -> set[int]:
        """A change to one slot changes all that follow."""
        window = self.state.window
        changed: set[int] = set()
        column = derived.inputs[0]
        quiet = not self._reaches[column] and not any(
            window.status_at(each, column) for each in due
        )
        if not due or quiet:
            # No need to search the window for the last total of a node that has gone quiet.
            return {slot for slot in due if self._work(derived, slot, Last())}
        last = self._last(derived, due[0])
        for slot in range(due[0], window.newest + 1):
            if self._work(derived, slot, last):
                changed.add(slot)
            if is_number(window.published(slot, derived.column)):
                last = self._last(derived, slot + 1)
        if last.value is not None:
            self._totals.newest[derived.column] = last.value
        return changed

    def _work(self, derived: Derived, slot: int, last: Last) -> bool:
        """Bring a cell up to date, and say whether that changed it."""
        window = self.state.window
        status, known, note = Working(self.state, derived, slot, last, self._reaches).content()
        before = window.content(slot, derived.column)
        if status == Status.ABSENT and before[0] and window.is_published(slot, derived.node.index):
            status = Status.MISSING  # a revision lists all that its message listed
        if before[2] is not NO_NOTE and before[2].listed:
            note = replace(note, listed=True)
        if (status, known, note) == before:
            return False
        window.put(slot, derived.column, status, known, note)
        if known is not None:
            self.state.traits.wordy[derived.column] = not is_number(known)
        return True
