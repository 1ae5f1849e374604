"""Writes the readings of a closing slot, and late ones, into the window: one value a cell."""

from math import inf

import numpy as np
from msgspec.structs import replace

from sensorgate.api import Ints, Status, Value
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state import samples
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.notes import Note
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Clock, Sample, Samples
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import BOOL, HUGE, TEXT

Timed = tuple[float, Value]
Pattern = tuple[int, list[int], bytes]
"""Of a slot with only plain readings: the roster's edition, their columns and their forms."""
_IS_WORDY = np.isin(np.arange(HUGE + 1), (TEXT, BOOL))  # by form


class Writing(Stage):
    name = "writing"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._steady: tuple[int, Pattern] | None = None
        """A slot that taught nothing of rates. If the next is like it, nor does that."""

    def run(self, closing: Closing) -> None:
        state = self.state
        slots: list[int] = []
        columns: list[int] = []
        for slot, nodes in closing.readings.items():
            if slot == closing.slot:
                closing.late = len(columns)
            if slot < state.window.oldest:
                continue
            for index, readings in nodes.items():
                if slot == closing.slot and len(readings) == 1 and not readings[0].doubted:
                    closing.plain[index] = readings[0]
                else:
                    changed = self._merge(slot, state.roster.node(index), readings)
                    columns += changed
                    slots += [slot] * len(changed)
        if closing.slot not in closing.readings:
            closing.late = len(columns)
        plain, values = self._gather(closing.plain)
        closing.columns = np.array(columns + plain, np.int64)
        closing.slots = np.empty(len(closing.columns), np.int64)
        closing.slots.fill(state.window.newest)
        if closing.late:
            closing.slots[: closing.late] = slots[: closing.late]
        forms = b""
        if plain:
            forms = state.window.put_readings(closing.columns[len(columns) :], values)
            state.window.observe(state.window.newest, closing.plain)
        if len(closing.columns):
            self._note_heard(closing, None if columns else (state.roster.edition, plain, forms))

    def _note_heard(self, closing: Closing, pattern: Pattern | None) -> None:
        state = self.state
        newest = state.window.newest
        latest = state.heard.series.latest
        slots = closing.slots
        columns = closing.columns
        if pattern and self._steady == (newest - 1, pattern):
            self._steady = newest, pattern
            latest[columns] = newest
            return
        if late := closing.late:
            newer = slots >= latest[columns]
            latest[columns[:late][newer[:late]]] = slots[:late][newer[:late]]
            news = self._learn_rates(columns[late:])
            slots = slots[newer]
            columns = columns[newer]
        else:
            news = self._learn_rates(columns)
        self._steady = (newest, pattern) if pattern and not news else None
        latest[columns] = slots
        state.traits.wordy[columns] = _IS_WORDY.take(state.window.forms(slots, columns))

    def _learn_rates(self, columns: Ints) -> bool:
        """Says whether any of these series had been silent, or is a slow one."""
        state = self.state
        latest = state.heard.series.latest[columns]
        news = (latest != state.window.newest - 1) | (state.rates.stride[columns] != 1)
        if not np.count_nonzero(news):
            return False
        news &= latest != NEVER
        columns = columns[news]
        counts = state.heard.nodes.count[state.layout.columns.node_id[columns]]
        state.rates.learn(columns, state.window.newest, latest[news], counts)
        return True

    def _gather(self, plain: dict[int, Sample]) -> tuple[list[int], list[Value]]:
        """The columns and the values of the readings that can be written all at once."""
        nodes = self.state.roster.by_index
        columns: list[int] = []
        values: list[Value] = []
        for index, sample in plain.items():
            columns += map(nodes[index].columns.__getitem__, sample.fields)  # type: ignore[union-attr]
            values += sample.fields.values()
        return columns, values

    def _merge(self, slot: int, node: Node, readings: list[Sample]) -> list[int]:
        """Join readings to what their cells hold already. Returns the columns with a new value."""
        window = self.state.window
        changed = []
        newest = -inf
        # Of a backlog that could not be spread over its slots, the newest reading is the current.
        rushed = sum(bool(sample.rush) for sample in readings) > 1
        for name, found in _by_field(readings).items():
            column = node.columns[name]
            median = bool(self.state.layout.median[column]) and not rushed
            if chosen := self._reduce(slot, node, column, found, median):
                time, value = chosen
                old = window.note_at(slot, column)
                note = Note(samples=old.samples, listed=old.listed)
                status: int = Status.MEASURED
                if doubt := _doubt(readings, name, time):
                    status = Status.SUSPECT
                    note = replace(note, reason=doubt, verdicts=(("device", status, doubt),))
                window.put(slot, column, status, value, note)
                changed.append(column)
                newest = max(newest, time)
        others_are_newer = window.observed(slot, node.index) > newest
        if changed and not (others_are_newer and len(changed) < len(node.columns)):
            sample = next((each for each in readings if each.time == newest), readings[-1])
            window.observe(slot, {node.index: replace(sample, time=newest)})
        return changed

    def _reduce(
        self, slot: int, node: Node, column: int, readings: list[Timed], median: bool
    ) -> Timed | None:
        """The cell's time and value with these readings; None if it keeps the one that it has."""
        window = self.state.window
        present = window.raw(slot, column)
        note = window.note_at(slot, column)
        if present is None and len(readings) == 1:
            return readings[0]
        counted = 0
        if present is None:
            after = Samples.of(readings, median)
        else:
            if note.samples:
                before = samples.unpack(note.samples)
            else:
                before = Samples.of([(window.observed(slot, node.index), present)], median)
            counted = before.differing
            after = before.adding(readings, median)
            if after.count == before.count:
                self.state.counts["repeats"] += 1
                return None
        self.state.counts["shared"] += after.differing - counted
        window.annotate(slot, column, replace(note, samples=after.pack()))
        return None if present is not None and after.chosen[1] == present else after.chosen


def _by_field(readings: list[Sample]) -> dict[str, list[Timed]]:
    found: dict[str, dict[object, Timed]] = {}
    for order, sample in enumerate(readings):
        for name, value in sample.fields.items():
            # Only a device's own time can show that two equal values are one reading.
            identity = (sample.time, value) if sample.clock == Clock.DEVICE else order
            found.setdefault(name, {})[identity] = sample.time, value
    return {name: list(distinct.values()) for name, distinct in found.items()}


def _doubt(readings: list[Sample], name: str, time: float) -> str | None:
    """What the device said against its own reading of that time."""
    for sample in readings:
        if sample.doubted and sample.time == time and name in sample.doubted:
            return sample.doubted[name]
    return None
