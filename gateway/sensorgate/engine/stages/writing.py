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
from sensorgate.engine.state.sliding import BOOL, HUGE, TEXT

Timed = tuple[float, Value]
_IS_WORDY = np.isin(np.arange(HUGE + 1), (TEXT, BOOL))  # by form


class Writing(Stage):
    name = "writing"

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
        plain = self._write_plain(closing.plain)
        closing.columns = np.concatenate([np.array(columns, np.int64), plain]) if columns else plain
        closing.slots = np.empty(len(closing.columns), np.int64)
        closing.slots.fill(state.window.newest)
        if closing.late:
            closing.slots[: closing.late] = slots[: closing.late]
        if len(closing.columns):
            self._note_heard(closing.slots, closing.columns, closing.late)

    def _note_heard(self, slots: Ints, columns: Ints, late: int) -> None:
        state = self.state
        latest = state.heard.series.latest
        if late:
            newer = slots >= latest[columns]
            latest[columns[:late][newer[:late]]] = slots[:late][newer[:late]]
            self._learn_rates(columns[late:])
            slots = slots[newer]
            columns = columns[newer]
        else:
            self._learn_rates(columns)
        forms = state.window.forms(slots, columns)
        latest[columns] = slots
        state.traits.wordy[columns] = _IS_WORDY.take(forms)

    def _learn_rates(self, columns: Ints) -> None:
        state = self.state
        latest = state.heard.series.latest[columns]
        news = (latest != state.window.newest - 1) | (state.rates.stride[columns] != 1)
        if np.count_nonzero(news):
            news &= latest != NEVER
            columns = columns[news]
            counts = state.heard.nodes.count[state.layout.columns.node_id[columns]]
            state.rates.learn(columns, state.window.newest, latest[news], counts)

    def _write_plain(self, plain: dict[int, Sample]) -> Ints:
        """The usual case, done for the whole row at once."""
        window = self.state.window
        nodes = self.state.roster.by_index
        where: list[int] = []
        values: list[Value] = []
        for index, sample in plain.items():
            where += map(nodes[index].columns.__getitem__, sample.fields)  # type: ignore[union-attr]
            values += sample.fields.values()
        columns = np.array(where, np.int64)
        if plain:
            window.put_readings(columns, values)
            window.observe(window.newest, plain)
        return columns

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
        if present is None:
            after = Samples.of(readings, median)
        else:
            if note.samples:
                before = samples.unpack(note.samples)
            else:
                before = Samples.of([(window.observed(slot, node.index), present)], median)
            after = before.adding(readings, median)
            if after.count == before.count:
                self.state.counts["repeats"] += 1
                return None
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
